//! The model of one launch shape: the slowest warp's path by the ILP, and its waits for other warps.

use super::accesses::{Accesses, Action};
use super::allowance::allowance;
use super::caches::Caches;
use super::code::Code;
use super::costs::{Costs, Line, Measured, Waits};
use super::counts::{Counts, Freedom};
use super::dry_run::{Course, DryRun, Leaning};
use super::flow::{Charge, Flow};
use super::interference::{Demand, Interference};
use super::launch::Outside;
use super::occupancy::{Occupancy, Period};
use super::stalls::Ways;
use super::workload::Workload;
use super::{BlockCost, Bound, Evidence, Limit, Parts, WarpModel};
use crate::analysis::{Dependence, LoopId};
use crate::cfg::{BlockId, InstructionId};
use crate::ilp::{ArcId, Overflow, Solution};
use crate::machine::Machine;
use crate::profile::{Before, Timings};
use crate::trace::Shape;
use crate::units::Cycles;
use itertools::Itertools;
use rustc_hash::FxHashMap;
use std::collections::BTreeMap;

/// The launches of one shape, on their machine.
pub struct Setting<'a> {
    pub code: &'a Code<'a>,
    pub machine: &'a Machine,
    pub shape: Shape,
    pub timings: &'a Timings,
    pub occupancy: Occupancy,
    pub accesses: Accesses<'a>,
    /// What earlier launches leave open.
    pub before: Before,
    /// Whether there can be any.
    pub follows_a_launch: bool,
    pub ways: Ways,
    /// What the caches do for a regular launch, if that has been counted.
    pub dry_run: Option<DryRun>,
}

/// One solved model.
pub struct Solved {
    pub measured: Measured,
    pub bound: Bound,
    pub model: WarpModel,
    pub counts: Counts,
    /// The interference in one wave.
    pub interference: Interference,
    /// The same in the whole launch, if that has more.
    pub in_all_waves: Option<Interference>,
    /// What misses add to the path's blocks.
    pub misses: FxHashMap<BlockId, f64>,
}

impl<'a> Setting<'a> {
    pub fn new(
        evidence: Evidence<'a>,
        code: &'a Code<'a>,
        machine: &'a Machine,
        launches: (Shape, &'a Timings),
    ) -> Self {
        let (Evidence { structure, profile, .. }, (shape, timings)) = (evidence, launches);
        let records = &timings.launches.records;
        // Traces without launch records do not say which launch came first.
        let are_several =
            profile.shapes.values().map(|own| own.launches.count).sum::<u64>() > profile.runs.len() as u64;
        let mut kernels = profile.shapes.keys().map(|&(kernel, _)| kernel).dedup();
        let depends_on_data = |kernel| {
            let Dependence { branches, guards, addresses, .. } = structure.dependence(kernel);
            !(branches.is_empty() && guards.is_empty() && addresses.is_empty())
        };
        let (before, follows_a_launch) = match records.missing {
            0 => (code.scope.before, !records.earlier.is_empty()),
            _ if are_several && kernels.any(depends_on_data) => (Before::Lines, true),
            _ => (Before::Settled, are_several),
        };
        Self {
            code,
            machine,
            shape,
            timings,
            occupancy: Occupancy::new(shape, timings),
            accesses: Accesses::new(evidence, code, machine, launches),
            before,
            follows_a_launch,
            ways: Ways::new(timings),
            dry_run: None,
        }
    }

    /// For how long a thread block can wait for a store after its last issue.
    pub fn last_store(&self) -> Cycles {
        let has_store = self.accesses.all.iter().any(|own| own.is_cached() && own.action == Action::Store);
        Cycles(if has_store { self.machine.memory.latencies.l2 } else { 0 })
    }

    /// What a dry run has counted of an access, and which way that errs.
    pub fn course(&self, id: InstructionId) -> Option<(&Course, Leaning)> {
        self.dry_run.as_ref().and_then(|own| Some((own.courses.get(&id)?, own.leaning)))
    }

    /// The instructions that the machine does not know.
    pub fn unknown_instructions(&self) -> impl Iterator<Item = InstructionId> {
        let program = &self.code.structure.program;
        let blocks = self.code.routines.iter().flat_map(|routine| &routine.blocks);
        let all = blocks.flat_map(|&block| program.blocks[block].instructions.iter());
        all.filter(|&id| self.machine.core.pipeline(&program.instructions[id]).is_none())
    }

    /// Whether the runs time an instruction for any input: it ran, and data reaches none of its operands.
    pub fn is_timed(&self, id: InstructionId) -> bool {
        let structure = self.code.structure;
        let has_run = self.timings.has_reached(structure, structure.program.block_of(id));
        has_run && !self.code.dependence.addresses.contains(&id) && self.code.scope.is_like_the_runs
    }

    /// The ways to bound it, but for those that start from the recorded launch.
    pub fn choices(&self) -> Vec<Measured> {
        let code = self.code;
        let has_phases = !code.synchronised.is_empty() || (code.has_barrier && code.routines.len() > 1);
        // The machine alone knows nothing of another GPU, another stream's kernels or a new instruction.
        let is_known = !self.machine.is_assumed
            && self.timings.launches.overlapped == 0
            && self.unknown_instructions().next().is_none();
        let is_recorded = self.timings.launches.count > 0;
        let all = [
            (Measured::Blocks(Waits::AsSeen), is_recorded),
            (Measured::Blocks(Waits::ByPhase), is_recorded && has_phases),
            (Measured::Nothing, is_known),
        ];
        all.into_iter().filter_map(|(choice, applies)| applies.then_some(choice)).collect()
    }

    /// Bounds a warp and a launch. From a measured launch, it gives only what is to be added to that.
    pub fn solve(&self, measured: Measured, limits: &[(LoopId, Limit)], freedom: Freedom) -> Result<Solved, Overflow> {
        let counts = Counts::new(self.code, limits, freedom);
        let workload = Workload { setting: self, counts: &counts };
        let caches = Caches::new(workload);
        let costs = Costs::new(workload, &caches, measured);
        let flow = Flow::new(&costs)?;
        let solution = flow.model.solve()?;
        let demand = Demand { workload, caches: &caches, measured, disturbance: &costs.disturbance };
        let interference = demand.over(Period::Wave);
        let in_all_waves = (self.occupancy.waves > 1).then(|| demand.over(Period::Launch));

        let outside = if measured == Measured::Nothing { Outside::modelled(self) } else { Outside::measured(self) };
        // A warp that started early waits at its first barrier for one that started late.
        let stagger = if self.code.has_barrier && measured != Measured::Launch { outside.ramp.wide() } else { 0 };
        let blocks = block_costs(&flow, &solution, &interference);
        let allowance = time_allowance(&costs, &blocks);
        let path = solution.bound.wide() + stagger + allowance;
        let waits = interference.blocks.values().map(|cycles| cycles.ceil() as u128).fold(0, u128::saturating_add);
        let warp = Cycles(u64::try_from(path.saturating_add(waits)).map_err(|_| Overflow)?);

        let is_unobserved = |cost: &&BlockCost| !self.timings.has_reached(self.code.structure, cost.block);
        let allowance = Cycles(allowance as u64);
        let unobserved = blocks.iter().filter(is_unobserved).map(|cost| cost.cycles.0).fold(0, u64::saturating_add);
        let unobserved = Cycles(unobserved).min(warp.since(allowance));
        let used = |arc: &ArcId| solution.flows[*arc] > 0;
        let misses = |cost: &BlockCost| {
            let ipoints = self.code.structure.ipg.of_block[cost.block].iter();
            let lines = ipoints.map(|ipoint| costs.misses(ipoint, counts.blocks[cost.block]).at(cost.count));
            (cost.block, lines.map(|cycles| cycles as f64).sum())
        };
        let misses = blocks.iter().filter(|cost| cost.count > 0).map(misses).collect();
        let bound = Bound {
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
            ..Bound::of_a_warp(self.shape, warp)
        };
        let in_all = in_all_waves.as_ref().map_or(waits, |all| all.total().ceil() as u128);
        let bound = outside.around(bound, path, in_all)?;
        let mut model = WarpModel { bound: solution.bound, exact: solution.exact, model: flow.model };
        model.add(warp.since(solution.bound))?;
        tracing::debug!(
            "{} from {measured:?}: path {path}, interference {in_all}, launch {}",
            self.shape,
            bound.launch
        );
        Ok(Solved { measured, bound, model, counts, interference, in_all_waves, misses })
    }
}

/// Each measured block's worst time may be exceeded by its own allowance. They are not all exceeded at
/// once, so they add as independent deviations do.
fn time_allowance(costs: &Costs<'_>, blocks: &[BlockCost]) -> u128 {
    let ipg = &costs.workload.setting.code.structure.ipg;
    let ipoints = blocks.iter().filter(|cost| cost.count > 0).flat_map(|cost| ipg.of_block[cost.block].iter());
    let squares = ipoints.filter_map(|ipoint| costs.times(ipoint)).map(|times| allowance(&times.slowest).powi(2));
    squares.sum::<f64>().sqrt().ceil() as u128
}

/// The blocks that the worst path runs or waits for.
fn block_costs(flow: &Flow, solution: &Solution, interference: &Interference) -> Vec<BlockCost> {
    let mut own: BTreeMap<BlockId, u128> = BTreeMap::new();
    for &Charge { block, line, arc, payer } in &flow.charges {
        let once = if solution.flows[payer] == 0 { 0 } else { line.once };
        let sum = own.entry(block).or_default();
        *sum = sum.saturating_add(Line { once, ..line }.at(solution.flows[arc]));
    }
    let cost = |(block, own): (BlockId, u128)| {
        let count = solution.flows[flow.blocks[&block]];
        let own = if count == 0 { 0 } else { own };
        let waits = interference.blocks.get(&block).map_or(0, |cycles| cycles.ceil() as u128);
        let cycles = Cycles(own.saturating_add(waits).try_into().unwrap_or(u64::MAX));
        (count > 0 || waits > 0).then_some(BlockCost { block, count, cycles, crowded: waits > own })
    };
    own.into_iter().filter_map(cost).collect()
}
