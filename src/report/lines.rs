//! The worst path's time, and the runs' coverage, by instruction and by source line.

use super::LineReport;
use crate::bound::{BlockCost, Bound, Evidence};
use crate::cfg::{BlockId, InstructionId, SourceLine};
use crate::units::Cycles;
use itertools::Itertools;
use rustc_hash::FxHashMap;
use std::collections::BTreeMap;

/// Shares each block's time on the worst path among its instructions, in proportion to the longest
/// stall seen before each. A wait for a result so falls on the instruction that needs it, as in a
/// sampling profiler. An atomic or a barrier holds up whatever follows, so it keeps the stall after
/// it. The shares of a block add up to its time.
pub fn instruction_costs(evidence: Evidence<'_>, worst: &Bound) -> Vec<(InstructionId, Cycles)> {
    let stall = |id: InstructionId| evidence.profile.stalls.get(id).map_or(0, |stall| stall.wide());
    let (program, mut costs) = (&evidence.structure.program, Vec::new());
    for &BlockCost { block, cycles, .. } in &worst.blocks {
        let own = &program.blocks[block];
        // A block's time runs from its first issue to the next block's. So the wait for its first
        // instruction is no part of it, and the wait for the next block's is.
        let handover = own.successors.iter().map(|&next| stall(program.blocks[next].instructions.start)).max();
        let mut weights = vec![0; own.instructions.count()];
        for (index, id) in own.instructions.iter().enumerate() {
            let operation = &program.instructions[id].operation;
            let (payer, wait) = match id == own.instructions.last() {
                true => (index, handover.unwrap_or(0)),
                false if operation.blocks_warp() || operation.is_barrier() => (index, stall(id + 1)),
                false => (index + 1, stall(id + 1)),
            };
            // Each instruction has its own cycle. The cap keeps the product below within 128 bits.
            weights[index] += 1;
            weights[payer] += wait.saturating_sub(1).min(u32::MAX.into());
        }
        let (total, mut so_far, mut paid) = (weights.iter().sum::<u128>(), 0, 0);
        for (id, weight) in own.instructions.iter().zip(weights) {
            so_far += weight;
            let due = (cycles.wide() * so_far / total) as u64;
            costs.push((id, Cycles(due - paid)));
            paid = due;
        }
    }
    costs
}

/// The source lines of some blocks, each given with whether it ran. `share` turns a time on the
/// worst path into its share of the bound.
pub fn describe(
    evidence: Evidence<'_>,
    blocks: &[(BlockId, bool)],
    worst: Option<&Bound>,
    share: impl Fn(Cycles) -> Option<f64>,
) -> Vec<LineReport> {
    #[derive(Default)]
    struct Tally {
        instructions: usize,
        covered: usize,
        cycles: u64,
        own_cycles: u64,
    }
    let program = &evidence.structure.program;
    if blocks.iter().all(|&(block, _)| program.code(block).iter().all(|own| own.source.is_none())) {
        return Vec::new();
    }
    let costs: FxHashMap<_, _> = worst.into_iter().flat_map(|worst| instruction_costs(evidence, worst)).collect();
    let mut lines: BTreeMap<&SourceLine, Tally> = BTreeMap::new();
    for &(block, covered) in blocks {
        for id in program.blocks[block].instructions.iter() {
            let chain = program.instructions[id].source.as_deref().unwrap_or_default();
            let cycles = costs.get(&id).map_or(0, |cycles| cycles.0);
            // One line can stand twice in a chain, as when a lambda is called where it is written.
            for (depth, line) in chain.iter().unique().enumerate() {
                let tally = lines.entry(line).or_default();
                tally.instructions += 1;
                tally.covered += usize::from(covered);
                tally.cycles = tally.cycles.saturating_add(cycles);
                tally.own_cycles = tally.own_cycles.saturating_add(if depth == 0 { cycles } else { 0 });
            }
        }
    }
    let report = |(line, tally): (&SourceLine, Tally)| LineReport {
        file: line.file.to_string(),
        line: line.line,
        instructions: tally.instructions,
        covered: tally.covered,
        cycles: worst.map(|_| Cycles(tally.cycles)),
        own_cycles: worst.map(|_| Cycles(tally.own_cycles)),
        share: share(Cycles(tally.cycles)),
    };
    lines.into_iter().map(report).collect()
}
