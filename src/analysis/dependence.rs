//! What the contents of a kernel's buffers can change.
//!
//! Data is whatever a kernel loads from global or constant memory, and whatever an atomic, a clock
//! or an unknown instruction returns. From there it is followed through registers, through control,
//! through calls, and through shared and local variables, each of which counts as one place. Every
//! function is taken once, with all its calls together, until nothing more is reached.
//!
//! A kernel is taken not to read a word of a shared or local variable that it has not written.

use super::influence::{Influence, controlled_blocks};
use super::pointers::{Pointee, pointees};
use super::{Dataflow, Structure};
use crate::cfg::{
    BlockId, Callee, FunctionId, InstructionId, Opcode, Operand, Operation, Owner, Program, Register, Space, VariableId,
};
use index_vec::IndexVec;
use itertools::Itertools;
use rustc_hash::FxHashSet;

/// Where data has a say in one kernel and the functions that it calls.
#[derive(Clone, Debug, Default)]
pub struct Dependence {
    /// The blocks whose branch it can decide, the exits of loops included.
    pub branches: FxHashSet<BlockId>,
    /// The blocks for which such branches decide which lanes run them.
    pub blocks: FxHashSet<BlockId>,
    /// The accesses, barriers and calls whose guard it can decide.
    pub guards: FxHashSet<InstructionId>,
    /// The instructions whose [`timing_operands`] it can reach, and the calls whose callee is unknown.
    pub addresses: FxHashSet<InstructionId>,
}

/// The operands on which an instruction's time can depend, apart from its guard.
pub fn timing_operands(operation: &Operation) -> &[Operand] {
    match operation.opcode {
        opcode if opcode.is_pure() || opcode.is_collective() => &[],
        Opcode::Call | Opcode::Mma | Opcode::WithCarry => &[],
        _ if operation.address().is_some() => &operation.inputs()[..1],
        _ => operation.inputs(),
    }
}

impl Dependence {
    /// Follows data through a kernel.
    pub(super) fn new(structure: &Structure, kernel: FunctionId) -> Self {
        let program = &structure.program;
        let flows = program
            .reachable_from(kernel)
            .into_iter()
            .map(|function| Dataflow::new(program, function, function == kernel));
        let functions = flows.map(|flow| Function { structure, pointees: pointees(&flow), flow }).collect_vec();
        let mut reached = Reached::default();
        for function in &functions {
            reached.written.extend(function.stores().flat_map(|(_, places)| places));
        }
        loop {
            let (mut found, before) = (Self::default(), reached.data.len());
            functions.iter().for_each(|function| function.follow(&mut reached, &mut found));
            if reached.data.len() == before {
                return found;
            }
        }
    }

    /// Whether no contents of the buffers can change what a warp issues, or where it goes in memory.
    pub fn is_regular(&self) -> bool {
        self.branches.is_empty() && self.guards.is_empty() && self.addresses.is_empty()
    }

    /// Whether they have a say in an access outside shared memory: in its address, or in whether it is made.
    pub fn chooses_lines(&self, program: &Program, can_run: impl Fn(BlockId) -> bool) -> bool {
        let controlled = self.blocks.iter().flat_map(|&block| program.blocks[block].instructions.iter());
        let accesses = controlled.filter(|&id| !timing_operands(&program.instructions[id].operation).is_empty());
        let mut by_data = accesses.chain(self.guards.iter().copied()).chain(self.addresses.iter().copied());
        by_data.any(|id| {
            let operation = &program.instructions[id].operation;
            let is_control = operation.opcode.jumps() || operation.is_barrier();
            can_run(program.block_of(id)) && !is_control && operation.space != Some(Space::Shared)
        })
    }
}

/// Something other than a function's own registers that data can reach.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
enum Place<'p> {
    /// A variable or a register parameter of one function.
    Own(FunctionId, Key),
    /// A variable of the module.
    Named(&'p str),
    /// Any variable of a space, since a store's own is unknown.
    Any(Space),
    /// Some variable of a space.
    Some(Space),
    /// Whether and by which lanes a function is run.
    Control(FunctionId),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
enum Key {
    Variable(VariableId),
    Register(Register),
}

#[derive(Default)]
struct Reached<'p> {
    data: FxHashSet<Place<'p>>,
    /// The places that anything is stored to.
    written: FxHashSet<Place<'p>>,
}

struct Function<'p> {
    structure: &'p Structure,
    flow: Dataflow<'p>,
    pointees: IndexVec<Register, Pointee>,
}

fn place_of(function: FunctionId, operand: Operand) -> Option<Place<'static>> {
    match operand {
        Operand::Variable(variable) => Some(Place::Own(function, Key::Variable(variable))),
        _ => Some(Place::Own(function, Key::Register(operand.register()?))),
    }
}

impl<'p> Function<'p> {
    /// The space of an access, and its variable if that is known.
    fn target(&self, operation: &Operation) -> (Option<Space>, Option<Place<'p>>) {
        let pointee = operation.address().map_or(Pointee::Several, |address| Pointee::of(address.base, &self.pointees));
        let Pointee::One(id) = pointee else { return (operation.space, None) };
        let variable = &self.flow.names().variables[id];
        let place = match (variable.owner, variable.bytes) {
            _ if operation.space == Some(Space::Param) => Place::Own(self.flow.function, Key::Variable(id)),
            // Shared arrays without a size are all one.
            (Owner::Module, None) => Place::Named(""),
            (Owner::Module, _) => Place::Named(&variable.name),
            _ => Place::Own(self.flow.function, Key::Variable(id)),
        };
        (operation.space.or(variable.space), Some(place))
    }

    /// Each instruction that may write a variable, with the places that it may change.
    fn stores(&self) -> impl Iterator<Item = (InstructionId, Vec<Place<'p>>)> {
        let anywhere = |space| [Place::Any(space), Place::Some(space)];
        self.flow.instructions.iter().filter_map(move |id| {
            let operation = &self.flow[id];
            let places = match (operation.opcode, self.target(operation)) {
                (Opcode::St | Opcode::Atom | Opcode::Red, (Some(Space::Global), _)) => return None,
                (Opcode::St | Opcode::Atom | Opcode::Red, (Some(space), Some(place))) => {
                    vec![place, Place::Some(space)]
                }
                (Opcode::St | Opcode::Atom | Opcode::Red, (Some(space), None)) => anywhere(space).into(),
                (Opcode::St | Opcode::Atom | Opcode::Red | Opcode::Cp | Opcode::Wmma | Opcode::Unknown, _) => {
                    [anywhere(Space::Shared), anywhere(Space::Local)].concat()
                }
                _ => return None,
            };
            Some((id, places))
        })
    }

    fn loads_data(&self, id: InstructionId, reached: &Reached<'p>) -> bool {
        let has = |places: &FxHashSet<Place<'p>>, place, space| {
            places.contains(&place) || places.contains(&Place::Any(space))
        };
        match self.target(&self.flow[id]) {
            _ if self.flow.loads_kernel_parameter(id) => false,
            // Without a declaration, the call that writes it is hidden too.
            (Some(Space::Param), Some(place)) => {
                reached.data.contains(&place) || self.flow.names().parameters.is_empty() && !self.is_declared(place)
            }
            (Some(space @ (Space::Shared | Space::Local)), Some(place)) => {
                has(&reached.data, place, space) || !has(&reached.written, place, space)
            }
            (Some(Space::Shared), None) => {
                reached.data.contains(&Place::Some(Space::Shared))
                    || !reached.written.contains(&Place::Some(Space::Shared))
            }
            (Some(Space::Local), None) => {
                [Space::Local, Space::Param].iter().any(|&space| reached.data.contains(&Place::Some(space)))
            }
            _ => true,
        }
    }

    fn is_declared(&self, place: Place<'p>) -> bool {
        matches!(place, Place::Own(_, Key::Variable(id)) if self.flow.names().variables[id].space.is_some())
    }

    /// Whether an instruction's result is data, whatever its operands are.
    fn gives_data(&self, id: InstructionId, reached: &Reached<'p>, is_controlled: bool) -> bool {
        match self.flow[id].opcode {
            Opcode::Ld => self.loads_data(id, reached),
            Opcode::Call => !matches!(self.structure.program.instructions[id].callee, Some(Callee::Known(_))),
            opcode if opcode.is_collective() => is_controlled,
            opcode => !opcode.is_pure(),
        }
    }

    /// Follows data through the function once, from all that it has reached so far.
    fn follow(&self, reached: &mut Reached<'p>, found: &mut Dependence) {
        let (program, flow, function) = (&self.structure.program, &self.flow, self.flow.function);
        let is_called_by_data = reached.data.contains(&Place::Control(function));
        let is_source = |register: Register| {
            let is_parameter = flow.names().parameters.contains(&Operand::Register(register));
            reached.data.contains(&Place::Own(function, Key::Register(register)))
                || (flow.writers[register].is_empty() && !is_parameter)
                || flow.writers[register].iter().any(|&writer| self.gives_data(writer, reached, is_called_by_data))
        };
        let influence = Influence::on_everything(self.structure, flow, is_source);
        let controlled = controlled_blocks(self.structure, &influence.branches);
        let is_controlled = |id| is_called_by_data || controlled.contains(&program.block_of(id));
        let is_data = |operand: &Operand| operand.register().is_some_and(|register| influence.registers[register]);
        let has_data_guard =
            |id: InstructionId| flow[id].guard.is_some_and(|guard| influence.registers[guard.register]);

        for (id, places) in self.stores() {
            // A call's argument is read only by that call, which is under the same control.
            let is_argument = flow[id].space == Some(Space::Param)
                && flow[id].address().is_some_and(|address| !flow.names().results.contains(&address.base));
            let is_copy = flow[id].address().is_none();
            if is_copy
                || flow[id].inputs().iter().any(is_data)
                || has_data_guard(id)
                || (is_controlled(id) && !is_argument)
            {
                reached.data.extend(places);
            }
        }
        for id in flow.instructions.iter().filter(|&id| self.structure.dominators.is_reachable(program.block_of(id))) {
            let (operation, callee) = (&flow[id], program.instructions[id].callee);
            // What leaves by the function's exit, or comes from other lanes, shows which lanes ran.
            let shows_lanes =
                |written: &Operand| operation.opcode.is_collective() || flow.names().results.contains(written);
            let written = operation.destinations().iter().filter(|written| shows_lanes(written));
            let written = written.filter(|written| is_data(written) || is_controlled(id));
            reached.data.extend(written.filter_map(|&written| place_of(function, written)));
            if operation.opcode == Opcode::Call || callee.is_some() {
                self.follow_call(id, reached, is_data, is_controlled(id) || has_data_guard(id));
            }
            let is_branch = operation.opcode.jumps() || operation.opcode.leaves();
            let is_opaque =
                matches!(callee, Some(Callee::Hidden | Callee::Indirect)) || operation.opcode == Opcode::Hidden;
            found.guards.extend((has_data_guard(id) && !operation.opcode.is_pure() && !is_branch).then_some(id));
            found
                .addresses
                .extend((is_opaque || (!is_branch && timing_operands(operation).iter().any(is_data))).then_some(id));
        }
        found.branches.extend(influence.branches);
        found.blocks.extend(controlled);
        found.blocks.extend(program.functions[function].blocks.iter().filter(|_| is_called_by_data));
    }

    fn follow_call(
        &self,
        id: InstructionId,
        reached: &mut Reached<'p>,
        is_data: impl Fn(&Operand) -> bool,
        is_controlled: bool,
    ) {
        let (program, operation, caller) = (&self.structure.program, &self.flow[id], self.flow.function);
        let results = operation.destinations().iter().filter_map(|&result| place_of(caller, result));
        let Some(Callee::Known(callee)) = program.instructions[id].callee else {
            // The runtime, or a function that is not known, may return anything and store anywhere.
            reached.data.extend(results);
            reached.data.extend(
                program.instructions[id]
                    .callee
                    .iter()
                    .flat_map(|_| [Space::Shared, Space::Local])
                    .flat_map(|space| [Place::Any(space), Place::Some(space)]),
            );
            return;
        };
        let names = &program.functions[callee].names;
        let has_data = |reached: &Reached<'p>, function, operand| {
            place_of(function, operand).is_some_and(|place| reached.data.contains(&place))
        };
        for (&formal, actual) in names.parameters.iter().zip(operation.sources()) {
            if is_data(actual) || has_data(reached, caller, *actual) {
                reached.data.extend(place_of(callee, formal));
            }
        }
        for (index, result) in results.enumerate() {
            if names.results.get(index).is_none_or(|&formal| has_data(reached, callee, formal)) {
                reached.data.insert(result);
            }
        }
        reached.data.extend(is_controlled.then_some(Place::Control(callee)));
    }
}
