//! A launch with all values known, which gives each warp's instructions one by one.
//!
//! A search replays thousands of inputs, so this has none of the generality of [`execute`](super::execute): a register
//! is 32 plain numbers, and an instruction is decoded once into a loop over them. Rare instructions go lane by lane
//! through the same arithmetic as there.

mod access;
mod code;
mod instructions;
mod memory;
mod registers;
mod vector;
mod warp;

pub use access::Touch;
pub use memory::Contents;

use super::addresses::{Addresses, window};
use super::plan::{flows, read_fields};
use super::{Field, Launch, Stop, Tally};
use crate::analysis::Structure;
use crate::cfg::{FunctionId, InstructionId, Space, VariableId};
use crate::trace::LaunchRecord;
use crate::units::DeviceAddress;
use access::Memories;
use code::Code;
use itertools::Itertools;
use registers::Given;
use std::collections::BTreeSet;
use std::ops::ControlFlow;
use warp::Warp;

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

/// A kernel, ready to be replayed.
pub struct Replayer<'s> {
    structure: &'s Structure,
    kernel: FunctionId,
    addresses: Addresses,
    fields: BTreeSet<Field>,
    code: Code<'s>,
}

/// All that the warps of one replay share.
struct Surroundings<'a> {
    replayer: &'a Replayer<'a>,
    given: Given<'a>,
    memories: Memories<'a>,
    /// The latest access.
    touch: Touch,
}

impl<'s> Replayer<'s> {
    /// Fails if the program hides some of the kernel's code.
    pub fn new(structure: &'s Structure, kernel: FunctionId) -> Result<Self, Stop> {
        let flows = flows(structure, kernel)?;
        let functions = flows.iter().map(|flow| flow.function).collect_vec();
        let addresses = Addresses::new(&structure.program, kernel, &functions);
        let code = Code::new(structure, &flows, &addresses);
        Ok(Self { structure, kernel, addresses, fields: read_fields(&flows[0], |_| true), code })
    }

    /// A recorded launch, with all that the kernel reads of its arguments.
    pub fn launch(&self, record: &LaunchRecord) -> Launch {
        Launch::with(record, self.fields.iter().copied())
    }

    /// The generic address at which a replay finds a variable.
    pub fn address_of(&self, function: FunctionId, variable: VariableId) -> Option<DeviceAddress> {
        let space = self.structure.program.functions[function].names.variables[variable].space?;
        let space = if space == Space::Param { Space::Local } else { space };
        Some(DeviceAddress(window(space) + self.addresses.of(function, variable)?))
    }

    /// Runs a launch on `contents`, and shows `on_issue` each issue, until that says to stop. No warp may issue more
    /// than `fuel`. The result has the most that any warp did of each block and loop, and the splits.
    ///
    /// Thread blocks run one after another, and their warps in turn from barrier to barrier. A kernel
    /// whose warps race for memory may take other paths on a GPU.
    pub fn replay(
        &self,
        launch: &Launch,
        contents: &mut Contents,
        fuel: u64,
        mut on_issue: impl FnMut(Issued<'_>) -> ControlFlow<()>,
    ) -> Result<Tally, Stop> {
        let dimensions = launch.dimensions.filter(|own| own.are_possible()).ok_or(Stop::Dimensions)?;
        let (given, memories) = (Given::new(&self.code.constants, dimensions), Memories::new(contents, launch));
        let mut around = Surroundings { replayer: self, given, memories, touch: Touch::default() };
        let mut warps = (0..dimensions.warps_in_a_block()).map(|own| Warp::new(self, dimensions, own)).collect_vec();
        let [width, height, depth] = dimensions.grid;
        for (first, (z, y, x)) in (0..).step_by(warps.len()).zip(itertools::iproduct!(0..depth, 0..height, 0..width)) {
            around.given.start_block([x, y, z]);
            around.memories.start_block();
            warps.iter_mut().for_each(|warp| warp.start(self, fuel));
            while warps.iter().any(Warp::is_running) {
                for (number, warp) in (first..).zip(&mut warps) {
                    while let Some((id, is_barrier)) = warp.step(&mut around)? {
                        if on_issue(Issued { warp: number, id, touch: &around.touch }).is_break() {
                            return Err(Stop::Refused);
                        }
                        around.touch.targets.clear();
                        if is_barrier {
                            break;
                        }
                    }
                }
            }
        }
        let mut tally = Tally::default();
        warps.iter().for_each(|warp| tally.cover(&warp.tally()));
        Ok(tally)
    }
}
