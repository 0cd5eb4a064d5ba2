//! The buffers that a launch can reach, and what the host has done with them.

use super::Spread;
use crate::trace::{Buffer, HostCall, LaunchRecord, Memory};
use crate::units::{Bytes, DeviceAddress};
use itertools::Itertools;
use std::collections::BTreeMap;

/// A pointer among a kernel's arguments.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct PointerArgument {
    /// The argument, counted from 0.
    pub index: usize,
    /// Where it starts in that.
    pub offset: Bytes,
}

/// The buffers behind one pointer, in some launches.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Allocation {
    /// The size of each run's largest.
    pub bytes: Spread,
    /// Whether the host had copied to all of each.
    pub is_copied: bool,
}

/// The device memory that some launches find.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Buffers {
    /// What their pointers lead to.
    pub by_pointer: BTreeMap<PointerArgument, Allocation>,
    /// Whether two pointers of one launch lead into the same buffer.
    pub are_shared: bool,
    /// From the lowest byte that their process had ever allocated to the highest.
    pub span: Bytes,
}

impl Buffers {
    /// The buffers of one of the launches that the host has copied to from end to end.
    pub fn copied_in<'a>(&'a self, launch: &'a LaunchRecord) -> impl Iterator<Item = Buffer> + 'a {
        let is_copied = |pointer| self.by_pointer.get(&pointer).is_some_and(|own| own.is_copied);
        pointers(launch).filter(move |&(pointer, _)| is_copied(pointer)).map(|(_, buffer)| buffer)
    }

    /// Widens them to cover those of other launches.
    pub fn merge(&mut self, other: &Self) {
        for (&pointer, &more) in &other.by_pointer {
            let own = self.by_pointer.entry(pointer).or_insert(Allocation { bytes: Spread::default(), ..more });
            own.bytes.merge(&more.bytes);
            own.is_copied &= more.is_copied;
        }
        self.are_shared |= other.are_shared;
        self.span = self.span.max(other.span);
    }
}

/// Follows one process's allocations and copies.
#[derive(Debug, Default)]
pub struct Heap {
    /// For each buffer, where the bytes end that were copied to from its start on.
    copied: BTreeMap<DeviceAddress, u64>,
    /// The lowest address, and the one past the highest.
    ends: Option<(u64, u64)>,
}

impl Heap {
    /// Takes in the next call.
    pub fn note(&mut self, call: &HostCall) {
        match *call {
            HostCall::Allocate(Buffer { address, bytes }) => {
                let (start, end) = (address.0, address.0.saturating_add(bytes.0));
                self.ends = Some(self.ends.map_or((start, end), |(low, high)| (low.min(start), high.max(end))));
                self.copied.insert(address, start);
            }
            HostCall::Free(address) => drop(self.copied.remove(&address)),
            HostCall::Copy { from: Memory::Host, to: Memory::Device(address), bytes, .. } => {
                let buffer = self.copied.range_mut(..=address).next_back();
                if let Some((_, end)) = buffer.filter(|(_, end)| address.0 <= **end) {
                    *end = address.0.saturating_add(bytes.0).max(*end);
                }
            }
            _ => {}
        }
    }

    /// What a launch finds now.
    pub fn buffers_of(&self, launch: &LaunchRecord) -> Buffers {
        let allocation = |buffer: Buffer| {
            let mut bytes = Spread::default();
            bytes.observe(buffer.bytes.0);
            let copied = self.copied.get(&buffer.address).map(|end| end - buffer.address.0);
            Allocation { bytes, is_copied: copied >= Some(buffer.bytes.0) }
        };
        let by_pointer = pointers(launch).map(|(pointer, buffer)| (pointer, allocation(buffer))).collect();
        let span = Bytes(self.ends.map_or(0, |(low, high)| high - low));
        Buffers { by_pointer, are_shared: !pointers(launch).map(|(_, buffer)| buffer.address).all_unique(), span }
    }
}

/// Each pointer among a launch's arguments, and its buffer.
fn pointers(launch: &LaunchRecord) -> impl Iterator<Item = (PointerArgument, Buffer)> {
    launch.arguments.iter().enumerate().flat_map(|(index, argument)| {
        argument.pointers.iter().map(move |own| (PointerArgument { index, offset: own.at }, own.buffer))
    })
}
