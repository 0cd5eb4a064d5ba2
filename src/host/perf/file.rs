//! The perf.data container, as a file and as a pipe, read from front to back.

use super::PerfError;
use super::attributes::{Attributes, field};
use super::bytes::Bytes;
use super::record::{Events, Record};
use std::io::{self, Read};

pub const MAGIC: &[u8; 8] = b"PERFILE2";
pub const FILE_HEADER: u64 = 104;
const PIPE_HEADER: u64 = 16;
pub const RECORD_HEADER: u16 = 8;
/// The most bytes of events and their IDs, and the most of either.
const PREAMBLE_BYTES: u64 = 16 << 20;
const IDS: usize = 1 << 20;
const EVENTS: usize = 4096;

/// Types from here on are perf's own, and not the kernel's.
const HEADER_ATTR: u32 = 64;
const TRACING_DATA: u32 = 66;
const AUXTRACE: u32 = 71;
const COMPRESSED: [u32; 2] = [81, 83];

/// Shows `visit` each of the kernel's records in little-endian perf.data, and returns the events.
///
/// `input` may be a `&[u8]`. No input makes it panic, and it holds only the events and one record.
pub fn decode(mut input: impl Read, mut visit: impl FnMut(Record)) -> Result<Vec<Attributes>, PerfError> {
    let (mut events, mut body) = (Events::default(), Vec::new());
    let (mut at, end) = preamble(&mut input, &mut events)?;
    while end.is_none_or(|end| at < end) {
        let damaged = move |cause| PerfError::Damaged(at, cause);
        let mut head = [0; RECORD_HEADER as usize];
        match input.read_exact(&mut head[..1]) {
            Err(error) if end.is_none() && error.kind() == io::ErrorKind::UnexpectedEof => break,
            first => first.and_then(|()| input.read_exact(&mut head[1..]))?,
        }
        let head = u64::from_le_bytes(head);
        let (kind, misc, size) = (head as u32, (head >> 32) as u16, (head >> 48) as u16);
        body.resize(size.checked_sub(RECORD_HEADER).ok_or(damaged("a record is shorter than its header"))?.into(), 0);
        input.read_exact(&mut body)?;
        let mut payload = Some(0);
        match kind {
            ..HEADER_ATTR => visit(events.decode(kind, misc, &body).map_err(damaged)?),
            HEADER_ATTR => {
                let size = Bytes(&body).u64().map(|type_and_size| (type_and_size >> 32) as usize);
                let parts = size.and_then(|size| body.split_at_checked(size));
                let (attributes, ids) = parts.ok_or(damaged("an event is longer than its record"))?;
                add_event(&mut events, attributes, ids)?;
            }
            // These two are followed by data that their size leaves out.
            TRACING_DATA => payload = Bytes(&body).u32().map(u64::from),
            AUXTRACE => payload = Bytes(&body).u64(),
            _ if COMPRESSED.contains(&kind) => return Err(PerfError::Unsupported("its records are compressed")),
            _ => {}
        }
        let payload = payload.ok_or(damaged("a record does not have the size of its type"))?;
        if payload > 0 && io::copy(&mut input.by_ref().take(payload), &mut io::sink())? < payload {
            return Err(PerfError::CutOff);
        }
        at += u64::from(size) + payload;
    }
    match end {
        Some(end) if at > end => Err(PerfError::Damaged(end, "a record runs past the end of the data")),
        _ if events.all.is_empty() => Err(PerfError::Damaged(0, "it describes no event")),
        _ => Ok(events.all),
    }
}

/// Reads up to the first record, and returns its offset and, unless this is a pipe, the data's end.
fn preamble(input: &mut impl Read, events: &mut Events) -> Result<(u64, Option<u64>), PerfError> {
    let mut bytes = Vec::new();
    let mut read_to = |end: u64, bytes: &mut Vec<u8>| {
        input.by_ref().take(end - bytes.len() as u64).read_to_end(bytes)?;
        if bytes.len() as u64 == end { Ok(()) } else { Err(PerfError::CutOff) }
    };
    read_to(PIPE_HEADER, &mut bytes)?;
    match bytes.strip_prefix(MAGIC).and_then(|rest| Bytes(rest).u64()) {
        Some(PIPE_HEADER) => return Ok((PIPE_HEADER, None)),
        Some(FILE_HEADER) => read_to(FILE_HEADER, &mut bytes)?,
        _ => return Err(PerfError::Unsupported("it is no little-endian perf.data file")),
    }
    let damaged = || PerfError::Damaged(PIPE_HEADER, "the header's sections do not fit the file");
    let [entry, table_at, table_size, start, size] =
        std::array::from_fn(|index| Bytes(&bytes[PIPE_HEADER as usize + 8 * index..]).u64().unwrap_or(0));
    if size == 0 {
        // The size is filled in last.
        return Err(PerfError::CutOff);
    } else if !(FILE_HEADER..=PREAMBLE_BYTES).contains(&start) || !(16..=PREAMBLE_BYTES).contains(&entry) {
        return Err(damaged());
    }
    read_to(start, &mut bytes)?;
    let section = |at, size| {
        let mut all = Bytes(&bytes);
        all.take(at).and_then(|_| all.take(size)).ok_or_else(damaged)
    };
    for own in section(table_at, table_size)?.chunks_exact(entry as usize) {
        let (attributes, place) = own.split_at(own.len() - 16);
        let mut place = Bytes(place);
        let (at, size) = place.u64().zip(place.u64()).ok_or_else(damaged)?;
        add_event(events, attributes, section(at, size)?)?;
    }
    Ok((start, Some(start.checked_add(size).ok_or_else(damaged)?)))
}

fn add_event(events: &mut Events, attributes: &[u8], ids: &[u8]) -> Result<(), PerfError> {
    let (attributes, mut ids) = (Attributes::decode(attributes), Bytes(ids));
    if attributes.sample_type & !field::ALL != 0 {
        return Err(PerfError::Unsupported("its samples have a field that is newer than this wcet"));
    } else if events.all.len() >= EVENTS || events.by_id.len() + ids.0.len() / 8 > IDS {
        return Err(PerfError::Unsupported("it has more than 4,096 events, or more than 2^20 event IDs"));
    }
    while let Some(id) = ids.u64() {
        if events.by_id.insert(id, events.all.len()).is_some() {
            return Err(PerfError::Damaged(0, "an event ID is given twice"));
        }
    }
    events.all.push(attributes);
    Ok(())
}
