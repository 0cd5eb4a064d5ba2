//! What a trace says, whatever its format.

use super::HostCall;
use super::bindings::Binding;
use crate::machine::Resources;
use crate::units::{Cycles, LANES, LaneMask, Pc, Slot, Sm};

/// One instruction issued by one warp.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Issue {
    /// The instruction.
    pub pc: Pc,
    /// When it was issued.
    pub cycle: Cycles,
    /// The SM.
    pub sm: Sm,
    /// The warp's slot on that SM.
    pub slot: Slot,
    /// The active lanes, if the format shows them.
    pub lanes: Option<LaneMask>,
    /// The line within its batch, from 0.
    pub line: u32,
}

/// The size of a launch. Launches of different shapes are bounded apart.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Shape {
    /// As the application asked for it.
    Grid {
        /// Thread blocks in each dimension.
        grid: [u32; 3],
        /// Threads of a block in each dimension.
        block: [u32; 3],
    },
    /// The number of warps, which is all that issue tuples show.
    Warps(u64),
}

impl Shape {
    /// How many warps a launch of this shape runs.
    pub fn warps(self) -> u64 {
        let product = |sizes: [u32; 3]| sizes.into_iter().map(u64::from).fold(1, u64::saturating_mul);
        match self {
            Self::Grid { grid, block } => product(grid).saturating_mul(product(block).div_ceil(LANES)),
            Self::Warps(warps) => warps,
        }
    }
}

impl std::fmt::Display for Shape {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let sizes =
            |sizes: &[u32; 3]| itertools::join(&sizes[..=sizes.iter().rposition(|&size| size != 1).unwrap_or(0)], "x");
        match self {
            Self::Grid { grid, block } => write!(f, "<<<{}, {}>>>", sizes(grid), sizes(block)),
            Self::Warps(1) => write!(f, "1 warp"),
            Self::Warps(warps) => write!(f, "{warps} warps"),
        }
    }
}

/// Anything of interest in a trace that is not an issue.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Mark {
    /// The simulator starts.
    Started,
    /// The simulator prints one of its options: name and value.
    Option(String, String),
    /// The simulator loads a PTX file.
    PtxFile(String),
    /// A line of a basic-block dump.
    DumpRow(String),
    /// The source text that the simulator has at a PC.
    Anchor(Pc, String),
    /// What a kernel, by its mangled name, needs of an SM.
    Resources(String, Resources),
    /// `NEW KERNEL`.
    NewKernel,
    /// The application calls the runtime.
    Host(HostCall),
    /// The simulator is given a launch.
    Pushed(String, Shape),
    /// A thread block of launch `uid` takes warp slots on an SM.
    Block {
        /// The SM.
        sm: Sm,
        /// The slot numbers.
        slots: std::ops::Range<u16>,
        /// The launch's number, from 1, if the log gives it.
        uid: Option<u64>,
        /// Its position in the grid, counted along x, then y, then z, if the format gives it. The
        /// simulator starts a launch's blocks in that order.
        index: Option<u64>,
    },
    /// The kernels whose statistics follow.
    KernelNames(Vec<String>),
    /// The number of the first launch whose statistics follow.
    LaunchUid(u64),
    /// `gpu_sim_cycle`: the time of the launches that have just ended.
    LaunchTime(Cycles),
    /// The simulator's running count of issues.
    IssueCount(u64),
    /// The simulator exits in good order.
    Exited,
    /// The trace cannot be used.
    Problem(super::Problem),
}

/// A mark and its place in a batch.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct PlacedMark {
    /// How many of the batch's issues come before it.
    pub after: usize,
    /// The line within its batch, from 0.
    pub line: u32,
    /// What it says.
    pub mark: Mark,
}

/// A stretch of a trace.
#[derive(Clone, Debug, Default)]
pub struct Batch {
    /// The issues, in order.
    pub issues: Vec<Issue>,
    /// The marks, in order.
    pub marks: Vec<PlacedMark>,
    /// How many lines it stands for.
    pub lines: u32,
    /// Whether it holds scheduler records. Its issues then come from those, and never from tuples.
    pub scheduled: bool,
    /// The bindings of SMs to launches, until they have gone into the marks of thread blocks.
    pub(super) bindings: Vec<Binding>,
}

impl Batch {
    /// Adds a mark at the current line.
    pub fn mark(&mut self, mark: Mark) {
        self.marks.push(PlacedMark { after: self.issues.len(), line: self.lines, mark });
    }

    /// Empties the batch and keeps its memory.
    pub fn clear(&mut self) {
        self.issues.clear();
        self.marks.clear();
        self.bindings.clear();
        (self.lines, self.scheduled) = (0, false);
    }
}
