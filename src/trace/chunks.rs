//! Text, cut into chunks that can each be parsed alone.

use super::bindings::Bindings;
use super::ordered::{Pieces, read_in_order};
use super::plain::make_plain;
use super::{Batch, Mark, Problem, TraceError, lines, scheduler};
use crate::limits;
use std::io::{self, Read};
use std::ops::ControlFlow;

/// How a trace is read. No setting changes a result.
#[derive(Clone, Copy, Debug)]
pub struct Reading {
    /// Threads that parse one file.
    pub threads: usize,
    /// Bytes read at a time.
    pub chunk_bytes: usize,
}

impl Default for Reading {
    fn default() -> Self {
        Self { threads: rayon::current_num_threads(), ..Self::ON_ONE_THREAD }
    }
}

impl Reading {
    /// The setting for where the other cores have work of their own.
    pub const ON_ONE_THREAD: Self = Self { threads: 1, chunk_bytes: 256 << 10 };

    /// The setting for each of several files that are read at once.
    pub fn shared_by(self, files: usize) -> Self {
        Self { threads: self.threads.div_ceil(files.max(1)), ..self }
    }
}

/// Hands each batch of a text trace to `consume`, in order, until that breaks off or fails.
pub fn read_text(
    stream: impl Read + Send,
    name: &str,
    reading: Reading,
    mut consume: impl FnMut(&Batch) -> Result<ControlFlow<()>, TraceError>,
) -> Result<(), TraceError> {
    let chunker = Chunker { stream, name, chunk_bytes: reading.chunk_bytes, carried: Vec::new(), ended: false };
    let parse = |chunk: Option<&[u8]>, batch: &mut Batch| {
        match chunk {
            Some(text) => lines::parse(text, batch),
            None => batch.mark(Mark::Problem(Problem::LongLine)),
        }
        Ok(())
    };
    let mut bindings = Bindings::default();
    read_in_order(chunker, reading.threads, parse, |batch| {
        bindings.complete(batch);
        consume(batch)
    })
}

struct Chunker<'a, R> {
    stream: R,
    name: &'a str,
    chunk_bytes: usize,
    /// The bytes after the previous chunk's end.
    carried: Vec<u8>,
    ended: bool,
}

impl<R: Read + Send> Pieces for Chunker<'_, R> {
    fn read(&mut self, buffer: &mut Vec<u8>) -> Result<Option<usize>, TraceError> {
        self.fill(buffer).map_err(TraceError::unreadable(self.name))
    }

    fn has_ended(&self) -> bool {
        self.ended
    }
}

impl<R: Read> Chunker<'_, R> {
    /// Puts the next chunk at the start of `buffer`, and returns its length, or `None` if no place
    /// to end it comes within the limit on lines.
    fn fill(&mut self, buffer: &mut Vec<u8>) -> io::Result<Option<usize>> {
        self.ended = true;
        let mut length = self.carried.len();
        let mut wanted = length + self.chunk_bytes.max(1);
        buffer.resize(buffer.len().max(length), 0);
        buffer[..length].copy_from_slice(&self.carried);
        loop {
            buffer.resize(buffer.len().max(wanted), 0);
            while length < wanted {
                match self.stream.read(&mut buffer[length..wanted]) {
                    Ok(0) => return Ok(Some(make_plain(&mut buffer[..length], true))),
                    Ok(count) => length += count,
                    Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
                    Err(error) => return Err(error),
                }
            }
            length = make_plain(&mut buffer[..length], false);
            if let Some(end) = scheduler::last_boundary(&buffer[..length]) {
                self.carried.clear();
                self.carried.extend_from_slice(&buffer[end..length]);
                self.ended = false;
                return Ok(Some(end));
            }
            if wanted > limits::LINE_BYTES {
                return Ok(None);
            }
            wanted = (2 * wanted).min(limits::LINE_BYTES + 1);
        }
    }
}
