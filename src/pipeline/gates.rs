//! Deadlines, and what all checks of a bound share.

use crate::report::words::grouped;
use crate::report::{BadQuantity, Duration};
use crate::report::{Check, CheckKind, KernelReport, Report, Status, Verdict};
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
    /// The baseline cannot be compared with.
    #[error("{0}: {1}\n  help: a baseline is the output of `wcet analyse --json` for the same kernels and method")]
    Baseline(String, String),
}

impl GateError {
    /// Whether the request cannot be meant as it is, whatever the runs show.
    pub fn is_bad_usage(&self) -> bool {
        matches!(self, Self::UnknownKernel(..) | Self::NoSuchKernel { .. } | Self::NoneSelected | Self::NoClock)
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
        match report.kernels.iter().filter(|kernel| is_named(kernel, name)).map(|kernel| kernel.launches).max() {
            None => {
                return Err(GateError::UnknownKernel(
                    name.into(),
                    report.kernels.iter().map(|kernel| &kernel.demangled).join(", "),
                ));
            }
            Some(0) => return Err(GateError::NotRun(name.into())),
            Some(_) => {}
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
    let (name, value) = (&kernel.demangled, kernel.launch.bound);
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
    Check { value, limit: Some(limit), causes, ..Check::new(kind, &kernel.name, verdict, message) }
}

/// Leaves a check undecided if it has passed on a bound that promises too little.
pub(super) fn withhold(report: &Report, check: Check) -> Check {
    let kernel = report.kernels.iter().find(|kernel| kernel.name == check.kernel);
    let Some(kernel) = kernel.filter(|_| check.verdict == Verdict::Passed) else { return check };
    let (reason, causes) = match &kernel.observed_limits[..] {
        _ if kernel.model_faults.iter().any(|fault| fault.is_raised) => {
            ("a run or a witness shows the model to be wrong", Vec::new())
        }
        [] => return check,
        limits => (
            "that rests on observed limits. Review those that --write-facts writes, and pass them with --facts",
            limits.iter().map(|limit| limit.description.clone()).collect(),
        ),
    };
    let message = format!("{}, but {reason}", check.message);
    Check { verdict: Verdict::Undecided, rests_on_observed_limits: !causes.is_empty(), message, causes, ..check }
}
