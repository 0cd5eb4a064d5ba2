//! For how long the accesses to global and local memory keep the memory system busy.
//!
//! A request passes stages in a row: its SM's load and store unit and L1 cache, the crossbar, a slice of
//! L2 and a channel of DRAM. Each stage serves whatever waits for it. In such a row, a request is delayed
//! by another for no longer than that one's slowest stage takes, since the other stages work meanwhile.
//! So each request of the same SM counts with its slowest stage, and each of another SM with the slowest
//! of those that SMs share. Addresses that data chooses all go to one set, one slice and one bank.

use super::accesses::{Access, Action, Route, Standing};
use super::caches::{Caches, lasting_share, share_by_size};
use super::occupancy::Period;
use super::regions::{Region, RegionId};
use super::workload::Workload;
use crate::machine::{LINE_BYTES, Memory, SECTOR_BYTES};
use crate::units::Bytes;
use itertools::Itertools;
use rustc_hash::FxHashMap;

/// The requests of one access during a period, in sectors, at each stage.
struct Requests<'a> {
    access: &'a Access,
    region: &'a Region,
    /// Whether a flow fact says that it behaves as in the runs.
    is_vouched: bool,
    /// The executions on one SM, and their requests.
    executions: f64,
    on_sm: f64,
    /// Those that leave that SM, and all SMs.
    from_sm: f64,
    from_all: f64,
    /// Those of the latter that one slice of L2 can get.
    at_slice: f64,
    /// Those that DRAM reads and writes.
    reads: f64,
    writes: f64,
    /// The lines of earlier launches that they make it write.
    evictions: f64,
}

impl Requests<'_> {
    fn lines_for_each(&self) -> f64 {
        self.access.pattern.lines as f64 / self.access.pattern.requests as f64
    }

    fn is_l1_load(&self) -> bool {
        (self.access.route, self.access.action) == (Route::L1, Action::Load)
    }

    /// The accesses that share a limit on their misses. Scattered ones cost more, and so have one to themselves.
    fn group(&self) -> (RegionId, bool) {
        (self.access.region, self.access.pattern.tiling.is_none())
    }
}

/// The memory system during one period.
pub struct Traffic<'a> {
    pub workload: Workload<'a>,
    pub caches: &'a Caches,
    pub period: Period,
    /// Whether flow facts on accesses are used.
    pub trusts_facts: bool,
}

impl<'a> Traffic<'a> {
    /// The time that each access adds, given the share of its requests that counts.
    pub fn times(&self, accesses: impl Iterator<Item = (&'a Access, f64)>) -> Vec<(&'a Access, f64)> {
        let mut all = accesses.map(|(access, share)| self.issued(access, share)).collect_vec();
        self.pass_l1(&mut all);
        self.pass_l2(&mut all);
        let rows = self.rows(&all);
        let loads = all.iter().filter(|own| own.is_l1_load()).counts_by(|own| own.access.region);
        let time = |own: &Requests<'a>| self.time(own, rows, loads.get(&own.access.region).copied().unwrap_or(0));
        all.iter().map(|own| (own.access, time(own))).collect()
    }

    fn memory(&self) -> &'a Memory {
        &self.workload.setting.machine.memory
    }

    /// The requests of an access if every one misses.
    fn issued(&self, access: &'a Access, share: f64) -> Requests<'a> {
        let (workload, crowd) = (self.workload, self.workload.crowd(access.block, self.period));
        let is_l1_load = (access.route, access.action) == (Route::L1, Action::Load);
        let of_a_line = self.caches.l1.filter(|_| is_l1_load).map_or(1, |l1| l1.sectors_of_a_miss());
        let leaving = share * workload.requests(access).max(workload.lines(access) * of_a_line as f64);
        let region = &workload.setting.accesses.regions.all[access.region];
        let by_size = access.share_within(region.sectors_at_a_slice(self.memory()));
        let at_slice = by_size.min(self.memory().mapping.slice_share(self.stretch(access)));
        Requests {
            access,
            region,
            is_vouched: self.trusts_facts && access.standing == Standing::Vouched,
            executions: share * workload.executions(access.block) * crowd.on_sm as f64,
            on_sm: share * workload.requests(access) * crowd.on_sm as f64,
            from_sm: leaving * crowd.on_sm as f64,
            from_all: leaving * crowd.all as f64,
            at_slice: leaving * crowd.all as f64 * at_slice,
            reads: 0.0,
            writes: 0.0,
            evictions: 0.0,
        }
    }

    /// Loads leave an SM no more often than their region's sectors can be fetched.
    fn pass_l1(&self, all: &mut [Requests<'a>]) {
        let occupancy = self.workload.setting.occupancy;
        let of_a_line = self.caches.l1.map_or(1, |l1| l1.sectors_of_a_miss()) as f64;
        let fetches = |own: &Requests<'_>, sectors: f64, sms: u64| {
            let fills = self.caches.fills[own.access.region].l1 * (occupancy.waves_in(self.period) * sms) as f64;
            own.is_l1_load().then_some((own.group(), (sectors + 2.0 * (of_a_line - 1.0)) * fills))
        };
        limit(all, |own| &mut own.from_sm, |own| fetches(own, own.region.sectors(), 1));
        limit(all, |own| &mut own.from_all, |own| fetches(own, own.region.sectors(), occupancy.sms));
        let at_a_slice = |own: &Requests<'_>| own.region.sectors_at_a_slice(self.memory());
        limit(all, |own| &mut own.at_slice, |own| fetches(own, at_a_slice(own), occupancy.sms));
    }

    fn pass_l2(&self, all: &mut [Requests<'a>]) {
        let (l2, setting) = (self.memory().l2, self.workload.setting);
        let of_a_line = l2.map_or(1, |l2| l2.sectors_of_a_miss()) as f64;
        let evicts_earlier = setting.follows_a_launch && !self.caches.l2_holds_everything;
        for own in all.iter_mut().filter(|own| !own.is_vouched) {
            let is_absorbed = own.access.action == Action::Store && l2.is_some_and(|l2| l2.absorbs_stores);
            own.reads = if is_absorbed {
                0.0
            } else {
                own.from_all * own.access.distinct.max(own.lines_for_each() * of_a_line)
            };
            own.writes = if own.access.action == Action::Load { 0.0 } else { own.from_all * own.access.distinct };
            own.evictions = if evicts_earlier { own.from_all * own.lines_for_each() } else { 0.0 };
        }
        let fills = |own: &Requests<'_>| self.caches.fills[own.access.region].l2;
        let sectors = |own: &Requests<'_>| own.region.sectors() + 2.0 * (of_a_line - 1.0);
        limit(all, |own| &mut own.reads, |own| Some((own.group(), sectors(own) * fills(own))));
        // A line is written back when it is evicted, which is once less than it is fetched.
        let evictions = |own: &Requests<'_>| {
            if l2.is_some_and(|l2| l2.absorbs_stores) { (fills(own) - 1.0).max(0.0) } else { f64::INFINITY }
        };
        limit(all, |own| &mut own.writes, |own| Some((own.group(), sectors(own) * evictions(own))));
        let lines = |own: &Requests<'_>| own.region.bytes.0.div_ceil(LINE_BYTES) as f64 + own.region.roots.len() as f64;
        limit(all, |own| &mut own.evictions, |own| Some((own.group(), lines(own))));
        limit(all, |own| &mut own.evictions, |own| Some((own.group().1, self.memory().l2_lines as f64)));
    }

    /// The most rows of one bank that requests in flight can be for.
    fn rows(&self, all: &[Requests<'a>]) -> u64 {
        let (mapping, regions) = (&self.memory().mapping, &self.workload.setting.accesses.regions);
        let mut by_region: FxHashMap<RegionId, u64> = FxHashMap::default();
        for own in all.iter().filter(|own| own.reads + own.writes > 0.0) {
            // Each resident warp may be at another of its executions.
            let (at_once, stretch) = (self.bytes_at_once(own.access), self.stretch(own.access));
            let stretches =
                at_once.0.div_ceil(stretch.0.max(SECTOR_BYTES)) as f64 * self.workload.executions(own.access.block);
            let rows = by_region.entry(own.access.region).or_default();
            *rows = rows.saturating_add((stretches * mapping.rows(stretch) as f64) as u64);
        }
        let within = |(&id, &rows): (&RegionId, &u64)| {
            rows.min(mapping.rows(regions.all[id].bytes) + 2 * (regions.all[id].roots.len() as u64 - 1))
        };
        let all_of_memory =
            mapping.rows(regions.heap) + if regions.statics > Bytes(0) { mapping.rows(regions.statics) } else { 0 };
        by_region.iter().map(within).fold(0, u64::saturating_add).min(all_of_memory)
    }

    /// What one execution by each resident warp asks for.
    fn bytes_at_once(&self, access: &Access) -> Bytes {
        Bytes(
            self.workload.crowd(access.block, Period::Wave).all.saturating_mul(access.pattern.requests * SECTOR_BYTES),
        )
    }

    /// The consecutive bytes that an access's requests in flight are spread over.
    fn stretch(&self, access: &Access) -> Bytes {
        access.stretch().min(self.bytes_at_once(access))
    }

    fn time(&self, own: &Requests<'a>, rows: u64, loads_of_the_region: usize) -> f64 {
        let shared = self.shared_time(own, rows);
        let shared_for_each = shared / own.from_all.max(f64::MIN_POSITIVE);
        let hits = (own.on_sm - own.from_sm).max(0.0);
        let beyond_shared = (self.sm_time_for_each(own) - shared_for_each).max(0.0);
        hits + own.from_sm * beyond_shared + shared + self.l1_merge_stalls(own, loads_of_the_region)
    }

    /// The mean latency of the requests that leave an SM.
    fn latency(&self, own: &Requests<'a>) -> f64 {
        let latencies = self.memory().latencies;
        let missing = (own.reads / own.from_all.max(f64::MIN_POSITIVE)).min(1.0);
        latencies.l2 as f64 + missing * (latencies.dram - latencies.l2) as f64
    }

    /// By Little's law, a stage with room for `n` misses passes one in each `latency / n` cycles.
    fn sm_time_for_each(&self, own: &Requests<'a>) -> f64 {
        let Some(l1) = self.caches.l1.filter(|_| own.is_l1_load() && !own.is_vouched) else {
            return self.memory().port;
        };
        let sectors_of_a_miss = l1.sectors_of_a_miss() as f64;
        let for_registers = self.latency(own) / (l1.misses_in_flight as f64 * sectors_of_a_miss);
        let share = lasting_share(self.workload, own.access, l1).min(share_by_size(self.workload, own.access, l1));
        let lines_in_one_set = own.lines_for_each().min(1.0 / sectors_of_a_miss) * share;
        let for_ways = self.caches.ways_for_misses.map_or(0.0, |ways| self.latency(own) * lines_in_one_set / ways);
        self.memory().port.max(for_registers).max(for_ways)
    }

    /// One request too many for a sector in flight stops L1 until that has come. An execution asks for a
    /// sector once, so each stop takes that many executions.
    fn l1_merge_stalls(&self, own: &Requests<'a>, loads_of_the_region: usize) -> f64 {
        let in_flight = self.workload.setting.occupancy.resident.saturating_mul(loads_of_the_region as u64);
        match self.caches.l1.filter(|_| own.is_l1_load() && !own.is_vouched && own.access.may_overlap()) {
            Some(l1) if in_flight > l1.merges => {
                (own.executions / (l1.merges + 1) as f64).min(own.from_sm) * self.latency(own)
            }
            _ => 0.0,
        }
    }

    /// The time of the busiest slice of L2 and its channel of DRAM.
    fn shared_time(&self, own: &Requests<'a>, rows: u64) -> f64 {
        let (memory, dram) = (self.memory(), self.memory().dram);
        if own.is_vouched {
            // The further requests of a vouched access find their rows open, and are spread over all of memory
            // unless something shows otherwise. A warp's stride alone says nothing of where other warps go.
            let (everywhere, is_executed) = (Bytes(u64::MAX), self.workload.setting.code.tally.is_some());
            let shown = own.access.pattern.tiling.filter(|tiling| is_executed || tiling.stretch.0 < LINE_BYTES);
            let stretch = shown.map_or(everywhere, |_| self.stretch(own.access));
            return own.from_all
                * f64::max(
                    memory.slice * memory.mapping.slice_share(stretch),
                    dram.column * memory.mapping.channel_share(everywhere),
                );
        }
        let at_slice = (own.at_slice / own.from_all.max(f64::MIN_POSITIVE)).min(1.0);
        let at_channel = memory.mapping.channel_share(self.stretch(own.access));
        let in_flight = (self.bytes_at_once(own.access).0 / SECTOR_BYTES) as f64 * at_channel;
        // The sectors of one line lie in one row, and come together.
        let activations = dram.activations(rows, in_flight).min(own.lines_for_each());
        let read = f64::max(at_channel * (dram.column + activations * dram.activation), self.l2_way_time(own));
        let write = at_channel * (dram.column + activations * (dram.activation + dram.turnaround));
        let at_l2 = at_slice * memory.slice;
        let hits = (own.from_all - own.reads).max(0.0);
        let written_back = own.writes * write + own.evictions * at_channel * self.eviction_time(in_flight);
        hits * at_l2 + own.reads * read.max(at_l2) + written_back + at_slice * self.l2_merge_stalls(own)
    }

    /// Where a region is larger than L2, data can fill one set with misses in flight, which stops the slice.
    fn l2_way_time(&self, own: &Requests<'a>) -> f64 {
        let latencies = self.memory().latencies;
        match self.memory().l2.filter(|l2| own.access.pattern.tiling.is_none() && own.region.bytes > l2.capacity()) {
            Some(l2) => (latencies.dram - latencies.l2) as f64 / l2.ways as f64,
            None => 0.0,
        }
    }

    /// One request too many for a sector in flight stops a slice until DRAM has answered. An L1 cache
    /// asks for a sector once.
    fn l2_merge_stalls(&self, own: &Requests<'a>) -> f64 {
        let (latencies, sms) = (self.memory().latencies, self.workload.setting.occupancy.sms);
        match self
            .memory()
            .l2
            .filter(|l2| own.access.may_overlap() && (own.access.route == Route::L2 || sms > l2.merges))
        {
            Some(l2) => (own.from_all / (l2.merges + 1) as f64).min(own.reads) * (latencies.dram - latencies.l2) as f64,
            None => 0.0,
        }
    }

    /// The write-back of a whole line that an earlier launch left anywhere.
    fn eviction_time(&self, in_flight: f64) -> f64 {
        let (memory, heap) = (self.memory(), self.workload.setting.accesses.regions.heap);
        let activations = memory.dram.activations(memory.mapping.rows(heap), in_flight);
        (LINE_BYTES / SECTOR_BYTES) as f64 * memory.dram.column
            + activations * (memory.dram.activation + memory.dram.turnaround)
    }
}

/// Scales an amount down so that no group's sum exceeds its limit. `group` gives an access's group and
/// that limit, if it is in one.
fn limit<'a, Group: std::hash::Hash + Eq>(
    all: &mut [Requests<'a>],
    amount: impl for<'r> Fn(&'r mut Requests<'a>) -> &'r mut f64,
    group: impl Fn(&Requests<'a>) -> Option<(Group, f64)>,
) {
    let mut sums: FxHashMap<Group, f64> = FxHashMap::default();
    for own in all.iter_mut() {
        if let Some((group, _)) = group(own) {
            *sums.entry(group).or_default() += *amount(own);
        }
    }
    for own in all {
        if let Some((group, most)) = group(own).filter(|(group, most)| sums[group] > *most) {
            *amount(own) *= most / sums[&group];
        }
    }
}
