//! What can be wrong with a trace.

use crate::cfg::CfgError;
use crate::limits;
use crate::units::{Cycles, Pc, Slot, Sm};

const OTHER_BUILD: &str = "this trace seems to come from another build, or a PTX file is missing; pass the dump or all the PTX of the build that ran with --cfg";
const PCS_RUN_ON: &str = "PCs run on from one PTX file to the next";
const RECORD_AGAIN: &str = "record this run again, or leave the file out";
const KEEP_STDERR_APART: &str = "record it again, and keep standard error out of the log (no `2>&1`)";

/// Traces that cannot be analysed.
#[derive(Debug, thiserror::Error)]
pub enum TraceError {
    /// A file cannot be opened or decompressed.
    #[error("{file}: cannot be read: {cause}\n  help: check the path, and that a compressed file is whole")]
    Unreadable {
        /// The file.
        file: String,
        /// The system's or the decompressor's error.
        cause: std::io::Error,
    },
    /// A file is an archive, or is compressed in a way that is not read.
    #[error(
        "{file}: holds data in {format} format, which cannot be read\n  help: unpack it, or move it away; a single file may be compressed once, with gzip or zstd"
    )]
    Packed {
        /// The file.
        file: String,
        /// The format's usual ending.
        format: &'static str,
    },
    /// A file in a folder holds no trace, and its name says that it should.
    #[error(
        "{file}: holds no trace, but is named like {neighbour}, which does\n  help: it may be a run that failed or was damaged; record it again, or move it out of the folder"
    )]
    NamedLikeTrace {
        /// The file.
        file: String,
        /// A trace beside it.
        neighbour: String,
    },
    /// Something in a folder is named like a trace, and is no file.
    #[error(
        "{0}: is named like a trace, but is a link to nothing or a special file\n  help: restore the file, or move this out of the folder; a pipe is read if it is given by name"
    )]
    NotAFile(String),
    /// Something is wrong at one place in a trace.
    #[error("{file}:{line}: {problem}")]
    At {
        /// The file.
        file: String,
        /// The line, from 1.
        line: u64,
        /// What is wrong.
        problem: Problem,
    },
    /// No input holds a trace.
    #[error("no trace found in the given folders\n  help: pass files of issue tuples, scheduler logs or stored runs")]
    NoTraces,
    /// Neither `--cfg` nor the traces give the program.
    #[error("{0}: holds no basic-block dump and names no PTX file\n  help: pass the program's dump or PTX with --cfg")]
    NoProgram(String),
    /// A log's PTX file is not beside it.
    #[error(
        "{log}: the simulator ran {ptx}, which is not beside the log\n  help: copy it there, or pass it with --cfg"
    )]
    NoPtx {
        /// The log.
        log: String,
        /// The PTX file.
        ptx: String,
    },
    /// Two runs cannot be analysed together.
    #[error("{first} and {second} come from different {what}\n  help: analyse each set of runs by itself")]
    Mixed {
        /// One run.
        first: String,
        /// The other.
        second: String,
        /// What differs.
        what: String,
    },
    /// The program cannot be read.
    #[error(transparent)]
    Program(#[from] CfgError),
    /// A stored run cannot be used.
    #[error(transparent)]
    Stored(#[from] super::stored::StoredError),
}

impl TraceError {
    pub(super) fn unreadable(file: &str) -> impl Fn(std::io::Error) -> Self {
        move |cause| Self::Unreadable { file: file.into(), cause }
    }

    pub(crate) fn is_long_line(&self) -> bool {
        matches!(self, Self::At { problem: Problem::LongLine, .. })
    }
}

/// One warp, for messages.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct WarpName(pub Sm, pub Slot);

impl std::fmt::Display for WarpName {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "warp {} of SM {}", self.1, self.0)
    }
}

/// What is wrong at one place in a trace.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Problem {
    /// The file holds no issue.
    #[error(
        "the file is empty, or holds no issue records\n  help: expected lines like `0x0040, 3, 0, 812`, or a log with the scheduler trace on; `wcet analyse --runs N -- COMMAND` records one"
    )]
    NoIssues,
    /// The simulator ran, and printed no issue.
    #[error(
        "the simulator's log holds no issue records: tracing was off, or no kernel ran\n  help: `wcet analyse --runs N -- COMMAND` records with the scheduler trace on; a 3.x simulator must be patched to print issue tuples"
    )]
    NotTraced,
    /// A line is longer than [`limits::LINE_BYTES`].
    #[error("a line is longer than {} MiB, which is the limit\n  help: check that this file is a trace", limits::LINE_BYTES >> 20)]
    LongLine,
    /// An SM or warp number is past its limit.
    #[error("SM {0} or warp {1} is past the limit of {sms} SMs with {slots} warps each\n  help: check that the columns are PC, warp, SM, cycle", sms = limits::SMS, slots = limits::SLOTS)]
    OutOfRange(u64, u64),
    /// A line looks like an issue tuple and is none.
    #[error("damaged record `{0}`\n  help: expected `PC, warp, SM, cycle` with numbers below 2^64; {RECORD_AGAIN}")]
    DamagedTuple(String),
    /// One of the simulator's own lines is damaged.
    #[error("torn or damaged record `{0}`\n  help: {KEEP_STDERR_APART}")]
    Damaged(String),
    /// A warp takes a path that its launch does not allow.
    #[error(
        "{warp} runs the block at PC {pc} {recorded} times, where the arguments of its launch give {allowed}\n  help: check that the program is the one that ran, and that the kernel keeps inside its buffers and variables; if so, please report this"
    )]
    OtherPath {
        /// The warp.
        warp: WarpName,
        /// The block.
        pc: Pc,
        /// How often it ran the block.
        recorded: u64,
        /// How often it can.
        allowed: String,
    },
    /// A PC lies outside the program.
    #[error("PC {0} is in no function of {1}\n  help: {OTHER_BUILD}")]
    UnknownPc(Pc, String),
    /// The simulator had another instruction at a PC.
    #[error("the simulator ran `{ran}` at PC {pc}, but {program} has `{have}` there\n  help: {OTHER_BUILD}")]
    OtherCode {
        /// The PC.
        pc: Pc,
        /// The simulator's text.
        ran: String,
        /// The program's files.
        program: String,
        /// The program's text.
        have: String,
    },
    /// The trace names another kernel than its PCs do.
    #[error("the trace names kernel {0}, but its PCs are those of {1}\n  help: {OTHER_BUILD}")]
    OtherKernel(String, String),
    /// The trace does not fit the program, which has fewer PTX files than the simulator loaded.
    #[error(
        "the simulator loaded {count} PTX files ({names}), and the program has only {given}\n  help: {PCS_RUN_ON}; pass each with its own --cfg",
        count = loaded.len(),
        names = loaded.join(", ")
    )]
    MissingPtx {
        /// The files that the simulator loaded, in order.
        loaded: Vec<String>,
        /// How many the program has.
        given: usize,
    },
    /// The trace does not fit PTX files that were taken in the order given.
    #[error(
        "the trace does not fit {program} in this order: {symptom}\n  help: {PCS_RUN_ON}; pass them in the order in which the simulator loads them, or under its names (APP.N.sm_XX.ptx). If the order is right, {OTHER_BUILD}"
    )]
    PtxOrder {
        /// The program's files.
        program: String,
        /// What does not fit.
        symptom: String,
    },
    /// Nothing tells which of several launches of one kernel a warp belongs to.
    #[error(
        "launches of {0} were under way at once, and the log has no kernel_uid to tell their warps apart\n  help: record with -gpgpu_concurrent_kernel_sm 0, or with a simulator that prints kernel_uid, as Accel-Sim's does since February 2022"
    )]
    AmbiguousLaunches(String),
    /// A warp starts somewhere else than at a kernel's entry.
    #[error(
        "{0} starts at PC {1}, which is no kernel's first instruction\n  help: the start of the trace is missing, or {OTHER_BUILD}"
    )]
    NotAnEntry(WarpName, Pc),
    /// A warp takes a step that the IPG forbids.
    #[error(
        "{0} goes from PC {1} to PC {2}, a step that the program does not allow\n  help: records are missing, or {OTHER_BUILD}"
    )]
    ForbiddenStep(WarpName, Pc, Pc),
    /// The same, in a log whose code is known to match.
    #[error("records are lost: {0} goes from PC {1} to PC {2}\n  help: {KEEP_STDERR_APART}")]
    LostStep(WarpName, Pc, Pc),
    /// A warp's time runs backwards.
    #[error(
        "time runs backwards in {0}, from cycle {1} to cycle {2}\n  help: the file is cut off, reordered or lacks a `NEW KERNEL` line; {RECORD_AGAIN}"
    )]
    Backwards(WarpName, Cycles, Cycles),
    /// Calls nest deeper than [`limits::NESTING`].
    #[error("{0} is inside more than {limit} calls, which is the limit\n  help: recursion cannot be bounded; rewrite it as a loop", limit = limits::NESTING)]
    DeepCalls(WarpName),
    /// A launch ends while a warp is still running.
    #[error("the trace is cut off: {0} stops at PC {1}, before the kernel's end\n  help: {RECORD_AGAIN}")]
    Unfinished(WarpName, Pc),
    /// The file ends inside a launch.
    #[error("the trace is cut off before the end of its last launch\n  help: {RECORD_AGAIN}")]
    CutOff,
    /// A launch's time is less than its issues span.
    #[error(
        "gpu_sim_cycle = {0}, but the launch's issues span {1} cycles\n  help: the file is cut off or edited; {RECORD_AGAIN}"
    )]
    ShortLaunch(Cycles, Cycles),
    /// The simulator counted other issues than the trace holds.
    #[error(
        "records are lost or repeated: the simulator counted {0} issues, and the trace holds {1}\n  help: {KEEP_STDERR_APART}"
    )]
    LostIssues(u64, u64),
    /// A launch has other warps than its shape.
    #[error("records are lost: the launch has {0} warps, and the trace shows {1}\n  help: {KEEP_STDERR_APART}")]
    LostWarps(u64, u64),
    /// Only one SM was traced.
    #[error(
        "only core {0} was traced, so the other SMs' warps are missing\n  help: set `-trace_sampling_core -1` in gpgpusim.config, and record again"
    )]
    OneCore(String),
    /// The simulator stopped at a configured limit.
    #[error(
        "the simulator stopped at its cycle or instruction limit before the kernel finished\n  help: set -gpgpu_max_cycle, -gpgpu_max_insn and -gpgpu_max_cta to 0 in gpgpusim.config, and record again"
    )]
    CycleLimit,
    /// The simulator's output just stops.
    #[error(
        "the log ends before the simulator exits: the run crashed, was killed, or the file is cut off\n  help: look at the end of the log and at its standard error; {RECORD_AGAIN}"
    )]
    Crashed,
    /// The log comes from a trace-driven run.
    #[error(
        "this is a trace-driven (SASS) run, whose PCs are not those of any PTX\n  help: run the application on GPGPU-Sim in PTX mode"
    )]
    Sass,
    /// The file is the input of a trace-driven run.
    #[error(
        "this is a SASS trace from Accel-Sim's tracer, which has no times and whose PCs are not those of any PTX\n  help: run the application on GPGPU-Sim in PTX mode; `wcet analyse --runs N -- COMMAND` records it"
    )]
    TracerFile,
}

impl Problem {
    /// Whether the trace and the program disagree about what lies at some PC.
    pub(crate) fn is_mismatch(&self) -> bool {
        matches!(
            self,
            Self::UnknownPc(..)
                | Self::OtherCode { .. }
                | Self::OtherKernel(..)
                | Self::NotAnEntry(..)
                | Self::ForbiddenStep(..)
        )
    }

    /// Its message without the help.
    pub(crate) fn symptom(&self) -> String {
        self.to_string().lines().take(1).collect()
    }
}

/// The start of a line, safe to show in a terminal.
pub(crate) fn excerpt(line: &[u8]) -> String {
    let text = String::from_utf8_lossy(&line[..line.len().min(100)]);
    crate::printable::line(text.trim())
}
