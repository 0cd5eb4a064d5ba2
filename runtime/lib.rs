//! The library that `wcet` preloads into an application, to learn its calls into the CUDA runtime.
//!
//! Each wrapper passes its arguments on unchanged, and then sends `wcet` a note of them. Only a plan leaves calls
//! out, and only a search and `wcet host` add any. The library interprets nothing: buffers, streams and launch
//! configurations are followed in `src/campaign/calls`. It also thins out the simulator's trace.
//!
//! No code runs at load, so a process that never calls the runtime is left alone. No thread ever waits for another,
//! and no file stays open between calls.

#![cfg(all(target_os = "linux", target_env = "gnu"))]

mod arguments;
mod call;
mod channel;
mod filter;
mod host;
mod json;
mod notes;
mod system;
mod texts;
mod trial;
mod types;
mod wrappers;
