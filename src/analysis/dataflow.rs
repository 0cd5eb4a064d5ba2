//! Which registers each instruction of one function writes and reads.

use crate::cfg::{FunctionId, InstructionId, Operation, Program, identifiers};
use crate::units::{Span, id};
use index_vec::IndexVec;
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

id! {
    /// A name that a function's operands use: a register, a special register or a symbol.
    Register
}

/// One decoded instruction.
#[derive(Debug)]
pub struct Decoded<'p> {
    /// Its parts.
    pub operation: Operation<'p>,
    /// What it writes.
    pub writes: SmallVec<[Register; 2]>,
    /// What it reads, its guard included.
    pub reads: SmallVec<[Register; 4]>,
}

/// The decoded instructions of one function. Names are not scoped: two registers of one name
/// count as one, which only makes the analyses more cautious.
#[derive(Debug)]
pub struct Dataflow<'p> {
    /// The function.
    pub function: FunctionId,
    /// Whether it runs as a kernel, whose parameters are constants.
    pub is_kernel: bool,
    /// Its instructions.
    pub instructions: Span<InstructionId>,
    /// Each name.
    pub names: IndexVec<Register, &'p str>,
    /// The instructions that write each register, ascending.
    pub writers: IndexVec<Register, SmallVec<[InstructionId; 2]>>,
    /// The instructions that read each register, ascending.
    pub readers: IndexVec<Register, SmallVec<[InstructionId; 2]>>,
    /// False if a dump hides part of an instruction other than a call, so that a write may be missed.
    pub complete: bool,
    /// Whether it reads `%tid.x`, without which its blocks may be one thread wide.
    pub reads_lane_index: bool,
    decoded: Vec<Decoded<'p>>,
    registers: FxHashMap<&'p str, Register>,
}

impl<'p> Dataflow<'p> {
    /// Decodes one function.
    pub fn new(program: &'p Program, function: FunctionId, is_kernel: bool) -> Self {
        let instructions = program.instructions_of(function);
        let mut flow = Self {
            function,
            is_kernel,
            instructions,
            names: IndexVec::new(),
            writers: IndexVec::new(),
            readers: IndexVec::new(),
            complete: true,
            reads_lane_index: false,
            decoded: Vec::with_capacity(instructions.count()),
            registers: FxHashMap::default(),
        };
        for id in instructions.iter() {
            let operation = program.instructions[id].operation();
            let (destination, mut sources) = operation.destination_and_sources();
            flow.reads_lane_index |= sources.contains(&"%tid.x");
            if operation.opcode == "bra" {
                sources.clear();
            }
            sources.extend(operation.guard.map(|(register, _)| register));
            let writes: SmallVec<[_; 2]> =
                destination.into_iter().flat_map(identifiers).map(|name| flow.intern(name)).collect();
            let reads: SmallVec<[_; 4]> =
                sources.into_iter().flat_map(identifiers).map(|name| flow.intern(name)).collect();
            writes.iter().for_each(|&register| flow.writers[register].push(id));
            reads.iter().for_each(|&register| flow.readers[register].push(id));
            flow.complete &= !operation.opcode.is_empty() || program.instructions[id].callee.is_some();
            flow.decoded.push(Decoded { operation, writes, reads });
        }
        flow
    }

    fn intern(&mut self, name: &'p str) -> Register {
        *self.registers.entry(name).or_insert_with(|| {
            self.writers.push(SmallVec::new());
            self.readers.push(SmallVec::new());
            self.names.push(name)
        })
    }

    /// Whether an instruction loads a kernel's parameter. The parameters and results of calls lie
    /// in each thread's local memory.
    pub fn loads_kernel_parameter(&self, id: InstructionId) -> bool {
        let is_stored = |read: Register| self.readers[read].iter().any(|&reader| self[reader].operation.opcode == "st");
        // A dump hides the call that writes `retval0`.
        let belongs_to_call = |&read: &Register| {
            self.names[read].starts_with("retval")
                || (!self.names[read].starts_with('%') && (!self.writers[read].is_empty() || is_stored(read)))
        };
        self.is_kernel
            && self[id].operation.opcode == "ld"
            && self[id].operation.has("param")
            && !self[id].reads.iter().any(belongs_to_call)
    }

    /// The register that an operand is, if it is just one.
    pub fn register(&self, operand: &str) -> Option<Register> {
        self.registers.get(operand).copied()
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

impl<'p> std::ops::Index<InstructionId> for Dataflow<'p> {
    type Output = Decoded<'p>;

    fn index(&self, id: InstructionId) -> &Decoded<'p> {
        &self.decoded[id.index() - self.instructions.start.index()]
    }
}
