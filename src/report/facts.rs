//! Flow facts as TOML, for the user to review.

use super::Report;
use super::words::grouped;
use crate::analysis::{LoopId, Structure};
use crate::bound::Obstacle;
use crate::cfg::{BlockId, FunctionId, InstructionId, Program};
use crate::execute::Values;
use crate::printable;
use crate::units::{Bytes, Pc};
use itertools::Itertools;
use std::io::{self, Write};

fn table(kind: &str, program: &Program, function: FunctionId) -> String {
    format!("[[{kind}]]\nfunction = {}\n", toml::Value::from(program.functions[function].name.as_str()))
}

fn at(kind: &str, program: &Program, block: BlockId, pc: Pc) -> String {
    format!("{}pc = {pc}\n", table(kind, program, program.blocks[block].function))
}

/// Without `max`, that is left to be filled in.
pub fn on_loop(structure: &Structure, id: LoopId, max: Option<u64>) -> String {
    let (program, header) = (&structure.program, structure.loops.all[id].header);
    let place = at("loop", program, header, program.block_pc(header));
    let max = max.map_or(String::new(), |max| max.to_string());
    let unrolled =
        structure.unrolled(id).map_or(String::new(), |own| format!("; one does {} of the source's", own.factor));
    format!("{place}max = {max}  # the most iterations of one thread, for each entry{unrolled}\n")
}

pub fn never(program: &Program, block: BlockId) -> String {
    at("never", program, block, program.block_pc(block))
}

pub fn on_access(program: &Program, id: InstructionId) -> String {
    at("access", program, program.block_of(id), program.instructions[id].pc)
}

pub fn on_argument(program: &Program, kernel: FunctionId, index: usize, Values { min, max }: Values) -> String {
    format!("{}index = {index}\nmin = {min}\nmax = {max}\n", table("argument", program, kernel))
}

pub fn on_buffer(program: &Program, kernel: FunctionId, index: usize, bytes: Bytes) -> String {
    format!("{}index = {index}\nbytes = {}\n", table("argument", program, kernel), bytes.0)
}

pub fn on_launches(program: &Program, kernel: FunctionId, max: u64) -> String {
    format!("{}max = {max}  # in one frame\n", table("launches", program, kernel))
}

/// The facts that would remove some obstacles.
pub fn to_fill_in(structure: &Structure, obstacles: &[Obstacle]) -> Option<String> {
    let program = &structure.program;
    let fact = |&obstacle: &Obstacle| match obstacle {
        Obstacle::NoLimit(id) | Obstacle::BeyondRuns(id) => Some(on_loop(structure, id, None)),
        Obstacle::Endless(id) => Some(never(program, structure.loops.all[id].header)),
        Obstacle::IndirectCall(at) | Obstacle::UnknownCallee(at) => {
            Some(never(program, structure.ipg.ipoints[at].block))
        }
        Obstacle::UnknownInstruction(id) => Some(never(program, program.block_of(id))),
        _ => None,
    };
    Some(obstacles.iter().filter_map(fact).dedup().join("\n")).filter(|facts| !facts.is_empty())
}

/// Writes the facts that were `given`, and then one for each observed limit.
pub fn write_facts(report: &Report, given: Option<&str>, out: &mut dyn Write) -> io::Result<()> {
    given.iter().try_for_each(|text| writeln!(out, "{}\n", text.trim_end()))?;
    let limits = report
        .kernels
        .iter()
        .flat_map(|kernel| kernel.observed_limits.iter().map(move |own| (&kernel.demangled[..], own)));
    let limits =
        limits.chain(report.frame.iter().flat_map(|frame| &frame.observed_limits).map(|own| ("The frame", own)));
    // Kernels share the loops of a device function, and of two facts on a loop the lower counts.
    let highest_first = limits.sorted_by_key(|(_, own)| (&own.function, own.pc, own.index, -own.max));
    let limits = highest_first.unique_by(|(_, own)| (&own.function, own.pc, own.index)).collect_vec();
    let heading = match limits.is_empty() {
        true => "No bound rests on an observed limit.",
        false => {
            "Each limit below is what the runs showed, with the allowance. Keep it only if no input can exceed it."
        }
    };
    comment(heading, out)?;
    for (subject, limit) in limits {
        let seen = limit.observed.map_or(String::new(), |trips| format!(" The runs showed {}.", grouped(trips)));
        let cost = limit.cycles_per_trip.map(|time| format!(" Each further trip adds {} cycles.", grouped(time.0)));
        writeln!(out)?;
        comment(&format!("{subject}: {}.{seen}{}", limit.description, cost.unwrap_or_default()), out)?;
        write!(out, "{}", limit.fact)?;
    }
    for (kernel, facts) in report.kernels.iter().filter_map(|kernel| Some((kernel, kernel.facts_to_fill_in.as_ref()?)))
    {
        writeln!(out)?;
        comment(&format!("{} has no bound until these are filled in:", kernel.demangled), out)?;
        facts.lines().try_for_each(|line| comment(line, out))?;
    }
    Ok(())
}

fn comment(text: &str, out: &mut dyn Write) -> io::Result<()> {
    writeln!(out, "{}", format!("# {}", printable::line(text)).trim_end())
}
