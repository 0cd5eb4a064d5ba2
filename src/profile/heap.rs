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
    pub(super) fn merge(&mut self, other: &Self) {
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
#[derive(Default)]
pub struct Heap {
    /// For each buffer, where the bytes end that were copied to from its start on.
    copied: BTreeMap<DeviceAddress, u64>,
    /// The lowest address, and the one past the highest.
    ends: Option<(u64, u64)>,
}

impl Heap {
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

    pub fn buffers_of(&self, launch: &LaunchRecord) -> Buffers {
        let allocation = |buffer: Buffer| {
            let mut bytes = Spread::default();
            bytes.observe(buffer.bytes.0);
            let copied = self.copied.get(&buffer.address).map(|end| end - buffer.address.0);
            Allocation { bytes, is_copied: copied >= Some(buffer.bytes.0) }
        };
        let pointers = launch.arguments.iter().enumerate().flat_map(|(index, argument)| {
            argument.pointers.iter().map(move |own| (PointerArgument { index, offset: own.at }, allocation(own.buffer)))
        });
        let span = Bytes(self.ends.map_or(0, |(low, high)| high - low));
        let mut buffers = launch.arguments.iter().flat_map(|argument| &argument.pointers).map(|own| own.buffer.address);
        Buffers { by_pointer: pointers.collect(), are_shared: !buffers.all_unique(), span }
    }
}
