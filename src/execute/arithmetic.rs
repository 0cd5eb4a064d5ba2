//! What a pure instruction computes from known numbers, as PTX defines it.

use super::value::{extremes, ones, signed};
use crate::cfg::{Comparison, Kind, Modifier, Opcode, Operation, Type};
use std::cmp::Ordering;

/// A result's bits.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Number {
    /// Every GPU gives these.
    Exact(u64),
    /// GPGPU-Sim gives these or nearly these, and another GPU may not.
    Approximate(u64),
}

/// The width in which an instruction reads its source number `index`.
pub fn source_bits(operation: &Operation, source_type: Type, index: usize) -> u8 {
    match (operation.opcode, index) {
        (Opcode::Selp | Opcode::Setp | Opcode::Set, 2) => 1,
        (Opcode::Shl | Opcode::Shr | Opcode::Bfe, 1..) | (Opcode::Bfi, 2..) => 32,
        (Opcode::Mad, 2) if operation.has(Modifier::Wide) => source_type.bits.saturating_mul(2).min(64),
        _ => source_type.bits,
    }
}

/// The width of an instruction's result.
pub fn result_bits(operation: &Operation, result_type: Type) -> u8 {
    match operation.opcode {
        Opcode::Setp => 1,
        Opcode::Popc | Opcode::Clz | Opcode::Bfind => 32,
        _ if operation.has(Modifier::Wide) => result_type.bits.saturating_mul(2).min(64),
        _ => result_type.bits,
    }
}

/// Whether a comparison holds for two numbers that stand in this order.
fn holds(comparison: Comparison, order: Option<Ordering>) -> bool {
    match order {
        Some(Ordering::Less) => comparison.less,
        Some(Ordering::Equal) => comparison.equal,
        Some(Ordering::Greater) => comparison.greater,
        None => comparison.unordered,
    }
}

/// Whether the comparison of a `setp` or a `set` holds.
pub fn compare(operation: &Operation, a: u64, b: u64) -> Option<bool> {
    let own = operation.source_type?;
    let order = match own.kind {
        Kind::Float => float(operation, own, a)?.partial_cmp(&float(operation, own, b)?),
        Kind::Other => return None,
        _ => Some(integer(own, a).cmp(&integer(own, b))),
    };
    Some(holds(operation.comparison?, order))
}

/// The result, unless PTX leaves it open or it is not worked out here.
pub fn evaluate(operation: &Operation, sources: &[u64]) -> Option<Number> {
    let (to, from) = (operation.result_type?, operation.source_type?);
    match (operation.opcode, from.kind) {
        (Opcode::Cvt, _) => convert(operation, to, from, *sources.first()?),
        (_, Kind::Float) => real_arithmetic(operation, from, sources),
        (_, Kind::Other) => None,
        _ => integer_arithmetic(operation, from, sources).map(|result| Number::Exact(result as u64)),
    }
}

pub fn integer(own: Type, bits: u64) -> i128 {
    if own.kind == Kind::Signed { signed(bits, own.bits).into() } else { (bits & ones(own.bits)).into() }
}

fn saturated(own: Type, number: i128) -> i128 {
    let (least, most) = extremes(own.bits, own.kind == Kind::Signed);
    number.clamp(least, most)
}

fn integer_arithmetic(operation: &Operation, own: Type, sources: &[u64]) -> Option<i128> {
    use Modifier::{Clamp, Hi, L, Lo, R, Sat, Wide, Wrap};
    operation.modifiers.are_among(&[Clamp, Hi, L, Lo, R, Sat, Wide, Wrap]).then_some(())?;
    let raw = |index: usize| sources.get(index).copied();
    let [a, b] = [0, 1].map(|index| raw(index).map(|bits| integer(own, bits)));
    let width = u64::from(own.bits);
    let product = |a: i128, b: i128, low_bits: u64| {
        // The product of two unsigned numbers of 64 bits fills all 128.
        let whole = a.wrapping_mul(b);
        if operation.has(Hi) { whole >> low_bits } else { whole }
    };
    if operation.has(Hi) && own.bits == 64 {
        // GPGPU-Sim gives the low half.
        return None;
    }
    let narrow = |number: i128| integer(Type { bits: 24, ..own }, number as u64);
    let result = match operation.opcode {
        Opcode::Add => a? + b?,
        Opcode::Sub => a? - b?,
        Opcode::Mul => product(a?, b?, width),
        Opcode::Mad => {
            product(a?, b?, width).wrapping_add(if operation.has(Sat) { integer(own, raw(2)?) } else { raw(2)?.into() })
        }
        Opcode::Mul24 => product(narrow(a?), narrow(b?), 16),
        Opcode::Mad24 => product(narrow(a?), narrow(b?), 16) + integer(own, raw(2)?),
        Opcode::Div => a?.checked_div(b?)?,
        Opcode::Rem => a?.checked_rem(b?)?,
        Opcode::Sad => (a? - b?).abs() + integer(own, raw(2)?),
        Opcode::Abs => a?.abs(),
        Opcode::Neg => -a?,
        Opcode::Min => a?.min(b?),
        Opcode::Max => a?.max(b?),
        Opcode::And => a? & b?,
        Opcode::Or => a? | b?,
        Opcode::Xor => a? ^ b?,
        Opcode::Not => !a?,
        Opcode::Cnot => (a? == 0).into(),
        Opcode::Shl => a?.wrapping_shl(raw(1)?.min(width) as u32),
        Opcode::Shr => a? >> raw(1)?.min(width),
        _ => bit_arithmetic(operation, own, sources)?,
    };
    Some(if operation.has(Sat) { saturated(own, result) } else { result })
}

fn bit_arithmetic(operation: &Operation, own: Type, sources: &[u64]) -> Option<i128> {
    let width = u64::from(own.bits);
    // A field's position and length, cut to the type.
    let field = |position: u64, length: u64| {
        let position = (position & 0xff).min(width);
        (position, (length & 0xff).min(width - position))
    };
    Some(match (operation.opcode, sources) {
        (Opcode::Popc, &[a]) => a.count_ones().into(),
        (Opcode::Clz, &[a]) => (u64::from(a.leading_zeros()) + width - 64).into(),
        (Opcode::Brev, &[a]) => (a.reverse_bits() >> (64 - width)).into(),
        (Opcode::Bfind, &[a]) => {
            let magnitude = if integer(own, a) < 0 { !integer(own, a) } else { integer(own, a) };
            magnitude.checked_ilog2().map_or(-1, i128::from)
        }
        (Opcode::Bfe, &[a, position, length]) => match field(position, length) {
            (_, 0) => Some(0).filter(|_| own.kind != Kind::Signed || length & 0xff == 0)?,
            (position, length) => integer(Type { bits: length as u8, ..own }, a >> position),
        },
        (Opcode::Bfi, &[a, b, position, length]) => {
            let (position, length) = field(position, length);
            let mask = ((1_i128 << length) - 1) << position;
            (i128::from(b) & !mask) | (i128::from(a) << position & mask)
        }
        (Opcode::Shf, &[low, high, shift]) => {
            let shift = if operation.has(Modifier::Clamp) { shift.min(32) } else { shift % 32 };
            let both = i128::from(high << 32 | low);
            if operation.has(Modifier::L) { both << shift >> 32 } else { both >> shift }
        }
        (Opcode::Prmt, &[low, high, selector]) => {
            let byte = |choice: u64| {
                let byte = (high << 32 | low) >> (8 * (choice & 7)) & 0xff;
                if choice & 8 == 0 { byte } else { byte / 0x80 * 0xff }
            };
            (0..4).map(|at| i128::from(byte(selector >> (4 * at)) << (8 * at))).sum()
        }
        (Opcode::Lop3, &[a, b, c, table]) => {
            let side = |bits: u64, is_set: u64| if is_set != 0 { bits } else { !bits };
            let rows = (0..8).filter(|row| table >> row & 1 == 1);
            rows.fold(0, |all, row| all | (side(a, row & 4) & side(b, row & 2) & side(c, row & 1))).into()
        }
        _ => return None,
    })
}

/// A floating-point operand. GPUs differ in whether they flush a subnormal one where asked to.
fn float(operation: &Operation, own: Type, bits: u64) -> Option<f64> {
    let single = f32::from_bits(bits as u32);
    match own.bits {
        32 => Some(single.into()).filter(|_| !(single.is_subnormal() && operation.has(Modifier::Ftz))),
        _ => Some(f64::from_bits(bits)),
    }
}

/// Rounds to the nearest number of a type.
fn rounded(own: Type, number: f64) -> f64 {
    if own.bits == 32 { f64::from(number as f32) } else { number }
}

fn float_result(operation: &Operation, own: Type, number: f64, is_exact: bool) -> Number {
    let number = if operation.has(Modifier::Sat) { if number > 0.0 { number.min(1.0) } else { 0.0 } } else { number };
    let bits = if own.bits == 32 { (number as f32).to_bits().into() } else { number.to_bits() };
    let is_rounded_otherwise =
        [Modifier::Rz, Modifier::Rm, Modifier::Rp, Modifier::Approx].iter().any(|&mode| operation.has(mode));
    let is_plain = !number.is_nan() && float(operation, own, bits).is_some() && !is_rounded_otherwise;
    if is_exact && is_plain { Number::Exact(bits) } else { Number::Approximate(bits) }
}

/// Single precision is worked out in double and then rounded. With more than twice the digits, that
/// gives the correctly rounded sum, product, quotient and root.
fn real_arithmetic(operation: &Operation, own: Type, sources: &[u64]) -> Option<Number> {
    let [a, b, c] = [0, 1, 2].map(|index| float(operation, own, *sources.get(index)?));
    let (result, is_exact) = match operation.opcode {
        Opcode::Add => (a? + b?, true),
        Opcode::Sub => (a? - b?, true),
        Opcode::Mul => (a? * b?, true),
        Opcode::Div => (a? / b?, true),
        Opcode::Rcp => (a?.recip(), true),
        Opcode::Sqrt => (a?.sqrt(), true),
        Opcode::Abs => (a?.abs(), true),
        Opcode::Neg => (-a?, true),
        Opcode::Copysign => (b?.copysign(a?), false),
        Opcode::Min => (a?.min(b?), a != b),
        Opcode::Max => (a?.max(b?), a != b),
        Opcode::Fma | Opcode::Mad => {
            // GPGPU-Sim rounds the product, and hardware does not.
            let apart = rounded(own, rounded(own, a? * b?) + c?);
            let fused =
                if own.bits == 32 { (a? as f32).mul_add(b? as f32, c? as f32).into() } else { a?.mul_add(b?, c?) };
            (apart, apart.to_bits() == fused.to_bits())
        }
        Opcode::Rsqrt => (rounded(own, a?.sqrt()).recip(), false),
        Opcode::Sin => (a?.sin(), false),
        Opcode::Cos => (a?.cos(), false),
        Opcode::Tanh => (a?.tanh(), false),
        Opcode::Ex2 => (a?.exp2(), false),
        Opcode::Lg2 => (a?.log2(), false),
        _ => return None,
    };
    Some(float_result(operation, own, result, is_exact))
}

fn convert(operation: &Operation, to: Type, from: Type, bits: u64) -> Option<Number> {
    let to_integral = |number: f64| match [Modifier::Rzi, Modifier::Rni, Modifier::Rmi, Modifier::Rpi]
        .map(|mode| operation.has(mode))
    {
        [true, ..] => number.trunc(),
        [_, true, ..] => number.round_ties_even(),
        [_, _, true, _] => number.floor(),
        [.., true] => number.ceil(),
        _ => number,
    };
    Some(match (to.kind, from.kind) {
        (Kind::Other | Kind::Predicate, _) | (_, Kind::Other | Kind::Predicate) => return None,
        (Kind::Float, Kind::Float) => float_result(operation, to, to_integral(float(operation, from, bits)?), true),
        (Kind::Float, _) => {
            let number = integer(from, bits);
            // GPGPU-Sim converts through 32 bits, and gives other results for 64.
            float_result(operation, to, number as f64, from.bits < 64 && i32::try_from(number).is_ok())
        }
        (_, Kind::Float) => {
            let number = float(operation, from, bits)?;
            let whole = to_integral(number) as i128;
            let is_exact = i32::try_from(whole).is_ok()
                && whole == saturated(to, whole)
                && (number == 0.0 || number.abs() > 1e-30);
            if is_exact { Number::Exact(whole as u64) } else { Number::Approximate(saturated(to, whole) as u64) }
        }
        _ if operation.has(Modifier::Sat) => Number::Exact(saturated(to, integer(from, bits)) as u64),
        _ => Number::Exact(integer(from, bits) as u64),
    })
}
