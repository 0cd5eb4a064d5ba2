//! The rounds of some waves in a row, and the time of each.

use super::convoy::{Convoy, Pause, pauses};
use super::l1::{L1, Owner, Times};
use super::l2::L2;
use super::{Leaning, Level, Levels, STAGES, Seen, Stage, VisitKey};
use crate::bound::accesses::{Action, Route};
use crate::bound::model::Setting;
use crate::cfg::InstructionId;
use crate::execute::{Itinerary, Visit, Walk};
use crate::machine::{LINE_BYTES, SECTOR_BYTES};
use itertools::Itertools;
use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use std::ops::Range;

pub const SECTORS: usize = (LINE_BYTES / SECTOR_BYTES) as usize;

/// Some sectors of one line. The first is the lowest bit.
pub type Sectors = u8;
pub const WHOLE_LINE: Sectors = (1 << SECTORS) - 1;

/// What one access asks of one line.
#[derive(Clone, Copy)]
pub struct Request {
    /// The line's address, divided by its size.
    pub line: u64,
    pub sectors: Sectors,
    /// Those that it covers from end to end.
    pub covered: Sectors,
    pub action: Action,
    pub round: u64,
}

/// A thread block while it runs.
struct Resident<'a> {
    warps: Vec<Walk<'a>>,
    /// Whether its class has a whole wave of thread blocks.
    is_usual: bool,
    /// The visits of this round, and the level that each needed.
    round: SmallVec<[(&'a Visit, Level); 8]>,
    levels: FxHashMap<VisitKey, Levels>,
    /// The latencies of its loads so far.
    waits: u64,
}

pub struct Waves<'a> {
    setting: &'a Setting<'a>,
    itinerary: &'a Itinerary,
    leaning: Leaning,
    wave: u64,
    round: u64,
    sms: Vec<L1<'a>>,
    l2: L2<'a>,
    pauses: FxHashMap<InstructionId, Pause>,
    /// At each stage, and then at whichever is the slowest.
    convoys: [Convoy; STAGES + 1],
    /// The longest latency since the warps last waited, as a mean over the thread blocks.
    latency: f64,
    seen: FxHashMap<VisitKey, Seen>,
    /// The most time for each visit in one wave.
    worst_rates: FxHashMap<VisitKey, f64>,
}

/// The access of each visit of a round, how many warps make it, and their sectors.
type Shares = FxHashMap<VisitKey, (InstructionId, u64, u64)>;

impl<'a> Waves<'a> {
    /// Starts at a wave of which nothing earlier is in the caches.
    pub fn new(
        setting: &'a Setting<'a>,
        itinerary: &'a Itinerary,
        leaning: Leaning,
        wave: u64,
        is_sample: bool,
    ) -> Self {
        Self {
            setting,
            itinerary,
            leaning,
            wave,
            round: 0,
            sms: (0..setting.occupancy.sms).map(|_| L1::new(setting, leaning)).collect(),
            l2: L2::new(setting, leaning, is_sample),
            pauses: pauses(setting),
            convoys: Default::default(),
            latency: 0.0,
            seen: FxHashMap::default(),
            worst_rates: FxHashMap::default(),
        }
    }

    /// Runs so many waves, or as many rounds as it takes to make `budget` requests. Also says whether written lines
    /// have choked a set of L1.
    pub fn run(mut self, waves: u64, mut budget: u64) -> (FxHashMap<VisitKey, Seen>, bool) {
        for _ in 0..waves {
            let mut residents = self.residents();
            let mut in_this_wave: FxHashMap<VisitKey, Seen> = FxHashMap::default();
            while budget > 0 {
                let shares = self.run_round(&mut residents, &mut budget);
                if shares.is_empty() {
                    break;
                }
                self.share_out(&shares, &mut in_this_wave);
            }
            self.end_wave(&residents, in_this_wave);
        }
        self.seen.iter_mut().for_each(|(visit, seen)| seen.in_worst_waves = seen.visits * self.worst_rates[visit]);
        (self.seen, self.sms.iter().any(|l1| l1.is_choked))
    }

    /// The thread blocks of this wave, which the SMs take in turn. They do so in the first wave, and go on doing so for
    /// as long as the blocks take equally long. That is the order in which strides do most harm.
    fn residents(&self) -> Vec<Resident<'a>> {
        let slots = self.setting.occupancy.slots();
        let blocks = (self.wave * slots..(self.wave + 1) * slots).map_while(|index| self.itinerary.thread_block(index));
        let resident = |(class, warps): (&crate::execute::BlockClass, _)| Resident {
            warps,
            is_usual: class.size() >= slots,
            round: SmallVec::new(),
            levels: FxHashMap::default(),
            waits: 0,
        };
        blocks.map(resident).collect()
    }

    /// The SMs work side by side, so the blocks take turns with a warp each.
    fn run_round(&mut self, residents: &mut [Resident<'a>], budget: &mut u64) -> Shares {
        self.round += 1;
        let mut shares = Shares::default();
        for warp in 0..self.setting.occupancy.in_a_thread_block.unwrap_or(0) as usize {
            for (slot, resident) in residents.iter_mut().enumerate() {
                let Some((visit, shift)) = resident.warps[warp].next() else { continue };
                let requests = self.requests(visit, shift);
                let is_common = resident.is_usual && visit.is_common_to_its_class();
                let level = self.access(visit.id, &requests, slot, is_common);
                resident.round.push((visit, level));
                let (_, visits, sectors) = shares.entry(visit).or_insert((visit.id, 0, 0));
                *visits += 1;
                *sectors += requests.iter().map(|own| u64::from(own.sectors.count_ones())).sum::<u64>();
                *budget = budget.saturating_sub(requests.len() as u64);
            }
        }
        let latencies: u64 = residents.iter_mut().map(|resident| self.count_levels(resident)).sum();
        self.latency = self.latency.max(latencies as f64 / residents.len().max(1) as f64);
        shares
    }

    /// Ends a thread block's round, and returns its longest latency. An access counts once, at its furthest level.
    fn count_levels(&self, resident: &mut Resident<'_>) -> u64 {
        let mut longest = 0;
        resident.round.sort_by_key(|(visit, _)| visit.id);
        for visits in resident.round.chunk_by(|a, b| a.0.id == b.0.id) {
            let level = visits.iter().map(|&(_, level)| level).max().unwrap_or_default();
            for alike in visits.chunk_by(|a, b| std::ptr::eq(a.0, b.0)) {
                resident.levels.entry(alike[0].0).or_default()[level as usize] +=
                    alike.len() as f64 / visits.len() as f64;
            }
            let latency = if self.is_load(visits[0].0.id) { self.latency_of(level) } else { 0 };
            resident.waits += latency;
            longest = longest.max(latency);
        }
        resident.round.clear();
        longest
    }

    fn is_load(&self, id: InstructionId) -> bool {
        self.setting.accesses.get(id).is_some_and(|access| access.waits_for_memory())
    }

    fn latency_of(&self, level: Level) -> u64 {
        let latencies = self.setting.machine.memory.latencies;
        [latencies.l1, latencies.l2, latencies.dram][level as usize]
    }

    fn requests(&self, visit: &Visit, shift: u64) -> SmallVec<[Request; 4]> {
        let action = self.setting.accesses.get(visit.id).map_or(Action::Load, |access| access.action);
        let mut requests = SmallVec::<[Request; 4]>::new();
        for run in visit.runs(shift) {
            for line in run.start / LINE_BYTES..run.end.div_ceil(LINE_BYTES) {
                let start = run.start.saturating_sub(line * LINE_BYTES);
                let end = (run.end - line * LINE_BYTES).min(LINE_BYTES);
                let sectors = mask(start / SECTOR_BYTES..end.div_ceil(SECTOR_BYTES));
                let covered = mask(start.div_ceil(SECTOR_BYTES)..end / SECTOR_BYTES);
                match requests.last_mut().filter(|last| last.line == line) {
                    Some(last) => (last.sectors, last.covered) = (last.sectors | sectors, last.covered | covered),
                    None => requests.push(Request { line, sectors, covered, action, round: self.round }),
                }
            }
        }
        requests
    }

    fn access(&mut self, id: InstructionId, requests: &[Request], slot: usize, is_common: bool) -> Level {
        let access = self.setting.accesses.get(id);
        let route = access.map_or(Route::L2, |access| access.route);
        let pins = self.leaning == Leaning::Slow && !access.is_some_and(|access| access.has_fact);
        let owner = Owner { wave: self.wave, slot: (slot / self.sms.len()) as u32, is_common, pins };
        let sm = slot % self.sms.len();
        self.sms[sm].access(requests, route, owner, &mut self.l2)
    }

    /// Ends a round, and shares its times out among its accesses by their sectors.
    fn share_out(&mut self, shares: &Shares, seen: &mut FxHashMap<VisitKey, Seen>) {
        let on_sms = self.sms.iter_mut().map(L1::end_round).collect_vec();
        let busiest = |time: fn(&Times) -> f64| match self.leaning {
            Leaning::Slow => on_sms.iter().map(time).fold(0.0, f64::max),
            Leaning::Fast => on_sms.iter().map(time).sum::<f64>() / on_sms.len() as f64,
        };
        let (slice, dram) = self.l2.end_round();
        let mut stages = [0.0; STAGES];
        stages[Stage::Banks as usize] = busiest(|own| own.banks);
        stages[Stage::Stalls as usize] = busiest(|own| own.stalls);
        stages[Stage::Crossbar as usize] = busiest(|own| own.port) + slice;
        stages[Stage::Dram as usize] = dram;
        let slowest = stages.into_iter().fold(busiest(|own| own.port + own.stalls), f64::max);
        let stages: [f64; STAGES] = std::array::from_fn(|stage| self.convoys[stage].serve(stages[stage]));
        let slowest = self.convoys[STAGES].serve(slowest);
        let pause = shares.values().filter_map(|(id, ..)| self.pauses.get(id).copied()).reduce(Pause::and);
        pause.into_iter().for_each(|pause| self.pause(pause));
        let all: u64 = shares.values().map(|&(.., sectors)| sectors).sum();
        for (&visit, &(_, visits, sectors)) in shares {
            let (own, share) = (seen.entry(visit).or_default(), sectors as f64 / all.max(1) as f64);
            own.visits += visits as f64;
            own.slowest += share * slowest;
            own.stages.iter_mut().zip(stages).for_each(|(sum, time)| *sum += share * time);
        }
    }

    fn pause(&mut self, pause: Pause) {
        let latency = if pause.waits { std::mem::take(&mut self.latency) } else { 0.0 };
        for convoy in &mut self.convoys {
            convoy.wait(latency);
            if pause.has_barrier {
                convoy.gather(self.setting.occupancy.thread_blocks());
            }
        }
    }

    fn end_wave(&mut self, residents: &[Resident<'_>], in_this_wave: FxHashMap<VisitKey, Seen>) {
        self.wave += 1;
        for (visit, more) in in_this_wave {
            self.seen.entry(visit).or_default().add(&more);
            let worst = self.worst_rates.entry(visit).or_default();
            *worst = worst.max(more.slowest / more.visits);
        }
        // A thread block ends when its last store is acknowledged.
        self.latency = self.setting.last_store().0 as f64;
        self.pause(Pause { waits: true, has_barrier: true });
        let slowest = residents.iter().position_max_by_key(|resident| resident.waits);
        for (slot, resident) in residents.iter().enumerate() {
            for (&visit, &in_all_blocks) in &resident.levels {
                let in_slowest_blocks = if Some(slot) == slowest { in_all_blocks } else { Levels::default() };
                self.seen.entry(visit).or_default().add(&Seen { in_all_blocks, in_slowest_blocks, ..Seen::default() });
            }
        }
    }
}

fn mask(sectors: Range<u64>) -> Sectors {
    sectors.map(|sector| 1 << sector).sum()
}

/// The numbers of some sectors.
pub fn each(sectors: Sectors) -> impl Iterator<Item = usize> {
    (0..SECTORS).filter(move |sector| sectors >> sector & 1 == 1)
}
