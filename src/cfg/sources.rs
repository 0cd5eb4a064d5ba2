//! A set of dump and PTX files to one [`Program`].

use super::draft::{Draft, assemble};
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
        self.text.lines().any(|line| line.trim_start().starts_with(".version"))
    }
}

/// The key by which the simulator orders the `APP.N.sm_XX.ptx` files that it loads: SM version,
/// then name. Other names all have the same key, and so keep their order.
pub fn load_order(path: &str) -> Option<(u32, &str)> {
    let name = path.rsplit('/').next()?;
    let version = name.rsplit_once(".sm_")?.1.split(|c: char| !c.is_ascii_digit()).next()?;
    Some((version.parse().ok()?, name))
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
        let has_lines = |file: &ProgramFile| {
            load_order(&file.name).is_none()
                && file.text.lines().any(|line| line.split_whitespace().next() == Some(".loc"))
        };
        let has_plain_ptx = files.len() > 1 && files.iter().any(|file| file.is_ptx() && !has_lines(file));
        let mut annotated = Vec::new();
        for file @ ProgramFile { name, text, lines } in files {
            if has_plain_ptx && file.is_ptx() && has_lines(file) {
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
        Ok(Self { either_side_first, origin, ..assemble(functions.into_values().collect())? })
    }
}
