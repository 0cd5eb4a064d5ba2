//! Loads, stores and atomics: where they go, and what they move.

use super::Field;
use super::addresses::{PARAMETER_STRIDE, space_at, window};
use super::interpreter::{Interpreter, Site};
use super::itinerary::{FUEL_OF_A_RUN, Leg, Visit};
use super::state::{State, lanes};
use super::symbolic::in_register;
use super::tally::Access;
use super::transactions::transactions;
use super::value::{Extension, Value};
use crate::cfg::{Address, Kind, Opcode, Operand, Operation, Owner, Space, Type, Variable};
use crate::units::{Bytes, LANES};
use itertools::Itertools;
use smallvec::SmallVec;

/// Where one lane's access goes. The space is unknown for a generic address that data decides.
#[derive(Clone, Copy)]
pub struct Target {
    pub space: Option<Space>,
    pub address: Value,
}

impl Interpreter<'_> {
    pub fn access(&mut self, state: &mut State, site: &Site<'_>, is_needed: bool) {
        let operation = site.operation;
        let Some((address, element)) = operation.address().zip(operation.source_type) else {
            self.tally.depends_on_data = true;
            state.forget(site.active.may, 0..u64::MAX);
            return self.write_unknown(state, site);
        };
        let targets: SmallVec<[Target; LANES as usize]> =
            lanes(site.active.may).map(|lane| self.target(state, site, address, lane)).collect();
        let elements =
            if operation.opcode == Opcode::St { operation.sources() } else { operation.destinations() }.len().max(1);
        self.note_access(site, &targets, element.bytes() * elements as u64);
        if !is_needed {
            return;
        }
        for (lane, target) in lanes(site.active.may).zip(targets) {
            match operation.opcode {
                Opcode::Ld => self.load_elements(state, site, lane, target, element),
                Opcode::St => self.store_elements(state, site, lane, target, element),
                _ => self.atomic(state, site, lane, target, element),
            }
        }
    }

    fn note_access(&mut self, site: &Site<'_>, targets: &[Target], bytes: u64) {
        let needed = transactions(&mut self.domain, targets, bytes, site.operation.blocks_warp());
        let is_scattered = targets.iter().any(|target| !target.address.is_known());
        let access = Access {
            space: targets.iter().map(|target| target.space).all_equal_value().ok().flatten(),
            lanes: targets.len() as u64,
            transactions: needed.count,
            lines: needed.lines,
            is_scattered,
            is_by_data: is_scattered || site.active.may != site.active.must,
        };
        self.tally.note_access(site.id, access);
        if self.keeps_visits && !is_scattered && access.space == Some(Space::Global) {
            let addresses = targets.iter().map(|target| target.address.base);
            let visit = Visit::new(site.id, addresses, bytes, self.domain.row(targets[0].address.slopes));
            self.fuel = self.fuel.saturating_sub(FUEL_OF_A_RUN * visit.run_count());
            self.tally.legs.push(Leg::Visit(visit));
        }
        if self.keeps_visits && access.space == Some(Space::Shared) {
            let turns = self.tally.turns.entry(site.id).or_default();
            *turns = turns.saturating_add(needed.count);
        }
        let is_widest = self.widest.get(&site.id).is_none_or(|(widest, _)| needed.count > widest.count);
        if let Some(first) = targets.first().filter(|_| is_widest && needed.stretch > 0) {
            self.widest.insert(site.id, (needed, first.address.slopes));
        }
    }

    fn target(&mut self, state: &State, site: &Site<'_>, Address { base, offset }: Address, lane: usize) -> Target {
        let variable = match base {
            Operand::Variable(variable) => {
                Some(&self.plan.structure.program.functions[site.function].names.variables[variable])
            }
            _ => None,
        };
        // The sum is taken in the register's width, which may be 32 bits.
        let held = self.operand(state, site, base, lane);
        let sum = self.domain.add(held, Value::known(offset as u64, held.bits));
        let address = if sum.bits < 64 { self.domain.extended(sum, false, 64) } else { sum };
        match space_of(site.operation, variable, site.function == self.plan.kernel) {
            Some(space) => Target { space: Some(space), address },
            None => {
                // An access stays inside its buffer or variable, so its least address shows the space.
                let space = address.interval(false).map(|(low, high)| [low, high].map(|end| space_at(end as u64)));
                let space = space.and_then(|[low, high]| (low == high).then_some(low));
                Target { space, address: self.domain.subtract(address, Value::known(space.map_or(0, window), 64)) }
            }
        }
    }

    /// A loaded value that may have been extended with its sign or without.
    fn either(&mut self, signed: Value, plain: Value) -> Value {
        match (Value { extension: plain.extension, ..signed }) == plain {
            true => signed,
            false => Value { extension: Extension::Sign, ..self.domain.join(signed, plain) },
        }
    }

    fn load_elements(&mut self, state: &mut State, site: &Site<'_>, lane: usize, target: Target, element: Type) {
        for (index, &destination) in (0..).zip(site.operation.destinations()) {
            let loaded = self.load(state, lane, target, index * element.bytes(), element);
            let mut value = in_register(&mut self.domain, loaded, element);
            if element.kind == Kind::Signed && element.bits < 32 {
                // GPGPU-Sim does not always extend the sign.
                let plain = in_register(&mut self.domain, loaded, Type { kind: Kind::Unsigned, ..element });
                value = self.either(value, plain);
            }
            self.write(state, site, destination, lane, value);
        }
    }

    /// The one address of an access whose contents are followed, for which the counters are pinned.
    fn followed(&mut self, target: Target, offset: u64, element: Type) -> Option<(Space, u64)> {
        let space = target.space.filter(|space| matches!(space, Space::Local | Space::Param))?;
        let is_followed = target.address.is_known() && (8..=64).contains(&element.bits);
        is_followed
            .then(|| (space, self.domain.pinned(target.address).base.wrapping_add(offset)))
            .filter(|(_, at)| *at < u64::MAX / 2)
    }

    fn load(&mut self, state: &State, lane: usize, target: Target, offset: u64, element: Type) -> Value {
        let bytes = element.bytes();
        match self.followed(target, offset, element) {
            Some((Space::Local, address)) => state.load(lane, address, bytes as u8),
            Some((Space::Param, address)) => {
                let (index, offset) = ((address / PARAMETER_STRIDE) as usize, Bytes(address % PARAMETER_STRIDE));
                self.threads.argument(Field { index, offset, bytes: Bytes(bytes) })
            }
            _ => Value::unknown(element.bits.min(64)),
        }
    }

    fn store_elements(&mut self, state: &mut State, site: &Site<'_>, lane: usize, target: Target, element: Type) {
        for (index, &source) in (0..).zip(site.operation.sources()) {
            let mut value = self.read(state, site, source, lane, element.bits.min(64));
            if site.active.must >> lane & 1 == 0 {
                let old = self.load(state, lane, target, index * element.bytes(), element);
                value = self.domain.join(old, value);
            }
            self.store(state, lane, target, index * element.bytes(), element, value);
        }
    }

    fn store(&mut self, state: &mut State, lane: usize, target: Target, offset: u64, element: Type, value: Value) {
        match self.followed(target, offset, element) {
            Some((Space::Local, address)) => {
                state.store(lane, address, Value { extension: Extension::Unknown, ..value })
            }
            _ if matches!(target.space, None | Some(Space::Local)) => state.forget(1 << lane, 0..u64::MAX),
            _ => {}
        }
    }

    fn atomic(&mut self, state: &mut State, site: &Site<'_>, lane: usize, target: Target, element: Type) {
        let old = self.load(state, lane, target, 0, element);
        self.store(state, lane, target, 0, element, Value::unknown(old.bits));
        site.operation.destinations().iter().for_each(|&destination| self.write(state, site, destination, lane, old));
    }
}

/// The memory that an access names, itself or by the `variable` in its address. A call's parameters lie in local memory.
pub fn space_of(operation: &Operation, variable: Option<&Variable>, is_in_the_kernel: bool) -> Option<Space> {
    let is_of_the_launch = is_in_the_kernel && variable.is_none_or(|own| matches!(own.owner, Owner::Caller(_)));
    let space = operation.space.or(variable.and_then(|own| own.space));
    space.map(|space| if space == Space::Param && !is_of_the_launch { Space::Local } else { space })
}
