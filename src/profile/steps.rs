//! The IPG steps that a trace has taken so far, each checked once and then looked up.

use super::iterations::{LoopChange, LoopEvent};
use crate::analysis::{Edge, EdgeKind, IpointId, LoopId, Structure};
use crate::cfg::InstructionId;
use crate::units::{Pc, id};
use index_vec::{Idx, IndexVec};
use rustc_hash::FxHashMap;
use std::hash::Hash;

id! {
    /// A step of a [`Steps`] table.
    StepId
}

id! {
    /// A loop's place in a warp's table of counts. Only loops that have run have one.
    LoopSlot
}

id! {
    /// An ipoint's place in a table of times. Only ipoints that a warp has left have one.
    IpointSlot
}

/// Consecutive places for the IDs that are in use.
pub struct Slots<S: Idx, I> {
    pub ids: IndexVec<S, I>,
    slots: FxHashMap<I, S>,
}

impl<S: Idx, I> Default for Slots<S, I> {
    fn default() -> Self {
        Self { ids: IndexVec::new(), slots: FxHashMap::default() }
    }
}

impl<S: Idx, I: Copy + Eq + Hash> Slots<S, I> {
    pub fn slot(&mut self, id: I) -> S {
        *self.slots.entry(id).or_insert_with(|| self.ids.push(id))
    }
}

/// An edge, and what taking it does.
#[derive(Debug)]
pub struct Step {
    pub edge: Edge,
    /// How many calls it returns from.
    pub returns: usize,
    /// The instruction that it leads to.
    pub lands_on: InstructionId,
    /// The place of the ipoint that it leaves.
    pub source: IpointSlot,
    /// What it does to the innermost loop, which may be nothing, and to others.
    pub innermost: LoopChange,
    pub outer: Vec<LoopChange>,
}

#[derive(Default)]
pub struct Steps {
    pub all: IndexVec<StepId, Step>,
    pub loops: Slots<LoopSlot, LoopId>,
    pub ipoints: Slots<IpointSlot, IpointId>,
    /// By source, innermost call and target. A step that unwinds further calls is not kept here.
    known: FxHashMap<(u64, Pc), StepId>,
    by_edge: FxHashMap<(Edge, usize), StepId>,
}

/// An ipoint and the innermost call, as one number.
#[inline(always)]
fn place(ipoint: IpointId, calls: &[IpointId]) -> u64 {
    u64::from(calls.last().map_or(u32::MAX, |call| call.raw())) << 32 | u64::from(ipoint.raw())
}

impl Steps {
    /// The step from `from` to the ipoint at `pc`, if the IPG has one.
    #[inline]
    pub fn find(&mut self, structure: &Structure, from: IpointId, calls: &[IpointId], pc: Pc) -> Option<StepId> {
        self.known.get(&(place(from, calls), pc)).copied().or_else(|| self.check(structure, from, calls, pc))
    }

    #[cold]
    fn check(&mut self, structure: &Structure, from: IpointId, calls: &[IpointId], pc: Pc) -> Option<StepId> {
        let to = structure.ipg.at(structure.program.instruction_at(pc)?)?;
        let found = structure.step(from, calls, to)?;
        let edge = Edge { from, to: Some(to), kind: found.kind };
        let id = *self.by_edge.entry((edge, found.returns)).or_insert_with(|| {
            let mut loops = Vec::new();
            if let Some(block) = structure.ipg.leads(to) {
                for id in structure.loops.around(block) {
                    let inside = |block| structure.loops.contains(id, block);
                    match found.lanes_from.filter(|&from| inside(from)) {
                        None if found.kind == EdgeKind::Divergence => loops.push((id, LoopEvent::EnterLater)),
                        None => loops.push((id, LoopEvent::Enter)),
                        Some(branch)
                            if found.kind == EdgeKind::Divergence
                                && !structure.dominators.ipdom(branch).is_some_and(inside) =>
                        {
                            loops.push((id, LoopEvent::Resume));
                        }
                        Some(_) => break,
                    }
                }
            }
            let header = structure.ipg.leads(to).and_then(|block| structure.loops.headed_by(block));
            let mut changes = LoopChange::all(&loops, header, |id| self.loops.slot(id));
            self.all.push(Step {
                edge,
                returns: found.returns,
                lands_on: structure.ipg.ipoints[to].instructions.start,
                source: self.ipoints.slot(from),
                innermost: changes.next().unwrap_or_default(),
                outer: changes.collect(),
            })
        });
        if found.returns <= 1 {
            self.known.insert((place(from, calls), pc), id);
        }
        Some(id)
    }

    /// The step from `from` to the warp's last issue.
    pub fn end(&mut self, structure: &Structure, from: IpointId) -> StepId {
        let edge = Edge { from, to: None, kind: EdgeKind::End };
        *self.by_edge.entry((edge, 0)).or_insert_with(|| {
            self.all.push(Step {
                edge,
                returns: 0,
                lands_on: structure.ipg.ipoints[from].instructions.last(),
                source: self.ipoints.slot(from),
                innermost: LoopChange::default(),
                outer: Vec::new(),
            })
        })
    }
}
