//! What a regular launch asks of the GPU, part by part.
//!
//! [`extrapolation`](super::extrapolation) compares two loads. That of the launch to be bounded must be no less than
//! it has, and is the model's. That of the recording must be no more, since its time is taken to hold all of it. The
//! model gives every warp the worst that any does, so a recording's load is counted from its itinerary instead.

use super::accesses::Route;
use super::dry_run::{Leaning, Stage};
use super::interference::{Cause, Interference};
use super::model::{Setting, Solved};
use super::occupancy::Period;
use super::regions::Root;
use super::workload::Workload;
use crate::cfg::{BlockId, InstructionId};
use crate::execute::{BlockClass, Itinerary, Tally};
use crate::machine::Unit;
use itertools::Itertools;
use std::collections::BTreeMap;
use strum::VariantArray;

/// One part of a load.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Part {
    /// A block on the paths of all waves, if every load hits.
    Path(BlockId),
    /// What misses add to that.
    Misses(BlockId),
    /// The waits for other warps' instructions in a block.
    Waits(BlockId, Cause),
    /// An access, as far as no dry run has counted it.
    Access(InstructionId),
    /// One stage of an access, as far as one has.
    Stage(InstructionId, Stage),
    /// Starting and ending thread blocks.
    Turnaround,
}

/// The parts of a launch, in cycles.
#[derive(Debug, Default)]
pub struct Load {
    pub parts: BTreeMap<Part, f64>,
    /// The stages of an access work at the same time, so together they hold the warps up for no longer than this.
    pub slowest: BTreeMap<InstructionId, f64>,
}

/// A solved model of a launch whose warps are all known.
#[derive(Clone, Copy)]
pub struct Counted<'a> {
    pub setting: &'a Setting<'a>,
    pub solved: &'a Solved,
    pub itinerary: &'a Itinerary,
}

/// One block of the slowest path.
struct Step {
    block: BlockId,
    count: f64,
    /// What one execution takes if every load hits, and what misses add.
    hits: f64,
    misses: f64,
}

impl<'a> Counted<'a> {
    pub fn load(self, leaning: Leaning) -> Load {
        let (mut load, demand, path) = (Load::default(), self.demand(), self.path());
        let waves = self.setting.occupancy.waves as f64;
        let scheduler = (leaning == Leaning::Fast).then(|| self.busiest_scheduler());
        let sure = (leaning == Leaning::Fast).then(|| self.sure_executions(&path));
        for (index, step) in path.iter().enumerate() {
            let executions = sure.as_ref().map_or(step.count * waves, |sure| sure[index]);
            load.parts.insert(Part::Path(step.block), step.hits * executions);
            load.parts.insert(Part::Misses(step.block), step.misses * executions);
        }
        let is_whole = |step: &&Step| step.count * waves >= self.on_the_path(step.block);
        let has_all =
            self.setting.code.tally.is_some_and(|own| own.blocks.len() == path.iter().filter(is_whole).count());
        for (&(block, cause), &most) in &demand.causes {
            let time = match scheduler {
                Some(scheduler) => self.least_waits(scheduler, block, cause, most),
                None if cause == Cause::Arithmetic && has_all => self.most_arithmetic(block).unwrap_or(most).min(most),
                None => most,
            };
            load.parts.insert(Part::Waits(block, cause), time);
        }
        for (&id, &most) in &demand.accesses {
            let course = self.setting.course(id).map(|(course, _)| course);
            let uncounted = most - course.map_or(0.0, |course| course.slowest);
            load.parts.insert(Part::Access(id), self.access(id, uncounted.max(0.0), leaning));
            if let Some(course) = course {
                load.parts.extend(Stage::VARIANTS.iter().map(|&stage| Part::Stage(id, stage)).zip(course.stages));
                load.slowest.insert(id, course.slowest);
            }
        }
        let bound = &self.solved.bound;
        let on_paths = waves * path.iter().map(|step| step.count * (step.hits + step.misses)).sum::<f64>();
        let issuing = bound.launch.since(bound.parts.head).0 as f64;
        load.parts.insert(Part::Turnaround, (issuing - on_paths - demand.total()).max(0.0));
        load
    }

    fn demand(self) -> &'a Interference {
        self.solved.in_all_waves.as_ref().unwrap_or(&self.solved.interference)
    }

    fn path(self) -> Vec<Step> {
        let steps = self.solved.bound.blocks.iter().filter(|cost| cost.count > 0).map(|cost| {
            let waits = self.solved.interference.blocks.get(&cost.block).map_or(0.0, |waits| waits.ceil());
            let (own, count) = ((cost.cycles.0 as f64 - waits).max(0.0), cost.count as f64);
            let misses = self.solved.misses.get(&cost.block).map_or(0.0, |misses| misses.min(own));
            Step { block: cost.block, count, hits: (own - misses) / count, misses: misses / count }
        });
        steps.collect()
    }

    /// How often each step is sure to run in one slot, over all waves.
    ///
    /// A thread block lasts as long as the path of any one of its warps, and blocks that different warps run may
    /// overlap. The slot that is busiest takes no less than the mean, and no less than its share of the longest blocks.
    fn sure_executions(self, path: &[Step]) -> Vec<f64> {
        let slots = self.setting.occupancy.slots() as f64;
        let counts = |tally: &Tally| -> Vec<f64> {
            path.iter().map(|step| step.count.min(tally.executions(step.block) as f64)).collect()
        };
        let time = |counts: &[f64]| -> f64 {
            counts.iter().zip(path).map(|(count, step)| count * (step.hits + step.misses)).sum()
        };
        let longer = |a: &Vec<f64>, b: &Vec<f64>| time(a).total_cmp(&time(b));
        let slowest_warp = |class: &BlockClass| class.warps.iter().map(|(_, tally)| counts(tally)).max_by(longer);
        let classes = self.itinerary.classes.iter();
        let classes: Vec<_> = classes.filter_map(|own| Some((own.size() as f64, slowest_warp(own)?))).collect();
        let mean = (0..path.len()).map(|step| classes.iter().map(|(size, own)| size * own[step]).sum::<f64>() / slots);
        let longest = classes.iter().map(|(_, counts)| counts).max_by(|a, b| longer(a, b)).map(|longest| {
            let blocks: f64 = classes.iter().filter(|(_, own)| own == longest).map(|(size, _)| size).sum();
            longest.iter().map(|count| count * (blocks / slots).ceil()).collect()
        });
        longest.into_iter().chain([mean.collect()]).max_by(longer).unwrap_or_default()
    }

    /// The sum of some count over the warps that the average SM runs. The busiest has no less.
    fn on_an_sm(self, count: impl Fn(&Tally) -> u64 + Copy) -> f64 {
        let in_all: f64 = self.itinerary.classes.iter().map(|class| class.size() as f64 * class.total(count)).sum();
        in_all / self.setting.occupancy.sms as f64
    }

    /// How often the warps of one thread block run a block on one scheduler. A warp's number names its scheduler only
    /// where each thread block goes round them a whole number of times.
    fn on_a_scheduler(self, class: &BlockClass, scheduler: u64, block: BlockId) -> Option<f64> {
        let (core, warps) = (&self.setting.machine.core, self.setting.occupancy.in_a_thread_block?);
        let each = class.warps.iter().flat_map(|(numbers, tally)| numbers.clone().map(move |warp| (warp, tally)));
        let own = each.filter(|&(warp, _)| core.scheduler_of(warp) == scheduler);
        warps.is_multiple_of(core.schedulers).then(|| own.map(|(_, tally)| tally.executions(block) as f64).sum())
    }

    /// For how long other warps keep a warp's units busy with a block, if its scheduler runs that `alone` times, and
    /// its SM `in_all`.
    fn arithmetic(self, block: BlockId, alone: f64, in_all: f64) -> f64 {
        let (core, program) = (&self.setting.machine.core, &self.setting.code.structure.program);
        // A unit that several schedulers share has at least its part of the SM's work.
        let executions =
            |unit| if core.width(unit) == core.schedulers { alone } else { in_all / core.width(unit) as f64 };
        let pipelines = program.code(block).iter().filter_map(|own| core.pipeline(own));
        let each = pipelines.filter(|own| own.unit != Unit::LoadStore);
        each.map(|own| own.interval as f64 * (executions(own.unit) - self.on_the_path(block)).max(0.0)).sum()
    }

    /// That on one scheduler of the average SM.
    fn least_arithmetic(self, scheduler: u64, block: BlockId) -> f64 {
        let (core, sms) = (&self.setting.machine.core, self.setting.occupancy.sms as f64);
        let in_all = self.on_an_sm(|tally| tally.executions(block));
        let of_a_class = |own: &BlockClass| Some(own.size() as f64 * self.on_a_scheduler(own, scheduler, block)? / sms);
        let alone = self.itinerary.classes.iter().map(of_a_class).sum::<Option<f64>>();
        self.arithmetic(block, alone.unwrap_or(in_all / core.schedulers as f64), in_all)
    }

    /// That on the busiest scheduler of an SM that gets only the busiest thread blocks, if warps are tied to schedulers.
    ///
    /// It leaves out the path's own executions, so the path must run each block as often as any warp does.
    fn most_arithmetic(self, block: BlockId) -> Option<f64> {
        let Setting { machine, occupancy, code, .. } = self.setting;
        let pipelines = code.structure.program.code(block).iter().filter_map(|own| machine.core.pipeline(own));
        let mut units = pipelines.map(|own| own.unit).filter(|&unit| unit != Unit::LoadStore);
        units.all(|unit| machine.core.width(unit) == machine.core.schedulers).then_some(())?;
        let mut places = self.itinerary.classes.iter().cartesian_product(0..machine.core.schedulers);
        let busiest =
            places.try_fold(0.0, |most, (class, own)| Some(self.on_a_scheduler(class, own, block)?.max(most)))?;
        Some(self.arithmetic(block, busiest * occupancy.thread_blocks() as f64 * occupancy.waves as f64, 0.0))
    }

    /// Schedulers work side by side, so a launch is sure of the arithmetic of only one.
    fn busiest_scheduler(self) -> u64 {
        let blocks = || self.demand().causes.keys().filter(|(_, cause)| *cause == Cause::Arithmetic);
        let time = |scheduler| blocks().map(|&(block, _)| self.least_arithmetic(scheduler, block)).sum::<f64>();
        (0..self.setting.machine.core.schedulers).max_by(|&a, &b| time(a).total_cmp(&time(b))).unwrap_or(0)
    }

    /// The most executions of a block in one slot.
    fn on_the_path(self, block: BlockId) -> f64 {
        let most = self.setting.code.tally.map_or(0, |tally| tally.executions(block));
        most as f64 * self.setting.occupancy.waves as f64
    }

    /// The executions of a block on one SM that the model counts, and those that the average SM has.
    fn executions(self, block: BlockId) -> (f64, f64) {
        let workload = Workload { setting: self.setting, counts: &self.solved.counts };
        let counted = workload.executions(block) * workload.crowd(block, Period::Launch).on_sm as f64;
        (counted, self.on_an_sm(|tally| tally.executions(block)).min(counted))
    }

    /// What a launch is sure to have of waits that the model puts at `most`.
    fn least_waits(self, scheduler: u64, block: BlockId, cause: Cause, most: f64) -> f64 {
        match cause {
            Cause::Arithmetic => most.min(self.least_arithmetic(scheduler, block)),
            // Only a measurement says how much of a convoy forms, and it is taken to say so for more of the same.
            Cause::Convoy => {
                let (counted, made) = self.executions(block);
                most * made / counted.max(1.0)
            }
            Cause::Fetch => most,
            // Warps that keep together fetch a line once, however small the cache.
            Cause::Refetch => 0.0,
        }
    }

    /// The time of an access outside a dry run, which the model puts at `most`.
    fn access(self, id: InstructionId, most: f64, leaning: Leaning) -> f64 {
        let Setting { accesses, machine, occupancy, .. } = self.setting;
        let Some(access) = accesses.get(id) else { return most };
        let turns = |tally: &Tally| tally.turns.get(&id).copied().unwrap_or(0);
        let reads_parameters = accesses.regions.all[access.region].roots.contains(&Root::Parameters);
        let own = match (leaning, access.route) {
            (Leaning::Slow, Route::Shared) => {
                let in_a_block = self.itinerary.classes.iter().map(|class| class.total(turns)).fold(0.0, f64::max);
                in_a_block * occupancy.thread_blocks() as f64 * occupancy.waves as f64 * machine.memory.bank_turn
            }
            (Leaning::Slow, _) => most,
            (Leaning::Fast, Route::Shared) => self.on_an_sm(turns) * machine.memory.bank_turn,
            // Every launch misses its parameters once. It need not miss any other constant.
            (Leaning::Fast, Route::Constant) if reads_parameters => {
                let (counted, made) = self.executions(access.block);
                (most - (counted - made)).max(0.0)
            }
            (Leaning::Fast, Route::Constant) => self.executions(access.block).1,
            (Leaning::Fast, Route::L1 | Route::L2) => 0.0,
        };
        most.min(own)
    }
}
