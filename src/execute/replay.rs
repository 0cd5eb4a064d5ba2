//! A launch with all values known, which gives each warp's instructions one by one.

use super::domain::Domain;
use super::interpreter::Interpreter;
use super::memory::{BlockMemory, Contents};
use super::state::{Group, State};
use super::threads::{Place, Threads};
use super::value::Value;
use super::warp::Warp;
use super::{Dimensions, Launch, Plan, Stop, Tally};
use crate::cfg::{InstructionId, Space};
use crate::units::DeviceAddress;
use std::cell::RefCell;
use std::ops::ControlFlow;

/// The lanes' accesses in one execution of an instruction.
#[derive(Clone, Debug, Default)]
pub struct Touch {
    /// The memory and the generic address of each active lane.
    pub targets: Vec<(Space, DeviceAddress)>,
    /// How much each moves.
    pub bytes: u64,
    /// The sectors that they need, or the turns at the fullest bank of shared memory.
    pub transactions: u64,
}

/// One issue of one warp.
#[derive(Clone, Copy, Debug)]
pub struct Issued<'a> {
    /// The warp's number in the launch.
    pub warp: u64,
    /// The instruction.
    pub id: InstructionId,
    /// Its accesses. Without any, there are no targets.
    pub touch: &'a Touch,
}

/// Runs a launch on `contents`, and shows `on_issue` each issue, until that says to stop.
/// `plan` must be for [`Extent::Everything`](super::Extent), and no warp may issue more than `fuel`.
/// The result is the most that any warp did.
///
/// Thread blocks run one after another, and their warps in turn from barrier to barrier. A kernel
/// whose warps race for memory may take other paths on a GPU.
pub fn replay(
    plan: &Plan<'_>,
    launch: &Launch,
    contents: &mut Contents,
    fuel: u64,
    mut on_issue: impl FnMut(Issued<'_>) -> ControlFlow<()>,
) -> Result<Tally, Stop> {
    let dimensions = launch.dimensions.filter(|own| own.are_possible()).ok_or(Stop::Dimensions)?;
    let global = RefCell::new(std::mem::take(contents));
    let mut tally = Tally::default();
    let [width, height, depth] = dimensions.grid;
    let mut blocks = (0..).zip(itertools::iproduct!(0..depth, 0..height, 0..width));
    let outcome = blocks.try_for_each(|(number, (z, y, x)): (u64, _)| {
        let memory = BlockMemory { global: &global, shared: &RefCell::default() };
        let warps = (0..dimensions.warps_in_a_block())
            .map(|warp| start(plan, launch, dimensions, ([x, y, z], warp), memory, fuel));
        run_block(warps.collect(), &mut tally, |own| {
            on_issue(Issued { warp: number * dimensions.warps_in_a_block() + own.warp, ..own })
        })
    });
    *contents = global.into_inner();
    outcome.map(|()| tally)
}

fn start<'a>(
    plan: &'a Plan<'a>,
    launch: &Launch,
    dimensions: Dimensions,
    (block, number): ([u32; 3], u64),
    memory: BlockMemory<'a>,
    fuel: u64,
) -> (u64, Interpreter<'a>, Warp) {
    let place =
        Place { dimensions, block: block.map(|index| Value::known(index.into(), 32)), warp: Value::known(number, 32) };
    let arguments = launch
        .arguments
        .iter()
        .map(|(&field, own)| (field, Value::between(own.min.into(), own.max.into(), field.bits())));
    let (mut domain, threads) = (Domain::new(), Threads { place: Some(place), arguments: arguments.collect() });
    let group = Group { mask: threads.mask(&mut domain), state: State::new(plan.kept, Value::known(0, 64)) };
    let mut interpreter = Interpreter::new(plan, domain, threads, fuel);
    interpreter.memory = Some(memory);
    let warp = Warp::new(&mut interpreter, group);
    (number, interpreter, warp)
}

fn run_block(
    mut warps: Vec<(u64, Interpreter<'_>, Warp)>,
    tally: &mut Tally,
    mut on_issue: impl FnMut(Issued<'_>) -> ControlFlow<()>,
) -> Result<(), Stop> {
    while !warps.is_empty() {
        let mut waiting = Vec::new();
        'warps: for (number, mut interpreter, mut warp) in warps {
            while let Some(id) = warp.step(&mut interpreter)? {
                let instruction = &interpreter.plan.structure.program.instructions[id];
                if interpreter.tally.depends_on_data {
                    return Err(Stop::UnknownValue(instruction.pc));
                }
                if on_issue(Issued { warp: number, id, touch: &interpreter.touch }).is_break() {
                    return Err(Stop::Refused);
                }
                interpreter.touch.targets.clear();
                if instruction.operation.is_barrier() {
                    waiting.push((number, interpreter, warp));
                    continue 'warps;
                }
            }
            tally.cover(&interpreter.tally);
        }
        warps = waiting;
    }
    Ok(())
}
