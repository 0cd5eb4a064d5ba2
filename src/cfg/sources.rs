//! A set of dump and PTX files to one [`Program`].

use super::draft::{Draft, assemble};
use super::modules::{has_version, modules};
use super::{CfgError, Program, dump, ptx};
use crate::units::Pc;
use itertools::Itertools;
use std::collections::BTreeMap;

/// The text of a dump, of a log that holds one, or of a PTX file.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct ProgramFile {
    /// Its name, for messages.
    pub name: String,
    /// Its contents.
    pub text: String,
    /// Where `text` is only some lines of the file, the number of each. Otherwise empty.
    pub lines: Vec<usize>,
}

impl ProgramFile {
    /// A whole file.
    pub fn new(name: impl Into<String>, text: impl Into<String>) -> Self {
        Self { name: name.into(), text: text.into(), lines: Vec::new() }
    }

    /// Whether it is PTX, and not a dump.
    pub fn is_ptx(&self) -> bool {
        has_version(&self.text)
    }
}

/// The key by which the simulator orders the `APP.N.sm_XX.ptx` files that it loads: SM version,
/// then name. Other names all have the same key, and so keep their order.
pub fn load_order(path: &str) -> Option<(u32, &str)> {
    let name = path.rsplit('/').next()?;
    let version = name.rsplit_once(".sm_")?.1.split(|c: char| !c.is_ascii_digit()).next()?;
    Some((version.parse().ok()?, name))
}

/// The PTX files that take PCs: all, less those with line information that stand beside plain ones.
pub fn loaded_ptx(files: &[ProgramFile]) -> Vec<&ProgramFile> {
    let has_lines = |file: &&ProgramFile| {
        load_order(&file.name).is_none() && file.text.lines().any(|line| line.split_whitespace().next() == Some(".loc"))
    };
    let mut ptx = files.iter().filter(|file| file.is_ptx()).collect_vec();
    if ptx.len() > 1 && !ptx.iter().all(has_lines) {
        ptx.retain(|file| !has_lines(file));
    }
    ptx
}

/// Whether the names of these PTX files leave their order open.
pub fn needs_order(ptx: &[&ProgramFile]) -> bool {
    ptx.len() > 1 && ptx.iter().any(|file| load_order(&file.name).is_none())
}

impl Program {
    /// Reads dumps and PTX files, the latter in the order in which the simulator loads them.
    ///
    /// A function may stand in several dumps, or in a dump and the PTX, if they agree. PTX compiled
    /// with `-lineinfo` that is given beside the PTX which ran takes no PCs: it must have the same
    /// instructions, and adds their source lines.
    pub fn parse(files: &[ProgramFile]) -> Result<Self, CfgError> {
        let mut functions: BTreeMap<String, Draft> = BTreeMap::new();
        let (mut dumped, mut next_pc, mut either_side_first) = (Vec::new(), Pc(0), false);
        let loaded = loaded_ptx(files);
        let mut annotated = Vec::new();
        for file @ ProgramFile { name, text, lines } in files {
            if file.is_ptx() && !loaded.contains(&file) {
                annotated.extend(ptx::parse(name, text, &mut Pc(0))?);
                continue;
            }
            if file.is_ptx() {
                // Of two definitions, the one loaded last runs.
                functions
                    .extend(ptx::parse(name, text, &mut next_pc)?.into_iter().map(|draft| (draft.name.clone(), draft)));
                continue;
            }
            let dump = dump::parse(name, text, lines)?;
            if dump.drafts.is_empty() {
                return Err(CfgError::NoFunctions(name.clone()));
            }
            either_side_first |= dump.is_version_3;
            dumped.extend(dump.drafts);
        }
        for draft in annotated {
            match functions.get_mut(&draft.name) {
                Some(known) if known.same_code(&draft) => known.take_lines(&draft),
                Some(known) => return Err(draft.conflict(known)),
                None => {
                    return Err(CfgError::Conflict {
                        pc: draft.pc(),
                        file: draft.file,
                        function: draft.name,
                        other: "the other PTX".into(),
                    });
                }
            }
        }
        for draft in dumped {
            match functions.get(&draft.name) {
                None => drop(functions.insert(draft.name.clone(), draft)),
                Some(known) if known.pc() == draft.pc() && known.same_code(&draft) => {}
                Some(known) if known.same_code(&draft) && loaded.iter().any(|file| file.name == known.file) => {
                    return Err(draft.misplaced(known));
                }
                Some(known) => return Err(draft.conflict(known)),
            }
        }
        let mut origin = files.iter().take(3).map(|file| &file.name).join(", ");
        if files.len() > 3 {
            origin += &format!(" and {} more", files.len() - 3);
        }
        if functions.is_empty() {
            return Err(CfgError::NoFunctions(origin));
        }
        let ptx_modules = loaded.iter().map(|file| modules(&file.text).len()).sum();
        let is_in_given_order = needs_order(&loaded);
        Ok(Self {
            either_side_first,
            origin,
            ptx_modules,
            is_in_given_order,
            ..assemble(functions.into_values().collect())?
        })
    }
}
