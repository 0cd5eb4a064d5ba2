//! A launch's warps, run on known and unknown values: their paths, lanes, addresses and trips. No I/O.
//!
//! Each thread has its real indices and the launch's real arguments, and whatever it loads is
//! unknown. That gives exact figures where data has no say, and limits where it has some.
//!
//! | Part | Its job |
//! |---|---|
//! | `value`, `domain` | Numbers that are known, known for each of many warps or iterations, or limited |
//! | `arithmetic`, `symbolic`, `collectives`, `access`, `interpreter` | What one instruction does |
//! | `warp` | Known branches, by a reconvergence stack |
//! | `region` | Branches that data decides, thread by thread |
//! | `acceleration`, `classes` | Many iterations, and many warps, in one execution |
//! | `transactions`, `tally`, `census` | What one access needs, what one warp does, and what all do together |
//! | `executor`, `paths` | Recorded launches, and the paths that their warps are checked against |
//! | `itinerary` | The addresses of each warp in order, for a launch that no run made |
//! | `replay` | A launch with all of memory known |

mod acceleration;
mod access;
mod addresses;
mod arithmetic;
mod census;
mod classes;
mod collectives;
mod control;
mod domain;
mod executor;
mod interpreter;
mod itinerary;
mod launch;
mod paths;
mod plan;
mod region;
mod replay;
mod state;
mod symbolic;
mod tally;
mod threads;
mod transactions;
mod value;
mod warp;

pub use census::{Attendance, Census, Tiling};
pub use executor::{Executed, Executor};
pub use itinerary::{BlockClass, Itinerary, Leg, Visit, Walk};
pub use launch::{Dimensions, Field, Launch, Values};
pub use paths::{Mismatch, Paths, WarpPaths};
pub use plan::Plan;
pub use replay::{Contents, Issued, Replayer, Touch};
pub use tally::{Access, Executions, Tally};

use crate::units::Pc;
use classes::Classes;

/// The most instructions that are executed for one launch: some seconds of work.
const FUEL: u64 = 8 << 20;
/// An argument's range is followed value by value if it has at most this many, and that takes at
/// most this share of the fuel. Otherwise it is followed as a range of data is.
const COUNTED_VALUES: u64 = 1 << 12;
const COUNTED_FUEL: u64 = FUEL / 8;

/// Why a launch cannot be followed to its end.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Stop {
    /// The program does not show all that it runs.
    #[error("the program hides some of its code, as a dump or an indirect call does")]
    HiddenCode,
    /// A function calls itself.
    #[error("it is recursive")]
    Recursion,
    /// Data decides whether threads end inside a device function.
    #[error("data can end its threads inside a device function")]
    ExitByData,
    /// A warp never ends, whatever the data.
    #[error("a warp never ends")]
    Endless,
    /// It takes too much work.
    #[error("its warps and iterations are too many and too different")]
    TooLong,
    /// CUDA does not allow its grid or its thread blocks.
    #[error("its size is not one that CUDA allows")]
    Dimensions,
    /// In a replay, an instruction needs a result that is not worked out here.
    #[error("the instruction at PC {0} needs a value that cannot be worked out")]
    UnknownValue(Pc),
    /// In a replay, the caller has seen enough.
    #[error("it was stopped")]
    Refused,
}

/// What a launch's warps can do, whatever its buffers hold.
#[derive(Debug, Default)]
pub struct Execution {
    /// The most that any warp does.
    pub tally: Tally,
    /// What each warp does.
    pub paths: Paths,
}

/// Runs every warp of a launch, with its loaded values unknown.
pub fn execute(plan: &Plan<'_>, launch: &Launch) -> Result<Execution, Stop> {
    if launch.dimensions.is_some_and(|dimensions| !dimensions.are_possible()) {
        return Err(Stop::Dimensions);
    }
    let run = |counted: Vec<Field>, fuel: u64| {
        let mut execution = Execution::default();
        Classes { plan, launch, counted, fuel, keeps_visits: false }.run(|warps| {
            for (class, tally) in warps {
                execution.paths.add(&class, &tally.blocks);
                execution.tally.add_class(&tally);
            }
        })?;
        Ok(execution)
    };
    let is_countable = |values: &Values| (1..COUNTED_VALUES).contains(&values.max.abs_diff(values.min));
    let counted: Vec<Field> =
        launch.arguments.iter().filter(|(_, values)| is_countable(values)).map(|(&field, _)| field).collect();
    if counted.is_empty() { run(counted, FUEL) } else { run(counted, COUNTED_FUEL).or_else(|_| run(Vec::new(), FUEL)) }
}
