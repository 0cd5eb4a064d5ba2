//! Reads text in chunks, parses them on several threads, and consumes them in order.
//!
//! Each thread reads a chunk, parses it while it is still in that core's cache, and waits for its
//! turn to consume it. Memory is one chunk and one batch for each thread.

use super::bindings::Bindings;
use super::plain::make_plain;
use super::{Batch, Mark, Problem, TraceError, lines, scheduler};
use crate::limits;
use std::io::{self, Read};
use std::ops::ControlFlow;
use std::sync::{Condvar, Mutex, PoisonError};

/// More threads than this only wait for the one that consumes.
const USEFUL_THREADS: usize = 4;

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
        Self { threads: rayon::current_num_threads(), chunk_bytes: 256 << 10 }
    }
}

impl Reading {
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
    mut consume: impl FnMut(&Batch) -> Result<ControlFlow<()>, TraceError> + Send,
) -> Result<(), TraceError> {
    let mut bindings = Bindings::default();
    let consume = |batch: &mut Batch| {
        bindings.complete(batch);
        consume(batch)
    };
    let chunker = Mutex::new(Chunker { stream, carried: Vec::new(), next: 0, ended: false });
    let consumer = Mutex::new(Consumer { consume, turn: 0, outcome: None });
    let turn_changed = Condvar::new();
    let work = |on_more: &mut dyn FnMut()| {
        let (mut buffer, mut batch) = (Vec::new(), Batch::default());
        loop {
            let mut chunker = chunker.lock().unwrap_or_else(PoisonError::into_inner);
            if chunker.ended {
                return;
            }
            let (number, chunk) = (chunker.next, chunker.fill(&mut buffer, reading.chunk_bytes));
            chunker.next += 1;
            let more = !chunker.ended;
            drop(chunker);
            if more {
                on_more();
            }
            batch.clear();
            match chunk {
                Ok(Some(length)) => lines::parse(&buffer[..length], &mut batch),
                Ok(None) => batch.mark(Mark::Problem(Problem::LongLine)),
                Err(_) => {}
            }
            let consumer = consumer.lock().unwrap_or_else(PoisonError::into_inner);
            let waiting = |consumer: &mut Consumer<_>| consumer.turn != number && consumer.outcome.is_none();
            let mut consumer = turn_changed.wait_while(consumer, waiting).unwrap_or_else(PoisonError::into_inner);
            if consumer.outcome.is_none() {
                consumer.outcome =
                    match chunk.map_err(TraceError::unreadable(name)).and_then(|_| (consumer.consume)(&mut batch)) {
                        Ok(ControlFlow::Continue(())) => None,
                        outcome => Some(outcome.map(drop)),
                    };
            }
            consumer.turn += 1;
            turn_changed.notify_all();
            if consumer.outcome.is_some() {
                return;
            }
        }
    };
    std::thread::scope(|scope| {
        // A file of one chunk is not worth a thread. If none can be had, this one does all the work.
        let mut helpers = 1..reading.threads.min(USEFUL_THREADS);
        work(&mut || {
            helpers.by_ref().for_each(|_| drop(std::thread::Builder::new().spawn_scoped(scope, || work(&mut || ()))))
        });
    });
    consumer.into_inner().unwrap_or_else(PoisonError::into_inner).outcome.unwrap_or(Ok(()))
}

struct Consumer<F> {
    consume: F,
    turn: u64,
    outcome: Option<Result<(), TraceError>>,
}

struct Chunker<R> {
    stream: R,
    /// The bytes after the previous chunk's end.
    carried: Vec<u8>,
    next: u64,
    ended: bool,
}

impl<R: Read> Chunker<R> {
    /// Puts the next chunk at the start of `buffer`, and returns its length, or `None` if no place
    /// to end it comes within the limit on lines.
    fn fill(&mut self, buffer: &mut Vec<u8>, chunk_bytes: usize) -> io::Result<Option<usize>> {
        self.ended = true;
        let mut length = self.carried.len();
        let mut wanted = length + chunk_bytes.max(1);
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
