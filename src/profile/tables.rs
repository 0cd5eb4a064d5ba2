//! The times of many warps, in tables that take a journal's entries without a branch that depends on them.
//!
//! Each row that counts something for one warp or one launch notes whose count that is, so no row is ever cleared.
//! [`Tables::add_to`] turns them into [`Timings`].

use super::journal::{Clock, Entry, Journal};
use super::ranks::bucket;
use super::steps::{IpointSlot, LoopSlot, StepId, Steps};
use super::{EdgeTimes, Extreme, IpointTimes, LoopCounts, Origin, SourceId, Timings};
use crate::analysis::IpointId;
use crate::units::{Cycles, Slot, Sm};
use index_vec::IndexVec;
use itertools::Itertools;
use rustc_hash::FxHashMap;
use std::cmp::Reverse;

/// A value and the warp that showed it, as a number that is greater for a greater value, and then for a lower SM
/// and slot.
#[derive(Clone, Copy, Default)]
struct Record(u128);

impl Record {
    #[inline(always)]
    fn raise(&mut self, value: u64, Origin { sm, slot, .. }: Origin) {
        let place = u32::from(sm.0) << 16 | u32::from(slot.0);
        self.0 = self.0.max(u128::from(value) << 64 | u128::from(!place));
    }

    fn extreme<T>(self, source: SourceId, value: impl Fn(u64) -> T) -> Extreme<T> {
        let place = !(self.0 as u32);
        let origin = Origin { source, sm: Sm((place >> 16) as u16), slot: Slot(place as u16) };
        Extreme { value: value((self.0 >> 64) as u64), origin }
    }
}

/// A count that starts again with each new owner.
#[derive(Clone, Copy, Default)]
struct Running {
    owner: u64,
    count: u64,
}

impl Running {
    #[inline(always)]
    fn add(&mut self, owner: u64, more: u64) -> u64 {
        let earlier = self.count * u64::from(self.owner == owner);
        *self = Self { owner, count: earlier + more };
        self.count
    }
}

#[derive(Clone, Copy, Default)]
struct EdgeRow {
    /// Of the complement of its time.
    least: Record,
    most: Record,
    most_often: Record,
    total: u128,
    count: u64,
    in_the_warp: Running,
}

#[derive(Clone, Copy, Default)]
struct IpointRow {
    count: u64,
    in_the_warp: Running,
    most_in_a_warp: u64,
    warps: u64,
    warps_in_the_launch: Running,
    most_warps_in_a_launch: u64,
    /// By each timed clock, the warp's executions so far, slowest first.
    ranks: [Running; 2],
}

/// One entry of a journal that has a time.
#[derive(Clone, Copy, Default)]
struct Timed {
    time: Cycles,
    count: u64,
    cell: Cell,
}

/// An ipoint, a timed clock and a bucket, in the order of [`Ranks`](super::Ranks) but for the bucket.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
struct Cell(u64);

impl Cell {
    #[inline(always)]
    fn new(source: IpointSlot, entry: Entry) -> Self {
        Self(u64::from(source.raw()) << 17 | (entry.clock as u64) << 16 | u64::from(bucket(entry.time)))
    }

    fn source(self) -> IpointSlot {
        IpointSlot::from_raw_unchecked((self.0 >> 17) as u32)
    }

    fn clock(self) -> usize {
        (self.0 >> 16 & 1) as usize
    }

    fn bucket(self) -> u16 {
        self.0 as u16
    }
}

/// What all tables of a trace share.
#[derive(Default)]
pub struct Scratch {
    /// How many times a journal has been gone through. It names the owner of a warp's counts.
    visits: u64,
    timed: Vec<Timed>,
    sorted: Vec<Timed>,
    starts: Vec<u32>,
    executions: IndexVec<IpointSlot, u64>,
}

/// A warp that has ended.
#[derive(Clone, Copy, Debug)]
pub struct Finished {
    pub time: Extreme<Cycles>,
    /// A number from 1 that only the warps of its launch have.
    pub launch: u64,
}

#[derive(Default)]
pub struct Tables {
    edges: IndexVec<StepId, EdgeRow>,
    ipoints: IndexVec<IpointSlot, IpointRow>,
    /// The greatest time and the greatest rank.
    cells: FxHashMap<Cell, (Cycles, u64)>,
    loops: IndexVec<LoopSlot, Option<LoopCounts>>,
    /// It has only the longest warp and its path.
    longest: Timings,
}

impl Tables {
    pub fn is_empty(&self) -> bool {
        self.edges.is_empty()
    }

    /// Takes in the edge times of the entries that a journal has not yet folded.
    pub fn add_edges(&mut self, journal: &Journal, origin: Origin, steps: &Steps, scratch: &mut Scratch) {
        scratch.visits += 1;
        let warp = scratch.visits;
        self.edges.resize(steps.all.len(), EdgeRow::default());
        for folded in journal.folded.iter().filter(|own| own.entry.is_execution()) {
            self.edges[folded.entry.step].in_the_warp.add(warp, folded.count);
        }
        for entry in journal.entries.iter().filter(|entry| entry.is_execution()) {
            let row = &mut self.edges[entry.step];
            row.least.raise(!entry.time.0, origin);
            row.most.raise(entry.time.0, origin);
            row.most_often.raise(row.in_the_warp.add(warp, 1), origin);
            row.total += entry.time.wide();
            row.count += 1;
        }
    }

    /// Takes in the rest of a warp's journal, which must have been followed to its end.
    pub fn add_warp(&mut self, journal: &Journal, finished: Finished, steps: &Steps, scratch: &mut Scratch) {
        let Finished { time, launch } = finished;
        if self.longest.longest_warp.is_none_or(|longest| time.beats(&longest)) {
            (self.longest.longest_warp, self.longest.slowest_path) = (Some(time), journal.path(steps));
        }
        self.add_edges(journal, time.origin, steps, scratch);
        let warp = scratch.visits;
        self.ipoints.resize(steps.ipoints.ids.len(), IpointRow::default());
        scratch.timed.clear();
        journal.for_each(
            #[inline(always)]
            |entry, count| {
                let source = steps.all[entry.step].source;
                if entry.is_execution() {
                    self.ipoints[source].count_executions(warp, launch, count);
                }
                if entry.clock != Clock::Untimed {
                    scratch.timed.push(Timed { time: entry.time, count, cell: Cell::new(source, entry) });
                }
            },
        );
        for own in scratch.slowest_first() {
            let rank = self.ipoints[own.cell.source()].ranks[own.cell.clock()].add(warp, own.count);
            let (time, most) = self.cells.entry(own.cell).or_default();
            (*time, *most) = (own.time.max(*time), rank.max(*most));
        }
        self.loops.resize(self.loops.len().max(journal.loops.len()), None);
        journal.loops.iter().zip(&mut self.loops).for_each(|(own, counts)| own.report(time.origin, counts));
    }

    /// Adds all that it has, from the trace `source`, to the timings of its launches.
    pub fn add_to(self, timings: &mut Timings, source: SourceId, steps: &Steps) {
        let mut own = self.longest;
        for (step, row) in self.edges.iter_enumerated().filter(|(_, row)| row.count > 0) {
            let times = EdgeTimes {
                bcet: row.least.extreme(source, |complement| Reverse(Cycles(!complement))),
                wcet: row.most.extreme(source, Cycles),
                wcec: row.most_often.extreme(source, |count| count),
                total: row.total,
                count: row.count,
            };
            own.edges.entry(steps.all[step].edge).and_modify(|own| own.merge(&times)).or_insert(times);
        }
        let mut ipoints: IndexVec<IpointSlot, IpointTimes> = self.ipoints.iter().map(IpointRow::times).collect();
        for (cell, (time, rank)) in self.cells.into_iter().sorted_unstable_by_key(|&(cell, _)| Reverse(cell)) {
            let times = &mut ipoints[cell.source()];
            // The cells without waits come first.
            if cell.clock() == Clock::WithoutWaits as usize || times.ranks_without_waits.is_empty() {
                times.slowest.observe(time.0);
            }
            [&mut times.ranks, &mut times.ranks_without_waits][cell.clock()].push(time, rank);
        }
        own.ipoints = steps.ipoints.ids.iter().copied().zip(ipoints).filter(|(_, times)| times.warps > 0).collect();
        own.loops = steps.loops.ids.iter().zip(self.loops).filter_map(|(&id, counts)| Some((id, counts?))).collect();
        timings.merge_warps(&own);
    }
}

impl IpointRow {
    #[inline(always)]
    fn count_executions(&mut self, warp: u64, launch: u64, count: u64) {
        let is_first = u64::from(self.in_the_warp.owner != warp);
        self.count += count;
        self.most_in_a_warp = self.most_in_a_warp.max(self.in_the_warp.add(warp, count));
        self.warps += is_first;
        self.most_warps_in_a_launch = self.most_warps_in_a_launch.max(self.warps_in_the_launch.add(launch, is_first));
    }

    fn times(&self) -> IpointTimes {
        IpointTimes {
            executions: self.most_in_a_warp,
            count: self.count,
            warps: self.warps,
            warps_in_a_launch: self.most_warps_in_a_launch,
            ..IpointTimes::default()
        }
    }
}

impl Scratch {
    /// How often a journal's warp ran each ipoint that it ran.
    pub fn executions(&mut self, journal: &Journal, steps: &Steps) -> Vec<(IpointId, u64)> {
        self.executions.resize(steps.ipoints.ids.len(), 0);
        let mut sources = Vec::new();
        journal.for_each(|entry, count| {
            let source = steps.all[entry.step].source;
            sources.extend((self.executions[source] == 0).then_some(source));
            self.executions[source] += count * u64::from(entry.is_execution());
        });
        let take = |source| (steps.ipoints.ids[source], std::mem::take(&mut self.executions[source]));
        sources.into_iter().map(take).filter(|&(_, count)| count > 0).collect()
    }

    /// Sorts the timed entries by counting, since their buckets are few.
    fn slowest_first(&mut self) -> &[Timed] {
        let Self { timed, sorted, starts, .. } = self;
        let buckets = timed.iter().map(|own| own.cell.bucket());
        let (least, most) = buckets.fold((u16::MAX, 0), |(least, most), own| (least.min(own), most.max(own)));
        let place = |own: &Timed| usize::from(most - own.cell.bucket());
        starts.clear();
        starts.resize(usize::from(most.saturating_sub(least)) + 1, 0);
        timed.iter().for_each(|own| starts[place(own)] += 1);
        starts.iter_mut().fold(0, |start, count| start + std::mem::replace(count, start));
        sorted.resize(sorted.len().max(timed.len()), Timed::default());
        for own in timed.iter() {
            let next = &mut starts[place(own)];
            sorted[*next as usize] = *own;
            *next += 1;
        }
        &sorted[..timed.len()]
    }
}
