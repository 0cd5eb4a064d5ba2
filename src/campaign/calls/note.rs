//! What the library sends: a call's arguments as the application gave them.
//!
//! `runtime/wrappers.rs` says which calls send which note.

use crate::units::{Bytes, DeviceAddress};
use serde::Deserialize;

/// A host address that stands for something: a kernel, a variable, a stream, an event or an array.
/// It differs from run to run, and is never stored.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Deserialize)]
pub struct Handle(pub u64);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
pub struct ProcessId(u32);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Deserialize)]
pub struct ThreadId(u64);

#[derive(Debug, Deserialize)]
pub struct Message {
    pub process: ProcessId,
    pub thread: ThreadId,
    /// Whether the call is a `_ptsz` form, for which the null stream is the thread's own.
    pub has_thread_stream: bool,
    pub note: Note,
}

#[derive(Debug, Deserialize)]
pub enum Note {
    /// A process is about to make its first call, in this working folder.
    Start {
        folder: Vec<u8>,
    },
    /// A kernel is registered. The answer is the sizes of its parameters.
    Kernel {
        function: Handle,
        name: Vec<u8>,
    },
    Variable {
        variable: Handle,
        name: Vec<u8>,
        bytes: Bytes,
    },
    VariableAddress {
        variable: Handle,
        address: DeviceAddress,
    },
    Allocate {
        address: DeviceAddress,
        bytes: Bytes,
    },
    AllocateManaged {
        address: DeviceAddress,
        bytes: Bytes,
    },
    AllocateArray {
        array: Handle,
        channel_bits: [u32; 4],
    },
    /// Host memory is page-locked.
    Pin {
        host: Handle,
        bytes: Bytes,
    },
    /// Page-locked memory gets a device address.
    Map {
        host: Handle,
        address: DeviceAddress,
    },
    Free {
        address: DeviceAddress,
    },
    Reset {},
    Copy(Transfer),
    /// `<<<…>>>` is evaluated, before the launch's arguments are.
    Push {
        configuration: Configuration,
    },
    /// The kernel's stub takes the latest configuration, and launches next.
    Pop {},
    /// An argument for the latest configuration.
    Argument {
        offset: Bytes,
        bytes: Vec<u8>,
    },
    Launch {
        function: Handle,
        configuration: Configuration,
        arguments: Vec<Vec<u8>>,
    },
    /// A launch with the latest configuration and its arguments.
    LaunchAsConfigured {
        function: Handle,
    },
    /// An event is recorded in a stream.
    Event {
        event: Handle,
        stream: Handle,
    },
    DestroyEvent {
        event: Handle,
    },
    DestroyStream {
        stream: Handle,
    },
    WaitForDevice {},
    WaitForStream {
        stream: Handle,
    },
    WaitForEvent {
        event: Handle,
    },
    /// In a trial, a call that changes the device is about to be made. The answer is what to do first.
    Before {
        is_launch: bool,
        is_copy: bool,
    },
    /// The same after a launch.
    AfterLaunch {},
    /// All of a trial's orders have been carried out.
    Ended {},
    /// The runtime refused a call.
    Failed {},
    /// A call began while another thread's was under way.
    Overlap {},
    Unsupported {
        call: String,
    },
}

#[derive(Clone, Copy, Debug, Deserialize)]
pub struct Configuration {
    pub grid: [u32; 3],
    pub block: [u32; 3],
    pub shared: Bytes,
    pub stream: Handle,
}

/// A copy or a set.
#[derive(Debug, Deserialize)]
pub struct Transfer {
    pub from: Place,
    pub to: Place,
    /// The width of a row, the rows of a slice, and the slices.
    pub extent: [u64; 3],
    pub kind: Direction,
    pub stream: Option<Handle>,
}

/// `enum cudaMemcpyKind`.
#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(from = "i32")]
pub enum Direction {
    Given {
        from: Side,
        to: Side,
    },
    /// The addresses decide.
    Inferred,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Side {
    Host,
    Device,
}

impl From<i32> for Direction {
    fn from(kind: i32) -> Self {
        match kind {
            0 => Self::Given { from: Side::Host, to: Side::Host },
            1 => Self::Given { from: Side::Host, to: Side::Device },
            2 => Self::Given { from: Side::Device, to: Side::Host },
            3 => Self::Given { from: Side::Device, to: Side::Device },
            _ => Self::Inferred,
        }
    }
}

/// One end of a transfer.
#[derive(Clone, Copy, Debug, Deserialize)]
pub enum Place {
    /// Memory of the host or of the device, with the bytes from one row and one slice to the next.
    Pointer {
        address: u64,
        row_pitch: u64,
        slice_pitch: u64,
    },
    Symbol {
        variable: Handle,
        offset: Bytes,
    },
    Array {},
    /// An array in whose elements the transfer's width is counted. Other widths are in bytes.
    Elements {
        array: Handle,
    },
    /// The value of a set.
    Constant {},
}
