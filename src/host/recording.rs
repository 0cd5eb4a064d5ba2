//! Finding, sealing and reading recordings.
//!
//! Only a run that succeeded is sealed, and the seal has a hash of all before it. So a file that was
//! cut between two chunks, changed, or left by a failed run is never taken for a short run.

use super::format::{CHUNK_BYTES, Header, Record, VERSION};
use super::{HostError, Thread};
use std::fs::File;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::path::{Path, PathBuf};
use xxhash_rust::xxh3::Xxh3;

pub const EXTENSION: &str = "wcet-host";

/// The recordings in a folder, in natural order.
pub fn recordings_in(folder: &Path) -> Result<Vec<PathBuf>, HostError> {
    let entries = folder.read_dir().and_then(|entries| entries.map(|entry| Ok(entry?.path())).collect());
    let mut paths: Vec<PathBuf> = entries.map_err(HostError::io(folder))?;
    paths.retain(|path| path.extension().is_some_and(|extension| extension == EXTENSION));
    paths.sort_by(|a, b| natord::compare(&a.to_string_lossy(), &b.to_string_lossy()));
    Ok(paths)
}

/// These files, and the recordings in these folders.
pub fn list_recordings(paths: &[PathBuf]) -> Result<Vec<PathBuf>, HostError> {
    let mut all = Vec::new();
    for path in paths {
        let more = if path.is_dir() { recordings_in(path)? } else { vec![path.clone()] };
        if more.is_empty() {
            return Err(HostError::NoRecordings(path.clone()));
        }
        all.extend(more);
    }
    Ok(all)
}

/// Where the samples of a recording are kept.
pub fn samples_beside(recording: &Path) -> PathBuf {
    recording.with_extension("perf.data")
}

/// Marks a recording as that of a run that succeeded.
pub fn seal(path: &Path) -> io::Result<()> {
    let (mut file, mut hasher, mut record) = (File::options().read(true).append(true).open(path)?, Xxh3::new(), vec![]);
    let mut buffer = vec![0; CHUNK_BYTES];
    while let count @ 1.. = file.read(&mut buffer)? {
        hasher.update(&buffer[..count]);
    }
    Record::Seal(hasher.digest()).encode(0, &mut record);
    let header = Header { version: VERSION, pid: 0, tid: 0, length: record.len() as u32 };
    file.write_all(&[&header.encode()[..], &record].concat())
}

/// Why a visitor stops the reading.
pub enum Stop {
    /// No library writes this record here.
    Damaged(&'static str),
    Other(HostError),
}

/// Shows `visit` each record, and returns the recording's hash. An error voids all that it saw.
pub fn read(
    path: &Path,
    run: &str,
    mut visit: impl FnMut(Thread, Record<'_>) -> Result<(), Stop>,
) -> Result<u64, HostError> {
    let mut file = BufReader::new(File::open(path).map_err(HostError::io(path))?);
    let (mut at, mut hasher, mut chunk) = (0, Xxh3::new(), Vec::new());
    loop {
        let damaged = move |cause| HostError::Damaged { run: run.into(), at, cause };
        let unread = |error: io::Error| match error.kind() {
            io::ErrorKind::UnexpectedEof => damaged("the recording is cut off, or its run did not succeed"),
            _ => HostError::io(path)(error),
        };
        let mut head = [0; Header::BYTES];
        file.read_exact(&mut head).map_err(unread)?;
        let header = Header::decode(&head).ok_or_else(|| damaged("this is no part of a host recording"))?;
        if header.version != VERSION {
            return Err(HostError::Version(run.into(), header.version));
        } else if header.length as usize > CHUNK_BYTES {
            return Err(damaged("a chunk is longer than any that libwcet writes"));
        }
        chunk.resize(header.length as usize, 0);
        file.read_exact(&mut chunk).map_err(unread)?;
        let mut rest = &chunk[..];
        while !rest.is_empty() {
            match Record::decode(&mut rest).ok_or_else(|| damaged("a record is damaged"))? {
                Record::Seal(hash) if hash != hasher.digest() => {
                    return Err(damaged("the recording has changed since it was made"));
                }
                Record::Seal(hash) => {
                    let is_last = rest.is_empty() && file.fill_buf().map_err(unread)?.is_empty();
                    return if is_last { Ok(hash) } else { Err(damaged("records follow the end of the run")) };
                }
                record => visit(Thread { pid: header.pid, tid: header.tid }, record).map_err(|stop| match stop {
                    Stop::Damaged(cause) => damaged(cause),
                    Stop::Other(error) => error,
                })?,
            }
        }
        hasher.update(&head);
        hasher.update(&chunk);
        at += (head.len() + chunk.len()) as u64;
    }
}
