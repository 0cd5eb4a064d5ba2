//! What the preloaded library is to do in a trial, as `runtime/trial.rs` reads it.
//!
//! A copy from the host leaves its lines in the simulator's L2 cache, and one within the device does not. So new
//! contents go to a staging area before the application's first call, and from there to their buffers just before
//! the launch. That then finds the caches as it would have with the application's own data.

use super::gap::Gap;
use super::memory::DeviceMemory;
use crate::campaign::trial::{Action, Place, Trial};
use crate::limits::CAPTURED_BYTES;
use crate::units::Bytes;
use itertools::Itertools;

/// The simulator's addresses end here. The staging area lies just below, far from any buffer.
const END_OF_MEMORY: u64 = 1 << 32;

#[derive(Clone, Copy)]
enum Order {
    Wait,
    Upload,
    UploadVariable,
    Download,
    DownloadVariable,
    Move,
    End,
    LeaveOut,
}

impl Order {
    fn with(self, place: u64, other: u64, bytes: Bytes) -> [u64; 4] {
        [self as u64, place, other, bytes.0]
    }

    fn alone(self) -> [u64; 4] {
        self.with(0, 0, Bytes(0))
    }
}

pub struct Director {
    /// How many launches come before the one that is tried.
    launch: usize,
    /// For a capture, the variables that are wanted besides all buffers.
    wanted: Option<Vec<String>>,
    /// What the file of data holds, in order.
    pub layout: Vec<(Place, Bytes)>,
    /// Whether the current process has the new contents in its staging area.
    pub is_staged: bool,
    pub has_ended: bool,
}

impl Director {
    pub fn new(trial: &Trial) -> Self {
        let (wanted, layout) = match &trial.action {
            Action::Capture { variables } => (Some(variables.clone()), Vec::new()),
            Action::Time(segments) => (None, segments.iter().map(|own| (own.place.clone(), own.size())).collect()),
        };
        Self { launch: trial.launch, wanted, layout, is_staged: false, has_ended: false }
    }

    /// The orders before a call that changes the device, after so many `launches`.
    pub fn before(&mut self, is_launch: bool, launches: usize, memory: &DeviceMemory) -> Result<Vec<u64>, Gap> {
        let mut orders = Vec::new();
        if !std::mem::replace(&mut self.is_staged, true) && self.wanted.is_none() {
            orders.push(Order::Upload.with(self.staging_area(), 0, self.size()));
        }
        if is_launch && launches == self.launch {
            orders.push(Order::Wait.alone());
            match self.wanted.clone() {
                Some(variables) => orders.extend(self.capture(&variables, memory)?),
                None => orders.extend(self.replace(memory)?),
            }
        }
        Ok(orders.concat())
    }

    /// The orders after a launch, which is among the `launches`.
    pub fn after_launch(&self, launches: usize) -> Vec<u64> {
        if launches > self.launch { [Order::Wait.alone(), Order::End.alone()].concat() } else { Vec::new() }
    }

    /// The order to go on as if the next call had been made.
    pub fn leave_out() -> [u64; 4] {
        Order::LeaveOut.alone()
    }

    /// The order that ends the application.
    pub fn end() -> [u64; 4] {
        Order::End.alone()
    }

    fn size(&self) -> Bytes {
        Bytes(self.layout.iter().map(|(_, bytes)| bytes.0).fold(0, u64::saturating_add))
    }

    fn staging_area(&self) -> u64 {
        END_OF_MEMORY.saturating_sub(self.size().0)
    }

    /// Each part of the file of data, with where it starts.
    fn parts(&self) -> impl Iterator<Item = (&Place, u64, Bytes)> {
        self.layout.iter().scan(0, |end, (place, bytes)| Some((place, std::mem::replace(end, *end + bytes.0), *bytes)))
    }

    fn capture(&mut self, wanted: &[String], memory: &DeviceMemory) -> Result<Vec<[u64; 4]>, Gap> {
        let buffers = memory.buffers.iter().map(|(&address, &bytes)| (Place::Buffer(address), bytes));
        let variables = memory.variables.values().filter(|own| wanted.contains(&own.name));
        let variables = variables.map(|own| (Place::Variable(own.name.clone()), own.bytes));
        self.layout = buffers.chain(variables).filter(|(_, bytes)| bytes.0 > 0).sorted().dedup().collect();
        if self.size().0 > CAPTURED_BYTES {
            return Err(Gap::TooLarge(CAPTURED_BYTES));
        }
        let download = |(place, offset, bytes): (&Place, u64, Bytes)| match place {
            Place::Buffer(address) => Ok(Order::Download.with(address.0, offset, bytes)),
            Place::Variable(name) => Ok(Order::DownloadVariable.with(handle(memory, name, bytes)?, offset, bytes)),
        };
        self.parts().map(download).chain([Ok(Order::End.alone())]).collect()
    }

    fn replace(&self, memory: &DeviceMemory) -> Result<Vec<[u64; 4]>, Gap> {
        let staged = self.staging_area();
        if memory.buffers.iter().any(|(address, bytes)| address.0 + bytes.0 > staged) {
            return Err(Gap::NoStagingArea);
        }
        let write = |(place, offset, bytes): (&Place, u64, Bytes)| match place {
            Place::Buffer(address) if memory.buffers.get(address) != Some(&bytes) => Err(Gap::OtherBuffers),
            Place::Buffer(address) => Ok(Order::Move.with(address.0, staged + offset, bytes)),
            Place::Variable(name) => Ok(Order::UploadVariable.with(handle(memory, name, bytes)?, offset, bytes)),
        };
        self.parts().map(write).collect()
    }
}

fn handle(memory: &DeviceMemory, name: &str, bytes: Bytes) -> Result<u64, Gap> {
    let named = memory.variables.iter().filter(|(_, own)| own.name == name && own.bytes == bytes);
    named.map(|(handle, _)| handle.0).exactly_one().map_err(|_| Gap::OtherBuffers)
}
