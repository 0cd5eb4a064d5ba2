//! Sending notes to `wcet`, over a Unix socket in the folder that `WCET_CALLS` names.
//!
//! Each note has a connection of its own. So the notes of threads and processes cannot mix, and the
//! application may fork, or close descriptors that it does not know.

use crate::json::Json;
use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::net::Shutdown;
use std::os::fd::AsRawFd;
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

const SOCKET: &str = "socket";

static FOLDER: OnceLock<PathBuf> = OnceLock::new();

/// Finds `wcet`, before the application can change its environment. Until then, nothing is sent.
pub fn open() {
    if let Some(folder) = std::env::var_os("WCET_CALLS") {
        FOLDER.get_or_init(|| folder.into());
    }
}

pub fn folder() -> Option<&'static Path> {
    FOLDER.get().map(PathBuf::as_path)
}

/// Sends a message without waiting for `wcet` to read it.
pub fn tell(message: &Json) {
    attempt(|folder| send(folder, message));
}

/// Sends a message and waits for the answer, which ends when `wcet` closes the connection or dies.
pub fn ask(message: &Json) -> Option<Vec<u8>> {
    attempt(|folder| {
        let mut answer = Vec::new();
        send(folder, message)?.read_to_end(&mut answer)?;
        Ok(answer)
    })
}

fn attempt<T>(exchange: impl FnOnce(&Path) -> io::Result<T>) -> Option<T> {
    let folder = FOLDER.get()?;
    // A missing socket tells `wcet` that a note was lost. Removing it takes no descriptor and no space.
    exchange(folder).inspect_err(|_| drop(fs::remove_file(folder.join(SOCKET)))).ok()
}

fn send(folder: &Path, message: &Json) -> io::Result<UnixStream> {
    // A socket's path has at most 107 bytes, and the folder's may have more.
    let folder = File::open(folder)?;
    let mut connection = UnixStream::connect(format!("/proc/self/fd/{}/{SOCKET}", folder.as_raw_fd()))?;
    connection.write_all(message.0.as_bytes())?;
    connection.shutdown(Shutdown::Write)?;
    Ok(connection)
}
