//! A warp's registers, and the values that it is given.
//!
//! A register holds its number in its lowest bits. A load or a conversion extends that to all 64, and whatever reads it
//! cuts it to the width that it wants.

use crate::cfg::Special;
use crate::execute::Dimensions;
use crate::execute::state::{Mask, lanes};
use crate::units::{LANES, id};
use index_vec::{IndexVec, index_vec};

/// One number for each lane.
pub type Lanes = [u64; LANES as usize];

pub const ZEROS: Lanes = [0; LANES as usize];

id! {
    /// A register of any function.
    Place
}

#[derive(Clone, Copy)]
pub enum Source {
    Register(Place),
    /// The complement of a predicate.
    Not(Place),
    /// By its place among the constants.
    Constant(u32),
    Special(Special),
    Unknown,
}

/// What is the same for all warps of a thread block, or for all that have one number.
pub struct Given<'a> {
    constants: &'a [Lanes],
    lane: Lanes,
    /// Each of these has the three axes.
    block_size: [Lanes; 3],
    grid_size: [Lanes; 3],
    block_index: [Lanes; 3],
    thread_indices: Vec<[Lanes; 3]>,
}

impl<'a> Given<'a> {
    pub fn new(constants: &'a [Lanes], Dimensions { grid, block }: Dimensions) -> Self {
        let [width, height, _] = block.map(u64::from);
        // Threads are numbered along x, then y, then z.
        let indices = |warp: u64| {
            let index = |lane: usize| {
                let number = warp * LANES + lane as u64;
                [number % width, number / width % height, number / width / height]
            };
            [0, 1, 2].map(|axis| std::array::from_fn(|lane| index(lane)[axis]))
        };
        Self {
            constants,
            lane: std::array::from_fn(|lane| lane as u64),
            block_size: in_all_lanes(block),
            grid_size: in_all_lanes(grid),
            block_index: [ZEROS; 3],
            thread_indices: (0..Dimensions { grid, block }.warps_in_a_block()).map(indices).collect(),
        }
    }

    pub fn start_block(&mut self, index: [u32; 3]) {
        self.block_index = in_all_lanes(index);
    }
}

fn in_all_lanes(axes: [u32; 3]) -> [Lanes; 3] {
    axes.map(|number| [number.into(); LANES as usize])
}

#[derive(Clone, Copy, Default)]
struct Status {
    /// Until then it holds 0, whatever an earlier warp has left in it.
    is_written: bool,
    unknown: Mask,
}

pub struct Registers {
    /// The warp's number in its thread block.
    warp: usize,
    /// The lanes that have a thread.
    pub threads: Mask,
    values: IndexVec<Place, Lanes>,
    statuses: IndexVec<Place, Status>,
}

impl Registers {
    pub fn new(count: usize, warp: usize, threads: Mask) -> Self {
        Self { warp, threads, values: index_vec![ZEROS; count], statuses: index_vec![Status::default(); count] }
    }

    pub fn clear(&mut self) {
        self.statuses.raw.fill(Status::default());
    }

    /// The numbers of a source, and the lanes in which they are not known. A complement is left to the caller.
    #[inline(always)]
    pub fn read<'a>(&'a self, source: Source, given: &'a Given<'_>) -> (&'a Lanes, Mask) {
        match source {
            Source::Register(place) | Source::Not(place) => {
                let Status { is_written, unknown } = self.statuses[place];
                (if is_written { &self.values[place] } else { &ZEROS }, unknown)
            }
            Source::Constant(place) => (&given.constants[place as usize], 0),
            Source::Special(Special::Lane) => (&given.lane, 0),
            Source::Special(Special::BlockSize(axis)) => (&given.block_size[axis as usize], 0),
            Source::Special(Special::GridSize(axis)) => (&given.grid_size[axis as usize], 0),
            Source::Special(Special::BlockIndex(axis)) => (&given.block_index[axis as usize], 0),
            Source::Special(Special::ThreadIndex(axis)) => (&given.thread_indices[self.warp][axis as usize], 0),
            Source::Unknown => (&ZEROS, Mask::MAX),
        }
    }

    /// One lane's number, if it is known.
    pub fn number(&self, source: Source, given: &Given<'_>, lane: usize) -> Option<u64> {
        let (numbers, unknown) = self.read(source, given);
        let number = if let Source::Not(_) = source { !numbers[lane] & 1 } else { numbers[lane] };
        (unknown >> lane & 1 == 0).then_some(number)
    }

    /// Writes the lanes of `mask`, of which some may be `unknown`.
    #[inline(always)]
    pub fn write(&mut self, place: Option<Place>, numbers: &Lanes, mask: Mask, unknown: Mask) {
        let Some(place) = place else { return };
        let (held, status) = (&mut self.values[place], &mut self.statuses[place]);
        if mask == self.threads {
            *held = *numbers;
        } else {
            if !status.is_written {
                *held = ZEROS;
            }
            lanes(mask).for_each(|lane| held[lane] = numbers[lane]);
        }
        *status = Status { is_written: true, unknown: (status.unknown & !mask) | (unknown & mask) };
    }

    /// The same for numbers that are worked out lane by lane.
    pub fn write_each(&mut self, place: Option<Place>, results: &[Option<u64>; LANES as usize], mask: Mask) {
        let unknown = lanes(mask).map(|lane| Mask::from(results[lane].is_none()) << lane).sum();
        self.write(place, &std::array::from_fn(|lane| results[lane].unwrap_or(0)), mask, unknown);
    }
}
