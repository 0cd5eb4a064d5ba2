//! Dumps and PTX to one [`Program`] of functions, blocks and instructions.
//!
//! Functions, blocks and instructions each lie in one table, in ascending order of PC, so a
//! function's blocks and a block's instructions are spans of IDs. Blocks are cut as the simulator
//! cuts them. The virtual exit is no block: a block that leaves its function has `exits` set.

mod declarations;
mod decoder;
mod demangle;
mod draft;
mod dump;
mod error;
mod mnemonic;
mod modules;
mod operation;
mod ptx;
mod sources;
mod statements;
mod syntax;

pub use demangle::plain_name;
pub use dump::is_dump_line;
pub use error::CfgError;
pub use mnemonic::{Comparison, Kind, Modifier, Modifiers, Opcode, Space, Type};
pub use operation::{Address, Axis, Guard, Operand, Operation, Owner, Register, Special, Variable, VariableId};
pub use sources::{ProgramFile, load_order, loaded_ptx, needs_order};

use crate::units::{Pc, Span, id};
use index_vec::IndexVec;
use itertools::Itertools;
use smallvec::SmallVec;

id! {
    /// A function of a [`Program`].
    FunctionId
}
id! {
    /// A basic block of a [`Program`].
    BlockId
}
id! {
    /// An instruction of a [`Program`].
    InstructionId
}

/// The device code of one build of an application.
#[derive(Debug, Default)]
pub struct Program {
    /// Kernels and device functions. Of a function defined twice, only the last definition.
    pub functions: IndexVec<FunctionId, Function>,
    /// The blocks of all functions.
    pub blocks: IndexVec<BlockId, Block>,
    /// The instructions of all blocks.
    pub instructions: IndexVec<InstructionId, Instruction>,
    /// Whether the fall-through side of a split may run first, as it could in GPGPU-Sim 3.x.
    pub either_side_first: bool,
    /// The files that the program was read from, for messages.
    pub origin: String,
    /// How many PTX modules took PCs. The simulator loads each as a file of its own.
    pub ptx_modules: usize,
    /// Whether the PCs rest on the order in which the PTX files were given.
    pub is_in_given_order: bool,
}

/// Whether the host can launch a function.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FunctionKind {
    /// A kernel.
    Kernel,
    /// A device function.
    Device,
    /// A dump does not say.
    Unknown,
}

/// A kernel or a device function.
#[derive(Debug)]
pub struct Function {
    /// The mangled name.
    pub name: String,
    /// Whether the host can launch it.
    pub kind: FunctionKind,
    /// Its blocks. The first is the entry.
    pub blocks: Span<BlockId>,
    /// What its instructions name.
    pub names: Names,
}

/// The registers and variables of one function.
#[derive(Debug, Default)]
pub struct Names {
    /// How many registers it uses.
    pub registers: usize,
    /// The variables that it names.
    pub variables: IndexVec<VariableId, Variable>,
    /// Its parameters, in order: variables, or registers. A dump does not declare them.
    pub parameters: Vec<Operand>,
    /// Its results, in the same way.
    pub results: Vec<Operand>,
    /// Whether some operand uses registers in a way that is not understood.
    pub is_partial: bool,
}

/// A basic block.
#[derive(Debug)]
pub struct Block {
    /// The function that holds it.
    pub function: FunctionId,
    /// Its instructions.
    pub instructions: Span<InstructionId>,
    /// The blocks that a thread can run next, ascending.
    pub successors: SmallVec<[BlockId; 2]>,
    /// Whether a thread can leave the function here.
    pub exits: bool,
}

/// One instruction.
#[derive(Debug)]
pub struct Instruction {
    /// Its address.
    pub pc: Pc,
    /// Its text on one line. A dump shows only the last line of an instruction that has several.
    pub text: Box<str>,
    /// What it does.
    pub operation: Operation,
    /// The bytes of its PTX file that hold it. An instruction from a dump has none.
    pub span: Option<std::ops::Range<u32>>,
    /// What it calls, if it enters another function.
    pub callee: Option<Callee>,
    /// Where it comes from in the CUDA source: the line itself, then each call that inlined it.
    pub source: Option<SourcePlace>,
}

/// A source line and the lines that inlined it, innermost first.
pub type SourcePlace = std::sync::Arc<[SourceLine]>;

/// A line of CUDA source.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct SourceLine {
    /// The path that the compiler recorded.
    pub file: std::sync::Arc<str>,
    /// The line, from 1.
    pub line: u32,
}

impl std::fmt::Display for SourceLine {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let name = self.file.rsplit(['/', '\\']).next().unwrap_or_default();
        write!(f, "{name}:{}", self.line)
    }
}

/// The target of a call. A call into the runtime has none: it is an opaque instruction.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Callee {
    /// A function of this program.
    Known(FunctionId),
    /// A function that the input does not name or does not hold. Only a trace can tell.
    Hidden,
    /// Whatever a function pointer holds.
    Indirect,
}

impl Instruction {
    /// Its opcode as it is written or, for a call, the function that it names.
    pub fn name(&self) -> &str {
        let syntax = syntax::Syntax::parse(&self.text);
        if self.operation.opcode == Opcode::Call { syntax.target().0 } else { syntax.opcode }
    }

    /// Its opcode, modifiers and constants, which stay the same when an edit elsewhere renumbers
    /// registers and labels.
    pub fn outline(&self) -> impl Iterator<Item = &str> {
        let syntax = syntax::Syntax::parse(&self.text);
        let is_constant = |operand: &&str| operand.starts_with(|c: char| c.is_ascii_digit() || c == '-');
        [syntax.opcode].into_iter().chain(syntax.modifiers()).chain(syntax.operands().into_iter().filter(is_constant))
    }
}

impl Function {
    /// The name as C++ writes it, with parameter types.
    pub fn signature(&self) -> String {
        demangle::demangle(&self.name, cpp_demangle::DemangleOptions::new()).unwrap_or_else(|| self.name.clone())
    }

    /// The name as C++ writes it, without parameter types.
    pub fn plain_name(&self) -> String {
        plain_name(&self.name)
    }

    /// The size of each parameter, if all are declared with one.
    pub fn parameter_bytes(&self) -> Option<Vec<u64>> {
        let bytes = |parameter: &Operand| match *parameter {
            Operand::Variable(variable) => self.names.variables[variable].bytes,
            _ => None,
        };
        self.names.parameters.iter().map(bytes).collect::<Option<_>>().filter(|_| self.kind == FunctionKind::Kernel)
    }

    /// Whether a parameter is declared as an array of bytes, as a structure is.
    pub fn takes_structure(&self, index: usize) -> bool {
        let own = self.names.variables.iter().find(|own| own.owner == Owner::Caller(Some(index)));
        own.is_some_and(|own| own.element.zip(own.bytes).is_some_and(|(element, bytes)| bytes > element.bytes()))
    }

    /// Whether `name` is this function's mangled name, signature or plain name, with or without its blanks.
    pub fn is_named(&self, name: &str) -> bool {
        let is_meant = |own: String| own.replace(' ', "") == name.replace(' ', "");
        self.name == name || is_meant(self.plain_name()) || is_meant(self.signature())
    }
}

impl Program {
    /// The kernels with this mangled or plain name.
    pub fn kernels_named(&self, name: &str) -> Vec<FunctionId> {
        let is_meant = |own: &Function| own.is_named(name) && own.kind != FunctionKind::Device;
        self.functions.iter_enumerated().filter(|(_, own)| is_meant(own)).map(|(id, _)| id).collect()
    }

    /// The PC of a block's first instruction.
    pub fn block_pc(&self, block: BlockId) -> Pc {
        self.instructions[self.blocks[block].instructions.start].pc
    }

    /// A block's last instruction.
    pub fn terminator(&self, block: BlockId) -> &Instruction {
        &self.instructions[self.blocks[block].instructions.last()]
    }

    /// The instruction at `pc`.
    pub fn instruction_at(&self, pc: Pc) -> Option<InstructionId> {
        self.instructions.binary_search_by_key(&pc, |instruction| instruction.pc).ok()
    }

    /// The block that holds an instruction.
    pub fn block_of(&self, instruction: InstructionId) -> BlockId {
        BlockId::new(self.blocks.raw.partition_point(|block| block.instructions.end <= instruction))
    }

    /// All instructions of a function.
    pub fn instructions_of(&self, function: FunctionId) -> Span<InstructionId> {
        let blocks = self.functions[function].blocks;
        Span { start: self.blocks[blocks.start].instructions.start, end: self.blocks[blocks.last()].instructions.end }
    }

    /// The callees that a function's instructions name.
    pub fn known_callees(&self, function: FunctionId) -> impl Iterator<Item = FunctionId> {
        self.instructions_of(function).iter().filter_map(|id| match self.instructions[id].callee {
            Some(Callee::Known(callee)) => Some(callee),
            _ => None,
        })
    }

    /// A function, and then all that its instructions name as callees, directly or not.
    pub fn reachable_from(&self, function: FunctionId) -> Vec<FunctionId> {
        let (mut found, mut seen) = (vec![function], rustc_hash::FxHashSet::from_iter([function]));
        let mut next = 0;
        while let Some(&caller) = found.get(next) {
            found.extend(self.known_callees(caller).filter(|&callee| seen.insert(callee)));
            next += 1;
        }
        found
    }

    /// The instructions of a block.
    pub fn code(&self, block: BlockId) -> &[Instruction] {
        let span = self.blocks[block].instructions;
        &self.instructions.raw[span.start.index()..span.end.index()]
    }

    /// The source line that most of a block's instructions come from, or were inlined at.
    pub fn source_of(&self, block: BlockId) -> Option<&SourceLine> {
        let lines = self.code(block).iter().filter_map(|instruction| instruction.source.as_ref()?.last());
        let counts = lines.sorted_unstable().dedup_with_count();
        counts.min_by_key(|&(count, _)| std::cmp::Reverse(count)).map(|(_, line)| line)
    }
}
