//! What some registers of a function have an influence on, through data and through control.
//!
//! A result is influenced by its operands and its guard. Where lanes that an influenced branch sent
//! different ways rejoin, so is each register that was written on the way and is still needed
//! (Coutinho et al., PACT 2011).

use super::divergence::{outcomes, region};
use super::{Dataflow, Structure};
use crate::cfg::{BlockId, InstructionId, Opcode, Operand, Register};
use crate::units::Span;
use index_vec::{IndexVec, index_vec};
use itertools::Itertools;
use rustc_hash::{FxHashMap, FxHashSet};

/// The registers and branches that some sources reach.
pub struct Influence {
    /// Whether they reach each register that was followed.
    pub registers: IndexVec<Register, bool>,
    /// The blocks whose branch they reach.
    pub branches: FxHashSet<BlockId>,
}

impl Influence {
    /// Follows only the registers that some branch depends on.
    pub fn on_branches(structure: &Structure, flow: &Dataflow<'_>, is_source: impl Fn(Register) -> bool) -> Self {
        let branches = branches(structure, flow);
        follow(structure, flow, &branches, deciding_registers(flow, branches.keys().copied()), is_source, &[])
    }

    /// Follows all registers.
    pub fn on_everything(structure: &Structure, flow: &Dataflow<'_>, is_source: impl Fn(Register) -> bool) -> Self {
        follow(structure, flow, &branches(structure, flow), index_vec![true; flow.writers.len()], is_source, &[])
    }

    /// Follows all registers from what lanes bring along when they rejoin after some branches.
    pub fn of_splits(structure: &Structure, flow: &Dataflow<'_>, splits: &[BlockId]) -> Self {
        follow(structure, flow, &branches(structure, flow), index_vec![true; flow.writers.len()], |_| false, splits)
    }
}

/// The blocks for which `branches` have a say in which lanes run them.
pub fn controlled_blocks(structure: &Structure, branches: &FxHashSet<BlockId>) -> FxHashSet<BlockId> {
    let mut seen = index_vec![None; if branches.is_empty() { 0 } else { structure.program.blocks.len() }];
    let by_rejoin = branches.iter().map(|&branch| (structure.dominators.rejoin(branch), branch)).sorted_unstable();
    by_rejoin
        .flat_map(|(rejoin, branch)| region(&structure.program, structure.sides(branch).to_vec(), rejoin, &mut seen))
        .collect()
}

/// The blocks with more than one way on, by their last instruction.
fn branches(structure: &Structure, flow: &Dataflow<'_>) -> FxHashMap<InstructionId, BlockId> {
    let program = &structure.program;
    let blocks = program.functions[flow.function].blocks.iter();
    let branches =
        blocks.filter(|&block| structure.dominators.is_reachable(block) && outcomes(program, block).count() > 1);
    branches.map(|block| (program.blocks[block].instructions.last(), block)).collect()
}

fn follow(
    structure: &Structure,
    flow: &Dataflow<'_>,
    branches: &FxHashMap<InstructionId, BlockId>,
    asked: IndexVec<Register, bool>,
    source: impl Fn(Register) -> bool,
    splits: &[BlockId],
) -> Influence {
    let mut search = Search {
        structure,
        flow,
        undecided: asked.clone(),
        work: Vec::new(),
        branches: FxHashSet::default(),
        visited: FxHashSet::default(),
        live: FxHashMap::default(),
    };
    for register in flow.writers.indices() {
        if search.undecided[register] && (!flow.complete || source(register)) {
            search.reach(register);
        }
    }
    for (_, &block) in branches.iter().filter(|&(&last, _)| flow[last].reads().next().is_none()) {
        search.split(block);
    }
    splits.iter().for_each(|&block| search.split(block));
    while let Some(register) = search.work.pop() {
        for reader in
            flow.readers[register].iter().filter(|&&reader| !reads_a_constant(structure, flow, reader, register))
        {
            flow[*reader].writes().for_each(|written| search.reach(written));
            if let Some(&block) = branches.get(reader) {
                search.split(block);
            }
        }
    }
    let registers = asked.into_iter().zip(search.undecided).map(|(is_asked, is_undecided)| is_asked && !is_undecided);
    Influence { registers: registers.collect(), branches: search.branches }
}

/// Whether a register was set to a constant just before its reader, on the only way there. The compiler
/// often starts a counter as a copy of another register's first value, whatever that one goes on to hold.
fn reads_a_constant(structure: &Structure, flow: &Dataflow<'_>, reader: InstructionId, register: Register) -> bool {
    let (program, block) = (&structure.program, structure.program.block_of(reader));
    let is_entry = program.functions[flow.function].blocks.start == block;
    let before = structure.predecessors[block].iter().exactly_one().ok().filter(|_| !is_entry);
    let own = Span { start: program.blocks[block].instructions.start, end: reader };
    let mut spans = std::iter::once(own).chain(before.map(|&block| program.blocks[block].instructions));
    let writer = spans.find_map(|span| flow.last_write(register, span)).filter(|_| flow.complete);
    writer.map(|id| &flow[id]).is_some_and(|writer| {
        writer.opcode == Opcode::Mov && writer.guard.is_none() && matches!(writer.sources(), [Operand::Constant(_)])
    })
}

/// The registers that some branch depends on. No other needs an answer.
fn deciding_registers(flow: &Dataflow<'_>, branches: impl Iterator<Item = InstructionId>) -> IndexVec<Register, bool> {
    let mut deciding = index_vec![false; flow.writers.len()];
    let mut work: Vec<_> = branches.collect();
    while let Some(instruction) = work.pop() {
        for register in flow[instruction].reads() {
            if !std::mem::replace(&mut deciding[register], true) {
                work.extend(&flow.writers[register]);
            }
        }
    }
    deciding
}

struct Search<'a> {
    structure: &'a Structure,
    flow: &'a Dataflow<'a>,
    /// Registers that are asked about and have not been reached yet.
    undecided: IndexVec<Register, bool>,
    work: Vec<Register>,
    branches: FxHashSet<BlockId>,
    /// Pairs of a place where lanes rejoin and a block that they may run apart on the way to it.
    visited: FxHashSet<(BlockId, BlockId)>,
    live: FxHashMap<Register, FxHashSet<BlockId>>,
}

impl Search<'_> {
    fn reach(&mut self, register: Register) {
        if std::mem::take(&mut self.undecided[register]) {
            self.work.push(register);
        }
    }

    fn split(&mut self, branch: BlockId) {
        let (structure, flow) = (self.structure, self.flow);
        let Some(rejoin) = self.branches.insert(branch).then(|| structure.dominators.ipdom(branch)).flatten() else {
            return;
        };
        let mut stack = structure.program.blocks[branch].successors.to_vec();
        while let Some(block) = stack.pop() {
            if block == rejoin || !self.visited.insert((rejoin, block)) {
                continue;
            }
            stack.extend(&structure.program.blocks[block].successors);
            for register in structure.program.blocks[block].instructions.iter().flat_map(|id| flow[id].writes()) {
                if self.undecided[register]
                    && self.live.entry(register).or_insert_with(|| live_in(structure, flow, register)).contains(&rejoin)
                {
                    self.reach(register);
                }
            }
        }
    }
}

/// The blocks at whose start a register's value may still be read.
fn live_in(structure: &Structure, flow: &Dataflow<'_>, register: Register) -> FxHashSet<BlockId> {
    let program = &structure.program;
    let overwritten = |span| flow.last_write(register, span).is_some_and(|writer| flow[writer].guard.is_none());
    let exposed = |&reader: &InstructionId| {
        let block = program.block_of(reader);
        (!overwritten(Span { start: program.blocks[block].instructions.start, end: reader })).then_some(block)
    };
    let mut stack: Vec<_> = flow.readers[register].iter().filter_map(exposed).collect();
    let mut live = FxHashSet::default();
    while let Some(block) = stack.pop() {
        if live.insert(block) {
            stack.extend(
                structure.predecessors[block]
                    .iter()
                    .filter(|&&before| !overwritten(program.blocks[before].instructions)),
            );
        }
    }
    live
}
