//! The notes that several wrappers share.

use crate::json::{Json, json};
use crate::types::{Address, Copy3D, Dim3, End3D, HOST_TO_DEVICE, Kind, Pitched, Triple};

pub fn configuration(grid: Dim3, block: Dim3, shared: usize, stream: Address) -> Json {
    let [grid, block] = [grid, block].map(|Dim3(x, y, z)| Json::of([x, y, z]));
    Json::object(&[("grid", grid), ("block", block), ("shared", Json::of(shared)), ("stream", Json::of(stream))])
}

/// A copy that the host waits for has no stream.
pub fn copy(to: Json, from: Json, Triple(width, height, depth): Triple, kind: Kind, stream: Option<Address>) -> Json {
    let stream = stream.map_or_else(Json::null, Json::of);
    json!(Copy { to, from, extent: [width, height, depth], kind, stream })
}

pub fn set(to: Json, extent: Triple, stream: Option<Address>) -> Json {
    copy(to, json!(Constant {}), extent, HOST_TO_DEVICE, stream)
}

pub fn copy_3d(parameters: &Copy3D, stream: Option<Address>) -> Json {
    let place = |end: &End3D| match end.array {
        0 => slices(end.pointer, end.position),
        array => json!(Elements { array }),
    };
    copy(place(&parameters.to), place(&parameters.from), parameters.extent, parameters.kind, stream)
}

/// The extent of a copy in one dimension.
pub fn line(bytes: usize) -> Triple {
    Triple(bytes, 1, 1)
}

/// The extent of a copy in two dimensions.
pub fn plane(width: usize, height: usize) -> Triple {
    Triple(width, height, 1)
}

pub fn at(address: Address) -> Json {
    rows(address, 0)
}

pub fn rows(address: Address, pitch: usize) -> Json {
    json!(Pointer { address, row_pitch: pitch, slice_pitch: 0 })
}

pub fn slices(pointer: Pitched, Triple(x, y, z): Triple) -> Json {
    let slice_pitch = pointer.pitch.wrapping_mul(pointer.height);
    let offsets = [x, y.wrapping_mul(pointer.pitch), z.wrapping_mul(slice_pitch)];
    let address = offsets.into_iter().fold(pointer.address, usize::wrapping_add);
    json!(Pointer { address, row_pitch: pointer.pitch, slice_pitch })
}

pub fn symbol(variable: Address, offset: usize) -> Json {
    json!(Symbol { variable, offset })
}

pub fn array() -> Json {
    json!(Array {})
}
