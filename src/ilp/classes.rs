//! The arcs that carry the same flow in every solution, such as a chain, or the entry and the exit
//! of a single-entry region.
//!
//! Give each arc outside a spanning forest a pseudo-random 128-bit flow; conservation then fixes
//! the others (Pritchard and Thurimella, TALG 2011). Two arcs that can differ at all get the same
//! flow with probability 2^-128.

use super::{ArcId, Model, NodeId};
use crate::units::id;
use index_vec::{IndexVec, index_vec};
use rustc_hash::FxHashMap;

id! {
    /// A set of arcs with equal flow.
    ClassId
}

/// The class of each arc, and the number of classes.
pub fn equal_flows(model: &Model) -> (IndexVec<ArcId, ClassId>, usize) {
    let balances = model.balances();
    let mut reached: IndexVec<NodeId, bool> = index_vec![false; balances.len()];
    let mut tree = Vec::new();
    for root in balances.indices() {
        let mut stack = Vec::from_iter((!std::mem::replace(&mut reached[root], true)).then_some(root));
        while let Some(node) = stack.pop() {
            for &(id, sign) in &balances[node] {
                let other = if sign > 0 { model.arcs[id].from } else { model.arcs[id].to };
                if !std::mem::replace(&mut reached[other], true) {
                    tree.push((other, id));
                    stack.push(other);
                }
            }
        }
    }
    let random = |arc: ArcId| xxhash_rust::xxh3::xxh3_128(&arc.raw().to_le_bytes()) as i128;
    let mut flows: IndexVec<ArcId, i128> = model.arcs.indices().map(random).collect();
    for &(node, parent) in tree.iter().rev() {
        let others = balances[node].iter().filter(|&&(arc, _)| arc != parent);
        let inflow = others.fold(0_i128, |sum, &(arc, sign)| sum.wrapping_add(flows[arc].wrapping_mul(sign.into())));
        flows[parent] = if model.arcs[parent].from == node { inflow } else { inflow.wrapping_neg() };
    }
    let mut known = FxHashMap::default();
    let class = |&flow: &i128| {
        let next = ClassId::new(known.len());
        *known.entry(flow).or_insert(next)
    };
    let classes = flows.iter().map(class).collect();
    (classes, known.len())
}
