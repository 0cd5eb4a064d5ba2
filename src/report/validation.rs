//! Checks further runs against a bound, and finds what made a run exceed it.

use super::gates::CAUSES;
use super::words::{counted, grouped, loop_name};
use super::{Bounds, Check, CheckKind, Verdict};
use crate::analysis::Structure;
use crate::bound::KernelBound;
use crate::cfg::FunctionId;
use crate::trace::{Profile, Reading, Source, SourceId, Timings, TraceError, profile_source};
use crate::units::Cycles;
use itertools::Itertools;
use rayon::prelude::*;
use std::cmp::Reverse;

/// One failed check for each run and kernel that exceeds its bound, and one other check for each
/// kernel that has no such run.
pub fn validate(structure: &Structure, bounds: &Bounds, sources: &[Source]) -> Result<Vec<Check>, TraceError> {
    let reading = Reading::default().shared_by(sources.len());
    let one = |source: &Source| {
        let profile = profile_source(structure, SourceId::new(0), source, reading)?;
        let checks = bounds.iter().filter_map(|(id, bound)| check(structure, *id, bound.as_ref(), &profile));
        Ok((profile.runs.len(), checks.collect_vec()))
    };
    let results: Vec<Result<_, TraceError>> = sources.par_iter().map(one).collect();
    let (runs, checks): (Vec<_>, Vec<_>) = results.into_iter().try_collect::<_, Vec<_>, _>()?.into_iter().unzip();
    if runs.iter().all(|&runs| runs == 0) {
        return Err(TraceError::NoTraces);
    }
    let (failed, others): (Vec<_>, Vec<_>) =
        checks.into_iter().flatten().partition(|check| check.verdict == Verdict::Failed);
    let others = others.into_iter().filter(|check| failed.iter().all(|other| other.kernel != check.kernel));
    let closest = others
        .sorted_by(|a, b| a.kernel.cmp(&b.kernel).then(b.value.cmp(&a.value)))
        .dedup_by_with_count(|a, b| a.kernel == b.kernel);
    let summaries = closest.map(|(count, check)| Check {
        message: format!("{} ({} checked)", check.message, counted(count, "trace")),
        ..check
    });
    Ok(summaries.collect_vec().into_iter().chain(failed).collect())
}

fn check(structure: &Structure, kernel: FunctionId, bound: Option<&KernelBound>, profile: &Profile) -> Option<Check> {
    let (seen, function) = (profile.pooled(kernel)?, &structure.program.functions[kernel]);
    let (run, name) = (profile.name(SourceId::new(0)), function.plain_name());
    let made = |verdict, value, limit, message, causes| Check {
        kind: CheckKind::Validation,
        kernel: function.name.clone(),
        verdict,
        value: Some(value),
        limit,
        message,
        causes,
    };
    let Some(bound) = bound else {
        return Some(made(
            Verdict::Failed,
            seen.launch_max(),
            None,
            format!("{run} launches {name}, which no analysed run did"),
            Vec::new(),
        ));
    };
    let Some((worst, warp)) = bound.worst.as_ref().zip(bound.warp.as_ref()) else {
        return Some(made(
            Verdict::Undecided,
            seen.launch_max(),
            None,
            format!("{name} has no bound to validate"),
            Vec::new(),
        ));
    };
    let compared = [("launch", seen.launch_max(), worst.launch), ("warp", seen.warp_max(), warp.bound)];
    let Some((what, value, limit)) = compared.into_iter().find(|(_, value, limit)| value > limit) else {
        let message = format!(
            "the longest launch of {name} takes {} cycles, within its bound of {}",
            grouped(seen.launch_max().0),
            grouped(worst.launch.0)
        );
        return Some(made(Verdict::Passed, seen.launch_max(), Some(worst.launch), message, Vec::new()));
    };
    let message = format!(
        "in {run} a {what} of {name} takes {} cycles, {} above its bound of {}",
        grouped(value.0),
        grouped(value.since(limit).0),
        grouped(limit.0)
    );
    let is_known = |shape: crate::trace::Shape| bound.shapes.iter().any(|known| known.shape.warps() == shape.warps());
    let shapes = profile
        .shapes_of(kernel)
        .filter(|&(shape, _)| !is_known(shape))
        .map(|(shape, _)| format!("no analysed run launched it with {shape}"));
    let causes =
        shapes.chain(longer_loops(structure, bound, &seen)).chain(slower_edges(structure, bound, &seen)).take(CAUSES);
    Some(made(Verdict::Failed, value, Some(limit), message, causes.collect()))
}

fn longer_loops(structure: &Structure, bound: &KernelBound, seen: &Timings) -> Vec<String> {
    let exceeded = seen.loops.iter().sorted_by_key(|&(id, _)| id).filter_map(|(&id, counts)| {
        let limit = bound.limits.iter().find(|(own, _)| *own == id).map(|(_, limit)| limit);
        // The classic method has no limits but the counts seen.
        let each = limit
            .map_or_else(|| bound.pooled.loops.get(&id).map_or(0, |counts| counts.trips.max), |limit| limit.per_entry);
        let total = limit.and_then(|limit| limit.total).map_or(u64::MAX, |(_, total)| total);
        let compared = [(counts.trips.max, each, "for one entry"), (counts.total.max, total, "in one warp")];
        let (count, limit, scope) = compared.into_iter().find(|(count, limit, _)| count > limit)?;
        Some(format!(
            "{} iterates {} {scope}; its limit is {}",
            loop_name(structure, id),
            counted(count, "time"),
            grouped(limit)
        ))
    });
    exceeded.collect()
}

fn slower_edges(structure: &Structure, bound: &KernelBound, seen: &Timings) -> Vec<String> {
    let worst_case = |times: &crate::trace::EdgeTimes| times.wcet.value.wide() * u128::from(times.wcec.value);
    let grown = seen.edges.iter().map(|(edge, times)| {
        (worst_case(times).saturating_sub(bound.pooled.edges.get(edge).map_or(0, worst_case)), edge, times)
    });
    let largest = grown
        .filter(|&(growth, ..)| growth > 0)
        .sorted_by_key(|&(growth, edge, _)| (Reverse(growth), edge))
        .take(CAUSES);
    let amount = |cycles: Cycles, count: u64| format!("{} cycles, {}", grouped(cycles.0), counted(count, "time"));
    let sentence = |(_, edge, times): (u128, &crate::analysis::Edge, &crate::trace::EdgeTimes)| {
        let to = edge.to.map_or("end".into(), |to| structure.pc(to).to_string());
        let before = bound.pooled.edges.get(edge).map_or("no analysed run took it".into(), |own| {
            format!("the analysed runs showed {}", amount(own.wcet.value, own.wcec.value))
        });
        format!(
            "edge {} -> {to} takes up to {}; {before}",
            structure.pc(edge.from),
            amount(times.wcet.value, times.wcec.value)
        )
    };
    largest.map(sentence).collect()
}
