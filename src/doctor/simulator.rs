//! Examining the libcudart that an application started from here would load.
//!
//! The simulator cannot start without a CUDA application, so the library is read and not run.

use super::{Probe, Version};
use crate::campaign::BANNER;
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

fn examine(judge: impl FnOnce(String, &[u8]) -> Result<String, String>) -> Probe {
    let find = || {
        let folders = std::env::var_os(SEARCH_PATH).unwrap_or_default();
        let path = std::env::split_paths(&folders).find_map(runtime_in);
        let path = path.ok_or(format!("there is no libcudart on {SEARCH_PATH}"))?;
        let name = path.display().to_string();
        let bytes = std::fs::read(&path).map_err(|error| format!("{name} cannot be read: {error}"))?;
        let version = memmem::find_iter(&bytes, BANNER).find_map(|at| {
            let rest = &bytes[at + BANNER.len()..];
            Version::parse(&String::from_utf8_lossy(&rest[..rest.len().min(16)]))
        });
        let version = version.ok_or(format!("{name} comes first on {SEARCH_PATH}, and is not the simulator's"))?;
        Ok(Probe { version: Some(version), outcome: judge(name, &bytes) })
    };
    find().unwrap_or_else(|cause| Probe { version: None, outcome: Err(cause) })
}

pub fn probe() -> Probe {
    examine(|name, _| Ok(name))
}

pub fn probe_tracing() -> Probe {
    examine(|name, bytes| match memmem::find(bytes, ISSUE_LINE) {
        Some(_) => Ok("the scheduler trace is built in".into()),
        None => Err(format!("{name} was built without the scheduler trace")),
    })
}
