//! What each of the six graphs shows.

use super::{Drawing, Graph, Node, Role, Stroke};
use crate::analysis::{EdgeKind, IpointId, Structure};
use crate::cfg::{BlockId, Callee, FunctionId, InstructionId};
use crate::profile::Profile;
use crate::units::Span;
use itertools::Itertools;
use std::collections::{BTreeMap, BTreeSet};

/// The callees that traces have shown, for calls whose callee a dump hides.
#[derive(Debug, Default)]
pub struct SeenCalls(BTreeMap<IpointId, BTreeSet<FunctionId>>);

impl SeenCalls {
    /// The calls in a profile.
    pub fn new(structure: &Structure, profile: &Profile) -> Self {
        let mut calls = Self::default();
        for edge in
            profile.shapes.values().flat_map(|timings| timings.edges.keys()).filter(|edge| edge.kind == EdgeKind::Call)
        {
            calls.0.entry(edge.from).or_default().extend(edge.to.map(|to| structure.function_of(to)));
        }
        calls
    }
}

/// Describes one graph of one function.
pub fn draw(structure: &Structure, calls: &SeenCalls, function: FunctionId, graph: Graph) -> Drawing {
    let own = &structure.program.functions[function];
    let mut artist = Artist { structure, calls, function, blocks: own.blocks, nodes: Vec::new() };
    match graph {
        Graph::Cfg => artist.cfg(),
        Graph::Pre => artist.dominator_tree(),
        Graph::Post => artist.post_dominator_tree(),
        Graph::Icfg => artist.icfg(),
        Graph::Lnt => artist.loop_tree(),
        Graph::Ipg => artist.ipg(),
    }
    Drawing { title: format!("{}.{}", own.name, graph.name()), nodes: artist.nodes }
}

struct Artist<'a> {
    structure: &'a Structure,
    calls: &'a SeenCalls,
    function: FunctionId,
    blocks: Span<BlockId>,
    nodes: Vec<Node>,
}

impl Artist<'_> {
    fn node(&mut self, role: Role, block: Option<BlockId>, label: String, tooltip: String) -> usize {
        self.nodes.push(Node { role, block, label, tooltip, edges: Vec::new() });
        self.nodes.len() - 1
    }

    fn edge(&mut self, from: usize, to: usize, stroke: Stroke) {
        self.nodes[from].edges.push((to, stroke));
    }

    fn listing(&self, instructions: Span<InstructionId>) -> String {
        instructions
            .iter()
            .map(|id| &self.structure.program.instructions[id])
            .format_with("\n", |own, put| put(&format_args!("{} {}", own.pc, own.text)))
            .to_string()
    }

    /// A block's node, if [`Self::add_blocks`] came first.
    fn of(&self, block: BlockId) -> usize {
        block.index() - self.blocks.start.index()
    }

    fn add_blocks(&mut self) {
        let program = &self.structure.program;
        for block in self.blocks.iter() {
            let source = program.source_of(block).map_or(String::new(), |line| format!("\n{line}"));
            let label = format!("bb {}\n{}{source}", self.of(block), program.block_pc(block));
            self.node(Role::Block, Some(block), label, self.listing(program.blocks[block].instructions));
        }
    }

    fn add_exit(&mut self) -> usize {
        self.node(Role::Outside, None, "exit".into(), "The virtual exit".into())
    }

    /// Adds the function's ipoints and its end, and returns the node of each.
    fn add_ipoints(&mut self) -> (impl Fn(IpointId) -> usize + use<>, usize) {
        let (ipg, first_node) = (&self.structure.ipg, self.nodes.len());
        let ipoints = Span { start: ipg.of_block[self.blocks.start].start, end: ipg.of_block[self.blocks.last()].end };
        for ipoint in ipoints.iter() {
            let own = &ipg.ipoints[ipoint];
            self.node(
                Role::Ipoint,
                Some(own.block),
                self.structure.pc(ipoint).to_string(),
                self.listing(own.instructions),
            );
        }
        let end =
            self.node(Role::Ipoint, None, "end".into(), "The warp's last issue, or the return to the caller".into());
        (move |ipoint: IpointId| first_node + ipoint.index() - ipoints.start.index(), end)
    }

    /// Draws a block's control flow from node `from`.
    fn flow(&mut self, block: BlockId, from: usize, node_of: impl Fn(&Self, BlockId) -> usize, exit: usize) {
        let Structure { program, loops, .. } = self.structure;
        for &next in &program.blocks[block].successors {
            self.edge(
                from,
                node_of(self, next),
                if loops.is_back_edge(block, next) { Stroke::Back } else { Stroke::Plain },
            );
        }
        if program.blocks[block].exits {
            self.edge(from, exit, Stroke::Plain);
        }
    }

    fn cfg(&mut self) {
        self.add_blocks();
        let exit = self.add_exit();
        self.blocks.iter().for_each(|block| self.flow(block, self.of(block), Self::of, exit));
    }

    fn dominator_tree(&mut self) {
        self.add_blocks();
        for block in self.blocks.iter() {
            self.structure
                .dominators
                .idom(block)
                .into_iter()
                .for_each(|parent| self.edge(self.of(parent), self.of(block), Stroke::Plain));
        }
    }

    fn post_dominator_tree(&mut self) {
        self.add_blocks();
        let (exit, dominators) = (self.add_exit(), &self.structure.dominators);
        for block in self.blocks.iter().filter(|&block| dominators.can_exit(block)) {
            self.edge(dominators.ipdom(block).map_or(exit, |parent| self.of(parent)), self.of(block), Stroke::Plain);
        }
    }

    fn loop_tree(&mut self) {
        self.add_blocks();
        let Structure { program, loops, .. } = self.structure;
        let root =
            self.node(Role::Outside, None, program.functions[self.function].plain_name(), "Outside all loops".into());
        let mut nodes = BTreeMap::new();
        for block in loops.order(self.blocks) {
            if let Some(id) = loops.headed_by(block) {
                let own = &loops.all[id];
                let label =
                    format!("{}loop\n{}", if own.irreducible { "irreducible\n" } else { "" }, program.block_pc(block));
                let exits = format!("Exits: {}", own.exits.iter().map(|&exit| program.block_pc(exit)).format(", "));
                let node = self.node(Role::Loop, Some(block), label, exits);
                self.edge(own.parent.map_or(root, |parent| nodes[&parent]), node, Stroke::Plain);
                nodes.insert(id, node);
            }
            self.edge(loops.innermost(block).map_or(root, |id| nodes[&id]), self.of(block), Stroke::Plain);
        }
    }

    fn icfg(&mut self) {
        self.add_blocks();
        let (node_of, end) = self.add_ipoints();
        let ipg = &self.structure.ipg;
        for block in self.blocks.iter() {
            let ipoints = ipg.of_block[block];
            self.edge(node_of(ipoints.start), self.of(block), Stroke::Plain);
            let mut from = self.of(block);
            for ipoint in ipoints.iter() {
                from = self.through_call(ipoint, from);
                if let Some(next) = ipg.next_in_block(ipoint) {
                    self.edge(from, node_of(next), Stroke::Call);
                    from = node_of(next);
                }
            }
            self.flow(block, from, |_, next| node_of(ipg.of_block[next].start), end);
        }
    }

    fn ipg(&mut self) {
        let (node_of, end) = self.add_ipoints();
        let ipg = &self.structure.ipg;
        let first = |block: BlockId| node_of(ipg.of_block[block].start);
        let mut lasts = Vec::new();
        for block in self.blocks.iter() {
            for ipoint in ipg.of_block[block].iter() {
                let from = self.through_call(ipoint, node_of(ipoint));
                match ipg.next_in_block(ipoint) {
                    Some(next) => self.edge(from, node_of(next), Stroke::Call),
                    None => lasts.push(from),
                }
            }
            self.flow(block, lasts[self.of(block)], |_, next| first(next), end);
        }
        for (_, junction) in self.structure.divergence.junctions(self.function) {
            let arrivals = junction.arrivals.iter().map(|&block| lasts[self.of(block)]).collect_vec();
            let sides = junction.waiting.iter().map(|&(side, _)| first(side)).dedup().collect_vec();
            if arrivals.len() * sides.len() <= arrivals.len() + sides.len() {
                arrivals
                    .iter()
                    .cartesian_product(&sides)
                    .for_each(|(&from, &to)| self.edge(from, to, Stroke::Divergence));
            } else {
                let node = self.node(
                    Role::Junction,
                    None,
                    "switch".into(),
                    "Any side that ends here can be followed by any side that waits".into(),
                );
                arrivals.into_iter().for_each(|from| self.edge(from, node, Stroke::Divergence));
                sides.into_iter().for_each(|to| self.edge(node, to, Stroke::Divergence));
            }
        }
    }

    /// Draws the call that ends an ipoint, if one does. Returns the node where control goes on.
    fn through_call(&mut self, ipoint: IpointId, from: usize) -> usize {
        let (call, functions) = (self.structure.last_instruction(ipoint), &self.structure.program.functions);
        let label = match (call.callee, self.calls.0.get(&ipoint)) {
            (None, _) => return from,
            (Some(Callee::Known(callee)), _) => functions[callee].plain_name(),
            (Some(_), Some(seen)) => seen.iter().map(|&callee| functions[callee].plain_name()).join("\n"),
            (Some(Callee::Hidden), None) => "unknown callee".into(),
            (Some(Callee::Indirect), None) => "indirect call".into(),
        };
        let node = self.node(Role::Outside, None, label, format!("{} {}", call.pc, call.text));
        self.edge(from, node, Stroke::Call);
        node
    }
}
