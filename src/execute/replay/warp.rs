//! One warp, run by a reconvergence stack as in [`execute::warp`](crate::execute::warp).

use super::access::in_local;
use super::code::{Decoded, Kind};
use super::instructions::{Running, Unknown};
use super::memory::Contents;
use super::registers::{Lanes, Registers, Source, ZEROS};
use super::{Replayer, Surroundings};
use crate::analysis::{LoopId, Rejoin};
use crate::cfg::{BlockId, Callee, FunctionId, InstructionId, Opcode, Operand};
use crate::execute::control::ways;
use crate::execute::state::{Mask, lanes};
use crate::execute::{Dimensions, Executions, Stop, Tally};
use crate::limits;
use crate::units::LANES;
use index_vec::{IndexVec, index_vec};

/// What some lanes do next.
#[derive(Clone, Copy)]
enum Next {
    Reach(Rejoin),
    Issue(BlockId, InstructionId),
    /// These of the lanes return from the call that this instruction made.
    Return(BlockId, InstructionId, FunctionId, Mask),
}

/// Lanes that run together until they come to `rejoin`.
#[derive(Clone, Copy)]
struct Entry {
    next: Next,
    rejoin: Rejoin,
    mask: Mask,
    /// How many calls are in progress.
    depth: usize,
}

/// What the warps of one number do with a block.
#[derive(Clone, Copy, Default)]
struct Visits {
    /// The thread block whose warp `count` is for, by its turn.
    turn: u64,
    count: u64,
    most: u64,
    has_split: bool,
}

/// The warp of one number in each thread block in turn.
pub struct Warp {
    registers: Registers,
    local: Contents,
    stack: Vec<Entry>,
    fuel: u64,
    turn: u64,
    blocks: IndexVec<BlockId, Visits>,
    /// Each lane's trips since it entered a loop, and the most that there ever were.
    trips: IndexVec<LoopId, (Lanes, u64)>,
}

impl Warp {
    pub fn new(replayer: &Replayer<'_>, dimensions: Dimensions, number: u64) -> Self {
        let threads = (dimensions.threads_in_a_block() - number * LANES).min(LANES);
        Self {
            registers: Registers::new(replayer.code.registers, number as usize, Mask::MAX >> (LANES - threads)),
            local: Contents::default(),
            stack: Vec::new(),
            fuel: 0,
            turn: 0,
            blocks: index_vec![Visits::default(); replayer.structure.program.blocks.len()],
            trips: index_vec![(ZEROS, 0); replayer.structure.loops.all.len()],
        }
    }

    pub fn start(&mut self, replayer: &Replayer<'_>, fuel: u64) {
        self.registers.clear();
        (self.local, self.fuel, self.turn) = (Contents::default(), fuel, self.turn + 1);
        self.enter(replayer, replayer.kernel, self.registers.threads, 0);
    }

    pub fn is_running(&self) -> bool {
        !self.stack.is_empty()
    }

    /// The most that it did in any thread block.
    pub fn tally(&self) -> Tally {
        let blocks = self.blocks.iter_enumerated().filter(|(_, own)| own.most > 0);
        let trips = self.trips.iter_enumerated().filter(|(_, (_, most))| *most > 0);
        Tally {
            blocks: blocks.clone().map(|(id, own)| (id, Executions { certain: own.most, is_open: false })).collect(),
            splits: blocks.filter(|(_, own)| own.has_split).map(|(id, _)| id).collect(),
            trips: trips.map(|(id, &(_, most))| (id, Some(most))).collect(),
            ..Tally::default()
        }
    }

    /// Issues the next instruction, and returns it with whether it is a barrier, unless the warp has ended.
    #[inline(always)]
    pub fn step(&mut self, around: &mut Surroundings<'_>) -> Result<Option<(InstructionId, bool)>, Stop> {
        let replayer = around.replayer;
        while let Some(&Entry { next, rejoin, mask, .. }) = self.stack.last() {
            match next {
                Next::Issue(block, id) if mask != 0 => {
                    let decoded = replayer.code.instructions[id].as_ref().ok_or(Stop::HiddenCode)?;
                    self.fuel = self.fuel.checked_sub(1).ok_or(Stop::TooLong)?;
                    return self.issue(around, decoded, block, id, mask).map(|()| Some((id, decoded.is_barrier)));
                }
                Next::Reach(Rejoin::Block(block)) if mask != 0 && rejoin != Rejoin::Block(block) => {
                    self.start_block(replayer, block, mask);
                }
                Next::Return(block, id, callee, callers) if mask != 0 => {
                    self.come_back(around, id, callee, callers & mask);
                    self.advance(replayer, block, id, 0);
                }
                _ => drop(self.stack.pop()),
            }
        }
        Ok(None)
    }

    fn go_on(&mut self, next: Next) {
        self.stack.last_mut().into_iter().for_each(|top| top.next = next);
    }

    fn enter(&mut self, replayer: &Replayer<'_>, function: FunctionId, mask: Mask, depth: usize) {
        let first = replayer.structure.program.functions[function].blocks.start;
        self.cross(replayer, None, first, mask);
        self.stack.push(Entry { next: Next::Reach(Rejoin::Block(first)), rejoin: Rejoin::Exit, mask, depth });
    }

    fn start_block(&mut self, replayer: &Replayer<'_>, block: BlockId, mask: Mask) {
        let own = &mut self.blocks[block];
        own.count = if std::mem::replace(&mut own.turn, self.turn) == self.turn { own.count + 1 } else { 1 };
        own.most = own.most.max(own.count);
        if let Some(id) = replayer.structure.loops.headed_by(block) {
            let (counts, most) = &mut self.trips[id];
            for lane in lanes(mask) {
                counts[lane] += 1;
                *most = counts[lane].max(*most);
            }
        }
        self.go_on(Next::Issue(block, replayer.structure.program.blocks[block].instructions.start));
    }

    /// Starts the count of each loop that some lanes enter by going to `to`.
    fn cross(&mut self, replayer: &Replayer<'_>, from: Option<BlockId>, to: BlockId, mask: Mask) {
        for id in replayer.structure.loops.entered(from, to) {
            lanes(mask).for_each(|lane| self.trips[id].0[lane] = 0);
        }
    }

    #[inline(always)]
    fn issue(
        &mut self,
        around: &mut Surroundings<'_>,
        decoded: &Decoded<'_>,
        block: BlockId,
        id: InstructionId,
        mask: Mask,
    ) -> Result<(), Stop> {
        let Surroundings { replayer, given, memories, touch } = around;
        let unknown = |Unknown| Stop::UnknownValue(replayer.structure.program.instructions[id].pc);
        let active = match decoded.guard.map(|(guard, holds)| (self.registers.read(guard, given), holds)) {
            None => mask,
            Some(((_, in_doubt), _)) if in_doubt & mask != 0 => return Err(unknown(Unknown)),
            Some(((numbers, _), holds)) => {
                let set = numbers.iter().rev().fold(0, |all: Mask, &number| all << 1 | number as Mask & 1);
                mask & if holds { set } else { !set }
            }
        };
        let mut running = Running { registers: &mut self.registers, given, decoded, mask: active };
        match &decoded.kind {
            _ if active == 0 => {}
            Kind::Vector(vector) => running.vector(vector).map_err(unknown)?,
            &Kind::Access(space) => running.access(space, (memories, &mut self.local), touch).map_err(unknown)?,
            Kind::Other => running.lane_by_lane().map_err(unknown)?,
            &Kind::Call(Callee::Known(callee)) => return self.call(around, (block, id), callee, active),
            Kind::Call(_) => return Err(Stop::HiddenCode),
            Kind::Control => match decoded.operation.opcode {
                // A table's entries are not kept in order.
                Opcode::Brx => return Err(unknown(Unknown)),
                Opcode::Exit | Opcode::Trap => self.stack.iter_mut().for_each(|entry| entry.mask &= !active),
                _ => {}
            },
        }
        self.advance(around.replayer, block, id, active);
        Ok(())
    }

    /// Moves the running lanes past an instruction, which ran for the `active` ones.
    #[inline(always)]
    fn advance(&mut self, replayer: &Replayer<'_>, block: BlockId, id: InstructionId, active: Mask) {
        match id == replayer.structure.program.blocks[block].instructions.last() {
            true => self.leave(replayer, block, active),
            false => self.go_on(Next::Issue(block, id + 1)),
        }
    }

    fn leave(&mut self, replayer: &Replayer<'_>, block: BlockId, active: Mask) {
        let Some(&Entry { mask, depth, .. }) = self.stack.last() else { return };
        let (taken, next) = ways(&replayer.structure.program, block);
        let jumping = if taken == next { 0 } else { active };
        // The taken side goes on top, and so runs first.
        let sides = [(next, mask & !jumping), (taken, jumping)];
        let splits = sides.iter().all(|&(_, mask)| mask != 0);
        let only = if jumping == 0 { next } else { taken };
        let rejoin = if splits { replayer.structure.dominators.rejoin(block) } else { only };
        self.blocks[block].has_split |= splits;
        self.go_on(Next::Reach(rejoin));
        for (side, mask) in sides.into_iter().filter(|&(_, mask)| mask != 0) {
            if let Rejoin::Block(next) = side {
                self.cross(replayer, Some(block), next, mask);
            }
            self.stack.extend(splits.then_some(Entry { next: Next::Reach(side), rejoin, mask, depth }));
        }
    }

    #[inline(never)]
    fn call(
        &mut self,
        around: &Surroundings<'_>,
        (block, id): (BlockId, InstructionId),
        callee: FunctionId,
        mask: Mask,
    ) -> Result<(), Stop> {
        let (program, depth) = (&around.replayer.structure.program, self.stack.last().map_or(0, |top| top.depth));
        let decoded = around.replayer.code.instructions[id].as_ref().filter(|_| depth < limits::NESTING);
        let Decoded { operation, function, inputs, .. } = decoded.ok_or(Stop::Recursion)?;
        let formals = &program.functions[callee].names.parameters;
        for ((&actual, &source), &formal) in operation.sources().iter().zip(inputs).zip(formals) {
            self.pass(around, (*function, actual, source), (callee, formal), mask);
        }
        self.go_on(Next::Return(block, id, callee, mask));
        self.enter(around.replayer, callee, mask, depth + 1);
        Ok(())
    }

    #[inline(never)]
    fn come_back(&mut self, around: &Surroundings<'_>, id: InstructionId, callee: FunctionId, mask: Mask) {
        let Replayer { structure, code, .. } = around.replayer;
        let Some(Decoded { operation, function, .. }) = &code.instructions[id] else { return };
        for (&formal, &actual) in structure.program.functions[callee].names.results.iter().zip(operation.destinations())
        {
            let source = code.place(callee, formal).map_or(Source::Unknown, Source::Register);
            self.pass(around, (callee, formal, source), (*function, actual), mask);
        }
    }

    /// Passes one argument or result, from parameter to parameter or from register to register.
    fn pass(
        &mut self,
        Surroundings { replayer, given, .. }: &Surroundings<'_>,
        (from, operand, source): (FunctionId, Operand, Source),
        (to, destination): (FunctionId, Operand),
        mask: Mask,
    ) {
        let parameter = |function: FunctionId, operand| {
            let Operand::Variable(variable) = operand else { return None };
            let bytes = replayer.structure.program.functions[function].names.variables[variable].bytes?;
            Some((replayer.address_of(function, variable)?.0, bytes.min(u32::MAX.into())))
        };
        if let Some(((start, bytes), (target, room))) = parameter(from, operand).zip(parameter(to, destination)) {
            for offset in (0..bytes.min(room)).step_by(size_of::<u64>()) {
                let [origins, targets]: [Lanes; 2] =
                    [start, target].map(|own| std::array::from_fn(|lane| in_local(own + offset, lane)));
                let mut numbers = ZEROS;
                self.local.gather(&origins, mask, &mut numbers);
                self.local.scatter(&targets, mask, &numbers, size_of::<u64>());
            }
        }
        let is_in_memory = parameter(from, operand).is_some();
        let (&numbers, unknown) = self.registers.read(if is_in_memory { Source::Unknown } else { source }, given);
        self.registers.write(replayer.code.place(to, destination), &numbers, mask, unknown);
    }
}
