//! The arguments and variables that each address of a function is an offset from.
//!
//! An access is taken to stay inside its buffer or variable, so adding an index to a pointer does not
//! change where it leads. Unlike [`pointers`](super::pointers), this follows a kernel's arguments too,
//! and keeps every possibility.

use super::Dataflow;
use crate::cfg::{InstructionId, Opcode, Operand, Register};
use index_vec::{IndexVec, index_vec};
use std::collections::BTreeSet;

/// With more possibilities than this, a value counts as coming from anywhere.
const MOST_ROOTS: usize = 16;

/// Where a value can come from.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Origin<Root> {
    /// The pointers that it can be an offset from.
    pub roots: BTreeSet<Root>,
    /// Whether it can be an offset from none of them: an index, or a pointer from elsewhere.
    pub is_foreign: bool,
}

impl<Root: Ord + Clone> Origin<Root> {
    /// That of a register before anything is found to write it.
    fn unset() -> Self {
        Self { roots: BTreeSet::new(), is_foreign: false }
    }

    fn of(root: Option<Root>) -> Self {
        Self { is_foreign: root.is_none(), roots: root.into_iter().collect() }
    }

    /// That of a value which is one or the other.
    fn or(mut self, other: Self) -> Self {
        self.roots.extend(other.roots);
        self.is_foreign |= other.is_foreign;
        self
    }

    /// That of a sum, in which one term is the pointer and the others are indices.
    fn plus(self, other: Self) -> Self {
        let is_foreign = self.is_foreign && other.is_foreign;
        Self { is_foreign, ..self.or(other) }
    }
}

/// The origins of one function's registers.
pub struct Origins<Root, Variables> {
    registers: IndexVec<Register, Origin<Root>>,
    variables: Variables,
}

impl<Root: Ord + Clone, Variables: Fn(Operand) -> Option<Root>> Origins<Root, Variables> {
    /// `variables` gives the root that an operand names, and `loaded` the one that a load puts into
    /// its destination of some number.
    pub fn new(
        flow: &Dataflow<'_>,
        variables: Variables,
        loaded: impl Fn(InstructionId, usize) -> Option<Root>,
    ) -> Self {
        let mut origins = Self { registers: index_vec![Origin::unset(); flow.writers.len()], variables };
        for register in flow.writers.indices().filter(|&register| flow.is_set_elsewhere(register)) {
            origins.registers[register].is_foreign = true;
        }
        let mut work: Vec<_> = flow.instructions.iter().rev().collect();
        while let Some(id) = work.pop() {
            for (index, register) in flow[id].writes().enumerate() {
                let result = match flow[id].opcode {
                    Opcode::Ld => Origin::of(loaded(id, index)),
                    _ => origins.result(flow, id),
                };
                let before = origins.registers[register].clone();
                let mut risen = before.clone().or(result);
                if risen.roots.len() > MOST_ROOTS {
                    risen = Origin { is_foreign: true, ..before.clone() };
                }
                if risen != before {
                    origins.registers[register] = risen;
                    work.extend(&flow.readers[register]);
                }
            }
        }
        origins
    }

    /// That of an operand.
    pub fn of(&self, operand: Operand) -> Origin<Root> {
        operand.register().map_or_else(|| Origin::of((self.variables)(operand)), |own| self.registers[own].clone())
    }

    fn result(&self, flow: &Dataflow<'_>, id: InstructionId) -> Origin<Root> {
        let foreign = Origin::of(None);
        match (flow[id].opcode, flow[id].sources()) {
            (Opcode::Selp, &[a, b, _]) => self.of(a).or(self.of(b)),
            (Opcode::Mov | Opcode::Cvt | Opcode::Cvta, &[only]) | (Opcode::Mad, &[_, _, only]) => self.of(only),
            (Opcode::Add, &[a, b]) => self.of(a).plus(self.of(b)),
            // The difference of two pointers is an index.
            (Opcode::Sub, &[a, b]) if !self.of(b).roots.is_empty() => self.of(a).or(foreign),
            // These step back, or align.
            (Opcode::Sub, &[a, _]) | (Opcode::And | Opcode::Or, &[a, Operand::Constant(_)]) => self.of(a),
            _ => foreign,
        }
    }
}
