//! The schedulers and arithmetic units of one SM.

use super::Options;
use crate::cfg::{Instruction, Kind, Modifier, Opcode, Operation};
use itertools::Itertools;

/// The stages that every instruction passes besides its unit: a register to the operand collector,
/// two to read its operands, a register to the unit, and write-back.
pub(super) const STAGES: u64 = 5;
/// The calls that the simulator carries out within one simple instruction.
const INSTANT_CALLS: [&str; 2] = ["vprintf", "__assertfail"];

/// The hardware that executes an instruction.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Unit {
    /// Integer arithmetic, logic, moves, conversions and branches.
    Integer,
    /// Single-precision arithmetic.
    Single,
    /// Double-precision arithmetic.
    Double,
    /// Division, roots, logarithms and trigonometry.
    Special,
    /// Matrix products.
    Tensor,
    /// Every memory.
    LoadStore,
}

impl Unit {
    /// How many there are.
    pub const COUNT: usize = Self::LoadStore as usize + 1;
}

/// The way of one instruction through its unit.
#[derive(Clone, Copy, Debug)]
pub struct Pipeline {
    /// The unit.
    pub unit: Unit,
    /// From its issue to that of an instruction which needs its result. A memory adds its own.
    pub latency: u64,
    /// For how long it keeps the next instruction from its scheduler or its unit.
    pub interval: u64,
}

/// The fields of the simulator's lists of latencies and intervals.
#[derive(Clone, Copy)]
enum Column {
    Add,
    Extreme,
    Multiply,
    MultiplyAdd,
    Divide,
    Shuffle,
}

/// A latency and an interval for each [`Column`].
type Table = [(u64, u64); Column::Shuffle as usize + 1];

/// One SM, without its memories.
#[derive(Clone, Debug)]
pub struct Core {
    integer: Table,
    single: Table,
    double: Table,
    special: (u64, u64),
    tensor: (u64, u64),
    /// How many of each [`Unit`] there are.
    units: [u64; Unit::COUNT],
    /// How many warp schedulers it has.
    pub schedulers: u64,
    /// If each scheduler has operand collectors of its own, how many of its instructions fill those and a unit.
    backlog: Option<u64>,
    /// Operands that one bank of registers gives in a cycle.
    operands_each_cycle: u64,
    /// From one issue of a warp to its next, if that waits for nothing but its own fetch.
    pub issue_gap: u64,
    /// What a jump, or a switch to other lanes, adds to that.
    pub refill: u64,
    /// From a thread block's last issue until its slots are free, if nothing of it is in flight.
    pub retirement: u64,
    /// The most threads that it holds.
    pub threads: u64,
}

impl Core {
    pub(super) fn new(options: &Options) -> Self {
        let times = |latency: &str, interval: &str, column: usize| {
            let latency = options.field(&format!("ptx_opcode_latency_{latency}"), column);
            (latency, options.field(&format!("ptx_opcode_initiation_{interval}"), column))
        };
        let table = |name: &str| std::array::from_fn(|column| times(name, name, column));
        let count = |name: &str| options.number(&format!("gpgpu_num_{name}_units"));
        // Fetch and decode take a cycle each, unless the front end does several rounds in one.
        let issue_gap = if options.number("gpgpu_inst_fetch_throughput") > 1 { 1 } else { 2 };
        let schedulers = options.number("gpgpu_num_sched_per_core").max(1);
        let collectors = options.number("gpgpu_operand_collector_num_units_gen") / schedulers;
        Self {
            integer: table("int"),
            single: table("fp"),
            double: table("dp"),
            special: times("sfu", "sfu", 0),
            tensor: times("tesnor", "tensor", 0),
            units: [count("int"), count("sp"), count("dp"), count("sfu"), count("tensor_core"), 1],
            schedulers,
            // One more waits in the register before the unit, and one in the unit.
            backlog: options.is_on("gpgpu_sub_core_model").then_some(collectors + 2),
            operands_each_cycle: options.number("gpgpu_reg_file_port_throughput").max(1),
            issue_gap,
            refill: issue_gap,
            retirement: STAGES + issue_gap,
            threads: options.number("gpgpu_shader_core_pipeline"),
        }
    }

    /// The way of an instruction, unless the model does not know it.
    pub fn pipeline(&self, instruction: &Instruction) -> Option<Pipeline> {
        use Opcode::*;
        let operation = &instruction.operation;
        let simple = (Unit::Integer, (1, 1));
        let (unit, (latency, interval)) = match operation.opcode {
            _ if instruction.callee.is_some() => simple,
            Call if INSTANT_CALLS.contains(&instruction.name()) => simple,
            Wmma if operation.has(Modifier::Load) || operation.has(Modifier::Store) => return None,
            Call | Cp | Nanosleep | Suld | Sust | Unknown | Hidden => return None,
            Ld | St | Atom | Red | Tex | Fence => (Unit::LoadStore, (0, 1)),
            Add | Sub => self.arithmetic(operation, Column::Add),
            Min | Max => self.arithmetic(operation, Column::Extreme),
            Mul => self.arithmetic(operation, Column::Multiply),
            Mad | Fma => self.arithmetic(operation, Column::MultiplyAdd),
            // These take at most one cycle more than the slowest plain one.
            Mul24 | Mad24 | WithCarry => {
                let plain = [Column::Add, Column::Multiply, Column::MultiplyAdd].map(|own| self.integer[own as usize]);
                (Unit::Integer, plain.iter().fold((0, 0), |most, own| (most.0.max(own.0 + 1), most.1.max(own.1 + 1))))
            }
            Div | Rem => (Unit::Special, self.arithmetic(operation, Column::Divide).1),
            Sqrt | Rsqrt | Rcp | Sin | Cos | Ex2 | Lg2 | Tanh => (Unit::Special, self.special),
            Mma | Wmma => (Unit::Tensor, self.tensor),
            Shfl => (Unit::Integer, self.integer[Column::Shuffle as usize]),
            _ => simple,
        };
        // Its operands may all lie in one bank, which also has to take its result.
        let operands = operation.reads().count() as u64;
        let conflicts = operands.div_ceil(self.operands_each_cycle).saturating_sub(1);
        // A unit finishes one instruction in a cycle, so a shorter one behind this may have to wait for another.
        let overtaken = u64::from(latency > simple.1.0);
        Some(Pipeline {
            unit: self.standing_in_for(unit),
            latency: latency + STAGES + conflicts,
            interval: interval.max(1 + conflicts) + overtaken,
        })
    }

    fn arithmetic(&self, operation: &Operation, column: Column) -> (Unit, (u64, u64)) {
        let (unit, table) = match operation.source_type.map(|own| (own.kind, own.bits)) {
            Some((Kind::Float, 32)) => (Unit::Single, &self.single),
            Some((Kind::Float, _)) => (Unit::Double, &self.double),
            _ => (Unit::Integer, &self.integer),
        };
        (unit, table[column as usize])
    }

    /// Older GPUs have no units of their own for integers and for double precision.
    fn standing_in_for(&self, unit: Unit) -> Unit {
        match (unit, self.units[unit as usize]) {
            (Unit::Integer, 0) => Unit::Single,
            (Unit::Double, 0) => Unit::Special,
            _ => unit,
        }
    }

    /// How many units of a kind work side by side. Each scheduler has one to itself if there are enough.
    pub fn width(&self, unit: Unit) -> u64 {
        self.units[unit as usize].clamp(1, self.schedulers)
    }

    /// How many of an SM's `warps` can be ahead of one of them at a unit. Warps are dealt out to the
    /// schedulers in turn.
    pub fn rivals(&self, unit: Unit, warps: u64) -> u64 {
        warps.div_ceil(self.width(unit)).saturating_sub(1)
    }

    /// For how long one warp's execution of some `code` can stop the other schedulers, with `warps` on the SM.
    ///
    /// All schedulers' instructions of one kind enter the operand collectors oldest first, and integer ones
    /// enter last. So while other instructions keep one scheduler's collectors full, an integer one of that
    /// scheduler waits, and with it those of every scheduler. Each of its warps then gets as far as its next
    /// integer instruction. Collectors are full only beyond the backlog, which those warps share.
    pub fn convoy(&self, code: &[Instruction], warps: u64) -> f64 {
        let Some(backlog) = self.backlog else { return 0.0 };
        let free = backlog as f64 / warps.div_ceil(self.schedulers).max(1) as f64;
        let pipelines = code.iter().filter_map(|own| self.pipeline(own)).filter(|own| own.unit != Unit::LoadStore);
        let pipelines = pipelines.collect_vec();
        let held = |run: &[Pipeline], free: f64| {
            let intervals = run.iter().map(|own| own.interval);
            (intervals.clone().sum::<u64>() as f64 - free * intervals.min().unwrap_or(0) as f64).max(0.0)
        };
        let mut runs = pipelines.split(|own| own.unit == Unit::Integer);
        // The last run may go on in the next block, which then has the backlog to its credit.
        let open = runs.next_back().map_or(0.0, |run| held(run, 0.0));
        open + runs.map(|run| held(run, free)).sum::<f64>()
    }

    /// The scheduler of an SM's warp of some number.
    pub fn scheduler_of(&self, warp: u64) -> u64 {
        warp % self.schedulers
    }

    /// How many of an SM's `warps` belong to other schedulers than one of them does.
    pub fn strangers(&self, warps: u64) -> u64 {
        warps - warps.div_ceil(self.schedulers)
    }
}
