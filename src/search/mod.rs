//! Slow inputs: a launch's buffers are changed, and the unchanged kernel is timed on them.
//!
//! | Part | Its job |
//! |---|---|
//! | `driver` | Which launches to search, and the simulations for each |
//! | `subject`, `fences`, `rules` | One launch with its memory; which inputs are allowed, by a replay |
//! | `stopwatch` | What a replay does, and a rough time for it |
//! | `targets`, `edits`, `mutation` | Which buffers matter, what is done to them, and how that is varied |
//! | `explorer` | Which candidates are kept, and which of them are simulated |
//! | `story`, `witness`, `journal` | The result in words and in files, and the times found so far |

mod driver;
mod edits;
mod explorer;
mod fences;
mod journal;
mod mutation;
mod rules;
mod stopwatch;
mod story;
mod subject;
mod targets;
mod witness;

pub use driver::{Progress, Search, Station, replay_witness};
pub use edits::Input;
pub use explorer::{Candidate, Explorer};
pub use journal::JOURNAL;
pub use stopwatch::Behaviour;
pub use subject::{Rejection, Subject};
pub use witness::{Witness, remove_witnesses, witnesses_in};

use crate::campaign::{CampaignError, RunFailure};
use crate::trace::TraceError;
use std::io;
use std::path::Path;

/// Why a search could not be made or finished.
#[derive(Debug, thiserror::Error)]
pub enum SearchError {
    /// The application cannot be recorded.
    #[error(transparent)]
    Campaign(#[from] CampaignError),
    /// A run cannot be read.
    #[error(transparent)]
    Trace(#[from] TraceError),
    /// The command has a place for an input, and no run to take one from.
    #[error(
        "{0} holds no run of this command, which needs an input file\n  help: record some first: wcet analyse --inputs 'GLOB' -- COMMAND"
    )]
    NoRun(String),
    /// The run does not show its launches.
    #[error(
        "the launches of {run} could not be recorded, so their buffers are unknown: {reason}\n  help: see \"Runs without records\" in docs/simulator.md"
    )]
    Unrecorded {
        /// The run.
        run: String,
        /// Why.
        reason: String,
    },
    /// A trial with the application's own data or a witness's failed.
    #[error("launch {launch} of the application could not be {verb}: {failure}")]
    Trial {
        /// The launch, counted from 1.
        launch: usize,
        /// What was tried.
        verb: &'static str,
        /// Why it failed.
        failure: RunFailure,
    },
    /// The application made another launch than before.
    #[error(
        "launch {0} of the application is not what it was with the same seed\n  help: a search needs a command that makes the same calls each time"
    )]
    NotRepeated(usize),
    /// A witness does not take its time again.
    #[error(
        "{folder}: the witness takes {now} cycles, and took {then}\n  help: replay it with the same build, command and gpgpusim.config"
    )]
    OtherTime {
        /// Its folder.
        folder: String,
        /// Its time in the search.
        then: u64,
        /// Its time now.
        now: u64,
    },
    /// A file of a search cannot be used.
    #[error("{path}: {cause}\n  help: check the path and the room on its disk; a damaged witness can be moved away")]
    File {
        /// The file or folder.
        path: String,
        /// The system's error.
        cause: io::Error,
    },
    /// Another search is using the folder.
    #[error("{0}: another search is using this folder\n  help: wait for it, or give another --out")]
    Busy(String),
    /// The user or the system asked for a stop.
    #[error("interrupted; the slowest input so far is kept in {0}\n  help: repeat the command with --resume to go on")]
    Interrupted(String),
}

impl SearchError {
    fn file(path: &Path) -> impl Fn(io::Error) -> Self {
        move |cause| Self::File { path: path.display().to_string(), cause }
    }
}
