//! What an input holds and what it does, in words.

use super::edits::{Edit, Pattern};
use super::explorer::Candidate;
use super::stopwatch::{Behaviour, Usage};
use super::subject::Subject;
use super::targets::{Elements, Target};
use crate::cfg::{InstructionId, Opcode, Space};
use crate::report::words::{counted, grouped};
use crate::units::Pc;
use itertools::Itertools;
use std::cmp::Reverse;

/// How many effects of each kind are told.
const EFFECTS: usize = 3;

/// One sentence for each edit, and for each of the greatest effects.
pub fn tell(subject: &Subject<'_>, Candidate { input, behaviour }: &Candidate) -> Vec<String> {
    if input.0.is_empty() {
        return vec!["It is the application's own data.".into()];
    }
    let edits = input.0.iter().map(|edit| describe(subject, edit));
    edits
        .chain(accesses(subject, behaviour))
        .chain(loops(subject, behaviour))
        .chain(blocks(subject, behaviour))
        .collect()
}

/// The limits that the search kept to, in a sentence each.
pub fn limits(subject: &Subject<'_>) -> Vec<String> {
    let limit = |(&pc, &trips): (&Pc, &u64)| {
        format!("Only data ends the loop at PC {pc}, so the search kept to its limit of {}.", counted(trips, "trip"))
    };
    subject.rules.trips.iter().map(limit).collect()
}

fn describe(subject: &Subject<'_>, &Edit { target, elements, pattern }: &Edit) -> String {
    let target = &subject.targets[target];
    let value = |bits: u64| number(target, bits);
    let which = match elements {
        _ if elements == target.parts[0] => String::new(),
        Elements { first, count: 1, .. } => format!(", element {first}"),
        Elements { first, count, period: 1 } => format!(", elements {first} to {}", first + count - 1),
        Elements { first, count, period } => format!(", {count} elements {period} apart from {first} on"),
    };
    let what = match pattern {
        Pattern::Equal(bits) => format!("{}{}", if elements.count > 1 { "all are " } else { "" }, value(bits)),
        Pattern::Alternating { bits: [a, b], run, rest } => {
            format!("{run} of {} and {rest} of {}, in turn", value(a), value(b))
        }
        Pattern::Stride { base, step, run, modulus, shift } => {
            let each = if run > 1 { format!(" after each {run}") } else { String::new() };
            let wraps = if shift > 0 { format!(" and {shift} further at each wrap") } else { String::new() };
            format!("from {base} in steps of {step}{each}, modulo {modulus}{wraps}")
        }
        Pattern::Random { base, modulus, .. } => format!("random, from {base} to {}", base.wrapping_add(modulus - 1)),
        Pattern::Sorted { is_descending } => {
            format!("sorted, {}", if is_descending { "descending" } else { "ascending" })
        }
        Pattern::Shuffled { .. } => "shuffled".into(),
    };
    let roles =
        [(target.roles.is_index, "indices"), (target.roles.is_flag, "flags"), (target.roles.is_loop_end, "loop ends")];
    let roles = roles.iter().filter(|(has, _)| *has).map(|(_, role)| role).join(", ");
    let roles = if roles.is_empty() { roles } else { format!(" ({roles})") };
    format!("In {}{roles}{which}: {what}.", subject.areas[target.area].name())
}

fn number(target: &Target, bits: u64) -> String {
    match (target.is_float(), target.element.bits) {
        (true, 32) => format!("{:?}", f32::from_bits(bits as u32)),
        (false, 64) => (bits as i64).to_string(),
        _ => target.value_of(bits).to_string(),
    }
}

fn place(subject: &Subject<'_>, id: InstructionId) -> String {
    let own = &subject.structure.program.instructions[id];
    let source = own.source.as_ref().and_then(|lines| lines.first());
    format!("PC {}{}", own.pc, source.map_or(String::new(), |line| format!(" ({line})")))
}

/// The instructions whose `count` has grown most, each with its usage before and now.
fn grown(
    subject: &Subject<'_>,
    behaviour: &Behaviour,
    count: impl Fn(InstructionId, &Usage) -> u64,
) -> Vec<(InstructionId, Usage, Usage)> {
    let pairs =
        behaviour.usage.iter().map(|(&id, &new)| (id, subject.own.usage.get(&id).copied().unwrap_or_default(), new));
    let growth = |(id, old, new): &(InstructionId, Usage, Usage)| count(*id, new).saturating_sub(count(*id, old));
    pairs.filter(|own| growth(own) > 0).sorted_by_key(|own| (Reverse(growth(own)), own.0)).take(EFFECTS).collect()
}

fn accesses(subject: &Subject<'_>, behaviour: &Behaviour) -> Vec<String> {
    let sentence = |(id, old, new): (InstructionId, Usage, Usage)| {
        let operation = &subject.structure.program.instructions[id].operation;
        let verb = match operation.opcode {
            Opcode::Ld => "read",
            Opcode::St => "write",
            _ => "update",
        };
        let lanes = match new.stride.map(i64::unsigned_abs) {
            Some(0) => format!("the lanes {verb} one word"),
            Some(bytes) => {
                format!("neighbouring lanes {verb} {} apart", bytesize::ByteSize(bytes).to_string().replace(".0 ", " "))
            }
            None => format!("the lanes {verb} scattered words"),
        };
        let (unit, more, fewer) = match operation.space {
            Some(Space::Shared) => ("turns at a bank", new.transactions, old.transactions),
            _ => ("requests to L2", new.l1_misses, old.l1_misses),
        };
        format!("At {}, {lanes}: {} {unit}, up from {}.", place(subject, id), grouped(more), grouped(fewer))
    };
    let is_shared =
        |id: InstructionId| subject.structure.program.instructions[id].operation.space == Some(Space::Shared);
    grown(subject, behaviour, |id, own| if is_shared(id) { own.transactions } else { own.l1_misses })
        .into_iter()
        .map(sentence)
        .collect()
}

fn loops(subject: &Subject<'_>, behaviour: &Behaviour) -> Vec<String> {
    let before = |pc: &Pc| subject.own.conduct.trips.get(pc).copied().unwrap_or(0);
    let longer = behaviour.conduct.trips.iter().filter(|&(pc, &trips)| trips > before(pc));
    let sentence =
        |(pc, &trips)| format!("The loop at PC {pc} makes {}, up from {}.", counted(trips, "trip"), before(pc));
    longer.sorted_by_key(|&(pc, trips)| Reverse(trips - before(pc))).take(EFFECTS).map(sentence).collect()
}

fn blocks(subject: &Subject<'_>, behaviour: &Behaviour) -> Vec<String> {
    let program = &subject.structure.program;
    let is_first = |id: InstructionId| program.blocks[program.block_of(id)].instructions.start == id;
    let sentence = |(id, old, new): (InstructionId, Usage, Usage)| {
        format!(
            "The block at {} runs {}, up from {}.",
            place(subject, id),
            counted(new.executions, "time"),
            grouped(old.executions)
        )
    };
    grown(subject, behaviour, |id, own| own.executions * u64::from(is_first(id))).into_iter().map(sentence).collect()
}
