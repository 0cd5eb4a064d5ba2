//! The contents of a GPU's memory, for an execution in which all values are known.

use super::registers::Lanes;
use crate::cfg::{Kind, Modifier, Operation, Type};
use crate::execute::arithmetic::integer;
use crate::execute::state::{Mask, lanes};
use crate::execute::value::ones;
use crate::units::DeviceAddress;
use rustc_hash::FxHashMap;
use std::ops::Range;
use std::sync::Arc;

const PAGE_BYTES: u64 = 4096;
static ZERO_PAGE: [u8; PAGE_BYTES as usize] = [0; PAGE_BYTES as usize];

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
            let (first, rest) = bytes.split_at(part.len());
            self.page_mut(number)[part].copy_from_slice(first);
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

    /// The eight bytes from each lane's address on. Neighbouring lanes mostly go to one page, which is looked up once.
    pub(super) fn gather(&self, addresses: &Lanes, mask: Mask, numbers: &mut Lanes) {
        let (mut number, mut page) = (u64::MAX, &[][..]);
        for lane in lanes(mask) {
            let address = addresses[lane];
            if address / PAGE_BYTES != number {
                number = address / PAGE_BYTES;
                page = self.0.get(&number).map_or(&ZERO_PAGE, |page| &**page);
            }
            numbers[lane] = match page[(address % PAGE_BYTES) as usize..].first_chunk() {
                Some(&bytes) => u64::from_le_bytes(bytes),
                None => self.number(DeviceAddress(address), 8),
            };
        }
    }

    /// Writes the lowest `bytes` of each lane's number, one lane after another.
    pub(super) fn scatter(&mut self, addresses: &Lanes, mask: Mask, numbers: &Lanes, bytes: usize) {
        let mut left = lanes(mask).peekable();
        while let Some(&first) = left.peek() {
            let number = addresses[first] / PAGE_BYTES;
            let page = self.page_mut(number);
            let start = |lane: usize| addresses[lane].wrapping_sub(number * PAGE_BYTES);
            let fits = |&lane: &usize| start(lane) <= PAGE_BYTES - bytes as u64;
            while let Some(lane) = left.next_if(fits) {
                let (place, number) = (&mut page[start(lane) as usize..], numbers[lane].to_le_bytes());
                match bytes {
                    // A length that the compiler knows takes one instruction.
                    4 => place[..4].copy_from_slice(&number[..4]),
                    _ => place[..bytes].copy_from_slice(&number[..bytes]),
                }
            }
            if let Some(lane) = left.next_if_eq(&first) {
                self.write(DeviceAddress(addresses[lane]), &numbers[lane].to_le_bytes()[..bytes]);
            }
        }
    }

    fn page_mut(&mut self, number: u64) -> &mut [u8; PAGE_BYTES as usize] {
        Arc::make_mut(self.0.entry(number).or_insert_with(|| Arc::new(ZERO_PAGE)))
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
