//! Finding the program: in the files given for it, or through the traces.

use super::marks::is_tracer_line;
use super::plain::make_plain;
use super::source::Contents;
use super::{Batch, Mark, Problem, Reading, Source, TraceError};
use crate::cfg::{CfgError, ProgramFile, load_order};
use crate::limits;
use itertools::Itertools;
use rayon::prelude::*;
use std::io::Read;
use std::ops::ControlFlow;
use std::path::{Path, PathBuf};

/// Reads dumps, PTX files and the programs of stored runs, and puts them in the simulator's order.
pub fn read_program_files(paths: &[PathBuf]) -> Result<Vec<ProgramFile>, TraceError> {
    let paths = paths.iter().unique_by(|path| path.canonicalize().unwrap_or_else(|_| path.into()));
    let mut files: Vec<_> = paths.map(|path| read_program_file(&Source::file(path))).flatten_ok().try_collect()?;
    files.sort_by(|a, b| load_order(&a.name).cmp(&load_order(&b.name)));
    Ok(files)
}

fn read_program_file(source: &Source) -> Result<Vec<ProgramFile>, TraceError> {
    let text = match source.open()? {
        Contents::Stored(run) => return Ok(run.header.program),
        Contents::Text(text) => text,
    };
    let mut bytes = Vec::new();
    text.take(limits::PROGRAM_BYTES as u64 + 1)
        .read_to_end(&mut bytes)
        .map_err(TraceError::unreadable(source.name()))?;
    if bytes.len() <= limits::PROGRAM_BYTES {
        let length = make_plain(&mut bytes, true);
        let text = String::from_utf8_lossy(&bytes[..length]);
        if let Some((line, _)) = (1..).zip(text.lines()).find(|(_, text)| is_tracer_line(text.as_bytes())) {
            return Err(TraceError::At { file: source.name().into(), line, problem: Problem::TracerFile });
        }
        return Ok(vec![ProgramFile::new(source.name(), text)]);
    }
    // Only a log can be so large, and only its dump is needed.
    drop(bytes);
    let mut dump = DumpRows::new(source.name());
    source.read(Reading::default(), |batch| dump.add(batch).map(ControlFlow::Continue))?;
    dump.into_file().map(|file| vec![file]).ok_or_else(|| too_large(source.name()))
}

fn too_large(file: &str) -> TraceError {
    CfgError::TooLarge { file: file.into(), what: "bytes of code", limit: limits::PROGRAM_BYTES }.into()
}

/// Collects the dump inside a trace.
pub struct DumpRows {
    file: ProgramFile,
    lines: usize,
}

impl DumpRows {
    /// Starts on the trace called `name`.
    pub fn new(name: &str) -> Self {
        Self { file: ProgramFile::new(name, ""), lines: 0 }
    }

    /// Takes in the next batch.
    pub fn add(&mut self, batch: &Batch) -> Result<(), TraceError> {
        for placed in &batch.marks {
            let line = self.lines + placed.line as usize + 1;
            match &placed.mark {
                // Application output is no part of a dump that has not begun.
                Mark::DumpRow(row) if !self.file.text.is_empty() || row.starts_with("Printing") => {
                    self.file.text.extend([row, "\n"]);
                    self.file.lines.push(line);
                }
                Mark::Problem(problem @ (Problem::Sass | Problem::TracerFile | Problem::LongLine)) => {
                    return Err(TraceError::At {
                        file: self.file.name.clone(),
                        line: line as u64,
                        problem: problem.clone(),
                    });
                }
                _ => {}
            }
        }
        self.lines += batch.lines as usize;
        if self.file.text.len() > limits::PROGRAM_BYTES { Err(too_large(&self.file.name)) } else { Ok(()) }
    }

    /// The dump, if there was one.
    pub fn into_file(self) -> Option<ProgramFile> {
        Some(self.file).filter(|file| !file.text.is_empty())
    }
}

/// The program that the traces ran: the PTX files that a stored run holds or a log names, found
/// beside it, or else the dumps inside the traces. Each source is read once for this, so it must be
/// rereadable.
pub fn discover_program(sources: &[Source]) -> Result<Vec<ProgramFile>, TraceError> {
    let reading = Reading::default().shared_by(sources.len());
    let found = sources
        .par_iter()
        .map(|source| Found::in_source(source, reading))
        .reduce(|| Ok(Found::default()), |a, b| a?.merged(b?))?;
    match (found.ptx, found.dumps) {
        (Some((_, files)), _) => Ok(files),
        (None, dumps) if !dumps.is_empty() => Ok(dumps),
        (None, _) => Err(found.missing.unwrap_or_else(|| {
            sources.first().map_or(TraceError::NoTraces, |first| TraceError::NoProgram(first.name().into()))
        })),
    }
}

#[derive(Default)]
struct Found {
    /// A trace's name, and its PTX files.
    ptx: Option<(String, Vec<ProgramFile>)>,
    dumps: Vec<ProgramFile>,
    missing: Option<TraceError>,
}

impl Found {
    fn in_source(source: &Source, reading: Reading) -> Result<Self, TraceError> {
        if let Some(run) = source.open_stored()? {
            let (ptx, dumps): (Vec<_>, _) = run.header.program.into_iter().partition(ProgramFile::is_ptx);
            let ptx = (!ptx.is_empty()).then(|| (source.name().into(), ptx));
            return Ok(Self { ptx, dumps, missing: None });
        }
        let folder = source.path().and_then(Path::parent).unwrap_or(Path::new(""));
        let (mut dump, mut paths) = (DumpRows::new(source.name()), Vec::<PathBuf>::new());
        let read = source.read(reading, |batch| {
            dump.add(batch)?;
            for placed in &batch.marks {
                if let Mark::PtxFile(name) = &placed.mark {
                    paths.extend(Path::new(name).file_name().map(|name| folder.join(name)));
                }
            }
            // The simulator loads all PTX before its first issue.
            let complete = !batch.issues.is_empty() && !paths.is_empty() && paths.iter().all(|path| path.is_file());
            Ok(if complete { ControlFlow::Break(()) } else { ControlFlow::Continue(()) })
        });
        read.or_else(|error| if source.may_be_stray() && error.is_long_line() { Ok(()) } else { Err(error) })?;
        let mut found = Self { dumps: dump.into_file().into_iter().collect(), ..Self::default() };
        if let Some(absent) = paths.iter().find(|path| !path.is_file()) {
            found.missing = Some(TraceError::NoPtx { log: source.name().into(), ptx: absent.display().to_string() });
        } else if !paths.is_empty() {
            found.ptx = Some((
                source.name().into(),
                paths.iter().unique().map(|path| read_program_file(&Source::file(path))).flatten_ok().try_collect()?,
            ));
        }
        Ok(found)
    }

    fn merged(mut self, other: Self) -> Result<Self, TraceError> {
        if let (Some((first, own)), Some((second, files))) = (&self.ptx, &other.ptx)
            && !own.iter().map(|file| &file.text).eq(files.iter().map(|file| &file.text))
        {
            return Err(TraceError::Mixed { first: first.clone(), second: second.clone(), what: "builds".into() });
        }
        for dump in other.dumps {
            if self.dumps.iter().all(|own| own.text != dump.text) {
                self.dumps.push(dump);
            }
        }
        Ok(Self { ptx: self.ptx.or(other.ptx), dumps: self.dumps, missing: self.missing.or(other.missing) })
    }
}
