//! One thread's buffer of records, and writing it out.

use crate::counters::Counters;
use crate::events::Event;
use crate::format::{CHUNK_BYTES, EVENTS_VARIABLE, FILE_VARIABLE, Header, MarkerKind, NAME_BYTES, Record, VERSION};
use crate::system;
use std::fs::File;
use std::io::{self, Write};
use std::path::PathBuf;

/// A buffer this full may have no room for another marker and an end.
const FULL: usize = CHUNK_BYTES - NAME_BYTES - 1024;
/// How many markers are timed for the overhead.
const TRIALS: usize = 33;

/// What `wcet host` asked for.
pub struct Settings {
    file: PathBuf,
    names: Vec<String>,
    events: Vec<Event>,
}

impl Settings {
    /// `None` outside a recording.
    pub fn from_environment() -> Option<Self> {
        let file = std::env::var_os(FILE_VARIABLE).filter(|file| !file.is_empty() && !system::is_set_id())?;
        let list = std::env::var(EVENTS_VARIABLE).unwrap_or_default();
        let (names, events) = list.split(',').filter_map(|name| Some((name.to_owned(), Event::named(name)?))).unzip();
        Some(Self { file: file.into(), names, events })
    }
}

pub struct Recorder {
    settings: &'static Settings,
    counters: Counters,
    header: Header,
    /// Room for a header, and then records.
    buffer: Vec<u8>,
    /// Nothing is written after a failure, so the reader finds the thread cut off and not a gap.
    has_failed: bool,
    /// Whether the process is exiting, so that nothing would write out a buffer later.
    is_finished: bool,
}

impl Recorder {
    pub fn start(settings: &'static Settings) -> Self {
        let header = Header { version: VERSION, pid: std::process::id(), tid: system::thread_id(), length: 0 };
        // Filling the buffer now keeps its page faults out of the application's counts.
        let buffer = std::hint::black_box(vec![1; CHUNK_BYTES]);
        let counters = Counters::open(&settings.events);
        let mut own = Self { settings, counters, header, buffer, has_failed: false, is_finished: false };
        let overhead = own.time_a_marker();
        let counters = settings.names.iter().cloned().zip(own.counters.sources().iter().cloned()).collect();
        own.push(&Record::Begin { overhead, counters });
        own.flush();
        own
    }

    /// The median of some trial markers, which also bring the markers' code into memory.
    fn time_a_marker(&mut self) -> u64 {
        self.buffer.truncate(Header::BYTES);
        let mut last = system::now();
        let mut times = [(); TRIALS].map(|()| {
            self.record(MarkerKind::Mark, b"trial");
            let before = std::mem::replace(&mut last, system::now());
            last - before
        });
        self.buffer.truncate(Header::BYTES);
        times.sort_unstable();
        times[TRIALS / 2]
    }

    #[inline]
    fn push(&mut self, record: &Record<'_>) {
        record.encode(self.counters.sources().len(), &mut self.buffer);
    }

    #[inline(never)]
    pub fn record(&mut self, kind: MarkerKind, name: &[u8]) {
        self.push(&Record::Marker(kind, name, self.counters.read()));
        if self.is_finished {
            self.finish();
        } else if self.buffer.len() > FULL {
            self.flush();
            self.push(&Record::Resume(self.counters.read()));
        }
    }

    /// Writes out all that there is, and any later marker at once.
    #[cold]
    pub fn finish(&mut self) {
        self.is_finished = true;
        self.push(&Record::End);
        self.flush();
    }

    #[cold]
    fn flush(&mut self) {
        let length = (self.buffer.len() - Header::BYTES) as u32;
        self.buffer[..Header::BYTES].copy_from_slice(&Header { length, ..self.header }.encode());
        // The file is opened each time, since an application may close descriptors that it does not know.
        let append = || File::options().append(true).open(&self.settings.file)?.write_all(&self.buffer);
        if !self.has_failed
            && let Err(error) = system::uncancelled(append)
        {
            self.has_failed = true;
            // There is nowhere left to report a failure to write this.
            let _ = writeln!(io::stderr(), "libwcet: {}: cannot be written: {error}", self.settings.file.display());
        }
        self.buffer.truncate(Header::BYTES);
    }
}
