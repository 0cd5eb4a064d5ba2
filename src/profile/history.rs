//! The launches of a run with their arguments, and what came before each.
//!
//! The simulator is deterministic, so a regular launch takes the same time whenever it finds the GPU
//! in the same state. That state is left by the calls before it, and by the data of any earlier
//! launch that is not regular.

use super::heap::{Buffers, Heap};
use super::{Copies, Extreme, SourceId};
use crate::cfg::FunctionId;
use crate::execute::{Executed, Executor, Field, Launch, WarpPaths};
use crate::trace::{HostCall, LaunchRecord, Problem, Shape};
use crate::units::{Bytes, Cycles, Stream};
use itertools::Itertools;
use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::hash::Hash;
use std::sync::Arc;
use xxhash_rust::xxh3::Xxh3;

/// What the calls before a launch leave open.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Before {
    /// Nothing.
    #[default]
    Settled,
    /// When they end, and in what order they use memory, by data or by another stream.
    Timing,
    /// Which lines are in the caches, by data.
    Lines,
}

/// Launches of one kernel that differ in nothing that can change their time.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Recorded {
    /// What they can do.
    pub executed: Arc<Executed>,
    /// One of them.
    pub record: Arc<LaunchRecord>,
    /// The arguments in which others differ from that one, by index.
    pub differing: BTreeSet<usize>,
    /// How many they are.
    pub count: u64,
    /// In how many runs.
    pub runs: u64,
    /// The longest.
    pub longest: Cycles,
}

/// The extremes of one argument, each with the trace that shows it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ArgumentExtremes {
    /// Its bits, the least and the greatest in two's complement.
    pub signed: (Extreme<Reverse<i64>, SourceId>, Extreme<i64, SourceId>),
    /// The same without sign.
    pub unsigned: (Extreme<Reverse<u64>, SourceId>, Extreme<u64, SourceId>),
    /// The size of the buffer that it points into, or 0.
    pub buffer: Extreme<Bytes, SourceId>,
}

impl ArgumentExtremes {
    fn of(record: &LaunchRecord, index: usize, origin: SourceId) -> Option<Self> {
        let argument = &record.arguments[index];
        let bytes = Some(argument.bytes.len() as u64).filter(|bytes| (1..=8).contains(bytes))?;
        let signed = Field { index, offset: Bytes(0), bytes: Bytes(bytes) }.value_in(record)?;
        let unsigned = signed as u64 & u64::MAX >> (64 - 8 * bytes);
        let buffer = argument.pointers.first().map_or(Bytes(0), |pointer| pointer.buffer.bytes);
        Some(Self {
            signed: (Extreme { value: Reverse(signed), origin }, Extreme { value: signed, origin }),
            unsigned: (Extreme { value: Reverse(unsigned), origin }, Extreme { value: unsigned, origin }),
            buffer: Extreme { value: buffer, origin },
        })
    }

    fn merge(&mut self, other: &Self) {
        self.signed.0.merge(other.signed.0);
        self.signed.1.merge(other.signed.1);
        self.unsigned.0.merge(other.unsigned.0);
        self.unsigned.1.merge(other.unsigned.1);
        self.buffer.merge(other.buffer);
    }
}

/// What is known of the arguments and the surroundings of some launches.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Records {
    /// The launches whose arguments are known.
    pub launches: BTreeMap<Launch, Recorded>,
    /// By index, the extremes of the arguments that are one number, whether or not they can change the time.
    pub extremes: BTreeMap<usize, ArgumentExtremes>,
    /// The memory that they find.
    pub buffers: Buffers,
    /// How many launches have no arguments.
    pub missing: u64,
    /// The most that can differ in the state in which one of them finds the GPU.
    pub before: Before,
    /// Whether their process gives work to several streams.
    pub has_streams: bool,
    /// The kernels that were launched before one of them.
    pub earlier: BTreeSet<FunctionId>,
    /// For up to two runs that differ in it, a hash of all calls before these launches.
    pub histories: BTreeSet<u64>,
    /// The same for the run that is being read.
    history: u64,
}

impl Records {
    /// Those of one launch that took `time`.
    pub(super) fn of(launch: Option<&Prepared>, time: Cycles, source: SourceId) -> Self {
        let Some(Prepared { executed, record, buffers, history, before, earlier, has_streams, .. }) = launch.cloned()
        else {
            return Self { missing: 1, ..Self::default() };
        };
        Self { buffers, before, earlier, has_streams, history, ..Self::of_one(executed, record, time, source) }
    }

    /// The same, with nothing known of its surroundings.
    pub fn of_one(executed: Arc<Executed>, record: Arc<LaunchRecord>, time: Cycles, source: SourceId) -> Self {
        let extremes = (0..record.arguments.len())
            .filter_map(|index| Some((index, ArgumentExtremes::of(&record, index, source)?)))
            .collect();
        let launch = executed.launch.clone();
        let recorded = Recorded { executed, record, differing: BTreeSet::new(), count: 1, runs: 0, longest: time };
        Self { launches: [(launch, recorded)].into(), extremes, ..Self::default() }
    }

    /// Counts everything so far as one run.
    pub(super) fn seal(&mut self) {
        self.launches.values_mut().for_each(|recorded| recorded.runs = 1);
        self.histories.insert(std::mem::take(&mut self.history));
    }

    pub(super) fn merge(&mut self, other: &Self) {
        for (launch, more) in &other.launches {
            let Some(own) = self.launches.get_mut(launch) else {
                self.launches.insert(launch.clone(), more.clone());
                continue;
            };
            let pairs = own.record.arguments.iter().zip(&more.record.arguments);
            own.differing.extend(pairs.positions(|(own, other)| own != other).chain(more.differing.iter().copied()));
            own.count += more.count;
            own.runs += more.runs;
            own.longest = own.longest.max(more.longest);
        }
        for (&index, more) in &other.extremes {
            self.extremes.entry(index).and_modify(|own| own.merge(more)).or_insert(*more);
        }
        self.buffers.merge(&other.buffers);
        self.missing += other.missing;
        self.has_streams |= other.has_streams;
        self.earlier.extend(&other.earlier);
        self.before = self.before.max(other.before);
        self.history = self.history.wrapping_add(other.history);
        self.histories = self.histories.union(&other.histories).copied().take(2).collect();
    }
}

/// A launch that the simulator has been given.
#[derive(Clone)]
pub struct Prepared {
    pub executed: Arc<Executed>,
    pub record: Arc<LaunchRecord>,
    /// The copies since the launch before it.
    pub copies: Copies,
    has_streams: bool,
    buffers: Buffers,
    history: u64,
    before: Before,
    earlier: BTreeSet<FunctionId>,
    pub paths: Option<Arc<WarpPaths>>,
}

/// Goes through a trace's host calls in step with its launches.
#[derive(Default)]
pub struct History {
    calls: VecDeque<HostCall>,
    /// All that the current process has asked for so far.
    hasher: Xxh3,
    heap: Heap,
    before: Before,
    launched: BTreeSet<FunctionId>,
    has_streams: bool,
    /// Why the trace has no calls, if it says.
    pub unrecorded: Option<String>,
}

impl History {
    pub fn add(&mut self, call: &HostCall) {
        match call {
            HostCall::Unrecorded(reason) => self.unrecorded = Some(reason.clone()),
            call => self.calls.push_back(call.clone()),
        }
    }

    /// The record of the launch that the simulator is given next, if the trace has calls.
    pub fn next_launch(
        &mut self,
        executor: &Executor<'_>,
        kernel: &str,
        shape: Shape,
    ) -> Result<Option<Prepared>, Problem> {
        let mut copies = Copies::default();
        while let Some(call) = self.calls.pop_front() {
            match call {
                HostCall::Start => {
                    (self.hasher, self.heap) = (Xxh3::new(), Heap::default());
                    self.has_streams = uses_several_streams(&self.calls);
                    self.before = if self.has_streams { Before::Timing } else { Before::Settled };
                }
                HostCall::Launch(record) => {
                    let function = executor.structure.program.functions.position(|function| function.name == kernel);
                    let is_this = record.kernel == kernel && shape == record.shape();
                    let function = function
                        .filter(|_| is_this)
                        .ok_or_else(|| Problem::OtherKernel(record.kernel.clone(), kernel.into()))?;
                    let (executed, paths) = executor.executed(function, &record);
                    (kernel, &executed.launch, record.shared).hash(&mut self.hasher);
                    let (before, earlier) = (self.before, self.launched.clone());
                    self.launched.insert(function);
                    self.before = before.max(match (executed.is_regular, executed.chooses_lines) {
                        (true, _) => Before::Settled,
                        (false, false) => Before::Timing,
                        (false, true) => Before::Lines,
                    });
                    return Ok(Some(Prepared {
                        executed,
                        buffers: self.heap.buffers_of(&record),
                        record: Arc::new(record),
                        copies,
                        has_streams: self.has_streams,
                        history: self.hasher.digest(),
                        before,
                        earlier,
                        paths,
                    }));
                }
                call => {
                    self.heap.note(&call);
                    copies.note(&call);
                    call.hash(&mut self.hasher);
                }
            }
        }
        Ok(None)
    }

    /// The copies that the current process makes after its last launch.
    pub fn last_copies(&self) -> Copies {
        let mut copies = Copies::default();
        let own = self.calls.iter().take_while(|call| !matches!(call, HostCall::Start | HostCall::Launch(_)));
        own.for_each(|call| copies.note(call));
        copies
    }
}

/// Whether the process that makes the first of some calls gives work to more than one stream, whose order the
/// host's timing decides.
pub fn uses_several_streams<'a>(calls: impl IntoIterator<Item = &'a HostCall>) -> bool {
    let own = calls.into_iter().take_while(|call| **call != HostCall::Start);
    let mut streams = own.filter_map(|call| match call {
        HostCall::Launch(record) => Some(record.stream),
        HostCall::Copy { stream, .. } => *stream,
        _ => None::<Stream>,
    });
    !streams.all_equal()
}
