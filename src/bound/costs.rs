//! What each block costs on the slowest warp's path, as a function of how often that runs it.
//!
//! There is one rule. The machine gives each instruction an upper cost, and a measurement replaces that
//! only where data cannot change it, or a flow fact says so. The ILP gets a straight line for each block:
//! a price for each execution, and a sum that is paid once.

use super::accesses::{Access, Standing};
use super::caches::Caches;
use super::disturbance::Disturbance;
use super::schedule::Scheduler;
use super::stalls::Stalls;
use super::workload::Workload;
use crate::analysis::IpointId;
use crate::cfg::BlockId;
use crate::profile::IpointTimes;
use smallvec::SmallVec;

/// A cost of `each × count + once`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Line {
    pub each: u128,
    pub once: u128,
}

/// Pairs of a price and how many executions in a row have it.
type Schedule = SmallVec<[(u64, u64); 8]>;

impl Line {
    /// The lowest line that lies above a schedule and meets it at `count` executions. The schedule's last
    /// price goes on for ever.
    pub fn above(schedule: &[(u64, u64)], count: u64) -> Self {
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

    pub fn plus(self, other: Self) -> Self {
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

/// What a bound takes from the runs. Each choice is safe where it applies, and the lowest result is used.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Measured {
    /// The time of the whole launch. What data has a say in is added to it.
    Launch,
    /// The times of the blocks that ran. What data can add to those is added.
    Blocks(Waits),
    /// Nothing but the launch's head and occupancy.
    Nothing,
}

/// Prices the blocks of the launches of one shape.
pub struct Costs<'a> {
    pub workload: Workload<'a>,
    scheduler: Scheduler<'a>,
    measured: Measured,
    pub disturbance: Disturbance,
}

impl<'a> Costs<'a> {
    pub fn new(workload: Workload<'a>, caches: &'a Caches, measured: Measured) -> Self {
        let scheduler = Scheduler { setting: workload.setting, caches };
        Self { workload, scheduler, measured, disturbance: Disturbance::new(workload, caches) }
    }

    /// What the runs showed of an ipoint, if that is used.
    pub fn times(&self, ipoint: IpointId) -> Option<&'a IpointTimes> {
        let times = self.workload.setting.timings.ipoints.get(&ipoint);
        times.filter(|times| matches!(self.measured, Measured::Blocks(_)) && !times.ranks.is_empty())
    }

    /// What a block costs, and what each of its edges adds to that.
    pub fn lines(&self, block: BlockId) -> (Line, Vec<(BlockId, Line)>) {
        let code = self.workload.setting.code;
        let (ipoints, count) = (code.structure.ipg.of_block[block], self.workload.counts.blocks[block]);
        let stalls = Stalls { costs: self, scheduler: self.scheduler };
        let (mut own, mut edges) = (Line::default(), Vec::new());
        for ipoint in ipoints.iter() {
            own = own.plus(self.misses(ipoint, count));
            match (self.measured, self.times(ipoint)) {
                (Measured::Blocks(waits), Some(times)) => own = own.plus(self.as_measured(block, times, waits)),
                _ if self.is_modelled(block, ipoint) => own.each += u128::from(self.scheduler.with_hits(ipoint)),
                _ => {}
            }
            let has_edges = ipoint == ipoints.last()
                && code.structure.last_instruction(ipoint).callee.is_none()
                && !code.structure.program.blocks[block].exits;
            match self.times(ipoint) {
                Some(_) if has_edges => {
                    edges.extend(code.successors(block).map(|to| (to, stalls.after(ipoint, Some(to)))))
                }
                Some(_) => own = own.plus(stalls.after(ipoint, None)),
                None => {}
            }
        }
        // A warp that splits takes several edges, and waits for a result once.
        let common = edges.iter().map(|(_, line)| line.each).min().unwrap_or(0);
        edges.iter_mut().for_each(|(_, line)| line.each -= common);
        (own.plus(Line { each: common, once: 0 }), edges)
    }

    /// Whether no measured time stands for an ipoint.
    fn is_modelled(&self, block: BlockId, ipoint: IpointId) -> bool {
        match self.measured {
            // The recorded warp may have spent nothing there, and another may have to.
            Measured::Launch => self.workload.setting.code.data_dependent.contains(&block),
            _ => self.times(ipoint).is_none(),
        }
    }

    /// What misses add to an ipoint. A measured time holds at least the hits.
    pub fn misses(&self, ipoint: IpointId, count: u64) -> Line {
        let setting = self.workload.setting;
        let of = |may_miss: fn(&Access) -> bool| self.scheduler.misses(ipoint, count, may_miss);
        if self.is_modelled(setting.code.structure.ipg.ipoints[ipoint].block, ipoint) {
            return of(|_| true);
        }
        let untimed = of(|access| access.standing == Standing::Untimed);
        if self.disturbance.lost_sectors == 0.0 {
            return untimed;
        }
        let all = of(|access| access.standing != Standing::Vouched);
        // A sector that is lost is fetched again from as far away as any of these loads can go.
        let once = (self.disturbance.lost_sectors * self.scheduler.longest_miss(ipoint).max(1) as f64) as u128;
        std::cmp::min_by_key(all, untimed.plus(Line { each: 0, once }), |line| line.at(count))
    }

    /// The k-th execution costs the k-th rank, slowest first, and executions beyond any that were seen
    /// cost the mean of the ranks.
    fn as_measured(&self, block: BlockId, times: &IpointTimes, waits: Waits) -> Line {
        let count = self.workload.counts.blocks[block];
        let in_phases = count > 1 && self.workload.setting.code.is_in_phases(block);
        let has_waits = (in_phases && waits == Waits::AsSeen) || times.ranks_without_waits.is_empty();
        let ranks = if has_waits { &times.ranks } else { &times.ranks_without_waits };
        let mut schedule: Schedule = ranks.steps().map(|(time, length)| (time.0, length)).collect();
        let total: u128 = ranks.steps().map(|(time, length)| time.wide() * u128::from(length)).sum();
        match in_phases && waits == Waits::ByPhase {
            true => schedule.truncate(1),
            false => schedule.push((total.div_ceil(ranks.count().max(1).into()) as u64, 1)),
        }
        Line::above(&schedule, count)
    }
}
