//! Whether stored runs come from one build and one simulator configuration.

use super::{StoredError, StoredRun};
use crate::cfg::{CfgError, Program, ProgramFile};
use crate::machine::Options;
use crate::trace::{Mark, Problem, Reading, Source, TraceError};
use itertools::Itertools;
use std::collections::BTreeMap;
use std::io::Read;
use std::ops::ControlFlow;

/// Limits on the options that are remembered. GPGPU-Sim 4.2 has about 230 short ones.
const SETTINGS: usize = 4096;
const SETTING_BYTES: usize = 4096;

/// What some runs have in common. Each fact comes with the name of the first run that showed it.
#[derive(Clone, Default)]
pub struct Agreement {
    ptx: Option<(String, Vec<ProgramFile>)>,
    /// Runs of one build may dump different functions, so each dump must fit all the others.
    dumps: Vec<(String, ProgramFile)>,
    settings: BTreeMap<String, (String, String)>,
}

/// Checks that the stored runs among `sources` fit each other, and the program given for them.
pub fn check_stored_runs<'s>(
    given: &[ProgramFile],
    sources: impl IntoIterator<Item = &'s Source>,
) -> Result<(), TraceError> {
    let mut agreement = Agreement::default();
    let mut given = given.first().map(|first| (first.name.as_str(), given));
    for source in sources.into_iter().filter(|source| source.is_rereadable()) {
        if let Some(run) = source.open_stored()? {
            given.take().map(|(name, files)| agreement.admit_program(name, files)).transpose()?;
            agreement.admit(source.name(), run)?;
        }
    }
    Ok(())
}

fn mixed(first: &str, second: &str, what: impl Into<String>) -> TraceError {
    TraceError::Mixed { first: first.into(), second: second.into(), what: what.into() }
}

impl Agreement {
    /// Adds a run, unless it differs from an earlier one. A refused run may be added in part.
    pub fn admit(&mut self, name: &str, run: StoredRun<impl Read + Send>) -> Result<(), TraceError> {
        self.admit_program(name, &run.header.program)?;
        if let Some(version) = &run.header.simulator {
            self.admit_setting(name, "the simulator's version", version)?;
        }
        let (settings, mut started) = (run.header.settings, false);
        run.read(Reading::ON_ONE_THREAD, |batch| {
            for placed in &batch.marks {
                match &placed.mark {
                    Mark::Started => started = true,
                    Mark::Option(option, value) if started && Options::is_of_the_gpu(option) => {
                        self.admit_setting(name, &format!("-{option}"), value)?;
                    }
                    // The simulator prints its options before it loads any code.
                    Mark::PtxFile(_) | Mark::Pushed(..) => return Ok(ControlFlow::Break(())),
                    _ => {}
                }
            }
            Ok(if batch.issues.is_empty() { ControlFlow::Continue(()) } else { ControlFlow::Break(()) })
        })?;
        self.admit_settings(name, settings)
    }

    /// Adds the hash of a run's configuration files, which is known before it starts.
    pub fn admit_settings(&mut self, name: &str, hash: Option<u64>) -> Result<(), TraceError> {
        hash.map_or(Ok(()), |hash| self.admit_setting(name, "gpgpusim.config", &hash.to_string()))
    }

    fn admit_setting(&mut self, name: &str, setting: &str, value: &str) -> Result<(), TraceError> {
        match self.settings.get(setting) {
            Some((first, known)) if known != value => {
                return Err(mixed(first, name, format!("simulator configurations ({setting} differs)")));
            }
            Some(_) => {}
            None if self.settings.len() < SETTINGS && setting.len() + value.len() <= SETTING_BYTES => {
                self.settings.insert(setting.into(), (name.into(), value.into()));
            }
            None => {}
        }
        Ok(())
    }

    fn admit_program(&mut self, name: &str, files: &[ProgramFile]) -> Result<(), TraceError> {
        let (ptx, dumps): (Vec<_>, Vec<_>) = files.iter().cloned().partition(ProgramFile::is_ptx);
        let first = self.ptx.iter().map(|(first, _)| first).chain(self.dumps.iter().map(|(first, _)| first)).next();
        let (first, mut has_grown) = (first.cloned(), false);
        match &mut self.ptx {
            _ if ptx.is_empty() => {}
            Some((_, known)) if known.iter().map(|file| &file.text).eq(ptx.iter().map(|file| &file.text)) => {}
            // The next run most likely has this text, and then needs no parsing.
            Some((_, known)) if same_code(&Program::parse(known)?, &Program::parse(&ptx)?) => *known = ptx,
            Some((first, known)) if is_part_of(known, &ptx) => {
                let loaded = ptx.into_iter().map(|file| file.name).collect();
                let cause = Box::new(Problem::MissingPtx { loaded, given: known.len() });
                return Err(StoredError::PartOfProgram { given: first.clone(), file: name.into(), cause }.into());
            }
            Some((first, _)) => return Err(mixed(first, name, "builds")),
            None => (self.ptx, has_grown) = (Some((name.into(), ptx)), true),
        }
        for dump in dumps {
            if self.dumps.iter().all(|(_, known)| known.text != dump.text) {
                self.dumps.push((name.into(), dump));
                has_grown = true;
            }
        }
        let Some(first) = first.filter(|_| has_grown) else { return Ok(()) };
        let all = self.ptx.iter().flat_map(|(_, files)| files).chain(self.dumps.iter().map(|(_, dump)| dump));
        match Program::parse(&all.cloned().collect_vec()) {
            Err(CfgError::Conflict { .. }) => Err(mixed(&first, name, "builds")),
            parsed => Ok(parsed.map(drop)?),
        }
    }
}

/// Whether `some` are fewer files than `all`, and each has the code of one of those.
fn is_part_of(some: &[ProgramFile], all: &[ProgramFile]) -> bool {
    let alone = |file: &ProgramFile| Program::parse(std::slice::from_ref(file)).ok();
    let modules = all.iter().filter_map(alone).collect_vec();
    let is_among = |file| alone(file).is_some_and(|own| modules.iter().any(|module| same_code(&own, module)));
    some.len() < all.len() && some.iter().all(is_among)
}

/// Whether two programs differ at most in comments and line information.
fn same_code(a: &Program, b: &Program) -> bool {
    let same_text = |a: &str, b: &str| a.split_whitespace().eq(b.split_whitespace());
    a.functions.iter().map(|function| &function.name).eq(b.functions.iter().map(|function| &function.name))
        && a.instructions.len() == b.instructions.len()
        && a.instructions.iter().zip(&b.instructions).all(|(a, b)| a.pc == b.pc && same_text(&a.text, &b.text))
}
