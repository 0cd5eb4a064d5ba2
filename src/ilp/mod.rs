//! One model type: built once, then solved, checked and exported.
//!
//! A [`Model`] is a flow network with side constraints. The solver works in floating point and is
//! not trusted: its flow is checked against the whole model in integers, and the bound that is
//! reported comes from a dual certificate that is evaluated in integers too.

mod check;
mod classes;
mod export;
mod piece;
mod relaxation;
mod solve;

pub use solve::Solution;

use crate::units::id;
use index_vec::IndexVec;
use itertools::Itertools;
use smallvec::SmallVec;

id! {
    /// A node of a [`Model`]. Flow is conserved at each.
    NodeId
}
id! {
    /// An arc of a [`Model`], and so one integer variable.
    ArcId
}

/// How often something happens, and what it costs each time.
#[derive(Clone, Debug)]
pub struct Arc {
    /// Its name in exported models: letters, digits and underscores, starting with a letter.
    pub name: String,
    /// Where it starts.
    pub from: NodeId,
    /// Where it ends.
    pub to: NodeId,
    /// The cost of one unit of flow.
    pub cost: u128,
    /// A constraint on its flow.
    pub cap: Option<u64>,
    /// A flow that it is known not to exceed. This is no constraint: it only limits the harm that
    /// rounding in the solver's dual values can do to the proof.
    pub most: u64,
}

/// The constraint that a weighted sum of flows is at most zero.
#[derive(Clone, Debug)]
pub struct Row {
    /// Its name in exported models, spelled like an arc's.
    pub name: String,
    /// Arcs of one routine, and their weights.
    pub terms: SmallVec<[(ArcId, i64); 2]>,
}

/// A connected part of the network that runs once for each unit of flow in its callers.
#[derive(Clone, Debug)]
pub struct Routine {
    /// The arc from the part's end back to its start.
    pub entry: ArcId,
    /// The arcs, all in later routines, whose flows add up to that of `entry`. The last routine
    /// has none, and runs exactly once.
    pub callers: Vec<ArcId>,
}

/// Maximise the cost of an integer flow.
#[derive(Clone, Debug, Default)]
pub struct Model {
    nodes: usize,
    /// The variables.
    pub arcs: IndexVec<ArcId, Arc>,
    /// The side constraints.
    pub rows: Vec<Row>,
    /// The routines, callees first.
    pub routines: Vec<Routine>,
}

/// The optimum does not fit in 64 bits.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("the bound exceeds 2^64 cycles")]
pub struct Overflow;

/// The same sum in order of variable, with each variable once.
fn like_terms_added<V: Ord + Copy>(terms: impl Iterator<Item = (V, i64)>) -> impl Iterator<Item = (V, i64)> {
    terms.sorted_unstable().coalesce(|a, b| if a.0 == b.0 { Ok((a.0, a.1 + b.1)) } else { Err((a, b)) })
}

impl Model {
    /// Adds a node.
    pub fn node(&mut self) -> NodeId {
        self.nodes += 1;
        NodeId::new(self.nodes - 1)
    }

    /// Adds an arc without cost or cap.
    pub fn arc(&mut self, name: String, from: NodeId, to: NodeId, most: u64) -> ArcId {
        self.arcs.push(Arc { name, from, to, cost: 0, cap: None, most })
    }

    /// For each node, its arcs with 1 for flow in and -1 for flow out.
    fn balances(&self) -> IndexVec<NodeId, SmallVec<[(ArcId, i64); 2]>> {
        let mut balances = index_vec::index_vec![SmallVec::new(); self.nodes];
        for (id, arc) in self.arcs.iter_enumerated().filter(|(_, arc)| arc.from != arc.to) {
            balances[arc.to].push((id, 1));
            balances[arc.from].push((id, -1));
        }
        balances
    }
}
