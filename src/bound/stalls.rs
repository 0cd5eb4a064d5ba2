//! The stalls after a measured ipoint that its runs need not have shown.
//!
//! A result stalls whichever instruction first touches its register. On another path that can be another
//! instruction, or come sooner, and in the runs another stall may have hidden it. So an ipoint is charged
//! until its results have come, and the next one starts with an empty scoreboard.
//!
//! There is one exception. Say that a warp went from ipoint A straight to ipoint S, which touches the
//! register. Those two measured times together were no less than A and S take by themselves, stall
//! included, and the ranks of both are no less than those times. So the stall is paid already.

use super::costs::{Costs, Line};
use super::schedule::Scheduler;
use crate::analysis::{Edge, EdgeKind, IpointId, Rejoin, Structure};
use crate::cfg::{BlockId, Register};
use crate::profile::Timings;
use itertools::Itertools;
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

/// The edges that the runs took, by ipoint.
#[derive(Default)]
pub struct Ways {
    from: FxHashMap<IpointId, SmallVec<[IpointId; 2]>>,
    onwards: FxHashMap<IpointId, usize>,
}

impl Ways {
    pub fn new(timings: &Timings) -> Self {
        let mut ways = Self::default();
        for edge in timings.edges.keys() {
            edge.to.into_iter().for_each(|to| ways.from.entry(to).or_default().push(edge.from));
            *ways.onwards.entry(edge.from).or_default() += 1;
        }
        ways
    }

    fn leading_to(&self, ipoint: IpointId) -> &[IpointId] {
        self.from.get(&ipoint).map_or(&[], |all| all)
    }

    /// Whether each way into an ipoint was seen together with each way out. Only then can it hold a stall
    /// from before it and hand one on as well: its time after one way in may have hidden the latter.
    fn are_all_combined(&self, ipoint: IpointId) -> bool {
        self.leading_to(ipoint).len() <= 1 || self.onwards.get(&ipoint) == Some(&1)
    }
}

#[derive(Clone, Copy)]
pub struct Stalls<'a> {
    pub costs: &'a Costs<'a>,
    pub scheduler: Scheduler<'a>,
}

impl Stalls<'_> {
    /// Those after an ipoint, if the warp goes on to `next`, or else to anywhere.
    pub fn after(self, ipoint: IpointId, next: Option<BlockId>) -> Line {
        let setting = self.scheduler.setting;
        let (ipg, counts) = (&setting.code.structure.ipg, self.costs.workload.counts);
        let edge = next.map(|next| Edge { from: ipoint, to: Some(ipg.of_block[next].start), kind: EdgeKind::Flow });
        let taken = edge.and_then(|edge| setting.timings.edges.get(&edge)).map_or(0, |times| times.wcec.value);
        let can_pay = next.is_some_and(|next| taken > 0 && self.can_pay(ipoint, next, taken));
        // The launch's tail holds the first cycles after a warp's last issue.
        let block = ipg.ipoints[ipoint].block;
        let in_tail = if self.ends_the_warp(ipoint, block) { setting.machine.core.retirement } else { 0 };
        let (mut unpaid, mut longest) = (0, 0);
        for (register, left) in self.scheduler.outstanding(ipoint) {
            let (before, is_touched) = next.map_or((0, false), |next| self.first_touch(next, register));
            let stall = left.saturating_sub(in_tail + before * setting.machine.core.issue_gap);
            longest = longest.max(stall);
            unpaid = unpaid.max(if can_pay && is_touched { 0 } else { stall });
        }
        // A jump that no run made has its own cost too.
        let jump = if next.is_some() && taken == 0 { setting.machine.core.refill } else { 0 };
        // A guarded `ret` has no time where it was the warp's last issue, and another warp may go on from it.
        let may_end = ipoint == ipg.of_block[block].last() && setting.code.structure.program.blocks[block].exits;
        let may_go_on = may_end && setting.code.successors(block).next().is_some();
        let jump = jump + if may_go_on { setting.machine.core.issue_gap + setting.machine.core.refill } else { 0 };
        // Each group that arrives where lanes rejoin can stall the group that runs after it.
        let count = counts.blocks[block];
        let limiting = next.filter(|&next| !counts.rejoins.contains(&Rejoin::Block(next)));
        let count = limiting.map_or(count, |next| count.min(counts.blocks[next]));
        Line::above(&[(unpaid, taken), (longest + jump, 1)], count)
    }

    /// Whether the ranks of `next` hold the stalls of `taken` executions after an ipoint.
    ///
    /// Its slowest ranks cannot pay twice. So it must have been entered from nowhere else, or run no
    /// more than `taken` times in all: the mean of that many ranks then covers each way in. That fails
    /// where lanes rejoin, since one execution there follows several ways in.
    fn can_pay(self, ipoint: IpointId, next: BlockId, taken: u64) -> bool {
        let setting = self.scheduler.setting;
        let Structure { loops, ipg, .. } = setting.code.structure;
        let first = ipg.of_block[next].start;
        let is_entry = |&&from: &&IpointId| !loops.is_back_edge(ipg.ipoints[from].block, next);
        let is_only_way = setting.ways.leading_to(first).iter().filter(is_entry).eq([&ipoint]);
        let counts = self.costs.workload.counts;
        (is_only_way || (counts.blocks[next] <= taken && !counts.rejoins.contains(&Rejoin::Block(next))))
            && setting.ways.are_all_combined(ipoint)
            && self.costs.times(first).is_some()
    }

    /// If groups can leave one by one, another may run after this one.
    fn ends_the_warp(self, ipoint: IpointId, block: BlockId) -> bool {
        let code = self.scheduler.setting.code;
        ipoint == code.structure.ipg.of_block[block].last()
            && !self.costs.workload.counts.rejoins.contains(&Rejoin::Exit)
            && !code.is_in_callee(block)
            && code.successors(block).next().is_none()
    }

    /// How many instructions of a block's first ipoint can issue without a register, and whether one then needs it.
    fn first_touch(self, block: BlockId, register: Register) -> (u64, bool) {
        let Structure { program, ipg, .. } = self.scheduler.setting.code.structure;
        let instructions = ipg.ipoints[ipg.of_block[block].start].instructions;
        let position =
            instructions.iter().position(|id| program.instructions[id].operation.touches().contains(&register));
        // The last one may be the warp's last, and so have no time of its own.
        (position.unwrap_or(instructions.count() - 1) as u64, position.is_some())
    }
}
