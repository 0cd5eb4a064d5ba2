//! Loops whose iterations a warp may repeat for each group of lanes.

use super::divergence::region;
use super::{LoopId, Rejoin, Structure};
use crate::cfg::BlockId;
use crate::units::LANES;
use index_vec::index_vec;
use rustc_hash::{FxHashMap, FxHashSet};
use std::collections::BTreeMap;

/// How the lanes of a warp come to be in different iterations of one loop.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Regrouping {
    /// Both sides of a split stay in the loop and rejoin only after it, so each group runs its
    /// remaining iterations alone. One group becomes at most this many in an iteration.
    Apart(u64),
    /// Some lanes wait inside the loop while others go round it.
    Waiting,
}

/// The loops in which the `divergent` branches can put lanes out of step. In any other loop the
/// warp iterates as often as its slowest lane.
pub fn regrouping(structure: &Structure, divergent: &FxHashSet<BlockId>) -> FxHashMap<LoopId, Regrouping> {
    let Structure { program, loops, dominators, .. } = structure;
    let mut found = FxHashMap::default();
    let mut by_rejoin: BTreeMap<BlockId, Vec<BlockId>> = BTreeMap::new();
    for &branch in divergent {
        let rejoin = dominators.ipdom(branch);
        let holds_rejoin = |id| rejoin.is_some_and(|rejoin| loops.contains(id, rejoin));
        for id in loops.around(branch).take_while(|&id| !holds_rejoin(id)) {
            let staying =
                program.blocks[branch].successors.iter().filter(|&&side| loops.contains(id, side)).count() as u64;
            if staying > 1
                && let Regrouping::Apart(growth) = found.entry(id).or_insert(Regrouping::Apart(1))
            {
                // A branch in an inner loop splits the group again and again.
                *growth = LANES.min(*growth * if loops.innermost(branch) == Some(id) { staying } else { LANES });
            }
        }
        if let Some(rejoin) = rejoin.filter(|_| loops.around(branch).any(holds_rejoin)) {
            by_rejoin.entry(rejoin).or_default().push(branch);
        }
    }
    let mut seen = index_vec![None; if by_rejoin.is_empty() { 0 } else { program.blocks.len() }];
    for (rejoin, branches) in by_rejoin {
        let sides = branches.iter().flat_map(|&branch| structure.sides(branch)).collect();
        let headers = region(program, sides, Rejoin::Block(rejoin), &mut seen)
            .into_iter()
            .filter_map(|block| loops.headed_by(block));
        let holds_split =
            |&id: &LoopId| loops.contains(id, rejoin) && branches.iter().any(|&branch| loops.contains(id, branch));
        found.extend(headers.filter(holds_split).map(|id| (id, Regrouping::Waiting)));
    }
    found
}
