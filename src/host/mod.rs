//! The host's side of an offload, as one more ipoint graph.
//!
//! The application's markers are the nodes, and a thread walks the graph as a warp walks a kernel's.
//! [`Runs`] makes recordings, a [`HostProfile`] sums them up, and [`HostReport::new`] solves it.
//! Samples from [`perf`] explain the slowest segment afterwards, so they cannot set the bound.

mod bound;
mod counts;
mod error;
mod explain;
mod kernels;
mod library;
pub mod perf;
mod profile;
mod recording;
mod report;
mod runs;
mod symbols;
mod text;
mod timeline;
mod types;

pub use error::HostError;
pub use kernels::KernelBounds;
pub use library::write_library;
pub use profile::HostProfile;
pub use recording::{list_recordings, samples_beside, seal};
pub use runs::{Runner, Runs};
pub use text::write_text;
pub use types::*;
pub use wcet_host_format::{events, format};

use crate::units::Hertz;

/// A time or a duration in nanoseconds.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, serde::Serialize)]
pub struct Nanos(pub u64);

impl Nanos {
    /// The clock whose cycles are nanoseconds.
    pub const CLOCK: Hertz = Hertz(1_000_000_000);
}

impl std::fmt::Display for Nanos {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self.0 {
            0..1000 => write!(f, "{} ns", self.0),
            time => f.write_str(&crate::report::text::seconds(crate::units::Cycles(time), Self::CLOCK)),
        }
    }
}

/// One thread of one process.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, serde::Serialize)]
pub struct Thread {
    /// The process's number.
    pub pid: u32,
    /// The thread's number.
    pub tid: u32,
}
