//! The part of a report that describes a whole frame.

use super::launches::Writer;
use super::words::{counted, grouped};
use super::{LimitKind, ObservedLimitReport, facts};
use crate::bound::{Basis, Bounds, Evidence, FrameBound, FrameLaunch, FramePart, Frames, Subject};
use crate::cfg::FunctionId;
use crate::profile::Direction;
use crate::units::{Bytes, Cycles, Stream};
use itertools::Itertools;
use schemars::JsonSchema;
use serde::Serialize;
use std::cmp::Reverse;
use std::collections::BTreeMap;

/// The GPU's time for a whole sequence of launches: one run, or the part of one from a launch of a named kernel
/// to the next.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct FrameReport {
    /// The longest recorded frame.
    pub observed_max: Option<Cycles>,
    /// The bound. Null if a kernel of the frame has none.
    pub bound: Option<Cycles>,
    /// Whether the bound had to be raised to a recorded frame, and so promises nothing.
    pub is_raised: bool,
    /// The plain name of the kernel that starts each frame. Null if a frame is a whole run.
    pub starts_with: Option<String>,
    /// The number of frames in distinct runs.
    pub frames: usize,
    /// What the bound consists of, the largest part first.
    pub kernels: Vec<FrameKernel>,
    /// The run that has the costliest frame. Null if the plan has it.
    pub run: Option<String>,
    /// That frame's launches, in the order in which they start.
    pub launches: Vec<FrameLaunchReport>,
    /// Its copies, which the simulator does not time and the bound leaves out.
    pub copies: Vec<CopyReport>,
    /// The limits on launches that only the runs support. Those of its kernels are listed with them.
    pub observed_limits: Vec<ObservedLimitReport>,
    /// What the bound rests on, besides the bounds of its kernels.
    pub assumptions: Vec<String>,
}

/// One kernel's part of a frame's bound.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct FrameKernel {
    /// The mangled name.
    pub name: String,
    /// The name as C++ writes it, without parameter types.
    pub demangled: String,
    /// The launches that the bound counts.
    pub launches: u64,
    /// The most in a recorded frame.
    pub observed_launches: u64,
    /// Where `launches` comes from, unless it is the number that the runs or the plan always make.
    pub basis: Option<Basis>,
    /// The time of those launches.
    pub cycles: Option<Cycles>,
    /// Its share of the frame's bound.
    pub share: Option<f64>,
}

/// One launch of a frame.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct FrameLaunchReport {
    /// Its kernel's mangled name.
    pub kernel: String,
    /// Its size and, where the traces show them, its arguments.
    pub launch: String,
    /// Its stream: 0 is the default one, and others count from 1.
    pub stream: Option<Stream>,
    /// Its recorded time. Null in a plan.
    pub observed: Option<Cycles>,
    /// Its bound.
    pub bound: Option<Cycles>,
}

/// Copies of one size.
#[derive(Clone, Copy, Debug, Serialize, JsonSchema)]
pub struct CopyReport {
    /// Where they go.
    pub direction: Direction,
    /// The size of each.
    pub bytes: Bytes,
    /// How many they are.
    pub count: u64,
}

/// The launches that a command would make.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct PlanReport {
    /// The command.
    pub command: String,
    /// The number of its launches.
    pub launches: usize,
    /// Why it may be incomplete. No check passes while it may.
    pub doubt: Option<String>,
}

impl FrameReport {
    /// The report on some frames, unless there are none or `bounds` leaves out one of their kernels.
    pub fn new(evidence: Evidence<'_>, frames: &Frames, bounds: &Bounds) -> Option<Self> {
        let program = &evidence.structure.program;
        let own = frames.bound(evidence, bounds)?;
        let FrameBound { observed_max, ref parts, costliest: (frame, ref prices), .. } = own;
        let bound = own.bound.map(|bound| bound.max(observed_max.unwrap_or_default()));
        let kernel = |&FramePart { kernel, launches, cycles }: &FramePart| FrameKernel {
            name: program.functions[kernel].name.clone(),
            demangled: program.functions[kernel].plain_name(),
            launches,
            observed_launches: frames.most_seen(kernel),
            basis: frames.limits.get(&kernel).map(|limit| limit.basis),
            cycles,
            share: cycles.zip(bound).map(|(part, all)| (part.0 as f64 / all.0.max(1) as f64 * 1e4).round() / 1e4),
        };
        let launched = bounds.iter().filter_map(|(kernel, bound)| Some((*kernel, bound.as_ref()?)));
        let writers: BTreeMap<_, _> =
            launched.map(|(kernel, bound)| (kernel, Writer::new(program, kernel, bound))).collect();
        let launch = |(own, &bound): (&FrameLaunch, &Option<Cycles>)| FrameLaunchReport {
            kernel: program.functions[own.kernel].name.clone(),
            launch: writers.get(&own.kernel).map_or(String::new(), |writer| writer.in_a_frame(evidence, &own.subject)),
            stream: own.stream,
            observed: if let Subject::Made(made) = &own.subject { Some(made.time) } else { None },
            bound,
        };
        let observed = frames.limits.iter().filter(|(_, limit)| limit.basis == Basis::Observed);
        Some(Self {
            observed_max,
            bound,
            is_raised: bound > own.bound,
            starts_with: frames.starts.first().map(|&kernel| program.functions[kernel].plain_name()),
            frames: frames.recorded.len(),
            kernels: parts
                .iter()
                .map(kernel)
                .sorted_by_key(|own| (own.cycles.is_some(), Reverse(own.cycles)))
                .collect(),
            run: (!own.is_planned).then(|| frame.origin.clone()),
            launches: frame.launches.iter().zip(prices).map(launch).collect(),
            copies: frame
                .copies
                .0
                .iter()
                .map(|(&(direction, bytes), &count)| CopyReport { direction, bytes, count })
                .collect(),
            observed_limits: observed
                .map(|(&kernel, limit)| observed_limit(evidence, frames, kernel, limit.max))
                .collect(),
            assumptions: assumptions(evidence, frames, &own),
        })
    }
}

fn observed_limit(evidence: Evidence<'_>, frames: &Frames, kernel: FunctionId, max: u64) -> ObservedLimitReport {
    let program = &evidence.structure.program;
    ObservedLimitReport {
        kind: LimitKind::Launches,
        function: program.functions[kernel].name.clone(),
        pc: None,
        source: None,
        index: None,
        min: None,
        max: max.into(),
        observed: Some(frames.most_seen(kernel)),
        cycles_per_trip: None,
        description: format!(
            "at most {} of {} in a frame",
            counted(max, "launch"),
            program.functions[kernel].plain_name()
        ),
        fact: facts::on_launches(program, kernel, max),
    }
}

fn assumptions(evidence: Evidence<'_>, frames: &Frames, bound: &FrameBound<'_>) -> Vec<String> {
    let name = |kernel: FunctionId| evidence.structure.program.functions[kernel].plain_name();
    let shapes = || evidence.profile.shapes.values().map(|timings| &timings.launches);
    let has_streams =
        shapes().any(|own| own.overlapped > 0) || !bound.costliest.0.launches.iter().map(|own| own.stream).all_equal();
    let given = evidence
        .deployment
        .launches
        .iter()
        .filter(|own| !own.is_planned)
        .map(|own| name(own.kernel))
        .unique()
        .join(", ");
    let facts = evidence
        .facts
        .launches
        .iter()
        .filter(|(kernel, _)| frames.limits.contains_key(kernel))
        .map(|(_, fact)| &fact.name)
        .unique()
        .join("; ");
    let all = [
        (true, "It is the time for which the GPU runs kernels. The simulator does not time copies, so it leaves those out, and the host's time between launches too.".to_owned()),
        (has_streams, "Launches of different streams are added up, which covers their waits for each other and their interference. Any of them may end as late as the frame.".into()),
        (!given.is_empty(), format!("Each launch of {given} is as large as --launch says. The number of launches, and those of other kernels, are as recorded or planned.")),
        (!frames.limits.is_empty(), "Launches beyond those of the runs have the grids and arguments that their kernel's bound covers.".into()),
        (bound.costliest.0.copies.read_back(), "Whatever results the host reads back, it makes no other launches than these.".into()),
        (!facts.is_empty(), format!("These flow facts are true. {facts}.")),
        (frames.left_out > 0, format!("It leaves out what a run launches before its first frame: up to {}.", counted(frames.left_out, "launch"))),
        (shapes().any(|own| own.head.is_none()), "Some traces have no gpu_sim_cycle, so the latency of their launches is left out.".into()),
        (bound.bound.is_some() && bound.bound < bound.observed_max, format!("A frame took longer than the {} cycles that its launches add up to. The bound was raised to it, and promises nothing.", grouped(bound.bound.unwrap_or_default().0))),
    ];
    all.into_iter().filter_map(|(applies, text)| applies.then_some(text)).collect()
}
