//! The method of Betts and Donaldson (ECRTS 2013): each observed edge at its worst time, at most
//! as often as one warp took it.

use super::launch::Outside;
use super::{BlockCost, Bound, Evidence, KernelBound, Obstacle, WarpModel};
use crate::analysis::{Edge, EdgeKind, IpointId, Structure};
use crate::cfg::FunctionId;
use crate::ilp::{ArcId, Model, Overflow, Routine};
use crate::profile::Timings;
use crate::trace::Shape;
use crate::units::Cycles;
use itertools::Itertools;
use rustc_hash::FxHashMap;
use std::collections::BTreeMap;

pub fn bound(evidence: Evidence<'_>, kernel: FunctionId, result: &mut KernelBound) {
    if !result.obstacles.is_empty() {
        return;
    }
    let Ok((warp, model)) = warp_bound(evidence.structure, kernel, &result.pooled) else {
        return result.withdraw(Obstacle::Overflow);
    };
    result.warp = Some(model);
    for (shape, timings) in evidence.profile.shapes_of(kernel) {
        match Outside::observed(&timings.launches).around(Bound { shape, ..warp.clone() }) {
            Ok(bound) => drop(result.add(bound)),
            Err(Overflow) => return result.withdraw(Obstacle::Overflow),
        }
    }
}

fn warp_bound(structure: &Structure, kernel: FunctionId, timings: &Timings) -> Result<(Bound, WarpModel), Overflow> {
    let (mut model, mut nodes) = (Model::default(), FxHashMap::default());
    let mut arc = |from: Option<IpointId>, to: Option<IpointId>, suffix: &str, most| {
        let name =
            |ipoint: Option<IpointId>| ipoint.map_or("end".into(), |ipoint| format!("{:x}", structure.pc(ipoint).0));
        let [start, end] = [from, to].map(|ipoint| *nodes.entry(ipoint).or_insert_with(|| model.node()));
        model.arc(format!("edge_{}_{}{suffix}", name(from), name(to)), start, end, most)
    };
    let entry = arc(None, Some(structure.entry(kernel)), "", 1);
    let sorted = timings.edges.iter().sorted_unstable_by_key(|&(edge, _)| edge);
    let suffix = |edge: &Edge| {
        if edge.kind == EdgeKind::Flow { String::new() } else { format!("_{:?}", edge.kind).to_lowercase() }
    };
    let edges: Vec<(Edge, ArcId)> =
        sorted.map(|(edge, times)| (*edge, arc(Some(edge.from), edge.to, &suffix(edge), times.wcec.value))).collect();
    for (edge, arc) in &edges {
        let times = &timings.edges[edge];
        (model.arcs[*arc].cost, model.arcs[*arc].cap) = (times.wcet.value.wide(), Some(times.wcec.value));
    }
    model.routines.push(Routine { entry, callers: Vec::new() });

    let solution = model.solve()?;
    let (mut blocks, mut taken) = (BTreeMap::new(), Vec::new());
    for &(edge, arc) in edges.iter().filter(|&&(_, arc)| solution.flows[arc] > 0) {
        let (block, count) = (structure.ipg.ipoints[edge.from].block, solution.flows[arc]);
        let own = blocks.entry(block).or_insert(BlockCost { block, count: 0, cycles: Cycles(0), crowded: false });
        own.count += structure.ipg.leads(edge.from).map_or(0, |_| count);
        own.cycles.0 = own.cycles.0.saturating_add(timings.edges[&edge].wcet.value.0.saturating_mul(count));
        taken.extend(
            edge.to
                .and_then(|to| structure.ipg.leads(to))
                .filter(|_| edge.kind == EdgeKind::Flow)
                .map(|to| (block, to)),
        );
    }
    let parts = super::Parts { warp_path: solution.bound, ..Default::default() };
    let bound = Bound {
        shape: Shape::Warps(1),
        warp: solution.bound,
        launch: solution.bound,
        parts,
        blocks: blocks.into_values().collect(),
        edges: taken,
        splits: Vec::new(),
        divergence: None,
        regrouping: None,
    };
    Ok((bound, WarpModel { bound: solution.bound, exact: solution.exact, model }))
}
