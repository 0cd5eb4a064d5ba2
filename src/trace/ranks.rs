//! The worst time for each rank of execution.
//!
//! Sort the times of one ipoint within one warp, slowest first, and keep for each rank the greatest
//! over all warps: `k` executions then took no warp longer than the first `k` of these. To keep the
//! size bounded, times share a bucket when they agree in their six leading bits, and each is
//! charged as the slowest of its bucket, at most 3% more.

use crate::units::Cycles;
use smallvec::SmallVec;

const SIGNIFICANT_BITS: u32 = 6;

/// The bucket of a time. Buckets ascend with time, and number fewer than 2,000.
#[inline]
pub(super) fn bucket(time: Cycles) -> u16 {
    let dropped = (u64::BITS - time.0.leading_zeros()).saturating_sub(SIGNIFICANT_BITS);
    ((dropped << (SIGNIFICANT_BITS - 1)) + (time.0 >> dropped) as u32) as u16
}

/// For each bucket, slowest first: its greatest time, and the most executions that one warp had in
/// it and in slower ones.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Ranks(SmallVec<[(Cycles, u64); 2]>);

impl Ranks {
    /// Notes that one warp had `rank` executions in the bucket of `time` or in slower ones.
    pub(super) fn record(&mut self, time: Cycles, rank: u64) {
        let own = bucket(time);
        match self.0.binary_search_by(|&(other, _)| own.cmp(&bucket(other))) {
            Ok(at) => self.0[at] = (self.0[at].0.max(time), self.0[at].1.max(rank)),
            Err(at) => self.0.insert(at, (time, rank)),
        }
    }

    pub(super) fn merge(&mut self, other: &Self) {
        other.0.iter().for_each(|&(time, rank)| self.record(time, rank));
    }

    /// Pairs of a time and the number of ranks that have it, slowest first.
    pub fn steps(&self) -> impl Iterator<Item = (Cycles, u64)> {
        let mut covered = 0;
        self.0.iter().filter_map(move |&(time, rank)| {
            let more = rank.checked_sub(covered).filter(|&more| more > 0)?;
            covered = rank;
            Some((time, more))
        })
    }

    /// The most executions that were timed in one warp.
    pub fn count(&self) -> u64 {
        self.0.iter().map(|&(_, rank)| rank).max().unwrap_or(0)
    }
}
