//! `libwcet`: the functions of `include/wcet.h`. All of this crate is a foreign interface.

#[cfg(target_os = "linux")]
mod scorep;

use std::ffi::{CStr, c_char};
use std::panic::{AssertUnwindSafe, catch_unwind};

/// The bytes of a C string. Null has none.
///
/// # Safety
/// `text` is null, or a string that outlives the result.
unsafe fn bytes<'a>(text: *const c_char) -> &'a [u8] {
    // SAFETY: the caller's promise.
    if text.is_null() { &[] } else { unsafe { CStr::from_ptr(text) }.to_bytes() }
}

/// Keeps a panic from reaching the caller, where it would abort the application.
fn guarded<T>(work: impl FnOnce() -> T) -> Option<T> {
    catch_unwind(AssertUnwindSafe(work)).ok()
}

macro_rules! export {
    ($name:ident, $marker:ident) => {
        #[doc = concat!("`wcet_markers::", stringify!($marker), "` for C.")]
        ///
        /// # Safety
        /// `name` is null or a C string.
        #[unsafe(no_mangle)]
        pub unsafe extern "C" fn $name(name: *const c_char) {
            // SAFETY: the caller's promise.
            let name = unsafe { bytes(name) };
            guarded(|| wcet_markers::$marker(name));
        }
    };
}

export!(wcet_mark, mark);
export!(wcet_kernel_begin, kernel_begin);
export!(wcet_kernel_end, kernel_end);
