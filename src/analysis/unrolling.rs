//! The loops that a compiler makes of one source loop whose trip count `n` it does not know.
//!
//! Unrolling by a power of two `u` gives a main loop, each of whose iterations does `u` of the
//! source's, and a remainder that does the other `n & (u - 1)`, before it or after it. The remainder
//! is a loop or straight code. The main loop is skipped if `n - 1 < u - 1` without sign, or for
//! `u = 2` if `n = 1`, and that test together with the mask is what is recognised here. A counter with a
//! stride `s` has `n = d / s + 1` for some distance `d`, and the test is then `d < (u - 1) × s`.

use super::ranges::{IntegerType, shown_by};
use super::{Dataflow, LoopId, Structure};
use crate::cfg::{BlockId, Comparison, FunctionId, InstructionId, Opcode, Operand, Register};
use crate::units::Span;
use itertools::Itertools;
use rustc_hash::FxHashMap;

/// How many blocks may lie between a test and the loop that it guards, and how many dominators of
/// that test are searched for the mask.
const NEARBY: usize = 6;
/// How many additions are followed from a trip count.
const CHAIN: u32 = 6;

/// The main loop that unrolling made.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Unrolled {
    /// How many of the source's iterations one of its own does.
    pub factor: u64,
    /// The block that skips it if there are fewer.
    pub guard: BlockId,
    /// The instruction that works out how many are left over.
    pub mask: InstructionId,
    /// The loop that does the rest, unless that is straight code.
    pub remainder: Option<LoopId>,
}

/// Those of a function's loops that are such main loops.
pub fn main_loops(structure: &Structure, function: FunctionId) -> FxHashMap<LoopId, Unrolled> {
    let flow = Dataflow::new(&structure.program, function, false);
    let loops =
        structure.program.functions[function].blocks.iter().filter_map(|block| structure.loops.headed_by(block));
    loops.filter(|_| flow.complete).filter_map(|id| Some((id, unrolled(structure, &flow, id)?))).collect()
}

fn unrolled(structure: &Structure, flow: &Dataflow<'_>, id: LoopId) -> Option<Unrolled> {
    let code = Code { structure, flow };
    let Entered { guard, at, tested, relation, constant } = code.entered(id)?;
    let is_unsigned = !IntegerType::of(&flow[at])?.signed;
    // Whether the test skips the loop for fewer than `factor` iterations, if `count` is their number.
    let fits = |factor: i128, count: Sum| match (relation.less, relation.equal, relation.greater, constant) {
        (false, true, true, _) if is_unsigned && constant == factor - 1 => {
            count == code.sum(tested, at, CHAIN).plus(&Sum::constant(1), 1)
        }
        (false, true, true, _) if is_unsigned && constant % (factor - 1) == 0 => {
            matches!((count.0, &count.1[..]), (1, &[(quotient, 1)]) if code.is_quotient(quotient, tested, at))
        }
        (true, false, true, 0 | 1) => {
            factor == 2 && count == code.sum(tested, at, CHAIN).plus(&Sum::constant(1 - constant), 1)
        }
        _ => false,
    };
    let dominators = std::iter::successors(Some(guard), |&block| structure.dominators.idom(block)).take(NEARBY);
    let mut instructions = dominators.flat_map(|block| structure.program.blocks[block].instructions.iter());
    let (mask, factor, rest) = instructions.find_map(|id| {
        let (Opcode::And, &[masked, Operand::Constant(mask)]) = (flow[id].opcode, flow[id].sources()) else {
            return None;
        };
        let factor = mask.checked_add(1).filter(|factor| factor.is_power_of_two() && *factor > 1)?;
        let rest = flow[id].writes().next()?;
        let is_tested = flow.readers[rest].iter().any(|&reader| flow[reader].opcode == Opcode::Setp);
        (is_tested && fits(factor.into(), code.sum(masked, id, CHAIN))).then_some((id, factor, rest))
    })?;
    let tests = flow.readers[rest].iter().map(|&reader| structure.program.block_of(reader));
    let remainder =
        tests.filter_map(|block| structure.loops.innermost(block)).chain(code.loops_beside(id)).find(|&other| {
            other != id
                && code.entered(other).is_some_and(|own| own.tested == Operand::Register(rest) && own.constant == 0)
        });
    Some(Unrolled { factor, guard, mask, remainder })
}

/// A comparison with a constant that holds whenever a loop is entered.
struct Entered {
    guard: BlockId,
    at: InstructionId,
    tested: Operand,
    relation: Comparison,
    constant: i128,
}

/// A constant, and registers with their weights, ascending.
#[derive(PartialEq, Eq)]
struct Sum(i128, Vec<(Register, i128)>);

impl Sum {
    fn constant(number: i128) -> Self {
        Self(number, Vec::new())
    }

    fn plus(self, other: &Self, weight: i128) -> Self {
        let terms = self.1.into_iter().chain(other.1.iter().map(|&(register, own)| (register, own * weight))).sorted();
        let terms = terms.coalesce(|a, b| if a.0 == b.0 { Ok((a.0, a.1 + b.1)) } else { Err((a, b)) });
        Self(self.0 + other.0 * weight, terms.filter(|&(_, weight)| weight != 0).collect())
    }
}

struct Code<'a> {
    structure: &'a Structure,
    flow: &'a Dataflow<'a>,
}

impl Code<'_> {
    /// The loops just before and after one.
    fn loops_beside(&self, id: LoopId) -> impl Iterator<Item = LoopId> {
        [id.index().wrapping_sub(1), id.index() + 1]
            .into_iter()
            .filter(|&index| index < self.structure.loops.all.len())
            .map(LoopId::new)
            .filter(|&other| self.structure.function_of_loop(other) == self.flow.function)
    }

    /// The write that instruction `at` reads, if there is just one.
    fn writer(&self, register: Register, at: InstructionId) -> Option<InstructionId> {
        let start = self.structure.program.blocks[self.structure.program.block_of(at)].instructions.start;
        let only = self.flow.writers[register].iter().copied().exactly_one().ok();
        self.flow
            .last_write(register, Span { start, end: at })
            .or(only)
            .filter(|&writer| self.flow[writer].guard.is_none())
    }

    /// Whether a register is `dividend` after a division by a constant, in any of the compiler's forms.
    fn is_quotient(&self, register: Register, dividend: Operand, at: InstructionId) -> bool {
        let source = |&(operand, at): &(Operand, InstructionId)| {
            let writer = self.writer(operand.register()?, at)?;
            match (self.flow[writer].opcode, self.flow[writer].sources()) {
                (Opcode::Shr | Opcode::Mul | Opcode::Div, &[source, Operand::Constant(_)])
                | (Opcode::Cvt, &[source]) => Some((source, writer)),
                _ => None,
            }
        };
        let chain = std::iter::successors(Some((Operand::Register(register), at)), source);
        chain.skip(1).take(CHAIN as usize).any(|(operand, _)| operand == dividend)
    }

    fn entered(&self, id: LoopId) -> Option<Entered> {
        let Structure { program, predecessors, loops, .. } = self.structure;
        let first = loops.all[id].entries.iter().copied().exactly_one().ok();
        let edges = std::iter::successors(first, |&(from, _)| {
            Some((predecessors[from].iter().copied().exactly_one().ok()?, from))
        });
        let (guard, to) = edges.take(NEARBY).find(|&(from, _)| program.blocks[from].successors.len() > 1)?;
        let branch = program.blocks[guard].instructions.last();
        let predicate = self.flow[branch].guard?;
        let at = self.writer(predicate.register, branch)?;
        let (tested, relation, constant) = shown_by(&self.flow[at], predicate.holds == (to != guard + 1))?;
        Some(Entered { guard, at, tested, relation, constant: IntegerType::of(&self.flow[at])?.literal(constant)? })
    }

    /// An operand of instruction `at`, in terms of the registers that it was added up from.
    fn sum(&self, operand: Operand, at: InstructionId, depth: u32) -> Sum {
        let Some(register) = operand.register() else {
            return Sum::constant(IntegerType::of(&self.flow[at]).and_then(|own| own.literal(operand)).unwrap_or(0));
        };
        let expanded =
            self.writer(register, at).filter(|&writer| depth > 0 && IntegerType::of(&self.flow[writer]).is_some());
        let expanded = expanded.and_then(|writer| {
            let term = |operand| self.sum(operand, writer, depth - 1);
            let is_plain = |source: &Operand| matches!(source, Operand::Register(_) | Operand::Constant(_));
            match (self.flow[writer].opcode, self.flow[writer].sources()) {
                (_, sources) if !sources.iter().all(is_plain) => None,
                (Opcode::Mov, &[a]) => Some(term(a)),
                (Opcode::Add, &[a, b]) => Some(term(a).plus(&term(b), 1)),
                (Opcode::Sub, &[a, b]) => Some(term(a).plus(&term(b), -1)),
                (Opcode::Not, &[a]) => Some(Sum::constant(-1).plus(&term(a), -1)),
                _ => None,
            }
        });
        expanded.unwrap_or_else(|| Sum(0, vec![(register, 1)]))
    }
}
