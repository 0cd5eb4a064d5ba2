//! The contents of a GPU's memory, for an execution in which all values are known.

use super::addresses::window;
use super::arithmetic::integer;
use super::value::ones;
use crate::cfg::{Kind, Modifier, Operation, Space, Type};
use crate::units::DeviceAddress;
use rustc_hash::FxHashMap;
use std::cell::RefCell;

const PAGE_BYTES: u64 = 4096;

/// Bytes by address. Those that were never written are 0.
#[derive(Clone, Debug, Default)]
pub struct Contents(FxHashMap<u64, Box<[u8; PAGE_BYTES as usize]>>);

impl Contents {
    /// Writes bytes from an address on.
    pub fn write(&mut self, address: DeviceAddress, bytes: &[u8]) {
        for (offset, &byte) in (0..).zip(bytes) {
            let at = address.0.wrapping_add(offset);
            self.0.entry(at / PAGE_BYTES).or_insert_with(|| Box::new([0; PAGE_BYTES as usize]))
                [(at % PAGE_BYTES) as usize] = byte;
        }
    }

    /// The byte at an address.
    pub fn byte(&self, address: DeviceAddress) -> u8 {
        self.0.get(&(address.0 / PAGE_BYTES)).map_or(0, |page| page[(address.0 % PAGE_BYTES) as usize])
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
        let contents = self.of(space).borrow();
        (0..bytes).map(|at| u64::from(contents.byte(DeviceAddress(window(space) + address + at))) << (8 * at)).sum()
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
