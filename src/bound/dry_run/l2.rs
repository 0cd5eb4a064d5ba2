//! The L2 cache and the channels of DRAM in a dry run.

use super::lines::Lines;
use super::wave::{Request, SECTORS, Sectors, WHOLE_LINE, each};
use super::{Leaning, Level};
use crate::bound::accesses::Action;
use crate::bound::model::Setting;
use crate::machine::{Dram, LINE_BYTES, Location, Memory};
use crate::profile::Before;
use crate::units::DeviceAddress;
use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use std::ops::Range;

#[derive(Default)]
struct Line {
    present: Sectors,
    /// The sectors that are being fetched in `round`, and how many requests wait for each.
    coming: Sectors,
    round: u64,
    waiting: [u64; SECTORS],
}

/// One channel of DRAM, and what a round asks of it.
#[derive(Default)]
struct Channel {
    open_rows: FxHashMap<u64, u64>,
    /// The banks and rows of the requests that the scheduler now chooses among, and their sectors.
    queue: SmallVec<[(u64, u64); 8]>,
    queued: u64,
    sectors: u64,
    changes_by_bank: FxHashMap<u64, u64>,
    /// The time of all else.
    other: f64,
}

pub struct L2<'a> {
    memory: &'a Memory,
    leaning: Leaning,
    /// Whether no line is ever evicted.
    holds_everything: bool,
    /// The lines that are there from the start.
    copied: Vec<Range<u64>>,
    /// How many further lines are taken to be.
    granted: u64,
    /// The lines that a request can count on.
    sure: Lines<Line>,
    /// The lines that the whole cache holds, each with its written sectors.
    held: Lines<Sectors>,
    /// How many written lines of earlier work it may hold besides, and the time that each adds to its sectors'.
    inherited: (u64, f64),
    slices: Vec<f64>,
    channels: Vec<Channel>,
}

impl Channel {
    /// The scheduler serves all that waits for a row before it opens another.
    fn serve(&mut self, dram: &Dram, Location { bank, row, .. }: Location, sectors: Sectors, is_write: bool) {
        if self.queued >= dram.queue {
            (self.queue, self.queued) = (SmallVec::new(), 0);
        }
        self.queued += u64::from(sectors.count_ones());
        self.sectors += u64::from(sectors.count_ones());
        if !self.queue.contains(&(bank, row)) {
            self.queue.push((bank, row));
            *self.changes_by_bank.entry(bank).or_default() += u64::from(self.open_rows.insert(bank, row) != Some(row));
            self.other += if is_write { dram.turnaround } else { 0.0 };
        }
    }

    /// Banks change rows side by side, as far as the least time between two activations allows.
    fn end_round(&mut self, dram: &Dram) -> f64 {
        let in_one_bank = self.changes_by_bank.values().max().map_or(0.0, |&changes| changes as f64 * dram.activation);
        let in_all = self.changes_by_bank.values().sum::<u64>() as f64 * dram.between_activations;
        let time = self.sectors as f64 * dram.column + in_one_bank.max(in_all) + self.other;
        *self = Self { open_rows: std::mem::take(&mut self.open_rows), ..Self::default() };
        time
    }
}

impl<'a> L2<'a> {
    /// A sample stands for later parts of the launch too, which find the cache full of written lines.
    pub fn new(setting: &'a Setting<'a>, leaning: Leaning, is_sample: bool) -> Self {
        let (memory, regions) = (&setting.machine.memory, &setting.accesses.regions);
        let holds_everything = memory.l2_holds(&[regions.heap, regions.statics]);
        let records = &setting.timings.launches.records;
        let pointers = records.launches.values().flat_map(|own| records.buffers.copied_in(&own.record));
        let lines = pointers.map(|own| own.address.0 / LINE_BYTES..(own.address.0 + own.bytes.0).div_ceil(LINE_BYTES));
        let has_inherited = leaning == Leaning::Slow && !holds_everything && (is_sample || setting.follows_a_launch);
        // Lines that data has chosen can all lie in one bank, each in a row of its own.
        let change_of_row = match setting.before {
            Before::Lines => memory.dram.activation + memory.dram.turnaround,
            _ => memory.dram.between_activations,
        };
        Self {
            memory,
            leaning,
            holds_everything,
            copied: lines.filter(|_| holds_everything && memory.keeps_copies).collect(),
            granted: if leaning == Leaning::Fast { memory.l2_lines } else { 0 },
            sure: Lines::default(),
            held: Lines::default(),
            inherited: (if has_inherited { memory.l2_lines } else { 0 }, change_of_row),
            slices: vec![0.0; memory.mapping.slices as usize],
            channels: (0..memory.mapping.channels).map(|_| Channel::default()).collect(),
        }
    }

    /// Serves a request that has left its SM, and returns the level that it needs.
    pub fn serve(&mut self, request: Request) -> Level {
        let location = self.locate(request.line);
        self.slices[location.slice as usize] += f64::from(request.sectors.count_ones()) * self.memory.slice;
        let is_store = request.action == Action::Store;
        let Some(cache) = self.memory.l2 else {
            self.channels[location.channel as usize].serve(&self.memory.dram, location, request.sectors, is_store);
            return Level::Dram;
        };
        let (set, ways) = self.memory.l2_set(location);
        let sure_ways = match self.leaning {
            _ if self.holds_everything => u64::MAX,
            Leaning::Slow => ways / 2,
            Leaning::Fast => ways,
        };
        if !self.holds_everything {
            self.hold(request, location, set, ways);
        }
        let used = self.sure.get(set, sure_ways, request.line);
        let line = used.state;
        if used.is_new && (self.granted > 0 || self.copied.iter().any(|lines| lines.contains(&request.line))) {
            self.granted = self.granted.saturating_sub(1);
            line.present = WHOLE_LINE;
        }
        if std::mem::replace(&mut line.round, request.round) != request.round {
            (line.coming, line.waiting) = (0, [0; SECTORS]);
        }
        if is_store && cache.absorbs_stores {
            line.present |= request.covered;
            return Level::L2;
        }
        let missing = match request.sectors & !line.present {
            0 => 0,
            _ if !cache.is_sectored => WHOLE_LINE,
            missing => missing,
        };
        if missing != 0 {
            self.channels[location.channel as usize].serve(&self.memory.dram, location, missing, false);
            (line.present, line.coming) = (line.present | missing, line.coming | missing);
        }
        if request.sectors & line.coming == 0 {
            return Level::L2;
        }
        // One request too many stops the slice until DRAM has answered, and then all others hit. The crossbar takes
        // the SMs in turn, so all of them can ask for one sector before any asks for the next.
        for sector in each(request.sectors & line.coming) {
            line.waiting[sector] += 1;
            if line.waiting[sector] == cache.merges + 1 {
                let latencies = self.memory.latencies;
                self.slices[location.slice as usize] += (latencies.dram - latencies.l2) as f64;
            }
        }
        Level::Dram
    }

    fn locate(&self, line: u64) -> Location {
        self.memory.mapping.locate(DeviceAddress(line * LINE_BYTES))
    }

    /// Makes room for a line, and writes back the one that has to go.
    fn hold(&mut self, request: Request, location: Location, set: u64, ways: u64) {
        let used = self.held.get(set, ways, request.line);
        *used.state |= if request.action == Action::Store { request.sectors } else { 0 };
        match used.evicted {
            Some((line, written)) if written != 0 => {
                let location = self.locate(line);
                self.channels[location.channel as usize].serve(&self.memory.dram, location, written, true);
            }
            None if used.is_new && self.inherited.0 > 0 => {
                self.inherited.0 -= 1;
                let channel = &mut self.channels[location.channel as usize];
                channel.sectors += u64::from(WHOLE_LINE.count_ones());
                channel.other += self.inherited.1;
            }
            _ => {}
        }
    }

    /// The time of the busiest slice, and that of the busiest channel.
    pub fn end_round(&mut self) -> (f64, f64) {
        let (mapping, is_slow) = (&self.memory.mapping, self.leaning == Leaning::Slow);
        let slices = mapping.busiest(self.slices.iter_mut().map(std::mem::take), is_slow);
        let channels = mapping.busiest(self.channels.iter_mut().map(|own| own.end_round(&self.memory.dram)), is_slow);
        (slices, channels)
    }
}
