//! The command line.

use super::clean::Clean;
use super::doctor::Doctor;
use super::host::Host;
use super::record::{Record, SERVE, Serve};
use super::search::Search;
use clap::{Args, Parser, Subcommand};
use std::num::NonZeroUsize;
use std::path::PathBuf;
use wcet::bound::Method;
use wcet::pipeline::{Deadline, LaunchText};
use wcet::report::{Duration, Tolerance};
use wcet::units::Hertz;

const EXIT_CODES: &str = "\
Exit codes:
  0  every launched kernel has a bound
  1  bad or incomplete input, or a failed run; no bound is printed
  2  bad usage
  3  a launched kernel has no finite bound, or a check would pass on an observed limit or a doubtful plan
  4  a deadline, a baseline or a validation is exceeded, or a run or a witness exceeds the model";

const EXAMPLES: &str = "\
Examples:
  wcet analyse --runs 20 -- ./cuda_app
  wcet analyse --cfg dump.txt runs/ --udraw graphs --lp models
  wcet analyse --cfg app.1.sm_70.ptx runs/ --facts facts.toml --validate more-runs/
  wcet analyse wcet-runs --deadline 40us --baseline last.json --junit wcet.xml
  wcet analyse wcet-runs --frame-deadline 16ms --plan -- ./cuda_app 1920 1080";

const SEARCH_EXAMPLES: &str = "\
Examples:
  wcet search --runs 100 -- ./cuda_app
  wcet search --replay wcet-runs/witness-blur-16812 -- ./cuda_app";

/// How long a CUDA kernel can take at worst, and why, from GPGPU-Sim traces
#[derive(Debug, Parser)]
#[command(name = "wcet", version, after_help = format!("{EXAMPLES}\n\n{EXIT_CODES}"))]
pub struct Cli {
    #[command(subcommand)]
    pub command: Command,
    /// Add the edge table to the report, and log more (repeat for still more)
    #[arg(short, long, global = true, action = clap::ArgAction::Count)]
    pub verbose: u8,
}

#[derive(Debug, Subcommand)]
pub enum Command {
    /// Bound each kernel's execution time from traces
    #[command(visible_alias = "analyze", after_help = format!("{EXAMPLES}\n\n{EXIT_CODES}"))]
    Analyse(Box<Analyse>),
    /// Find the data that makes each kernel slowest, and hold its bound to that
    #[command(after_help = format!("{SEARCH_EXAMPLES}\n\n{EXIT_CODES}"))]
    Search(Box<Search>),
    /// Show and draw a program's graphs; no traces are needed
    #[command(after_help = "Example:\n  wcet graph --cfg app.1.sm_70.ptx --dot graphs")]
    Graph(Graph),
    /// Bound the host code around the launches
    Host(Box<Host>),
    /// Show what this machine can do, and how to get the rest
    Doctor(Doctor),
    /// Remove the stored runs, logs and witnesses that wcet wrote to a folder, and nothing else
    Clean(Clean),
    /// Print completions for a shell
    Completions {
        /// The shell
        shell: clap_complete::Shell,
    },
    /// Print the manual page
    Man,
    #[command(name = SERVE, hide = true)]
    Serve(Serve),
}

#[derive(Debug, Args)]
pub struct Analyse {
    /// Trace files, folders of them, or - for standard input; gzip and zstd are read as they are
    #[arg(value_name = "TRACE", required_unless_present = "command")]
    pub traces: Vec<PathBuf>,
    /// The program, as a basic-block dump or PTX [default: what the traces hold or name]
    #[arg(long, value_name = "FILE")]
    pub cfg: Vec<PathBuf>,
    /// Flow facts in TOML: loop limits, blocks that never run, accesses like the runs', ranges of arguments, and launches in a frame
    #[arg(long, value_name = "FILE")]
    pub facts: Option<PathBuf>,
    /// How to bound a warp
    #[arg(long, value_enum, default_value_t)]
    pub method: Method,
    /// How many files or runs to work on at once [default: one for each core]
    #[arg(short, long, value_name = "N")]
    pub jobs: Option<NonZeroUsize>,
    /// Bound only the kernels with this name, or else whose name holds it; * and ? are wildcards
    #[arg(long, value_name = "PATTERN")]
    pub kernel: Vec<String>,
    /// Also bound a launch that no run made, as in 'blur<<<120x68,16x16>>>(_,8MiB,1920,1080)'; _ is as recorded
    #[arg(long, value_name = "LAUNCH", conflicts_with = "record_only")]
    pub launch: Vec<LaunchText>,
    /// Start a frame at each launch of this kernel [default: a frame is one run]
    #[arg(long, value_name = "KERNEL")]
    pub frame_start: Option<String>,
    /// The core clock, such as 1.2GHz, to show real time [default: the simulator's, if logged]
    #[arg(long, value_name = "FREQUENCY")]
    pub clock: Option<Hertz>,
    /// Exit 4 if a launch bound exceeds this many cycles, or a time such as 40us
    #[arg(long, value_name = "[KERNEL=]TIME", help_heading = "Checks")]
    pub deadline: Vec<Deadline>,
    /// Exit 4 if the bound of all launches of a frame together exceeds this many cycles, or a time such as 16ms
    #[arg(long, value_name = "TIME", help_heading = "Checks")]
    pub frame_deadline: Option<Duration>,
    /// Exit 4 if a launch's or the frame's bound exceeds the one in this earlier --json report
    #[arg(long, value_name = "REPORT.json", help_heading = "Checks")]
    pub baseline: Option<PathBuf>,
    /// How far a bound may rise above its baseline
    #[arg(long, value_name = "PERCENT", default_value = "0%", requires = "baseline", help_heading = "Checks")]
    pub tolerance: Tolerance,
    /// Check further traces against the bound; exit 4 if one exceeds it
    #[arg(long, value_name = "TRACE", help_heading = "Checks")]
    pub validate: Vec<PathBuf>,
    #[command(flatten)]
    pub output: Output,
    /// Write the report as one web page, with graphs and the CUDA source that the PTX names
    #[arg(long, value_name = "FILE", help_heading = "Output")]
    pub html: Option<PathBuf>,
    /// Write each kernel's ILP as KERNEL.lp and KERNEL.mps
    #[arg(long, value_name = "DIR", help_heading = "Output")]
    pub lp: Option<PathBuf>,
    /// Write the bounds and checks as JUnit XML
    #[arg(long, value_name = "FILE", help_heading = "Output")]
    pub junit: Option<PathBuf>,
    /// Write the observed limits as flow facts, after those of --facts, to review and commit
    #[arg(long, value_name = "FILE", help_heading = "Output", conflicts_with = "record_only")]
    pub write_facts: Option<PathBuf>,
    /// Write the edge table as CSV
    #[arg(long, value_name = "FILE", help_heading = "Output")]
    pub csv: Option<PathBuf>,
    #[command(flatten)]
    pub record: Record,
}

#[derive(Debug, Args)]
pub struct Graph {
    /// The program, as a basic-block dump or PTX
    #[arg(long, value_name = "FILE", required = true, num_args = 1..)]
    pub cfg: Vec<PathBuf>,
    #[command(flatten)]
    pub output: Output,
}

#[derive(Debug, Args)]
#[command(next_help_heading = "Output")]
pub struct Output {
    /// Print JSON in place of text
    #[arg(long)]
    pub json: bool,
    /// Write each function's six graphs as FUNCTION.GRAPH.udraw
    #[arg(long, value_name = "DIR")]
    pub udraw: Option<PathBuf>,
    /// Write each function's six graphs as FUNCTION.GRAPH.dot
    #[arg(long, value_name = "DIR")]
    pub dot: Option<PathBuf>,
}
