//! Running the application and keeping its runs.
//!
//! A run's number is its seed. A run is claimed in the output folder before it starts, and the claim
//! stays until the stored run takes its place, so no crash can make a run vanish unnoticed. Each
//! attempt happens in a private image of the user's folder, here or behind a launcher.

mod attempt;
mod calls;
mod clean;
mod diagnosis;
mod error;
mod folder;
mod ingredients;
mod launcher;
mod layout;
mod names;
mod plan;
mod process;
mod recipe;
mod runtime;
mod schedule;
mod settings;
mod trial;
mod workspace;

pub(crate) use calls::{preload, unpack};
pub use clean::{Cleaned, clean};
pub use error::{CampaignError, RunFailure};
pub use ingredients::files_named_by;
pub use launcher::{Launcher, serve};
pub(crate) use layout::Layout;
pub use names::RunNumber;
pub use plan::LaunchPlan;
pub(crate) use process::{Ending, Process};
pub(crate) use recipe::Recipe;
pub use recipe::{INPUT, SEED};
pub(crate) use runtime::Runtime;
pub use schedule::Event;
pub use trial::{Action, Finding, Place, Segment, Trial, Trials};
pub(crate) use workspace::Workspace;

use crate::cfg::ProgramFile;
use std::ffi::OsString;
use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::time::Duration;

/// Some runs of one application.
#[derive(Clone, Debug)]
pub struct Campaign {
    /// The application and its arguments, which may hold [`SEED`] and [`INPUT`].
    pub command: Vec<OsString>,
    /// The values of [`INPUT`], taken in turn. Empty if the command has none.
    pub inputs: Vec<PathBuf>,
    /// How many runs to make. Failed and interrupted runs of the same command are the first.
    pub runs: usize,
    /// Whether the stored runs of the same command and files count towards `runs`.
    pub resume: bool,
    /// Runs take the free numbers from here on, and those below count for nothing. Without it,
    /// numbers continue from the highest in the folder.
    pub first_seed: Option<RunNumber>,
    /// The folder of stored runs.
    pub out: PathBuf,
    /// The program, for runs that leave no PTX.
    pub program: Vec<ProgramFile>,
    /// How many runs go at once.
    pub jobs: NonZeroUsize,
    /// How long one attempt may take.
    pub timeout: Option<Duration>,
    /// How often a failed run is tried again, with the same seed.
    pub retries: u32,
    /// Whether to keep each run's raw output.
    pub keep_logs: bool,
    /// Whether to switch the simulator's scheduler trace on.
    pub scheduler_trace: bool,
    /// Files and folders that the runs use in place, and not through a copy.
    pub shared: Vec<PathBuf>,
    /// What starts each run on another machine.
    pub launcher: Option<Launcher>,
}

impl Campaign {
    /// One run of a command into a folder, on this machine.
    pub fn new(command: Vec<OsString>, out: PathBuf) -> Self {
        Self {
            command,
            inputs: Vec::new(),
            runs: 1,
            resume: false,
            first_seed: None,
            out,
            program: Vec::new(),
            jobs: NonZeroUsize::MIN,
            timeout: None,
            retries: 1,
            keep_logs: false,
            scheduler_trace: true,
            shared: Vec::new(),
            launcher: None,
        }
    }
}
