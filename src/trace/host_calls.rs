//! What an application asks of the CUDA runtime: allocations, copies, launches and waits.

use super::Shape;
use crate::units::{Bytes, DeviceAddress, Stream};
use serde::{Deserialize, Serialize};

/// One allocation of device memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Buffer {
    /// Its first byte.
    pub address: DeviceAddress,
    /// Its size.
    pub bytes: Bytes,
}

/// Eight bytes of an argument that point into a buffer, or just past its end.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Pointer {
    /// Where they start in the argument: 0, unless that is a structure.
    pub at: Bytes,
    /// The buffer.
    pub buffer: Buffer,
    /// How far into it they point.
    pub offset: Bytes,
}

/// The value of one parameter.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Argument {
    /// Its bytes. A structure's padding holds whatever the host's stack did.
    pub bytes: Vec<u8>,
    /// The pointers among them.
    pub pointers: Vec<Pointer>,
}

/// One launch, as the application asked for it.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct LaunchRecord {
    /// The kernel's mangled name.
    pub kernel: String,
    /// Thread blocks in each dimension.
    pub grid: [u32; 3],
    /// Threads of a block in each dimension.
    pub block: [u32; 3],
    /// Dynamic shared memory for each block.
    pub shared: Bytes,
    /// Its stream.
    pub stream: Stream,
    /// Its arguments, in order.
    pub arguments: Vec<Argument>,
}

impl LaunchRecord {
    /// Its grid and block.
    pub fn shape(&self) -> Shape {
        Shape::Grid { grid: self.grid, block: self.block }
    }
}

/// One end of a copy.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Memory {
    /// The host's memory.
    Host,
    /// The constant of a `cudaMemset`. Unlike a copy, it leaves no line in the L2 cache.
    Constant,
    /// Device memory from this address on.
    Device(DeviceAddress),
    /// A variable of the program, from an offset on.
    Symbol(String, Bytes),
    /// A CUDA array, or a place that the call does not show.
    Other,
}

/// One call into the runtime. A run's calls come before its other events, in the order made.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum HostCall {
    /// A process starts to use the runtime, with a GPU of its own.
    Start,
    /// A buffer is allocated.
    Allocate(Buffer),
    /// The buffer at this address is freed.
    Free(DeviceAddress),
    /// Memory is copied or set.
    Copy {
        /// Where from.
        from: Memory,
        /// Where to.
        to: Memory,
        /// How much.
        bytes: Bytes,
        /// Its stream, if the host does not wait for it.
        stream: Option<Stream>,
    },
    /// A kernel is launched. A run has one for each of its launches, or none.
    Launch(LaunchRecord),
    /// The host waits for one stream, or for all.
    Wait(Option<Stream>),
    /// The run's calls could not be recorded, for this reason.
    Unrecorded(String),
}
