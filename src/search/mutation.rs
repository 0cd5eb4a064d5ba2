//! From one input to another: a new pattern somewhere, or another figure in one that it has.

use super::edits::{Edit, Input, Pattern};
use super::subject::Subject;
use super::targets::{Elements, Target};
use crate::machine::{BANKS, LINE_BYTES, SECTOR_BYTES, WORD_BYTES};
use crate::units::LANES;
use rand::prelude::*;
use rand_chacha::ChaCha8Rng;

/// Beyond this many edits, the oldest of a few elements gives way.
const MOST_EDITS: usize = 12;
/// Strides in words that load one sector, bank or line each.
const STRIDES: [u64; 4] = [1, SECTOR_BYTES / WORD_BYTES, BANKS, LINE_BYTES / WORD_BYTES + 1];

pub struct Mutator<'a> {
    pub subject: &'a Subject<'a>,
    pub random: &'a mut ChaCha8Rng,
}

impl<'a> Mutator<'a> {
    /// A neighbour of an input. Some buffers only count together, so it may differ in several ways.
    pub fn mutate(&mut self, parent: &Input) -> Input {
        let mut edits = parent.0.clone();
        for _ in 0..self.pick(&[1, 1, 1, 2, 2, 3]) {
            let at = self.random.random_range(0..edits.len().max(1));
            match self.random.random_range(0..10) {
                0..4 if at < edits.len() => edits[at] = self.vary(edits[at]),
                4 if at < edits.len() => drop(edits.remove(at)),
                _ => add(&mut edits, self.edit()),
            }
        }
        Input(edits)
    }

    /// One input with another's edits of one target.
    pub fn cross(&mut self, parent: &Input, other: &Input) -> Input {
        let mut edits = parent.0.clone();
        let target = other.0.choose(self.random).map(|edit| edit.target);
        other.0.iter().filter(|edit| Some(edit.target) == target).for_each(|&edit| add(&mut edits, edit));
        Input(edits)
    }

    fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.random.random_range(0..choices.len())]
    }

    fn edit(&mut self) -> Edit {
        let index = self.random.random_range(0..self.subject.targets.len());
        let target = &self.subject.targets[index];
        Edit { target: index, elements: self.elements(target), pattern: self.pattern(target) }
    }

    fn elements(&mut self, target: &Target) -> Elements {
        let (whole, part) = (target.parts[0], self.pick(&target.parts));
        let within = |count: u64, random: &mut ChaCha8Rng| {
            let count = count.clamp(1, part.count);
            Elements {
                first: part.first + random.random_range(0..part.count / count) * count * part.period,
                count,
                ..part
            }
        };
        match self.random.random_range(0..10) {
            0..5 => whole,
            5..8 => part,
            8 => within(part.count >> self.random.random_range(1..4), self.random),
            _ => within(self.pick(&[1, 1, LANES]), self.random),
        }
    }

    fn pattern(&mut self, target: &Target) -> Pattern {
        let strides = if target.roles.is_index || target.roles.is_passed_on { 12 } else { 4 };
        match self.random.random_range(0..10 + strides) {
            0..4 => Pattern::Equal(self.bits(target)),
            4..7 => {
                let run = self.run();
                let rest = self.pick(&[run, run, LANES - 1]);
                Pattern::Alternating { bits: [self.bits(target), self.bits(target)], run, rest }
            }
            7 | 8 => {
                Pattern::Random { base: self.base(target), modulus: self.modulus(target), seed: self.random.random() }
            }
            9 if self.random.random() => Pattern::Sorted { is_descending: self.random.random() },
            9 => Pattern::Shuffled { seed: self.random.random() },
            _ => Pattern::Stride {
                base: self.base(target),
                step: self.step(),
                run: if self.random.random_ratio(1, 4) { self.run() } else { 1 },
                modulus: self.modulus(target),
                shift: self.shift(),
            },
        }
    }

    /// The same edit with one figure drawn anew.
    fn vary(&mut self, mut edit: Edit) -> Edit {
        let target = &self.subject.targets[edit.target];
        match (&mut edit.pattern, self.random.random_range(0..7)) {
            (_, 0) => edit.elements = self.elements(target),
            (Pattern::Equal(bits), _) => *bits = self.bits(target),
            (Pattern::Alternating { bits, .. }, which @ 1..5) => bits[which % 2] = self.bits(target),
            (Pattern::Alternating { run, .. }, 5) | (Pattern::Stride { run, .. }, 1) => *run = self.run(),
            (Pattern::Alternating { rest, .. }, _) => *rest = self.run(),
            (Pattern::Stride { base, .. } | Pattern::Random { base, .. }, 2) => *base = self.base(target),
            (Pattern::Stride { modulus, .. } | Pattern::Random { modulus, .. }, 3) => *modulus = self.modulus(target),
            (Pattern::Stride { shift, .. }, 4) => *shift = self.shift(),
            (Pattern::Stride { step, .. }, 5) => *step = self.step(),
            (Pattern::Stride { step, .. }, _) => *step = step.wrapping_mul(self.pick(&[2, 3, 4, 5, 17, 37, -1])),
            (Pattern::Random { seed, .. } | Pattern::Shuffled { seed }, _) => *seed = self.random.random(),
            (Pattern::Sorted { is_descending }, _) => *is_descending ^= true,
        }
        edit
    }

    fn power_of_two(&mut self, most: u32) -> i64 {
        1 << self.random.random_range(0..=most)
    }

    fn run(&mut self) -> u64 {
        if self.random.random() { self.pick(&[1, 1, 2, LANES]) } else { self.power_of_two(10) as u64 }
    }

    /// One of the launch's own integers or its neighbour, or else a small one.
    fn meaningful(&mut self) -> i64 {
        let own = self.subject.palette.integers.choose(self.random).copied().unwrap_or(0);
        own.wrapping_add(self.pick(&[0, 0, 1, -1]))
    }

    fn integer(&mut self, target: &Target) -> i64 {
        let (least, greatest) = target.range;
        let extreme = i64::MAX >> (64 - target.element.bits);
        match self.random.random_range(0..10) {
            0..4 => self.meaningful(),
            4 | 5 => self.random.random_range(-8..=8),
            6 => self.pick(&[0, 1, least, greatest, greatest]),
            7 => self.random.random_range(least..=greatest),
            8 => self.pick(&[extreme, !extreme, -1]),
            _ => self.modulus(target) - 1,
        }
    }

    fn bits(&mut self, target: &Target) -> u64 {
        if !target.is_float() || self.random.random_ratio(1, 3) {
            return target.bits_of(self.integer(target));
        }
        let own = self.subject.palette.floats.choose(self.random).copied().unwrap_or(1.0);
        let value = match self.random.random_range(0..4) {
            0 => self.pick(&[f64::NAN, f64::INFINITY, f64::NEG_INFINITY, 1e30, -1e30, 1e-30]),
            1 => self.random.random_range(-2.0..2.0),
            _ => own * self.pick(&[1.0, 1.01, 0.99, -1.0]),
        };
        if target.element.bits == 32 { (value as f32).to_bits().into() } else { value.to_bits() }
    }

    fn base(&mut self, target: &Target) -> i64 {
        match self.random.random_range(0..8) {
            0..5 => 0,
            // The last word of a sector or a line has its neighbour in the next.
            5 => self.power_of_two(5) - 1,
            6 => self.step().abs(),
            _ => self.integer(target),
        }
    }

    fn step(&mut self) -> i64 {
        match self.random.random_range(0..10) {
            0..3 => self.pick(&STRIDES) as i64,
            // Large powers of two load one slice or one bank.
            3..6 => 32 * self.power_of_two(5),
            6 | 7 => self.power_of_two(17),
            8 => self.meaningful().wrapping_mul(self.pick(&[1, 2, 3])).clamp(-(1 << 32), 1 << 32),
            _ => self.pick(&[-1, -1, 3, 37, 101]),
        }
    }

    fn shift(&mut self) -> i64 {
        self.pick(&[0, 0, 1, STRIDES[1], STRIDES[1], STRIDES[2]]) as i64
    }

    /// Where indices may end. A kernel may read on from an index, or scale it, so less is tried too.
    fn modulus(&mut self, target: &Target) -> i64 {
        let sizes = &self.subject.palette.sizes;
        let size = self.pick(&[sizes.last(), None, None]).or(sizes.choose(self.random)).copied().unwrap_or(2);
        let modulus = match self.random.random_range(0..10) {
            0..3 => size,
            3 | 4 => 1 << size.ilog2(),
            5 => size / self.power_of_two(6),
            6 => size - self.meaningful().saturating_abs().min(size),
            7 => self.meaningful().saturating_abs(),
            8 => target.range.1.saturating_add(1),
            _ => self.power_of_two(24),
        };
        modulus.clamp(2, 1 << 40)
    }
}

/// Adds an edit, and drops those of which it leaves nothing.
fn add(edits: &mut Vec<Edit>, edit: Edit) {
    let end = |own: Elements| own.first + (own.count - 1) * own.period;
    let (new, overwrites) = (edit.elements, edit.pattern.overwrites());
    let covers = |old: Elements| old == new || (new.period == 1 && new.first <= old.first && end(old) <= end(new));
    edits.retain(|old| !(overwrites && old.target == edit.target && covers(old.elements)));
    if let Some(smallest) = itertools::Itertools::position_min_by_key(edits.iter(), |own| own.elements.count)
        .filter(|_| edits.len() == MOST_EDITS)
    {
        edits.remove(smallest);
    }
    edits.push(edit);
}
