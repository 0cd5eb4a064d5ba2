#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| drop(wcet::host::perf::decode(bytes, drop)));
