//! Sampling with perf_event, into a file that `perf script` and `perf report` read too.

use super::attributes::{self, Attributes, MONOTONIC, flag};
use super::file::{FILE_HEADER, MAGIC, RECORD_HEADER};
use super::record::SAMPLE;
use crate::host::events::Event;
use perf_event::events::Software;
use perf_event::{Builder, Clock, Counter, SampleFlag, Sampler};
use std::fs::File;
use std::io::{self, BufWriter, Seek, Write};
use std::path::Path;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Duration;

/// Half of what an unprivileged user may lock for each processor by default.
const RING_BYTES: usize = 256 << 10;
const DRAIN_EVERY: Duration = Duration::from_millis(10);
/// How many periods of processor time a probe lasts.
const PROBE_PERIODS: u32 = 50;

/// Opens an event with the kernel's share if this user may see that, and says whether it has it.
fn open(builder: &mut Builder<'_>) -> io::Result<(Counter, bool)> {
    match builder.exclude_kernel(false).build() {
        Err(error) if error.kind() == io::ErrorKind::PermissionDenied => {
            Ok((builder.exclude_kernel(true).build()?, false))
        }
        opened => Ok((opened?, true)),
    }
}

/// Whether an event can be counted in the kernel too, or why it cannot be counted at all.
pub fn can_count(event: Event) -> io::Result<bool> {
    let mut builder = Builder::new(Software::DUMMY);
    (builder.attrs_mut().type_, builder.attrs_mut().config) = (event.family, event.config);
    let (mut counter, with_kernel) = open(&mut builder)?;
    counter.enable().and_then(|()| counter.read()).map(|_| with_kernel)
}

fn sampling(period: Duration) -> Builder<'static> {
    let mut builder = Builder::new(Software::CPU_CLOCK);
    builder.sample_period(period.as_nanos() as u64).sample(SampleFlag::IP | SampleFlag::TID | SampleFlag::TIME);
    builder.clockid(Clock::new(MONOTONIC as _)).sample_id_all(true).context_switch(true);
    builder
}

/// The samples for each second of processor time that a busy loop gets at this period.
pub fn achieved_rate(period: Duration) -> io::Result<f64> {
    let (counter, _) = open(&mut sampling(period))?;
    let (mut sampler, mut samples) = (counter.sampled(RING_BYTES / 4)?, 0_u32);
    sampler.enable()?;
    loop {
        (0..50_000).for_each(|step| _ = std::hint::black_box(step));
        // The count stands still while the event is throttled, and the time enabled does not.
        let elapsed = sampler.read_full()?.time_enabled().ok_or(io::ErrorKind::Unsupported)?;
        while let Some(record) = sampler.next_record() {
            samples += u32::from(record.ty() == SAMPLE);
        }
        if elapsed >= (period * PROBE_PERIODS).max(2 * DRAIN_EVERY) {
            return Ok(f64::from(samples) / elapsed.as_secs_f64());
        }
    }
}

fn online_processors() -> io::Result<Vec<usize>> {
    let list = std::fs::read_to_string("/sys/devices/system/cpu/online")?;
    let range = |part: &str| {
        let (first, last) = part.split_once('-').unwrap_or((part, part));
        Some(first.parse().ok()?..=last.parse().ok()?)
    };
    let ranges: Option<Vec<_>> = list.trim().split(',').map(range).collect();
    Ok(ranges.ok_or(io::ErrorKind::InvalidData)?.into_iter().flatten().collect())
}

/// Samples the programs that `work` starts from this thread, with all their threads and children.
/// The file at `path` must not exist yet.
pub fn sample_children<T>(period: Duration, path: &Path, work: impl FnOnce() -> T) -> io::Result<T> {
    // The events stay disabled here. A child inherits them, and its `exec` enables its copies. The
    // kernel maps a buffer for an inherited event only if that is tied to one processor.
    let mut builder = sampling(period);
    builder.inherit(true).enable_on_exec(true).mmap(true).mmap2(true).comm(true).task(true);
    let ring = |processor| open(builder.one_cpu(processor))?.0.sampled(RING_BYTES);
    let mut rings = online_processors()?.into_iter().map(ring).collect::<io::Result<Vec<_>>>()?;
    // The kernel may swap the events of a parent and a child that has inherited them all. The first
    // child's `exec` would then use up the originals, and no later child would be sampled.
    let _not_inherited = Builder::new(Software::DUMMY).build()?;
    let asked = builder.attrs();
    let user_only = if asked.exclude_kernel() == 0 { 0 } else { flag::EXCLUDE_KERNEL };
    let event = Attributes {
        family: asked.type_,
        config: asked.config,
        period: period.as_nanos() as u64,
        sample_type: asked.sample_type,
        flags: flag::SAMPLE_ID_ALL | flag::USE_CLOCKID | flag::CONTEXT_SWITCH | user_only,
        clock: MONOTONIC,
        ..Attributes::default()
    };
    let mut out = BufWriter::new(File::create_new(path)?);
    out.write_all(&preamble(&event, 0))?;
    let (working, is_done) = mpsc::channel::<()>();
    let drain_until_done = move || {
        let mut size = 0;
        while is_done.recv_timeout(DRAIN_EVERY) == Err(RecvTimeoutError::Timeout) {
            size += drain(&mut rings, &mut out)?;
        }
        size += drain(&mut rings, &mut out)?;
        out.rewind().and_then(|()| out.write_all(&preamble(&event, size))).and_then(|()| out.flush())
    };
    std::thread::scope(|scope| {
        let drainer = scope.spawn(drain_until_done);
        let result = work();
        drop(working);
        drainer.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)).map(|()| result)
    })
}

fn drain(rings: &mut [Sampler], out: &mut impl Write) -> io::Result<u64> {
    let mut total = 0;
    for ring in rings {
        while let Some(record) = ring.next_record() {
            let size = record.len() as u64 + u64::from(RECORD_HEADER);
            out.write_all(&(u64::from(record.ty()) | u64::from(record.misc()) << 32 | size << 48).to_le_bytes())?;
            record.data().iter().try_for_each(|part| out.write_all(part))?;
            total += size;
        }
    }
    Ok(total)
}

/// The file's header and its one event, which needs no IDs.
fn preamble(event: &Attributes, data_size: u64) -> Vec<u8> {
    let entry = attributes::BYTES as u64 + 16;
    let words = [u64::from_le_bytes(*MAGIC), FILE_HEADER, entry, FILE_HEADER, entry, FILE_HEADER + entry, data_size];
    let mut bytes: Vec<u8> = words.into_iter().flat_map(u64::to_le_bytes).collect();
    bytes.resize(FILE_HEADER as usize, 0);
    bytes.extend(event.encode().into_iter().chain([0; 16]));
    bytes
}
