//! The default method, shape by shape: limits, counts, costs, the ILP, the allowance, the launch.

use super::allowance::{allowance, whole_allowance};
use super::code::Code;
use super::costs::{Costs, Waits};
use super::counts::{Counts, Freedom};
use super::flow::Flow;
use super::latencies::Latencies;
use super::launch::Outside;
use super::limits::{check_facts, limits};
use super::prices::Prices;
use super::stalls::Tracker;
use super::{BlockCost, Bound, Detail, Evidence, FactError, KernelBound, Limit, Obstacle, Parts, WarpModel};
use crate::analysis::LoopId;
use crate::cfg::FunctionId;
use crate::ilp::{ArcId, Overflow, Solution};
use crate::profile::Timings;
use crate::trace::Shape;
use crate::units::Cycles;
use itertools::Itertools;

pub fn bound(
    evidence: Evidence<'_>,
    kernel: FunctionId,
    detail: Detail,
    result: &mut KernelBound,
) -> Result<(), FactError> {
    let pooled = std::mem::take(&mut result.pooled);
    let code = Code::new(evidence, kernel, &pooled);
    check_facts(evidence, &code, &pooled)?;
    let (all_limits, missing) = limits(evidence, &code, &pooled, &pooled, whole_allowance);
    result.obstacles.extend(code.obstacles.iter().copied().chain(missing).sorted().dedup());
    result.limits = all_limits.into_iter().map(|(id, limit)| (id, Limit { total: None, ..limit })).collect();
    let latencies = Latencies::new(&code, evidence.profile);
    tracing::debug!("{latencies:?}");
    let kernel = Kernel { evidence, code: &code, pooled: &pooled, latencies: &latencies, function: kernel };
    if result.obstacles.is_empty() && kernel.bound_shapes(detail, result).is_err() {
        result.withdraw(Obstacle::Overflow);
    }
    result.pooled = pooled;
    Ok(())
}

struct Kernel<'a> {
    evidence: Evidence<'a>,
    function: FunctionId,
    code: &'a Code<'a>,
    pooled: &'a Timings,
    latencies: &'a Latencies,
}

/// One shape's solved model, and what is needed to solve variants of it.
struct Solved<'a> {
    timings: &'a Timings,
    prices: Prices,
    waits: Waits,
    limits: Vec<(LoopId, Limit)>,
    counts: Counts,
    /// The optimum before any time allowance.
    path: Cycles,
}

impl<'a> Kernel<'a> {
    fn bound_shapes(&self, detail: Detail, result: &mut KernelBound) -> Result<(), Overflow> {
        let mut worst = None;
        for (shape, timings) in self.evidence.profile.shapes_of(self.function) {
            let (bound, model, solved) = self.bound_shape(shape, timings)?;
            if result.warp.as_ref().is_none_or(|highest| model.bound > highest.bound) {
                result.warp = Some(model);
            }
            if result.add(bound) {
                result.limits = solved.limits.iter().map(|(id, _)| (*id, solved.counts.limits[id])).collect();
                worst = Some(solved);
            }
        }
        worst
            .filter(|_| detail == Detail::Explained)
            .zip(result.worst.as_mut())
            .map_or(Ok(()), |(solved, bound)| self.explain(&solved, bound))
    }

    fn costs<'c>(&'c self, shape: &'c Timings, prices: &'c Prices, waits: Waits) -> Costs<'c> {
        Costs { code: self.code, shape, pooled: self.pooled, prices, waits }
    }

    fn bound_shape(&self, shape: Shape, timings: &'a Timings) -> Result<(Bound, WarpModel, Solved<'a>), Overflow> {
        let (limits, _) = limits(self.evidence, self.code, timings, self.pooled, whole_allowance);
        let tracker = Tracker::new(self.code, &self.evidence.profile.stalls, self.pooled);
        let prices = Prices::new(self.code, self.latencies, &tracker, (shape, timings), self.pooled);
        let counts = Counts::new(self.code, &limits, Freedom::Full);
        let has_phases = !self.code.synchronised.is_empty() || (self.code.has_barrier && self.code.routines.len() > 1);
        let attempts = [Waits::AsSeen, Waits::ByPhase].into_iter().take(if has_phases { 2 } else { 1 });
        let attempts = attempts.map(|waits| Ok((waits, solve(&self.costs(timings, &prices, waits), &counts)?)));
        let lowest = attempts.process_results(|attempts| attempts.min_by_key(|(_, (_, solution))| solution.bound))?;
        let (waits, (mut flow, solution)) = lowest.ok_or(Overflow)?;

        let costs = self.costs(timings, &prices, waits);
        let blocks = block_costs(&costs, &flow, &solution);
        let outside = Outside::in_waves(timings, prices.drain);
        // A warp that started early waits at its first barrier for one that started late.
        let stagger = if self.code.has_barrier { timings.launches.ramp.wide() } else { 0 };
        let path = solution.bound.wide() + stagger;
        let seen = timings.launch_max().wide();
        let warp = (path + self.time_allowance(&costs, &blocks))
            .max(timings.warp_max().wide())
            .max(outside.warp_needed_for(seen));
        let warp = Cycles(u64::try_from(warp).map_err(|_| Overflow)?);
        if let Some(start) = flow.start() {
            flow.model.arcs[start].cost += warp.since(solution.bound).wide();
        }

        let is_unobserved =
            |cost: &&BlockCost| costs.times(self.code.structure.ipg.of_block[cost.block].start).is_none();
        let unobserved =
            Cycles(blocks.iter().filter(is_unobserved).map(|cost| cost.cycles.0).fold(0, u64::saturating_add))
                .min(solution.bound);
        let allowance = warp.since(Cycles(path as u64));
        let used = |arc: &ArcId| solution.flows[*arc] > 0;
        let bound = Bound {
            shape,
            warp,
            launch: warp,
            parts: Parts {
                warp_path: warp.since(unobserved).since(allowance),
                unobserved,
                allowance,
                ..Parts::default()
            },
            blocks,
            edges: flow.edges.iter().filter(|(_, arc)| used(arc)).map(|(&edge, _)| edge).sorted_unstable().collect(),
            splits: flow
                .splits
                .iter()
                .filter(|(_, arc)| used(arc))
                .map(|(&block, _)| block)
                .sorted_unstable()
                .collect(),
            divergence: None,
            regrouping: None,
        };
        let model = WarpModel { bound: warp, exact: solution.exact, model: flow.model };
        Ok((outside.around(bound)?, model, Solved { timings, prices, waits, limits, counts, path: solution.bound }))
    }

    /// Each block's worst time may be exceeded by its own allowance. They are not all exceeded at
    /// once, so they add as independent deviations do.
    fn time_allowance(&self, costs: &Costs<'_>, blocks: &[BlockCost]) -> u128 {
        let ipoints = blocks.iter().flat_map(|cost| self.code.structure.ipg.of_block[cost.block].iter());
        let squares: f64 =
            ipoints.filter_map(|ipoint| costs.times(ipoint)).map(|times| allowance(&times.slowest).powi(2)).sum();
        squares.sqrt().ceil() as u128
    }

    /// Solves the worst shape again with one cause taken away at a time, to say what each costs.
    fn explain(&self, solved: &Solved<'_>, bound: &mut Bound) -> Result<(), Overflow> {
        let costs = self.costs(solved.timings, &solved.prices, solved.waits);
        let saving = |applies: bool, limits: &[(LoopId, Limit)], freedom| match applies {
            true => Ok(solved.path.since(solve(&costs, &Counts::new(self.code, limits, freedom))?.1.bound)),
            false => Ok(Cycles(0)),
        };
        let (as_seen, _) = limits(self.evidence, self.code, solved.timings, self.pooled, |_| 0);
        let regroups = solved.limits.iter().any(|(_, limit)| limit.groups > 1);
        let (divergence, (regrouping, more_trips)) = rayon::join(
            || saving(regroups || !bound.splits.is_empty(), &solved.limits, Freedom::Lockstep),
            || {
                (
                    saving(regroups, &solved.limits, Freedom::Splits),
                    saving(as_seen != solved.limits, &as_seen, Freedom::Full),
                )
            },
        );
        (bound.divergence, bound.regrouping) = (Some(divergence?), Some(regrouping?));
        let more_trips = more_trips?.min(bound.parts.warp_path);
        bound.parts.warp_path = bound.parts.warp_path.since(more_trips);
        bound.parts.allowance.0 += more_trips.0;
        Ok(())
    }
}

fn solve(costs: &Costs<'_>, counts: &Counts) -> Result<(Flow, Solution), Overflow> {
    let flow = Flow::new(costs, counts)?;
    let solution = flow.model.solve()?;
    Ok((flow, solution))
}

fn block_costs(costs: &Costs<'_>, flow: &Flow, solution: &Solution) -> Vec<BlockCost> {
    let cost = |&(block, line, payer): &(_, super::costs::Line, ArcId)| {
        let count = solution.flows[flow.blocks[&block]];
        let cycles = line.at(count) - if solution.flows[payer] == 0 { line.once } else { 0 };
        (count > 0).then_some(BlockCost {
            block,
            count,
            cycles: Cycles(cycles.try_into().unwrap_or(u64::MAX)),
            crowded: costs.is_crowded(block),
        })
    };
    flow.costs.iter().filter_map(cost).sorted_unstable_by_key(|cost| cost.block).collect()
}
