//! The part of a report that describes one kernel.

use super::functions::{block_source, loop_source};
use super::{
    Coverage, EdgeReport, KernelReport, LaunchTime, LaunchTimes, LimitReport, PathBlock, Place, RunTime, ShapeReport,
    SmWarps, Status, Times, WarpTime, data, deployed, facts, grounds, launches, lines, words,
};
use crate::analysis::{LoopId, Structure};
use crate::bound::{Basis, BlockCost, Bound, Evidence, KernelBound, Limit, Method};
use crate::cfg::{BlockId, FunctionId};
use crate::profile::{Extreme, Origin, Profile, Timings};
use crate::units::Cycles;
use itertools::Itertools;
use rustc_hash::FxHashMap;
use std::collections::BTreeSet;

pub fn describe(evidence: Evidence<'_>, method: Method, id: FunctionId, bound: Option<&KernelBound>) -> KernelReport {
    let Evidence { structure, profile, .. } = evidence;
    let (function, never_ran) = (&structure.program.functions[id], Timings::default());
    let pooled = bound.map_or(&never_ran, |bound| &bound.pooled);
    let (worst, launches) = (bound.and_then(|bound| bound.worst.as_ref()), &pooled.launches);
    let warp = bound.and_then(|bound| bound.warp.as_ref());
    let times = |longest: Option<Extreme<Cycles>>, total, count, bound| Times {
        observed_max: longest.map(|longest| longest.value),
        observed_in: longest.map(|longest| place(profile, longest.origin)),
        observed_mean: longest.map(|_| mean(total, count)),
        bound,
    };
    let shape = |(index, (shape, timings)): (usize, (crate::trace::Shape, &Timings))| {
        let own = bound.and_then(|bound| bound.shapes.get(index));
        ShapeReport {
            shape: shape.to_string(),
            launches: timings.launches.count,
            waves: timings.launches.waves,
            observed_max: timings.launch_max(),
            warp_bound: own.map(|own| own.warp),
            launch_bound: own.map(|own| own.launch),
            grounds: own.map(|own| own.grounds),
        }
    };
    let shares = worst.map(|worst| Shares { worst });
    let functions = functions(structure, id, pooled);
    let blocks = (functions.iter().flat_map(|&id| structure.program.functions[id].blocks.iter()))
        .filter(|&block| structure.dominators.is_reachable(block))
        .map(|block| (block, pooled.has_reached(structure, block)))
        .collect_vec();
    let facts = facts_on(evidence, method, id, &blocks);
    let unreached = blocks
        .iter()
        .filter(|(_, covered)| !covered)
        .map(|&(block, _)| structure.program.block_pc(block))
        .collect_vec();
    let covered_launches = bound
        .filter(|_| method == Method::Default)
        .map_or(Vec::new(), |bound| launches::describe(&structure.program, id, bound));
    let deployed_launches = bound.map_or(Vec::new(), |bound| deployed::describe(evidence, id, bound));
    let is_ruled_out =
        |&&(block, covered): &&(BlockId, bool)| !covered && bound.is_some_and(|bound| bound.rules_out(block));
    let bounded = bound.filter(|_| worst.is_some());
    let observed_limits = bound.iter().flat_map(|bound| &bound.observed_limits);
    let observed_limits = observed_limits.map(|&limit| data::observed_limit(structure, id, limit)).collect_vec();
    let data_costs = bound.zip(worst).map_or(Vec::new(), |(bound, worst)| {
        worst.data_costs.iter().map(|&cost| data::cost(structure, bound, cost)).collect()
    });
    KernelReport {
        name: function.name.clone(),
        demangled: function.plain_name(),
        status: bound
            .map_or(Status::NotRun, |bound| if bound.worst.is_some() { Status::Bounded } else { Status::Unbounded }),
        grounds: bound.and_then(KernelBound::grounds),
        input: bound.and_then(|bound| grounds::input(structure, id, bound)),
        launches: launches.count,
        warps: pooled.warp_count(),
        warp: times(pooled.longest_warp, pooled.warp_total, pooled.warp_count(), warp.map(|warp| warp.bound)),
        launch: LaunchTimes {
            times: times(launches.longest, launches.total, launches.count, worst.map(|worst| worst.launch)),
            // No run goes beyond the bound, whatever the spread suggests.
            like_runs: bound
                .filter(|_| launches.count > 0)
                .map(|bound| worst.map_or(bound.like_runs, |worst| worst.launch.min(bound.like_runs))),
            witness: None,
        },
        holds_for: bounded.map(|bound| data::holds_for(method, bound, &observed_limits, facts.names.len())),
        observed_limits,
        has_unknown_sizes: bounded.is_some_and(|bound| bound.has_unknown_sizes),
        data_costs,
        witness: None,
        model_faults: bounded.iter().flat_map(|bound| &bound.faults).map(data::fault).collect(),
        longest_wait: (launches.overlapped > 0).then_some(launches.wait),
        launch_time: bound.map(|_| match launches.timed {
            0 => LaunchTime::Issues,
            timed if timed == launches.count => LaunchTime::GpuSimCycle,
            _ => LaunchTime::Mixed,
        }),
        exact: warp.map(|warp| warp.exact),
        parts: worst.map(|worst| worst.parts),
        divergence: worst.and_then(|worst| worst.divergence),
        regrouping: worst.and_then(|worst| worst.regrouping),
        shapes: profile.shapes_of(id).enumerate().map(shape).collect(),
        coverage: Coverage { blocks: blocks.len(), covered: blocks.len() - unreached.len() },
        functions: functions.iter().map(|&id| structure.program.functions[id].name.clone()).collect(),
        unreached,
        ruled_out: blocks.iter().filter(is_ruled_out).map(|&(block, _)| structure.program.block_pc(block)).collect(),
        lines: lines::describe(evidence, &blocks, worst, |cycles| Some(shares.as_ref()?.of(cycles))),
        path: shares.as_ref().map_or(Vec::new(), |shares| path(structure, pooled, shares)),
        path_edges: worst
            .iter()
            .flat_map(|worst| &worst.edges)
            .map(|&(from, to)| (structure.program.block_pc(from), structure.program.block_pc(to)))
            .collect(),
        loops: bound.map_or(Vec::new(), |bound| {
            loops(structure, &[&bound.limits[..], &facts.excluded_loops].concat(), shares.as_ref())
        }),
        missing: bound
            .iter()
            .flat_map(|bound| &bound.obstacles)
            .map(|&obstacle| words::missing(structure, obstacle))
            .collect(),
        facts_to_fill_in: bound.and_then(|bound| facts::to_fill_in(structure, &bound.obstacles)),
        assumptions: bounded.map_or(Vec::new(), |bound| {
            grounds::assumptions(evidence, method, (id, bound), (&covered_launches, &deployed_launches), &facts.names)
        }),
        covered_launches,
        deployed_launches,
        warps_per_sm: pooled.warps.iter().map(|(&sm, &warps)| SmWarps { sm, warps }).collect(),
        runs: profile
            .runs
            .values()
            .filter_map(|run| Some(RunTime { run: run.name.clone(), launch: *run.longest.get(&id)? }))
            .collect(),
        settling: Vec::new(),
        timeline: launches
            .timeline
            .iter()
            .map(|span| WarpTime { sm: span.sm, warp: span.slot, start: span.start, end: span.end })
            .collect(),
        edges: edges(structure, profile, pooled),
    }
}

/// The flow facts on a kernel's code.
#[derive(Default)]
struct KernelFacts<'a> {
    names: Vec<&'a str>,
    /// The loops that a limit of 0 takes out of the model.
    excluded_loops: Vec<(LoopId, Limit)>,
}

fn facts_on<'a>(
    evidence: Evidence<'a>,
    method: Method,
    kernel: FunctionId,
    blocks: &[(BlockId, bool)],
) -> KernelFacts<'a> {
    let mut found = KernelFacts::default();
    for &(block, covered) in blocks.iter().filter(|_| method == Method::Default) {
        found.names.extend(evidence.facts.never.get(&block).map(String::as_str));
        let instructions = evidence.structure.program.blocks[block].instructions.iter().filter(|_| covered);
        found.names.extend(instructions.filter_map(|id| evidence.facts.accesses.get(&id)).map(String::as_str));
        let Some(id) = evidence.structure.loops.headed_by(block) else { continue };
        let Some(fact) = evidence.facts.loops.get(&id) else { continue };
        found.names.push(&fact.name);
        if fact.max == 0 && !covered {
            found
                .excluded_loops
                .push((id, Limit { iterations: fact.iterations, ..Limit::plain(0, Basis::Fact, None) }));
        }
    }
    let arguments = evidence.facts.arguments.iter().filter(|fact| fact.kernel == kernel && method == Method::Default);
    found.names.extend(arguments.map(|fact| fact.name.as_str()));
    KernelFacts { names: found.names.into_iter().unique().collect(), ..found }
}

fn place(profile: &Profile, origin: Origin) -> Place {
    Place { run: profile.name(origin.source).into(), sm: origin.sm, warp: origin.slot }
}

fn mean(total: u128, count: u64) -> f64 {
    (total as f64 / count.max(1) as f64 * 100.0).round() / 100.0
}

/// Turns a time on the worst path into its share of the launch bound.
struct Shares<'a> {
    worst: &'a Bound,
}

impl Shares<'_> {
    fn of(&self, cycles: Cycles) -> f64 {
        (cycles.0 as f64 * self.worst.waves / self.worst.launch.0.max(1) as f64 * 1e4).round() / 1e4
    }
}

/// A kernel and all that it can call, by name or as the traces showed.
fn functions(structure: &Structure, kernel: FunctionId, pooled: &Timings) -> BTreeSet<FunctionId> {
    let seen = pooled.ipoints.keys().map(|&ipoint| structure.function_of(ipoint)).chain([kernel]).unique();
    seen.flat_map(|function| structure.program.reachable_from(function)).collect()
}

fn function_name(structure: &Structure, block: BlockId) -> String {
    structure.program.functions[structure.program.blocks[block].function].name.clone()
}

fn path(structure: &Structure, pooled: &Timings, shares: &Shares<'_>) -> Vec<PathBlock> {
    let block = |&BlockCost { block, count, cycles, crowded }: &BlockCost| PathBlock {
        function: function_name(structure, block),
        pc: structure.program.block_pc(block),
        source: block_source(&structure.program, block),
        count,
        cycles,
        share: shares.of(cycles),
        covered: pooled.has_reached(structure, block),
        crowded,
        splits: shares.worst.splits.binary_search(&block).is_ok(),
    };
    shares.worst.blocks.iter().map(block).collect()
}

fn loops(structure: &Structure, limits: &[(LoopId, Limit)], shares: Option<&Shares<'_>>) -> Vec<LimitReport> {
    let mut totals: FxHashMap<LoopId, Cycles> = FxHashMap::default();
    for cost in shares.iter().flat_map(|shares| &shares.worst.blocks) {
        for id in structure.loops.around(cost.block) {
            let total = totals.entry(id).or_default();
            total.0 = total.0.saturating_add(cost.cycles.0);
        }
    }
    let describe = |&(id, limit): &(LoopId, Limit)| {
        let (header, cycles) = (structure.loops.all[id].header, totals.get(&id).copied().unwrap_or_default());
        LimitReport {
            function: function_name(structure, header),
            pc: structure.program.block_pc(header),
            source: loop_source(structure, id),
            max: limit.max,
            unrolled: structure.unrolled(id).map(|own| own.factor),
            iterations: limit.iterations,
            basis: limit.basis,
            observed: limit.observed,
            groups: limit.groups,
            total: limit.total.map(|(_, total)| total),
            cycles: shares.map(|_| cycles),
            share: shares.map(|shares| shares.of(cycles)),
        }
    };
    limits.iter().map(describe).sorted_by_key(|limit| limit.pc).collect()
}

fn edges(structure: &Structure, profile: &Profile, pooled: &Timings) -> Vec<EdgeReport> {
    let sorted = pooled.edges.iter().sorted_unstable_by_key(|&(edge, _)| edge);
    let describe = sorted.map(|(edge, times)| EdgeReport {
        from: structure.pc(edge.from),
        to: edge.to.map(|to| structure.pc(to)),
        kind: edge.kind,
        bcet: times.bcet.value.0,
        acet: mean(times.total, times.count),
        wcet: times.wcet.value,
        wcec: times.wcec.value,
        total: times.total,
        count: times.count,
        bcet_in: place(profile, times.bcet.origin),
        wcet_in: place(profile, times.wcet.origin),
        wcec_in: place(profile, times.wcec.origin),
    });
    describe.collect()
}
