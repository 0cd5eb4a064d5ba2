//! Flow facts: what the user knows about loops and blocks.

use crate::analysis::{LoopId, Structure};
use crate::cfg::{BlockId, FunctionId, Instruction};
use crate::profile::{Profile, Timings};
use crate::units::Pc;
use itertools::{Either, Itertools};
use rustc_hash::{FxHashMap, FxHashSet};
use serde::Deserialize;
use toml::Spanned;

/// A flow fact that cannot be used.
#[derive(Debug, thiserror::Error)]
pub enum FactError {
    /// The file is not a list of facts.
    #[error(
        "{place}: {cause}\n  help: a fact is [[loop]] with function, pc or line, and max; or [[never]] with function, and pc or line"
    )]
    Syntax {
        /// The file and line.
        place: String,
        /// What is wrong.
        cause: String,
    },
    /// A fact matches nothing in the program.
    #[error(
        "{fact} matches nothing in {program}: {cause}\n  help: `wcet graph --cfg FILE` lists the functions and loops"
    )]
    NoMatch {
        /// The fact and its place.
        fact: String,
        /// The program's files.
        program: String,
        /// What was not found.
        cause: String,
    },
    /// A trace shows that a fact is false.
    #[error(
        "{fact} is contradicted by {run}: {seen}\n  help: correct the fact, or leave out runs whose inputs it does not cover"
    )]
    Contradicted {
        /// The fact and its place.
        fact: String,
        /// The trace.
        run: String,
        /// What it shows.
        seen: String,
    },
}

impl FactError {
    /// The cause, without the next step.
    pub fn summary(&self) -> String {
        self.to_string().lines().next().unwrap_or_default().into()
    }
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct File {
    #[serde(default, rename = "loop")]
    loops: Vec<Spanned<Entry>>,
    #[serde(default)]
    never: Vec<Spanned<Entry>>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Entry {
    function: String,
    pc: Option<Pc>,
    line: Option<String>,
    max: Option<u64>,
}

enum Place<'a> {
    Pc(Pc),
    Line(&'a str, u32),
}

/// A limit on the executions of a loop's header by one thread, for each entry.
#[derive(Clone, Debug)]
pub struct LoopFact {
    /// The limit.
    pub max: u64,
    /// The fact and its place, for messages.
    pub name: String,
}

/// Flow facts, matched to a program.
#[derive(Clone, Debug, Default)]
pub struct Facts {
    /// The lowest limit given for each loop.
    pub loops: FxHashMap<LoopId, LoopFact>,
    /// The blocks that do not run, each with its fact and that fact's place.
    pub never: FxHashMap<BlockId, String>,
}

impl Facts {
    /// Reads the TOML `text` of the file called `file`. A block that `profile` shows cannot be
    /// declared never to run.
    pub fn parse(file: &str, text: &str, structure: &Structure, profile: &Profile) -> Result<Self, FactError> {
        let place =
            |offset: usize| format!("{file}:{}", 1 + text.bytes().take(offset).filter(|&byte| byte == b'\n').count());
        let syntax = |offset, cause: &str| FactError::Syntax { place: place(offset), cause: cause.into() };
        let parsed: File =
            toml::from_str(text).map_err(|error| syntax(error.span().map_or(0, |span| span.start), error.message()))?;
        let mut facts = Self::default();
        for (entry, is_loop) in
            parsed.loops.iter().map(|entry| (entry, true)).chain(parsed.never.iter().map(|entry| (entry, false)))
        {
            let (offset, Entry { function, pc, line, max }) = (entry.span().start, entry.get_ref());
            let line = line.as_ref().map(|line| {
                line.rsplit_once(':').and_then(|(file, number)| Some(Place::Line(file, number.parse().ok()?)))
            });
            let at = match (pc, line) {
                (Some(pc), None) => Place::Pc(*pc),
                (None, Some(Some(line))) => line,
                _ => return Err(syntax(offset, "a fact needs either `pc = 0x…` or `line = \"file.cu:7\"`")),
            };
            if max.is_some() != is_loop {
                return Err(syntax(offset, "a [[loop]] needs `max`, and a [[never]] takes none"));
            }
            let name = format!("{}: the fact on {function} at {at}", place(offset));
            let matcher = Matcher::new(structure, function, at, &name)?;
            match *max {
                Some(max) => matcher
                    .loops()?
                    .into_iter()
                    .for_each(|(id, extra)| facts.limit(id, max.saturating_add(extra), &name)),
                None => {
                    facts.never.extend(matcher.unseen_blocks(profile)?.into_iter().map(|block| (block, name.clone())))
                }
            }
        }
        Ok(facts)
    }

    /// Whether `text` states any fact, even in a form that is not yet complete.
    pub fn are_in(text: &str) -> bool {
        let tables = text.lines().filter_map(|line| Some(line.trim().strip_prefix("[[")?.split_once("]]")?.0.trim()));
        tables.into_iter().any(|name| ["loop", "never"].contains(&name))
            || toml::from_str::<File>(text).is_ok_and(|file| !file.loops.is_empty() || !file.never.is_empty())
    }

    /// Checks that no run of `profile` reaches a block that is said never to run.
    pub(super) fn check_never(
        &self,
        structure: &Structure,
        profile: &Profile,
        launches: &Timings,
    ) -> Result<(), FactError> {
        let mut blocks = self.never.iter().sorted();
        blocks.try_for_each(|(&block, name)| {
            contradiction(structure, profile, [launches], block, name).map_or(Ok(()), Err)
        })
    }

    fn limit(&mut self, id: LoopId, max: u64, name: &str) {
        if self.loops.get(&id).is_none_or(|fact| max < fact.max) {
            self.loops.insert(id, LoopFact { max, name: name.into() });
        }
    }
}

impl std::fmt::Display for Place<'_> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Pc(pc) => write!(f, "pc {pc}"),
            Self::Line(file, line) => write!(f, "{file}:{line}"),
        }
    }
}

/// Finds what one fact speaks of.
struct Matcher<'a> {
    structure: &'a Structure,
    functions: Vec<FunctionId>,
    place: Place<'a>,
    name: &'a str,
}

impl<'a> Matcher<'a> {
    fn new(structure: &'a Structure, function: &str, place: Place<'a>, name: &'a str) -> Result<Self, FactError> {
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

    /// The loops meant, each with how much more often its header can run than the block named.
    fn loops(&self) -> Result<Vec<(LoopId, u64)>, FactError> {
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
        let tested_here = |&(id, _): &(LoopId, u64)| {
            loops.all[id]
                .exits
                .iter()
                .any(|&exit| loops.innermost(exit) == Some(id) && self.is_here(program.terminator(exit), false))
        };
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
            false => Ok(found),
        }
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
    fn unseen_blocks(&self, profile: &Profile) -> Result<Vec<BlockId>, FactError> {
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
fn contradiction<'a>(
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
