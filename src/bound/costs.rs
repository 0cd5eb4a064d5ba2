//! What each block costs, as a function of how often a warp runs it.
//!
//! The first executions cost what the traces' ranks say, slowest first; executions beyond any that
//! were seen cost more than the last of those. The ILP gets the lowest straight line that lies
//! above this function and meets it at the block's greatest count: a price for each execution,
//! and a sum that is paid once.

use super::code::Code;
use super::counts::Counts;
use super::prices::{PIPELINE_REFILL, Price, Prices};
use super::stalls::unpaid;
use crate::analysis::IpointId;
use crate::cfg::BlockId;
use crate::profile::{IpointTimes, Ranks, Timings};
use smallvec::{SmallVec, smallvec};

/// A block is rare if a smaller share than this of the warps, or of its loop's iterations, ran it.
const RARE: f64 = 0.5;

/// A cost of `each × count + once`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Line {
    pub each: u128,
    pub once: u128,
}

/// Pairs of a price and how many executions in a row have it.
type Schedule = SmallVec<[(u64, u64); 8]>;

impl Line {
    /// The line for up to `count` executions. The schedule's last price goes on for ever.
    fn above(schedule: &[(u64, u64)], count: u64) -> Self {
        let mut left = count;
        let clip = |(index, &(price, length)): (usize, &(u64, u64))| {
            let length = if index + 1 == schedule.len() { left } else { length.min(left) };
            left -= length;
            (u128::from(price), u128::from(length))
        };
        let used: SmallVec<[_; 8]> = schedule.iter().enumerate().map(clip).filter(|&(_, length)| length > 0).collect();
        // Going back from the last execution, the line must fall no faster than the function.
        let (mut cost, mut length, mut each) = (0, 0, None::<u128>);
        for (price, more) in used.into_iter().rev() {
            (cost, length) = (cost + price * more, length + more);
            each = Some(each.map_or(cost / length, |each| each.min(cost / length)));
        }
        let each = each.unwrap_or(0);
        Self { each, once: cost - each * length }
    }

    fn plus(self, other: Self) -> Self {
        Self { each: self.each.saturating_add(other.each), once: self.once.saturating_add(other.once) }
    }

    pub fn at(self, count: u64) -> u128 {
        self.each.saturating_mul(count.into()).saturating_add(self.once)
    }
}

/// How a wait at a barrier inside a loop is paid for. Both ways are safe.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Waits {
    /// As it was seen, on top of the slow path that other warps took meanwhile.
    AsSeen,
    /// Not at all, since the path stands for the slowest warp of each phase. That may be another
    /// warp each time, so every execution between such barriers costs the worst time.
    ByPhase,
}

/// Which blocks cost anything.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Charged {
    All,
    /// Those in which data has a say, as an addition to a recorded launch. That launch may have
    /// met none of their costs, so each execution also pays for all that it can stall.
    ByData,
}

/// Prices blocks for one launch shape.
pub struct Costs<'a> {
    pub code: &'a Code<'a>,
    pub shape: &'a Timings,
    pub pooled: &'a Timings,
    pub prices: &'a Prices,
    pub waits: Waits,
    pub charged: Charged,
}

impl Costs<'_> {
    /// What this shape showed of an ipoint or, if nothing, what all shapes did.
    pub fn times(&self, ipoint: IpointId) -> Option<&IpointTimes> {
        self.shape.ipoints.get(&ipoint).or(self.pooled.ipoints.get(&ipoint))
    }

    fn executions(&self, block: BlockId) -> u64 {
        self.times(self.code.structure.ipg.of_block[block].start).map_or(0, |times| times.executions)
    }

    pub fn line(&self, block: BlockId, counts: &Counts) -> Line {
        if self.charged == Charged::ByData && !self.code.is_by_data(block) {
            return Line::default();
        }
        let count = counts.blocks[block];
        let line = |ipoint| {
            let price = &self.prices.ipoints[&ipoint];
            let mut schedule = self.schedule(ipoint, price, count);
            let least = price.untimed.unwrap_or(0);
            let more = if self.charged == Charged::ByData { price.outstanding } else { 0 };
            schedule.iter_mut().for_each(|(time, _)| *time = least.max(*time).saturating_add(more));
            // Results that are outstanding together stall the warp once.
            let stalls = price
                .waiters
                .iter()
                .map(|waiters| unpaid(block, waiters, |block| counts.blocks[block], |block| self.executions(block)));
            // A block that has only ended warps has not been seen to hand on to another.
            let own = &self.code.structure.program.blocks[block];
            let refill = if own.exits && !own.successors.is_empty() { PIPELINE_REFILL } else { 0 };
            Line::above(&schedule, count).plus(Line { each: refill.into(), once: stalls.max().unwrap_or(0) })
        };
        self.code.structure.ipg.of_block[block].iter().map(line).fold(Line::default(), Line::plus)
    }

    fn schedule(&self, ipoint: IpointId, price: &Price, count: u64) -> Schedule {
        let Some(times) = self.times(ipoint).filter(|times| !times.ranks.is_empty()) else {
            return smallvec![(price.whole, 1)];
        };
        let block = self.code.structure.ipg.ipoints[ipoint].block;
        let in_phases = count > 1 && self.code.is_in_phases(block);
        let waits_count = in_phases && self.waits == Waits::AsSeen;
        let ranks =
            if waits_count || times.ranks_without_waits.is_empty() { &times.ranks } else { &times.ranks_without_waits };
        let share = self.share(block);
        let raised = |time: u64| self.with_all_warps(ipoint, times, share, time);
        let mut schedule: Schedule = ranks.steps().map(|(time, length)| (raised(time.0), length)).collect();
        match in_phases && self.waits == Waits::ByPhase {
            true => schedule.truncate(1),
            false => schedule.push((raised(further_price(ranks, share < RARE)), 1)),
        }
        schedule
    }

    /// A block that only some warps ran was never seen while all of them compete for it. Data can
    /// also send more lanes there; parameters only send more warps.
    fn with_all_warps(&self, ipoint: IpointId, times: &IpointTimes, share: f64, time: u64) -> u64 {
        let (block, contended) =
            (self.code.structure.ipg.ipoints[ipoint].block, self.prices.ipoints[&ipoint].contended);
        let by_data = self.code.data_dependent.contains(&block);
        let is_steady = match self.code.tally {
            Some(_) => self.code.scope.is_as_recorded,
            None => times.warps_in_a_launch.saturating_mul(self.shape.distinct_launches) == times.warps,
        };
        match by_data || !is_steady {
            true if by_data && share < RARE => time.max(contended),
            true => time.max(contended.min((time as f64 / share).ceil() as u64)),
            false => time,
        }
    }

    /// Whether that raises a block above the worst time seen.
    pub fn is_crowded(&self, block: BlockId) -> bool {
        let mut seen =
            self.code.structure.ipg.of_block[block].iter().filter_map(|ipoint| Some((ipoint, self.times(ipoint)?)));
        seen.any(|(ipoint, times)| {
            times.slowest.max > 0
                && self.with_all_warps(ipoint, times, self.share(block), times.slowest.max) > times.slowest.max
        })
    }

    /// The share of the warps, or of its loop's iterations, that ran a block: whichever is less.
    fn share(&self, block: BlockId) -> f64 {
        let structure = self.code.structure;
        let own = |block: BlockId| {
            self.shape
                .ipoints
                .get(&structure.ipg.of_block[block].start)
                .map_or((0, 0), |times| (times.warps, times.count))
        };
        let iterations = structure.loops.innermost(block).map_or(0, |id| own(structure.loops.all[id].header).1);
        let (warps, count) = own(block);
        (warps as f64 / self.shape.distinct_warps.max(1) as f64).min(count as f64 / iterations.max(1) as f64)
    }
}

/// The price of an execution beyond any that were seen: the mean of the ranks. The few executions
/// of a rare block say less, so there it is at least the worst time that one warp met twice.
fn further_price(ranks: &Ranks, is_rare: bool) -> u64 {
    let total: u128 = ranks.steps().map(|(time, length)| time.wide() * u128::from(length)).sum();
    let second = ranks.steps().flat_map(|(time, length)| std::iter::repeat_n(time.0, length.min(2) as usize)).nth(1);
    second.filter(|_| is_rare).unwrap_or(0).max(total.div_ceil(ranks.count().max(1).into()) as u64)
}
