//! The format of stored runs.

use crate::corpus::expected;
use crate::stand_in::{Project, figures};
use crate::support::{Scratch, command, data, entries, kernel, run, wcet};
use rand::{RngExt, SeedableRng};
use std::ops::ControlFlow;
use std::path::Path;
use wcet::trace::stored::{Header, MAGIC, Recording, StoredRun};
use wcet::trace::{
    Argument, Batch, Buffer, HostCall, Issue, LaunchRecord, Mark, Memory, Pointer, Reading, Shape, Source, TraceError,
};
use wcet::units::{Bytes, Cycles, DeviceAddress, LaneMask, Pc, Slot, Sm, Stream};

const START: usize = MAGIC.len() + 4;

fn fixture() -> Vec<u8> {
    std::fs::read(data("stored/version1.wcet")).unwrap()
}

fn parse(bytes: &[u8]) -> Result<(), TraceError> {
    StoredRun::open(bytes, "run")?.read(Reading::default(), |_| Ok(ControlFlow::Continue(())))
}

/// The fixture is never made anew: users' recordings cannot be either.
#[test]
fn a_run_of_format_version_1_still_opens() {
    let report = run(command().args(["analyse", "--json", "-"]), &fixture()).exits(0).json();
    assert_eq!(report["issues"], expected(&data("logs/axpy"))["issues"]);
    assert_eq!(kernel(&report, "axpy")["launch"]["observed_max"], 697);
    let header = StoredRun::open(&fixture()[..], "run").unwrap().header;
    assert_eq!((header.seed, header.command, header.simulator), (1, vec!["./cuda_app".into()], Some("4.2.0".into())));
}

fn fixture_with_calls() -> Vec<u8> {
    std::fs::read(data("stored/version2.wcet")).unwrap()
}

fn batches(bytes: &[u8]) -> Vec<Batch> {
    let mut batches = Vec::new();
    let collect = |batch: &Batch| {
        batches.push(batch.clone());
        Ok(ControlFlow::Continue(()))
    };
    StoredRun::open(bytes, "run").unwrap().read(Reading::default(), collect).unwrap();
    batches
}

/// The host calls that a stored run starts with.
pub fn calls(bytes: &[u8]) -> Vec<HostCall> {
    let marks = batches(bytes).into_iter().take_while(|batch| batch.lines == 0).flat_map(|batch| batch.marks);
    marks.map_while(|placed| if let Mark::Host(call) = placed.mark { Some(call) } else { None }).collect()
}

fn store(batch: &Batch, calls: Vec<HostCall>) -> Vec<u8> {
    let (mut recording, mut bytes) = (Recording::new().unwrap(), Vec::new());
    recording.add(batch).unwrap();
    recording.add_calls(calls);
    recording.store(&Header::default(), &mut bytes).unwrap();
    bytes
}

#[test]
fn a_run_of_format_version_2_still_opens() {
    let report = run(command().args(["analyse", "--json", "-"]), &fixture_with_calls()).exits(0).json();
    assert_eq!(kernel(&report, "axpy")["launch"]["observed_max"], 697);
    let calls = calls(&fixture_with_calls());
    use HostCall::{Allocate, Copy, Launch, Start, Wait};
    let [Start, Allocate(y), Copy { .. }, Allocate(x), Copy { .. }, Launch(launch), Wait(None)] = &calls[..] else {
        panic!("{calls:?}")
    };
    assert_eq!((launch.grid, launch.block), ([4, 1, 1], [128, 1, 1]));
    assert_eq!(launch.arguments[1].bytes, 3_i32.to_le_bytes());
    let pointers = launch.arguments.iter().flat_map(|argument| &argument.pointers);
    assert_eq!(pointers.map(|pointer| &pointer.buffer).collect::<Vec<_>>(), [x, y]);
}

#[test]
fn lanes_and_block_positions_survive_storage() {
    let mut batch = Batch::default();
    for (index, lanes) in [(Some(0), u32::MAX), (None, 0), (Some(u64::MAX), 0b101)] {
        batch.mark(Mark::Block { sm: Sm(1), slots: 2..4, uid: Some(1), index });
        let lanes = std::num::NonZeroU32::new(lanes).map(LaneMask);
        batch.issues.push(Issue { pc: Pc(8), cycle: Cycles(5), sm: Sm(1), slot: Slot(2), lanes, line: batch.lines });
        batch.lines += 1;
    }
    let [stored] = &batches(&store(&batch, vec![]))[..] else { panic!("not one batch") };
    assert_eq!((&stored.issues, &stored.marks), (&batch.issues, &batch.marks));
}

#[test]
fn more_calls_than_a_record_holds_survive_storage_and_move_no_line() {
    let mut batch = Batch::default();
    batch.lines = 7;
    batch.mark(Mark::Started);
    let copy = |offset| HostCall::Copy {
        from: Memory::Other,
        to: Memory::Symbol("table".into(), Bytes(offset)),
        bytes: Bytes(4),
        stream: Some(Stream(2)),
    };
    let made: Vec<_> = [HostCall::Start].into_iter().chain((0..80_000).map(copy)).collect();
    let bytes = store(&batch, made.clone());
    assert!(calls(&bytes) == made);
    let stored = batches(&bytes);
    assert_eq!(stored.iter().map(|batch| batch.lines).sum::<u32>(), 7);
    assert_eq!(stored.last().unwrap().marks, batch.marks);
}

#[test]
fn a_pointer_that_does_not_fit_its_argument_or_its_buffer_is_refused() {
    let (grid, block) = ([1; 3], [32, 1, 1]);
    let mut batch = Batch::default();
    batch.mark(Mark::Pushed("kernel".into(), Shape::Grid { grid, block }));
    let read = |at, bytes, offset| {
        let buffer = Buffer { address: DeviceAddress(256), bytes: Bytes(bytes) };
        let pointers = vec![Pointer { at: Bytes(at), buffer, offset: Bytes(offset) }];
        let arguments = vec![Argument { bytes: 260_u64.to_le_bytes().into(), pointers }];
        let launch =
            LaunchRecord { kernel: "kernel".into(), grid, block, shared: Bytes(0), stream: Stream(0), arguments };
        parse(&store(&batch, vec![HostCall::Start, HostCall::Launch(launch)]))
    };
    read(0, 4, 4).unwrap();
    for (at, bytes, offset) in [(1, 4, 4), (u64::MAX, 4, 4), (0, 3, 4), (0, 4, 0), (0, u64::MAX, 4)] {
        assert!(read(at, bytes, offset).unwrap_err().to_string().contains("damaged"), "{at}, {bytes}, {offset}");
    }
}

/// Each issue and mark, with its line and in order. A repeated anchor says nothing new.
fn events(path: &Path, reading: Reading) -> Vec<String> {
    let (mut events, mut lines, mut anchors) = (Vec::new(), 0, std::collections::HashSet::new());
    let collect = |batch: &Batch| {
        let mut marks = batch.marks.iter().peekable();
        for index in 0..=batch.issues.len() {
            while let Some(placed) = marks.next_if(|placed| placed.after == index) {
                if !matches!(&placed.mark, Mark::Anchor(pc, text) if !anchors.insert((*pc, text.clone()))) {
                    events.push(format!("{} {:?}", lines + placed.line, placed.mark));
                }
            }
            let issue = batch.issues.get(index).map(|&issue| Issue { line: lines + issue.line, ..issue });
            events.extend(issue.map(|issue| format!("{issue:?} {}", batch.scheduled)));
        }
        lines += batch.lines;
        Ok(ControlFlow::Continue(()))
    };
    Source::file(path).read(reading, collect).unwrap();
    events
}

#[test]
fn every_event_survives_storage() {
    let scratch = Scratch::new();
    let long: String = (0..40_000_u64)
        .map(|at| format!("{:#x}, 511, 1023, {}\nNEW KERNEL\n", at * 8, u64::MAX / (at % 3 + 1)))
        .collect();
    let logs = ["host-printf", "two-streams"].map(|case| data(&format!("logs/{case}/log.txt.zst")));
    for path in logs.into_iter().chain([scratch.write("long", long)]) {
        let (mut recording, mut bytes) = (Recording::new().unwrap(), Vec::new());
        let reading = Reading { threads: 1, chunk_bytes: 4 << 20 };
        let add = |batch: &Batch| Ok(recording.add(batch).map(ControlFlow::Continue).unwrap());
        Source::file(&path).read(reading, add).unwrap();
        let program = vec![wcet::cfg::ProgramFile::new("large", "€".repeat(500_000))];
        let header = Header { program, ..Header::default() };
        recording.store(&header, &mut bytes).unwrap();
        assert!(StoredRun::open(&bytes[..], "run").unwrap().header == header);
        assert!(events(&scratch.write("stored", bytes), reading) == events(&path, reading), "{}", path.display());
    }
}

#[test]
fn a_stored_log_gives_the_same_result_in_a_hundredth_of_the_space() {
    for case in entries(&data("logs")).into_iter().filter(|case| expected(case)["complete"] == true) {
        let name = case.file_name().unwrap().to_str().unwrap();
        let project = Project::new("log").with_log(name);
        let (own, direct) =
            (project.wcet("analyse --json -- ./app"), wcet!("analyse", "--json", case.join("log.txt.zst")));
        assert_eq!((figures(&own), own.code), (figures(&direct), direct.code));
        let size = |path: &Path| path.metadata().unwrap().len();
        let (stored, log) = (size(&project.path("wcet-runs/run1.wcet")), size(&project.scratch.path("recordings/log")));
        // The simulator's options alone take 2.5 KB, which shows beside the very shortest logs.
        assert!(stored <= log.max(500_000) / 100, "{name}: {stored} of {log} bytes");
    }
}

#[test]
fn a_newer_or_damaged_file_is_refused_with_its_cause() {
    let (scratch, good) = (Scratch::new(), fixture());
    let newer = [&MAGIC[..], &3_u32.to_le_bytes(), b"anything"].concat();
    wcet!("analyse", scratch.write("newer", newer)).refuses(&["format version 3", "newer wcet"]);
    wcet!("analyse", scratch.write("joined", good.repeat(2))).refuses(&["joined", "damaged"]);
    scratch.write("runs/run1.wcet", &good);
    scratch.write("runs/renamed", &good[..good.len() - 1]);
    wcet!("analyse", scratch.path("runs")).refuses(&["renamed", "cut off"]);
}

#[test]
fn no_cut_or_flipped_bit_passes_as_another_run() {
    let good = fixture();
    let contents = |bytes: &[u8]| zstd::decode_all(&bytes[START..]).unwrap();
    for at in 0..good.len() {
        assert!(parse(&good[..at]).is_err(), "cut at {at}");
        let mut flipped = good.clone();
        flipped[at] ^= 1 << (at % 8);
        // A few bits of a zstd frame mean nothing.
        assert!(parse(&flipped).is_err() || contents(&flipped) == contents(&good), "flip at {at}");
    }
}

#[test]
fn records_with_true_checksums_and_false_contents_cause_no_panic() {
    falsify_records(fixture());
    falsify_records(fixture_with_calls());
}

fn falsify_records(good: Vec<u8>) {
    let (contents, mut records) = (zstd::decode_all(&good[START..]).unwrap(), Vec::new());
    let mut rest = &contents[..];
    while let Some((length, after)) = rest.split_first_chunk() {
        let (record, after) = after[8..].split_at(u32::from_le_bytes(*length) as usize);
        records.push(record.to_vec());
        rest = after;
    }
    let file = |contents: &[u8]| [&good[..START], &zstd::encode_all(contents, 1).unwrap()].concat();
    assert!(parse(&file(&[0xff; 64])).unwrap_err().to_string().contains("longer than the format allows"));

    let program = wcet::cfg::Program::parse(&StoredRun::open(&good[..], "run").unwrap().header.program).unwrap();
    let structure = wcet::analysis::Structure::new(program).unwrap();
    let (mut random, mut refused) = (rand_chacha::ChaCha8Rng::seed_from_u64(1), 0);
    for _ in 0..2000 {
        let mut records = records.clone();
        let index = random.random_range(0..records.len());
        let at = random.random_range(0..records[index].len());
        records[index][at] = random.random();
        let framed = records.iter().flat_map(|record| {
            [&(record.len() as u32).to_le_bytes()[..], &xxhash_rust::xxh3::xxh3_64(record).to_le_bytes(), record]
                .concat()
        });
        let bytes = file(&framed.collect::<Vec<_>>());
        let mut profiler = wcet::profile::Profiler::new(&structure, wcet::profile::SourceId::new(0), "run");
        let run = StoredRun::open(&bytes[..], "run").map_err(TraceError::from);
        let read = run
            .and_then(|run| run.read(Reading::default(), |batch| profiler.consume(batch).map(ControlFlow::Continue)));
        refused += usize::from(read.and_then(|()| profiler.finish()).is_err());
    }
    assert!((1..2000).contains(&refused), "{refused} refused");
}
