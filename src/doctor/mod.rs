//! What this machine can do: one table of capabilities, which every command consults.
//!
//! A capability is available if its live probe succeeds and its version is at least the minimum.
//! Nothing is cached, so a driver that was not loaded a moment ago is found once it is.

mod driver;
mod probes;
mod simulator;
mod text;

pub use text::write_text;

use serde::Serialize;
use std::time::Duration;

/// The sampling period where [`Capability::FineSampling`] is available.
pub const FINE_PERIOD: Duration = Duration::from_micros(100);
/// The sampling period elsewhere.
pub const COARSE_PERIOD: Duration = Duration::from_millis(1);

/// Something that a command may need.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, clap::ValueEnum)]
#[serde(rename_all = "kebab-case")]
pub enum Capability {
    /// GPGPU-Sim's libcudart
    Simulator,
    /// Its scheduler trace
    Tracing,
    /// The CUDA compiler
    Nvcc,
    /// The CUDA driver, with a GPU
    Driver,
    /// Software event counters
    PerfEvents,
    /// The processor's event counters
    HardwareCounters,
    /// Samples and switch records
    Sampling,
    /// Samples every 100 us
    FineSampling,
}

/// A major and a minor version.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Version(pub u32, pub u32);

/// What a probe saw. The version is `None` if the thing was not there to ask.
struct Probe {
    version: Option<Version>,
    outcome: Result<String, String>,
}

struct Row {
    /// What the version is that of.
    versioned: &'static str,
    minimum: Version,
    probe: fn() -> Probe,
    needed_for: &'static str,
    help: &'static str,
}

/// The first Linux whose switch records tell preemption from blocking.
const SWITCH_RECORDS: Version = Version(4, 17);
/// The first Linux with `PERF_FLAG_FD_CLOEXEC`.
const PERF_EVENTS: Version = Version(3, 14);
/// The first CUDA with `compute_70`.
const CUDA: Version = Version(9, 0);

impl Capability {
    fn row(self) -> Row {
        match self {
            Self::Simulator => Row {
                versioned: "GPGPU-Sim",
                minimum: Version(4, 0),
                probe: simulator::probe,
                needed_for: "wcet analyse -- COMMAND",
                help: "build GPGPU-Sim 4 and source its setup_environment, so that its libcudart comes first in LD_LIBRARY_PATH",
            },
            Self::Tracing => Row {
                versioned: "GPGPU-Sim",
                minimum: Version(4, 0),
                probe: simulator::probe_tracing,
                needed_for: "wcet analyse -- COMMAND",
                help: crate::campaign::Runtime::BUILD_WITH_TRACE,
            },
            Self::Nvcc => Row {
                versioned: "CUDA",
                minimum: CUDA,
                probe: probes::nvcc,
                needed_for: "building applications and PTX",
                help: "install the CUDA toolkit, and add its bin folder to PATH or set CUDA_INSTALL_PATH",
            },
            Self::Driver => Row {
                versioned: "CUDA",
                minimum: CUDA,
                probe: driver::probe,
                needed_for: "wcet host on a real GPU",
                help: "install NVIDIA's driver and load its kernel module; the simulator needs neither",
            },
            Self::PerfEvents => Row {
                versioned: "Linux",
                minimum: PERF_EVENTS,
                probe: probes::perf_events,
                needed_for: "wcet host --events",
                help: "on Linux, run `sysctl kernel.perf_event_paranoid=2` or lower; a container must allow perf_event_open",
            },
            Self::HardwareCounters => Row {
                versioned: "Linux",
                minimum: PERF_EVENTS,
                probe: probes::hardware_counters,
                needed_for: "cycles, instructions, cache and branch events",
                help: "with perf events allowed, use a physical machine, or a virtual one that is given the processor's counters",
            },
            Self::Sampling => Row {
                versioned: "Linux",
                minimum: SWITCH_RECORDS,
                probe: || probes::sampling(COARSE_PERIOD, 0.0),
                needed_for: "wcet host --sample",
                help: "on Linux 4.17 or later, allow perf events, and keep kernel.perf_event_mlock_kb at 516 or more",
            },
            Self::FineSampling => Row {
                versioned: "Linux",
                minimum: SWITCH_RECORDS,
                probe: || probes::sampling(FINE_PERIOD, 0.8),
                needed_for: "a sampling period of 100 us, in place of 1 ms",
                help: "with sampling available, keep kernel.perf_event_max_sample_rate above 10000, on a kernel with high-resolution timers",
            },
        }
    }

    /// Probes it now.
    pub fn check(self) -> Finding {
        self.judge((self.row().probe)())
    }

    /// The same, as an error unless it is available.
    pub fn require(self) -> Result<(), Lacking> {
        self.check().required()
    }

    fn judge(self, Probe { version, outcome }: Probe) -> Finding {
        let Row { versioned, minimum, needed_for, help, .. } = self.row();
        let (state, detail) = match (version, outcome) {
            (Some(own), _) if own < minimum => (State::TooOld, format!("{versioned} {own} is older than {minimum}")),
            (None, Ok(detail)) => (State::Missing, format!("its version cannot be told: {detail}")),
            (_, Ok(detail)) => (State::Available, detail),
            (_, Err(cause)) => (State::Missing, cause),
        };
        let help = (state != State::Available).then_some(help);
        Finding { capability: self, state, versioned, version, minimum, detail, needed_for, help }
    }
}

/// Whether a capability can be used.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum State {
    /// It can.
    Available,
    /// Its version is below the minimum.
    TooOld,
    /// Its probe failed.
    Missing,
}

/// One capability, as it was found.
#[derive(Clone, Debug, Serialize)]
pub struct Finding {
    /// Which one.
    pub capability: Capability,
    /// Whether it can be used.
    pub state: State,
    /// What the versions are those of.
    pub versioned: &'static str,
    /// The version found. Null if there was nothing to ask.
    pub version: Option<Version>,
    /// The least version that will do.
    pub minimum: Version,
    /// What the probe saw.
    pub detail: String,
    /// What uses it.
    pub needed_for: &'static str,
    /// How to get it, if it cannot be used.
    pub help: Option<&'static str>,
}

impl Finding {
    /// An error unless it is available.
    pub fn required(&self) -> Result<(), Lacking> {
        self.help.map_or(Ok(()), |help| Err(Lacking { capability: self.capability, cause: self.detail.clone(), help }))
    }
}

/// A capability that is needed and cannot be used.
#[derive(Debug, thiserror::Error)]
#[error("{capability} is unavailable: {cause}\n  help: {help}")]
pub struct Lacking {
    /// Which one.
    pub capability: Capability,
    /// What its probe saw.
    pub cause: String,
    /// How to get it.
    pub help: &'static str,
}

/// The result of `wcet doctor`.
#[derive(Clone, Debug, Serialize)]
pub struct Checkup {
    /// The version of this layout. Fields may be added without changing it.
    pub schema: u32,
    /// Every capability.
    pub capabilities: Vec<Finding>,
}

impl Checkup {
    /// Probes everything.
    pub fn run() -> Self {
        let all = <Capability as clap::ValueEnum>::value_variants();
        Self { schema: 1, capabilities: all.iter().map(|capability| capability.check()).collect() }
    }
}

/// The finest sampling period that both the kernel's version and a probe allow.
pub fn sampling_period() -> Result<Duration, Lacking> {
    period_given(Capability::check)
}

fn period_given(check: impl Fn(Capability) -> Finding) -> Result<Duration, Lacking> {
    match check(Capability::FineSampling).state {
        State::Available => Ok(FINE_PERIOD),
        _ => check(Capability::Sampling).required().map(|()| COARSE_PERIOD),
    }
}

impl Version {
    /// The version at the start of a text such as `6.1.0-18-amd64`.
    fn parse(text: &str) -> Option<Self> {
        let (major, rest) = text.split_once('.')?;
        Some(Self(major.parse().ok()?, rest.split(|c: char| !c.is_ascii_digit()).next()?.parse().ok()?))
    }
}

impl std::fmt::Display for Version {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{}.{}", self.0, self.1)
    }
}

impl Serialize for Version {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

impl std::fmt::Display for Capability {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        clap::ValueEnum::to_possible_value(self).map_or(Ok(()), |value| f.write_str(value.get_name()))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_fine_period_needs_both_version_and_probe() {
        let period = |version, fine_works: bool| {
            period_given(|own| {
                let works = fine_works || own == Capability::Sampling;
                own.judge(Probe { version, outcome: if works { Ok(String::new()) } else { Err(String::new()) } })
            })
            .ok()
        };
        assert_eq!(period(Version::parse("6.1.0-18-amd64"), true), Some(FINE_PERIOD));
        assert_eq!(period(Version::parse("4.17-rc1"), false), Some(COARSE_PERIOD));
        assert_eq!(period(Version::parse("4.9.0"), true), None);
        assert_eq!(period(None, true), None);
    }
}
