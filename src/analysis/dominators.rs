//! Dominator and post-dominator trees, by petgraph's implementation of Cooper, Harvey and Kennedy.
//!
//! Post-dominators are the dominators of the reversed graph, rooted at the virtual exit. Each tree
//! is numbered in preorder, so that asking whether one block dominates another is two comparisons.

use crate::cfg::{BlockId, Function, Program};
use index_vec::{IndexVec, index_vec};
use petgraph::algo::dominators::simple_fast;
use petgraph::graph::{DiGraph, NodeIndex};
use std::ops::Range;

/// Where the lanes that a block's branch splits come together again.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Rejoin {
    /// At the start of this block.
    Block(BlockId),
    /// On leaving the function.
    Exit,
}

/// Both trees of every function.
#[derive(Debug)]
pub struct Dominators {
    forward: Tree,
    backward: Tree,
}

#[derive(Debug)]
struct Tree {
    parents: IndexVec<BlockId, Option<BlockId>>,
    /// The preorder numbers of each block's subtree. Empty for a block outside the tree.
    subtrees: IndexVec<BlockId, Range<u32>>,
}

impl Dominators {
    pub(super) fn new(program: &Program) -> Self {
        let tree = || Tree {
            parents: index_vec![None; program.blocks.len()],
            subtrees: index_vec![0..0; program.blocks.len()],
        };
        let (mut forward, mut backward) = (tree(), tree());
        for function in &program.functions {
            let (first, exit) = (function.blocks.start.index(), NodeIndex::new(function.blocks.count()));
            let node = |block: BlockId| NodeIndex::new(block.index() - first);
            let mut graph = DiGraph::<(), ()>::new();
            (0..=exit.index()).for_each(|_| _ = graph.add_node(()));
            for id in function.blocks.iter() {
                let block = &program.blocks[id];
                let targets =
                    block.successors.iter().map(|&successor| node(successor)).chain(block.exits.then_some(exit));
                graph.extend_with_edges(targets.map(|target| (node(id), target)));
            }
            forward.add(function, &graph, NodeIndex::new(0));
            graph.reverse();
            backward.add(function, &graph, exit);
        }
        Self { forward, backward }
    }

    /// The immediate dominator. The entry and unreachable blocks have none.
    pub fn idom(&self, block: BlockId) -> Option<BlockId> {
        self.forward.parents[block]
    }

    /// The immediate post-dominator, unless that is the virtual exit or the block never exits.
    pub fn ipdom(&self, block: BlockId) -> Option<BlockId> {
        self.backward.parents[block]
    }

    /// The immediate post-dominator as a place where lanes rejoin.
    pub fn rejoin(&self, block: BlockId) -> Rejoin {
        self.ipdom(block).map_or(Rejoin::Exit, Rejoin::Block)
    }

    /// Whether the function's entry can reach the block.
    pub fn is_reachable(&self, block: BlockId) -> bool {
        !self.forward.subtrees[block].is_empty()
    }

    /// Whether the block can reach the function's exit.
    pub fn can_exit(&self, block: BlockId) -> bool {
        !self.backward.subtrees[block].is_empty()
    }

    /// Whether every path from the entry to `block` holds `dominator`. Both are in one function.
    pub fn dominates(&self, dominator: BlockId, block: BlockId) -> bool {
        self.forward.holds(dominator, block)
    }

    /// Whether every path from `block` to the exit holds `dominator`. Both are in one function.
    pub fn post_dominates(&self, dominator: BlockId, block: BlockId) -> bool {
        self.backward.holds(dominator, block)
    }
}

impl Tree {
    fn add(&mut self, function: &Function, graph: &DiGraph<(), ()>, root: NodeIndex) {
        let block =
            |node: NodeIndex| Some(function.blocks.start + node.index()).filter(|&block| block < function.blocks.end);
        let dominators = simple_fast(graph, root);
        let mut children = vec![Vec::new(); graph.node_count()];
        for node in graph.node_indices() {
            if let (Some(own), Some(parent)) = (block(node), dominators.immediate_dominator(node)) {
                self.parents[own] = block(parent);
                children[parent.index()].push(node);
            }
        }
        let (mut stack, mut next) = (vec![(root, None)], 0);
        while let Some((node, opened)) = stack.pop() {
            match (opened, block(node)) {
                (Some(start), Some(own)) => self.subtrees[own] = start..next,
                (Some(_), None) => {}
                (None, _) => {
                    stack.push((node, Some(next)));
                    stack.extend(children[node.index()].iter().map(|&child| (child, None)));
                    next += 1;
                }
            }
        }
    }

    fn holds(&self, ancestor: BlockId, block: BlockId) -> bool {
        let own = &self.subtrees[block];
        !own.is_empty() && self.subtrees[ancestor].contains(&own.start)
    }
}
