//! Trials: runs that go as far as one launch, to read its memory or to time it with other contents.
//!
//! A trial is never stored as a run, and has no scheduler trace. The application is ended there, so that it
//! never sees what a kernel made of data that was not its own.

use super::attempt::{Bench, Job};
use super::calls::Recorder;
use super::error::{Blame, CampaignError, RunFailure};
use super::launcher::RUN;
use super::layout::Layout;
use super::names::Part;
use super::process::{Ending, Process};
use super::recipe::Recipe;
use super::{Campaign, RunNumber};
use crate::trace::{LaunchRecord, Mark, Reading, read_text};
use crate::units::{Bytes, Cycles, DeviceAddress};
use itertools::Itertools;
use serde::{Deserialize, Serialize};
use std::fs;
use std::io;
use std::ops::ControlFlow;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};

/// Where some of a GPU's memory lies.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Place {
    /// The buffer that starts here.
    Buffer(DeviceAddress),
    /// The `__device__` or `__constant__` variable of this name.
    Variable(String),
}

/// A whole buffer or variable.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Segment {
    /// Which one it is.
    pub place: Place,
    /// Its contents.
    pub bytes: Vec<u8>,
}

impl Segment {
    /// Its size.
    pub fn size(&self) -> Bytes {
        Bytes(self.bytes.len() as u64)
    }
}

/// What a trial does at its launch.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Action {
    /// It reads all buffers, and makes no launch.
    Capture {
        /// The variables to read as well.
        variables: Vec<String>,
    },
    /// It writes these, and times the launch.
    Time(Vec<Segment>),
}

/// One run up to one launch.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Trial {
    /// The run's seed.
    pub seed: RunNumber,
    /// Its input file.
    pub input: Option<PathBuf>,
    /// How many launches come before that one.
    pub launch: usize,
    /// What happens there.
    pub action: Action,
}

/// What a trial gives.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Finding {
    /// The memory that the launch would have found.
    Captured(Vec<Segment>),
    /// The launch that was made, and its time.
    Timed(LaunchRecord, Cycles),
}

/// Makes trials of a campaign's command.
pub struct Trials<'a> {
    campaign: &'a Campaign,
    layout: Layout,
    shared: Vec<PathBuf>,
    stop: &'a AtomicBool,
}

impl<'a> Trials<'a> {
    /// Setting `stop` ends the trials in progress.
    pub fn new(campaign: &'a Campaign, stop: &'a AtomicBool) -> Result<Self, CampaignError> {
        let (layout, shared) = campaign.layout()?;
        Ok(Self { campaign, layout, shared, stop })
    }

    /// Makes `count` trials, as many at once as the campaign has jobs, and hands each result to `done` with
    /// its number. One that is interrupted has none.
    pub fn run(
        &self,
        count: usize,
        trial: &(dyn Fn(usize) -> Trial + Sync),
        done: &(dyn Fn(usize, Result<Finding, RunFailure>) + Sync),
    ) {
        let next = AtomicUsize::new(0);
        let work = || {
            let mut bench = Bench::new(&self.layout, self.stop);
            let numbers = std::iter::repeat_with(|| next.fetch_add(1, Ordering::Relaxed));
            for number in numbers.take_while(|&number| number < count && !self.stop.load(Ordering::Relaxed)) {
                match self.make(&mut bench, trial(number)) {
                    Err(_) if self.stop.load(Ordering::Relaxed) => {}
                    result => done(number, result),
                }
            }
        };
        self.campaign.in_parallel(count, work);
    }

    /// Makes one trial, unless it is interrupted.
    pub fn run_one(&self, trial: &Trial) -> Option<Result<Finding, RunFailure>> {
        let result = self.make(&mut Bench::new(&self.layout, self.stop), trial.clone());
        Some(result).filter(|result| result.is_ok() || !self.stop.load(Ordering::Relaxed))
    }

    fn make(&self, bench: &mut Bench<'_>, trial: Trial) -> Result<Finding, RunFailure> {
        let recipe = Recipe { command: self.campaign.command.clone(), input: trial.input.clone().map(Into::into) };
        let job = self.campaign.job(&recipe, trial.seed, &self.layout, &self.shared);
        let job = Job { scheduler_trace: false, logs: None, trial: Some(trial), ..job };
        let out = self.layout.home.join(&self.campaign.out);
        let folder = tempfile::Builder::new().prefix(&Part::Attempt.name(job.number)).tempdir_in(&out);
        let folder = folder.map_err(RunFailure::unwritable(&out))?;
        self.campaign.attempt(bench, &job, folder.path(), self.stop)?;
        let bytes = fs::read(folder.path().join(RUN)).map_err(RunFailure::unwritable(folder.path()))?;
        postcard::from_bytes(&bytes).map_err(io::Error::other).map_err(RunFailure::unwritable(folder.path()))
    }
}

/// Follows a trial's process to its end, and writes its [`Finding`] to `target`.
pub(super) fn conclude(
    trial: &Trial,
    mut process: Process<'_>,
    recorder: Recorder,
    target: &Path,
) -> Result<(), RunFailure> {
    // The last time that no further launch follows. The output is cut off, so its end may not be read.
    let mut time = None;
    let read = read_text(&mut process, "standard output", Reading::ON_ONE_THREAD, |batch| {
        for placed in &batch.marks {
            match placed.mark {
                Mark::Pushed(..) => time = None,
                Mark::LaunchTime(own) => time = Some(own),
                _ => {}
            }
        }
        Ok(ControlFlow::Continue(()))
    });
    let ending = process.finish().map_err(super::attempt::lost_process)?;
    let help = "check that the command makes the same calls whenever it has the same seed";
    let failure =
        |cause: String| RunFailure { output: process.last_lines(), ..RunFailure::new(Blame::Run, cause, help) };
    let finding = match (recorder.finish_trial().map_err(|gap| failure(gap.to_string()))?, &trial.action) {
        _ if matches!(ending, Ending::Interrupted) => return Err(RunFailure::interrupted()),
        (None, _) => return Err(failure(format!("it {ending} before launch {} was done", trial.launch + 1))),
        (Some(carried), Action::Capture { .. }) => Finding::Captured(carried.segments),
        (Some(carried), Action::Time(_)) => {
            let unread = read.err().into_iter().map(|error| format!(": {error}")).join("");
            let timed = carried.last_launch.zip(time).map(|(record, time)| Finding::Timed(record, time));
            timed.ok_or_else(|| failure(format!("the simulator printed no gpu_sim_cycle for the launch{unread}")))?
        }
    };
    let bytes = postcard::to_stdvec(&finding).map_err(io::Error::other);
    bytes.and_then(|bytes| fs::write(target, bytes)).map_err(RunFailure::unwritable(target))
}
