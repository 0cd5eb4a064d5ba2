//! The commonest calculations, each as one loop over all lanes that the compiler makes vector instructions of.
//!
//! [`arithmetic`](crate::execute::arithmetic) defines them, and a test holds these to that.

use super::registers::Lanes;
use crate::cfg::{Comparison, Kind, Modifier, Opcode, Operand, Operation, Space, Type};
use crate::execute::addresses::window;
use crate::execute::arithmetic::result_bits;
use crate::execute::value::ones;

/// How an integer of some type lies in 64 bits.
#[derive(Clone, Copy)]
pub struct Width {
    bits: u8,
    mask: u64,
    /// Its top bit, if that is a sign.
    sign: u64,
}

impl Width {
    pub fn new(Type { kind, bits }: Type) -> Self {
        Self { bits, mask: ones(bits), sign: u64::from(kind == Kind::Signed) << (bits.clamp(1, 64) - 1) }
    }

    /// A number without sign that is ordered as the integer is.
    #[inline(always)]
    fn rank(self, number: u64) -> u64 {
        (number & self.mask) ^ self.sign
    }

    /// The same integer in 64 bits.
    #[inline(always)]
    pub fn extended(self, number: u64) -> u64 {
        self.rank(number).wrapping_sub(self.sign)
    }
}

/// What a loop needs to know of its instruction.
#[derive(Clone, Copy)]
struct Form {
    source: Width,
    result: Width,
    /// For a comparison, its result for less, equal, greater and unordered. Otherwise what is added, first.
    numbers: [u64; 4],
}

/// Returns whether all lanes have a result. If not, the instruction has to be worked out lane by lane.
type Loop = fn(&Form, [&Lanes; 3], &mut Lanes) -> bool;

#[derive(Clone, Copy)]
pub struct Vector {
    run: Loop,
    form: Form,
}

/// A loop that gives each lane the value of an expression of its sources.
macro_rules! each {
    (|$form:pat_param, $a:pat_param, $b:pat_param, $c:pat_param| $result:expr) => {
        |&$form, [a, b, c], results| {
            for lane in 0..results.len() {
                let ($a, $b, $c) = (a[lane], b[lane], c[lane]);
                results[lane] = $result;
            }
            true
        }
    };
}

/// The same for a result that wraps round.
macro_rules! wrapping {
    (|$source:pat_param, $a:pat_param, $b:pat_param, $c:pat_param| $result:expr) => {
        each!(|Form { source: $source, result, .. }, $a, $b, $c| $result & result.mask)
    };
}

#[inline(always)]
fn single(bits: u64) -> f32 {
    f32::from_bits(bits as u32)
}

impl Vector {
    pub fn new(operation: &Operation) -> Option<Self> {
        let (to, from) = operation.result_type.zip(operation.source_type).filter(|(a, b)| a.bits.max(b.bits) <= 64)?;
        let is_plain = operation.sources().iter().all(|source| !matches!(source, Operand::Not(_)));
        (is_plain && operation.destinations().len() == 1).then_some(())?;
        let numbers = match operation.comparison {
            Some(Comparison { less, equal, greater, unordered }) => [less, equal, greater, unordered].map(u64::from),
            None => {
                let start = window(operation.space.unwrap_or(Space::Global));
                [if operation.has(Modifier::To) { start.wrapping_neg() } else { start }; 4]
            }
        };
        let form = Form {
            source: Width::new(from),
            result: Width::new(Type { bits: result_bits(operation, to), ..to }),
            numbers,
        };
        let is_whole = |own: Type| own.is_integer() || own.kind == Kind::Predicate;
        let run: Loop = match (operation.opcode, operation.sources().len()) {
            (Opcode::Mov, 1) => wrapping!(|_, a, _, _| a),
            (Opcode::Selp, 3) => wrapping!(|_, a, b, choice| b ^ ((a ^ b) & (choice & 1).wrapping_neg())),
            (Opcode::Cvta, 1) if from.bits == 64 => each!(|form, a, _, _| a.wrapping_add(form.numbers[0])),
            _ if is_whole(to) && is_whole(from) => of_integers(operation, from)?,
            _ if (to.kind, to.bits) == (Kind::Float, 32) && to == from => of_singles(operation)?,
            _ => return None,
        };
        Some(Self { run, form })
    }

    /// Whether it has worked out the `results`.
    #[inline(always)]
    pub fn run(&self, sources: [&Lanes; 3], results: &mut Lanes) -> bool {
        (self.run)(&self.form, sources, results)
    }
}

fn of_integers(operation: &Operation, from: Type) -> Option<Loop> {
    use Opcode::*;
    let is_high = operation.has(Modifier::Hi);
    operation.modifiers.are_among(&[Modifier::Lo, Modifier::Hi, Modifier::Wide]).then_some(())?;
    Some(match (operation.opcode, operation.sources().len()) {
        (Mul, 2) if is_high && from.bits < 64 => {
            wrapping!(|own, a, b, _| (own.extended(a).wrapping_mul(own.extended(b)) >> own.bits))
        }
        _ if is_high => return None,
        (Add, 2) => wrapping!(|_, a, b, _| a.wrapping_add(b)),
        (Sub, 2) => wrapping!(|_, a, b, _| a.wrapping_sub(b)),
        (Neg, 1) => wrapping!(|_, a, _, _| a.wrapping_neg()),
        (Mul, 2) => wrapping!(|own, a, b, _| own.extended(a).wrapping_mul(own.extended(b))),
        (Mad, 3) => wrapping!(|own, a, b, c| own.extended(a).wrapping_mul(own.extended(b)).wrapping_add(c)),
        (And, 2) => wrapping!(|_, a, b, _| (a & b)),
        (Or, 2) => wrapping!(|_, a, b, _| (a | b)),
        (Xor, 2) => wrapping!(|_, a, b, _| (a ^ b)),
        (Not, 1) => wrapping!(|_, a, _, _| !a),
        (Min, 2) => wrapping!(|own, a, b, _| (own.rank(a).min(own.rank(b)) ^ own.sign)),
        (Max, 2) => wrapping!(|own, a, b, _| (own.rank(a).max(own.rank(b)) ^ own.sign)),
        (Shl, 2) => wrapping!(|_, a, b, _| a.unbounded_shl(b as u32)),
        (Shr, 2) if from.kind == Kind::Signed => {
            wrapping!(|own, a, b, _| (own.extended(a) as i64).unbounded_shr(b as u32) as u64)
        }
        (Shr, 2) => wrapping!(|own, a, b, _| (a & own.mask).unbounded_shr(b as u32)),
        (Div, 2) if from.bits <= 32 => |form, sources, results| divide(form, sources, results, |a, b| a / b),
        (Rem, 2) if from.bits <= 32 => |form, sources, results| divide(form, sources, results, |a, b| a % b),
        (Cvt, 1) if from.is_integer() => each!(|form, a, _, _| form.result.extended(form.source.extended(a))),
        (Setp, 2) if operation.comparison.is_some() => each!(|Form { source, numbers, .. }, a, b, _| {
            let (a, b) = (source.rank(a), source.rank(b));
            numbers[usize::from(a >= b) + usize::from(a > b)]
        }),
        _ => return None,
    })
}

#[inline(always)]
fn divide(form: &Form, [a, b, _]: [&Lanes; 3], results: &mut Lanes, divide: fn(i64, i64) -> i64) -> bool {
    let integer = |number: u64| form.source.extended(number) as i64;
    let has_results = b.iter().all(|&divisor| integer(divisor) != 0);
    for lane in (0..results.len()).filter(|_| has_results) {
        results[lane] = divide(integer(a[lane]), integer(b[lane])) as u64 & form.result.mask;
    }
    has_results
}

fn of_singles(operation: &Operation) -> Option<Loop> {
    operation.modifiers.are_among(&[Modifier::Rn]).then_some(())?;
    Some(match (operation.opcode, operation.sources().len()) {
        (Opcode::Add, 2) => each!(|_, a, b, _| (single(a) + single(b)).to_bits().into()),
        (Opcode::Sub, 2) => each!(|_, a, b, _| (single(a) - single(b)).to_bits().into()),
        (Opcode::Mul, 2) => each!(|_, a, b, _| (single(a) * single(b)).to_bits().into()),
        (Opcode::Div, 2) => each!(|_, a, b, _| (single(a) / single(b)).to_bits().into()),
        // GPGPU-Sim rounds the product.
        (Opcode::Fma | Opcode::Mad, 3) => each!(|_, a, b, c| (single(a) * single(b) + single(c)).to_bits().into()),
        (Opcode::Setp, 2) if operation.comparison.is_some() => each!(|form, a, b, _| {
            form.numbers[single(a).partial_cmp(&single(b)).map_or(3, |order| (order as isize + 1) as usize)]
        }),
        _ => return None,
    })
}

#[cfg(test)]
mod tests {
    use super::super::instructions::calculate;
    use super::super::registers::ZEROS;
    use super::*;
    use crate::cfg::{Program, ProgramFile};
    use rand::prelude::*;

    #[test]
    fn each_loop_gives_what_the_general_arithmetic_does() {
        let forms = [
            ("mov neg not cvt.s64 cvt.u32 cvt.s16 cvt.u8", "%a"),
            ("add sub mul.lo mul.hi mul.wide and or xor min max shl shr div rem setp.lt setp.ge setp.ne", "%a, %b"),
            ("mad.lo mad.wide selp", "%a, %b, %c"),
        ];
        let mut lines = String::new();
        for (name, sources) in
            forms.iter().flat_map(|&(names, sources)| names.split(' ').map(move |own| (own, sources)))
        {
            lines
                .extend(["s16", "u16", "s32", "u32", "s64", "u64"].map(|own| format!("{name}.{own} %d, {sources};\n")));
        }
        lines.extend(
            ["add", "sub", "mul.rn", "div.rn", "setp.ltu", "setp.eq"].map(|own| format!("{own}.f32 %d, %a, %b;\n")),
        );
        let text = format!(
            ".version 8.1\n.entry k()\n{{\n{lines}fma.rn.f32 %d, %a, %b, %c;\nand.pred %d, %a, %b;\nret;\n}}\n"
        );
        let program = Program::parse(&[ProgramFile::new("k.ptx", text)]).unwrap();
        let (mut random, mut loops) = (rand_chacha::ChaCha8Rng::seed_from_u64(1), 0);
        for own in &program.instructions {
            let Some(vector) = Vector::new(&own.operation) else { continue };
            loops += 1;
            for _ in 0..50 {
                let mut number = || match random.random_range(0..4) {
                    0 => random.random_range(-70..70_i64) as u64,
                    1 => (1_u64 << random.random_range(0..64)).wrapping_sub(random.random_range(0..2)),
                    2 => random.random_range(-9.0..9.0_f32).to_bits().into(),
                    _ => random.random(),
                };
                let (sources, mut results): ([Lanes; 3], _) = ([(); 3].map(|()| ZEROS.map(|_| number())), ZEROS);
                for lane in 0..if vector.run(sources.each_ref(), &mut results) { results.len() } else { 0 } {
                    let numbers = sources.map(|own| Some(own[lane]));
                    let wanted = calculate(&own.operation, &numbers[..own.operation.sources().len()], 0).unwrap();
                    let are_no_numbers =
                        own.text.contains("f32") && single(wanted).is_nan() && single(results[lane]).is_nan();
                    assert!(
                        results[lane] == wanted || are_no_numbers,
                        "{} of {numbers:x?}: {:x}",
                        own.text,
                        results[lane]
                    );
                }
            }
        }
        assert!(loops > 150, "{loops}");
    }
}
