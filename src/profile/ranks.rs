//! The worst time for each rank of execution.
//!
//! Sort the times of one ipoint within one warp, slowest first, and keep for each rank the greatest
//! over all warps: `k` executions then took no warp longer than the first `k` of these. To keep the
//! size bounded, times share a bucket when they agree in their six leading bits, and each is
//! charged as the slowest of its bucket, at most 3% more.

use crate::units::Cycles;
use smallvec::SmallVec;

const SIGNIFICANT_BITS: u32 = 6;

/// The bucket of a time. Buckets ascend with time.
#[inline]
pub(super) fn bucket(time: Cycles) -> u16 {
    let dropped = (u64::BITS - time.0.leading_zeros()).saturating_sub(SIGNIFICANT_BITS);
    ((dropped << (SIGNIFICANT_BITS - 1)) + (time.0 >> dropped) as u32) as u16
}

/// For each bucket, slowest first: its greatest time, and the most executions that one warp had in
/// it and in slower ones.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Ranks(SmallVec<[(u16, Cycles, u64); 2]>);

impl Ranks {
    /// Adds a bucket that is faster than all so far, by its greatest time.
    pub(super) fn push(&mut self, time: Cycles, rank: u64) {
        self.0.push((bucket(time), time, rank));
    }

    pub(super) fn merge(&mut self, other: &Self) {
        let mut at = 0;
        for &(bucket, time, rank) in &other.0 {
            at += self.0[at..].iter().take_while(|own| own.0 > bucket).count();
            match self.0.get_mut(at) {
                Some(own) if own.0 == bucket => *own = (bucket, own.1.max(time), own.2.max(rank)),
                _ => self.0.insert(at, (bucket, time, rank)),
            }
            at += 1;
        }
    }

    /// Whether no execution was timed.
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Pairs of a time and the number of ranks that have it, slowest first.
    pub fn steps(&self) -> impl Iterator<Item = (Cycles, u64)> {
        let mut covered = 0;
        self.0.iter().filter_map(move |&(_, time, rank)| {
            let more = rank.checked_sub(covered).filter(|&more| more > 0)?;
            covered = rank;
            Some((time, more))
        })
    }

    /// The most executions that were timed in one warp.
    pub fn count(&self) -> u64 {
        self.0.iter().map(|&(.., rank)| rank).max().unwrap_or(0)
    }
}
