//! The time from a run's first marker to its last, over all its threads.
//!
//! At each moment of that time, either some threads are in segments or none is, which is a gap. So
//!
//! ```text
//! end to end = work + gaps - overlap
//! ```
//!
//! where the work is the sum of all threads' segments, and the overlap is what that sum counts more
//! than once. Markers do not show which thread waits for which, so both of the following bounds
//! let any thread wait for any other.
//!
//! 1. **In turn.** The overlap is never negative, so no run takes longer than `walks + gaps`. Here
//!    `walks` is the most work that the threads can do together: the costliest flow through the
//!    marker graph, with one unit for each thread.
//! 2. **Side by side.** Start from a recorded run. Making one passage longer by `d`, or adding one
//!    that takes `d`, delays any later marker by at most `d`, and leaving one out delays none. A
//!    later run has at most `limit` passages of each segment, at `cost` each, so it takes no longer
//!    than `all + gaps - overlap`, where `all = Σ cost × limit` and the overlap is the recorded
//!    one. `walks` cannot stand for `all`: the costliest flow may avoid the very segments that
//!    overlapped.
//!
//! The lesser of the two is `walks + gaps - max(0, overlap - (all - walks))`. One thread has neither
//! gaps nor overlap, and gets its longest walk.
//!
//! Where kernels' bounds replace regions, the recorded run is taken without the moments in which
//! only a region was in progress, and each launch is a passage added at its whole bound. Only overlap
//! outside regions is then credited. This assumes that no thread spent those moments on work before
//! its first marker, which no recording shows.

use super::profile::{HostProfile, Segment};
use super::{HostError, Nanos};
use crate::ilp::{Model, Routine};
use index_vec::IndexVec;
use itertools::Itertools;

/// What one passage through a segment costs, and how often all threads together may pass.
#[derive(Clone, Copy, Debug)]
pub struct Price {
    pub segment: Segment,
    pub cost: Nanos,
    pub limit: u64,
}

/// What the bound takes a run's threads to be like.
#[derive(Clone, Copy, Debug)]
pub struct Threads {
    /// The most that a run has.
    pub limit: u64,
    /// The longest that their gaps add up to.
    pub gaps: Nanos,
    /// The least that they overlap.
    pub overlap: Nanos,
}

/// The bound, and how it comes about.
pub struct EndToEnd {
    pub bound: Nanos,
    /// The part of the overlap that is taken off.
    pub credit: Nanos,
    /// Each segment's count in the costliest walks.
    pub counts: Vec<u64>,
}

/// The lesser of the two bounds above.
pub fn end_to_end(profile: &HostProfile, prices: &[Price], threads: Threads) -> Result<EndToEnd, HostError> {
    let (walks, counts) = costliest_walks(profile, prices, threads.limit)?;
    let in_turn = walks.0.checked_add(threads.gaps.0).ok_or(HostError::Overflow)?;
    let at_limits = prices.iter().map(|price| u128::from(price.cost.0) * u128::from(price.limit));
    let all = at_limits.fold(0, u128::saturating_add);
    let avoided = u64::try_from(all.saturating_sub(walks.0.into())).unwrap_or(u64::MAX);
    let credit = threads.overlap.0.saturating_sub(avoided);
    // A run's overlap is part of its work, which is at most `all`. So the credit is at most `walks`.
    Ok(EndToEnd { bound: Nanos(in_turn - credit), credit: Nanos(credit), counts })
}

/// The most work of up to `threads` threads, and each segment's count in it.
fn costliest_walks(profile: &HostProfile, prices: &[Price], threads: u64) -> Result<(Nanos, Vec<u64>), HostError> {
    let mut model = Model::default();
    let (start, end) = (model.node(), model.node());
    let nodes: IndexVec<_, _> = profile.markers.indices().map(|_| model.node()).collect();
    // One unit of flow is one thread. It starts and ends where some thread did.
    let entry = model.arc("thread".into(), end, start, 1);
    if threads > 1 {
        let others = model.arc("other_threads".into(), end, start, threads - 1);
        model.arcs[others].cap = Some(threads - 1);
    }
    for &first in &profile.firsts {
        model.arc(format!("first_{}", first.index()), start, nodes[first], threads);
    }
    for &last in &profile.lasts {
        model.arc(format!("last_{}", last.index()), nodes[last], end, threads);
    }
    let arc = |&Price { segment: (from, to), cost, limit }: &Price| {
        let arc = model.arc(format!("segment_{}_{}", from.index(), to.index()), nodes[from], nodes[to], limit);
        (model.arcs[arc].cost, model.arcs[arc].cap) = (cost.0.into(), Some(limit));
        arc
    };
    let arcs = prices.iter().map(arc).collect_vec();
    model.routines.push(Routine { entry, callers: Vec::new() });
    let solution = model.solve().map_err(|_| HostError::Overflow)?;
    Ok((Nanos(solution.bound.0), arcs.iter().map(|&arc| solution.flows[arc]).collect()))
}
