//! Telling a validation run that is only an analysed run over again.
//!
//! Equal events alone do not show that: a kernel that no input changes gives them for every seed.

use crate::profile::{Profile, SourceId};
use crate::trace::stored::Header;
use crate::trace::{Source, TraceError};
use std::collections::HashSet;
use std::path::PathBuf;

/// The analysed runs.
pub struct Repeats {
    files: HashSet<PathBuf>,
    /// Each stored run's details, without its program, and the fingerprint of its events.
    stored: Vec<(Header, u64)>,
}

fn details(source: &Source) -> Result<Option<Header>, TraceError> {
    let run = if source.path().is_some_and(|path| path.is_file()) { source.open_stored()? } else { None };
    Ok(run.map(|run| Header { program: Vec::new(), ..run.header }))
}

fn file(source: &Source) -> Option<PathBuf> {
    source.path()?.canonicalize().ok()
}

impl Repeats {
    /// `profile` is that of `sources`.
    pub fn new(sources: &[Source], profile: &Profile) -> Result<Self, TraceError> {
        let mut stored = Vec::new();
        for (index, source) in sources.iter().enumerate() {
            if let Some(run) = profile.runs.get(&(SourceId::new(index), 0)) {
                stored.extend(details(source)?.map(|header| (header, run.fingerprint)));
            }
        }
        Ok(Self { files: sources.iter().filter_map(file).collect(), stored })
    }

    /// Whether a trace is an analysed file, or a run with an analysed one's command, seed, input and
    /// events. The events differ if something else steered it, such as the environment.
    pub fn is_repeat(&self, source: &Source, profile: &Profile) -> Result<bool, TraceError> {
        if file(source).is_some_and(|file| self.files.contains(&file)) {
            return Ok(true);
        }
        let Some(run) = details(source)? else { return Ok(false) };
        let is_same = |(known, fingerprint): &(Header, u64)| {
            let same_files = known.ingredients.as_ref().zip(run.ingredients.as_ref()).is_none_or(|(a, b)| a == b);
            (known.seed, &known.command, &known.input) == (run.seed, &run.command, &run.input)
                && same_files
                && profile.runs.values().all(|run| run.fingerprint == *fingerprint)
        };
        Ok(self.stored.iter().any(is_same))
    }

    /// The first seed after those of the analysed runs.
    pub fn free_seed(&self) -> u64 {
        self.stored.iter().map(|(header, _)| header.seed).max().unwrap_or(0).saturating_add(1)
    }
}
