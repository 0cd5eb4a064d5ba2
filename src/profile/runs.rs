//! Everything that the bound needs to know about a set of runs.
//!
//! Its size depends on the program and on the number of runs and launches, never on the number of
//! issues. [`Profile::merged`] is associative, and ties go to the lowest source, SM and slot.

use super::{Records, Sequence, SourceId, Timings};
use crate::analysis::Structure;
use crate::cfg::{BlockId, FunctionId, FunctionKind, InstructionId};
use crate::machine::{Machine, Options, Resources};
use crate::trace::{Shape, TraceError};
use crate::units::Cycles;
use index_vec::{IndexVec, index_vec};
use std::collections::BTreeMap;

/// One run of the application.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct RunSummary {
    /// Its trace's name.
    pub name: String,
    /// Equal for runs whose warps took the same paths at the same times.
    pub fingerprint: u64,
    /// The longest launch of each kernel.
    pub longest: BTreeMap<FunctionId, Cycles>,
    /// All its launches.
    pub sequence: Sequence,
}

/// The measurements of a set of runs.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Profile {
    /// The number of issue records read.
    pub issues: u64,
    /// The runs, by trace and by position in it: a trace may be several runs joined.
    pub runs: BTreeMap<(SourceId, usize), RunSummary>,
    /// The launches, by kernel and shape.
    pub shapes: BTreeMap<(FunctionId, Shape), Timings>,
    /// For each instruction, the most cycles between its warp's previous issue and its own. Empty
    /// if there are no runs.
    pub stalls: IndexVec<InstructionId, Cycles>,
    /// The simulator's options, where a log shows them, and that log's name.
    pub configuration: Option<(String, Options)>,
    /// What each kernel needs of an SM, where a log shows that.
    pub resources: BTreeMap<FunctionId, Resources>,
    /// Why the arguments of some run could not be recorded, if a run says so.
    pub unrecorded: Option<String>,
}

impl Profile {
    /// Joins the profiles of different runs, unless they come from different configurations.
    pub fn merged(mut self, mut other: Self) -> Result<Self, TraceError> {
        if self.runs.is_empty() && self.configuration.is_none() {
            return Ok(other);
        }
        self.check_configuration(&other)?;
        match (&mut self.configuration, other.configuration) {
            (Some((_, own)), Some((_, options))) => options.iter().for_each(|(name, value)| own.set(name, value)),
            (own @ None, options) => *own = options,
            (Some(_), None) => {}
        }
        self.issues += other.issues;
        self.unrecorded = self.unrecorded.or(other.unrecorded);
        self.resources.append(&mut other.resources);
        self.runs.append(&mut other.runs);
        other.shapes.into_iter().for_each(|(key, timings)| self.add(key, timings));
        self.stalls.resize(self.stalls.len().max(other.stalls.len()), Cycles(0));
        self.stalls.iter_mut().zip(other.stalls).for_each(|(own, stall)| *own = stall.max(*own));
        Ok(self)
    }

    /// Fails if the traces show that `other` was recorded with another value of some option.
    pub fn check_configuration(&self, other: &Self) -> Result<(), TraceError> {
        let Some(((first, own), (second, options))) = self.configuration.as_ref().zip(other.configuration.as_ref())
        else {
            return Ok(());
        };
        match options.difference(own) {
            Some(name) => Err(TraceError::Mixed {
                first: first.clone(),
                second: second.clone(),
                what: format!("simulator configurations (-{name} differs)"),
            }),
            None => Ok(()),
        }
    }

    pub(super) fn add(&mut self, key: (FunctionId, Shape), timings: Timings) {
        match self.shapes.get_mut(&key) {
            Some(own) => own.merge(&timings),
            None => drop(self.shapes.insert(key, timings)),
        }
    }

    /// The launches of one kernel, by shape.
    pub fn shapes_of(&self, kernel: FunctionId) -> impl Iterator<Item = (Shape, &Timings)> {
        let from = self.shapes.range((kernel, Shape::Grid { grid: [0; 3], block: [0; 3] })..);
        from.take_while(move |((own, _), _)| *own == kernel).map(|(&(_, shape), timings)| (shape, timings))
    }

    /// All launches of one kernel together, if it was launched.
    pub fn pooled(&self, kernel: FunctionId) -> Option<Timings> {
        let mut shapes = self.shapes_of(kernel).map(|(_, timings)| timings);
        let mut all = shapes.next()?.clone();
        shapes.for_each(|timings| all.merge(timings));
        Some(all)
    }

    /// Only the records of those launches.
    pub fn records_of(&self, kernel: FunctionId) -> Records {
        let mut all = Records::default();
        self.shapes_of(kernel).for_each(|(_, timings)| all.merge(&timings.launches.records));
        all
    }

    /// The functions that are kernels. A dump does not say which, so there it is those that were
    /// launched, and those that nothing is known to call.
    pub fn kernels(&self, structure: &Structure) -> Vec<FunctionId> {
        let (program, covered) = (&structure.program, self.covered_blocks(structure));
        let mut called = index_vec![false; program.functions.len()];
        program.functions.indices().flat_map(|id| program.known_callees(id)).for_each(|callee| called[callee] = true);
        let is_kernel = |&id: &FunctionId| match program.functions[id].kind {
            FunctionKind::Unknown => {
                self.shapes_of(id).next().is_some() || !(called[id] || covered[program.functions[id].blocks.start])
            }
            kind => kind == FunctionKind::Kernel,
        };
        program.functions.indices().filter(is_kernel).collect()
    }

    /// Whether any run reached each block.
    pub fn covered_blocks(&self, structure: &Structure) -> IndexVec<BlockId, bool> {
        let mut covered = index_vec![false; structure.program.blocks.len()];
        let ipoints = self.shapes.values().flat_map(|timings| timings.ipoints.keys());
        ipoints.for_each(|&ipoint| covered[structure.ipg.ipoints[ipoint].block] = true);
        covered
    }

    /// The GPU that the runs were made on, as far as the traces show it.
    pub fn machine(&self) -> Machine {
        Machine::new(self.configuration.as_ref().map_or(&Options::default(), |(_, options)| options))
    }

    /// The name of a trace.
    pub fn name(&self, source: SourceId) -> &str {
        self.runs.get(&(source, 0)).map_or("", |run| &run.name)
    }

    /// How many runs differ from each other.
    pub fn distinct_runs(&self) -> usize {
        self.runs.values().map(|run| run.fingerprint).collect::<std::collections::BTreeSet<_>>().len()
    }
}
