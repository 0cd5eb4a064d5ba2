//! Finds the CUDA source that `.loc` lines refer to.
//!
//! A report gets shared, and the paths come from a PTX file that may be anyone's. So only regular
//! files of modest size are read, and only if they are named as C, C++ or CUDA source is.

use itertools::Itertools;
use serde::Serialize;
use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

const ENDINGS: [&str; 15] =
    ["cu", "cuh", "c", "cc", "cpp", "cxx", "c++", "h", "hh", "hpp", "hxx", "h++", "inl", "ipp", "tcc"];
const FILE_BYTES: u64 = 2 << 20;
const TOTAL_BYTES: u64 = 16 << 20;

/// A file's text, or why the page does not hold it.
#[derive(Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Text {
    Text(String),
    Absent(Reason),
}

/// In ascending order of how much it tells the user.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Reason {
    NotFound,
    NotSource,
    TooLarge,
    TooShort,
}

pub struct Finder<'a> {
    folders: Vec<&'a Path>,
    bytes_left: u64,
    /// The files whose text has been handed out.
    pub found: Vec<PathBuf>,
}

impl<'a> Finder<'a> {
    pub fn new(program_files: &'a [PathBuf]) -> Self {
        let folders = program_files.iter().filter_map(|file| file.parent()).chain([Path::new("")]);
        Self { folders: folders.unique().collect(), bytes_left: TOTAL_BYTES, found: Vec::new() }
    }

    /// The file that the compiler recorded as `recorded`, which has at least `lines` lines.
    pub fn read(&mut self, recorded: &str, lines: u32) -> Text {
        // The bare name serves a build that was made on another machine.
        let name = recorded.rsplit(['/', '\\']).next().unwrap_or_default();
        let mut reason = Reason::NotFound;
        for (path, folder) in [recorded, name].into_iter().cartesian_product(&self.folders) {
            let path = folder.join(path);
            match read_source(&path, FILE_BYTES.min(self.bytes_left)) {
                Ok(text) if text.lines().count() < lines as usize => reason = Reason::TooShort,
                Ok(text) => {
                    self.found.push(path);
                    self.bytes_left = self.bytes_left.saturating_sub(text.len() as u64);
                    return Text::Text(text);
                }
                Err(why) => reason = reason.max(why),
            }
        }
        Text::Absent(reason)
    }
}

fn is_named_as_source(path: &Path) -> bool {
    path.extension().is_some_and(|ending| ENDINGS.iter().any(|known| ending.eq_ignore_ascii_case(known)))
}

fn read_source(path: &Path, most_bytes: u64) -> Result<String, Reason> {
    if !is_named_as_source(path) {
        return Err(Reason::NotSource);
    }
    // A link can give any file a harmless name, and opening a pipe would block.
    let target = path.canonicalize().map_err(|_| Reason::NotFound)?;
    if !is_named_as_source(&target) || !target.is_file() {
        return Err(Reason::NotSource);
    }
    let mut bytes = Vec::new();
    File::open(target).and_then(|file| file.take(most_bytes + 1).read_to_end(&mut bytes)).or(Err(Reason::NotFound))?;
    match bytes.len() as u64 {
        length if length > most_bytes => Err(Reason::TooLarge),
        _ if bytes.contains(&0) => Err(Reason::NotSource),
        _ => Ok(String::from_utf8_lossy(&bytes).into_owned()),
    }
}
