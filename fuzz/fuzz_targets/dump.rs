#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| wcet_fuzz::program(&String::from_utf8_lossy(bytes)));
