//! Checks further runs against a bound, and finds what made a run exceed it.

use super::gates::CAUSES;
use super::repeats::Repeats;
use crate::analysis::Structure;
use crate::bound::{Bounds, Evidence, KernelBound, Method, ShapeBound, check_facts};
use crate::cfg::FunctionId;
use crate::execute::Executor;
use crate::profile::{Profile, Recorded, SourceId, Timings, profile_source};
use crate::report::words::{counted, grouped, loop_name};
use crate::report::{Check, CheckKind, Verdict};
use crate::trace::{Reading, Shape, Source, TraceError};
use crate::units::Cycles;
use itertools::Itertools;
use rayon::prelude::*;
use std::cmp::Reverse;

/// Further runs that cannot test a bound.
#[derive(Debug, thiserror::Error)]
pub enum ValidationError {
    /// They cannot be read.
    #[error(transparent)]
    Trace(#[from] TraceError),
    /// They are the analysed runs over again.
    #[error(
        "{first} and all other validation runs repeat an analysed run, so they cannot test the bound\n  help: record runs with other inputs, or with other seeds: --first-seed {free_seed}, into an empty folder"
    )]
    Repeats {
        /// One of them.
        first: String,
        /// The first seed after those of the analysed runs.
        free_seed: u64,
    },
    /// They launch other kernels only.
    #[error("no validation run launches a kernel of this report\n  help: pass runs that do, or leave out --kernel")]
    NoLaunches,
}

/// The traces of a validation.
#[derive(Clone, Copy, Debug)]
pub struct Further<'a> {
    /// Those that the bounds were made from.
    pub analysed: &'a [Source],
    /// Those that test them.
    pub sources: &'a [Source],
}

/// What one further trace showed.
enum Outcome {
    NoTrace,
    Repeat(String),
    Checked(Vec<Check>),
}

/// One failed check for each way in which a run breaks a kernel's bound, and one other check for
/// each launched kernel that no run breaks.
pub fn validate(
    evidence: Evidence<'_>,
    method: Method,
    bounds: &Bounds,
    further: Further<'_>,
    check_frames: impl Fn(&Profile) -> Option<Check> + Sync,
) -> Result<Vec<Check>, ValidationError> {
    let known = Repeats::new(further.analysed, evidence.profile)?;
    let reading = Reading::default().shared_by(further.sources.len());
    let executor = Executor::new(evidence.structure);
    let one = |source: &Source| {
        let profile = profile_source(&executor, source, reading)?;
        evidence.profile.check_configuration(&profile)?;
        if profile.runs.is_empty() {
            return Ok(Outcome::NoTrace);
        }
        if known.is_repeat(source, &profile)? {
            return Ok(Outcome::Repeat(source.name().into()));
        }
        let run = Evidence { profile: &profile, ..evidence };
        let of_kernels = bounds.iter().flat_map(|(id, bound)| check(run, method, *id, bound.as_ref()));
        Ok(Outcome::Checked(of_kernels.chain(check_frames(&profile)).collect()))
    };
    let outcomes: Vec<Result<_, TraceError>> = further.sources.par_iter().map(one).collect();
    let (mut checks, mut repeats, mut new_runs) = (Vec::new(), Vec::new(), 0);
    for outcome in outcomes {
        match outcome? {
            Outcome::NoTrace => {}
            Outcome::Repeat(name) => repeats.push(name),
            Outcome::Checked(more) => {
                checks.extend(more);
                new_runs += 1;
            }
        }
    }
    match repeats.first() {
        _ if !checks.is_empty() => Ok(summarise(evidence.structure, bounds, checks, repeats.len())),
        _ if new_runs > 0 => Err(ValidationError::NoLaunches),
        Some(first) => Err(ValidationError::Repeats { first: first.clone(), free_seed: known.free_seed() }),
        None => Err(TraceError::NoTraces.into()),
    }
}

/// Keeps every failure, and of a kernel without one the trace that came closest to its bound.
fn summarise(structure: &Structure, bounds: &Bounds, checks: Vec<Check>, repeats: usize) -> Vec<Check> {
    let (failed, others): (Vec<_>, Vec<_>) = checks.into_iter().partition(|check| check.verdict == Verdict::Failed);
    let left_out = if repeats > 0 { format!(", {} left out", counted(repeats, "repeat")) } else { String::new() };
    let launched = bounds.iter().filter(|(_, bound)| bound.is_some()).map(|(id, _)| &structure.program.functions[*id]);
    let summaries = launched.filter(|kernel| failed.iter().all(|check| check.kernel != kernel.name)).map(|kernel| {
        let own = others.iter().filter(|check| check.kernel == kernel.name).collect_vec();
        match own.iter().min_by_key(|check| headroom(check)) {
            Some(&closest) => {
                let message = format!("{} ({} checked{left_out})", closest.message, counted(own.len(), "trace"));
                Check { message, ..closest.clone() }
            }
            None => {
                let message = format!("no validation run launches {}", kernel.plain_name());
                Check::new(CheckKind::Validation, &kernel.name, Verdict::Undecided, message)
            }
        }
    });
    summaries.collect_vec().into_iter().chain(failed).collect()
}

fn headroom(check: &Check) -> Option<Cycles> {
    Some(check.limit?.since(check.value?))
}

/// The failures of one trace's launches of a kernel or, if there are none, one other check.
fn check(run: Evidence<'_>, method: Method, kernel: FunctionId, bound: Option<&KernelBound>) -> Vec<Check> {
    let Some(seen) = run.profile.pooled(kernel) else { return Vec::new() };
    let function = &run.structure.program.functions[kernel];
    let judge =
        Judge { structure: run.structure, profile: run.profile, kernel: &function.name, name: function.plain_name() };
    let Some(bound) = bound else {
        let message = format!("{} launches {}, which no analysed run did", judge.run(), judge.name);
        return vec![judge.made(Verdict::Failed, &seen, message)];
    };
    let contradiction = (method == Method::Default).then(|| check_facts(run, kernel, &seen).err()).flatten();
    let mut checks =
        contradiction.map(|error| judge.made(Verdict::Failed, &seen, error.summary())).into_iter().collect_vec();
    match bound.worst {
        Some(_) => checks.extend(run.profile.shapes_of(kernel).map(|(shape, seen)| judge.launches(bound, shape, seen))),
        None => checks.push(judge.made(Verdict::Undecided, &seen, format!("{} has no bound to validate", judge.name))),
    }
    let (failed, others): (Vec<_>, Vec<_>) = checks.into_iter().partition(|check| check.verdict == Verdict::Failed);
    if failed.is_empty() { others.into_iter().min_by_key(headroom).into_iter().collect() } else { failed }
}

/// Judges one trace's launches of one kernel.
struct Judge<'a> {
    structure: &'a Structure,
    profile: &'a Profile,
    kernel: &'a str,
    name: String,
}

impl Judge<'_> {
    fn run(&self) -> &str {
        self.profile.name(SourceId::new(0))
    }

    fn made(&self, verdict: Verdict, seen: &Timings, message: String) -> Check {
        Check { value: Some(seen.launch_max()), ..Check::new(CheckKind::Validation, self.kernel, verdict, message) }
    }

    /// The launch that comes closest to its bound, if all are covered and some only as deployed launches.
    fn deployed(&self, bound: &KernelBound, shape: Shape, seen: &Timings) -> Option<Check> {
        let as_recorded = |own: &Recorded| {
            covering(bound, shape).filter(|_| bound.scopes.get(&shape).is_some_and(|scope| scope.covers(&own.record)))
        };
        let records = &seen.launches.records;
        if records.missing > 0 || records.launches.values().all(|own| as_recorded(own).is_some()) {
            return None;
        }
        let limit = |own: &Recorded| {
            let deployed = bound.deployed.iter().filter(|deployed| deployed.scope.covers(&own.record));
            let alike = deployed.flat_map(|deployed| &deployed.bound).filter(|deployed| deployed.shape == shape);
            Some((own.longest, alike.chain(as_recorded(own)).map(|own| own.launch).max()?))
        };
        let compared: Vec<_> = records.launches.values().map(limit).collect::<Option<_>>()?;
        let (value, limit) =
            compared.into_iter().max_by_key(|(value, limit)| i128::from(value.0) - i128::from(limit.0))?;
        let check = if value <= limit {
            self.within(seen, value, limit)
        } else {
            self.above(seen, ("launch", shape), value, limit)
        };
        Some(Check { value: Some(value), ..check })
    }

    fn within(&self, seen: &Timings, value: Cycles, limit: Cycles) -> Check {
        let (name, time, bound) = (&self.name, grouped(value.0), grouped(limit.0));
        let message = format!("the closest launch of {name} takes {time} cycles, within its bound of {bound}");
        Check { limit: Some(limit), ..self.made(Verdict::Passed, seen, message) }
    }

    fn above(&self, seen: &Timings, (what, shape): (&str, Shape), value: Cycles, limit: Cycles) -> Check {
        let message = format!(
            "in {} a {what} of {} takes {} cycles, {} above its bound of {} for {shape}",
            self.run(),
            self.name,
            grouped(value.0),
            grouped(value.since(limit).0),
            grouped(limit.0)
        );
        Check { value: Some(value), limit: Some(limit), ..self.made(Verdict::Failed, seen, message) }
    }

    fn launches(&self, bound: &KernelBound, shape: Shape, seen: &Timings) -> Check {
        let (run, name) = (self.run(), &self.name);
        if let Some(check) = self.deployed(bound, shape, seen) {
            return check;
        }
        let Some(own) = covering(bound, shape) else {
            let message =
                format!("{run} launches {name} with {shape}, which no analysed run did, so no bound covers it");
            return self.made(Verdict::Failed, seen, message);
        };
        let is_covered =
            |recorded: &Recorded| bound.scopes.get(&own.shape).is_none_or(|scope| scope.covers(&recorded.record));
        if !seen.launches.records.launches.values().all(is_covered) {
            let message = format!("{run} launches {name} with arguments that its bound does not cover");
            return self.made(Verdict::Failed, seen, message);
        }
        // A launch without a time of its own shows only the part from its first issue to its last.
        let launch = (seen.launch_max(), if seen.launches.timed > 0 { own.launch } else { own.issuing });
        let compared = [("launch", launch), ("warp", (seen.warp_max(), own.warp))];
        let Some((what, (value, limit))) = compared.into_iter().find(|(_, (value, limit))| value > limit) else {
            return self.within(seen, launch.0, launch.1);
        };
        let causes =
            longer_loops(self.structure, bound, seen).into_iter().chain(slower_edges(self.structure, bound, seen));
        Check { causes: causes.take(CAUSES).collect(), ..self.above(seen, (what, shape), value, limit) }
    }
}

/// The bound that speaks of a launch. Tuples show no more of a shape than its number of warps.
fn covering(bound: &KernelBound, shape: Shape) -> Option<&ShapeBound> {
    let is_count = |shape| matches!(shape, Shape::Warps(_));
    let alike = bound
        .shapes
        .iter()
        .filter(|own| own.shape.warps() == shape.warps() && (is_count(own.shape) || is_count(shape)));
    bound.shapes.iter().find(|own| own.shape == shape).or_else(|| alike.max_by_key(|own| own.launch))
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
    let worst_case = |times: &crate::profile::EdgeTimes| times.wcet.value.wide() * u128::from(times.wcec.value);
    let grown = seen.edges.iter().map(|(edge, times)| {
        (worst_case(times).saturating_sub(bound.pooled.edges.get(edge).map_or(0, worst_case)), edge, times)
    });
    let largest = grown
        .filter(|&(growth, ..)| growth > 0)
        .sorted_by_key(|&(growth, edge, _)| (Reverse(growth), edge))
        .take(CAUSES);
    let amount = |cycles: Cycles, count: u64| format!("{} cycles, {}", grouped(cycles.0), counted(count, "time"));
    let sentence = |(_, edge, times): (u128, &crate::analysis::Edge, &crate::profile::EdgeTimes)| {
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
