//! The steps that one running warp has taken, and their summary as edge times and ranks.
//!
//! Warps interleave, so a step is only appended, which is kind to the cache. The work of grouping
//! is done for many steps at once, in scratch tables that all warps share. A long journal is folded
//! to one entry for each step and bucket of time, so its size is bounded.

use super::ranks::{BUCKETS, bucket};
use super::steps::{StepId, Steps};
use super::{EdgeTimes, Extreme, Origin, Timings};
use crate::analysis::{Edge, IpointId};
use crate::units::Cycles;
use itertools::Itertools;
use rustc_hash::FxHashMap;
use std::cmp::Reverse;

/// A journal is folded when it has grown by this many entries, or by its folded length if that is more.
const UNFOLDED: usize = 512;

/// Which reading of a step's time an entry holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Clock {
    /// The time as it was.
    Whole,
    /// The time less the waits at barriers. Kept beside `Whole` for ipoints that have any.
    WithoutWaits,
    /// The trace shows that the step happened, but not when.
    Untimed,
}

const CLOCKS: usize = Clock::Untimed as usize + 1;

#[derive(Clone, Copy, Debug)]
struct Entry {
    time: Cycles,
    step: StepId,
    clock: Clock,
}

#[derive(Debug, Default)]
pub struct Journal {
    /// The folded entries, and then the later ones.
    entries: Vec<Entry>,
    /// How many executions each folded entry stands for. Its time is the greatest of theirs.
    counts: Vec<u64>,
    /// The sum of the folded times of each step.
    totals: FxHashMap<StepId, u64>,
}

/// One step's executions in one journal.
#[derive(Clone, Copy, Debug)]
struct Tally {
    count: u64,
    /// The rest is of the entries that are not folded. The times of one warp add up to its length.
    unfolded: u64,
    total: u64,
    least: Cycles,
    most: Cycles,
}

const NO_TALLY: Tally = Tally { count: 0, unfolded: 0, total: 0, least: Cycles(u64::MAX), most: Cycles(0) };

/// Tables that are empty between uses.
pub struct Scratch {
    /// How often the warp that was reported last ran each ipoint. This stays until the next report.
    pub executed: Vec<(IpointId, u64)>,
    tallies: Vec<Tally>,
    tallied: Vec<StepId>,
    /// Each group is a list: its latest entry, and for each entry the one before it, counted from 1.
    latest: Vec<u32>,
    before: Vec<u32>,
    groups: Vec<usize>,
    /// For each bucket, the greatest time and the count, and a bit that says whether it is in use.
    histogram: Box<[(Cycles, u64); BUCKETS]>,
    used: [u64; BUCKETS / 64],
    buckets: Vec<(Cycles, u64)>,
}

impl Default for Scratch {
    fn default() -> Self {
        let (tallies, tallied, latest, before, groups, buckets) = Default::default();
        Self {
            executed: Vec::new(),
            tallies,
            tallied,
            latest,
            before,
            groups,
            histogram: Box::new([(Cycles(0), 0); BUCKETS]),
            used: [0; BUCKETS / 64],
            buckets,
        }
    }
}

impl Journal {
    #[inline]
    pub fn push(&mut self, step: StepId, clock: Clock, time: Cycles) {
        self.entries.push(Entry { time, step, clock });
    }

    #[inline]
    pub fn is_long(&self) -> bool {
        self.entries.len() >= self.counts.len() + self.counts.len().max(UNFOLDED)
    }

    fn count(&self, index: usize) -> u64 {
        self.counts.get(index).copied().unwrap_or(1)
    }

    /// Adds the edge times so far to the warp's launch, and keeps only what ranks and counts need.
    pub fn fold(&mut self, origin: Origin, steps: &Steps, timings: &mut Timings, scratch: &mut Scratch) {
        let mut totals = std::mem::take(&mut self.totals);
        self.add_edges(origin, steps, timings, scratch, |step, total| *totals.entry(step).or_default() += total);
        self.totals = totals;
        let mut folded = Self::default();
        self.histograms(
            scratch,
            |step| step.index(),
            |entry, buckets| {
                folded.entries.extend(buckets.iter().map(|&(time, _)| Entry { time, ..entry }));
                folded.counts.extend(buckets.iter().map(|&(_, count)| count));
            },
        );
        self.entries.clone_from(&folded.entries);
        self.counts = folded.counts;
    }

    /// The edges that the warp has taken, each with its count and the sum of its times, ascending.
    pub fn path(&self, steps: &Steps) -> Vec<(Edge, u64, Cycles)> {
        let taken = self.entries.iter().enumerate().filter(|(_, entry)| entry.clock != Clock::WithoutWaits);
        let taken = taken.map(|(index, entry)| match self.counts.get(index) {
            Some(&count) => (entry.step, count, 0),
            None => (entry.step, 1, entry.time.0),
        });
        let parts = taken.chain(self.totals.iter().map(|(&step, &total)| (step, 0, total)));
        let mut edges: FxHashMap<Edge, (u64, u64)> = FxHashMap::default();
        for (step, count, total) in parts {
            let own = edges.entry(steps.all[step].edge).or_default();
            *own = (own.0 + count, own.1 + total);
        }
        edges.into_iter().map(|(edge, (count, total))| (edge, count, Cycles(total))).sorted_unstable().collect()
    }

    /// Adds the finished warp to its launch, and empties the journal.
    pub fn report(&mut self, origin: Origin, steps: &Steps, timings: &mut Timings, scratch: &mut Scratch) {
        self.add_edges(origin, steps, timings, scratch, |_, _| ());
        let mut executed = std::mem::take(&mut scratch.executed);
        executed.clear();
        self.histograms(
            scratch,
            |step| steps.all[step].edge.from.index(),
            |entry, buckets| {
                let ipoint = steps.all[entry.step].edge.from;
                let times = timings.ipoints.entry(ipoint).or_default();
                if executed.last().is_none_or(|&(current, _)| current != ipoint) {
                    executed.push((ipoint, 0));
                    times.warps += 1;
                    times.warps_in_a_launch += 1;
                }
                let count = match entry.clock {
                    Clock::Whole => times.ranks.record(buckets),
                    Clock::WithoutWaits => times.ranks_without_waits.record(buckets),
                    Clock::Untimed => buckets.iter().map(|&(_, count)| count).sum(),
                };
                if let Some((_, executions)) = executed.last_mut().filter(|_| entry.clock != Clock::WithoutWaits) {
                    *executions += count;
                    (times.count, times.executions) = (times.count + count, times.executions.max(*executions));
                }
                if entry.clock == Clock::WithoutWaits
                    || (entry.clock == Clock::Whole && times.ranks_without_waits.is_empty())
                {
                    times.slowest.observe(buckets[0].0.0);
                }
            },
        );
        self.entries.clear();
        self.counts.clear();
        self.totals.clear();
        scratch.executed = executed;
    }

    /// Also shows `on_step` the sum of each step's times that are not folded.
    fn add_edges(
        &self,
        origin: Origin,
        steps: &Steps,
        timings: &mut Timings,
        Scratch { tallies, tallied, .. }: &mut Scratch,
        mut on_step: impl FnMut(StepId, u64),
    ) {
        tallies.resize(steps.all.len(), NO_TALLY);
        for (index, &Entry { time, step, .. }) in
            self.entries.iter().enumerate().filter(|(_, entry)| entry.clock != Clock::WithoutWaits)
        {
            let own = &mut tallies[step.index()];
            tallied.extend((own.count == 0).then_some(step));
            own.count += self.count(index);
            if index >= self.counts.len() {
                *own = Tally {
                    unfolded: own.unfolded + 1,
                    total: own.total + time.0,
                    least: own.least.min(time),
                    most: own.most.max(time),
                    ..*own
                };
            }
        }
        for step in tallied.drain(..) {
            let own = std::mem::replace(&mut tallies[step.index()], NO_TALLY);
            if own.unfolded > 0 {
                on_step(step, own.total);
                let times = EdgeTimes {
                    bcet: Extreme { value: Reverse(own.least), origin },
                    wcet: Extreme { value: own.most, origin },
                    wcec: Extreme { value: own.count, origin },
                    total: own.total.into(),
                    count: own.unfolded,
                };
                timings.edges.entry(steps.all[step].edge).and_modify(|own| own.merge(&times)).or_insert(times);
            }
        }
    }

    /// Groups the entries by `key` and clock. Gives `take` one entry of each group, and the greatest
    /// time and the count of each of its buckets, slowest first. The groups of one key come together,
    /// `WithoutWaits` first.
    fn histograms(
        &self,
        scratch: &mut Scratch,
        key: impl Fn(StepId) -> usize,
        mut take: impl FnMut(Entry, &[(Cycles, u64)]),
    ) {
        let Scratch { latest, before, groups, histogram, used, buckets, .. } = scratch;
        before.clear();
        for entry in &self.entries {
            let first = key(entry.step) * CLOCKS;
            latest.resize(latest.len().max(first + CLOCKS), 0);
            groups.extend((latest[first..first + CLOCKS] == [0; CLOCKS]).then_some(first));
            let own = before.len() as u32 + 1;
            before.push(std::mem::replace(&mut latest[first + entry.clock as usize], own));
        }
        for group in groups
            .drain(..)
            .flat_map(|first| [Clock::WithoutWaits, Clock::Whole, Clock::Untimed].map(|clock| first + clock as usize))
        {
            let Some(last) = (std::mem::take(&mut latest[group]) as usize).checked_sub(1) else { continue };
            let mut words = 0_u64;
            for index in std::iter::successors(Some(last), |&index| (before[index] as usize).checked_sub(1)) {
                let time = self.entries[index].time;
                let at = usize::from(bucket(time)) % BUCKETS;
                histogram[at] = (histogram[at].0.max(time), histogram[at].1 + self.count(index));
                used[at / 64] |= 1 << (at % 64);
                words |= 1 << (at / 64);
            }
            buckets.clear();
            for word in bits_downwards(words) {
                buckets.extend(
                    bits_downwards(std::mem::take(&mut used[word]))
                        .map(|bit| std::mem::take(&mut histogram[word * 64 + bit])),
                );
            }
            take(self.entries[last], buckets);
        }
    }
}

fn bits_downwards(mut bits: u64) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let bit = bits.checked_ilog2()?;
        bits ^= 1 << bit;
        Some(bit as usize)
    })
}
