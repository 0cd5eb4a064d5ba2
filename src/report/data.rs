//! What data can do to a kernel: what it adds to the bound, the limits that it must keep, and the facts for both.

use super::functions::{block_source, loop_source};
use super::launches::{size, values};
use super::words::{counted, grouped};
use super::{DataCause, DataCostReport, FaultReport, LimitKind, ObservedLimitReport, facts};
use crate::analysis::Structure;
use crate::bound::{Cause, DataCost, Fault, KernelBound, Method, ObservedLimit};
use crate::cfg::{BlockId, FunctionId};
use crate::units::Pc;
use itertools::Itertools;

pub fn observed_limit(structure: &Structure, kernel: FunctionId, limit: ObservedLimit) -> ObservedLimitReport {
    let program = &structure.program;
    let of_the_kernel = |kind, index, max, description, fact| ObservedLimitReport {
        kind,
        function: program.functions[kernel].name.clone(),
        pc: None,
        source: None,
        index,
        min: None,
        max,
        observed: None,
        cycles_per_trip: None,
        description,
        fact,
    };
    match limit {
        ObservedLimit::Loop { id, limit, further_trip } => {
            let (header, source) = (structure.loops.all[id].header, loop_source(structure, id));
            let pc = program.block_pc(header);
            let place = source.clone().unwrap_or(pc.to_string());
            let description = format!("{} of the loop at {place}", counted(limit.max, "trip"));
            let fact = facts::on_loop(structure, id, Some(limit.max));
            ObservedLimitReport {
                function: program.functions[structure.function_of_loop(id)].name.clone(),
                pc: Some(pc),
                source,
                observed: limit.observed,
                cycles_per_trip: further_trip,
                ..of_the_kernel(LimitKind::Loop, None, limit.max.into(), description, fact)
            }
        }
        ObservedLimit::Argument(field, range) => {
            let description = format!("{} in argument {}", values(field, range), field.index);
            let fact = facts::on_argument(program, kernel, field.index, range);
            let report = of_the_kernel(LimitKind::Argument, Some(field.index), range.max.into(), description, fact);
            ObservedLimitReport { min: Some(range.min), ..report }
        }
        ObservedLimit::Buffer(pointer, bytes) => {
            let description = format!("{} behind argument {}", size(bytes), pointer.index);
            let fact = facts::on_buffer(program, kernel, pointer.index, bytes);
            of_the_kernel(LimitKind::Buffer, Some(pointer.index), bytes.0.into(), description, fact)
        }
    }
}

/// The data that a bound holds for, given its observed limits and the number of its flow facts.
pub fn holds_for(method: Method, bound: &KernelBound, limits: &[ObservedLimitReport], facts: usize) -> String {
    match limits {
        _ if method == Method::Classic => "the paths of the runs".into(),
        _ if bound.faults.iter().any(|fault| fault.is_raised) => "what was run: the model is wrong".into(),
        [] if facts == 0 => "any data".into(),
        [] => format!("any data, given {}", counted(facts, "fact")),
        [only] => format!("observed limit: {}", only.description),
        [first, second] => format!("observed limits: {}; {}", first.description, second.description),
        [first, more @ ..] => format!("observed limits: {}, and {} more", first.description, more.len()),
    }
}

pub fn cost(structure: &Structure, bound: &KernelBound, DataCost { cause, cycles }: DataCost) -> DataCostReport {
    let program = &structure.program;
    let never = |block: BlockId| (!bound.pooled.has_reached(structure, block)).then(|| facts::never(program, block));
    let report = |cause, block: BlockId, pc: Option<Pc>, source, fact| DataCostReport {
        cause,
        function: program.functions[program.blocks[block].function].name.clone(),
        pc: pc.unwrap_or(program.block_pc(block)),
        source,
        cycles,
        fact,
    };
    match cause {
        Cause::Addresses(id) => {
            let (block, own) = (program.block_of(id), &program.instructions[id]);
            let source = own.source.as_ref().and_then(|lines| lines.first()).map(ToString::to_string);
            // The runs can only vouch for an access that they made.
            let fact = never(block).unwrap_or_else(|| facts::on_access(program, id));
            report(DataCause::Addresses, block, Some(own.pc), source, Some(fact))
        }
        Cause::Lanes(block) => report(DataCause::Lanes, block, None, block_source(program, block), never(block)),
        Cause::Trips(id) => {
            let seen = bound.limits.iter().find(|(own, _)| *own == id).and_then(|(_, limit)| limit.observed);
            let fact = facts::on_loop(structure, id, Some(seen.unwrap_or(0)));
            report(DataCause::Trips, structure.loops.all[id].header, None, loop_source(structure, id), Some(fact))
        }
        Cause::Splits(block) => {
            let source = program.terminator(block).source.as_ref().and_then(|lines| lines.first());
            let fact = structure.sides(block).into_iter().filter_map(never).exactly_one().ok();
            report(DataCause::Splits, block, None, source.map(ToString::to_string), fact)
        }
    }
}

pub fn fault(&Fault { shape, observed, modelled, is_raised, is_witness }: &Fault) -> FaultReport {
    let consequence = match is_raised {
        true if is_witness => "Our model is wrong. The bound was raised to that input, and other data may exceed it.",
        true => "The bound was raised to that run and its allowance, and other data may exceed it.",
        false => "The bound comes from measured times, which cover that run.",
    };
    let message = format!(
        "A {} of {shape} took {} cycles where the model allows {}. {consequence} Please report this.",
        if is_witness { "witness" } else { "run" },
        grouped(observed.0),
        grouped(modelled.0)
    );
    FaultReport { shape: shape.to_string(), observed, modelled, is_raised, message }
}
