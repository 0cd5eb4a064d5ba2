//! Reading a launch's arguments, whose sizes only the kernel's PTX gives.

#![expect(unsafe_code, reason = "the application passes its arguments as untyped pointers")]

use crate::call::ask;
use crate::json::json;
use crate::types::Address;
use std::collections::BTreeMap;
use std::sync::RwLock;

/// A kernel's name, and the sizes of its parameters.
type Kernel = (Vec<u8>, Vec<usize>);

/// A fork can leave the lock held for ever, so nothing waits
/// for it: a launch then lacks its arguments, and `wcet` sees that.
static KERNELS: RwLock<BTreeMap<Address, Kernel>> = RwLock::new(BTreeMap::new());

/// Names a kernel to `wcet`, which answers with eight little-endian bytes for each parameter's size.
pub fn register(function: Address, name: &[u8]) {
    let answer = ask(json!(Kernel { function, name })).unwrap_or_default();
    let sizes = answer.as_chunks().0.iter().map(|&size| u64::from_le_bytes(size) as usize);
    if let Ok(mut known) = KERNELS.try_write() {
        known.insert(function, (name.into(), sizes.collect()));
    }
}

fn kernel(function: Address) -> Kernel {
    KERNELS.try_read().ok().and_then(|known| known.get(&function).cloned()).unwrap_or_default()
}

/// A kernel's mangled name, which is empty if it is not known.
pub fn name(function: Address) -> Vec<u8> {
    kernel(function).0
}

/// The bytes of each argument, or none if their sizes are not known.
///
/// # Safety
/// `arguments` must point to one pointer for each of the kernel's parameters, as a launch requires.
pub unsafe fn read(function: Address, arguments: *const *const u8) -> Vec<Vec<u8>> {
    let (_, sizes) = kernel(function);
    // SAFETY: the sizes are those of this kernel's parameters.
    let argument = |(index, size)| unsafe { bytes(*arguments.add(index), size) };
    sizes.into_iter().enumerate().map(argument).collect()
}

/// # Safety
/// `start` must be null, or point to `size` bytes.
pub unsafe fn bytes(start: *const u8, size: usize) -> Vec<u8> {
    // SAFETY: as required. Each read is volatile, since a structure's padding was never written.
    let byte = |offset| unsafe { start.add(offset).read_volatile() };
    if start.is_null() { Vec::new() } else { (0..size).map(byte).collect() }
}
