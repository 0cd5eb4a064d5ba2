#![no_main]

use std::sync::LazyLock;
use wcet::analysis::Structure;
use wcet::cfg::ProgramFile;

static PROGRAM: LazyLock<Option<Structure>> = LazyLock::new(|| {
    wcet_fuzz::structure(&[ProgramFile::new("program", include_str!("../../data/apps/calls/dump.txt"))])
});

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| wcet_fuzz::tuples(PROGRAM.as_ref().expect("a valid program"), bytes));
