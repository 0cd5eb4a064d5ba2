//! The code that one kernel can run, and what its instructions prove.

use super::given::Given;
use super::{Evidence, Obstacle, Scope};
use crate::analysis::{
    Dataflow, Dependence, EdgeKind, IpointId, LoopId, Proof, Regrouping, Structure, divergent_branches, prove_trips,
    regrouping,
};
use crate::cfg::{BlockId, Callee, FunctionId, InstructionId, Opcode};
use crate::execute::{Access, Tally};
use crate::profile::Timings;
use index_vec::{IndexVec, index_vec};
use itertools::Itertools;
use rustc_hash::{FxHashMap, FxHashSet};

/// One function that the kernel can run.
pub struct Routine<'a> {
    pub flow: Dataflow<'a>,
    /// Its possible blocks, in an order in which only back edges run backwards.
    pub blocks: Vec<BlockId>,
    /// The block of each call to it.
    pub callers: Vec<BlockId>,
}

pub struct Code<'a> {
    pub structure: &'a Structure,
    /// The most that the warps of the launches can do, if that is known.
    pub tally: Option<&'a Tally>,
    /// Those launches.
    pub scope: &'a Scope,
    /// Where data has a say, whatever the arguments are.
    pub dependence: &'a Dependence,
    /// The functions that it covers. A dump hides which others are called.
    named: FxHashSet<FunctionId>,
    /// Callees before their callers. The kernel is last.
    pub routines: Vec<Routine<'a>>,
    /// Whether a block lies on a path from entry to exit that the facts and the launches allow.
    pub possible: IndexVec<BlockId, bool>,
    pub divergent: FxHashSet<BlockId>,
    /// The blocks for which data decides which warps run them.
    pub data_dependent: FxHashSet<BlockId>,
    /// The kernel's own loops that have an exit which no data decides.
    pub counted: FxHashSet<LoopId>,
    pub regrouping: FxHashMap<LoopId, Regrouping>,
    /// The possible loops, outer before inner, with what the code proves of each.
    pub loops: Vec<(LoopId, Option<Proof>)>,
    /// What the launches' arguments say of those loops.
    pub given: Given,
    /// The loops in which a warp can reach a barrier.
    pub synchronised: FxHashSet<LoopId>,
    pub has_barrier: bool,
    /// Whether a thread can end inside a device function.
    pub callee_exits: bool,
    pub obstacles: Vec<Obstacle>,
}

impl<'a> Code<'a> {
    pub fn new(evidence: Evidence<'a>, kernel: FunctionId, pooled: &Timings, scope: &'a Scope) -> Self {
        let structure = evidence.structure;
        let (routines, divergent, data_dependent, counted, regrouping, loops, synchronised, obstacles) =
            Default::default();
        let possible = index_vec![false; structure.program.blocks.len()];
        let mut code = Self {
            structure,
            tally: scope.tally.as_ref().filter(|tally| !ends_in_callee(structure, kernel, tally)),
            scope,
            dependence: structure.dependence(kernel),
            named: structure.program.reachable_from(kernel).into_iter().collect(),
            given: Given::default(),
            routines,
            possible,
            divergent,
            data_dependent,
            counted,
            regrouping,
            loops,
            synchronised,
            has_barrier: false,
            callee_exits: false,
            obstacles,
        };
        let calls = pooled.edges.keys().filter(|edge| edge.kind == EdgeKind::Call).sorted();
        let seen_callees = calls.filter_map(|edge| Some((edge.from, structure.function_of(edge.to?)))).into_group_map();

        // A depth-first search of the call graph. `finished` is false for the functions on its path.
        let (mut finished, mut callers) = (FxHashMap::default(), FxHashMap::<FunctionId, Vec<BlockId>>::default());
        let mut stack = vec![(kernel, None)];
        while let Some((function, blocks)) = stack.pop() {
            if let Some(blocks) = blocks {
                finished.insert(function, true);
                code.routines.push(Routine {
                    flow: Dataflow::new(&structure.program, function, function == kernel),
                    blocks,
                    callers: Vec::new(),
                });
            } else if let Some(&is_finished) = finished.get(&function) {
                code.obstacles.extend((!is_finished).then_some(Obstacle::Recursion(function)));
            } else {
                finished.insert(function, false);
                let blocks = code.find_possible(evidence, function, pooled);
                let ipoints = blocks.iter().flat_map(|&block| structure.ipg.of_block[block].iter()).collect_vec();
                stack.push((function, Some(blocks)));
                for ipoint in ipoints {
                    for callee in code.callees(ipoint, seen_callees.get(&ipoint), pooled) {
                        callers.entry(callee).or_default().push(structure.ipg.ipoints[ipoint].block);
                        stack.push((callee, None));
                    }
                }
            }
        }
        code.routines.retain(|routine| !routine.blocks.is_empty());
        code.routines
            .iter_mut()
            .for_each(|routine| routine.callers = callers.remove(&routine.flow.function).unwrap_or_default());
        code.analyse();
        code.given = Given::new(evidence, &mut code, scope);
        code
    }

    fn callees(&mut self, ipoint: IpointId, seen: Option<&Vec<FunctionId>>, pooled: &Timings) -> Vec<FunctionId> {
        let call = self.structure.last_instruction(ipoint);
        match (call.callee, seen) {
            (Some(Callee::Known(callee)), _) => return vec![callee],
            (Some(Callee::Hidden), Some(seen)) => return seen.clone(),
            // It ran and entered nothing, so it calls the runtime.
            (Some(Callee::Hidden), None) if pooled.ipoints.contains_key(&ipoint) && call.operation.guard.is_none() => {}
            (Some(Callee::Hidden), None) => self.obstacles.push(Obstacle::UnknownCallee(ipoint)),
            (Some(Callee::Indirect), _) => self.obstacles.push(Obstacle::IndirectCall(ipoint)),
            (None, _) => {}
        }
        Vec::new()
    }

    fn find_possible(&mut self, evidence: Evidence<'_>, function: FunctionId, pooled: &Timings) -> Vec<BlockId> {
        let Structure { program, loops, predecessors, dominators, .. } = self.structure;
        let excluded = |block: BlockId| {
            // A launch that traps fails, and has no time to bound.
            let traps = program.code(block).iter().any(|instruction| {
                instruction.operation.guard.is_none() && instruction.operation.opcode == Opcode::Trap
            });
            let never_iterates =
                loops.headed_by(block).and_then(|id| evidence.facts.loops.get(&id)).is_some_and(|fact| fact.max == 0);
            let is_ruled_out = self.tally.is_some_and(|tally| !tally.blocks.contains_key(&block));
            let is_unseen = !pooled.has_reached(self.structure, block);
            is_ruled_out || ((traps || never_iterates || evidence.facts.never.contains_key(&block)) && is_unseen)
        };
        let blocks = program.functions[function].blocks;
        let (mut reached, mut stack) = (vec![false; blocks.count()], vec![blocks.start]);
        let local = |block: BlockId| block.index() - blocks.start.index();
        while let Some(block) = stack.pop() {
            if !reached[local(block)] && !excluded(block) {
                reached[local(block)] = true;
                stack.extend(&program.blocks[block].successors);
            }
        }
        let endless = blocks
            .iter()
            .filter(|&block| reached[local(block)] && !dominators.can_exit(block))
            .filter_map(|block| loops.headed_by(block));
        self.obstacles.extend(endless.filter(|&id| loops.all[id].parent.is_none()).map(Obstacle::Endless));
        stack.extend(blocks.iter().filter(|&block| program.blocks[block].exits));
        while let Some(block) = stack.pop() {
            if reached[local(block)] && !std::mem::replace(&mut self.possible[block], true) {
                stack.extend(&predecessors[block]);
            }
        }
        loops.order(blocks).filter(|&block| self.possible[block]).collect()
    }

    fn analyse(&mut self) {
        let Structure { program, loops, ipg, .. } = self.structure;
        let mut barriers: FxHashSet<BlockId> = ipg.barriers.iter().map(|&barrier| program.block_of(barrier)).collect();
        for Routine { flow, blocks, callers } in &self.routines {
            self.divergent
                .extend(divergent_branches(self.structure, flow).into_iter().filter(|&block| self.possible[block]));
            if flow.is_kernel {
                let Dependence { branches, blocks: controlled, .. } = self.dependence;
                let in_callees = self.routines.iter().filter(|own| !own.flow.is_kernel).flat_map(|own| &own.blocks);
                let is_open = |block: &BlockId| {
                    self.tally.is_none_or(|tally| tally.blocks.get(block).is_some_and(|own| own.is_open))
                };
                self.data_dependent = controlled.iter().chain(in_callees).copied().filter(is_open).collect();
                let own = blocks.iter().filter_map(|&block| loops.headed_by(block));
                self.counted.extend(own.filter(|&id| loops.all[id].exits.iter().any(|exit| !branches.contains(exit))));
            }
            self.callee_exits |= !flow.is_kernel
                && blocks.iter().any(|&block| program.terminator(block).operation.opcode == Opcode::Exit);
            let own = blocks.iter().filter_map(|&block| loops.headed_by(block));
            self.loops.extend(own.map(|id| (id, prove_trips(self.structure, flow, id))));
            let waiting = blocks.iter().filter(|block| barriers.contains(block)).collect_vec();
            self.synchronised.extend(waiting.iter().flat_map(|&&block| loops.around(block)));
            if !waiting.is_empty() {
                self.has_barrier = true;
                barriers.extend(callers);
            }
        }
        // A branch with one possible way on splits nothing.
        let has_choice = |block: BlockId| self.successors(block).count() + usize::from(program.blocks[block].exits) > 1;
        let may_split = |block: BlockId| self.tally.is_none_or(|tally| tally.may_split(block));
        self.divergent =
            self.divergent.iter().copied().filter(|&block| has_choice(block) && may_split(block)).collect();
        self.regrouping = regrouping(self.structure, &self.divergent);
    }

    /// Whether a thread can come to a loop more than once from one place in the kernel.
    pub fn is_repeated(&self, id: LoopId) -> bool {
        let loops = &self.structure.loops;
        let own = self.routines.iter().find(|routine| routine.flow.function == self.structure.function_of_loop(id));
        let repeats = |&caller: &BlockId| loops.innermost(caller).is_some() || self.is_in_callee(caller);
        loops.all[id].parent.is_some() || own.is_some_and(|routine| routine.callers.iter().any(repeats))
    }

    /// The kernel, unless no path leads through it.
    pub fn kernel(&self) -> Option<FunctionId> {
        self.routines.last().map(|routine| routine.flow.function)
    }

    /// Whether data decides an instruction's addresses. The analysis of dependence does not know the
    /// arguments, and an execution does not follow shared memory, so either can show that it does not.
    pub fn is_scattered(&self, id: InstructionId) -> bool {
        let program = &self.structure.program;
        let is_hidden = || {
            let address = program.instructions[id].operation.address();
            !self.named.contains(&program.blocks[program.block_of(id)].function)
                && address.is_some_and(|own| own.base.register().is_some())
        };
        (self.dependence.addresses.contains(&id) || is_hidden())
            && self.executed(id).is_none_or(|access| access.is_scattered)
    }

    /// Whether data decides an instruction's addresses, or which lanes and warps run it.
    pub fn steers(&self, id: InstructionId) -> bool {
        let is_guarded = self.dependence.guards.contains(&id) && self.executed(id).is_none_or(|own| own.is_by_data);
        self.is_scattered(id) || is_guarded || self.data_dependent.contains(&self.structure.program.block_of(id))
    }

    fn executed(&self, id: InstructionId) -> Option<&Access> {
        self.tally?.accesses.get(&id)
    }

    /// Whether data can end a loop, or decide which threads enter it.
    pub fn is_ended_by_data(&self, id: LoopId) -> bool {
        let own = &self.structure.loops.all[id];
        own.exits.iter().any(|exit| self.dependence.branches.contains(exit))
            || self.data_dependent.contains(&own.header)
    }

    /// Whether barriers may come between a warp's executions of a block.
    pub fn is_in_phases(&self, block: BlockId) -> bool {
        (self.has_barrier && self.is_in_callee(block))
            || self.structure.loops.around(block).any(|id| self.synchronised.contains(&id))
    }

    /// Whether a block is in a device function, and not in the kernel itself.
    pub fn is_in_callee(&self, block: BlockId) -> bool {
        self.routines.last().is_some_and(|kernel| kernel.flow.function != self.structure.program.blocks[block].function)
    }

    /// The possible successors of a block.
    pub fn successors(&self, block: BlockId) -> impl Iterator<Item = BlockId> {
        self.structure.program.blocks[block].successors.iter().copied().filter(|&successor| self.possible[successor])
    }

    /// The possible edges that enter a loop.
    pub fn entries(&self, id: LoopId) -> impl Iterator<Item = (BlockId, BlockId)> {
        self.structure.loops.all[id]
            .entries
            .iter()
            .copied()
            .filter(|&(from, to)| self.possible[from] && self.possible[to])
    }

    /// Whether the warp can go on from a block as more than one group. Lanes that go straight to
    /// where they rejoin just wait there, and need no group, unless they enter a loop by doing so.
    pub fn splits(&self, block: BlockId) -> bool {
        let sides = || self.structure.sides(block).into_iter().filter(|&side| self.possible[side]).count();
        self.divergent.contains(&block) && (sides() > 1 || self.rejoins_in_the_middle(block).is_some())
    }

    /// The outermost loop that a branch's lanes enter apart, if they rejoin in the middle of one.
    pub fn rejoins_in_the_middle(&self, block: BlockId) -> Option<LoopId> {
        let (loops, rejoin) = (&self.structure.loops, self.structure.dominators.ipdom(block)?);
        loops.around(rejoin).take_while(|&id| !loops.contains(id, block)).filter(|&id| loops.all[id].irreducible).last()
    }
}

/// Whether a thread can end inside a device function. The model takes that for a return, after which
/// its path needs blocks that no thread runs.
fn ends_in_callee(structure: &Structure, kernel: FunctionId, tally: &Tally) -> bool {
    let program = &structure.program;
    let ends = |&block: &BlockId| {
        program.blocks[block].function != kernel && program.terminator(block).operation.opcode == Opcode::Exit
    };
    tally.blocks.keys().any(ends)
}
