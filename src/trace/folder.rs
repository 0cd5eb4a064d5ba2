//! Which files of a folder must hold a trace, going by their names.
//!
//! A folder of runs also holds programs, notes and reports, which are skipped. A run that cannot be
//! read must not pass as one of those, since it may be the slowest. Runs are numbered, so names that
//! differ only in their numbers form a series, and if one file of a series is a trace, all must be.

use super::{Reading, Source};
use itertools::Itertools;
use std::collections::HashMap;
use std::ops::ControlFlow;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

/// The names in one folder.
#[derive(Debug)]
pub struct Folder {
    /// By [`pattern`].
    series: HashMap<String, Series>,
}

#[derive(Debug, Default)]
struct Series {
    files: Vec<PathBuf>,
    /// The first that holds a trace. Sought only when a file of this pattern holds none.
    trace: OnceLock<Option<PathBuf>>,
}

impl Folder {
    /// Sorts a folder's regular files into series.
    pub fn new<'a>(files: impl Iterator<Item = &'a PathBuf>) -> Self {
        let mut series = HashMap::<_, Series>::new();
        for file in files {
            series.entry(pattern(&plain_name(file))).or_default().files.push(file.clone());
        }
        Self { series }
    }

    /// A trace that `file` is named like. `run7.log` and `run7.log.enc` are both named like `run1.log`,
    /// but a further ending on the name of a file that is there, as in `run1.log.sha256`, is not.
    pub fn trace_named_like(&self, file: &Path) -> Option<&Path> {
        let name = plain_name(file);
        let stems = name.match_indices('.').map(|(dot, _)| &name[..dot]);
        let is_absent = |stem: &&str| {
            let series = self.series.get(&pattern(stem));
            series.is_none_or(|series| series.files.iter().all(|file| plain_name(file) != *stem))
        };
        let mut names = stems.filter(is_absent).chain([name.as_str()]);
        names.find_map(|name| self.series.get(&pattern(name))?.trace())
    }
}

impl Series {
    fn trace(&self) -> Option<&Path> {
        self.trace.get_or_init(|| self.files.iter().find(|file| has_issues(file)).cloned()).as_deref()
    }
}

/// Whether a file's ending says that it is a trace.
pub fn has_trace_ending(file: &Path) -> bool {
    let name = plain_name(file);
    name.ends_with(".gpgpusim") || name.ends_with(".wcet")
}

/// A file's name, without the ending of a compression that is read.
pub fn plain_name(file: &Path) -> String {
    let name = file.file_name().unwrap_or_default().to_string_lossy();
    name.trim_end_matches(".gz").trim_end_matches(".zst").into()
}

/// A name with `0` for each of its numbers.
fn pattern(name: &str) -> String {
    let zeroed = name.chars().map(|c| if c.is_ascii_digit() { '0' } else { c });
    zeroed.dedup_by(|&a, &b| a == '0' && b == '0').collect()
}

fn has_issues(file: &Path) -> bool {
    let mut found = false;
    let read = Source::file(file).read(Reading::ON_ONE_THREAD, |batch| {
        found = !batch.issues.is_empty();
        Ok(if found { ControlFlow::Break(()) } else { ControlFlow::Continue(()) })
    });
    read.is_ok() && found
}
