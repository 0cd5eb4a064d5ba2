//! Markers for the host code that `wcet host` bounds.
//!
//! ```
//! wcet_markers::mark("start");
//! wcet_markers::kernel_begin("axpy");
//! // Launch the kernel, and wait for it.
//! wcet_markers::kernel_end("axpy");
//! wcet_markers::mark("done");
//! ```
//!
//! Outside a recording, and on systems other than Linux, a marker does nothing.

pub use wcet_host_format::{events, format};

#[cfg(target_os = "linux")]
pub mod counters;
#[cfg(target_os = "linux")]
mod recorder;
#[cfg(target_os = "linux")]
pub mod system;
#[cfg(target_os = "linux")]
mod threads;

use format::MarkerKind;
#[cfg(target_os = "linux")]
use threads::record;

#[cfg(not(target_os = "linux"))]
fn record(_: MarkerKind, _: &[u8]) {}

/// Ends one segment of the calling thread and starts the next. Equal names are one node.
#[inline]
pub fn mark(name: impl AsRef<[u8]>) {
    record(MarkerKind::Mark, name.as_ref());
}

/// Goes just before one launch of the kernel with this plain or mangled name.
#[inline]
pub fn kernel_begin(kernel: impl AsRef<[u8]>) {
    record(MarkerKind::KernelBegin, kernel.as_ref());
}

/// Goes just after the thread has waited for that launch.
#[inline]
pub fn kernel_end(kernel: impl AsRef<[u8]>) {
    record(MarkerKind::KernelEnd, kernel.as_ref());
}
