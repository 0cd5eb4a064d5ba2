//! The files that no output may replace.
//!
//! A forgotten name makes an option take the next argument for its own: `--csv runs/*` names the
//! first run. So an existing file is looked at before it is replaced.

use super::Failure;
use itertools::Itertools;
use std::fs::File;
use std::io::{self, Read};
use std::ops::ControlFlow;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use wcet::bound::Facts;
use wcet::cfg::ProgramFile;
use wcet::trace::stored::NOTE_HEADING;
use wcet::trace::{Mark, Reading, read_text};

/// How much of a file is looked at. Each kind shows itself well within this.
const START_BYTES: u64 = 1 << 20;

/// The endings of files that are the user's own, whatever state their contents are in.
const ENDINGS: [&str; 9] = ["gpgpusim", "wcet", "ptx", "config", "cu", "cuh", "c", "cpp", "h"];

fn refusal(path: &Path, what: &str) -> Failure {
    Failure::Usage(format!(
        "{} is {what}, and no output may replace it\n  help: give the option a file name of its own, as in `--csv edges.csv`",
        path.display()
    ))
}

/// Fails if one of `outputs` is one of `inputs` or another output, under whatever name.
pub fn check_apart(outputs: &[&Path], inputs: &[PathBuf]) -> Result<(), Failure> {
    let identity =
        |path: &Path| path.metadata().ok().filter(|data| data.is_file()).map(|data| (data.dev(), data.ino()));
    let inputs = inputs.iter().filter_map(|input| identity(input)).collect_vec();
    if let Some(output) = outputs.iter().find(|output| identity(output).is_some_and(|file| inputs.contains(&file))) {
        return Err(refusal(output, "an input of this command"));
    }
    // A device or a pipe takes one output after another.
    let files = outputs.iter().filter(|output| output.is_file() || !output.exists());
    match files.duplicates_by(|output| output.canonicalize().or_else(|_| std::path::absolute(output)).ok()).next() {
        Some(output) => Err(Failure::Usage(format!(
            "{} is named for two outputs\n  help: give each option a file name of its own",
            output.display()
        ))),
        None => Ok(()),
    }
}

/// Fails if there is a file at `path` that is recognisably not an earlier output.
pub fn check_replaceable(path: &Path) -> Result<(), Failure> {
    if !path.is_file() {
        return Ok(());
    }
    match recognise(path).map_err(|cause| Failure::Read { path: path.display().to_string(), cause })? {
        Some(what) => Err(refusal(path, what)),
        None => Ok(()),
    }
}

fn recognise(path: &Path) -> io::Result<Option<&'static str>> {
    let mut start = Vec::new();
    File::open(path)?.take(START_BYTES).read_to_end(&mut start)?;
    // Every output is UTF-8 text. Stored runs, compressed traces and executables are not.
    let is_binary = start.contains(&0) || str::from_utf8(&start).is_err_and(|error| error.valid_up_to() < 4);
    let text = String::from_utf8_lossy(&start).trim_start_matches('\u{feff}').replace('\r', "\n");
    let ending = path.canonicalize()?.extension().map(|ending| ending.to_string_lossy().into_owned());
    Ok(if is_binary {
        Some("a binary or compressed file")
    } else if text.starts_with(NOTE_HEADING) {
        Some("the note of an unfinished run")
    } else if Facts::are_in(&text) {
        Some("a file of flow facts")
    } else if ProgramFile::new("", &text).is_ptx() {
        Some("a program")
    } else if let Some(what) = simulator_output(&text) {
        Some(what)
    } else if ending.is_some_and(|ending| ENDINGS.contains(&ending.as_str())) {
        Some("named as a trace, a program or a configuration is")
    } else {
        None
    })
}

/// What the reader of traces makes of `text`.
fn simulator_output(text: &str) -> Option<&'static str> {
    let mut found = None;
    let read = read_text(text.as_bytes(), "", Reading::default(), |batch| {
        let marked = batch.marks.iter().find_map(|placed| match &placed.mark {
            Mark::Started | Mark::NewKernel => Some("a trace"),
            Mark::DumpRow(row) if row.contains("PC=") => Some("a program"),
            _ => None,
        });
        found = marked.or((batch.scheduled || !batch.issues.is_empty()).then_some("a trace"));
        Ok(if found.is_some() { ControlFlow::Break(()) } else { ControlFlow::Continue(()) })
    });
    read.ok().and(found)
}
