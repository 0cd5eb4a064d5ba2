//! Stalls for results that outlive their block.
//!
//! A result stalls whichever instruction first touches its register, in whichever group of lanes,
//! since a warp has one scoreboard. If that is in a later block, the ranks show the stall only as
//! often as the traces took the way from one to the other. The rest is charged to the producer.

use super::code::Code;
use crate::analysis::{Dataflow, EdgeKind};
use crate::cfg::{BlockId, InstructionId, Register};
use crate::machine::Unit;
use crate::profile::Timings;
use crate::units::{Cycles, Span};
use index_vec::IndexVec;
use rustc_hash::{FxHashMap, FxHashSet};
use std::cmp::Reverse;
use std::collections::BinaryHeap;

/// How many writes of a register are looked at to see whether a load produces it.
const WRITERS_TRIED: usize = 8;

/// An instruction that may be the first to touch an outstanding result, and one way to it.
#[derive(Clone, Copy, Debug)]
pub struct Waiter {
    block: BlockId,
    /// The block in whose time the stall falls. A block's time ends with the next one's first issue.
    holder: BlockId,
    /// The stall: as seen if the way was taken, and else the longest that it can be.
    stall: u64,
    /// Whether another load may be outstanding too. Its own stall shows once this one is met earlier.
    hides_another: bool,
    way: Way,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
struct Way {
    /// The most times that one warp can have gone this way in the traces.
    taken: u64,
    /// Whether it goes round a loop.
    iterates: bool,
    /// Whether it passes a branch at which the whole warp may go another way.
    optional: bool,
    /// Whether it passes another load.
    passes_load: bool,
}

/// Where a result can stall a warp, and for how long it can outlast the function.
#[derive(Debug, Default)]
pub struct Waiters {
    pub all: Vec<Waiter>,
    pub outlasts: u64,
}

/// Follows outstanding results.
pub struct Tracker<'a> {
    code: &'a Code<'a>,
    stalls: &'a IndexVec<InstructionId, Cycles>,
    /// The greatest count in one warp of each step from block to block.
    taken: FxHashMap<(BlockId, BlockId), u64>,
}

impl<'a> Tracker<'a> {
    pub fn new(code: &'a Code<'a>, stalls: &'a IndexVec<InstructionId, Cycles>, timings: &Timings) -> Self {
        let (ipg, mut taken) = (&code.structure.ipg, FxHashMap::default());
        for (edge, times) in &timings.edges {
            let from = ipg.ipoints[edge.from].block;
            match edge.to.and_then(|to| ipg.leads(to)) {
                // The trace goes from a call that ends its block into the callee.
                _ if edge.kind == EdgeKind::Call => taken.extend(
                    code.successors(from)
                        .filter(|_| ipg.next_in_block(edge.from).is_none())
                        .map(|to| ((from, to), times.wcec.value)),
                ),
                to => taken.extend(to.map(|to| ((from, to), times.wcec.value))),
            }
        }
        Self { code, stalls, taken }
    }

    /// The least time that passes from one instruction of a block that has run to a later one. Out of
    /// loops that is their stalls, since the block is charged its worst time.
    pub fn elapsed(&self, from: InstructionId, to: InstructionId) -> u64 {
        let between = Span { start: from + 1, end: to + 1 };
        match self.code.structure.loops.innermost(self.code.structure.program.block_of(from)) {
            Some(_) => between.count() as u64,
            None => between.iter().map(|id| self.stalls[id].0.max(1)).fold(0, u64::saturating_add),
        }
    }

    /// Follows every way that a warp can go on after instruction `after`, for the `cycles` until
    /// `register` is ready. Each instruction takes at least one. A `quick` result is ready sooner
    /// than another side of a split can run, so the way that skips such a side is no worse for it.
    pub fn waiters(
        &self,
        flow: &Dataflow<'_>,
        after: InstructionId,
        register: Register,
        cycles: u64,
        quick: bool,
    ) -> Waiters {
        let (code, structure, mut found) = (self.code, self.code.structure, Waiters::default());
        let first_touch = |span: Span<InstructionId>| {
            let first = |list: &[InstructionId]| {
                list.get(list.partition_point(|&id| id < span.start)).copied().filter(|&id| id < span.end)
            };
            first(&flow.readers[register]).into_iter().chain(first(&flow.writers[register])).min()
        };
        let producer = structure.program.block_of(after);
        let mut queue = BinaryHeap::from([(
            Reverse(0),
            producer,
            producer,
            after + 1,
            Way { taken: u64::MAX, iterates: false, optional: false, passes_load: false },
        )]);
        let mut seen = FxHashSet::default();
        while let Some((Reverse(elapsed), block, previous, start, way)) = queue.pop() {
            let (own, since) =
                (&structure.program.blocks[block], |id: InstructionId| elapsed + (id.index() - start.index()) as u64);
            if let Some(instruction) = first_touch(Span { start, end: own.instructions.end }) {
                let (longest, shown) = (cycles.saturating_sub(since(instruction)), self.stalls[instruction].0);
                // Steps that were each taken need not have been taken in a row.
                let inseparable = !way.iterates
                    && block != producer
                    && (structure.dominators.dominates(producer, block)
                        || structure.dominators.post_dominates(block, producer));
                let was_taken = way.taken > 0
                    && (quick || inseparable || (block == producer && previous == block) || 2 * shown >= longest);
                let (stall, taken) = if was_taken { (shown.min(longest), way.taken) } else { (longest, 0) };
                let holder = if instruction == start { previous } else { block };
                let is_load = |id: InstructionId| Unit::of(flow, id).is_memory();
                let others = flow[instruction].touches().filter(|&other| other != register);
                let mut producers = others.flat_map(|other| flow.writers[other].iter().copied().take(WRITERS_TRIED));
                let hides_another =
                    way.passes_load || Span { start, end: instruction }.iter().any(is_load) || producers.any(is_load);
                found.all.push(Waiter { block, holder, stall, hides_another, way: Way { taken, ..way } });
                continue;
            }
            let elapsed = since(own.instructions.end);
            found.outlasts = found.outlasts.max(if own.exits { cycles.saturating_sub(elapsed) } else { 0 });
            let switches = || structure.switches_from(block).filter(|&(_, branch)| code.splits(branch));
            let waits = |(side, branch)| {
                structure.dominators.dominates(branch, block) && !structure.dominators.dominates(side, block)
            };
            let skips_a_side = |next: BlockId| match own.successors.len() {
                1 => switches().any(waits),
                _ => {
                    code.divergent.contains(&block)
                        && structure.dominators.ipdom(block) == Some(next)
                        && structure.loops.innermost(block) == structure.loops.innermost(next)
                }
            };
            let passes_load = way.passes_load
                || (!quick
                    && Span { start, end: own.instructions.end }.iter().any(|id| Unit::of(flow, id).is_memory()));
            let optional =
                way.optional || (own.successors.len() + usize::from(own.exits) > 1 && !code.divergent.contains(&block));
            for next in code
                .successors(block)
                .filter(|&next| !(quick && skips_a_side(next)))
                .chain(switches().map(|(side, _)| side))
                .filter(|&next| elapsed < cycles && code.possible[next])
            {
                let taken = way.taken.min(self.taken.get(&(block, next)).copied().unwrap_or(0));
                let way = Way {
                    taken,
                    iterates: way.iterates || structure.loops.is_back_edge(block, next),
                    optional,
                    passes_load,
                };
                if seen.insert((next, taken > 0)) {
                    queue.push((Reverse(elapsed), next, block, structure.program.blocks[next].instructions.start, way));
                }
            }
        }
        found
    }
}

/// What the stalls of one result of `producer` cost in all, beyond what ranks and their means hold.
/// `count` is the most that a warp can run a block, and `seen` the most that one did.
pub fn unpaid(
    producer: BlockId,
    waiters: &[Waiter],
    count: impl Fn(BlockId) -> u64,
    seen: impl Fn(BlockId) -> u64,
) -> u128 {
    let (mut each_by_itself, mut paid_anyway, mut longest) = (0_u128, 0_u128, 0);
    for &Waiter { block, holder, stall, hides_another, way } in waiters {
        let (stall, holder_seen) = (u128::from(stall), u128::from(seen(holder).max(1)));
        let possible = count(producer).min(count(block).saturating_sub(way.iterates.into()));
        let taken = u128::from(way.taken.min(seen(producer)).min(seen(holder)));
        // Further executions cost the mean rank. A short loop's mean says little of its steady state.
        let further = u128::from(count(holder)).saturating_sub(holder_seen);
        let in_mean = taken.saturating_sub(way.iterates.into()).saturating_mul(further) / holder_seen;
        let paid = stall.saturating_mul(taken + in_mean);
        each_by_itself = each_by_itself.saturating_add((stall * u128::from(possible)).saturating_sub(paid));
        paid_anyway = paid_anyway.max(if way.optional || hides_another { 0 } else { paid });
        longest = longest.max(stall);
    }
    // Each result stalls the warp once, wherever that is.
    each_by_itself.min((longest * u128::from(count(producer))).saturating_sub(paid_anyway))
}
