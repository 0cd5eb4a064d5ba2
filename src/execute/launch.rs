//! A launch, as far as it can change a kernel's time.

use super::Plan;
use super::value::signed;
use crate::cfg::{Names, Operand, Operation, Owner, Space};
use crate::trace::LaunchRecord;
use crate::units::{Bytes, LANES};
use std::collections::BTreeMap;

/// A number within a kernel's arguments: a whole scalar, or part of a structure.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Field {
    /// The argument, counted from 0.
    pub index: usize,
    /// Where it starts in the argument.
    pub offset: Bytes,
    /// Its size, at most 8.
    pub bytes: Bytes,
}

impl Field {
    /// The fields that an instruction of a kernel loads, one for each destination.
    pub fn loaded_by(operation: &Operation, names: &Names) -> Vec<Self> {
        let loaded = || {
            let (address, own) = operation.address().zip(operation.source_type)?;
            let Operand::Variable(variable) = address.base else { return None };
            let Owner::Caller(Some(index)) = names.variables[variable].owner else { return None };
            let is_parameter = operation.space == Some(Space::Param) && (1..=8).contains(&own.bytes());
            let offsets = (0..operation.destinations().len() as u64)
                .map(|element| (address.offset as u64).wrapping_add(element * own.bytes()));
            is_parameter.then(|| {
                offsets.map(|offset| Self { index, offset: Bytes(offset), bytes: Bytes(own.bytes()) }).collect()
            })
        };
        loaded().unwrap_or_default()
    }

    /// The fields that an argument of some size falls into, where nothing tells its members.
    pub(super) fn words(index: usize, bytes: u64) -> impl Iterator<Item = Self> {
        (0..bytes).step_by(4).map(move |offset| Self {
            index,
            offset: Bytes(offset),
            bytes: Bytes((bytes - offset).min(4)),
        })
    }

    /// All that it can hold.
    pub fn extremes(self) -> Values {
        let max = i64::MAX >> (64 - self.bits());
        Values { min: !max, max }
    }

    /// Whether it is part of a pointer into one of a launch's buffers.
    pub fn is_pointer_in(self, record: &LaunchRecord) -> bool {
        let mut pointers = record.arguments.get(self.index).into_iter().flat_map(|argument| &argument.pointers);
        pointers.any(|pointer| self.offset.0.checked_sub(pointer.at.0).is_some_and(|offset| offset < 8))
    }

    pub(super) fn bits(self) -> u8 {
        8 * self.bytes.0 as u8
    }

    /// What it holds in a launch, read in two's complement.
    pub fn value_in(self, record: &LaunchRecord) -> Option<i64> {
        let bytes = record
            .arguments
            .get(self.index)?
            .bytes
            .get(usize::try_from(self.offset.0).ok()?..)?
            .get(..self.bytes.0 as usize)?;
        Some(signed(bytes.iter().rev().fold(0, |number, &byte| number << 8 | u64::from(byte)), self.bits()))
    }
}

/// The values of a field, both ends included.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Values {
    /// The least.
    pub min: i64,
    /// The greatest.
    pub max: i64,
}

/// The sizes of a grid and of its thread blocks.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Dimensions {
    /// Thread blocks along x, y and z.
    pub grid: [u32; 3],
    /// Threads of a block along x, y and z.
    pub block: [u32; 3],
}

impl Dimensions {
    /// Those of a launch.
    pub fn of(record: &LaunchRecord) -> Self {
        Self { grid: record.grid, block: record.block }
    }

    /// Threads in a thread block.
    pub fn threads_in_a_block(self) -> u64 {
        self.block.into_iter().map(u64::from).fold(1, u64::saturating_mul)
    }

    /// Warps in a thread block.
    pub fn warps_in_a_block(self) -> u64 {
        self.threads_in_a_block().div_ceil(LANES)
    }

    /// Thread blocks in the grid.
    pub fn thread_blocks(self) -> u64 {
        self.grid.into_iter().map(u64::from).fold(1, u64::saturating_mul)
    }

    /// Whether CUDA allows a launch of this size.
    pub fn are_possible(self) -> bool {
        (1..=1024).contains(&self.threads_in_a_block())
            && self.grid.iter().all(|&size| (1..=i32::MAX as u32).contains(&size))
    }
}

/// Launches of one kernel.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Launch {
    /// Their size, if it is known.
    pub dimensions: Option<Dimensions>,
    /// What their arguments hold. Any other field may hold anything.
    pub arguments: BTreeMap<Field, Values>,
}

impl Launch {
    /// A recorded launch, without the parts of its arguments that cannot change its time.
    pub fn new(plan: &Plan<'_>, record: &LaunchRecord) -> Self {
        Self::with(record, plan.fields())
    }

    /// A recorded launch with all of its arguments.
    pub fn whole(record: &LaunchRecord) -> Self {
        let sizes = record.arguments.iter().map(|argument| argument.bytes.len() as u64);
        Self::with(record, sizes.enumerate().flat_map(|(index, bytes)| Field::words(index, bytes)))
    }

    pub(super) fn with(record: &LaunchRecord, fields: impl Iterator<Item = Field>) -> Self {
        let known = |field: Field| field.value_in(record).map(|value| (field, Values { min: value, max: value }));
        Self { dimensions: Some(Dimensions::of(record)), arguments: fields.filter_map(known).collect() }
    }
}
