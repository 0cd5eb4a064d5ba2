//! A limit for each loop, from the code, the launch, a flow fact or the traces.

use super::code::Code;
use super::source_loops::SourceLoops;
use super::{Evidence, FactError, Obstacle};
use crate::analysis::{LoopId, Proof, Regrouping};
use crate::cfg::BlockId;
use crate::profile::{LoopCounts, Spread, Timings};
use crate::units::LANES;
use rustc_hash::FxHashSet;
use serde::Serialize;

/// A limit from here on that follows only from a value's range, as in `count / 16`, says no more than the
/// width of a type does. What the runs showed is then of more use, although no check can pass on it.
const TRIPS_OF_A_TYPE: u64 = 1 << 16;

/// Where a loop's limit comes from.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, schemars::JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Basis {
    /// The instructions prove it, by themselves or with the arguments of the launches.
    #[default]
    Proven,
    /// A flow fact states it.
    Fact,
    /// The runs showed it, and the allowance is added.
    Observed,
}

/// How often a loop's header runs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Limit {
    /// For one thread and one entry.
    pub max: u64,
    /// Where `max` comes from.
    pub basis: Basis,
    /// Whether only the runs support it, so that no check may pass on it.
    pub rests_on_runs: bool,
    /// The most that the runs showed, if they entered the loop.
    pub observed: Option<u64>,
    /// How many groups of lanes may each run `max` iterations.
    pub groups: u64,
    /// The limit for a warp and one entry.
    pub per_entry: u64,
    /// If the warp's entries are assumed to share a total: how many entries, and that total.
    pub total: Option<(u64, u64)>,
    /// For one of several loops that the compiler made of the source's, the iterations of the source
    /// that they share, if the limit comes from those.
    pub iterations: Option<u64>,
}

impl Limit {
    /// A limit that holds for the warp as it does for a thread.
    pub fn plain(max: u64, basis: Basis, observed: Option<u64>) -> Self {
        Self { max, basis, rests_on_runs: false, observed, groups: 1, per_entry: max, total: None, iterations: None }
    }

    /// The same with one more trip for each entry.
    pub(super) fn one_more(self) -> Self {
        Self {
            max: self.max.saturating_add(1),
            per_entry: self.per_entry.saturating_add(self.groups),
            total: self.total.map(|(entries, total)| (entries, total.saturating_add(entries))),
            ..self
        }
    }
}

/// The limits of a kernel's loops, outer before inner, and an obstacle for each loop without one.
/// A loop that this shape never entered takes what other shapes showed.
pub fn limits(
    evidence: Evidence<'_>,
    code: &Code<'_>,
    shape: &Timings,
    pooled: &Timings,
    allowance: fn(&Spread) -> u64,
) -> (Vec<(LoopId, Limit)>, Vec<Obstacle>) {
    let seen = |id| shape.loops.get(&id).or(pooled.loops.get(&id)).filter(|counts| counts.trips.max > 0);
    let raised = |spread: &Spread| spread.max.saturating_add(allowance(spread));
    let sources = SourceLoops::new(code, pooled, |id| Some(thread_trips(code, id, seen(id)?, raised)));
    let (mut limits, mut obstacles, mut unused) = (Vec::new(), Vec::new(), FxHashSet::default());
    for &(id, proof) in &code.loops {
        let own = &code.structure.loops.all[id];
        let (fact, observed) =
            (evidence.facts.loops.get(&id), sources.observed(id).filter(|_| !code.given.beyond_runs.contains(&id)));
        let proof = proof.filter(|proof| seen(id).is_none_or(|counts| least_trips(code, id, counts) <= proof.max));
        let in_unused = own.parent.is_some_and(|parent| unused.contains(&parent)).then_some((0, Basis::Observed));
        // Trips that only arguments decide are those of the launches, if every run makes the same.
        let varies = seen(id).is_some_and(|counts| counts.trips.deviation() > 0.0 || counts.total.deviation() > 0.0);
        let is_input = varies || code.is_ended_by_data(id);
        let yields_to_the_runs = |&(max, basis): &(u64, Basis)| {
            let is_by_range = basis != Basis::Fact && proof.is_some_and(|own| !own.constant && own.max == max);
            let is_steady = !is_input && code.scope.launches.is_empty();
            is_by_range && observed.is_some_and(|own| own.trips < max) && (is_steady || max >= TRIPS_OF_A_TYPE)
        };
        let surest = surest(proof, code.given.trips.get(&id).copied(), fact.map(|fact| fact.max));
        let surest = surest.filter(|own| !yields_to_the_runs(own));
        let Some((max, basis)) = in_unused.or(surest).or(observed.map(|own| (own.trips, Basis::Observed))) else {
            obstacles.push(if code.given.beyond_runs.contains(&id) {
                Obstacle::BeyondRuns(id)
            } else {
                Obstacle::NoLimit(id)
            });
            continue;
        };
        unused.extend((max == 0 && !own.irreducible).then_some(id));
        let iterations = match basis {
            Basis::Proven => None,
            Basis::Fact => fact.filter(|fact| fact.max == max).and_then(|fact| fact.iterations),
            Basis::Observed => observed.filter(|own| own.trips == max).and_then(|own| own.iterations),
        };
        let is_observed = in_unused.or(surest).is_none();
        let total = seen(id)
            .filter(|counts| is_observed && counts.entries > 1)
            .map(|counts| (counts.entries, raised(&counts.total)));
        let rests_on_runs = is_observed && is_input;
        let observed = seen(id).map(|counts| thread_trips(code, id, counts, |spread| spread.max));
        let limit = Limit { rests_on_runs, total, iterations, ..Limit::plain(max, basis, observed) };
        limits.push((id, for_a_warp(code, id, limit)));
    }
    (limits, obstacles)
}

/// The lowest limit that the code, the launches or a fact give.
fn surest(proof: Option<Proof>, given: Option<(u64, Basis)>, fact: Option<u64>) -> Option<(u64, Basis)> {
    let stated = fact.map(|fact| (fact, Basis::Fact));
    let proven = proof.map(|proof| (proof.max, Basis::Proven));
    stated.into_iter().chain(proven).chain(given).min_by_key(|&(max, _)| max)
}

fn groups(code: &Code<'_>, id: LoopId) -> u64 {
    if code.regrouping.contains_key(&id) { LANES } else { 1 }
}

/// What a warp's counts show of one thread's trips, with each count read by `count`.
fn thread_trips(code: &Code<'_>, id: LoopId, counts: &LoopCounts, count: impl Fn(&Spread) -> u64) -> u64 {
    match groups(code, id) {
        // The trace cannot always show that a second group entered, since the same step can be
        // an iteration. A count that may hold two entries shows only that one had half of it.
        1 if counts.trips_apart.max > 0 && code.entries(id).any(|(from, _)| code.splits(from)) => {
            count(&counts.trips_apart).max(count(&counts.trips).div_ceil(2))
        }
        1 => count(&counts.trips),
        // Where groups repeat iterations, the warp's count says nothing of one thread's.
        groups => count(&counts.stretch).max(counts.trips.max.div_ceil(groups)),
    }
}

/// Completes a thread's limit to that of a warp, and drops a total that cannot be assumed.
fn for_a_warp(code: &Code<'_>, id: LoopId, limit: Limit) -> Limit {
    let (Limit { max, basis, .. }, groups) = (limit, groups(code, id));
    let loops = &code.structure.loops;
    // At a barrier a warp waits for whichever warp is slowest this time, so their totals add up,
    // unless the loop's own barriers keep them in step.
    let across_barriers = code.is_in_phases(loops.all[id].header) && !code.synchronised.contains(&id);
    // Where data alone ends a loop, lanes with the same totals can take turns at being the slowest.
    let in_step = code.counted.contains(&id) || !code.is_repeated(id);
    let total = limit.total.filter(|_| in_step && groups == 1 && !across_barriers);
    let per_entry = match code.regrouping.get(&id) {
        // The groups take some iterations to form. An observed limit may have missed those.
        Some(&Regrouping::Apart(growth)) if basis != Basis::Observed && !loops.all[id].irreducible => {
            let forming =
                std::iter::successors(Some(1), |groups| Some(groups * growth)).take_while(|&groups| groups < LANES);
            max.saturating_mul(LANES) - forming.take(max.min(LANES) as usize).map(|groups| LANES - groups).sum::<u64>()
        }
        _ => max.saturating_mul(groups),
    };
    // The model takes an `exit` in a callee for a return, after which a path needs the header again to get out.
    let per_entry = per_entry.saturating_add(if code.callee_exits { groups } else { 0 });
    Limit { groups, per_entry, total, ..limit }
}

/// A count of iterations for one entry that some thread must have reached, however the lanes were
/// grouped.
pub fn least_trips(code: &Code<'_>, id: LoopId, counts: &LoopCounts) -> u64 {
    let loops = &code.structure.loops;
    let (own, shared_out) = (&loops.all[id], counts.trips.max.div_ceil(LANES));
    let regroupings = || loops.outwards(Some(id)).filter_map(|outer| code.regrouping.get(&outer));
    if regroupings().any(|&kind| kind == Regrouping::Waiting) {
        shared_out
    } else if own.irreducible || code.entries(id).any(|(from, _)| code.splits(from)) {
        // Groups that enter one after another can look like one that goes on iterating.
        let function = |block: BlockId| code.structure.program.blocks[block].function;
        let comes_before = |&&branch: &&BlockId| {
            function(branch) == function(own.header) && !loops.contains(id, branch) && code.splits(branch)
        };
        let groups = 1 << code.divergent.iter().filter(comes_before).take(LANES.ilog2() as usize).count();
        if own.parent.is_none() && regroupings().next().is_none() {
            counts.trips.max.div_ceil(groups)
        } else {
            shared_out
        }
    } else if regroupings().next().is_some() {
        let function = code.structure.function_of_loop(id);
        if code.structure.may_hide_switches(function) { shared_out } else { shared_out.max(counts.stretch.max) }
    } else {
        counts.trips.max
    }
}

/// Checks the facts on a kernel's loops against its traces.
pub fn check_facts(evidence: Evidence<'_>, code: &Code<'_>, pooled: &Timings) -> Result<(), FactError> {
    for (id, _) in &code.loops {
        if let Some((fact, counts)) = evidence.facts.loops.get(id).zip(pooled.loops.get(id))
            && let Some(most) = counts.most_trips.filter(|_| least_trips(code, *id, counts) > fact.max)
        {
            let unrolled = code.structure.unrolled(*id).filter(|_| fact.iterations.is_some());
            let unrolled = unrolled.map_or(String::new(), |own| format!(", since each does {} iterations", own.factor));
            let seen = format!(
                "warp {} of SM {} runs the header {} times for one entry, and the fact allows a thread {}{unrolled}",
                most.origin.slot, most.origin.sm, most.value, fact.max
            );
            return Err(FactError::Contradicted {
                fact: fact.name.clone(),
                run: evidence.profile.name(most.origin.source).into(),
                seen,
            });
        }
    }
    Ok(())
}
