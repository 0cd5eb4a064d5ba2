//! What the instructions of an ipoint cost when no trace says.
//!
//! They are issued in order against a scoreboard, as the simulator does, with the worst latencies
//! and with every other resident warp competing for the same unit.

use super::code::Code;
use super::contention::{Contention, is_coalesced};
use super::latencies::Latencies;
use super::stalls::{Tracker, Waiter};
use crate::analysis::{Dataflow, IpointId};
use crate::cfg::{InstructionId, Register};
use crate::machine::Unit;
use crate::profile::Timings;
use crate::trace::Shape;
use crate::units::Cycles;

use rustc_hash::FxHashMap;

/// Cycles from a branch, or from the end of one side of a split, to the next issue.
pub const PIPELINE_REFILL: u64 = 3;
/// A unit that all warps compete for still idles, while they wait for results or for operand
/// collectors. It is taken to idle for one cycle in every so many that it works.
const BUSY_FOR_EACH_IDLE: u64 = 4;

/// The static price of one ipoint.
#[derive(Clone, Debug, Default)]
pub struct Price {
    /// One execution, without waiting for the results that it leaves outstanding.
    pub whole: u64,
    /// The longest latency of those results.
    pub outstanding: u64,
    /// If it has an access that no run can time, one execution until all results have come.
    pub untimed: Option<u64>,
    /// The time for which one execution by every resident warp occupies the units.
    pub contended: u64,
    /// For each of those results, the instructions that it can stall.
    pub waiters: Vec<Vec<Waiter>>,
}

pub struct Prices {
    pub ipoints: FxHashMap<IpointId, Price>,
    /// How long memory operations can outlast a warp's last issue.
    pub drain: Cycles,
}

impl Prices {
    /// The prices for the launches of one shape. `pooled` tells the ipoints that have run.
    pub fn new(
        code: &Code<'_>,
        latencies: &Latencies,
        tracker: &Tracker<'_>,
        (shape, timings): (Shape, &Timings),
        pooled: &Timings,
    ) -> Self {
        let mut prices = Self { ipoints: FxHashMap::default(), drain: Cycles(0) };
        for routine in &code.routines {
            let pricer = Pricer {
                code,
                flow: &routine.flow,
                latencies,
                tracker,
                contention: Contention::new(shape, timings),
                tail: timings.launches.tail.unwrap_or_default(),
            };
            for ipoint in routine.blocks.iter().flat_map(|&block| code.structure.ipg.of_block[block].iter()) {
                let (price, drain) = pricer.price(ipoint, pooled.ipoints.contains_key(&ipoint));
                prices.drain = prices.drain.max(Cycles(drain));
                prices.ipoints.insert(ipoint, price);
            }
        }
        prices
    }
}

/// A result that no instruction has touched yet.
struct Pending {
    producer: InstructionId,
    ready: u64,
    latency: u64,
}

struct Pricer<'a> {
    code: &'a Code<'a>,
    flow: &'a Dataflow<'a>,
    latencies: &'a Latencies,
    tracker: &'a Tracker<'a>,
    contention: Contention,
    /// The longest tail seen.
    tail: Cycles,
}

impl Pricer<'_> {
    /// The price, and how long the ipoint's memory operations can outlast a warp.
    fn price(&self, ipoint: IpointId, is_seen: bool) -> (Price, u64) {
        let mut pending: FxHashMap<Register, Pending> = FxHashMap::default();
        let (mut price, mut now, mut drain) = (Price::default(), 0_u64, 0);
        // The time for which simple instructions occupy their units, and others theirs meanwhile.
        let (mut simple, mut others, mut has_untimed) = (0, 0, false);
        let Latencies { seen_global, round_trip, .. } = *self.latencies;
        let instructions = self.code.structure.ipg.ipoints[ipoint].instructions;
        for id in instructions.iter() {
            let own = &self.flow[id];
            let unit = Unit::of(self.flow, id);
            let is_untimed = unit.is_memory() && unit != Unit::Parameter && self.code.scope.is_untimed(id);
            let is_access_seen = is_seen && !is_untimed;
            let access = self.code.tally.and_then(|tally| tally.accesses.get(&id)).filter(|access| !access.is_by_data);
            let transactions = access.map(|access| access.transactions);
            let (times, occupancy) = (
                self.latencies[unit],
                self.contention.occupancy(self.flow, id, self.latencies, transactions, is_access_seen),
            );
            *(if unit.is_quick() { &mut simple } else { &mut others }) += occupancy;
            let ready = own.touches().filter_map(|register| pending.remove(&register)).map(|result| result.ready).max();
            now = now.saturating_add(times.stall.max(occupancy)).max(ready.unwrap_or(0));
            let is_load = unit == Unit::Global && !own.destinations().is_empty();
            has_untimed |= is_untimed;
            // A load that has never run may miss a cache that all others hit.
            let may_miss = is_load && !is_access_seen;
            let seen = seen_global
                .filter(|_| unit == Unit::Global)
                .map(|seen| if may_miss { seen.max(times.latency) } else { seen });
            // That time already holds a wait behind other warps' accesses.
            let latency = seen.map_or(times.latency, |seen| seen.saturating_sub(occupancy).max(round_trip));
            if own.blocks_warp() {
                now = now.saturating_add(latency);
                continue;
            }
            pending.extend(own.writes().map(|register| {
                (
                    register,
                    Pending {
                        producer: id,
                        ready: now.saturating_add(latency),
                        latency: seen.unwrap_or(0).max(latency),
                    },
                )
            }));
            if unit == Unit::Global && own.destinations().is_empty() {
                // A launch that ended on a store has timed any store that needs no more transactions.
                let is_timed = is_access_seen && 2 * self.tail.0 >= round_trip && is_coalesced(self.flow, id);
                drain = drain.max(if is_timed {
                    seen.unwrap_or(0).min(round_trip)
                } else {
                    seen.unwrap_or(0).max(latency)
                });
            }
        }
        let busy = u64::max(simple, others);
        price.contended = busy + busy / BUSY_FOR_EACH_IDLE;
        price.whole = now.saturating_add(PIPELINE_REFILL).max(price.contended);
        price.outstanding = pending.values().map(|result| result.latency).max().unwrap_or(0);
        price.untimed = has_untimed.then(|| pending.values().map(|result| result.ready).fold(price.whole, u64::max));
        for (register, Pending { producer, ready, latency }) in pending {
            // A block that has run is charged its own time, in which less may pass than in `now`.
            let since = self.tracker.elapsed(producer, instructions.last());
            let left = if is_seen { latency.saturating_sub(since) } else { ready.saturating_sub(now) };
            let unit = Unit::of(self.flow, producer);
            let found = self.tracker.waiters(self.flow, instructions.last(), register, left, unit.is_quick());
            // A load that a path never reads is still in flight at the end.
            drain = drain.max(if unit == Unit::Global { found.outlasts } else { 0 });
            price.waiters.extend(Some(found.all).filter(|all| !all.is_empty()));
        }
        (price, drain)
    }
}
