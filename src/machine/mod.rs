//! One description of a GPU. Only this module knows the simulator's options by name.
//!
//! Each part gives two kinds of figure, both in core cycles: a latency, which one request takes with
//! nothing in its way, and a service time, for which it keeps the next request waiting. Besides the
//! options, they hold only counts of the simulator's pipeline stages. `tests/cli/microbenchmarks.rs`
//! checks them on its tested configurations.

mod cache;
mod capacity;
mod core;
mod dram;
mod mapping;
mod memory;
mod options;

pub use self::core::{Core, Pipeline, Unit};
pub use cache::Cache;
pub use capacity::{Capacity, Resources};
pub use dram::Dram;
pub use mapping::{Location, Mapping};
pub use memory::{Latencies, Memory};
pub use options::{DEFAULT_NAME, Options};

use crate::units::Hertz;

/// Bytes that global memory moves at a time.
pub const SECTOR_BYTES: u64 = 32;
/// Bytes in a line of the data caches.
pub const LINE_BYTES: u64 = 128;
/// Bytes in one word of a bank of shared memory, and of a thread's local memory.
pub const WORD_BYTES: u64 = 4;
/// Banks of shared memory.
pub const BANKS: u64 = 32;

/// A GPU.
#[derive(Clone, Debug)]
pub struct Machine {
    /// The schedulers and units of one SM.
    pub core: Core,
    /// All that lies behind an SM's load and store unit.
    pub memory: Memory,
    /// What one SM has for its thread blocks.
    pub capacity: Capacity,
    /// What each thread block of a launch adds to the time before its first issue.
    pub block_latency: u64,
    /// The core clock, if it is known.
    pub clock: Option<Hertz>,
    /// Whether it is the [default](DEFAULT_NAME), for want of a configuration.
    pub is_assumed: bool,
}

impl Machine {
    /// The GPU that `options` describe. What they leave out is as in the [default](DEFAULT_NAME).
    pub fn new(options: &Options) -> Self {
        let megahertz = options.get("gpgpu_clock_domains").and_then(|domains| domains.split(':').next());
        Self {
            core: Core::new(options),
            memory: Memory::new(options),
            capacity: Capacity::new(options),
            block_latency: options.number("gpgpu_TB_launch_latency"),
            clock: megahertz.and_then(|megahertz| format!("{megahertz}MHz").parse().ok()),
            is_assumed: options.get("gpgpu_cache:dl2").is_none(),
        }
    }
}
