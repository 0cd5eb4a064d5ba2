//! What the markers and `wcet host` must agree on. Applications link it, so it has no dependencies.

pub mod events;
pub mod format;
