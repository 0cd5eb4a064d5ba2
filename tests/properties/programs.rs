//! Random programs: irreducible, with several exits, early returns and nested calls.

use rand::prelude::*;
use std::fmt::Write;
use wcet::analysis::Structure;
use wcet::cfg::{Program, ProgramFile};

pub const REGISTERS: usize = 4;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Op {
    /// One instruction of the prologue.
    Prepare,
    Add(usize, usize),
    Load(usize),
    Call(usize),
    /// The target, and whether the guard is the same for all lanes.
    Branch(usize, bool),
    Jump(usize),
    MaybeReturn,
    Return,
    Exit,
}

#[derive(Debug)]
pub struct Block {
    pub pc: u64,
    pub ops: Vec<Op>,
}

/// Function 0 is the kernel, and a function calls only later ones.
#[derive(Debug)]
pub struct Code(pub Vec<Vec<Block>>);

/// The instructions that set the two predicates, at the start of each function.
const PROLOGUE: [&str; 3] =
    ["setp.eq.u32 %varies, %tid.x, 0;", "setp.eq.u32 %same, %ctaid.x, 0;", "mov.u32 %address, 0;"];

impl Code {
    pub fn random(rng: &mut impl Rng, all_exit: bool) -> Self {
        let count = rng.random_range(1..=3);
        let mut functions: Vec<Vec<Block>> = Vec::new();
        while functions.len() < count {
            let function = random_function(rng, functions.len(), count);
            if !all_exit || (0..function.len()).all(|block| reaches(&function, block, function.len(), None)) {
                functions.push(function);
            }
        }
        let mut pc = 0;
        for block in functions.iter_mut().flatten() {
            block.pc = pc;
            pc += 8 * block.ops.len() as u64;
        }
        Self(functions)
    }

    fn text(&self, function: usize, block: usize, index: usize) -> String {
        match self.0[function][block].ops[index] {
            Op::Prepare => PROLOGUE[index].into(),
            Op::Add(to, from) => format!("add.s32 %r{to}, %r{from}, 1;"),
            Op::Load(to) => format!("ld.global.u32 %r{to}, [%address];"),
            Op::Call(callee) => format!("call.uni f{callee},\n(\n);"),
            Op::Branch(to, same) => format!("@%{} bra L{to};", if same { "same" } else { "varies" }),
            Op::Jump(to) => format!("bra.uni L{to};"),
            Op::MaybeReturn => "@%varies ret;".into(),
            Op::Return => "ret;".into(),
            Op::Exit => "exit;".into(),
        }
    }

    pub fn ptx(&self) -> String {
        let mut text = ".version 8.1\n".to_owned();
        for (function, blocks) in self.0.iter().enumerate() {
            writeln!(text, "{} f{function}()\n{{", if function == 0 { ".entry" } else { ".func" }).unwrap();
            for (block, own) in blocks.iter().enumerate() {
                writeln!(text, "L{block}:").unwrap();
                (0..own.ops.len()).for_each(|index| writeln!(text, "{}", self.text(function, block, index)).unwrap());
            }
            text += "}\n";
        }
        text
    }

    /// A dump as 4.2 prints it, with links and without callees, or as 3.x does, with labels.
    pub fn dump(&self, version_3: bool) -> String {
        let mut text = String::new();
        for (function, blocks) in self.0.iter().enumerate() {
            writeln!(text, "Printing basic blocks for function 'f{function}':").unwrap();
            for (block, own) in blocks.iter().enumerate() {
                if version_3 {
                    writeln!(text, "bb_{block:02}\t:    (a.ptx:1) L{block}:").unwrap();
                }
                for index in 0..own.ops.len() {
                    let (pc, whole) = (own.pc + 8 * index as u64, self.text(function, block, index));
                    let shown = if version_3 { whole.replace('\n', " ") } else { whole.lines().last().unwrap().into() };
                    writeln!(text, "bb_{block:02}\t:  PC={pc:#05x} (a.ptx:{pc}) {shown}").unwrap();
                }
            }
            writeln!(text, "Summary of basic blocks for 'f{function}':").unwrap();
            if !version_3 {
                writeln!(text, "Printing basic blocks links for function 'f{function}':").unwrap();
                for block in 0..=blocks.len() {
                    writeln!(text, "ID: {block}\t:Successors: {}", itertools::join(successors(blocks, block), " "))
                        .unwrap();
                }
            }
        }
        text
    }
}

pub fn structure(text: String) -> Structure {
    Structure::new(Program::parse(&[ProgramFile::new("random", text)]).unwrap()).unwrap()
}

fn random_function(rng: &mut impl Rng, function: usize, functions: usize) -> Vec<Block> {
    let count = rng.random_range(1..=if function == 0 { 10 } else { 5 });
    let block = |index: usize| {
        let mut ops = vec![Op::Prepare; if index == 0 { PROLOGUE.len() } else { 0 }];
        ops.extend((0..rng.random_range(0..3)).map(|_| match rng.random_range(0..8) {
            0 if function + 1 < functions => Op::Call(rng.random_range(function + 1..functions)),
            1 | 2 => Op::Load(rng.random_range(0..REGISTERS)),
            _ => Op::Add(rng.random_range(0..REGISTERS), rng.random_range(0..REGISTERS)),
        }));
        let (anywhere, later) =
            (rng.random_range(0..count), rng.random_range(index..count).max(index + 1).min(count - 1));
        match rng.random_range(0..16) {
            _ if index + 1 == count => ops.push(if anywhere % 4 == 1 { Op::Jump(anywhere) } else { Op::Return }),
            0..=3 => ops.push(Op::Branch(anywhere, false)),
            4..=7 => ops.push(Op::Branch(later, false)),
            8 => ops.push(Op::Branch(later, true)),
            9 | 10 => ops.push(Op::Jump(later)),
            11 => ops.push(Op::MaybeReturn),
            12 => ops.push(if anywhere % 2 == 0 { Op::Return } else { Op::Exit }),
            _ if ops.is_empty() => ops.push(Op::Add(0, 1)),
            _ => {}
        }
        Block { pc: 0, ops }
    };
    (0..count).map(block).collect()
}

/// The taken side first. The index after the last block is the exit.
pub fn successors(blocks: &[Block], block: usize) -> Vec<usize> {
    match blocks.get(block).map(|own| *own.ops.last().unwrap()) {
        None => vec![],
        Some(Op::Branch(to, _)) if to != block + 1 => vec![to, block + 1],
        Some(Op::Jump(to)) => vec![to],
        Some(Op::MaybeReturn) => vec![blocks.len(), block + 1],
        Some(Op::Return | Op::Exit) => vec![blocks.len()],
        Some(_) => vec![block + 1],
    }
}

/// Whether a path leads from `from` to `to` without touching `avoided`.
pub fn reaches(blocks: &[Block], from: usize, to: usize, avoided: Option<usize>) -> bool {
    let (mut stack, mut seen) = (vec![from], vec![false; blocks.len() + 1]);
    while let Some(block) = stack.pop() {
        if Some(block) != avoided && !std::mem::replace(&mut seen[block], true) {
            stack.extend(successors(blocks, block));
        }
    }
    seen[to]
}

/// The one of `dominators` that all the others dominate.
pub fn nearest(dominators: Vec<usize>, dominates: impl Fn(usize, usize) -> bool) -> Option<usize> {
    dominators.iter().copied().find(|&one| dominators.iter().all(|&other| other == one || dominates(other, one)))
}

/// The immediate post-dominator by its definition, for a block that can exit.
pub fn ipdom(blocks: &[Block], block: usize) -> usize {
    let post_dominates = |a: usize, b: usize| !reaches(blocks, b, blocks.len(), Some(a));
    nearest(
        (0..=blocks.len()).filter(|&other| other != block && post_dominates(other, block)).collect(),
        post_dominates,
    )
    .unwrap()
}
