//! The capabilities for a terminal.

use super::{Checkup, Finding, State};
use crate::report::text::Page;
use std::io::{self, Write};

/// Writes the table, and how to get each capability that is missing.
pub fn write_text(checkup: &Checkup, out: &mut dyn Write) -> io::Result<()> {
    let mut page = Page { out, report: checkup, rows: usize::MAX };
    let row = |own: &Finding| {
        let state = match own.state {
            State::Available => "ok",
            State::TooOld => "too old",
            State::Missing => "missing",
        };
        let version = own.version.map_or("-".into(), |version| version.to_string());
        let minimum = format!("{} {}", own.versioned, own.minimum);
        vec![own.capability.to_string(), state.into(), minimum, version, own.detail.clone()]
    };
    page.heading("What this machine can do")?;
    let headings = ["Capability", "State", ">Minimum", ">Found", "Probe"];
    page.table("  ", &headings, checkup.capabilities.iter().map(row), usize::MAX)?;
    let help = |own: &Finding| Some(format!("{} (for {}): {}.", own.capability, own.needed_for, own.help?));
    let steps: Vec<_> = checkup.capabilities.iter().filter_map(help).collect();
    page.list("Analysing stored traces needs none of these. To get the missing ones:", &steps)
}
