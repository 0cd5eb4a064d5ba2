//! Launches that no run made: `execute` gives their paths, the machine their occupancy, and a recorded launch
//! their time as far as it carries over.

use super::arguments::ArgumentRanges;
use super::code::Code;
use super::costs::Measured;
use super::counts::Freedom;
use super::dry_run::{DryRun, Leaning};
use super::extrapolation::Sample;
use super::limits::limits;
use super::load::Counted;
use super::model::Setting;
use super::scope::Changes;
use super::shapes::{Kernel, Launches};
use super::{BoundError, Detail, Grounds, KernelBound, Scope, ShapeBound};
use crate::cfg::FunctionId;
use crate::execute::{Dimensions, Executed, Itinerary, Launch, Plan, Stop, Values, execute};
use crate::machine::Machine;
use crate::profile::{Before, Buffers, LaunchTimes, Recorded, Records, SourceId, Timings};
use crate::trace::{LaunchRecord, Shape};
use crate::units::{Bytes, Cycles};
use itertools::Itertools;
use rayon::prelude::*;
use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

/// The requests for lines that the dry runs of one kernel's launches share, and the fewest that one gets.
const REQUESTS: u64 = 1 << 21;
const FEWEST_REQUESTS: u64 = 1 << 17;

/// A launch that is to be bounded, although no run made it.
#[derive(Clone, Debug)]
pub struct Deployed {
    /// Its kernel.
    pub kernel: FunctionId,
    /// Its size and its arguments.
    pub record: Arc<LaunchRecord>,
    /// The memory that it finds.
    pub buffers: Buffers,
    /// The arguments whose values the user has given. Any other is also covered over the range that the runs or a
    /// fact give it.
    pub stated: BTreeSet<usize>,
    /// The kernels that can run before it.
    pub earlier: BTreeSet<FunctionId>,
    /// Whether other streams can have work meanwhile.
    pub has_streams: bool,
    /// Whether a plan has it, at its own places in a frame.
    pub is_planned: bool,
    /// Where it comes from, for messages.
    pub origin: String,
}

/// What is to be covered beyond the runs.
#[derive(Clone, Debug, Default)]
pub struct Deployment {
    /// Further launches.
    pub launches: Vec<Deployed>,
    /// The kernels that a fact lets a frame launch more often than any run did. That can leave the GPU in other
    /// states, and take arguments further that change from launch to launch.
    pub more_frequent: BTreeSet<FunctionId>,
}

/// How a launch fills the GPU.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Filling {
    /// The thread blocks on one SM at a time.
    pub thread_blocks: u64,
    /// The SMs in use.
    pub sms: u64,
    /// How many thread blocks use one slot in turn.
    pub waves: u64,
    /// The size of L2, if the process's buffers do not fit into it.
    pub exceeded_l2: Option<Bytes>,
}

/// What is known of one [`Deployed`] launch.
#[derive(Clone, Debug)]
pub struct DeployedBound {
    /// Its place in the [`Deployment`].
    pub index: usize,
    /// What is covered.
    pub scope: Scope,
    /// The arguments that are covered over a range.
    pub arguments: ArgumentRanges,
    /// How it fills the GPU.
    pub filling: Filling,
    /// Whether all its addresses are known, as they must be for it to be extrapolated.
    pub is_regular: bool,
    /// If its stores can choke one set of L1, the bytes after which addresses come back to that set.
    pub choking_stride: Option<Bytes>,
    /// The recorded launch that its time can be extrapolated from, and how that does.
    pub sample: Option<(Arc<LaunchRecord>, Filling)>,
    /// Its bound, unless the kernel has none.
    pub bound: Option<ShapeBound>,
}

/// A launch as the model needs it.
struct Prepared {
    shape: Shape,
    /// What runs of it would show of its occupancy and its surroundings.
    timings: Timings,
    scope: Scope,
    arguments: ArgumentRanges,
    filling: Filling,
    /// For a launch of which all addresses are known.
    itinerary: Option<Itinerary>,
}

/// A recorded launch that is ready to be extrapolated from.
struct Base {
    record: Arc<LaunchRecord>,
    filling: Filling,
    sample: Sample,
}

/// Bounds the deployed launches of one kernel.
struct Deployer<'a> {
    kernel: &'a Kernel<'a>,
    machine: &'a Machine,
    plan: Result<Plan<'a>, Stop>,
    ranges: ArgumentRanges,
    budget: u64,
}

/// Adds a kernel's deployed launches to its bound.
pub(super) fn add(
    kernel: &Kernel<'_>,
    machine: &Machine,
    detail: Detail,
    result: &mut KernelBound,
) -> Result<(), BoundError> {
    let all = kernel.evidence.deployment.launches.iter().enumerate();
    let launches = all.filter(|(_, own)| own.kernel == kernel.function).collect_vec();
    if launches.is_empty() {
        return Ok(());
    }
    let deployer = Deployer {
        kernel,
        machine,
        plan: Plan::new(kernel.evidence.structure, kernel.function),
        ranges: result.arguments.clone(),
        budget: (REQUESTS / launches.len() as u64).max(FEWEST_REQUESTS),
    };
    let blocks: BTreeSet<_> = launches.iter().map(|(_, own)| own.record.block).collect();
    let bases: BTreeMap<_, _> = blocks.into_iter().filter_map(|block| Some((block, deployer.base(block)?))).collect();
    // Only the worst of each batch keeps its model.
    for batch in launches.chunks(4 * rayon::current_num_threads()) {
        let bound =
            |&(index, own): &(usize, &Deployed)| deployer.bound(index, own, bases.get(&own.record.block), detail);
        for own in batch.par_iter().map(bound).collect::<Vec<_>>() {
            result.absorb(own?);
        }
    }
    Ok(())
}

impl Deployer<'_> {
    fn bound(
        &self,
        index: usize,
        deployed: &Deployed,
        base: Option<&Base>,
        detail: Detail,
    ) -> Result<KernelBound, BoundError> {
        let evidence = self.kernel.evidence;
        let ranges = self.ranges.iter().filter(|(field, _)| !deployed.stated.contains(&field.index));
        let prepared = self.prepare(deployed, ranges.map(|(&field, &range)| (field, range)).collect())?;
        let Prepared { shape, timings, scope, .. } = &prepared;
        evidence.facts.check_deployed(evidence.structure, deployed, scope, timings)?;
        let code = Code::new(evidence, self.kernel.function, self.kernel.pooled, scope);
        let setting = self.setting(&prepared, &code, Leaning::Slow, self.budget);
        let itinerary = prepared.itinerary.as_ref().filter(|_| setting.dry_run.is_some());
        let is_choked = setting.dry_run.as_ref().is_some_and(|own| own.is_choked);
        let choked = self.machine.memory.l1(Bytes(0)).filter(|_| is_choked);
        let base = base.filter(|_| itinerary.is_some());
        let dry_run = itinerary.map(|itinerary| (itinerary, base.map(|base| &base.sample)));
        let launches =
            [Launches { shape: *shape, timings, scope, grounds: Grounds::Model, setting: Some(setting), dry_run }];
        let mut result = KernelBound { arguments: prepared.arguments.clone(), ..KernelBound::default() };
        self.kernel.bound_all(&launches, detail, &mut result);
        if let Some(worst) = &mut result.worst {
            worst.count_as_observed(|block| self.kernel.pooled.has_reached(evidence.structure, block));
        }
        result.deployed.push(DeployedBound {
            index,
            scope: scope.clone(),
            arguments: prepared.arguments.clone(),
            filling: prepared.filling,
            is_regular: itinerary.is_some(),
            choking_stride: choked.map(|l1| Bytes(l1.sets * l1.line.0)),
            sample: base.map(|base| (base.record.clone(), base.filling)),
            bound: result.shapes.pop(),
        });
        Ok(result)
    }

    /// The longest regular launch with thread blocks of this size that ran alone.
    fn base(&self, block: [u32; 3]) -> Option<Base> {
        let (evidence, kernel) = (self.kernel.evidence, self.kernel.function);
        let shapes = evidence.profile.shapes_of(kernel).map(|(_, timings)| &timings.launches);
        let timed = shapes.filter(|own| own.timed == own.count && !own.first_only);
        let all = timed.flat_map(|times| times.records.launches.values().map(move |own| (times, own)));
        let alike = all.filter(|(_, own)| own.record.block == block && own.executed.is_regular);
        let (times, Recorded { record, longest, .. }) = alike.max_by_key(|(_, own)| own.longest)?;
        let deployed = Deployed {
            kernel,
            record: record.clone(),
            buffers: times.records.buffers.clone(),
            stated: BTreeSet::new(),
            earlier: times.records.earlier.clone(),
            has_streams: false,
            is_planned: false,
            origin: String::new(),
        };
        let prepared = self.prepare(&deployed, ArgumentRanges::new()).ok()?;
        let code = Code::new(evidence, kernel, self.kernel.pooled, &prepared.scope);
        let (limits, missing) = limits(evidence, &code, &prepared.timings, self.kernel.pooled, |_| 0);
        let itinerary = prepared.itinerary.as_ref().filter(|_| missing.is_empty() && code.obstacles.is_empty())?;
        let model = |leaning| {
            let setting =
                Some(self.setting(&prepared, &code, leaning, REQUESTS)).filter(|own| own.dry_run.is_some())?;
            let solved = setting.solve(Measured::Nothing, &limits, Freedom::Full).ok()?;
            let load = Counted { setting: &setting, solved: &solved, itinerary }.load(leaning);
            Some((load, solved.bound.launch.since(solved.bound.parts.head)))
        };
        let ((load, _), (_, modelled)) = model(Leaning::Fast).zip(model(Leaning::Slow))?;
        let time = longest.since(times.head?);
        let sample = Sample { time, load, shortfall: (time.0 as f64 / modelled.0.max(1) as f64).max(1.0) };
        Some(Base { record: record.clone(), filling: prepared.filling, sample })
    }

    /// With a dry run, if the itinerary has all that goes through the caches and no other stream can disturb them.
    fn setting<'a>(&'a self, prepared: &'a Prepared, code: &'a Code<'a>, leaning: Leaning, budget: u64) -> Setting<'a> {
        let mut setting = Setting::new(self.kernel.evidence, code, self.machine, (prepared.shape, &prepared.timings));
        let is_disturbed = prepared.timings.launches.records.has_streams && prepared.filling.exceeded_l2.is_some();
        let is_whole = !is_disturbed && setting.accesses.are_all_plain(code);
        let itinerary = prepared.itinerary.as_ref().filter(|_| is_whole);
        setting.dry_run = itinerary.map(|itinerary| DryRun::new(&setting, itinerary, leaning, budget));
        setting
    }

    fn prepare(&self, deployed: &Deployed, mut arguments: ArgumentRanges) -> Result<Prepared, BoundError> {
        let (structure, record) = (self.kernel.evidence.structure, &deployed.record);
        let plan = self.plan.as_ref().map_err(|stop| *stop);
        let mut launch = plan.map_or_else(|_| Launch::whole(record), |plan| Launch::new(plan, record));
        for (field, range) in &mut arguments {
            let own = launch.arguments.get(field).unwrap_or(&range.values);
            range.values = Values { min: own.min.min(range.values.min), max: own.max.max(range.values.max) };
            launch.arguments.insert(*field, range.values);
        }
        let filling = self.filling(deployed)?;
        let tally = plan.and_then(|plan| execute(plan, &launch)).map(|execution| execution.tally);
        let executed = Arc::new(Executed::new(structure, deployed.kernel, launch, tally));
        let is_known = arguments.is_empty() && executed.tally.as_ref().is_ok_and(|tally| !tally.depends_on_data);
        let itinerary = plan.ok().filter(|_| is_known).and_then(|plan| Itinerary::new(plan, &executed.launch).ok());
        let chooses_lines =
            |&earlier: &FunctionId| structure.dependence(earlier).chooses_lines(&structure.program, |_| true);
        let before = if deployed.earlier.iter().any(chooses_lines) { Before::Lines } else { Before::Settled };
        let scope = Scope::deployed(&executed, &arguments, before, self.changes(record));
        let mut records = Records::of_one(executed, record.clone(), Cycles(0), SourceId::new(0));
        records.buffers = deployed.buffers.clone();
        records.earlier = deployed.earlier.clone();
        records.has_streams = deployed.has_streams;
        let dimensions = Dimensions::of(record);
        let launches = LaunchTimes {
            head: Some(self.head(dimensions)),
            tail: Some(Cycles(0)),
            waves: filling.waves,
            resident: filling.thread_blocks * dimensions.warps_in_a_block(),
            sms: filling.sms,
            records,
            ..LaunchTimes::default()
        };
        let timings = Timings { launches, ..Timings::default() };
        Ok(Prepared { shape: record.shape(), timings, scope, arguments, filling, itinerary })
    }

    /// The longest head of any kernel, and what the further thread blocks add to it.
    fn head(&self, dimensions: Dimensions) -> Cycles {
        let shapes = self.kernel.evidence.profile.shapes.values();
        let seen = shapes.filter_map(|timings| timings.launches.head).max().unwrap_or_default();
        Cycles(seen.0.saturating_add(self.machine.block_latency.saturating_mul(dimensions.thread_blocks())))
    }

    /// The simulator spreads a grid that leaves slots free evenly over its SMs.
    fn filling(&self, deployed: &Deployed) -> Result<Filling, BoundError> {
        let (evidence, memory) = (self.kernel.evidence, &self.machine.memory);
        let origin = || deployed.origin.clone();
        let needs = evidence.profile.resources.get(&deployed.kernel).filter(|_| !self.machine.is_assumed);
        let needs = *needs.ok_or_else(|| BoundError::NoResources(origin()))?;
        let dimensions = Dimensions::of(&deployed.record);
        let room = self.machine.capacity.thread_blocks(dimensions.warps_in_a_block(), needs);
        if !dimensions.are_possible() || room == 0 {
            return Err(BoundError::Impossible(origin(), needs.registers));
        }
        let blocks = dimensions.thread_blocks();
        let (thread_blocks, sms) = (room.min(blocks.div_ceil(memory.sms)), memory.sms.min(blocks));
        let fits = memory
            .l2_holds(&[deployed.buffers.span, super::regions::statics(&evidence.structure.program, self.machine)]);
        let exceeded_l2 = (!fits).then_some(Bytes(memory.l2_lines * crate::machine::LINE_BYTES));
        Ok(Filling { thread_blocks, sms, waves: blocks.div_ceil(thread_blocks * sms), exceeded_l2 })
    }

    /// What a launch has that no run had.
    fn changes(&self, record: &LaunchRecord) -> Changes {
        let recorded = || self.kernel.pooled.launches.records.launches.values().map(|own| &own.record);
        let is_new = |(index, argument): &(usize, &crate::trace::Argument)| {
            argument.pointers.is_empty() && recorded().all(|own| own.arguments.get(*index) != Some(argument))
        };
        Changes {
            arguments: record.arguments.iter().enumerate().filter(is_new).map(|(index, _)| index).collect(),
            has_other_shape: recorded().all(|own| own.shape() != record.shape()),
        }
    }
}
