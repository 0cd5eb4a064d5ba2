//! The runtime's types, laid out as in its headers.

use std::ffi::{c_int, c_uint};

/// A pointer or a handle that the library passes on and never follows.
pub type Address = usize;

/// `cudaError_t`.
pub type Status = c_int;
pub const SUCCESS: Status = 0;

/// `enum cudaMemcpyKind`.
pub type Kind = c_int;
pub const HOST_TO_DEVICE: Kind = 1;
pub const DEVICE_TO_HOST: Kind = 2;
pub const DEVICE_TO_DEVICE: Kind = 3;

/// `dim3`.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Dim3(pub c_uint, pub c_uint, pub c_uint);

/// A grid and its thread blocks.
pub type Size = [Dim3; 2];

/// `cudaExtent` and `cudaPos`.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Triple(pub usize, pub usize, pub usize);

/// `cudaPitchedPtr`.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Pitched {
    pub address: Address,
    pub pitch: usize,
    pub width: usize,
    pub height: usize,
}

/// The source or the destination in `cudaMemcpy3DParms`.
#[repr(C)]
pub struct End3D {
    pub array: Address,
    pub position: Triple,
    pub pointer: Pitched,
}

/// `cudaMemcpy3DParms`.
#[repr(C)]
pub struct Copy3D {
    pub from: End3D,
    pub to: End3D,
    pub extent: Triple,
    pub kind: Kind,
}

/// The start of `cudaChannelFormatDesc`: the bits of each channel.
pub type Channels = [c_int; 4];

/// The start of `cudaLaunchConfig_t`.
#[repr(C)]
pub struct LaunchConfiguration {
    pub grid: Dim3,
    pub block: Dim3,
    pub shared: usize,
    pub stream: Address,
}
