//! The contents of a GPU's memory, for an execution in which all values are known.

use super::addresses::window;
use super::arithmetic::integer;
use super::value::ones;
use crate::cfg::{Kind, Modifier, Operation, Space, Type};
use crate::units::DeviceAddress;
use rustc_hash::FxHashMap;
use std::cell::RefCell;
use std::ops::Range;
use std::sync::Arc;

const PAGE_BYTES: u64 = 4096;

/// Bytes by address. Those that were never written are 0. A clone shares the pages that it does not write.
#[derive(Clone, Debug, Default)]
pub struct Contents(FxHashMap<u64, Arc<[u8; PAGE_BYTES as usize]>>);

/// The parts of some consecutive bytes that lie in one page each: its number, and their places in it.
fn pages(address: DeviceAddress, bytes: usize) -> impl Iterator<Item = (u64, Range<usize>)> {
    let (mut at, mut left) = (address.0, bytes);
    std::iter::from_fn(move || {
        let (page, start) = (at / PAGE_BYTES, (at % PAGE_BYTES) as usize);
        let length = left.min(PAGE_BYTES as usize - start);
        (at, left) = (at.wrapping_add(length as u64), left - length);
        (length > 0).then_some((page, start..start + length))
    })
}

impl Contents {
    /// Writes bytes from an address on.
    pub fn write(&mut self, address: DeviceAddress, mut bytes: &[u8]) {
        for (number, part) in pages(address, bytes.len()) {
            let page = self.0.entry(number).or_insert_with(|| Arc::new([0; PAGE_BYTES as usize]));
            let (first, rest) = bytes.split_at(part.len());
            Arc::make_mut(page)[part].copy_from_slice(first);
            bytes = rest;
        }
    }

    /// Reads bytes from an address on.
    pub fn read(&self, address: DeviceAddress, mut bytes: &mut [u8]) {
        for (number, part) in pages(address, bytes.len()) {
            let (first, rest) = bytes.split_at_mut(part.len());
            match self.0.get(&number) {
                Some(page) => first.copy_from_slice(&page[part]),
                None => first.fill(0),
            }
            bytes = rest;
        }
    }

    /// The number in up to 8 bytes.
    pub fn number(&self, address: DeviceAddress, bytes: u64) -> u64 {
        let mut number = [0; 8];
        self.read(address, &mut number[..bytes as usize]);
        u64::from_le_bytes(number)
    }
}

/// The memory that one thread block sees.
#[derive(Clone, Copy)]
pub struct BlockMemory<'a> {
    pub global: &'a RefCell<Contents>,
    pub shared: &'a RefCell<Contents>,
}

impl BlockMemory<'_> {
    fn of(&self, space: Space) -> &RefCell<Contents> {
        if space == Space::Shared { self.shared } else { self.global }
    }

    pub fn load(&self, space: Space, address: u64, bytes: u64) -> u64 {
        self.of(space).borrow().number(DeviceAddress(window(space) + address), bytes)
    }

    pub fn store(&self, space: Space, address: u64, bytes: u64, number: u64) {
        self.of(space)
            .borrow_mut()
            .write(DeviceAddress(window(space) + address), &number.to_le_bytes()[..bytes as usize]);
    }
}

/// What an atomic leaves in memory that held `old`.
pub fn updated(operation: &Operation, element: Type, old: u64, operands: &[u64]) -> Option<u64> {
    use Modifier::{Add, And, Cas, Dec, Exch, Inc, Max, Min, Or, Xor};
    let operand = *operands.first()?;
    let order = |&number: &u64| integer(element, number);
    let kind = [Add, And, Cas, Dec, Exch, Inc, Max, Min, Or, Xor].into_iter().find(|&kind| operation.has(kind))?;
    Some(match (kind, element.kind, element.bits) {
        (Exch, ..) => operand,
        (Add, Kind::Float, 32) => (f32::from_bits(old as u32) + f32::from_bits(operand as u32)).to_bits().into(),
        (Add, Kind::Float, _) => (f64::from_bits(old) + f64::from_bits(operand)).to_bits(),
        (_, Kind::Float | Kind::Other, _) => return None,
        (Add, ..) => old.wrapping_add(operand) & ones(element.bits),
        (And, ..) => old & operand,
        (Or, ..) => old | operand,
        (Xor, ..) => old ^ operand,
        (Min, ..) => std::cmp::min_by_key(old, operand, order),
        (Max, ..) => std::cmp::max_by_key(old, operand, order),
        (Cas, ..) if old == operand => *operands.get(1)?,
        (Inc, ..) => {
            if old >= operand {
                0
            } else {
                old + 1
            }
        }
        (Dec, ..) => {
            if old == 0 || old > operand {
                operand
            } else {
                old - 1
            }
        }
        _ => old,
    })
}
