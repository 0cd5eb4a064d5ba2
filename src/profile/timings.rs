//! The measurements of some launches of one kernel.

use super::{Extreme, Origin, Ranks, Records, Spread};
use crate::analysis::{Edge, IpointId, LoopId, Structure};
use crate::cfg::BlockId;
use crate::units::{Cycles, Slot, Sm};
use rustc_hash::FxHashMap;
use std::cmp::Reverse;
use std::collections::BTreeMap;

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
    /// From the launch to its first issue, if a trace shows when it was made.
    pub head: Option<Cycles>,
    /// From the last issue to the launch's end, if a trace shows that.
    pub tail: Option<Cycles>,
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
    /// Their arguments, and what came before them.
    pub records: Records,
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
    /// The edges that it took, each with its count and the sum of its times.
    pub slowest_path: Vec<(Edge, u64, Cycles)>,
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

    /// Whether any warp ran a block.
    pub fn has_reached(&self, structure: &Structure, block: BlockId) -> bool {
        self.ipoints.contains_key(&structure.ipg.of_block[block].start)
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
        let times = self.ipoints.values_mut().map(|times| &mut times.slowest);
        let sizes = self.launches.records.buffers.by_pointer.values_mut().map(|own| &mut own.bytes);
        loops.chain(times).chain(sizes).chain([&mut self.launches.spread])
    }

    /// Counts everything so far as one run.
    pub(super) fn seal(&mut self) {
        (self.distinct_launches, self.distinct_warps) = (self.launches.count, self.warp_count());
        self.spreads().for_each(Spread::seal);
        self.launches.records.seal();
    }

    /// Takes these launches out of every sum that a bound is made from: the repeat of a run is no
    /// further sample. Maxima do not change by being repeated.
    pub(super) fn discount(&mut self) {
        (self.distinct_launches, self.distinct_warps) = (0, 0);
        self.ipoints.values_mut().for_each(|times| (times.count, times.warps) = (0, 0));
        self.spreads().for_each(Spread::discount);
    }

    /// Adds other launches of the same kernel.
    pub fn merge(&mut self, other: &Self) {
        self.merge_warps(other);
        other.warps.iter().for_each(|(&sm, count)| *self.warps.entry(sm).or_default() += count);
        self.warp_total += other.warp_total;
        self.distinct_launches += other.distinct_launches;
        self.distinct_warps += other.distinct_warps;
        self.launches.merge(&other.launches);
    }

    /// Adds only what the paths of their warps show.
    pub(super) fn merge_warps(&mut self, other: &Self) {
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
        if other.longest_warp.is_some_and(|longest| self.longest_warp.is_none_or(|own| longest.beats(&own))) {
            self.longest_warp = other.longest_warp;
            self.slowest_path.clone_from(&other.slowest_path);
        }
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
        self.records.merge(&other.records);
    }
}
