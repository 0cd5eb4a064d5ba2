//! The thread that takes the library's notes, one connection each.
//!
//! It waits for nothing but the note that it is reading, and for that only so long. So the
//! application, which may wait for an answer, always goes on.

use super::director::Director;
use super::gap::Gap;
use super::note::{Message, Note};
use super::transcript::Transcript;
use rustix::event::{PollFd, PollFlags, poll};
use std::fs::File;
use std::io::{self, PipeReader, PipeWriter, Read, Write};
use std::os::fd::AsRawFd;
use std::os::unix::net::{UnixListener, UnixStream};
use std::path::{Path, PathBuf};
use std::thread::JoinHandle;
use std::time::Duration;

/// The socket's name, as in `runtime/channel.rs`.
const SOCKET: &str = "socket";
/// The library writes a note at once, so only a stopped process takes this long.
const PATIENCE: Duration = Duration::from_secs(30);
/// The largest arguments take a quarter of this. No call from such a note is too long to store.
const NOTE_BYTES: u64 = 512 << 10;

pub struct Listener {
    socket: PathBuf,
    /// Closing it tells the thread to end, when it has taken the notes already sent.
    running: PipeWriter,
    thread: JoinHandle<Result<Transcript, Gap>>,
}

impl Listener {
    pub fn start(folder: &Path, transcript: Transcript) -> io::Result<Self> {
        // A socket's path has at most 107 bytes, and the folder's may have more.
        let opened = File::open(folder)?;
        let listener = UnixListener::bind(format!("/proc/self/fd/{}/{SOCKET}", opened.as_raw_fd()))?;
        listener.set_nonblocking(true)?;
        let (ended, running) = io::pipe()?;
        let thread = std::thread::Builder::new().spawn(move || listen(&listener, &ended, transcript))?;
        Ok(Self { socket: folder.join(SOCKET), running, thread })
    }

    pub fn finish(self) -> Result<Transcript, Gap> {
        drop(self.running);
        let transcript = self.thread.join().unwrap_or(Err(Gap::LostNote))?;
        // The library removes the socket when it cannot send a note.
        match (self.socket.exists(), transcript.calls.is_empty()) {
            (false, _) => Err(Gap::LostNote),
            (true, true) => Err(Gap::Silence),
            (true, false) => Ok(transcript),
        }
    }
}

fn listen(listener: &UnixListener, ended: &PipeReader, transcript: Transcript) -> Result<Transcript, Gap> {
    let (is_trial, mut transcript) = (transcript.director.is_some() || transcript.is_plan, Ok(transcript));
    while let Some(mut connection) = next_connection(listener, ended)? {
        // Notes are still read after a gap: writing to a closed connection would kill the application.
        let message = receive(&mut connection).ok_or(Gap::LostNote);
        let asks_for_orders =
            message.as_ref().is_ok_and(|own| matches!(own.note, Note::Before { .. } | Note::AfterLaunch {}));
        transcript = transcript.and_then(|mut transcript| {
            answer(&mut connection, &transcript.add(message?)?).map_err(|_| Gap::LostNote)?;
            Ok(transcript)
        });
        // The application must not go on with a search's data, whatever has gone wrong.
        if is_trial && transcript.is_err() && asks_for_orders {
            drop(answer(&mut connection, &Director::end()));
        }
    }
    transcript
}

fn answer(connection: &mut UnixStream, words: &[u64]) -> io::Result<()> {
    connection.write_all(&words.iter().flat_map(|word| word.to_le_bytes()).collect::<Vec<_>>())
}

/// Connections come in the order in which they were made, and there is none once the run has ended.
fn next_connection(listener: &UnixListener, ended: &PipeReader) -> io::Result<Option<UnixStream>> {
    let mut has_ended = false;
    loop {
        match listener.accept() {
            Ok((connection, _)) => return Ok(Some(connection)),
            Err(cause) if cause.kind() != io::ErrorKind::WouldBlock => return Err(cause),
            Err(_) if has_ended => return Ok(None),
            Err(_) => {}
        }
        let mut sources = [PollFd::new(listener, PollFlags::IN), PollFd::new(ended, PollFlags::IN)];
        rustix::io::retry_on_intr(|| poll(&mut sources, None))?;
        has_ended = !sources[1].revents().is_empty();
    }
}

fn receive(connection: &mut UnixStream) -> Option<Message> {
    connection.set_read_timeout(Some(PATIENCE)).ok()?;
    connection.set_write_timeout(Some(PATIENCE)).ok()?;
    let mut bytes = Vec::new();
    connection.take(NOTE_BYTES).read_to_end(&mut bytes).ok()?;
    io::copy(connection, &mut io::sink()).ok()?;
    serde_json::from_slice(&bytes).ok()
}
