//! What the page shows beyond the report: code, graphs and source text.
//!
//! Functions, blocks, instructions and source lines are each one list, and refer to each other by
//! position. `web/src/types.d.ts` describes the same layout for the script.

use super::sources::{Finder, Text};
use crate::analysis::Structure;
use crate::bound::{Bounds, Evidence};
use crate::cfg::{BlockId, FunctionId, SourceLine};
use crate::report::Report;
use crate::report::lines::instruction_costs;
use crate::udraw::{Graph, Role, SeenCalls, Stroke, draw};
use crate::units::{Cycles, Pc};
use itertools::Itertools;
use rayon::prelude::*;
use rustc_hash::FxHashSet;
use serde::Serialize;
use std::collections::BTreeMap;

#[derive(Serialize)]
pub struct Page<'a> {
    report: &'a Report,
    /// The functions that the report's kernels can run.
    functions: Vec<Function<'a>>,
    files: Vec<File<'a>>,
    /// Each source line's file and number.
    lines: Vec<(usize, u32)>,
    /// For each kernel, the instructions of its worst path with their times.
    costs: Vec<Vec<(Pc, Cycles)>>,
}

#[derive(Serialize)]
struct Function<'a> {
    name: &'a str,
    title: String,
    blocks: Vec<Block<'a>>,
    graphs: BTreeMap<&'static str, Vec<Node>>,
}

#[derive(Serialize)]
struct Block<'a> {
    line: Option<usize>,
    /// The header of the innermost loop around it.
    within: Option<Pc>,
    /// Each instruction's PC, text and source lines, innermost first.
    code: Vec<(Pc, &'a str, Vec<usize>)>,
}

/// A role, a block by its position in the function, a label, and edges. The script writes a
/// block's label itself.
#[derive(Serialize)]
struct Node(Role, Option<usize>, String, Vec<(usize, Stroke)>);

#[derive(Serialize)]
struct File<'a> {
    path: &'a str,
    #[serde(flatten)]
    text: Text,
}

impl<'a> Page<'a> {
    pub fn new(report: &'a Report, evidence: Evidence<'a>, bounds: &Bounds, finder: &mut Finder<'_>) -> Self {
        let (structure, program) = (evidence.structure, &evidence.structure.program);
        let names: FxHashSet<&String> = report.kernels.iter().flat_map(|kernel| &kernel.functions).collect();
        let shown = program.functions.indices().filter(|&id| names.contains(&program.functions[id].name)).collect_vec();
        let instructions = shown.iter().flat_map(|&id| program.instructions_of(id).iter());
        let chains = instructions.filter_map(|id| program.instructions[id].source.as_deref());
        let lines = chains.flatten().dedup().sorted_unstable().dedup().collect_vec();
        let by_file = lines.chunk_by(|a, b| a.file == b.file).collect_vec();

        let calls = SeenCalls::new(structure, evidence.profile);
        let file = |lines: &&[&'a SourceLine]| {
            let last = lines[lines.len() - 1];
            File { path: &last.file, text: finder.read(&last.file, last.line) }
        };
        let costs = bounds.iter().map(|(_, bound)| {
            let worst = bound.iter().filter_map(|bound| bound.worst.as_ref());
            let costs = worst.flat_map(|worst| instruction_costs(evidence, worst));
            costs.map(|(id, cycles)| (program.instructions[id].pc, cycles)).collect()
        });
        Self {
            report,
            functions: shown.par_iter().map(|&id| Function::new(structure, &calls, &lines, id)).collect(),
            files: by_file.iter().map(file).collect(),
            lines: (by_file.iter().enumerate())
                .flat_map(|(file, lines)| lines.iter().map(move |own| (file, own.line)))
                .collect(),
            costs: costs.collect(),
        }
    }
}

impl<'a> Function<'a> {
    fn new(structure: &'a Structure, calls: &SeenCalls, lines: &[&SourceLine], id: FunctionId) -> Self {
        let Structure { program, loops, .. } = structure;
        let own = &program.functions[id];
        let position = |line: &SourceLine| lines.binary_search(&line).ok();
        let block = |block: BlockId| Block {
            line: program.source_of(block).and_then(position),
            within: loops.innermost(block).map(|id| program.block_pc(loops.all[id].header)),
            code: (program.code(block).iter())
                .map(|own| {
                    let chain = own.source.as_deref().unwrap_or_default();
                    (own.pc, &*own.text, chain.iter().filter_map(position).collect())
                })
                .collect(),
        };
        let graph = |graph: Graph| {
            let nodes = draw(structure, calls, id, graph).nodes.into_iter().map(|node| {
                let label = if node.role == Role::Block { String::new() } else { node.label };
                Node(node.role, node.block.map(|block| block.index() - own.blocks.start.index()), label, node.edges)
            });
            (graph.name(), nodes.collect())
        };
        Self {
            name: &own.name,
            title: own.plain_name(),
            blocks: own.blocks.iter().map(block).collect(),
            graphs: Graph::ALL.into_par_iter().map(graph).collect(),
        }
    }
}
