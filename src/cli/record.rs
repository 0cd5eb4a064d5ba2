//! The part of `wcet analyse` that runs the application.

use super::output::note;
use super::{Failure, Outcome};
use clap::Args;
use indicatif::{ProgressBar, ProgressStyle};
use itertools::Itertools;
use signal_hook::consts::{SIGINT, SIGTERM, SIGXFSZ};
use std::ffi::OsString;
use std::io;
use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, LazyLock};
use std::time::Duration;
use wcet::campaign::{self, Campaign, Event, INPUT, LaunchPlan, Launcher, RunNumber};
use wcet::cfg::{Program, ProgramFile};
use wcet::trace::list_sources;

pub const DEFAULT_FOLDER: &str = "wcet-runs";
/// The hidden command that a launcher starts.
pub const SERVE: &str = "record-one";

#[derive(Debug, Args)]
#[command(next_help_heading = "Recording")]
pub struct Record {
    /// The application to run on the simulator; it gets WCET_SEED, and {seed} and {input} are replaced
    #[arg(last = true, value_name = "COMMAND")]
    pub command: Vec<OsString>,
    /// How many runs to add to --out [default: one for each input, or 1]
    #[arg(long, value_name = "N", requires = "command")]
    runs: Option<NonZeroUsize>,
    /// Count seeds from N; runs for --validate need seeds of their own [default: after the last in --out]
    #[arg(long, value_name = "N", requires = "command")]
    first_seed: Option<u64>,
    /// The files that {input} stands for, in turn; quote the pattern
    #[arg(long, value_name = "GLOB", requires = "command")]
    inputs: Vec<String>,
    /// The folder that keeps the runs; the result covers all that it holds [default: wcet-runs]
    #[arg(long, value_name = "DIR", requires = "command")]
    out: Option<PathBuf>,
    /// Count this command's stored runs towards --runs if its files are unchanged, and make only the missing ones
    #[arg(long, requires = "command")]
    resume: bool,
    /// Fail a run that takes longer than this: seconds, or a time like 10m or 2h
    #[arg(long, value_name = "TIME", value_parser = parse_time, requires = "command")]
    timeout: Option<Duration>,
    /// How often to try a failed run again, with the same seed
    #[arg(long, value_name = "N", default_value_t = 1, requires = "command")]
    retries: u32,
    /// Start each run through this command, such as 'srun --time=30'
    #[arg(long, value_name = "COMMAND", requires = "command")]
    launcher: Option<String>,
    /// Let the runs use this file or folder in place, without a private copy
    #[arg(long, value_name = "PATH", requires = "command")]
    share: Vec<PathBuf>,
    /// Keep each run's raw output in --out, as runN.wcet-logs
    #[arg(long, requires = "command")]
    keep_logs: bool,
    /// Leave gpgpusim.config as it is, for a patched simulator that prints issue tuples
    #[arg(long, requires = "command")]
    no_scheduler_trace: bool,
    /// Store the runs and analyse nothing, as one task of a job array would
    #[arg(long, requires = "command")]
    pub record_only: bool,
    /// Record nothing, and also bound the launches that COMMAND would make; no kernel is simulated
    #[arg(long, requires = "command")]
    #[arg(conflicts_with_all = ["runs", "inputs", "resume", "launcher", "keep_logs", "record_only"])]
    plan: bool,
}

#[derive(Debug, Args)]
pub struct Serve {
    folder: PathBuf,
}

pub fn parse_time(text: &str) -> Result<Duration, &'static str> {
    let time = match text.parse() {
        Ok(seconds) => Duration::try_from_secs_f64(seconds).ok(),
        Err(_) => humantime::parse_duration(text).ok(),
    };
    time.filter(|time| !time.is_zero()).ok_or("expected a positive number of seconds, or a time like 10m or 2h")
}

fn usage(cause: impl std::fmt::Display, help: &str) -> Failure {
    Failure::Usage(format!("{cause}\n  help: {help}"))
}

impl Record {
    /// Makes the runs, if there is a command, and returns the folder that holds them. `traces`
    /// are to be analysed with them.
    pub fn run(
        &self,
        traces: &[PathBuf],
        program: &[ProgramFile],
        jobs: Option<NonZeroUsize>,
    ) -> Result<Option<PathBuf>, Failure> {
        let out = self.out.clone().unwrap_or_else(|| DEFAULT_FOLDER.into());
        if self.command.is_empty() || self.plan {
            return Ok((self.plan && (traces.is_empty() || self.out.is_some())).then_some(out));
        }
        let inputs = self.inputs()?;
        let runs = self.runs.map_or(inputs.len().max(1), NonZeroUsize::get);
        if runs < inputs.len() {
            let cause = format!("--runs {runs} would leave out some of the {} inputs", inputs.len());
            return Err(usage(cause, "leave out --runs to run each input once"));
        }
        if !program.is_empty() {
            Program::parse(program)?;
        }
        // A mistyped path must fail before the long work. The runs may yet mend their own folder.
        let is_other = |path: &&PathBuf| std::path::absolute(path).ok() != std::path::absolute(&out).ok();
        list_sources(&traces.iter().filter(is_other).cloned().collect_vec())?;
        let campaign = Campaign {
            command: self.command.clone(),
            inputs,
            runs,
            resume: self.resume,
            first_seed: self.first_seed.map(RunNumber),
            out,
            program: program.into(),
            jobs: jobs.unwrap_or_else(every_core),
            timeout: self.timeout,
            retries: self.retries,
            keep_logs: self.keep_logs,
            scheduler_trace: !self.no_scheduler_trace,
            shared: self.share.clone(),
            launcher: self.launcher.as_deref().map(launcher).transpose()?,
        };
        record(&campaign)?;
        Ok(Some(campaign.out))
    }

    /// What the command would launch, if that is asked for.
    pub fn plan(&self) -> Result<Option<LaunchPlan>, Failure> {
        if !self.plan {
            return Ok(None);
        }
        let campaign = Campaign {
            first_seed: self.first_seed.map(RunNumber),
            timeout: self.timeout,
            shared: self.share.clone(),
            ..Campaign::new(self.command.clone(), PathBuf::new())
        };
        Ok(Some(until_signalled(|stop| campaign.plan(stop))??))
    }

    /// The user's files that the runs are made from.
    pub fn files(&self) -> Result<Vec<PathBuf>, Failure> {
        Ok([campaign::files_named_by(&self.command, Path::new("")), self.inputs()?].concat())
    }

    fn inputs(&self) -> Result<Vec<PathBuf>, Failure> {
        match (self.command.iter().any(|word| word.to_string_lossy().contains(INPUT)), self.inputs.is_empty()) {
            (true, true) => {
                return Err(usage("the command has {input}, and no files are given", "add --inputs 'GLOB'"));
            }
            (false, false) => {
                return Err(usage("the command does not use --inputs", "write {input} where the file goes"));
            }
            _ => {}
        }
        let mut inputs = Vec::new();
        for pattern in &self.inputs {
            let options = glob::MatchOptions { require_literal_leading_dot: true, ..glob::MatchOptions::new() };
            let literal = if Path::new(pattern).exists() { glob::Pattern::escape(pattern) } else { pattern.clone() };
            let matches = glob::glob_with(&literal, options)
                .map_err(|cause| usage(format!("--inputs {pattern}: {cause}"), "use *, ?, [a-z] and **"))?;
            let unreadable = |error: glob::GlobError| Failure::Read {
                path: error.path().display().to_string(),
                cause: error.into(),
            };
            let mut files: Vec<_> = matches.map(|file| file.map_err(unreadable)).try_collect()?;
            if files.is_empty() {
                return Err(usage(
                    format!("--inputs {pattern}: no file matches"),
                    "check the pattern and the current folder",
                ));
            }
            files.sort_by(|a, b| natord::compare(&a.to_string_lossy(), &b.to_string_lossy()));
            inputs.extend(files);
        }
        Ok(inputs.into_iter().unique().collect())
    }
}

/// Makes a campaign's runs, with a progress bar.
pub fn record(campaign: &Campaign) -> Result<(), Failure> {
    let style = ProgressStyle::with_template("recording {wide_bar} {pos}/{len} runs, {elapsed}, about {eta} left");
    let bar = ProgressBar::no_length().with_style(style.unwrap_or_else(|_| ProgressStyle::default_bar()));
    let stored = until_signalled(|stop| campaign.record(stop, &|event| show(&bar, event)));
    bar.finish_and_clear();
    let stored = stored??;
    let runs = if stored == 1 { "run" } else { "runs" };
    note(&format!("stored {stored} new {runs} in {}", campaign.out.display()));
    Ok(())
}

pub fn every_core() -> NonZeroUsize {
    std::thread::available_parallelism().unwrap_or(NonZeroUsize::MIN)
}

pub fn launcher(line: &str) -> Result<Launcher, Failure> {
    let words = shlex::split(line).filter(|words| !words.is_empty());
    let words = words.ok_or_else(|| {
        usage("--launcher is empty or has an open quote", "write it as for a shell: 'srun --time=30'")
    })?;
    let own = std::env::current_exe().map_err(|cause| Failure::Read { path: "the path of wcet".into(), cause })?;
    Ok(Launcher { command: words.into_iter().map_into().collect(), server: vec![own.into(), SERVE.into()] })
}

fn show(bar: &ProgressBar, event: Event<'_>) {
    match event {
        Event::Planned(runs) => {
            bar.set_length(runs as u64);
            bar.enable_steady_tick(Duration::from_millis(500));
        }
        Event::Repeating(run) => bar.suspend(|| tracing::warn!("run {run} did not finish before; making it again")),
        Event::Retrying(run, failure) => {
            bar.suspend(|| tracing::warn!("run {run} failed, and is tried again: {}", failure.summary()));
        }
        Event::Failed(run, failure) => {
            bar.suspend(|| tracing::warn!("run {run} failed: {}", failure.summary()));
            bar.inc(1);
        }
        Event::Stored(run) => {
            bar.suspend(|| tracing::info!("stored run {run}"));
            bar.inc(1);
        }
    }
}

/// Runs `work` with a flag that Ctrl-C and SIGTERM set. Afterwards they end the process as usual.
/// SIGHUP is left alone, so that `nohup` keeps its effect.
pub fn until_signalled<T>(work: impl FnOnce(&AtomicBool) -> T) -> Result<T, Failure> {
    // The handlers last as long as the process, so they are registered once.
    static FLAGS: LazyLock<io::Result<[Arc<AtomicBool>; 3]>> = LazyLock::new(|| {
        let [stop, is_over, unread] = [(); 3].map(|()| Arc::new(AtomicBool::new(false)));
        for signal in [SIGINT, SIGTERM] {
            signal_hook::flag::register_conditional_default(signal, is_over.clone())?;
            signal_hook::flag::register(signal, stop.clone())?;
        }
        // With a handler, a limit on file size is an error that can be reported.
        signal_hook::flag::register(SIGXFSZ, unread.clone())?;
        Ok([stop, is_over, unread])
    });
    let flags = FLAGS.as_ref().map_err(|cause| Failure::Read { path: "signals".into(), cause: cause.kind().into() });
    let [stop, is_over, _] = flags?;
    is_over.store(false, Ordering::SeqCst);
    let result = work(stop);
    is_over.store(true, Ordering::SeqCst);
    Ok(result)
}

pub fn serve(arguments: &Serve) -> Result<Outcome, Failure> {
    until_signalled(|stop| campaign::serve(&arguments.folder, stop))??;
    Ok(Outcome::Success)
}
