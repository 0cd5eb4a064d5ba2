//! The launches of one run in order, and the copies between them.

use crate::cfg::FunctionId;
use crate::execute::Executed;
use crate::trace::{HostCall, Memory, Shape};
use crate::units::{Bytes, Cycles, Stream};
use std::collections::BTreeMap;
use std::sync::Arc;

/// Where a copy goes.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, serde::Serialize, schemars::JsonSchema, strum::Display,
)]
#[serde(rename_all = "kebab-case")]
pub enum Direction {
    /// From the host to the device.
    #[strum(to_string = "to the device")]
    ToDevice,
    /// From the device to the host.
    #[strum(to_string = "to the host")]
    ToHost,
    /// Within the device, or a `cudaMemset`.
    #[strum(to_string = "on the device")]
    OnDevice,
}

/// How many copies there are of each direction and size.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Copies(pub BTreeMap<(Direction, Bytes), u64>);

impl Copies {
    /// Counts a call, if it is a copy in which the device has a part.
    pub fn note(&mut self, call: &HostCall) {
        let HostCall::Copy { from, to, bytes, .. } = call else { return };
        let direction = match (from, to) {
            (Memory::Host | Memory::Constant, Memory::Host) => return,
            (Memory::Host, _) => Direction::ToDevice,
            (_, Memory::Host) => Direction::ToHost,
            _ => Direction::OnDevice,
        };
        *self.0.entry((direction, *bytes)).or_default() += 1;
    }

    /// Whether the host learns something of the device's memory from them.
    pub fn read_back(&self) -> bool {
        self.0.keys().any(|&(direction, _)| direction == Direction::ToHost)
    }

    /// Adds others.
    pub fn add(&mut self, other: &Self) {
        other.0.iter().for_each(|(&key, count)| *self.0.entry(key).or_default() += count);
    }
}

/// One launch of a [`Sequence`], with `T` for what else is known of it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Turn<T> {
    /// Its kernel.
    pub kernel: FunctionId,
    /// Its stream, if the trace shows that.
    pub stream: Option<Stream>,
    /// The copies between the launch before and this one.
    pub copies: Copies,
    /// The rest.
    pub launch: T,
}

/// A launch that a run made.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Made {
    /// Its shape.
    pub shape: Shape,
    /// Its arguments and what they allow, if the trace shows them.
    pub executed: Option<Arc<Executed>>,
    /// Its time.
    pub time: Cycles,
    /// What it adds to the GPU's time. Of launches that overlap, the first has the time of all.
    pub busy: Cycles,
}

/// Launches in the order in which they start.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Sequence<T = Made> {
    /// The launches.
    pub turns: Vec<Turn<T>>,
    /// The copies after the last.
    pub last_copies: Copies,
}

impl<T> Default for Sequence<T> {
    fn default() -> Self {
        Self { turns: Vec::new(), last_copies: Copies::default() }
    }
}

impl<T> Sequence<T> {
    /// Whether the host can have decided on a launch by what it has read from the device.
    pub fn launches_after_a_read_back(&self) -> bool {
        self.turns.iter().any(|turn| turn.copies.read_back())
    }
}
