//! What an ipoint's instructions take with no other warp in their way.
//!
//! They are issued in order against a scoreboard, as the simulator does. An ipoint is charged until its
//! last result has come. The next one so starts with an empty scoreboard, whichever that is, and since a
//! later result never lets anything issue sooner, the sum over any path is no less than that path takes.

use super::accesses::{Access, Route};
use super::caches::Caches;
use super::costs::Line;
use super::dry_run::{Course, Leaning};
use super::model::Setting;
use crate::analysis::IpointId;
use crate::cfg::{InstructionId, Opcode, Register};
use crate::machine::{Pipeline, Unit};
use itertools::Itertools;
use rustc_hash::FxHashMap;

/// The latencies that a load can have.
#[derive(Clone, Copy)]
struct Levels {
    /// If it hits in its first cache.
    hit: u64,
    /// What it may take in each execution.
    usual: u64,
    worst: u64,
    /// The most that the loads of its region can take beyond `usual`, together.
    rare: f64,
}

impl Levels {
    /// Those of a load whose misses a dry run has counted, for `count` executions. A level that at least the share
    /// `often` of them reach is charged to all.
    ///
    /// An ipoint's time is convex in its latencies. So their means give no more than it takes on average.
    fn counted((course, leaning): (&Course, Leaning), [hit, l2, dram]: [u64; 3], count: u64, often: f64) -> Self {
        let steps = [(course.beyond_l1, l2.saturating_sub(hit)), (course.beyond_l2, dram - l2)];
        let up_to = |is_reached: &dyn Fn(f64) -> bool| {
            hit + steps.iter().filter(|&&(share, _)| is_reached(share)).map(|&(_, step)| step).sum::<u64>()
        };
        let beyond = |often: f64| {
            steps.iter().filter(|&&(share, _)| share < often).map(|&(share, step)| share * step as f64).sum::<f64>()
        };
        match leaning {
            Leaning::Slow => Self {
                hit,
                usual: up_to(&|share| share >= often),
                worst: up_to(&|share| share > 0.0),
                rare: count as f64 * beyond(often),
            },
            Leaning::Fast => {
                let mean = hit + beyond(f64::INFINITY) as u64;
                Self { hit, usual: mean, worst: mean, rare: 0.0 }
            }
        }
    }
}

/// Schedules the ipoints of the launches of one shape.
#[derive(Clone, Copy)]
pub struct Scheduler<'a> {
    pub setting: &'a Setting<'a>,
    pub caches: &'a Caches,
}

/// An ipoint's end.
struct Finish {
    /// When the next instruction could issue.
    next_issue: u64,
    /// The results that nothing has touched, each with its instruction and when that issued and completes.
    pending: FxHashMap<Register, Pending>,
    /// When the units are free.
    idle: u64,
}

#[derive(Clone, Copy)]
struct Pending {
    producer: InstructionId,
    issued: u64,
    ready: u64,
}

impl<'a> Scheduler<'a> {
    fn access(self, id: InstructionId) -> Option<&'a Access> {
        self.setting.accesses.get(id)
    }

    fn pipeline(self, id: InstructionId) -> Pipeline {
        let instruction = &self.setting.code.structure.program.instructions[id];
        // An instruction that the model does not know is only here if a measurement stands for it.
        self.setting.machine.core.pipeline(instruction).unwrap_or(Pipeline {
            unit: Unit::Integer,
            latency: 1,
            interval: 1,
        })
    }

    /// Those of an access that a warp makes `count` times.
    fn levels(self, access: &Access, count: u64) -> Levels {
        self.levels_if(access, count, 1.0)
    }

    fn levels_if(self, access: &Access, count: u64, often: f64) -> Levels {
        let latencies = self.setting.machine.memory.latencies;
        let fixed = |latency| Levels { hit: latency, usual: latency, worst: latency, rare: 0.0 };
        let (fills, sectors) =
            (self.caches.fills[access.region], self.setting.accesses.regions.all[access.region].sectors());
        let (hit, l1_misses) = match access.route {
            // A miss in the constant cache holds up every warp, and counts as interference.
            Route::Constant => return fixed(latencies.constant),
            Route::Shared => return fixed(latencies.shared),
            Route::L1 if self.caches.l1.is_some() => (latencies.l1, sectors * fills.l1),
            Route::L1 | Route::L2 => (latencies.l2, f64::INFINITY),
        };
        if let Some(course) = self.setting.course(access.id) {
            return Levels::counted(course, [hit, latencies.l2, latencies.dram], count, often);
        }
        // A warp waits for each fetch of a sector once, whichever warp asked for it.
        let l2_misses = l1_misses.min(sectors * fills.l2);
        let beyond_l2 = l2_misses * (latencies.dram - latencies.l2) as f64;
        let (usual, rare) = match count as f64 {
            count if count <= l2_misses => (latencies.dram, 0.0),
            count if count <= l1_misses => (latencies.l2, beyond_l2),
            _ => (hit, l1_misses * (latencies.l2 - hit) as f64 + beyond_l2),
        };
        Levels { hit, usual, worst: if l2_misses > 0.0 { latencies.dram } else { latencies.l2 }, rare }
    }

    /// Issues an ipoint's instructions. `latency` is given each with its access, if it makes one.
    fn run(self, ipoint: IpointId, latency: impl Fn(Pipeline, Option<&Access>) -> u64) -> Finish {
        let (structure, core) = (self.setting.code.structure, &self.setting.machine.core);
        let (mut pending, mut free) = (FxHashMap::<Register, Pending>::default(), [0_u64; Unit::COUNT]);
        let mut now = 0_u64;
        for id in structure.ipg.ipoints[ipoint].instructions.iter() {
            let (operation, pipeline) = (&structure.program.instructions[id].operation, self.pipeline(id));
            let awaited = match operation.opcode {
                Opcode::Fence => pending.drain().map(|(_, own)| own.ready).max(),
                _ => operation.touches().filter_map(|register| pending.remove(&register)).map(|own| own.ready).max(),
            };
            let issued = now.max(awaited.unwrap_or(0)).max(free[pipeline.unit as usize]);
            let ready = issued.saturating_add(latency(pipeline, self.access(id)));
            free[pipeline.unit as usize] = issued.saturating_add(pipeline.interval);
            let holds_the_warp = operation.blocks_warp() || operation.opcode == Opcode::Bar;
            let late = operation.writes().filter(|_| !holds_the_warp);
            pending.extend(late.map(|register| (register, Pending { producer: id, issued, ready })));
            now = if holds_the_warp { ready } else { issued }.saturating_add(core.issue_gap);
        }
        Finish { next_issue: now, pending, idle: free.into_iter().max().unwrap_or(0) }
    }

    /// One execution, until its last result has come.
    fn time(self, ipoint: IpointId, load: impl Fn(&Access) -> u64) -> u64 {
        let latency = |pipeline: Pipeline, access: Option<&Access>| match access {
            Some(access) => load(access) + pipeline.latency - self.setting.machine.memory.latencies.constant,
            None => pipeline.latency,
        };
        let finish = self.run(ipoint, latency);
        let next_issue = finish.next_issue.saturating_add(self.setting.machine.core.refill);
        finish.pending.values().map(|own| own.ready).fold(next_issue.max(finish.idle), u64::max)
    }

    /// One execution in which every load hits.
    pub fn with_hits(self, ipoint: IpointId) -> u64 {
        self.time(ipoint, |access| self.levels(access, 1).hit)
    }

    /// The most that one miss adds to one of an ipoint's loads.
    pub fn longest_miss(self, ipoint: IpointId) -> u64 {
        let instructions = self.setting.code.structure.ipg.ipoints[ipoint].instructions.iter();
        let loads = instructions.filter_map(|id| self.access(id)).filter(|own| own.waits_for_memory());
        loads.map(|own| self.levels(own, 1)).map(|own| own.worst - own.hit).max().unwrap_or(0)
    }

    /// What the misses of some of an ipoint's loads add to `count` executions.
    ///
    /// A later result delays the end by no more than it is later. So misses that are rare add at most
    /// their own latencies, and at most what they would if they came in every execution.
    pub fn misses(self, ipoint: IpointId, count: u64, may_miss: impl Fn(&Access) -> bool) -> Line {
        // Loads that are in flight together hide each other's misses, but only those that are charged every time.
        let choices = if self.setting.dry_run.is_some() { &[1.0, 0.5][..] } else { &[1.0] };
        let lines = choices.iter().map(|&often| self.misses_if(ipoint, count, &may_miss, often));
        lines.min_by_key(|line| line.at(count)).unwrap_or_default()
    }

    fn misses_if(self, ipoint: IpointId, count: u64, may_miss: impl Fn(&Access) -> bool, often: f64) -> Line {
        let instructions = self.setting.code.structure.ipg.ipoints[ipoint].instructions;
        let is_load = |access: &&Access| access.waits_for_memory() && may_miss(access);
        let loads = instructions.iter().filter_map(|id| self.access(id)).filter(is_load).collect_vec();
        if loads.is_empty() || count == 0 {
            return Line::default();
        }
        let time = |level: fn(Levels) -> u64| {
            self.time(ipoint, |access| {
                if may_miss(access) { level(self.levels_if(access, count, often)) } else { self.levels(access, 1).hit }
            })
        };
        let (hit, usual, worst) = (self.with_hits(ipoint), time(|own| own.usual), time(|own| own.worst));
        let budget = |access: &&Access| {
            (access.region, access.route == Route::L1, self.setting.course(access.id).map(|_| access.id))
        };
        let rare: f64 =
            loads.iter().copied().unique_by(budget).map(|access| self.levels_if(access, count, often).rare).sum();
        match rare < count as f64 * (worst - usual) as f64 {
            true => Line { each: (usual - hit).into(), once: rare.ceil() as u128 },
            false => Line { each: (worst - hit).into(), once: 0 },
        }
    }

    /// The results that an ipoint leaves outstanding, each with the longest that it can take after the
    /// ipoint's last issue. That is when the ipoint's own instructions wait least.
    pub fn outstanding(self, ipoint: IpointId) -> impl Iterator<Item = (Register, u64)> + 'a {
        let least = self.setting.machine.memory.latencies.constant;
        let finish = self.run(ipoint, |pipeline, _| pipeline.latency.min(least + 1));
        finish.pending.into_iter().map(move |(register, Pending { producer, issued, .. })| {
            let latency =
                self.access(producer).map_or(self.pipeline(producer).latency, |own| self.levels(own, 1).worst);
            (register, latency.saturating_sub(finish.next_issue - issued))
        })
    }
}
