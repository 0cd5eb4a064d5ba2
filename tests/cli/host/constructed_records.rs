//! The decoder on records that are constructed here from the kernel's layout, not recorded. They
//! cover what a machine without hardware counters cannot record, and damage.

use super::graphs::{sealed, thread};
use crate::support::{Scratch, wcet};
use rand::{RngExt, SeedableRng};
use serde_json::json;
use wcet::host::Thread;
use wcet::host::perf::{self, *};

const SAMPLE: u32 = 9;
const BRANCH_STACK: u64 = 1 << 11;
const WEIGHT: u64 = 1 << 14;
const WEIGHT_STRUCT: u64 = 1 << 24;

fn record(kind: u32, misc: u16, words: &[u64]) -> Vec<u8> {
    let head = u64::from(kind) | u64::from(misc) << 32 | (8 + 8 * words.len() as u64) << 48;
    [head].iter().chain(words).flat_map(|word| word.to_le_bytes()).collect()
}

/// A file with one event.
fn file(event: &Attributes, records: &[u8]) -> Vec<u8> {
    let entry = [event.encode(), vec![0; 16]].concat();
    let size = entry.len() as u64;
    let header = [104, size, 104, size, 104 + size, records.len() as u64, 0, 0, 0, 0, 0, 0].map(u64::to_le_bytes);
    [b"PERFILE2", header.as_flattened(), &entry, records].concat()
}

fn decoded(event: &Attributes, words: &[u64]) -> Option<Sample> {
    let mut found = None;
    perf::decode(&file(event, &record(SAMPLE, 2, words))[..], |record| found = Some(record.body)).ok()?;
    if let Body::Sample(sample) = found? { Some(*sample) } else { None }
}

/// The event, the words and the meaning of a sample with these fields.
fn constructed(sample_type: u64) -> (Attributes, Vec<u64>, Sample) {
    let (mut words, mut own) = (Vec::new(), Sample::default());
    let mut field = |bit: u32, more: &[u64], set: &dyn Fn(&mut Sample)| {
        if sample_type >> bit & 1 == 1 {
            words.extend(more);
            set(&mut own);
        }
    };
    let bytes = |word: u64| word.to_le_bytes().to_vec();
    field(16, &[1], &|own| own.identifier = Some(1));
    field(0, &[2], &|own| own.ip = Some(2));
    field(1, &[3 | 4 << 32], &|own| own.thread = Some(Thread { pid: 3, tid: 4 }));
    field(2, &[5], &|own| own.time = Some(5));
    field(3, &[6], &|own| own.address = Some(6));
    field(6, &[7], &|own| own.id = Some(7));
    field(9, &[8], &|own| own.stream_id = Some(8));
    field(7, &[9], &|own| own.cpu = Some(9));
    field(8, &[10], &|own| own.period = Some(10));
    field(4, &[11, 12, 13, 14, 15], &|own| {
        let values = vec![ReadValue { value: 11, id: Some(14), lost: Some(15) }];
        own.read = Some(ReadValues { enabled: Some(12), running: Some(13), values });
    });
    field(5, &[2, 16, 17], &|own| own.call_chain = Some(vec![16, 17]));
    field(10, &[4 | 18 << 32], &|own| own.raw = Some(vec![18, 0, 0, 0]));
    field(11, &[1, 19, 20, 21, 22, 23], &|own| {
        let entries = vec![Branch { from: 20, to: 21, flags: 22 }];
        own.branches = Some(Branches { hardware_index: Some(19), entries, counters: Some(vec![23]) });
    });
    field(12, &[2, 24, 25], &|own| own.user_registers = Some(Registers { abi: 2, values: vec![24, 25] }));
    field(13, &[16, 26, 27, 8], &|own| own.user_stack = Some(bytes(26)));
    field(14, &[28], &|own| own.weight = Some(Weight::Whole(28)));
    field(24, &[29 | 30 << 32 | 31 << 48], &|own| own.weight = Some(Weight::Parts(29, 30, 31)));
    field(15, &[32], &|own| own.data_source = Some(32));
    field(17, &[33], &|own| own.transaction = Some(33));
    field(18, &[1, 34], &|own| own.interrupt_registers = Some(Registers { abi: 1, values: vec![34] }));
    field(19, &[35], &|own| own.physical_address = Some(35));
    field(21, &[36], &|own| own.cgroup = Some(36));
    field(22, &[37], &|own| own.data_page_size = Some(37));
    field(23, &[38], &|own| own.code_page_size = Some(38));
    field(20, &[8, 39], &|own| own.aux = Some(bytes(39)));
    let event = Attributes {
        sample_type,
        read_format: 0b10111,
        branch_sample_type: 1 << 17 | 1 << 19,
        user_registers: 0b101,
        interrupt_registers: 0b1000,
        ..Attributes::default()
    };
    (event, words, own)
}

#[test]
fn any_sample_type_is_consumed_to_its_exact_size() {
    let mut random = rand_chacha::ChaCha8Rng::seed_from_u64(1);
    let some = (0..3000).map(|_| random.random_range(1..1 << 25));
    for bits in (0..25).map(|bit| 1 << bit).chain([(1 << 25) - 1]).chain(some) {
        // The kernel refuses the two weights together.
        let (event, words, meaning) = constructed(if bits & WEIGHT_STRUCT == 0 { bits } else { bits & !WEIGHT });
        assert_eq!(decoded(&event, &words), Some(meaning), "{bits:#x}");
        assert_eq!(decoded(&event, &words[..words.len() - 1]), None, "{bits:#x}");
        assert_eq!(decoded(&event, &[&words[..], &[0]].concat()), None, "{bits:#x}");
    }
}

#[test]
fn absent_registers_stacks_and_branches_take_one_word() {
    let (event, ..) = constructed(BRANCH_STACK | 1 << 12 | 1 << 13 | WEIGHT);
    for (words, index) in [(&[0, 0, 0, 9][..], None), (&[0, 5, 0, 0, 9], Some(5))] {
        let own = decoded(&event, words).unwrap();
        assert_eq!((own.branches.unwrap().hardware_index, own.weight), (index, Some(Weight::Whole(9))));
        assert_eq!((own.user_registers.unwrap().values, own.user_stack), (vec![], Some(vec![])));
    }
}

#[test]
fn damage_is_an_error_and_never_a_panic() {
    let (event, words, _) = constructed((1 << 24) - 1);
    let whole = file(&event, &record(SAMPLE, 2, &words));
    assert!((0..whole.len()).all(|length| perf::decode(&whole[..length], drop).is_err()));
    let mut refused = 0;
    for (at, value) in itertools::iproduct!(0..whole.len() - 7, [0, 1, 64, 1 << 40, u64::MAX - 7, u64::MAX]) {
        let mut changed = whole.clone();
        changed[at..at + 8].copy_from_slice(&value.to_le_bytes());
        refused += usize::from(perf::decode(&changed[..], drop).is_err());
    }
    assert!(refused > whole.len());
    assert!(decoded(&Attributes { sample_type: 1 << 40, ..event }, &[]).is_none());
    assert!(
        perf::decode(&file(&event, &record(81, 0, &[0]))[..], drop).unwrap_err().to_string().contains("compressed")
    );
}

#[test]
fn switches_divide_a_segment_and_losses_are_shown() {
    let scratch = Scratch::new();
    let recording = sealed(&scratch, "run", &thread(8, "a@1000 b@2000"));
    // IP, TID and TIME, with sample_id_all, use_clockid and context_switch.
    let event = Attributes { sample_type: 7, flags: 1 << 18 | 1 << 25 | 1 << 26, clock: 1, ..Attributes::default() };
    let (own, other) = (7 | 8 << 32, 7 | 9 << 32);
    let (out, preempted) = (1 << 13, 1 << 13 | 1 << 14);
    let mut records = vec![
        record(SAMPLE, 2, &[1, own, 900]),
        record(14, out, &[own, 1500]),
        record(14, preempted, &[own, 1100]),
        record(14, 0, &[own, 1130]),
        record(14, out, &[other, 1200]),
        record(SAMPLE, 1, &[1, own, 1300]),
        record(SAMPLE, 2, &[1, other, 1300]),
        record(2, 0, &[0, 17, own, 1400]),
        record(5, 0, &[1450, 0, 0, own, 1450]),
        record(SAMPLE, 2, &[1, own, 2100]),
        record(14, 0, &[own, 1700]),
    ];
    let explain = |records: &[Vec<u8>]| {
        wcet!("host", "--json", recording, "--perf-data", scratch.write("perf.data", file(&event, &records.concat())))
    };
    let found = explain(&records).exits(0).json()["explanation"].take();
    assert_eq!(found["states"], json!({"running_ns": 770, "preempted_ns": 30, "blocked_ns": 200}));
    assert_eq!([&found["samples"], &found["lost"], &found["throttled"]], [1, 17, 1]);
    assert_eq!(found["functions"][0]["name"], "[kernel]");
    records.pop();
    assert!(explain(&records).exits(0).json()["explanation"]["states"].is_null());
    records.pop();
    explain(&records).refuses(&["do not cover"]);
}
