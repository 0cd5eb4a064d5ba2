//! The times of all trials so far. A search is a function of its seed and of those, so it can always go on.

use super::SearchError;
use crate::units::Cycles;
use rustc_hash::FxHashMap;
use rustix::fs::{FlockOperation, flock};
use std::fs::File;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};

/// The file in a folder of runs. Each line is the hash of a trial and its time.
pub const JOURNAL: &str = ".wcet-search";

pub struct Journal {
    path: PathBuf,
    /// Locked for as long as the search goes on.
    file: Mutex<File>,
    earlier: FxHashMap<u128, Cycles>,
}

impl Journal {
    pub fn open(folder: &Path) -> Result<Self, SearchError> {
        let path = folder.join(JOURNAL);
        let file =
            File::options().read(true).append(true).create(true).open(&path).map_err(SearchError::file(&path))?;
        match flock(&file, FlockOperation::NonBlockingLockExclusive) {
            Err(rustix::io::Errno::WOULDBLOCK) => return Err(SearchError::Busy(folder.display().to_string())),
            locked => locked.map_err(io::Error::from).map_err(SearchError::file(&path))?,
        }
        // A line that a crash cut short has no full stop, and its trial is made again.
        let entry = |line: &str| {
            let (hash, time) = line.strip_suffix('.')?.split_once(' ')?;
            Some((u128::from_str_radix(hash, 16).ok()?, Cycles(time.parse().ok()?)))
        };
        let earlier = io::read_to_string(&file).map_err(SearchError::file(&path))?.lines().filter_map(entry).collect();
        Ok(Self { path, file: Mutex::new(file), earlier })
    }

    /// The time that an earlier search found.
    pub fn earlier(&self, trial: u128) -> Option<Cycles> {
        self.earlier.get(&trial).copied()
    }

    pub fn add(&self, trial: u128, time: Cycles) -> Result<(), SearchError> {
        let mut file = self.file.lock().unwrap_or_else(PoisonError::into_inner);
        file.write_all(format!("\n{trial:032x} {time}.").as_bytes()).map_err(SearchError::file(&self.path))
    }
}
