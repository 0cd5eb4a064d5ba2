//! Why the host has no bound.

use super::format::VERSION;
use super::perf::PerfError;
use std::io;
use std::path::{Path, PathBuf};

/// A failed run, or input that no bound may rest on.
#[derive(Debug, thiserror::Error)]
pub enum HostError {
    /// A file or folder cannot be used.
    #[error("{0}: {1}\n  help: check the path, its permissions and the room on its disk")]
    Io(PathBuf, io::Error),
    /// The command cannot be started.
    #[error("{0}: cannot be started: {1}\n  help: check the command after --; a program in this folder needs ./")]
    Start(String, io::Error),
    /// A run did not succeed.
    #[error("run {run} {ending}{output}\n  help: {help}")]
    Run {
        /// Its number.
        run: usize,
        /// What became of it.
        ending: String,
        /// Its last lines.
        output: String,
        /// The next step.
        help: &'static str,
    },
    /// The folder for new recordings has old ones.
    #[error("{0}: holds recordings already, which may be of another build\n  help: choose another --out, or empty it")]
    Occupied(PathBuf),
    /// A file has the name that a run's samples have.
    #[error("{0}: exists already, and a run's samples have this name\n  help: choose another --out, or move the file")]
    Taken(PathBuf),
    /// The private working folder cannot be made or restored.
    #[error(
        "cannot work in {0}: {1}\n  help: make room there, set TMPDIR to another folder, or pass large inputs with --share"
    )]
    Workspace(PathBuf, io::Error),
    /// A folder has no recordings.
    #[error("{0}: holds no host recording\n  help: make some with `wcet host --out DIR -- COMMAND`")]
    NoRecordings(PathBuf),
    /// A run has no segment.
    #[error(
        "{0}: no thread passed two markers\n  help: link the CUDA runtime with --cudart shared; or link libwcet, which --write-library writes out, and call wcet_mark where the work starts and where it ends"
    )]
    Empty(String),
    /// A file is no recording, or not all of one.
    #[error("{run}: byte {at}: {cause}\n  help: record the run again with `wcet host --out DIR -- COMMAND`")]
    Damaged {
        /// The recording.
        run: String,
        /// Where the chunk starts.
        at: u64,
        /// What is wrong.
        cause: &'static str,
    },
    /// The library and the tool differ.
    #[error(
        "{0}: has format version {1}, and this wcet reads version {VERSION}\n  help: build libwcet and wcet from the same source"
    )]
    Version(String, u32),
    /// A thread's last markers are missing.
    #[error(
        "{0}: the markers of thread {1} are cut off\n  help: let each process with markers end by exit or by returning from main, not by _exit, exec or a signal, and before the command does; check that the disk has room"
    )]
    CutOff(String, u32),
    /// There are too many different segments.
    #[error(
        "{0}: more than {1} different segments\n  help: name a marker after its place in the code, without a counter"
    )]
    TooMany(String, usize),
    /// Kernel regions do not follow one another.
    #[error(
        "{0}: {1}\n  help: a kernel's bound holds for a launch that has the GPU to itself, so put wcet_kernel_begin before one launch, wait for it, and call wcet_kernel_end with the same name before the next"
    )]
    Regions(String, String),
    /// The kernels' report does not fit the recording.
    #[error("{0}: {1}\n  help: {2}")]
    Kernels(PathBuf, String, &'static str),
    /// The samples cannot be read.
    #[error(
        "{0}: {1}\n  help: record it with `perf record -k mono --switch-events`, without -z, and let perf end by itself"
    )]
    Samples(PathBuf, PerfError),
    /// The samples are of other runs.
    #[error(
        "the samples do not cover the slowest segment, which thread {1} ran in {0}\n  help: pass the file that `perf record -k mono` wrote during that whole run"
    )]
    Uncovered(String, u32),
    /// The bound does not fit in 64 bits.
    #[error("the bound exceeds 2^64 nanoseconds\n  help: check the kernels' bounds and their clock")]
    Overflow,
    /// This build does not carry libwcet.
    #[error(
        "this build of wcet has no libwcet\n  help: install it on Linux with glibc, from the repository: cargo install --locked --path ."
    )]
    NoLibrary,
}

impl HostError {
    pub(super) fn no_workspace(cause: io::Error) -> Self {
        Self::Workspace(std::env::temp_dir(), cause)
    }

    pub(super) fn io(path: &Path) -> impl Fn(io::Error) -> Self {
        move |cause| Self::Io(path.into(), cause)
    }
}
