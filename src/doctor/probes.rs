//! The probes of the compiler and of perf_event.

use super::{Probe, Version};
use crate::campaign::{Ending, Process};
use crate::host::events::Event;
use crate::host::perf::{achieved_rate, can_count};
use std::io;
use std::path::PathBuf;
use std::process::Command;
use std::sync::atomic::AtomicBool;
use std::time::Duration;

const PATIENCE: Duration = Duration::from_secs(20);

pub fn nvcc() -> Probe {
    let path = std::env::var_os("PATH").unwrap_or_default();
    let toolkit = std::env::var_os("CUDA_INSTALL_PATH").map(|folder| PathBuf::from(folder).join("bin"));
    let mut candidates = std::env::split_paths(&path).chain(toolkit).map(|folder| folder.join("nvcc"));
    let Some(nvcc) = candidates.find(|path| path.is_file()) else {
        return Probe { version: None, outcome: Err("there is no nvcc on PATH or under CUDA_INSTALL_PATH".into()) };
    };
    let (name, stop) = (nvcc.display(), AtomicBool::new(false));
    let ask = || {
        let mut process = Process::start(Command::new(&nvcc).arg("--version"), Some(PATIENCE), &stop)?;
        io::copy(&mut process, &mut io::sink())?;
        io::Result::Ok((process.finish()?, process.stdout.after("release ")))
    };
    match ask() {
        Ok((Ending::Exited(status), release)) if status.success() => {
            Probe { version: release.as_deref().and_then(Version::parse), outcome: Ok(name.to_string()) }
        }
        Ok((ending, _)) => Probe { version: None, outcome: Err(format!("{name} --version {ending}")) },
        Err(error) => Probe { version: None, outcome: Err(format!("{name} cannot be run: {error}")) },
    }
}

fn of_linux(outcome: Result<String, String>) -> Probe {
    let system = rustix::system::uname();
    let release = system.release().to_str().ok().filter(|_| system.sysname() == c"Linux");
    Probe { version: release.and_then(Version::parse), outcome }
}

fn counter(event: Event) -> Probe {
    let works = |with_kernel| format!("counts in user {}", if with_kernel { "and kernel mode" } else { "mode only" });
    of_linux(can_count(event).map(works).map_err(|error| event.refusal(&error)))
}

pub fn perf_events() -> Probe {
    counter(Event::TASK_CLOCK)
}

pub fn hardware_counters() -> Probe {
    counter(Event::INSTRUCTIONS)
}

/// The kernel accepts periods that it does not deliver, so more than `share` of the samples must arrive.
pub fn sampling(period: Duration, share: f64) -> Probe {
    let asked = 1.0 / period.as_secs_f64();
    of_linux(achieved_rate(period).map_err(|error| Event::CPU_CLOCK.refusal(&error)).and_then(|rate| {
        let words = format!("{rate:.0} Hz achieved of {asked:.0} Hz asked for");
        if rate > share * asked { Ok(words) } else { Err(words) }
    }))
}
