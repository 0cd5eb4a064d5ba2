//! In a trial of `wcet search`, the copies that `wcet` asks for around a launch. In a plan, the calls to leave out.
//!
//! Only here does the library make CUDA calls of its own. `src/campaign/calls/director.rs` decides which.

#![expect(unsafe_code, reason = "the runtime's functions are foreign interfaces")]

use crate::call::ask;
use crate::channel;
use crate::json::{Json, json};
use crate::system::{Hidden, end_process_group};
use crate::types::{Address, DEVICE_TO_DEVICE, DEVICE_TO_HOST, HOST_TO_DEVICE, Kind, SUCCESS, Status};
use std::ffi::c_void;
use std::fs::File;
use std::mem::transmute;
use std::os::unix::fs::FileExt;
use std::sync::LazyLock;

/// The file beside the socket that holds the bytes of all copies.
const DATA: &str = "data";
/// The order that is all of its answer.
const LEAVE_OUT: usize = 7;

type Wait = unsafe extern "C" fn() -> Status;
type CopyBytes = unsafe extern "C" fn(Address, Address, usize, Kind) -> Status;
type CopyVariable = unsafe extern "C" fn(Address, Address, usize, usize, Kind) -> Status;

static WAIT: Hidden = Hidden::new("cudaDeviceSynchronize");
static COPY: Hidden = Hidden::new("cudaMemcpy");
static TO_VARIABLE: Hidden = Hidden::new("cudaMemcpyToSymbol");
static FROM_VARIABLE: Hidden = Hidden::new("cudaMemcpyFromSymbol");

/// The file of data, if this is a trial.
static FILE: LazyLock<Option<std::path::PathBuf>> =
    LazyLock::new(|| Some(channel::folder()?.join(DATA)).filter(|path| path.exists()));

/// In a trial, says where the application is, and does what `wcet` answers. Returns whether the next call is to
/// be left out.
pub fn pause(note: Json) -> bool {
    let Some(path) = &*FILE else { return false };
    let answer = ask(note).unwrap_or_default();
    let words: Vec<_> = answer.as_chunks().0.iter().map(|&word| u64::from_le_bytes(word) as usize).collect();
    if words.first() == Some(&LEAVE_OUT) {
        return true;
    }
    for &order in words.as_chunks().0 {
        if File::options().read(true).write(true).open(path).ok().and_then(|file| obey(order, &file)).is_none() {
            ask(json!(Unsupported { call: "a copy for the search" }));
            end_process_group();
        }
    }
    false
}

/// An order is its kind, a place on the device, an offset in the file or a second place, and a size.
fn obey([kind, place, other, bytes]: [usize; 4], file: &File) -> Option<()> {
    let mut buffer = vec![0_u8; bytes];
    if matches!(kind, 1 | 2) {
        file.read_exact_at(&mut buffer, other as u64).ok()?;
    }
    let host = buffer.as_mut_ptr() as Address;
    // SAFETY: the functions have these signatures, `host` has room for `bytes`, and `wcet` names
    // only buffers and variables that the runtime has given this process, and its own staging area.
    let status = unsafe {
        let copy = || transmute::<*mut c_void, CopyBytes>(COPY.address());
        let variable = |function: &Hidden| transmute::<*mut c_void, CopyVariable>(function.address());
        match kind {
            0 => transmute::<*mut c_void, Wait>(WAIT.address())(),
            1 => copy()(place, host, bytes, HOST_TO_DEVICE),
            2 => variable(&TO_VARIABLE)(place, host, bytes, 0, HOST_TO_DEVICE),
            3 => copy()(host, place, bytes, DEVICE_TO_HOST),
            4 => variable(&FROM_VARIABLE)(host, place, bytes, 0, DEVICE_TO_HOST),
            5 => copy()(place, other, bytes, DEVICE_TO_DEVICE),
            _ => {
                ask(json!(Ended {}));
                end_process_group()
            }
        }
    };
    if matches!(kind, 3 | 4) {
        file.write_all_at(&buffer, other as u64).ok()?;
    }
    (status == SUCCESS).then_some(())
}
