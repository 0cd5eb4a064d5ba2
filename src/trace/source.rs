//! Where traces come from: files, folders and standard input, compressed or not.

use super::folder::{Folder, has_trace_ending, plain_name};
use super::stored::{MAGIC, Note, StoredRun};
use super::{Batch, Reading, TraceError, read_text};
use itertools::Itertools;
use std::fs::File;
use std::io::{self, Read};
use std::ops::ControlFlow;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use tempfile::TempPath;

/// The archives and compressed files that are not read, by their usual endings. Gzip and zstd are
/// among them for what is still compressed after one decompression.
const PACKED: &[&str] =
    &["7z", "br", "bz2", "bz3", "cab", "cpio", "gz", "lz", "lz4", "lzma", "lzo", "rar", "tar", "xz", "Z", "zip", "zst"];
/// Enough of a file's start to recognise its format, and to tell an office document from a zip archive.
const RECOGNISED_BYTES: u64 = 8 << 10;

/// One trace.
#[derive(Clone, Debug)]
pub struct Source {
    name: String,
    place: Place,
    /// The folder that stood for it, if it was not given by name.
    folder: Option<Arc<Folder>>,
}

#[derive(Clone, Debug)]
enum Place {
    File(PathBuf),
    StandardInput,
    Copy(Arc<TempPath>),
}

/// An open source.
pub(super) enum Contents {
    Stored(Box<StoredRun<Box<dyn Read + Send>>>),
    Text(Box<dyn Read + Send>),
}

/// The runs that some arguments name.
#[derive(Clone, Debug, Default)]
pub struct Listed {
    /// The traces.
    pub sources: Vec<Source>,
    /// The notes of runs that are still going or were interrupted.
    pub pending: Vec<String>,
}

/// The traces that the arguments name, each once. `-` is standard input. A folder stands for its
/// files, in natural order, less hidden files and editors' backups. The note of a failed run is an
/// error, so that no bound rests on the other runs alone.
pub fn list_sources(paths: &[PathBuf]) -> Result<Listed, TraceError> {
    let mut sources = Vec::new();
    for path in paths {
        let name = path.display().to_string();
        if name == "-" {
            sources.push(Source { name: "standard input".into(), place: Place::StandardInput, folder: None });
        } else if path.metadata().map_err(TraceError::unreadable(&name))?.is_dir() {
            sources.extend(list_folder(path)?);
        } else {
            sources.push(Source::file(path));
        }
    }
    let mut listed = Listed::default();
    let file = |source: &Source| source.path().map(|path| path.canonicalize().unwrap_or_else(|_| path.into()));
    for source in sources.into_iter().unique_by(file) {
        match source.path().map(Note::at).transpose()?.flatten() {
            None => listed.sources.push(source),
            Some(Note::Pending) => listed.pending.push(source.name),
            // Its run was stored after the folder was listed.
            Some(Note::Done(run)) => listed.sources.push(Source::file(&run)),
        }
    }
    listed.sources = listed.sources.into_iter().unique_by(file).collect();
    Ok(listed)
}

fn list_folder(folder: &Path) -> Result<Vec<Source>, TraceError> {
    let paths = visible_paths(folder).map_err(TraceError::unreadable(&folder.display().to_string()))?;
    let (files, others): (Vec<_>, Vec<_>) = paths.into_iter().partition(|path| path.is_file());
    let folder = Arc::new(Folder::new(files.iter()));
    if let Some(other) = others.iter().find(|path| has_trace_ending(path) || folder.trace_named_like(path).is_some()) {
        return Err(TraceError::NotAFile(other.display().to_string()));
    }
    Ok(files.iter().map(|path| Source { folder: Some(folder.clone()), ..Source::file(path) }).collect())
}

/// What a folder holds, in natural order, less subfolders, hidden files and backups.
fn visible_paths(folder: &Path) -> io::Result<Vec<PathBuf>> {
    let mut paths = Vec::new();
    for entry in folder.read_dir()? {
        let entry = entry?;
        let (path, name) = (entry.path(), entry.file_name().to_string_lossy().into_owned());
        if name.starts_with(['.', '#']) || ["~", ".bak", ".orig"].iter().any(|end| name.ends_with(end)) {
            tracing::info!("skipping {}: it is hidden or a backup", path.display());
        } else if path.is_dir() {
            tracing::info!("skipping {}: it is a folder", path.display());
        } else {
            paths.push(path);
        }
    }
    paths.sort_by(|a, b| natord::compare(&a.to_string_lossy(), &b.to_string_lossy()).then_with(|| a.cmp(b)));
    Ok(paths)
}

impl Source {
    /// The trace in one file.
    pub fn file(path: &Path) -> Self {
        Self { name: path.display().to_string(), place: Place::File(path.into()), folder: None }
    }

    /// Its name, for messages.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// Its file, if it was given as one.
    pub fn path(&self) -> Option<&Path> {
        match &self.place {
            Place::File(path) => Some(path),
            Place::StandardInput | Place::Copy(_) => None,
        }
    }

    /// Whether it may turn out to be no trace at all, without that being an error.
    pub(crate) fn may_be_stray(&self) -> bool {
        self.folder.is_some() && !has_trace_ending(Path::new(&self.name))
    }

    /// Checks that a file which holds no trace is named neither like a trace beside it, nor like a
    /// compressed file: some formats have no signature.
    pub(crate) fn check_is_stray(&self) -> Result<(), TraceError> {
        let Some((folder, path)) = self.folder.as_ref().zip(self.path()) else { return Ok(()) };
        let file = self.name.clone();
        if let Some(trace) = folder.trace_named_like(path) {
            return Err(TraceError::NamedLikeTrace { file, neighbour: trace.display().to_string() });
        }
        let name = plain_name(path);
        let ending = name.rsplit_once('.').map(|(_, ending)| ending);
        match PACKED.iter().find(|&&format| Some(format) == ending) {
            Some(format) => Err(TraceError::Packed { file, format }),
            None => Ok(()),
        }
    }

    pub(crate) fn is_rereadable(&self) -> bool {
        matches!(self.place, Place::Copy(_)) || self.path().is_some_and(Path::is_file)
    }

    /// Copies a pipe to a temporary file, so that it can be read more than once.
    pub fn make_rereadable(&mut self) -> Result<(), TraceError> {
        if self.is_rereadable() {
            return Ok(());
        }
        let copy = || {
            let mut file = tempfile::NamedTempFile::new()?;
            io::copy(&mut self.open_raw()?, &mut file)?;
            Ok(file.into_temp_path())
        };
        self.place = Place::Copy(Arc::new(copy().map_err(TraceError::unreadable(&self.name))?));
        Ok(())
    }

    fn open_raw(&self) -> io::Result<Box<dyn Read + Send>> {
        Ok(match &self.place {
            Place::File(path) => Box::new(File::open(path)?),
            Place::Copy(path) => Box::new(File::open(path.as_ref())?),
            Place::StandardInput => Box::new(io::stdin()),
        })
    }

    /// Its contents, decompressed. Text comes without a byte-order mark.
    pub(super) fn open(&self) -> Result<Contents, TraceError> {
        let open = || {
            let (start, bytes) = peek(self.open_raw()?, 4)?;
            let bytes: Box<dyn Read + Send> = match start[..] {
                [0x1f, 0x8b, ..] => Box::new(flate2::read::MultiGzDecoder::new(bytes)),
                [0x28, 0xb5, 0x2f, 0xfd] | [0x50..=0x5f, 0x2a, 0x4d, 0x18] => Box::new(zstd::Decoder::new(bytes)?),
                _ => bytes,
            };
            peek(bytes, RECOGNISED_BYTES)
        };
        let (start, bytes) = open().map_err(TraceError::unreadable(&self.name))?;
        if let Some(format) = infer::get(&start).map(|kind| kind.extension()).filter(|format| PACKED.contains(format)) {
            return Err(TraceError::Packed { file: self.name.clone(), format });
        }
        Ok(match start.starts_with(&MAGIC) {
            true => Contents::Stored(Box::new(StoredRun::open(bytes, &self.name)?)),
            false => Contents::Text(Box::new(
                encoding_rs_io::DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(bytes),
            )),
        })
    }

    /// The stored run that it holds, if it holds one.
    pub fn open_stored(&self) -> Result<Option<StoredRun<Box<dyn Read + Send>>>, TraceError> {
        Ok(match self.open()? {
            Contents::Stored(run) => Some(*run),
            Contents::Text(_) => None,
        })
    }

    /// Hands each batch of the trace to `consume`, in order, until that breaks off or fails.
    pub fn read(
        &self,
        reading: Reading,
        consume: impl FnMut(&Batch) -> Result<ControlFlow<()>, TraceError>,
    ) -> Result<(), TraceError> {
        match self.open()? {
            Contents::Stored(run) => run.read(reading, consume),
            Contents::Text(text) => read_text(text, &self.name, reading, consume),
        }
    }
}

/// The first bytes of a stream, and the whole stream.
fn peek(mut stream: Box<dyn Read + Send>, count: u64) -> io::Result<(Vec<u8>, Box<dyn Read + Send>)> {
    let mut start = Vec::new();
    stream.by_ref().take(count).read_to_end(&mut start)?;
    Ok((start.clone(), Box::new(io::Cursor::new(start).chain(stream))))
}
