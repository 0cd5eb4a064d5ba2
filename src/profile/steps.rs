//! The IPG steps that a trace has taken so far, each checked once and then looked up.

use crate::analysis::{Edge, EdgeKind, IpointId, LoopId, Structure};
use crate::cfg::InstructionId;
use crate::units::{Pc, id};
use index_vec::IndexVec;
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

id! {
    /// A step of a [`Steps`] table.
    StepId
}

id! {
    /// A loop's place in a warp's table of counts. Only loops that have run have one.
    LoopSlot
}

#[derive(Default)]
pub struct LoopSlots {
    pub ids: IndexVec<LoopSlot, LoopId>,
    slots: FxHashMap<LoopId, LoopSlot>,
}

impl LoopSlots {
    pub fn slot(&mut self, id: LoopId) -> LoopSlot {
        *self.slots.entry(id).or_insert_with(|| self.ids.push(id))
    }
}

/// What a step does to the count of one loop.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum LoopEvent {
    /// The lanes enter the loop.
    Enter,
    /// The same, for lanes that have been waiting while others ran.
    EnterLater,
    /// The warp takes up lanes that it left waiting in the loop.
    Resume,
    /// The header runs.
    Iterate,
}

/// An edge, and what taking it does.
#[derive(Debug)]
pub struct Step {
    pub edge: Edge,
    /// How many calls it returns from.
    pub returns: usize,
    /// The instruction that it leads to.
    pub lands_on: InstructionId,
    pub loops: SmallVec<[(LoopSlot, LoopEvent); 2]>,
}

#[derive(Default)]
pub struct Steps {
    pub all: IndexVec<StepId, Step>,
    pub loops: LoopSlots,
    /// By source, innermost call and target. A step that unwinds further calls is not kept here.
    known: FxHashMap<(IpointId, Option<IpointId>, Pc), StepId>,
    by_edge: FxHashMap<(Edge, usize), StepId>,
}

impl Steps {
    /// The step from `from` to the ipoint at `pc`, if the IPG has one.
    #[inline]
    pub fn find(&mut self, structure: &Structure, from: IpointId, calls: &[IpointId], pc: Pc) -> Option<StepId> {
        self.known.get(&(from, calls.last().copied(), pc)).copied().or_else(|| self.check(structure, from, calls, pc))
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
                loops.extend(structure.loops.headed_by(block).map(|id| (id, LoopEvent::Iterate)));
            }
            let loops = loops.into_iter().map(|(id, event)| (self.loops.slot(id), event)).collect();
            self.all.push(Step {
                edge,
                returns: found.returns,
                lands_on: structure.ipg.ipoints[to].instructions.start,
                loops,
            })
        });
        if found.returns <= 1 {
            self.known.insert((from, calls.last().copied(), pc), id);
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
                loops: SmallVec::new(),
            })
        })
    }
}
