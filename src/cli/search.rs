//! `wcet search`.

use super::analyse::{outcome, read_text, use_threads};
use super::output::{note, print, print_json};
use super::record::{DEFAULT_FOLDER, every_core, launcher, parse_time, record, until_signalled};
use super::{Failure, Outcome};
use clap::Args;
use indicatif::{ProgressBar, ProgressStyle};
use std::ffi::OsString;
use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};
use std::time::Duration;
use wcet::campaign::{Campaign, INPUT};
use wcet::pipeline::{self, Analysis, Request};
use wcet::report::write_text;
use wcet::search::{self, Progress, SearchError, Witness, replay_witness, witnesses_in};
use wcet::trace::{list_sources, read_program_files};

#[derive(Debug, Args)]
pub struct Search {
    /// The application to run on the simulator
    #[arg(last = true, required = true, value_name = "COMMAND")]
    command: Vec<OsString>,
    /// How many simulations to make, over all kernels
    #[arg(long, value_name = "N", default_value = "100")]
    runs: NonZeroUsize,
    /// Search only the kernels with this name, or else whose name holds it; * and ? are wildcards
    #[arg(long, value_name = "PATTERN")]
    kernel: Vec<String>,
    /// The folder of runs, which gets the witnesses; one run is recorded if it has none of this command
    #[arg(long, value_name = "DIR", default_value = DEFAULT_FOLDER)]
    out: PathBuf,
    /// Flow facts in TOML, which every input must keep
    #[arg(long, value_name = "FILE")]
    facts: Option<PathBuf>,
    /// The program's PTX with -lineinfo, for source lines
    #[arg(long, value_name = "FILE")]
    cfg: Vec<PathBuf>,
    /// What picks the inputs that are tried
    #[arg(long, value_name = "N", default_value_t = 1)]
    seed: u64,
    /// Count the simulations of an earlier search towards --runs, and make only the missing ones
    #[arg(long)]
    resume: bool,
    /// How many simulations to make at once [default: one for each core]
    #[arg(short, long, value_name = "N")]
    jobs: Option<NonZeroUsize>,
    /// Give up a simulation that takes longer than this: seconds, or a time like 10m or 2h
    #[arg(long, value_name = "TIME", value_parser = parse_time)]
    timeout: Option<Duration>,
    /// Start each simulation through this command, such as 'srun --time=30'
    #[arg(long, value_name = "COMMAND")]
    launcher: Option<String>,
    /// Let the application use this file or folder in place, without a private copy
    #[arg(long, value_name = "PATH")]
    share: Vec<PathBuf>,
    /// Search nothing, and time the witness in this folder again; exit 1 if its time differs
    #[arg(long, value_name = "DIR", conflicts_with_all = ["runs", "kernel", "out", "facts", "cfg", "seed", "resume", "json"])]
    replay: Option<PathBuf>,
    /// Print JSON in place of text
    #[arg(long)]
    json: bool,
}

pub fn run(arguments: &Search, verbose: bool) -> Result<Outcome, Failure> {
    use_threads(arguments.jobs)?;
    let campaign = Campaign {
        resume: arguments.resume,
        program: read_program_files(&arguments.cfg)?,
        jobs: arguments.jobs.unwrap_or_else(every_core),
        timeout: arguments.timeout,
        shared: arguments.share.clone(),
        launcher: arguments.launcher.as_deref().map(launcher).transpose()?,
        ..Campaign::new(arguments.command.clone(), arguments.out.clone())
    };
    if let Some(folder) = &arguments.replay {
        return replay(campaign, folder);
    }
    let facts = arguments.facts.as_deref().map(read_text).transpose()?;
    let folders = [arguments.out.clone()];
    let analyse = |witnesses| -> Result<Analysis, Failure> {
        let (program, facts, kernels) = (campaign.program.clone(), facts.clone(), arguments.kernel.clone());
        let runs = list_sources(&folders)?;
        Ok(pipeline::analyse(Request {
            runs,
            program,
            facts,
            kernels,
            witnesses,
            settling: arguments.json,
            ..Request::default()
        })?)
    };

    let mut simulations = arguments.runs.get();
    if campaign.current()?.is_empty() {
        if arguments.command.iter().any(|word| word.to_string_lossy().contains(INPUT)) {
            return Err(SearchError::NoRun(arguments.out.display().to_string()).into());
        }
        record(&campaign)?;
        simulations -= 1;
    }
    hunt(arguments, &campaign, &analyse(Vec::new())?, simulations)?;

    let report = analyse(witnesses_in(&folders)?)?.report;
    for witness in report.kernels.iter().filter_map(|kernel| kernel.witness.as_ref()) {
        note(&format!("{} holds the application's data, changed; mind that when you share it", witness.folder));
    }
    if arguments.json { print_json(&report) } else { print(|out| write_text(&report, verbose, out)) }?;
    Ok(outcome(&report))
}

fn hunt(arguments: &Search, campaign: &Campaign, analysis: &Analysis, simulations: usize) -> Result<(), Failure> {
    let style = ProgressStyle::with_template("searching {wide_bar} {pos}/{len} simulations, {elapsed}, {msg}");
    let bar = ProgressBar::new(simulations as u64).with_style(style.unwrap_or_else(|_| ProgressStyle::default_bar()));
    bar.enable_steady_tick(Duration::from_millis(500));
    let tell = |progress: Progress<'_>| match progress {
        Progress::Skipped(kernel, reason) => bar.suspend(|| note(&format!("{kernel} is not searched: {reason}"))),
        Progress::Simulated => bar.inc(1),
        Progress::Slowest(kernel, time) => {
            bar.set_message(format!("{}: {time} cycles so far", wcet::printable::line(kernel)))
        }
        Progress::Failed(failure) => {
            bar.suspend(|| tracing::warn!("an input could not be timed: {}", failure.summary()))
        }
        Progress::Finished(kernel, replays, simulations) => {
            bar.suspend(|| note(&format!("{kernel}: {replays} inputs replayed, and {simulations} simulated")));
        }
    };
    let searched = until_signalled(|stop| {
        search::Search { campaign, analysis, simulations, seed: arguments.seed, stop, tell: &tell }.run()
    });
    bar.finish_and_clear();
    Ok(searched??)
}

fn replay(campaign: Campaign, folder: &Path) -> Result<Outcome, Failure> {
    let witness = Witness::open(folder)?;
    // A launcher's nodes see the witness's folder. Otherwise that need not be writable.
    let out = if campaign.launcher.is_some() { folder.into() } else { std::env::temp_dir() };
    until_signalled(|stop| replay_witness(&Campaign { out, ..campaign }, &witness, stop))??;
    print(|out| writeln!(out, "the witness takes {} cycles, as it did in the search", witness.cycles))?;
    Ok(Outcome::Success)
}
