//! The kernel's records, and which event each belongs to.

use super::attributes::{Attributes, field, flag};
use super::bytes::Bytes;
use super::sample::{self, Sample};
use crate::host::Thread;
use std::collections::HashMap;

const MMAP: u32 = 1;
const LOST: u32 = 2;
const THROTTLE: u32 = 5;
const FORK: u32 = 7;
pub const SAMPLE: u32 = 9;
const MMAP2: u32 = 10;
const LOST_SAMPLES: u32 = 13;
const SWITCH: u32 = 14;
const SWITCH_CPU_WIDE: u32 = 15;

const MISC_MODE: u16 = 7;
const MISC_KERNEL: u16 = 1;
const MISC_SWITCH_OUT: u16 = 1 << 13;
const MISC_PREEMPTED: u16 = 1 << 14;

/// The fields that end every record but a sample, given `sample_id_all`.
const TRAILER: u64 = field::TID | field::TIME | field::ID | field::STREAM_ID | field::CPU | field::IDENTIFIER;

/// One record of the kernel's.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Record {
    /// Its event's position in the file.
    pub event: usize,
    /// The thread that was running.
    pub thread: Option<Thread>,
    /// The time in nanoseconds.
    pub time: Option<u64>,
    /// What it says.
    pub body: Body,
}

/// What a record says.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Body {
    /// A sample.
    Sample(Box<Sample>),
    /// The thread got a processor.
    SwitchIn,
    /// The thread left its processor.
    SwitchOut {
        /// Whether it could have gone on.
        preempted: bool,
    },
    /// A file was mapped.
    Mapping(Mapping),
    /// A thread or a process began.
    Fork {
        /// Its process.
        pid: u32,
        /// The process that made it.
        parent: u32,
    },
    /// This many records were dropped.
    Lost(u64),
    /// The kernel paused sampling.
    Throttle,
    /// A record of this other type.
    Other(u32),
}

/// Part of a file in a process's memory.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Mapping {
    /// The process.
    pub pid: u32,
    /// Its address.
    pub start: u64,
    /// Its size.
    pub length: u64,
    /// Its offset in the file.
    pub offset: u64,
    /// The file.
    pub path: String,
}

/// The events of a file.
#[derive(Default)]
pub struct Events {
    pub all: Vec<Attributes>,
    pub by_id: HashMap<u64, usize>,
}

impl Events {
    /// perf makes all events of a file keep their ID in the same place.
    fn owner(&self, kind: u32, body: &[u8]) -> Option<usize> {
        let first = self.all.first()?;
        if self.all.len() == 1 || (kind != SAMPLE && first.flags & flag::SAMPLE_ID_ALL == 0) {
            return Some(0);
        }
        let at = match (kind == SAMPLE, first.has(field::IDENTIFIER)) {
            (true, true) => 0,
            (false, true) => body.len().checked_sub(8)?,
            _ if !first.has(field::ID) => return None,
            (true, false) => first.bytes_of(field::IP | field::TID | field::TIME | field::ADDR),
            (false, false) => body.len().checked_sub(first.bytes_of(field::ID | field::STREAM_ID | field::CPU))?,
        };
        // Records that perf makes up itself have the ID 0, and the first event's layout.
        let id = Bytes(body.get(at..)?).u64()?;
        self.by_id.get(&id).copied().or((id == 0).then_some(0))
    }

    pub fn decode(&self, kind: u32, misc: u16, body: &[u8]) -> Result<Record, &'static str> {
        let index = self.owner(kind, body).ok_or("a record belongs to none of the events")?;
        let event = &self.all[index];
        if kind != SAMPLE {
            return other(index, event, kind, misc, body).ok_or("a record does not have the size of its type");
        }
        let mut sample = Sample::decode(body, event).ok_or("a sample's fields do not fill it exactly")?;
        sample.is_in_kernel = misc & MISC_MODE == MISC_KERNEL;
        Ok(Record { event: index, thread: sample.thread, time: sample.time, body: Body::Sample(Box::new(sample)) })
    }
}

fn other(index: usize, event: &Attributes, kind: u32, misc: u16, body: &[u8]) -> Option<Record> {
    let has_trailer = event.flags & flag::SAMPLE_ID_ALL != 0;
    let (own, trailer) =
        body.split_at(body.len().checked_sub(if has_trailer { event.bytes_of(TRAILER) } else { 0 })?);
    let (mut own, mut trailer) = (Bytes(own), Bytes(trailer));
    let thread = trailer.when(has_trailer && event.has(field::TID), sample::thread)?;
    let time = trailer.when(has_trailer && event.has(field::TIME), Bytes::u64)?;
    let body = match kind {
        SWITCH | SWITCH_CPU_WIDE if own.0.len() != if kind == SWITCH { 0 } else { 8 } => return None,
        SWITCH | SWITCH_CPU_WIDE if misc & MISC_SWITCH_OUT == 0 => Body::SwitchIn,
        SWITCH | SWITCH_CPU_WIDE => Body::SwitchOut { preempted: misc & MISC_PREEMPTED != 0 },
        MMAP | MMAP2 => {
            let (pid, start, length, offset) = (sample::thread(&mut own)?.pid, own.u64()?, own.u64()?, own.u64()?);
            // The device and inode or the build ID, then the protection and the flags.
            own.take(if kind == MMAP2 { 32 } else { 0 })?;
            let path = String::from_utf8_lossy(own.0.split(|&byte| byte == 0).next()?).into();
            Body::Mapping(Mapping { pid, start, length, offset, path })
        }
        FORK => Body::Fork { pid: own.u32()?, parent: own.u32()? },
        LOST => Body::Lost(own.u64().and_then(|_id| own.u64())?),
        // At its end perf adds the totals of the losses above, in records without a time.
        LOST_SAMPLES if time != Some(0) => Body::Lost(own.u64()?),
        THROTTLE => Body::Throttle,
        _ => Body::Other(kind),
    };
    Some(Record { event: index, thread, time, body })
}
