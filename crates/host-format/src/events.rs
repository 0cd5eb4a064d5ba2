//! The events that can be counted, and their names.

use std::io;

/// `perf_event_attr.type` of the generic hardware events.
pub const HARDWARE: u32 = 0;
/// `perf_event_attr.type` of the events that the kernel counts itself.
pub const SOFTWARE: u32 = 1;

/// Something that perf_event counts.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Event {
    /// Its name in perf, then its other names there and its PAPI preset.
    pub names: &'static [&'static str],
    /// [`HARDWARE`] or [`SOFTWARE`].
    pub family: u32,
    /// Its number in that family.
    pub config: u64,
}

const fn event(family: u32, config: u64, names: &'static [&'static str]) -> Event {
    Event { names, family, config }
}

impl Event {
    /// Processor time, by a timer for each processor.
    pub const CPU_CLOCK: Self = event(SOFTWARE, 0, &["cpu-clock"]);
    /// The time for which a thread ran.
    pub const TASK_CLOCK: Self = event(SOFTWARE, 1, &["task-clock"]);
    /// How often a thread left its processor.
    pub const CONTEXT_SWITCHES: Self = event(SOFTWARE, 3, &["context-switches", "cs"]);
    /// How often a thread moved to another processor.
    pub const MIGRATIONS: Self = event(SOFTWARE, 4, &["cpu-migrations", "migrations"]);
    /// Retired instructions.
    pub const INSTRUCTIONS: Self = event(HARDWARE, 1, &["instructions", "PAPI_TOT_INS"]);

    /// Every event. perf's generic cache events count the last level, taken here to be the third.
    pub const ALL: [Self; 14] = [
        Self::TASK_CLOCK,
        Self::CPU_CLOCK,
        event(SOFTWARE, 2, &["page-faults", "faults"]),
        event(SOFTWARE, 5, &["minor-faults"]),
        event(SOFTWARE, 6, &["major-faults"]),
        Self::CONTEXT_SWITCHES,
        Self::MIGRATIONS,
        event(HARDWARE, 0, &["cycles", "cpu-cycles", "PAPI_TOT_CYC"]),
        event(HARDWARE, 9, &["ref-cycles", "PAPI_REF_CYC"]),
        Self::INSTRUCTIONS,
        event(HARDWARE, 2, &["cache-references", "PAPI_L3_TCA"]),
        event(HARDWARE, 3, &["cache-misses", "PAPI_L3_TCM"]),
        event(HARDWARE, 4, &["branches", "branch-instructions", "PAPI_BR_INS"]),
        event(HARDWARE, 5, &["branch-misses", "PAPI_BR_MSP"]),
    ];

    /// The event with exactly this name.
    pub fn named(name: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|event| event.names.contains(&name))
    }

    /// Whether it counts nanoseconds.
    pub fn is_time(self) -> bool {
        self == Self::TASK_CLOCK || self == Self::CPU_CLOCK
    }

    /// Why `perf_event_open` failed for it, in words.
    pub fn refusal(self, error: &io::Error) -> String {
        let cause = match error.kind() {
            io::ErrorKind::PermissionDenied => "kernel.perf_event_paranoid or a seccomp filter forbids it",
            io::ErrorKind::NotFound | io::ErrorKind::Unsupported if self.family == HARDWARE => {
                "this processor or virtual machine has no such hardware counter"
            }
            io::ErrorKind::NotFound | io::ErrorKind::Unsupported => "this kernel does not count it",
            io::ErrorKind::InvalidInput if self.family == HARDWARE => {
                "the processor cannot count it together with the events before it"
            }
            _ => "perf_event_open failed",
        };
        format!("{cause}: {error}")
    }
}
