//! The GPU's time for a whole sequence of launches.
//!
//! Launches in one stream run one after another, so their bounds add up. The sum covers several streams too.
//! While one launch waits for SMs, another is running. And while two run together, each is delayed only by the
//! other's demand on what they share, which that one's own bound holds. Any launch of such a frame may end as
//! late as the frame does.

use super::allowance::whole_allowance;
use super::{Basis, Bounds, Evidence, FactError, Facts, Grounds, KernelBound, Method};
use crate::cfg::FunctionId;
use crate::profile::{Copies, Direction, Made, Profile, Sequence, Spread, Turn};
use crate::units::{Cycles, Stream};
use itertools::Itertools;
use std::collections::{BTreeMap, BTreeSet};

/// What messages call a plan.
const PLAN: &str = "the plan";

/// One launch of a frame.
#[derive(Clone, Debug)]
pub struct FrameLaunch {
    /// Its kernel.
    pub kernel: FunctionId,
    /// Its stream, if that is known.
    pub stream: Option<Stream>,
    /// Which launch it is.
    pub subject: Subject,
}

/// Where the bound of a frame's launch is found.
#[derive(Clone, Debug)]
pub enum Subject {
    /// A run made it.
    Made(Made),
    /// A plan has it, at this place of the [`Deployment`](super::Deployment).
    Planned(usize),
}

/// One frame of a run or of a plan.
#[derive(Clone, Debug)]
pub struct Frame {
    /// The name of that run.
    pub origin: String,
    /// Its launches, in the order in which they start.
    pub launches: Vec<FrameLaunch>,
    /// Its copies.
    pub copies: Copies,
    /// The kernels that it launches again after the host has read something back.
    repeated: BTreeSet<FunctionId>,
}

/// A limit on how often a frame launches a kernel, where that is not the same in every frame.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct LaunchLimit {
    /// The limit.
    pub max: u64,
    /// A fact, or the runs and their allowance.
    pub basis: Basis,
}

/// The frames of the runs and of a plan.
#[derive(Debug, Default)]
pub struct Frames {
    /// The kernels that start a frame. Without any, a frame is a whole run.
    pub starts: Vec<FunctionId>,
    /// Those of distinct runs.
    pub recorded: Vec<Frame>,
    /// Those of a plan.
    pub planned: Vec<Frame>,
    /// The most launches of one run that come before its first frame.
    pub left_out: usize,
    /// The limit of each kernel that needs one.
    pub limits: BTreeMap<FunctionId, LaunchLimit>,
}

/// One kernel's part of a frame's bound.
#[derive(Clone, Copy, Debug)]
pub struct FramePart {
    /// The kernel.
    pub kernel: FunctionId,
    /// The launches that are counted.
    pub launches: u64,
    /// Their time, unless the kernel has no bound.
    pub cycles: Option<Cycles>,
}

/// The bound of a frame.
#[derive(Clone, Debug)]
pub struct FrameBound<'a> {
    /// The longest recorded frame.
    pub observed_max: Option<Cycles>,
    /// The sum of the parts, if each has a time.
    pub bound: Option<Cycles>,
    /// The part of each kernel.
    pub parts: Vec<FramePart>,
    /// The frame whose own launches cost most, with the bound of each.
    pub costliest: (&'a Frame, Vec<Option<Cycles>>),
    /// Whether that is a plan's.
    pub is_planned: bool,
}

impl Frame {
    /// The time for which a run's GPU was busy with it.
    pub fn observed(&self) -> Cycles {
        let busy = self.launches.iter().map(|own| if let Subject::Made(made) = &own.subject { made.busy.0 } else { 0 });
        Cycles(busy.fold(0, u64::saturating_add))
    }

    /// How often it launches a kernel.
    pub fn count(&self, kernel: FunctionId) -> u64 {
        self.launches.iter().filter(|own| own.kernel == kernel).count() as u64
    }

    /// The frames of a sequence. What is read back just before a frame starts is the result of the one before.
    pub fn split<T>(
        origin: &str,
        sequence: &Sequence<T>,
        starts: &[FunctionId],
        subject: fn(&T) -> Subject,
    ) -> Vec<Self> {
        let mut frames: Vec<Self> = Vec::new();
        let mut before_read_back = BTreeSet::new();
        let mut read_up_to = 0;
        for Turn { kernel, stream, copies, launch } in &sequence.turns {
            let mut copies = copies.clone();
            if starts.contains(kernel) || (starts.is_empty() && frames.is_empty()) {
                if let Some(previous) = frames.last_mut() {
                    let (results, inputs) = copies.0.into_iter().partition(|((way, _), _)| *way == Direction::ToHost);
                    previous.copies.add(&Copies(results));
                    copies = Copies(inputs);
                }
                let (launches, repeated) = (Vec::new(), BTreeSet::new());
                frames.push(Self { origin: origin.into(), launches, copies: Copies::default(), repeated });
                (before_read_back, read_up_to) = (BTreeSet::new(), 0);
            }
            let Some(frame) = frames.last_mut() else { continue };
            if copies.read_back() {
                before_read_back.extend(frame.launches[read_up_to..].iter().map(|own| own.kernel));
                read_up_to = frame.launches.len();
            }
            frame.repeated.extend(before_read_back.get(kernel));
            frame.copies.add(&copies);
            frame.launches.push(FrameLaunch { kernel: *kernel, stream: *stream, subject: subject(launch) });
        }
        frames.last_mut().into_iter().for_each(|frame| frame.copies.add(&sequence.last_copies));
        frames
    }

    /// The frames of a profile's distinct runs.
    pub fn all_of(profile: &Profile, starts: &[FunctionId]) -> Vec<Self> {
        let distinct = profile.runs.values().unique_by(|run| run.fingerprint);
        distinct
            .flat_map(|run| Self::split(&run.name, &run.sequence, starts, |made| Subject::Made(made.clone())))
            .collect()
    }
}

impl Frames {
    /// Fails if a frame has more launches than a fact allows.
    pub fn new(
        profile: &Profile,
        plan: Option<&Sequence<usize>>,
        starts: Vec<FunctionId>,
        facts: &Facts,
        method: Method,
    ) -> Result<Self, FactError> {
        let planned = plan.iter().flat_map(|plan| Frame::split(PLAN, plan, &starts, |&index| Subject::Planned(index)));
        let before_first = profile
            .runs
            .values()
            .filter(|_| !starts.is_empty())
            .map(|run| run.sequence.turns.iter().take_while(|turn| !starts.contains(&turn.kernel)).count());
        let mut frames = Self {
            recorded: Frame::all_of(profile, &starts),
            planned: planned.collect(),
            left_out: before_first.max().unwrap_or(0),
            limits: BTreeMap::new(),
            starts,
        };
        if method == Method::Default {
            frames.limits = frames.observed_limits();
            frames.apply(facts)?;
        }
        Ok(frames)
    }

    /// Data decides how often a kernel is launched if frames differ in that. It can also if the host reads
    /// something back between two launches of it, although all runs agree: they may have had the same input.
    fn observed_limits(&self) -> BTreeMap<FunctionId, LaunchLimit> {
        let limit = |kernel: FunctionId| {
            let counts = Spread::of(self.recorded.iter().map(|frame| frame.count(kernel)));
            let is_input =
                counts.deviation() > 0.0 || self.recorded.iter().any(|frame| frame.repeated.contains(&kernel));
            let max = counts.max.saturating_add(whole_allowance(&counts));
            is_input.then_some((kernel, LaunchLimit { max, basis: Basis::Observed }))
        };
        kernels_of(&self.recorded).into_iter().filter_map(limit).collect()
    }

    fn apply(&mut self, facts: &Facts) -> Result<(), FactError> {
        for (&kernel, fact) in &facts.launches {
            if let Some(frame) = self.recorded.iter().chain(&self.planned).find(|frame| frame.count(kernel) > fact.max)
            {
                let seen = format!("a frame launches it {} times", frame.count(kernel));
                return Err(FactError::Contradicted { fact: fact.name.clone(), run: frame.origin.clone(), seen });
            }
            self.limits.insert(kernel, LaunchLimit { max: fact.max, basis: Basis::Fact });
        }
        Ok(())
    }

    /// The most launches of a kernel in a recorded frame.
    pub fn most_seen(&self, kernel: FunctionId) -> u64 {
        self.recorded.iter().map(|frame| frame.count(kernel)).max().unwrap_or(0)
    }

    /// The kernels of which a fact allows a frame more launches than any run made.
    pub fn more_frequent(&self) -> BTreeSet<FunctionId> {
        let stated = self.limits.iter().filter(|(_, limit)| limit.basis == Basis::Fact);
        stated.filter(|&(&kernel, limit)| limit.max > self.most_seen(kernel)).map(|(&kernel, _)| kernel).collect()
    }

    /// The greater of the bounds of the recorded and of the planned frames, unless `bounds` leaves out one of
    /// their kernels.
    pub fn bound(&self, evidence: Evidence<'_>, bounds: &Bounds) -> Option<FrameBound<'_>> {
        let of_kernel: BTreeMap<_, _> = bounds.iter().map(|(kernel, bound)| (*kernel, bound.as_ref())).collect();
        let launched = kernels_of(self.recorded.iter().chain(&self.planned));
        if !launched.iter().chain(self.limits.keys()).all(|kernel| of_kernel.contains_key(kernel)) {
            return None;
        }
        let prices = Prices::new(evidence, of_kernel);
        let groups = [(&self.recorded, false), (&self.planned, true)];
        let each = groups.into_iter().filter_map(|(frames, is_planned)| self.bound_of(frames, is_planned, &prices));
        each.max_by_key(|own| (own.bound.is_none(), own.bound))
    }

    /// Each kernel counts with its costliest frame or, if it has a limit, so often with its costliest launch.
    fn bound_of<'a>(&self, frames: &'a [Frame], is_planned: bool, prices: &Prices<'_>) -> Option<FrameBound<'a>> {
        let part = |kernel: FunctionId| {
            let most = frames.iter().map(|frame| frame.count(kernel)).max().unwrap_or(0);
            let Some(limit) = self.limits.get(&kernel) else {
                let in_frames = frames.iter().map(|frame| {
                    sum(frame.launches.iter().filter(|own| own.kernel == kernel).map(|own| prices.of(own)))
                });
                return FramePart {
                    kernel,
                    launches: most,
                    cycles: in_frames.max_by_key(|own| (own.is_none(), *own)).flatten(),
                };
            };
            let launches = limit.max.max(most);
            let cycles = prices.worst(kernel).and_then(|worst| worst.0.checked_mul(launches)).map(Cycles);
            FramePart { kernel, launches, cycles }
        };
        let kernels = kernels_of(frames).into_iter().chain(self.limits.keys().copied()).sorted().dedup();
        let parts = kernels.map(part).filter(|part| part.launches > 0).collect_vec();
        let priced =
            frames.iter().rev().map(|frame| (frame, frame.launches.iter().map(|own| prices.of(own)).collect_vec()));
        Some(FrameBound {
            observed_max: self.recorded.iter().map(Frame::observed).max(),
            bound: sum(parts.iter().map(|part| part.cycles)),
            parts,
            costliest: priced.max_by_key(|(frame, prices)| (sum(prices.iter().copied()), frame.observed()))?,
            is_planned,
        })
    }
}

fn kernels_of<'a>(frames: impl IntoIterator<Item = &'a Frame>) -> BTreeSet<FunctionId> {
    frames.into_iter().flat_map(|frame| &frame.launches).map(|own| own.kernel).collect()
}

fn sum(mut times: impl Iterator<Item = Option<Cycles>>) -> Option<Cycles> {
    times.try_fold(0_u64, |sum, time| sum.checked_add(time?.0)).map(Cycles)
}

/// The bound of each launch of a frame.
struct Prices<'a> {
    evidence: Evidence<'a>,
    of_kernel: BTreeMap<FunctionId, Option<&'a KernelBound>>,
    of_deployed: BTreeMap<usize, Cycles>,
    /// The highest of each kernel's launches that `--launch` gives. Any of its launches may be such a one.
    of_given: BTreeMap<FunctionId, Cycles>,
}

impl<'a> Prices<'a> {
    fn new(evidence: Evidence<'a>, of_kernel: BTreeMap<FunctionId, Option<&'a KernelBound>>) -> Self {
        let deployed = of_kernel.values().flatten().flat_map(|bound| &bound.deployed);
        let of_deployed: BTreeMap<_, _> = deployed.filter_map(|own| Some((own.index, own.bound?.launch))).collect();
        let launches = of_deployed.iter().map(|(&index, &bound)| (&evidence.deployment.launches[index], bound));
        let given = launches.filter(|(own, _)| !own.is_planned).map(|(own, bound)| (own.kernel, bound));
        let of_given = given.into_grouping_map().max().into_iter().collect();
        Self { evidence, of_kernel, of_deployed, of_given }
    }

    fn worst(&self, kernel: FunctionId) -> Option<Cycles> {
        Some((*self.of_kernel.get(&kernel)?)?.worst.as_ref()?.launch)
    }

    fn of(&self, launch: &FrameLaunch) -> Option<Cycles> {
        let own = match &launch.subject {
            Subject::Planned(index) => *self.of_deployed.get(index)?,
            Subject::Made(made) => self.of_made(launch.kernel, made)?,
        };
        Some(own.max(self.of_given.get(&launch.kernel).copied().unwrap_or_default()))
    }

    fn of_made(&self, kernel: FunctionId, made: &Made) -> Option<Cycles> {
        let bound = (*self.of_kernel.get(&kernel)?)?;
        let shape = bound.shapes.iter().find(|own| own.shape == made.shape)?;
        if shape.grounds == Grounds::Exact {
            // Every input gives this launch its recorded time. The shape's bound is higher only by a witness.
            let longest = self.evidence.profile.shapes.get(&(kernel, made.shape))?.launch_max();
            return Some(Cycles(made.time.0 + shape.launch.since(longest).0));
        }
        let alone = made.executed.as_ref().and_then(|own| bound.by_launch.get(&own.launch));
        Some(alone.map_or(shape.launch, |&alone| alone.min(shape.launch)))
    }
}
