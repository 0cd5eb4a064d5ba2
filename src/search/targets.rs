//! Which of a launch's buffers can change its time and how, and the numbers that are worth putting there.

use super::fences::Fences;
use super::subject::Subject;
use crate::analysis::{Dataflow, Influence, timing_operands};
use crate::cfg::{InstructionId, Kind, Opcode, Operand, Space, Type};
use crate::execute::Field;
use crate::trace::LaunchRecord;
use crate::units::DeviceAddress;
use itertools::Itertools;
use rustc_hash::FxHashMap;
use std::collections::BTreeMap;
use std::ops::Range;

/// How many of a buffer's elements are looked at for the range of its values.
const SAMPLES: u64 = 1 << 12;

/// What a kernel does with a buffer's elements.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Roles {
    pub is_index: bool,
    pub is_flag: bool,
    pub is_loop_end: bool,
    /// They go into shared or local memory or to a call, and may be any of those from there.
    pub is_passed_on: bool,
}

/// Some of a buffer's elements, at equal distances.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Elements {
    pub first: u64,
    pub count: u64,
    pub period: u64,
}

/// A buffer or variable that can change a launch's time, as elements of one type.
#[derive(Debug)]
pub struct Target {
    pub area: usize,
    pub element: Type,
    pub roles: Roles,
    /// All elements, and then those that single loads read, such as one member of each structure.
    pub parts: Vec<Elements>,
    /// The least and the greatest of its own values, as integers.
    pub range: (i64, i64),
}

impl Target {
    pub fn is_float(&self) -> bool {
        self.element.kind == Kind::Float && self.element.bits >= 32
    }

    /// The bits of an element with this value.
    pub fn bits_of(&self, value: i64) -> u64 {
        match (self.is_float(), self.element.bits) {
            (true, 32) => (value as f32).to_bits().into(),
            (true, _) => (value as f64).to_bits(),
            (false, bits) => value as u64 & u64::MAX >> (64 - bits),
        }
    }

    /// The value of an element with these bits. An integer is read with a sign, unless it is narrow.
    pub fn value_of(&self, bits: u64) -> f64 {
        match (self.is_float(), self.element.bits) {
            (true, 32) => f32::from_bits(bits as u32).into(),
            (true, _) => f64::from_bits(bits),
            (false, 32) => (bits as i32).into(),
            (false, _) => bits as i64 as f64,
        }
    }
}

/// An area, the bits of its elements, and whether those are floating-point numbers.
type View = (usize, u8, bool);
/// The type that some loads read, and those loads by their function.
type Loads = (Type, BTreeMap<usize, Vec<InstructionId>>);

/// `reads` are the addresses that each access reached with the application's own data.
pub fn targets(
    subject: &Subject<'_>,
    flows: &[Dataflow<'_>],
    fences: &Fences,
    reads: &FxHashMap<InstructionId, Range<u64>>,
) -> Vec<Target> {
    let mut loads: BTreeMap<View, Loads> = BTreeMap::new();
    for (function, flow) in flows.iter().enumerate() {
        for id in flow.instructions.iter().filter(|&id| matches!(flow[id].opcode, Opcode::Ld | Opcode::Atom)) {
            let Some(element) = flow[id].source_type.filter(|own| (8..=64).contains(&own.bits)) else { continue };
            let reached = fences.of(id).unwrap_or_default().iter().chain(reads.get(&id));
            for area in reached.filter_map(|own| subject.area_at(own.start)).unique() {
                let own = loads
                    .entry((area, element.bits, element.kind == Kind::Float))
                    .or_insert((element, BTreeMap::new()));
                own.1.entry(function).or_default().push(id);
            }
        }
    }
    let target = |((area, ..), (element, by_function)): (View, Loads)| {
        let roles = by_function
            .iter()
            .fold(Roles::default(), |all, (&function, ids)| with_roles(all, subject, &flows[function], ids));
        let extent = &subject.areas[area].extent;
        let whole = Elements { first: 0, count: (extent.end - extent.start) / element.bytes(), period: 1 };
        let read = |id: &InstructionId| part(extent, element, reads.get(id)?, subject.own.usage.get(id)?.stride);
        let parts = std::iter::once(whole).chain(by_function.values().flatten().filter_map(read)).unique().collect();
        let mut target = Target { area, element, roles, parts, range: (0, 0) };
        let samples = (0..whole.count).step_by(whole.count.div_ceil(SAMPLES).max(1) as usize | 1);
        let value =
            |index| subject.captured.number(DeviceAddress(extent.start + index * element.bytes()), element.bytes());
        target.range = samples.map(|index| target.value_of(value(index)) as i64).minmax().into_option()?;
        (roles != Roles::default()).then_some(target)
    };
    loads.into_iter().filter_map(target).collect()
}

/// The elements that one load read, if they are in `extent`.
fn part(extent: &Range<u64>, element: Type, read: &Range<u64>, stride: Option<i64>) -> Option<Elements> {
    let size = element.bytes();
    let period = stride.map_or(1, |stride| (stride.unsigned_abs() / size).max(1));
    let is_inside = extent.start <= read.start && read.end <= extent.end;
    is_inside.then(|| Elements {
        first: (read.start - extent.start) / size,
        count: ((read.end - read.start) / size).div_ceil(period),
        period,
    })
}

/// Adds what one function does with the results of some loads.
fn with_roles(mut roles: Roles, subject: &Subject<'_>, flow: &Dataflow<'_>, loads: &[InstructionId]) -> Roles {
    let structure = subject.structure;
    let influence = Influence::on_everything(structure, flow, |register| {
        flow.writers[register].iter().any(|own| loads.contains(own))
    });
    let is_reached =
        |operands: &[Operand]| operands.iter().filter_map(|own| own.register()).any(|own| influence.registers[own]);
    for &block in &influence.branches {
        let ends_loop = structure.loops.around(block).any(|id| structure.loops.all[id].exits.contains(&block));
        *(if ends_loop { &mut roles.is_loop_end } else { &mut roles.is_flag }) = true;
    }
    for operation in flow.instructions.iter().map(|id| &flow[id]).filter(|own| !own.opcode.jumps()) {
        let keeps = operation.opcode == Opcode::Call
            || (operation.opcode.accesses_memory() && operation.space != Some(Space::Global));
        roles.is_index |= is_reached(timing_operands(operation));
        roles.is_flag |=
            !operation.opcode.is_pure() && operation.guard.is_some_and(|own| influence.registers[own.register]);
        roles.is_passed_on |= keeps && is_reached(operation.sources());
    }
    roles
}

/// The numbers that mean something to a launch.
#[derive(Debug, Default)]
pub struct Palette {
    /// The integers that its code compares with or is given, and the limits of its loops.
    pub integers: Vec<i64>,
    /// The same for floating-point numbers.
    pub floats: Vec<f64>,
    /// The sizes of its buffers and variables, in elements that it reads or writes: the ends of their indices.
    pub sizes: Vec<i64>,
}

impl Palette {
    pub fn new(subject: &Subject<'_>, flows: &[Dataflow<'_>], record: &LaunchRecord) -> Self {
        let mut palette = Self::default();
        let operations = || flows.iter().flat_map(|flow| flow.instructions.iter().map(move |id| (flow, id, &flow[id])));
        for (flow, id, operation) in operations() {
            let Some(own) = operation.source_type.filter(|own| (8..=64).contains(&own.bits)) else { continue };
            if flow.loads_kernel_parameter(id) {
                let numbers =
                    Field::loaded_by(operation, flow.names()).into_iter().filter(|field| !field.is_pointer_in(record));
                numbers.filter_map(|field| field.value_in(record)).for_each(|value| palette.add(own, value as u64));
            }
            if matches!(
                operation.opcode,
                Opcode::Setp | Opcode::Min | Opcode::Max | Opcode::And | Opcode::Rem | Opcode::Div
            ) {
                let constants = operation
                    .sources()
                    .iter()
                    .filter_map(|own| if let &Operand::Constant(bits) = own { Some(bits) } else { None });
                constants.for_each(|bits| palette.add(own, bits));
            }
        }
        let variables =
            flows.iter().flat_map(|flow| &flow.names().variables).filter(|own| own.space != Some(Space::Param));
        let areas =
            subject.areas.iter().filter(|area| area.pointer.is_some()).map(|area| area.extent.end - area.extent.start);
        let bytes = areas.chain(variables.filter_map(|own| own.bytes)).chain([record.shared.0]).collect_vec();
        let accesses =
            operations().filter(|(_, _, own)| own.opcode.accesses_memory() && own.space != Some(Space::Param));
        let widths = accesses.filter_map(|(_, _, own)| Some(own.source_type?.bytes().max(1))).unique().collect_vec();
        let sizes = itertools::iproduct!(bytes, widths).map(|(bytes, width)| (bytes / width) as i64);
        palette.sizes = sizes.filter(|&size| size > 1).sorted().dedup().collect();
        palette.integers.extend(subject.rules.trips.values().map(|&trips| trips as i64));
        palette.integers = palette.integers.into_iter().sorted().dedup().collect();
        palette
    }

    fn add(&mut self, own: Type, bits: u64) {
        match (own.kind, own.bits) {
            (Kind::Float, 32) => self.floats.push(f32::from_bits(bits as u32).into()),
            (Kind::Float, _) => self.floats.push(f64::from_bits(bits)),
            (_, width) => self.integers.push((bits << (64 - width)) as i64 >> (64 - width)),
        }
    }
}
