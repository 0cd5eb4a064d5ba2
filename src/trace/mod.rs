//! Every trace format to one stream of events. What a format does not show is `None`, never 0.
//!
//! A [`Source`] is read in chunks, which any number of threads parse into [`Batch`]es. Batches are
//! consumed in file order, so no result depends on where a chunk ends or on the number of threads.

mod bindings;
mod chunks;
mod cursor;
mod discover;
mod error;
mod event;
mod folder;
mod host_calls;
mod layouts;
mod lines;
mod marks;
mod ordered;
mod plain;
mod scheduler;
mod source;
pub mod stored;
mod tuples;

pub use chunks::{Reading, read_text};
pub use discover::{DumpRows, discover_program, read_program_files};
pub(crate) use error::excerpt;
pub use error::{Problem, TraceError, WarpName};
pub use event::{Batch, Issue, Mark, PlacedMark, Shape};
pub use host_calls::{Argument, Buffer, HostCall, LaunchRecord, Memory, Pointer};
pub use source::{Listed, Source, list_sources};
