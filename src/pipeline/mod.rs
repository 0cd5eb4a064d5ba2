//! The whole analysis and its checks, as one call: [`analyse`].

mod baseline;
mod beyond;
mod frame_checks;
mod gates;
mod growth;
mod launch_option;
mod launch_text;
mod order;
mod planned;
mod repeats;
mod selection;
mod settling;
mod validation;
mod witnesses;

pub use baseline::Baseline;
pub use gates::{Deadline, GateError};
pub use launch_option::LaunchError;
pub use launch_text::{BadLaunch, LaunchText};
pub use order::order_program;
pub use validation::ValidationError;

use crate::analysis::Structure;
use crate::bound::{
    BoundError, Bounds, Deployment, Evidence, FactError, Facts, Frames, Method, Obstacle, bound_kernels,
};
use crate::campaign::LaunchPlan;
use crate::cfg::{CfgError, FunctionId, Program, ProgramFile};
use crate::profile::{Profile, profile_in_stages};
use crate::report::{Check, Duration, FrameReport, Report, Tolerance, WitnessReport};
use crate::search::Witness;
use crate::trace::stored::check_stored_runs;
use crate::trace::{Listed, Reading, Source, TraceError, discover_program};
use crate::units::Hertz;
use beyond::Beyond;
use itertools::Itertools;
use selection::Selection;
use validation::Further;

/// Why there is no analysis.
#[derive(Debug, thiserror::Error)]
pub enum PipelineError {
    /// The program cannot be read.
    #[error(transparent)]
    Program(#[from] CfgError),
    /// A trace cannot be used.
    #[error(transparent)]
    Trace(#[from] TraceError),
    /// A flow fact cannot be used.
    #[error(transparent)]
    Fact(#[from] FactError),
    /// The runs do not fit what is known of a kernel.
    #[error(transparent)]
    Bound(#[from] BoundError),
    /// A check or a selection cannot be made as it was asked for.
    #[error(transparent)]
    Gate(#[from] GateError),
    /// The further runs cannot test the bounds.
    #[error(transparent)]
    Validation(#[from] ValidationError),
    /// A launch that was asked for does not fit the program or its runs.
    #[error(transparent)]
    Launch(#[from] LaunchError),
    /// A plan launches a kernel that the program lacks.
    #[error(
        "the plan launches {0}, which is no kernel of the runs' program\n  help: plan with the build that was recorded"
    )]
    Unplanned(String),
}

/// What to analyse.
#[derive(Debug, Default)]
pub struct Request {
    /// The runs.
    pub runs: Listed,
    /// The program. If there are no files, it is the one that the runs hold or name.
    pub program: Vec<ProgramFile>,
    /// The name and text of a file of flow facts.
    pub facts: Option<(String, String)>,
    /// How warps are bounded.
    pub method: Method,
    /// Patterns for the kernels to bound. Without any, all are.
    pub kernels: Vec<String>,
    /// Launches to cover besides the recorded ones.
    pub launches: Vec<LaunchText>,
    /// A plan whose launches and frames are to be covered too.
    pub plan: Option<LaunchPlan>,
    /// The kernel that starts each frame. Without one, a frame is a whole run.
    pub frame_start: Option<String>,
    /// The core clock, in place of the simulator's.
    pub clock: Option<Hertz>,
    /// Whether to work out how the bounds settle as runs are added.
    pub settling: bool,
    /// Slow inputs that a search has found. No bound is lower than one that it speaks of.
    pub witnesses: Vec<Witness>,
    /// What to compare the bounds with.
    pub checks: Checks,
}

/// What to compare the bounds with.
#[derive(Debug, Default)]
pub struct Checks {
    /// Deadlines.
    pub deadlines: Vec<Deadline>,
    /// The deadline of a frame.
    pub frame_deadline: Option<Duration>,
    /// An earlier report, and how far a bound may rise above it.
    pub baseline: Option<(Baseline, Tolerance)>,
    /// Further runs.
    pub validation: Option<Listed>,
}

/// A report, and all that it was made from.
#[derive(Debug)]
pub struct Analysis {
    /// The program.
    pub structure: Structure,
    /// Its runs.
    pub profile: Profile,
    /// What the user knows of it.
    pub facts: Facts,
    /// What is covered beyond the runs.
    pub deployment: Deployment,
    /// The bounds.
    pub bounds: Bounds,
    /// The report.
    pub report: Report,
    /// Whether pending runs kept the checks from being decided. The report then has no bounds.
    pub is_blocked: bool,
}

impl Analysis {
    /// What the bounds were made from.
    pub fn evidence(&self) -> Evidence<'_> {
        Evidence {
            structure: &self.structure,
            profile: &self.profile,
            facts: &self.facts,
            deployment: &self.deployment,
        }
    }
}

/// Reads the program and its runs, bounds the kernels, and makes the checks.
pub fn analyse(request: Request) -> Result<Analysis, PipelineError> {
    let Request { runs: Listed { mut sources, pending }, method, checks, .. } = request;
    let further = checks.validation.clone().unwrap_or_default();
    let pending = pending.into_iter().chain(further.pending).unique().collect_vec();
    for note in &pending {
        tracing::warn!("{note}: this run is still going or was interrupted, and it may be the slowest");
    }
    let is_blocked = !pending.is_empty() && !checks.is_empty();

    let structure = structure(request.program, &mut sources, &further.sources)?;
    let selection = Selection::new(&structure.program, &request.kernels)?;
    let mut earlier = Vec::new();
    let keep_stage = |stage: &Profile| earlier.extend(request.settling.then(|| stage.clone()));
    let profile = profile_in_stages(&structure, &sources, Reading::default(), keep_stage)?;
    tracing::info!("read {} issues in {} runs", profile.issues, profile.runs.len());
    let facts = request.facts.map(|(name, text)| Facts::parse(&name, &text, &structure, &profile));
    let facts = facts.transpose()?.unwrap_or_default();

    let recorded =
        Evidence { structure: &structure, profile: &profile, facts: &facts, deployment: &Deployment::default() };
    let Beyond { deployment, frames, plan } = Beyond::new(
        recorded,
        &sources,
        method,
        &request.launches,
        request.plan.as_ref(),
        request.frame_start.as_deref(),
    )?;
    let evidence = Evidence { deployment: &deployment, ..recorded };
    let functions = &structure.program.functions;
    let is_selected = |id: FunctionId| selection.includes(&functions[id].name, &functions[id].plain_name());
    let mut bounds = bound_kernels(evidence, method, is_selected)?;
    if bounds.iter().all(|(_, bound)| bound.is_none()) {
        return Err(GateError::NoneSelected.into());
    }
    if is_blocked {
        bounds.iter_mut().flat_map(|(_, bound)| bound).for_each(|bound| bound.withdraw(Obstacle::PendingRuns));
    }

    let witnesses = witnesses::admit(evidence, &mut bounds, &request.witnesses);

    let mut report = Report::new(evidence, method, &bounds);
    for (kernel, witness) in report.kernels.iter_mut().zip(witnesses) {
        kernel.launch.witness = witness.map(|own| own.cycles);
        kernel.witness = witness.map(|own| WitnessReport {
            folder: own.folder.display().to_string(),
            description: own.description.clone(),
        });
    }
    report.frame = FrameReport::new(evidence, &frames, &bounds);
    report.plan = plan;
    report.pending_runs = pending;
    report.clock_hz = request.clock.or(report.clock_hz);
    if request.settling && !is_blocked {
        settling::add_settling(&mut report, evidence, &bounds, &earlier);
    }
    report.checks = checks.make(&report, evidence, (&bounds, &frames), &selection, &sources)?;
    Ok(Analysis { structure, profile, facts, deployment, bounds, report, is_blocked })
}

/// The report on a program alone.
pub fn describe(structure: &Structure) -> Result<Report, PipelineError> {
    let evidence = Evidence {
        structure,
        profile: &Profile::default(),
        facts: &Facts::default(),
        deployment: &Deployment::default(),
    };
    Ok(Report::new(evidence, Method::Default, &bound_kernels(evidence, Method::Default, |_| true)?))
}

/// The graphs of the program that is `given` or that the runs ran.
fn structure(given: Vec<ProgramFile>, sources: &mut [Source], further: &[Source]) -> Result<Structure, PipelineError> {
    let mut files = order_program(given, sources)?;
    check_stored_runs(&files, sources.iter().chain(further))?;
    if files.is_empty() {
        sources.iter_mut().try_for_each(Source::make_rereadable)?;
        files = discover_program(sources)?;
    }
    let program = Program::parse(&files)?;
    tracing::info!("{}: {} functions, {} blocks", program.origin, program.functions.len(), program.blocks.len());
    Ok(Structure::new(program)?)
}

impl Checks {
    fn is_empty(&self) -> bool {
        self.deadlines.is_empty()
            && self.frame_deadline.is_none()
            && self.baseline.is_none()
            && self.validation.is_none()
    }

    fn make(
        &self,
        report: &Report,
        evidence: Evidence<'_>,
        (bounds, frames): (&Bounds, &Frames),
        selection: &Selection,
        analysed: &[Source],
    ) -> Result<Vec<Check>, PipelineError> {
        let mut checks = gates::check_deadlines(report, &self.deadlines)?;
        checks.extend(self.frame_deadline.map(|time| frame_checks::deadline(report, time)).transpose()?);
        if let Some((baseline, tolerance)) = &self.baseline {
            checks.extend(baseline.check(report, selection, *tolerance)?);
        }
        if let Some(Listed { sources, .. }) = &self.validation {
            let check_frames = |run: &Profile| frame_checks::validation(frames, report, run);
            checks.extend(validation::validate(
                evidence,
                report.method,
                bounds,
                Further { analysed, sources },
                check_frames,
            )?);
        }
        Ok(checks.into_iter().map(|check| gates::withhold(report, check)).collect())
    }
}
