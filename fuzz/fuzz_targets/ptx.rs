#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| wcet_fuzz::program(&format!(
    ".version 8.1\n{}",
    String::from_utf8_lossy(bytes)
)));
