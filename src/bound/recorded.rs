//! Bounds that start from a recorded launch.
//!
//! Where data has no say, every input gives the launch that was recorded, provided that it finds the
//! GPU in the same state. So its time is the bound, and its slowest warp is the worst path. Where
//! data has a say in some blocks, the most that those can cost is added.

use super::allowance::{TRUSTED_RUNS, whole_allowance};
use super::edges::{EdgeCost, edge_model};
use super::{Basis, BlockCost, Bound, Evidence, Grounds, Limit, Parts, Scope, WarpModel};
use crate::analysis::LoopId;
use crate::cfg::FunctionId;
use crate::ilp::Overflow;
use crate::profile::{Before, Timings};
use crate::trace::Shape;
use crate::units::Cycles;
use itertools::Itertools;

/// The surest grounds on which the launches in `timings` can be bounded.
pub fn grounds(evidence: Evidence<'_>, scope: &Scope, timings: &Timings) -> Grounds {
    let launches = &timings.launches;
    let is_usable = scope.is_as_recorded && launches.timed == launches.count && !launches.first_only;
    // Every run makes the same calls before these launches, and data has a say in none.
    let is_settled = scope.before == Before::Settled
        && launches.records.histories.len() == 1
        && evidence.deployment.more_frequent.is_empty();
    let is_constant = launches.spread.deviation() == 0.0;
    // Otherwise it takes many runs to show by how much that changes their time. Lines that data
    // or an argument with a range chooses are no sample: other input can leave the caches colder than any run did.
    let is_sampled = launches.spread.runs >= TRUSTED_RUNS as u64 && scope.before < Before::Lines;
    match (is_usable, scope.is_regular) {
        (true, true) if is_settled && is_constant => Grounds::Exact,
        (true, true) if is_sampled => Grounds::Regular,
        // Data also shifts the warps against each other, which only runs that differ can show. In
        // a later wave, it moves thread blocks to other SMs.
        (true, false) if is_sampled && !is_constant && launches.waves == 1 && scope.tally.is_some() => {
            Grounds::PartlyRegular
        }
        _ => Grounds::Model,
    }
}

/// The recorded launch of one shape as a bound, with the allowance on launch times.
pub fn as_recorded(
    evidence: Evidence<'_>,
    kernel: FunctionId,
    (shape, timings): (Shape, &Timings),
    grounds: Grounds,
) -> Result<(Bound, WarpModel), Overflow> {
    let edges = timings.slowest_path.iter().map(|&(edge, count, total)| EdgeCost { edge, count, total: total.wide() });
    let (path, mut model) = edge_model(evidence.structure, kernel, edges)?;
    let (launches, allowance) = (&timings.launches, Cycles(whole_allowance(&timings.launches.spread)));
    let launch = Cycles(timings.launch_max().0.checked_add(allowance.0).ok_or(Overflow)?);
    model.add(allowance)?;
    // The longest head, warp and tail may be those of different launches, and together take longer.
    let outside = timings.launch_max().since(path.warp);
    let head = launches.head.unwrap_or_default().min(outside);
    let tail = launches.tail.unwrap_or_default().min(outside.since(head));
    let parts = Parts { head, release: outside.since(head).since(tail), tail, allowance, ..path.parts };
    Ok((Bound { shape, grounds, warp: model.bound, launch, parts, ..path }, model))
}

/// The limits of regular launches' loops. Their runs show all that any input can do.
pub fn regular_limits(scope: &Scope, timings: &Timings) -> Vec<(LoopId, Limit)> {
    let entered = timings.loops.iter().filter(|(_, counts)| counts.trips.max > 0);
    let limits = entered.map(|(&id, counts)| {
        let executed = scope.tally.as_ref().and_then(|tally| *tally.trips.get(&id)?);
        let max = executed.unwrap_or(u64::MAX).min(counts.trips.max);
        (id, Limit { per_entry: counts.trips.max, ..Limit::plain(max, Basis::Proven, Some(max)) })
    });
    limits.sorted_unstable_by_key(|&(id, _)| id).collect()
}

/// Adds a recorded launch to the costliest way through the blocks in which data has a say. What the
/// recorded warp spent in those is paid twice, since another warp may have spent nothing there.
pub fn with_data(recorded: Bound, (by_data, mut model): (Bound, WarpModel)) -> Result<(Bound, WarpModel), Overflow> {
    model.add(recorded.warp)?;
    let sum = |a: Cycles, b: Cycles| a.0.checked_add(b.0).map(Cycles).ok_or(Overflow);
    let later_tail = by_data.parts.tail.since(recorded.parts.tail);
    let launch = sum(sum(recorded.launch, by_data.warp)?, later_tail)?;
    // None of these sums exceeds the launch's.
    let parts = Parts {
        warp_path: sum(recorded.parts.warp_path, by_data.parts.warp_path)?,
        unobserved: by_data.parts.unobserved,
        allowance: sum(recorded.parts.allowance, by_data.parts.allowance)?,
        tail: sum(recorded.parts.tail, later_tail)?,
        ..recorded.parts
    };
    let both = recorded.blocks.iter().merge_join_by(&by_data.blocks, |a, b| a.block.cmp(&b.block));
    let joined = |a: BlockCost, b: BlockCost| BlockCost {
        count: a.count.max(b.count),
        cycles: Cycles(a.cycles.0 + b.cycles.0),
        ..b
    };
    let blocks = both.map(|pair| pair.map_any(|&a| a, |&b| b).reduce(joined)).collect();
    let edges = recorded.edges.iter().chain(&by_data.edges).copied().sorted_unstable().dedup().collect();
    Ok((Bound { grounds: recorded.grounds, warp: model.bound, launch, parts, blocks, edges, ..by_data }, model))
}
