//! Observed limits in terms of the source's iterations.
//!
//! The compiler makes several loops of one: an unrolled copy and its remainder, or one for each
//! side of a test that it moved out. They share the source's iterations, so runs that entered only
//! one of them still limit the others.

use super::code::Code;
use crate::analysis::{LoopId, Structure};
use crate::cfg::SourceLine;
use crate::profile::Timings;
use rustc_hash::FxHashMap;

/// An observed limit.
#[derive(Clone, Copy, Debug)]
pub struct Observed {
    /// The executions of a loop's header.
    pub trips: u64,
    /// The source's iterations, if the limit comes from those.
    pub iterations: Option<u64>,
}

/// The observed limits of one kernel's loops.
pub struct SourceLoops(FxHashMap<LoopId, Observed>);

impl SourceLoops {
    /// `seen` gives the limit of a loop that the runs entered, with its allowance.
    pub fn new(code: &Code<'_>, pooled: &Timings, seen: impl Fn(LoopId) -> Option<u64>) -> Self {
        let structure = code.structure;
        let iterations = |id: LoopId| {
            let Some(unrolled) = structure.unrolled(id) else { return seen(id) };
            // The header runs once for each `factor` iterations. Straight code may have done any rest.
            let rest = unrolled.remainder.map_or(Some(unrolled.factor - 1), &seen).unwrap_or(0);
            let is_reached = pooled.has_reached(structure, unrolled.guard);
            // Where the main loop ran, its own allowance covers more iterations than the remainder can do.
            let whole =
                |trips: u64| trips.saturating_mul(unrolled.factor).saturating_add(rest.min(unrolled.factor - 1));
            is_reached.then(|| seen(id).map_or(rest, whole))
        };
        let mut by_test: FxHashMap<_, u64> = FxHashMap::default();
        for (test, iterations) in code.loops.iter().filter_map(|&(id, _)| test_of(structure, id).zip(iterations(id))) {
            by_test.entry(test).and_modify(|most| *most = iterations.max(*most)).or_insert(iterations);
        }
        let limit = |id: LoopId| match (structure.unrolled(id), seen(id)) {
            (None, Some(trips)) => Some(Observed { trips, iterations: None }),
            (unrolled, _) => {
                let iterations = iterations(id).or_else(|| by_test.get(&test_of(structure, id)?).copied())?;
                Some(Observed {
                    trips: iterations / unrolled.map_or(1, |own| own.factor),
                    iterations: Some(iterations),
                })
            }
        };
        Self(code.loops.iter().filter_map(|&(id, _)| Some((id, limit(id)?))).collect())
    }

    pub fn observed(&self, id: LoopId) -> Option<Observed> {
        self.0.get(&id).copied()
    }
}

/// What tells the copies of one source loop from other loops: the line of its test, the lines that
/// inlined that, and its depth.
fn test_of(structure: &Structure, id: LoopId) -> Option<(&[SourceLine], usize)> {
    let (program, loops) = (&structure.program, &structure.loops);
    let first = loops.own_exits(id).filter_map(|exit| program.terminator(exit).source.as_deref()).min()?;
    Some((first, loops.outwards(Some(id)).count()))
}
