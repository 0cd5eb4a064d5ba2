//! Seeded traces of those kernels, as tuples, as scheduler logs and as stored runs.

use crate::kernels::Kernel;
use rand::prelude::*;
use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::io::{self, Write};
use wcet::cfg::ProgramFile;
use wcet::trace::stored::{Header, Recording};
use wcet::trace::{Batch, HostCall, Issue, LaunchRecord, Mark};
use wcet::units::{Bytes, Cycles, Pc, Slot, Sm, Stream};

#[derive(Clone, Copy, PartialEq)]
pub enum Form {
    Tuples,
    TuplesWithCrlf,
    Log,
}

/// The launches that a trace holds.
#[derive(Clone, Copy)]
pub struct Plan {
    pub form: Form,
    pub sms: usize,
    pub slots: usize,
    pub waves: usize,
    /// Launches are added until there are this many bytes. Waves are cut short at that size too.
    pub bytes: u64,
}

struct Counted<'a>(&'a mut dyn Write, u64);

impl Write for Counted<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.1 += bytes.len() as u64;
        self.0.write_all(bytes).map(|()| bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        self.0.flush()
    }
}

/// The time before an instruction: mostly short, and a hit or a miss where it waits for a load.
pub fn gap(waits: bool, rng: &mut impl Rng) -> u64 {
    match waits {
        true if rng.random() => rng.random_range(240..400),
        true => rng.random_range(35..50),
        false => rng.random_range(1..10),
    }
}

/// The cycles before a launch's first issue, and after its last.
const HEAD: u64 = 102;
const TAIL: u64 = 240;

/// One issue of a launch.
struct Event {
    cycle: u64,
    sm: usize,
    slot: usize,
    instruction: usize,
    starts_a_warp: bool,
}

/// Shows `on_issue` the issues of a launch that is made at `start`, and returns its time. That says whether slots
/// may get further warps.
fn launch(
    kernel: &Kernel,
    plan: Plan,
    start: u64,
    rng: &mut impl Rng,
    mut on_issue: impl FnMut(Event) -> io::Result<bool>,
) -> io::Result<u64> {
    // For each slot, its warp's remaining instructions, last first, and how many warps it has had.
    let mut slots = vec![(Vec::new(), 0); plan.sms * plan.slots];
    let mut ready: BinaryHeap<_> = (0..slots.len()).map(|index| Reverse((start + HEAD, index))).collect();
    let (mut last, mut goes_on) = (start, true);
    while let Some(Reverse((cycle, index))) = ready.pop() {
        let (path, warps) = &mut slots[index];
        let starts_a_warp = path.is_empty();
        if starts_a_warp && *warps < plan.waves && (goes_on || *warps == 0) {
            kernel.walk(index == 0 || kernel.is_regular, rng, &mut |instruction| path.push(instruction as u32));
            path.reverse();
            *warps += 1;
        }
        let Some(instruction) = path.pop().map(|instruction| instruction as usize) else { continue };
        goes_on =
            on_issue(Event { cycle, sm: index / plan.slots, slot: index % plan.slots, instruction, starts_a_warp })?;
        last = cycle;
        ready.push(Reverse((cycle + gap(path.last().is_none_or(|&next| kernel.waits[next as usize]), rng), index)));
    }
    Ok(last + TAIL - start)
}

pub fn write(kernel: &Kernel, plan: Plan, rng: &mut impl Rng, out: &mut dyn Write) -> io::Result<()> {
    let out = &mut Counted(out, 0);
    let end = match plan.form {
        Form::Tuples => "\n",
        Form::TuplesWithCrlf => "\r\n",
        Form::Log => return write_log(kernel, plan, rng, out),
    };
    let mut start = 0;
    while start == 0 || out.1 < plan.bytes {
        write!(out, "NEW KERNEL{end}")?;
        let time = launch(kernel, plan, start, rng, |Event { cycle, sm, slot, instruction, .. }| {
            write!(out, "{:#06x}, {slot}, {sm}, {cycle}{end}", 8 * instruction).map(|()| out.1 < plan.bytes)
        })?;
        write!(out, "kernel_name = bench {end}gpu_sim_cycle = {time}{end}")?;
        start += time;
    }
    Ok(())
}

fn write_log(kernel: &Kernel, plan: Plan, rng: &mut impl Rng, out: &mut Counted<'_>) -> io::Result<()> {
    let (texts, blocks) = (kernel.texts(), plan.sms * plan.slots * plan.waves);
    let (mut start, mut issues, mut uid) = (0, 0_u64, 0);
    writeln!(out, "*** GPGPU-Sim Simulator Version 4.2.0 ***")?;
    while start == 0 || out.1 < plan.bytes {
        uid += 1;
        writeln!(
            out,
            "GPGPU-Sim PTX: pushing kernel 'bench' to stream 0, gridDim= ({blocks},1,1) blockDim = (32,1,1)"
        )?;
        let time = launch(kernel, plan, start, rng, |Event { cycle, sm, slot, instruction, starts_a_warp }| {
            if starts_a_warp {
                let threads = format!("start_tid:{:4}, end_tid:{:4}", 32 * slot, 32 * slot + 32);
                writeln!(
                    out,
                    "GPGPU-Sim Cycle {cycle}: LIVENESS - Core {sm} - GPGPU-Sim uArch: cta:{slot:2}, {threads}, initialized @(0,0), kernel_uid:{uid}, kernel_name:bench"
                )?;
            }
            issues += 1;
            records(out, cycle, sm, slot, instruction, texts[instruction]).map(|()| true)
        })?;
        writeln!(out, "kernel_name = bench \ngpu_sim_cycle = {time}\ngpgpu_n_tot_w_icount = {issues}")?;
        start += time;
    }
    writeln!(out, "GPGPU-Sim: *** exit detected ***")
}

/// A stored run of one launch, with its record.
pub fn store(kernel: &Kernel, plan: Plan, rng: &mut impl Rng, out: &mut dyn Write) -> io::Result<()> {
    let record = LaunchRecord {
        kernel: "bench".into(),
        grid: [(plan.sms * plan.slots * plan.waves) as u32, 1, 1],
        block: [32, 1, 1],
        shared: Bytes(0),
        stream: Stream(0),
        arguments: Vec::new(),
    };
    let (mut recording, mut batch) = (Recording::new()?, Batch::default());
    batch.scheduled = true;
    batch.mark(Mark::Pushed(record.kernel.clone(), record.shape()));
    recording.add_calls([HostCall::Start, HostCall::Launch(record)]);
    let time = launch(kernel, plan, 0, rng, |Event { cycle, sm, slot, instruction, starts_a_warp }| {
        let (sm, slot) = (Sm(sm as u16), slot as u16);
        if starts_a_warp {
            batch.mark(Mark::Block { sm, slots: slot..slot + 1, uid: Some(1), index: None });
        }
        let pc = Pc(8 * instruction as u64);
        batch.issues.push(Issue { pc, cycle: Cycles(cycle), sm, slot: Slot(slot), lanes: None, line: batch.lines });
        batch.lines += 2;
        if batch.issues.len() == 1 << 12 {
            recording.add(&batch)?;
            batch.clear();
            batch.scheduled = true;
        }
        Ok(true)
    })?;
    batch.mark(Mark::LaunchTime(Cycles(time)));
    recording.add(&batch)?;
    recording.store(&Header { program: vec![ProgramFile::new("bench.ptx", kernel.ptx())], ..Header::default() }, out)
}

/// One issue among the records of stalled warps: about 4 KB, the dense end of what real logs have.
fn records(out: &mut impl Write, cycle: u64, sm: usize, slot: usize, instruction: usize, text: &str) -> io::Result<()> {
    for scheduler in (0..8).rev() {
        let prefix = format!("GPGPU-Sim Cycle {cycle}: WARP_SCHEDULER - Core {sm} - Scheduler {} - ", scheduler % 4);
        let warp = format!("(warp_id {0}, dynamic_warp_id {0})", slot + scheduler);
        writeln!(out, "{prefix}scheduler_unit::cycle()\n{prefix}Testing {warp}")?;
        writeln!(
            out,
            "{prefix}Warp {warp} has valid instruction ( PC={:#05x} (bench.1.sm_70.ptx:{instruction}) {text})",
            8 * instruction
        )?;
        match scheduler {
            0 => writeln!(out, "{prefix}Warp {warp} passes scoreboard\n{prefix}Warp {warp} issued 1 instructions")?,
            _ => writeln!(out, "{prefix}Warp {warp} fails scoreboard")?,
        }
    }
    Ok(())
}
