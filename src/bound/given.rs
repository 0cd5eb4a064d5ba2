//! What the arguments of some launches say of a kernel's loops.

use super::code::Code;
use super::{Basis, Evidence, Scope};
use crate::analysis::{Dataflow, Influence, LoopId, MEANINGFUL_TRIPS, prove_trips};
use crate::cfg::{InstructionId, Opcode, Space};
use crate::execute::Field;
use itertools::Itertools;
use rustc_hash::{FxHashMap, FxHashSet};

#[derive(Default)]
pub struct Given {
    /// For the loops that they limit, the most trips, and what that rests on.
    pub trips: FxHashMap<LoopId, (u64, Basis)>,
    /// The loops that an argument with a fact can end. The runs need not show their limit.
    pub beyond_runs: FxHashSet<LoopId>,
}

impl Given {
    /// Also tells the kernel's dataflow what its arguments hold.
    pub fn new(evidence: Evidence<'_>, code: &mut Code<'_>, scope: &Scope) -> Self {
        let structure = evidence.structure;
        let Some(kernel) = code.routines.last_mut().filter(|_| !scope.launches.is_empty()) else {
            return Self::default();
        };
        let flow = &mut kernel.flow;
        let loaded = |id| {
            let values = scope.values(Field::loaded_by(&flow[id], flow.names()).into_iter().exactly_one().ok()?)?;
            Some((id, values.min..=values.max))
        };
        flow.arguments = flow.instructions.iter().filter_map(loaded).collect();
        // An execution loses track of a wide range, and a loop's test of a long chain of values.
        let trips = |id: LoopId| {
            let is_own = !flow.arguments.is_empty() && structure.function_of_loop(id) == flow.function;
            let proven = is_own.then(|| prove_trips(structure, flow, id)).flatten().map(|proof| proof.max);
            let executed = scope.tally.as_ref().and_then(|tally| *tally.trips.get(&id)?);
            let lowest = executed.filter(|&trips| trips < MEANINGFUL_TRIPS).into_iter().chain(proven).min()?;
            Some((id, (lowest, scope.basis)))
        };
        let loops = code.loops.iter().map(|&(id, _)| id);
        let beyond_runs =
            if scope.is_as_recorded { FxHashSet::default() } else { ended_by_facts(evidence, flow, loops.clone()) };
        Self { trips: loops.filter_map(trips).collect(), beyond_runs }
    }
}

/// The loops with an exit that an argument with a fact may have a say in.
fn ended_by_facts(
    evidence: Evidence<'_>,
    flow: &Dataflow<'_>,
    loops: impl Iterator<Item = LoopId>,
) -> FxHashSet<LoopId> {
    let Evidence { structure, facts, .. } = evidence;
    let stated = facts.ranges_of(flow.function).map(|fact| fact.index).collect_vec();
    if stated.is_empty() {
        return FxHashSet::default();
    }
    // Such a value may also come back from a variable or a call.
    let gives_one = |&id: &InstructionId| match flow.loads_kernel_parameter(id) {
        true => Field::loaded_by(&flow[id], flow.names()).iter().any(|field| stated.contains(&field.index)),
        false => matches!(flow[id].opcode, Opcode::Ld | Opcode::Call) && flow[id].space != Some(Space::Global),
    };
    let decided =
        Influence::on_branches(structure, flow, |register| flow.writers[register].iter().any(gives_one)).branches;
    let by_data = &structure.dependence(flow.function).branches;
    let is_ended = |&id: &LoopId| {
        let is_in_callee = structure.function_of_loop(id) != flow.function;
        structure.loops.all[id]
            .exits
            .iter()
            .any(|exit| decided.contains(exit) || (is_in_callee && !by_data.contains(exit)))
    };
    loops.filter(is_ended).collect()
}
