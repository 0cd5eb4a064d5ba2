//! The code between a branch that data decides and the place where its lanes rejoin.
//!
//! Here no one sequence of instructions is the warp's, so each thread is followed along every way
//! that it may take. Ways that meet are merged, and a loop's iterations are taken in step. That
//! gives the blocks that can run and the trips of one thread, but no counts for the warp.

use super::Stop;
use super::acceleration::{Irregular, Watch};
use super::control::Outcome;
use super::domain::Domain;
use super::interpreter::{Interpreter, Site};
use super::state::Group;
use super::tally::Certainty;
use super::value::Value;
use crate::analysis::{LoopId, Rejoin};
use crate::cfg::{BlockId, FunctionId, Opcode};
use std::collections::BTreeMap;
use std::collections::btree_map::Entry;

/// A loop is followed for this many rounds before every value that still changes is forgotten.
const PATIENCE: u64 = 256;
/// A loop inside another has this many times less, down to the least.
const PATIENCE_BY_DEPTH: u64 = 8;
const LEAST_PATIENCE: u64 = 4;
/// The most loops and calls that are followed inside each other. Each takes room on the stack.
const DEPTH: u32 = 64;

/// Where lanes wait for their turn.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Stand {
    /// At a block, by its position.
    Before(usize, BlockId),
    /// For the next iteration of a loop.
    Again(LoopId),
    /// At the region's end.
    Arrived,
}

struct Region {
    end: Rejoin,
    waiting: BTreeMap<Stand, Group>,
}

impl Region {
    fn new(end: Rejoin) -> Self {
        Self { end, waiting: BTreeMap::new() }
    }

    fn add(&mut self, stand: Stand, group: Group, domain: &mut Domain) {
        match self.waiting.entry(stand) {
            Entry::Vacant(entry) => drop(entry.insert(group)),
            Entry::Occupied(mut entry) => entry.get_mut().merge(&group, domain),
        }
    }
}

impl Interpreter<'_> {
    /// Takes lanes from a branch to where they rejoin, and returns those that can get there.
    pub fn region(&mut self, branch: BlockId, outcome: &Outcome, group: Group) -> Result<Option<Group>, Stop> {
        let structure = self.plan.structure;
        self.tally.depends_on_data = true;
        let mut region = Region::new(structure.dominators.rejoin(branch));
        self.send(&mut region, branch, outcome, group)?;
        structure.loops.around(branch).try_for_each(|id| self.iterate(&mut region, id))?;
        self.sweep(&mut region, None)?;
        Ok(region.waiting.remove(&Stand::Arrived))
    }

    /// Takes lanes through a whole function.
    pub fn function_by_data(&mut self, first: BlockId, group: Group) -> Result<Option<Group>, Stop> {
        self.tally.depends_on_data = true;
        let mut region = Region::new(Rejoin::Exit);
        region.add(self.before(first), group, &mut self.domain);
        self.sweep(&mut region, None)?;
        Ok(region.waiting.remove(&Stand::Arrived))
    }

    /// Takes lanes past a call that they may or may not make.
    pub fn call_by_data(&mut self, group: Group, site: &Site<'_>, callee: FunctionId) -> Result<Option<Group>, Stop> {
        let skipping = Some(Group { mask: group.mask & !site.active.must, state: group.state.clone() })
            .filter(|own| own.mask != 0);
        let mut calling = Group { mask: site.active.may, ..group };
        let first = self.call(&mut calling.state, site, callee);
        self.open_calls += 1;
        self.check_depth()?;
        let returned = self.function_by_data(first, calling)?;
        self.open_calls -= 1;
        let Some(mut returned) = returned else { return Ok(skipping) };
        self.come_back(&mut returned.state, site, callee);
        skipping.into_iter().for_each(|skipping| returned.merge(&skipping, &mut self.domain));
        Ok(Some(returned))
    }

    fn check_depth(&self) -> Result<(), Stop> {
        if self.open_calls + self.open_loops > DEPTH { Err(Stop::TooLong) } else { Ok(()) }
    }

    fn before(&self, block: BlockId) -> Stand {
        Stand::Before(self.plan.positions[&block], block)
    }

    /// Puts lanes where they go from a block.
    fn send(&mut self, region: &mut Region, from: BlockId, outcome: &Outcome, group: Group) -> Result<(), Stop> {
        let loops = &self.plan.structure.loops;
        self.spend(1 + group.state.weight() * (outcome.sides.len() as u64).saturating_sub(1))?;
        for (&(side, mask), mut state) in
            outcome.sides.iter().zip(std::iter::repeat_n(group.state, outcome.sides.len()))
        {
            let stand = match side {
                Rejoin::Block(to) if side != region.end => {
                    match loops.headed_by(to).filter(|&id| loops.contains(id, from)) {
                        Some(id) => Stand::Again(id),
                        None => self.before(to),
                    }
                }
                _ => Stand::Arrived,
            };
            if let Rejoin::Block(to) = side {
                self.cross(&mut state, Some(from), to, mask);
            }
            region.add(stand, Group { mask, state }, &mut self.domain);
        }
        Ok(())
    }

    /// Runs the waiting blocks of a loop once, or of the whole function, and inner loops to their end.
    fn sweep(&mut self, region: &mut Region, within: Option<LoopId>) -> Result<(), Stop> {
        let loops = &self.plan.structure.loops;
        // A loop's blocks stand together in the order, and all before them have been run.
        while let Some((&stand @ Stand::Before(_, block), _)) = region.waiting.first_key_value()
            && within.is_none_or(|id| loops.contains(id, block))
        {
            match loops.around(block).take_while(|&id| Some(id) != within).last() {
                Some(inner) => self.iterate(region, inner)?,
                None => region.waiting.remove(&stand).map_or(Ok(()), |group| self.run_block(region, block, group))?,
            }
        }
        Ok(())
    }

    fn run_block(&mut self, region: &mut Region, block: BlockId, mut group: Group) -> Result<(), Stop> {
        let own = &self.plan.structure.program.blocks[block];
        self.enter(&mut group.state, block, group.mask, Certainty::ByData);
        for id in own.instructions.iter() {
            let site = self.site(&group.state, block, id, group.mask, Certainty::ByData);
            match (self.callee(&site)?, site.operation.opcode) {
                (Some(callee), _) => match self.call_by_data(group, &site, callee)? {
                    Some(returned) => group = returned,
                    None => return Ok(()),
                },
                (None, Opcode::Exit) if own.function != self.plan.kernel && site.active.may != 0 => {
                    return Err(Stop::ExitByData);
                }
                (None, Opcode::Trap) => group.mask &= !site.active.must,
                (None, opcode) if opcode.jumps() || opcode.leaves() => {}
                (None, _) => self.execute(&mut group.state, &site)?,
            }
            if group.mask == 0 {
                break;
            }
            if id == own.instructions.last() {
                let outcome = self.outcome(block, &site, group.mask);
                return self.send(region, block, &outcome, group);
            }
        }
        Ok(())
    }

    /// Runs a loop until no lane can come back to its header with anything new.
    fn iterate(&mut self, region: &mut Region, id: LoopId) -> Result<(), Stop> {
        let patience = (PATIENCE / PATIENCE_BY_DEPTH.saturating_pow(self.open_loops)).max(LEAST_PATIENCE);
        let header = self.before(self.plan.structure.loops.all[id].header);
        self.open_loops += 1;
        self.check_depth()?;
        self.sweep(region, Some(id))?;
        let (mut watch, mut widest) = (Watch::default(), None::<Group>);
        while let Some(mut group) = region.waiting.remove(&Stand::Again(id)) {
            let before = watch.round(group.mask, &group.state);
            if watch.rounds > patience {
                match widened(widest.take(), group, &mut self.domain) {
                    Some(wider) => group = widest.insert(wider).clone(),
                    None => break,
                }
            } else if let Some(before) = before {
                let irregular = if watch.rounds < patience / 4 { Irregular::Keep } else { Irregular::Forget };
                if !self.leap_in_region(region, id, (&before, &mut group), irregular, &mut watch)? {
                    self.tally.note_trips(id, None);
                    break;
                }
            }
            region.add(header, group, &mut self.domain);
            self.sweep(region, Some(id))?;
        }
        self.open_loops -= 1;
        Ok(())
    }

    /// Tries a leap, and says whether iterations are left after it.
    fn leap_in_region(
        &mut self,
        region: &mut Region,
        id: LoopId,
        (before, group): (&super::state::State, &mut Group),
        irregular: Irregular,
        watch: &mut Watch,
    ) -> Result<bool, Stop> {
        let (mask, header) = (group.mask, self.before(self.plan.structure.loops.all[id].header));
        let leap = self.leap(before, &mut group.state, mask, irregular, |interpreter, state| {
            let mut trial = Region::new(region.end);
            trial.add(header, Group { mask, state }, &mut interpreter.domain);
            interpreter.sweep(&mut trial, Some(id))?;
            let again = trial.waiting.remove(&Stand::Again(id)).filter(|again| again.mask == mask);
            Ok(again.map(|again| (again.state, trial.waiting)))
        })?;
        watch.tried(leap.as_ref());
        let Some(leap) = leap else { return Ok(true) };
        // Lanes may have left in any of those iterations.
        for (stand, mut left) in leap.rest {
            left.state.change_moving(left.mask, |value| {
                self.domain.over(value, leap.counter, 0, leap.last.unwrap_or(u64::MAX))
            });
            region.add(stand, left, &mut self.domain);
        }
        Ok(leap.last.is_some())
    }
}

/// Lanes that cover both `widest` and `group`, in which each value that they differ in is unknown, or
/// `None` if `widest` already does. Each value can change only once, so this comes to an end.
fn widened(widest: Option<Group>, group: Group, domain: &mut Domain) -> Option<Group> {
    let Some(mut widest) = widest else { return Some(group) };
    let mut has_grown = group.mask & !widest.mask != 0;
    widest.state.combine(&group.state, widest.mask & group.mask, |_, own, other| {
        has_grown |= !own.contains(other);
        if own.contains(other) { own } else { Value::unknown(own.bits.max(other.bits)) }
    });
    widest.merge(&Group { mask: group.mask & !widest.mask, ..group }, domain);
    has_grown.then_some(widest)
}
