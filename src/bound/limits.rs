//! A limit for each loop, from the code, a flow fact or the traces.

use super::code::Code;
use super::{Evidence, FactError, Obstacle};
use crate::analysis::{LoopId, Proof, Regrouping};
use crate::cfg::BlockId;
use crate::profile::{LoopCounts, Spread, Timings};
use crate::units::LANES;
use serde::Serialize;

/// The longest remainder that unrolling leaves. A proof from value ranges that is no higher is
/// always used; a higher one may be far above anything that the application's data can cause.
const REMAINDER: u64 = 8;

/// Where a loop's limit comes from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, schemars::JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Basis {
    /// The instructions prove it.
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
    /// The most that the runs showed, if they entered the loop.
    pub observed: Option<u64>,
    /// How many groups of lanes may each run `max` iterations.
    pub groups: u64,
    /// The limit for a warp and one entry.
    pub per_entry: u64,
    /// If the warp's entries are assumed to share a total: how many entries, and that total.
    pub total: Option<(u64, u64)>,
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
    let (mut limits, mut obstacles) = (Vec::new(), Vec::new());
    for &(id, proof) in &code.loops {
        let seen = shape.loops.get(&id).or(pooled.loops.get(&id)).filter(|counts| counts.trips.max > 0);
        match limit(code, id, proof, evidence.facts.loops.get(&id).map(|fact| fact.max), seen, allowance) {
            Some(limit) => limits.push((id, limit)),
            None => obstacles.push(Obstacle::NoLimit(id)),
        }
    }
    (limits, obstacles)
}

fn limit(
    code: &Code<'_>,
    id: LoopId,
    proof: Option<Proof>,
    fact: Option<u64>,
    seen: Option<&LoopCounts>,
    allowance: fn(&Spread) -> u64,
) -> Option<Limit> {
    let groups = if code.regrouping.contains_key(&id) { LANES } else { 1 };
    let raised = |spread: &Spread| spread.max.saturating_add(allowance(spread));
    let observed_with = |raise: &dyn Fn(&Spread) -> u64| {
        seen.map(|counts| match groups {
            // The trace cannot always show that a second group entered, since the same step can be
            // an iteration. A count that may hold two entries shows only that one had half of it.
            1 if counts.trips_apart.max > 0 && code.entries(id).any(|(from, _)| code.splits(from)) => {
                raise(&counts.trips_apart).max(raise(&counts.trips).div_ceil(2))
            }
            1 => raise(&counts.trips),
            // Where groups repeat iterations, the warp's count says nothing of one thread's.
            _ => raise(&counts.stretch).max(counts.trips.max.div_ceil(groups)),
        })
    };
    let observed = observed_with(&raised);
    let proof = proof.filter(|proof| seen.is_none_or(|counts| least_trips(code, id, counts) <= proof.max));
    let (max, basis) = match (fact, proof, observed) {
        (Some(fact), Some(proof), _) if proof.max < fact => (proof.max, Basis::Proven),
        (Some(fact), ..) => (fact, Basis::Fact),
        (None, Some(proof), _)
            if proof.constant || observed.is_none_or(|observed| proof.max <= observed.max(REMAINDER)) =>
        {
            (proof.max, Basis::Proven)
        }
        (None, _, observed) => (observed?, Basis::Observed),
    };
    let loops = &code.structure.loops;
    // At a barrier a warp waits for whichever warp is slowest this time, so their totals add up,
    // unless the loop's own barriers keep them in step.
    let across_barriers = code.is_in_phases(loops.all[id].header) && !code.synchronised.contains(&id);
    // Where data alone ends a loop, lanes with the same totals can take turns at being the slowest.
    let in_step = code.counted.contains(&id) || !code.is_repeated(id);
    let may_share =
        in_step && groups == 1 && fact.is_none() && proof.is_none_or(|proof| !proof.constant) && !across_barriers;
    let total =
        seen.filter(|counts| may_share && counts.entries > 1).map(|counts| (counts.entries, raised(&counts.total)));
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
    Some(Limit { max, basis, observed: observed_with(&|spread| spread.max), groups, per_entry, total })
}

/// A count of iterations for one entry that some thread must have reached, however the lanes were
/// grouped.
fn least_trips(code: &Code<'_>, id: LoopId, counts: &LoopCounts) -> u64 {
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
        let function = code.structure.program.blocks[own.header].function;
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
            let seen = format!(
                "warp {} of SM {} runs the header {} times for one entry, and the fact allows a thread {}",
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
