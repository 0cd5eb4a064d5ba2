//! A warp whose path is known, run by a reconvergence stack as the simulator runs it.
//!
//! A split runs its taken side first, and its lanes rejoin at the branch's immediate
//! post-dominator. At a branch that data decides, [`region`](super::region) takes the lanes there.

use super::Stop;
use super::acceleration::{Irregular, Watch};
use super::interpreter::{Active, Interpreter, Site};
use super::state::{Group, Mask, State};
use super::tally::Certainty;
use crate::analysis::{LoopId, Rejoin};
use crate::cfg::{BlockId, FunctionId, InstructionId, Opcode};
use crate::limits;
use rustc_hash::FxHashMap;

/// After this many iterations, the limits of values that data has a say in are given up for a leap.
const PATIENCE: u64 = 64;

/// What some lanes do next.
#[derive(Clone, Copy)]
enum Next {
    Reach(Rejoin),
    Issue(BlockId, InstructionId),
    /// These of the lanes return from the call that this instruction made.
    Return(BlockId, InstructionId, FunctionId, Mask),
}

/// Lanes that run together until they come to `rejoin`.
struct Entry {
    next: Next,
    rejoin: Rejoin,
    mask: Mask,
    /// How many calls are in progress.
    depth: usize,
    watches: FxHashMap<LoopId, Watch>,
}

pub struct Warp {
    state: State,
    stack: Vec<Entry>,
    /// In a trial, the loop that all lanes must stay in.
    confined: Option<LoopId>,
    has_escaped: bool,
}

impl Entry {
    fn new(next: Next, rejoin: Rejoin, mask: Mask, depth: usize) -> Self {
        Self { next, rejoin, mask, depth, watches: FxHashMap::default() }
    }
}

impl Warp {
    /// A warp at the start of the kernel.
    pub fn new(interpreter: &mut Interpreter<'_>, Group { mask, mut state }: Group) -> Self {
        let first = interpreter.plan.structure.program.functions[interpreter.plan.kernel].blocks.start;
        interpreter.cross(&mut state, None, first, mask);
        let stack = vec![Entry::new(Next::Reach(Rejoin::Block(first)), Rejoin::Exit, mask, 0)];
        Self { state, stack, confined: None, has_escaped: false }
    }

    pub fn finish(&mut self, interpreter: &mut Interpreter<'_>) -> Result<(), Stop> {
        while self.step(interpreter)?.is_some() {}
        Ok(())
    }

    /// Issues the next instruction and returns it, unless the warp has ended. Where memory is
    /// unknown, iterations and code that data selects may pass without being returned.
    pub fn step(&mut self, interpreter: &mut Interpreter<'_>) -> Result<Option<InstructionId>, Stop> {
        while let Some(&Entry { next, rejoin, mask, .. }) = self.stack.last().filter(|_| !self.has_escaped) {
            match next {
                Next::Reach(place) if place == rejoin => drop(self.stack.pop()),
                _ if mask == 0 => drop(self.stack.pop()),
                Next::Reach(Rejoin::Exit) => drop(self.stack.pop()),
                Next::Reach(Rejoin::Block(block)) => self.start_block(interpreter, block, mask)?,
                Next::Issue(block, id) => return self.issue(interpreter, block, id, mask).map(|()| Some(id)),
                Next::Return(block, id, callee, callers) => {
                    let site = interpreter.site(&self.state, block, id, 0, Certainty::Exact);
                    let site = Site { active: Active { may: callers & mask, must: callers & mask }, ..site };
                    interpreter.come_back(&mut self.state, &site, callee);
                    self.advance(interpreter, block, &site, mask)?;
                }
            }
        }
        Ok(None)
    }

    fn go_on(&mut self, next: Next) {
        self.stack.last_mut().into_iter().for_each(|top| top.next = next);
    }

    fn start_block(&mut self, interpreter: &mut Interpreter<'_>, block: BlockId, mask: Mask) -> Result<(), Stop> {
        let structure = interpreter.plan.structure;
        if let Some(id) = structure.loops.headed_by(block) {
            self.try_to_leap(interpreter, id, mask)?;
        }
        interpreter.enter(&mut self.state, block, mask, Certainty::Exact);
        self.go_on(Next::Issue(block, structure.program.blocks[block].instructions.start));
        Ok(())
    }

    fn try_to_leap(&mut self, interpreter: &mut Interpreter<'_>, id: LoopId, mask: Mask) -> Result<(), Stop> {
        let structure = interpreter.plan.structure;
        let header = structure.loops.all[id].header;
        // Lanes that others wait for inside the loop do not get through a whole iteration alone.
        let runs_alone =
            |top: &&mut Entry| !matches!(top.rejoin, Rejoin::Block(block) if structure.loops.contains(id, block));
        let Some(top) = self.stack.last_mut().filter(runs_alone) else { return Ok(()) };
        let (depth, watch) = (top.depth, top.watches.entry(id).or_default());
        let Some(before) = watch.round(mask, &self.state) else { return Ok(()) };
        let irregular = if watch.rounds < PATIENCE { Irregular::Keep } else { Irregular::Forget };
        let leap = interpreter.leap(&before, &mut self.state, mask, irregular, |interpreter, mut state| {
            interpreter.enter(&mut state, header, mask, Certainty::Exact);
            let first = Next::Issue(header, structure.program.blocks[header].instructions.start);
            let stack = vec![Entry::new(first, Rejoin::Block(header), mask, depth)];
            let mut trial = Self { state, stack, confined: Some(id), has_escaped: false };
            trial.finish(interpreter)?;
            Ok((!trial.has_escaped).then_some((trial.state, ())))
        })?;
        watch.tried(leap.as_ref());
        if leap.is_some_and(|leap| leap.last.is_none()) { Err(Stop::Endless) } else { Ok(()) }
    }

    fn issue(
        &mut self,
        interpreter: &mut Interpreter<'_>,
        block: BlockId,
        id: InstructionId,
        mask: Mask,
    ) -> Result<(), Stop> {
        let site = interpreter.site(&self.state, block, id, mask, Certainty::Exact);
        let Active { may, must } = site.active;
        let depth = self.stack.last().map_or(0, |top| top.depth);
        match (interpreter.callee(&site)?, site.operation.opcode) {
            (Some(callee), _) if may != must => {
                let group = Group { mask, state: self.state.clone() };
                self.take_over(interpreter.call_by_data(group, &site, callee)?, mask);
            }
            (Some(_), _) if depth == limits::NESTING => return Err(Stop::Recursion),
            (Some(callee), _) => {
                let first = interpreter.call(&mut self.state, &site, callee);
                self.go_on(Next::Return(block, id, callee, may));
                self.stack.push(Entry::new(Next::Reach(Rejoin::Block(first)), Rejoin::Exit, may, depth + 1));
                return interpreter.spend(1);
            }
            (None, Opcode::Exit) if depth > 0 && may != must => return Err(Stop::ExitByData),
            // A launch that traps has no time to bound, so lanes that may trap count as going on.
            (None, Opcode::Exit | Opcode::Trap) if depth > 0 || site.operation.opcode == Opcode::Trap => {
                self.end_threads(must)
            }
            (None, opcode) if opcode.jumps() || opcode.leaves() => interpreter.spend(1)?,
            (None, _) => interpreter.execute(&mut self.state, &site)?,
        }
        let mask = self.stack.last().map_or(0, |top| top.mask);
        self.advance(interpreter, block, &site, mask)
    }

    fn end_threads(&mut self, ended: Mask) {
        self.stack.iter_mut().for_each(|entry| entry.mask &= !ended);
        self.has_escaped |= self.confined.is_some() && ended != 0;
    }

    /// Goes on with what has become of the lanes of `mask`. Any that are not among them never come back.
    fn take_over(&mut self, group: Option<Group>, mask: Mask) {
        let arrived = group.as_ref().map_or(0, |group| group.mask);
        if let Some(group) = group {
            self.state.combine(&group.state, arrived, |_, _, new| new);
        }
        self.end_threads(mask & !arrived);
    }

    /// Moves the running lanes past an instruction.
    fn advance(
        &mut self,
        interpreter: &mut Interpreter<'_>,
        block: BlockId,
        site: &Site<'_>,
        mask: Mask,
    ) -> Result<(), Stop> {
        let structure = interpreter.plan.structure;
        if site.id != structure.program.blocks[block].instructions.last() {
            self.go_on(Next::Issue(block, site.id + 1));
            return Ok(());
        }
        let outcome = interpreter.outcome(block, site, mask);
        let splits = outcome.sides.len() > 1;
        let rejoin = match outcome.sides[..] {
            [(only, _)] => only,
            _ => structure.dominators.rejoin(block),
        };
        if let Some(id) = self.confined.filter(|&id| structure.loops.contains(id, block)) {
            let is_inside = |place| matches!(place, Rejoin::Block(next) if structure.loops.contains(id, next));
            if !is_inside(rejoin) || !outcome.sides.iter().all(|&(side, _)| is_inside(side)) {
                self.has_escaped = true;
                return Ok(());
            }
        }
        self.go_on(Next::Reach(rejoin));
        interpreter.tally.splits.extend(splits.then_some(block));
        let depth = self.stack.last().map_or(0, |top| top.depth);
        if !outcome.is_known {
            let group = Group { mask, state: self.state.clone() };
            let arrived = interpreter.region(block, &outcome, group)?;
            self.take_over(arrived, mask);
            return Ok(());
        }
        for &(side, lanes) in outcome.sides.iter().rev() {
            if let Rejoin::Block(next) = side {
                interpreter.cross(&mut self.state, Some(block), next, lanes);
            }
            self.stack.extend(splits.then(|| Entry::new(Next::Reach(side), rejoin, lanes, depth)));
        }
        if let (Rejoin::Block(next), Some(top)) = (rejoin, self.stack.last_mut()) {
            top.watches.retain(|&id, _| structure.loops.contains(id, next));
        }
        Ok(())
    }
}
