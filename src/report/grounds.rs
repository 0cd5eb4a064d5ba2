//! What a bound rests on and what would make it surer, in sentences.

use super::words::{counted, grouped};
use super::{DependenceReport, DeployedReport, LaunchReport};
use crate::analysis::{Dependence, Structure};
use crate::bound::{Bounds, Evidence, Grounds, HORIZON, KernelBound, Limit, MARGIN, Method, TRUSTED_RUNS};
use crate::cfg::{BlockId, FunctionId, InstructionId};
use crate::profile::Profile;
use itertools::Itertools;

/// An allowance above this share of a bound is worth more runs.
const LARGE_ALLOWANCE: f64 = 0.1;
/// How many launches or shapes an assumption names.
const NAMED: usize = 4;

pub fn dependence(structure: &Structure, kernel: FunctionId) -> DependenceReport {
    let (program, Dependence { branches, guards, addresses, .. }) = (&structure.program, structure.dependence(kernel));
    let pc = |&id: &InstructionId| program.instructions[id].pc;
    DependenceReport {
        kernel: program.functions[kernel].name.clone(),
        branches: branches.iter().map(|&block| program.terminator(block).pc).sorted().collect(),
        guards: guards.iter().map(pc).sorted().collect(),
        addresses: addresses.iter().map(pc).sorted().collect(),
    }
}

/// What input can change, where the traces show the launches.
pub fn input(structure: &Structure, kernel: FunctionId, bound: &KernelBound) -> Option<String> {
    let grounds = bound
        .shapes
        .iter()
        .map(|own| own.grounds)
        .max()
        .filter(|_| !bound.scopes.is_empty() && bound.pooled.launches.records.missing == 0)?;
    let (program, Dependence { branches, guards, addresses, .. }) = (&structure.program, structure.dependence(kernel));
    let can_run = |block: BlockId| bound.pooled.has_reached(structure, block) || !bound.rules_out(block);
    let count =
        |all: &rustc_hash::FxHashSet<InstructionId>| all.iter().filter(|&&id| can_run(program.block_of(id))).count();
    let decided = [
        (branches.iter().filter(|&&block| can_run(block)).count(), "branch"),
        (count(guards), "guard"),
        (count(addresses), "address"),
    ];
    let decided =
        decided.into_iter().filter(|&(count, _)| count > 0).map(|(count, noun)| counted(count, noun)).join(", ");
    let is_regular = bound.scopes.values().all(|scope| scope.is_regular);
    Some(match grounds {
        Grounds::Exact => "no input changes this kernel's time; one run is enough".into(),
        _ if is_regular && bound.scopes.values().any(|scope| scope.may_be_cold()) => "data changes no path or address in it, but an earlier kernel's input decides what the caches hold, so its loads are priced as misses".into(),
        _ if is_regular => {
            "data changes no path or address in it, but earlier or overlapping work can change its time".into()
        }
        _ if decided.is_empty() => "data changes no path or address in it, but its arguments do".into(),
        _ => format!("data decides {decided}"),
    })
}

/// The first of some things, and how many more there are.
fn first_of(mut all: impl ExactSizeIterator<Item = String>) -> String {
    let named = all.by_ref().take(NAMED).join(", ");
    if all.len() > 0 { format!("{named} and {} more", grouped(all.len() as u64)) } else { named }
}

/// Which launches the bound holds for, and what is known of their arguments.
fn on_launches(
    evidence: Evidence<'_>,
    method: Method,
    (kernel, bound): (FunctionId, &KernelBound),
    (launches, deployed): (&[LaunchReport], &[DeployedReport]),
) -> Vec<String> {
    let name = evidence.structure.program.functions[kernel].plain_name();
    let lacks_arguments = bound.pooled.launches.records.missing > 0;
    let named =
        deployed.iter().map(|own| &own.launch).chain(launches.iter().map(|own| &own.launch)).unique().collect_vec();
    let mut all = vec![match lacks_arguments || (launches.is_empty() && deployed.is_empty()) {
        true => format!(
            "It holds for the simulated GPU and the launch shapes seen: {}.",
            first_of(bound.shapes.iter().map(|own| own.shape.to_string()))
        ),
        false => format!(
            "It holds for the simulated GPU and these launches: {}.",
            first_of(named.into_iter().map(|launch| format!("{name}{launch}")))
        ),
    }];
    if lacks_arguments && method == Method::Default {
        all.push(match &evidence.profile.unrecorded {
            Some(reason) => format!(
                "The launches' arguments could not be recorded ({reason}), and are taken to be those of the runs."
            ),
            None => "The traces do not show the launches' arguments, which are taken to be those of the runs.".into(),
        });
    }
    let functions = evidence.structure.program.reachable_from(kernel);
    let unused = evidence.facts.loops.iter().filter(|&(id, fact)| {
        let function = evidence.structure.function_of_loop(*id);
        let limit = bound.limits.iter().find(|(own, _)| own == id).map_or(0, |(_, limit)| limit.max);
        // A remainder is always lower than the source loop's fact.
        let is_part = fact.iterations.is_some()
            && bound
                .limits
                .iter()
                .any(|&(main, _)| evidence.structure.unrolled(main).is_some_and(|own| own.remainder == Some(*id)));
        !lacks_arguments && !launches.is_empty() && functions.contains(&function) && limit < fact.max && !is_part
    });
    for name in unused.map(|(_, fact)| &fact.name).sorted().dedup() {
        all.push(format!("These launches iterate less than a fact allows, and only they are covered ({name}). An [[argument]] fact covers others."));
    }
    let stop = bound.all_scopes().filter(|scope| !scope.is_regular).find_map(|scope| scope.stop);
    all.extend(stop.map(|stop| {
        format!(
            "Its warps could not be followed from their arguments, since {stop}. Code that those rule out stays priced."
        )
    }));
    all
}

pub fn assumptions(
    evidence: Evidence<'_>,
    method: Method,
    (kernel, bound): (FunctionId, &KernelBound),
    (covered, deployed): (&[LaunchReport], &[DeployedReport]),
    facts: &[&str],
) -> Vec<String> {
    let (launches, is_default) = (&bound.pooled.launches, method == Method::Default);
    let has = |grounds: Grounds| bound.all_shapes().any(|own| own.grounds == grounds);
    let loops = |test: fn(&Limit) -> bool| bound.limits.iter().filter(|(_, limit)| test(limit)).count();
    let totals = loops(|own| own.total.is_some() && own.rests_on_runs);
    let is_modelled = is_default && (has(Grounds::PartlyRegular) || has(Grounds::Model));
    let all = [
        (
            has(Grounds::Exact),
            "The application makes the same calls before them, which leave the same lines in the caches.".into(),
        ),
        (
            has(Grounds::Regular),
            "What earlier calls leave in the caches slows it no more than the runs and the allowance show.".into(),
        ),
        (
            has(Grounds::Extrapolated),
            format!(
                "A launch that no run made takes no longer than a recorded one in proportion, with a margin of {:.0}% and the model's price for all that differs.",
                100.0 * MARGIN
            ),
        ),
        (
            bound.deployed.iter().any(|own| own.is_regular),
            "Warps of a launch that no run made keep enough in step to reuse what half of each cache would keep."
                .into(),
        ),
        (
            bound.deployed.iter().any(|own| !evidence.deployment.launches[own.index].is_planned),
            "For --launch, the host prepares the buffers as it did in the runs.".into(),
        ),
        (is_modelled, "Every access stays inside its buffer or variable.".into()),
        (
            is_modelled && bound.is_measured,
            "Other data slows the measured parts by no more than the model and the allowance add to them.".into(),
        ),
        (
            bound
                .scopes
                .values()
                .any(|scope| scope.is_regular && scope.tally.as_ref().is_none_or(|tally| tally.depends_on_data)),
            "It reads no word of shared or local memory that it has not written, which could hold data.".into(),
        ),
        (
            !is_default,
            "The classic method charges nothing for splits, blocks and iterations that no run showed.".into(),
        ),
        (
            !bound.observed_limits.is_empty(),
            format!("Other inputs keep within {}.", counted(bound.observed_limits.len(), "observed limit")),
        ),
        (
            totals > 0,
            format!("A warp's entries of {} keep within the total seen, with its allowance.", counted(totals, "loop")),
        ),
        (!facts.is_empty(), format!("These flow facts are true. {}.", facts.join("; "))),
        (
            launches.overlapped > 0,
            format!(
                "It leaves out the wait behind kernels of other streams, which the frame's bound holds. That was up to {} cycles in the {} that overlapped with one. Once a launch has started, those slow it no more than they did there.",
                grouped(launches.wait.0),
                counted(launches.overlapped, "launch")
            ),
        ),
        (
            launches.count > 0 && launches.timed == 0 && launches.overlapped == 0,
            "The traces have no gpu_sim_cycle, so launch latency and the time after the last issue are left out."
                .into(),
        ),
        (
            launches.first_only,
            "The traces list only each block's first instruction, so observed warp times leave out the last block."
                .into(),
        ),
        (
            bound.warp.as_ref().is_some_and(|warp| !warp.exact),
            "The model's optimum could not be proven; the warp bound is a proven figure above it.".into(),
        ),
    ];
    let applying = all.into_iter().filter_map(|(applies, text)| applies.then_some(text));
    on_launches(evidence, method, (kernel, bound), (covered, deployed)).into_iter().chain(applying).collect()
}

pub fn advice(profile: &Profile, method: Method, bounds: &Bounds) -> Option<String> {
    let (runs, distinct) = (profile.runs.len(), profile.distinct_runs());
    let inexact = || {
        bounds
            .iter()
            .filter_map(|(_, bound)| bound.as_ref())
            .filter(|bound| !bound.shapes.iter().all(|own| own.grounds == Grounds::Exact) || bound.worst.is_none())
    };
    let mut worst = inexact().filter_map(|bound| bound.worst.as_ref());
    let vary = "Vary the input with WCET_SEED, {seed} or --inputs.";
    match distinct {
        _ if inexact().next().is_none() => None,
        1 if runs > 1 => Some(format!("All {runs} runs were identical, so they count as one run and show no spread to base an allowance on. {vary}")),
        _ if method == Method::Classic => None,
        1 => Some(format!("One run shows no spread, so measured times and observed limits have no allowance, and nothing says what differs between runs. More runs would help: record {TRUSTED_RUNS} with different inputs.")),
        _ if distinct < TRUSTED_RUNS && distinct < runs => Some(format!("Only {distinct} of {runs} runs differ. More runs would help if other inputs can be slower. {vary}")),
        _ if distinct < TRUSTED_RUNS => Some(format!("The allowance rests on only {distinct} runs. More runs would help: record at least {TRUSTED_RUNS}.")),
        _ => worst
            .any(|worst| worst.parts.allowance.0 as f64 > LARGE_ALLOWANCE * worst.warp.0 as f64 && (distinct as u64) < HORIZON / 10)
            .then(|| "The runs' maxima vary widely, so the allowance is large. More runs would help, and so would flow facts for observed loops.".into()),
    }
}
