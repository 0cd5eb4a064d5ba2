//! Trip counts that follow from the code.
//!
//! A proof needs an exit test that every iteration passes, which compares a counter that moves by
//! a constant step with a value that the loop does not change. The ranges of the counter's first
//! value and of that limit then bound the iterations. This covers constant trip counts, and the
//! remainder loops that unrolling leaves, whose counters start from `n & 3`.

use super::ranges::{IntegerType, Range, Ranges, shown_by};
use super::{Dataflow, LoopId, Structure};
use crate::cfg::{BlockId, Comparison, InstructionId, Opcode, Operand, Register};

/// A limit above this comes from the width of a type, not from the program.
pub const MEANINGFUL_TRIPS: u64 = 1 << 28;
/// A counter with a step up to this takes tens of millions of iterations to wrap.
const SMALL_STEP: i128 = 64;
/// How many copies and additions are followed from a comparison to its counter.
const CHAIN: usize = 16;

/// How often one thread can run a loop's header for each entry.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Proof {
    /// The limit.
    pub max: u64,
    /// Whether the counter runs between constants, and not merely within ranges.
    pub constant: bool,
}

/// The lowest limit that any exit test of the loop proves.
pub fn prove_trips(structure: &Structure, flow: &Dataflow<'_>, id: LoopId) -> Option<Proof> {
    let (program, own) = (&structure.program, &structure.loops.all[id]);
    if own.irreducible || !flow.complete {
        return None;
    }
    let latches =
        structure.predecessors[own.header].iter().copied().filter(|&block| structure.loops.contains(id, block));
    let prover = Prover { structure, flow, id, latches: latches.collect() };
    let proof = |&block: &BlockId| {
        let last = program.blocks[block].instructions.last();
        let operation = &flow[last];
        let guard = operation.guard.filter(|_| operation.opcode == Opcode::Bra || operation.opcode.leaves())?;
        let falls_out =
            block + 1 == program.functions[flow.function].blocks.end || !structure.loops.contains(id, block + 1);
        prover.while_predicate(guard.register, guard.holds == falls_out, last, own.exits.len() == 1, 4)
    };
    own.exits.iter().filter(|&&block| prover.runs_once_each_iteration(block)).filter_map(proof).min()
}

struct Prover<'a> {
    structure: &'a Structure,
    flow: &'a Dataflow<'a>,
    id: LoopId,
    latches: Vec<BlockId>,
}

impl Prover<'_> {
    fn runs_once_each_iteration(&self, block: BlockId) -> bool {
        self.structure.loops.innermost(block) == Some(self.id)
            && self.latches.iter().all(|&latch| self.structure.dominators.dominates(block, latch))
    }

    fn writers(&self, register: Register) -> impl Iterator<Item = InstructionId> {
        let inside =
            |&writer: &InstructionId| self.structure.loops.contains(self.id, self.structure.program.block_of(writer));
        let (all, extent) = (&self.flow.writers[register], self.structure.loops.all[self.id].extent);
        let near = all[all.partition_point(|&writer| writer < extent.start)..].iter().copied();
        near.take_while(move |&writer| writer < extent.end).filter(inside)
    }

    /// The loop's only write of a register, if each iteration makes it exactly once.
    fn only_writer(&self, register: Register) -> Option<InstructionId> {
        let writer = itertools::Itertools::exactly_one(self.writers(register)).ok()?;
        let plain = self.flow[writer].guard.is_none() && self.flow[writer].destinations().len() == 1;
        (plain && self.runs_once_each_iteration(self.structure.program.block_of(writer))).then_some(writer)
    }

    /// The order of two instructions that each iteration runs once.
    fn precedes(&self, first: InstructionId, second: InstructionId) -> bool {
        let (a, b) = (self.structure.program.block_of(first), self.structure.program.block_of(second));
        if a == b { first < second } else { self.structure.dominators.dominates(a, b) }
    }

    /// The limit, given that the loop goes on only while `predicate` is `holds` at instruction `at`.
    fn while_predicate(
        &self,
        predicate: Register,
        holds: bool,
        at: InstructionId,
        only_exit: bool,
        depth: u32,
    ) -> Option<Proof> {
        let writer = self.only_writer(predicate).filter(|&writer| self.precedes(writer, at) && depth > 0)?;
        let operation = &self.flow[writer];
        let part = |operand: Operand, holds, only_exit| match operand {
            Operand::Register(register) => self.while_predicate(register, holds, writer, only_exit, depth - 1),
            _ => None,
        };
        match (operation.opcode, holds) {
            (Opcode::Not, _) => part(*operation.sources().first()?, !holds, only_exit),
            (Opcode::And, true) | (Opcode::Or, false) => {
                operation.sources().iter().filter_map(|&operand| part(operand, holds, false)).min()
            }
            _ => {
                let (left, relation, right) = shown_by(operation, holds)?;
                let test = |counter, limit, relation| self.while_compared(writer, counter, limit, relation, only_exit);
                test(left, right, relation).or_else(|| test(right, left, relation.swapped()))
            }
        }
    }

    /// The value that instruction `at` reads from a register, as some register's value at the
    /// start of the iteration plus a constant.
    fn since_header(&self, mut register: Register, mut at: InstructionId) -> Option<(Register, i128)> {
        let mut offset = 0;
        for _ in 0..CHAIN {
            let writer = self.only_writer(register)?;
            if !self.precedes(writer, at) {
                return Some((register, offset));
            }
            let (source, added) = self.addition(writer)?;
            (register, at, offset) = (source, writer, offset + added);
        }
        None
    }

    /// The value that instruction `at` reads from a register, as another register that an earlier
    /// instruction reads, plus one that the loop does not change, if it is such a sum.
    fn without_invariant(&self, register: Register, at: InstructionId) -> (Register, InstructionId, Option<Register>) {
        let split = || {
            let writer = self.only_writer(register).filter(|&writer| self.precedes(writer, at))?;
            let operation = &self.flow[writer];
            let (Opcode::Add, &[Operand::Register(a), Operand::Register(b)]) = (operation.opcode, operation.sources())
            else {
                return None;
            };
            IntegerType::of(operation)?;
            let (moving, invariant) =
                [(a, b), (b, a)].into_iter().find(|&(_, other)| self.writers(other).next().is_none())?;
            Some((moving, writer, Some(invariant)))
        };
        split().unwrap_or((register, at, None))
    }

    /// An instruction as a register plus a constant.
    fn addition(&self, at: InstructionId) -> Option<(Register, i128)> {
        let operation = &self.flow[at];
        let kind = IntegerType::of(operation)?;
        let (source, added) = match (operation.opcode, operation.sources()) {
            (Opcode::Mov, &[source]) => (source, 0),
            (Opcode::Add, &[source, added]) => (source, kind.literal(added)?),
            (Opcode::Sub, &[source, taken]) => (source, -kind.literal(taken)?),
            _ => return None,
        };
        Some((source.register()?, added))
    }

    fn while_compared(
        &self,
        at: InstructionId,
        counter: Operand,
        limit: Operand,
        relation: Comparison,
        only_exit: bool,
    ) -> Option<Proof> {
        let kind = IntegerType::of(&self.flow[at])?;
        let (counter, read_at, addend) = self.without_invariant(counter.register()?, at);
        let (counter, offset) = self.since_header(counter, read_at)?;
        let update = self.only_writer(counter)?;
        let (source, added) = self.addition(update)?;
        let step = self.since_header(source, update).filter(|&(base, _)| base == counter)?.1 + added;
        let (entries, full) = (&self.structure.loops.all[self.id].entries, Range::signed(kind.bits));
        let mut ranges = Ranges::new(self.structure, self.flow);
        let addend = addend.map_or(Range::exactly(0), |register| ranges.on_edges(register, entries));
        let start = ranges.on_edges(counter, entries).within(full);
        let is_inside = |range: Range| full.low < range.low && range.high < full.high;
        if addend != Range::exactly(0) && !(is_inside(addend) && is_inside(start) && is_inside(start.plus(addend))) {
            return None;
        }
        let first = start.plus(addend).plus(Range::exactly(offset));
        let limit = match limit.register() {
            Some(register) if self.writers(register).next().is_some() => return None,
            Some(register) => ranges.on_edges(register, entries).within(full),
            None => ranges.of_operand(limit, at),
        };
        let constant = first.constant().is_some() && limit.constant().is_some();
        let has_negative = first.low < 0 || limit.low < 0;
        let ordered = relation.less != relation.greater;
        if step == 0 || first.low > first.high || limit.low > limit.high {
            return None;
        }
        // Mirror a falling counter, so that it rises towards its limit.
        let allowed = if kind.signed || !ordered { full } else { Range { low: 0, ..full } };
        let (first, limit, allowed, relation) = match step > 0 {
            true => (first, limit, allowed, relation),
            false => (first.negated(), limit.negated(), allowed.negated(), relation.swapped()),
        };
        let (step, distance) = (step.abs(), limit.high - first.low);
        let further = if ordered {
            let last = limit.high - i128::from(!relation.equal);
            let no_wrap =
                first == first.within(allowed) && limit == limit.within(allowed) && last + step <= allowed.high;
            (relation.less && no_wrap).then(|| ((last - first.low).div_euclid(step) + 1).max(0))?
        } else {
            // A counter that missed its limit would wrap. Where nothing else ends the loop, that is
            // a very long time, and the compiler's guards rule it out.
            // Equality has no sign, so a range that only the type ends may go on past that end, and so may
            // the negative part of one that an unsigned test reads.
            let is_open = limit.high == allowed.high || first.low == allowed.low || (!kind.signed && has_negative);
            let meets = if constant {
                distance % step == 0
            } else {
                (only_exit && step <= SMALL_STEP && !is_open) || (step == 1 && first.high <= limit.low)
            };
            (relation.less && meets && distance >= 0).then_some(distance / step)?
        };
        (further < MEANINGFUL_TRIPS.into()).then_some(Proof { max: further as u64 + 1, constant })
    }
}
