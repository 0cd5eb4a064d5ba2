//! From `--launch` to the launches that it stands for: a recorded one with other sizes and arguments.

use super::launch_text::{LaunchText, size};
use crate::analysis::Structure;
use crate::bound::{ALL_OF_MEMORY, ArgumentRanges, Deployed, Evidence, argument_ranges, float_fields};
use crate::cfg::FunctionId;
use crate::execute::{Dimensions, Field, Itinerary, Launch, Plan};
use crate::profile::{Heap, Records};
use crate::trace::{Argument, Buffer, HostCall, LaunchRecord, Memory, Pointer};
use crate::units::{Bytes, DeviceAddress};
use itertools::Itertools;
use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

/// The simulator starts each buffer at a multiple of this.
const ALIGNMENT: u64 = 256;
/// While their sizes are worked out, buffers lie this far apart. None can be half as large.
const SPACING: u64 = 1 << 38;
const POINTER_BYTES: usize = 8;

/// A `--launch` that does not fit the program or its runs.
#[derive(Debug, thiserror::Error)]
#[error("--launch {text}: {cause}")]
pub struct LaunchError {
    text: String,
    cause: Cause,
}

#[derive(Debug, thiserror::Error)]
enum Cause {
    #[error("there is no such kernel\n  help: `wcet graph --cfg FILE` lists them")]
    NoKernel,
    #[error("it may be any of {0}\n  help: use the mangled name")]
    Overloaded(String),
    #[error(
        "no run shows the arguments of a launch of it\n  help: record runs that launch it, with --runs and the application after `--`"
    )]
    Unrecorded,
    #[error("the kernel takes {0} arguments, and not {1}\n  help: write _ for each that stays as recorded")]
    Count(usize, usize),
    #[error(
        "argument {0} is {1}, and `{2}` is not\n  help: arguments are counted from 0, and _ keeps the recorded value"
    )]
    Value(usize, String, String),
    #[error(
        "its size is not one that CUDA allows\n  help: a block has 1 to 1,024 threads, and a grid at most 2,147,483,647 blocks each way"
    )]
    Dimensions,
    #[error(
        "how far its accesses reach cannot be worked out\n  help: give each pointer its buffer's size, such as 8MiB"
    )]
    UnknownReach,
    #[error("it reaches {1} bytes into the buffer of argument {0}\n  help: give a size that holds them, or _")]
    TooSmall(usize, Bytes),
}

impl LaunchError {
    /// Whether the option cannot be meant as it is, whatever the runs show.
    pub fn is_bad_usage(&self) -> bool {
        !matches!(self.cause, Cause::Unrecorded)
    }
}

/// One launch for each recorded launch of the kernel that differs in what `text` keeps.
pub fn deploy(evidence: Evidence<'_>, text: &LaunchText) -> Result<Vec<Deployed>, LaunchError> {
    let all = || {
        let kernel = kernel(evidence.structure, &text.kernel)?;
        let records = evidence.profile.records_of(kernel);
        let mut ranges = argument_ranges(evidence, kernel, &records);
        ranges.retain(|field, _| text.arguments.get(field.index).is_some_and(Option::is_none));
        let template = Template { structure: evidence.structure, kernel, records: &records, ranges, text };
        let drafts: Vec<_> = records.launches.values().map(|own| template.draft(&own.record)).try_collect()?;
        if drafts.is_empty() {
            return Err(Cause::Unrecorded);
        }
        drafts.into_iter().unique().map(|draft| template.complete(draft)).collect()
    };
    all().map_err(|cause| LaunchError { text: text.text.clone(), cause })
}

fn kernel(structure: &Structure, name: &str) -> Result<FunctionId, Cause> {
    match structure.program.kernels_named(name)[..] {
        [] => Err(Cause::NoKernel),
        [kernel] => Ok(kernel),
        ref several => {
            Err(Cause::Overloaded(several.iter().map(|&id| &structure.program.functions[id].name).join(", ")))
        }
    }
}

struct Template<'a> {
    structure: &'a Structure,
    kernel: FunctionId,
    records: &'a Records,
    /// Those of the arguments that are kept.
    ranges: ArgumentRanges,
    text: &'a LaunchText,
}

/// A launch whose buffers lie [`SPACING`] apart, in the order in which the recorded ones did.
#[derive(Clone, PartialEq, Eq, Hash)]
struct Draft {
    record: LaunchRecord,
    /// The bytes that the process had besides the recorded launch's buffers.
    others: Bytes,
    /// Where the first of those lay.
    start: DeviceAddress,
}

impl Template<'_> {
    fn draft(&self, recorded: &LaunchRecord) -> Result<Draft, Cause> {
        let text = self.text;
        if text.arguments.len() != recorded.arguments.len() {
            return Err(Cause::Count(recorded.arguments.len(), text.arguments.len()));
        }
        let mut record = LaunchRecord {
            grid: text.grid.unwrap_or(recorded.grid),
            block: text.block.unwrap_or(recorded.block),
            shared: text.shared.unwrap_or(recorded.shared),
            ..recorded.clone()
        };
        if !Dimensions::of(&record).are_possible() {
            return Err(Cause::Dimensions);
        }
        for (index, value) in text.arguments.iter().enumerate().filter_map(|(index, own)| Some((index, own.as_ref()?)))
        {
            record.arguments[index] = self.argument(index, &recorded.arguments[index], value)?;
        }
        let spaced = buffers(&record).into_iter().zip(1..).map(|(own, place)| (own, at(place * SPACING, own.bytes)));
        move_buffers(&mut record, &spaced.collect());
        let own = buffers(recorded);
        let bytes = own.iter().map(|buffer| buffer.bytes.0.next_multiple_of(ALIGNMENT)).fold(0, u64::saturating_add);
        let start = own.first().map_or(DeviceAddress(ALIGNMENT), |first| first.address);
        Ok(Draft { record, others: Bytes(self.records.buffers.span.0.saturating_sub(bytes)), start })
    }

    /// An argument like the `recorded` one, with another value.
    fn argument(&self, index: usize, recorded: &Argument, value: &str) -> Result<Argument, Cause> {
        let length = recorded.bytes.len();
        let refusal = |kind: &str| Cause::Value(index, kind.into(), value.into());
        let number = |bytes: &[u8]| Argument { bytes: bytes[..length].into(), pointers: Vec::new() };
        let whole = Field { index, offset: Bytes(0), bytes: Bytes(length as u64) };
        let is_float = float_fields(&self.structure.program, self.kernel).contains(&whole);
        let has_unit = value.ends_with(['B', 'b']) && !value.starts_with("0x");
        let bytes = size(value).filter(|bytes| has_unit && bytes.0 < SPACING / 2);
        match (length, recorded.pointers.first(), bytes) {
            (4, _, _) if is_float => {
                value.parse::<f32>().map(|own| number(&own.to_le_bytes())).map_err(|_| refusal("a number"))
            }
            (8, _, _) if is_float => {
                value.parse::<f64>().map(|own| number(&own.to_le_bytes())).map_err(|_| refusal("a number"))
            }
            (POINTER_BYTES, pointer, Some(bytes)) if pointer.is_some() || recorded.bytes == [0; POINTER_BYTES] => {
                let address = pointer.map_or(u64::MAX, |own| own.buffer.address.0.saturating_add(own.offset.0));
                let buffer = at(address, bytes);
                Ok(Argument { pointers: vec![Pointer { at: Bytes(0), buffer, offset: Bytes(0) }], ..recorded.clone() })
            }
            (POINTER_BYTES, Some(_), _) if value != "0" => {
                Err(refusal("a pointer, which takes a size such as 8MiB or 4096B"))
            }
            (1 | 2 | 4 | 8, _, _) if !self.structure.program.functions[self.kernel].takes_structure(index) => {
                // PTX does not say whether it has a sign, and a size that wrapped round would make a loop run never.
                let bits = 8 * length as u32;
                let end = if value.starts_with("0x") { 1 << bits } else { 1 << (bits - 1) };
                let own = integer(value).filter(|own| (-(1 << (bits - 1))..end).contains(own));
                let kind = format!("an integer of {bits} bits, which is written with 0x if its top bit is no sign");
                Ok(number(&own.ok_or_else(|| refusal(&kind))?.to_le_bytes()))
            }
            _ => Err(refusal("a structure, which only _ or --plan can give")),
        }
    }

    /// Grows the buffers, and lays them side by side as the simulator would.
    fn complete(&self, Draft { mut record, others, start }: Draft) -> Result<Deployed, Cause> {
        let (before, sizes) = (buffers(&record), self.sizes(&record)?);
        let has_grown = self
            .records
            .launches
            .values()
            .all(|own| buffers(&own.record).iter().map(|buffer| buffer.bytes).ne(sizes.iter().copied()));
        let mut end = start.0;
        let placed = before.into_iter().zip(sizes).map(|(buffer, bytes)| {
            let address = end.next_multiple_of(ALIGNMENT);
            end = address + bytes.0;
            (buffer, at(address, bytes))
        });
        move_buffers(&mut record, &placed.collect());
        let mut heap = Heap::default();
        for buffer in buffers(&record) {
            let (to, bytes) = (Memory::Device(buffer.address), buffer.bytes);
            heap.note(&HostCall::Allocate(buffer));
            heap.note(&HostCall::Copy { from: Memory::Host, to, bytes, stream: None });
        }
        let mut buffers = heap.buffers_of(&record);
        for (pointer, own) in &mut buffers.by_pointer {
            own.is_copied = self.records.buffers.by_pointer.get(pointer).is_some_and(|recorded| recorded.is_copied);
        }
        // Nothing says how the process's other buffers grow with these.
        buffers.span =
            if has_grown && others > Bytes(0) { ALL_OF_MEMORY } else { Bytes(buffers.span.0.saturating_add(others.0)) };
        Ok(Deployed {
            kernel: self.kernel,
            record: Arc::new(record),
            buffers,
            stated: self.text.arguments.iter().positions(Option::is_some).collect(),
            earlier: self.records.earlier.clone(),
            has_streams: self.records.has_streams,
            is_planned: false,
            origin: format!("--launch {}", self.text.text),
        })
    }

    /// The size of each buffer of a draft: as given, or else as recorded and at least what its accesses reach.
    fn sizes(&self, record: &LaunchRecord) -> Result<Vec<Bytes>, Cause> {
        let itinerary = Plan::new(self.structure, self.kernel).and_then(|plan| {
            let mut launch = Launch::new(&plan, record);
            launch.arguments.extend(self.ranges.iter().map(|(&field, range)| (field, range.values)));
            Itinerary::new(&plan, &launch)
        });
        let dependence = self.structure.dependence(self.kernel);
        let itinerary = itinerary.ok().filter(|own| own.unplaced.is_subset(&dependence.addresses));
        let reaches = itinerary.iter().flat_map(Itinerary::reaches);
        let nearest = |address: DeviceAddress| address.0.saturating_add(SPACING / 2) / SPACING * SPACING;
        let ends = reaches.map(|reach| (nearest(reach.start), reach.end.0)).into_grouping_map().max();
        let size = |buffer: Buffer| {
            let points_there = |own: &Argument| own.pointers.iter().any(|pointer| pointer.buffer == buffer);
            let given =
                record.arguments.iter().positions(points_there).find(|&index| self.text.arguments[index].is_some());
            let reach = Bytes(ends.get(&buffer.address.0).map_or(0, |end| end.saturating_sub(buffer.address.0)));
            match given {
                // Data or an argument's range may keep lanes from where they could go.
                Some(index) if reach > buffer.bytes && dependence.is_regular() && self.ranges.is_empty() => {
                    Err(Cause::TooSmall(index, reach))
                }
                Some(_) => Ok(buffer.bytes),
                None if itinerary.is_none() || reach.0 >= SPACING / 2 => Err(Cause::UnknownReach),
                None => Ok(buffer.bytes.max(reach)),
            }
        };
        buffers(record).into_iter().map(size).collect()
    }
}

fn integer(text: &str) -> Option<i128> {
    match (text, text.strip_prefix("0x")) {
        ("true", _) => Some(1),
        ("false", _) => Some(0),
        (_, Some(digits)) => i128::from_str_radix(digits, 16).ok(),
        _ => text.parse().ok(),
    }
}

fn at(address: u64, bytes: Bytes) -> Buffer {
    Buffer { address: DeviceAddress(address), bytes }
}

/// The buffers of a launch, ascending.
fn buffers(record: &LaunchRecord) -> BTreeSet<Buffer> {
    record.arguments.iter().flat_map(|argument| &argument.pointers).map(|pointer| pointer.buffer).collect()
}

fn move_buffers(record: &mut LaunchRecord, moves: &BTreeMap<Buffer, Buffer>) {
    for Argument { bytes, pointers } in &mut record.arguments {
        for pointer in pointers {
            pointer.buffer = moves[&pointer.buffer];
            let address = pointer.buffer.address.0.wrapping_add(pointer.offset.0);
            bytes[pointer.at.0 as usize..][..POINTER_BYTES].copy_from_slice(&address.to_le_bytes());
        }
    }
}
