//! Deadlines, and what all checks of a bound share.

use crate::report::words::grouped;
use crate::report::{BadQuantity, Duration};
use crate::report::{Check, CheckKind, KernelReport, OF_THE_FRAME, Report, Status, Verdict};
use crate::units::Cycles;
use itertools::Itertools;
use std::cmp::Reverse;

/// How many causes of a failure are named.
pub(super) const CAUSES: usize = 5;

/// A check that cannot be made as it was asked for.
#[derive(Debug, thiserror::Error)]
pub enum GateError {
    /// A deadline names no kernel of the report.
    #[error("the deadline names {0}, which is none of the kernels: {1}\n  help: use a kernel's mangled or plain name")]
    UnknownKernel(String, String),
    /// A pattern selects no kernel.
    #[error("--kernel {pattern} matches no function of {program}\n  help: `wcet graph --cfg FILE` lists them")]
    NoSuchKernel {
        /// The pattern.
        pattern: String,
        /// The program's files.
        program: String,
    },
    /// The patterns select only kernels that never ran.
    #[error("no run launches a kernel that --kernel matches\n  help: leave it out to see which kernels ran")]
    NoneSelected,
    /// A check is asked for while runs are pending.
    #[error(
        "{}: still going or interrupted, and a missing run may be the slowest, so no check is decided\n  help: wait, or repeat the recording command with --resume; or delete the file to leave the run out", .0.join(", ")
    )]
    Pending(Vec<String>),
    /// A deadline names a kernel that no trace launches.
    #[error(
        "the deadline names {0}, which no run launches\n  help: add runs that launch it, or leave the deadline out"
    )]
    NotRun(String),
    /// A deadline is in seconds, and no clock is known.
    #[error(
        "a deadline is given as a time, and the traces do not show the clock\n  help: add --clock 1.2GHz, or give the deadline in cycles"
    )]
    NoClock,
    /// A frame's deadline is given, and some of its kernels are not bounded.
    #[error("--kernel leaves out a kernel that the frame launches\n  help: leave out --kernel or --frame-deadline")]
    NoFrame,
    /// No run launches the kernel that is to start each frame.
    #[error(
        "--frame-start {0}: the runs, or the plan, launch no kernel of that name\n  help: use a kernel's mangled or plain name"
    )]
    NoFrameStart(String),
    /// The classic method is asked for a launch that no run made.
    #[error("the classic method bounds only what the runs showed\n  help: leave out --method for --launch and --plan")]
    ClassicDeployment,
    /// The baseline cannot be compared with.
    #[error("{0}: {1}\n  help: a baseline is the output of `wcet analyse --json` for the same kernels and method")]
    Baseline(String, String),
}

impl GateError {
    /// Whether the request cannot be meant as it is, whatever the runs show.
    pub fn is_bad_usage(&self) -> bool {
        !matches!(self, Self::Pending(_) | Self::NotRun(_) | Self::Baseline(..))
    }
}

/// `[KERNEL=]TIME`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Deadline {
    /// The kernel's mangled or plain name. Without one, the deadline is for every launched kernel.
    pub kernel: Option<String>,
    /// The most that a launch may take.
    pub time: Duration,
}

impl std::str::FromStr for Deadline {
    type Err = BadQuantity;

    fn from_str(text: &str) -> Result<Self, BadQuantity> {
        let (kernel, time) =
            text.rsplit_once('=').map_or((None, text), |(kernel, time)| (Some(kernel.trim().into()), time));
        Ok(Self { kernel, time: time.parse()? })
    }
}

/// Checks each launched kernel against its own deadlines or, if it has none, the general ones, and
/// names the kernels that those do not cover.
pub fn check_deadlines(report: &Report, deadlines: &[Deadline]) -> Result<Vec<Check>, GateError> {
    let is_named = |kernel: &KernelReport, name: &str| {
        let signature =
            |function: &crate::report::FunctionReport| function.name == kernel.name && function.demangled == name;
        kernel.name == name || kernel.demangled == name || report.functions.iter().any(signature)
    };
    for name in deadlines.iter().filter_map(|deadline| deadline.kernel.as_deref()) {
        match report
            .kernels
            .iter()
            .filter(|kernel| is_named(kernel, name))
            .map(|kernel| kernel.status != Status::NotRun)
            .max()
        {
            None => {
                return Err(GateError::UnknownKernel(
                    name.into(),
                    report.kernels.iter().map(|kernel| &kernel.demangled).join(", "),
                ));
            }
            Some(false) => return Err(GateError::NotRun(name.into())),
            Some(true) => {}
        }
    }
    let limits: Vec<_> = deadlines
        .iter()
        .map(|deadline| Some((deadline.kernel.as_deref(), deadline.time.cycles(report.clock_hz)?)))
        .collect::<Option<_>>()
        .ok_or(GateError::NoClock)?;
    let check = |kernel: &KernelReport| {
        let lowest = |own: bool| {
            limits
                .iter()
                .filter(|(name, _)| name.map_or(!own, |name| own && is_named(kernel, name)))
                .map(|&(_, limit)| limit)
                .min()
        };
        let limit = lowest(true).or_else(|| lowest(false))?;
        let largest = kernel
            .path
            .iter()
            .filter(|block| block.cycles.0 > 0)
            .sorted_by_key(|block| Reverse(block.cycles))
            .take(CAUSES);
        let causes = largest.map(|block| {
            format!(
                "the block at PC {}{} takes {} cycles",
                block.pc,
                block.source.iter().map(|line| format!(" ({line})")).join(""),
                grouped(block.cycles.0)
            )
        });
        Some(compare(
            CheckKind::Deadline,
            kernel,
            limit,
            &format!("its deadline of {}", grouped(limit.0)),
            causes.collect(),
        ))
    };
    let (not_run, launched): (Vec<_>, Vec<_>) =
        report.kernels.iter().partition(|kernel| kernel.status == Status::NotRun);
    let has_general = deadlines.iter().any(|deadline| deadline.kernel.is_none());
    let uncovered = not_run.into_iter().filter(|_| has_general).map(|kernel| {
        let message = format!("no run launches {}, so the deadline does not cover it", kernel.demangled);
        Check::new(CheckKind::Deadline, &kernel.name, Verdict::Undecided, message)
    });
    Ok(launched.into_iter().filter_map(check).chain(uncovered).collect())
}

/// Compares a kernel's bound with `limit`, which `against` describes.
pub(super) fn compare(
    kind: CheckKind,
    kernel: &KernelReport,
    limit: Cycles,
    against: &str,
    causes: Vec<String>,
) -> Check {
    compare_bound(kind, (&kernel.name, &kernel.demangled), kernel.launch.bound, (limit, against), causes)
}

/// The same for any bound, which has one name in the JSON and one in sentences.
pub(super) fn compare_bound(
    kind: CheckKind,
    (subject, name): (&str, &str),
    value: Option<Cycles>,
    (limit, against): (Cycles, &str),
    causes: Vec<String>,
) -> Check {
    let (verdict, message) = match value {
        None => (Verdict::Undecided, format!("{name} has no bound to compare with {against}")),
        Some(bound) if bound <= limit => {
            (Verdict::Passed, format!("the bound of {name} is {} cycles, within {against}", grouped(bound.0)))
        }
        Some(bound) => {
            let (over, share) = (bound.since(limit).0, 100.0 * bound.since(limit).0 as f64 / limit.0.max(1) as f64);
            (
                Verdict::Failed,
                format!(
                    "the bound of {name} is {} cycles, {} ({share:.1}%) above {against}",
                    grouped(bound.0),
                    grouped(over)
                ),
            )
        }
    };
    let causes = if verdict == Verdict::Failed { causes } else { Vec::new() };
    Check { value, limit: Some(limit), causes, ..Check::new(kind, subject, verdict, message) }
}

/// Leaves a check undecided if it has passed on a bound that promises too little.
pub(super) fn withhold(report: &Report, check: Check) -> Check {
    if check.verdict != Verdict::Passed {
        return check;
    }
    let frame = report.frame.as_ref().filter(|_| check.kernel == OF_THE_FRAME);
    let is_in_frame = |name: &str| frame.is_some_and(|frame| frame.kernels.iter().any(|own| own.name == name));
    let kernels = report.kernels.iter().filter(|kernel| kernel.name == check.kernel || is_in_frame(&kernel.name));
    let mut faults = kernels.clone().flat_map(|kernel| &kernel.model_faults);
    let limits =
        frame.iter().flat_map(|frame| &frame.observed_limits).chain(kernels.flat_map(|kernel| &kernel.observed_limits));
    let causes = limits.map(|limit| limit.description.clone()).collect_vec();
    let undecided = |reason: &str| Check {
        verdict: Verdict::Undecided,
        message: format!("{}, but {reason}", check.message),
        ..check.clone()
    };
    if faults.any(|fault| fault.is_raised) || frame.is_some_and(|frame| frame.is_raised) {
        undecided("a run or a witness shows the model to be wrong")
    } else if let Some(doubt) = report.plan.as_ref().and_then(|plan| plan.doubt.as_ref()) {
        let reason = format!(
            "the plan may be incomplete: {doubt}. Give the launches with --launch, and their number in [[launches]] facts"
        );
        Check { rests_on_a_doubtful_plan: true, ..undecided(&reason) }
    } else if !causes.is_empty() {
        let reason =
            "that rests on observed limits. Review those that --write-facts writes, and pass them with --facts";
        Check { rests_on_observed_limits: true, causes, ..undecided(reason) }
    } else {
        check
    }
}
