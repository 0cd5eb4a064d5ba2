//! Dominator and post-dominator trees, by Lengauer and Tarjan's simple algorithm (TOPLAS 1979).
//! The iterative one in petgraph takes quadratic time on long ladders of exits or back edges.
//!
//! Post-dominators are the dominators of the reversed graph, rooted at the virtual exit. Each tree
//! is numbered in preorder, so that asking whether one block dominates another is two comparisons.

use crate::cfg::{BlockId, Function, Program};
use index_vec::{IndexVec, index_vec};
use petgraph::Direction;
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

    /// Each block after all that it dominates. Blocks of different functions mix.
    pub(super) fn bottom_up(&self) -> Vec<BlockId> {
        let mut blocks: Vec<_> = self.forward.subtrees.indices().collect();
        blocks.sort_unstable_by_key(|&block| std::cmp::Reverse(self.forward.subtrees[block].start));
        blocks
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
        let dominators = immediate_dominators(graph, root);
        let mut children = vec![Vec::new(); graph.node_count()];
        for node in graph.node_indices() {
            if let (Some(own), Some(parent)) = (block(node), dominators[node.index()]) {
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

/// The immediate dominator of each node that `root` reaches, other than itself.
fn immediate_dominators(graph: &DiGraph<(), ()>, root: NodeIndex) -> Vec<Option<NodeIndex>> {
    // From here on a node is its number in a depth-first search.
    let (mut numbers, mut nodes, mut parents) = (vec![None; graph.node_count()], Vec::new(), Vec::new());
    let mut stack = vec![(root, 0)];
    while let Some((node, parent)) = stack.pop() {
        if numbers[node.index()].is_none() {
            numbers[node.index()] = Some(nodes.len());
            stack.extend(graph.neighbors(node).map(|next| (next, nodes.len())));
            nodes.push(node);
            parents.push(parent);
        }
    }
    let own: Vec<usize> = (0..nodes.len()).collect();
    let mut forest = Forest { semi: own.clone(), best: own, ancestors: vec![None; nodes.len()], path: Vec::new() };
    let (mut idoms, mut waiting) = (vec![0; nodes.len()], vec![Vec::new(); nodes.len()]);
    for node in (1..nodes.len()).rev() {
        for before in
            graph.neighbors_directed(nodes[node], Direction::Incoming).filter_map(|before| numbers[before.index()])
        {
            let lowest = forest.lowest(before);
            forest.semi[node] = forest.semi[node].min(forest.semi[lowest]);
        }
        waiting[forest.semi[node]].push(node);
        forest.ancestors[node] = Some(parents[node]);
        for other in std::mem::take(&mut waiting[parents[node]]) {
            let lowest = forest.lowest(other);
            idoms[other] = if forest.semi[lowest] < forest.semi[other] { lowest } else { parents[node] };
        }
    }
    let mut found = vec![None; graph.node_count()];
    for node in 1..nodes.len() {
        if idoms[node] != forest.semi[node] {
            idoms[node] = idoms[idoms[node]];
        }
        found[nodes[node].index()] = Some(nodes[idoms[node]]);
    }
    found
}

/// The part of the search tree that has been processed, with compressed paths.
struct Forest {
    semi: Vec<usize>,
    best: Vec<usize>,
    ancestors: Vec<Option<usize>>,
    path: Vec<(usize, usize)>,
}

impl Forest {
    /// The node with the lowest semi-dominator from `node` up to, and without, its tree's root.
    fn lowest(&mut self, node: usize) -> usize {
        let mut at = node;
        while let Some(above) = self.ancestors[at].filter(|&above| self.ancestors[above].is_some()) {
            self.path.push((at, above));
            at = above;
        }
        while let Some((at, above)) = self.path.pop() {
            if self.semi[self.best[above]] < self.semi[self.best[at]] {
                self.best[at] = self.best[above];
            }
            self.ancestors[at] = self.ancestors[above];
        }
        self.best[node]
    }
}
