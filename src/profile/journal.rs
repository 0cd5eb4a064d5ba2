//! The steps that one warp has taken.
//!
//! Warps interleave, so a step is only appended, which is kind to the cache. All else is done for many steps at once.
//! A long journal is folded to one entry for each step and bucket of time, so its size is bounded.

use super::iterations::{Iterations, LoopChange};
use super::ranks::bucket;
use super::steps::{LoopSlot, StepId, Steps};
use crate::analysis::Edge;
use crate::units::Cycles;
use index_vec::IndexVec;
use itertools::Itertools;
use rustc_hash::FxHashMap;
use std::hash::BuildHasher;

/// A journal is folded when it has this many entries, or as many as it has folded if that is more.
const UNFOLDED: usize = 512;

/// Which reading of a step's time an entry holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Clock {
    /// The time as it was.
    Whole,
    /// The time less the waits at barriers. Kept beside `Whole` for ipoints that have any.
    WithoutWaits,
    /// The trace shows that the step happened, but not when.
    Untimed,
}

#[derive(Clone, Copy, Debug)]
pub struct Entry {
    pub time: Cycles,
    pub step: StepId,
    pub clock: Clock,
}

impl Entry {
    /// Whether it is an execution of its step, and no second reading of one.
    pub fn is_execution(&self) -> bool {
        self.clock != Clock::WithoutWaits
    }
}

/// Entries of one step and clock whose times share a bucket.
#[derive(Clone, Copy, Debug)]
pub struct Folded {
    /// The slowest of them.
    pub entry: Entry,
    pub count: u64,
    total: u64,
}

#[derive(Debug, Default)]
pub struct Journal {
    /// The latest entries, in order.
    pub entries: Vec<Entry>,
    pub folded: Vec<Folded>,
    /// The counts of loops and a hash of the path and its times, as far as they have been followed.
    pub loops: IndexVec<LoopSlot, Iterations>,
    pub hash: u64,
}

/// Where each folded entry of a journal is, while that is being folded.
pub type Places = FxHashMap<u64, usize>;

impl Journal {
    #[inline]
    pub fn push(&mut self, step: StepId, clock: Clock, time: Cycles) {
        self.entries.push(Entry { time, step, clock });
    }

    #[inline]
    pub fn is_long(&self) -> bool {
        self.entries.len() >= self.folded.len().max(UNFOLDED)
    }

    /// Empties it and keeps its memory.
    pub fn clear(&mut self) {
        self.entries.clear();
        self.folded.clear();
        self.loops.clear();
        self.hash = 0;
    }

    /// Counts an entry into a loop that no step makes, at the start of a kernel.
    pub fn count(&mut self, change: &LoopChange) {
        self.loops.resize(self.loops.len().max(change.slot.index() + 1), Iterations::default());
        self.loops[change.slot].change(change);
    }

    /// Brings the counts of loops and the hash up to date with the entries. That must be done once for each.
    pub fn follow(&mut self, steps: &Steps) {
        self.loops.resize(steps.loops.ids.len().max(1), Iterations::default());
        for entry in self.entries.iter().filter(|entry| entry.is_execution()) {
            let step = &steps.all[entry.step];
            self.loops[step.innermost.slot].change(&step.innermost);
            step.outer.iter().for_each(|change| self.loops[change.slot].change(change));
            self.hash = rustc_hash::FxBuildHasher.hash_one((self.hash, step.edge.from, entry.time));
        }
    }

    /// Keeps of the entries only what ranks and counts need.
    pub fn fold(&mut self, places: &mut Places) {
        let key =
            |own: &Entry| u64::from(own.step.raw()) << 32 | (own.clock as u64) << 16 | u64::from(bucket(own.time));
        places.clear();
        places.extend(self.folded.iter().enumerate().map(|(place, own)| (key(&own.entry), place)));
        for entry in self.entries.drain(..) {
            let place = *places.entry(key(&entry)).or_insert_with(|| {
                self.folded.push(Folded { entry, count: 0, total: 0 });
                self.folded.len() - 1
            });
            let own = &mut self.folded[place];
            own.entry.time = own.entry.time.max(entry.time);
            own.count += 1;
            own.total += entry.time.0;
        }
    }

    /// Shows `look` each entry, folded or not, with the number of executions that it stands for.
    #[inline(always)]
    pub fn for_each(&self, mut look: impl FnMut(Entry, u64)) {
        for own in &self.folded {
            look(own.entry, own.count);
        }
        for &entry in &self.entries {
            look(entry, 1);
        }
    }

    /// The edges that the warp has taken, each with its count and the sum of its times, ascending.
    pub fn path(&self, steps: &Steps) -> Vec<(Edge, u64, Cycles)> {
        let unfolded = self.entries.iter().map(|&entry| Folded { entry, count: 1, total: entry.time.0 });
        let mut edges: FxHashMap<Edge, (u64, u64)> = FxHashMap::default();
        for own in self.folded.iter().copied().chain(unfolded).filter(|own| own.entry.is_execution()) {
            let (count, total) = edges.entry(steps.all[own.entry.step].edge).or_default();
            *count += own.count;
            *total += own.total;
        }
        edges.into_iter().map(|(edge, (count, total))| (edge, count, Cycles(total))).sorted_unstable().collect()
    }
}
