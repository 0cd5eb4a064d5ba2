//! The buffers and variables that a kernel's accesses stay inside, and their sizes.

use super::allowance::whole_allowance;
use super::code::Code;
use super::occupancy::Occupancy;
use super::{Evidence, Scalar};
use crate::analysis::{Dataflow, Origins};
use crate::cfg::{FunctionId, InstructionId, Opcode, Operand, Owner, Program, Space, Variable, VariableId};
use crate::execute::Field;
use crate::machine::{Machine, Memory, SECTOR_BYTES};
use crate::profile::{Allocation, PointerArgument, Records};
use crate::units::{Bytes, LANES, id};
use index_vec::IndexVec;
use itertools::Itertools;
use rustc_hash::FxHashMap;
use std::collections::{BTreeMap, BTreeSet};

/// The size of a buffer about which nothing is known.
pub const ALL_OF_MEMORY: Bytes = Bytes(1 << 48);

id! {
    /// The memory that some accesses stay inside.
    RegionId
}

/// Something that an address can be an offset from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Root {
    /// A pointer among the kernel's arguments.
    Argument(PointerArgument),
    /// A variable, as one function names it.
    Variable(FunctionId, VariableId),
    /// The local memory of all threads.
    Local,
    /// The kernel's parameters.
    Parameters,
    /// Any buffer of the process, or any variable of the program.
    Anything,
}

/// One or several buffers or variables.
#[derive(Clone, Debug)]
pub struct Region {
    pub roots: BTreeSet<Root>,
    pub bytes: Bytes,
    /// Whether the host has copied to all of it.
    pub is_copied: bool,
}

impl Region {
    pub fn is_of_unknown_size(&self) -> bool {
        self.bytes >= ALL_OF_MEMORY
    }

    pub fn sectors(&self) -> f64 {
        (self.bytes.0.div_ceil(SECTOR_BYTES) + self.roots.len() as u64 - 1) as f64
    }

    /// The most of those that belong to one slice of L2, if it is one buffer or variable.
    pub fn sectors_at_a_slice(&self, memory: &Memory) -> f64 {
        let is_in_one_piece = matches!(self.roots.iter().exactly_one(), Ok(Root::Argument(_) | Root::Variable(..)));
        self.sectors() * if is_in_one_piece { memory.mapping.slice_share(self.bytes) } else { 1.0 }
    }
}

/// The buffer behind a pointer.
#[derive(Clone, Copy)]
struct Target {
    bytes: Bytes,
    /// Whether the host has copied to all of it.
    is_copied: bool,
    /// Whether its size differs between runs, and no fact gives it.
    is_observed: bool,
}

impl Target {
    const UNKNOWN: Self = Self { bytes: ALL_OF_MEMORY, is_copied: false, is_observed: false };
}

/// What a kernel's pointers lead to, and the span of all the process's buffers.
fn targets(evidence: Evidence<'_>, code: &Code<'_>, records: &Records) -> (BTreeMap<PointerArgument, Target>, Bytes) {
    // An argument beyond those of the runs comes with other buffers.
    let is_recorded = records.missing == 0 && code.scope.is_like_the_runs;
    let (program, buffers) = (&evidence.structure.program, &records.buffers.by_pointer);
    let recorded = |(&pointer, own): (&PointerArgument, &Allocation)| {
        let is_observed = own.bytes.deviation() > 0.0;
        let bytes = total([Bytes(own.bytes.max), Bytes(whole_allowance(&own.bytes))]);
        let can_be_stated = || code.kernel().and_then(|kernel| Scalar::of(program, kernel, pointer.index)).is_some();
        let is_known = is_recorded && (!is_observed || can_be_stated());
        (pointer, if is_known { Target { bytes, is_copied: own.is_copied, is_observed } } else { Target::UNKNOWN })
    };
    let mut targets: BTreeMap<_, _> = buffers.iter().map(recorded).collect();
    for fact in evidence.facts.arguments.iter().filter(|fact| Some(fact.kernel) == code.kernel()) {
        let Some(bytes) = fact.bytes.map(|bytes| bytes.min(ALL_OF_MEMORY)) else { continue };
        let own = targets.entry(PointerArgument { index: fact.index, offset: Bytes(0) }).or_insert(Target::UNKNOWN);
        *own = Target { bytes, is_copied: own.is_copied && bytes <= own.bytes, is_observed: false };
    }
    let growth = buffers.iter().map(|(pointer, own)| Bytes(targets[pointer].bytes.0.saturating_sub(own.bytes.max)));
    let heap = if is_recorded { total(growth.chain([records.buffers.span])) } else { ALL_OF_MEMORY };
    (targets, heap)
}

/// The regions of one kernel.
pub struct Regions<'a> {
    program: &'a Program,
    pub all: IndexVec<RegionId, Region>,
    by_roots: BTreeMap<BTreeSet<Root>, RegionId>,
    pointers: BTreeMap<PointerArgument, Target>,
    /// Whether each is known to lead to a buffer of its own.
    are_apart: bool,
    /// The local memory of one thread.
    pub frame: Bytes,
    local: Bytes,
    parameters: Bytes,
    /// The span of the process's buffers.
    pub heap: Bytes,
    /// All else that can come into the L2 cache: the program's code, variables and local memory.
    pub statics: Bytes,
    /// The shared memory of the thread blocks on one SM.
    pub shared: Bytes,
}

impl<'a> Regions<'a> {
    pub fn new(evidence: Evidence<'a>, code: &Code<'_>, machine: &Machine, at: (&Occupancy, &Records)) -> Self {
        let (program, (occupancy, records)) = (&evidence.structure.program, at);
        let (pointers, heap) = targets(evidence, code, records);
        let is_recorded = records.missing == 0 && code.scope.is_like_the_runs;
        let own = || code.routines.iter().flat_map(|routine| &routine.flow.names().variables);
        let frame = size_of(own().filter(|own| is_local(own)));
        let parameters = own().filter(|own| matches!(own.owner, Owner::Caller(_)));
        let dynamic = records.launches.values().map(|own| own.record.shared).max().filter(|_| is_recorded);
        let shared = own().filter(|own| own.space == Some(Space::Shared) || is_undeclared(own));
        let shared = total(
            shared.map(|own| own.bytes.map(Bytes).or(dynamic.filter(|_| own.space.is_some())).unwrap_or(ALL_OF_MEMORY)),
        );
        Self {
            program,
            all: IndexVec::new(),
            by_roots: BTreeMap::new(),
            pointers,
            are_apart: is_recorded && !records.buffers.are_shared,
            frame,
            local: in_all_sms(frame, occupancy.resident * LANES, machine),
            parameters: Bytes(
                parameters.map(|own| own.bytes.unwrap_or(8).next_multiple_of(8)).fold(0, u64::saturating_add),
            ),
            heap,
            statics: statics(program, machine),
            shared: Bytes(shared.0.saturating_mul(occupancy.thread_blocks())),
        }
    }

    /// Whether two roots can have a line in common.
    pub fn may_overlap(&self, a: Root, b: Root) -> bool {
        match (a, b) {
            (Root::Anything, _) | (_, Root::Anything) | (Root::Variable(..), Root::Variable(..)) => true,
            (Root::Argument(a), Root::Argument(b)) => a == b || !self.are_apart,
            _ => a == b,
        }
    }

    /// The sizes that only the runs support.
    pub fn observed_sizes(&self) -> impl Iterator<Item = (PointerArgument, Bytes)> {
        self.pointers.iter().filter(|(_, own)| own.is_observed).map(|(&pointer, own)| (pointer, own.bytes))
    }

    pub fn roots_in(&self, flow: &Dataflow<'_>) -> FxHashMap<InstructionId, BTreeSet<Root>> {
        access_roots(flow, |pointer| self.pointers.contains_key(&pointer))
    }

    /// The memory that some variables all lie in.
    pub fn space_of(&self, roots: &BTreeSet<Root>) -> Option<Space> {
        let space = |root: &Root| match *root {
            Root::Variable(function, id) => self.program.functions[function].names.variables[id].space,
            _ => None,
        };
        roots.iter().map(space).reduce(|a, b| a.filter(|_| a == b))?
    }

    /// The region that some roots make up.
    pub fn of(&mut self, roots: BTreeSet<Root>) -> RegionId {
        if let Some(&id) = self.by_roots.get(&roots) {
            return id;
        }
        let is_copied = |root: &Root| matches!(root, Root::Argument(own) if self.pointers.get(own).is_some_and(|own| own.is_copied));
        let region = Region {
            bytes: total(roots.iter().map(|&root| self.size(root))),
            is_copied: roots.iter().all(is_copied),
            roots: roots.clone(),
        };
        *self.by_roots.entry(roots).or_insert(self.all.push(region))
    }

    fn size(&self, root: Root) -> Bytes {
        match root {
            Root::Argument(pointer) => self.pointers.get(&pointer).map_or(ALL_OF_MEMORY, |own| own.bytes),
            Root::Variable(function, id) => size_of([&self.program.functions[function].names.variables[id]]),
            Root::Local => self.local,
            Root::Parameters => self.parameters,
            Root::Anything => total([self.heap, self.statics]),
        }
    }
}

/// All but buffers that can come into the L2 cache: a program's code, variables and local memory.
pub fn statics(program: &Program, machine: &Machine) -> Bytes {
    let variables = || program.functions.iter().flat_map(|function| &function.names.variables);
    let code = program.instructions.last().filter(|_| machine.memory.instructions.is_some());
    total([
        Bytes(code.map_or(0, |last| last.pc.0)),
        size_of(variables().filter(|own| matches!(own.space, Some(Space::Global | Space::Const)))),
        in_all_sms(size_of(variables().filter(|own| is_local(own))), machine.core.threads, machine),
    ])
}

/// The local memory of so many threads on each SM.
fn in_all_sms(frame: Bytes, threads: u64, machine: &Machine) -> Bytes {
    Bytes(frame.0.saturating_mul(threads).saturating_mul(machine.memory.sms)).min(ALL_OF_MEMORY)
}

/// A dump names variables, and declares none.
fn is_undeclared(variable: &Variable) -> bool {
    variable.space.is_none() && !matches!(variable.owner, Owner::Caller(_))
}

/// Whether each thread may have a copy of a variable in local memory, as it has of a call's parameters.
fn is_local(variable: &Variable) -> bool {
    let is_passed = variable.space == Some(Space::Param) && variable.owner == Owner::Function;
    is_passed || variable.space == Some(Space::Local) || is_undeclared(variable)
}

fn size_of<'v>(variables: impl IntoIterator<Item = &'v Variable>) -> Bytes {
    total(variables.into_iter().map(|own| own.bytes.map_or(ALL_OF_MEMORY, Bytes)))
}

fn total(sizes: impl IntoIterator<Item = Bytes>) -> Bytes {
    Bytes(sizes.into_iter().map(|own| own.0).fold(0, u64::saturating_add)).min(ALL_OF_MEMORY)
}

/// What each access of a function can be an offset from, unless that is anything. `is_pointer` says
/// which parts of the arguments are known to be pointers.
pub fn access_roots(
    flow: &Dataflow<'_>,
    is_pointer: impl Fn(PointerArgument) -> bool,
) -> FxHashMap<InstructionId, BTreeSet<Root>> {
    let variable = |operand| match operand {
        Operand::Variable(id) => Some(Root::Variable(flow.function, id)),
        _ => None,
    };
    let argument = |id: InstructionId, element: usize| {
        let fields = flow.loads_kernel_parameter(id).then(|| Field::loaded_by(&flow[id], flow.names()))?;
        let pointer = fields.get(element).map(|own| PointerArgument { index: own.index, offset: own.offset })?;
        let readers = &flow.readers[flow[id].writes().nth(element)?];
        let is_converted = readers.iter().any(|&reader| flow[reader].opcode == Opcode::Cvta);
        (is_converted || is_pointer(pointer)).then_some(Root::Argument(pointer))
    };
    let origins = Origins::new(flow, variable, argument);
    let roots = |id: InstructionId| {
        let origin = origins.of(flow[id].address()?.base);
        Some((id, origin.roots)).filter(|(_, roots)| !origin.is_foreign && !roots.is_empty())
    };
    flow.instructions.iter().filter_map(roots).collect()
}
