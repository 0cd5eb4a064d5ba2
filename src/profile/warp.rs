//! One running warp: where it is, and what it has done so far.

use super::iterations::{LoopChange, LoopEvent};
use super::journal::{Clock, Journal};
use super::steps::{StepId, Steps};
use crate::analysis::{EdgeKind, IpointId, Structure};
use crate::cfg::InstructionId;
use crate::units::Cycles;

/// A warp in a slot. Its tables are reused by the slot's next warp.
#[derive(Debug)]
pub struct Warp {
    /// The instruction issued last.
    pub at: InstructionId,
    /// The ipoint that owns it.
    pub ipoint: IpointId,
    /// The cycle of the first issue.
    pub start: Cycles,
    /// The cycle of the latest issue.
    pub last: Cycles,
    /// The cycle at which it reached `ipoint`.
    pub arrived: Cycles,
    /// The time since then that it waited for other warps, if it has passed a barrier.
    pub waited: Option<Cycles>,
    /// The ipoints whose calls are in progress.
    pub calls: Vec<IpointId>,
    pub journal: Journal,
}

impl Warp {
    pub fn new() -> Self {
        let (at, ipoint, zero) = (InstructionId::new(0), IpointId::new(0), Cycles(0));
        let (journal, calls) = Default::default();
        Self { at, ipoint, start: zero, last: zero, arrived: zero, waited: None, calls, journal }
    }

    /// Starts a new warp at a kernel's entry.
    pub fn restart(&mut self, structure: &Structure, steps: &mut Steps, entry: IpointId, cycle: Cycles) {
        self.calls.clear();
        let ipoint = &structure.ipg.ipoints[entry];
        (self.at, self.ipoint, self.waited) = (ipoint.instructions.start, entry, None);
        (self.start, self.last, self.arrived) = (cycle, cycle, cycle);
        if let Some(id) = structure.loops.headed_by(ipoint.block) {
            let changes = LoopChange::all(&[(id, LoopEvent::Enter)], Some(id), |id| steps.loops.slot(id));
            changes.for_each(|change| self.journal.count(&change));
        }
    }

    /// Takes a step that ends at `cycle`. An untimed one takes no time.
    #[inline(always)]
    pub fn take(&mut self, steps: &Steps, id: StepId, cycle: Cycles, timed: bool) {
        let (step, time) = (&steps.all[id], cycle.since(self.arrived));
        self.journal.push(id, if timed { Clock::Whole } else { Clock::Untimed }, time);
        if let Some(waited) = self.waited.take() {
            self.journal.push(id, Clock::WithoutWaits, time.since(waited));
        }
        if step.edge.kind == EdgeKind::Call {
            self.calls.push(step.edge.from);
        }
        self.calls.truncate(self.calls.len() - step.returns);
        (self.arrived, self.ipoint, self.at) = (cycle, step.edge.to.unwrap_or(self.ipoint), step.lands_on);
    }
}
