//! Which loops, blocks and accesses a flow fact speaks of.

use super::FactError;
use crate::analysis::{LoopId, Structure};
use crate::cfg::{BlockId, FunctionId, Instruction, InstructionId, Opcode};
use crate::profile::{Profile, Timings};
use crate::units::Pc;
use itertools::{Either, Itertools};
use rustc_hash::FxHashSet;

#[derive(Clone, Copy)]
pub enum Place<'a> {
    Pc(Pc),
    Line(&'a str, u32),
    /// The whole function.
    Anywhere,
}

impl std::fmt::Display for Place<'_> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Pc(pc) => write!(f, "at pc {pc}"),
            Self::Line(file, line) => write!(f, "at {file}:{line}"),
            Self::Anywhere => write!(f, "and all its accesses"),
        }
    }
}

/// Finds what one fact speaks of.
pub struct Matcher<'a> {
    structure: &'a Structure,
    functions: Vec<FunctionId>,
    place: Place<'a>,
    name: &'a str,
}

impl<'a> Matcher<'a> {
    pub fn new(structure: &'a Structure, function: &str, place: Place<'a>, name: &'a str) -> Result<Self, FactError> {
        let all = structure.program.functions.iter_enumerated();
        let matcher = Self {
            structure,
            functions: all.filter(|(_, own)| own.is_named(function)).map(|(id, _)| id).collect(),
            place,
            name,
        };
        let has_lines = || structure.program.instructions.iter().any(|instruction| instruction.source.is_some());
        match matcher.place {
            _ if matcher.functions.is_empty() => Err(matcher.no_match(format!("there is no function {function}"))),
            Place::Line(..) if !has_lines() => {
                Err(matcher.no_match("it has no source lines; pass PTX compiled with -lineinfo".into()))
            }
            _ => Ok(matcher),
        }
    }

    fn no_match(&self, cause: String) -> FactError {
        FactError::NoMatch { fact: self.name.into(), program: self.structure.program.origin.clone(), cause }
    }

    fn blocks(&self) -> impl Iterator<Item = BlockId> {
        self.functions.iter().flat_map(|&function| self.structure.program.functions[function].blocks.iter())
    }

    /// Whether an instruction is at the place, or was inlined there if `inlined` allows that.
    fn is_here(&self, instruction: &Instruction, inlined: bool) -> bool {
        match self.place {
            Place::Anywhere => true,
            Place::Pc(pc) => instruction.pc == pc,
            Place::Line(file, line) => {
                let lines =
                    instruction.source.iter().flat_map(|place| place.iter().take(if inlined { usize::MAX } else { 1 }));
                lines.into_iter().any(|own| own.line == line && std::path::Path::new(&*own.file).ends_with(file))
            }
        }
    }

    fn holds(&self, block: BlockId) -> bool {
        self.structure.program.code(block).iter().any(|instruction| self.is_here(instruction, false))
    }

    /// The accesses meant.
    pub fn accesses(&self) -> Result<Vec<InstructionId>, FactError> {
        let program = &self.structure.program;
        let is_meant = |&id: &InstructionId| {
            let instruction = &program.instructions[id];
            let opcode = instruction.operation.opcode;
            (opcode.accesses_memory() || opcode == Opcode::Tex) && self.is_here(instruction, true)
        };
        let all = self.functions.iter().flat_map(|&own| program.instructions_of(own).iter());
        match all.filter(is_meant).collect_vec() {
            none if none.is_empty() => Err(self.no_match("the function has no load, store or atomic there".into())),
            found => Ok(found),
        }
    }

    /// The functions that are meant as a whole.
    pub fn whole_functions(&self) -> &[FunctionId] {
        if matches!(self.place, Place::Anywhere) { &self.functions } else { &[] }
    }

    /// The loops meant, each with how much more often its header can run than the fact counts.
    pub fn loops(&self) -> Result<Vec<(LoopId, u64)>, FactError> {
        let Structure { program, loops, .. } = self.structure;
        let headed = |block| loops.headed_by(block).map(|id| (id, 0));
        if let Place::Pc(pc) = self.place {
            let block = self
                .blocks()
                .find(|&block| self.holds(block))
                .ok_or_else(|| self.no_match(format!("the function has no PC {pc}")))?;
            let id = loops.innermost(block).ok_or_else(|| self.no_match(format!("PC {pc} is in no loop")))?;
            let counted = || (loops.all[id].irreducible && self.cuts_every_cycle(id, block)).then_some((id, 1));
            let header = program.block_pc(loops.all[id].header);
            return Ok(vec![
                headed(block)
                    .or_else(counted)
                    .ok_or_else(|| self.no_match(format!("the loop around it is counted at PC {header}")))?,
            ]);
        }
        // A loop's own line is that of its test. The compiler may have made several loops of it.
        let tested_here =
            |&(id, _): &(LoopId, u64)| loops.own_exits(id).any(|exit| self.is_here(program.terminator(exit), false));
        let mut found = self.blocks().filter_map(headed).filter(tested_here).collect_vec();
        if found.is_empty() {
            found = self.blocks().filter(|&block| self.holds(block)).filter_map(headed).collect();
        }
        let nested = found
            .iter()
            .any(|&(inner, _)| loops.outwards(loops.all[inner].parent).any(|outer| found.contains(&(outer, 0))));
        match found.is_empty() || nested {
            true => Err(self.no_match(
                if nested {
                    "that line has loops inside each other; name one by its pc"
                } else {
                    "no loop starts on that line"
                }
                .into(),
            )),
            false => Ok(found.into_iter().map(|(id, _)| (id, self.is_tested_first(id).into())).collect()),
        }
    }

    /// How many of the iterations that the fact counts one execution of a loop's header does. What
    /// the compiler adds to unroll a loop has that loop's line, unlike a mask in the source before it.
    pub fn factor(&self, id: LoopId) -> u64 {
        let instructions = &self.structure.program.instructions;
        let unrolled = self.structure.unrolled(id).filter(|_| matches!(self.place, Place::Line(..)));
        unrolled.filter(|own| self.is_here(&instructions[own.mask], false)).map_or(1, |own| own.factor)
    }

    /// Whether a loop can end at the test on its own line before an iteration's work is done. The
    /// header then runs once more than the source iterates.
    fn is_tested_first(&self, id: LoopId) -> bool {
        let Structure { program, loops, .. } = self.structure;
        let own = &loops.all[id];
        // A branch straight back to the header, or to a block that only jumps there, ends an iteration.
        let jumps_back =
            |&block: &BlockId| program.code(block).len() == 1 && program.blocks[block].successors[..] == [own.header];
        let is_last =
            |exit: BlockId| program.blocks[exit].successors.iter().any(|next| *next == own.header || jumps_back(next));
        let tests = own.exits.iter().filter(|&&exit| self.is_here(program.terminator(exit), false)).collect_vec();
        !tests.is_empty() && !tests.into_iter().any(|&exit| is_last(exit))
    }

    /// Whether a thread must run `block` between any two executions of the loop's header.
    fn cuts_every_cycle(&self, id: LoopId, block: BlockId) -> bool {
        let Structure { program, loops, .. } = self.structure;
        let (mut stack, mut seen) = (program.blocks[loops.all[id].header].successors.to_vec(), FxHashSet::default());
        while let Some(next) = stack.pop() {
            if next != block && loops.contains(id, next) && seen.insert(next) {
                stack.extend(&program.blocks[next].successors);
            }
        }
        !seen.contains(&loops.all[id].header)
    }

    /// The blocks meant. A line such as `if (rare) slow();` also has instructions in blocks that
    /// do run, so a line means the blocks that no run reached and that mostly come from it.
    pub fn unseen_blocks(&self, profile: &Profile) -> Result<Vec<BlockId>, FactError> {
        let program = &self.structure.program;
        let meant = |&block: &BlockId| {
            let here = program.code(block).iter().filter(|instruction| self.is_here(instruction, true)).count();
            let located = program.code(block).iter().filter(|instruction| instruction.source.is_some()).count();
            here > 0 && (matches!(self.place, Place::Pc(_)) || 2 * here > located)
        };
        let contradiction = |block| contradiction(self.structure, profile, profile.shapes.values(), block, self.name);
        let (seen, unseen): (Vec<_>, Vec<_>) = self
            .blocks()
            .filter(meant)
            .partition_map(|block| contradiction(block).map_or(Either::Right(block), Either::Left));
        match seen.into_iter().next() {
            _ if !unseen.is_empty() => Ok(unseen),
            Some(contradiction) => Err(contradiction),
            None => Err(self.no_match("the function has no block there".into())),
        }
    }
}

/// The error for a `fact` that says that a block never runs, if one of `launches` ran it.
pub fn contradiction<'a>(
    structure: &Structure,
    profile: &Profile,
    launches: impl IntoIterator<Item = &'a Timings>,
    block: BlockId,
    fact: &str,
) -> Option<FactError> {
    let ipoint = structure.ipg.of_block[block].start;
    let edges =
        launches.into_iter().filter(|timings| timings.ipoints.contains_key(&ipoint)).flat_map(|timings| &timings.edges);
    let source = edges.filter(|(edge, _)| edge.from == ipoint).map(|(_, times)| times.wcec.origin.source).min()?;
    Some(FactError::Contradicted {
        fact: fact.into(),
        run: profile.name(source).into(),
        seen: format!("it runs the block at PC {}", structure.program.block_pc(block)),
    })
}
