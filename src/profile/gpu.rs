//! The launches that are running, and the warps in their slots.
//!
//! Launches that share one block of statistics form a group, which ends as a whole. A warp ends
//! when its slot starts a kernel afresh or its group ends, and never simply at `ret`.

use super::journal::{Journal, Places};
use super::launch::Launch;
use super::listing::{Listing, can_end, skip_unlisted, unlisted_next};
use super::steps::Steps;
use super::strides::{Crossing, Strides, place};
use super::tables::{Finished, Scratch, Tables};
use super::warp::Warp;
use super::{Extreme, Origin, Profile, SourceId, WarpSpan};
use crate::analysis::Structure;
use crate::cfg::{FunctionId, FunctionKind, InstructionId};
use crate::execute::{Mismatch, WarpPaths};
use crate::limits;
use crate::trace::{Issue, Problem, Shape, WarpName};
use crate::units::{Cycles, Slot, Sm};
use index_vec::IndexVec;
use itertools::Itertools;
use rustc_hash::FxHashMap;
use std::collections::BTreeMap;
use std::hash::BuildHasher;
use std::sync::Arc;

/// How many warps of a launch are kept for its timeline.
const TIMELINE_WARPS: usize = 4096;

/// How many shapes have tables for their small launches at a time.
const SHARED_TABLES: usize = 16;

/// What is kept for each instruction, side by side for the sake of the cache.
#[derive(Clone, Copy)]
struct Row {
    /// The worst stall of its issues that were crossings.
    stall: Cycles,
    is_barrier: bool,
}

struct SlotState {
    warp: Warp,
    /// The launch of its warp, while that is running.
    running: Option<usize>,
    /// What its warp is checked against.
    paths: Option<(Arc<WarpPaths>, u64)>,
    next: Seat,
}

/// What a log says of a slot's next warp.
#[derive(Default)]
pub struct Seat {
    /// Its launch. Warps with no such number form one launch for each kernel.
    pub uid: Option<u64>,
    /// The paths of that launch, and the warp's number in it.
    pub paths: Option<(Arc<WarpPaths>, u64)>,
}

/// By [`place`].
type Slots = Vec<Option<Box<SlotState>>>;

/// All SMs of the simulated GPU.
pub struct Gpu<'s> {
    structure: &'s Structure,
    source: SourceId,
    pub listing: Listing,
    /// Whether something other than the issues tells where the running launches began.
    pub marked: bool,
    launches: Vec<Launch>,
    rows: IndexVec<InstructionId, Row>,
    slots: Slots,
    busy: Vec<(Sm, Slot)>,
    /// When a warp of each SM last reached each barrier.
    arrivals: FxHashMap<(Sm, InstructionId), Cycles>,
    pub strides: Strides,
    steps: Steps,
    /// The tables of small launches.
    shared: BTreeMap<(FunctionId, Shape), Tables>,
    launched: u64,
    scratch: Scratch,
    places: Places,
    spare: Vec<Journal>,
}

/// Why an issue was not taken.
pub enum Refusal {
    /// It starts a launch that nothing announced. End the running ones, and offer it again.
    NewLaunch,
    /// Boxed, so that the result of each issue stays small.
    Problem(Box<Problem>),
}

impl From<Problem> for Refusal {
    fn from(problem: Problem) -> Self {
        Self::Problem(Box::new(problem))
    }
}

impl<'s> Gpu<'s> {
    pub fn new(structure: &'s Structure, source: SourceId) -> Self {
        let row = |id| Row { stall: Cycles(0), is_barrier: structure.ipg.barriers.binary_search(&id).is_ok() };
        Self {
            structure,
            source,
            listing: Listing::Unknown,
            marked: false,
            launches: Vec::new(),
            rows: structure.program.instructions.indices().map(row).collect(),
            slots: Vec::new(),
            busy: Vec::new(),
            arrivals: FxHashMap::default(),
            strides: Strides::new(structure),
            steps: Steps::default(),
            shared: BTreeMap::new(),
            launched: 0,
            scratch: Scratch::default(),
            places: Places::default(),
            spare: Vec::new(),
        }
    }

    /// Whether no launch is running.
    pub fn is_idle(&self) -> bool {
        self.launches.is_empty()
    }

    /// The worst stall of each instruction.
    pub fn stalls(&self) -> IndexVec<InstructionId, Cycles> {
        let mut stalls: IndexVec<InstructionId, Cycles> = self.rows.iter().map(|row| row.stall).collect();
        self.strides.stalls().for_each(|(id, stall)| stalls[id] = stalls[id].max(stall));
        stalls
    }

    fn slot(slots: &mut Slots, sm: Sm, slot: Slot) -> &mut SlotState {
        slots.resize_with(slots.len().max(place(sm, slot) + 1), || None);
        slots[place(sm, slot)].get_or_insert_with(|| {
            Box::new(SlotState { warp: Warp::new(), running: None, paths: None, next: Seat::default() })
        })
    }

    /// Notes what a slot's next warp is.
    pub fn assign(&mut self, sm: Sm, slot: Slot, seat: Seat) {
        Self::slot(&mut self.slots, sm, slot).next = seat;
        self.marked = true;
    }

    /// Moves one warp on by an issue that [`Strides`] has left over.
    #[inline(always)]
    pub fn cross(&mut self, issue: &Issue, Crossing { before, .. }: Crossing) -> Result<(), Refusal> {
        let structure = self.structure;
        let state = self.slots.get_mut(place(issue.sm, issue.slot)).and_then(Option::as_deref_mut);
        let Some(SlotState { warp, running: Some(launch), .. }) = state else { return self.start(issue) };
        (warp.at, warp.last) = (self.strides.instruction(before).unwrap_or(warp.at), before.cycle);
        if issue.cycle < warp.last {
            return self.start(issue);
        }
        let (from, owned) = (warp.at, structure.ipg.ipoints[warp.ipoint].instructions);
        let mut ready = warp.last;
        if self.rows[from].is_barrier && self.listing != Listing::FirstOnly {
            // The latest arrival on this SM released the warp. Tuples do not say whose block it was.
            ready =
                self.arrivals.get(&(issue.sm, from)).map_or(ready, |&arrival| arrival.clamp(warp.last, issue.cycle));
            warp.waited = Some(Cycles(warp.waited.unwrap_or_default().0 + ready.since(warp.last).0));
        }
        if from != owned.last() && structure.program.instructions[from + 1].pc == issue.pc {
            warp.at += 1;
        } else {
            let mut listing = self.listing;
            let found =
                listing.leave(structure, warp).then(|| self.steps.find(structure, warp.ipoint, &warp.calls, issue.pc));
            match found.flatten() {
                Some(step) => warp.take(&self.steps, step, issue.cycle, true),
                None if listing != Listing::Every && skip_unlisted(structure, &mut self.steps, warp, issue) => {
                    listing = Listing::FirstOnly
                }
                None => return self.start(issue),
            }
            self.listing = listing;
            if warp.journal.is_long() {
                let origin = Origin { source: self.source, sm: issue.sm, slot: issue.slot };
                self.launches[*launch].tables.add_edges(&warp.journal, origin, &self.steps, &mut self.scratch);
                warp.journal.follow(&self.steps);
                warp.journal.fold(&mut self.places);
            }
            if warp.calls.len() > limits::NESTING {
                return Err(Problem::DeepCalls(WarpName(issue.sm, issue.slot)).into());
            }
        }
        let row = &mut self.rows[warp.at];
        if self.listing != Listing::FirstOnly {
            row.stall = row.stall.max(issue.cycle.since(ready));
        }
        if row.is_barrier {
            self.arrivals.insert((issue.sm, warp.at), issue.cycle);
        }
        warp.last = issue.cycle;
        Ok(())
    }

    /// Handles an issue that continues no warp. It must start one.
    #[cold]
    pub fn start(&mut self, issue: &Issue) -> Result<(), Refusal> {
        let (structure, name) = (self.structure, WarpName(issue.sm, issue.slot));
        let program = &structure.program;
        let instruction =
            program.instruction_at(issue.pc).ok_or_else(|| Problem::UnknownPc(issue.pc, program.origin.clone()))?;
        let kernel = program.blocks[program.block_of(instruction)].function;
        let is_entry = program.instructions_of(kernel).start == instruction
            && program.functions[kernel].kind != FunctionKind::Device;
        let state = Self::slot(&mut self.slots, issue.sm, issue.slot);
        let (uid, previous, before) = (state.next.uid, state.running, (state.warp.start, state.warp.last));
        let backwards = previous.is_some() && issue.cycle < before.1;
        if previous.is_some() && !(is_entry && can_end(structure, self.listing, &state.warp)) {
            let step = Problem::ForbiddenStep(name, program.instructions[state.warp.at].pc, issue.pc);
            return Err(if backwards { Problem::Backwards(name, before.1, issue.cycle) } else { step }.into());
        }
        if !is_entry {
            return Err(Problem::NotAnEntry(name, issue.pc).into());
        }
        let own = self.launches.iter().rposition(|launch| launch.kernel == kernel && launch.uid == uid);
        let pause = !self.marked && !self.is_idle() && self.all_can_end();
        let is_unsure = self.listing == Listing::Unknown;
        if pause && (backwards || own.is_none()) {
            return Err(Refusal::NewLaunch);
        }
        if backwards {
            return Err(Problem::Backwards(name, before.1, issue.cycle).into());
        }
        let origin = Origin { source: self.source, sm: issue.sm, slot: issue.slot };
        let own = own.unwrap_or_else(|| {
            self.launched += 1;
            self.launches.push(Launch::new(kernel, uid, self.launched, Extreme { value: issue.cycle, origin }));
            self.launches.len() - 1
        });
        match previous {
            Some(_) => self.end_warp(issue.sm, issue.slot)?,
            None => self.busy.push((issue.sm, issue.slot)),
        }
        let launch = &mut self.launches[own];
        *(if is_unsure { &mut launch.may_have_pause } else { &mut launch.has_pause }) |= pause;
        (launch.first, launch.latest_start) = (launch.first.min(issue.cycle), launch.latest_start.max(issue.cycle));
        if previous == Some(own) {
            launch.timings.launches.period = launch.timings.launches.period.max(issue.cycle.since(before.0));
        } else {
            launch.latest_fresh_start = launch.latest_fresh_start.max(issue.cycle);
            *launch.slots.entry(issue.sm).or_default() += 1;
        }
        let state = Self::slot(&mut self.slots, issue.sm, issue.slot);
        (state.running, state.paths) = (Some(own), state.next.paths.take());
        state.warp.restart(structure, &mut self.steps, structure.entry(kernel), issue.cycle);
        Ok(())
    }

    fn all_can_end(&self) -> bool {
        let state = |&(sm, slot): &(Sm, Slot)| self.slots[place(sm, slot)].as_deref();
        self.busy.iter().rev().filter_map(state).all(|state| can_end(self.structure, self.listing, &state.warp))
    }

    fn end_warp(&mut self, sm: Sm, slot: Slot) -> Result<(), Problem> {
        let structure = self.structure;
        let SlotState { warp, running, paths, .. } = Self::slot(&mut self.slots, sm, slot);
        let Some(launch) = running.take().map(|index| &mut self.launches[index]) else { return Ok(()) };
        if !can_end(structure, self.listing, warp) {
            let at = self.strides.latest(sm, slot).unwrap_or(warp.at);
            return Err(Problem::Unfinished(WarpName(sm, slot), structure.program.instructions[at].pc));
        }
        self.listing.leave(structure, warp);
        while !structure.may_end(warp.ipoint, &warp.calls) {
            let next = unlisted_next(structure, warp.ipoint, &warp.calls);
            let Some(step) =
                next.and_then(|(next, _)| self.steps.find(structure, warp.ipoint, &warp.calls, structure.pc(next)))
            else {
                break;
            };
            warp.take(&self.steps, step, warp.last, false);
            self.listing = Listing::FirstOnly;
        }
        let step = self.steps.end(structure, warp.ipoint);
        warp.take(&self.steps, step, warp.last, self.listing != Listing::FirstOnly);
        let origin = Origin { source: self.source, sm, slot };
        warp.journal.follow(&self.steps);
        if let Some((paths, number)) = paths.take() {
            let executed = self.scratch.executions(&warp.journal, &self.steps);
            let executed =
                executed.into_iter().filter_map(|(ipoint, count)| Some((structure.ipg.leads(ipoint)?, count)));
            paths.check(number, executed.sorted_unstable()).map_err(|Mismatch { block, recorded, allowed }| {
                Problem::OtherPath {
                    warp: WarpName(sm, slot),
                    pc: structure.program.block_pc(block),
                    recorded,
                    allowed: allowed.to_string(),
                }
            })?;
        }
        let hash = rustc_hash::FxBuildHasher.hash_one((warp.journal.hash, sm, slot, warp.start));
        let finished = Finished { time: Extreme { value: warp.last.since(warp.start), origin }, launch: launch.number };
        launch.add_warp((&mut warp.journal, finished), &self.steps, &mut self.scratch, &mut self.spare);
        launch.timings.warp_total += finished.time.value.wide();
        *launch.timings.warps.entry(sm).or_default() += 1;
        launch.fingerprint = launch.fingerprint.wrapping_add(hash);
        launch.last.merge(Extreme { value: warp.last, origin });
        let timeline = &mut launch.timings.launches.timeline;
        if timeline.len() < TIMELINE_WARPS {
            timeline.push(WarpSpan { sm, slot, start: warp.start, end: warp.last });
        }
        Ok(())
    }

    /// Ends all warps, and returns their launches.
    pub fn end_group(&mut self) -> Result<Vec<Launch>, Problem> {
        for (sm, slot) in std::mem::take(&mut self.busy) {
            self.end_warp(sm, slot)?;
            Self::slot(&mut self.slots, sm, slot).next = Seat::default();
        }
        self.arrivals.clear();
        self.marked = false;
        self.launches.iter_mut().for_each(Launch::complete);
        Ok(std::mem::take(&mut self.launches))
    }

    /// Adds a launch that has ended to its `run`. The paths of its warps may get there only with [`Self::flush`].
    pub fn file(&mut self, mut launch: Launch, shape: Shape, run: &mut Profile) {
        let key = (launch.kernel, shape);
        let is_small = launch.tables.is_empty();
        let tables = if is_small { self.shared.entry(key).or_default() } else { &mut launch.tables };
        for (mut journal, finished) in launch.waiting {
            tables.add_warp(&journal, finished, &self.steps, &mut self.scratch);
            journal.clear();
            self.spare.push(journal);
        }
        if !is_small {
            launch.tables.add_to(&mut launch.timings, self.source, &self.steps);
        }
        run.add(key, launch.timings);
        if self.shared.len() > SHARED_TABLES {
            self.flush(run);
        }
    }

    /// Completes the timings of the launches that were filed.
    pub fn flush(&mut self, run: &mut Profile) {
        for (key, tables) in std::mem::take(&mut self.shared) {
            tables.add_to(run.shapes.entry(key).or_default(), self.source, &self.steps);
        }
    }
}
