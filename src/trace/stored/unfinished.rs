//! What an analysis does with the note that stands in for a run until that is stored.
//!
//! Slow runs are the likeliest to time out or be interrupted, so leaving them out biases a bound
//! downwards.

use super::StoredError;
use std::fs::File;
use std::io::Read;
use std::path::Path;

/// The extension of the note of a run that is running or was interrupted.
pub const PENDING: &str = "pending";
/// The extension of the note of a run that failed.
pub const FAILED: &str = "failed";
/// A note's first line. The second identifies the run, and the rest is its error.
pub const NOTE_HEADING: &str = "wcet: unfinished run\n";

/// Whether a file is such a note. That of a failed run is an error, and any other gets a warning.
pub fn is_unfinished_run(path: &Path) -> Result<bool, StoredError> {
    let Some(extension) = path.extension().filter(|&extension| extension == PENDING || extension == FAILED) else {
        return Ok(false);
    };
    // A note goes only after its run is in place, and another process may just be doing that.
    if path.with_extension("wcet").is_file() {
        return Ok(true);
    }
    let mut bytes = Vec::new();
    let read = File::open(path).and_then(|file| file.take(1 << 20).read_to_end(&mut bytes));
    if read.is_ok() && !bytes.is_empty() && !bytes.starts_with(NOTE_HEADING.as_bytes()) {
        return Ok(false);
    }
    let file = path.display().to_string();
    if extension == FAILED {
        let cause = String::from_utf8_lossy(&bytes).lines().nth(2).unwrap_or("its cause could not be noted").into();
        return Err(StoredError::Failed { file, cause });
    }
    tracing::warn!(
        "{file}: this run is still going or was interrupted, so the result leaves it out, and it may be the slowest\n  help: wait for it, or repeat the recording command with --resume"
    );
    Ok(true)
}
