//! The library that `wcet` preloads into an application, to learn its calls into the CUDA runtime.
//!
//! But for a plan, each wrapper passes its arguments on unchanged, and then sends `wcet` a note of them. But for a search and `wcet host`, the library makes no CUDA call of its own. It interprets nothing: buffers, streams and launch configurations
//! are followed in `src/campaign/calls`. No code runs at load, so a process that never calls the
//! runtime is left alone. No thread ever waits for another, and no file stays open between calls.

#![cfg(all(target_os = "linux", target_env = "gnu"))]

mod arguments;
mod call;
mod channel;
mod host;
mod json;
mod notes;
mod system;
mod trial;
mod types;
mod wrappers;
