//! The ILP over IPG edges that were taken, each with a limit on its count.

use super::{BlockCost, Bound, Parts, WarpModel};
use crate::analysis::{Edge, EdgeKind, IpointId, Structure};
use crate::cfg::FunctionId;
use crate::ilp::{ArcId, Model, Overflow, Routine};
use crate::trace::Shape;
use crate::units::Cycles;
use itertools::Itertools;
use rustc_hash::FxHashMap;
use std::collections::BTreeMap;

/// An edge, how often a warp may take it, and what that many times cost together.
#[derive(Clone, Copy)]
pub struct EdgeCost {
    pub edge: Edge,
    pub count: u64,
    pub total: u128,
}

/// The costliest flow of one warp. What a total leaves over when it is shared out is paid once.
pub fn edge_model(
    structure: &Structure,
    kernel: FunctionId,
    edges: impl Iterator<Item = EdgeCost>,
) -> Result<(Bound, WarpModel), Overflow> {
    let (mut model, mut nodes) = (Model::default(), FxHashMap::default());
    let mut arc = |from: Option<IpointId>, to: Option<IpointId>, suffix: &str, most| {
        let name =
            |ipoint: Option<IpointId>| ipoint.map_or("end".into(), |ipoint| format!("{:x}", structure.pc(ipoint).0));
        let [start, end] = [from, to].map(|ipoint| *nodes.entry(ipoint).or_insert_with(|| model.node()));
        model.arc(format!("edge_{}_{}{suffix}", name(from), name(to)), start, end, most)
    };
    let entry = arc(None, Some(structure.entry(kernel)), "", 1);
    let suffix = |edge: Edge| {
        if edge.kind == EdgeKind::Flow { String::new() } else { format!("_{:?}", edge.kind).to_lowercase() }
    };
    let sorted = edges.filter(|own| own.count > 0).sorted_unstable_by_key(|own| own.edge);
    let edges: Vec<(EdgeCost, ArcId)> =
        sorted.map(|own| (own, arc(Some(own.edge.from), own.edge.to, &suffix(own.edge), own.count))).collect();
    for &(EdgeCost { count, total, .. }, arc) in &edges {
        (model.arcs[arc].cost, model.arcs[arc].cap) = (total / u128::from(count), Some(count));
        model.arcs[entry].cost += total % u128::from(count);
    }
    model.routines.push(Routine { entry, callers: Vec::new() });

    let solution = model.solve()?;
    let (mut blocks, mut taken) = (BTreeMap::new(), Vec::new());
    for &(EdgeCost { edge, count: most, total }, arc) in edges.iter().filter(|&&(_, arc)| solution.flows[arc] > 0) {
        let (block, count) = (structure.ipg.ipoints[edge.from].block, solution.flows[arc]);
        let own = blocks.entry(block).or_insert(BlockCost { block, count: 0, cycles: Cycles(0), crowded: false });
        own.count += structure.ipg.leads(edge.from).map_or(0, |_| count);
        let cycles = model.arcs[arc].cost.saturating_mul(count.into()).saturating_add(total % u128::from(most));
        own.cycles.0 = own.cycles.0.saturating_add(cycles.try_into().unwrap_or(u64::MAX));
        let next = edge.to.and_then(|to| structure.ipg.leads(to));
        taken.extend(next.filter(|_| edge.kind == EdgeKind::Flow).map(|to| (block, to)));
    }
    let bound = Bound {
        parts: Parts { warp_path: solution.bound, ..Parts::default() },
        blocks: blocks.into_values().collect(),
        edges: taken,
        ..Bound::of_a_warp(Shape::Warps(1), solution.bound)
    };
    Ok((bound, WarpModel { bound: solution.bound, exact: solution.exact, model }))
}
