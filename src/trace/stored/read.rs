//! Reading a stored run.

use super::format::{MAGIC, PROGRAM_FILES, Record, VERSION, WINDOW_LOG, invalid};
use super::pairing::{Mismatch, Pairing};
use super::{Header, Ingredient, StoredError};
use crate::cfg::ProgramFile;
use crate::limits;
use crate::trace::{Batch, TraceError};
use std::ffi::OsString;
use std::io::{self, BufReader, Read};
use std::ops::ControlFlow;
use std::os::unix::ffi::OsStringExt;

/// A stored run whose header has been read.
pub struct StoredRun<R> {
    /// Its program, and how it was made.
    pub header: Header,
    name: String,
    stream: zstd::Decoder<'static, BufReader<R>>,
    buffer: Vec<u8>,
    /// The record that ended the header.
    next: Record,
}

fn damaged(file: &str) -> impl Fn(io::Error) -> StoredError {
    move |cause| StoredError::Damaged {
        file: file.into(),
        cause: if cause.kind() == io::ErrorKind::UnexpectedEof { "it ends early".into() } else { cause.to_string() },
    }
}

impl<R: Read> StoredRun<R> {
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
                (next, _) => {
                    let header = Header { seed, command, input, simulator, settings, ingredients, program };
                    return Ok(Self { header, name: name.into(), stream, buffer, next });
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
        mut consume: impl FnMut(&Batch) -> Result<ControlFlow<()>, TraceError>,
    ) -> Result<(), TraceError> {
        let Self { name, mut stream, mut buffer, mut next, .. } = self;
        let (damaged, mut issues) = (damaged(&name), 0);
        let mismatched = |mismatch: Mismatch| damaged(invalid(&mismatch.to_string()));
        let mut pairing = Pairing::default();
        loop {
            let batch = match next {
                Record::Batch(columns) => columns.into_batch(),
                Record::BatchWithLanes(columns, lanes) => columns.into_batch_with_lanes(lanes),
                Record::End(count) if count == issues => break,
                _ => Err(invalid("records are missing or out of order")),
            };
            let batch = batch.map_err(&damaged)?;
            pairing.batch(&batch).map_err(mismatched)?;
            issues += batch.issues.len() as u64;
            if consume(&batch)?.is_break() {
                return Ok(());
            }
            next = Record::read(&mut stream, &mut buffer).map_err(&damaged)?;
        }
        pairing.finish().map_err(mismatched)?;
        // Only a read past the end makes zstd compare its checksum of the whole stream.
        match stream.read(&mut [0]).map_err(&damaged)? {
            0 => Ok(()),
            _ => Err(damaged(invalid("more follows its end")).into()),
        }
    }
}
