//! Counts and names in words, and what prevents a bound.

use super::functions::loop_source;
use crate::analysis::{IpointId, LoopId, Structure};
use crate::bound::Obstacle;
use itertools::Itertools;

/// A count with its noun: `1 run`, `2 runs`.
pub fn counted(count: impl TryInto<u64>, noun: &str) -> String {
    match count.try_into().unwrap_or(u64::MAX) {
        1 => format!("1 {noun}"),
        count if noun.ends_with("ch") || noun.ends_with("ss") => format!("{} {noun}es", grouped(count)),
        count => format!("{} {noun}s", grouped(count)),
    }
}

/// A number with commas between its thousands.
pub fn grouped(number: u64) -> String {
    number.to_string().as_bytes().rchunks(3).rev().map(String::from_utf8_lossy).join(",")
}

/// `the loop at PC 0xb0 (retry.cu:7) in retry`.
pub fn loop_name(structure: &Structure, id: LoopId) -> String {
    let (program, header) = (&structure.program, structure.loops.all[id].header);
    let source = loop_source(structure, id).map_or(String::new(), |line| format!(" ({line})"));
    format!(
        "the loop at PC {}{source} in {}",
        program.block_pc(header),
        program.functions[program.blocks[header].function].plain_name()
    )
}

pub fn missing(structure: &Structure, obstacle: Obstacle) -> String {
    let call = |ipoint: IpointId| structure.last_instruction(ipoint).pc;
    match obstacle {
        Obstacle::NoLimit(id) => format!("No run entered {}, and its code proves no limit. Give it a flow fact, or add a run that enters it.", loop_name(structure, id)),
        Obstacle::BeyondRuns(id) => format!("A flow fact on an argument, or a launch that no run made, lets {} go beyond the runs, and no limit could be worked out for it. Narrow the range, or give the loop a flow fact too.", loop_name(structure, id)),
        Obstacle::Endless(id) => format!("A thread that reaches {} never ends. If no input can reach it, say so in a flow fact.", loop_name(structure, id)),
        Obstacle::Recursion(id) => format!("Recursion: {} can call itself, and nothing limits the depth. Rewrite it as a loop.", structure.program.functions[id].plain_name()),
        Obstacle::IndirectCall(at) => format!("The indirect call at PC {} can reach any function. Call directly or, if it never runs, say so in a flow fact.", call(at)),
        Obstacle::UnknownCallee(at) => format!("No run made the call at PC {}, and the program given does not hold its callee. Pass all the PTX with --cfg or, if it never runs, say so in a flow fact.", call(at)),
        Obstacle::UnknownInstruction(id) => format!("The model does not know `{}` at PC {}, and no run times it for every input: it never ran, or data reaches its operands. Replace it or, if it never runs, say so in a flow fact.", structure.program.instructions[id].name(), structure.program.instructions[id].pc),
        Obstacle::EndUnseen => "The traces list only each block's first instruction and give no gpu_sim_cycle, so nothing times a warp's last block. Keep the simulator's statistics in the trace, or record every instruction.".into(),
        Obstacle::AmbiguousLaunches => "Launch boundaries are ambiguous: a warp starts after all earlier ones have ended, and neither `NEW KERNEL` nor gpu_sim_cycle says whether a new launch began. Keep one of them in the trace.".into(),
        Obstacle::PendingRuns => "A run is pending, and it may be the slowest. Wait for it, or repeat the recording command with --resume.".into(),
        Obstacle::Overflow => "The bound exceeds 2^64 cycles. Give the deepest loops lower limits in flow facts.".into(),
    }
}
