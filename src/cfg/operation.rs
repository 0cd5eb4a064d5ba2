//! What one instruction does: its opcode, modifiers and operands, with every name resolved.

use super::{Comparison, Modifier, Modifiers, Opcode, Space, Type};
use crate::units::id;

id! {
    /// A scalar register of one function. Each scope's registers and each component of a vector
    /// register have their own.
    Register
}
id! {
    /// A variable that one function names.
    VariableId
}

/// A dimension of a grid or a thread block.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Axis {
    /// `.x`
    X,
    /// `.y`
    Y,
    /// `.z`
    Z,
}

/// A special register whose value follows from the launch. Any other, such as a clock, is a
/// [`Register`] that nothing writes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Special {
    /// `%tid`
    ThreadIndex(Axis),
    /// `%ntid`
    BlockSize(Axis),
    /// `%ctaid`
    BlockIndex(Axis),
    /// `%nctaid`
    GridSize(Axis),
    /// `%laneid`
    Lane,
}

/// One scalar operand. A vector is as many operands as it has elements.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Operand {
    /// A register.
    Register(Register),
    /// The complement of a predicate.
    Not(Register),
    /// A special register.
    Special(Special),
    /// An integer in two's complement, or the bits of a floating-point number.
    Constant(u64),
    /// The address of a variable.
    Variable(VariableId),
    /// The sink `_`, or a constant that is not understood.
    Other,
}

impl Operand {
    /// The register that it reads or writes.
    pub fn register(self) -> Option<Register> {
        match self {
            Self::Register(register) | Self::Not(register) => Some(register),
            _ => None,
        }
    }
}

/// The predicate under which an instruction runs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Guard {
    /// The register.
    pub register: Register,
    /// The value for which the instruction runs.
    pub holds: bool,
}

/// Where a load, a store or an atomic goes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Address {
    /// A register, a variable or a constant.
    pub base: Operand,
    /// Bytes added to it.
    pub offset: i64,
}

/// One decoded instruction.
#[derive(Clone, Debug)]
pub struct Operation {
    /// The predicate under which it runs.
    pub guard: Option<Guard>,
    /// What it does.
    pub opcode: Opcode,
    /// Its first type: that of the result, in a conversion.
    pub result_type: Option<Type>,
    /// Its last type: that of the sources.
    pub source_type: Option<Type>,
    /// The memory that it names. A generic access names none.
    pub space: Option<Space>,
    /// What a `setp` or `set` tests.
    pub comparison: Option<Comparison>,
    /// Its other modifiers.
    pub modifiers: Modifiers,
    /// The destinations, then the sources.
    pub(super) operands: Box<[Operand]>,
    pub(super) destinations: u32,
    /// If the first source is the base of an address, the offset from it.
    pub(super) offset: Option<i64>,
}

impl Operation {
    /// What it writes: for a call, its results.
    pub fn destinations(&self) -> &[Operand] {
        &self.operands[..self.destinations as usize]
    }

    /// What it reads, apart from its guard and its address: for a call, its arguments.
    pub fn sources(&self) -> &[Operand] {
        &self.operands[self.destinations as usize + usize::from(self.offset.is_some())..]
    }

    /// Where it loads or stores.
    pub fn address(&self) -> Option<Address> {
        self.offset.map(|offset| Address { base: self.operands[self.destinations as usize], offset })
    }

    /// Every operand that it reads: the base of its address, and then its sources.
    pub fn inputs(&self) -> &[Operand] {
        &self.operands[self.destinations as usize..]
    }

    /// The registers that it writes.
    pub fn writes(&self) -> impl Iterator<Item = Register> + Clone {
        self.destinations().iter().filter_map(|operand| operand.register())
    }

    /// The registers that it reads, its guard included.
    pub fn reads(&self) -> impl Iterator<Item = Register> + Clone {
        self.inputs().iter().filter_map(|operand| operand.register()).chain(self.guard.map(|guard| guard.register))
    }

    /// The registers that it reads or writes.
    pub fn touches(&self) -> impl Iterator<Item = Register> + Clone {
        self.reads().chain(self.writes())
    }

    /// Whether it has a modifier.
    pub fn has(&self, modifier: Modifier) -> bool {
        self.modifiers.contains(modifier)
    }

    /// Whether it waits for the other warps of the thread block.
    pub fn is_barrier(&self) -> bool {
        self.opcode == Opcode::Bar && !self.has(Modifier::Warp) && !self.has(Modifier::Arrive)
    }

    /// Whether the warp issues nothing more until it has completed.
    pub fn blocks_warp(&self) -> bool {
        matches!(self.opcode, Opcode::Atom | Opcode::Red | Opcode::Fence)
    }
}

/// A variable in memory, or a parameter.
#[derive(Clone, Debug)]
pub struct Variable {
    /// Its name.
    pub name: String,
    /// Where it lies. A dump does not declare variables.
    pub space: Option<Space>,
    /// Its size, if it is declared with one.
    pub bytes: Option<u64>,
    /// The type that it, or each of its elements, is declared with.
    pub element: Option<Type>,
    /// Whose it is.
    pub owner: Owner,
}

/// Whose a variable is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Owner {
    /// Every function that names it means the same one.
    Module,
    /// The function declares it in its body.
    Function,
    /// The function's caller or launch gives it. The number counts from 0, where it is known.
    Caller(Option<usize>),
}
