//! The part of a report that describes the program.

use super::{BlockReport, FunctionReport, LoopReport};
use crate::analysis::{LoopId, Structure};
use crate::cfg::{BlockId, Callee, FunctionId, Instruction, Opcode, Program};
use crate::profile::Profile;
use index_vec::{IndexVec, index_vec};
use petgraph::graph::DiGraph;

/// A block's source line.
pub fn block_source(program: &Program, block: BlockId) -> Option<String> {
    program.source_of(block).map(ToString::to_string)
}

/// The source line of a loop's test, which is also how a flow fact names the loop.
pub fn loop_source(structure: &Structure, id: LoopId) -> Option<String> {
    let (program, own) = (&structure.program, &structure.loops.all[id]);
    let tests = structure.loops.own_exits(id);
    let first = tests.filter_map(|exit| program.terminator(exit).source.as_ref()?.first()).min();
    first.map(ToString::to_string).or_else(|| block_source(program, own.header))
}

fn code_hash(program: &Program, block: BlockId) -> String {
    super::hash(program.code(block).iter().flat_map(Instruction::outline))[..16].into()
}

pub fn describe(structure: &Structure, profile: &Profile) -> Vec<FunctionReport> {
    let Structure { program, dominators, loops, .. } = structure;
    let (covered, recursive) = (profile.covered_blocks(structure), recursive(program));
    let pc = |block| program.block_pc(block);
    let block = |id: BlockId| BlockReport {
        pc: pc(id),
        successors: program.blocks[id].successors.iter().copied().map(pc).collect(),
        idom: dominators.idom(id).map(pc),
        ipdom: dominators.ipdom(id).map(pc),
        covered: covered[id],
        source: block_source(program, id),
    };
    let one_loop = |id: LoopId| LoopReport {
        header: pc(loops.all[id].header),
        parent: loops.all[id].parent.map(|parent| pc(loops.all[parent].header)),
        exits: loops.all[id].exits.iter().copied().map(pc).collect(),
        irreducible: loops.all[id].irreducible,
        source: loop_source(structure, id),
    };
    let function = |id: FunctionId| {
        let own = &program.functions[id];
        FunctionReport {
            name: own.name.clone(),
            demangled: own.signature(),
            blocks: own.blocks.iter().map(block).collect(),
            block_hashes: own.blocks.iter().map(|block| code_hash(program, block)).collect(),
            loops: loops.order(own.blocks).filter_map(|block| loops.headed_by(block)).map(one_loop).collect(),
            notes: notes(program, id, recursive[id]),
        }
    };
    program.functions.indices().map(function).collect()
}

/// The functions that can call themselves.
fn recursive(program: &Program) -> IndexVec<FunctionId, bool> {
    let calls = program
        .functions
        .indices()
        .flat_map(|id| program.known_callees(id).map(move |callee| (id.raw(), callee.raw())));
    let (graph, mut recursive) = (DiGraph::<(), ()>::from_edges(calls), index_vec![false; program.functions.len()]);
    let cycles = petgraph::algo::kosaraju_scc(&graph)
        .into_iter()
        .filter(|nodes| nodes.len() > 1 || graph.contains_edge(nodes[0], nodes[0]));
    cycles.flatten().for_each(|node| recursive[node.index()] = true);
    recursive
}

fn notes(program: &Program, function: FunctionId, is_recursive: bool) -> Vec<String> {
    let instructions = program.instructions_of(function).iter().map(|id| &program.instructions[id]);
    let found = instructions.filter_map(|own| match own.callee {
        Some(Callee::Indirect) => Some(format!("indirect call at PC {}, which prevents a bound", own.pc)),
        _ => (own.operation.opcode == Opcode::Brx).then(|| format!("jump table at PC {}", own.pc)),
    });
    is_recursive.then(|| "recursion, which prevents a bound".to_owned()).into_iter().chain(found).collect()
}
