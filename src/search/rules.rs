//! What an input must keep to for a bound to speak of it: the flow facts and the observed limits.

use crate::analysis::LoopId;
use crate::bound::{Basis, Evidence, KernelBound, Obstacle};
use crate::cfg::{BlockId, FunctionId};
use crate::units::Pc;
use serde::{Deserialize, Serialize};
use std::collections::{BTreeMap, BTreeSet};

/// What an input does, as far as a fact or a limit can speak of it.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Conduct {
    /// The first PC of each block that runs, and its most executions in one warp.
    pub blocks: BTreeMap<Pc, u64>,
    /// The header of each loop that is entered, and its most trips by one thread for one entry.
    pub trips: BTreeMap<Pc, u64>,
    /// The accesses that need more sectors, turns or misses than with the application's own data.
    pub worse_accesses: BTreeSet<Pc>,
}

#[derive(Default)]
pub struct Rules {
    /// The most trips of each loop that only a fact or the runs limit.
    pub trips: BTreeMap<Pc, u64>,
    /// The most executions of some blocks in one warp.
    executions: BTreeMap<Pc, u64>,
    vouched: BTreeSet<Pc>,
}

impl Rules {
    /// A proven limit is no rule: an input that breaks it has found a fault.
    pub fn new(Evidence { structure, facts, .. }: Evidence<'_>, kernel: FunctionId, bound: &KernelBound) -> Self {
        let program = &structure.program;
        let header = |id: LoopId| program.block_pc(structure.loops.all[id].header);
        let mut rules = Self::default();
        for &(id, limit) in bound.limits.iter().filter(|(_, limit)| limit.basis != Basis::Proven) {
            rules.trips.insert(header(id), limit.max);
            rules.executions.extend(limit.total.map(|(_, total)| (header(id), total)));
        }
        for (&id, fact) in &facts.loops {
            rules.trips.entry(header(id)).and_modify(|own| *own = fact.max.min(*own)).or_insert(fact.max);
        }
        for obstacle in &bound.obstacles {
            if let &(Obstacle::NoLimit(id) | Obstacle::BeyondRuns(id) | Obstacle::Endless(id)) = obstacle {
                rules.trips.insert(header(id), bound.pooled.loops.get(&id).map_or(0, |counts| counts.trips.max));
            }
        }
        rules.executions.extend(facts.never.keys().map(|&block: &BlockId| (program.block_pc(block), 0)));
        let instructions =
            program.reachable_from(kernel).into_iter().flat_map(|own| program.instructions_of(own).iter());
        rules.vouched = instructions
            .filter(|&id| facts.vouch_for(Some(kernel), id))
            .map(|id| program.instructions[id].pc)
            .collect();
        rules
    }

    /// The first rule that an input breaks, in words.
    pub fn broken_by(&self, conduct: &Conduct) -> Option<String> {
        let above = |made: &BTreeMap<Pc, u64>, most: &BTreeMap<Pc, u64>| {
            made.iter()
                .map(|(&pc, &count)| (pc, count))
                .find(|(pc, count)| most.get(pc).is_some_and(|most| count > most))
        };
        let trips =
            above(&conduct.trips, &self.trips).map(|(pc, count)| format!("the loop at PC {pc} makes {count} trips"));
        let blocks = || {
            above(&conduct.blocks, &self.executions)
                .map(|(pc, count)| format!("the block at PC {pc} runs {count} times"))
        };
        let worse = || {
            conduct
                .worse_accesses
                .intersection(&self.vouched)
                .next()
                .map(|pc| format!("the access at PC {pc} is worse than in the runs"))
        };
        trips.or_else(blocks).or_else(worse)
    }
}
