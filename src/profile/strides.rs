//! The issues that only move a warp on to its next instruction, which are most.
//!
//! Whether an issue is such a one follows from its PC and the one before it in its slot. Warps interleave, so a
//! processor cannot predict that, and a branch on it would cost more than all the rest. So one pass without a
//! branch notes their stalls, and lists the other issues.

use super::listing::Listing;
use crate::analysis::Structure;
use crate::cfg::InstructionId;
use crate::limits;
use crate::trace::Issue;
use crate::units::{Cycles, Pc, Slot, Sm};

/// How many issues are sorted out at a time.
pub const BATCH: usize = 256;
/// A slot's place is its number plus so much for each SM. That is odd, so that SMs use different sets of a cache.
const SLOTS_OF_AN_SM: usize = limits::SLOTS as usize + 33;

/// A place that no two slots share.
#[inline(always)]
pub fn place(sm: Sm, slot: Slot) -> usize {
    usize::from(sm.0) * SLOTS_OF_AN_SM + usize::from(slot.0)
}

/// What is kept for each possible PC.
#[derive(Clone, Copy)]
struct Row {
    /// The row from which a warp needs no more than its stall noted, and the worst such stall.
    follows: u64,
    stall: Cycles,
}

/// One that follows no row. No stall exceeds its own, so none is noted.
const CROSSING: Row = Row { follows: u64::MAX, stall: Cycles(u64::MAX) };

/// A slot's latest issue.
#[derive(Clone, Copy, Default)]
pub struct Latest {
    row: u64,
    pub cycle: Cycles,
}

/// An issue that needs more, by its position, and its slot's issue before it.
#[derive(Clone, Copy, Default)]
pub struct Crossing {
    pub index: usize,
    pub before: Latest,
}

pub struct Strides {
    /// Rows are for PCs from this one on, a power of two apart.
    first_pc: u64,
    shift: u32,
    rows: Vec<Row>,
    instructions: Vec<Option<InstructionId>>,
    slots: Vec<Latest>,
}

impl Strides {
    pub fn new(structure: &Structure) -> Self {
        let instructions = &structure.program.instructions;
        let first_pc = instructions.first().map_or(0, |first| first.pc.0);
        let shift = instructions.iter().fold(1 << 8, |all, own| all | own.pc.0.wrapping_sub(first_pc)).trailing_zeros();
        // A dump may leave out functions. PCs beyond a very large gap are followed one by one.
        let span = instructions.last().map_or(0, |last| last.pc.0.wrapping_sub(first_pc) >> shift);
        let rows = 2 + span.min(16 * instructions.len() as u64) as usize;
        let mut strides =
            Self { first_pc, shift, rows: vec![CROSSING; rows], instructions: vec![None; rows], slots: Vec::new() };
        let row_of = |id: InstructionId| row(instructions[id].pc, first_pc, shift, rows);
        let is_barrier = |id| structure.ipg.barriers.binary_search(&id).is_ok();
        for (id, ipoint) in structure.ipg.ipoints.iter_enumerated() {
            let is_last = structure.program.blocks[ipoint.block].exits && structure.ipg.next_in_block(id).is_none();
            for own in ipoint.instructions.iter().filter(|&own| row_of(own) < rows - 1) {
                strides.instructions[row_of(own)] = Some(own);
                // Whether a warp can end is asked of all warps, at another's issue.
                let may_end = is_last && own == ipoint.instructions.last();
                if own != ipoint.instructions.start && !is_barrier(own) && !is_barrier(own - 1) && !may_end {
                    strides.rows[row_of(own)] = Row { follows: row_of(own - 1) as u64, stall: Cycles(0) };
                }
            }
        }
        strides
    }

    /// Takes in up to [`BATCH`] issues, puts those that need more at the start of `all`, and returns their number.
    #[inline(never)]
    pub fn sort_out(&mut self, issues: &[Issue], listing: Listing, all: &mut [Crossing; BATCH]) -> usize {
        let (first_pc, shift, rows) = (self.first_pc, self.shift, &mut self.rows[..]);
        // Until a trace is known to list every instruction, no row matches.
        let unless_listed = if listing == Listing::Every { 0 } else { 1 << 63 };
        let (mut count, mut slots) = (0, &mut self.slots[..]);
        for (index, issue) in issues.iter().enumerate() {
            let (number, place) = (row(issue.pc, first_pc, shift, rows.len()), place(issue.sm, issue.slot));
            if place >= slots.len() {
                slots = grown(&mut self.slots, place, rows.len() - 1);
            }
            let before = std::mem::replace(&mut slots[place], Latest { row: number as u64, cycle: issue.cycle });
            let (row, (stall, is_backwards)) = (&mut rows[number], issue.cycle.0.overflowing_sub(before.cycle.0));
            let mut is_plain = before.row | unless_listed == row.follows;
            if is_backwards || stall > row.stall.0 {
                is_plain = note_stall(row, stall, is_plain && !is_backwards);
            }
            all[count % BATCH] = Crossing { index, before };
            count += usize::from(!is_plain);
        }
        count
    }

    /// The instruction of an issue, unless that was a crossing which the table does not reach.
    #[inline(always)]
    pub fn instruction(&self, issue: Latest) -> Option<InstructionId> {
        self.instructions[issue.row as usize]
    }

    /// That of a slot's latest issue.
    pub fn latest(&self, sm: Sm, slot: Slot) -> Option<InstructionId> {
        self.instruction(*self.slots.get(place(sm, slot))?)
    }

    /// The worst stall that a plain issue of each instruction had.
    pub fn stalls(&self) -> impl Iterator<Item = (InstructionId, Cycles)> {
        let plain = self.rows.iter().zip(&self.instructions).filter(|(row, _)| row.follows != CROSSING.follows);
        plain.filter_map(|(row, &instruction)| Some((instruction?, row.stall)))
    }
}

/// The row of a PC. The last of the `rows` is for all that have none.
#[inline(always)]
fn row(pc: Pc, first_pc: u64, shift: u32, rows: usize) -> usize {
    // A PC between two rows has its low bits come out on top.
    pc.0.wrapping_sub(first_pc).rotate_right(shift).min(rows as u64 - 1) as usize
}

/// Makes room for a place. A slot that has had no issue is at the row `nowhere`.
#[cold]
fn grown(slots: &mut Vec<Latest>, place: usize, nowhere: usize) -> &mut [Latest] {
    slots.resize(place + 1, Latest { row: nowhere as u64, cycle: Cycles(0) });
    slots
}

#[cold]
fn note_stall(row: &mut Row, stall: u64, is_plain: bool) -> bool {
    row.stall = if is_plain { Cycles(stall) } else { row.stall };
    is_plain
}
