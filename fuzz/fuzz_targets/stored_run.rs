//! The input is a stored run's decompressed records. Their checksums are put right, since the
//! fuzzer would never get past them.

#![no_main]

use wcet::trace::Reading;
use wcet::trace::stored::{MAGIC, StoredRun};

fn file(records: &[u8]) -> Vec<u8> {
    let mut records = records.to_vec();
    let mut rest = &mut records[..];
    while let Some((head, tail)) = rest.split_first_chunk_mut::<12>() {
        let length = u32::from_le_bytes([head[0], head[1], head[2], head[3]]) as usize;
        let Some((body, tail)) = tail.split_at_mut_checked(length) else { break };
        head[4..].copy_from_slice(&xxhash_rust::xxh3::xxh3_64(body).to_le_bytes());
        rest = tail;
    }
    [&MAGIC[..], &1_u32.to_le_bytes(), &zstd::bulk::compress(&records, -5).expect("compression in memory")].concat()
}

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let file = file(bytes);
    if let Ok(run) = StoredRun::open(&file[..], "input")
        && let Some(structure) = wcet_fuzz::structure(&run.header.program)
        && let Some(profile) = wcet_fuzz::profile(&structure, |consume| run.read(Reading::ON_ONE_THREAD, consume))
    {
        wcet_fuzz::report(&structure, &profile);
    }
});
