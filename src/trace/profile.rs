//! Everything that the bound needs to know about a set of runs.
//!
//! Its size depends on the program and on the number of runs and shapes, never on the length of a
//! trace. [`Profile::merged`] is associative, and ties go to the lowest source, SM and slot.

use super::{Configuration, Ranks, Shape, TraceError};
use crate::analysis::{Edge, IpointId, LoopId};
use crate::cfg::{FunctionId, InstructionId};
use crate::units::{Cycles, Slot, Sm, id};
use index_vec::IndexVec;
use rustc_hash::FxHashMap;
use std::cmp::Reverse;
use std::collections::BTreeMap;

id! {
    /// A trace, by its position among those that were read.
    SourceId
}

/// One warp of one trace.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Origin {
    /// The trace.
    pub source: SourceId,
    /// The SM.
    pub sm: Sm,
    /// The slot.
    pub slot: Slot,
}

/// The greatest value seen, and where. For a least value, `T` is a [`Reverse`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Extreme<T, O = Origin> {
    /// The value.
    pub value: T,
    /// The warp, or whatever else walks the graph, that showed it.
    pub origin: O,
}

impl<T: Ord + Copy, O: Ord + Copy> Extreme<T, O> {
    fn beats(&self, other: &Self) -> bool {
        (self.value, Reverse(self.origin)) > (other.value, Reverse(other.origin))
    }

    pub(crate) fn merge(&mut self, other: Self) {
        if other.beats(self) {
            *self = other;
        }
    }

    pub(super) fn merge_into(self, slot: &mut Option<Self>) {
        slot.get_or_insert(self).merge(self);
    }
}

/// The maxima that single runs showed of one quantity.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Spread {
    /// The greatest of them.
    pub max: u64,
    /// How many distinct runs showed the quantity at all.
    pub runs: u64,
    sum: u128,
    squares: u128,
}

impl Spread {
    /// The spread of some runs' maxima.
    pub fn of(maxima: impl IntoIterator<Item = u64>) -> Self {
        maxima.into_iter().fold(Self::default(), |mut all, max| {
            all.merge(&Self { max, runs: 1, sum: max.into(), squares: u128::from(max).pow(2) });
            all
        })
    }

    pub(super) fn observe(&mut self, value: u64) {
        self.max = self.max.max(value);
    }

    /// Counts what has been observed so far, if anything, as one run.
    fn seal(&mut self) {
        *self = Self::of(Some(self.max).filter(|&max| max > 0));
    }

    pub(crate) fn merge(&mut self, other: &Self) {
        self.observe(other.max);
        self.runs += other.runs;
        self.sum += other.sum;
        self.squares = self.squares.saturating_add(other.squares);
    }

    /// The sample standard deviation of the maxima. Zero for a single run.
    pub fn deviation(&self) -> f64 {
        let runs = u128::from(self.runs);
        match self.squares.checked_mul(runs).zip(self.sum.checked_pow(2)) {
            _ if runs < 2 => 0.0,
            Some((squares, square)) => (squares.saturating_sub(square) as f64 / (runs * (runs - 1)) as f64).sqrt(),
            // Too large to square. No sample deviates by more than its greatest value.
            None => self.max as f64,
        }
    }
}

/// The times of one IPG edge.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct EdgeTimes<T = Cycles, O = Origin> {
    /// Its least time.
    pub bcet: Extreme<Reverse<T>, O>,
    /// Its greatest time.
    pub wcet: Extreme<T, O>,
    /// Its greatest count in one warp.
    pub wcec: Extreme<u64, O>,
    /// The sum of its times.
    pub total: u128,
    /// How often it was taken.
    pub count: u64,
}

impl<T: Ord + Copy, O: Ord + Copy> EdgeTimes<T, O> {
    pub(crate) fn merge(&mut self, other: &Self) {
        self.bcet.merge(other.bcet);
        self.wcet.merge(other.wcet);
        self.wcec.merge(other.wcec);
        self.total += other.total;
        self.count += other.count;
    }
}

/// The times from one ipoint to whichever came next.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct IpointTimes {
    /// The times as they were. Empty where a trace of first instructions cannot time the ipoint.
    pub ranks: Ranks,
    /// For an ipoint with barriers, the times less the wait for other warps to arrive.
    pub ranks_without_waits: Ranks,
    /// Each run's greatest time, less such waits.
    pub slowest: Spread,
    /// The most executions in one warp.
    pub executions: u64,
    /// The executions in all warps of distinct runs.
    pub count: u64,
    /// How many of those warps ran it.
    pub warps: u64,
    /// The most that did in one launch.
    pub warps_in_a_launch: u64,
}

/// How often one loop's header ran.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct LoopCounts {
    /// For one entry of a warp.
    pub trips: Spread,
    /// The same, in warps that were seen to enter the loop as a group that had been waiting.
    pub trips_apart: Spread,
    /// The warp that showed the most trips.
    pub most_trips: Option<Extreme<u64>>,
    /// For one group of lanes, from an entry or from the point where the warp took it up.
    pub stretch: Spread,
    /// In one warp.
    pub total: Spread,
    /// The most entries in one warp.
    pub entries: u64,
}

/// When one warp ran, counted from its launch's first issue.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct WarpSpan {
    /// Its SM.
    pub sm: Sm,
    /// Its slot.
    pub slot: Slot,
    /// Its first issue.
    pub start: Cycles,
    /// Its last issue.
    pub end: Cycles,
}

/// What lies outside a warp. Times are the greatest of any launch.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct LaunchTimes {
    /// The number of launches.
    pub count: u64,
    /// How many of them have a `gpu_sim_cycle` of their own.
    pub timed: u64,
    /// How many ran at the same time as another launch.
    pub overlapped: u64,
    /// The sum of their times.
    pub total: u128,
    /// The longest launch, with the warp that ended it.
    pub longest: Option<Extreme<Cycles>>,
    /// The first warps of the longest launch.
    pub timeline: Vec<WarpSpan>,
    /// Each run's longest launch.
    pub spread: Spread,
    /// From the first issue of the launches that it overlapped with to its own.
    pub wait: Cycles,
    /// From the launch to its first issue.
    pub head: Cycles,
    /// From the last issue to the launch's end.
    pub tail: Cycles,
    /// From the first issue to the start of the last warp.
    pub release: Cycles,
    /// From the first issue to the start of the last warp that found an unused slot.
    pub ramp: Cycles,
    /// From one warp's start to the start of the next in its slot.
    pub period: Cycles,
    /// Warps divided by the slots that they used, rounded up.
    pub waves: u64,
    /// The most slots in use on one SM.
    pub resident: u64,
    /// The most SMs in use.
    pub sms: u64,
    /// Whether some trace lists only each block's first instruction.
    pub first_only: bool,
    /// Whether such a trace also lacks `gpu_sim_cycle`, so that nothing times the last block.
    pub end_unseen: bool,
    /// Whether some launch might really be several.
    pub ambiguous: bool,
}

/// The measurements of some launches of one kernel.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Timings {
    /// The edges that were taken.
    pub edges: FxHashMap<Edge, EdgeTimes>,
    /// The ipoints that were reached.
    pub ipoints: FxHashMap<IpointId, IpointTimes>,
    /// The loops that were entered.
    pub loops: FxHashMap<LoopId, LoopCounts>,
    /// The number of warps on each SM.
    pub warps: BTreeMap<Sm, u64>,
    /// The sum of the warps' times.
    pub warp_total: u128,
    /// The longest warp.
    pub longest_warp: Option<Extreme<Cycles>>,
    /// The launches.
    pub launches: LaunchTimes,
    /// The number of launches in distinct runs.
    pub distinct_launches: u64,
    /// The number of their warps.
    pub distinct_warps: u64,
}

impl Timings {
    /// The number of warps.
    pub fn warp_count(&self) -> u64 {
        self.warps.values().sum()
    }

    /// The time of the longest warp.
    pub fn warp_max(&self) -> Cycles {
        self.longest_warp.map_or(Cycles(0), |longest| longest.value)
    }

    /// The time of the longest launch.
    pub fn launch_max(&self) -> Cycles {
        Cycles(self.launches.spread.max)
    }

    fn spreads(&mut self) -> impl Iterator<Item = &mut Spread> {
        let loops = self
            .loops
            .values_mut()
            .flat_map(|counts| [&mut counts.trips, &mut counts.trips_apart, &mut counts.stretch, &mut counts.total]);
        loops.chain(self.ipoints.values_mut().map(|times| &mut times.slowest)).chain([&mut self.launches.spread])
    }

    /// Counts everything so far as one run.
    pub(super) fn seal(&mut self) {
        (self.distinct_launches, self.distinct_warps) = (self.launches.count, self.warp_count());
        self.spreads().for_each(Spread::seal);
    }

    /// Takes these launches out of every sum that a bound is made from: the repeat of a run is no
    /// further sample. Maxima do not change by being repeated.
    pub(super) fn discount(&mut self) {
        (self.distinct_launches, self.distinct_warps) = (0, 0);
        self.ipoints.values_mut().for_each(|times| (times.count, times.warps) = (0, 0));
        self.spreads().for_each(|spread| *spread = Spread { max: spread.max, ..Spread::default() });
    }

    /// Adds other launches of the same kernel.
    pub fn merge(&mut self, other: &Self) {
        for (&edge, times) in &other.edges {
            self.edges.entry(edge).and_modify(|own| own.merge(times)).or_insert(*times);
        }
        for (&ipoint, times) in &other.ipoints {
            let own = self.ipoints.entry(ipoint).or_default();
            own.ranks.merge(&times.ranks);
            own.ranks_without_waits.merge(&times.ranks_without_waits);
            own.slowest.merge(&times.slowest);
            own.executions = own.executions.max(times.executions);
            own.count += times.count;
            own.warps += times.warps;
            own.warps_in_a_launch = own.warps_in_a_launch.max(times.warps_in_a_launch);
        }
        for (&id, counts) in &other.loops {
            let own = self.loops.entry(id).or_default();
            own.trips.merge(&counts.trips);
            own.trips_apart.merge(&counts.trips_apart);
            own.stretch.merge(&counts.stretch);
            own.total.merge(&counts.total);
            own.entries = own.entries.max(counts.entries);
            counts.most_trips.into_iter().for_each(|most| most.merge_into(&mut own.most_trips));
        }
        other.warps.iter().for_each(|(&sm, count)| *self.warps.entry(sm).or_default() += count);
        self.warp_total += other.warp_total;
        self.distinct_launches += other.distinct_launches;
        self.distinct_warps += other.distinct_warps;
        other.longest_warp.into_iter().for_each(|longest| longest.merge_into(&mut self.longest_warp));
        self.launches.merge(&other.launches);
    }
}

impl LaunchTimes {
    fn merge(&mut self, other: &Self) {
        if other.longest.is_some_and(|longest| self.longest.is_none_or(|own| longest.beats(&own))) {
            self.longest = other.longest;
            self.timeline.clone_from(&other.timeline);
        }
        self.count += other.count;
        self.timed += other.timed;
        self.overlapped += other.overlapped;
        self.total += other.total;
        self.spread.merge(&other.spread);
        self.wait = self.wait.max(other.wait);
        self.head = self.head.max(other.head);
        self.tail = self.tail.max(other.tail);
        self.release = self.release.max(other.release);
        self.ramp = self.ramp.max(other.ramp);
        self.period = self.period.max(other.period);
        self.waves = self.waves.max(other.waves);
        self.resident = self.resident.max(other.resident);
        self.sms = self.sms.max(other.sms);
        self.first_only |= other.first_only;
        self.end_unseen |= other.end_unseen;
        self.ambiguous |= other.ambiguous;
    }
}

/// One run of the application.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct RunSummary {
    /// Its trace's name.
    pub name: String,
    /// Equal for runs whose warps took the same paths at the same times.
    pub fingerprint: u64,
    /// The longest launch of each kernel.
    pub longest: BTreeMap<FunctionId, Cycles>,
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
    pub configuration: Option<(String, Configuration)>,
}

impl Profile {
    /// Joins the profiles of different runs, unless they come from different configurations.
    pub fn merged(mut self, mut other: Self) -> Result<Self, TraceError> {
        if self.runs.is_empty() && self.configuration.is_none() {
            return Ok(other);
        }
        self.check_configuration(&other)?;
        match (&mut self.configuration, other.configuration) {
            (Some((_, own)), Some((_, options))) => own.extend(options),
            (own @ None, options) => *own = options,
            (Some(_), None) => {}
        }
        self.issues += other.issues;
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
        match options.iter().find(|&(name, value)| own.get(name).is_some_and(|own| own != value)) {
            Some((name, _)) => Err(TraceError::Mixed {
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

    /// The name of a trace.
    pub fn name(&self, source: SourceId) -> &str {
        self.runs.get(&(source, 0)).map_or("", |run| &run.name)
    }

    /// How many runs differ from each other.
    pub fn distinct_runs(&self) -> usize {
        self.runs.values().map(|run| run.fingerprint).collect::<std::collections::BTreeSet<_>>().len()
    }
}
