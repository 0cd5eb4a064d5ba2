//! For how long a warp can wait for others: the demand on each shared resource, over its rate.
//!
//! A warp that could issue, or whose request could be served, waits only while that resource serves
//! another. So its waits add up to no more than the time for which the resources are busy. Every warp is
//! taken to run every block as often as it can, since others need not take the path of the slowest.

use super::accesses::{Access, Route, Standing};
use super::caches::Caches;
use super::costs::Measured;
use super::disturbance::Disturbance;
use super::occupancy::Period;
use super::traffic::Traffic;
use super::workload::Workload;
use crate::cfg::{BlockId, InstructionId};
use crate::machine::{Cache, SECTOR_BYTES, Unit};
use crate::units::Bytes;
use itertools::Itertools;
use rustc_hash::FxHashSet;
use std::collections::BTreeMap;

/// Why a warp waits for another's instructions.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Cause {
    /// They use its scheduler or its unit.
    Arithmetic,
    /// Their backlog stops all schedulers.
    Convoy,
    /// Their code is fetched for the first time.
    Fetch,
    /// It is fetched again.
    Refetch,
}

/// The demand that no measured time holds, in cycles.
#[derive(Debug, Default)]
pub struct Interference {
    /// That of each block, its accesses included.
    pub blocks: BTreeMap<BlockId, f64>,
    /// That of each access.
    pub accesses: BTreeMap<InstructionId, f64>,
    /// That of each block apart from its accesses, by its cause.
    pub causes: BTreeMap<(BlockId, Cause), f64>,
}

impl Interference {
    pub fn total(&self) -> f64 {
        self.blocks.values().sum()
    }

    fn add(&mut self, block: BlockId, cycles: f64) {
        if cycles > 0.0 {
            *self.blocks.entry(block).or_default() += cycles;
        }
    }

    fn add_cause(&mut self, block: BlockId, cause: Cause, cycles: f64) {
        self.add(block, cycles);
        self.causes.extend((cycles > 0.0).then_some(((block, cause), cycles)));
    }
}

/// Adds up demand.
#[derive(Clone, Copy)]
pub struct Demand<'a> {
    pub workload: Workload<'a>,
    pub caches: &'a Caches,
    pub measured: Measured,
    pub disturbance: &'a Disturbance,
}

impl<'a> Demand<'a> {
    pub fn over(self, period: Period) -> Interference {
        let mut interference = Interference::default();
        self.add_arithmetic(period, &mut interference);
        self.add_convoys(period, &mut interference);
        self.add_fetches(period, &mut interference);
        self.add_accesses(period, &mut interference);
        interference
    }

    fn blocks(self) -> impl Iterator<Item = BlockId> + 'a {
        self.workload.setting.code.routines.iter().flat_map(|routine| routine.blocks.iter().copied())
    }

    /// Whether all of a block's demand counts, since no measured time holds it for other input.
    ///
    /// Warps that input shifts can meet where they took turns in the runs. A recorded launch is another
    /// matter: the longest delay of any warp is added to it, and by then each has had its turn.
    fn is_unmeasured(self, block: BlockId) -> bool {
        match self.measured {
            Measured::Nothing => true,
            Measured::Blocks(_) => self.disturbance.shifts(block),
            Measured::Launch => self.workload.setting.code.data_dependent.contains(&block),
        }
    }

    /// The share of a block's demand that counts.
    fn share(self, block: BlockId) -> f64 {
        if self.is_unmeasured(block) { 1.0 } else { self.workload.missing(block) }
    }

    /// An instruction keeps a warp from its scheduler or from its unit, one after the other.
    fn add_arithmetic(self, period: Period, interference: &mut Interference) {
        let setting = self.workload.setting;
        let (core, occupancy) = (&setting.machine.core, setting.occupancy);
        for block in self.blocks() {
            let able = self.workload.crowd(block, period).on_sm;
            let rivals =
                |unit| core.rivals(unit, occupancy.resident).saturating_mul(occupancy.waves_in(period)).min(able);
            let pipelines = setting.code.structure.program.code(block).iter().filter_map(|own| core.pipeline(own));
            let each = pipelines
                .filter(|own| own.unit != Unit::LoadStore)
                .map(|own| own.interval as f64 * rivals(own.unit) as f64);
            let time = each.sum::<f64>() * self.workload.executions(block) * self.share(block);
            interference.add_cause(block, Cause::Arithmetic, time);
        }
    }

    /// One scheduler's backlog can stop the others. Whether it does depends on how the warps are shifted
    /// against each other, so no measured time holds that if input has any say in the kernel.
    fn add_convoys(self, period: Period, interference: &mut Interference) {
        let setting = self.workload.setting;
        let (core, occupancy) = (&setting.machine.core, setting.occupancy);
        let is_shifted = self.disturbance.shifts_any();
        let strangers = core.strangers(occupancy.resident).saturating_mul(occupancy.waves_in(period));
        for block in self.blocks() {
            let each = core.convoy(setting.code.structure.program.code(block), occupancy.resident);
            let executions =
                self.workload.executions(block) * strangers.min(self.workload.crowd(block, period).on_sm) as f64;
            let share = if is_shifted { 1.0 } else { self.share(block) };
            interference.add_cause(block, Cause::Convoy, each * executions * share);
        }
    }

    /// Each line of code and of parameters is fetched once, while all warps wait. If the code does not fit
    /// into its cache, each execution by each warp can fetch it again.
    fn add_fetches(self, period: Period, interference: &mut Interference) {
        let setting = self.workload.setting;
        let (program, memory) = (&setting.code.structure.program, &setting.machine.memory);
        let Some(cache) = memory.instructions else { return };
        let lines = |block: BlockId| program.code(block).iter().map(move |own| own.pc.0 / cache.line.0).dedup();
        let in_sets = self.blocks().flat_map(lines).unique().counts_by(|line| line % cache.sets);
        let fits = in_sets.values().all(|&lines| lines as u64 <= cache.ways);
        let mut fetched = FxHashSet::default();
        let is_lost = !fits && self.disturbance.shifts_any();
        for block in self.blocks().filter(|&block| is_lost || self.share(block) > 0.0) {
            let first = lines(block).filter(|&line| fetched.insert(line)).count() as f64;
            let warps = self.workload.crowd(block, period).on_sm as f64;
            let again = if fits { 0.0 } else { lines(block).count() as f64 * self.workload.executions(block) * warps };
            interference.add_cause(block, Cause::Fetch, first * self.fetch_time(cache, memory.latencies.dram));
            interference.add_cause(block, Cause::Refetch, again * self.fetch_time(cache, memory.latencies.l2));
        }
    }

    /// The time of one miss in the instruction or the constant cache, which all SMs may have at once.
    fn fetch_time(self, cache: Cache, latency: u64) -> f64 {
        let (memory, sms) = (&self.workload.setting.machine.memory, self.workload.setting.occupancy.sms);
        let sectors = cache.line.0.div_ceil(SECTOR_BYTES) as f64;
        latency as f64 + sectors * (sms as f64 * memory.slice + memory.dram.column)
    }

    fn add_accesses(self, period: Period, interference: &mut Interference) {
        let setting = self.workload.setting;
        let shares =
            setting.accesses.all.iter().map(|access| (access, self.share_of(access))).filter(|&(_, share)| share > 0.0);
        let (cached, on_sm): (Vec<_>, Vec<_>) = shares.partition(|(access, _)| access.is_cached());
        let counted = cached.iter().filter_map(|&(access, _)| {
            let (course, _) = setting.course(access.id)?;
            Some((access, if period == Period::Wave { course.slowest_in_a_wave } else { course.slowest }))
        });
        let unseen = |access: &Access| setting.course(access.id).map_or(1.0, |(course, _)| course.unseen);
        let uncounted = cached.iter().map(|&(own, share)| (own, share * unseen(own))).filter(|&(_, share)| share > 0.0);
        let traffic = Traffic {
            workload: self.workload,
            caches: self.caches,
            period,
            trusts_facts: self.measured != Measured::Nothing,
        };
        let mut fetched = FxHashSet::default();
        let on_sm = on_sm.into_iter().map(|(access, share)| {
            let requests = self.workload.requests(access) * self.workload.crowd(access.block, period).on_sm as f64;
            let time = match access.route {
                Route::Shared => requests * setting.machine.memory.bank_turn,
                _ => requests + self.constant_misses(access, requests, fetched.insert(access.region)),
            };
            (access, share * time)
        });
        for (access, time) in on_sm.chain(counted).chain(traffic.times(uncounted)) {
            let time = time.min(self.most_by_the_runs(access));
            *interference.accesses.entry(access.id).or_default() += time;
            interference.add(access.block, time);
        }
    }

    /// The share of an access's requests that counts.
    fn share_of(self, access: &Access) -> f64 {
        let missing = self.workload.missing(access.block);
        match access.standing {
            _ if self.measured == Measured::Nothing => 1.0,
            Standing::Untimed => 1.0,
            Standing::Vouched => missing,
            Standing::Timed if access.is_cached() => {
                let warps = self.workload.crowd(access.block, Period::Launch).all;
                let requests = self.workload.requests(access) * warps as f64;
                (self.share(access.block) + self.disturbance.lost_sectors / requests.max(1.0)).min(1.0)
            }
            Standing::Timed => self.share(access.block),
        }
    }

    /// The executions that the runs made were served within their launch, and further ones of the same
    /// pattern take no longer in proportion.
    fn most_by_the_runs(self, access: &Access) -> f64 {
        let (launches, missing) = (&self.workload.setting.timings.launches, self.workload.missing(access.block));
        let is_alike = match access.standing {
            Standing::Timed => !self.disturbance.shifts_any(),
            Standing::Vouched => true,
            Standing::Untimed => false,
        };
        match is_alike && self.measured != Measured::Nothing && launches.timed == launches.count {
            true => launches.spread.max as f64 * missing / (1.0 - missing),
            false => f64::INFINITY,
        }
    }

    /// The time of the constant cache's misses. If all constants fit, each line of a region misses once,
    /// which is charged to the region's first access.
    fn constant_misses(self, access: &Access, requests: f64, is_first: bool) -> f64 {
        let setting = self.workload.setting;
        let Some(cache) = setting.machine.memory.constants else { return 0.0 };
        let size = |access: &Access| setting.accesses.regions.all[access.region].bytes;
        let constants =
            setting.accesses.all.iter().filter(|own| own.route == Route::Constant).unique_by(|own| own.region);
        let fits = constants.map(|own| cache.ways_for(size(own))).fold(0, u64::saturating_add) <= cache.ways;
        let lines = |Bytes(bytes): Bytes| (bytes.div_ceil(cache.line.0) + 1) as f64;
        let misses = if !fits {
            requests
        } else if is_first {
            lines(size(access))
        } else {
            0.0
        };
        misses * self.fetch_time(cache, setting.machine.memory.latencies.dram)
    }
}
