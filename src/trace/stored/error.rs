//! What can be wrong with a stored run.

use super::format::VERSION;

/// A stored run that cannot be used.
#[derive(Debug, thiserror::Error)]
pub enum StoredError {
    /// The bytes are not those that were written.
    #[error(
        "{file}: this stored run is damaged or cut off: {cause}\n  help: copy the file again, or delete it and record the run again"
    )]
    Damaged {
        /// The file.
        file: String,
        /// What is wrong.
        cause: String,
    },
    /// A later release wrote it.
    #[error(
        "{file}: this stored run has format version {version}, and this wcet reads up to version {VERSION}\n  help: install a newer wcet"
    )]
    Newer {
        /// The file.
        file: String,
        /// Its format's version.
        version: u32,
    },
    /// Only some of a run's PTX files are given for it.
    #[error("{given} is only part of the program of {file}: {cause}")]
    PartOfProgram {
        /// The first file given.
        given: String,
        /// The run.
        file: String,
        /// What is missing.
        cause: Box<crate::trace::Problem>,
    },
    /// A folder holds the note of a failed run.
    #[error(
        "{file}: this run failed, and its input may be the slowest one: {cause}\n  help: mend the cause and repeat the recording command with --resume; or delete this file to leave the run out"
    )]
    Failed {
        /// The note.
        file: String,
        /// The first line of the run's error.
        cause: String,
    },
}
