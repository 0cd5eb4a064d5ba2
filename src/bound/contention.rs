//! For how long an instruction occupies its unit when every resident warp runs it.

use super::latencies::Latencies;
use crate::analysis::{Dataflow, Layout, lane_layout};
use crate::cfg::InstructionId;
use crate::machine::{BANK_BYTES, SECTOR_BYTES, Unit};
use crate::profile::Timings;
use crate::trace::Shape;
use crate::units::LANES;

/// Cycles for which one sector of a global access keeps an SM's path to memory from others.
const SECTOR: u64 = 2;
/// Addresses that are a multiple of this apart may all belong to one slice of the L2 cache.
const INTERLEAVE_BYTES: u64 = 256;
/// How many rows of a two-dimensional thread block a warp spans, where the traces do not say.
const ROWS: u64 = 4;
/// Unrelated addresses put about this many of a warp's lanes in the fullest bank.
const CHANCE_CONFLICTS: u64 = 4;

/// The warps that compete in launches of one shape.
#[derive(Clone, Copy, Debug)]
pub struct Contention {
    resident: u64,
    sms: u64,
    rows: u64,
}

impl Contention {
    pub fn new(shape: Shape, timings: &Timings) -> Self {
        let rows = match shape {
            Shape::Grid { block: [width, ..], .. } => LANES.div_ceil(u64::from(width).max(1)),
            Shape::Warps(_) => ROWS,
        };
        Self { resident: timings.launches.resident, sms: timings.launches.sms, rows }
    }

    /// Memory has one unit for the whole SM, and the rest one for each scheduler. An instruction
    /// that has never run may meet the worst addresses that its code allows. `transactions` are its
    /// sectors or bank conflicts, if the launch decides them.
    pub fn occupancy(
        self,
        flow: &Dataflow<'_>,
        id: InstructionId,
        latencies: &Latencies,
        transactions: Option<u64>,
        is_seen: bool,
    ) -> u64 {
        let unit = Unit::of(flow, id);
        if !unit.is_memory() {
            return latencies[unit].interval * self.resident.div_ceil(latencies.schedulers);
        }
        let (layout, is_atomic) = (lane_layout(flow, id), flow[id].blocks_warp());
        let rows = |layout: Layout| match layout {
            Layout { by_row: false, .. } => 1,
            _ if flow.reads_lane_index => self.rows,
            _ => LANES,
        };
        let each = match (unit, layout) {
            // Atomics on one word take turns, lane by lane.
            (Unit::Shared, None | Some(Layout { stride: 0, .. })) if is_atomic => LANES,
            (Unit::Shared, None) => transactions.unwrap_or(if is_seen { CHANCE_CONFLICTS } else { LANES }),
            (Unit::Shared, Some(layout)) => {
                let conflicts = (layout.stride / BANK_BYTES).max(1).trailing_zeros().min(LANES.ilog2());
                transactions.unwrap_or(LANES.min(rows(layout) << conflicts))
            }
            (_, layout) => {
                let sectors = layout.map_or(LANES, |layout| {
                    (layout.stride.saturating_mul(LANES) / SECTOR_BYTES).clamp(rows(layout).min(LANES), LANES)
                });
                let one_slice = layout.map_or(is_atomic, |layout| {
                    layout.stride % INTERLEAVE_BYTES == 0 && (is_atomic || layout.stride > 0)
                });
                // One slice serves a sector or a lane each cycle, for all SMs.
                (transactions.unwrap_or(sectors) * SECTOR).max(if one_slice && !is_seen { LANES * self.sms } else { 0 })
            }
        };
        each * self.resident
    }
}

/// Whether the lanes of an access fall in a few sectors.
pub fn is_coalesced(flow: &Dataflow<'_>, id: InstructionId) -> bool {
    lane_layout(flow, id).is_some_and(|layout| layout.stride <= SECTOR_BYTES / 2)
}
