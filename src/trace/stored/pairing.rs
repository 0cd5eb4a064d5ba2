//! What a reader may assume of a stored run's host calls. The writer and the reader both check it.
//!
//! A run has no calls, a single `Unrecorded`, or calls that begin with `Start`. They come before its
//! other events, and their launches are those of its `Pushed` marks, in order.

use crate::trace::{Batch, HostCall, Mark, Shape};
use std::collections::VecDeque;

#[derive(Debug, thiserror::Error)]
pub enum Mismatch {
    #[error("the recorded calls are out of order")]
    Order,
    #[error("the recorded launches are not those that the simulator reported")]
    Launches,
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
enum Calls {
    #[default]
    Absent,
    Unrecorded,
    Recorded,
}

/// Follows a run's events in order.
#[derive(Default)]
pub struct Pairing {
    calls: Calls,
    is_past_calls: bool,
    /// The recorded launches that the simulator has yet to report.
    expected: VecDeque<(String, Shape)>,
}

impl Pairing {
    pub fn batch(&mut self, batch: &Batch) -> Result<(), Mismatch> {
        for placed in &batch.marks {
            self.is_past_calls |= placed.after > 0;
            match &placed.mark {
                Mark::Host(call) => self.call(call)?,
                Mark::Pushed(kernel, shape) => self.pushed(kernel, *shape)?,
                _ => self.is_past_calls = true,
            }
        }
        self.is_past_calls |= !batch.issues.is_empty();
        Ok(())
    }

    pub fn call(&mut self, call: &HostCall) -> Result<(), Mismatch> {
        self.calls = match (self.calls, call) {
            _ if self.is_past_calls => return Err(Mismatch::Order),
            (Calls::Absent, HostCall::Unrecorded(_)) => Calls::Unrecorded,
            (_, HostCall::Unrecorded(_)) => return Err(Mismatch::Order),
            (Calls::Absent, HostCall::Start) | (Calls::Recorded, _) => Calls::Recorded,
            _ => return Err(Mismatch::Order),
        };
        if let HostCall::Launch(launch) = call {
            self.expected.push_back((launch.kernel.clone(), launch.shape()));
        }
        Ok(())
    }

    pub fn pushed(&mut self, kernel: &str, shape: Shape) -> Result<(), Mismatch> {
        self.is_past_calls = true;
        let is_expected = self.expected.pop_front().is_some_and(|next| next.0 == kernel && next.1 == shape);
        if is_expected || self.calls != Calls::Recorded { Ok(()) } else { Err(Mismatch::Launches) }
    }

    pub fn finish(self) -> Result<(), Mismatch> {
        if self.expected.is_empty() { Ok(()) } else { Err(Mismatch::Launches) }
    }
}
