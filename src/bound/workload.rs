//! How often the warps of a launch run each block and make each access, at most.

use super::accesses::Access;
use super::counts::Counts;
use super::model::Setting;
use super::occupancy::{Crowd, Period};
use crate::cfg::BlockId;
use crate::units::LANES;

/// A launch under some loop limits.
#[derive(Clone, Copy)]
pub struct Workload<'a> {
    pub setting: &'a Setting<'a>,
    pub counts: &'a Counts,
}

impl Workload<'_> {
    /// The warps that can run a block.
    pub fn crowd(self, block: BlockId, period: Period) -> Crowd {
        let attendance = self.setting.code.tally.and_then(|tally| tally.census.blocks.get(&block).copied());
        self.setting.occupancy.crowd(attendance, period)
    }

    /// How often one of them can.
    pub fn executions(self, block: BlockId) -> f64 {
        let executed = self.setting.code.tally.and_then(|tally| tally.blocks.get(&block)).filter(|own| !own.is_open);
        self.counts.blocks[block].min(executed.map_or(u64::MAX, |own| own.certain)) as f64
    }

    /// The requests of one warp in all its executions of an access. Splitting into groups of lanes
    /// multiplies the executions, and not the requests of one lane.
    pub fn requests(self, access: &Access) -> f64 {
        let by_lane = self.counts.by_thread[access.block] as f64 * (LANES * access.pattern.of_a_lane) as f64;
        by_lane.min(self.executions(access.block) * access.pattern.requests as f64)
    }

    /// The lines that those lie in.
    pub fn lines(self, access: &Access) -> f64 {
        self.requests(access).min(self.executions(access.block) * access.pattern.lines as f64)
    }

    /// The share of a block's possible executions that the average run did not make, and whose
    /// demand is so in no measured time.
    pub fn missing(self, block: BlockId) -> f64 {
        let Setting { code, timings, .. } = self.setting;
        let Some(seen) = timings.ipoints.get(&code.structure.ipg.of_block[block].start) else { return 1.0 };
        let is_steady = match code.tally {
            Some(_) => code.scope.is_as_recorded,
            None => seen.warps_in_a_launch.saturating_mul(timings.distinct_launches) == seen.warps,
        };
        if is_steady && !code.data_dependent.contains(&block) {
            return 0.0;
        }
        let possible = self.executions(block) * self.crowd(block, Period::Launch).all as f64;
        (1.0 - seen.count as f64 / (possible * timings.distinct_launches as f64).max(1.0)).max(0.0)
    }
}
