//! What the warps of a launch do together: how many can run each block, and how their addresses lie.

use super::classes::{Cuboid, PLACE};
use super::transactions::Transactions;
use crate::cfg::{BlockId, InstructionId};
use crate::machine::SECTOR_BYTES;
use crate::units::Bytes;
use itertools::Itertools;
use rustc_hash::FxHashMap;

/// The warps that can run a block.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Attendance {
    /// A bit for each of their numbers within a thread block.
    numbers: u32,
    /// How many they are at most.
    pub warps: u64,
}

impl Attendance {
    /// How many of them one thread block has at most.
    pub fn in_a_thread_block(self) -> u64 {
        self.numbers.count_ones().into()
    }
}

/// How the known addresses of one access lie, from warp to warp.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Tiling {
    /// The consecutive bytes that neighbouring warps cover together in one execution each.
    pub stretch: Bytes,
    /// Whether no two of those warps go to the same addresses.
    pub is_disjoint: bool,
    /// The consecutive bytes that one warp covers.
    pub of_a_warp: Bytes,
    /// How far the next warp of its thread block is from it, or 0 if that is not known.
    pub step: Bytes,
}

impl Tiling {
    /// That of warps which each cover a `stretch`, from anywhere on.
    pub fn of_a_warp(stretch: Bytes) -> Self {
        Self { stretch, is_disjoint: false, of_a_warp: stretch, step: Bytes(0) }
    }

    /// `slopes` say how the addresses move with each coordinate of `class`.
    pub(super) fn new(transactions: Transactions, slopes: &[i64], class: &Cuboid) -> Self {
        let step = |axis: usize| slopes.get(axis).map_or(0, |slope| slope.unsigned_abs());
        let axes = (class.len() - PLACE..class.len()).map(|axis| (step(axis), class[axis].end - class[axis].start - 1));
        let (mut stretch, mut is_disjoint) = (transactions.stretch, true);
        for (step, further) in axes.filter(|&(_, further)| further > 0).sorted_unstable() {
            is_disjoint &= step >= stretch.max(SECTOR_BYTES);
            if step <= stretch.saturating_add(SECTOR_BYTES) {
                stretch = stretch.saturating_add(step.saturating_mul(further));
            }
        }
        Self {
            stretch: Bytes(stretch),
            is_disjoint,
            of_a_warp: Bytes(transactions.stretch),
            step: Bytes(step(class.len() - 1)),
        }
    }
}

/// What the warps of one launch do together, or the worst of several launches.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Census {
    /// For each block that can run.
    pub blocks: FxHashMap<BlockId, Attendance>,
    /// For each access to global memory whose addresses are known, in the class of warps that tiles best.
    pub tilings: FxHashMap<InstructionId, Tiling>,
}

impl Census {
    /// That of one class of warps.
    pub(super) fn of(
        class: &Cuboid,
        blocks: impl Iterator<Item = BlockId>,
        tilings: FxHashMap<InstructionId, Tiling>,
    ) -> Self {
        let place = &class[class.len() - PLACE..];
        let attendance = Attendance {
            numbers: place[PLACE - 1].clone().map(|number| 1 << number).sum(),
            warps: place.iter().map(|range| range.end - range.start).fold(1, u64::saturating_mul),
        };
        Self { blocks: blocks.map(|block| (block, attendance)).collect(), tilings }
    }

    /// Adds other warps of the same launch. Those at the edge of a grid tile less than the rest, and
    /// are few.
    pub(super) fn add(&mut self, other: &Self) {
        self.absorb(other, u64::saturating_add, Tiling::max);
    }

    /// Widens it to cover another launch.
    pub(super) fn cover(&mut self, other: &Self) {
        // Sets are a power of two, so the step with more factors of two uses fewer of them.
        let worse = |a: Tiling, b: Tiling| Tiling {
            stretch: a.stretch.min(b.stretch),
            is_disjoint: a.is_disjoint && b.is_disjoint,
            of_a_warp: a.of_a_warp.min(b.of_a_warp),
            step: std::cmp::max_by_key(a.step, b.step, |step| step.0.trailing_zeros()),
        };
        self.absorb(other, u64::max, worse);
    }

    fn absorb(&mut self, other: &Self, warps: fn(u64, u64) -> u64, tiling: fn(Tiling, Tiling) -> Tiling) {
        for (&block, more) in &other.blocks {
            let own = self.blocks.entry(block).or_default();
            *own = Attendance { numbers: own.numbers | more.numbers, warps: warps(own.warps, more.warps) };
        }
        for (&id, &more) in &other.tilings {
            self.tilings.entry(id).and_modify(|own| *own = tiling(*own, more)).or_insert(more);
        }
    }
}
