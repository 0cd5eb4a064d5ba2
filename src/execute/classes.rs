//! The warps of a launch, in classes that each need one execution.
//!
//! A warp has a coordinate for each argument with a range, for its block's z, y and x, and for its
//! number in the block. One execution starts at the corner of a cuboid of those, with a counter for
//! each, and closing the counters says how much of the cuboid it stood for. The rest is cut into
//! further cuboids.

use super::domain::Domain;
use super::interpreter::Interpreter;
use super::state::{Group, State};
use super::tally::Tally;
use super::threads::{Place, Threads};
use super::value::Value;
use super::warp::Warp;
use super::{Census, Dimensions, Field, Launch, Plan, Stop, Tiling};
use std::ops::Range;

/// A range for each coordinate, the outermost counter's first.
pub type Cuboid = Vec<Range<u64>>;

/// The coordinates that say where a warp is: z, y, x and its number.
pub const PLACE: usize = 4;

/// Runs the warps of one launch.
pub struct Classes<'a> {
    pub plan: &'a Plan<'a>,
    pub launch: &'a Launch,
    /// The fields that are coordinates. Any other with a range is followed as data is.
    pub counted: Vec<Field>,
    pub fuel: u64,
}

impl Classes<'_> {
    /// Shows `on_class` each class of warps, and what its warps do.
    pub fn run(mut self, mut on_class: impl FnMut(&Cuboid, Tally)) -> Result<(), Stop> {
        let values = self.counted.iter().map(|field| self.launch.arguments[field]);
        let mut whole: Cuboid = values.map(|values| 0..values.max.abs_diff(values.min).saturating_add(1)).collect();
        let dimensions = self.launch.dimensions.unwrap_or(Dimensions { grid: [1; 3], block: [1; 3] });
        whole.extend(
            dimensions
                .grid
                .into_iter()
                .rev()
                .map(|size| 0..size.into())
                .chain(std::iter::once(0..dimensions.warps_in_a_block())),
        );
        let mut waiting = vec![whole];
        while let Some(cuboid) = waiting.pop() {
            let (class, tally) = self.run_corner(&cuboid)?;
            // The rest along one axis takes all of the inner ones, which keeps the pieces few.
            for axis in (0..cuboid.len()).filter(|&axis| class[axis].end < cuboid[axis].end) {
                let rest = class[axis].end..cuboid[axis].end;
                waiting.push([&class[..axis], &[rest], &cuboid[axis + 1..]].concat());
            }
            on_class(&class, tally);
        }
        Ok(())
    }

    fn run_corner(&mut self, cuboid: &Cuboid) -> Result<(Cuboid, Tally), Stop> {
        let mut domain = Domain::new();
        let counters: Vec<_> = cuboid.iter().map(|_| domain.open()).collect();
        let mut coordinate = |axis: usize, first: i64, bits: u8| {
            let corner = Value::known(cuboid[axis].start.wrapping_add_signed(first), bits);
            domain.advancing(corner, counters[axis], (cuboid[axis].end - cuboid[axis].start > 1).into())
        };
        let arguments = self.launch.arguments.iter().map(|(&field, values)| {
            match self.counted.iter().position(|&own| own == field) {
                Some(axis) => (field, coordinate(axis, values.min, field.bits())),
                None => (field, Value::between(values.min.into(), values.max.into(), field.bits())),
            }
        });
        let arguments = arguments.collect();
        let [z, y, x, warp] = std::array::from_fn(|axis| coordinate(cuboid.len() - PLACE + axis, 0, 32));
        let threads = Threads {
            place: self.launch.dimensions.map(|dimensions| Place { dimensions, block: [x, y, z], warp }),
            arguments,
        };
        let mut group =
            Group { mask: threads.mask(&mut domain), state: State::new(self.plan.kept, Value::unknown(64)) };
        let mut interpreter = Interpreter::new(self.plan, domain, threads, self.fuel);
        interpreter.spend(1 + group.state.weight())?;
        if self.launch.dimensions.is_some() {
            Warp::new(&mut interpreter, group).finish(&mut interpreter)?;
        } else {
            // Not even the warp's lanes are known.
            let first = self.plan.structure.program.functions[self.plan.kernel].blocks.start;
            interpreter.cross(&mut group.state, None, first, group.mask);
            interpreter.function_by_data(first, group)?;
        }
        self.fuel = interpreter.fuel;
        let mut class = cuboid.clone();
        for range in class.iter_mut().rev() {
            range.end = range.start + 1 + interpreter.domain.close(Some(range.end - range.start - 1)).unwrap_or(0);
        }
        let Interpreter { mut tally, widest, domain, .. } = interpreter;
        let tilings = widest.iter().map(|(&id, &(own, slopes))| (id, Tiling::new(own, domain.row(slopes), &class)));
        tally.census = Census::of(&class, tally.blocks.keys().copied(), tilings.collect());
        Ok((class, tally))
    }
}
