//! Comparing a report with an earlier one, and saying what grew.

use super::gates::{CAUSES, compare};
use super::words::grouped;
use super::{Check, CheckKind, GateError, KernelReport, Report, Status, Tolerance, Verdict};
use crate::bound::{Method, Parts};
use crate::units::{Cycles, Pc};
use itertools::Itertools;
use serde::Deserialize;
use std::cmp::Reverse;
use std::collections::BTreeMap;

/// What a comparison needs from an earlier report. Only the fixed fields are required.
#[derive(Debug, Deserialize)]
pub struct Baseline {
    #[serde(skip)]
    file: String,
    schema: u32,
    method: Option<Method>,
    configuration_hash: Option<String>,
    #[serde(default)]
    functions: Vec<Function>,
    kernels: Vec<Kernel>,
}

#[derive(Debug, Deserialize)]
struct Function {
    name: String,
    blocks: Vec<Entry>,
}

#[derive(Debug, Deserialize)]
struct Entry {
    pc: Pc,
}

#[derive(Debug, Deserialize)]
struct Kernel {
    name: String,
    demangled: Option<String>,
    launch: Launch,
    parts: Option<Parts>,
    #[serde(default)]
    path: Vec<Item>,
    #[serde(default)]
    loops: Vec<Item>,
}

#[derive(Debug, Deserialize)]
struct Launch {
    bound: Option<Cycles>,
}

/// A block with its time, or a loop with its limit.
#[derive(Debug, Deserialize)]
struct Item {
    function: String,
    pc: Pc,
    source: Option<String>,
    cycles: Option<Cycles>,
    max: Option<u64>,
}

impl Baseline {
    /// Reads the JSON `text` of the file called `file`, which must have been made with `method`.
    pub fn parse(file: &str, text: &str, method: Method) -> Result<Self, GateError> {
        let fail = |cause: String| GateError::Baseline(file.into(), cause);
        let baseline: Self = serde_json::from_str(text).map_err(|error| fail(format!("not a report: {error}")))?;
        match (baseline.schema, baseline.method) {
            (1, own) if own.is_none_or(|own| own == method) => Ok(Self { file: file.into(), ..baseline }),
            (1, _) => Err(fail("it was made with another --method".into())),
            (schema, _) => Err(fail(format!("it has schema {schema}, and this wcet reads schema 1"))),
        }
    }

    /// Compares each kernel that both reports have, and lists those that only one has.
    pub fn check(&self, report: &Report, tolerance: Tolerance) -> Result<Vec<Check>, GateError> {
        let changed = self
            .configuration_hash
            .as_ref()
            .zip(report.configuration_hash.as_ref())
            .is_some_and(|(old, new)| old != new);
        let check = |kernel: &KernelReport| {
            // A kernel whose parameters changed has another mangled name.
            let renamed = || {
                self.kernels.iter().filter(|old| old.demangled.as_ref() == Some(&kernel.demangled)).exactly_one().ok()
            };
            let old = self.kernels.iter().find(|old| old.name == kernel.name).or_else(renamed);
            let Some((old, before)) = old.and_then(|old| Some((old, old.launch.bound?))) else {
                let message = format!("{} has no bound in {}", kernel.demangled, self.file);
                let check = Check {
                    kind: CheckKind::Baseline,
                    kernel: kernel.name.clone(),
                    verdict: Verdict::Undecided,
                    value: kernel.launch.bound,
                    limit: None,
                    message,
                    causes: Vec::new(),
                };
                return Some(check).filter(|_| kernel.status != Status::NotRun);
            };
            let limit = tolerance.above(before);
            let allowed = if limit > before {
                format!(" and its tolerance of {}", grouped(limit.since(before).0))
            } else {
                String::new()
            };
            let causes = changed
                .then(|| "the simulator's configuration differs".to_owned())
                .into_iter()
                .chain(self.growth(old, report, kernel));
            Some(compare(
                CheckKind::Baseline,
                kernel,
                limit,
                &format!("its baseline of {}{allowed}", grouped(before.0)),
                causes.collect(),
            ))
        };
        let checks = report.kernels.iter().filter_map(check).collect_vec();
        let lost = |check: &&Check| {
            report.kernels.iter().any(|kernel| kernel.name == check.kernel && kernel.status == Status::NotRun)
        };
        match checks.iter().find(lost) {
            Some(check) => Err(GateError::Baseline(
                self.file.clone(),
                format!("it bounds {}, which no run launches now", check.kernel),
            )),
            None if checks.iter().all(|check| check.limit.is_none()) => {
                Err(GateError::Baseline(self.file.clone(), "it bounds none of these kernels".into()))
            }
            None => Ok(checks),
        }
    }

    /// The loops, blocks and parts that grew. Across builds they are matched by source line if
    /// both reports have lines, and else by their offset in their function.
    fn growth(&self, old: &Kernel, report: &Report, new: &KernelReport) -> Vec<String> {
        let by_line =
            old.path.iter().any(|block| block.source.is_some()) && new.path.iter().any(|block| block.source.is_some());
        let old_starts: BTreeMap<_, _> = self
            .functions
            .iter()
            .filter_map(|function| Some((function.name.as_str(), function.blocks.first()?.pc)))
            .collect();
        let new_starts: BTreeMap<_, _> = report
            .functions
            .iter()
            .filter_map(|function| Some((function.name.as_str(), function.blocks.first()?.pc)))
            .collect();
        let place =
            |starts: &BTreeMap<&str, Pc>, kernel: &str, function: &str, pc: Pc, source: &Option<String>| match source {
                Some(line) if by_line => line.clone(),
                _ => format!(
                    "{}+{:#x}",
                    if function == kernel { &new.demangled } else { function },
                    pc.0.saturating_sub(starts.get(function).map_or(0, |start| start.0))
                ),
            };
        let before = |item: &Item| place(&old_starts, &old.name, &item.function, item.pc, &item.source);
        let now = |function, pc, source| place(&new_starts, &new.name, function, pc, source);
        let loops = grown(
            old.loops.iter().map(|own| (before(own), own.max.unwrap_or(0))),
            new.loops.iter().map(|own| (now(&own.function, own.pc, &own.source), own.max)),
            u64::max,
        );
        let old_blocks = old.path.iter().map(|own| (before(own), own.cycles.unwrap_or_default().0));
        let blocks = grown(
            old_blocks,
            new.path.iter().map(|own| (now(&own.function, own.pc, &own.source), own.cycles.0)),
            u64::saturating_add,
        );
        let outside = |parts: Option<Parts>| {
            parts
                .into_iter()
                .flat_map(|own| {
                    [("head", own.head), ("release", own.release), ("allowance", own.allowance), ("tail", own.tail)]
                })
                .map(|(name, time)| (name.to_owned(), time.0))
        };
        let parts = grown(outside(old.parts), outside(new.parts.filter(|_| old.parts.is_some())), u64::max);
        let loops = loops.map(|(place, from, to)| format!("the limit of the loop at {place} grew from {from} to {to}"));
        let blocks = blocks.map(|(place, from, to)| format!("the code at {place} grew from {from} to {to} cycles"));
        loops
            .chain(blocks)
            .chain(parts.map(|(name, from, to)| format!("the {name} grew from {from} to {to} cycles")))
            .collect()
    }
}

/// The keys whose value grew most, with both values. `join` combines the values of one key.
fn grown(
    old: impl Iterator<Item = (String, u64)>,
    new: impl Iterator<Item = (String, u64)>,
    join: fn(u64, u64) -> u64,
) -> impl Iterator<Item = (String, String, String)> {
    let old = old.into_grouping_map().reduce(|a, _, b| join(a, b));
    let new = new.into_grouping_map().reduce(|a, _, b| join(a, b));
    let pairs = new
        .into_iter()
        .map(|(key, to)| (old.get(&key).copied().unwrap_or(0), to, key))
        .filter(|(from, to, _)| to > from);
    pairs
        .sorted_by_key(|(from, to, key)| (Reverse(to - from), key.clone()))
        .take(CAUSES)
        .map(|(from, to, key)| (key, grouped(from), grouped(to)))
}
