//! Maxima with their origin, and the spread of runs' maxima.

use crate::units::{Slot, Sm, id};
use std::cmp::Reverse;

id! {
    /// A trace, by its position among those that were read.
    SourceId
}

/// One warp of one trace.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Origin {
    /// The trace.
    pub source: SourceId,
    /// The SM.
    pub sm: Sm,
    /// The slot.
    pub slot: Slot,
}

/// The greatest value seen, and where. For a least value, `T` is a [`Reverse`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Extreme<T, O = Origin> {
    /// The value.
    pub value: T,
    /// The warp, or whatever else walks the graph, that showed it.
    pub origin: O,
}

impl<T: Ord + Copy, O: Ord + Copy> Extreme<T, O> {
    pub(super) fn beats(&self, other: &Self) -> bool {
        (self.value, Reverse(self.origin)) > (other.value, Reverse(other.origin))
    }

    pub(crate) fn merge(&mut self, other: Self) {
        if other.beats(self) {
            *self = other;
        }
    }

    pub(super) fn merge_into(self, slot: &mut Option<Self>) {
        slot.get_or_insert(self).merge(self);
    }
}

/// The maxima that single runs showed of one quantity.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Spread {
    /// The greatest of them.
    pub max: u64,
    /// How many distinct runs showed the quantity at all.
    pub runs: u64,
    sum: u128,
    squares: u128,
}

impl Spread {
    /// The spread of some runs' maxima.
    pub fn of(maxima: impl IntoIterator<Item = u64>) -> Self {
        maxima.into_iter().fold(Self::default(), |mut all, max| {
            all.merge(&Self { max, runs: 1, sum: max.into(), squares: u128::from(max).pow(2) });
            all
        })
    }

    pub(super) fn observe(&mut self, value: u64) {
        self.max = self.max.max(value);
    }

    /// Counts what has been observed so far, if anything, as one run.
    pub(super) fn seal(&mut self) {
        *self = Self::of(Some(self.max).filter(|&max| max > 0));
    }

    /// Keeps the maximum, and counts it as no run.
    pub(super) fn discount(&mut self) {
        *self = Self { max: self.max, ..Self::default() };
    }

    pub(crate) fn merge(&mut self, other: &Self) {
        self.observe(other.max);
        self.runs += other.runs;
        self.sum += other.sum;
        self.squares = self.squares.saturating_add(other.squares);
    }

    /// The sample standard deviation of the maxima. Zero for a single run.
    pub fn deviation(&self) -> f64 {
        let runs = u128::from(self.runs);
        match self.squares.checked_mul(runs).zip(self.sum.checked_pow(2)) {
            _ if runs < 2 => 0.0,
            Some((squares, square)) => (squares.saturating_sub(square) as f64 / (runs * (runs - 1)) as f64).sqrt(),
            // Too large to square. No sample deviates by more than its greatest value.
            None => self.max as f64,
        }
    }
}
