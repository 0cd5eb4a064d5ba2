//! The arguments that a bound covers over a range, and not only as they were recorded.
//!
//! An argument that differs between runs is input, and is covered over the range seen, with the
//! allowance. A flow fact gives its own range.

use super::allowance::whole_allowance;
use super::{Basis, Evidence};
use crate::cfg::{FunctionId, Kind, Operand, Owner, Program};
use crate::execute::{Field, Values};
use crate::profile::{Recorded, Records, Spread};
use crate::units::Bytes;
use itertools::Itertools;
use std::collections::BTreeMap;

/// An argument that its kernel reads as one number.
#[derive(Clone, Copy, Debug)]
pub struct Scalar {
    /// All of it.
    pub field: Field,
    /// What it is read as.
    pub kind: Kind,
}

impl Scalar {
    /// A kernel's argument, unless that is a structure or is never read.
    pub fn of(program: &Program, kernel: FunctionId, index: usize) -> Option<Self> {
        let names = &program.functions[kernel].names;
        let is_own = |operand: &Operand| matches!(operand, &Operand::Variable(id) if names.variables[id].owner == Owner::Caller(Some(index)));
        let operations = || program.instructions_of(kernel).iter().map(|id| &program.instructions[id].operation);
        let loads = operations()
            .flat_map(|own| Field::loaded_by(own, names).into_iter().zip(own.source_type.into_iter().cycle()));
        let loads = loads.filter(|(field, _)| field.index == index).collect_vec();
        let &(field, own) = loads.iter().max_by_key(|(field, _)| field.bytes)?;
        let declared = names
            .variables
            .iter()
            .find(|variable| variable.owner == Owner::Caller(Some(index)))
            .and_then(|variable| variable.bytes);
        let bytes = declared.map_or(field.bytes, Bytes);
        let has_members = bytes > Bytes(8)
            || loads.iter().any(|(field, _)| field.offset > Bytes(0))
            || operations().any(|own| own.sources().iter().any(is_own));
        (!has_members && bytes >= field.bytes).then_some(Self { field: Field { bytes, ..field }, kind: own.kind })
    }
}

/// The values that a bound covers of one field.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ArgumentRange {
    /// Those values.
    pub values: Values,
    /// A fact, or the runs. A range that holds every value needs neither, and counts as proven.
    pub basis: Basis,
    /// Whether the runs are a sample of it. A fact may go beyond them.
    pub is_like_the_runs: bool,
}

impl ArgumentRange {
    fn any(field: Field) -> Self {
        Self { values: field.extremes(), basis: Basis::Proven, is_like_the_runs: true }
    }
}

/// The ranges of one kernel's arguments.
pub type ArgumentRanges = BTreeMap<Field, ArgumentRange>;

/// The ranges of a kernel's arguments, given all its launches.
pub fn argument_ranges(evidence: Evidence<'_>, kernel: FunctionId, records: &Records) -> ArgumentRanges {
    let observed = observed_ranges(evidence, kernel, records);
    let recorded = numbers(records.launches.values());
    let sampled: BTreeMap<Field, Values> = recorded
        .iter()
        .map(|(&field, seen)| (field, observed.get(&field).copied().unwrap_or(with_allowance(field, &[], seen))))
        .collect();
    let mut ranges = covered(evidence, kernel, observed);
    let facts = evidence.facts.ranges_of(kernel);
    for (index, facts) in facts.into_group_map_by(|fact| fact.index) {
        let Some(Scalar { field, .. }) = Scalar::of(&evidence.structure.program, kernel, index) else { continue };
        let parts = recorded.keys().copied().filter(|own| own.index == index).collect_vec();
        if records.missing == 0 && parts.is_empty() {
            // It cannot change the time.
            continue;
        }
        let (min, max) =
            (facts.iter().filter_map(|fact| fact.min).max(), facts.iter().filter_map(|fact| fact.max).min());
        let least_seen = records.extremes.get(&index).map_or(0, |seen| seen.signed.0.value.0);
        // A count or a size starts at 0, unless a run shows otherwise.
        let min = min.unwrap_or(least_seen.min(max.unwrap_or(0)).min(0));
        let (max, all) = (max.unwrap_or(field.extremes().max), field.extremes());
        let values = Values { min: min.max(all.min), max };
        let is_like_the_runs = sampled.get(&field).is_some_and(|own| own.min <= values.min && values.max <= own.max);
        ranges.extend(parts.into_iter().map(|part| (part, ArgumentRange::any(part))));
        // Past the greatest signed value, a number without sign reads as negative.
        let range = match max <= all.max && values.min <= max {
            true => ArgumentRange { values, basis: Basis::Fact, is_like_the_runs },
            false => ArgumentRange { is_like_the_runs: false, ..ArgumentRange::any(field) },
        };
        ranges.insert(field, range);
    }
    ranges
}

/// The values of each field that differs between runs, with the allowance. If a frame can have more launches than
/// the runs made, the same goes for one that differs between launches, as a count of iterations does.
fn observed_ranges(evidence: Evidence<'_>, kernel: FunctionId, records: &Records) -> BTreeMap<Field, Values> {
    let runs = evidence.profile.runs.values().filter(|run| run.longest.contains_key(&kernel)).count() as u64;
    let has_more = evidence.deployment.more_frequent.contains(&kernel);
    let (steady, differing): (Vec<_>, Vec<_>) =
        records.launches.values().partition(|own| (own.runs == runs && !has_more) || records.missing > 0);
    let steady = numbers(steady.into_iter());
    let range = |(field, seen): (Field, Vec<i64>)| {
        let steady = steady.get(&field).map_or(&[][..], Vec::as_slice);
        (!seen.iter().chain(steady).all_equal()).then(|| (field, with_allowance(field, &seen, steady)))
    };
    numbers(differing.into_iter()).into_iter().filter_map(range).collect()
}

/// What is covered of the fields that differ between runs, where no fact speaks of them.
fn covered(evidence: Evidence<'_>, kernel: FunctionId, observed: BTreeMap<Field, Values>) -> ArgumentRanges {
    let Evidence { structure, facts, .. } = evidence;
    // A loop's fact stands in for what the runs show, so their arguments must not lower it.
    let functions = structure.program.reachable_from(kernel);
    let has_loop_fact = facts.loops.keys().any(|&id| functions.contains(&structure.function_of_loop(id)));
    let floats = float_fields(&structure.program, kernel);
    // A range that no fact could state would keep every check from passing.
    let is_integer =
        |field: Field| !floats.contains(&field) && Scalar::of(&structure.program, kernel, field.index).is_some();
    let range = |(field, values)| match has_loop_fact || !is_integer(field) {
        true => (field, ArgumentRange::any(field)),
        false => (field, ArgumentRange { values, basis: Basis::Observed, is_like_the_runs: true }),
    };
    observed.into_iter().map(range).collect()
}

/// The fields that a kernel declares or reads as floating-point numbers.
pub fn float_fields(program: &Program, kernel: FunctionId) -> Vec<Field> {
    let operations = program.instructions_of(kernel).iter().map(|id| &program.instructions[id].operation);
    let of_floats = operations.filter(|own| own.source_type.is_some_and(|own| own.kind == Kind::Float));
    let names = &program.functions[kernel].names;
    let declared = names.variables.iter().filter_map(|variable| {
        let (Owner::Caller(Some(index)), Some(own)) = (variable.owner, variable.element) else { return None };
        (own.kind == Kind::Float).then(|| Field { index, offset: Bytes(0), bytes: Bytes(own.bytes()) })
    });
    of_floats.flat_map(|own| Field::loaded_by(own, names)).chain(declared).collect()
}

/// The values that some launches have in each field that matters and is no pointer.
fn numbers<'a>(launches: impl Iterator<Item = &'a Recorded>) -> BTreeMap<Field, Vec<i64>> {
    let mut numbers: BTreeMap<Field, Vec<i64>> = BTreeMap::new();
    for own in launches {
        for (&field, values) in
            own.executed.launch.arguments.iter().filter(|(field, _)| !field.is_pointer_in(&own.record))
        {
            numbers.entry(field).or_default().push(values.min);
        }
    }
    numbers
}

/// The range of the values that differ between runs and of the `steady` ones, with the allowance of
/// the former at both ends. What was never negative stays so.
fn with_allowance(field: Field, differing: &[i64], steady: &[i64]) -> Values {
    let (min, max) = differing.iter().chain(steady).copied().minmax().into_option().unwrap_or_default();
    let allowance = whole_allowance(&Spread::of(differing.iter().map(|value| value.abs_diff(min))));
    let least = if min < 0 { field.extremes().min } else { 0 };
    Values {
        min: min.saturating_sub_unsigned(allowance).max(least),
        max: max.saturating_add_unsigned(allowance).min(field.extremes().max),
    }
}
