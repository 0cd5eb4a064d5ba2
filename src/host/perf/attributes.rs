//! The parts of `perf_event_attr` that decide how records are laid out and what they mean.

use super::bytes::Bytes;
use crate::host::events::Event;

/// The bits of `sample_type`.
pub mod field {
    pub const IP: u64 = 1 << 0;
    pub const TID: u64 = 1 << 1;
    pub const TIME: u64 = 1 << 2;
    pub const ADDR: u64 = 1 << 3;
    pub const READ: u64 = 1 << 4;
    pub const CALLCHAIN: u64 = 1 << 5;
    pub const ID: u64 = 1 << 6;
    pub const CPU: u64 = 1 << 7;
    pub const PERIOD: u64 = 1 << 8;
    pub const STREAM_ID: u64 = 1 << 9;
    pub const RAW: u64 = 1 << 10;
    pub const BRANCH_STACK: u64 = 1 << 11;
    pub const REGS_USER: u64 = 1 << 12;
    pub const STACK_USER: u64 = 1 << 13;
    pub const WEIGHT: u64 = 1 << 14;
    pub const DATA_SRC: u64 = 1 << 15;
    pub const IDENTIFIER: u64 = 1 << 16;
    pub const TRANSACTION: u64 = 1 << 17;
    pub const REGS_INTR: u64 = 1 << 18;
    pub const PHYS_ADDR: u64 = 1 << 19;
    pub const AUX: u64 = 1 << 20;
    pub const CGROUP: u64 = 1 << 21;
    pub const DATA_PAGE_SIZE: u64 = 1 << 22;
    pub const CODE_PAGE_SIZE: u64 = 1 << 23;
    pub const WEIGHT_STRUCT: u64 = 1 << 24;
    pub const ALL: u64 = (1 << 25) - 1;
}

/// Bits of the word of flags.
pub mod flag {
    pub const EXCLUDE_KERNEL: u64 = 1 << 5;
    pub const FREQUENCY: u64 = 1 << 10;
    pub const SAMPLE_ID_ALL: u64 = 1 << 18;
    pub const USE_CLOCKID: u64 = 1 << 25;
    pub const CONTEXT_SWITCH: u64 = 1 << 26;
}

/// Linux's `CLOCK_MONOTONIC`.
pub const MONOTONIC: u32 = 1;
/// The size of `perf_event_attr` up to the last field that is read.
pub const BYTES: usize = 104;

/// How one event was opened.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Attributes {
    /// `type`.
    pub family: u32,
    /// `config`.
    pub config: u64,
    /// `sample_period` or `sample_freq`.
    pub period: u64,
    /// `sample_type`.
    pub sample_type: u64,
    /// `read_format`.
    pub read_format: u64,
    /// The bit fields, from `disabled` on.
    pub flags: u64,
    /// `branch_sample_type`.
    pub branch_sample_type: u64,
    /// `sample_regs_user`.
    pub user_registers: u64,
    /// `clockid`.
    pub clock: u32,
    /// `sample_regs_intr`.
    pub interrupt_registers: u64,
}

impl Attributes {
    /// Reads the structure, of any version: fields that it lacks are zero, as for the kernel.
    pub(super) fn decode(bytes: &[u8]) -> Self {
        let word = |at: usize| bytes.get(at..).and_then(|rest| Bytes(rest).u64()).unwrap_or(0);
        Self {
            family: word(0) as u32,
            config: word(8),
            period: word(16),
            sample_type: word(24),
            read_format: word(32),
            flags: word(40),
            branch_sample_type: word(72),
            user_registers: word(80),
            clock: (word(88) >> 32) as u32,
            interrupt_registers: word(96),
        }
    }

    /// The structure as perf.data holds it.
    pub fn encode(&self) -> Vec<u8> {
        let first = u64::from(self.family) | (BYTES as u64) << 32;
        let start = [first, self.config, self.period, self.sample_type, self.read_format, self.flags, 0, 0, 0];
        let end = [self.branch_sample_type, self.user_registers, u64::from(self.clock) << 32, self.interrupt_registers];
        start.into_iter().chain(end).flat_map(u64::to_le_bytes).collect()
    }

    pub(super) fn has(&self, field: u64) -> bool {
        self.sample_type & field != 0
    }

    /// The size of those of `fields` that it has, each being one word.
    pub(super) fn bytes_of(&self, fields: u64) -> usize {
        8 * (self.sample_type & fields).count_ones() as usize
    }

    /// Whether its records name their thread, and their time by the markers' clock.
    pub fn can_be_joined(&self) -> bool {
        self.has(field::TID) && self.has(field::TIME) && self.flags & flag::USE_CLOCKID != 0 && self.clock == MONOTONIC
    }

    /// Whether it records context switches, with their threads and times.
    pub fn has_switches(&self) -> bool {
        self.flags & flag::CONTEXT_SWITCH != 0 && self.flags & flag::SAMPLE_ID_ALL != 0
    }

    /// Whether it takes no samples in the kernel.
    pub fn excludes_kernel(&self) -> bool {
        self.flags & flag::EXCLUDE_KERNEL != 0
    }

    /// The nanoseconds between samples that it asks for, if that is a time.
    pub fn clock_period(&self) -> Option<u64> {
        let is_clock =
            Event::ALL.iter().any(|own| own.is_time() && (own.family, own.config) == (self.family, self.config));
        let period = match self.flags & flag::FREQUENCY {
            0 => is_clock.then_some(self.period),
            _ => 1_000_000_000_u64.checked_div(self.period),
        };
        period.filter(|&period| period > 0)
    }
}
