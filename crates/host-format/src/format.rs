//! The file that markers write and `wcet host` reads.
//!
//! It is a series of chunks, each a [`Header`] and whole [`Record`]s of one thread. A chunk is
//! appended in one write, so all threads and processes of a run share the file. Numbers are little
//! endian.

use super::events::Event;

/// The layout's version. Every chunk has it, since each process may link its own library.
pub const VERSION: u32 = 1;
/// The variable that names the file. Without it a marker does nothing.
pub const FILE_VARIABLE: &str = "WCET_HOST_RECORD";
/// The variable that lists the events, with commas between them.
pub const EVENTS_VARIABLE: &str = "WCET_HOST_EVENTS";
/// The most counters of one thread.
pub const COUNTERS: usize = Event::ALL.len();
/// A longer name is cut to this many bytes.
pub const NAME_BYTES: usize = 16 << 10;
/// No chunk holds more bytes.
pub const CHUNK_BYTES: usize = 128 << 10;

const MAGIC: &[u8; 4] = b"wcHR";

/// The start of a chunk.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Header {
    /// The [`VERSION`] of its writer.
    pub version: u32,
    /// The process.
    pub pid: u32,
    /// The thread.
    pub tid: u32,
    /// The bytes of records that follow.
    pub length: u32,
}

impl Header {
    /// Its size.
    pub const BYTES: usize = 20;

    /// Its stored form.
    pub fn encode(self) -> [u8; Self::BYTES] {
        let words = [u32::from_le_bytes(*MAGIC), self.version, self.pid, self.tid, self.length];
        std::array::from_fn(|at| words[at / 4].to_le_bytes()[at % 4])
    }

    /// The header in these bytes, if they are one.
    pub fn decode(bytes: &[u8; Self::BYTES]) -> Option<Self> {
        let mut rest = bytes.strip_prefix(MAGIC)?;
        let mut word = || take(&mut rest).map(u32::from_le_bytes);
        Some(Self { version: word()?, pid: word()?, tid: word()?, length: word()? })
    }
}

/// Which function made a marker.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum MarkerKind {
    /// `wcet_mark`.
    Mark = 0,
    /// `wcet_kernel_begin`.
    KernelBegin = 1,
    /// `wcet_kernel_end`.
    KernelEnd = 2,
    /// The preloaded library, before a launch. The numbers between are those of other records.
    Launch = 7,
    /// The same before a wait for launches.
    Wait = 8,
    /// The same after either.
    Return = 9,
}

impl MarkerKind {
    /// The kind that is stored as a number.
    pub fn of(tag: u8) -> Option<Self> {
        let all = [Self::Mark, Self::KernelBegin, Self::KernelEnd, Self::Launch, Self::Wait, Self::Return];
        all.into_iter().find(|&kind| kind as u8 == tag)
    }

    /// The kind that ends the region which this one begins, if it begins one.
    pub fn end(self) -> Option<Self> {
        match self {
            Self::KernelBegin => Some(Self::KernelEnd),
            Self::Launch | Self::Wait => Some(Self::Return),
            Self::Mark | Self::KernelEnd | Self::Return => None,
        }
    }
}

/// Where a counter's values come from.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Source {
    /// A member of the group, counted in user and kernel mode.
    Group,
    /// A member of the group, counted in user mode only.
    GroupUserOnly,
    /// The time for which the group was enabled. The kernel keeps task-clock by the same clock, and
    /// this one goes on while the group waits for hardware counters.
    Enabled,
    /// `getrusage`.
    Rusage,
    /// Nowhere, for this reason.
    Unavailable(String),
}

/// The clock and the counters at one moment.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Reading {
    /// `CLOCK_MONOTONIC`, in nanoseconds.
    pub time: u64,
    /// Whether the counters could be read.
    pub is_counted: bool,
    /// The nanoseconds for which the group has been enabled.
    pub enabled: u64,
    /// The part of those in which it counted.
    pub running: u64,
    /// The counters, in the order of [`Record::Begin`].
    pub values: [u64; COUNTERS],
}

/// One thing that a thread recorded.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Record<'a> {
    /// A thread's first record.
    Begin {
        /// The nanoseconds that one marker takes.
        overhead: u64,
        /// Each counter's name and source.
        counters: Vec<(String, Source)>,
    },
    /// A marker and its name.
    Marker(MarkerKind, &'a [u8], Reading),
    /// The thread has written out its buffer, and its next segment starts here.
    Resume(Reading),
    /// All of the thread's markers so far are in the file. More may follow while a process exits.
    End,
    /// The run succeeded, and the chunks before this one have this hash. `wcet host` adds it.
    Seal(u64),
}

const BEGIN: u8 = 3;
const RESUME: u8 = 4;
const END: u8 = 5;
const SEAL: u8 = 6;

fn take<const N: usize>(bytes: &mut &[u8]) -> Option<[u8; N]> {
    let (first, rest) = bytes.split_first_chunk()?;
    *bytes = rest;
    Some(*first)
}

fn take_number(bytes: &mut &[u8]) -> Option<u64> {
    take(bytes).map(u64::from_le_bytes)
}

fn take_text<'a>(bytes: &mut &'a [u8]) -> Option<&'a [u8]> {
    let length = u16::from_le_bytes(take(bytes)?);
    bytes.split_off(..usize::from(length))
}

#[inline]
fn put_text(text: &[u8], out: &mut Vec<u8>) {
    let text = &text[..text.len().min(NAME_BYTES)];
    out.extend_from_slice(&(text.len() as u16).to_le_bytes());
    out.extend_from_slice(text);
}

impl Reading {
    #[inline]
    fn encode(&self, counters: usize, out: &mut Vec<u8>) {
        let counters = counters.min(COUNTERS);
        out.extend_from_slice(&[self.is_counted.into(), counters as u8]);
        for number in [self.time, self.enabled, self.running].iter().chain(&self.values[..counters]) {
            out.extend_from_slice(&number.to_le_bytes());
        }
    }

    fn decode(bytes: &mut &[u8]) -> Option<Self> {
        let [is_counted, counters] = take(bytes)?;
        let (time, enabled, running) = (take_number(bytes)?, take_number(bytes)?, take_number(bytes)?);
        let mut values = [0; COUNTERS];
        for value in values.get_mut(..counters.into())? {
            *value = take_number(bytes)?;
        }
        Some(Self { time, is_counted: is_counted != 0, enabled, running, values })
    }
}

impl Source {
    fn encode(&self, out: &mut Vec<u8>) {
        match self {
            Self::Group => out.push(0),
            Self::GroupUserOnly => out.push(1),
            Self::Enabled => out.push(2),
            Self::Rusage => out.push(3),
            Self::Unavailable(reason) => {
                out.push(4);
                put_text(reason.as_bytes(), out);
            }
        }
    }

    fn decode(bytes: &mut &[u8]) -> Option<Self> {
        Some(match take(bytes)? {
            [0] => Self::Group,
            [1] => Self::GroupUserOnly,
            [2] => Self::Enabled,
            [3] => Self::Rusage,
            [4] => Self::Unavailable(String::from_utf8_lossy(take_text(bytes)?).into()),
            _ => return None,
        })
    }
}

impl<'a> Record<'a> {
    /// Appends its stored form, with the first `counters` values of a reading.
    #[inline]
    pub fn encode(&self, counters: usize, out: &mut Vec<u8>) {
        match self {
            Self::Marker(kind, name, reading) => {
                out.push(*kind as u8);
                put_text(name, out);
                reading.encode(counters, out);
            }
            Self::Begin { overhead, counters } => {
                out.extend([BEGIN, counters.len() as u8]);
                out.extend(overhead.to_le_bytes());
                for (name, source) in counters {
                    put_text(name.as_bytes(), out);
                    source.encode(out);
                }
            }
            Self::Resume(reading) => {
                out.push(RESUME);
                reading.encode(counters, out);
            }
            Self::End => out.push(END),
            Self::Seal(hash) => out.extend([SEAL].into_iter().chain(hash.to_le_bytes())),
        }
    }

    /// Takes one record off the front of `bytes`, unless they are damaged.
    pub fn decode(bytes: &mut &'a [u8]) -> Option<Self> {
        let [tag] = take(bytes)?;
        Some(match tag {
            BEGIN => {
                let [count] = take(bytes).filter(|&[count]| usize::from(count) <= COUNTERS)?;
                let overhead = take_number(bytes)?;
                let counter = |_| Some((String::from_utf8_lossy(take_text(bytes)?).into(), Source::decode(bytes)?));
                Self::Begin { overhead, counters: (0..count).map(counter).collect::<Option<_>>()? }
            }
            RESUME => Self::Resume(Reading::decode(bytes)?),
            END => Self::End,
            SEAL => Self::Seal(take_number(bytes)?),
            _ => Self::Marker(MarkerKind::of(tag)?, take_text(bytes)?, Reading::decode(bytes)?),
        })
    }
}
