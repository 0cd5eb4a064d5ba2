//! Running the application, one run at a time so that no run disturbs another.

use super::format::{EVENTS_VARIABLE, FILE_VARIABLE};
use super::recording::{EXTENSION, recordings_in, samples_beside, seal};
use super::{HostError, perf};
use crate::campaign::{Ending, Process, SEED};
use std::ffi::OsString;
use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::atomic::AtomicBool;
use std::time::Duration;

/// Some runs of an application with markers.
#[derive(Clone, Debug)]
pub struct Runs {
    /// The application. It gets the run's number as `WCET_SEED`.
    pub program: OsString,
    /// Its arguments, in which [`SEED`] is replaced.
    pub arguments: Vec<OsString>,
    /// The names of the events to count.
    pub events: Vec<String>,
    /// The folder for the recordings.
    pub out: PathBuf,
    /// How long one run may take.
    pub timeout: Option<Duration>,
    /// The sampling period, if samples are wanted.
    pub period: Option<Duration>,
}

impl Runs {
    /// Makes the folder, which must hold no recordings yet.
    pub fn prepare(&self) -> Result<(), HostError> {
        fs::create_dir_all(&self.out).map_err(HostError::io(&self.out))?;
        if recordings_in(&self.out)?.is_empty() { Ok(()) } else { Err(HostError::Occupied(self.out.clone())) }
    }

    /// Makes one run and returns its recording. A failed run leaves a file that cannot be read as
    /// one: it is not tried again, since it may have been the slowest.
    pub fn record(&self, run: usize, stop: &AtomicBool) -> Result<PathBuf, HostError> {
        let path = self.out.join(format!("run{run}.{EXTENSION}"));
        let absolute = File::create_new(&path).and_then(|_| path.canonicalize()).map_err(HostError::io(&path))?;
        let samples = samples_beside(&path);
        let work = || self.execute(run, &absolute, stop);
        match self.period {
            Some(period) => perf::sample_children(period, &samples, work).map_err(HostError::io(&samples))??,
            None => work()?,
        }
        seal(&path).map_err(HostError::io(&path))?;
        Ok(path)
    }

    fn execute(&self, run: usize, recording: &Path, stop: &AtomicBool) -> Result<(), HostError> {
        let seed = run.to_string();
        let seeded = |word: &OsString| word.to_str().map_or(word.clone(), |word| word.replace(SEED, &seed).into());
        let mut command = Command::new(&self.program);
        command.args(self.arguments.iter().map(seeded)).env("WCET_SEED", &seed);
        command.env(FILE_VARIABLE, recording).env(EVENTS_VARIABLE, self.events.join(","));
        let unstarted = |cause| HostError::Start(self.program.to_string_lossy().into(), cause);
        let mut process = Process::start(&mut command, self.timeout, stop).map_err(unstarted)?;
        let ending = io::copy(&mut process, &mut io::sink()).and_then(|_| process.finish()).map_err(unstarted)?;
        let help = match ending {
            // A process that could not write even its first record has left no other sign.
            _ if process.stderr.after("libwcet: ").is_some_and(|line| line.contains("cannot be written")) => {
                "let every process of the command write to the recording; --out chooses its folder"
            }
            Ending::Exited(status) if status.success() => return Ok(()),
            Ending::TimedOut(_) => "raise --timeout: this input may be the slowest one",
            _ if process.stderr.has("libwcet.so") => {
                "add the folder of libwcet.so to LD_LIBRARY_PATH, or link libwcet.a"
            }
            Ending::Exited(_) => "mend the cause that its output shows; a bound cannot leave out a run",
            Ending::Interrupted | Ending::Abandoned => "repeat the command",
        };
        Err(HostError::Run { run, ending: ending.to_string(), output: process.last_lines(), help })
    }
}
