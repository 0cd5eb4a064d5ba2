//! `wcet host`.

use super::output::{note, print, print_json};
use super::record::{parse_time, until_signalled};
use super::{Failure, Outcome};
use clap::Args;
use clap::builder::{PossibleValue, PossibleValuesParser};
use indicatif::{ProgressBar, ProgressFinish};
use itertools::Itertools;
use std::ffi::OsString;
use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};
use std::time::Duration;
use wcet::bound::Method;
use wcet::doctor::{self, Capability};
use wcet::host::events::Event;
use wcet::host::{self, HostProfile, HostReport, KernelBounds, Nanos, Runs};
use wcet::units::Hertz;

const EXAMPLES: &str = "\
Examples:
  wcet host --runs 20 --events task-clock,page-faults,PAPI_TOT_INS -- ./app
  wcet host --runs 20 --kernels kernels.json --deadline 5ms --sample -- ./app
  perf record -k mono --switch-events -- wcet host --out runs -- ./app
  wcet host runs --perf-data perf.data";

#[derive(Debug, Args)]
#[command(after_help = EXAMPLES)]
pub struct Host {
    /// Recordings that --out kept, or folders of them
    #[arg(value_name = "RECORDING", required_unless_present_any = ["command", "write_library"], conflicts_with = "command")]
    recordings: Vec<PathBuf>,
    /// The application; it gets WCET_SEED, and {seed} is replaced
    #[arg(last = true, value_name = "COMMAND")]
    command: Vec<OsString>,
    /// How many runs to make, one at a time
    #[arg(long, value_name = "N", default_value = "1", conflicts_with = "recordings")]
    runs: NonZeroUsize,
    /// The events to count, by perf's names or the PAPI presets
    #[arg(long, value_name = "EVENT", value_delimiter = ',', value_parser = event_names(), conflicts_with = "recordings")]
    #[arg(default_value = "task-clock,page-faults")]
    events: Vec<String>,
    /// Keep the recordings and samples in this folder
    #[arg(long, value_name = "DIR", conflicts_with = "recordings")]
    out: Option<PathBuf>,
    /// Let the runs use this file or folder in place, without a private copy; `.` runs them in the current folder
    #[arg(long, value_name = "PATH", conflicts_with = "recordings")]
    share: Vec<PathBuf>,
    /// Fail a run that takes longer than this: seconds, or a time like 10m or 2h
    #[arg(long, value_name = "TIME", value_parser = parse_time, conflicts_with = "recordings")]
    timeout: Option<Duration>,
    /// Sample the runs, to show where the slowest segment's time went
    #[arg(long, conflicts_with_all = ["recordings", "perf_data"])]
    sample: bool,
    /// Show the same from a file of `perf record -k mono`
    #[arg(long, value_name = "FILE")]
    perf_data: Vec<PathBuf>,
    /// Replace the time of launches and waits by the bounds in this report of `wcet analyse --json`
    #[arg(long, value_name = "REPORT.json")]
    kernels: Option<PathBuf>,
    /// The GPU's core clock, such as 1.2GHz [default: the report's]
    #[arg(long, value_name = "FREQUENCY", requires = "kernels")]
    clock: Option<Hertz>,
    /// classic leaves out the allowance for slower runs
    #[arg(long, value_enum, default_value_t, hide_possible_values = true)]
    method: Method,
    /// Exit 4 if the end-to-end bound exceeds this time, such as 5ms
    #[arg(long, value_name = "TIME", value_parser = parse_deadline)]
    deadline: Option<Nanos>,
    /// Write wcet.h and libwcet.so to this folder, for markers of your own, and do nothing else
    #[arg(long, value_name = "DIR", exclusive = true)]
    write_library: Option<PathBuf>,
    /// Print JSON in place of text
    #[arg(long)]
    json: bool,
}

fn event_names() -> PossibleValuesParser {
    PossibleValuesParser::new(Event::ALL.iter().flat_map(|event| event.names).map(PossibleValue::new))
}

fn parse_deadline(text: &str) -> Result<Nanos, &'static str> {
    let time = text.parse().ok().filter(|time| matches!(time, wcet::report::Duration::Seconds(_)));
    let cycles = time.and_then(|time| time.cycles(Some(Nanos::CLOCK)));
    cycles.map(|cycles| Nanos(cycles.0)).ok_or("expected a time such as 5ms (s, ms, us, ns)")
}

/// A profile, and the name and file of each of its runs.
#[derive(Default)]
struct Recordings {
    profile: HostProfile,
    files: Vec<(String, PathBuf)>,
    /// What the way of making them adds to the assumptions.
    assumption: Option<String>,
}

impl Recordings {
    fn with(mut self, name: String, path: PathBuf) -> Result<Self, Failure> {
        self.profile = self.profile.with(&path, &name)?;
        self.files.push((name, path));
        Ok(self)
    }

    /// The samples that were taken in the run with the slowest segment.
    fn samples(&self, report: &HostReport) -> Option<PathBuf> {
        let run = &report.slowest()?.1.worst.run;
        let (_, recording) = self.files.iter().find(|(name, _)| name == run)?;
        Some(host::samples_beside(recording)).filter(|path| path.exists())
    }
}

pub fn run(arguments: &Host, verbose: bool) -> Result<Outcome, Failure> {
    if let Some(folder) = &arguments.write_library {
        host::write_library(folder)?;
        note(&format!("wrote wcet.h and libwcet.so to {}", folder.display()));
        return Ok(Outcome::Success);
    }
    let kernels = arguments.kernels.as_ref().map(|path| KernelBounds::read(path, arguments.clock)).transpose()?;
    if let (Some(kernels), Some(_)) = (&kernels, arguments.deadline) {
        kernels.require_completeness()?;
    }
    let scratch;
    let recordings = match (&arguments.command[..], &arguments.out) {
        ([], _) => host::list_recordings(&arguments.recordings)?
            .into_iter()
            .try_fold(Recordings::default(), |all, path| all.with(path.display().to_string(), path))?,
        (_, Some(out)) => arguments.record(out)?,
        (_, None) => {
            let unwritable = |cause| Failure::Write { path: std::env::temp_dir().display().to_string(), cause };
            scratch = tempfile::Builder::new().prefix("wcet-host-").tempdir().map_err(unwritable)?;
            arguments.record(scratch.path())?
        }
    };
    let mut report = HostReport::new(&recordings.profile, kernels.as_ref(), arguments.method)?;
    report.deadline_ns = arguments.deadline;
    report.assumptions.extend(recordings.assumption.clone());
    let own_samples = recordings.samples(&report).filter(|_| arguments.perf_data.is_empty());
    report.explain(&arguments.perf_data.iter().cloned().chain(own_samples).collect_vec())?;
    if arguments.json { print_json(&report) } else { print(|out| host::write_text(&report, verbose, out)) }?;
    Ok(match report.bound_ns {
        None => Outcome::Unbounded,
        Some(_) if report.exceeds_deadline() => Outcome::Exceeded,
        Some(_) => Outcome::Success,
    })
}

impl Host {
    fn record(&self, out: &Path) -> Result<Recordings, Failure> {
        // Elsewhere a marker does nothing. On Linux its clock works even where counters do not.
        match Capability::PerfEvents.require() {
            Err(lacking) if cfg!(target_os = "linux") => tracing::warn!("{lacking}"),
            other => other?,
        }
        let runs = Runs {
            command: self.command.clone(),
            count: self.runs.get(),
            events: self.events.iter().unique_by(|name| Event::named(name).map(|own| own.names)).cloned().collect(),
            out: out.into(),
            shared: self.share.clone(),
            timeout: self.timeout,
            marks_launches: self.kernels.is_some(),
            period: self.sample.then(doctor::sampling_period).transpose()?,
        };
        let bar = ProgressBar::new(self.runs.get() as u64).with_finish(ProgressFinish::AndClear);
        until_signalled(|stop| {
            let mut runner = runs.prepare()?;
            let none = Recordings { assumption: runner.assumption(), ..Recordings::default() };
            (1..=runs.count).try_fold(none, |all, run| {
                let path = runner.record(run, stop)?;
                bar.inc(1);
                all.with(format!("run {run}"), path)
            })
        })?
    }
}
