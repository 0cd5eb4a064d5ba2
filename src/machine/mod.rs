//! One description of a GPU. Only this module knows the simulator's options by name.

mod options;

pub use options::Options;

use crate::units::Hertz;
use std::ops::Range;

/// Cycles that a result spends in operand collection and write-back, beyond its unit's latency.
const PIPELINE: u64 = 5;
/// Cycles that a request to the L2 cache spends in the crossbar, there and back.
const CROSSBAR: u64 = 16;
/// Cycles that a miss in the L2 cache spends in DRAM timing, beyond the configured latency.
const DRAM_TIMING: u64 = 48;

/// Bytes that global memory moves at a time.
pub const SECTOR_BYTES: u64 = 32;
/// Bytes in one word of a bank of shared memory.
pub const BANK_BYTES: u64 = 4;
/// Banks of shared memory.
pub const BANKS: u64 = 32;

/// The hardware that executes an instruction.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Unit {
    /// Integer and single-precision arithmetic, moves and branches.
    Simple,
    /// Loads of a kernel's parameters.
    Parameter,
    /// Integer division.
    IntegerDivide,
    /// Single-precision division.
    FloatDivide,
    /// Roots, logarithms and trigonometry.
    Special,
    /// Double-precision arithmetic.
    Double,
    /// Double-precision division.
    DoubleDivide,
    /// Exchanges between lanes.
    Shuffle,
    /// Matrix products.
    Tensor,
    /// Shared memory.
    Shared,
    /// All other memory.
    Global,
}

impl Unit {
    /// How many there are.
    pub const COUNT: usize = Self::Global as usize + 1;

    /// Whether its result is ready within a few instructions.
    pub fn is_quick(self) -> bool {
        matches!(self, Self::Simple | Self::Parameter)
    }

    /// Whether it is a memory.
    pub fn is_memory(self) -> bool {
        matches!(self, Self::Shared | Self::Global)
    }
}

/// The times of one unit, in cycles.
#[derive(Clone, Copy, Debug)]
pub struct UnitTimes {
    /// From an issue to that of an instruction which needs its result.
    pub latency: u64,
    /// For how long one instruction occupies the unit.
    pub interval: u64,
}

/// A GPU.
#[derive(Clone, Debug)]
pub struct Machine {
    /// The times of each [`Unit`].
    pub units: [UnitTimes; Unit::COUNT],
    /// The time of a hit in the L2 cache, with nothing in its way.
    pub round_trip: u64,
    /// Warp schedulers in an SM.
    pub schedulers: u64,
    /// The core clock, if it is known.
    pub clock: Option<Hertz>,
}

impl Machine {
    /// The GPU that `options` describe. What they leave out has the greatest value among GPGPU-Sim
    /// 4.2's Volta and Turing configurations.
    pub fn new(options: &Options) -> Self {
        let value = |name: &str, default: u64| options.greatest(name, 0..1).unwrap_or(default);
        let unit = |kind: &str, fields: Range<usize>, latency: u64, interval: u64| {
            // The simulator spells one option `tesnor`.
            let latencies = format!("ptx_opcode_latency_{}", kind.replace("tensor", "tesnor"));
            UnitTimes {
                latency: options.greatest(&latencies, fields.clone()).unwrap_or(latency) + PIPELINE,
                interval: options.greatest(&format!("ptx_opcode_initiation_{kind}"), fields).unwrap_or(interval),
            }
        };
        let memory = |latency| UnitTimes { latency, interval: 1 };
        let round_trip = value("gpgpu_l1_latency", 32) + value("gpgpu_l2_rop_latency", 194) + CROSSBAR;
        let units = [
            unit("int", 2..4, 5, 2),
            unit("int", 2..4, 5, 2),
            unit("int", 4..5, 145, 8),
            unit("fp", 4..5, 39, 4),
            unit("sfu", 0..1, 100, 8),
            unit("dp", 0..4, 64, 64),
            unit("dp", 4..5, 330, 130),
            unit("int", 5..6, 32, 4),
            unit("tensor", 0..1, 64, 64),
            memory(value("gpgpu_smem_latency", 30) + PIPELINE),
            memory(round_trip + value("dram_latency", 100) + DRAM_TIMING),
        ];
        let megahertz = options.get("gpgpu_clock_domains").and_then(|domains| domains.split(':').next());
        Self {
            units,
            round_trip,
            schedulers: value("gpgpu_num_sched_per_core", 4).max(1),
            clock: megahertz.and_then(|megahertz| format!("{megahertz}MHz").parse().ok()),
        }
    }
}
