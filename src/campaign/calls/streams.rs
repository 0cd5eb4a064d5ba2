//! Numbers for one process's streams, which are the same in each run as their handles are not.

use super::note::{Handle, ThreadId};
use crate::units::Stream;
use std::collections::HashMap;

const NULL: Handle = Handle(0);
/// `cudaStreamLegacy`.
const LEGACY: Handle = Handle(1);
/// `cudaStreamPerThread`.
const PER_THREAD: Handle = Handle(2);

/// Who made a call, which decides what the null stream means.
#[derive(Clone, Copy)]
pub struct Caller {
    pub thread: ThreadId,
    pub has_thread_stream: bool,
}

#[derive(PartialEq, Eq, Hash)]
enum Identity {
    Created(Handle),
    OfThread(ThreadId),
}

#[derive(Default)]
pub struct Streams {
    numbers: HashMap<Identity, Stream>,
    used: u32,
}

impl Streams {
    pub fn number(&mut self, handle: Handle, caller: Caller) -> Stream {
        let identity = match handle {
            NULL if caller.has_thread_stream => Identity::OfThread(caller.thread),
            NULL | LEGACY => return Stream(0),
            PER_THREAD => Identity::OfThread(caller.thread),
            created => Identity::Created(created),
        };
        *self.numbers.entry(identity).or_insert_with(|| {
            self.used = self.used.saturating_add(1);
            Stream(self.used)
        })
    }

    /// A later stream may get the same handle, and is another stream.
    pub fn destroy(&mut self, handle: Handle) {
        self.numbers.remove(&Identity::Created(handle));
    }
}
