//! The shape of one cache.

use super::options::number;
use super::{Options, SECTOR_BYTES};
use crate::units::Bytes;
use itertools::Itertools;

/// A set-associative cache.
#[derive(Clone, Copy, Debug)]
pub struct Cache {
    /// Its sets.
    pub sets: u64,
    /// The lines of one set.
    pub ways: u64,
    /// The size of a line.
    pub line: Bytes,
    /// Whether consecutive lines go to consecutive sets, with no hash.
    pub is_linear: bool,
    /// Whether a miss fetches one sector, and not the whole line.
    pub is_sectored: bool,
    /// Whether a store leaves the line in it, and fetches nothing.
    pub absorbs_stores: bool,
    /// How many misses it can wait for at once.
    pub misses_in_flight: u64,
    /// How many requests can wait for one miss. A further one stops the cache until that is served.
    pub merges: u64,
}

impl Cache {
    /// The cache that an option describes, such as `S:4:128:64,L:T:m:L:L,A:256:32,16`, unless it is `none`.
    pub(super) fn new(options: &Options, name: &str) -> Option<Self> {
        options.parsed(name, |text| if text == "none" { Some(None) } else { Self::parse(text).map(Some) })?
    }

    fn parse(text: &str) -> Option<Self> {
        let (shape, policy, misses) = text.split(',').next_tuple()?;
        let numbers = |group: &str| group.split(':').filter_map(number).map(|own| own.max(1)).collect_vec();
        let (sets, line, ways) = numbers(shape).into_iter().next_tuple()?;
        let (misses_in_flight, merges) = numbers(misses).into_iter().next_tuple()?;
        let (_, on_hit, _, on_miss) = policy.split(':').next_tuple()?;
        Some(Self {
            sets,
            ways,
            line: Bytes(line),
            is_linear: policy.split(':').nth(4).is_none_or(|index| index == "L"),
            is_sectored: shape.starts_with('S'),
            absorbs_stores: matches!(on_hit, "T" | "B") && on_miss == "L",
            misses_in_flight,
            merges,
        })
    }

    /// How many sectors one miss fetches.
    pub fn sectors_of_a_miss(&self) -> u64 {
        if self.is_sectored { 1 } else { self.line.0.div_ceil(SECTOR_BYTES) }
    }

    /// The most lines that some consecutive bytes put into one set.
    ///
    /// Every index function, hashed or not, gives each set one line of an aligned window that is as
    /// large as one way. The bytes start anywhere in such a window.
    pub fn ways_for(&self, bytes: Bytes) -> u64 {
        let lines = bytes.0.div_ceil(self.line.0);
        match self.is_linear {
            _ if lines == 0 => 0,
            true => lines.saturating_add(1).div_ceil(self.sets),
            false => lines.div_ceil(self.sets).saturating_add(1),
        }
    }

    /// The set of a line, by its number. A hash is taken to do no worse than none, which gives the set if
    /// `is_upper`, and no better than one of all the number's digits.
    pub fn set_of(&self, line: u64, is_upper: bool) -> u64 {
        let digits = std::iter::successors(Some(line), |rest| Some(rest / self.sets.max(2)).filter(|&rest| rest > 0));
        (if self.is_linear || is_upper { line } else { digits.fold(0, u64::wrapping_add) }) % self.sets
    }

    /// How many lines it has.
    pub fn lines(&self) -> u64 {
        self.sets.saturating_mul(self.ways)
    }

    /// How much it holds.
    pub fn capacity(&self) -> Bytes {
        Bytes(self.lines().saturating_mul(self.line.0))
    }
}
