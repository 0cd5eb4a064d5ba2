//! The launches that a bound covers, with their arguments by value.

use super::LaunchReport;
use crate::bound::{ArgumentRanges, KernelBound, Scalar, float_fields};
use crate::cfg::{FunctionId, Program};
use crate::execute::{Field, Values};
use crate::profile::Recorded;
use crate::units::Bytes;
use itertools::Itertools;

/// How many members of a structure are shown.
const MEMBERS: usize = 16;
const POINTER: Bytes = Bytes(8);

/// The recorded launches of a kernel, the longest first. Those that read alike are listed once.
pub fn describe(program: &Program, kernel: FunctionId, bound: &KernelBound) -> Vec<LaunchReport> {
    let recorded = bound.pooled.launches.records.launches.values().collect_vec();
    let count = recorded.iter().map(|own| own.record.arguments.len()).max().unwrap_or(0);
    let scalars = (0..count).map(|index| Scalar::of(program, kernel, index).map(|own| own.field)).collect();
    let writer = Writer { scalars, floats: float_fields(program, kernel), ranges: &bound.arguments };
    let named = recorded.into_iter().map(|own| (writer.launch(own), (own.count, own.longest)));
    let joined = named.into_grouping_map().reduce(|a, _, b| (a.0 + b.0, a.1.max(b.1)));
    let reports =
        joined.into_iter().map(|(launch, (launches, observed_max))| LaunchReport { launch, launches, observed_max });
    reports.sorted_by(|a, b| (b.observed_max, &a.launch).cmp(&(a.observed_max, &b.launch))).collect()
}

struct Writer<'a> {
    /// Each argument that is one number.
    scalars: Vec<Option<Field>>,
    floats: Vec<Field>,
    ranges: &'a ArgumentRanges,
}

impl Writer<'_> {
    /// `<<<4x4, 16x16>>>(16KiB, 64, 0.5)`.
    fn launch(&self, own: &Recorded) -> String {
        let record = &own.record;
        let mut shape = record.shape().to_string();
        if record.shared > Bytes(0) {
            shape = shape.replace(">>>", &format!(", {}>>>", record.shared));
        }
        format!("{shape}({})", (0..record.arguments.len()).map(|index| self.argument(own, index)).format(", "))
    }

    fn argument(&self, own: &Recorded, index: usize) -> String {
        let argument = &own.record.arguments[index];
        let size = argument.bytes.len() as u64;
        let is_number = self.scalars[index].is_some()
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

    fn value(&self, own: &Recorded, field: Field) -> String {
        let overlaps = |other: &Field| {
            other.index == field.index
                && other.offset.0 < field.offset.0 + field.bytes.0
                && field.offset.0 < other.offset.0 + other.bytes.0
        };
        let pointer = own.record.arguments[field.index].pointers.iter().find(|pointer| pointer.at == field.offset);
        let range = self.ranges.iter().find(|(other, _)| overlaps(other));
        let matters = own.executed.launch.arguments.keys().any(overlaps);
        match (pointer, range, field.value_in(&own.record)) {
            (Some(pointer), ..) if pointer.offset == Bytes(0) => size(pointer.buffer.bytes),
            (Some(pointer), ..) => format!("{}+{}", size(pointer.buffer.bytes), pointer.offset),
            (_, Some((&whole, range)), _) => values(whole, range.values),
            (.., Some(value)) if matters || !own.differing.contains(&field.index) => self.number(field, value),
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
