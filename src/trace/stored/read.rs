//! Reading a stored run.

use super::format::{MAGIC, PROGRAM_FILES, Record, VERSION, WINDOW_LOG, invalid};
use super::pairing::{Mismatch, Pairing};
use super::{Header, Ingredient, StoredError};
use crate::cfg::ProgramFile;
use crate::limits;
use crate::trace::ordered::{Pieces, read_in_order};
use crate::trace::{Batch, Reading, TraceError};
use std::ffi::OsString;
use std::io::{self, BufReader, Read};
use std::ops::ControlFlow;
use std::os::unix::ffi::OsStringExt;
use std::sync::OnceLock;

/// A stored run whose header has been read.
pub struct StoredRun<R> {
    /// Its program, and how it was made.
    pub header: Header,
    name: String,
    stream: zstd::Decoder<'static, BufReader<R>>,
    /// The body of the record that ended the header.
    first: Vec<u8>,
}

fn damaged(file: &str) -> impl Fn(io::Error) -> StoredError {
    move |cause| StoredError::Damaged {
        file: file.into(),
        cause: if cause.kind() == io::ErrorKind::UnexpectedEof { "it ends early".into() } else { cause.to_string() },
    }
}

impl<R: Read + Send> StoredRun<R> {
    /// Reads the header from any bytes at all. `name` is for messages.
    pub fn open(mut stream: R, name: &str) -> Result<Self, StoredError> {
        let (mut magic, mut version) = ([0; MAGIC.len()], [0; 4]);
        stream.read_exact(&mut magic).and_then(|()| stream.read_exact(&mut version)).map_err(damaged(name))?;
        match u32::from_le_bytes(version) {
            1..=VERSION if magic == MAGIC => Self::read_header(stream, name).map_err(damaged(name)),
            version if magic == MAGIC && version > VERSION => Err(StoredError::Newer { file: name.into(), version }),
            _ => Err(damaged(name)(invalid("it does not start as a stored run does"))),
        }
    }

    fn read_header(stream: R, name: &str) -> io::Result<Self> {
        let (mut stream, mut buffer) = (zstd::Decoder::new(stream)?, Vec::new());
        stream.window_log_max(WINDOW_LOG)?;
        let Record::Details { seed, command, input, simulator, settings } = Record::read(&mut stream, &mut buffer)?
        else {
            return Err(invalid("its details are missing"));
        };
        let (mut program, mut bytes) = (Vec::<ProgramFile>::new(), 0);
        let mut ingredients = None;
        loop {
            match (Record::read(&mut stream, &mut buffer)?, program.last_mut()) {
                (Record::File(name), _) => program.push(ProgramFile::new(name, "")),
                (Record::Text(text), Some(file)) => file.text.push_str(&text),
                (Record::Ingredients(files), _) => {
                    let file = |(path, hash)| Ingredient { path: OsString::from_vec(path), hash };
                    ingredients = Some(files.into_iter().map(file).collect());
                }
                _ => {
                    let header = Header { seed, command, input, simulator, settings, ingredients, program };
                    return Ok(Self { header, name: name.into(), stream, first: buffer });
                }
            }
            bytes += buffer.len();
            if bytes > 2 * limits::PROGRAM_BYTES || program.len() > PROGRAM_FILES {
                return Err(invalid("its program is larger than the format allows"));
            }
        }
    }

    /// Hands each batch to `consume`, in order, until that breaks off or fails.
    ///
    /// Host calls come first, and take no lines. Their launches are those of the `Pushed` marks, in
    /// order, unless the only call is `Unrecorded`. A run of format 1 has no calls.
    pub fn read(
        self,
        reading: Reading,
        mut consume: impl FnMut(&Batch) -> Result<ControlFlow<()>, TraceError>,
    ) -> Result<(), TraceError> {
        let Self { name, stream, first, .. } = self;
        let (damaged, stated) = (damaged(&name), OnceLock::new());
        let disordered = || invalid("records are missing or out of order");
        let decode = |body: Option<&[u8]>, batch: &mut Batch| {
            let filled = Record::decode(body.unwrap_or_default()).and_then(|record| match record {
                Record::Batch(columns) => columns.fill(batch),
                Record::PackedBatch(packed) => packed.fill(batch),
                Record::End(count) => stated.set(count).map_err(|_| disordered()),
                _ => Err(disordered()),
            });
            Ok(filled.map_err(&damaged)?)
        };
        let mismatched = |mismatch: Mismatch| damaged(invalid(&mismatch.to_string()));
        let (mut pairing, mut issues, mut is_whole) = (Pairing::default(), 0, true);
        let bodies = Bodies { name: &name, stream, first: Some(first), has_ended: false };
        read_in_order(bodies, reading.threads, decode, |batch| {
            // That is all that the end gives.
            if batch.lines == 0 && batch.issues.is_empty() && batch.marks.is_empty() {
                return Ok(ControlFlow::Continue(()));
            }
            pairing.batch(batch).map_err(mismatched)?;
            issues += batch.issues.len() as u64;
            consume(batch).inspect(|flow| is_whole = flow.is_continue())
        })?;
        if is_whole {
            stated.get().filter(|&&count| count == issues).ok_or_else(|| damaged(disordered()))?;
            pairing.finish().map_err(mismatched)?;
        }
        Ok(())
    }
}

/// The bodies of the records that follow a header.
struct Bodies<'a, R> {
    name: &'a str,
    stream: zstd::Decoder<'static, BufReader<R>>,
    first: Option<Vec<u8>>,
    has_ended: bool,
}

impl<R: Read> Bodies<'_, R> {
    fn next(&mut self, buffer: &mut Vec<u8>) -> io::Result<()> {
        self.has_ended = true;
        match self.first.take() {
            Some(first) => *buffer = first,
            None => Record::read_body(&mut self.stream, buffer)?,
        }
        self.has_ended = Record::is_end(buffer);
        // Only a read past the end makes zstd compare its checksum of the whole stream.
        if self.has_ended && self.stream.read(&mut [0])? > 0 { Err(invalid("more follows its end")) } else { Ok(()) }
    }
}

impl<R: Read + Send> Pieces for Bodies<'_, R> {
    fn read(&mut self, buffer: &mut Vec<u8>) -> Result<Option<usize>, TraceError> {
        self.next(buffer).map_err(damaged(self.name))?;
        Ok(Some(buffer.len()))
    }

    fn has_ended(&self) -> bool {
        self.has_ended
    }
}
