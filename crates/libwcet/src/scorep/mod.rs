//! The Score-P metric plugin: the types of `SCOREP_MetricPlugins.h`, and the functions in them.

mod metrics;

use crate::{bytes, guarded};
use std::ffi::{c_char, c_int, c_void};
use std::io::Write;
use std::ptr::null_mut;

const PLUGIN_VERSION: u32 = 1;
const PER_THREAD: c_int = 0;
/// Of the two synchronous kinds, this one is read at every entry and exit of a region.
const STRICTLY_SYNC: c_int = 0;
const ACCUMULATED_START: c_int = 0;
const VALUE_UINT64: c_int = 1;
const BASE_DECIMAL: c_int = 1;

/// `SCOREP_Metric_Plugin_MetricProperties`.
#[repr(C)]
struct Properties {
    name: *mut c_char,
    description: *const c_char,
    mode: c_int,
    value_type: c_int,
    base: c_int,
    exponent: i64,
    unit: *const c_char,
}

/// `SCOREP_Metric_Plugin_Info`.
#[repr(C)]
struct Info {
    plugin_version: u32,
    run_per: c_int,
    sync: c_int,
    delta_t: u64,
    initialize: extern "C" fn() -> i32,
    finalize: extern "C" fn(),
    get_event_info: unsafe extern "C" fn(*const c_char) -> *mut Properties,
    add_counter: unsafe extern "C" fn(*const c_char) -> i32,
    get_current_value: extern "C" fn(i32) -> u64,
    get_optional_value: unsafe extern "C" fn(i32, *mut u64) -> bool,
    set_clock_function: *mut c_void,
    get_all_values: *mut c_void,
    synchronize: *mut c_void,
    reserved: [u64; 92],
}

#[cfg(target_arch = "x86_64")]
const _: () = assert!(size_of::<Info>() == 832 && size_of::<Properties>() == 48);

#[unsafe(export_name = "SCOREP_MetricPlugin_wcet_get_info")]
extern "C" fn get_info() -> Info {
    Info {
        plugin_version: PLUGIN_VERSION,
        run_per: PER_THREAD,
        sync: STRICTLY_SYNC,
        delta_t: 0,
        initialize,
        finalize,
        get_event_info,
        add_counter,
        get_current_value,
        get_optional_value,
        set_clock_function: null_mut(),
        get_all_values: null_mut(),
        synchronize: null_mut(),
        reserved: [0; 92],
    }
}

extern "C" fn initialize() -> i32 {
    0
}

extern "C" fn finalize() {
    guarded(metrics::close_all);
}

/// Score-P frees the array and each name with `free`, and aborts on a null array. An event that
/// cannot be counted therefore gives an array with only its terminator.
unsafe extern "C" fn get_event_info(token: *const c_char) -> *mut Properties {
    // SAFETY: `calloc` takes any sizes. Its zeros are the terminator.
    let array = unsafe { libc::calloc(2, size_of::<Properties>()) }.cast::<Properties>();
    let examine = || {
        // SAFETY: Score-P passes a string.
        let name = String::from_utf8_lossy(unsafe { bytes(token) });
        let warn = |reason: &String| drop(writeln!(std::io::stderr(), "libwcet: {name:?} is unavailable: {reason}"));
        metrics::examine(&name).inspect_err(warn).ok()
    };
    if let Some((event, description)) = guarded(examine).flatten().filter(|_| !array.is_null()) {
        let (exponent, unit) = if event.is_time() { (-9, c"s") } else { (0, c"#") };
        let properties = Properties {
            // SAFETY: the token has named an event, so it is a string.
            name: unsafe { libc::strdup(token) },
            description: description.as_ptr(),
            mode: ACCUMULATED_START,
            value_type: VALUE_UINT64,
            base: BASE_DECIMAL,
            exponent,
            unit: unit.as_ptr(),
        };
        // SAFETY: the array has two entries.
        unsafe { array.write(properties) };
    }
    array
}

unsafe extern "C" fn add_counter(name: *const c_char) -> i32 {
    // SAFETY: Score-P passes a string.
    let name = unsafe { bytes(name) };
    guarded(|| metrics::open(str::from_utf8(name).ok()?)).flatten().unwrap_or(-1)
}

extern "C" fn get_current_value(id: i32) -> u64 {
    guarded(|| metrics::value(id)).flatten().unwrap_or(0)
}

unsafe extern "C" fn get_optional_value(id: i32, value: *mut u64) -> bool {
    // SAFETY: Score-P passes room for one value.
    let slot = unsafe { value.as_mut() };
    guarded(|| metrics::value(id)).flatten().zip(slot).map(|(value, slot)| *slot = value).is_some()
}
