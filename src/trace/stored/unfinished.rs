//! What an analysis does with the note that stands in for a run until that is stored.
//!
//! Slow runs are the likeliest to time out or be interrupted, so leaving them out biases a bound
//! downwards.

use super::StoredError;
use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

/// The extension of the note of a run that is running or was interrupted.
pub const PENDING: &str = "pending";
/// The extension of the note of a run that failed.
pub const FAILED: &str = "failed";
/// A note's first line. The second identifies the run, and the rest is its error.
pub const NOTE_HEADING: &str = "wcet: unfinished run\n";

/// A note that prevents no analysis.
pub enum Note {
    /// Its run is still going or was interrupted.
    Pending,
    /// Its run is in this file by now.
    Done(PathBuf),
}

impl Note {
    /// The note at `path`, if that is one. The note of a failed run is an error.
    pub fn at(path: &Path) -> Result<Option<Self>, StoredError> {
        let Some(extension) = path.extension().filter(|&extension| extension == PENDING || extension == FAILED) else {
            return Ok(None);
        };
        // A note goes only after its run is in place, and another process may just be doing that.
        let run = path.with_extension("wcet");
        if run.is_file() {
            return Ok(Some(Self::Done(run)));
        }
        let mut bytes = Vec::new();
        let read = File::open(path).and_then(|file| file.take(1 << 20).read_to_end(&mut bytes));
        if read.is_ok() && !bytes.is_empty() && !bytes.starts_with(NOTE_HEADING.as_bytes()) {
            return Ok(None);
        }
        if extension == FAILED {
            let cause = String::from_utf8_lossy(&bytes).lines().nth(2).unwrap_or("its cause could not be noted").into();
            return Err(StoredError::Failed { file: path.display().to_string(), cause });
        }
        Ok(Some(Self::Pending))
    }
}
