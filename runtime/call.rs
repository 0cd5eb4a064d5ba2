//! What happens around each call into the runtime.

use crate::channel;
use crate::host;
use crate::json::{Json, json};
use crate::system::keeping_errno;
use crate::trial;
use crate::types::{Address, Size};
use std::cell::Cell;
use std::os::unix::ffi::OsStrExt;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicU64};

/// Whether a call's place among those of other threads matters.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Order {
    /// It changes the device. Of two such calls at once, only the runtime knows which came first.
    Matters,
    /// It waits, or sets up a later call.
    Free,
}

static HAS_STARTED: AtomicBool = AtomicBool::new(false);
static THREADS: AtomicU64 = AtomicU64::new(0);
/// The calls under way whose order matters.
static UNDER_WAY: AtomicU64 = AtomicU64::new(0);

// These have no destructor, so they still work in the application's exit handlers.
thread_local! {
    static THREAD: u64 = THREADS.fetch_add(1, SeqCst);
    static IS_IN_CALL: Cell<bool> = const { Cell::new(false) };
}

/// Makes the call `name`, which may launch a `kernel`, and sends the note that `describe` makes of its result. A call that a plan
/// leaves out has the default result, which is success.
pub fn observe<R: Default>(
    name: &str,
    order: Order,
    kernel: Option<(Address, Option<Size>)>,
    call: impl FnOnce() -> R,
    describe: impl FnOnce(&R) -> Option<Json>,
) -> R {
    // What the runtime asks of itself is part of the application's call.
    if IS_IN_CALL.replace(true) {
        return call();
    }
    if !HAS_STARTED.swap(true, SeqCst) {
        keeping_errno(start);
    }
    let overlaps = order == Order::Matters && UNDER_WAY.fetch_add(1, SeqCst) > 0;
    let is_launch = kernel.is_some();
    let is_copy = name.starts_with("cudaMemcpy") || name.starts_with("cudaMemset");
    let is_left_out = order == Order::Matters && keeping_errno(|| trial::pause(json!(Before { is_launch, is_copy })));
    let result = if is_left_out { R::default() } else { host::marked(name, kernel, call) };
    keeping_errno(|| {
        if let Some(note) = if overlaps { Some(json!(Overlap {})) } else { describe(&result) } {
            channel::tell(&message(note, name.ends_with("_ptsz")));
        }
    });
    if is_launch {
        keeping_errno(|| trial::pause(json!(AfterLaunch {})));
    }
    if order == Order::Matters {
        UNDER_WAY.fetch_sub(1, SeqCst);
    }
    IS_IN_CALL.set(false);
    result
}

/// Sends a note that `wcet` must have dealt with before the application goes on.
pub fn ask(note: Json) -> Option<Vec<u8>> {
    channel::ask(&message(note, false))
}

/// Lets `wcet` look at the working folder before the runtime writes its PTX there.
fn start() {
    channel::open();
    let folder = std::env::current_dir().unwrap_or_default();
    ask(json!(Start { folder: folder.as_os_str().as_bytes() }));
}

fn message(note: Json, has_thread_stream: bool) -> Json {
    Json::object(&[
        ("process", Json::of(std::process::id())),
        ("thread", Json::of(THREAD.with(|thread| *thread))),
        ("has_thread_stream", Json::of(has_thread_stream)),
        ("note", note),
    ])
}
