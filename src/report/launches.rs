//! The launches that a bound covers, with their arguments by value.

use super::LaunchReport;
use crate::bound::{ArgumentRanges, Evidence, KernelBound, Scalar, Subject, float_fields};
use crate::cfg::{FunctionId, Owner, Program};
use crate::execute::{Field, Values};
use crate::profile::Recorded;
use crate::trace::LaunchRecord;
use crate::units::Bytes;
use itertools::Itertools;
use std::collections::BTreeMap;

/// How many members of a structure are shown.
const MEMBERS: usize = 16;
const POINTER: Bytes = Bytes(8);

/// The recorded launches of a kernel, the longest first. Those that read alike are listed once.
pub fn describe(program: &Program, kernel: FunctionId, bound: &KernelBound) -> Vec<LaunchReport> {
    let writer = Writer::new(program, kernel, bound);
    let named =
        bound.pooled.launches.records.launches.values().map(|own| (writer.recorded(own), (own.count, own.longest)));
    let joined = named.into_grouping_map().reduce(|a, _, b| (a.0 + b.0, a.1.max(b.1)));
    let reports =
        joined.into_iter().map(|(launch, (launches, observed_max))| LaunchReport { launch, launches, observed_max });
    reports.sorted_by(|a, b| (b.observed_max, &a.launch).cmp(&(a.observed_max, &b.launch))).collect()
}

/// Writes the launches of one kernel.
pub struct Writer<'a> {
    bound: &'a KernelBound,
    /// Each argument that is one number, by index.
    scalars: BTreeMap<usize, Field>,
    floats: Vec<Field>,
}

/// A launch, and what is covered of its arguments.
#[derive(Clone, Copy)]
struct Covered<'a> {
    record: &'a LaunchRecord,
    ranges: &'a ArgumentRanges,
    /// The launches that it stands for, if it is recorded.
    recorded: Option<&'a Recorded>,
}

impl<'a> Writer<'a> {
    pub fn new(program: &Program, kernel: FunctionId, bound: &'a KernelBound) -> Self {
        let indices = program.functions[kernel].names.variables.iter().filter_map(|variable| match variable.owner {
            Owner::Caller(index) => index,
            _ => None,
        });
        let scalars = indices.filter_map(|index| Some((index, Scalar::of(program, kernel, index)?.field))).collect();
        Self { bound, scalars, floats: float_fields(program, kernel) }
    }

    fn recorded(&self, own: &Recorded) -> String {
        self.launch(Covered { record: &own.record, ranges: &self.bound.arguments, recorded: Some(own) })
    }

    pub fn deployed(&self, record: &LaunchRecord, ranges: &ArgumentRanges) -> String {
        self.launch(Covered { record, ranges, recorded: None })
    }

    /// A launch as a frame has it: only its shape, if the traces show no more.
    pub fn in_a_frame(&self, evidence: Evidence<'_>, subject: &Subject) -> String {
        match subject {
            Subject::Planned(index) => {
                self.deployed(&evidence.deployment.launches[*index].record, &ArgumentRanges::new())
            }
            Subject::Made(made) => {
                let recorded =
                    made.executed.as_ref().and_then(|own| self.bound.pooled.launches.records.launches.get(&own.launch));
                let covered = |own: &Recorded| {
                    self.launch(Covered { record: &own.record, ranges: &ArgumentRanges::new(), recorded: Some(own) })
                };
                recorded.map_or_else(|| made.shape.to_string(), covered)
            }
        }
    }

    /// `<<<4x4, 16x16>>>(16KiB, 64, 0.5)`.
    fn launch(&self, own: Covered<'_>) -> String {
        let record = own.record;
        let mut shape = record.shape().to_string();
        if record.shared > Bytes(0) {
            shape = shape.replace(">>>", &format!(", {}>>>", record.shared));
        }
        format!("{shape}({})", (0..record.arguments.len()).map(|index| self.argument(own, index)).format(", "))
    }

    fn argument(&self, own: Covered<'_>, index: usize) -> String {
        let argument = &own.record.arguments[index];
        let size = argument.bytes.len() as u64;
        let is_number = self.scalars.contains_key(&index)
            || self.floats.contains(&Field { index, offset: Bytes(0), bytes: Bytes(size) });
        if is_number || size == 4 || (Bytes(size) == POINTER && !argument.pointers.is_empty()) {
            return self.value(own, Field { index, offset: Bytes(0), bytes: Bytes(size.min(POINTER.0)) });
        }
        let member = |offset: u64| {
            let is_wide = argument.pointers.iter().any(|pointer| pointer.at.0 == offset)
                || self.floats.contains(&Field { index, offset: Bytes(offset), bytes: POINTER });
            let bytes = if is_wide { POINTER.0 } else { 4 };
            (offset < size).then(|| Field { index, offset: Bytes(offset), bytes: Bytes(bytes.min(size - offset)) })
        };
        let members = std::iter::successors(member(0), |field| member(field.offset.0 + field.bytes.0));
        let shown = members
            .take(MEMBERS + 1)
            .enumerate()
            .map(|(at, field)| if at < MEMBERS { self.value(own, field) } else { "...".into() });
        format!("{{{}}}", shown.format(", "))
    }

    fn value(&self, own: Covered<'_>, field: Field) -> String {
        let overlaps = |other: &Field| {
            other.index == field.index
                && other.offset.0 < field.offset.0 + field.bytes.0
                && field.offset.0 < other.offset.0 + other.bytes.0
        };
        let pointer = own.record.arguments[field.index].pointers.iter().find(|pointer| pointer.at == field.offset);
        let range = own.ranges.iter().find(|(other, _)| overlaps(other));
        let is_fixed = own.recorded.is_none_or(|own| {
            own.executed.launch.arguments.keys().any(overlaps) || !own.differing.contains(&field.index)
        });
        match (pointer, range, field.value_in(own.record)) {
            (Some(pointer), ..) if pointer.offset == Bytes(0) => size(pointer.buffer.bytes),
            (Some(pointer), ..) => format!("{}+{}", size(pointer.buffer.bytes), pointer.offset),
            (_, Some((&whole, range)), _) => values(whole, range.values),
            (.., Some(value)) if is_fixed => self.number(field, value),
            _ => "any".into(),
        }
    }

    fn number(&self, field: Field, value: i64) -> String {
        match (self.floats.contains(&field), field.bytes) {
            (true, Bytes(4)) => format!("{:?}", f32::from_bits(value as u32)),
            (true, Bytes(8)) => format!("{:?}", f64::from_bits(value as u64)),
            _ => value.to_string(),
        }
    }
}

/// `0 to 50`, or `any`.
pub fn values(field: Field, values: Values) -> String {
    match values {
        _ if values == field.extremes() => "any".into(),
        Values { min, max } if min == max => min.to_string(),
        Values { min, max } => format!("{min} to {max}"),
    }
}

/// A size in the largest unit that divides it.
pub fn size(Bytes(bytes): Bytes) -> String {
    let units = [(30, "GiB"), (20, "MiB"), (10, "KiB")];
    let (shift, unit) =
        units.into_iter().find(|&(shift, _)| bytes > 0 && bytes.trailing_zeros() >= shift).unwrap_or((0, "B"));
    format!("{}{unit}", bytes >> shift)
}
