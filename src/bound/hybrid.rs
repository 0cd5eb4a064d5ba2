//! The hybrid model of one launch shape: limits, counts, costs, the ILP, the allowance, the launch.

use super::allowance::{allowance, whole_allowance};
use super::code::Code;
use super::costs::{Charged, Costs, Waits};
use super::counts::{Counts, Freedom};
use super::flow::Flow;
use super::latencies::Latencies;
use super::launch::Outside;
use super::limits::limits;
use super::prices::Prices;
use super::stalls::Tracker;
use super::{BlockCost, Bound, Evidence, Grounds, Limit, Parts, WarpModel};
use crate::analysis::LoopId;
use crate::ilp::{ArcId, Overflow, Solution};
use crate::profile::Timings;
use crate::trace::Shape;
use crate::units::Cycles;
use itertools::Itertools;

/// One shape's solved model, and what is needed to solve variants of it.
pub struct Hybrid<'a> {
    evidence: Evidence<'a>,
    code: &'a Code<'a>,
    timings: &'a Timings,
    pooled: &'a Timings,
    charged: Charged,
    prices: Prices,
    waits: Waits,
    limits: Vec<(LoopId, Limit)>,
    counts: Counts,
    /// The optimum before any time allowance.
    path: Cycles,
}

impl<'a> Hybrid<'a> {
    /// Bounds the launches of one shape. `pooled` are those of all shapes.
    pub fn solve(
        evidence: Evidence<'a>,
        code: &'a Code<'a>,
        latencies: &Latencies,
        (shape, timings): (Shape, &'a Timings),
        pooled: &'a Timings,
        charged: Charged,
    ) -> Result<((Bound, WarpModel), Self), Overflow> {
        let (limits, _) = limits(evidence, code, timings, pooled, whole_allowance);
        let tracker = Tracker::new(code, &evidence.profile.stalls, pooled);
        let prices = Prices::new(code, latencies, &tracker, (shape, timings), pooled);
        let counts = Counts::new(code, &limits, Freedom::Full);
        let mut own = Self {
            evidence,
            code,
            timings,
            pooled,
            charged,
            prices,
            waits: Waits::AsSeen,
            limits,
            counts,
            path: Cycles(0),
        };
        let has_phases = !code.synchronised.is_empty() || (code.has_barrier && code.routines.len() > 1);
        let attempts = match charged {
            Charged::All if has_phases => &[Waits::AsSeen, Waits::ByPhase][..],
            Charged::All => &[Waits::AsSeen],
            // The barriers cost nothing, and so hold no wait for a slower warp.
            Charged::ByData => &[Waits::ByPhase],
        };
        let attempts = attempts.iter().map(|&waits| Ok((waits, solve(&Costs { waits, ..own.costs() }, &own.counts)?)));
        let lowest = attempts.process_results(|attempts| attempts.min_by_key(|(_, (_, solution))| solution.bound))?;
        let (waits, (flow, solution)) = lowest.ok_or(Overflow)?;
        (own.waits, own.path) = (waits, solution.bound);
        Ok((own.bound(shape, flow, &solution)?, own))
    }

    /// The limits of its loops.
    pub fn limits(&self) -> Vec<(LoopId, Limit)> {
        self.limits.iter().map(|(id, _)| (*id, self.counts.limits[id])).collect()
    }

    fn costs(&self) -> Costs<'_> {
        Costs {
            code: self.code,
            shape: self.timings,
            pooled: self.pooled,
            prices: &self.prices,
            waits: self.waits,
            charged: self.charged,
        }
    }

    fn bound(&self, shape: Shape, flow: Flow, solution: &Solution) -> Result<(Bound, WarpModel), Overflow> {
        let (costs, timings) = (self.costs(), self.timings);
        let blocks = block_costs(&costs, &flow, solution);
        let outside = Outside::in_waves(timings, self.prices.drain);
        let (stagger, least) = match self.charged {
            Charged::All => {
                // A warp that started early waits at its first barrier for one that started late.
                let stagger = if self.code.has_barrier { timings.launches.ramp.wide() } else { 0 };
                (stagger, timings.warp_max().wide().max(outside.warp_needed_for(timings.launch_max().wide())))
            }
            Charged::ByData => (0, 0),
        };
        let path = solution.bound.wide() + stagger;
        let warp = (path + self.time_allowance(&costs, &blocks)).max(least);
        let warp = Cycles(u64::try_from(warp).map_err(|_| Overflow)?);

        let is_unobserved =
            |cost: &&BlockCost| costs.times(self.code.structure.ipg.of_block[cost.block].start).is_none();
        let unobserved =
            Cycles(blocks.iter().filter(is_unobserved).map(|cost| cost.cycles.0).fold(0, u64::saturating_add))
                .min(solution.bound);
        let allowance = warp.since(Cycles(path as u64));
        let used = |arc: &ArcId| solution.flows[*arc] > 0;
        let bound = Bound {
            shape,
            grounds: Grounds::Model,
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
        let mut model = WarpModel { bound: solution.bound, exact: solution.exact, model: flow.model };
        model.add(warp.since(solution.bound))?;
        Ok((outside.around(bound)?, model))
    }

    /// Each block's worst time may be exceeded by its own allowance. They are not all exceeded at
    /// once, so they add as independent deviations do.
    fn time_allowance(&self, costs: &Costs<'_>, blocks: &[BlockCost]) -> u128 {
        let charged = blocks.iter().filter(|cost| self.charged == Charged::All || self.code.is_by_data(cost.block));
        let ipoints = charged.flat_map(|cost| self.code.structure.ipg.of_block[cost.block].iter());
        let squares: f64 =
            ipoints.filter_map(|ipoint| costs.times(ipoint)).map(|times| allowance(&times.slowest).powi(2)).sum();
        squares.sqrt().ceil() as u128
    }

    /// Solves it again with one cause taken away at a time, to say what each costs.
    pub fn explain(&self, bound: &mut Bound) -> Result<(), Overflow> {
        let costs = self.costs();
        let saving = |applies: bool, limits: &[(LoopId, Limit)], freedom| match applies {
            true => Ok(self.path.since(solve(&costs, &Counts::new(self.code, limits, freedom))?.1.bound)),
            false => Ok(Cycles(0)),
        };
        let (as_seen, _) = limits(self.evidence, self.code, self.timings, self.pooled, |_| 0);
        let regroups = self.limits.iter().any(|(_, limit)| limit.groups > 1);
        let (divergence, (regrouping, more_trips)) = rayon::join(
            || saving(regroups || !bound.splits.is_empty(), &self.limits, Freedom::Lockstep),
            || {
                (
                    saving(regroups, &self.limits, Freedom::Splits),
                    saving(as_seen != self.limits, &as_seen, Freedom::Full),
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
