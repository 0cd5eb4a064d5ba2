//! Running the application, one run at a time so that no run disturbs another.

use super::format::{EVENTS_VARIABLE, FILE_VARIABLE};
use super::recording::{EXTENSION, recordings_in, samples_beside, seal};
use super::{HostError, perf, write_library};
use crate::campaign::{Ending, Layout, Process, Recipe, RunNumber, Workspace, preload, unpack};
use itertools::Itertools;
use std::ffi::OsString;
use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;
use tempfile::TempDir;

/// Names the library for an application without markers, as in `runtime/host.rs`.
const LIBRARY_VARIABLE: &str = "WCET_HOST_LIBRARY";
const REPEAT: &str = "repeat the command";

/// Some runs of an application.
#[derive(Clone, Debug)]
pub struct Runs {
    /// The application and its arguments, which may hold [`SEED`](crate::campaign::SEED). It also
    /// gets the run's number as `WCET_SEED`.
    pub command: Vec<OsString>,
    /// How many runs to make. They are numbered from 1.
    pub count: usize,
    /// The names of the events to count.
    pub events: Vec<String>,
    /// The folder for the recordings.
    pub out: PathBuf,
    /// Files and folders that the runs use in place, and not through a copy.
    pub shared: Vec<PathBuf>,
    /// How long one run may take.
    pub timeout: Option<Duration>,
    /// The sampling period, if samples are wanted.
    pub period: Option<Duration>,
    /// Whether launches and waits are marked besides the application's own markers. Without any, they always are.
    pub marks_launches: bool,
}

/// Makes the runs, one after another.
pub struct Runner<'a> {
    runs: &'a Runs,
    /// The private image of the current folder. There is none if that folder is shared.
    image: Option<(Layout, Workspace)>,
    /// The folder of the preloaded library, once that is wanted.
    preloaded: Option<TempDir>,
    /// libwcet, for an application that has turned out to have no markers.
    supplied: Option<PathBuf>,
}

impl Runs {
    /// Makes the folder for the recordings, which must have none yet, and plans the working folder.
    pub fn prepare(&self) -> Result<Runner<'_>, HostError> {
        let real = |path: &Path| path.canonicalize().map_err(HostError::io(path));
        fs::create_dir_all(&self.out).map_err(HostError::io(&self.out))?;
        if !recordings_in(&self.out)?.is_empty() {
            return Err(HostError::Occupied(self.out.clone()));
        }
        let mut samples = (1..=self.count).map(|run| samples_beside(&self.recording(run)));
        if let Some(taken) = samples.find(|path| path.symlink_metadata().is_ok()) {
            return Err(HostError::Taken(taken));
        }
        let home = real(Path::new("."))?;
        let mut shared: Vec<_> = self.shared.iter().map(|path| real(path)).try_collect()?;
        if shared.iter().any(|path| home.starts_with(path)) {
            return Ok(Runner::new(self, None));
        }
        shared.push(real(&self.out)?);
        let layout = Layout::new(&home, shared);
        layout.warn_of_exposed_files();
        // The simulator's configuration stays as it is: a trace would only slow the runs.
        let workspace = Workspace::new(false).map_err(HostError::no_workspace)?;
        Ok(Runner::new(self, Some((layout, workspace))))
    }

    fn recording(&self, run: usize) -> PathBuf {
        self.out.join(format!("run{run}.{EXTENSION}"))
    }
}

impl<'a> Runner<'a> {
    fn new(runs: &'a Runs, image: Option<(Layout, Workspace)>) -> Self {
        let preloaded = runs.marks_launches.then(unpack).and_then(|folder| {
            folder.inspect_err(|gap| tracing::warn!("launches and waits are not marked: {gap}")).ok()
        });
        Self { runs, image, preloaded, supplied: None }
    }

    /// Makes one run and returns its recording. A failed run leaves a file that cannot be read as
    /// one: it is not tried again, since it may have been the slowest.
    pub fn record(&mut self, run: usize, stop: &AtomicBool) -> Result<PathBuf, HostError> {
        let path = self.runs.recording(run);
        let absolute = File::create_new(&path).and_then(|_| path.canonicalize()).map_err(HostError::io(&path))?;
        let has_no_marker = self.make(run, &absolute, stop)? == 0;
        if has_no_marker && run == 1 && self.supply_library() {
            tracing::info!("the application has no markers; repeating the run with markers at its CUDA calls");
            self.make(run, &absolute, stop)?;
        }
        seal(&path).map_err(HostError::io(&path))?;
        Ok(path)
    }

    /// Runs the application, and returns the size of its recording.
    fn make(&mut self, run: usize, path: &Path, stop: &AtomicBool) -> Result<u64, HostError> {
        let mut command = self.command(run, stop)?;
        command.env(FILE_VARIABLE, path).env(EVENTS_VARIABLE, self.runs.events.join(","));
        self.preloaded.iter().for_each(|folder| preload(folder.path(), &mut command));
        command.envs(self.supplied.iter().map(|library| (LIBRARY_VARIABLE, library)));
        let samples = samples_beside(path);
        let mut work = || self.execute(run, &mut command, stop);
        match self.runs.period {
            Some(period) => perf::sample_children(period, &samples, work).map_err(HostError::io(&samples))??,
            None => work()?,
        }
        let bytes = path.metadata().map_err(HostError::io(path))?.len();
        if bytes == 0 && self.runs.period.is_some() {
            fs::remove_file(&samples).map_err(HostError::io(&samples))?;
        }
        Ok(bytes)
    }

    /// Has later runs load libwcet by themselves, and says whether they can.
    fn supply_library(&mut self) -> bool {
        self.preloaded = self.preloaded.take().or_else(|| unpack().ok());
        self.supplied = self.preloaded.as_ref().and_then(|folder| write_library(folder.path()).ok());
        self.supplied.is_some()
    }

    /// What the working folder adds to a bound's assumptions.
    pub fn assumption(&self) -> Option<String> {
        let text = "Files in the current folder are no slower to read and write than the private copies that the runs had. With `--share .` the runs use the originals.";
        self.image.as_ref().map(|_| text.into())
    }

    /// The command of one run, with its working folder ready.
    fn command(&mut self, run: usize, stop: &AtomicBool) -> Result<Command, HostError> {
        let words = Recipe { command: self.runs.command.clone(), input: None }.words(RunNumber(run as u64));
        let empty = || HostError::Start("the empty command".into(), io::ErrorKind::InvalidInput.into());
        let (program, arguments) = words.split_first().ok_or_else(empty)?;
        let mut command = match &mut self.image {
            Some((layout, workspace)) => {
                let is_stopped = || stop.load(Ordering::Relaxed);
                workspace.prepare(&layout.for_command(&words), is_stopped).map_err(HostError::no_workspace)?;
                if is_stopped() {
                    let ending = Ending::Interrupted.to_string();
                    return Err(HostError::Run { run, ending, output: String::new(), help: REPEAT });
                }
                workspace.command(&layout.home, program)
            }
            None => Command::new(program),
        };
        command.args(arguments).env("WCET_SEED", run.to_string());
        Ok(command)
    }

    fn execute(&self, run: usize, command: &mut Command, stop: &AtomicBool) -> Result<(), HostError> {
        let program = self.runs.command.first().map(|word| word.to_string_lossy()).unwrap_or_default();
        let unstarted = |cause| HostError::Start(program.to_string(), cause);
        let mut process = Process::start(command, self.runs.timeout, stop).map_err(unstarted)?;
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
            Ending::Interrupted | Ending::Abandoned => REPEAT,
        };
        Err(HostError::Run { run, ending: ending.to_string(), output: process.last_lines(), help })
    }
}
