//! What the instructions of an ipoint cost when no trace says.
//!
//! They are issued in order against a scoreboard, as the simulator does, with the worst latencies
//! and with every other resident warp competing for the same unit.

use super::code::Code;
use super::latencies::{Latencies, Unit, blocks_warp};
use crate::analysis::{Dataflow, IpointId, Register, lane_stride};
use crate::cfg::{BlockId, InstructionId};
use crate::trace::{LaunchTimes, Timings};
use crate::units::{Cycles, LANES};
use itertools::Itertools;
use rustc_hash::FxHashMap;

/// Cycles for which one 32-byte sector of a global access keeps the memory system from others.
const SECTOR: u64 = 2;
const SECTOR_BYTES: u64 = 32;
const BANK_BYTES: u64 = 4;
/// Cycles from a branch to the first issue after it.
const PIPELINE_REFILL: u64 = 3;
/// A unit that all warps compete for still idles, while they wait for results or for operand
/// collectors. It is taken to idle for one cycle in every so many that it works.
const BUSY_FOR_EACH_IDLE: u64 = 4;
/// Beyond this many, the blocks that read a load are not compared with each other.
const READERS_COMPARED: usize = 16;

/// The static price of one ipoint.
#[derive(Clone, Debug, Default)]
pub struct Price {
    /// One execution, up to the point where only loads are outstanding.
    pub whole: u64,
    /// The time for which one execution by every resident warp occupies the units.
    pub contended: u64,
    /// How much longer its outstanding loads take.
    pub outstanding: u64,
    /// The blocks that may be the first to read those loads.
    pub readers: Vec<BlockId>,
}

pub struct Prices {
    pub ipoints: FxHashMap<IpointId, Price>,
    /// How long memory operations can outlast a warp's last issue.
    pub drain: Cycles,
}

impl Prices {
    /// The prices for the launches of one shape. `pooled` tells the ipoints that have run.
    pub fn new(code: &Code<'_>, latencies: &Latencies, launches: &LaunchTimes, pooled: &Timings) -> Self {
        let mut prices = Self { ipoints: FxHashMap::default(), drain: Cycles(0) };
        for routine in &code.routines {
            let pricer =
                Pricer { code, flow: &routine.flow, latencies, resident: launches.resident, tail: launches.tail };
            for ipoint in routine.blocks.iter().flat_map(|&block| code.structure.ipg.of_block[block].iter()) {
                let (price, drain) = pricer.price(ipoint, pooled.ipoints.contains_key(&ipoint));
                prices.drain = prices.drain.max(Cycles(drain));
                prices.ipoints.insert(ipoint, price);
            }
        }
        prices
    }
}

struct Pricer<'a> {
    code: &'a Code<'a>,
    flow: &'a Dataflow<'a>,
    latencies: &'a Latencies,
    resident: u64,
    /// The longest tail seen.
    tail: Cycles,
}

impl Pricer<'_> {
    /// How long one instruction of each resident warp occupies a unit. Memory has one unit for the
    /// whole SM, and the rest one for each scheduler.
    fn occupancy(&self, id: InstructionId, unit: Unit) -> u64 {
        let each = match (unit, unit.is_memory().then(|| lane_stride(self.flow, id)).flatten()) {
            (Unit::Global, stride) => {
                stride.map_or(LANES, |stride| stride.saturating_mul(LANES) / SECTOR_BYTES).clamp(1, LANES) * SECTOR
            }
            // Lanes whose words fall in one bank take turns. Unrelated addresses put about four in the fullest.
            (Unit::Shared, stride) => stride.map_or(4, |stride| {
                if stride == 0 { 1 } else { 1 << (stride / BANK_BYTES).max(1).trailing_zeros().min(5) }
            }),
            _ => return self.latencies[unit].interval * self.resident.div_ceil(self.latencies.schedulers),
        };
        each * self.resident
    }

    /// The price, and how long the ipoint's memory operations can outlast a warp.
    fn price(&self, ipoint: IpointId, is_seen: bool) -> (Price, u64) {
        let mut pending: FxHashMap<Register, (u64, Unit)> = FxHashMap::default();
        let (mut price, mut now, mut drain) = (Price::default(), 0_u64, 0);
        // The time for which simple instructions occupy their units, and others theirs meanwhile.
        let (mut simple, mut others) = (0, 0);
        let Latencies { seen_global, round_trip, .. } = *self.latencies;
        for id in self.code.structure.ipg.ipoints[ipoint].instructions.iter() {
            let own = &self.flow[id];
            let unit = Unit::of(&own.operation);
            let (times, occupancy) = (self.latencies[unit], self.occupancy(id, unit));
            *(if unit == Unit::Simple { &mut simple } else { &mut others }) += occupancy;
            let ready = own
                .reads
                .iter()
                .chain(&own.writes)
                .filter_map(|register| pending.remove(register))
                .map(|(ready, _)| ready)
                .max();
            now = now.saturating_add(times.stall.max(occupancy)).max(ready.unwrap_or(0));
            // The worst stall seen already holds a wait behind other warps' accesses.
            let seen = seen_global.filter(|_| unit == Unit::Global);
            let latency = seen.map_or(times.latency, |seen| seen.saturating_sub(occupancy).max(round_trip));
            if blocks_warp(&own.operation) {
                now = now.saturating_add(latency);
                continue;
            }
            pending.extend(own.writes.iter().map(|&register| (register, (now.saturating_add(latency), unit))));
            if unit == Unit::Global && own.writes.is_empty() {
                // A launch that ended on a store has timed any store that needs no more transactions.
                let is_timed = is_seen
                    && 2 * self.tail.0 >= round_trip
                    && lane_stride(self.flow, id).is_some_and(|stride| stride <= SECTOR_BYTES / 2);
                drain = drain.max(if is_timed { 0 } else { seen.unwrap_or(0).max(latency) });
            }
        }
        let (loads, quick): (Vec<_>, Vec<_>) = pending.into_iter().partition(|(_, (_, unit))| *unit != Unit::Simple);
        let busy = u64::max(simple, others);
        price.contended = busy + busy / BUSY_FOR_EACH_IDLE;
        price.whole = quick
            .iter()
            .map(|&(_, (ready, _))| ready)
            .fold(now.saturating_add(PIPELINE_REFILL), u64::max)
            .max(price.contended);
        price.outstanding = loads.iter().map(|&(_, (ready, _))| ready.saturating_sub(now)).max().unwrap_or(0);
        price.readers = self.first_readers(loads.iter().map(|&(register, _)| register));
        // A load that a path never reads is still in flight at the end.
        let block = self.code.structure.ipg.ipoints[ipoint].block;
        let always_read =
            price.readers.iter().any(|&reader| self.code.structure.dominators.post_dominates(reader, block));
        if !always_read && loads.iter().any(|(_, (_, unit))| *unit == Unit::Global) {
            drain = drain.max(seen_global.filter(|_| is_seen).unwrap_or(price.outstanding));
        }
        (price, drain)
    }

    fn first_readers(&self, registers: impl Iterator<Item = Register>) -> Vec<BlockId> {
        let structure = self.code.structure;
        let of_one = |register: Register| {
            let all = self.flow.readers[register].iter().map(|&reader| structure.program.block_of(reader)).dedup();
            let all = all.filter(|&block| self.code.possible[block]).collect_vec();
            let is_later = |block| {
                all.len() <= READERS_COMPARED
                    && all.iter().any(|&other| {
                        other != block
                            && self.flow.writers[register].len() == 1
                            && structure.dominators.dominates(other, block)
                    })
            };
            all.iter().copied().filter(|&block| !is_later(block)).collect_vec()
        };
        registers.flat_map(of_one).sorted_unstable().dedup().collect()
    }
}
