//! Profile and flow facts to costs and limits; warp bounds to launch bounds. No I/O.
//!
//! `docs/method.md` explains the method and what it assumes.

mod accesses;
mod allowance;
mod arguments;
mod by_launch;
mod caches;
mod classic;
mod code;
mod costs;
mod counts;
mod deployed;
mod disturbance;
mod dry_run;
mod edges;
mod explanation;
mod extrapolation;
mod facts;
mod flow;
mod frame;
mod given;
mod interference;
mod launch;
mod limits;
mod load;
mod model;
mod observed;
mod occupancy;
mod recorded;
mod regions;
mod result;
mod schedule;
mod scope;
mod shapes;
mod source_loops;
mod stalls;
mod traffic;
mod workload;

pub use allowance::{HORIZON, TRUSTED_RUNS, whole_allowance};
pub use arguments::{ArgumentRange, ArgumentRanges, Scalar, argument_ranges, float_fields};
pub use deployed::{Deployed, DeployedBound, Deployment, Filling};
pub use explanation::{Cause, DataCost};
pub use extrapolation::MARGIN;
pub use facts::{ArgumentFact, FactError, Facts, LaunchesFact, LoopFact};
pub use frame::{Frame, FrameBound, FrameLaunch, FramePart, Frames, LaunchLimit, Subject};
pub use limits::{Basis, Limit};
pub use observed::ObservedLimit;
pub use regions::{ALL_OF_MEMORY, Root, access_roots};
pub use result::{BlockCost, Bound, Fault, Grounds, KernelBound, Obstacle, Parts, ShapeBound, WarpModel};
pub use scope::{Changes, Scope};

use crate::analysis::Structure;
use crate::cfg::FunctionId;
use crate::profile::{Profile, Timings};
use crate::units::Cycles;
use rayon::prelude::*;

/// Runs that do not fit what is known of a kernel.
#[derive(Debug, thiserror::Error)]
pub enum BoundError {
    /// They contradict a flow fact.
    #[error(transparent)]
    Fact(#[from] FactError),
    /// They do what their arguments do not allow.
    #[error(
        "{run} does not fit the arguments of its launches: {seen}\n  help: check that the program is the one that ran, and that the kernel keeps inside its buffers and variables; if so, please report this"
    )]
    Mismatch {
        /// The trace.
        run: String,
        /// What it shows.
        seen: String,
    },
    /// They do not show what a launch that no run made needs of an SM.
    #[error(
        "{0}: the runs do not show the GPU's configuration and the kernel's registers, which decide how a launch fills it\n  help: record them anew, with --runs and the application after `--`"
    )]
    NoResources(String),
    /// Such a launch cannot start.
    #[error(
        "{0}: this GPU cannot start a launch of that size\n  help: a block has 1 to 1,024 threads, and must fit into one SM with its shared memory and {1} registers for each thread"
    )]
    Impossible(String, u64),
}

/// How a warp is bounded.
#[derive(
    Clone,
    Copy,
    Debug,
    Default,
    PartialEq,
    Eq,
    clap::ValueEnum,
    serde::Serialize,
    serde::Deserialize,
    schemars::JsonSchema,
)]
#[serde(rename_all = "lowercase")]
pub enum Method {
    /// Covers splits, blocks and maxima that no run showed
    #[default]
    Default,
    /// Observed edges only, each at its worst time and count; unsafe for inputs unlike the runs
    Classic,
}

/// How much is worked out besides the bound.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Detail {
    /// Nothing that needs another model solved.
    BoundOnly,
    /// Also what data, divergence and further trips cost.
    Explained,
}

/// What a bound is made from.
#[derive(Clone, Copy, Debug)]
pub struct Evidence<'a> {
    /// The program.
    pub structure: &'a Structure,
    /// Its runs.
    pub profile: &'a Profile,
    /// What the user knows of it. The classic method takes no facts.
    pub facts: &'a Facts,
    /// What is to be covered beyond the runs. The classic method covers nothing.
    pub deployment: &'a Deployment,
}

/// The kernels of a program with their bounds. One that was never launched has none.
pub type Bounds = Vec<(FunctionId, Option<KernelBound>)>;

/// Bounds every kernel that `wanted` accepts.
pub fn bound_kernels(
    evidence: Evidence<'_>,
    method: Method,
    wanted: impl Fn(FunctionId) -> bool + Sync,
) -> Result<Bounds, BoundError> {
    let kernels = evidence.profile.kernels(evidence.structure);
    let bounds: Vec<_> = kernels
        .into_par_iter()
        .filter(|&id| wanted(id))
        .map(|id| Ok((id, bound_kernel(evidence, id, method, Detail::Explained)?)))
        .collect();
    bounds.into_iter().collect()
}

/// Bounds one kernel, or returns `None` if it was never launched and is not deployed.
pub fn bound_kernel(
    evidence: Evidence<'_>,
    kernel: FunctionId,
    method: Method,
    detail: Detail,
) -> Result<Option<KernelBound>, BoundError> {
    let is_deployed = evidence.deployment.launches.iter().any(|own| own.kernel == kernel);
    let Some(pooled) = evidence.profile.pooled(kernel).or(is_deployed.then(Timings::default)) else { return Ok(None) };
    let (obstacles, like_runs) = (trace_obstacles(&pooled), like_runs(evidence, kernel));
    let mut result = KernelBound { obstacles, pooled, like_runs, ..KernelBound::default() };
    match method {
        Method::Default => shapes::bound(evidence, kernel, detail, &mut result)?,
        Method::Classic => classic::bound(evidence, kernel, &mut result),
    }
    Ok(Some(result))
}

/// What the slowest of many more such runs would take: each shape's longest launch and its allowance.
fn like_runs(evidence: Evidence<'_>, kernel: FunctionId) -> Cycles {
    let reach = |timings: &Timings| timings.launch_max().0.saturating_add(whole_allowance(&timings.launches.spread));
    Cycles(evidence.profile.shapes_of(kernel).map(|(_, timings)| reach(timings)).max().unwrap_or(0))
}

/// Checks the facts against a kernel's launches in runs that they were not matched with.
pub fn check_facts(evidence: Evidence<'_>, kernel: FunctionId, launches: &Timings) -> Result<(), FactError> {
    evidence.facts.check_never(evidence.structure, evidence.profile, launches)?;
    check_facts_on(evidence, &code::Code::new(evidence, kernel, launches, &Scope::default()), kernel, launches)
}

fn check_facts_on(
    evidence: Evidence<'_>,
    code: &code::Code<'_>,
    kernel: FunctionId,
    launches: &Timings,
) -> Result<(), FactError> {
    limits::check_facts(evidence, code, launches)?;
    evidence
        .facts
        .arguments
        .iter()
        .filter(|fact| fact.kernel == kernel)
        .try_for_each(|fact| fact.check(launches, |source| evidence.profile.name(source)))
}

/// What the traces leave too unclear for a launch to be bounded.
fn trace_obstacles(pooled: &Timings) -> Vec<Obstacle> {
    let found =
        [(pooled.launches.end_unseen, Obstacle::EndUnseen), (pooled.launches.ambiguous, Obstacle::AmbiguousLaunches)];
    found.into_iter().filter_map(|(found, obstacle)| found.then_some(obstacle)).collect()
}
