//! Instructions, decoded for a replay.

use super::registers::{Lanes, Place, Source};
use super::vector::Vector;
use crate::analysis::{Dataflow, Structure};
use crate::cfg::{Callee, FunctionId, InstructionId, Opcode, Operand, Operation, Space};
use crate::execute::addresses::Addresses;
use crate::units::LANES;
use index_vec::IndexVec;
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

#[derive(Clone, Copy)]
pub enum Kind {
    /// A calculation that has a loop of its own.
    Vector(Vector),
    /// A load, a store or an atomic, with the memory that it goes to unless its address is generic.
    Access(Option<Space>),
    /// A jump, a return or the end of threads.
    Control,
    Call(Callee),
    Other,
}

pub struct Decoded<'s> {
    pub operation: &'s Operation,
    pub function: FunctionId,
    pub kind: Kind,
    /// The register, and the value for which the instruction runs.
    pub guard: Option<(Source, bool)>,
    /// The base of its address, and then its sources.
    pub inputs: SmallVec<[Source; 3]>,
    pub destinations: SmallVec<[Option<Place>; 2]>,
    pub is_barrier: bool,
}

pub struct Code<'s> {
    /// Those of the kernel and of all that it calls.
    pub instructions: IndexVec<InstructionId, Option<Decoded<'s>>>,
    pub constants: Vec<Lanes>,
    pub registers: usize,
    /// The place of each function's first register.
    firsts: FxHashMap<FunctionId, usize>,
    numbers: FxHashMap<u64, u32>,
}

impl<'s> Code<'s> {
    /// The kernel's flow comes first.
    pub fn new(structure: &'s Structure, flows: &[Dataflow<'_>], addresses: &Addresses) -> Self {
        let program = &structure.program;
        let mut code = Self {
            instructions: program.instructions.iter().map(|_| None).collect(),
            constants: Vec::new(),
            registers: 0,
            firsts: FxHashMap::default(),
            numbers: FxHashMap::default(),
        };
        for flow in flows {
            code.firsts.insert(flow.function, code.registers);
            code.registers += flow.writers.len();
            for id in flow.instructions.iter() {
                let (instruction, function) = (&program.instructions[id], flow.function);
                let operation = &instruction.operation;
                let kind = match (instruction.callee, operation.opcode) {
                    (Some(callee), _) => Kind::Call(callee),
                    (_, opcode) if opcode.jumps() || opcode.leaves() || opcode == Opcode::Trap => Kind::Control,
                    (_, opcode) if opcode.accesses_memory() => {
                        Kind::Access(space(flow, operation, function == flows[0].function))
                    }
                    _ => Vector::new(operation).map_or(Kind::Other, Kind::Vector),
                };
                let mut source = |operand| code.source(function, operand, addresses);
                let guard = operation.guard.map(|guard| (source(Operand::Register(guard.register)), guard.holds));
                let inputs = operation.inputs().iter().copied().map(source).collect();
                let destinations = operation.destinations().iter().map(|&own| code.place(function, own)).collect();
                let is_barrier = operation.is_barrier();
                code.instructions[id] =
                    Some(Decoded { operation, function, kind, guard, inputs, destinations, is_barrier });
            }
        }
        code
    }

    /// Where an operand of a function is held, if it is a register.
    pub fn place(&self, function: FunctionId, operand: Operand) -> Option<Place> {
        Some(Place::new(self.firsts.get(&function)? + operand.register()?.index()))
    }

    fn source(&mut self, function: FunctionId, operand: Operand, addresses: &Addresses) -> Source {
        let number = match operand {
            Operand::Register(_) => return self.place(function, operand).map_or(Source::Unknown, Source::Register),
            Operand::Not(_) => return self.place(function, operand).map_or(Source::Unknown, Source::Not),
            Operand::Special(special) => return Source::Special(special),
            Operand::Constant(number) => Some(number),
            Operand::Variable(variable) => addresses.of(function, variable),
            Operand::Other => None,
        };
        let place = |number| {
            *self.numbers.entry(number).or_insert_with(|| {
                self.constants.push([number; LANES as usize]);
                self.constants.len() as u32 - 1
            })
        };
        number.map(place).map_or(Source::Unknown, Source::Constant)
    }
}

/// A call's parameters lie in local memory.
fn space(flow: &Dataflow<'_>, operation: &Operation, is_kernel: bool) -> Option<Space> {
    let variable = match operation.address()?.base {
        Operand::Variable(variable) => Some(&flow.names().variables[variable]),
        _ => None,
    };
    crate::execute::access::space_of(operation, variable, is_kernel)
}
