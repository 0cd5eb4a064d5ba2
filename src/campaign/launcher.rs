//! Runs on other machines.
//!
//! The launcher starts `wcet` again, with the path of an attempt's folder on the shared file system.
//! The job, the stored run and the outcome pass through files there, so the log never leaves the
//! node and nothing depends on how a launcher treats quotes or streams.

use super::attempt::{Bench, Job};
use super::error::{Blame, CampaignError, RunFailure};
use super::layout::Layout;
use super::process::{Ending, Process};
use std::ffi::OsString;
use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::atomic::AtomicBool;

/// The stored run in an attempt's folder.
pub const RUN: &str = "run";
const JOB: &str = "job";
const OUTCOME: &str = "outcome";
const TAKEN: &str = "taken";

/// How to start a run elsewhere.
#[derive(Clone, Debug)]
pub struct Launcher {
    /// The launcher and its options, such as `srun --time=10`.
    pub command: Vec<OsString>,
    /// A command that passes its one further argument to [`serve`].
    pub server: Vec<OsString>,
}

impl Launcher {
    /// Has the job run, which leaves [`RUN`] in `folder`. Its time limit is kept on the node, so
    /// waiting in a queue does not count.
    pub(super) fn attempt(&self, job: &Job, folder: &Path, stop: &AtomicBool) -> Result<(), RunFailure> {
        // NFS may remember that a file is absent, but it checks a known one whenever that is opened.
        let prepare = || {
            let job = postcard::to_stdvec(&(env!("CARGO_PKG_VERSION"), job)).map_err(io::Error::other)?;
            [(JOB, &job[..]), (RUN, &[]), (OUTCOME, &[])]
                .iter()
                .try_for_each(|(name, bytes)| fs::write(folder.join(name), bytes))
        };
        prepare().map_err(RunFailure::unwritable(folder))?;
        let words: Vec<_> =
            self.command.iter().chain(&self.server).map(OsString::as_os_str).chain([folder.as_os_str()]).collect();
        let mut command = Command::new(words[0]);
        command.args(&words[1..]).env("WCET_SEED", job.number.to_string());
        let failure = |blame, what: String| {
            let help =
                "check --launcher, and that each node sees wcet, the current folder and --out under the same paths";
            RunFailure::new(blame, format!("the launcher {} {what}", words[0].display()), help)
        };
        let mut process = Process::start(&mut command, None, stop)
            .map_err(|cause| failure(Blame::SetUp, format!("cannot be started: {cause}")))?;
        let ending = io::copy(&mut process, &mut io::sink())
            .and_then(|_| process.finish())
            .map_err(|cause| failure(Blame::Run, format!("cannot be followed: {cause}")))?;
        let outcome = fs::read(folder.join(OUTCOME)).ok().and_then(|bytes| postcard::from_bytes(&bytes).ok());
        let outcome: Option<Result<(), RunFailure>> = outcome;
        match (ending, outcome) {
            (_, Some(Ok(()))) => Ok(()),
            (Ending::Interrupted, _) => Err(RunFailure::interrupted()),
            // The cluster ended the run, perhaps for taking too long.
            (_, Some(Err(own))) if own.blame == Blame::Interruption => {
                Err(RunFailure { blame: Blame::Run, output: own.output + &process.last_lines(), ..own })
            }
            (_, Some(Err(own))) => Err(own),
            (_, None) => Err(RunFailure {
                output: process.last_lines(),
                ..failure(Blame::Run, format!("{ending} and left no result"))
            }),
        }
    }
}

/// The node's half of a [`Launcher`]: makes the run that `folder` describes.
pub fn serve(folder: &Path, stop: &AtomicBool) -> Result<(), CampaignError> {
    let path = folder.join(JOB);
    let bytes = fs::read(&path).map_err(CampaignError::read(&path))?;
    let job =
        postcard::from_bytes::<(&str, Job)>(&bytes).ok().filter(|(version, _)| *version == env!("CARGO_PKG_VERSION"));
    let (_, job) =
        job.ok_or_else(|| CampaignError::read(&path)(io::Error::other("another version of wcet wrote it")))?;
    // A launcher may start several tasks, and one of them is enough.
    match File::create_new(folder.join(TAKEN)) {
        Err(error) if error.kind() == io::ErrorKind::AlreadyExists => return Ok(()),
        taken => drop(taken.map_err(CampaignError::write(folder))?),
    }
    let home = Path::new(&job.home);
    let home = home.canonicalize().map_err(CampaignError::read(home))?;
    let layout = Layout::new(&home, job.shared.iter().map(PathBuf::from).collect());
    let outcome = Bench::new(&layout, stop).attempt(&job, &folder.join(RUN));
    let path = folder.join(OUTCOME);
    postcard::to_stdvec(&outcome)
        .map_err(io::Error::other)
        .and_then(|bytes| fs::write(&path, bytes))
        .map_err(CampaignError::write(&path))
}
