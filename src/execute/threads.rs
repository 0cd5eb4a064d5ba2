//! What a warp's threads know at their start: their indices and the launch's arguments.

use super::domain::Domain;
use super::state::{Mask, lanes};
use super::symbolic::LESS;
use super::value::{Extension, Value};
use super::{Dimensions, Field};
use crate::cfg::{Axis, Special};
use crate::units::{Bytes, LANES};

/// The most threads of a block, and the most blocks along one axis.
const BLOCK_THREADS: i128 = 1024;
const GRID_BLOCKS: i128 = i32::MAX as i128;

/// Where a warp is in its launch.
#[derive(Clone, Copy)]
pub struct Place {
    pub dimensions: Dimensions,
    pub block: [Value; 3],
    /// Its number in its thread block.
    pub warp: Value,
}

pub struct Threads {
    /// Unknown if the traces show no more of the launch than its number of warps.
    pub place: Option<Place>,
    /// Ascending by field.
    pub arguments: Vec<(Field, Value)>,
}

impl Threads {
    /// A thread's number in its block.
    fn number(domain: &mut Domain, place: &Place, lane: usize) -> Value {
        let first = domain.scale(place.warp, LANES);
        domain.add(first, Value::known(lane as u64, 32))
    }

    /// The lanes that have a thread.
    pub fn mask(&self, domain: &mut Domain) -> Mask {
        let Some(place) = &self.place else { return Mask::MAX };
        let threads = Value::known(place.dimensions.threads_in_a_block(), 32);
        let has_thread = |&lane: &usize| {
            let number = Self::number(domain, place, lane);
            domain.compare(LESS, false, number, threads) == Some(true)
        };
        lanes(Mask::MAX).filter(has_thread).map(|lane| 1 << lane).sum()
    }

    pub fn special(&self, domain: &mut Domain, special: Special, lane: usize) -> Value {
        let value = match (special, &self.place) {
            (Special::Lane, _) => Value::known(lane as u64, 32),
            (Special::BlockSize(axis), Some(place)) => Value::known(place.dimensions.block[axis as usize].into(), 32),
            (Special::GridSize(axis), Some(place)) => Value::known(place.dimensions.grid[axis as usize].into(), 32),
            (Special::BlockIndex(axis), Some(place)) => place.block[axis as usize],
            (Special::ThreadIndex(axis), Some(place)) => Self::index(domain, place, axis, lane),
            (Special::BlockSize(_), None) => Value::between(1, BLOCK_THREADS, 32),
            (Special::GridSize(_), None) => Value::between(1, GRID_BLOCKS, 32),
            (Special::BlockIndex(_), None) => Value::between(0, GRID_BLOCKS - 1, 32),
            (Special::ThreadIndex(_), None) => Value::between(0, BLOCK_THREADS - 1, 32),
        };
        Value { extension: Extension::Zero, ..value }
    }

    /// Threads are numbered along x, then y, then z.
    fn index(domain: &mut Domain, place: &Place, axis: Axis, lane: usize) -> Value {
        let (earlier, rest) = place.dimensions.block.split_at(axis as usize);
        let number = Self::number(domain, place, lane);
        let (steps, _) = domain.divide(number, false, earlier.iter().copied().map(i64::from).product());
        let is_last = rest[1..].iter().all(|&size| size == 1);
        if is_last { steps } else { domain.divide(steps, false, rest[0].into()).1 }
    }

    /// What a load from the kernel's parameters gives.
    pub fn argument(&self, wanted: Field) -> Value {
        if let Ok(at) = self.arguments.binary_search_by_key(&wanted, |&(field, _)| field) {
            return self.arguments[at].1;
        }
        let byte = |offset: u64| {
            self.arguments.iter().find_map(|&(Field { index, offset: Bytes(start), bytes }, value)| {
                let within = offset.checked_sub(start).filter(|&within| index == wanted.index && within < bytes.0)?;
                Some(value.constant()? >> (8 * within) & 0xff)
            })
        };
        let bytes = (0..wanted.bytes.0).map(|at| Some(byte(wanted.offset.0 + at)? << (8 * at)));
        bytes.sum::<Option<u64>>().map_or(Value::unknown(wanted.bits()), |number| Value::known(number, wanted.bits()))
    }
}
