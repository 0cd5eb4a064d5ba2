//! Stored runs: one run's batches, its program and how it was made, in one file.
//!
//! After [`MAGIC`] and the format's version comes one zstd stream of checksummed records: the
//! details, the program's files, the host calls, the batches, and an end. No record exceeds 1 MiB, so
//! damage cannot make the reader ask for much memory. `docs/simulator.md` gives the layout.

mod agreement;
mod calls;
mod error;
mod format;
mod pairing;
mod planes;
mod read;
mod unfinished;
mod write;

pub use agreement::{Agreement, check_stored_runs};
pub use error::StoredError;
pub use format::MAGIC;
pub use read::StoredRun;
pub use unfinished::{FAILED, NOTE_HEADING, PENDING};
pub use write::Recording;

pub(super) use unfinished::Note;

use crate::cfg::ProgramFile;
use std::ffi::OsString;

/// What a stored run holds besides its batches.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Header {
    /// The value of `WCET_SEED`.
    pub seed: u64,
    /// The command, with `{seed}` and `{input}` still in it.
    pub command: Vec<String>,
    /// The value of `{input}`.
    pub input: Option<String>,
    /// The simulator's version, if it printed one.
    pub simulator: Option<String>,
    /// A hash of the simulator's configuration files, if there were any.
    pub settings: Option<u64>,
    /// The files that the command named. Format 1 does not say.
    pub ingredients: Option<Vec<Ingredient>>,
    /// The program that ran.
    pub program: Vec<ProgramFile>,
}

/// A file or folder that a run was made from.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Ingredient {
    /// Its path as the command has it.
    pub path: OsString,
    /// A hash of its contents.
    pub hash: u128,
}
