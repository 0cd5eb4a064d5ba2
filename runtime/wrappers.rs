//! The runtime's functions that are wrapped, and the note that each one sends.

#![expect(unsafe_code, reason = "the wrappers stand in for C functions")]

use crate::arguments;
use crate::call::{Order, observe};
use crate::json::{Json, json};
use crate::notes::{array, at, configuration, copy, copy_3d, line, plane, rows, set, slices, symbol};
use crate::system::Hidden;
use crate::types::{
    Address, Channels, Copy3D, DEVICE_TO_DEVICE, Dim3, Kind, LaunchConfiguration, Pitched, SUCCESS, Status, Triple,
};
use std::ffi::{CStr, c_char, c_int, c_uint, c_void};

type Arguments = *const *const u8;

/// Exports one function. `$describe` makes its note, if it has one, from its result.
macro_rules! wrap {
    ($order:ident, $name:ident($($parameter:ident: $type:ty),*) -> $result:ty, $describe:expr $(, $kernel:expr)?) => {
        #[unsafe(no_mangle)]
        unsafe extern "C" fn $name($($parameter: $type),*) -> $result {
            type Function = unsafe extern "C" fn($($type),*) -> $result;
            static HIDDEN: Hidden = Hidden::new(stringify!($name));
            // SAFETY: the hidden function has this signature, and gets the application's own
            // arguments. A note follows only pointers that the runtime has just followed with success.
            unsafe {
                let call = || std::mem::transmute::<*mut c_void, Function>(HIDDEN.address())($($parameter),*);
                observe(stringify!($name), Order::$order, None$(.or(Some($kernel)))?, call, $describe)
            }
        }
    };
}

/// Exports functions that return a status. Each row has the names, the parameters, the kernel and the
/// size if it is a launch, and the note of a success.
macro_rules! table {
    ($order:ident: $($($name:ident)|+ ($($parameters:tt)*) $(of $kernel:expr)? => $note:expr;)*) => {
        $(table!(@row $order, $($name)+, ($($parameters)*), [$($kernel)?], $note);)*
    };
    (@row $order:ident, $($name:ident)+, $parameters:tt, $kernel:tt, $note:expr) => {
        $(table!(@name $order, $name, $parameters, $kernel, $note);)+
    };
    (@name $order:ident, $name:ident, $parameters:tt, [$($kernel:expr)?], $note:expr) => {
        wrap!($order, $name $parameters -> Status, |&status| {
            Some(if status == SUCCESS { $note } else { json!(Failed {}) })
        } $(, $kernel)?);
    };
}

// The first call of a process, in which the simulator writes the PTX files.
wrap!(Free, __cudaRegisterFatBinary(binary: Address) -> Address, |_| None);
wrap!(
    Free,
    __cudaRegisterFunction(
        module: Address, function: Address, name: *const c_char, device_name: Address, thread_limit: c_int,
        thread: Address, block: Address, block_size: Address, grid_size: Address, warp_size: Address
    ) -> (),
    |()| {
        arguments::register(function, CStr::from_ptr(name).to_bytes());
        None
    }
);
wrap!(
    Free,
    __cudaRegisterVar(
        module: Address, variable: Address, device_address: Address, name: *const c_char, is_external: c_int,
        bytes: usize, is_constant: c_int, is_global: c_int
    ) -> (),
    |()| Some(json!(Variable { variable, name: CStr::from_ptr(name).to_bytes(), bytes }))
);

// Setting up.
table! { Free:
    __cudaPushCallConfiguration | cudaConfigureCall (grid: Dim3, block: Dim3, shared: usize, stream: Address)
        => push(grid, block, shared, stream);
    __cudaPopCallConfiguration (grid: Address, block: Address, shared: Address, stream: Address) => json!(Pop {});
    cudaSetupArgument (value: *const u8, size: usize, offset: usize)
        => json!(Argument { offset, bytes: arguments::bytes(value, size) });
    cudaGetSymbolAddress (address: *mut Address, variable: Address)
        => json!(VariableAddress { variable, address: *address });
    cudaMallocHost (host: *mut Address, bytes: usize) => json!(Pin { host: *host, bytes });
    cudaHostAlloc (host: *mut Address, bytes: usize, flags: c_uint) => json!(Pin { host: *host, bytes });
    cudaHostRegister (host: Address, bytes: usize, flags: c_uint) => json!(Pin { host, bytes });
    cudaEventRecord | cudaEventRecord_ptsz (event: Address, stream: Address) => json!(Event { event, stream });
    cudaEventRecordWithFlags | cudaEventRecordWithFlags_ptsz (event: Address, stream: Address, flags: c_uint)
        => json!(Event { event, stream });
    cudaEventDestroy (event: Address) => json!(DestroyEvent { event });
    cudaStreamDestroy (stream: Address) => json!(DestroyStream { stream });
}

// Waits.
table! { Free:
    cudaDeviceSynchronize | cudaThreadSynchronize () => json!(WaitForDevice {});
    cudaStreamSynchronize | cudaStreamSynchronize_ptsz (stream: Address) => json!(WaitForStream { stream });
    cudaEventSynchronize (event: Address) => json!(WaitForEvent { event });
}

// Launches.
table! { Matters:
    cudaLaunchKernel | cudaLaunchKernel_ptsz | cudaLaunchCooperativeKernel | cudaLaunchCooperativeKernel_ptsz
        (function: Address, grid: Dim3, block: Dim3, values: Arguments, shared: usize, stream: Address) of (function, Some([grid, block]))
        => launch(function, &LaunchConfiguration { grid, block, shared, stream }, values);
    cudaLaunchKernelExC | cudaLaunchKernelExC_ptsz
        (given: *const LaunchConfiguration, function: Address, values: Arguments) of (function, given.as_ref().map(|own| [own.grid, own.block])) => launch(function, &*given, values);
    cudaLaunch | cudaLaunch_ptsz (function: Address) of (function, None) => json!(LaunchAsConfigured { function });
}

fn push(grid: Dim3, block: Dim3, shared: usize, stream: Address) -> Json {
    crate::host::configure([grid, block]);
    json!(Push { configuration: configuration(grid, block, shared, stream) })
}

/// # Safety
/// `values` must be what the runtime has accepted for `function`.
unsafe fn launch(function: Address, given: &LaunchConfiguration, values: Arguments) -> Json {
    let configuration = configuration(given.grid, given.block, given.shared, given.stream);
    // SAFETY: as required.
    let arguments = unsafe { arguments::read(function, values) };
    json!(Launch { function, configuration, arguments })
}

// Allocations.
table! { Matters:
    cudaMalloc (address: *mut Address, bytes: usize) => json!(Allocate { address: *address, bytes });
    cudaMallocManaged (address: *mut Address, bytes: usize, flags: c_uint)
        => json!(AllocateManaged { address: *address, bytes });
    cudaMallocAsync | cudaMallocAsync_ptsz (address: *mut Address, bytes: usize, stream: Address)
        => json!(Allocate { address: *address, bytes });
    cudaMallocFromPoolAsync | cudaMallocFromPoolAsync_ptsz
        (address: *mut Address, bytes: usize, pool: Address, stream: Address)
        => json!(Allocate { address: *address, bytes });
    cudaMallocPitch (address: *mut Address, pitch: *mut usize, width: usize, height: usize)
        => json!(Allocate { address: *address, bytes: height.saturating_mul(*pitch) });
    cudaMalloc3D (pointer: *mut Pitched, extent: Triple) => json!(Allocate {
        address: (*pointer).address,
        bytes: (*pointer).pitch.saturating_mul(extent.1).saturating_mul(extent.2),
    });
    cudaMallocArray (array: *mut Address, channels: *const Channels, width: usize, height: usize, flags: c_uint)
        => json!(AllocateArray { array: *array, channel_bits: *channels });
    cudaMalloc3DArray (array: *mut Address, channels: *const Channels, extent: Triple, flags: c_uint)
        => json!(AllocateArray { array: *array, channel_bits: *channels });
    cudaHostGetDevicePointer (address: *mut Address, host: Address, flags: c_uint)
        => json!(Map { host, address: *address });
    cudaFree (address: Address) => json!(Free { address });
    cudaFreeAsync | cudaFreeAsync_ptsz (address: Address, stream: Address) => json!(Free { address });
    cudaDeviceReset | cudaThreadExit () => json!(Reset {});
}

// Copies and sets that take no stream.
table! { Matters:
    cudaMemcpy | cudaMemcpy_ptds (to: Address, from: Address, bytes: usize, kind: Kind)
        => copy(at(to), at(from), line(bytes), kind, None);
    cudaMemcpyPeer (to: Address, to_device: c_int, from: Address, from_device: c_int, bytes: usize)
        => copy(at(to), at(from), line(bytes), DEVICE_TO_DEVICE, None);
    cudaMemcpy2D | cudaMemcpy2D_ptds
        (to: Address, to_pitch: usize, from: Address, from_pitch: usize, width: usize, height: usize, kind: Kind)
        => copy(rows(to, to_pitch), rows(from, from_pitch), plane(width, height), kind, None);
    cudaMemcpy3D | cudaMemcpy3D_ptds (parameters: *const Copy3D) => copy_3d(&*parameters, None);
    cudaMemcpyToSymbol | cudaMemcpyToSymbol_ptds (to: Address, from: Address, bytes: usize, offset: usize, kind: Kind)
        => copy(symbol(to, offset), at(from), line(bytes), kind, None);
    cudaMemcpyFromSymbol | cudaMemcpyFromSymbol_ptds
        (to: Address, from: Address, bytes: usize, offset: usize, kind: Kind)
        => copy(at(to), symbol(from, offset), line(bytes), kind, None);
    cudaMemcpyToArray | cudaMemcpyToArray_ptds
        (to: Address, x: usize, y: usize, from: Address, bytes: usize, kind: Kind)
        => copy(array(), at(from), line(bytes), kind, None);
    cudaMemcpyFromArray | cudaMemcpyFromArray_ptds
        (to: Address, from: Address, x: usize, y: usize, bytes: usize, kind: Kind)
        => copy(at(to), array(), line(bytes), kind, None);
    cudaMemcpyArrayToArray | cudaMemcpyArrayToArray_ptds
        (to: Address, to_x: usize, to_y: usize, from: Address, x: usize, y: usize, bytes: usize, kind: Kind)
        => copy(array(), array(), line(bytes), kind, None);
    cudaMemcpy2DToArray | cudaMemcpy2DToArray_ptds
        (to: Address, x: usize, y: usize, from: Address, pitch: usize, width: usize, height: usize, kind: Kind)
        => copy(array(), rows(from, pitch), plane(width, height), kind, None);
    cudaMemcpy2DFromArray | cudaMemcpy2DFromArray_ptds
        (to: Address, pitch: usize, from: Address, x: usize, y: usize, width: usize, height: usize, kind: Kind)
        => copy(rows(to, pitch), array(), plane(width, height), kind, None);
    cudaMemcpy2DArrayToArray | cudaMemcpy2DArrayToArray_ptds (
        to: Address, to_x: usize, to_y: usize, from: Address, x: usize, y: usize, width: usize, height: usize,
        kind: Kind
    ) => copy(array(), array(), plane(width, height), kind, None);
    cudaMemset | cudaMemset_ptds (to: Address, value: c_int, bytes: usize) => set(at(to), line(bytes), None);
    cudaMemset2D | cudaMemset2D_ptds (to: Address, pitch: usize, value: c_int, width: usize, height: usize)
        => set(rows(to, pitch), plane(width, height), None);
    cudaMemset3D | cudaMemset3D_ptds (to: Pitched, value: c_int, extent: Triple)
        => set(slices(to, Triple(0, 0, 0)), extent, None);
}

// Copies and sets in a stream.
table! { Matters:
    cudaMemcpyAsync | cudaMemcpyAsync_ptsz (to: Address, from: Address, bytes: usize, kind: Kind, stream: Address)
        => copy(at(to), at(from), line(bytes), kind, Some(stream));
    cudaMemcpyPeerAsync
        (to: Address, to_device: c_int, from: Address, from_device: c_int, bytes: usize, stream: Address)
        => copy(at(to), at(from), line(bytes), DEVICE_TO_DEVICE, Some(stream));
    cudaMemcpy2DAsync | cudaMemcpy2DAsync_ptsz (
        to: Address, to_pitch: usize, from: Address, from_pitch: usize, width: usize, height: usize, kind: Kind,
        stream: Address
    ) => copy(rows(to, to_pitch), rows(from, from_pitch), plane(width, height), kind, Some(stream));
    cudaMemcpy3DAsync | cudaMemcpy3DAsync_ptsz (parameters: *const Copy3D, stream: Address)
        => copy_3d(&*parameters, Some(stream));
    cudaMemcpyToSymbolAsync | cudaMemcpyToSymbolAsync_ptsz
        (to: Address, from: Address, bytes: usize, offset: usize, kind: Kind, stream: Address)
        => copy(symbol(to, offset), at(from), line(bytes), kind, Some(stream));
    cudaMemcpyFromSymbolAsync | cudaMemcpyFromSymbolAsync_ptsz
        (to: Address, from: Address, bytes: usize, offset: usize, kind: Kind, stream: Address)
        => copy(at(to), symbol(from, offset), line(bytes), kind, Some(stream));
    cudaMemcpyToArrayAsync | cudaMemcpyToArrayAsync_ptsz
        (to: Address, x: usize, y: usize, from: Address, bytes: usize, kind: Kind, stream: Address)
        => copy(array(), at(from), line(bytes), kind, Some(stream));
    cudaMemcpyFromArrayAsync | cudaMemcpyFromArrayAsync_ptsz
        (to: Address, from: Address, x: usize, y: usize, bytes: usize, kind: Kind, stream: Address)
        => copy(at(to), array(), line(bytes), kind, Some(stream));
    cudaMemcpy2DToArrayAsync | cudaMemcpy2DToArrayAsync_ptsz (
        to: Address, x: usize, y: usize, from: Address, pitch: usize, width: usize, height: usize, kind: Kind,
        stream: Address
    ) => copy(array(), rows(from, pitch), plane(width, height), kind, Some(stream));
    cudaMemcpy2DFromArrayAsync | cudaMemcpy2DFromArrayAsync_ptsz (
        to: Address, pitch: usize, from: Address, x: usize, y: usize, width: usize, height: usize, kind: Kind,
        stream: Address
    ) => copy(rows(to, pitch), array(), plane(width, height), kind, Some(stream));
    cudaMemsetAsync | cudaMemsetAsync_ptsz (to: Address, value: c_int, bytes: usize, stream: Address)
        => set(at(to), line(bytes), Some(stream));
    cudaMemset2DAsync | cudaMemset2DAsync_ptsz
        (to: Address, pitch: usize, value: c_int, width: usize, height: usize, stream: Address)
        => set(rows(to, pitch), plane(width, height), Some(stream));
    cudaMemset3DAsync | cudaMemset3DAsync_ptsz (to: Pitched, value: c_int, extent: Triple, stream: Address)
        => set(slices(to, Triple(0, 0, 0)), extent, Some(stream));
}

// Calls that write device memory in a way that no note describes.
table! { Free:
    cudaGraphLaunch | cudaGraphLaunch_ptsz (graph: Address, stream: Address)
        => json!(Unsupported { call: "cudaGraphLaunch" });
    cudaMemcpy3DPeer | cudaMemcpy3DPeer_ptds (parameters: Address) => json!(Unsupported { call: "cudaMemcpy3DPeer" });
    cudaMemcpy3DPeerAsync | cudaMemcpy3DPeerAsync_ptsz (parameters: Address, stream: Address)
        => json!(Unsupported { call: "cudaMemcpy3DPeerAsync" });
}
