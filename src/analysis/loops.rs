//! The loop-nest forest, by recursive strongly connected components (Ramalingam, TOPLAS 2002).
//!
//! A loop is a component with a cycle. Its header is its first entry block; with the edges into
//! the header cut, the components that remain are its inner loops. So every cycle runs through the
//! header of the innermost loop that holds all of it, irreducible or not. Loops are numbered in
//! preorder, and a loop's descendants are the IDs up to its `end`.

use super::{Dominators, Predecessors};
use crate::cfg::{BlockId, CfgError, InstructionId, Program};
use crate::limits;
use crate::units::{Span, id};
use index_vec::{IndexVec, index_vec};
use petgraph::graph::{DiGraph, NodeIndex};

id! {
    /// A loop of a [`LoopForest`].
    LoopId
}

/// One loop.
#[derive(Debug)]
pub struct Loop {
    /// The block whose executions count the iterations.
    pub header: BlockId,
    /// The loop around it.
    pub parent: Option<LoopId>,
    /// The edges that enter it. A loop at the function's entry is also entered by each call.
    pub entries: Vec<(BlockId, BlockId)>,
    /// Its blocks that have an edge out of it.
    pub exits: Vec<BlockId>,
    /// Whether it can be entered at a block other than its header.
    pub irreducible: bool,
    /// The instructions from its first to its last. Others may lie among them.
    pub extent: Span<InstructionId>,
    end: LoopId,
}

/// The loops of every function.
#[derive(Debug)]
pub struct LoopForest {
    /// All loops, outer before inner.
    pub all: IndexVec<LoopId, Loop>,
    innermost: IndexVec<BlockId, Option<LoopId>>,
    /// Each function's span of this table holds its blocks in [`LoopForest::order`].
    order: IndexVec<BlockId, Option<BlockId>>,
}

impl LoopForest {
    pub(super) fn new(
        program: &Program,
        dominators: &Dominators,
        predecessors: &Predecessors,
    ) -> Result<Self, CfgError> {
        let too_deep =
            || CfgError::TooLarge { file: program.origin.clone(), what: "nested loops", limit: limits::NESTING };
        if least_depth(dominators, predecessors) > limits::NESTING {
            return Err(too_deep());
        }
        let none = index_vec![None; program.blocks.len()];
        let mut forest = Self { all: IndexVec::new(), innermost: index_vec![None; program.blocks.len()], order: none };
        let mut nodes = index_vec![NodeIndex::end(); program.blocks.len()];
        for function in &program.functions {
            let reachable: Vec<_> = function.blocks.iter().filter(|&block| dominators.is_reachable(block)).collect();
            let mut stack = components(program, &reachable, None, &mut nodes);
            let mut position = function.blocks.start;
            while let Some(blocks) = stack.pop() {
                if blocks.len() == 1 && !forest.repeats_itself(program, blocks[0]) {
                    forest.order[position] = Some(blocks[0]);
                    position += 1;
                    continue;
                }
                let id = forest.add(program, predecessors, &blocks);
                if forest.outwards(Some(id)).count() > limits::NESTING {
                    return Err(too_deep());
                }
                stack.extend(components(program, &blocks, Some(forest.all[id].header), &mut nodes));
            }
        }
        for id in forest.all.indices().rev() {
            if let Some(parent) = forest.all[id].parent {
                forest.all[parent].end = forest.all[parent].end.max(forest.all[id].end);
            }
        }
        Ok(forest)
    }

    /// Whether a block has an edge to itself that no loop accounts for yet.
    fn repeats_itself(&self, program: &Program, block: BlockId) -> bool {
        program.blocks[block].successors.contains(&block) && self.headed_by(block).is_none()
    }

    fn add(&mut self, program: &Program, predecessors: &Predecessors, blocks: &[BlockId]) -> LoopId {
        let (id, parent) = (self.all.next_idx(), self.innermost[blocks[0]]);
        blocks.iter().for_each(|&block| self.innermost[block] = Some(id));
        let outside = |block: BlockId| self.innermost[block] != Some(id);
        let entering =
            |&to: &BlockId| predecessors[to].iter().filter(|&&from| outside(from)).map(move |&from| (from, to));
        let entries: Vec<_> = blocks.iter().flat_map(entering).collect();
        // Only a loop that holds the function's entry, its lowest block, has no entering edge.
        let header = entries.first().map_or(blocks[0], |&(_, to)| to);
        let leaves = |&block: &BlockId| {
            program.blocks[block].exits || program.blocks[block].successors.iter().any(|&to| outside(to))
        };
        let exits = blocks.iter().copied().filter(leaves).collect();
        let irreducible = entries.iter().any(|&(_, to)| to != header);
        let extent = Span {
            start: program.blocks[blocks[0]].instructions.start,
            end: program.blocks[blocks[blocks.len() - 1]].instructions.end,
        };
        self.all.push(Loop { header, parent, entries, exits, irreducible, extent, end: id + 1 })
    }

    /// The reachable ones of a function's blocks, ordered so that only edges back to a header run
    /// backwards, and each loop's blocks stand together.
    pub fn order(&self, blocks: Span<BlockId>) -> impl DoubleEndedIterator<Item = BlockId> {
        blocks.iter().filter_map(|position| self.order[position])
    }

    /// The innermost loop that holds a block.
    pub fn innermost(&self, block: BlockId) -> Option<LoopId> {
        self.innermost[block]
    }

    /// The exits of a loop that lie in no loop inside it. Its test is among them.
    pub fn own_exits(&self, id: LoopId) -> impl Iterator<Item = BlockId> {
        self.all[id].exits.iter().copied().filter(move |&exit| self.innermost(exit) == Some(id))
    }

    /// The loops that a thread enters by going to a block, from another or from a call.
    pub fn entered(&self, from: Option<BlockId>, to: BlockId) -> impl Iterator<Item = LoopId> {
        self.around(to).take_while(move |&id| from.is_none_or(|from| !self.contains(id, from)))
    }

    /// The loop whose header a block is.
    pub fn headed_by(&self, block: BlockId) -> Option<LoopId> {
        self.innermost[block].filter(|&id| self.all[id].header == block)
    }

    /// A loop and the loops around it, from the inside.
    pub fn outwards(&self, from: Option<LoopId>) -> impl Iterator<Item = LoopId> {
        std::iter::successors(from, |&id| self.all[id].parent)
    }

    /// The loops that hold a block, from the inside.
    pub fn around(&self, block: BlockId) -> impl Iterator<Item = LoopId> {
        self.outwards(self.innermost[block])
    }

    /// Whether a loop, or one inside it, holds a block.
    pub fn contains(&self, id: LoopId, block: BlockId) -> bool {
        self.innermost[block].is_some_and(|inner| id <= inner && inner < self.all[id].end)
    }

    /// Whether an edge goes back to the header of a loop that holds its source.
    pub fn is_back_edge(&self, from: BlockId, to: BlockId) -> bool {
        self.headed_by(to).is_some_and(|id| self.contains(id, from))
    }
}

/// A depth that some nest reaches, found in one pass so that a very deep one is refused quickly. A
/// block on the dominator tree's path from a header to its back edge is in that header's loop.
fn least_depth(dominators: &Dominators, predecessors: &Predecessors) -> usize {
    let latch = |header: BlockId| predecessors[header].iter().copied().find(|&from| dominators.dominates(header, from));
    let mut depths = index_vec![0; predecessors.len()];
    predecessors.indices().filter_map(latch).for_each(|latch| depths[latch] += 1);
    for block in dominators.bottom_up() {
        if let Some(parent) = dominators.idom(block) {
            depths[parent] += depths[block] - usize::from(latch(block).is_some());
        }
    }
    depths.into_iter().max().unwrap_or(0)
}

/// The strongly connected components of `blocks` without the edges into `header`, each ascending,
/// in reverse topological order. `nodes` is scratch space.
fn components(
    program: &Program,
    blocks: &[BlockId],
    header: Option<BlockId>,
    nodes: &mut IndexVec<BlockId, NodeIndex>,
) -> Vec<Vec<BlockId>> {
    let mut graph = DiGraph::<BlockId, ()>::with_capacity(blocks.len(), 2 * blocks.len());
    blocks.iter().for_each(|&block| nodes[block] = graph.add_node(block));
    for &from in blocks {
        for &to in &program.blocks[from].successors {
            if Some(to) != header && graph.node_weight(nodes[to]) == Some(&to) {
                graph.add_edge(nodes[from], nodes[to], ());
            }
        }
    }
    let ascending = |mut component: Vec<NodeIndex>| {
        component.sort_unstable();
        component.into_iter().map(|node| graph[node]).collect()
    };
    petgraph::algo::kosaraju_scc(&graph).into_iter().map(ascending).collect()
}
