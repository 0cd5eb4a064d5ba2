//! Why a run or a campaign fails.

use super::RunNumber;
use crate::trace::TraceError;
use itertools::Itertools;
use serde::{Deserialize, Serialize};
use std::io;
use std::path::Path;

/// A campaign that did not store all of its runs.
#[derive(Debug, thiserror::Error)]
pub enum CampaignError {
    /// The folder of runs cannot be used.
    #[error(
        "{path}: cannot be written: {cause}\n  help: give --out a folder that you can write to, with room on its disk"
    )]
    Write {
        /// The file or folder.
        path: String,
        /// The system's error.
        cause: io::Error,
    },
    /// A file that the runs need cannot be read.
    #[error("{path}: cannot be read: {cause}\n  help: check the path; on a cluster, all nodes must see it")]
    Read {
        /// The file or folder.
        path: String,
        /// The system's error.
        cause: io::Error,
    },
    /// The file system has no locks.
    #[error(
        "{path}: cannot be locked: {cause}\n  help: give --out a folder on a file system with flock (on Lustre, the `flock` mount option)"
    )]
    Lock {
        /// The file.
        path: String,
        /// The system's error.
        cause: io::Error,
    },
    /// Another process is recording into a folder that is to be cleaned.
    #[error("{0}: this run is being recorded\n  help: wait for it or stop it, and clean again")]
    Busy(String),
    /// The folder holds runs of another build or configuration.
    #[error(
        "{first} and this recording come from different {what}\n  help: record into another folder with --out, or remove the old runs with `wcet clean`"
    )]
    Mixed {
        /// A stored run.
        first: String,
        /// What differs.
        what: String,
    },
    /// A run that is in the folder cannot be read.
    #[error(transparent)]
    Trace(TraceError),
    /// Runs failed.
    #[error("run {number} (WCET_SEED={number}) of `{command}` failed: {failure}{}\n  note: {kept}", also(others))]
    Failed {
        /// The failed run with the lowest number.
        number: RunNumber,
        /// Its command line.
        command: String,
        /// Why it failed.
        failure: Box<RunFailure>,
        /// The other failed runs.
        others: Vec<RunNumber>,
        /// What the folder holds now.
        kept: String,
    },
    /// The user or the system asked for a stop.
    #[error("interrupted; {0}\n  help: repeat the command with --resume to make the remaining runs")]
    Interrupted(String),
    /// The command gives no plan.
    #[error("the plan failed: {0}")]
    Plan(Box<RunFailure>),
}

fn also(others: &[RunNumber]) -> String {
    if others.is_empty() { String::new() } else { format!("\n  note: also failed: run {}", others.iter().join(", ")) }
}

impl CampaignError {
    pub(super) fn write(path: &Path) -> impl Fn(io::Error) -> Self {
        move |cause| Self::Write { path: path.display().to_string(), cause }
    }

    pub(super) fn read(path: &Path) -> impl Fn(io::Error) -> Self {
        move |cause| Self::Read { path: path.display().to_string(), cause }
    }
}

impl From<TraceError> for CampaignError {
    fn from(error: TraceError) -> Self {
        match error {
            TraceError::Mixed { first, what, .. } => Self::Mixed { first, what },
            error => Self::Trace(error),
        }
    }
}

/// What a failure says about other attempts and other runs.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(super) enum Blame {
    /// This run's input may be the cause.
    Run,
    /// No input could have worked, so no slow run hides behind the failure.
    SetUp,
    /// The run was lost to a full or unusable disk, and the next would be too.
    Disk,
    /// It was told to stop.
    Interruption,
}

/// Why one attempt at a run failed. It is text, since it may come from another machine.
#[derive(Clone, Debug, Serialize, Deserialize, thiserror::Error)]
#[error("{cause}{output}")]
pub struct RunFailure {
    pub(super) blame: Blame,
    /// The cause on one line, and then the next step.
    pub(super) cause: String,
    /// The end of the output, ready to follow the cause.
    pub(super) output: String,
}

impl RunFailure {
    pub(super) fn new(blame: Blame, cause: impl std::fmt::Display, help: &str) -> Self {
        Self { blame, cause: format!("{cause}\n  help: {help}"), output: String::new() }
    }

    /// From an error that has its own next step.
    pub(super) fn of(blame: Blame, error: impl std::fmt::Display) -> Self {
        Self { blame, cause: error.to_string(), output: String::new() }
    }

    pub(super) fn interrupted() -> Self {
        Self::new(Blame::Interruption, "it was told to stop", "check the cluster's limits on time and memory")
    }

    pub(super) fn unwritable(path: &Path) -> impl Fn(io::Error) -> Self {
        move |cause| Self::of(Blame::Disk, CampaignError::write(path)(cause))
    }

    pub(super) fn no_temporary_space(cause: io::Error) -> Self {
        let cause = format!("cannot work in {}: {cause}", std::env::temp_dir().display());
        Self::new(
            Blame::Disk,
            cause,
            "make room there, set TMPDIR to another folder, or pass large inputs with --share",
        )
    }

    /// The cause, without the next step and the output.
    pub fn summary(&self) -> &str {
        self.cause.lines().next().unwrap_or_default()
    }
}
