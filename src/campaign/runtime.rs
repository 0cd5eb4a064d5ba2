//! Examining the libcudart that an application started from here would load.
//!
//! The simulator cannot start without a CUDA application, so the library is read and not run.

use super::diagnosis::BANNER;
use itertools::Itertools;
use memchr::memmem;
use std::path::PathBuf;

/// The scheduler trace's line for an issue. A build with TRACE=0 leaves its format string out.
const ISSUE_LINE: &[u8] = b"issued %u instructions\n\0";
const SEARCH_PATH: &str = if cfg!(target_os = "macos") { "DYLD_LIBRARY_PATH" } else { "LD_LIBRARY_PATH" };

fn runtime_in(folder: PathBuf) -> Option<PathBuf> {
    let paths = folder.read_dir().ok()?.filter_map(|entry| Some(entry.ok()?.path()));
    let is_runtime = |name: &str| name.starts_with("libcudart.so") || name == "libcudart.dylib";
    paths
        .filter(|path| path.file_name().and_then(|name| name.to_str()).is_some_and(is_runtime))
        .sorted()
        .find(|path| path.is_file())
}

/// The simulator's library.
pub struct Runtime {
    /// Its path, for messages.
    pub name: String,
    /// The start of what its banner gives as its version.
    pub version: String,
    /// Whether the scheduler trace is built in.
    pub can_trace: bool,
}

/// Why no simulator would be loaded.
#[derive(Debug, thiserror::Error)]
pub enum NoSimulator {
    #[error("there is no libcudart on {SEARCH_PATH}")]
    Absent,
    #[error("{0} cannot be read: {1}")]
    Unreadable(String, std::io::Error),
    #[error("{0} comes first on {SEARCH_PATH}, and is not the simulator's")]
    Other(String),
}

impl Runtime {
    /// What to do about a simulator that cannot trace.
    pub const BUILD_WITH_TRACE: &str = "use a GPGPU-Sim 4 that was built without TRACE=0; one that prints issue tuples needs only --no-scheduler-trace";

    pub fn find() -> Result<Self, NoSimulator> {
        let folders = std::env::var_os(SEARCH_PATH).unwrap_or_default();
        let path = std::env::split_paths(&folders).find_map(runtime_in).ok_or(NoSimulator::Absent)?;
        let name = path.display().to_string();
        let bytes = std::fs::read(&path).map_err(|cause| NoSimulator::Unreadable(name.clone(), cause))?;
        let mut after_banner = memmem::find_iter(&bytes, BANNER).map(|at| &bytes[at + BANNER.len()..]);
        let Some(rest) = after_banner.find(|rest| rest.first().is_some_and(u8::is_ascii_digit)) else {
            return Err(NoSimulator::Other(name));
        };
        let version = String::from_utf8_lossy(&rest[..rest.len().min(16)]).into_owned();
        Ok(Self { name, version, can_trace: memmem::find(&bytes, ISSUE_LINE).is_some() })
    }

    /// Why it gives no trace, if it cannot.
    pub fn lacking_trace(&self) -> Option<String> {
        (!self.can_trace).then(|| format!("{} was built without the scheduler trace", self.name))
    }
}
