//! How much of a stage's work the warps' own waits do not hide.
//!
//! The warps of a wave start together, and a stage serves them in order. If a round keeps it busy for `d`, the
//! last warp falls `d` behind the first. It need not fall further behind in the next round: while it is still
//! being served, the first is waiting for its data, for a time `z` that the path is charged with anyway. So a
//! round adds only `max(0, d - z)`.
//!
//! At a barrier and at its end, a thread block waits for its own last warp. An SM sends its thread blocks'
//! requests one block after another, so with `n` of them the first warp loses one `n`-th of its lead.

use crate::bound::model::Setting;
use crate::cfg::{InstructionId, Opcode, Register};
use itertools::Itertools;
use rustc_hash::FxHashMap;

/// What comes between an access and the warp's next.
#[derive(Clone, Copy, Debug)]
pub struct Pause {
    /// Whether the warp waits for all its loads so far.
    pub waits: bool,
    /// Whether it may have to wait for its thread block.
    pub has_barrier: bool,
}

impl Pause {
    /// What warps at two accesses are all sure of.
    pub fn and(self, other: Self) -> Self {
        Self { waits: self.waits && other.waits, has_barrier: self.has_barrier || other.has_barrier }
    }
}

/// The pause after each access that goes through the caches, as [`schedule`](crate::bound::schedule) charges it.
pub fn pauses(setting: &Setting<'_>) -> FxHashMap<InstructionId, Pause> {
    let structure = setting.code.structure;
    let blocks = setting.code.routines.iter().flat_map(|routine| &routine.blocks);
    let mut pauses = FxHashMap::default();
    for ipoint in blocks.flat_map(|&block| structure.ipg.of_block[block].iter()) {
        let mut pending: Vec<Vec<Register>> = Vec::new();
        let mut latest: Option<(InstructionId, bool)> = None;
        for id in structure.ipg.ipoints[ipoint].instructions.iter() {
            let operation = &structure.program.instructions[id].operation;
            pending.retain(|results| !operation.touches().any(|register| results.contains(&register)));
            latest.iter_mut().for_each(|(_, has_barrier)| *has_barrier |= operation.opcode == Opcode::Bar);
            let Some(access) = setting.accesses.get(id).filter(|access| access.is_cached()) else { continue };
            let before = latest.replace((id, false));
            pauses
                .extend(before.map(|(before, has_barrier)| (before, Pause { waits: pending.is_empty(), has_barrier })));
            pending.extend(access.waits_for_memory().then(|| operation.writes().collect_vec()));
        }
        // An ipoint is charged until its last result has come.
        pauses.extend(latest.map(|(id, _)| (id, Pause { waits: true, has_barrier: setting.code.has_barrier })));
    }
    pauses
}

/// The first and the last warp of a wave at one stage. Times count from the first one's next request.
#[derive(Clone, Copy, Default)]
pub struct Convoy {
    /// When the stage has served all requests so far.
    free: f64,
    /// When the last warp makes its next request.
    last: f64,
}

impl Convoy {
    /// Takes in a round that keeps the stage busy for `demand`, and returns by how much that delays the last warp.
    pub fn serve(&mut self, demand: f64) -> f64 {
        let queued = self.free.max(0.0);
        let delay = (queued + demand - self.last).max(0.0);
        // The first warp is served after all of the round before.
        (self.free, self.last) = (demand, self.last + delay - queued);
        delay
    }

    /// Each warp waits for `time` after it has been served.
    pub fn wait(&mut self, time: f64) {
        self.free -= time;
    }

    /// The warps of each of an SM's thread `blocks` wait for each other.
    pub fn gather(&mut self, blocks: u64) {
        let lost = self.last / blocks as f64;
        (self.free, self.last) = (self.free - lost, self.last - lost);
    }
}
