//! How long each kind of instruction takes: the worst seen, and no less than what is configured.

use super::code::Code;
use crate::analysis::{Dataflow, Register};
use crate::cfg::{InstructionId, Operation};
use crate::trace::{Configuration, Profile};
use rustc_hash::FxHashMap;

/// Cycles that a result spends in operand collection and write-back, beyond its unit's latency.
const PIPELINE: u64 = 5;
/// Cycles that a request to the L2 cache spends in the crossbar, there and back.
const CROSSBAR: u64 = 16;
/// Cycles that a miss in the L2 cache spends in DRAM timing, beyond the configured latency.
const DRAM_TIMING: u64 = 48;
/// Warp schedulers in an SM, where no configuration says.
const SCHEDULERS: u64 = 4;

/// The hardware that executes an instruction.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Unit {
    Simple,
    Parameter,
    IntegerDivide,
    FloatDivide,
    Special,
    Double,
    DoubleDivide,
    Shuffle,
    Tensor,
    Shared,
    Global,
}

const UNITS: usize = Unit::Global as usize + 1;

impl Unit {
    pub fn of(flow: &Dataflow<'_>, id: InstructionId) -> Self {
        let operation = flow[id].operation;
        match operation.opcode {
            "ld" if flow.loads_kernel_parameter(id) => Self::Parameter,
            "ld" | "ldu" | "st" | "atom" | "red" if operation.has("shared") => Self::Shared,
            "ld" | "ldu" | "st" | "atom" | "red" | "tex" | "tld4" | "suld" | "sust" | "cp" | "membar" | "fence" => {
                Self::Global
            }
            "wmma" if operation.has("load") || operation.has("store") => Self::Global,
            "mma" | "wmma" => Self::Tensor,
            "shfl" => Self::Shuffle,
            "div" | "rem" if operation.has("f64") => Self::DoubleDivide,
            "div" | "rem" if operation.has("f32") => Self::FloatDivide,
            "div" | "rem" => Self::IntegerDivide,
            "sqrt" | "rsqrt" | "rcp" | "sin" | "cos" | "ex2" | "lg2" | "tanh" => Self::Special,
            "add" | "sub" | "mul" | "mad" | "fma" | "min" | "max" if operation.has("f64") => Self::Double,
            _ => Self::Simple,
        }
    }

    /// Whether its result is ready within a few instructions.
    pub fn is_quick(self) -> bool {
        matches!(self, Self::Simple | Self::Parameter)
    }

    pub fn is_memory(self) -> bool {
        matches!(self, Self::Shared | Self::Global)
    }
}

/// Whether the warp issues nothing more until this instruction has completed.
pub fn blocks_warp(operation: &Operation<'_>) -> bool {
    matches!(operation.opcode, "atom" | "red" | "membar" | "fence")
}

/// The times of one unit.
#[derive(Clone, Copy, Debug, Default)]
pub struct Times {
    /// From an issue to that of an instruction which needs its result.
    pub latency: u64,
    /// For how long one instruction occupies the unit.
    pub interval: u64,
    /// The worst stall seen before an instruction that waited for no slow result.
    pub stall: u64,
}

#[derive(Debug)]
pub struct Latencies {
    units: [Times; UNITS],
    /// The worst stall that the traces show for global memory, if they show any.
    pub seen_global: Option<u64>,
    /// The time of a hit in the L2 cache, with nothing in its way.
    pub round_trip: u64,
    pub schedulers: u64,
}

impl Latencies {
    pub fn new(code: &Code<'_>, profile: &Profile) -> Self {
        let none = Configuration::new();
        let mut latencies = Self::configured(profile.configuration.as_ref().map_or(&none, |(_, options)| options));
        for routine in &code.routines {
            for &block in &routine.blocks {
                latencies.learn(&routine.flow, code.structure.program.blocks[block].instructions.iter(), profile);
            }
        }
        latencies
    }

    /// The defaults are the greatest values among GPGPU-Sim 4.2's Volta and Turing configurations.
    fn configured(options: &Configuration) -> Self {
        let value = |name: &str, fields: std::ops::Range<usize>, default: u64| {
            let list =
                options.get(name).into_iter().flat_map(|list| list.split(',')).skip(fields.start).take(fields.len());
            list.filter_map(|field| field.trim().parse::<u32>().ok()).max().map_or(default, u64::from)
        };
        let unit = |kind: &str, fields: std::ops::Range<usize>, latency, interval| Times {
            // The simulator spells one option `tesnor`.
            latency: value(
                &format!("ptx_opcode_latency_{}", kind.replace("tensor", "tesnor")),
                fields.clone(),
                latency,
            ) + PIPELINE,
            interval: value(&format!("ptx_opcode_initiation_{kind}"), fields, interval),
            stall: 1,
        };
        let memory = |latency| Times { latency, interval: 1, stall: 1 };
        let round_trip = value("gpgpu_l1_latency", 0..1, 32) + value("gpgpu_l2_rop_latency", 0..1, 194) + CROSSBAR;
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
            memory(value("gpgpu_smem_latency", 0..1, 30) + PIPELINE),
            memory(round_trip + value("dram_latency", 0..1, 100) + DRAM_TIMING),
        ];
        Self {
            units,
            seen_global: None,
            round_trip,
            schedulers: value("gpgpu_num_sched_per_core", 0..1, SCHEDULERS).max(1),
        }
    }

    /// Blames the worst stall of each instruction in a block on the slowest result that it may
    /// have waited for.
    fn learn(&mut self, flow: &Dataflow<'_>, block: impl Iterator<Item = InstructionId>, profile: &Profile) {
        // The registers that the block has touched, and the unit whose result is still to be read.
        let mut touched: FxHashMap<Register, Option<Unit>> = FxHashMap::default();
        let mut previous: Option<InstructionId> = None;
        for id in block {
            let (own, stall) = (&flow[id], profile.stalls[id].0);
            let from_elsewhere = |register: Register| {
                flow.writers[register]
                    .iter()
                    .filter(|&&writer| writer != id)
                    .take(8)
                    .map(|&writer| Unit::of(flow, writer))
                    .max_by_key(|&unit| unit as usize)
            };
            let awaited = own
                .reads
                .iter()
                .chain(&own.writes)
                .filter_map(|&register| touched.insert(register, None).unwrap_or_else(|| from_elsewhere(register)));
            let blocked = previous
                .filter(|&previous| blocks_warp(&flow[previous].operation))
                .map(|previous| Unit::of(flow, previous));
            let cause = awaited.chain(blocked).max_by_key(|&unit| unit as usize);
            own.writes.iter().for_each(|&register| _ = touched.insert(register, Some(Unit::of(flow, id))));
            match (cause, Unit::of(flow, id)) {
                (Some(Unit::Global), _) if stall > 0 => self.seen_global = self.seen_global.max(Some(stall)),
                // A block's first instruction may have waited for anything that ran before it.
                _ if previous.is_none() => {}
                (Some(Unit::Simple), Unit::Simple) => {
                    let own = &mut self.units[Unit::Simple as usize];
                    own.latency = own.latency.max(stall);
                }
                (None | Some(Unit::Simple), unit) => {
                    self.units[unit as usize].stall = self.units[unit as usize].stall.max(stall)
                }
                (Some(cause), _) => self.units[cause as usize].latency = self.units[cause as usize].latency.max(stall),
            }
            previous = Some(id);
        }
    }
}

impl std::ops::Index<Unit> for Latencies {
    type Output = Times;

    fn index(&self, unit: Unit) -> &Times {
        &self.units[unit as usize]
    }
}
