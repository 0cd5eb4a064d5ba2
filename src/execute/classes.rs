//! The warps of a launch, in classes that each need one execution.
//!
//! A warp has a coordinate for each argument with a range, for its block's z, y and x, and for its
//! number in the block. One execution starts at the corner of a cuboid of those, with a counter for
//! each, and closing the counters says how much of the cuboid it stood for. All warps of the corner's
//! thread block run before its counters are closed, so a class of thread blocks is alike as a whole.
//! The rest is cut into further cuboids.

use super::domain::Domain;
use super::interpreter::Interpreter;
use super::state::{Group, State};
use super::tally::Tally;
use super::threads::{Place, Threads};
use super::value::Value;
use super::warp::Warp;
use super::{Census, Dimensions, Field, Launch, Plan, Stop, Tiling};
use itertools::Itertools;
use std::ops::Range;

/// A range for each coordinate, the outermost counter's first.
pub type Cuboid = Vec<Range<u64>>;

/// The coordinates that say where a warp is: z, y, x and its number.
pub const PLACE: usize = 4;
/// The width of a thread's and a block's index.
const INDEX_BITS: u8 = 32;

/// Runs the warps of one launch.
pub struct Classes<'a> {
    pub plan: &'a Plan<'a>,
    pub launch: &'a Launch,
    /// The fields that are coordinates. Any other with a range is followed as data is.
    pub counted: Vec<Field>,
    pub fuel: u64,
    /// Whether the tallies get their legs.
    pub keeps_visits: bool,
}

impl Classes<'_> {
    /// Shows `on_blocks` each class of thread blocks, as its classes of warps and what those do.
    pub fn run(mut self, mut on_blocks: impl FnMut(Vec<(Cuboid, Tally)>)) -> Result<(), Stop> {
        let values = self.counted.iter().map(|field| self.launch.arguments[field]);
        let mut whole: Cuboid = values.map(|values| 0..values.max.abs_diff(values.min).saturating_add(1)).collect();
        let dimensions = self.launch.dimensions.unwrap_or(Dimensions { grid: [1; 3], block: [1; 3] });
        whole.extend(dimensions.grid.into_iter().rev().map(|size| 0..size.into()));
        let mut waiting = vec![whole];
        while let Some(cuboid) = waiting.pop() {
            let warps = self.run_corner(&cuboid, dimensions.warps_in_a_block())?;
            let class = &warps[0].0;
            // The rest along one axis takes all of the inner ones, which keeps the pieces few.
            for axis in (0..cuboid.len()).filter(|&axis| class[axis].end < cuboid[axis].end) {
                let rest = class[axis].end..cuboid[axis].end;
                waiting.push([&class[..axis], &[rest], &cuboid[axis + 1..]].concat());
            }
            on_blocks(warps);
        }
        Ok(())
    }

    /// Runs the `warps` of the thread block at a cuboid's corner.
    fn run_corner(&mut self, cuboid: &Cuboid, warps: u64) -> Result<Vec<(Cuboid, Tally)>, Stop> {
        let mut domain = Domain::new();
        let first = |axis: usize| self.counted.get(axis).map(|field| (self.launch.arguments[field].min, field.bits()));
        let coordinates = cuboid.iter().enumerate().map(|(axis, range)| {
            let (first, bits) = first(axis).unwrap_or((0, INDEX_BITS));
            open_coordinate(&mut domain, range, first, bits)
        });
        let coordinates = coordinates.collect_vec();
        let arguments = self.launch.arguments.iter().map(|(&field, values)| {
            match self.counted.iter().position(|&own| own == field) {
                Some(axis) => (field, coordinates[axis]),
                None => (field, Value::between(values.min.into(), values.max.into(), field.bits())),
            }
        });
        let threads = Threads { place: None, arguments: arguments.collect() };
        let block = std::array::from_fn(|axis| coordinates[cuboid.len() - 1 - axis]);
        let mut interpreter = Interpreter::new(self.plan, domain, threads, self.fuel);
        interpreter.keeps_visits = self.keeps_visits;
        let mut done = Vec::new();
        let mut numbers = 0..warps;
        while !numbers.is_empty() {
            let warp = open_coordinate(&mut interpreter.domain, &numbers, 0, INDEX_BITS);
            interpreter.threads.place = self.launch.dimensions.map(|dimensions| Place { dimensions, block, warp });
            run_warp(&mut interpreter)?;
            let alike = close_coordinate(&mut interpreter.domain, &numbers);
            numbers.start = alike.end;
            done.push((alike, std::mem::take(&mut interpreter.tally), std::mem::take(&mut interpreter.widest)));
        }
        self.fuel = interpreter.fuel;
        let mut domain = interpreter.domain;
        let mut blocks = cuboid.clone();
        blocks.iter_mut().rev().for_each(|range| *range = close_coordinate(&mut domain, range));
        let classes = done.into_iter().map(|(numbers, mut tally, widest)| {
            let class = [&blocks[..], &[numbers]].concat();
            let tilings = widest.iter().map(|(&id, &(own, slopes))| (id, Tiling::new(own, domain.row(slopes), &class)));
            tally.census = Census::of(&class, tally.blocks.keys().copied(), tilings.collect());
            (class, tally)
        });
        Ok(classes.collect())
    }
}

/// Opens a counter, and returns the coordinate that it moves through a range, counted from `first`.
fn open_coordinate(domain: &mut Domain, range: &Range<u64>, first: i64, bits: u8) -> Value {
    let counter = domain.open();
    let corner = Value::known(range.start.wrapping_add_signed(first), bits);
    domain.advancing(corner, counter, (range.end - range.start > 1).into())
}

/// Closes the innermost counter, and returns the part of its range that was executed.
fn close_coordinate(domain: &mut Domain, range: &Range<u64>) -> Range<u64> {
    let last = domain.close(Some(range.end - range.start - 1)).unwrap_or(0);
    range.start..range.start + last + 1
}

fn run_warp(interpreter: &mut Interpreter<'_>) -> Result<(), Stop> {
    let plan = interpreter.plan;
    let mask = interpreter.threads.mask(&mut interpreter.domain);
    let mut group = Group { mask, state: State::new(plan.kept, Value::unknown(64)) };
    interpreter.spend(1 + group.state.weight())?;
    if interpreter.threads.place.is_some() {
        return Warp::new(interpreter, group).finish(interpreter);
    }
    // Not even the warp's lanes are known.
    let first = plan.structure.program.functions[plan.kernel].blocks.start;
    interpreter.cross(&mut group.state, None, first, group.mask);
    interpreter.function_by_data(first, group).map(drop)
}
