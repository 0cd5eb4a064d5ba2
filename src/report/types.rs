//! The fields of a report. Their comments become the descriptions in the JSON Schema.

use super::{DeployedReport, FrameReport, PlanReport};
use crate::analysis::EdgeKind;
use crate::bound::{Basis, Grounds, Method, Parts};
use crate::units::{Cycles, Hertz, Pc, Slot, Sm};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// The result of an analysis. All times are in cycles.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Report {
    /// The version of this layout. Fields may be added without changing it.
    pub schema: u32,
    /// The version of wcet that wrote it.
    pub version: String,
    /// How warps were bounded.
    pub method: Method,
    /// A hash of the program's instructions and their PCs.
    pub program_hash: String,
    /// A hash of the simulator's options, where the traces show them.
    pub configuration_hash: Option<String>,
    /// The GPU that the model stands in with, where it is needed and the traces show no configuration.
    pub assumed_machine: Option<String>,
    /// The core clock in hertz, where it was given or the traces show it.
    pub clock_hz: Option<Hertz>,
    /// The number of issue records read.
    pub issues: u64,
    /// The number of runs.
    pub runs: usize,
    /// The number of runs that differ from each other.
    pub distinct_runs: usize,
    /// The notes of runs that are still going or were interrupted. The figures leave those runs out,
    /// and no check is decided while there is one.
    pub pending_runs: Vec<String>,
    /// The program.
    pub functions: Vec<FunctionReport>,
    /// Its kernels.
    pub kernels: Vec<KernelReport>,
    /// The whole sequence of launches. Null without runs, and if `--kernel` leaves out one that is launched.
    pub frame: Option<FrameReport>,
    /// What `--plan` found.
    pub plan: Option<PlanReport>,
    /// Where data has a say in each kernel, whatever their arguments are.
    pub data_dependence: Vec<DependenceReport>,
    /// The deadlines, baselines and validations that were asked for.
    pub checks: Vec<Check>,
    /// What more runs would do for the bound, if anything.
    pub advice: Option<String>,
}

/// A kernel or a device function.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct FunctionReport {
    /// The mangled name.
    pub name: String,
    /// The name as C++ writes it.
    pub demangled: String,
    /// Its blocks, as the simulator cuts them.
    pub blocks: Vec<BlockReport>,
    /// For each block, a hash of its opcodes and constants, by which a baseline finds it again.
    pub block_hashes: Vec<String>,
    /// Its loops, outer before inner.
    pub loops: Vec<LoopReport>,
    /// Recursion, indirect calls and jump tables in it.
    pub notes: Vec<String>,
}

/// A basic block.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct BlockReport {
    /// Its first PC.
    pub pc: Pc,
    /// The blocks that can follow it.
    pub successors: Vec<Pc>,
    /// Its immediate dominator. Null for the entry and for an unreachable block.
    pub idom: Option<Pc>,
    /// Its immediate post-dominator. Null for the virtual exit, and if the block never exits.
    pub ipdom: Option<Pc>,
    /// Whether any run reached it.
    pub covered: bool,
    /// Its source line, as `file:line`.
    pub source: Option<String>,
}

/// A loop.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct LoopReport {
    /// The block that counts its iterations.
    pub header: Pc,
    /// The header of the loop around it.
    pub parent: Option<Pc>,
    /// Its blocks that have an edge out of it.
    pub exits: Vec<Pc>,
    /// Whether it has more than one entry block.
    pub irreducible: bool,
    /// The source line of its test.
    pub source: Option<String>,
}

/// What the contents of a kernel's buffers can reach, in it and in the functions that it calls.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct DependenceReport {
    /// The kernel's mangled name.
    pub kernel: String,
    /// The branches that they can decide, the exits of loops included.
    pub branches: Vec<Pc>,
    /// The accesses, barriers and calls whose guard they can decide.
    pub guards: Vec<Pc>,
    /// The instructions whose address they can decide, and those that hide what they do.
    pub addresses: Vec<Pc>,
}

/// Whether a kernel has a bound.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Status {
    /// It has.
    Bounded,
    /// It was launched, and something prevents a bound.
    Unbounded,
    /// No trace launches it, and no plan.
    NotRun,
}

/// One kernel.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct KernelReport {
    /// The mangled name.
    pub name: String,
    /// The name as C++ writes it, without parameter types.
    pub demangled: String,
    /// Whether it has a bound.
    pub status: Status,
    /// What the bound is made from: the least sure grounds of any shape.
    pub grounds: Option<Grounds>,
    /// What input can change, in a sentence. Null where the traces do not show the arguments.
    pub input: Option<String>,
    /// The number of launches in all runs.
    pub launches: u64,
    /// The number of warps in all runs.
    pub warps: u64,
    /// A warp's time, from its first issue to its last.
    pub warp: Times,
    /// A launch's time.
    pub launch: LaunchTimes,
    /// The data that the bound holds for, in a few words: `any data`, or the limits that it needs.
    pub holds_for: Option<String>,
    /// The limits that the bound needs and that only the runs support. No check passes while there is one.
    pub observed_limits: Vec<ObservedLimitReport>,
    /// Whether the bound prices an access to a buffer of unknown size, which may be as large as memory.
    pub has_unknown_sizes: bool,
    /// What data can add to the launch, the largest first. The time of splits is also in the other causes'.
    pub data_costs: Vec<DataCostReport>,
    /// The slowest input that a search found.
    pub witness: Option<WitnessReport>,
    /// The runs and witnesses that took longer than the model allows.
    pub model_faults: Vec<FaultReport>,
    /// The longest that a launch waited behind kernels of other streams, which the bound leaves out.
    /// Null if no launch overlapped with another.
    pub longest_wait: Option<Cycles>,
    /// What the launch times are.
    pub launch_time: Option<LaunchTime>,
    /// Whether the warp bound is the exported model's optimum. If false, it is only proven to be
    /// no lower than that.
    pub exact: Option<bool>,
    /// What the launch bound consists of.
    pub parts: Option<Parts>,
    /// How much lower the worst shape's warp bound would be if no warp ever split.
    pub divergence: Option<Cycles>,
    /// How much of that comes from loops that each group of lanes repeats.
    pub regrouping: Option<Cycles>,
    /// Each launch shape seen.
    pub shapes: Vec<ShapeReport>,
    /// The recorded launches that the bound covers, the longest first. Empty where the traces do not show
    /// their arguments.
    pub covered_launches: Vec<LaunchReport>,
    /// The launches that it covers although no run made them, the highest bound first.
    pub deployed_launches: Vec<DeployedReport>,
    /// How many of its blocks the runs reached, its callees' included.
    pub coverage: Coverage,
    /// The mangled names of the kernel and of the device functions that it can call.
    pub functions: Vec<String>,
    /// The reachable blocks of those functions that none of its launches reached.
    pub unreached: Vec<Pc>,
    /// Those of them that the arguments of its launches cannot select. They cost nothing.
    pub ruled_out: Vec<Pc>,
    /// Cost and coverage of each source line of those functions. Empty without line information.
    pub lines: Vec<LineReport>,
    /// The blocks of the worst shape's worst path.
    pub path: Vec<PathBlock>,
    /// The CFG edges of that path, as pairs of the blocks' PCs.
    pub path_edges: Vec<(Pc, Pc)>,
    /// The limit of each loop.
    pub loops: Vec<LimitReport>,
    /// What prevents a bound.
    pub missing: Vec<String>,
    /// Flow facts to fill in, as TOML.
    pub facts_to_fill_in: Option<String>,
    /// What the bound rests on.
    pub assumptions: Vec<String>,
    /// The number of warps that each SM ran.
    pub warps_per_sm: Vec<SmWarps>,
    /// The longest launch of each run.
    pub runs: Vec<RunTime>,
    /// The bound from the first 1, 2, 4, … traces, and from all. A large kernel has fewer stages.
    pub settling: Vec<Stage>,
    /// The warps of the longest launch, up to the first 4,096 to end.
    pub timeline: Vec<WarpTime>,
    /// The IPG edges that were taken.
    pub edges: Vec<EdgeReport>,
}

/// Observed times and their bound.
#[derive(Clone, Debug, Default, Serialize, JsonSchema)]
pub struct Times {
    /// The longest seen.
    pub observed_max: Option<Cycles>,
    /// The warp that was the longest, or that ended the longest launch.
    pub observed_in: Option<Place>,
    /// The mean.
    pub observed_mean: Option<f64>,
    /// The bound.
    pub bound: Option<Cycles>,
}

/// A launch's observed times, its bound, and what lies between them.
#[derive(Clone, Debug, Default, Serialize, JsonSchema)]
pub struct LaunchTimes {
    /// The observed times and their bound.
    #[serde(flatten)]
    pub times: Times,
    /// What 1,000 such runs would reach: the longest seen and its allowance. It promises nothing.
    pub like_runs: Option<Cycles>,
    /// The slowest launch that a search found. Null without a search.
    pub witness: Option<Cycles>,
}

impl std::ops::Deref for LaunchTimes {
    type Target = Times;

    fn deref(&self) -> &Times {
        &self.times
    }
}

/// An input that a search found.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct WitnessReport {
    /// The folder with its buffers, which hold the application's data.
    pub folder: String,
    /// What it holds and does, and the limits that the search kept to, in sentences.
    pub description: Vec<String>,
}

/// What an observed limit is on.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum LimitKind {
    /// The trips of a loop that data ends.
    Loop,
    /// The values of an argument that differs between runs.
    Argument,
    /// The size of a buffer that differs between runs.
    Buffer,
    /// The launches of a kernel in one frame.
    Launches,
}

/// A limit that only the runs support, with its allowance.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct ObservedLimitReport {
    /// What it is on.
    pub kind: LimitKind,
    /// The mangled name of the loop's function, or of the kernel.
    pub function: String,
    /// A loop's header.
    pub pc: Option<Pc>,
    /// The source line of a loop's test.
    pub source: Option<String>,
    /// The argument, counted from 0.
    pub index: Option<usize>,
    /// An argument's least value.
    pub min: Option<i64>,
    /// The most trips, the greatest value, the most bytes, or the most launches.
    pub max: i128,
    /// The most trips or launches that the runs showed.
    pub observed: Option<u64>,
    /// What each further trip adds to the launch bound.
    pub cycles_per_trip: Option<Cycles>,
    /// The limit in a few words.
    pub description: String,
    /// The flow fact that states it, as TOML.
    pub fact: String,
}

/// Something that data decides.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, JsonSchema, strum::Display)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum DataCause {
    /// Where an access goes.
    Addresses,
    /// How many lanes and warps run a block.
    Lanes,
    /// How often a loop iterates, beyond what the runs showed.
    Trips,
    /// Whether a branch splits a warp.
    Splits,
}

/// The part of a launch bound that is due to one cause in one place.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct DataCostReport {
    /// The cause.
    pub cause: DataCause,
    /// Its function's mangled name.
    pub function: String,
    /// The access, or the first PC of the block or the loop.
    pub pc: Pc,
    /// Its source line.
    pub source: Option<String>,
    /// Its time.
    pub cycles: Cycles,
    /// The flow fact that would remove it if it is true, as TOML. Null if the runs contradict any such fact.
    pub fact: Option<String>,
}

/// A run that took longer than the model allows.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct FaultReport {
    /// Its launch shape.
    pub shape: String,
    /// The time of its launch or, if that is within the model, of its slowest warp.
    pub observed: Cycles,
    /// What the model gives for that.
    pub modelled: Cycles,
    /// Whether the bound had to be raised to that run, and so promises nothing. If false, it comes from
    /// measurements that cover the run.
    pub is_raised: bool,
    /// The fault in a sentence.
    pub message: String,
}

/// What a launch's time is measured by.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum LaunchTime {
    /// The simulator's `gpu_sim_cycle`.
    GpuSimCycle,
    /// From the first issue to the last, over all warps.
    Issues,
    /// The former where a launch has one of its own, and else the latter.
    Mixed,
}

/// One warp of one run.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Place {
    /// The trace.
    pub run: String,
    /// The SM.
    pub sm: Sm,
    /// The warp's slot.
    pub warp: Slot,
}

/// One launch shape.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct ShapeReport {
    /// The grid and block sizes, or the number of warps.
    pub shape: String,
    /// The number of launches.
    pub launches: u64,
    /// How many warps use one slot in turn.
    pub waves: u64,
    /// The longest launch.
    pub observed_max: Cycles,
    /// The bound of a warp.
    pub warp_bound: Option<Cycles>,
    /// The bound of a launch.
    pub launch_bound: Option<Cycles>,
    /// What that is made from.
    pub grounds: Option<Grounds>,
}

/// Launches that a bound covers.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct LaunchReport {
    /// As in `<<<4x4, 16x16>>>(16KiB, 0 to 50, 0.5)`. A size stands for a pointer to a buffer of that
    /// size, and `any` for every value.
    pub launch: String,
    /// How many were recorded.
    pub launches: u64,
    /// The longest of those.
    pub observed_max: Cycles,
}

/// Reachable blocks, and how many of them ran.
#[derive(Clone, Copy, Debug, Default, Serialize, JsonSchema)]
pub struct Coverage {
    /// The reachable blocks.
    pub blocks: usize,
    /// Those that ran.
    pub covered: usize,
}

/// A block of the worst path.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct PathBlock {
    /// Its function's mangled name.
    pub function: String,
    /// Its first PC.
    pub pc: Pc,
    /// Its source line.
    pub source: Option<String>,
    /// How often the worst warp runs it. That is 0 if it only waits for others that do.
    pub count: u64,
    /// The time of all those executions.
    pub cycles: Cycles,
    /// Its share of the launch bound, over all waves.
    pub share: f64,
    /// Whether any launch of this kernel reached it. If not, it is priced from its instructions.
    pub covered: bool,
    /// Whether most of its time is waits for other warps that run it, beyond any that were measured.
    pub crowded: bool,
    /// Whether the worst path splits the warp at its end.
    pub splits: bool,
}

/// One line of CUDA source. An inlined instruction counts for its own line and for each line that
/// inlined it. One that the compiler gave no line counts for none.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct LineReport {
    /// The path that the compiler recorded.
    pub file: String,
    /// The line, from 1.
    pub line: u32,
    /// The number of its reachable instructions.
    pub instructions: usize,
    /// How many of them a launch of this kernel reached.
    pub covered: usize,
    /// The worst path's time in them. A block's time is shared among its instructions by the
    /// stalls seen before each.
    pub cycles: Option<Cycles>,
    /// The same without the code that the line inlined.
    pub own_cycles: Option<Cycles>,
    /// The share of the launch bound that `cycles` has, over all waves.
    pub share: Option<f64>,
}

/// The limit of one loop.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct LimitReport {
    /// Its function's mangled name.
    pub function: String,
    /// Its header.
    pub pc: Pc,
    /// The source line of its test.
    pub source: Option<String>,
    /// The most executions of the header by one thread, for each entry.
    pub max: u64,
    /// If the compiler unrolled it, how many of the source's iterations each of those does.
    pub unrolled: Option<u64>,
    /// The source's iterations that `max` comes from, if it does. All the loops that the compiler
    /// made of the source's share them.
    pub iterations: Option<u64>,
    /// Where `max` comes from.
    pub basis: Basis,
    /// The most that the runs showed.
    pub observed: Option<u64>,
    /// How many groups of lanes may each run that many.
    pub groups: u64,
    /// The limit on all of a warp's entries together, where one is assumed.
    pub total: Option<u64>,
    /// The worst path's time in the loop and the loops inside it, without callees.
    pub cycles: Option<Cycles>,
    /// Its share of the launch bound, over all waves.
    pub share: Option<f64>,
}

/// The warps of one SM.
#[derive(Clone, Copy, Debug, Serialize, JsonSchema)]
pub struct SmWarps {
    /// The SM.
    pub sm: Sm,
    /// Its warps in all launches.
    pub warps: u64,
}

/// One run's longest launch of a kernel.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct RunTime {
    /// The trace.
    pub run: String,
    /// The launch's time.
    pub launch: Cycles,
}

/// What the first runs alone give.
#[derive(Clone, Copy, Debug, Serialize, JsonSchema)]
pub struct Stage {
    /// The number of runs.
    pub runs: usize,
    /// Their longest launch.
    pub observed_max: Option<Cycles>,
    /// The launch bound from them.
    pub bound: Option<Cycles>,
}

/// When one warp ran, counted from its launch's first issue.
#[derive(Clone, Copy, Debug, Serialize, JsonSchema)]
pub struct WarpTime {
    /// Its SM.
    pub sm: Sm,
    /// Its slot.
    pub warp: Slot,
    /// Its first issue.
    pub start: Cycles,
    /// Its last issue.
    pub end: Cycles,
}

/// The measurements of one IPG edge.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct EdgeReport {
    /// The PC of its first ipoint.
    pub from: Pc,
    /// The PC of its second ipoint. Null is the warp's last issue.
    pub to: Option<Pc>,
    /// Why it exists.
    pub kind: EdgeKind,
    /// Its least time.
    pub bcet: Cycles,
    /// Its mean time.
    pub acet: f64,
    /// Its greatest time.
    pub wcet: Cycles,
    /// Its greatest count in one warp.
    pub wcec: u64,
    /// The sum of its times.
    pub total: u128,
    /// How often it was taken.
    pub count: u64,
    /// The warp that showed the least time.
    pub bcet_in: Place,
    /// The warp that showed the greatest time.
    pub wcet_in: Place,
    /// The warp that showed the greatest count.
    pub wcec_in: Place,
}

/// What a check compares.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum CheckKind {
    /// The bound with a deadline.
    Deadline,
    /// The bound with that of an earlier report.
    Baseline,
    /// A further run with the bound.
    Validation,
}

/// How a check came out.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Verdict {
    /// The value is within the limit.
    Passed,
    /// The value exceeds the limit.
    Failed,
    /// There is nothing to compare, or it would pass on an observed limit.
    Undecided,
}

/// What a check of the frame has in place of a kernel's name.
pub const OF_THE_FRAME: &str = "";

/// One comparison for one kernel, or for the frame.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Check {
    /// What it compares.
    pub kind: CheckKind,
    /// The kernel's mangled name. Empty for the frame.
    pub kernel: String,
    /// How it came out.
    pub verdict: Verdict,
    /// The time that was checked.
    pub value: Option<Cycles>,
    /// The time that it must not exceed.
    pub limit: Option<Cycles>,
    /// Whether it would have passed, but for the kernel's observed limits.
    pub rests_on_observed_limits: bool,
    /// Whether it would have passed, but for a plan that may be incomplete.
    pub rests_on_a_doubtful_plan: bool,
    /// The outcome in a sentence.
    pub message: String,
    /// The blocks, loops or edges behind a failure, largest first.
    pub causes: Vec<String>,
}

impl Check {
    /// Whether it was asked for, and the bound promises too little to decide it.
    pub fn is_withheld(&self) -> bool {
        let is_open_frame = self.kernel == OF_THE_FRAME && self.verdict == Verdict::Undecided;
        self.rests_on_observed_limits || self.rests_on_a_doubtful_plan || is_open_frame
    }

    /// A check without figures or causes.
    pub(crate) fn new(kind: CheckKind, kernel: &str, verdict: Verdict, message: String) -> Self {
        Self {
            kind,
            kernel: kernel.into(),
            verdict,
            value: None,
            limit: None,
            rests_on_observed_limits: false,
            rests_on_a_doubtful_plan: false,
            message,
            causes: Vec::new(),
        }
    }
}
