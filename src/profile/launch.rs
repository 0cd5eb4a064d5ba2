//! One launch while its warps run.

use super::journal::Journal;
use super::steps::Steps;
use super::tables::{Finished, Scratch, Tables};
use super::{Extreme, Timings};
use crate::cfg::FunctionId;
use crate::trace::Shape;
use crate::units::{Cycles, Sm};
use std::collections::BTreeMap;

/// Journals wait for the end of their launch while they have fewer entries than this together.
const WAITING_ENTRIES: usize = 4096;

pub struct Launch {
    pub kernel: FunctionId,
    /// Its number in a scheduler log.
    pub uid: Option<u64>,
    /// All but what its warps' paths show.
    pub timings: Timings,
    /// The first issue.
    pub first: Cycles,
    /// The last issue, and its warp.
    pub last: Extreme<Cycles>,
    /// Whether a warp started when all earlier ones had finished, as it would in a new launch.
    pub has_pause: bool,
    /// Whether that was so unless the trace lists every instruction, which was not yet known.
    pub may_have_pause: bool,
    pub fingerprint: u64,
    pub(super) latest_start: Cycles,
    pub(super) latest_fresh_start: Cycles,
    pub(super) slots: BTreeMap<Sm, u64>,
    /// Its place among the trace's launches, from 1.
    pub(super) number: u64,
    pub(super) tables: Tables,
    /// Tables of its own would cost a small launch more than its warps do. So their journals wait until its end
    /// shows its shape, and then go to tables that all launches of that shape share.
    pub(super) waiting: Vec<(Journal, Finished)>,
    waiting_entries: usize,
}

impl Launch {
    /// A launch whose first issue is `first`.
    pub fn new(kernel: FunctionId, uid: Option<u64>, number: u64, first: Extreme<Cycles>) -> Self {
        Self {
            kernel,
            uid,
            timings: Timings::default(),
            first: first.value,
            last: first,
            has_pause: false,
            may_have_pause: false,
            fingerprint: 0,
            latest_start: first.value,
            latest_fresh_start: first.value,
            slots: BTreeMap::new(),
            number,
            tables: Tables::default(),
            waiting: Vec::new(),
            waiting_entries: 0,
        }
    }

    /// The shape that its issues show.
    pub fn warps(&self) -> Shape {
        Shape::Warps(self.timings.warp_count())
    }

    /// Takes in a finished warp's journal, and leaves an empty one in its place. `spare` has some.
    pub fn add_warp(
        &mut self,
        (journal, finished): (&mut Journal, Finished),
        steps: &Steps,
        scratch: &mut Scratch,
        spare: &mut Vec<Journal>,
    ) {
        self.waiting_entries += journal.entries.len();
        if self.tables.is_empty() && self.waiting_entries < WAITING_ENTRIES {
            self.waiting.push((std::mem::replace(journal, spare.pop().unwrap_or_default()), finished));
        } else {
            self.tables.add_warp(journal, finished, steps, scratch);
            journal.clear();
        }
    }

    /// Completes the times that depend on all its warps.
    pub fn complete(&mut self) {
        let warps = self.timings.warp_count();
        let own = &mut self.timings.launches;
        (own.release, own.ramp) = (self.latest_start.since(self.first), self.latest_fresh_start.since(self.first));
        own.waves = warps.div_ceil(self.slots.values().sum::<u64>().max(1));
        own.sms = self.slots.len() as u64;
        own.resident = self.slots.values().copied().max().unwrap_or(0);
        own.timeline
            .iter_mut()
            .for_each(|span| (span.start, span.end) = (span.start.since(self.first), span.end.since(self.first)));
    }
}
