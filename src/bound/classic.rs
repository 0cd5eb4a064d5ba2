//! The method of Betts and Donaldson (ECRTS 2013): each observed edge at its worst time, at most
//! as often as one warp took it.

use super::edges::{EdgeCost, edge_model};
use super::launch::Outside;
use super::{Bound, Evidence, KernelBound, Obstacle};
use crate::cfg::FunctionId;
use crate::ilp::Overflow;

pub fn bound(evidence: Evidence<'_>, kernel: FunctionId, result: &mut KernelBound) {
    if !result.obstacles.is_empty() {
        return;
    }
    let edges = result.pooled.edges.iter().map(|(&edge, times)| {
        let count = times.wcec.value;
        EdgeCost { edge, count, total: times.wcet.value.wide() * u128::from(count) }
    });
    let Ok((warp, model)) = edge_model(evidence.structure, kernel, edges) else {
        return result.withdraw(Obstacle::Overflow);
    };
    result.warp = Some(model);
    for (shape, timings) in evidence.profile.shapes_of(kernel) {
        match Outside::observed(&timings.launches).around(Bound { shape, ..warp.clone() }, warp.warp.wide(), 0) {
            Ok(bound) => drop(result.add(bound)),
            Err(Overflow) => return result.withdraw(Obstacle::Overflow),
        }
    }
}
