//! The values that an integer register can hold, found by walking back from where it is read.
//!
//! Values are read as signed numbers of the instruction's width. The walk has a fixed amount of
//! fuel, and what it cannot follow is the full range.

use super::{Dataflow, Structure};
use crate::cfg::{BlockId, Comparison, InstructionId, Kind, Modifier, Opcode, Operand, Operation, Register, Special};
use crate::units::Span;
use rustc_hash::FxHashSet;

const FUEL: u32 = 400;
const DEPTH: u32 = 10;
const THREADS_IN_A_BLOCK: i128 = 1024;

/// The integers from `low` to `high`, both included.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Range {
    pub low: i128,
    pub high: i128,
}

impl Range {
    pub const ANY: Self = Self::signed(64);
    const EMPTY: Self = Self { low: i64::MAX as i128, high: i64::MIN as i128 };

    pub const fn signed(bits: u32) -> Self {
        Self { low: -(1 << (bits - 1)), high: (1 << (bits - 1)) - 1 }
    }

    pub fn exactly(value: i128) -> Self {
        Self { low: value, high: value }
    }

    pub fn constant(self) -> Option<i128> {
        (self.low == self.high).then_some(self.low)
    }

    pub fn negated(self) -> Self {
        Self { low: -self.high, high: -self.low }
    }

    pub fn plus(self, other: Self) -> Self {
        Self { low: self.low + other.low, high: self.high + other.high }
    }

    pub fn within(self, other: Self) -> Self {
        Self { low: self.low.max(other.low), high: self.high.min(other.high) }
    }

    pub fn or(self, other: Self) -> Self {
        match (self.low > self.high, other.low > other.high) {
            (true, _) => other,
            (_, true) => self,
            _ => Self { low: self.low.min(other.low), high: self.high.max(other.high) },
        }
    }
}

/// An integer type's width, and whether it is signed.
#[derive(Clone, Copy)]
pub struct IntegerType {
    pub bits: u32,
    pub signed: bool,
}

impl IntegerType {
    /// The type of an instruction's sources, if it is plain arithmetic on integers of 32 or 64 bits.
    pub fn of(operation: &Operation) -> Option<Self> {
        let (result, source) = (operation.result_type?, operation.source_type?);
        let is_plain =
            [result, source].iter().all(|own| own.is_integer() && own.bits >= 32) && !operation.has(Modifier::Sat);
        is_plain.then_some(Self { bits: source.bits.into(), signed: source.kind == Kind::Signed })
    }

    /// A constant's value in this width.
    pub fn literal(self, operand: Operand) -> Option<i128> {
        let Operand::Constant(bits) = operand else { return None };
        let spare = 128 - self.bits;
        Some(i128::from(bits) << spare >> spare)
    }
}

/// What a plain `setp` shows of its two operands when its result is `holds`.
pub fn shown_by(operation: &Operation, holds: bool) -> Option<(Operand, Comparison, Operand)> {
    let is_plain = operation.opcode == Opcode::Setp && operation.guard.is_none() && operation.destinations().len() == 1;
    let (&[left, right], Some(comparison)) = (operation.sources(), operation.comparison) else { return None };
    is_plain.then_some((left, if holds { comparison } else { comparison.negated() }, right))
}

/// One bounded query about a function's registers.
pub struct Ranges<'a> {
    structure: &'a Structure,
    flow: &'a Dataflow<'a>,
    fuel: u32,
}

impl<'a> Ranges<'a> {
    pub fn new(structure: &'a Structure, flow: &'a Dataflow<'a>) -> Self {
        Self { structure, flow, fuel: FUEL }
    }

    /// A register's values as threads take any of `edges`.
    pub fn on_edges(&mut self, register: Register, edges: &[(BlockId, BlockId)]) -> Range {
        self.walk(register, edges.iter().map(|&(from, to)| (from, to, Range::ANY)).collect(), DEPTH)
    }

    /// The values of an operand of instruction `at`.
    pub fn of_operand(&mut self, operand: Operand, at: InstructionId) -> Range {
        self.operand(operand, at, DEPTH)
    }

    fn operand(&mut self, operand: Operand, at: InstructionId, depth: u32) -> Range {
        IntegerType::of(&self.flow[at]).map_or(Range::ANY, |kind| self.typed_operand(operand, kind, at, depth))
    }

    fn typed_operand(&mut self, operand: Operand, kind: IntegerType, at: InstructionId, depth: u32) -> Range {
        let full = Range::signed(kind.bits);
        if let Some(value) = kind.literal(operand) {
            return Range::exactly(value);
        }
        if matches!(operand, Operand::Special(Special::ThreadIndex(_) | Special::BlockSize(_))) {
            return Range { low: 0, high: THREADS_IN_A_BLOCK };
        }
        let Some(register) = operand.register().filter(|_| depth > 0) else { return full };
        let block = self.structure.program.block_of(at);
        let before = Span { start: self.structure.program.blocks[block].instructions.start, end: at };
        let range = match self.flow.last_write(register, before) {
            Some(writer) => self.result(writer, depth - 1),
            None => self.walk(register, self.edges_into(block, Range::ANY), depth - 1),
        };
        Some(range.within(full)).filter(|range| range.low <= range.high).unwrap_or(full)
    }

    fn edges_into(&self, block: BlockId, known: Range) -> Vec<(BlockId, BlockId, Range)> {
        self.structure.predecessors[block].iter().map(|&from| (from, block, known)).collect()
    }

    /// Follows edges backwards to the writes of `register`, with what the branches on the way show.
    fn walk(&mut self, register: Register, mut edges: Vec<(BlockId, BlockId, Range)>, depth: u32) -> Range {
        let program = &self.structure.program;
        let (mut found, mut seen) = (Range::EMPTY, FxHashSet::default());
        if edges.is_empty() {
            return Range::ANY;
        }
        while let Some((from, to, known)) = edges.pop() {
            let known = known.within(self.shown_by_branch(register, from, to).unwrap_or(Range::ANY));
            if !seen.insert((from, known)) {
                continue;
            }
            self.fuel = self.fuel.saturating_sub(1);
            // Near a register's only write, branches may narrow it. Further away the write decides.
            let only_writer = match self.flow.writers[register][..] {
                [writer] if seen.len() > 8 && !self.flow.is_set_elsewhere(register) => Some(writer),
                _ => None,
            };
            match self.flow.last_write(register, program.blocks[from].instructions).or(only_writer) {
                Some(writer) => found = found.or(self.result(writer, depth).within(known)),
                None if self.fuel == 0 || from == program.functions[self.flow.function].blocks.start => {
                    found = found.or(known)
                }
                None => edges.extend(self.edges_into(from, known)),
            }
        }
        found
    }

    /// What taking an edge shows of a register that the branch compared with a constant.
    fn shown_by_branch(&self, register: Register, from: BlockId, to: BlockId) -> Option<Range> {
        let block = &self.structure.program.blocks[from];
        let branch = &self.flow[block.instructions.last()];
        let guard = branch.guard.filter(|_| branch.opcode == Opcode::Bra && block.successors.len() == 2)?;
        let compare = self.flow.last_write(guard.register, block.instructions)?;
        let (left, relation, right) = shown_by(&self.flow[compare], guard.holds == (to != from + 1))?;
        let kind = IntegerType::of(&self.flow[compare])?;
        let unchanged = self.flow.last_write(register, Span { start: compare, end: block.instructions.end }).is_none();
        let value = kind.literal(right).filter(|_| unchanged && left == Operand::Register(register))?;
        let gap = i128::from(!relation.equal);
        match (relation.less, relation.greater) {
            (false, false) => Some(Range::exactly(value)),
            (true, false) if kind.signed => Some(Range { high: value - gap, ..Range::ANY }),
            (true, false) if value >= 0 => Some(Range { low: 0, high: value - gap }),
            (false, true) if kind.signed => Some(Range { low: value + gap, ..Range::ANY }),
            _ => None,
        }
    }

    /// The result of `cvt.sat` from a signed to an unsigned integer of 32 bits, which turns negative
    /// numbers into 0.
    fn saturated(&mut self, at: InstructionId, depth: u32) -> Option<Range> {
        let operation = &self.flow[at];
        let types = [operation.result_type?, operation.source_type?].map(|own| (own.kind, own.bits));
        let applies = operation.opcode == Opcode::Cvt && operation.has(Modifier::Sat) && operation.guard.is_none();
        (applies && types == [(Kind::Unsigned, 32), (Kind::Signed, 32)]).then_some(())?;
        let source =
            self.typed_operand(*operation.sources().first()?, IntegerType { bits: 32, signed: true }, at, depth);
        Some(Range { low: source.low.max(0), high: source.high.max(0) })
    }

    fn result(&mut self, at: InstructionId, depth: u32) -> Range {
        let operation = &self.flow[at];
        if let Some(range) = self.saturated(at, depth) {
            return range;
        }
        let usable = operation.guard.is_none() && operation.destinations().len() == 1 && self.fuel > 0;
        let Some(kind) = IntegerType::of(operation).filter(|_| usable) else { return Range::ANY };
        self.fuel -= 1;
        let sources = operation.sources();
        let mut source =
            |index: usize| sources.get(index).map_or(Range::ANY, |&operand| self.operand(operand, at, depth));
        // An unsigned instruction agrees with the signed reading only on values that are not negative.
        let readable = |range: Range| kind.signed || range.low >= 0;
        let range = match operation.opcode {
            Opcode::Ld => {
                let values = self.flow.arguments.get(&at);
                values
                    .map(|values| Range { low: (*values.start()).into(), high: (*values.end()).into() })
                    .filter(|&range| readable(range) || kind.bits == 64)
            }
            Opcode::Mov if sources.len() == 1 => Some(source(0)),
            Opcode::Cvt => Some(source(0)).filter(|&range| readable(range) && range == range.within(Range::signed(32))),
            Opcode::Neg => Some(source(0).negated()),
            Opcode::Not => Some(source(0).negated().plus(Range::exactly(-1))),
            Opcode::Add => Some(source(0).plus(source(1))),
            Opcode::Sub => Some(source(0).plus(source(1).negated())),
            Opcode::Selp => Some(source(0).or(source(1))),
            Opcode::And | Opcode::Min | Opcode::Max | Opcode::Rem | Opcode::Shr | Opcode::Shl => {
                combine(operation.opcode, source(0), source(1), readable)
            }
            _ => None,
        };
        range.filter(|&range| range == range.within(Range::signed(kind.bits))).unwrap_or(Range::ANY)
    }
}

fn combine(opcode: Opcode, a: Range, b: Range, readable: impl Fn(Range) -> bool) -> Option<Range> {
    let smallest_natural = [a, b].into_iter().filter(|range| range.low >= 0).map(|range| range.high).min();
    let shift = b.constant().filter(|bits| (0..32).contains(bits));
    match opcode {
        Opcode::Min if readable(a) && readable(b) => Some(Range { low: a.low.min(b.low), high: a.high.min(b.high) }),
        Opcode::Max if readable(a) && readable(b) => Some(Range { low: a.low.max(b.low), high: a.high.max(b.high) }),
        Opcode::And | Opcode::Min => Some(Range { low: 0, high: smallest_natural? }),
        Opcode::Rem if b.low > 0 => {
            Some(Range { low: if a.low < 0 && readable(a) { 1 - b.high } else { 0 }, high: b.high - 1 })
        }
        Opcode::Shr if readable(a) => Some(Range { low: a.low >> shift?, high: a.high >> shift? }),
        Opcode::Shl => Some(Range { low: a.low << shift?, high: a.high << shift? }),
        _ => None,
    }
}
