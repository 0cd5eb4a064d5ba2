//! Functions as a front end reads them, and their assembly into one [`Program`].

use super::syntax::Syntax;
use super::{
    Block, BlockId, Callee, CfgError, Function, FunctionId, FunctionKind, Instruction, Names, Opcode, Program,
};
use crate::limits;
use crate::units::{Pc, Span};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

/// The calls that the simulator or the driver carries out itself.
const RUNTIME: [&str; 4] = ["vprintf", "malloc", "free", "__assertfail"];

/// A function with at least one block.
pub struct Draft {
    pub name: String,
    /// Other names by which it can be called.
    pub aliases: Vec<String>,
    pub kind: FunctionKind,
    pub file: String,
    pub blocks: Vec<DraftBlock>,
    pub names: Names,
}

/// A block with at least one instruction. The index after the last block is the virtual exit.
#[derive(Default)]
pub struct DraftBlock {
    pub instructions: Vec<Instruction>,
    pub successors: SmallVec<[usize; 2]>,
}

impl Draft {
    /// A function whose blocks are yet to be read.
    pub fn new(name: &str, kind: FunctionKind, file: &str) -> Self {
        Self {
            name: name.into(),
            aliases: Vec::new(),
            kind,
            file: file.into(),
            blocks: Vec::new(),
            names: Names::default(),
        }
    }

    pub fn pc(&self) -> Pc {
        self.blocks[0].instructions[0].pc
    }

    fn instructions(&self) -> impl DoubleEndedIterator<Item = &Instruction> {
        self.blocks.iter().flat_map(|block| &block.instructions)
    }

    /// Whether both have the same instructions and control flow, at any address. A dump shows only
    /// the end of an instruction that has several lines.
    pub fn same_code(&self, other: &Self) -> bool {
        let shape = |block: &DraftBlock| (block.instructions.len(), block.successors.clone());
        let backwards = |text: &str| text.chars().rev().filter(|&c| c != ' ').collect::<String>();
        let agree = |a: &str, b: &str| a == b || backwards(a).chars().zip(backwards(b).chars()).all(|(a, b)| a == b);
        self.blocks.iter().map(shape).eq(other.blocks.iter().map(shape))
            && self.instructions().zip(other.instructions()).all(|(a, b)| agree(&a.text, &b.text))
    }

    /// Takes the source lines of the same code.
    pub fn take_lines(&mut self, other: &Self) {
        let own = self.blocks.iter_mut().flat_map(|block| &mut block.instructions);
        own.zip(other.instructions()).for_each(|(own, other)| own.source.clone_from(&other.source));
    }

    /// The error for a dumped function that `ptx` has at another PC.
    pub fn misplaced(&self, ptx: &Self) -> CfgError {
        CfgError::Misplaced { file: self.file.clone(), function: self.name.clone(), pc: self.pc(), in_ptx: ptx.pc() }
    }

    pub fn conflict(&self, other: &Self) -> CfgError {
        CfgError::Conflict {
            file: self.file.clone(),
            function: self.name.clone(),
            pc: self.pc(),
            other: other.file.clone(),
        }
    }

    /// Sets each block's successors from its last instruction. `targets` gives the blocks that the
    /// branch ending a block can reach.
    pub fn derive_edges(
        &mut self,
        mut targets: impl FnMut(usize, &Instruction) -> Result<SmallVec<[usize; 2]>, CfgError>,
    ) -> Result<(), CfgError> {
        let exit = self.blocks.len();
        for (index, block) in self.blocks.iter_mut().enumerate() {
            let last = &block.instructions[block.instructions.len() - 1];
            let operation = &last.operation;
            if operation.opcode.jumps() {
                block.successors = targets(index, last)?;
            } else if operation.opcode.leaves() {
                block.successors.push(exit);
            }
            if operation.guard.is_some() || block.successors.is_empty() {
                block.successors.push(index + 1);
            }
            block.successors.sort_unstable();
            block.successors.dedup();
        }
        Ok(())
    }
}

/// Lays out functions with distinct names by PC and resolves their calls.
pub fn assemble(mut drafts: Vec<Draft>) -> Result<Program, CfgError> {
    drafts.sort_by_key(Draft::pc);
    for pair in drafts.windows(2) {
        if pair[0].instructions().next_back().is_some_and(|last| last.pc >= pair[1].pc()) {
            return Err(pair[1].conflict(&pair[0]));
        }
    }
    let mut names = FxHashMap::default();
    for (index, draft) in drafts.iter().enumerate() {
        names.insert(draft.name.clone(), FunctionId::new(index));
        for alias in &draft.aliases {
            names.entry(alias.clone()).or_insert(FunctionId::new(index));
        }
    }
    let mut program = Program::default();
    for draft in drafts {
        let (start, exit) = (program.blocks.next_idx(), draft.blocks.len());
        for block in draft.blocks {
            let first = program.instructions.next_idx();
            program.instructions.extend(block.instructions.into_iter().map(|mut instruction| {
                instruction.callee = callee(&instruction, &names);
                instruction
            }));
            let inside = block.successors.iter().filter(|&&successor| successor < exit);
            program.blocks.push(Block {
                function: program.functions.next_idx(),
                instructions: Span { start: first, end: program.instructions.next_idx() },
                successors: inside.map(|&successor| BlockId::new(start.index() + successor)).collect(),
                exits: block.successors.contains(&exit),
            });
        }
        check_size(&draft.file, program.blocks.len(), program.instructions.len())?;
        let blocks = Span { start, end: program.blocks.next_idx() };
        program.functions.push(Function { name: draft.name, kind: draft.kind, blocks, names: draft.names });
    }
    Ok(program)
}

/// Refuses a program as soon as it has grown past the limits.
pub fn check_size(file: &str, blocks: usize, instructions: usize) -> Result<(), CfgError> {
    let sizes = [(blocks, limits::BLOCKS, "basic blocks"), (instructions, limits::INSTRUCTIONS, "instructions")];
    match sizes.into_iter().find(|(size, limit, _)| size > limit) {
        Some((_, limit, what)) => Err(CfgError::TooLarge { file: file.into(), what, limit }),
        None => Ok(()),
    }
}

fn callee(instruction: &Instruction, names: &FxHashMap<String, FunctionId>) -> Option<Callee> {
    let text = &*instruction.text;
    // A dump shows only the last line of a call: `);`, or `, prototype_0;` through a pointer.
    if text == ");" {
        return Some(Callee::Hidden);
    }
    if text.starts_with(", prototype") {
        return Some(Callee::Indirect);
    }
    let (target, has_prototype) =
        (instruction.operation.opcode == Opcode::Call).then(|| Syntax::parse(text).target())?;
    match names.get(target) {
        Some(&function) => Some(Callee::Known(function)),
        None if has_prototype || target.starts_with('%') => Some(Callee::Indirect),
        None if RUNTIME.contains(&target) || target.starts_with("cuda") => None,
        None => Some(Callee::Hidden),
    }
}
