//! No result depends on the number of threads or on where a chunk ends.

use crate::inputs::{dump, trace};
use crate::support::{Scratch, data, read};
use wcet::analysis::Structure;
use wcet::cfg::{Program, ProgramFile};
use wcet::profile::profile;
use wcet::trace::{Reading, Source};

#[test]
fn profiles_and_errors_are_the_same_however_a_trace_is_cut() {
    let log = |case: &str, ptx: &str| {
        (read(&data(&format!("logs/{case}/{ptx}.1.sm_70.ptx"))), read(&data(&format!("logs/{case}/log.txt.zst"))))
    };
    let tuples = trace("pipeline", 1);
    let cases = [
        ((dump("pipeline"), tuples.replace('\n', "\r\n")), true),
        ((dump("pipeline"), tuples.replacen("0x0130, 1", "0x0130; 1", 1)), false),
        (log("host-printf", "cf"), true),
        (log("merged-stderr", "cf"), false),
    ];
    for ((program, text), is_whole) in cases {
        let structure = Structure::new(Program::parse(&[ProgramFile::new("program", program)]).unwrap()).unwrap();
        let scratch = Scratch::new();
        let sources = [Source::file(&scratch.write("trace", &text))];
        let with = |threads, chunk_bytes| {
            profile(&structure, &sources, Reading { threads, chunk_bytes }).map_err(|error| error.to_string())
        };
        let whole = with(1, text.len() + 1);
        assert_eq!(whole.is_ok(), is_whole);
        for (threads, chunk_bytes) in [(1, 1), (1, 7), (1, 64), (2, 331), (3, 4096), (4, 65_537)] {
            assert!(with(threads, chunk_bytes) == whole, "{threads} threads, {chunk_bytes} bytes");
        }
    }
}
