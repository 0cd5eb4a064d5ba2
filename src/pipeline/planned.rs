//! From the calls of a plan to its launches.

use super::PipelineError;
use crate::analysis::Structure;
use crate::bound::Deployed;
use crate::campaign::LaunchPlan;
use crate::execute::{Launch, Plan};
use crate::profile::{Copies, Heap, Profile, Sequence, Turn, uses_several_streams};
use crate::report::PlanReport;
use crate::trace::stored::check_stored_runs;
use crate::trace::{HostCall, Source};
use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

/// Adds a plan's launches to `all`, once for those that differ in nothing that can change their time, and
/// returns their order.
pub fn deploy(
    structure: &Structure,
    plan: &LaunchPlan,
    all: &mut Vec<Deployed>,
) -> Result<Sequence<usize>, PipelineError> {
    let has_streams = plan.calls.split(|call| *call == HostCall::Start).any(uses_several_streams);
    let (mut heap, mut earlier) = (Heap::default(), BTreeSet::new());
    let (mut plans, mut known) = (HashMap::new(), HashMap::new());
    let mut sequence = Sequence::default();
    for call in &plan.calls {
        if *call == HostCall::Start {
            (heap, earlier) = (Heap::default(), BTreeSet::new());
        }
        heap.note(call);
        sequence.last_copies.note(call);
        let HostCall::Launch(record) = call else { continue };
        let kernel = structure.program.functions.position(|function| function.name == record.kernel);
        let kernel = kernel.ok_or_else(|| PipelineError::Unplanned(record.kernel.clone()))?;
        let timing = plans.entry(kernel).or_insert_with(|| Plan::new(structure, kernel));
        let launch = timing.as_ref().map_or_else(|_| Launch::whole(record), |timing| Launch::new(timing, record));
        let buffers = heap.buffers_of(record);
        let index = *known.entry((kernel, launch, record.shared, earlier.is_empty())).or_insert_with(|| {
            all.push(Deployed {
                kernel,
                record: Arc::new(record.clone()),
                buffers: buffers.clone(),
                stated: BTreeSet::new(),
                earlier: BTreeSet::new(),
                has_streams,
                is_planned: true,
                origin: format!("launch {} of the plan", sequence.turns.len() + 1),
            });
            all.len() - 1
        });
        all[index].buffers.merge(&buffers);
        all[index].earlier.extend(&earlier);
        earlier.insert(kernel);
        let copies: Copies = std::mem::take(&mut sequence.last_copies);
        sequence.turns.push(Turn { kernel, stream: Some(record.stream), copies, launch: index });
    }
    Ok(sequence)
}

/// Checks that a plan comes from the build and the GPU that the runs did.
pub fn check(plan: &LaunchPlan, sources: &[Source], profile: &Profile) -> Result<(), PipelineError> {
    check_stored_runs(&plan.program, sources)?;
    let configuration = plan.options.clone().of_the_gpu().map(|options| ("the plan".into(), options));
    Ok(profile.check_configuration(&Profile { configuration, ..Profile::default() })?)
}

/// The name of a run whose grids differ from those of another with the same command and input.
pub fn varying_run<'a>(sources: &[Source], profile: &'a Profile) -> Result<Option<&'a str>, PipelineError> {
    let mut first = HashMap::new();
    for (&(source, _), run) in &profile.runs {
        let Some(stored) = sources[source.index()].open_stored()? else { continue };
        let shapes: BTreeSet<_> = run.sequence.turns.iter().map(|turn| (turn.kernel, turn.launch.shape)).collect();
        if *first.entry((stored.header.command, stored.header.input)).or_insert_with(|| shapes.clone()) != shapes {
            return Ok(Some(&run.name));
        }
    }
    Ok(None)
}

/// No kernel runs in a plan, so a host that acts on their results may have launched less than it really would.
/// Such a host may even stop at its first result, which only the recorded runs can show. They also show whether
/// the plan's one seed stands for others.
pub fn describe(plan: &LaunchPlan, sequence: &Sequence<usize>, profile: &Profile, varying: Option<&str>) -> PlanReport {
    let acting = profile.runs.values().find(|run| run.sequence.launches_after_a_read_back());
    let doubts = [
        sequence.launches_after_a_read_back().then(|| "the host reads results back and then launches again".to_owned()),
        acting.map(|run| format!("in {} the host reads results back and then launches again", run.name)),
        plan.failure.as_ref().map(|ending| format!("the application {ending} after it had read results back")),
        varying.map(|run| format!("it is for one seed, and {run} has other grids than a run of another")),
    ];
    let doubt = doubts.into_iter().flatten().next();
    PlanReport { command: plan.command.clone(), launches: sequence.turns.len(), doubt }
}
