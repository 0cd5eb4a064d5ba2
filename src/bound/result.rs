//! A kernel's bound, and what it consists of.

use super::{ArgumentRanges, DataCost, DeployedBound, Limit, ObservedLimit, Scope};
use crate::analysis::{IpointId, LoopId};
use crate::cfg::{BlockId, FunctionId, InstructionId};
use crate::execute::Launch;
use crate::ilp::{Model, Overflow};
use crate::profile::Timings;
use crate::trace::Shape;
use crate::units::Cycles;
use serde::Serialize;
use std::collections::BTreeMap;

/// Why a kernel has no finite bound.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Obstacle {
    /// A loop was never entered, and has neither proof nor fact.
    NoLimit(LoopId),
    /// A fact lets an argument that ends a loop go beyond the runs, and no limit follows from it.
    BeyondRuns(LoopId),
    /// A loop has no way out.
    Endless(LoopId),
    /// A function can call itself.
    Recursion(FunctionId),
    /// The call that ends this ipoint goes through a pointer.
    IndirectCall(IpointId),
    /// The call that ends this ipoint never ran, and the input does not hold its callee.
    UnknownCallee(IpointId),
    /// The model does not know an instruction, and no measurement can stand for it.
    UnknownInstruction(InstructionId),
    /// The traces list only first instructions, and give no launch time.
    EndUnseen,
    /// The traces do not show where one launch ends and the next begins.
    AmbiguousLaunches,
    /// A check is asked for while runs are pending.
    PendingRuns,
    /// The bound does not fit in 64 bits.
    Overflow,
}

/// The parts of a launch bound. They add up to it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, serde::Deserialize, schemars::JsonSchema)]
pub struct Parts {
    /// From the launch to its first issue.
    pub head: Cycles,
    /// From the first issue to the start of the last warp, earlier waves of thread blocks included.
    pub release: Cycles,
    /// The last warp's time in blocks that some run reached.
    pub warp_path: Cycles,
    /// Its time in blocks that no run reached.
    pub unobserved: Cycles,
    /// What is added to it for times and counts above those seen.
    pub allowance: Cycles,
    /// From the last issue to the launch's end.
    pub tail: Cycles,
}

/// One block on the worst path.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct BlockCost {
    /// The block.
    pub block: BlockId,
    /// How often the warp runs it. That is 0 if it only waits for others that do.
    pub count: u64,
    /// The time of all those executions, and of its waits for other warps that run it.
    pub cycles: Cycles,
    /// Whether most of that is such waits, beyond any that were measured.
    pub crowded: bool,
}

/// What a bound is made from, the surest first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, schemars::JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Grounds {
    /// The recorded time, which no input changes.
    Exact,
    /// The recorded time, which no input changes, and an allowance for what earlier calls leave in
    /// the caches.
    Regular,
    /// The recorded time, its allowance, and the most that the blocks can cost in which data has a say.
    PartlyRegular,
    /// A smaller recorded launch in proportion, and what the model gives for all that does not carry over.
    Extrapolated,
    /// The costliest path through blocks that are each priced.
    Model,
}

/// The bound of one launch shape.
#[derive(Clone, Debug)]
pub struct Bound {
    /// The shape.
    pub shape: Shape,
    /// What it is made from.
    pub grounds: Grounds,
    /// The bound of one warp.
    pub warp: Cycles,
    /// The bound of a launch.
    pub launch: Cycles,
    /// For a launch that no run made, how much of that comes from measurements.
    pub measured: Cycles,
    /// What the launch bound consists of.
    pub parts: Parts,
    /// The blocks of the worst path, ascending.
    pub blocks: Vec<BlockCost>,
    /// The CFG edges of the worst path.
    pub edges: Vec<(BlockId, BlockId)>,
    /// The branches at which the worst path splits the warp.
    pub splits: Vec<BlockId>,
    /// How much lower `warp` would be if no warp ever split.
    pub divergence: Option<Cycles>,
    /// How much of that comes from loops that each group of lanes repeats.
    pub regrouping: Option<Cycles>,
    /// How often a warp's time counts in the launch's.
    pub waves: f64,
    /// What data can add to the launch, by cause and place.
    pub data_costs: Vec<DataCost>,
}

impl Bound {
    /// A warp's bound, with nothing around it and nothing known of it.
    pub(super) fn of_a_warp(shape: Shape, warp: Cycles) -> Self {
        Self {
            shape,
            grounds: Grounds::Model,
            warp,
            launch: warp,
            measured: Cycles(0),
            parts: Parts::default(),
            blocks: Vec::new(),
            edges: Vec::new(),
            splits: Vec::new(),
            divergence: None,
            regrouping: None,
            waves: 1.0,
            data_costs: Vec::new(),
        }
    }

    /// Gives a launch another time from its first issue on. Its warp and their model keep within that.
    pub(super) fn retime(&mut self, model: &mut WarpModel, time: Cycles) -> Result<(), Overflow> {
        let issuing = time.since(self.parts.tail);
        if issuing < self.warp {
            let share = issuing.0 as f64 / self.warp.0 as f64;
            self.blocks.iter_mut().for_each(|cost| cost.cycles.0 = (cost.cycles.0 as f64 * share) as u64);
            model.scale_to(issuing)?;
            self.warp = issuing;
            self.parts = Parts { warp_path: issuing, unobserved: Cycles(0), allowance: Cycles(0), ..self.parts };
        }
        self.waves = (issuing.0 as f64 / self.warp.0.max(1) as f64).min(self.waves.max(1.0));
        self.parts.release = issuing.since(self.warp);
        self.launch = Cycles(self.parts.head.0.checked_add(issuing.0 + self.parts.tail.0).ok_or(Overflow)?);
        Ok(())
    }

    /// Moves the blocks that the runs of other launches reached out of the unobserved part.
    pub(super) fn count_as_observed(&mut self, has_reached: impl Fn(BlockId) -> bool) {
        let path = Cycles(self.parts.warp_path.0 + self.parts.unobserved.0);
        let unobserved = self.blocks.iter().filter(|cost| !has_reached(cost.block)).map(|cost| cost.cycles.0);
        self.parts.unobserved = Cycles(unobserved.fold(0, u64::saturating_add)).min(path);
        self.parts.warp_path = path.since(self.parts.unobserved);
    }
}

/// A run that took longer than a model says it can.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Fault {
    /// Its launch shape.
    pub shape: Shape,
    /// The time of its launch or, if that is within the model, of its slowest warp.
    pub observed: Cycles,
    /// What the model gives for that.
    pub modelled: Cycles,
    /// Whether no other model covers the run, so that the bound had to be raised.
    pub is_raised: bool,
    /// Whether it is an input that a search found.
    pub is_witness: bool,
}

/// A bound on one warp, and the model that gave it.
#[derive(Clone, Debug)]
pub struct WarpModel {
    /// The bound.
    pub bound: Cycles,
    /// Whether that is the model's optimum, and not just proven to be no lower.
    pub exact: bool,
    /// The model.
    pub model: Model,
}

impl WarpModel {
    /// Adds a time that every warp takes.
    pub(super) fn add(&mut self, time: Cycles) -> Result<(), Overflow> {
        self.bound.0 = self.bound.0.checked_add(time.0).ok_or(Overflow)?;
        if let Some(start) = self.model.routines.last().map(|routine| routine.entry) {
            self.model.arcs[start].cost += time.wide();
        }
        Ok(())
    }

    /// Lowers all costs in proportion, so that the optimum is `bound`.
    fn scale_to(&mut self, bound: Cycles) -> Result<(), Overflow> {
        for arc in &mut self.model.arcs {
            arc.cost = arc.cost.saturating_mul(bound.wide()) / self.bound.wide().max(1);
        }
        let solution = self.model.solve()?;
        (self.bound, self.exact) = (solution.bound, solution.exact);
        self.add(bound.since(solution.bound))
    }
}

/// The figures of one launch shape.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ShapeBound {
    /// The shape.
    pub shape: Shape,
    /// What it is made from.
    pub grounds: Grounds,
    /// The bound of one warp.
    pub warp: Cycles,
    /// The bound of a launch.
    pub launch: Cycles,
    /// The bound of the time from a launch's first issue to its last.
    pub issuing: Cycles,
    /// For a launch that no run made, how much of its bound comes from measurements.
    pub measured: Cycles,
}

/// All that is known of one launched kernel.
#[derive(Clone, Debug, Default)]
pub struct KernelBound {
    /// The measurements of all its launches.
    pub pooled: Timings,
    /// What prevents a bound. Empty exactly if there is a `worst`.
    pub obstacles: Vec<Obstacle>,
    /// The arguments that are covered over a range.
    pub arguments: ArgumentRanges,
    /// The launches that are covered, by shape. The classic method does not know them.
    pub scopes: BTreeMap<Shape, Scope>,
    /// The bound of each shape.
    pub shapes: Vec<ShapeBound>,
    /// Bounds of single recorded launches, where they may be lower than their shape's.
    pub by_launch: BTreeMap<Launch, Cycles>,
    /// The launches that no run made.
    pub deployed: Vec<DeployedBound>,
    /// The limits of its loops, for the worst shape.
    pub limits: Vec<(LoopId, Limit)>,
    /// The highest in any shape of each limit that only the runs support.
    pub observed_limits: Vec<ObservedLimit>,
    /// The runs that show a model to be wrong.
    pub faults: Vec<Fault>,
    /// Whether some access can reach a buffer of unknown size.
    pub has_unknown_sizes: bool,
    /// Whether some shape's model takes times from the runs.
    pub is_measured: bool,
    /// What 1,000 such runs would reach. It promises nothing.
    pub like_runs: Cycles,
    /// The shape with the highest launch bound.
    pub worst: Option<Bound>,
    /// The highest warp bound of any shape. A launch with more waves can be worse with shorter warps.
    pub warp: Option<WarpModel>,
}

impl KernelBound {
    /// Records one shape's bound, and says whether it is the worst so far.
    pub(super) fn add(&mut self, bound: Bound) -> bool {
        let issuing = bound.launch.since(bound.parts.head).since(bound.parts.tail);
        self.shapes.push(ShapeBound {
            shape: bound.shape,
            grounds: bound.grounds,
            warp: bound.warp,
            launch: bound.launch,
            issuing,
            measured: bound.measured,
        });
        let is_worst = self.worst.as_ref().is_none_or(|worst| bound.launch > worst.launch);
        if is_worst {
            self.worst = Some(bound);
        }
        is_worst
    }

    /// Takes in what has been found of a deployed launch.
    pub(super) fn absorb(&mut self, mut other: Self) {
        self.deployed.append(&mut other.deployed);
        self.has_unknown_sizes |= other.has_unknown_sizes;
        self.observed_limits.append(&mut other.observed_limits);
        self.observed_limits = ObservedLimit::highest(std::mem::take(&mut self.observed_limits));
        if other.warp.as_ref().map(|own| own.bound) > self.warp.as_ref().map(|own| own.bound) {
            self.warp = other.warp;
        }
        if other.worst.as_ref().map(|own| own.launch) > self.worst.as_ref().map(|own| own.launch) {
            (self.worst, self.limits) = (other.worst, other.limits);
        }
        other.obstacles.retain(|obstacle| !self.obstacles.contains(obstacle));
        self.obstacles.append(&mut other.obstacles);
        if !self.obstacles.is_empty() {
            self.drop_bounds();
        }
    }

    /// The bounds of all its shapes and deployed launches.
    pub fn all_shapes(&self) -> impl Iterator<Item = &ShapeBound> {
        self.shapes.iter().chain(self.deployed.iter().flat_map(|own| &own.bound))
    }

    /// What is covered of all those.
    pub fn all_scopes(&self) -> impl Iterator<Item = &Scope> {
        self.scopes.values().chain(self.deployed.iter().map(|own| &own.scope))
    }

    /// Raises the bound to the time of an input that it should have covered, and notes that as a fault.
    pub fn admit_witness(&mut self, shape: Shape, time: Cycles) {
        self.by_launch.values_mut().for_each(|bound| *bound = time.max(*bound));
        let Some(own) = self.shapes.iter_mut().find(|own| own.shape == shape && own.launch < time) else { return };
        self.faults.push(Fault { shape, observed: time, modelled: own.launch, is_raised: true, is_witness: true });
        (own.issuing.0, own.launch) = (own.issuing.0 + time.since(own.launch).0, time);
        if let Some(worst) = self.worst.as_mut().filter(|worst| worst.launch < time) {
            // Nothing shows which warp was slow, so the time counts as the wait for the last.
            worst.parts.release.0 += time.since(worst.launch).0;
            worst.launch = time;
        }
    }

    /// The least sure grounds of any shape.
    pub fn grounds(&self) -> Option<Grounds> {
        self.all_shapes().map(|own| own.grounds).max()
    }

    /// Whether the arguments of its launches keep every warp from a block that no run reached.
    pub fn rules_out(&self, block: BlockId) -> bool {
        let rules_out = |scope: &Scope| {
            scope.is_regular || scope.tally.as_ref().is_some_and(|tally| !tally.blocks.contains_key(&block))
        };
        self.all_scopes().next().is_some() && self.all_scopes().all(rules_out)
    }

    /// Takes the bound back.
    pub fn withdraw(&mut self, obstacle: Obstacle) {
        self.obstacles.push(obstacle);
        self.drop_bounds();
    }

    fn drop_bounds(&mut self) {
        (self.shapes, self.worst, self.warp) = (Vec::new(), None, None);
        self.deployed.iter_mut().for_each(|own| own.bound = None);
    }
}
