//! Which instructions of one function write and read each of its registers.

use crate::cfg::{
    Axis, FunctionId, InstructionId, Names, Opcode, Operand, Operation, Owner, Program, Register, Space, Special,
};
use crate::units::Span;
use index_vec::{IndexVec, index_vec};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use std::ops::RangeInclusive;

/// The registers of one function, with their writers and readers.
#[derive(Debug)]
pub struct Dataflow<'p> {
    program: &'p Program,
    /// The function.
    pub function: FunctionId,
    /// Whether it runs as a kernel, whose parameters are constants.
    pub is_kernel: bool,
    /// Its instructions.
    pub instructions: Span<InstructionId>,
    /// The instructions that write each register, ascending.
    pub writers: IndexVec<Register, SmallVec<[InstructionId; 2]>>,
    /// The instructions that read each register, ascending.
    pub readers: IndexVec<Register, SmallVec<[InstructionId; 2]>>,
    /// False if part of an instruction other than a call is hidden or not understood, so that a write
    /// may be missed.
    pub complete: bool,
    /// Whether it reads `%tid.x`, without which its blocks may be one thread wide.
    pub reads_lane_index: bool,
    /// What its loads of arguments can give, in two's complement, where the launch says so.
    pub arguments: FxHashMap<InstructionId, RangeInclusive<i64>>,
}

impl<'p> Dataflow<'p> {
    /// Indexes one function.
    pub fn new(program: &'p Program, function: FunctionId, is_kernel: bool) -> Self {
        let (instructions, names) = (program.instructions_of(function), &program.functions[function].names);
        let mut flow = Self {
            program,
            function,
            is_kernel,
            instructions,
            writers: index_vec![SmallVec::new(); names.registers],
            readers: index_vec![SmallVec::new(); names.registers],
            complete: !names.is_partial,
            reads_lane_index: false,
            arguments: FxHashMap::default(),
        };
        for id in instructions.iter() {
            let instruction = &program.instructions[id];
            let operation = &instruction.operation;
            operation.writes().for_each(|register| flow.writers[register].push(id));
            operation.reads().for_each(|register| flow.readers[register].push(id));
            flow.reads_lane_index |= operation.sources().contains(&Operand::Special(Special::ThreadIndex(Axis::X)));
            flow.complete &= operation.opcode != Opcode::Hidden || instruction.callee.is_some();
        }
        flow
    }

    /// The function's registers and variables.
    pub fn names(&self) -> &'p Names {
        &self.program.functions[self.function].names
    }

    /// Whether a register may hold a value that no instruction of the function gave it: it is a
    /// parameter, or a special register such as a clock.
    pub fn is_set_elsewhere(&self, register: Register) -> bool {
        self.writers[register].is_empty() || self.names().parameters.contains(&Operand::Register(register))
    }

    /// Whether an instruction loads a kernel's parameter. The parameters and results of calls lie
    /// in each thread's local memory, and their addresses cannot be taken.
    pub fn loads_kernel_parameter(&self, id: InstructionId) -> bool {
        let is_of_the_kernel = |base| match base {
            Operand::Variable(variable) => matches!(self.names().variables[variable].owner, Owner::Caller(_)),
            _ => true,
        };
        self.is_kernel
            && (self[id].opcode, self[id].space) == (Opcode::Ld, Some(Space::Param))
            && self[id].address().is_some_and(|address| is_of_the_kernel(address.base))
    }

    /// The last instruction in `span` that writes a register.
    pub fn last_write(&self, register: Register, span: Span<InstructionId>) -> Option<InstructionId> {
        let writers = &self.writers[register];
        writers[..writers.partition_point(|&writer| writer < span.end)]
            .last()
            .copied()
            .filter(|&writer| writer >= span.start)
    }
}

impl std::ops::Index<InstructionId> for Dataflow<'_> {
    type Output = Operation;

    fn index(&self, id: InstructionId) -> &Operation {
        &self.program.instructions[id].operation
    }
}
