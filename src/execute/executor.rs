//! The executions of a program's recorded launches, each made once for all runs and threads.

use super::{Launch, Plan, Stop, Tally, WarpPaths, execute};
use crate::analysis::Structure;
use crate::cfg::FunctionId;
use crate::trace::LaunchRecord;
use index_vec::IndexVec;
use rustc_hash::FxHashMap;
use std::sync::{Arc, Mutex, OnceLock, PoisonError};

/// No simulation has more warps in one launch than this.
const RECORDED_WARPS: u64 = 1 << 26;

/// What a recorded launch can do.
#[derive(Debug, PartialEq, Eq)]
pub struct Executed {
    /// The launch.
    pub launch: Launch,
    /// What its warps can do, or why that is not known.
    pub tally: Result<Tally, Stop>,
    /// Whether no contents of its buffers can change what its warps issue, or where they go in memory.
    pub is_regular: bool,
    /// Whether they can change which lines it brings into the caches.
    pub chooses_lines: bool,
}

impl Executed {
    /// A launch, given what its execution found.
    pub fn new(structure: &Structure, kernel: FunctionId, launch: Launch, tally: Result<Tally, Stop>) -> Self {
        // An execution does not follow shared memory or inexact arithmetic, and the analysis of
        // dependence does not know the arguments. Either can show that data has no say.
        let is_regular =
            tally.as_ref().is_ok_and(|tally| !tally.depends_on_data) || structure.dependence(kernel).is_regular();
        let can_run = |block| tally.as_ref().map_or(true, |tally| tally.blocks.contains_key(&block));
        let chooses_lines = !is_regular && structure.dependence(kernel).chooses_lines(&structure.program, can_run);
        Self { launch, tally, is_regular, chooses_lines }
    }
}

type Entry = Arc<OnceLock<(Arc<Executed>, Option<Arc<WarpPaths>>)>>;

/// Executes the launches of one program.
pub struct Executor<'s> {
    /// That program.
    pub structure: &'s Structure,
    plans: IndexVec<FunctionId, OnceLock<Result<Plan<'s>, Stop>>>,
    done: Mutex<FxHashMap<(FunctionId, Launch), Entry>>,
}

impl<'s> Executor<'s> {
    /// Nothing is worked out until it is asked for.
    pub fn new(structure: &'s Structure) -> Self {
        let plans = structure.program.functions.iter().map(|_| OnceLock::new()).collect();
        Self { structure, plans, done: Mutex::default() }
    }

    /// What a launch can do, and the paths to check its warps against.
    pub fn executed(&self, kernel: FunctionId, record: &LaunchRecord) -> (Arc<Executed>, Option<Arc<WarpPaths>>) {
        let plan = self.plans[kernel].get_or_init(|| Plan::new(self.structure, kernel));
        let launch = plan.as_ref().map_or_else(|_| Launch::whole(record), |plan| Launch::new(plan, record));
        let entry = self
            .done
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
            .entry((kernel, launch.clone()))
            .or_default()
            .clone();
        let work = || {
            let execution = plan.as_ref().map_err(|stop| *stop).and_then(|plan| execute(plan, &launch));
            let is_checked = record.shape().warps() <= RECORDED_WARPS;
            let paths = execution.as_ref().ok().zip(launch.dimensions).filter(|_| is_checked);
            let paths = paths.map(|(execution, dimensions)| Arc::new(execution.paths.by_warp(dimensions)));
            let tally = execution.map(|execution| execution.tally);
            (Arc::new(Executed::new(self.structure, kernel, launch.clone(), tally)), paths)
        };
        entry.get_or_init(work).clone()
    }
}
