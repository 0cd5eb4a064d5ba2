//! What a replay does, and roughly how long the machine would take for it.
//!
//! The time only ranks candidates for the simulator, and bounds nothing. It has the two terms of the bound, for
//! known addresses: the longest warp by a scoreboard, and the demand on the busiest resource.

use super::rules::Conduct;
use super::subject::Subject;
use crate::cfg::{InstructionId, Opcode, Register, Space};
use crate::execute::{Issued, Touch};
use crate::machine::{Cache, LINE_BYTES, Location, SECTOR_BYTES, Unit};
use crate::units::{Cycles, DeviceAddress};
use itertools::Itertools;
use rustc_hash::{FxHashMap, FxHasher};
use smallvec::SmallVec;
use std::hash::{Hash, Hasher};

/// All executions of one instruction.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Usage {
    pub executions: u64,
    /// The sectors or turns of an access, and the most in one execution.
    pub transactions: u64,
    pub most_transactions: u64,
    /// The sectors that go to L2, and on to DRAM.
    pub l1_misses: u64,
    pub l2_misses: u64,
    /// The distance that most neighbouring lanes kept in its first execution with the most transactions.
    pub stride: Option<i64>,
}

/// What one input makes a launch do.
#[derive(Clone, Debug, Default)]
pub struct Behaviour {
    /// A rough time.
    pub estimate: Cycles,
    /// How many instructions its warps issue.
    pub issues: u64,
    /// Equal for inputs that give the same instructions and addresses.
    pub(super) signature: u64,
    pub(super) usage: FxHashMap<InstructionId, Usage>,
    /// The two terms of the estimate.
    pub(super) terms: [u64; 2],
    pub(super) conduct: Conduct,
}

/// Something that serves one request at a time.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Resource {
    Scheduler { sm: u64, scheduler: u64 },
    LoadStore { sm: u64 },
    Slice(u64),
    Channel(u64),
}

#[derive(Default)]
struct Warp {
    now: u64,
    ready: FxHashMap<Register, u64>,
    /// How many barriers it has passed.
    phase: usize,
}

/// A cache that forgets a line once its set has taken in as many others as it has ways.
#[derive(Default)]
struct Residents {
    /// Each line's sectors, and the count of its set when it came.
    lines: FxHashMap<u64, (u8, u64)>,
    counts: FxHashMap<u64, u64>,
}

impl Residents {
    /// Whether a sector was there. It is afterwards. `is_copied` says whether a line starts out in it.
    fn fetch(&mut self, cache: Option<Cache>, sector: u64, is_copied: impl Fn() -> bool) -> bool {
        let Some(cache) = cache else { return false };
        let (line, bit) = (sector * SECTOR_BYTES / LINE_BYTES, 1 << (sector % (LINE_BYTES / SECTOR_BYTES)));
        let count = self.counts.entry(if cache.is_linear { line % cache.sets } else { 0 }).or_default();
        let room = if cache.is_linear { cache.ways } else { cache.lines() };
        let (sectors, since) = self.lines.entry(line).or_insert_with(|| {
            *count += 1;
            (if is_copied() { u8::MAX } else { 0 }, *count)
        });
        if *count - *since >= room {
            *count += 1;
            (*sectors, *since) = (0, *count);
        }
        std::mem::replace(sectors, *sectors | bit) & bit != 0
    }
}

pub struct Stopwatch<'a> {
    subject: &'a Subject<'a>,
    behaviour: Behaviour,
    hasher: FxHasher,
    /// The thread block that is running, its warps, and when each of its barriers opens.
    thread_block: u64,
    warps: Vec<Warp>,
    barriers: Vec<u64>,
    longest: u64,
    demand: FxHashMap<Resource, f64>,
    l1: FxHashMap<u64, Residents>,
    l2: Residents,
    open_rows: FxHashMap<u64, u64>,
}

impl<'a> Stopwatch<'a> {
    pub fn new(subject: &'a Subject<'a>) -> Self {
        Self {
            subject,
            behaviour: Behaviour::default(),
            hasher: FxHasher::default(),
            thread_block: u64::MAX,
            warps: Vec::new(),
            barriers: Vec::new(),
            longest: 0,
            demand: FxHashMap::default(),
            l1: FxHashMap::default(),
            l2: Residents::default(),
            open_rows: FxHashMap::default(),
        }
    }

    pub fn issues(&self) -> u64 {
        self.behaviour.issues
    }

    pub fn note(&mut self, Issued { warp, id, touch }: Issued<'_>) {
        let Subject { structure, machine, warps_in_a_block, sms, .. } = self.subject;
        let (thread_block, index) = (warp / warps_in_a_block, (warp % warps_in_a_block) as usize);
        if std::mem::replace(&mut self.thread_block, thread_block) != thread_block {
            self.warps = std::iter::repeat_with(Warp::default).take(*warps_in_a_block as usize).collect();
            self.barriers.clear();
        }
        (id, &touch.targets).hash(&mut self.hasher);
        self.behaviour.issues += 1;
        self.behaviour.usage.entry(id).or_default().executions += 1;

        let (instruction, sm) = (&structure.program.instructions[id], thread_block % sms);
        let latency = match machine.core.pipeline(instruction) {
            Some(own) if own.unit != Unit::LoadStore => {
                self.add(Resource::Scheduler { sm, scheduler: machine.core.scheduler_of(warp) }, own.interval as f64);
                own.latency
            }
            _ => self.access(id, sm, touch),
        };
        let (operation, own) = (&instruction.operation, &mut self.warps[index]);
        let opened = own.phase.checked_sub(1).map_or(0, |last| self.barriers[last]);
        let awaited = operation.touches().filter_map(|register| own.ready.remove(&register)).max();
        own.now = own.now.max(opened).max(awaited.unwrap_or(0));
        own.ready.extend(operation.writes().map(|register| (register, own.now + latency)));
        own.now += if operation.blocks_warp() { latency } else { machine.core.issue_gap };
        if operation.is_barrier() {
            self.barriers.resize(self.barriers.len().max(own.phase + 1), 0);
            self.barriers[own.phase] = self.barriers[own.phase].max(own.now);
            own.phase += 1;
        }
        self.longest = self.longest.max(own.now);
    }

    fn add(&mut self, resource: Resource, cycles: f64) {
        *self.demand.entry(resource).or_default() += cycles;
    }

    /// Notes an access's demand, and returns its latency.
    fn access(&mut self, id: InstructionId, sm: u64, touch: &Touch) -> u64 {
        let latencies = self.subject.machine.memory.latencies;
        let usage = self.behaviour.usage.entry(id).or_default();
        let transactions = touch.transactions();
        usage.transactions += transactions;
        if transactions > usage.most_transactions {
            (usage.most_transactions, usage.stride) = (transactions, stride(touch));
        }
        let Some(&(space, _)) = touch.targets.first() else { return latencies.constant };
        self.add(Resource::LoadStore { sm }, transactions as f64);
        let latency = match space {
            Space::Global => self.global(id, sm, touch),
            Space::Shared => latencies.shared,
            Space::Local => latencies.l1,
            _ => latencies.constant,
        };
        latency + transactions
    }

    fn global(&mut self, id: InstructionId, sm: u64, touch: &Touch) -> u64 {
        let subject = self.subject;
        let (memory, operation) = (&subject.machine.memory, &subject.structure.program.instructions[id].operation);
        let mut sectors: SmallVec<[u64; 32]> =
            touch.targets.iter().map(|(_, address)| address.0 / SECTOR_BYTES).collect();
        sectors.sort_unstable();
        if !operation.blocks_warp() {
            sectors.dedup();
        }
        let (is_load, mut latency) = (operation.opcode == Opcode::Ld, memory.latencies.l1);
        for sector in sectors {
            if is_load && self.l1.entry(sm).or_default().fetch(subject.l1, sector, || false) {
                continue;
            }
            let address = DeviceAddress(sector * SECTOR_BYTES);
            let Location { channel, slice, row, .. } = memory.mapping.locate(address);
            self.add(Resource::Slice(slice), memory.slice);
            let hits =
                self.l2.fetch(memory.l2, sector, || subject.is_copied(address)) || operation.opcode == Opcode::St;
            let usage = self.behaviour.usage.entry(id).or_default();
            (usage.l1_misses, usage.l2_misses) = (usage.l1_misses + 1, usage.l2_misses + u64::from(!hits));
            latency = latency.max(if hits { memory.latencies.l2 } else { memory.latencies.dram });
            if !hits {
                let changes_row = self.open_rows.insert(slice, row) != Some(row);
                // The simulator reorders requests and has several banks, so a change of row costs far less than its most.
                self.add(Resource::Channel(channel), memory.dram.column * if changes_row { 2.0 } else { 1.0 });
            }
        }
        latency
    }

    pub fn finish(self) -> Behaviour {
        let busiest = self.demand.values().copied().fold(0.0, f64::max) as u64;
        let terms = [self.longest * self.subject.waves, busiest];
        Behaviour { estimate: Cycles(terms.iter().sum()), signature: self.hasher.finish(), terms, ..self.behaviour }
    }
}

fn stride(touch: &Touch) -> Option<i64> {
    let steps = touch.targets.iter().tuple_windows().map(|((_, a), (_, b))| b.0.wrapping_sub(a.0) as i64);
    let (count, step) = steps.sorted_unstable().dedup_with_count().max()?;
    (2 * count > touch.targets.len()).then_some(step)
}
