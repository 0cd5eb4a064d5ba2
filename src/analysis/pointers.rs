//! The variable that each register of a function points into.
//!
//! An access is taken to stay inside its variable, so adding an index to an address does not change
//! whose address it is.

use super::Dataflow;
use crate::cfg::{Opcode, Operand, Register, VariableId};
use index_vec::IndexVec;

/// What a value is the address of.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Pointee {
    /// Nothing has been found to write it yet.
    Unset,
    /// It is no address that the function took: an index, or a pointer from elsewhere.
    Nothing,
    One(VariableId),
    Several,
}

impl Pointee {
    pub fn of(operand: Operand, registers: &IndexVec<Register, Self>) -> Self {
        match operand {
            Operand::Variable(variable) => Self::One(variable),
            _ => operand.register().map_or(Self::Nothing, |register| registers[register]),
        }
    }

    /// That of a value which is one or the other.
    fn or(self, other: Self) -> Self {
        match (self, other) {
            (Self::Unset, only) | (only, Self::Unset) => only,
            _ if self == other => self,
            _ => Self::Several,
        }
    }

    /// That of a sum.
    fn plus(self, other: Self) -> Self {
        match (self, other) {
            (Self::Unset, _) | (_, Self::Unset) => Self::Unset,
            (Self::Nothing, only) | (only, Self::Nothing) => only,
            _ => Self::Several,
        }
    }
}

/// A register only rises from `Unset` towards `Several`, so each is looked at a few times.
pub fn pointees(flow: &Dataflow<'_>) -> IndexVec<Register, Pointee> {
    let start = |register| if flow.is_set_elsewhere(register) { Pointee::Nothing } else { Pointee::Unset };
    let mut registers: IndexVec<Register, Pointee> = flow.writers.indices().map(start).collect();
    let mut work: Vec<_> = flow.instructions.iter().rev().collect();
    while let Some(id) = work.pop() {
        let sources = flow[id].sources().iter().map(|&source| Pointee::of(source, &registers));
        let result = match flow[id].opcode {
            Opcode::Selp => sources.take(2).fold(Pointee::Unset, Pointee::or),
            Opcode::Mov | Opcode::Cvt | Opcode::Cvta | Opcode::Add | Opcode::Mad => {
                sources.fold(Pointee::Nothing, Pointee::plus)
            }
            Opcode::Sub => {
                let (minuend, rest) = (sources.clone().next(), sources.skip(1).fold(Pointee::Nothing, Pointee::plus));
                if matches!(rest, Pointee::One(_)) {
                    Pointee::Several
                } else {
                    minuend.unwrap_or(Pointee::Nothing).plus(rest)
                }
            }
            opcode
                if opcode.is_pure()
                    && sources.clone().any(|source| matches!(source, Pointee::One(_) | Pointee::Several)) =>
            {
                Pointee::Several
            }
            _ => Pointee::Nothing,
        };
        for register in flow[id].writes() {
            let risen = registers[register].or(result);
            if std::mem::replace(&mut registers[register], risen) != risen {
                work.extend(&flow.readers[register]);
            }
        }
    }
    registers
}
