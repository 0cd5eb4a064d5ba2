//! Branches, loop counts and calls, however the lanes are scheduled.

use super::Stop;
use super::interpreter::{Active, Interpreter, Site};
use super::plan::Home;
use super::state::{Mask, State, lanes};
use super::tally::Certainty;
use super::value::Value;
use crate::analysis::Rejoin;
use crate::cfg::{BlockId, Callee, FunctionId, Opcode, Operand, Program};
use smallvec::SmallVec;

/// Where lanes go from the end of a block.
pub struct Outcome {
    /// Each place with the lanes that may go there, the taken side first.
    pub sides: SmallVec<[(Rejoin, Mask); 2]>,
    /// Whether each lane has just one side.
    pub is_known: bool,
}

impl Interpreter<'_> {
    /// Notes that some lanes start a block.
    pub fn enter(&mut self, state: &mut State, block: BlockId, mask: Mask, certainty: Certainty) {
        self.tally.note_block(block, certainty);
        let Some(id) = self.plan.structure.loops.headed_by(block) else { return };
        let (counts, mut most) = (state.register_mut(self.plan.trips[&id]), Some(0));
        for lane in lanes(mask) {
            counts[lane] = self.domain.add(counts[lane], Value::known(1, 64));
            // A count that moves with a counter is noted again, at its greatest, after those iterations.
            let own = counts[lane].interval(true).filter(|&(low, _)| low >= 0);
            most = most.zip(own).map(|(most, (_, high))| u64::max(most, high as u64));
        }
        self.tally.note_trips(id, most);
    }

    /// Starts the count of each loop that some lanes enter by going to `to`.
    pub fn cross(&mut self, state: &mut State, from: Option<BlockId>, to: BlockId, mask: Mask) {
        for id in self.plan.structure.loops.entered(from, to) {
            let counts = state.register_mut(self.plan.trips[&id]);
            lanes(mask).for_each(|lane| counts[lane] = Value::known(0, 64));
        }
    }

    /// Where the lanes of `mask` go from `block`, whose last instruction is `site`.
    pub fn outcome(&self, block: BlockId, site: &Site<'_>, mask: Mask) -> Outcome {
        let program = &self.plan.structure.program;
        let Active { may, must } = site.active;
        if site.operation.opcode == Opcode::Brx {
            // A table's entries are not kept in order, so any of them may be the one.
            return Outcome { sides: places(program, block).map(|place| (place, mask)).collect(), is_known: false };
        }
        let (taken, next) = ways(program, block);
        if taken == next {
            return Outcome { sides: [(next, mask)].into_iter().collect(), is_known: true };
        }
        let sides = [(taken, may), (next, mask & !must)].into_iter().filter(|&(_, mask)| mask != 0).collect();
        Outcome { sides, is_known: may == must }
    }

    /// The function of the program that an instruction enters, if any lane makes the call.
    pub fn callee(&self, site: &Site<'_>) -> Result<Option<FunctionId>, Stop> {
        match self.plan.structure.program.instructions[site.id].callee.filter(|_| site.active.may != 0) {
            None => Ok(None),
            Some(Callee::Known(callee)) => Ok(Some(callee)),
            Some(Callee::Hidden | Callee::Indirect) => Err(Stop::HiddenCode),
        }
    }

    /// Passes a call's arguments, and returns the callee's first block.
    pub fn call(&mut self, state: &mut State, site: &Site<'_>, callee: FunctionId) -> BlockId {
        let function = &self.plan.structure.program.functions[callee];
        let (outer, inner) = self.ends(site, callee);
        for (&formal, &actual) in function.names.parameters.iter().zip(site.operation.sources()) {
            self.pass(state, (&outer, actual), (&inner, formal));
        }
        self.cross(state, None, function.blocks.start, site.active.may);
        function.blocks.start
    }

    /// Passes a call's results back.
    pub fn come_back(&mut self, state: &mut State, site: &Site<'_>, callee: FunctionId) {
        let results = &self.plan.structure.program.functions[callee].names.results;
        let (outer, inner) = self.ends(site, callee);
        for (&formal, &actual) in results.iter().zip(site.operation.destinations()) {
            self.pass(state, (&inner, formal), (&outer, actual));
        }
    }

    /// A call as the caller and the callee see it, for lanes that certainly make it.
    fn ends<'s>(&self, site: &Site<'s>, callee: FunctionId) -> (Site<'s>, Site<'s>)
    where
        Self: 's,
    {
        let outer = Site { active: Active { must: site.active.may, ..site.active }, ..*site };
        let plan = self.plan;
        let homes: &[Home] = &plan.homes[&callee].raw;
        (outer, Site { function: callee, homes, ..outer })
    }

    fn pass(
        &mut self,
        state: &mut State,
        (from, source): (&Site<'_>, Operand),
        (to, destination): (&Site<'_>, Operand),
    ) {
        let (plan, mask) = (self.plan, from.active.may);
        let parameter = |site: &Site<'_>, operand| match operand {
            Operand::Variable(variable) => {
                let bytes = plan.structure.program.functions[site.function].names.variables[variable].bytes?;
                Some((plan.addresses.of(site.function, variable)?, bytes.min(u32::MAX.into())))
            }
            _ => None,
        };
        match (parameter(from, source), parameter(to, destination)) {
            (Some((source, bytes)), Some((destination, room))) if bytes == room => {
                state.copy(mask, source, destination, bytes)
            }
            (_, Some((destination, bytes))) => state.forget(mask, destination..destination + bytes),
            (in_memory, None) => {
                for lane in lanes(mask) {
                    let value =
                        if in_memory.is_some() { Value::unknown(64) } else { self.operand(state, from, source, lane) };
                    self.write(state, to, destination, lane, value);
                }
            }
        }
    }
}

/// All places that a block leads to.
fn places(program: &Program, block: BlockId) -> impl Iterator<Item = Rejoin> {
    let own = &program.blocks[block];
    own.successors.iter().map(|&successor| Rejoin::Block(successor)).chain(own.exits.then_some(Rejoin::Exit))
}

/// Where the lanes go for which a block's last instruction runs, and where the others go.
pub fn ways(program: &Program, block: BlockId) -> (Rejoin, Rejoin) {
    let own = &program.blocks[block];
    let next = Some(block + 1).filter(|&next| next < program.functions[own.function].blocks.end);
    let (next, opcode) =
        (next.map_or(Rejoin::Exit, Rejoin::Block), program.instructions[own.instructions.last()].operation.opcode);
    let taken = places(program, block).find(|&place| place != next).filter(|_| opcode.jumps() || opcode.leaves());
    (taken.unwrap_or(next), next)
}
