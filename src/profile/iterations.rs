//! Counting one warp's iterations of a loop.
//!
//! Which step comes next is what a processor cannot predict, so all steps do the same arithmetic with numbers of
//! their own.

use super::steps::LoopSlot;
use super::{Extreme, LoopCounts, Origin};
use crate::analysis::LoopId;

/// How a step comes into a loop.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum LoopEvent {
    /// The lanes enter the loop.
    Enter,
    /// The same, for lanes that have been waiting while others ran.
    EnterLater,
    /// The warp takes up lanes that it left waiting in the loop.
    Resume,
}

/// What a step does to the counts of one loop. The default does nothing.
#[derive(Clone, Copy, Debug)]
pub struct LoopChange {
    pub slot: LoopSlot,
    /// The most that stays of the trips and of the stretch so far.
    trips: u64,
    stretch: u64,
    enters: bool,
    is_later: bool,
    runs_the_header: bool,
}

impl Default for LoopChange {
    fn default() -> Self {
        let (slot, all) = (LoopSlot::new(0), u64::MAX);
        Self { slot, trips: all, stretch: all, enters: false, is_later: false, runs_the_header: false }
    }
}

impl LoopChange {
    /// Those of a step with these `events`, which may lead to the header of a loop.
    pub fn all(
        events: &[(LoopId, LoopEvent)],
        header: Option<LoopId>,
        mut slot: impl FnMut(LoopId) -> LoopSlot,
    ) -> std::vec::IntoIter<Self> {
        let repeated = header.filter(|&header| events.iter().all(|&(id, _)| id != header));
        let all = repeated.map(|id| (id, None)).into_iter().chain(events.iter().map(|&(id, event)| (id, Some(event))));
        let change = |(id, event)| {
            let own = Self { slot: slot(id), runs_the_header: Some(id) == header, ..Self::default() };
            match event {
                None => own,
                // These lanes have been in the loop before, for at least the iteration in which they split.
                Some(LoopEvent::Resume) => Self { stretch: 1, ..own },
                Some(entry) => {
                    Self { trips: 0, stretch: 0, enters: true, is_later: entry == LoopEvent::EnterLater, ..own }
                }
            }
        };
        all.map(change).collect::<Vec<_>>().into_iter()
    }
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Iterations {
    trips: u64,
    stretch: u64,
    most_trips: u64,
    longest_stretch: u64,
    entries: u64,
    total: u64,
    entered_apart: bool,
}

impl Iterations {
    #[inline(always)]
    pub fn change(&mut self, change: &LoopChange) {
        let further = u64::from(change.runs_the_header);
        self.entered_apart |= change.is_later & (self.entries > 0);
        self.entries += u64::from(change.enters);
        self.trips = self.trips.min(change.trips) + further;
        self.stretch = self.stretch.min(change.stretch) + further;
        self.total += further;
        self.most_trips = self.most_trips.max(self.trips);
        self.longest_stretch = self.longest_stretch.max(self.stretch);
    }

    /// Adds those of a finished warp to the loop's, if it came there.
    pub fn report(&self, origin: Origin, counts: &mut Option<LoopCounts>) {
        if self.entries == 0 && self.total == 0 {
            return;
        }
        let counts = counts.get_or_insert_default();
        counts.trips.observe(self.most_trips);
        counts.trips_apart.observe(if self.entered_apart { self.most_trips } else { 0 });
        counts.stretch.observe(self.longest_stretch);
        counts.total.observe(self.total);
        counts.entries = counts.entries.max(self.entries);
        Extreme { value: self.most_trips, origin }.merge_into(&mut counts.most_trips);
    }
}
