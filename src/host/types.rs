//! The fields of a host report.

use super::{Nanos, Thread};
use crate::bound::Method;
use crate::units::{Cycles, Hertz};
use serde::Serialize;

/// The result of `wcet host`.
#[derive(Clone, Debug, Serialize)]
pub struct HostReport {
    /// The version of this layout. Fields may be added without changing it.
    pub schema: u32,
    /// The version of wcet that wrote it.
    pub version: String,
    /// Whether times and counts have an allowance.
    pub method: Method,
    /// The number of runs.
    pub runs: usize,
    /// The most threads with markers in one run.
    pub threads: usize,
    /// The longest that a run took from the first marker of any thread to the last.
    pub observed_max_ns: Nanos,
    /// The same without the time in which only a kernel region was in progress.
    pub observed_outside_kernels_ns: Nanos,
    /// The end-to-end bound. Null if a kernel has none.
    pub bound_ns: Option<Nanos>,
    /// What the bound consists of.
    pub parts: Option<HostParts>,
    /// What the bound adds to its segments for time in which no thread is between markers.
    pub gaps_ns: Nanos,
    /// What it takes off for time in which several are. Null if there is no bound.
    pub overlap_ns: Option<Nanos>,
    /// The deadline that was given.
    pub deadline_ns: Option<Nanos>,
    /// What one marker takes. Every segment includes that much.
    pub marker_overhead_ns: Nanos,
    /// The most time that one thread spent writing records out. No segment includes it.
    pub writing_ns: Nanos,
    /// How each event was counted. An event is listed again if threads differed.
    pub counters: Vec<CounterReport>,
    /// The segments.
    pub segments: Vec<SegmentReport>,
    /// What samples show of the slowest segment.
    pub explanation: Option<Explanation>,
    /// What prevents a bound.
    pub missing: Vec<String>,
    /// What the bound rests on.
    pub assumptions: Vec<String>,
    /// What more runs would do for the bound, if anything.
    pub advice: Option<String>,
}

/// The parts of the worst path. They add up to the bound.
#[derive(Clone, Copy, Debug, Serialize)]
pub struct HostParts {
    /// Measured segments and gaps at their worst times, less the overlap that is taken off.
    pub host_ns: Nanos,
    /// Kernel regions, at their kernels' bounds.
    pub kernels_ns: Nanos,
    /// What later runs may add to the times.
    pub allowance_ns: Nanos,
}

/// How one event was counted.
#[derive(Clone, Debug, Serialize)]
pub struct CounterReport {
    /// Its name, as it was given.
    pub event: String,
    /// `perf`, `perf-user-only`, `getrusage` or `unavailable`.
    pub source: &'static str,
    /// Why it is unavailable.
    pub reason: Option<String>,
}

/// One end of a segment.
#[derive(Clone, Debug, Serialize)]
pub struct MarkerReport {
    /// `mark`, `kernel-begin` or `kernel-end`; or `launch`, `wait` or `return` around a CUDA call.
    pub kind: &'static str,
    /// The name that the application gave, or that of the kernel or the call.
    pub name: String,
}

/// The code from one marker to the next.
#[derive(Clone, Debug, Serialize)]
pub struct SegmentReport {
    /// Where it starts.
    pub from: MarkerReport,
    /// Where it ends.
    pub to: MarkerReport,
    /// Its least time.
    pub bcet_ns: Nanos,
    /// Its mean time.
    pub acet_ns: f64,
    /// Its greatest time.
    pub wcet_ns: Nanos,
    /// Its greatest count in one thread.
    pub wcec: u64,
    /// How often it ran.
    pub count: u64,
    /// What the bound charges for one passage. Null for a kernel without a bound.
    pub cost_ns: Option<Nanos>,
    /// How many passages the bound allows, in all threads together.
    pub limit: u64,
    /// How many the worst path has.
    pub path_count: Option<u64>,
    /// The kernel whose bound replaces its time.
    pub kernel: Option<KernelTime>,
    /// The occurrence with the greatest time.
    pub worst: WorstOccurrence,
}

/// One launch of a kernel.
#[derive(Clone, Debug, Serialize)]
pub struct KernelTime {
    /// Its mangled name.
    pub name: String,
    /// Its bound.
    pub cycles: Option<Cycles>,
    /// The GPU's clock.
    pub clock_hz: Hertz,
    /// The bound at that clock, rounded up.
    pub bound_ns: Option<Nanos>,
}

/// The slowest passage through a segment.
#[derive(Clone, Debug, Serialize)]
pub struct WorstOccurrence {
    /// The recording.
    pub run: String,
    /// The thread.
    #[serde(flatten)]
    pub thread: Thread,
    /// Its start on the monotonic clock.
    pub start_ns: Nanos,
    /// What the counters rose by.
    pub counters: Vec<Count>,
}

/// What one counter rose by.
#[derive(Clone, Debug, Serialize)]
pub struct Count {
    /// The event.
    pub event: String,
    /// The increase. Clocks count nanoseconds.
    pub value: Option<u64>,
    /// If it was multiplexed, the share of the time that `value` was scaled up from.
    pub counted_share: Option<f64>,
    /// Why there is no value.
    pub unavailable: Option<String>,
}

/// Where the time of the slowest segment's worst occurrence went.
#[derive(Clone, Debug, Default, Serialize)]
pub struct Explanation {
    /// The segment's index in `segments`.
    pub segment: usize,
    /// The time by state. Null if switch records are absent or incomplete.
    pub states: Option<States>,
    /// The thread's samples in it.
    pub samples: u64,
    /// The sampling period asked for, if the event is a clock.
    pub period_ns: Option<Nanos>,
    /// The samples for each second of running time in it.
    pub achieved_hz: Option<f64>,
    /// Whether time in the kernel gave no samples.
    pub user_only: bool,
    /// The functions with samples, hottest first.
    pub functions: Vec<HotFunction>,
    /// The records that the kernel dropped, in the whole file.
    pub lost: u64,
    /// How often the kernel throttled sampling, in the whole file.
    pub throttled: u64,
}

/// A thread's time by what it was doing.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
pub struct States {
    /// On a processor.
    pub running_ns: Nanos,
    /// Put aside while it could run.
    pub preempted_ns: Nanos,
    /// Waiting, until it was next on a processor.
    pub blocked_ns: Nanos,
}

/// The samples in one function.
#[derive(Clone, Debug, Serialize)]
pub struct HotFunction {
    /// Its name, or `[kernel]` or `[unknown]`.
    pub name: String,
    /// The file that holds it.
    pub file: Option<String>,
    /// The number of samples.
    pub samples: u64,
}

impl SegmentReport {
    /// Whether its measured time counts, and is not replaced as a kernel's region or a wait's.
    pub fn is_measured(&self) -> bool {
        self.kernel.is_none() && self.cost_ns >= Some(self.wcet_ns)
    }
}
