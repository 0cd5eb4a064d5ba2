//! One instruction, for some lanes of a warp.

use super::Stop;
use super::addresses::window;
use super::arithmetic::source_bits;
use super::domain::{Domain, Slopes};
use super::plan::{Home, Plan};
use super::state::{Lanes, Mask, State, lanes};
use super::symbolic::{Approximations, Calculation};
use super::tally::{Certainty, Tally};
use super::threads::Threads;
use super::transactions::Transactions;
use super::value::Value;
use crate::analysis::timing_operands;
use crate::cfg::{BlockId, FunctionId, InstructionId, Modifier, Opcode, Operand, Operation, Space};
use crate::units::LANES;
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

/// What runs one warp's instructions, and notes what they do.
pub struct Interpreter<'a> {
    pub plan: &'a Plan<'a>,
    pub domain: Domain,
    pub threads: Threads,
    pub tally: Tally,
    /// Whether that gets its legs.
    pub keeps_visits: bool,
    /// For each access to known global addresses, its execution with the most sectors, and how that moves.
    pub widest: FxHashMap<InstructionId, (Transactions, Slopes)>,
    /// How many more instructions may be executed.
    pub fuel: u64,
    /// How many loops that data ends, and how many calls, are being followed inside each other.
    pub open_loops: u32,
    pub open_calls: u32,
    scratch: Vec<Lanes>,
}

/// The lanes for which an instruction runs.
#[derive(Clone, Copy, Debug)]
pub struct Active {
    /// Those for which its guard may hold.
    pub may: Mask,
    /// Those for which it does.
    pub must: Mask,
}

/// One instruction as it runs.
#[derive(Clone, Copy)]
pub struct Site<'a> {
    pub id: InstructionId,
    pub function: FunctionId,
    pub operation: &'a Operation,
    pub homes: &'a [Home],
    pub active: Active,
    pub certainty: Certainty,
}

impl<'a> Interpreter<'a> {
    pub fn new(plan: &'a Plan<'a>, domain: Domain, threads: Threads, fuel: u64) -> Self {
        let scratch = vec![[Value::unknown(64); LANES as usize]; plan.scratch];
        Self {
            plan,
            domain,
            threads,
            tally: Tally::default(),
            keeps_visits: false,
            widest: FxHashMap::default(),
            fuel,
            open_loops: 0,
            open_calls: 0,
            scratch,
        }
    }

    pub fn spend(&mut self, fuel: u64) -> Result<(), Stop> {
        self.fuel = self.fuel.checked_sub(fuel).ok_or(Stop::TooLong)?;
        Ok(())
    }

    /// An instruction of `block`, with those of the lanes in `mask` for which it runs.
    pub fn site(&self, state: &State, block: BlockId, id: InstructionId, mask: Mask, certainty: Certainty) -> Site<'a> {
        let program = &self.plan.structure.program;
        let (function, operation) = (program.blocks[block].function, &program.instructions[id].operation);
        let homes = &self.plan.homes[&function].raw;
        let mut active = Active { may: mask, must: mask };
        if let Some(guard) = operation.guard {
            for lane in lanes(mask) {
                let holds = self.held(state, homes[guard.register.index()], lane).holds();
                active.may &= !(Mask::from(holds == Some(!guard.holds)) << lane);
                active.must &= !(Mask::from(holds != Some(guard.holds)) << lane);
            }
        }
        Site { id, function, operation, homes, active, certainty }
    }

    #[inline]
    fn held(&self, state: &State, home: Home, lane: usize) -> Value {
        match home {
            Home::Nowhere => Value::unknown(64),
            Home::Scratch(index) => self.scratch[index][lane],
            Home::Kept(id) => state.register(id)[lane],
        }
    }

    /// An operand as it is held, in whatever width that is.
    #[inline]
    pub fn operand(&mut self, state: &State, site: &Site<'_>, operand: Operand, lane: usize) -> Value {
        match operand {
            Operand::Register(register) => self.held(state, site.homes[register.index()], lane),
            Operand::Not(register) => {
                Value::truth(self.held(state, site.homes[register.index()], lane).holds().map(|holds| !holds))
            }
            Operand::Constant(number) => Value::known(number, 64),
            Operand::Special(special) => self.threads.special(&mut self.domain, special, lane),
            Operand::Variable(variable) => self
                .plan
                .addresses
                .of(site.function, variable)
                .map_or(Value::unknown(64), |address| Value::known(address, 64)),
            Operand::Other => Value::unknown(64),
        }
    }

    #[inline]
    pub fn read(&mut self, state: &State, site: &Site<'_>, operand: Operand, lane: usize, bits: u8) -> Value {
        let value = self.operand(state, site, operand, lane);
        self.domain.resized(value, bits)
    }

    /// Writes a destination. A lane whose guard data decides may keep what it had.
    #[inline]
    pub fn write(&mut self, state: &mut State, site: &Site<'_>, destination: Operand, lane: usize, value: Value) {
        let held = match destination.register().map(|register| site.homes[register.index()]) {
            None | Some(Home::Nowhere) => return,
            Some(Home::Scratch(index)) => &mut self.scratch[index][lane],
            Some(Home::Kept(id)) => &mut state.register_mut(id)[lane],
        };
        *held = if site.active.must >> lane & 1 == 1 { value } else { self.domain.join(*held, value) };
    }

    pub fn write_unknown(&mut self, state: &mut State, site: &Site<'_>) {
        for &destination in site.operation.destinations() {
            lanes(site.active.may).for_each(|lane| self.write(state, site, destination, lane, Value::unknown(64)));
        }
    }

    /// Executes an instruction that is no branch and no call into the program.
    pub fn execute(&mut self, state: &mut State, site: &Site<'_>) -> Result<(), Stop> {
        self.spend(1)?;
        let (opcode, is_needed) = (site.operation.opcode, self.plan.needed.contains(&site.id));
        match opcode {
            _ if site.active.may == 0 => {}
            _ if opcode.accesses_memory() => self.access(state, site, is_needed),
            _ if opcode.is_pure() && is_needed => self.calculate(state, site),
            _ if opcode.is_pure() => {}
            _ => self.execute_other(state, site),
        }
        Ok(())
    }

    fn execute_other(&mut self, state: &mut State, site: &Site<'_>) {
        let mut operands = itertools::iproduct!(timing_operands(site.operation), lanes(site.active.may));
        let has_unknown = operands.any(|(&operand, lane)| !self.operand(state, site, operand, lane).is_known());
        self.tally.depends_on_data |= has_unknown || site.active.may != site.active.must;
        if site.operation.opcode.is_collective() {
            return self.exchange(state, site);
        }
        if site.operation.opcode == Opcode::Unknown {
            // It may store through any of its operands.
            state.forget(site.active.may, 0..u64::MAX);
        }
        self.write_unknown(state, site);
    }

    fn calculate(&mut self, state: &mut State, site: &Site<'_>) {
        let operation = site.operation;
        let Some((result_type, source_type)) =
            operation.result_type.zip(operation.source_type).filter(|(a, b)| a.bits.max(b.bits) <= 64)
        else {
            return self.write_unknown(state, site);
        };
        match (operation.opcode, operation.destinations().len(), operation.sources().len()) {
            (Opcode::Cvta, 1, 1) => return self.convert_address(state, site, source_type.bits),
            (Opcode::Mov, 2.., _) | (Opcode::Mov, _, 2..) => return self.repack(state, site, source_type.bits),
            _ => {}
        }
        let calculation = Calculation { operation, result_type, source_type, approximations: Approximations::Unknown };
        let (mut sources, mut results) = (SmallVec::<[Value; 4]>::new(), SmallVec::<[Value; 2]>::new());
        sources.resize(operation.sources().len(), Value::unknown(1));
        for lane in lanes(site.active.may) {
            // Neighbouring lanes often have the same sources.
            let mut is_new = results.is_empty();
            for (index, &source) in operation.sources().iter().enumerate() {
                let value = self.read(state, site, source, lane, source_bits(operation, source_type, index));
                is_new |= std::mem::replace(&mut sources[index], value) != value;
            }
            if is_new {
                results.clear();
                results.extend(
                    (0..operation.destinations().len())
                        .map(|index| calculation.result(&mut self.domain, &sources, index)),
                );
            }
            for (&destination, &result) in operation.destinations().iter().zip(&results) {
                self.write(state, site, destination, lane, result);
            }
        }
    }

    fn convert_address(&mut self, state: &mut State, site: &Site<'_>, bits: u8) {
        let operation = site.operation;
        let window = window(operation.space.unwrap_or(Space::Global));
        // Windows lie beyond what 32 bits can address.
        let added = if window > 0 && bits < 64 { Value::unknown(bits) } else { Value::known(window, bits) };
        for lane in lanes(site.active.may) {
            let address = self.read(state, site, operation.sources()[0], lane, bits);
            let converted = if operation.has(Modifier::To) {
                self.domain.subtract(address, added)
            } else {
                self.domain.add(address, added)
            };
            self.write(state, site, operation.destinations()[0], lane, converted);
        }
    }

    /// A `mov` that packs several registers into one, or unpacks one, lowest part first.
    fn repack(&mut self, state: &mut State, site: &Site<'_>, bits: u8) {
        let (sources, destinations) = (site.operation.sources(), site.operation.destinations());
        let Some((from, to)) = part_widths(site.operation, bits) else {
            return self.write_unknown(state, site);
        };
        for lane in lanes(site.active.may) {
            let parts: SmallVec<[Value; 4]> =
                sources.iter().map(|&source| self.read(state, site, source, lane, from)).collect();
            let is_known = parts.iter().all(|part| part.is_known());
            let whole = is_known.then(|| {
                (0..).zip(&parts).fold(0, |whole, (at, &part)| whole | self.domain.pinned(part).base << (at * from))
            });
            for (at, &destination) in (0..).zip(destinations) {
                let part = whole.map_or(Value::unknown(to), |whole| Value::known(whole >> (at * to), to));
                self.write(state, site, destination, lane, part);
            }
        }
    }
}

/// The widths of the sources and of the destinations of a `mov` that packs or unpacks so many `bits`.
pub fn part_widths(operation: &Operation, bits: u8) -> Option<(u8, u8)> {
    let width =
        |parts: usize| usize::from(bits).checked_div(parts).filter(|&width| width >= 8).map(|width| width as u8);
    width(operation.sources().len())
        .zip(width(operation.destinations().len()))
        .filter(|&(from, to)| from.max(to) == bits)
}
