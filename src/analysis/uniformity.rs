//! Which branches can split a warp.
//!
//! A register is uniform if all lanes that run together hold the same value in it. That is so for
//! values computed from kernel parameters, block indices and constants alone, except where groups
//! that took different paths rejoin: a register written on the way, and still needed there, varies
//! (Coutinho et al., PACT 2011). Everything not proven uniform varies, `bra.uni` included.

use super::divergence::{outcomes, region};
use super::{Dataflow, Structure};
use crate::cfg::{BlockId, InstructionId, Opcode, Operand, Register, Space, Special};
use crate::units::Span;
use index_vec::{IndexVec, index_vec};
use itertools::Itertools;
use rustc_hash::{FxHashMap, FxHashSet};

/// The blocks of a function whose last instruction may send the lanes of a warp different ways.
pub fn divergent_branches(structure: &Structure, flow: &Dataflow<'_>) -> FxHashSet<BlockId> {
    let varies =
        |id: InstructionId| is_loaded(flow, id) || flow[id].inputs().iter().any(|&input| differs_by_lane(input));
    branches_affected_by(structure, flow, |register| {
        flow.is_set_elsewhere(register) || flow.writers[register].iter().any(|&writer| varies(writer))
    })
}

/// The blocks of a kernel whose branch depends on data in memory.
pub fn data_dependent_branches(structure: &Structure, flow: &Dataflow<'_>) -> FxHashSet<BlockId> {
    branches_affected_by(structure, flow, |register| {
        flow.writers[register].iter().any(|&writer| is_loaded(flow, writer))
    })
}

/// The blocks for which such `branches` have a say in which warps run them. The others
/// are run by the same warps for the same parameters, as the body of `if (threadIdx.x == 0)` is.
pub fn data_dependent_blocks(structure: &Structure, branches: &FxHashSet<BlockId>) -> FxHashSet<BlockId> {
    let branches = branches.iter().copied();
    let mut seen = index_vec![None; structure.program.blocks.len()];
    let by_rejoin = branches.map(|branch| (structure.dominators.rejoin(branch), branch)).sorted_unstable();
    by_rejoin
        .flat_map(|(rejoin, branch)| region(&structure.program, structure.sides(branch).to_vec(), rejoin, &mut seen))
        .collect()
}

/// The branches whose outcome depends, through data or control, on a register that is a `source`.
fn branches_affected_by(
    structure: &Structure,
    flow: &Dataflow<'_>,
    source: impl Fn(Register) -> bool,
) -> FxHashSet<BlockId> {
    let program = &structure.program;
    let branches = program.functions[flow.function].blocks.iter();
    let branches =
        branches.filter(|&block| structure.dominators.is_reachable(block) && outcomes(program, block).count() > 1);
    let branches: FxHashMap<InstructionId, BlockId> =
        branches.map(|block| (program.blocks[block].instructions.last(), block)).collect();
    let mut analysis = Uniformity {
        structure,
        flow,
        undecided: deciding_registers(flow, branches.keys().copied()),
        work: Vec::new(),
        divergent: FxHashSet::default(),
        visited: FxHashSet::default(),
        live: FxHashMap::default(),
    };
    for register in flow.writers.indices() {
        if analysis.undecided[register] && (!flow.complete || source(register)) {
            analysis.vary(register);
        }
    }
    for (_, &block) in branches.iter().filter(|&(&last, _)| flow[last].reads().next().is_none()) {
        analysis.split(block);
    }
    while let Some(register) = analysis.work.pop() {
        for reader in &flow.readers[register] {
            flow[*reader].writes().for_each(|written| analysis.vary(written));
            if let Some(&block) = branches.get(reader) {
                analysis.split(block);
            }
        }
    }
    analysis.divergent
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

fn differs_by_lane(operand: Operand) -> bool {
    matches!(operand, Operand::Special(Special::ThreadIndex(_) | Special::Lane))
}

/// Whether lanes with equal operands may still get different results.
fn is_loaded(flow: &Dataflow<'_>, id: InstructionId) -> bool {
    let operation = &flow[id];
    let is_fixed_load =
        flow.loads_kernel_parameter(id) || (operation.opcode, operation.space) == (Opcode::Ld, Some(Space::Const));
    // Each thread has local memory of its own, at an address of its own.
    !(is_fixed_load || operation.opcode.is_pure()) || operation.space == Some(Space::Local)
}

struct Uniformity<'a> {
    structure: &'a Structure,
    flow: &'a Dataflow<'a>,
    /// Registers that decide a branch and are not yet known to vary.
    undecided: IndexVec<Register, bool>,
    work: Vec<Register>,
    divergent: FxHashSet<BlockId>,
    /// Pairs of a place where lanes rejoin and a block that they may run apart on the way to it.
    visited: FxHashSet<(BlockId, BlockId)>,
    live: FxHashMap<Register, FxHashSet<BlockId>>,
}

impl Uniformity<'_> {
    fn vary(&mut self, register: Register) {
        if std::mem::take(&mut self.undecided[register]) {
            self.work.push(register);
        }
    }

    fn split(&mut self, branch: BlockId) {
        let (structure, flow) = (self.structure, self.flow);
        let Some(rejoin) = self.divergent.insert(branch).then(|| structure.dominators.ipdom(branch)).flatten() else {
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
                    self.vary(register);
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
