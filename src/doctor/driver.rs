//! Asking the CUDA driver, which is loaded at run time so that wcet starts without one.

#![expect(unsafe_code, reason = "loading a library and calling it is a foreign interface")]

use super::{Probe, Version};
use libloading::Library;
use std::error::Error;
use std::ffi::{c_int, c_uint};
use std::mem::ManuallyDrop;

const LIBRARY: &str = "libcuda.so.1";

pub fn probe() -> Probe {
    ask().unwrap_or_else(|error| {
        let cause = error.source().map_or_else(|| error.to_string(), ToString::to_string);
        Probe { version: None, outcome: Err(format!("not loaded: {cause}")) }
    })
}

fn ask() -> Result<Probe, libloading::Error> {
    let (mut number, mut devices) = (0, 0);
    // SAFETY: the signatures are those of cuda.h, and the pointers are to integers. The library is
    // never unloaded, since `cuInit` starts threads.
    let (asked, status) = unsafe {
        let library = ManuallyDrop::new(Library::new(LIBRARY)?);
        let init = library.get::<unsafe extern "C" fn(c_uint) -> c_int>("cuInit")?;
        let version = library.get::<unsafe extern "C" fn(*mut c_int) -> c_int>("cuDriverGetVersion")?;
        let count = library.get::<unsafe extern "C" fn(*mut c_int) -> c_int>("cuDeviceGetCount")?;
        let status = match init(0) {
            0 => count(&mut devices),
            failure => failure,
        };
        (version(&mut number), status)
    };
    // A version of 0 is no answer, and not an old driver.
    let number = u32::try_from(number).ok().filter(|&number| asked == 0 && number > 0);
    let outcome = match (status, devices) {
        (0, 1..) => Ok(crate::report::words::counted(devices, "GPU")),
        (0, _) => Err("the driver finds no GPU".into()),
        _ => Err(format!("not loaded yet: {LIBRARY} is there, and starting it gives CUDA error {status}")),
    };
    Ok(Probe { version: number.map(|number| Version(number / 1000, number % 1000 / 10)), outcome })
}
