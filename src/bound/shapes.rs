//! The default method: each launch shape is bounded on the surest grounds that it has.

use super::allowance::whole_allowance;
use super::arguments::argument_ranges;
use super::code::Code;
use super::costs::Measured;
use super::counts::Freedom;
use super::dry_run::Leaning;
use super::explanation::Explanation;
use super::extrapolation::{self, Sample};
use super::limits::limits;
use super::load::Counted;
use super::model::{Setting, Solved};
use super::recorded::{as_recorded, grounds, regular_limits, with_data};
use super::{
    Basis, Bound, BoundError, Detail, Evidence, Fault, Grounds, KernelBound, Limit, ObservedLimit, Obstacle, Scope,
    WarpModel, check_facts_on,
};
use super::{by_launch, deployed};
use crate::analysis::LoopId;
use crate::cfg::FunctionId;
use crate::execute::Itinerary;
use crate::ilp::Overflow;
use crate::profile::Timings;
use crate::trace::Shape;
use crate::units::Cycles;
use itertools::Itertools;
use rayon::prelude::*;
use std::collections::BTreeMap;

pub fn bound(
    evidence: Evidence<'_>,
    kernel: FunctionId,
    detail: Detail,
    result: &mut KernelBound,
) -> Result<(), BoundError> {
    let (pooled, unknown) = (std::mem::take(&mut result.pooled), Scope::default());
    let general = Code::new(evidence, kernel, &pooled, &unknown);
    check_facts_on(evidence, &general, kernel, &pooled)?;
    result.arguments = argument_ranges(evidence, kernel, &pooled.launches.records);
    let has_ranges =
        |&earlier: &FunctionId| !argument_ranges(evidence, earlier, &evidence.profile.records_of(earlier)).is_empty();
    let widened = pooled.launches.records.earlier.iter().copied().filter(has_ranges).collect();
    let shapes = evidence.profile.shapes_of(kernel).collect_vec();
    let scope = |&(shape, timings): &(Shape, &Timings)| {
        (shape, Scope::new(evidence, kernel, shape, timings, (&result.arguments, &widened)))
    };
    let scopes: BTreeMap<Shape, Scope> = shapes.par_iter().map(scope).collect();
    shapes.iter().try_for_each(|(shape, timings)| scopes[shape].check(evidence, &general, timings))?;

    // What the launches can run, where a model needs that and their arguments say something of it.
    let code = |&(shape, timings): &(Shape, &Timings)| {
        let needs_code =
            grounds(evidence, &scopes[&shape], timings) > Grounds::Regular && !scopes[&shape].launches.is_empty();
        needs_code.then(|| Code::new(evidence, kernel, &pooled, &scopes[&shape]))
    };
    let codes: Vec<_> = shapes.par_iter().map(code).collect();
    let machine = evidence.profile.machine();
    let launches = shapes.iter().zip(&codes).map(|(&(shape, timings), code)| {
        let (scope, code) = (&scopes[&shape], code.as_ref().unwrap_or(&general));
        let grounds = grounds(evidence, scope, timings);
        let setting = (grounds > Grounds::Regular).then(|| Setting::new(evidence, code, &machine, (shape, timings)));
        Launches { shape, timings, scope, grounds, setting, dry_run: None }
    });
    let (own, launches) = (Kernel { evidence, function: kernel, pooled: &pooled }, launches.collect_vec());
    own.bound_all(&launches, detail, result);
    if detail == Detail::Explained && result.obstacles.is_empty() && result.faults.is_empty() {
        result.by_launch = launches.iter().flat_map(|launches| by_launch::bounds(&own, launches)).collect();
    }
    deployed::add(&own, &machine, detail, result)?;
    drop(launches);
    drop((codes, general));
    (result.pooled, result.scopes) = (pooled, scopes);
    Ok(())
}

/// One kernel, with the measurements of all its launches.
pub struct Kernel<'a> {
    pub evidence: Evidence<'a>,
    pub function: FunctionId,
    pub pooled: &'a Timings,
}

/// The launches of one shape.
pub struct Launches<'a> {
    pub shape: Shape,
    pub timings: &'a Timings,
    pub scope: &'a Scope,
    pub grounds: Grounds,
    /// Regular launches need no model.
    pub setting: Option<Setting<'a>>,
    /// For a launch that has had a dry run, its itinerary and a recorded launch to extrapolate from.
    pub dry_run: Option<(&'a Itinerary, Option<&'a Sample>)>,
}

/// One way to bound a shape.
struct Candidate {
    bound: Bound,
    model: WarpModel,
    /// What it was made from, unless that is the recorded launch alone.
    solved: Option<Solved>,
}

impl Candidate {
    /// A run that it does not cover.
    fn fault(&self, timings: &Timings) -> Option<Fault> {
        let times = [(timings.launch_max(), self.bound.launch), (timings.warp_max(), self.bound.warp)];
        let (observed, modelled) = times.into_iter().find(|(observed, modelled)| observed > modelled)?;
        Some(Fault { shape: self.bound.shape, observed, modelled, is_raised: false, is_witness: false })
    }

    /// Raises it to the runs and their allowance, which is all that is left to go by.
    fn raise(&mut self, timings: &Timings) -> Result<(), Overflow> {
        let shortfall = timings.launch_max().since(self.bound.launch).max(timings.warp_max().since(self.bound.warp));
        let more = shortfall.0.checked_add(whole_allowance(&timings.launches.spread)).ok_or(Overflow)?;
        self.bound.launch.0 = self.bound.launch.0.checked_add(more).ok_or(Overflow)?;
        self.bound.warp.0 += more;
        self.bound.parts.warp_path.0 += more;
        self.model.add(Cycles(more))
    }
}

impl<'a> Kernel<'a> {
    /// Adds the bounds of some shapes to `result`, or what prevents them.
    pub fn bound_all(&self, launches: &[Launches<'_>], detail: Detail, result: &mut KernelBound) {
        self.find_obstacles(launches, result);
        if result.obstacles.is_empty() && self.bound_shapes(launches, detail, result).is_err() {
            result.withdraw(Obstacle::Overflow);
        }
    }

    /// Notes what prevents a bound, and the limits that there are all the same.
    fn find_obstacles(&self, launches: &[Launches<'_>], result: &mut KernelBound) {
        let (mut obstacles, mut all) = (Vec::new(), Vec::new());
        let sampled = result.arguments.iter().filter(|(_, range)| range.basis == Basis::Observed);
        let mut observed = sampled.map(|(&field, range)| ObservedLimit::Argument(field, range.values)).collect_vec();
        for setting in launches.iter().filter_map(|own| own.setting.as_ref()) {
            let (limits, missing) = limits(self.evidence, setting.code, setting.timings, self.pooled, whole_allowance);
            let unknown = setting.unknown_instructions().filter(|&id| !setting.is_timed(id));
            obstacles.extend(setting.code.obstacles.iter().copied().chain(missing));
            obstacles.extend(unknown.map(Obstacle::UnknownInstruction));
            all.extend(limits);
            observed.extend(setting.accesses.observed_sizes());
            result.has_unknown_sizes |= setting.accesses.has_unknown_sizes();
        }
        result.obstacles.extend(obstacles.into_iter().sorted().dedup());
        let by_data = all.iter().filter(|(_, limit)| limit.rests_on_runs);
        observed.extend(by_data.map(|&(id, limit)| ObservedLimit::Loop { id, limit, further_trip: None }));
        result.observed_limits = ObservedLimit::highest(observed);
        result.limits = highest(all.into_iter().map(|(id, limit)| (id, Limit { total: None, ..limit })));
    }

    fn bound_shapes(&self, all: &[Launches<'_>], detail: Detail, result: &mut KernelBound) -> Result<(), Overflow> {
        let mut worst = None;
        for launches in all {
            let limits = self.limits(launches, whole_allowance);
            let Candidate { bound, model, solved } = self.bound_shape(launches, &limits, &mut result.faults)?;
            result.is_measured |= solved.as_ref().is_some_and(|own| own.measured != Measured::Nothing);
            if result.warp.as_ref().is_none_or(|highest| model.bound > highest.bound) {
                result.warp = Some(model);
            }
            if result.add(bound) {
                let granted =
                    |&(id, limit): &(LoopId, Limit)| (id, solved.as_ref().map_or(limit, |own| own.counts.limits[&id]));
                result.limits = limits.iter().map(granted).collect();
                worst = solved.map(|solved| (launches, solved, limits));
            }
        }
        let Some((launches, solved, limits)) = worst.filter(|_| detail == Detail::Explained) else { return Ok(()) };
        let Some((setting, bound)) = launches.setting.as_ref().zip(result.worst.as_mut()) else { return Ok(()) };
        // Data has no say in a launch that has had a dry run.
        if launches.dry_run.is_some() {
            return Ok(());
        }
        let explanation = Explanation { setting, solved: &solved, limits: &limits };
        let further: BTreeMap<LoopId, Cycles> = explanation.further_trips().into_iter().collect();
        for own in &mut result.observed_limits {
            if let ObservedLimit::Loop { id, further_trip, .. } = own {
                *further_trip = further.get(id).copied();
            }
        }
        explanation.add_to(bound, &self.limits(launches, |_| 0))
    }

    fn limits(&self, launches: &Launches<'_>, allowance: fn(&crate::profile::Spread) -> u64) -> Vec<(LoopId, Limit)> {
        match &launches.setting {
            Some(setting) => limits(self.evidence, setting.code, launches.timings, self.pooled, allowance).0,
            None => regular_limits(launches.scope, launches.timings),
        }
    }

    /// The lowest candidate that covers the runs. One that does not is a fault of the model.
    fn bound_shape(
        &self,
        launches: &Launches<'_>,
        limits: &[(LoopId, Limit)],
        faults: &mut Vec<Fault>,
    ) -> Result<Candidate, Overflow> {
        let &Launches { shape, timings, grounds, .. } = launches;
        let recorded = || as_recorded(self.evidence, self.function, (shape, timings), grounds);
        let Some(setting) = &launches.setting else {
            return recorded().map(|(bound, model)| Candidate { bound, model, solved: None });
        };
        let candidate = |measured: Measured| {
            let solved = setting.solve(measured, limits, Freedom::Full)?;
            let own = (solved.bound.clone(), solved.model.clone());
            let (mut bound, mut model) =
                if measured == Measured::Launch { with_data(recorded()?.0, own)? } else { own };
            bound.measured = bound.parts.head;
            if let Some((itinerary, sample)) = launches.dry_run {
                let load = Counted { setting, solved: &solved, itinerary }.load(Leaning::Slow);
                extrapolation::complete(&load, sample, &mut bound, &mut model)?;
            }
            Ok::<_, Overflow>(Candidate { bound, model, solved: Some(solved) })
        };
        let mut choices = setting.choices();
        let can_add = grounds == Grounds::PartlyRegular && setting.unknown_instructions().next().is_none();
        choices.extend(can_add.then_some(Measured::Launch));
        let candidates: Vec<_> = choices.into_par_iter().filter_map(|choice| candidate(choice).ok()).collect();
        let (sound, refuted): (Vec<_>, Vec<_>) = candidates.into_iter().partition(|own| own.fault(timings).is_none());
        let is_raised = sound.is_empty();
        faults
            .extend(refuted.iter().filter_map(|own| own.fault(timings)).map(|own| Fault { is_raised, ..own }).take(1));
        if let Some(lowest) = sound.into_iter().min_by_key(|own| own.bound.launch) {
            return Ok(lowest);
        }
        let mut highest = refuted.into_iter().max_by_key(|own| own.bound.launch).ok_or(Overflow)?;
        highest.raise(timings)?;
        Ok(highest)
    }
}

/// The highest limit of each loop.
fn highest(limits: impl Iterator<Item = (LoopId, Limit)>) -> Vec<(LoopId, Limit)> {
    let highest = limits.into_grouping_map().max_by_key(|_, limit| limit.max);
    highest.into_iter().sorted_unstable_by_key(|&(id, _)| id).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::profile::Spread;

    #[test]
    fn a_candidate_below_its_runs_is_a_fault_until_it_is_raised_above_them() {
        let mut timings = Timings::default();
        timings.launches.spread = Spread::of([900, 1000]);
        let model = WarpModel { bound: Cycles(700), exact: true, model: Default::default() };
        let mut candidate = Candidate { bound: Bound::of_a_warp(Shape::Warps(1), Cycles(700)), model, solved: None };
        assert_eq!(
            candidate.fault(&timings).map(|own| (own.observed, own.modelled)),
            Some((Cycles(1000), Cycles(700)))
        );
        candidate.raise(&timings).unwrap();
        assert!(candidate.fault(&timings).is_none() && candidate.bound.launch > Cycles(1000));
        assert_eq!((candidate.bound.parts.allowance, candidate.model.bound), (Cycles(0), candidate.bound.warp));
    }
}
