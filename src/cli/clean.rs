//! `wcet clean`.

use super::output::print;
use super::record::DEFAULT_FOLDER;
use super::{Failure, Outcome};
use clap::Args;
use std::path::PathBuf;
use wcet::campaign::{Cleaned, clean};

#[derive(Debug, Args)]
pub struct Clean {
    /// The folder of stored runs
    #[arg(value_name = "DIR", default_value = DEFAULT_FOLDER)]
    folder: PathBuf,
    /// The same, as `wcet analyse` names it
    #[arg(long, value_name = "DIR", conflicts_with = "folder")]
    out: Option<PathBuf>,
}

pub fn run(arguments: &Clean) -> Result<Outcome, Failure> {
    let folder = arguments.out.as_ref().unwrap_or(&arguments.folder);
    let witnesses = match wcet::search::remove_witnesses(folder)? {
        0 => String::new(),
        1 => ", and 1 witness".into(),
        count => format!(", and {count} witnesses"),
    };
    let Cleaned { runs, unfinished, left } = clean(folder)?;
    let left = if left == 0 { String::new() } else { format!("; left {left} of your own files and folders") };
    print(|out| {
        writeln!(out, "{}: removed {runs} stored and {unfinished} unfinished runs{witnesses}{left}", folder.display())
    })?;
    Ok(Outcome::Success)
}
