//! Where each warp of a launch goes in global memory, and in what order.
//!
//! An address is a number plus multiples of the counters, as any value is. So a few visits stand for all
//! the thread blocks of a class and all the iterations of a loop, and any one of them can be worked out
//! from those with a few multiplications.

use super::classes::{Classes, PLACE};
use super::{Access, Dimensions, FUEL, Launch, Plan, Stop, Tally};
use crate::cfg::{InstructionId, Space};
use crate::machine::LINE_BYTES;
use crate::units::DeviceAddress;
use itertools::Itertools;
use rustc_hash::FxHashSet;
use smallvec::SmallVec;
use std::ops::Range;

/// The most classes of thread blocks. Finding a block's class takes a search through them.
const CLASSES: usize = 1 << 14;
/// The fuel for keeping one run of bytes, which limits an itinerary to some tens of megabytes.
pub(super) const FUEL_OF_A_RUN: u64 = 16;

/// The value of each counter: a block's z, y and x and a warp's number, each from the start of its class,
/// and then the iterations of the loops, outermost first.
type Counters = SmallVec<[u64; 8]>;

/// One access of a warp to known global addresses.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Visit {
    /// The instruction.
    pub id: InstructionId,
    /// The runs of consecutive bytes that its lanes cover with all counters at 0, ascending.
    runs: SmallVec<[Range<u64>; 2]>,
    slopes: SmallVec<[i64; 6]>,
}

/// Part of a warp's way through memory.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Leg {
    /// One access.
    Visit(Visit),
    /// So many iterations of a loop, with the next counter.
    Repeat(u64, Vec<Leg>),
}

/// Thread blocks that do the same, at addresses that move evenly from one to the next.
#[derive(Debug)]
pub struct BlockClass {
    /// Their z, y and x.
    places: [Range<u64>; 3],
    /// The numbers of warps that do the same, and what each of them does.
    pub warps: Vec<(Range<u64>, Tally)>,
}

/// The visits of all warps of one launch.
#[derive(Debug)]
pub struct Itinerary {
    dimensions: Dimensions,
    /// Each thread block is in exactly one.
    pub classes: Vec<BlockClass>,
    /// The accesses that it leaves out, since some of their addresses are not known.
    pub unplaced: FxHashSet<InstructionId>,
}

impl Visit {
    /// Lanes that each move `bytes`, from `addresses` on.
    pub(super) fn new(id: InstructionId, addresses: impl Iterator<Item = u64>, bytes: u64, slopes: &[i64]) -> Self {
        let runs = addresses.sorted_unstable().map(|start| start..start.saturating_add(bytes));
        let joined = runs.coalesce(|a, b| if b.start <= a.end { Ok(a.start..b.end) } else { Err((a, b)) });
        Self { id, runs: joined.collect(), slopes: slopes.into() }
    }

    pub(super) fn run_count(&self) -> u64 {
        self.runs.len() as u64
    }

    /// About how many lines it asks for.
    pub fn lines(&self) -> u64 {
        self.runs.iter().map(|run| (run.end - run.start).div_ceil(LINE_BYTES)).sum()
    }

    /// Whether all thread blocks of its class go to the same addresses.
    pub fn is_common_to_its_class(&self) -> bool {
        self.slopes.iter().take(PLACE - 1).all(|&slope| slope == 0)
    }

    /// Its runs of bytes, moved by `shift`.
    pub fn runs(&self, shift: u64) -> impl Iterator<Item = Range<u64>> {
        self.runs.iter().map(move |run| run.start.wrapping_add(shift)..run.end.wrapping_add(shift))
    }

    fn shift(&self, counters: &[u64]) -> u64 {
        let terms = self.slopes.iter().zip(counters).map(|(&slope, &counter)| (slope as u64).wrapping_mul(counter));
        terms.fold(0, u64::wrapping_add)
    }

    /// The address past its last byte, for counters up to `last`.
    fn end(&self, last: &[u64]) -> DeviceAddress {
        let rises = self.slopes.iter().zip(last).map(|(&slope, &last)| (slope.max(0) as u64).saturating_mul(last));
        DeviceAddress(rises.fold(self.runs.last().map_or(0, |run| run.end), u64::saturating_add))
    }
}

impl BlockClass {
    /// How many thread blocks it has.
    pub fn size(&self) -> u64 {
        self.places.iter().map(|range| range.end - range.start).fold(1, u64::saturating_mul)
    }

    /// The sum of some count over the warps of one of them.
    pub fn total(&self, count: impl Fn(&Tally) -> u64) -> f64 {
        self.warps.iter().map(|(numbers, tally)| (numbers.end - numbers.start) as f64 * count(tally) as f64).sum()
    }
}

impl Itinerary {
    /// That of a launch whose size and arguments are all known. It leaves out whatever data decides.
    pub fn new(plan: &Plan<'_>, launch: &Launch) -> Result<Self, Stop> {
        let dimensions = launch.dimensions.filter(|own| own.are_possible()).ok_or(Stop::Dimensions)?;
        let (mut classes, mut unplaced) = (Vec::new(), FxHashSet::default());
        Classes { plan, launch, counted: Vec::new(), fuel: FUEL, keeps_visits: true }.run(|warps| {
            let places = std::array::from_fn(|axis| warps[0].0[axis].clone());
            let is_unplaced = |own: &Access| own.is_scattered && matches!(own.space, None | Some(Space::Global));
            let accesses = warps.iter().flat_map(|(_, tally)| &tally.accesses);
            unplaced.extend(accesses.filter(|(_, own)| is_unplaced(own)).map(|(&id, _)| id));
            let warps = warps.into_iter().map(|(cuboid, tally)| (cuboid[PLACE - 1].clone(), tally)).collect();
            classes.push(BlockClass { places, warps });
        })?;
        if classes.len() > CLASSES { Err(Stop::TooLong) } else { Ok(Self { dimensions, classes, unplaced }) }
    }

    /// Shows `look` each visit, with the greatest value of each of its counters.
    fn for_each_visit<'a>(&'a self, mut look: impl FnMut(&'a Visit, &[u64])) {
        let last_of = |range: &Range<u64>| range.end - range.start - 1;
        let mut waiting = Vec::new();
        for class in &self.classes {
            for (numbers, Tally { legs, .. }) in &class.warps {
                waiting.push((legs, class.places.iter().chain([numbers]).map(last_of).collect::<Counters>()));
            }
        }
        while let Some((legs, last)) = waiting.pop() {
            for leg in legs {
                match leg {
                    Leg::Visit(visit) => look(visit, &last),
                    Leg::Repeat(times, body) => waiting.push((body, last.iter().copied().chain([times - 1]).collect())),
                }
            }
        }
    }

    /// For each visit, an address that it goes to and the address past the highest.
    pub fn reaches(&self) -> Vec<Range<DeviceAddress>> {
        let mut reaches = Vec::new();
        self.for_each_visit(|visit, last| reaches.push(DeviceAddress(visit.runs[0].start)..visit.end(last)));
        reaches
    }

    /// Each visit, and how often warps make it in the whole launch.
    pub fn visits(&self) -> Vec<(&Visit, f64)> {
        let mut visits = Vec::new();
        self.for_each_visit(|visit, last| visits.push((visit, last.iter().map(|&last| last as f64 + 1.0).product())));
        visits
    }

    /// The class of a thread block and the ways of its warps. Blocks are counted along x, then y, then z.
    pub fn thread_block(&self, index: u64) -> Option<(&BlockClass, Vec<Walk<'_>>)> {
        let [width, height, _] = self.dimensions.grid.map(u64::from);
        let place = [index / width / height, index / width % height, index % width];
        let holds = |class: &&BlockClass| class.places.iter().zip(&place).all(|(range, at)| range.contains(at));
        let class = self.classes.iter().find(holds)?;
        let mut walks = Vec::new();
        for (numbers, Tally { legs, .. }) in &class.warps {
            walks.extend((0..numbers.end - numbers.start).map(|warp| {
                let within = place.iter().zip(&class.places).map(|(at, range)| at - range.start);
                Walk { counters: within.chain([warp]).collect(), open: vec![OpenLoop { legs, next: 0, times: 1 }] }
            }));
        }
        Some((class, walks))
    }
}

struct OpenLoop<'a> {
    legs: &'a [Leg],
    next: usize,
    times: u64,
}

/// The visits of one warp in order, each with the distance by which its runs are moved.
pub struct Walk<'a> {
    counters: Counters,
    /// The warp's whole way, and then the loops that it is in.
    open: Vec<OpenLoop<'a>>,
}

impl<'a> Iterator for Walk<'a> {
    type Item = (&'a Visit, u64);

    fn next(&mut self) -> Option<Self::Item> {
        loop {
            let innermost = self.open.last_mut()?;
            let leg = innermost.legs.get(innermost.next);
            innermost.next += 1;
            match (leg, self.counters.last_mut()?) {
                (Some(Leg::Visit(visit)), _) => return Some((visit, visit.shift(&self.counters))),
                (Some(&Leg::Repeat(times, ref legs)), _) => {
                    self.open.push(OpenLoop { legs, next: 0, times });
                    self.counters.push(0);
                }
                (None, iteration) if *iteration + 1 < innermost.times => {
                    *iteration += 1;
                    innermost.next = 0;
                }
                (None, _) => {
                    self.open.pop();
                    self.counters.pop();
                }
            }
        }
    }
}
