//! Arguments and exit codes.

mod analyse;
mod arguments;
mod clean;
mod doctor;
mod graph;
mod host;
mod manual;
mod output;
mod precious;
mod record;
mod search;

use arguments::{Cli, Command};
use clap::Parser;
use std::io::{self, Write};
use std::process::ExitCode;
use tracing_subscriber::filter::LevelFilter;
use wcet::bound::BoundError;
use wcet::campaign::CampaignError;
use wcet::cfg::CfgError;
use wcet::pipeline::PipelineError;
use wcet::printable;
use wcet::trace::TraceError;

/// How a command ended, if it got as far as a result.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Outcome {
    Success = 0,
    Unbounded = 3,
    Exceeded = 4,
}

/// Why a command gave no result.
#[derive(Debug, thiserror::Error)]
enum Failure {
    #[error(transparent)]
    Program(#[from] CfgError),
    #[error(transparent)]
    Trace(#[from] TraceError),
    #[error(transparent)]
    Pipeline(#[from] PipelineError),
    #[error(transparent)]
    Campaign(#[from] CampaignError),
    #[error(transparent)]
    Search(#[from] wcet::search::SearchError),
    #[error(transparent)]
    Host(#[from] wcet::host::HostError),
    #[error(transparent)]
    Lacking(#[from] wcet::doctor::Lacking),
    #[error("{path}: cannot be read: {cause}\n  help: check the path")]
    Read { path: String, cause: io::Error },
    #[error(
        "{path}: cannot be written: {cause}\n  help: choose a path in a folder that you can write to, with room on its disk"
    )]
    Write { path: String, cause: io::Error },
    /// The arguments cannot be meant as they are.
    #[error("{0}")]
    Usage(String),
}

impl Failure {
    fn exit_code(&self) -> u8 {
        match self {
            Self::Usage(_) => 2,
            Self::Pipeline(PipelineError::Gate(error)) if error.is_bad_usage() => 2,
            Self::Pipeline(PipelineError::Launch(error)) if error.is_bad_usage() => 2,
            Self::Pipeline(PipelineError::Bound(BoundError::Impossible(..))) => 2,
            _ => 1,
        }
    }
}

/// Runs the command that the arguments name.
pub fn main() -> ExitCode {
    let cli = Cli::parse();
    let level = [LevelFilter::WARN, LevelFilter::INFO, LevelFilter::DEBUG].get(usize::from(cli.verbose)).copied();
    tracing_subscriber::fmt()
        .with_writer(io::stderr)
        .without_time()
        .with_target(false)
        .with_max_level(level.unwrap_or(LevelFilter::TRACE))
        .init();
    let result = match cli.command {
        Command::Analyse(arguments) => analyse::run(&arguments, cli.verbose > 0),
        Command::Search(arguments) => search::run(&arguments, cli.verbose > 0),
        Command::Graph(arguments) => graph::run(&arguments),
        Command::Host(arguments) => host::run(&arguments, cli.verbose > 0),
        Command::Doctor(arguments) => doctor::run(&arguments),
        Command::Clean(arguments) => clean::run(&arguments),
        Command::Completions { shell } => manual::completions(shell),
        Command::Man => manual::page(),
        Command::Serve(arguments) => record::serve(&arguments),
    };
    match result {
        Ok(outcome) => ExitCode::from(outcome as u8),
        Err(failure) => {
            let style = anstyle::AnsiColor::Red.on_default().bold();
            let message = printable::lines(&failure.to_string());
            // There is nowhere left to report a failure to write this.
            let _ = writeln!(anstream::stderr(), "{style}error:{style:#} {message}");
            ExitCode::from(failure.exit_code())
        }
    }
}
