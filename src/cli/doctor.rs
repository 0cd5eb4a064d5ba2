//! `wcet doctor`.

use super::output::{print, print_json};
use super::{Failure, Outcome};
use clap::Args;
use wcet::doctor::{Capability, Checkup, Finding, write_text};

#[derive(Debug, Args)]
pub struct Doctor {
    /// Exit 1 unless these are available
    #[arg(long, value_name = "CAPABILITY", value_delimiter = ',')]
    require: Vec<Capability>,
    /// Print JSON in place of text
    #[arg(long)]
    json: bool,
}

pub fn run(arguments: &Doctor) -> Result<Outcome, Failure> {
    let checkup = Checkup::run();
    if arguments.json { print_json(&checkup) } else { print(|out| write_text(&checkup, out)) }?;
    let mut required = checkup.capabilities.iter().filter(|own| arguments.require.contains(&own.capability));
    required.try_for_each(Finding::required)?;
    Ok(Outcome::Success)
}
