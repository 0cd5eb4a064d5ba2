//! The launches of one shape that a bound covers, and what their warps can do.

use super::code::Code;
use super::limits::least_trips;
use super::regions::statics;
use super::{ArgumentRanges, Basis, BoundError, Evidence, FactError};
use crate::cfg::{FunctionId, InstructionId};
use crate::execute::{Dimensions, Executed, Field, Launch, Plan, Stop, Tally, Values, execute};
use crate::profile::{Before, Records, SourceId, Timings};
use crate::trace::{LaunchRecord, Shape};
use itertools::Itertools;
use std::collections::BTreeSet;

/// What the bound of one launch shape covers.
#[derive(Clone, Debug)]
pub struct Scope {
    /// The launches. Empty if the traces do not show them, and no fact says anything of them.
    pub launches: Vec<Launch>,
    /// The least sure basis of their arguments' ranges.
    pub basis: Basis,
    /// The most that any of their warps can do, if that is known.
    pub tally: Option<Tally>,
    /// The same for the recorded ones, if only the runs gave their arguments ranges.
    sampled: Option<Tally>,
    /// Why there is no `tally`.
    pub stop: Option<Stop>,
    /// Whether a run made each of them.
    pub is_as_recorded: bool,
    /// Whether their arguments are those of the runs, or lie among them.
    pub is_like_the_runs: bool,
    /// Whether each was recorded, and no data can change what its warps do.
    pub is_regular: bool,
    /// What the calls before them leave open.
    pub before: Before,
    /// For a launch that no run made, what it has that no run had.
    pub changes: Option<Changes>,
}

/// How a launch differs from the recorded ones.
#[derive(Clone, Debug)]
pub struct Changes {
    /// The arguments with other numbers.
    pub arguments: Vec<usize>,
    /// Whether its grid or its block is another.
    pub has_other_shape: bool,
}

impl Default for Scope {
    /// The recorded launches, whatever their arguments were.
    fn default() -> Self {
        Self {
            launches: Vec::new(),
            basis: Basis::Proven,
            tally: None,
            sampled: None,
            stop: None,
            is_as_recorded: false,
            is_like_the_runs: true,
            is_regular: false,
            before: Before::Settled,
            changes: None,
        }
    }
}

impl Scope {
    /// That of the launches in `timings`, given the ranges of its arguments and the kernels that have any.
    pub(super) fn new(
        evidence: Evidence<'_>,
        kernel: FunctionId,
        shape: Shape,
        timings: &Timings,
        (ranges, widened_kernels): (&ArgumentRanges, &BTreeSet<FunctionId>),
    ) -> Self {
        let records = &timings.launches.records;
        let widened = |mut launch: Launch| {
            launch.arguments.extend(ranges.iter().map(|(&field, range)| (field, range.values)));
            launch
        };
        let dimensions = match shape {
            Shape::Grid { grid, block } => Some(Dimensions { grid, block }),
            Shape::Warps(_) => None,
        };
        let launches = match records.missing {
            0 => records.launches.keys().cloned().map(widened).sorted().dedup().collect_vec(),
            _ if ranges.is_empty() => return Self::default(),
            _ => vec![widened(Launch { dimensions, ..Launch::default() })],
        };
        let is_as_recorded = records.missing == 0 && launches.iter().eq(records.launches.keys());
        let recorded = || covering(records.launches.values().map(|own| own.executed.tally.clone()));
        let is_like_the_runs = ranges.values().all(|range| range.is_like_the_runs);
        let tally = match is_as_recorded {
            true => recorded(),
            false => Plan::new(evidence.structure, kernel)
                .and_then(|plan| covering(launches.iter().map(|launch| Ok(execute(&plan, launch)?.tally)))),
        };
        let is_regular = is_as_recorded && records.launches.values().all(|own| own.executed.is_regular);
        Self {
            launches,
            basis: ranges.values().map(|range| range.basis).max().unwrap_or_default(),
            sampled: (!is_as_recorded && is_like_the_runs).then(|| recorded().ok()).flatten(),
            stop: tally.as_ref().err().copied(),
            tally: tally.ok(),
            is_as_recorded,
            is_like_the_runs,
            is_regular,
            before: if records.earlier.is_disjoint(widened_kernels) {
                before(evidence, records)
            } else {
                Before::Lines
            },
            changes: None,
        }
    }

    /// The same for just one of its recorded launches.
    pub(super) fn narrowed_to(&self, executed: &Executed) -> Self {
        Self { launches: vec![executed.launch.clone()], tally: executed.tally.clone().ok(), ..self.clone() }
    }

    /// That of one launch that no run made.
    pub(super) fn deployed(executed: &Executed, ranges: &ArgumentRanges, before: Before, changes: Changes) -> Self {
        Self {
            launches: vec![executed.launch.clone()],
            basis: ranges.values().map(|range| range.basis).max().unwrap_or_default(),
            tally: executed.tally.clone().ok(),
            stop: executed.tally.as_ref().err().copied(),
            is_like_the_runs: ranges.values().all(|range| range.is_like_the_runs),
            before,
            changes: Some(changes),
            ..Self::default()
        }
    }

    /// Whether they are regular, but the input of earlier launches decides which of their loads hit.
    pub fn may_be_cold(&self) -> bool {
        self.is_regular && self.before == Before::Lines
    }

    /// Whether arguments that no run had can make an access slower than any run showed. A range from a
    /// fact can move it anywhere. Runs that varied an argument are a sample of that, unless they missed
    /// its worst pattern.
    pub fn moves(&self, id: InstructionId) -> bool {
        if self.launches.is_empty() || self.is_as_recorded {
            return false;
        }
        let transactions = |tally: &Tally| tally.accesses.get(&id).map(|access| access.transactions);
        self.sampled.as_ref().zip(self.tally.as_ref()).is_none_or(|(seen, all)| transactions(seen) < transactions(all))
    }

    /// The values that a field can have, if they are known.
    pub fn values(&self, field: Field) -> Option<Values> {
        let each = self.launches.iter().map(|launch| launch.arguments.get(&field).copied());
        each.reduce(|a, b| Some(Values { min: a?.min.min(b?.min), max: a?.max.max(b?.max) }))?
    }

    /// Whether it covers a recorded launch, wherever that one's buffers lie.
    pub fn covers(&self, record: &LaunchRecord) -> bool {
        let holds = |(field, own): (&Field, &Values)| {
            field.is_pointer_in(record)
                || field.value_in(record).is_some_and(|value| (own.min..=own.max).contains(&value))
        };
        self.launches.is_empty() || self.launches.iter().any(|launch| launch.arguments.iter().all(holds))
    }

    /// Checks that no recorded warp did more than the launches allow. `code` knows nothing of them.
    pub(super) fn check(&self, evidence: Evidence<'_>, code: &Code<'_>, timings: &Timings) -> Result<(), BoundError> {
        let (structure, Some(tally)) = (evidence.structure, &self.tally) else { return Ok(()) };
        let blocks = timings.edges.iter().sorted_unstable_by_key(|&(edge, _)| edge).filter_map(|(edge, times)| {
            let (block, executions) = (structure.ipg.leads(edge.from)?, timings.ipoints.get(&edge.from)?.executions);
            let allowed = tally.blocks.get(&block).copied().unwrap_or_default();
            let pc = structure.program.block_pc(block);
            (!allowed.can_reach(executions)).then(|| {
                (
                    times.wcec.origin.source,
                    format!("a warp runs the block at PC {pc} {executions} times, and can run it {allowed}"),
                )
            })
        });
        let loops = timings.loops.iter().sorted_unstable_by_key(|&(id, _)| id).filter_map(|(&id, counts)| {
            let (allowed, most) = ((*tally.trips.get(&id)?)?, counts.most_trips?);
            let pc = structure.program.block_pc(structure.loops.all[id].header);
            (least_trips(code, id, counts) > allowed).then(|| {
                (
                    most.origin.source,
                    format!("the loop at PC {pc} iterates {} times, and can iterate {allowed}", most.value),
                )
            })
        });
        let Some((source, seen)): Option<(SourceId, _)> = blocks.chain(loops).next() else { return Ok(()) };
        let run = evidence.profile.name(source).into();
        let facts = code.kernel().into_iter().flat_map(|kernel| evidence.facts.ranges_of(kernel));
        Err(match timings.launches.records.missing {
            0 => BoundError::Mismatch { run, seen },
            _ => FactError::Contradicted { fact: facts.map(|fact| &fact.name).join(" or "), run, seen }.into(),
        })
    }
}

/// The order in which earlier launches use memory decides which lines they leave, unless they leave all.
fn before(evidence: Evidence<'_>, records: &Records) -> Before {
    let leaves_the_same = || {
        let machine = evidence.profile.machine();
        let stretches = [records.buffers.span, statics(&evidence.structure.program, &machine)];
        machine.memory.flushes_l1 && machine.memory.l2_holds(&stretches)
    };
    if records.before == Before::Timing && !leaves_the_same() { Before::Lines } else { records.before }
}

fn covering(mut tallies: impl Iterator<Item = Result<Tally, Stop>>) -> Result<Tally, Stop> {
    tallies.try_fold(Tally::default(), |mut all, tally| {
        all.cover(&tally?);
        Ok(all)
    })
}
