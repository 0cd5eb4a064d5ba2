//! How many thread blocks an SM holds at once.

use super::Options;
use crate::units::{Bytes, LANES};

/// A thread's registers are given out in multiples of this.
const REGISTER_GRANULE: u64 = 4;

/// What a kernel needs of an SM, as the assembler reports it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, serde::Serialize, serde::Deserialize)]
pub struct Resources {
    /// The registers of one thread.
    pub registers: u64,
    /// The static shared memory of one thread block.
    pub shared: Bytes,
}

/// What one SM has for its thread blocks.
#[derive(Clone, Copy, Debug)]
pub struct Capacity {
    threads: u64,
    thread_blocks: u64,
    registers: u64,
    shared: Bytes,
}

impl Capacity {
    pub(super) fn new(options: &Options) -> Self {
        Self {
            threads: options.number("gpgpu_shader_core_pipeline"),
            thread_blocks: options.number("gpgpu_shader_cta"),
            registers: options.number("gpgpu_shader_registers"),
            shared: Bytes(options.number("gpgpu_shmem_size")),
        }
    }

    /// How many thread blocks of so many `warps` fit. The simulator does not count dynamic shared memory.
    pub fn thread_blocks(&self, warps: u64, needs: Resources) -> u64 {
        let threads = warps.saturating_mul(LANES);
        let registers = needs.registers.div_ceil(REGISTER_GRANULE).saturating_mul(REGISTER_GRANULE);
        let shares = [
            (self.threads, threads),
            (self.registers, threads.saturating_mul(registers)),
            (self.shared.0, needs.shared.0),
        ];
        shares.into_iter().filter_map(|(all, each)| all.checked_div(each)).fold(self.thread_blocks, u64::min)
    }
}
