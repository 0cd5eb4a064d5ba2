//! The names of all that a campaign writes.

use crate::trace::stored::{FAILED, PENDING};
use serde::{Deserialize, Serialize};
use std::ffi::OsStr;
use std::path::{Path, PathBuf};

/// The file whose lock orders all changes to a folder of runs.
pub const LOCK: &str = ".wcet-lock";
/// How the temporary working folders start.
pub const WORKSPACE: &str = "wcet-work-";
/// The files in a run's folder of logs.
pub const LOGS: [&str; 2] = ["stdout.log", "stderr.log"];

/// A run's number in its folder, which is also its seed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct RunNumber(pub u64);

impl std::fmt::Display for RunNumber {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.0.fmt(f)
    }
}

/// One of a run's files or folders.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Part {
    Stored,
    Pending,
    Failed,
    Logs,
    /// The hidden folder of one attempt. Its name goes on with random letters.
    Attempt,
}

impl Part {
    pub fn name(self, number: RunNumber) -> String {
        match self {
            Self::Stored => format!("run{number}.wcet"),
            Self::Pending => format!("run{number}.{PENDING}"),
            Self::Failed => format!("run{number}.{FAILED}"),
            Self::Logs => format!("run{number}.wcet-logs"),
            Self::Attempt => format!(".run{number}.wcet-attempt-"),
        }
    }

    pub fn path(self, folder: &Path, number: RunNumber) -> PathBuf {
        folder.join(self.name(number))
    }

    /// The part that has this name, if any does.
    pub fn parse(name: &OsStr) -> Option<(RunNumber, Self)> {
        let name = name.to_str()?;
        let number = RunNumber(name.trim_start_matches('.').strip_prefix("run")?.split('.').next()?.parse().ok()?);
        let has_name = |part: &Self| match part {
            Self::Attempt => name.starts_with(&part.name(number)),
            _ => name == part.name(number),
        };
        let parts = [Self::Stored, Self::Pending, Self::Failed, Self::Logs, Self::Attempt];
        parts.into_iter().find(has_name).map(|part| (number, part))
    }
}
