//! The default method: each launch shape is bounded on the surest grounds that it has.

use super::allowance::whole_allowance;
use super::arguments::argument_ranges;
use super::code::Code;
use super::costs::Charged;
use super::hybrid::Hybrid;
use super::latencies::Latencies;
use super::limits::limits;
use super::recorded::{as_recorded, grounds, regular_limits, with_data};
use super::{
    Bound, BoundError, Detail, Evidence, Grounds, KernelBound, Limit, Obstacle, Scope, WarpModel, check_facts_on,
};
use crate::analysis::LoopId;
use crate::cfg::FunctionId;
use crate::ilp::Overflow;
use crate::profile::Timings;
use crate::trace::Shape;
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
    let code = Code::new(evidence, kernel, &pooled, &unknown);
    check_facts_on(evidence, &code, kernel, &pooled)?;
    result.arguments = argument_ranges(evidence, kernel, &pooled.launches.records);
    let has_ranges =
        |&earlier: &FunctionId| !argument_ranges(evidence, earlier, &evidence.profile.records_of(earlier)).is_empty();
    let widened = pooled.launches.records.earlier.iter().copied().filter(has_ranges).collect();
    let shapes = evidence.profile.shapes_of(kernel).collect_vec();
    let scope = |&(shape, timings): &(Shape, &Timings)| {
        (shape, Scope::new(evidence, kernel, shape, timings, (&result.arguments, &widened)))
    };
    let scopes: BTreeMap<Shape, Scope> = shapes.par_iter().map(scope).collect();
    shapes.iter().try_for_each(|(shape, timings)| scopes[shape].check(evidence, &code, timings))?;

    let latencies = Latencies::new(&code, evidence.profile);
    tracing::debug!("{latencies:?}");
    let own = Kernel { evidence, function: kernel, pooled: &pooled, latencies: &latencies, code: &code };
    let launches = shapes.par_iter().map(|&(shape, timings)| own.launches(shape, timings, &scopes[&shape]));
    let launches: Vec<_> = launches.collect();
    own.find_obstacles(&launches, result);
    if result.obstacles.is_empty() && own.bound_shapes(&launches, detail, result).is_err() {
        result.withdraw(Obstacle::Overflow);
    }
    drop(launches);
    (result.pooled, result.scopes) = (pooled, scopes);
    Ok(())
}

struct Kernel<'a> {
    evidence: Evidence<'a>,
    function: FunctionId,
    pooled: &'a Timings,
    latencies: &'a Latencies,
    /// What it can run in any launch.
    code: &'a Code<'a>,
}

/// The launches of one shape.
struct Launches<'a> {
    shape: Shape,
    timings: &'a Timings,
    scope: &'a Scope,
    grounds: Grounds,
    /// What they can run, if a model needs that and their arguments say something of it.
    code: Option<Code<'a>>,
}

/// One shape's bound, and the model that can explain it.
struct Bounded<'a> {
    bound: Bound,
    model: WarpModel,
    limits: Vec<(LoopId, Limit)>,
    hybrid: Option<Hybrid<'a>>,
}

impl<'a> Kernel<'a> {
    fn launches(&self, shape: Shape, timings: &'a Timings, scope: &'a Scope) -> Launches<'a> {
        let grounds = grounds(self.evidence.structure, self.function, scope, timings);
        let needs_code = grounds > Grounds::Regular && !scope.launches.is_empty();
        Launches {
            shape,
            timings,
            scope,
            grounds,
            code: needs_code.then(|| Code::new(self.evidence, self.function, self.pooled, scope)),
        }
    }

    /// Notes what prevents a bound, and the limits that there are all the same.
    fn find_obstacles(&self, launches: &[Launches<'_>], result: &mut KernelBound) {
        let modelled = || launches.iter().filter(|own| own.grounds > Grounds::Regular);
        let general = modelled().any(|own| own.code.is_none()).then_some(self.code);
        let (mut obstacles, mut highest) = (Vec::new(), BTreeMap::<LoopId, Limit>::new());
        for code in modelled().filter_map(|own| own.code.as_ref()).chain(general) {
            let (limits, missing) = limits(self.evidence, code, self.pooled, self.pooled, whole_allowance);
            obstacles.extend(code.obstacles.iter().copied().chain(missing));
            for (id, limit) in limits {
                highest
                    .entry(id)
                    .and_modify(|own| *own = std::cmp::max_by_key(*own, limit, |own| own.max))
                    .or_insert(limit);
            }
        }
        result.obstacles.extend(obstacles.into_iter().sorted().dedup());
        result.limits = highest.into_iter().map(|(id, limit)| (id, Limit { total: None, ..limit })).collect();
    }

    fn bound_shapes(
        &self,
        launches: &[Launches<'_>],
        detail: Detail,
        result: &mut KernelBound,
    ) -> Result<(), Overflow> {
        let mut worst = None;
        for own in launches {
            let Bounded { bound, model, limits, hybrid } = self.bound_shape(own)?;
            if result.warp.as_ref().is_none_or(|highest| model.bound > highest.bound) {
                result.warp = Some(model);
            }
            if result.add(bound) {
                (result.limits, worst) = (limits, hybrid);
            }
        }
        let explained = worst.filter(|_| detail == Detail::Explained).zip(result.worst.as_mut());
        explained.map_or(Ok(()), |(hybrid, bound)| hybrid.explain(bound))
    }

    fn bound_shape<'b>(&'b self, launches: &'b Launches<'b>) -> Result<Bounded<'b>, Overflow> {
        let &Launches { shape, timings, scope, grounds, .. } = launches;
        let recorded = || as_recorded(self.evidence, self.function, (shape, timings), grounds);
        if grounds <= Grounds::Regular {
            let (bound, model) = recorded()?;
            return Ok(Bounded { bound, model, limits: regular_limits(scope, timings), hybrid: None });
        }
        let code = launches.code.as_ref().unwrap_or(self.code);
        let solve =
            |charged| Hybrid::solve(self.evidence, code, self.latencies, (shape, timings), self.pooled, charged);
        let (mut lowest, mut hybrid) = solve(Charged::All)?;
        if grounds == Grounds::PartlyRegular {
            let (by_data, added) = solve(Charged::ByData)?;
            let sum = with_data(recorded()?.0, by_data)?;
            tracing::debug!("{shape}: {} as a model, {} from the recorded time", lowest.0.launch, sum.0.launch);
            if sum.0.launch < lowest.0.launch {
                (lowest, hybrid) = (sum, added);
            }
        }
        Ok(Bounded { bound: lowest.0, model: lowest.1, limits: hybrid.limits(), hybrid: Some(hybrid) })
    }
}
