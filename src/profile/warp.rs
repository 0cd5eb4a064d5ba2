//! One running warp: where it is, and what it has done so far.

use super::journal::{Clock, Journal, Scratch};
use super::steps::{LoopEvent, LoopSlot, StepId, Steps};
use super::{Extreme, Origin, Timings};
use crate::analysis::{EdgeKind, IpointId, Structure};
use crate::cfg::InstructionId;
use crate::units::Cycles;
use index_vec::IndexVec;
use std::hash::BuildHasher;

#[derive(Clone, Copy, Debug, Default)]
struct Iterations {
    trips: u64,
    stretch: u64,
    most_trips: u64,
    longest_stretch: u64,
    entries: u64,
    total: u64,
    entered_apart: bool,
}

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
    path: u64,
    loops: IndexVec<LoopSlot, Iterations>,
}

impl Warp {
    pub fn new() -> Self {
        let (at, ipoint, zero) = (InstructionId::new(0), IpointId::new(0), Cycles(0));
        let (journal, loops, calls) = Default::default();
        Self { at, ipoint, start: zero, last: zero, arrived: zero, waited: None, calls, journal, path: 0, loops }
    }

    /// Starts a new warp at a kernel's entry.
    pub fn restart(&mut self, structure: &Structure, steps: &mut Steps, entry: IpointId, cycle: Cycles) {
        self.calls.clear();
        let ipoint = &structure.ipg.ipoints[entry];
        (self.at, self.ipoint, self.waited, self.path) = (ipoint.instructions.start, entry, None, 0);
        (self.start, self.last, self.arrived) = (cycle, cycle, cycle);
        if let Some(slot) = structure.loops.headed_by(ipoint.block).map(|id| steps.loops.slot(id)) {
            self.count(slot, LoopEvent::Enter);
            self.count(slot, LoopEvent::Iterate);
        }
    }

    /// Takes a step that ends at `cycle`. An untimed one takes no time.
    #[inline]
    pub fn take(&mut self, steps: &Steps, id: StepId, cycle: Cycles, timed: bool) {
        let (step, time) = (&steps.all[id], cycle.since(self.arrived));
        self.journal.push(id, if timed { Clock::Whole } else { Clock::Untimed }, time);
        if let Some(waited) = self.waited.take() {
            self.journal.push(id, Clock::WithoutWaits, time.since(waited));
        }
        step.loops.iter().for_each(|&(slot, event)| self.count(slot, event));
        if step.edge.kind == EdgeKind::Call {
            self.calls.push(step.edge.from);
        }
        self.calls.truncate(self.calls.len() - step.returns);
        self.path = rustc_hash::FxBuildHasher.hash_one((self.path, step.edge.from, time));
        (self.arrived, self.ipoint, self.at) = (cycle, step.edge.to.unwrap_or(self.ipoint), step.lands_on);
    }

    #[inline]
    fn count(&mut self, slot: LoopSlot, event: LoopEvent) {
        if slot >= self.loops.next_idx() {
            self.loops.resize(slot.index() + 1, Iterations::default());
        }
        let own = &mut self.loops[slot];
        match event {
            LoopEvent::Enter | LoopEvent::EnterLater => {
                own.entered_apart |= event == LoopEvent::EnterLater && own.entries > 0;
                (own.trips, own.stretch, own.entries) = (0, 0, own.entries + 1);
            }
            // These lanes have been in the loop before, for at least the iteration in which they split.
            LoopEvent::Resume => own.stretch = own.stretch.min(1),
            LoopEvent::Iterate => {
                (own.trips, own.stretch, own.total) = (own.trips + 1, own.stretch + 1, own.total + 1);
                own.most_trips = own.most_trips.max(own.trips);
                own.longest_stretch = own.longest_stretch.max(own.stretch);
            }
        }
    }

    /// Adds the finished warp to its launch, and returns a hash of its path and times.
    pub fn report(&mut self, origin: Origin, steps: &Steps, timings: &mut Timings, scratch: &mut Scratch) -> u64 {
        let time = Extreme { value: self.last.since(self.start), origin };
        if timings.longest_warp.is_none_or(|longest| time.beats(&longest)) {
            (timings.longest_warp, timings.slowest_path) = (Some(time), self.journal.path(steps));
        }
        self.journal.report(origin, steps, timings, scratch);
        for (own, &id) in self.loops.drain(..).zip(&steps.loops.ids).filter(|(own, _)| own.entries > 0 || own.total > 0)
        {
            let counts = timings.loops.entry(id).or_default();
            counts.trips.observe(own.most_trips);
            counts.trips_apart.observe(if own.entered_apart { own.most_trips } else { 0 });
            counts.stretch.observe(own.longest_stretch);
            counts.total.observe(own.total);
            counts.entries = counts.entries.max(own.entries);
            Extreme { value: own.most_trips, origin }.merge_into(&mut counts.most_trips);
        }
        timings.warp_total += time.value.wide();
        *timings.warps.entry(origin.sm).or_default() += 1;
        self.path
    }
}
