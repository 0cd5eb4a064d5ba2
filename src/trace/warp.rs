//! One running warp: where it is, and what it has done so far.

use super::ranks::bucket;
use super::steps::{LoopEvent, StepId, Steps};
use super::{EdgeTimes, Extreme, Origin, Timings};
use crate::analysis::{EdgeKind, IpointId, LoopId, Structure};
use crate::cfg::InstructionId;
use crate::units::Cycles;
use rustc_hash::FxHashMap;
use std::cmp::Reverse;
use std::hash::BuildHasher;

/// Which reading of a step's time a tally holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Clock {
    /// The time as it was.
    Whole,
    /// The time less the waits at barriers. Kept beside `Whole` for ipoints that have any.
    WithoutWaits,
    /// The trace shows that the step happened, but not when.
    Untimed,
}

/// The executions of one step whose times fall in one bucket.
#[derive(Clone, Copy, Debug)]
struct Tally {
    count: u64,
    /// No overflow: the times of one warp add up to its length.
    total: u64,
    least: Cycles,
    most: Cycles,
}

#[derive(Clone, Copy, Debug, Default)]
struct Iterations {
    trips: u64,
    stretch: u64,
    most_trips: u64,
    longest_stretch: u64,
    entries: u64,
    total: u64,
    entered_apart: bool,
}

/// A warp in a slot. Its tables are reused by the slot's next warp.
#[derive(Debug)]
pub struct Warp {
    /// The instruction issued last.
    pub at: InstructionId,
    /// The ipoint that owns it.
    pub ipoint: IpointId,
    /// The cycle of the first issue.
    pub start: Cycles,
    /// The cycle of the latest issue.
    pub last: Cycles,
    /// The cycle at which it reached `ipoint`.
    pub arrived: Cycles,
    /// The time since then that it waited for other warps, if it has passed a barrier.
    pub waited: Option<Cycles>,
    /// The ipoints whose calls are in progress.
    pub calls: Vec<IpointId>,
    path: u64,
    tallies: FxHashMap<(StepId, Clock, u16), Tally>,
    loops: FxHashMap<LoopId, Iterations>,
}

/// Scratch space for [`Warp::report`].
#[derive(Default)]
pub struct Scratch(Vec<(IpointId, Clock, u16, StepId, Tally)>);

impl Warp {
    pub fn new() -> Self {
        let (at, ipoint, zero) = (InstructionId::new(0), IpointId::new(0), Cycles(0));
        let (tallies, loops) = Default::default();
        Self {
            at,
            ipoint,
            start: zero,
            last: zero,
            arrived: zero,
            waited: None,
            calls: Vec::new(),
            path: 0,
            tallies,
            loops,
        }
    }

    /// Starts a new warp at a kernel's entry.
    pub fn restart(&mut self, structure: &Structure, entry: IpointId, cycle: Cycles) {
        self.calls.clear();
        let ipoint = &structure.ipg.ipoints[entry];
        (self.at, self.ipoint, self.waited, self.path) = (ipoint.instructions.start, entry, None, 0);
        (self.start, self.last, self.arrived) = (cycle, cycle, cycle);
        if let Some(id) = structure.loops.headed_by(ipoint.block) {
            self.count(id, LoopEvent::Enter);
            self.count(id, LoopEvent::Iterate);
        }
    }

    /// Takes a step that ends at `cycle`. An untimed one takes no time.
    #[inline]
    pub fn take(&mut self, structure: &Structure, steps: &Steps, id: StepId, cycle: Cycles, timed: bool) {
        let (step, time) = (&steps.all[id], cycle.since(self.arrived));
        self.tally(id, if timed { Clock::Whole } else { Clock::Untimed }, time);
        if let Some(waited) = self.waited.take() {
            self.tally(id, Clock::WithoutWaits, time.since(waited));
        }
        step.loops.iter().for_each(|&(id, event)| self.count(id, event));
        if step.edge.kind == EdgeKind::Call {
            self.calls.push(step.edge.from);
        }
        self.calls.truncate(self.calls.len() - step.returns);
        self.path = rustc_hash::FxBuildHasher.hash_one((self.path, step.edge.from, time));
        self.arrived = cycle;
        if let Some(to) = step.edge.to {
            (self.ipoint, self.at) = (to, structure.ipg.ipoints[to].instructions.start);
        }
    }

    #[inline]
    fn tally(&mut self, step: StepId, clock: Clock, time: Cycles) {
        let tally = self.tallies.entry((step, clock, bucket(time))).or_insert(Tally {
            count: 0,
            total: 0,
            least: time,
            most: time,
        });
        *tally = Tally {
            count: tally.count + 1,
            total: tally.total + time.0,
            least: tally.least.min(time),
            most: tally.most.max(time),
        };
    }

    #[inline]
    fn count(&mut self, id: LoopId, event: LoopEvent) {
        let own = self.loops.entry(id).or_default();
        match event {
            LoopEvent::Enter | LoopEvent::EnterLater => {
                own.entered_apart |= event == LoopEvent::EnterLater && own.entries > 0;
                (own.trips, own.stretch, own.entries) = (0, 0, own.entries + 1);
            }
            // These lanes have been in the loop before, for at least the iteration in which they split.
            LoopEvent::Resume => own.stretch = own.stretch.min(1),
            LoopEvent::Iterate => {
                (own.trips, own.stretch, own.total) = (own.trips + 1, own.stretch + 1, own.total + 1);
                own.most_trips = own.most_trips.max(own.trips);
                own.longest_stretch = own.longest_stretch.max(own.stretch);
            }
        }
    }

    /// Adds the finished warp to its launch, and returns a hash of its path and times.
    pub fn report(&mut self, origin: Origin, steps: &Steps, timings: &mut Timings, Scratch(rows): &mut Scratch) -> u64 {
        rows.clear();
        rows.extend(
            self.tallies
                .drain()
                .map(|((step, clock, bucket), tally)| (steps.all[step].edge.from, clock, bucket, step, tally)),
        );
        rows.sort_unstable_by_key(|&(ipoint, clock, bucket, ..)| (ipoint, clock, Reverse(bucket)));
        for rows in rows.chunk_by_mut(|a, b| a.0 == b.0) {
            let times = timings.ipoints.entry(rows[0].0).or_default();
            let (mut executions, mut slowest) = (0, 0);
            for rows in rows.chunk_by(|a, b| a.1 == b.1) {
                let (clock, mut rank) = (rows[0].1, 0);
                for (.., tally) in rows {
                    rank += tally.count;
                    match clock {
                        Clock::Whole => times.ranks.record(tally.most, rank),
                        Clock::WithoutWaits => times.ranks_without_waits.record(tally.most, rank),
                        Clock::Untimed => {}
                    }
                }
                if clock != Clock::WithoutWaits {
                    executions += rank;
                }
                if clock != Clock::Untimed {
                    slowest = rows.iter().map(|(.., tally)| tally.most.0).fold(0, u64::max);
                }
            }
            times.slowest.observe(slowest);
            times.executions = times.executions.max(executions);
            times.count += executions;
            times.warps += 1;
            times.warps_in_a_launch += 1;
            rows.sort_unstable_by_key(|&(_, clock, _, step, _)| (clock == Clock::WithoutWaits, step));
            let whole = rows.partition_point(|row| row.1 != Clock::WithoutWaits);
            for rows in rows[..whole].chunk_by(|a, b| a.3 == b.3) {
                let times = edge_times(rows.iter().map(|(.., tally)| tally), origin);
                timings.edges.entry(steps.all[rows[0].3].edge).and_modify(|own| own.merge(&times)).or_insert(times);
            }
        }
        for (id, own) in self.loops.drain() {
            let counts = timings.loops.entry(id).or_default();
            counts.trips.observe(own.most_trips);
            counts.trips_apart.observe(if own.entered_apart { own.most_trips } else { 0 });
            counts.stretch.observe(own.longest_stretch);
            counts.total.observe(own.total);
            counts.entries = counts.entries.max(own.entries);
            Extreme { value: own.most_trips, origin }.merge_into(&mut counts.most_trips);
        }
        let time = self.last.since(self.start);
        timings.warp_total += time.wide();
        *timings.warps.entry(origin.sm).or_default() += 1;
        Extreme { value: time, origin }.merge_into(&mut timings.longest_warp);
        self.path
    }
}

fn edge_times<'a>(tallies: impl Iterator<Item = &'a Tally>, origin: Origin) -> EdgeTimes {
    let none = Tally { count: 0, total: 0, least: Cycles(u64::MAX), most: Cycles(0) };
    let all = tallies.fold(none, |a, b| Tally {
        count: a.count + b.count,
        total: a.total + b.total,
        least: a.least.min(b.least),
        most: a.most.max(b.most),
    });
    EdgeTimes {
        bcet: Extreme { value: Reverse(all.least), origin },
        wcet: Extreme { value: all.most, origin },
        wcec: Extreme { value: all.count, origin },
        total: all.total.into(),
        count: all.count,
    }
}
