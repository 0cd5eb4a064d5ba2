//! A child process in a group of its own, with a time limit, read as a stream.

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::process::{Pid, Signal, kill_process_group};
use std::fs::File;
use std::io::{self, Read, Write};
use std::os::unix::process::CommandExt;
use std::process::{Child, ChildStderr, ChildStdout, Command, ExitStatus, Stdio};
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

/// How long a process has to clean up between SIGTERM and SIGKILL. `srun` cancels its job then.
const GRACE: Duration = Duration::from_secs(3);
/// How long the output of a failed process is still read.
const LAST_WORDS: Duration = Duration::from_millis(200);
/// How often the limits are checked while nothing is written.
const TICK: Timespec = Timespec { tv_sec: 0, tv_nsec: 50_000_000 };
const KEPT_BYTES: usize = 16 << 10;
const SHOWN_LINES: usize = 8;
const SHOWN_COLUMNS: usize = 200;

/// The leader of each group. It ends the group when our end of its input closes, so not even
/// `kill -9` leaves a simulation running. While it lives, the group's ID cannot go to a stranger.
const GUARD: &str = "trap '' TERM INT HUP; read -r line; kill -s KILL 0";

/// How a process ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Ending {
    Exited(ExitStatus),
    TimedOut(Duration),
    Interrupted,
    /// Its reader gave up before the end of the output.
    Abandoned,
}

/// The two ends of one output stream, and all of it in a file if that was asked for.
#[derive(Default)]
pub struct Output {
    head: Vec<u8>,
    tail: Vec<u8>,
    log: Option<File>,
    pub log_error: Option<io::Error>,
}

impl Output {
    fn add(&mut self, bytes: &[u8]) {
        self.head.extend(&bytes[..bytes.len().min(KEPT_BYTES - self.head.len())]);
        self.tail.extend(&bytes[bytes.len().saturating_sub(KEPT_BYTES)..]);
        self.tail.drain(..self.tail.len().saturating_sub(KEPT_BYTES));
        if let Some(Err(error)) = self.log.as_mut().map(|log| log.write_all(bytes)) {
            (self.log, self.log_error) = (None, Some(error));
        }
    }

    /// The rest of the first line that holds `words`, near either end of the stream.
    pub fn after(&self, words: &str) -> Option<String> {
        [&self.head, &self.tail].into_iter().find_map(|bytes| {
            let rest = &bytes[memchr::memmem::find(bytes, words.as_bytes())? + words.len()..];
            Some(String::from_utf8_lossy(rest.split(|&byte| byte == b'\n').next()?).into_owned())
        })
    }

    pub fn has(&self, words: &str) -> bool {
        self.after(words).is_some()
    }

    fn last_lines(&self, stream: &str) -> String {
        let text = String::from_utf8_lossy(&self.tail);
        let lines: Vec<_> = text.lines().filter(|line| !line.trim().is_empty()).collect();
        let shown = lines[lines.len().saturating_sub(SHOWN_LINES)..].iter().map(|line| {
            let start: String = line.chars().take(SHOWN_COLUMNS).collect();
            format!("\n    | {}", crate::printable::line(&start).trim_end())
        });
        if lines.is_empty() { String::new() } else { format!("\n  end of its {stream}:{}", shown.collect::<String>()) }
    }
}

/// A running process. Reading it gives its standard output, which ends early at a time limit or an
/// interruption. Dropping it ends all that it started.
pub struct Process<'a> {
    guard: Child,
    child: Child,
    pipes: (Option<ChildStdout>, Option<ChildStderr>),
    pub stdout: Output,
    pub stderr: Output,
    started: Instant,
    timeout: Option<Duration>,
    stop: &'a AtomicBool,
    cut_short: Option<Ending>,
    /// Whether the pipe holds enough for the writer to go on while the reader sleeps.
    is_roomy: bool,
    /// Since when the process has been gone, with its output still open.
    gone: Option<Instant>,
    has_warned: bool,
}

impl<'a> Process<'a> {
    pub fn start(command: &mut Command, timeout: Option<Duration>, stop: &'a AtomicBool) -> io::Result<Self> {
        let mut guard = Command::new("/bin/sh");
        guard.args(["-c", GUARD]).stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null());
        let mut guard = guard.process_group(0).spawn()?;
        command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped());
        let mut child = command.process_group(guard.id() as i32).spawn().inspect_err(|_| drop(guard.wait()))?;
        let pipes = (child.stdout.take(), child.stderr.take());
        #[cfg(target_os = "linux")]
        let is_roomy = pipes.0.as_ref().is_some_and(|pipe| rustix::pipe::fcntl_setpipe_size(pipe, 1 << 20).is_ok());
        #[cfg(not(target_os = "linux"))]
        let is_roomy = false;
        let (stdout, stderr, cut_short, gone, has_warned) = Default::default();
        let started = Instant::now();
        Ok(Self { guard, child, pipes, stdout, stderr, started, timeout, stop, cut_short, is_roomy, gone, has_warned })
    }

    /// Copies standard output and standard error to these files.
    pub fn log_to(&mut self, [stdout, stderr]: [File; 2]) {
        (self.stdout.log, self.stderr.log) = (Some(stdout), Some(stderr));
    }

    /// The end of both streams, for a message.
    pub fn last_lines(&self) -> String {
        self.stdout.last_lines("standard output") + &self.stderr.last_lines("standard error")
    }

    fn is_cut_short(&mut self) -> bool {
        let late = self.timeout.filter(|&timeout| self.started.elapsed() > timeout).map(Ending::TimedOut);
        self.cut_short = self.cut_short.or(self.stop.load(Ordering::Relaxed).then_some(Ending::Interrupted)).or(late);
        self.cut_short.is_some()
    }

    /// Waits for output, takes in any standard error, and says whether standard output is ready.
    fn wait_for_output(&mut self, patience: Timespec) -> io::Result<bool> {
        let stdout = self.pipes.0.as_ref().map(|pipe| PollFd::new(pipe, PollFlags::IN));
        let stderr = self.pipes.1.as_ref().map(|pipe| PollFd::new(pipe, PollFlags::IN));
        let mut pipes: smallvec::SmallVec<[_; 2]> = stdout.into_iter().chain(stderr).collect();
        match poll(&mut pipes, Some(&patience)) {
            Ok(_) | Err(rustix::io::Errno::INTR) => {}
            Err(error) => return Err(error.into()),
        }
        let ready = [pipes.first(), pipes.last()].map(|pipe| pipe.is_some_and(|pipe| !pipe.revents().is_empty()));
        drop(pipes);
        if let Some(pipe) = self.pipes.1.as_mut().filter(|_| ready[1]) {
            let mut buffer = [0; 64 << 10];
            match pipe.read(&mut buffer)? {
                0 => self.pipes.1 = None,
                count => self.stderr.add(&buffer[..count]),
            }
        }
        Ok(ready[0] && self.pipes.0.is_some())
    }

    /// After a success, what the process left running may be the simulation itself, so only a
    /// failure ends the reading before the output does.
    fn check_silence(&mut self) -> io::Result<()> {
        let Some(status) = self.child.try_wait()? else { return Ok(()) };
        match self.gone.get_or_insert_with(Instant::now).elapsed() {
            since if !status.success() && since > LAST_WORDS => self.cut_short = Some(Ending::Exited(status)),
            since if since > GRACE && !self.has_warned => {
                tracing::warn!(
                    "the command has exited; waiting for a process that it left holding its standard output"
                );
                self.has_warned = true;
            }
            _ => {}
        }
        Ok(())
    }

    /// Waits for the process to end, or ends it if its output was not read to the end.
    pub fn finish(&mut self) -> io::Result<Ending> {
        let pause = Timespec { tv_sec: 0, tv_nsec: 1_000_000 };
        while self.pipes.0.is_none() && !self.is_cut_short() {
            let status = self.child.try_wait()?;
            self.wait_for_output(if status.is_some() { Timespec::default() } else { pause })?;
            if let Some(status) = status {
                return Ok(Ending::Exited(status));
            }
        }
        self.signal(Signal::TERM);
        self.pipes.0 = None;
        let asked = Instant::now();
        while self.child.try_wait()?.is_none() && asked.elapsed() < GRACE {
            self.wait_for_output(pause)?;
        }
        self.signal(Signal::KILL);
        Ok(self.cut_short.unwrap_or(Ending::Abandoned))
    }

    fn signal(&self, signal: Signal) {
        // The only possible failure is that the group has already ended.
        let _ = kill_process_group(Pid::from_child(&self.guard), signal);
    }
}

impl Read for Process<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while self.pipes.0.is_some() && !self.is_cut_short() && !buffer.is_empty() {
            let is_ready = self.wait_for_output(TICK)?;
            let Some(pipe) = self.pipes.0.as_mut().filter(|_| is_ready) else {
                self.check_silence()?;
                continue;
            };
            let count = pipe.read(buffer)?;
            self.stdout.add(&buffer[..count]);
            if count == 0 {
                self.pipes.0 = None;
            } else if self.is_roomy && count < buffer.len().min(64 << 10) {
                // The simulator writes 4 KiB at a time, and waking up for each write slows it down.
                std::thread::sleep(Duration::from_millis(2));
            }
            return Ok(count);
        }
        Ok(0)
    }
}

impl Drop for Process<'_> {
    fn drop(&mut self) {
        self.signal(Signal::KILL);
        // The child may have left the group. None of these fails unless the process is gone.
        let _ = (self.child.kill(), self.child.wait(), self.guard.wait());
    }
}

/// What happened, to follow "it".
impl std::fmt::Display for Ending {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        use std::os::unix::process::ExitStatusExt;
        match *self {
            Self::Exited(status) => match status.signal() {
                Some(signal) => {
                    let name = signal_hook::low_level::signal_name(signal).unwrap_or("unknown");
                    write!(f, "was killed by signal {signal} ({name})")
                }
                None => write!(f, "exited with status {}", status.code().unwrap_or_default()),
            },
            Self::TimedOut(limit) => write!(f, "timed out after {}", humantime::format_duration(limit)),
            Self::Interrupted | Self::Abandoned => write!(f, "was stopped"),
        }
    }
}
