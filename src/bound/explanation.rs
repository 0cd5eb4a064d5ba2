//! What data adds to a bound, by cause and place, and what more of it would add.

use super::accesses::Standing;
use super::costs::Measured;
use super::counts::Freedom;
use super::model::{Setting, Solved};
use super::{BlockCost, Bound, Limit};
use crate::analysis::LoopId;
use crate::cfg::{BlockId, InstructionId};
use crate::ilp::Overflow;
use crate::units::Cycles;
use itertools::Itertools;
use rayon::prelude::*;
use std::cmp::Reverse;
use std::collections::BTreeMap;

/// Each loop's further trip takes another solution of the model. So many blocks are solved for that.
const BLOCKS_FOR_FURTHER_TRIPS: usize = 20_000;

/// Something that data decides.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Cause {
    /// Where an access goes.
    Addresses(InstructionId),
    /// How many lanes and warps run a block.
    Lanes(BlockId),
    /// How often a loop iterates, beyond what the runs showed.
    Trips(LoopId),
    /// Whether a branch splits a warp.
    Splits(BlockId),
}

/// The part of a launch bound that is due to one cause.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct DataCost {
    /// The cause.
    pub cause: Cause,
    /// Its time.
    pub cycles: Cycles,
}

/// Explains one solved model.
pub struct Explanation<'a> {
    pub setting: &'a Setting<'a>,
    pub solved: &'a Solved,
    pub limits: &'a [(LoopId, Limit)],
}

impl Explanation<'_> {
    /// Solves it again with one cause taken away at a time. `as_seen` are the limits without their allowance.
    pub fn add_to(&self, bound: &mut Bound, as_seen: &[(LoopId, Limit)]) -> Result<(), Overflow> {
        let saving = |applies: bool, limits: &[(LoopId, Limit)], freedom| match applies {
            true => Ok(self.solved.bound.warp.since(self.solve(limits, freedom)?.warp)),
            false => Ok(Cycles(0)),
        };
        let regroups = self.limits.iter().any(|(_, limit)| limit.groups > 1);
        let (divergence, (regrouping, more_trips)) = rayon::join(
            || saving(regroups || !bound.splits.is_empty(), self.limits, Freedom::Lockstep),
            || (saving(regroups, self.limits, Freedom::Splits), saving(as_seen != self.limits, as_seen, Freedom::Full)),
        );
        (bound.divergence, bound.regrouping) = (Some(divergence?), Some(regrouping?));
        let more_trips = more_trips?.min(bound.parts.warp_path);
        bound.parts.warp_path = bound.parts.warp_path.since(more_trips);
        bound.parts.allowance.0 += more_trips.0;
        bound.data_costs = self.data_costs(divergence?);
        Ok(())
    }

    fn solve(&self, limits: &[(LoopId, Limit)], freedom: Freedom) -> Result<Bound, Overflow> {
        Ok(self.setting.solve(self.solved.measured, limits, freedom)?.bound)
    }

    /// For loops whose limit only the runs support, what each further trip adds to the launch.
    pub fn further_trips(&self) -> Vec<(LoopId, Cycles)> {
        let blocks: usize = self.setting.code.routines.iter().map(|routine| routine.blocks.len()).sum();
        let observed = self.limits.iter().positions(|(_, limit)| limit.rests_on_runs);
        let further = |position: usize| {
            let mut limits = self.limits.to_vec();
            limits[position].1 = limits[position].1.one_more();
            Some((limits[position].0, self.solve(&limits, Freedom::Full).ok()?.launch.since(self.solved.bound.launch)))
        };
        observed
            .take(BLOCKS_FOR_FURTHER_TRIPS / blocks.max(1))
            .collect_vec()
            .into_par_iter()
            .filter_map(further)
            .collect()
    }

    /// The largest first. Each block's time is shared out among trips, addresses and lanes, in that order.
    /// What splits cost is a part of those too.
    fn data_costs(&self, divergence: Cycles) -> Vec<DataCost> {
        let mut costs = BTreeMap::new();
        for cost in &self.solved.bound.blocks {
            let within_the_runs = self.add_trips(cost, &mut costs);
            self.add_addresses_and_lanes(cost, within_the_runs, &mut costs);
        }
        let (code, splits) = (self.setting.code, &self.solved.bound.splits);
        for &branch in splits.iter().filter(|branch| code.dependence.branches.contains(branch)) {
            costs.insert(Cause::Splits(branch), divergence.0 as f64 / splits.len() as f64);
        }
        let in_launch = |(cause, cycles): (Cause, f64)| DataCost {
            cause,
            cycles: Cycles((cycles * self.solved.bound.waves) as u64),
        };
        costs
            .into_iter()
            .map(in_launch)
            .filter(|cost| cost.cycles.0 > 0)
            .sorted_by_key(|cost| Reverse(cost.cycles))
            .collect()
    }

    /// Returns the share of the block's time that is left.
    fn add_trips(&self, cost: &BlockCost, costs: &mut BTreeMap<Cause, f64>) -> f64 {
        let code = self.setting.code;
        let mut left = 1.0;
        for id in code.structure.loops.around(cost.block).filter(|&id| code.is_ended_by_data(id)) {
            let limit = self.solved.counts.limits[&id];
            let seen = (limit.observed.unwrap_or(0) as f64 / limit.max.max(1) as f64).min(1.0);
            *costs.entry(Cause::Trips(id)).or_default() += cost.cycles.0 as f64 * left * (1.0 - seen);
            left *= seen;
        }
        left
    }

    fn add_addresses_and_lanes(&self, cost: &BlockCost, share: f64, costs: &mut BTreeMap<Cause, f64>) {
        let (Setting { code, accesses, timings, .. }, solved) = (self.setting, self.solved);
        let instructions = code.structure.program.blocks[cost.block].instructions.iter();
        let own = instructions.filter_map(|id| accesses.get(id)).collect_vec();
        let is_priced = |standing| standing != Standing::Vouched || solved.measured == Measured::Nothing;
        let scattered = own.iter().filter(|own| own.is_scattered && is_priced(own.standing)).collect_vec();
        let misses = solved.misses.get(&cost.block).copied().unwrap_or(0.0);
        let (waits_for_memory, mut for_addresses) = (own.iter().filter(|own| own.waits_for_memory()).count(), 0.0);
        for access in scattered {
            let waits = solved.interference.accesses.get(&access.id).copied().unwrap_or(0.0);
            let cycles = waits + if access.waits_for_memory() { misses / waits_for_memory as f64 } else { 0.0 };
            costs.insert(Cause::Addresses(access.id), share * cycles);
            for_addresses += cycles;
        }
        if code.data_dependent.contains(&cost.block) {
            let by_others = solved.interference.blocks.get(&cost.block).copied().unwrap_or(0.0);
            let all =
                if timings.has_reached(code.structure, cost.block) { by_others + misses } else { cost.cycles.0 as f64 };
            costs.insert(Cause::Lanes(cost.block), share * (all - for_addresses));
        }
    }
}
