//! What other input can do to the parts of a kernel in which data has no say.
//!
//! Their instructions and addresses stay the same, and their times need not. Warps that took turns in the
//! runs can come together. And a measured hit is no promise: one more line in a full set makes LRU lose
//! every line in turn, and warps that drift apart stop sharing their misses.

use super::accesses::{Access, Standing};
use super::caches::Caches;
use super::occupancy::Period;
use super::regions::Root;
use super::workload::Workload;
use crate::cfg::BlockId;
use crate::machine::{LINE_BYTES, SECTOR_BYTES};
use crate::profile::Before;
use itertools::Itertools;
use rustc_hash::FxHashSet;
use std::collections::BTreeSet;

pub struct Disturbance {
    /// The blocks that warps can reach at other times than in the runs.
    shifted: FxHashSet<BlockId>,
    /// How many sectors the loads that the runs time can have to fetch in addition. It can be infinite.
    pub lost_sectors: f64,
}

impl Disturbance {
    pub fn new(workload: Workload<'_>, caches: &Caches) -> Self {
        let shifted = shifted_blocks(workload);
        let lost_sectors = match workload.setting.before {
            Before::Lines => f64::INFINITY,
            _ if shifted.is_empty() => 0.0,
            _ => lost_sectors(workload, caches),
        };
        Self { shifted, lost_sectors }
    }

    pub fn shifts(&self, block: BlockId) -> bool {
        self.shifted.contains(&block)
    }

    pub fn shifts_any(&self) -> bool {
        !self.shifted.is_empty()
    }
}

fn untimed<'a>(workload: Workload<'a>) -> impl Iterator<Item = &'a Access> {
    workload.setting.accesses.all.iter().filter(|own| own.standing == Standing::Untimed)
}

/// All that follows a block whose time input can change.
fn shifted_blocks(workload: Workload<'_>) -> FxHashSet<BlockId> {
    let (setting, code) = (workload.setting, workload.setting.code);
    let by_data = code.data_dependent.iter().copied().filter(|&block| code.possible[block]);
    let mut stack = by_data.chain(untimed(workload).map(|own| own.block)).collect_vec();
    // A later wave starts when an earlier one ends, and a call returns into the middle of a block.
    let comes_round = setting.occupancy.waves > 1 || code.routines.len() > 1;
    if setting.before == Before::Lines || (comes_round && !stack.is_empty()) {
        return code.routines.iter().flat_map(|routine| routine.blocks.iter().copied()).collect();
    }
    let mut shifted = FxHashSet::default();
    while let Some(block) = stack.pop() {
        if shifted.insert(block) {
            stack.extend(code.successors(block));
        }
    }
    shifted
}

/// Hits stand only if no line is ever evicted, and each warp loads sectors of its own. Even then, an
/// access that the runs do not time may there have fetched its lines for those loads.
fn lost_sectors(workload: Workload<'_>, caches: &Caches) -> f64 {
    let (accesses, regions) = (&workload.setting.accesses, &workload.setting.accesses.regions);
    let timed =
        accesses.all.iter().filter(|own| own.waits_for_memory() && own.standing == Standing::Timed).collect_vec();
    if !caches.l1_holds_everything || !caches.l2_holds_everything || timed.iter().any(|own| own.may_overlap()) {
        return f64::INFINITY;
    }
    let read: BTreeSet<Root> = timed.iter().flat_map(|own| &regions.all[own.region].roots).copied().collect();
    let is_read = |&root: &Root| read.iter().any(|&other| regions.may_overlap(root, other));
    let sectors = |access: &Access| {
        let crowd = workload.crowd(access.block, Period::Launch);
        let is_in_l2 = caches.fills[access.region].l2 == 0.0;
        let lines = if is_in_l2 { crowd.on_sm } else { crowd.all } as f64 * workload.lines(access);
        lines * (LINE_BYTES / SECTOR_BYTES) as f64
    };
    untimed(workload)
        .filter(|own| own.is_cached() && regions.all[own.region].roots.iter().any(is_read))
        .map(sectors)
        .sum()
}
