//! What warps do: the blocks that they run, their loops' iterations and their accesses.

use super::Census;
use super::itinerary::Leg;
use crate::analysis::LoopId;
use crate::cfg::{BlockId, InstructionId, Space};
use rustc_hash::{FxHashMap, FxHashSet};

/// Whether data decides which lanes run some code.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Certainty {
    Exact,
    ByData,
}

/// How often a warp runs a block.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Executions {
    /// The executions that data has no say in.
    pub certain: u64,
    /// Whether data can add more.
    pub is_open: bool,
}

impl Executions {
    /// Whether there can be so many.
    pub fn can_reach(self, count: u64) -> bool {
        self.is_open || count <= self.certain
    }
}

impl std::fmt::Display for Executions {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{}{}", self.certain, if self.is_open { " or more" } else { "" })
    }
}

/// The worst of one instruction's accesses.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Access {
    /// The memory that they go to, if that is always the same and known.
    pub space: Option<Space>,
    /// The lanes that make one.
    pub lanes: u64,
    /// Sectors of global or local memory, or turns at the fullest bank of shared memory.
    pub transactions: u64,
    /// The lines that those sectors lie in.
    pub lines: u64,
    /// Whether data decides its addresses.
    pub is_scattered: bool,
    /// Whether data decides its addresses or its guard.
    pub is_by_data: bool,
}

/// What one warp does, or the most that any of several does.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Tally {
    /// The blocks that can run. No other can.
    pub blocks: FxHashMap<BlockId, Executions>,
    /// The blocks whose branch can split the warp, apart from those that are open.
    pub splits: FxHashSet<BlockId>,
    /// For each loop that can be entered, the most executions of its header by one thread for one
    /// entry, or `None` if only data ends it.
    pub trips: FxHashMap<LoopId, Option<u64>>,
    /// The accesses that can be made.
    pub accesses: FxHashMap<InstructionId, Access>,
    /// What the warps of a launch do together.
    pub census: Census,
    /// Whether data has a say in any branch, guard or address.
    pub depends_on_data: bool,
    /// One warp's way through global memory, where an itinerary is made.
    pub legs: Vec<Leg>,
    /// Its turns at the banks of shared memory in all executions of each access, where an itinerary is made.
    pub turns: FxHashMap<InstructionId, u64>,
}

impl Tally {
    /// Whether a block's branch can send a warp's lanes different ways.
    pub fn may_split(&self, block: BlockId) -> bool {
        self.splits.contains(&block) || self.blocks.get(&block).is_some_and(|own| own.is_open)
    }

    /// How often a block runs, whatever the data.
    pub fn executions(&self, block: BlockId) -> u64 {
        self.blocks.get(&block).map_or(0, |own| own.certain)
    }

    pub(super) fn note_block(&mut self, block: BlockId, certainty: Certainty) {
        let own = self.blocks.entry(block).or_default();
        match certainty {
            Certainty::Exact => own.certain = own.certain.saturating_add(1),
            Certainty::ByData => own.is_open = true,
        }
    }

    pub(super) fn note_trips(&mut self, id: LoopId, trips: Option<u64>) {
        let own = self.trips.entry(id).or_insert(trips);
        *own = own.zip(trips).map(|(own, trips)| own.max(trips));
    }

    pub(super) fn note_access(&mut self, id: InstructionId, access: Access) {
        let own = self.accesses.entry(id).or_insert(access);
        *own = Access {
            space: own.space.filter(|_| own.space == access.space),
            lanes: own.lanes.max(access.lanes),
            transactions: own.transactions.max(access.transactions),
            lines: own.lines.max(access.lines),
            is_scattered: own.is_scattered || access.is_scattered,
            is_by_data: own.is_by_data || access.is_by_data,
        };
        self.depends_on_data |= access.is_by_data;
    }

    /// Adds what the same warp does in `times` iterations that are each like `iteration`.
    pub(super) fn repeat(&mut self, iteration: Self, times: u64) {
        self.absorb(&iteration, |own, each| own.saturating_add(each.saturating_mul(times)));
        if times > 0 && !iteration.legs.is_empty() {
            self.legs.push(Leg::Repeat(times, iteration.legs));
        }
    }

    /// Takes in other warps of the same launch.
    pub(super) fn add_class(&mut self, other: &Self) {
        self.absorb(other, u64::max);
        self.census.add(&other.census);
    }

    /// Widens it to cover what another launch does.
    pub fn cover(&mut self, other: &Self) {
        self.absorb(other, u64::max);
        self.census.cover(&other.census);
    }

    fn absorb(&mut self, other: &Self, count: impl Fn(u64, u64) -> u64) {
        for (&block, more) in &other.blocks {
            let own = self.blocks.entry(block).or_default();
            *own = Executions { certain: count(own.certain, more.certain), is_open: own.is_open || more.is_open };
        }
        for (&id, &more) in &other.turns {
            let own = self.turns.entry(id).or_default();
            *own = count(*own, more);
        }
        self.splits.extend(&other.splits);
        other.trips.iter().for_each(|(&id, &trips)| self.note_trips(id, trips));
        other.accesses.iter().for_each(|(&id, &access)| self.note_access(id, access));
        self.depends_on_data |= other.depends_on_data;
    }
}
