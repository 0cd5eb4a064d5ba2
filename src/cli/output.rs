//! Writing results: whole files or none, and standard output that may be closed early.

use super::Failure;
use super::arguments::Output;
use super::precious::check_replaceable;
use rayon::prelude::*;
use std::fs::{self, File};
use std::io::{self, BufWriter, Write};
use std::path::Path;
use tempfile::NamedTempFile;
use wcet::analysis::Structure;
use wcet::printable::file_stem;
use wcet::report::Report;
use wcet::udraw::{Graph, SeenCalls, draw};

fn unwritable(path: &Path) -> impl Fn(io::Error) -> Failure {
    move |cause| Failure::Write { path: path.display().to_string(), cause }
}

fn temporary_in(folder: &Path) -> io::Result<NamedTempFile> {
    let folder = if folder.as_os_str().is_empty() { Path::new(".") } else { folder };
    // Opened in the ordinary way, the file gets the permissions that the user's umask gives.
    tempfile::Builder::new().prefix(".wcet-").make_in(folder, |path| File::create_new(path))
}

/// Makes a folder for output, and fails now if it cannot be written later.
pub fn prepare_folder(folder: &Path) -> Result<(), Failure> {
    fs::create_dir_all(folder).and_then(|()| temporary_in(folder)).map(drop).map_err(unwritable(folder))
}

/// Fails now if a file cannot be written later. Its folder is made if need be.
pub fn prepare_file(path: &Path) -> Result<(), Failure> {
    check_replaceable(path)?;
    let check = || match path.metadata() {
        Ok(old) if old.is_dir() => Err(io::ErrorKind::IsADirectory.into()),
        Ok(old) if !old.is_file() => Ok(()),
        _ => {
            let target = path.canonicalize().unwrap_or_else(|_| path.into());
            let folder = target.parent().unwrap_or(&target);
            fs::create_dir_all(folder).and_then(|()| temporary_in(folder)).map(drop)
        }
    };
    check().map_err(unwritable(path))
}

/// Replaces a file only if it may be an earlier output, and only once all of the new one is written.
pub fn write_file(path: &Path, write: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> Result<(), Failure> {
    check_replaceable(path)?;
    let buffered = |file: &File| {
        let mut out = BufWriter::with_capacity(1 << 16, file);
        write(&mut out).and_then(|()| out.flush())
    };
    let replace = || {
        // A device or a pipe cannot be replaced.
        if path.exists() && !path.is_file() {
            return buffered(&File::create(path)?);
        }
        let target = path.canonicalize().unwrap_or_else(|_| path.into());
        let temporary = temporary_in(target.parent().unwrap_or(&target))?;
        buffered(temporary.as_file())?;
        target.metadata().map_or(Ok(()), |old| temporary.as_file().set_permissions(old.permissions()))?;
        Ok(temporary.persist(&target).map(drop)?)
    };
    replace().map_err(unwritable(path))
}

/// Writes to standard output, with colour only on a terminal. A reader that has seen enough and
/// closes the pipe is no error.
pub fn print(write: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> Result<(), Failure> {
    let mut out = BufWriter::with_capacity(1 << 16, anstream::stdout().lock());
    match write(&mut out).and_then(|()| out.flush()) {
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => Err(unwritable(Path::new("standard output"))(error)),
        _ => Ok(()),
    }
}

/// Tells the user something on standard error. Nothing depends on its being read.
pub fn note(text: &str) {
    let _ = writeln!(io::stderr(), "{}", wcet::printable::line(text));
}

/// Prints a result as JSON.
pub fn print_json(result: &impl serde::Serialize) -> Result<(), Failure> {
    print(|out| serde_json::to_writer_pretty(&mut *out, result).map_err(io::Error::from).and_then(|()| writeln!(out)))
}

impl Output {
    /// Fails now if the graphs cannot be written later.
    pub fn prepare(&self) -> Result<(), Failure> {
        [&self.udraw, &self.dot].into_iter().flatten().try_for_each(|folder| prepare_folder(folder))
    }

    /// Writes the graphs that were asked for.
    pub fn write_graphs(&self, structure: &Structure, calls: &SeenCalls) -> Result<(), Failure> {
        let functions = structure.program.functions.indices().filter(|_| self.udraw.is_some() || self.dot.is_some());
        let graphs: Vec<_> = itertools::iproduct!(functions, Graph::ALL).collect();
        graphs.into_par_iter().try_for_each(|(function, graph)| {
            let drawing = draw(structure, calls, function, graph);
            let name = |ending| {
                format!("{}.{}.{ending}", file_stem(&structure.program.functions[function].name), graph.name())
            };
            self.udraw
                .iter()
                .try_for_each(|folder| write_file(&folder.join(name("udraw")), |out| drawing.write_udraw(out)))?;
            self.dot.iter().try_for_each(|folder| write_file(&folder.join(name("dot")), |out| drawing.write_dot(out)))
        })
    }

    /// Prints the report as JSON if that was asked for, and else with `text`.
    pub fn print(&self, report: &Report, text: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> Result<(), Failure> {
        match self.json {
            true => print_json(report),
            false => print(text),
        }
    }
}
