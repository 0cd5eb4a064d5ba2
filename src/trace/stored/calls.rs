//! The stored form of host calls. As for all stored types, variants may only be appended.

use super::format::invalid;
use crate::trace::{Argument, Buffer, HostCall, LaunchRecord, Memory, Pointer};
use crate::units::{Bytes, DeviceAddress, Stream};
use itertools::Itertools;
use serde::{Deserialize, Serialize};
use std::io;

const POINTER_BYTES: u64 = 8;

#[derive(Serialize, Deserialize)]
pub enum StoredCall {
    Start,
    Allocate { address: u64, bytes: u64 },
    Free(u64),
    Copy { from: StoredMemory, to: StoredMemory, bytes: u64, stream: Option<u32> },
    Launch(StoredLaunch),
    Wait(Option<u32>),
    Unrecorded(String),
}

#[derive(Serialize, Deserialize)]
pub struct StoredLaunch {
    kernel: String,
    grid: [u32; 3],
    block: [u32; 3],
    shared: u64,
    stream: u32,
    arguments: Vec<StoredArgument>,
}

#[derive(Serialize, Deserialize)]
pub enum StoredMemory {
    Host,
    Device(u64),
    Symbol(String, u64),
    Other,
    Constant,
}

#[derive(Serialize, Deserialize)]
struct StoredArgument {
    bytes: Vec<u8>,
    pointers: Vec<StoredPointer>,
}

#[derive(Serialize, Deserialize)]
struct StoredPointer {
    at: u64,
    buffer_address: u64,
    buffer_bytes: u64,
    offset: u64,
}

impl StoredCall {
    pub fn new(call: HostCall) -> Self {
        let number = |stream: Option<Stream>| stream.map(|stream| stream.0);
        match call {
            HostCall::Start => Self::Start,
            HostCall::Allocate(buffer) => Self::Allocate { address: buffer.address.0, bytes: buffer.bytes.0 },
            HostCall::Free(address) => Self::Free(address.0),
            HostCall::Copy { from, to, bytes, stream } => {
                let [from, to] = [from, to].map(StoredMemory::new);
                Self::Copy { from, to, bytes: bytes.0, stream: number(stream) }
            }
            HostCall::Launch(LaunchRecord { kernel, grid, block, shared, stream, arguments }) => {
                let arguments = arguments.into_iter().map(StoredArgument::new).collect();
                Self::Launch(StoredLaunch { kernel, grid, block, shared: shared.0, stream: stream.0, arguments })
            }
            HostCall::Wait(stream) => Self::Wait(number(stream)),
            HostCall::Unrecorded(reason) => Self::Unrecorded(reason),
        }
    }

    pub fn into_call(self) -> io::Result<HostCall> {
        Ok(match self {
            Self::Start => HostCall::Start,
            Self::Allocate { address, bytes } => HostCall::Allocate(buffer(address, bytes)?),
            Self::Free(address) => HostCall::Free(DeviceAddress(address)),
            Self::Copy { from, to, bytes, stream } => {
                let [from, to] = [from, to].map(StoredMemory::into_memory);
                HostCall::Copy { from, to, bytes: Bytes(bytes), stream: stream.map(Stream) }
            }
            Self::Launch(StoredLaunch { kernel, grid, block, shared, stream, arguments }) => {
                let arguments = arguments.into_iter().map(StoredArgument::into_argument).try_collect()?;
                let (shared, stream) = (Bytes(shared), Stream(stream));
                HostCall::Launch(LaunchRecord { kernel, grid, block, shared, stream, arguments })
            }
            Self::Wait(stream) => HostCall::Wait(stream.map(Stream)),
            Self::Unrecorded(reason) => HostCall::Unrecorded(reason),
        })
    }
}

fn buffer(address: u64, bytes: u64) -> io::Result<Buffer> {
    match address.checked_add(bytes) {
        Some(_) => Ok(Buffer { address: DeviceAddress(address), bytes: Bytes(bytes) }),
        None => Err(invalid("a buffer ends past the last address")),
    }
}

impl StoredMemory {
    fn new(memory: Memory) -> Self {
        match memory {
            Memory::Host => Self::Host,
            Memory::Constant => Self::Constant,
            Memory::Device(address) => Self::Device(address.0),
            Memory::Symbol(name, offset) => Self::Symbol(name, offset.0),
            Memory::Other => Self::Other,
        }
    }

    fn into_memory(self) -> Memory {
        match self {
            Self::Host => Memory::Host,
            Self::Constant => Memory::Constant,
            Self::Device(address) => Memory::Device(DeviceAddress(address)),
            Self::Symbol(name, offset) => Memory::Symbol(name, Bytes(offset)),
            Self::Other => Memory::Other,
        }
    }
}

impl StoredArgument {
    fn new(Argument { bytes, pointers }: Argument) -> Self {
        let stored = |Pointer { at, buffer, offset }| StoredPointer {
            at: at.0,
            buffer_address: buffer.address.0,
            buffer_bytes: buffer.bytes.0,
            offset: offset.0,
        };
        Self { bytes, pointers: pointers.into_iter().map(stored).collect() }
    }

    fn into_argument(self) -> io::Result<Argument> {
        let are_apart = |(a, b): (&StoredPointer, &StoredPointer)| a.at.saturating_add(POINTER_BYTES) <= b.at;
        if !self.pointers.iter().tuple_windows().all(are_apart) {
            return Err(invalid("an argument's pointers overlap or are out of order"));
        }
        let pointers = self.pointers.iter().map(|pointer| pointer.within(&self.bytes)).try_collect()?;
        Ok(Argument { bytes: self.bytes, pointers })
    }
}

impl StoredPointer {
    fn within(&self, argument: &[u8]) -> io::Result<Pointer> {
        let buffer = buffer(self.buffer_address, self.buffer_bytes)?;
        let word = usize::try_from(self.at).ok().and_then(|at| argument.get(at..)?.first_chunk());
        let &word = word.ok_or_else(|| invalid("a pointer lies outside its argument"))?;
        if self.offset > self.buffer_bytes || u64::from_le_bytes(word) != self.buffer_address + self.offset {
            return Err(invalid("a pointer does not lead into its buffer"));
        }
        Ok(Pointer { at: Bytes(self.at), buffer, offset: Bytes(self.offset) })
    }
}
