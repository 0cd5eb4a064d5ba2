//! Remembering each instruction's text. The simulator formats it anew for every warp that a scheduler looks at,
//! which costs more than the rest of its trace together.
//!
//! The name below is that of `std::string cuda_sim::ptx_get_insn_str(unsigned long long)`, and says that the string is
//! libstdc++'s. A simulator whose function has another signature never calls it.

#![cfg(target_arch = "x86_64")]
#![expect(unsafe_code, reason = "the simulator and libstdc++ are foreign interfaces")]

use crate::system::Hidden;
use std::cell::RefCell;
use std::collections::BTreeMap;
use std::ffi::c_void;
use std::mem::{ManuallyDrop, transmute};

/// A `std::string` whose characters are on the heap, and end with a zero.
#[repr(C)]
struct CppString {
    characters: *mut u8,
    length: usize,
    capacity: usize,
}

/// A result of this kind goes to a place that the caller names.
type Describe = unsafe extern "C" fn(*mut CppString, *mut c_void, u64) -> *mut CppString;

static DESCRIBE: Hidden = Hidden::new("_ZN8cuda_sim16ptx_get_insn_strB5cxx11Ey");
static OPERATOR_NEW: Hidden = Hidden::new("_Znwm");

// It has no destructor, so it still works in the application's exit handlers.
thread_local! {
    static TEXTS: ManuallyDrop<RefCell<BTreeMap<u64, Vec<u8>>>> = const { ManuallyDrop::new(RefCell::new(BTreeMap::new())) };
}

#[unsafe(export_name = "_ZN8cuda_sim16ptx_get_insn_strB5cxx11Ey")]
unsafe extern "C" fn describe(result: *mut CppString, simulator: *mut c_void, pc: u64) -> *mut CppString {
    TEXTS.with(|texts| {
        let mut texts = texts.borrow_mut();
        // SAFETY: both functions have these signatures, `result` has room for a string, and the caller frees it.
        unsafe {
            if let Some(text) = texts.get(&pc) {
                let characters = transmute::<*mut c_void, unsafe extern "C" fn(usize) -> *mut u8>(
                    OPERATOR_NEW.address(),
                )(text.len());
                characters.copy_from_nonoverlapping(text.as_ptr(), text.len());
                result.write(CppString { characters, length: text.len() - 1, capacity: text.len() - 1 });
                return;
            }
            transmute::<*mut c_void, Describe>(DESCRIBE.address())(result, simulator, pc);
            let text = std::slice::from_raw_parts((*result).characters, (*result).length + 1);
            // A PC that has no instruction may get one when more code is loaded.
            if text.starts_with(b" PC=") {
                texts.insert(pc, text.into());
            }
        }
    });
    result
}
