//! The longest walk through the marker graph, as a flow model.

use super::profile::{HostProfile, Segment};
use super::{HostError, Nanos};
use crate::ilp::{Model, Routine};
use index_vec::IndexVec;
use itertools::Itertools;

/// What one passage through a segment costs, and how often one thread may pass.
#[derive(Clone, Copy, Debug)]
pub struct Price {
    pub segment: Segment,
    pub cost: Nanos,
    pub limit: u64,
}

/// The bound, and each segment's count on the worst path.
pub fn longest_walk(profile: &HostProfile, prices: &[Price]) -> Result<(Nanos, Vec<u64>), HostError> {
    let mut model = Model::default();
    let (start, end) = (model.node(), model.node());
    let nodes: IndexVec<_, _> = profile.markers.indices().map(|_| model.node()).collect();
    // One unit of flow is one thread. It starts and ends where some thread did.
    let entry = model.arc("thread".into(), end, start, 1);
    for &first in &profile.firsts {
        model.arc(format!("first_{}", first.index()), start, nodes[first], 1);
    }
    for &last in &profile.lasts {
        model.arc(format!("last_{}", last.index()), nodes[last], end, 1);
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
