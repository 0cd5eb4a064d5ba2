//! The kernel's perf_event records: taking them, and reading perf.data files.
//!
//! [`decode`] is the one way in, for files of `perf record` and for those of `--sample`. The layout
//! of a sample depends on every field before, so one that is not consumed to its exact size is an
//! error. That is why the decoding is done here: the crates that offer it misread some layouts.

mod attributes;
mod bytes;
mod file;
mod record;
mod sample;
#[cfg(target_os = "linux")]
mod sampler;
#[cfg(not(target_os = "linux"))]
#[path = "unsupported.rs"]
mod sampler;

pub use attributes::Attributes;
pub use file::decode;
pub use record::{Body, Mapping, Record};
pub use sample::{Branch, Branches, ReadValue, ReadValues, Registers, Sample, Weight};
pub(crate) use sampler::{achieved_rate, can_count, sample_children};

/// Why perf data cannot be read.
#[derive(Debug, thiserror::Error)]
pub enum PerfError {
    /// Reading failed.
    #[error("cannot be read: {0}")]
    Io(std::io::Error),
    /// The data ends before it says it does.
    #[error("it is cut off")]
    CutOff,
    /// The data contradicts itself at this offset.
    #[error("byte {0}: {1}")]
    Damaged(u64, &'static str),
    /// The data is of a kind that is not read.
    #[error("{0}")]
    Unsupported(&'static str),
}

impl From<std::io::Error> for PerfError {
    fn from(error: std::io::Error) -> Self {
        if error.kind() == std::io::ErrorKind::UnexpectedEof { Self::CutOff } else { Self::Io(error) }
    }
}
