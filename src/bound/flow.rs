//! The ILP of the default method: the flow of groups of lanes through the CFG.
//!
//! Each block is an arc, and so is each edge. A split makes one more group, which ends where the
//! lanes rejoin; its arc leads from there back to the branch, and is the flow through the IPG's
//! junction.

use super::code::{Code, Routine};
use super::costs::{Costs, Line};
use super::counts::Counts;
use crate::analysis::{Rejoin, Structure};
use crate::cfg::BlockId;
use crate::ilp::{self, ArcId, Model, Overflow, Row};
use crate::units::LANES;
use itertools::Itertools;
use rustc_hash::FxHashMap;
use smallvec::smallvec;
use std::collections::BTreeMap;

/// A model, and which arc stands for what.
#[derive(Default)]
pub struct Flow {
    pub model: Model,
    pub blocks: FxHashMap<BlockId, ArcId>,
    pub edges: FxHashMap<(BlockId, BlockId), ArcId>,
    pub splits: FxHashMap<BlockId, ArcId>,
    pub charges: Vec<Charge>,
}

/// The cost of a block, or of one of its edges.
#[derive(Clone, Copy)]
pub struct Charge {
    pub block: BlockId,
    pub line: Line,
    /// The arcs that pay its `each` and its `once`.
    pub arc: ArcId,
    pub payer: ArcId,
}

impl Flow {
    pub fn new(costs: &Costs<'_>) -> Result<Self, Overflow> {
        let (setting, counts) = (costs.workload.setting, costs.workload.counts);
        let (mut flow, code) = (Self::default(), setting.code);
        let entries = code
            .routines
            .iter()
            .map(|routine| flow.add_routine(code, counts, routine))
            .collect::<Result<Vec<_>, _>>()?;
        for (routine, &entry) in code.routines.iter().zip(&entries) {
            let callers = routine.callers.iter().map(|caller| flow.blocks[caller]).collect();
            flow.model.routines.push(ilp::Routine { entry, callers });
        }
        for &block in &counts.capped {
            flow.model.arcs[flow.blocks[&block]].cap = Some(counts.blocks[block]);
        }
        for &arc in flow.splits.values() {
            flow.model.arcs[arc].cost = setting.machine.core.refill.into();
        }
        if let Some(&start) = entries.last() {
            code.routines.iter().for_each(|routine| flow.add_costs(costs, counts, routine, start));
        }
        Ok(flow)
    }

    fn add_routine(&mut self, code: &Code<'_>, counts: &Counts, routine: &Routine<'_>) -> Result<ArcId, Overflow> {
        let program = &code.structure.program;
        let pc = |block| format!("{:x}", program.block_pc(block).0);
        let (start, exit, first) =
            (self.model.node(), self.model.node(), program.functions[routine.flow.function].blocks.start);
        for &block in &routine.blocks {
            let (from, to) = (self.model.node(), self.model.node());
            self.blocks.insert(block, self.model.arc(format!("block_{}", pc(block)), from, to, counts.blocks[block]));
        }
        let calls = routine.callers.iter().map(|&caller| counts.blocks[caller]).fold(0, u64::saturating_add).max(1);
        let entry = self.model.arc(format!("call_{}", pc(first)), exit, start, calls);
        self.model.arc(format!("enter_{}", pc(first)), start, self.model.arcs[self.blocks[&first]].from, calls);
        let mut junctions: BTreeMap<Rejoin, Vec<BlockId>> = BTreeMap::new();
        for &block in &routine.blocks {
            let (own, most) = (self.blocks[&block], counts.blocks[block]);
            let end = self.model.arcs[own].to;
            let mut ways = Vec::new();
            for next in code.successors(block) {
                let arc = self.model.arc(
                    format!("edge_{}_{}", pc(block), pc(next)),
                    end,
                    self.model.arcs[self.blocks[&next]].from,
                    counts.edge(code, block, next),
                );
                self.edges.insert((block, next), arc);
                ways.push(arc);
            }
            ways.extend(
                program.blocks[block].exits.then(|| self.model.arc(format!("exit_{}", pc(block)), end, exit, most)),
            );
            if counts.splits(code, block) {
                let rejoin = code.structure.dominators.rejoin(block);
                let before =
                    if let Rejoin::Block(rejoin) = rejoin { self.model.arcs[self.blocks[&rejoin]].from } else { exit };
                self.splits.insert(
                    block,
                    self.model.arc(
                        format!("split_{}", pc(block)),
                        before,
                        end,
                        most.saturating_mul(ways.len() as u64 - 1),
                    ),
                );

                junctions.entry(rejoin).or_default().push(block);
                // One execution of a branch sends at most one group each way.
                let rows = ways.iter().map(|&way| Row {
                    name: format!("once_{}", self.model.arcs[way].name),
                    terms: smallvec![(way, 1), (own, -1)],
                });
                self.model.rows.extend(rows.collect_vec());
            }
        }
        for (&rejoin, branches) in &junctions {
            let rejoined = if let Rejoin::Block(rejoin) = rejoin { self.blocks[&rejoin] } else { entry };
            // The groups that rejoin at one time have at least one lane each.
            let terms = branches.iter().map(|branch| (self.splits[branch], 1)).chain([(rejoined, 1 - LANES as i64)]);
            self.model
                .rows
                .push(Row { name: format!("lanes_{}", self.model.arcs[rejoined].name), terms: terms.collect() });
        }
        for (header, id) in
            routine.blocks.iter().filter_map(|&block| Some((block, code.structure.loops.headed_by(block)?)))
        {
            // Each entry allows the header its limit. Groups that rejoin at the header enter as one.
            let limit =
                i64::try_from(counts.limits[&id].per_entry).ok().filter(|&limit| limit < 1 << 53).ok_or(Overflow)?;
            let entering = code.entries(id).map(|edge| self.edges[&edge]).chain((header == first).then_some(entry));
            let merged = junctions
                .get(&Rejoin::Block(header))
                .into_iter()
                .flatten()
                .filter(|&&branch| !code.structure.loops.contains(id, branch));
            let terms = entering
                .map(|arc| (arc, -limit))
                .chain(merged.map(|branch| (self.splits[branch], limit)))
                .chain([(self.blocks[&header], 1)]);
            self.model.rows.push(Row { name: format!("loop_{}", pc(header)), terms: terms.collect() });
        }
        Ok(entry)
    }

    /// A block's `once` is paid by the nearest arc that it cannot be reached without, and that a
    /// warp takes at most once.
    fn add_costs(&mut self, costs: &Costs<'_>, counts: &Counts, routine: &Routine<'_>, start: ArcId) {
        let Structure { dominators, predecessors, loops, .. } = costs.workload.setting.code.structure;
        let mut payers: FxHashMap<BlockId, ArcId> = FxHashMap::default();
        for &block in &routine.blocks {
            let only_way_in = |from: BlockId| {
                predecessors[block].iter().all(|&other| {
                    other == from || (loops.is_back_edge(other, block) && dominators.dominates(block, other))
                })
            };
            let payer = match dominators.idom(block) {
                _ if counts.blocks[block] <= 1 => self.blocks[&block],
                Some(from) if counts.blocks[from] <= 1 && only_way_in(from) => self.edges[&(from, block)],
                from => from.and_then(|from| payers.get(&from).copied()).unwrap_or(start),
            };
            payers.insert(block, payer);
            let (own, edges) = costs.lines(block);
            self.charge(Charge { block, line: own, arc: self.blocks[&block], payer });
            for (to, line) in edges.into_iter().filter(|&(_, line)| line != Line::default()) {
                self.charge(Charge { block, line, arc: self.edges[&(block, to)], payer });
            }
        }
    }

    fn charge(&mut self, charge: Charge) {
        for (arc, cost) in [(charge.arc, charge.line.each), (charge.payer, charge.line.once)] {
            self.model.arcs[arc].cost = self.model.arcs[arc].cost.saturating_add(cost);
        }
        self.charges.push(charge);
    }
}
