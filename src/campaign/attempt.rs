//! One attempt at one run, on this machine: from the command to a checked file.

use super::calls::Recorder;
use super::diagnosis::{BANNER, Symptoms};
use super::error::{Blame, RunFailure};
use super::ingredients::Hasher;
use super::layout::Layout;
use super::names::LOGS;
use super::plan::{self, LaunchPlan};
use super::process::{Ending, Process};
use super::recipe::{Label, Recipe};
use super::trial::{self, Trial};
use super::workspace::{Stamp, Workspace};
use super::{RunNumber, settings};
use crate::analysis::Structure;
use crate::cfg::{Program, ProgramFile};
use crate::profile::{Profiler, SourceId};
use crate::trace::stored::{Header, Recording, StoredRun};
use crate::trace::{DumpRows, Mark, Reading, TraceError, read_program_files, read_text};
use itertools::Itertools;
use serde::{Deserialize, Serialize};
use std::ffi::OsString;
use std::fs::{self, File};
use std::io;
use std::ops::ControlFlow;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

/// What messages call the trace. Its line numbers are those of a kept log.
const OUTPUT: &str = "standard output";

/// All that a machine needs to make a run. Paths are absolute.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Job {
    pub number: RunNumber,
    pub recipe: Recipe,
    pub home: OsString,
    pub shared: Vec<OsString>,
    /// The name and text of each file of the program that the user gave.
    pub program: Vec<(String, String)>,
    pub timeout: Option<Duration>,
    pub scheduler_trace: bool,
    /// The folder for raw output, if that is kept.
    pub logs: Option<OsString>,
    /// What to do in place of a whole run.
    pub trial: Option<Trial>,
}

/// Makes runs one after another, in one working folder.
pub struct Bench<'a> {
    layout: &'a Layout,
    workspace: Option<Workspace>,
    stop: &'a AtomicBool,
}

/// What has been read of a run's output.
struct Capture {
    recording: Recording,
    dump: DumpRows,
    ptx_names: Vec<PathBuf>,
    has_launched: bool,
    has_issued: bool,
}

fn bad_trace(error: impl Into<TraceError>) -> RunFailure {
    RunFailure::of(Blame::Run, error.into())
}

pub fn lost_process(cause: io::Error) -> RunFailure {
    RunFailure::new(Blame::Run, format!("its process cannot be followed: {cause}"), "repeat the command with --resume")
}

impl<'a> Bench<'a> {
    pub fn new(layout: &'a Layout, stop: &'a AtomicBool) -> Self {
        Self { layout, workspace: None, stop }
    }

    /// Runs the job, and writes the stored run or the trial's finding to `target`.
    pub fn attempt(&mut self, job: &Job, target: &Path) -> Result<(), RunFailure> {
        self.in_workspace(job, |bench, words, workspace| match &job.trial {
            Some(trial) => bench.try_out(job, trial, words, workspace, target),
            None => bench.run(job, words, workspace, target),
        })
    }

    /// Runs the job without its launches and copies.
    pub fn plan(&mut self, job: &Job) -> Result<LaunchPlan, RunFailure> {
        self.in_workspace(job, |bench, words, workspace| {
            let recorder =
                Recorder::for_plan().map_err(|gap| RunFailure::new(Blame::SetUp, gap, "set another TMPDIR"))?;
            let (_, process) = bench.start(job, words, workspace, &recorder)?;
            let read_ptx = |names: &[PathBuf]| bench.read_ptx(workspace, names).map_err(bad_trace);
            plan::conclude(job.recipe.line(job.number), process, recorder, read_ptx)
        })
    }

    /// The PTX files that the simulator has named, or none if one of them is gone.
    fn read_ptx(&self, workspace: &Workspace, names: &[PathBuf]) -> Result<Vec<ProgramFile>, TraceError> {
        let paths: Option<Vec<_>> = names.iter().unique().map(|name| workspace.find(&self.layout.home, name)).collect();
        paths.unwrap_or_default().into_iter().map(|path| read_program_files(&[path])).flatten_ok().try_collect()
    }

    fn in_workspace<T>(
        &mut self,
        job: &Job,
        work: impl FnOnce(&Self, &[OsString], &Workspace) -> Result<T, RunFailure>,
    ) -> Result<T, RunFailure> {
        let words = job.recipe.words(job.number);
        let layout = self.layout.for_command(&words);
        let is_stopped = || self.stop.load(Ordering::Relaxed);
        let prepare = |mut workspace: Workspace| workspace.prepare(&layout, is_stopped).map(|()| workspace);
        // The last run may have left something that cannot be removed.
        let reused = self.workspace.take().and_then(|workspace| prepare(workspace).ok());
        let workspace = reused.map_or_else(|| Workspace::new(job.scheduler_trace).and_then(prepare), Ok);
        let workspace = workspace.map_err(RunFailure::no_temporary_space)?;
        if is_stopped() {
            return Err(RunFailure::interrupted());
        }
        let stamp = |path: &PathBuf| path.metadata().ok().map(|data| (Stamp::of(&data), data.modified().ok()));
        let before = layout.exposed.iter().map(stamp).collect_vec();
        let result = work(self, &words, &workspace);
        for (path, _) in layout.exposed.iter().zip(before).filter(|(path, before)| stamp(path) != *before) {
            tracing::warn!("{} is not a private copy, and it changed during run {}", path.display(), job.number);
        }
        self.workspace = Some(workspace);
        result
    }

    fn try_out(
        &self,
        job: &Job,
        trial: &Trial,
        words: &[OsString],
        workspace: &Workspace,
        target: &Path,
    ) -> Result<(), RunFailure> {
        let recorder =
            Recorder::for_trial(trial).map_err(|gap| RunFailure::new(Blame::SetUp, gap, "set another TMPDIR"))?;
        let (_, process) = self.start(job, words, workspace, &recorder)?;
        trial::conclude(trial, process, recorder, target)
    }

    fn run(&self, job: &Job, words: &[OsString], workspace: &Workspace, target: &Path) -> Result<(), RunFailure> {
        let (home, folder) = (&self.layout.home, workspace.image(&self.layout.home));
        let settings = settings::hash(&folder);
        let mut ingredients = Hasher::new(home).ingredients(&job.recipe, job.number);
        let mut capture = Capture::new().map_err(RunFailure::no_temporary_space)?;
        let logs = job.logs.as_deref().map(Path::new);
        let log_files = logs.map(|logs| open_logs(logs).map_err(RunFailure::unwritable(logs))).transpose()?;
        let recorder = Recorder::start();
        let (program, mut process) = self.start(job, words, workspace, &recorder)?;
        log_files.into_iter().for_each(|files| process.log_to(files));

        let read = capture.read(&mut process);
        let ending = process.finish().map_err(lost_process)?;
        let output = process.last_lines();
        let ptx = self.read_ptx(workspace, &capture.ptx_names);
        let diagnose = |ptx: &[ProgramFile]| {
            let (stdout, stderr) = (&process.stdout, &process.stderr);
            let Capture { has_launched, has_issued, .. } = capture;
            Symptoms { ending, stdout, stderr, has_launched, has_issued, ptx, program, home }.diagnose()
        };
        let checked = match (ending, read) {
            (Ending::Interrupted, _) => Err(RunFailure::interrupted()),
            (Ending::Abandoned, Err(failure)) => Err(failure),
            (Ending::Exited(status), Err(failure)) if status.success() => Err(failure),
            (Ending::Exited(status), Ok(())) if status.success() && capture.has_issued => ptx.map_err(bad_trace),
            _ => Err(diagnose(&ptx.unwrap_or_default())),
        };
        let stored = checked.and_then(|ptx| {
            if let Some((logs, cause)) = logs.zip(process.stdout.log_error.take().or(process.stderr.log_error.take())) {
                return Err(RunFailure::unwritable(logs)(cause));
            }
            let (program, structure) = choose_program(ptx, capture.dump.into_file(), job)?;
            capture.recording.add_calls(recorder.finish(&structure.program));
            let simulator = process.stdout.after(BANNER).and_then(|rest| Some(rest.split_whitespace().next()?.into()));
            let Label { command, input } = job.recipe.label();
            // A file that changed meanwhile is an output of the run, unless it is its program or input.
            let (mut now, own) = (Hasher::new(home), [words.first(), job.recipe.input.as_ref()]);
            ingredients.retain(|file| own.contains(&Some(&file.path)) || now.is_unchanged(file));
            let ingredients = Some(ingredients);
            let header = Header { seed: job.number.0, command, input, simulator, settings, ingredients, program };
            let write = |file: File| capture.recording.store(&header, &file).and_then(|()| file.sync_all());
            File::create(target).and_then(write).map_err(RunFailure::unwritable(target))?;
            check(&structure, target).map_err(bad_trace)
        });
        stored.map_err(|failure| RunFailure { output, ..failure })
    }

    fn start<'w>(
        &self,
        job: &Job,
        words: &'w [OsString],
        workspace: &Workspace,
        recorder: &Recorder,
    ) -> Result<(&'w OsString, Process<'a>), RunFailure> {
        let help =
            "check the command after `--`; a program in the current folder starts with ./ and must be executable";
        let (program, arguments) =
            words.split_first().ok_or_else(|| RunFailure::new(Blame::SetUp, "it is empty", help))?;
        let mut command = workspace.command(&self.layout.home, program);
        command.args(arguments).env("WCET_SEED", job.number.to_string());
        recorder.attach(&mut command);
        let mut pauses = [10, 100, 1000].map(Duration::from_millis).into_iter();
        loop {
            match (Process::start(&mut command, job.timeout, self.stop), pauses.next()) {
                (Ok(process), _) => return Ok((program, process)),
                // Another thread's child holds a freshly copied script open until it has started.
                (Err(cause), Some(pause)) if cause.kind() == io::ErrorKind::ExecutableFileBusy => {
                    std::thread::sleep(pause)
                }
                (Err(cause), _) => {
                    let cause = format!("{} cannot be started: {cause}", program.display());
                    return Err(RunFailure::new(Blame::SetUp, cause, help));
                }
            }
        }
    }
}

fn open_logs(folder: &Path) -> io::Result<[File; 2]> {
    fs::create_dir_all(folder)?;
    Ok([File::create(folder.join(LOGS[0]))?, File::create(folder.join(LOGS[1]))?])
}

impl Capture {
    fn new() -> io::Result<Self> {
        let (recording, dump) = (Recording::new()?, DumpRows::new(OUTPUT));
        Ok(Self { recording, dump, ptx_names: Vec::new(), has_launched: false, has_issued: false })
    }

    /// Reads to the end of the output, or to the first sign that the run is useless.
    fn read(&mut self, process: &mut Process<'_>) -> Result<(), RunFailure> {
        let mut unwritten = None;
        // The other cores are busy with other runs.
        let read = read_text(process, OUTPUT, Reading::ON_ONE_THREAD, |batch| {
            self.has_issued |= !batch.issues.is_empty();
            for placed in &batch.marks {
                match &placed.mark {
                    Mark::PtxFile(name) => self.ptx_names.extend(Path::new(name).file_name().map(PathBuf::from)),
                    Mark::Pushed(..) | Mark::NewKernel => self.has_launched = true,
                    _ => {}
                }
            }
            self.dump.add(batch)?;
            unwritten = self.recording.add(batch).err();
            match self.recording.problem().cloned() {
                Some((line, problem)) => Err(TraceError::At { file: OUTPUT.into(), line, problem }),
                None if unwritten.is_some() => Ok(ControlFlow::Break(())),
                None => Ok(ControlFlow::Continue(())),
            }
        });
        unwritten.map_or_else(|| read.map_err(bad_trace), |cause| Err(RunFailure::no_temporary_space(cause)))
    }
}

/// The program to store: the run's own PTX, which is whole and certainly what ran, or else what the
/// user gave, with the run's dump to show that it fits.
fn choose_program(
    ptx: Vec<ProgramFile>,
    dump: Option<ProgramFile>,
    job: &Job,
) -> Result<(Vec<ProgramFile>, Structure), RunFailure> {
    let given = job.program.iter().map(|(name, text)| ProgramFile::new(name, text));
    // The user's program is the way out when the run's own cannot be read.
    let is_usable =
        |files: &[ProgramFile]| !files.is_empty() && (job.program.is_empty() || Program::parse(files).is_ok());
    let dump = dump.map(|dump| ProgramFile { name: "the simulator's dump".into(), ..dump });
    let mut files = match is_usable(&ptx) {
        true => ptx,
        false => given.chain(dump.filter(|dump| is_usable(std::slice::from_ref(dump)))).collect(),
    };
    if files.is_empty() {
        let cause = "it printed no basic-block dump and left no PTX file";
        return Err(RunFailure::new(Blame::Run, cause, "pass the program's dump or PTX with --cfg"));
    }
    // A stored run may be passed on, and says nothing about the folders that it was made in.
    files.iter_mut().for_each(|file| file.name = file.name.rsplit('/').next().unwrap_or_default().into());
    let structure = Program::parse(&files).and_then(Structure::new).map_err(bad_trace)?;
    Ok((files, structure))
}

/// Reads the file back as an analysis will.
fn check(structure: &Structure, path: &Path) -> Result<(), TraceError> {
    let name = path.display().to_string();
    let file = File::open(path).map_err(|cause| TraceError::Unreadable { file: name.clone(), cause })?;
    let mut profiler = Profiler::new(structure, SourceId::new(0), OUTPUT);
    StoredRun::open(file, &name)?
        .read(Reading::ON_ONE_THREAD, |batch| profiler.consume(batch).map(ControlFlow::Continue))?;
    profiler.finish().map(drop)
}
