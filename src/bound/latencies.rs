//! How long each kind of instruction takes: the worst seen, and no less than what is configured.

use super::code::Code;
use crate::analysis::Dataflow;
use crate::cfg::{InstructionId, Kind, Modifier, Opcode, Register, Space, Type};
use crate::machine::Unit;
use crate::profile::Profile;
use rustc_hash::FxHashMap;

impl Unit {
    /// The unit that executes an instruction.
    pub(super) fn of(flow: &Dataflow<'_>, id: InstructionId) -> Self {
        use Opcode::*;
        let operation = &flow[id];
        let is_float = |bits| operation.source_type == Some(Type { kind: Kind::Float, bits });
        match operation.opcode {
            Ld if flow.loads_kernel_parameter(id) => Self::Parameter,
            Ld | St | Atom | Red if operation.space == Some(Space::Shared) => Self::Shared,
            Ld | St | Atom | Red | Tex | Suld | Sust | Cp | Fence => Self::Global,
            Wmma if operation.has(Modifier::Load) || operation.has(Modifier::Store) => Self::Global,
            Mma | Wmma => Self::Tensor,
            Shfl => Self::Shuffle,
            Div | Rem if is_float(64) => Self::DoubleDivide,
            Div | Rem if is_float(32) => Self::FloatDivide,
            Div | Rem => Self::IntegerDivide,
            Sqrt | Rsqrt | Rcp | Sin | Cos | Ex2 | Lg2 | Tanh => Self::Special,
            Add | Sub | Mul | Mad | Fma | Min | Max if is_float(64) => Self::Double,
            _ => Self::Simple,
        }
    }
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
    units: [Times; Unit::COUNT],
    /// The worst stall that the traces show for global memory, if they show any.
    pub seen_global: Option<u64>,
    /// The time of a hit in the L2 cache, with nothing in its way.
    pub round_trip: u64,
    pub schedulers: u64,
}

impl Latencies {
    pub fn new(code: &Code<'_>, profile: &Profile) -> Self {
        let machine = profile.machine();
        let mut latencies = Self {
            units: machine.units.map(|unit| Times { latency: unit.latency, interval: unit.interval, stall: 1 }),
            seen_global: None,
            round_trip: machine.round_trip,
            schedulers: machine.schedulers,
        };
        for routine in &code.routines {
            for &block in &routine.blocks {
                latencies.learn(&routine.flow, code.structure.program.blocks[block].instructions.iter(), profile);
            }
        }
        latencies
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
                .touches()
                .filter_map(|register| touched.insert(register, None).unwrap_or_else(|| from_elsewhere(register)));
            let blocked =
                previous.filter(|&previous| flow[previous].blocks_warp()).map(|previous| Unit::of(flow, previous));
            let cause = awaited.chain(blocked).max_by_key(|&unit| unit as usize);
            own.writes().for_each(|register| _ = touched.insert(register, Some(Unit::of(flow, id))));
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
