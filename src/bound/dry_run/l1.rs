//! One SM's L1 cache in a dry run.

use super::l2::L2;
use super::lines::Lines;
use super::wave::{Request, SECTORS, Sectors, WHOLE_LINE, each};
use super::{Leaning, Level};
use crate::bound::accesses::{Action, Route};
use crate::bound::model::Setting;
use crate::machine::{Cache, Memory};
use rustc_hash::FxHashMap;

/// A set counts as choked, for the report, if it has so many times fewer ways left.
const CHOKED: u64 = 8;

/// The thread block that makes a request.
#[derive(Clone, Copy)]
pub struct Owner {
    pub wave: u64,
    /// Its place on its SM.
    pub slot: u32,
    /// Whether any thread block that could be in its place would ask for the same.
    pub is_common: bool,
    /// Whether the lines that it writes can pile up in one set. Otherwise they are spread over all.
    pub pins: bool,
}

#[derive(Default)]
struct Line {
    /// The sectors that some thread block has brought in, and that any would have.
    present: Sectors,
    common: Sectors,
    /// For each sector, a bit for each thread block of `wave` that has brought it in.
    owners: [u64; SECTORS],
    wave: u64,
    is_written: bool,
    /// The sectors that are being fetched in `round`, from where, and how many requests wait for each.
    coming: Sectors,
    round: u64,
    level: Level,
    waiting: [u64; SECTORS],
}

/// For how long a round keeps an SM's stages busy.
#[derive(Default)]
pub struct Times {
    pub banks: f64,
    pub port: f64,
    pub stalls: f64,
}

/// What a round asks of an SM.
#[derive(Default)]
struct Round {
    turns: u64,
    leaving: u64,
    /// The latencies of all misses together, and those of the lines of each set.
    misses: f64,
    in_sets: FxHashMap<u64, f64>,
    /// The time for which too many requests for one sector stop the cache.
    stops: f64,
}

pub struct L1<'a> {
    memory: &'a Memory,
    cache: Option<Cache>,
    leaning: Leaning,
    lines: Lines<Line>,
    /// The ways of each set that written lines hold, and how many more lines can be held so.
    pinned: FxHashMap<u64, u64>,
    protected: u64,
    round: Round,
    /// Whether a load has missed in a set of which written lines held nearly all.
    pub is_choked: bool,
}

impl Line {
    /// The sectors that a thread block is sure to find.
    fn sure_for(&mut self, owner: Owner) -> Sectors {
        if std::mem::replace(&mut self.wave, owner.wave) != owner.wave {
            self.owners = [0; SECTORS];
        }
        let own: Sectors = each(WHOLE_LINE).filter(|&at| self.owners[at] & owner.bit() != 0).map(|at| 1 << at).sum();
        own | if owner.is_common { self.common } else { 0 }
    }

    fn bring_in(&mut self, sectors: Sectors, owner: Owner) {
        self.present |= sectors;
        self.common |= if owner.is_common { sectors } else { 0 };
        each(sectors).for_each(|sector| self.owners[sector] |= owner.bit());
    }
}

impl Owner {
    /// One beyond the last bit has none, and so never hits.
    fn bit(self) -> u64 {
        1_u64.checked_shl(self.slot).unwrap_or(0)
    }
}

impl<'a> L1<'a> {
    pub fn new(setting: &'a Setting<'a>, leaning: Leaning) -> Self {
        let memory = &setting.machine.memory;
        let cache = memory.l1(setting.accesses.regions.shared);
        let protected = cache.map_or(0, |cache| (memory.protected_share * cache.lines() as f64).ceil() as u64);
        let (lines, pinned, round) = (Lines::default(), FxHashMap::default(), Round::default());
        Self { memory, cache, leaning, lines, pinned, protected, round, is_choked: false }
    }

    /// Makes one access, and returns the furthest level that it needs.
    pub fn access(&mut self, requests: &[Request], route: Route, owner: Owner, l2: &mut L2<'_>) -> Level {
        let cache = self.cache.filter(|_| route == Route::L1);
        self.round.turns += turns(requests, cache.map_or(1, |_| self.memory.l1_banks));
        let levels = requests.iter().map(|&request| match cache {
            Some(cache) if request.action == Action::Load => self.load(cache, request, owner, l2),
            _ => {
                cache.into_iter().for_each(|cache| self.store(cache, request, owner));
                self.round.leaving += u64::from(request.sectors.count_ones());
                l2.serve(request)
            }
        });
        levels.max().unwrap_or_default()
    }

    /// The ways of a set that are left for misses.
    fn free_ways(&self, cache: Cache, set: u64) -> u64 {
        cache.ways.saturating_sub(self.pinned.get(&set).copied().unwrap_or(0)).max(1)
    }

    /// Those that a line can count on.
    fn sure_ways(&self, cache: Cache, set: u64) -> u64 {
        if self.leaning == Leaning::Slow { self.free_ways(cache, set) / 2 } else { cache.ways }
    }

    fn load(&mut self, cache: Cache, request: Request, owner: Owner, l2: &mut L2<'_>) -> Level {
        let set = cache.set_of(request.line, self.leaning == Leaning::Slow);
        let line = self.lines.get(set, self.sure_ways(cache, set), request.line).state;
        let sure = line.sure_for(owner);
        let found = if self.leaning == Leaning::Slow { sure } else { line.present };
        if std::mem::replace(&mut line.round, request.round) != request.round {
            (line.coming, line.level, line.waiting) = (0, Level::L1, [0; SECTORS]);
        }
        let missing = match request.sectors & !found {
            0 => 0,
            _ if !cache.is_sectored => WHOLE_LINE,
            missing => missing,
        };
        let latency =
            |level| (if level == Level::Dram { self.memory.latencies.dram } else { self.memory.latencies.l2 }) as f64;
        if missing != 0 {
            let level = l2.serve(Request { sectors: missing, ..request });
            let registers = if cache.is_sectored { missing.count_ones() } else { 1 };
            self.round.leaving += u64::from(missing.count_ones());
            self.round.misses += f64::from(registers) * latency(level);
            *self.round.in_sets.entry(set).or_default() += if line.coming == 0 { latency(level) } else { 0.0 };
            line.bring_in(missing, owner);
            line.coming |= missing;
            line.level = line.level.max(level);
        }
        let awaited = request.sectors & line.coming;
        each(awaited).for_each(|sector| line.waiting[sector] += 1);
        // One request too many stops the cache until the sector has come, and then all others hit.
        if each(awaited).any(|sector| line.waiting[sector] == cache.merges + 1) {
            self.round.stops += latency(line.level);
        }
        if awaited == 0 { Level::L1 } else { line.level }
    }

    /// No written line is evicted until a share of all lines is written, so the first of them each take a way.
    fn store(&mut self, cache: Cache, request: Request, owner: Owner) {
        let set = cache.set_of(request.line, self.leaning == Leaning::Slow);
        if !cache.absorbs_stores {
            return self.lines.remove(set, request.line);
        }
        let line = self.lines.get(set, self.sure_ways(cache, set), request.line).state;
        line.sure_for(owner);
        line.bring_in(request.covered, owner);
        if !std::mem::replace(&mut line.is_written, true) && self.protected > 0 {
            self.protected -= 1;
            *self.pinned.entry(if owner.pins { set } else { self.protected % cache.sets }).or_default() += 1;
        }
    }

    /// By Little's law, room for `n` misses passes misses whose latencies add up to `t` in `t / n` cycles.
    pub fn end_round(&mut self) -> Times {
        let Round { turns, leaving, misses, in_sets, stops } = std::mem::take(&mut self.round);
        let port = leaving as f64 * self.memory.port;
        let is_choked = |cache: Cache, set| self.free_ways(cache, set) * CHOKED <= cache.ways;
        self.is_choked |= self.cache.is_some_and(|cache| in_sets.keys().any(|&set| is_choked(cache, set)));
        let for_room = self.cache.map_or(0.0, |cache| {
            let for_ways = in_sets.iter().map(|(&set, latencies)| latencies / self.free_ways(cache, set) as f64);
            for_ways.fold(misses / cache.misses_in_flight as f64, f64::max)
        });
        Times { banks: turns as f64, port, stalls: (for_room - port).max(0.0) + stops }
    }
}

/// The cycles for one access. Its sectors enter their banks in order, until one finds its bank taken.
fn turns(requests: &[Request], banks: u64) -> u64 {
    let sectors = requests.iter().flat_map(|own| each(own.sectors).map(|at| own.line * SECTORS as u64 + at as u64));
    let (mut turns, mut taken) = (1, 0_u64);
    for bank in sectors.map(|sector| 1 << (sector % banks.min(u64::BITS.into()))) {
        if taken & bank != 0 {
            (turns, taken) = (turns + 1, 0);
        }
        taken |= bank;
    }
    turns
}
