//! Seeded traces of those kernels, as tuples and as scheduler logs.

use crate::kernels::Kernel;
use rand::prelude::*;
use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::io::{self, Write};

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

pub fn write(kernel: &Kernel, plan: Plan, rng: &mut impl Rng, out: &mut dyn Write) -> io::Result<()> {
    let (mut out, texts, is_log) = (Counted(out, 0), kernel.texts(), plan.form == Form::Log);
    let end = if plan.form == Form::TuplesWithCrlf { "\r\n" } else { "\n" };
    let (mut start, mut issues) = (0, 0_u64);
    if is_log {
        writeln!(out, "*** GPGPU-Sim Simulator Version 4.2.0 ***")?;
    }
    for uid in 1.. {
        match is_log {
            true => writeln!(
                out,
                "GPGPU-Sim PTX: pushing kernel 'bench' to stream 0, gridDim= ({},1,1) blockDim = (32,1,1)",
                plan.sms * plan.slots * plan.waves
            )?,
            false => write!(out, "NEW KERNEL{end}")?,
        }
        // For each slot, its warp's remaining instructions, last first, and how many warps it has had.
        let mut slots = vec![(Vec::new(), 0); plan.sms * plan.slots];
        let mut ready: BinaryHeap<_> = (0..slots.len()).map(|index| Reverse((start + 102, index))).collect();
        let mut last = start;
        while let Some(Reverse((cycle, index))) = ready.pop() {
            let ((path, warps), sm, slot) = (&mut slots[index], index / plan.slots, index % plan.slots);
            if path.is_empty() {
                if *warps == plan.waves || (!is_log && *warps > 0 && out.1 >= plan.bytes) {
                    continue;
                }
                kernel.walk(index == 0, rng, &mut |instruction| path.push(instruction as u32));
                path.reverse();
                *warps += 1;
                if is_log {
                    let threads = format_args!("start_tid:{:4}, end_tid:{:4}", 32 * slot, 32 * slot + 32).to_string();
                    writeln!(
                        out,
                        "GPGPU-Sim Cycle {cycle}: LIVENESS - Core {sm} - GPGPU-Sim uArch: cta:{slot:2}, {threads}, initialized @(0,0), kernel_uid:{uid}, kernel_name:bench"
                    )?;
                }
            }
            let Some(instruction) = path.pop().map(|instruction| instruction as usize) else { continue };
            match is_log {
                true => records(&mut out, cycle, sm, slot, instruction, texts[instruction])?,
                false => write!(out, "{:#06x}, {slot}, {sm}, {cycle}{end}", 8 * instruction)?,
            }
            (last, issues) = (cycle, issues + 1);
            ready.push(Reverse((cycle + gap(path.last().is_none_or(|&next| kernel.waits[next as usize]), rng), index)));
        }
        write!(out, "kernel_name = bench {end}gpu_sim_cycle = {}{end}", last + 240 - start)?;
        if is_log {
            writeln!(out, "gpgpu_n_tot_w_icount = {issues}")?;
        }
        start = last + 240;
        if out.1 >= plan.bytes {
            break;
        }
    }
    if is_log { writeln!(out, "GPGPU-Sim: *** exit detected ***") } else { Ok(()) }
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
