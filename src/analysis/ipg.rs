//! The instrumentation-point graph.
//!
//! An ipoint stands at each block's first instruction and after each call, and owns the
//! instructions up to the next one. One more marks a warp's last issue; it is `None` in an
//! [`Edge`]. Edges are not stored: [`Structure::step`] derives them from the CFG, the junctions and
//! the warp's call stack.

use super::divergence::{outcomes, sides};
use super::{Junction, Rejoin, Structure};
use crate::cfg::{BlockId, Callee, FunctionId, FunctionKind, Instruction, InstructionId, Opcode, Program};
use crate::units::{Pc, Span, id};
use index_vec::IndexVec;
use serde::Serialize;
use smallvec::SmallVec;

id! {
    /// An ipoint of an [`Ipg`].
    IpointId
}

/// One ipoint.
#[derive(Debug)]
pub struct Ipoint {
    /// The block that holds it.
    pub block: BlockId,
    /// The instructions from here to the next ipoint.
    pub instructions: Span<InstructionId>,
}

/// The ipoints of every function, by ascending PC.
#[derive(Debug)]
pub struct Ipg {
    /// All ipoints.
    pub ipoints: IndexVec<IpointId, Ipoint>,
    /// The ipoints in each block.
    pub of_block: IndexVec<BlockId, Span<IpointId>>,
    /// The instructions at which a warp waits for the others of its thread block, ascending.
    pub barriers: Vec<InstructionId>,
}

/// Why one ipoint can follow another.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, schemars::JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum EdgeKind {
    /// A thread takes it.
    Flow,
    /// Only a warp takes it, from the end of one side of a split to the start of another.
    Divergence,
    /// It enters a device function.
    Call,
    /// It leaves a device function.
    Return,
    /// It leads to the warp's last issue.
    End,
}

/// An edge of the IPG.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Edge {
    /// Where it starts.
    pub from: IpointId,
    /// Where it ends: `None` is the warp's last issue.
    pub to: Option<IpointId>,
    /// Why it exists.
    pub kind: EdgeKind,
}

/// What a step along an edge does.
#[derive(Clone, Copy, Debug)]
pub struct Move {
    /// The edge's kind.
    pub kind: EdgeKind,
    /// How many calls it returns from.
    pub returns: usize,
    /// The block that the lanes which now run were in last. `None` at a function's entry.
    pub lanes_from: Option<BlockId>,
}

impl Ipg {
    pub(super) fn new(program: &Program) -> Self {
        let is_barrier = |&id: &InstructionId| program.instructions[id].operation.is_barrier();
        let barriers = program.instructions.indices().filter(is_barrier).collect();
        let mut ipg = Self { ipoints: IndexVec::new(), of_block: IndexVec::new(), barriers };
        for (block, contents) in program.blocks.iter_enumerated() {
            let (first, mut start) = (ipg.ipoints.next_idx(), contents.instructions.start);
            for instruction in contents.instructions.iter() {
                let end = instruction + 1;
                if program.instructions[instruction].callee.is_some() || end == contents.instructions.end {
                    ipg.ipoints.push(Ipoint { block, instructions: Span { start, end } });
                    start = end;
                }
            }
            ipg.of_block.push(Span { start: first, end: ipg.ipoints.next_idx() });
        }
        ipg
    }

    /// The ipoint at an instruction, if one stands there.
    pub fn at(&self, instruction: InstructionId) -> Option<IpointId> {
        self.ipoints.binary_search_by_key(&instruction, |ipoint| ipoint.instructions.start).ok()
    }

    /// The next ipoint of the same block.
    pub fn next_in_block(&self, ipoint: IpointId) -> Option<IpointId> {
        Some(ipoint + 1).filter(|&next| next < self.of_block[self.ipoints[ipoint].block].end)
    }

    /// The block that an ipoint starts, if it starts one.
    pub fn leads(&self, ipoint: IpointId) -> Option<BlockId> {
        Some(self.ipoints[ipoint].block).filter(|&block| self.of_block[block].start == ipoint)
    }
}

impl Structure {
    /// An ipoint's PC.
    pub fn pc(&self, ipoint: IpointId) -> Pc {
        self.program.instructions[self.ipg.ipoints[ipoint].instructions.start].pc
    }

    /// The function that holds an ipoint.
    pub fn function_of(&self, ipoint: IpointId) -> FunctionId {
        self.program.blocks[self.ipg.ipoints[ipoint].block].function
    }

    /// The ipoint at a function's first instruction.
    pub fn entry(&self, function: FunctionId) -> IpointId {
        self.ipg.of_block[self.program.functions[function].blocks.start].start
    }

    /// The last instruction that an ipoint owns.
    pub fn last_instruction(&self, ipoint: IpointId) -> &Instruction {
        &self.program.instructions[self.ipg.ipoints[ipoint].instructions.last()]
    }

    /// The successors of a block that run before its lanes rejoin.
    pub fn sides(&self, block: BlockId) -> SmallVec<[BlockId; 2]> {
        sides(&self.program, &self.dominators, block)
    }

    /// Whether a warp may be finished after the last instruction of `ipoint`, inside `calls`.
    pub fn may_end(&self, ipoint: IpointId, calls: &[IpointId]) -> bool {
        let exits =
            self.ipg.next_in_block(ipoint).is_none() && self.program.blocks[self.ipg.ipoints[ipoint].block].exits;
        exits && (calls.is_empty() || self.last_instruction(ipoint).operation.opcode == Opcode::Exit)
    }

    /// How a warp gets from `from` to `to`, if it can. `calls` are the ipoints whose calls are in
    /// progress, outermost first.
    pub fn step(&self, from: IpointId, calls: &[IpointId], to: IpointId) -> Option<Move> {
        let last = self.last_instruction(from);
        if let Some(callee) = last.callee {
            let function = self.function_of(to);
            let is_callee = match callee {
                Callee::Known(known) => known == function,
                Callee::Hidden | Callee::Indirect => {
                    let kernel = self.function_of(calls.first().copied().unwrap_or(from));
                    function != kernel && self.program.functions[function].kind != FunctionKind::Kernel
                }
            };
            if is_callee && to == self.entry(function) {
                return Some(Move { kind: EdgeKind::Call, returns: 0, lanes_from: None });
            }
            // A hidden callee may be part of the runtime, which issues nothing.
            if callee != Callee::Hidden && last.operation.guard.is_none() {
                return None;
            }
        }
        let ends_threads = !calls.is_empty() && last.operation.opcode == Opcode::Exit;
        for (returns, &at) in std::iter::once(&from).chain(calls.iter().rev()).enumerate() {
            let block = self.ipg.ipoints[at].block;
            let found = self
                .step_within(at, to)
                .or_else(|| (ends_threads && returns > 0).then(|| self.survivors(block, to))?);
            if let Some((kind, lanes_from)) = found {
                let kind = if returns > 0 && kind == EdgeKind::Flow { EdgeKind::Return } else { kind };
                return Some(Move { kind, returns, lanes_from: Some(lanes_from) });
            }
            if !ends_threads && !self.may_end(at, &[]) {
                break;
            }
        }
        None
    }

    fn junctions_after(&self, block: BlockId) -> impl Iterator<Item = &Junction> {
        let function = self.program.blocks[block].function;
        let junctions =
            outcomes(&self.program, block).filter_map(move |rejoin| self.divergence.junction(function, rejoin));
        junctions.filter(move |junction| junction.arrivals.binary_search(&block).is_ok())
    }

    /// The divergence edges from a block: each side that the warp can switch to, with its branch.
    pub fn switches_from(&self, block: BlockId) -> impl Iterator<Item = (BlockId, BlockId)> {
        self.junctions_after(block).flat_map(|junction| junction.waiting.iter().copied())
    }

    /// Whether some divergence edge of a function is also a CFG edge, so that a trace cannot tell them apart.
    pub fn may_hide_switches(&self, function: FunctionId) -> bool {
        self.divergence.junctions(function).any(|(_, junction)| {
            junction
                .arrivals
                .iter()
                .flat_map(|&block| &self.program.blocks[block].successors)
                .any(|&next| junction.branch_of(next).is_some())
        })
    }

    /// The step inside one function, and the block that the lanes come from.
    fn step_within(&self, from: IpointId, to: IpointId) -> Option<(EdgeKind, BlockId)> {
        let block = self.ipg.ipoints[from].block;
        if let Some(next) = self.ipg.next_in_block(from) {
            return (next == to).then_some((EdgeKind::Flow, block));
        }
        let target = self.ipg.leads(to)?;
        if self.program.blocks[block].successors.binary_search(&target).is_ok() {
            return Some((EdgeKind::Flow, block));
        }
        let branch = self.junctions_after(block).find_map(|junction| junction.branch_of(target))?;
        Some((EdgeKind::Divergence, branch))
    }

    /// When all running lanes end inside a call made in `block`, the warp goes on with lanes that
    /// wait at one of the block's post-dominators, or for one.
    fn survivors(&self, block: BlockId, to: IpointId) -> Option<(EdgeKind, BlockId)> {
        let (function, target) = (self.program.blocks[block].function, self.ipg.leads(to)?);
        let later = std::iter::successors(self.dominators.ipdom(block), |&block| self.dominators.ipdom(block));
        let mut places = later.map(Rejoin::Block).chain([Rejoin::Exit]);
        let from = places.find_map(|rejoin| match rejoin == Rejoin::Block(target) {
            true => Some(block),
            false => self.divergence.junction(function, rejoin)?.branch_of(target),
        })?;
        Some((EdgeKind::Divergence, from))
    }
}
