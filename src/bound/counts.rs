//! An upper bound on how often one warp runs each block, taken by itself.
//!
//! Blocks are priced for these counts before the ILP chooses among them. One pass in loop order
//! finds them: a block runs no more often than its edges are taken, than the dominator whose
//! groups all rejoin before it, than 32 lanes can run it, or than the launch's arguments allow.

use super::Limit;
use super::code::Code;
use crate::analysis::{LoopId, Rejoin, Structure};
use crate::cfg::BlockId;
use crate::units::LANES;
use index_vec::{IndexVec, index_vec};
use rustc_hash::FxHashMap;
use std::collections::BTreeSet;

/// Which freedoms a warp is granted. Taking one away shows what it costs.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Freedom {
    /// It never splits.
    Lockstep,
    /// It splits, but its groups do not repeat each other's iterations.
    Splits,
    /// Anything that the hardware allows.
    Full,
}

pub struct Counts {
    pub freedom: Freedom,
    pub limits: FxHashMap<LoopId, Limit>,
    pub blocks: IndexVec<BlockId, u64>,
    /// How often one thread can run each block.
    pub by_thread: IndexVec<BlockId, u64>,
    /// The blocks whose count is lower than flow and loop limits alone would make it, or is 0.
    pub capped: Vec<BlockId>,
    /// The places at which several groups can arrive for one execution.
    pub rejoins: BTreeSet<Rejoin>,
    entries: FxHashMap<LoopId, u64>,
}

impl Counts {
    pub fn new(code: &Code<'_>, limits: &[(LoopId, Limit)], freedom: Freedom) -> Self {
        let Structure { loops, predecessors, program, .. } = code.structure;
        let granted = |&(id, limit): &(LoopId, Limit)| {
            (id, if freedom == Freedom::Full { limit } else { Limit { groups: 1, per_entry: limit.max, ..limit } })
        };
        let blocks = index_vec![0; program.blocks.len()];
        let branches = code.routines.iter().flat_map(|routine| &routine.blocks);
        let splitting = branches.filter(|&&block| freedom > Freedom::Lockstep && code.splits(block));
        let rejoins = splitting.map(|&block| code.structure.dominators.rejoin(block));
        let mut counts = Self {
            freedom,
            rejoins: rejoins.collect(),
            limits: limits.iter().map(granted).collect(),
            by_thread: IndexVec::new(),
            blocks,
            capped: Vec::new(),
            entries: FxHashMap::default(),
        };
        // How often one thread can run each block, and each loop's blocks.
        let (mut by_thread, mut in_loop) = (counts.blocks.clone(), FxHashMap::<LoopId, u64>::default());
        for routine in code.routines.iter().rev() {
            let called = |counts: &IndexVec<BlockId, u64>| {
                sum(routine.callers.iter().map(|&caller| counts[caller])).max(routine.callers.is_empty().into())
            };
            let (calls, thread_calls) = (called(&counts.blocks), called(&by_thread));
            for &block in &routine.blocks {
                let forward =
                    predecessors[block].iter().filter(|&&from| code.possible[from] && !loops.is_back_edge(from, block));
                let is_entry = block == program.functions[routine.flow.function].blocks.start;
                let arrivals = if is_entry { calls } else { sum(forward.map(|&from| counts.edge(code, from, block))) };
                let mut count = arrivals.min(counts.rejoined(code, block).unwrap_or(u64::MAX));
                let per_thread = |inner: Option<LoopId>, in_loop: &FxHashMap<LoopId, u64>| {
                    loops.outwards(inner).find_map(|id| in_loop.get(&id).copied()).unwrap_or(thread_calls)
                };
                let mut cap = u64::MAX;
                if let Some((id, limit)) = loops.headed_by(block).and_then(|id| Some((id, *counts.limits.get(&id)?))) {
                    let at_side = code.entries(id).filter(|&(_, to)| to != block);
                    let entries = count.saturating_add(sum(at_side.map(|(from, to)| counts.edge(code, from, to))));
                    let thread_entries = per_thread(loops.all[id].parent, &in_loop);
                    // Entered at the side, a thread can run a block once before the first header.
                    in_loop.insert(
                        id,
                        thread_entries.saturating_mul(limit.max.saturating_add(loops.all[id].irreducible.into())),
                    );
                    counts.entries.insert(id, entries);
                    count = entries.saturating_mul(limit.per_entry);
                    // Entries beyond those seen get the full limit. Where lane groups can add entries, all do.
                    let shared = limit.total.filter(|_| entries <= thread_entries);
                    cap = shared.map_or(cap, |(seen, total)| {
                        total.saturating_add(entries.saturating_sub(seen).saturating_mul(limit.max)).max(entries)
                    });
                    counts
                        .limits
                        .insert(id, Limit { total: shared.filter(|_| cap < count).map(|_| (entries, cap)), ..limit });
                }
                by_thread[block] = per_thread(loops.innermost(block), &in_loop);
                cap = cap.min(by_thread[block].saturating_mul(LANES));
                cap = cap.min(executed(code, block).unwrap_or(u64::MAX));
                counts.capped.extend((cap < count || count == 0).then_some(block));
                counts.blocks[block] = count.min(cap);
            }
        }
        Self { by_thread, ..counts }
    }

    /// Whether the warp can go on from a block as more than one group.
    pub fn splits(&self, code: &Code<'_>, block: BlockId) -> bool {
        self.freedom > Freedom::Lockstep && code.splits(block)
    }

    /// A group that leaves a loop without splitting is the last in it, unless groups repeat it.
    pub fn edge(&self, code: &Code<'_>, from: BlockId, to: BlockId) -> u64 {
        let loops = &code.structure.loops;
        let left = loops.around(from).take_while(|&id| !loops.contains(id, to));
        let in_step = left.take_while(|id| !code.regrouping.contains_key(id) && !self.splits(code, from));
        in_step.filter_map(|id| self.entries.get(&id).copied()).fold(self.blocks[from], u64::min)
    }

    /// The arrivals at a block that post-dominates its dominator, or the loop around that: all
    /// groups made in between have rejoined.
    fn rejoined(&self, code: &Code<'_>, block: BlockId) -> Option<u64> {
        let Structure { loops, dominators, .. } = code.structure;
        let dominator = dominators.idom(block)?;
        if loops.around(block).chain(loops.around(dominator)).any(|id| loops.all[id].irreducible) {
            return None;
        }
        match loops.around(dominator).take_while(|&id| !loops.contains(id, block)).last() {
            Some(id) => {
                dominators.post_dominates(block, loops.all[id].header).then(|| self.entries.get(&id).copied())?
            }
            None => dominators.post_dominates(block, dominator).then_some(self.blocks[dominator]),
        }
    }
}

fn sum(counts: impl Iterator<Item = u64>) -> u64 {
    counts.fold(0, u64::saturating_add)
}

/// How often the path can run a block that data has no say in. Between barriers in a loop, it stands for
/// the slowest warp of each phase, which may be another each time.
fn executed(code: &Code<'_>, block: BlockId) -> Option<u64> {
    let executions = code.tally?.blocks.get(&block).filter(|own| !own.is_open)?;
    let attendance = code.tally?.census.blocks.get(&block).filter(|_| code.is_in_phases(block));
    Some(executions.certain.saturating_mul(attendance.map_or(1, |own| own.in_a_thread_block())))
}
