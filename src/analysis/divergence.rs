//! Divergence edges: where a warp leaves one group of lanes and takes up another.
//!
//! A split leaves one side waiting on the reconvergence stack. The side that runs stops just
//! before the branch's immediate post-dominator, and the warp goes on with the latest side that
//! waits for the same place. So each such place has one [`Junction`], and a divergence edge is any
//! of its arrivals paired with any of its waiting sides. Keeping the two lists, and not the pairs,
//! keeps a switch's graph linear in its size.

use super::{Dominators, Rejoin};
use crate::cfg::{BlockId, FunctionId, Opcode, Program};
use index_vec::{IndexVec, index_vec};
use smallvec::SmallVec;
use std::collections::BTreeMap;

/// The divergence edges of all branches that rejoin at one place.
#[derive(Debug, Default)]
pub struct Junction {
    /// The blocks in which a side can end while another waits, ascending.
    pub arrivals: Vec<BlockId>,
    /// Each side that can wait, with its branch, ascending.
    pub waiting: Vec<(BlockId, BlockId)>,
}

/// The junctions of every function.
#[derive(Debug)]
pub struct Divergence {
    junctions: BTreeMap<(FunctionId, Rejoin), Junction>,
}

impl Junction {
    /// The branch whose side starts at `side`, if that side can wait here.
    pub fn branch_of(&self, side: BlockId) -> Option<BlockId> {
        let at = self.waiting.binary_search_by_key(&side, |&(side, _)| side).ok()?;
        Some(self.waiting[at].1)
    }
}

impl Divergence {
    pub(super) fn new(program: &Program, dominators: &Dominators) -> Self {
        let mut splits: BTreeMap<_, (Junction, Vec<BlockId>)> = BTreeMap::new();
        for (id, block) in program.blocks.iter_enumerated() {
            let sides = sides(program, dominators, id);
            if sides.len() < 2 || !dominators.is_reachable(id) {
                continue;
            }
            // The taken side of a two-way branch runs first. Nothing fixes the order of a jump table.
            let any_order = program.either_side_first
                || program.terminator(id).operation.opcode == Opcode::Brx
                || sides.len() > 2
                || !sides.contains(&(id + 1));
            let (junction, first) = splits.entry((block.function, dominators.rejoin(id))).or_default();
            junction.waiting.extend(sides.iter().filter(|&&side| any_order || side == id + 1).map(|&side| (side, id)));
            first.extend(sides.iter().filter(|&&side| any_order || side != id + 1));
        }
        let mut seen = index_vec![None; program.blocks.len()];
        let finish = |(key, (mut junction, first)): ((FunctionId, Rejoin), (Junction, Vec<BlockId>))| {
            let arrives = |&block: &BlockId| outcomes(program, block).any(|outcome| outcome == key.1);
            junction.arrivals = region(program, first, key.1, &mut seen).into_iter().filter(arrives).collect();
            junction.arrivals.sort_unstable();
            junction.waiting.sort_unstable();
            (key, junction)
        };
        Self { junctions: splits.into_iter().map(finish).collect() }
    }

    /// The junction before a place where lanes rejoin, if a side can wait for it.
    pub fn junction(&self, function: FunctionId, rejoin: Rejoin) -> Option<&Junction> {
        self.junctions.get(&(function, rejoin))
    }

    /// The junctions of one function.
    pub fn junctions(&self, function: FunctionId) -> impl Iterator<Item = (Rejoin, &Junction)> {
        let all = (function, Rejoin::Block(BlockId::new(0)))..=(function, Rejoin::Exit);
        self.junctions.range(all).map(|(&(_, rejoin), junction)| (rejoin, junction))
    }
}

/// Where a thread can go from a block.
pub(super) fn outcomes(program: &Program, block: BlockId) -> impl Iterator<Item = Rejoin> {
    let block = &program.blocks[block];
    block.successors.iter().map(|&successor| Rejoin::Block(successor)).chain(block.exits.then_some(Rejoin::Exit))
}

/// The successors that run before lanes rejoin. Lanes that go straight there run nothing.
pub(super) fn sides(program: &Program, dominators: &Dominators, block: BlockId) -> SmallVec<[BlockId; 2]> {
    program.blocks[block].successors.iter().copied().filter(|&side| Some(side) != dominators.ipdom(block)).collect()
}

/// The blocks that `from` reaches before `rejoin`, less those that `seen` marks with `rejoin`.
pub(super) fn region(
    program: &Program,
    mut from: Vec<BlockId>,
    rejoin: Rejoin,
    seen: &mut IndexVec<BlockId, Option<Rejoin>>,
) -> Vec<BlockId> {
    let mut blocks = Vec::new();
    while let Some(block) = from.pop() {
        if Rejoin::Block(block) != rejoin && seen[block].replace(rejoin) != Some(rejoin) {
            blocks.push(block);
            from.extend(&program.blocks[block].successors);
        }
    }
    blocks
}
