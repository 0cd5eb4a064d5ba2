//! Launch records: an application's calls into the CUDA runtime, as the library in `runtime/` sees them.
//!
//! For each run, a private folder holds the library and a socket. The library sends a note of each
//! call there, and a thread turns the notes into [`HostCall`]s as they come. Nothing here fails a
//! run: whatever leaves a doubt about its calls is a [`Gap`], which is stored in their place.

mod director;
mod gap;
mod listener;
mod memory;
mod note;
mod parameters;
mod streams;
mod transcript;

use super::names::WORKSPACE;
use super::trial::{Action, Place, Segment, Trial};
use crate::cfg::Program;
use crate::trace::{HostCall, LaunchRecord};
use crate::units::Bytes;
use director::Director;
use gap::Gap;
use listener::Listener;
use std::ffi::{OsStr, OsString};
use std::fs::{self, File, Permissions};
use std::io::{self, Read, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::process::Command;
use tempfile::TempDir;
use transcript::Transcript;

/// Empty on a system for which it cannot be built.
const LIBRARY: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/preload.so"));
const LIBRARY_NAME: &str = "libwcet-preload.so";

/// The file of a trial's data, as in `runtime/trial.rs`.
const DATA: &str = "data";

/// A trial whose orders were all carried out.
pub struct Carried {
    /// What was read or written.
    pub segments: Vec<Segment>,
    pub last_launch: Option<LaunchRecord>,
}

/// Records the calls of one run.
pub struct Recorder(Result<(Listener, TempDir), Gap>);

impl Recorder {
    pub fn start() -> Self {
        Self(unpack().and_then(|folder| Ok((Listener::start(folder.path(), Transcript::default())?, folder))))
    }

    /// One that also has the library carry out a trial.
    pub fn for_trial(trial: &Trial) -> Result<Self, Gap> {
        let folder = unpack()?;
        let mut data = File::create(folder.path().join(DATA))?;
        if let Action::Time(segments) = &trial.action {
            segments.iter().try_for_each(|segment| data.write_all(&segment.bytes))?;
        }
        let listener = Listener::start(folder.path(), Transcript::of_a_trial(Director::new(trial)))?;
        Ok(Self(Ok((listener, folder))))
    }

    /// One that has the library leave out all launches and copies.
    pub fn for_plan() -> Result<Self, Gap> {
        let folder = unpack()?;
        File::create(folder.path().join(DATA))?;
        Ok(Self(Ok((Listener::start(folder.path(), Transcript::of_a_plan())?, folder))))
    }

    /// The calls of a process that has ended.
    pub fn calls(self) -> Result<Vec<HostCall>, Gap> {
        self.0.and_then(|(listener, _folder)| Ok(listener.finish()?.calls))
    }

    /// How a trial has ended, if it got that far.
    pub fn finish_trial(self) -> Result<Option<Carried>, Gap> {
        let (listener, folder) = self.0?;
        let Transcript { calls, director, .. } = listener.finish()?;
        let Some(director) = director.filter(|director| director.has_ended) else { return Ok(None) };
        let mut data = File::open(folder.path().join(DATA))?;
        let read = |(place, size): (Place, Bytes)| {
            let mut bytes = vec![0; size.0 as usize];
            data.read_exact(&mut bytes).map(|()| Segment { place, bytes })
        };
        let segments = director.layout.into_iter().map(read).collect::<io::Result<_>>()?;
        let launch = |call| if let HostCall::Launch(record) = call { Some(record) } else { None };
        Ok(Some(Carried { segments, last_launch: calls.into_iter().rev().find_map(launch) }))
    }

    /// Has a command, and all that it starts, load the library.
    pub fn attach(&self, command: &mut Command) {
        let Ok((_, folder)) = &self.0 else { return };
        command.env("WCET_CALLS", folder.path());
        preload(folder.path(), command);
    }

    /// The calls of a run that has ended, or why there are none. Their arguments fit `program`.
    pub fn finish(self, program: &Program) -> Vec<HostCall> {
        let checked = self.calls().and_then(|calls| parameters::check(&calls, program).map(|()| calls));
        checked.unwrap_or_else(|gap| vec![HostCall::Unrecorded(gap.to_string())])
    }
}

/// Has a command, and all that it starts, load the library that is unpacked in a folder.
pub fn preload(folder: &Path, command: &mut Command) {
    // After the user's own libraries, it sees the calls that those add or change.
    command.env("LD_PRELOAD", appended("LD_PRELOAD", folder.join(LIBRARY_NAME).as_os_str()));
    // AddressSanitizer would refuse to start behind another library, though this one hides none of its functions.
    command.env("ASAN_OPTIONS", appended("ASAN_OPTIONS", "verify_asan_link_order=0".as_ref()));
}

/// Writes the library to a new private folder, from which the loader can take it.
pub fn unpack() -> Result<TempDir, Gap> {
    if LIBRARY.is_empty() {
        return Err(Gap::OtherSystem);
    }
    let temporary = std::env::temp_dir().canonicalize()?;
    // LD_PRELOAD has no quoting for its separators, or for the loader's variables.
    if temporary.as_os_str().as_encoded_bytes().iter().any(|byte| b" :$".contains(byte)) {
        return Err(Gap::SeparatorInPath);
    }
    if !allows_execution(&temporary) {
        return Err(Gap::NoExecution);
    }
    let private = Permissions::from_mode(0o700);
    let folder = tempfile::Builder::new().prefix(WORKSPACE).permissions(private).tempdir_in(temporary)?;
    fs::write(folder.path().join(LIBRARY_NAME), LIBRARY)?;
    Ok(folder)
}

#[cfg(target_os = "linux")]
fn allows_execution(folder: &Path) -> bool {
    use rustix::fs::{StatVfsMountFlags, statvfs};
    !statvfs(folder).is_ok_and(|mount| mount.f_flag.contains(StatVfsMountFlags::NOEXEC))
}

#[cfg(not(target_os = "linux"))]
fn allows_execution(_: &Path) -> bool {
    true
}

/// The colon-separated list in an environment variable, with one more item.
fn appended(variable: &str, item: &OsStr) -> OsString {
    let mut list = std::env::var_os(variable).unwrap_or_default();
    if !list.is_empty() {
        list.push(":");
    }
    list.push(item);
    list
}
