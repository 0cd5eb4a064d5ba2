//! What is worked out once for a kernel, before any of its warps runs.
//!
//! Most instructions only compute what is stored, and decide no path and no address. Those are left
//! out, which also keeps them from pinning counters.

use super::addresses::Addresses;
use super::state::KeptId;
use super::{Field, Stop};
use crate::analysis::{Dataflow, LoopId, Structure, timing_operands};
use crate::cfg::{BlockId, Callee, FunctionId, InstructionId, Opcode, Operand, Owner, Register, Space, VariableId};
use index_vec::IndexVec;
use itertools::Itertools;
use rustc_hash::{FxHashMap, FxHashSet};
use std::collections::BTreeSet;

/// The largest parameter that CUDA allows.
const PARAMETER_BYTES: u64 = 32 << 10;

/// Where a register is held.
#[derive(Clone, Copy, Debug)]
pub enum Home {
    /// Nothing that is executed reads it.
    Nowhere,
    /// It lives within one ipoint, at this place of a table that all ipoints share.
    Scratch(usize),
    Kept(KeptId),
}

/// A kernel, ready to be executed.
pub struct Plan<'s> {
    pub(super) structure: &'s Structure,
    pub(super) kernel: FunctionId,
    pub(super) addresses: Addresses,
    pub(super) homes: FxHashMap<FunctionId, IndexVec<Register, Home>>,
    /// The instructions whose results are needed.
    pub(super) needed: FxHashSet<InstructionId>,
    /// Where each loop's iterations are counted.
    pub(super) trips: FxHashMap<LoopId, KeptId>,
    /// Each block's place in the order in which only back edges run backwards.
    pub(super) positions: FxHashMap<BlockId, usize>,
    pub(super) kept: usize,
    pub(super) scratch: usize,
    fields: BTreeSet<Field>,
}

/// Something that holds a value which an instruction may need.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Holder {
    Register(FunctionId, Register),
    /// A call's parameter or result.
    Parameter(FunctionId, VariableId),
    /// All local and shared memory.
    Memory,
}

impl<'s> Plan<'s> {
    /// Fails if the program hides some of the kernel's code.
    pub fn new(structure: &'s Structure, kernel: FunctionId) -> Result<Self, Stop> {
        let flows = flows(structure, kernel)?;
        let functions = flows.iter().map(|flow| flow.function).collect_vec();
        let (needed, read) = slice(structure, &flows);
        let blocks =
            functions.iter().flat_map(|&function| structure.loops.order(structure.program.functions[function].blocks));
        let blocks = blocks.collect_vec();
        let positions: FxHashMap<_, _> = blocks.iter().copied().zip(0..).collect();
        let trips: FxHashMap<_, _> =
            blocks.iter().filter_map(|&block| structure.loops.headed_by(block)).zip((0..).map(KeptId::new)).collect();
        let mut plan = Self {
            structure,
            kernel,
            addresses: Addresses::new(&structure.program, kernel, &functions),
            homes: FxHashMap::default(),
            fields: read_fields(&flows[0], |id| needed.contains(id)),
            kept: trips.len(),
            scratch: 0,
            needed,
            trips,
            positions,
        };
        flows.iter().for_each(|flow| plan.find_homes(flow, &read));
        Ok(plan)
    }

    /// The parts of the kernel's arguments that can change its time.
    pub fn fields(&self) -> impl Iterator<Item = Field> {
        self.fields.iter().copied()
    }

    fn find_homes(&mut self, flow: &Dataflow<'_>, read: &FxHashSet<Holder>) {
        let ipoints = &self.structure.ipg.ipoints;
        let ipoint_of = |id: &InstructionId| ipoints.raw.partition_point(|ipoint| ipoint.instructions.end <= *id);
        let mut used: FxHashMap<usize, usize> = FxHashMap::default();
        let home = |register: Register| {
            let (writers, readers) = (&flow.writers[register], &flow.readers[register]);
            let is_result = flow.names().results.contains(&Operand::Register(register));
            let starts_afresh = writers.first().is_some_and(|&first| {
                flow[first].guard.is_none() && readers.first().is_none_or(|&reader| first < reader)
            });
            // A callee runs between a call's arguments and its results.
            let is_private = !flow.is_set_elsewhere(register)
                && !is_result
                && writers.iter().all(|&id| flow[id].opcode != Opcode::Call);
            match writers.iter().chain(readers).map(ipoint_of).all_equal_value() {
                _ if !read.contains(&Holder::Register(flow.function, register)) => Home::Nowhere,
                Ok(ipoint) if starts_afresh && is_private => {
                    let count = used.entry(ipoint).or_default();
                    *count += 1;
                    self.scratch = self.scratch.max(*count);
                    Home::Scratch(*count - 1)
                }
                _ => {
                    self.kept += 1;
                    Home::Kept(KeptId::new(self.kept - 1))
                }
            }
        };
        let homes = flow.writers.indices().map(home).collect();
        self.homes.insert(flow.function, homes);
    }
}

/// The flows of a kernel and then of all that it calls, unless the program hides some of their code.
pub(super) fn flows(structure: &Structure, kernel: FunctionId) -> Result<Vec<Dataflow<'_>>, Stop> {
    let functions = structure.program.reachable_from(kernel).into_iter();
    let flows = functions.map(|own| Dataflow::new(&structure.program, own, own == kernel));
    flows.map(|flow| Some(flow).filter(|flow| flow.complete).ok_or(Stop::HiddenCode)).collect()
}

fn holder(flow: &Dataflow<'_>, operand: Operand) -> Option<Holder> {
    match operand {
        Operand::Variable(variable) if flow.names().variables[variable].space == Some(Space::Param) => {
            Some(Holder::Parameter(flow.function, variable))
        }
        _ => operand.register().map(|register| Holder::Register(flow.function, register)),
    }
}

/// The instructions and the holders whose values can reach a branch, a guard or an address.
fn slice(structure: &Structure, flows: &[Dataflow<'_>]) -> (FxHashSet<InstructionId>, FxHashSet<Holder>) {
    // For each holder, the instructions that write it and the holders that go into it.
    let mut feeds: FxHashMap<Holder, (Vec<InstructionId>, Vec<Holder>)> = FxHashMap::default();
    let mut wanted = Vec::new();
    for flow in flows {
        for id in flow.instructions.iter() {
            let operation = &flow[id];
            let holders =
                |operands: &[Operand]| operands.iter().filter_map(|&operand| holder(flow, operand)).collect_vec();
            let guard = operation.guard.map(|guard| Holder::Register(flow.function, guard.register));
            let timing = timing_operands(operation).iter().filter_map(|operand| operand.register());
            wanted.extend(timing.map(|register| Holder::Register(flow.function, register)));
            wanted.extend(guard.filter(|_| !operation.opcode.is_pure()));
            let memory = operation.address().and_then(|address| match operation.space {
                Some(Space::Param) => holder(flow, address.base)
                    .filter(|own| matches!(own, Holder::Parameter(..)))
                    .or(Some(Holder::Memory)),
                Some(Space::Local | Space::Shared) | None => Some(Holder::Memory),
                Some(Space::Global | Space::Const) => None,
            });
            let mut inputs = match operation.opcode {
                Opcode::Ld => memory.filter(|_| !flow.loads_kernel_parameter(id)).into_iter().collect(),
                Opcode::Call => Vec::new(),
                _ => holders(operation.sources()),
            };
            inputs.extend(guard);
            let mut outputs = holders(operation.destinations());
            outputs.extend(memory.filter(|_| operation.opcode != Opcode::Ld));
            for output in outputs {
                let (writers, sources) = feeds.entry(output).or_default();
                writers.push(id);
                sources.extend(&inputs);
            }
            if let Some(Callee::Known(callee)) = structure.program.instructions[id].callee {
                let Some(inner) = flows.iter().find(|inner| inner.function == callee) else { continue };
                let passed = inner.names().parameters.iter().zip(operation.sources());
                let passed = passed.map(|(&formal, &actual)| (holder(inner, formal), holder(flow, actual)));
                let returned = operation.destinations().iter().zip(&inner.names().results);
                let returned = returned.map(|(&actual, &formal)| (holder(flow, actual), holder(inner, formal)));
                for (to, from) in passed.chain(returned).filter_map(|(to, from)| to.zip(from)) {
                    feeds.entry(to).or_default().1.push(from);
                    // A callee may take its parameter's address, and read it as local memory.
                    feeds.entry(Holder::Memory).or_default().1.push(from);
                }
            }
        }
    }
    let (mut needed, mut read) = (FxHashSet::default(), FxHashSet::default());
    while let Some(holder) = wanted.pop() {
        if let Some((writers, sources)) = read.insert(holder).then(|| feeds.get(&holder)).flatten() {
            needed.extend(writers);
            wanted.extend(sources);
        }
    }
    (needed, read)
}

/// The parts of a kernel's parameters that some of its instructions read.
pub(super) fn read_fields(flow: &Dataflow<'_>, is_needed: impl Fn(&InstructionId) -> bool) -> BTreeSet<Field> {
    let parameter = |operand: Operand| match operand {
        Operand::Variable(variable) => match flow.names().variables[variable] {
            ref own @ crate::cfg::Variable { owner: Owner::Caller(Some(index)), .. } => Some((index, own.bytes)),
            _ => None,
        },
        _ => None,
    };
    let mut fields = BTreeSet::new();
    for operation in flow.instructions.iter().filter(is_needed).map(|id| &flow[id]) {
        fields.extend(Field::loaded_by(operation, flow.names()));
        // Through its address, any part of a parameter can be read.
        for (index, bytes) in operation.sources().iter().filter_map(|&source| parameter(source)) {
            fields.extend(Field::words(index, bytes.unwrap_or(0).min(PARAMETER_BYTES)));
        }
    }
    fields
}
