//! What the arguments of some launches say of a kernel's loops.

use super::code::Code;
use super::{Basis, Evidence, Scope};
use crate::analysis::{Dataflow, Influence, LoopId, MEANINGFUL_TRIPS, prove_trips};
use crate::cfg::{InstructionId, Opcode, Operand, Space};
use crate::execute::Field;
use itertools::Itertools;
use rustc_hash::{FxHashMap, FxHashSet};

#[derive(Default)]
pub struct Given {
    /// For the loops that they limit, the most trips, and what that rests on.
    pub trips: FxHashMap<LoopId, (u64, Basis)>,
    /// The loops that can be ended by something that goes beyond the runs. The runs need not show their limit.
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
            // Where data has a say, so many trips may be no more than a type allows.
            let header = scope.tally.as_ref().and_then(|tally| tally.blocks.get(&structure.loops.all[id].header));
            let is_counted = header.is_some_and(|own| !own.is_open);
            let lowest =
                executed.filter(|&trips| is_counted || trips < MEANINGFUL_TRIPS).into_iter().chain(proven).min()?;
            Some((id, (lowest, scope.basis)))
        };
        let loops = code.loops.iter().map(|&(id, _)| id);
        let beyond_runs = if scope.is_as_recorded {
            FxHashSet::default()
        } else {
            ended_beyond_runs(evidence, flow, scope, loops.clone())
        };
        Self { trips: loops.filter_map(trips).collect(), beyond_runs }
    }
}

/// The loops with an exit in which an argument with a fact may have a say, or whatever a deployed launch changes.
fn ended_beyond_runs(
    evidence: Evidence<'_>,
    flow: &Dataflow<'_>,
    scope: &Scope,
    loops: impl Iterator<Item = LoopId>,
) -> FxHashSet<LoopId> {
    let Evidence { structure, facts, .. } = evidence;
    let changed = scope.changes.iter().flat_map(|own| &own.arguments).copied();
    let stated = facts.ranges_of(flow.function).map(|fact| fact.index).chain(changed).collect_vec();
    let has_other_shape = scope.changes.as_ref().is_some_and(|own| own.has_other_shape);
    if stated.is_empty() && scope.changes.is_none() {
        return FxHashSet::default();
    }
    // Such a value may also come back from a variable or a call.
    let gives_one = |&id: &InstructionId| match flow.loads_kernel_parameter(id) {
        true => Field::loaded_by(&flow[id], flow.names()).iter().any(|field| stated.contains(&field.index)),
        false if has_other_shape && flow[id].sources().iter().any(|own| matches!(own, Operand::Special(_))) => true,
        false => matches!(flow[id].opcode, Opcode::Ld | Opcode::Call) && flow[id].space != Some(Space::Global),
    };
    let decided =
        Influence::on_branches(structure, flow, |register| flow.writers[register].iter().any(gives_one)).branches;
    let by_data = &structure.dependence(flow.function).branches;
    let is_ended = |&id: &LoopId| {
        let is_in_callee = structure.function_of_loop(id) != flow.function;
        // The runs say nothing of a deployed launch's loops, but where data ends them.
        let is_unseen = is_in_callee || scope.changes.is_some();
        structure.loops.all[id]
            .exits
            .iter()
            .any(|exit| decided.contains(exit) || (is_unseen && !by_data.contains(exit)))
    };
    loops.filter(is_ended).collect()
}
