//! A column of numbers as planes of bytes: the lowest byte of each, then the next of each, for as many as any needs.
//!
//! Unlike numbers of varying length, these are read with vector instructions, and a plane of zeros packs to nothing.

use serde::{Deserialize, Serialize};

#[derive(Default, Serialize, Deserialize)]
pub struct Planes(#[serde(with = "serde_bytes")] Vec<u8>);

impl Planes {
    pub fn new(numbers: impl Iterator<Item = u64> + Clone) -> Self {
        let bits = u64::BITS - numbers.clone().fold(0, |all, own| all | own).leading_zeros();
        let plane = |byte: u32| numbers.clone().map(move |own| (own >> (8 * byte)) as u8);
        Self((0..bits.div_ceil(8)).flat_map(plane).collect())
    }

    /// The numbers, unless these are not the planes of `count` of them that each fit into `T`.
    pub fn numbers<T>(&self, count: usize) -> Option<Vec<T>>
    where
        T: Copy + From<u8> + std::ops::Shl<usize, Output = T> + std::ops::BitOrAssign,
    {
        (self.0.len().is_multiple_of(count) && self.0.len() <= count * size_of::<T>()).then_some(())?;
        let mut planes = self.0.chunks(count.max(1));
        let Some(lowest) = planes.next() else { return Some(vec![T::from(0); count]) };
        let mut numbers: Vec<T> = lowest.iter().map(|&byte| T::from(byte)).collect();
        for (plane, bytes) in planes.zip(1..) {
            numbers.iter_mut().zip(plane).for_each(|(own, &byte)| *own |= T::from(byte) << (8 * bytes));
        }
        Some(numbers)
    }
}
