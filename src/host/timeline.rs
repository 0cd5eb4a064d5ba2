//! How the threads of one run lie in time. All processes of a run read one monotonic clock.

use super::Nanos;
use itertools::Itertools;
use std::ops::Range;

/// Intervals of the clock, which may overlap.
#[derive(Default)]
struct Intervals(Vec<Range<u64>>);

impl Intervals {
    /// An interval that continues the last one extends it, so that a thread needs only a few.
    fn add(&mut self, interval: Range<u64>) {
        match self.0.last_mut() {
            Some(last) if last.end == interval.start => last.end = interval.end,
            _ => self.0.push(interval),
        }
    }

    /// The time from the earliest start to the latest end.
    fn span(&self) -> u64 {
        let first = self.0.iter().map(|interval| interval.start).min().unwrap_or(0);
        let last = self.0.iter().map(|interval| interval.end).max().unwrap_or(0);
        last - first
    }

    /// The time that lies in at least one interval.
    fn covered(&self) -> u64 {
        let mut covered = 0;
        let mut reached = 0;
        for interval in self.0.iter().sorted_by_key(|interval| interval.start) {
            covered += interval.end.saturating_sub(interval.start.max(reached));
            reached = reached.max(interval.end);
        }
        covered
    }

    /// By how much the sum of the lengths exceeds the time covered.
    fn overlap(&self) -> u64 {
        let lengths = self.0.iter().map(|interval| interval.end - interval.start);
        lengths.fold(0, u64::saturating_add) - self.covered()
    }
}

/// When the threads of one run were between markers.
#[derive(Default)]
pub struct Timeline {
    /// Each thread's time from its first marker to its last.
    walks: Intervals,
    /// The same without the time in which a thread wrote out its buffer.
    segments: Intervals,
    /// The same without kernel regions too.
    outside_regions: Intervals,
}

/// One run's times, over some kind of segments.
#[derive(Clone, Copy, Debug)]
pub struct Elapsed {
    /// The gaps, and the time in which at least one thread was in such a segment.
    pub end_to_end: Nanos,
    /// What a sum of these segments counts more than once, since threads were in them at once.
    pub overlap: Nanos,
}

impl Timeline {
    /// Adds a thread's time from its first marker to its last.
    pub fn add_walk(&mut self, interval: Range<u64>) {
        self.walks.add(interval);
    }

    /// Adds one passage through a segment.
    pub fn add_segment(&mut self, interval: Range<u64>, is_in_region: bool) {
        if !is_in_region {
            self.outside_regions.add(interval.clone());
        }
        self.segments.add(interval);
    }

    /// The time between the run's first marker and its last in which no thread was between two of its own.
    pub fn gaps(&self) -> Nanos {
        Nanos(self.walks.span() - self.walks.covered())
    }

    pub fn with_regions(&self) -> Elapsed {
        self.elapsed(&self.segments)
    }

    pub fn without_regions(&self) -> Elapsed {
        self.elapsed(&self.outside_regions)
    }

    /// Segments lie within walks, so the sum is at most the walks' span.
    fn elapsed(&self, segments: &Intervals) -> Elapsed {
        Elapsed { end_to_end: Nanos(self.gaps().0 + segments.covered()), overlap: Nanos(segments.overlap()) }
    }
}
