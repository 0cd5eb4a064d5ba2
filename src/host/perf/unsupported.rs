//! What takes the sampler's place on systems without perf_event.

use crate::host::events::Event;
use std::io;
use std::path::Path;
use std::time::Duration;

fn unsupported<T>() -> io::Result<T> {
    Err(io::Error::new(io::ErrorKind::Unsupported, "only Linux has perf_event"))
}

pub fn can_count(_: Event) -> io::Result<bool> {
    unsupported()
}

pub fn achieved_rate(_: Duration) -> io::Result<f64> {
    unsupported()
}

pub fn sample_children<T>(_: Duration, _: &Path, _: impl FnOnce() -> T) -> io::Result<T> {
    unsupported()
}
