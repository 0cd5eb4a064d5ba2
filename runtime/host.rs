//! Under `wcet host`, a marker on each side of every launch and of every wait for one.
//!
//! The markers belong to the application's own libwcet, which hands its recorder over at its first marker. An
//! application without one gets the library that `WCET_HOST_LIBRARY` names.

#![expect(unsafe_code, reason = "libwcet and the runtime are foreign interfaces")]

use crate::arguments;
use crate::system::{Hidden, at_exit, function_in};
use crate::types::{Address, Dim3, Size, Status};
use std::cell::Cell;
use std::ffi::{CStr, c_char, c_void};
use std::mem::transmute;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::{LazyLock, OnceLock};

/// The kinds of marker, as in `crates/host-format`.
const LAUNCH: u8 = 7;
const WAIT: u8 = 8;
const RETURN: u8 = 9;

/// Takes a kind and a name. It returns false, and records nothing, in a region that the application has marked.
type Recorder = unsafe extern "C" fn(u8, *const u8, usize) -> bool;
type Mark = unsafe extern "C" fn(*const c_char);

static RECORDER: OnceLock<Recorder> = OnceLock::new();
/// Whether a launch may still be running that a marker charges, and one that none does.
static HAS_CHARGED: AtomicBool = AtomicBool::new(false);
static HAS_UNCHARGED: AtomicBool = AtomicBool::new(false);
static SYNCHRONIZE: Hidden = Hidden::new("cudaDeviceSynchronize");

/// `wcet_mark` of the library that `wcet` supplies, if it does.
static SUPPLIED: LazyLock<Option<Mark>> = LazyLock::new(|| {
    let function = function_in(&std::env::var_os("WCET_HOST_LIBRARY")?, c"wcet_mark")?;
    // SAFETY: `wcet.h` gives it this signature.
    Some(unsafe { transmute::<*mut c_void, Mark>(function.as_ptr()) })
});
static HAS_BEGUN: AtomicBool = AtomicBool::new(false);

thread_local! {
    /// The size that a `<<<…>>>` has given the next launch.
    static CONFIGURED: Cell<Option<Size>> = const { Cell::new(None) };
}

pub fn configure(size: Size) {
    CONFIGURED.set(Some(size));
}

#[unsafe(no_mangle)]
extern "C" fn wcet_attach(recorder: Recorder) {
    RECORDER.get_or_init(|| recorder);
}

fn mark(name: &CStr) {
    // SAFETY: the name is a C string.
    SUPPLIED.iter().for_each(|mark| unsafe { mark(name.as_ptr()) });
}

/// Makes a call between two markers, and says whether those were recorded.
fn between<R>(kind: u8, name: &[u8], call: impl FnOnce() -> R) -> (R, Option<bool>) {
    // SAFETY: the name has that many bytes.
    let record = |kind| RECORDER.get().map(|record| unsafe { record(kind, name.as_ptr(), name.len()) });
    let is_recorded = record(kind);
    let result = call();
    if is_recorded == Some(true) {
        record(RETURN);
    }
    (result, is_recorded)
}

/// A wait's time is left out, since the launches that it waits for are charged. If one is not, it stays in.
fn wait<R>(name: &str, call: impl FnOnce() -> R) -> R {
    let is_charged = HAS_CHARGED.load(SeqCst) && !HAS_UNCHARGED.load(SeqCst);
    let result = if is_charged { between(WAIT, name.as_bytes(), call).0 } else { call() };
    if !name.starts_with("cudaStream") && !name.starts_with("cudaEvent") {
        HAS_CHARGED.store(false, SeqCst);
        HAS_UNCHARGED.store(false, SeqCst);
    }
    result
}

/// Makes the call `name`, which launches `kernel` if there is one.
pub fn marked<R>(name: &str, kernel: Option<(Address, Option<Size>)>, call: impl FnOnce() -> R) -> R {
    // Names with underscores register the program, before `main`.
    if !name.starts_with("__cudaRegister") && !HAS_BEGUN.swap(true, SeqCst) && SUPPLIED.is_some() {
        extern "C" fn end() {
            mark(c"exit");
        }
        mark(c"first CUDA call");
        at_exit(end);
    }
    if let Some((kernel, given)) = kernel {
        // The simulator gives a kernel's stub a wrong size, so that of the `<<<…>>>` comes first.
        let sizes = CONFIGURED.take().or(given).map(|own| own.map(|Dim3(x, y, z)| format!("{x}x{y}x{z}")));
        let size = sizes.map_or(String::new(), |[grid, block]| format!("<<<{grid}, {block}>>>"));
        let (result, is_recorded) = between(LAUNCH, &[arguments::name(kernel), size.into()].concat(), call);
        HAS_CHARGED.fetch_or(is_recorded == Some(true), SeqCst);
        HAS_UNCHARGED.fetch_or(is_recorded.is_none(), SeqCst);
        return result;
    }
    if name.contains("Synchronize") {
        return wait(name, call);
    }
    // These wait for the launches first. Doing that apart keeps their own time in the measurement.
    let blocking = ["cudaMemcpy", "cudaMemset", "cudaFree", "cudaDeviceReset", "cudaThreadExit"];
    if HAS_CHARGED.load(SeqCst) && !name.contains("Async") && blocking.iter().any(|start| name.starts_with(start)) {
        // SAFETY: the runtime's function has this signature.
        wait(name, || unsafe { transmute::<*mut c_void, unsafe extern "C" fn() -> Status>(SYNCHRONIZE.address())() });
    }
    call()
}
