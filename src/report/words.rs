//! What is missing, what is assumed and what would help, in sentences.

use super::functions::loop_source;
use crate::analysis::{IpointId, LoopId, Structure};
use crate::bound::{Basis, Bounds, HORIZON, KernelBound, Method, Obstacle, TRUSTED_RUNS};
use crate::cfg::BlockId;
use crate::profile::Profile;
use itertools::Itertools;

/// An allowance above this share of a bound is worth more runs.
const LARGE_ALLOWANCE: f64 = 0.1;

/// A count with its noun: `1 run`, `2 runs`.
pub fn counted(count: impl TryInto<u64>, noun: &str) -> String {
    match count.try_into().unwrap_or(u64::MAX) {
        1 => format!("1 {noun}"),
        count if noun.ends_with("ch") => format!("{} {noun}es", grouped(count)),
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
        Obstacle::Endless(id) => format!("A thread that reaches {} never ends. If no input can reach it, say so in a flow fact.", loop_name(structure, id)),
        Obstacle::Recursion(id) => format!("Recursion: {} can call itself, and nothing limits the depth. Rewrite it as a loop.", structure.program.functions[id].plain_name()),
        Obstacle::IndirectCall(at) => format!("The indirect call at PC {} can reach any function. Call directly or, if it never runs, say so in a flow fact.", call(at)),
        Obstacle::UnknownCallee(at) => format!("No run made the call at PC {}, and the program given does not hold its callee. Pass all the PTX with --cfg or, if it never runs, say so in a flow fact.", call(at)),
        Obstacle::EndUnseen => "The traces list only each block's first instruction and give no gpu_sim_cycle, so nothing times a warp's last block. Keep the simulator's statistics in the trace, or record every instruction.".into(),
        Obstacle::AmbiguousLaunches => "Launch boundaries are ambiguous: a warp starts after all earlier ones have ended, and neither `NEW KERNEL` nor gpu_sim_cycle says whether a new launch began. Keep one of them in the trace.".into(),
        Obstacle::PendingRuns => "A run is pending, and it may be the slowest. Wait for it, or repeat the recording command with --resume.".into(),
        Obstacle::Overflow => "The bound exceeds 2^64 cycles. Give the deepest loops lower limits in flow facts.".into(),
    }
}

pub fn facts_to_fill_in(structure: &Structure, obstacles: &[Obstacle]) -> Option<String> {
    let program = &structure.program;
    let place = |block: BlockId| {
        let name = toml::Value::from(program.functions[program.blocks[block].function].name.as_str());
        format!("function = {name}\npc = {}", program.block_pc(block))
    };
    let fact = |&obstacle: &Obstacle| match obstacle {
        Obstacle::NoLimit(id) => Some(format!(
            "[[loop]]\n{}\nmax =   # the most iterations of one thread, for each entry\n",
            place(structure.loops.all[id].header)
        )),
        Obstacle::Endless(id) => Some(format!("[[never]]\n{}\n", place(structure.loops.all[id].header))),
        Obstacle::IndirectCall(at) | Obstacle::UnknownCallee(at) => {
            Some(format!("[[never]]\n{}\n", place(structure.ipg.ipoints[at].block)))
        }
        _ => None,
    };
    Some(obstacles.iter().filter_map(fact).join("\n")).filter(|facts| !facts.is_empty())
}

pub fn assumptions(method: Method, bound: &KernelBound, facts: &[&str]) -> Vec<String> {
    let (launches, is_default) = (&bound.pooled.launches, method == Method::Default);
    let mut shapes = bound.shapes.iter().take(4).map(|own| own.shape).join(", ");
    if bound.shapes.len() > 4 {
        shapes += &format!(" and {} more", bound.shapes.len() - 4);
    }
    let loops = |test: fn(&crate::bound::Limit) -> bool| bound.limits.iter().filter(|(_, limit)| test(limit)).count();
    let (observed, totals) = (loops(|own| own.basis == Basis::Observed), loops(|own| own.total.is_some()));
    let all = [
        (true, format!("It holds for the simulated GPU and the launch shapes seen: {shapes}.")),
        (is_default, "Other inputs make the blocks that ran no slower than the runs and the allowance show.".into()),
        (
            !is_default,
            "The classic method charges nothing for splits, blocks and iterations that no run showed.".into(),
        ),
        (observed > 0, format!("Other inputs keep within the observed limit of {}.", counted(observed, "loop"))),
        (
            totals > 0,
            format!("A warp's entries of {} keep within the total seen, with its allowance.", counted(totals, "loop")),
        ),
        (!facts.is_empty(), format!("These flow facts are true. {}.", facts.iter().unique().join("; "))),
        (
            launches.overlapped > 0,
            format!(
                "It leaves out the wait behind kernels of other streams, which was up to {} cycles in the {} that overlapped with one. Once a launch has started, those slow it no more than they did there.",
                grouped(launches.wait.0),
                counted(launches.overlapped, "launch")
            ),
        ),
        (
            launches.timed == 0 && launches.overlapped == 0,
            "The traces have no gpu_sim_cycle, so launch latency and the time after the last issue are left out."
                .into(),
        ),
        (
            launches.first_only,
            "The traces list only each block's first instruction, so observed warp times leave out the last block."
                .into(),
        ),
        (
            bound.warp.as_ref().is_some_and(|warp| !warp.exact),
            "The model's optimum could not be proven; the warp bound is a proven figure above it.".into(),
        ),
    ];
    all.into_iter().filter_map(|(applies, text)| applies.then_some(text)).collect()
}

pub fn advice(profile: &Profile, method: Method, bounds: &Bounds) -> Option<String> {
    let (runs, distinct) = (profile.runs.len(), profile.distinct_runs());
    let mut worst = bounds.iter().filter_map(|(_, bound)| bound.as_ref()?.worst.as_ref());
    let vary = "Vary the input with WCET_SEED, {seed} or --inputs.";
    match distinct {
        0 => None,
        1 if runs > 1 => Some(format!("All {runs} runs were identical, so they count as one run and show no spread to base an allowance on. {vary}")),
        _ if method == Method::Classic => None,
        1 => Some(format!("One run shows no spread, so the bound has no allowance for slower inputs. More runs would help: record {TRUSTED_RUNS} with different inputs.")),
        _ if distinct < TRUSTED_RUNS && distinct < runs => Some(format!("Only {distinct} of {runs} runs differ. More runs would help if other inputs can be slower. {vary}")),
        _ if distinct < TRUSTED_RUNS => Some(format!("The allowance rests on only {distinct} runs. More runs would help: record at least {TRUSTED_RUNS}.")),
        _ => worst
            .any(|worst| worst.parts.allowance.0 as f64 > LARGE_ALLOWANCE * worst.warp.0 as f64 && (distinct as u64) < HORIZON / 10)
            .then(|| "The runs' maxima vary widely, so the allowance is large. More runs would help, and so would flow facts for observed loops.".into()),
    }
}
