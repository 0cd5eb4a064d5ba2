//! An input, as a few patterns that are laid over the application's own data.

use super::subject::Subject;
use super::targets::{Elements, Target};
use crate::execute::Contents;
use crate::units::DeviceAddress;
use itertools::Itertools;
use rand::prelude::*;
use rand_chacha::ChaCha8Rng;

/// Values for a row of elements. Neighbouring elements mostly belong to neighbouring lanes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Pattern {
    /// The same bits in all.
    Equal(u64),
    /// `run` elements with the first bits, then `rest` with the second, and so on.
    Alternating { bits: [u64; 2], run: u64, rest: u64 },
    /// From `base`, by `step` after each `run` elements, modulo `modulus`, and by `shift` more at each wrap.
    Stride { base: i64, step: i64, run: u64, modulus: i64, shift: i64 },
    /// From `base` to below `base + modulus`.
    Random { base: i64, modulus: i64, seed: u64 },
    /// The values that are there, in order.
    Sorted { is_descending: bool },
    /// The same in a random order.
    Shuffled { seed: u64 },
}

/// One pattern in one place.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Edit {
    /// The place of its target among the subject's.
    pub target: usize,
    pub elements: Elements,
    pub pattern: Pattern,
}

/// Edits that are made in turn. Without any, it is the application's own data.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Input(pub(super) Vec<Edit>);

impl Input {
    pub(super) fn apply(&self, subject: &Subject<'_>) -> Contents {
        let mut contents = subject.captured.clone();
        for &Edit { target, elements: Elements { first, count, period }, pattern } in &self.0 {
            let target = &subject.targets[target];
            let size = target.element.bytes() as usize;
            let start = DeviceAddress(subject.areas[target.area].extent.start + first * size as u64);
            let mut bytes = vec![0; ((count - 1) * period + 1) as usize * size];
            contents.read(start, &mut bytes);
            let old = bytes
                .chunks(size)
                .step_by(period as usize)
                .map(|own| own.iter().rfold(0, |all, &byte| all << 8 | u64::from(byte)));
            let values = pattern.values(target, count, old);
            for (element, bits) in bytes.chunks_mut(size).step_by(period as usize).zip(values) {
                element.copy_from_slice(&bits.to_le_bytes()[..size]);
            }
            contents.write(start, &bytes);
        }
        contents
    }

    /// How many elements it writes.
    pub(super) fn size(&self) -> u64 {
        self.0.iter().map(|edit| edit.elements.count).sum()
    }
}

impl Pattern {
    /// The bits of `count` elements that held `old`.
    fn values(self, target: &Target, count: u64, old: impl Iterator<Item = u64>) -> Vec<u64> {
        match self {
            Self::Equal(bits) => vec![bits; count as usize],
            Self::Alternating { bits, run, rest } => {
                (0..count).map(|at| bits[usize::from(at % (run + rest) >= run)]).collect()
            }
            Self::Stride { base, step, run, modulus, shift } => {
                let value = |at: u64| {
                    let travelled = ((at / run) as i64).wrapping_mul(step);
                    base.wrapping_add(
                        travelled.wrapping_add((travelled / modulus).wrapping_mul(shift)).rem_euclid(modulus),
                    )
                };
                (0..count).map(|at| target.bits_of(value(at))).collect()
            }
            Self::Random { base, modulus, seed } => {
                let mut random = ChaCha8Rng::seed_from_u64(seed);
                (0..count).map(|_| target.bits_of(base.wrapping_add(random.random_range(0..modulus)))).collect()
            }
            Self::Sorted { is_descending } => {
                let order = |a: &u64, b: &u64| target.value_of(*a).total_cmp(&target.value_of(*b));
                old.sorted_by(|a, b| if is_descending { order(b, a) } else { order(a, b) }).collect()
            }
            Self::Shuffled { seed } => {
                let mut values = old.collect_vec();
                values.shuffle(&mut ChaCha8Rng::seed_from_u64(seed));
                values
            }
        }
    }

    /// Whether it leaves nothing of what was there.
    pub(super) fn overwrites(self) -> bool {
        !matches!(self, Self::Sorted { .. } | Self::Shuffled { .. })
    }
}
