//! One process's device memory: what lies behind an address.

use super::gap::Gap;
use super::note::{Direction, Handle, Place, Side, Transfer};
use crate::trace::{Argument, Buffer, HostCall, Memory, Pointer};
use crate::units::{Bytes, DeviceAddress, Stream};
use std::collections::{BTreeMap, HashMap};

/// A `__device__` or `__constant__` variable.
pub struct Variable {
    pub name: String,
    pub bytes: Bytes,
    /// Known once the application has asked for it.
    pub address: Option<DeviceAddress>,
}

#[derive(Default)]
pub struct DeviceMemory {
    pub buffers: BTreeMap<DeviceAddress, Bytes>,
    pub variables: HashMap<Handle, Variable>,
    /// The size of each array's elements.
    pub arrays: HashMap<Handle, Bytes>,
}

/// One end of a transfer, without any host address.
struct End {
    start: Memory,
    /// The bytes from one row and from one slice to the next, where the end has device addresses.
    pitches: Option<[u64; 2]>,
}

impl DeviceMemory {
    /// An argument, with each aligned word that leads into a buffer as a pointer.
    pub fn argument(&self, bytes: Vec<u8>) -> Argument {
        let pointer = |(index, &word): (usize, &[u8; 8])| {
            let (buffer, offset) = self.buffer_at(u64::from_le_bytes(word))?;
            Some(Pointer { at: Bytes(8 * index as u64), buffer, offset })
        };
        let pointers = bytes.as_chunks().0.iter().enumerate().filter_map(pointer).collect();
        Argument { bytes, pointers }
    }

    /// The buffer that holds an address, or else the one that ends there.
    fn buffer_at(&self, address: u64) -> Option<(Buffer, Bytes)> {
        let (&start, &bytes) = self.buffers.range(..=DeviceAddress(address)).next_back()?;
        let offset = Bytes(address - start.0);
        (offset <= bytes).then_some((Buffer { address: start, bytes }, offset))
    }

    fn variable_at(&self, address: u64) -> Option<Memory> {
        self.variables.values().find_map(|variable| {
            let offset = Bytes(address.checked_sub(variable.address?.0)?);
            (offset < variable.bytes).then(|| Memory::Symbol(variable.name.clone(), offset))
        })
    }

    /// A transfer as one copy or, if its rows lie apart in device memory, as one for each row.
    pub fn copies(
        &self,
        transfer: &Transfer,
        stream: Option<Stream>,
    ) -> Result<impl Iterator<Item = HostCall> + use<>, Gap> {
        let sides = match transfer.kind {
            Direction::Given { from, to } => [Some(from), Some(to)],
            Direction::Inferred => [None, None],
        };
        let (from, to) = (self.end(transfer.from, sides[0]), self.end(transfer.to, sides[1]));
        let [width, height, depth] = transfer.extent;
        let width = width.saturating_mul(self.unit_of(transfer)?.0);
        let slice = width.saturating_mul(height);
        let is_dense = |[row_pitch, slice_pitch]: [u64; 2]| {
            (height == 1 || row_pitch == width) && (depth == 1 || slice_pitch == slice)
        };
        let (bytes, rows) = match [&from, &to].iter().filter_map(|end| end.pitches).all(is_dense) {
            true => (Bytes(slice.saturating_mul(depth)), 1),
            false => (Bytes(width), height.saturating_mul(depth)),
        };
        let copy = move |row| HostCall::Copy { from: from.row(row, height), to: to.row(row, height), bytes, stream };
        Ok((0..rows).map(copy))
    }

    /// What a transfer's width is counted in.
    fn unit_of(&self, transfer: &Transfer) -> Result<Bytes, Gap> {
        match (transfer.from, transfer.to) {
            (Place::Elements { array }, _) | (_, Place::Elements { array }) => {
                self.arrays.get(&array).copied().ok_or(Gap::UnknownArray)
            }
            _ => Ok(Bytes(1)),
        }
    }

    fn end(&self, place: Place, side: Option<Side>) -> End {
        let start = match place {
            Place::Pointer { address, row_pitch, slice_pitch } => {
                let start = self.memory_at(address, side);
                let pitches = (start != Memory::Host).then_some([row_pitch, slice_pitch]);
                return End { start, pitches };
            }
            Place::Symbol { variable, offset } => {
                self.variables.get(&variable).map_or(Memory::Other, |known| Memory::Symbol(known.name.clone(), offset))
            }
            Place::Array {} | Place::Elements { .. } => Memory::Other,
            Place::Constant {} => Memory::Constant,
        };
        End { start, pitches: None }
    }

    fn memory_at(&self, address: u64, side: Option<Side>) -> Memory {
        let is_in_buffer = self.buffer_at(address).is_some_and(|(buffer, offset)| offset < buffer.bytes);
        let device = Memory::Device(DeviceAddress(address));
        match side {
            Some(Side::Host) => Memory::Host,
            _ if is_in_buffer => device,
            Some(Side::Device) => self.variable_at(address).unwrap_or(device),
            None => self.variable_at(address).unwrap_or(Memory::Host),
        }
    }
}

impl End {
    /// Where a row starts. Rows are counted through all slices, which have `height` each.
    fn row(&self, row: u64, height: u64) -> Memory {
        let [row_pitch, slice_pitch] = self.pitches.unwrap_or_default();
        let (slice, row) = (row / height.max(1), row % height.max(1));
        let step = slice.wrapping_mul(slice_pitch).wrapping_add(row.wrapping_mul(row_pitch));
        match &self.start {
            Memory::Device(address) => Memory::Device(DeviceAddress(address.0.wrapping_add(step))),
            Memory::Symbol(name, offset) => Memory::Symbol(name.clone(), Bytes(offset.0.wrapping_add(step))),
            Memory::Host | Memory::Constant | Memory::Other => self.start.clone(),
        }
    }
}
