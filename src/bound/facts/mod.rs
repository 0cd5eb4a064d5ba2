//! Flow facts: what the user knows about loops, blocks, accesses, arguments and launches.

mod arguments;
mod deployed;
mod launches;
mod places;

pub use arguments::ArgumentFact;
pub use launches::LaunchesFact;

use crate::analysis::{LoopId, Structure};
use crate::cfg::{BlockId, FunctionId, InstructionId, Program};
use crate::profile::{Profile, Timings};
use crate::units::Pc;
use itertools::Itertools;
use places::{Matcher, Place, contradiction};
use rustc_hash::{FxHashMap, FxHashSet};
use serde::Deserialize;
use std::collections::BTreeMap;
use toml::Spanned;

/// A flow fact that cannot be used.
#[derive(Debug, thiserror::Error)]
pub enum FactError {
    /// The file is not a list of facts.
    #[error(
        "{place}: {cause}\n  help: a fact is [[loop]] with function, pc or line, and max; [[never]] with function, and pc or line; [[access]] with function, and pc, line or neither; [[argument]] with function, index, and min, max or bytes; or [[launches]] with function and max"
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
    #[serde(default, rename = "access")]
    accesses: Vec<Spanned<Entry>>,
    #[serde(default, rename = "argument")]
    arguments: Vec<Spanned<arguments::Entry>>,
    #[serde(default)]
    launches: Vec<Spanned<launches::Entry>>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Entry {
    function: String,
    pc: Option<Pc>,
    line: Option<String>,
    max: Option<u64>,
}

/// The table that an [`Entry`] is in.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Table {
    Loop,
    Never,
    Access,
}

/// A limit on one thread's way through a loop, for each entry.
#[derive(Clone, Debug)]
pub struct LoopFact {
    /// The most executions of its header.
    pub max: u64,
    /// If the fact speaks of the source's iterations, the most of those.
    pub iterations: Option<u64>,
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
    /// The accesses that are no worse than in the runs, each with its fact and that fact's place.
    pub accesses: FxHashMap<InstructionId, String>,
    /// The functions of which that is said as a whole.
    vouched_whole: FxHashSet<FunctionId>,
    /// What arguments can hold.
    pub arguments: Vec<ArgumentFact>,
    /// The lowest limit given for the launches of each kernel in a frame.
    pub launches: BTreeMap<FunctionId, LaunchesFact>,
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
        let tables = [(Table::Loop, &parsed.loops), (Table::Never, &parsed.never), (Table::Access, &parsed.accesses)];
        for (table, entry) in tables.into_iter().flat_map(|(table, all)| all.iter().map(move |entry| (table, entry))) {
            let (offset, Entry { function, pc, line, max }) = (entry.span().start, entry.get_ref());
            let line = line.as_ref().map(|line| {
                line.rsplit_once(':').and_then(|(file, number)| Some(Place::Line(file, number.parse().ok()?)))
            });
            let at = match (pc, line) {
                (Some(pc), None) => Place::Pc(*pc),
                (None, Some(Some(line))) => line,
                (None, None) if table == Table::Access => Place::Anywhere,
                _ => return Err(syntax(offset, "a fact needs either `pc = 0x…` or `line = \"file.cu:7\"`")),
            };
            if max.is_some() != (table == Table::Loop) {
                return Err(syntax(offset, "a [[loop]] needs `max`, and a [[never]] or an [[access]] takes none"));
            }
            let name = format!("{}: the fact on {function} {at}", place(offset));
            let matcher = Matcher::new(structure, function, at, &name)?;
            match *max {
                Some(max) => {
                    for (id, extra) in matcher.loops()? {
                        // A PC names one of the compiler's loops, and a line names the source's.
                        let iterations = matches!(at, Place::Line(..)).then_some(max);
                        let factor = matcher.factor(id);
                        facts.limit(
                            id,
                            LoopFact { max: (max / factor).saturating_add(extra), iterations, name: name.clone() },
                        );
                    }
                }
                None if table == Table::Access => {
                    facts.accesses.extend(matcher.accesses()?.into_iter().map(|id| (id, name.clone())));
                    facts.vouched_whole.extend(matcher.whole_functions());
                }
                None => {
                    facts.never.extend(matcher.unseen_blocks(profile)?.into_iter().map(|block| (block, name.clone())))
                }
            }
        }
        for entry in &parsed.arguments {
            let place = place(entry.span().start);
            facts.arguments.extend(entry.get_ref().facts(&place, structure)?);
        }
        for entry in &parsed.launches {
            for (kernel, fact) in entry.get_ref().facts(&place(entry.span().start), structure)? {
                if facts.launches.get(&kernel).is_none_or(|own| fact.max < own.max) {
                    facts.launches.insert(kernel, fact);
                }
            }
        }
        Ok(facts)
    }

    /// Whether an access that a kernel makes is said to be no worse than in the runs. A fact on a whole
    /// kernel covers the functions that it calls, while it is their caller.
    pub fn vouch_for(&self, kernel: Option<FunctionId>, access: InstructionId) -> bool {
        self.accesses.contains_key(&access) || kernel.is_some_and(|kernel| self.vouched_whole.contains(&kernel))
    }

    /// The facts that give one of a kernel's numbers a range.
    pub(super) fn ranges_of(&self, kernel: FunctionId) -> impl Iterator<Item = &ArgumentFact> {
        self.arguments.iter().filter(move |fact| fact.kernel == kernel && fact.bytes.is_none())
    }

    /// Whether `text` states any fact, even in a form that is not yet complete.
    pub fn are_in(text: &str) -> bool {
        let tables = text.lines().filter_map(|line| Some(line.trim().strip_prefix("[[")?.split_once("]]")?.0.trim()));
        tables.into_iter().any(|name| ["loop", "never", "access", "argument", "launches"].contains(&name))
            || toml::from_str::<File>(text).is_ok_and(|file| {
                file.loops.len() + file.never.len() + file.accesses.len() + file.arguments.len() + file.launches.len()
                    > 0
            })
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

    fn limit(&mut self, id: LoopId, fact: LoopFact) {
        if self.loops.get(&id).is_none_or(|own| fact.max < own.max) {
            self.loops.insert(id, fact);
        }
    }
}

/// The kernels that the fact called `fact` speaks of.
fn kernels_named(program: &Program, name: &str, fact: &str) -> Result<Vec<FunctionId>, FactError> {
    Some(program.kernels_named(name)).filter(|kernels| !kernels.is_empty()).ok_or_else(|| FactError::NoMatch {
        fact: fact.into(),
        program: program.origin.clone(),
        cause: format!("there is no kernel {name}"),
    })
}
