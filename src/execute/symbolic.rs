//! What a pure instruction computes from [`Value`]s.
//!
//! Where the result moves in step with the counters, it keeps their slopes. Elsewhere the counters
//! are pinned and the number is worked out, or data has a say and only limits remain.

use super::arithmetic::{self, Number, result_bits};
use super::domain::Domain;
use super::value::{Extension, Value, ones, signed};
use crate::cfg::{Comparison, Kind, Modifier, Opcode, Operation, Type};
use itertools::Itertools;
use smallvec::SmallVec;

pub const LESS: Comparison = Comparison { less: true, equal: false, greater: false, unordered: false };

/// What becomes of a result that GPUs may compute differently.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Approximations {
    /// It is unknown.
    Unknown,
    /// It is the simulator's.
    Taken,
}

/// One pure instruction, ready to be applied to each lane.
pub struct Calculation<'a> {
    pub operation: &'a Operation,
    pub result_type: Type,
    pub source_type: Type,
    pub approximations: Approximations,
}

impl Calculation<'_> {
    /// The result for these sources. `index` counts the destinations, of which a `setp` may have two.
    pub fn result(&self, domain: &mut Domain, sources: &[Value], index: usize) -> Value {
        let bits = result_bits(self.operation, self.result_type);
        let result = match (self.operation.opcode, sources) {
            (Opcode::Mov, &[value]) => Some(Value { extension: Extension::Unknown, ..value }),
            (Opcode::Selp, &[a, b, choice]) => {
                Some(choice.holds().map_or_else(|| domain.join(a, b), |first| if first { a } else { b }))
            }
            (Opcode::Setp | Opcode::Set, &[a, b, ref more @ ..]) => {
                self.comparison(domain, a, b, more.first().copied(), index)
            }
            _ if index > 0 => None,
            _ if sources.iter().all(|source| source.constant().is_some()) => self.worked_out(domain, sources),
            _ => self
                .in_step(domain, sources)
                .or_else(|| self.worked_out(domain, sources))
                .or_else(|| self.limits(sources)),
        };
        let result = result.unwrap_or(Value::unknown(bits));
        if self.operation.opcode == Opcode::Cvt { in_register(domain, result, self.result_type) } else { result }
    }

    fn is_signed(&self) -> bool {
        self.source_type.kind == Kind::Signed
    }

    /// Whether it is arithmetic on integers that wraps round.
    fn wraps(&self) -> bool {
        let has_integers =
            [self.result_type, self.source_type].iter().all(|own| own.is_integer() || own.kind == Kind::Predicate);
        has_integers && self.operation.modifiers.are_among(&[Modifier::Lo, Modifier::Hi, Modifier::Wide])
    }

    fn comparison(&self, domain: &mut Domain, a: Value, b: Value, other: Option<Value>, index: usize) -> Option<Value> {
        let compared = match self.source_type.is_integer() {
            true => domain.compare(self.operation.comparison?, self.is_signed(), a, b),
            false if a.is_known() && b.is_known() => {
                arithmetic::compare(self.operation, domain.pinned(a).base, domain.pinned(b).base)
            }
            false => None,
        };
        let own = compared.map(|holds| holds == (index == 0));
        let holds = match other.map(Value::holds) {
            None => own,
            Some(other) if self.operation.has(Modifier::Xor) => own.zip(other).map(|(own, other)| own != other),
            Some(other) => {
                // One true operand settles an `or`, and one false operand an `and`.
                let settling = self.operation.has(Modifier::Or);
                if [own, other].contains(&Some(settling)) { Some(settling) } else { own.and(other) }
            }
        };
        let yes = match (self.operation.opcode, self.result_type.kind) {
            (Opcode::Setp, _) => return Some(Value::truth(holds)),
            (_, Kind::Float) if self.result_type.bits == 32 => 1_f32.to_bits().into(),
            (_, Kind::Signed | Kind::Unsigned) => u64::MAX,
            _ => return None,
        };
        Some(Value::known(if holds? { yes } else { 0 }, self.result_type.bits))
    }

    /// The number that known sources give, for which the counters are pinned.
    fn worked_out(&self, domain: &mut Domain, sources: &[Value]) -> Option<Value> {
        sources.iter().all(|source| source.is_known()).then_some(())?;
        let numbers: SmallVec<[u64; 4]> = sources.iter().map(|&source| domain.pinned(source).base).collect();
        let number = match arithmetic::evaluate(self.operation, &numbers)? {
            Number::Approximate(_) if self.approximations == Approximations::Unknown => return None,
            Number::Exact(number) | Number::Approximate(number) => number,
        };
        Some(Value::known(number, result_bits(self.operation, self.result_type)))
    }

    /// The result, where it is a linear function of the sources for some way.
    fn in_step(&self, domain: &mut Domain, sources: &[Value]) -> Option<Value> {
        self.wraps().then_some(())?;
        let (bits, is_signed) = (self.source_type.bits, self.is_signed());
        let zero = Value::known(0, bits);
        match (self.operation.opcode, sources) {
            (Opcode::Add, &[a, b]) => Some(domain.add(a, b)),
            (Opcode::Sub, &[a, b]) => Some(domain.subtract(a, b)),
            (Opcode::Neg, &[a]) => Some(domain.subtract(zero, a)),
            (Opcode::Not, &[a]) => Some(domain.subtract(Value::known(u64::MAX, bits), a)),
            (Opcode::Mul, &[a, b]) => self.product(domain, a, b),
            (Opcode::Mad, &[a, b, c]) => self.product(domain, a, b).map(|product| domain.add(product, c)),
            (Opcode::Cvt, &[a]) if self.result_type.bits > bits => {
                Some(domain.extended(a, is_signed, self.result_type.bits))
            }
            (Opcode::Cvt, &[a]) => Some(domain.resized(a, self.result_type.bits)),
            (Opcode::Shl, &[a, shift]) => Some(domain.scale(a, power_of_two(shift, bits)? as u64)),
            (Opcode::Shr, &[a, shift]) => Some(domain.divide(a, is_signed, power_of_two(shift, bits)?).0),
            (Opcode::Div | Opcode::Rem, &[a, divisor]) => {
                let divisor = Some(signed(divisor.constant()?, bits)).filter(|&divisor| divisor > 0)?;
                // PTX rounds towards zero, which is downwards only for what is not negative.
                (domain.compare(LESS, is_signed, a, zero) == Some(false)).then_some(())?;
                let (quotient, remainder) = domain.divide(a, is_signed, divisor);
                Some(if self.operation.opcode == Opcode::Div { quotient } else { remainder })
            }
            (Opcode::Min | Opcode::Max, &[a, b]) => {
                let wanted = if self.operation.opcode == Opcode::Min { LESS } else { LESS.swapped() };
                let Some(is_first) = domain.compare(wanted, is_signed, a, b) else {
                    return self.limits(&[domain.pinned(a), domain.pinned(b)]);
                };
                Some(Value { extension: Extension::Unknown, ..if is_first { a } else { b } })
            }
            (Opcode::Abs, &[a]) => domain
                .compare(LESS, true, a, zero)
                .map(|is_negative| if is_negative { domain.subtract(zero, a) } else { a }),
            (Opcode::And | Opcode::Or | Opcode::Xor, &[a, b]) if bits > 1 => {
                let (value, mask) = b.constant().map(|mask| (a, mask)).or(a.constant().map(|mask| (b, mask)))?;
                self.masked(domain, value, mask)
            }
            _ => None,
        }
    }

    fn product(&self, domain: &mut Domain, a: Value, b: Value) -> Option<Value> {
        let (bits, is_signed) = (self.source_type.bits, self.is_signed());
        let (is_wide, is_high) = (self.operation.has(Modifier::Wide), self.operation.has(Modifier::Hi));
        let (mut value, mut factor) = if a.constant().is_some() { (b, a) } else { (a, b) };
        if value.is_known() && factor.is_known() {
            factor = domain.pinned(factor);
        }
        factor.constant()?;
        if is_wide || is_high {
            let both = Some(2 * bits).filter(|&both| both <= 64)?;
            (value, factor) = (domain.extended(value, is_signed, both), domain.extended(factor, is_signed, both));
        }
        let product = domain.scale(value, factor.base);
        if !is_high {
            return Some(product);
        }
        let (high, _) = domain.divide(product, is_signed, 1 << bits);
        Some(domain.resized(high, bits))
    }

    /// A logical operation with a constant. Above some bit, the constant is all zeros or all ones,
    /// so there the value is kept or lost as a whole.
    fn masked(&self, domain: &mut Domain, value: Value, mask: u64) -> Option<Value> {
        let (bits, opcode) = (value.bits, self.operation.opcode);
        let has_ones_above = signed(mask, bits) < 0;
        let low_bits = 64 - ((if has_ones_above { !mask } else { mask }) & ones(bits)).leading_zeros();
        let unit = 1_i64.checked_shl(low_bits).filter(|&unit| unit > 0)?;
        let keeps_the_rest = match opcode {
            Opcode::And => has_ones_above,
            _ => Some(true).filter(|_| !has_ones_above)?,
        };
        // Either reading gives the same low bits, so take one in which the value does not wrap.
        let (_, low) = domain.divide(value, value.interval(true).is_some() && value.base >> (bits - 1) == 0, unit);
        let low_mask = mask & (unit as u64 - 1);
        let changed = match opcode {
            Opcode::And if low_mask == unit as u64 - 1 => low,
            Opcode::And if low_mask == 0 => Value::known(0, bits),
            _ => self.worked_out(domain, &[low, Value::known(low_mask, bits)])?,
        };
        if !keeps_the_rest {
            return Some(changed);
        }
        let rest = domain.subtract(value, Some(low).filter(|low| low.is_known())?);
        Some(domain.add(rest, changed))
    }

    /// The limits of a result that data has a say in.
    fn limits(&self, sources: &[Value]) -> Option<Value> {
        self.wraps().then_some(())?;
        let (bits, is_signed) = (result_bits(self.operation, self.result_type), self.is_signed());
        let [a, b] = [0, 1].map(|index| sources.get(index).map(|source| source.limits(is_signed)));
        let up_to_all_ones = |high: i128| (high as u128 + 1).next_power_of_two() as i128 - 1;
        let (low, high) = match self.operation.opcode {
            Opcode::Min => (a?.0.min(b?.0), a?.1.min(b?.1)),
            Opcode::Max => (a?.0.max(b?.0), a?.1.max(b?.1)),
            Opcode::Abs => (0, a?.0.abs().max(a?.1.abs())),
            Opcode::And if !is_signed => (0, a?.1.min(b?.1)),
            Opcode::Or if !is_signed => (a?.0.max(b?.0), up_to_all_ones(a?.1.max(b?.1))),
            Opcode::Xor if !is_signed => (0, up_to_all_ones(a?.1.max(b?.1))),
            Opcode::Rem if b?.0 > 0 => (if a?.0 < 0 { 1 - b?.1 } else { 0 }, b?.1 - 1),
            Opcode::Div if b?.0 > 0 => (a?.0.min(0) / b?.0, a?.1.max(0) / b?.0),
            Opcode::Shr => (a?.0.min(0), a?.1.max(0)),
            Opcode::Popc | Opcode::Clz => (0, self.source_type.bits.into()),
            Opcode::Bfe if !is_signed => (0, ones((sources.get(2)?.constant()? & 0xff) as u8).into()),
            Opcode::Mul if !self.operation.has(Modifier::Hi) => {
                let corners = [a?.0, a?.1].into_iter().cartesian_product([b?.0, b?.1]).map(|(a, b)| a.checked_mul(b));
                corners.collect::<Option<SmallVec<[_; 4]>>>()?.into_iter().minmax().into_option()?
            }
            _ => return None,
        };
        Some(Value::between(low, high, bits))
    }
}

/// The factor of a shift by a constant that leaves some of `bits` bits.
fn power_of_two(shift: Value, bits: u8) -> Option<i64> {
    shift.constant().filter(|&shift| shift < u64::from(bits).min(63)).map(|shift| 1 << shift)
}

/// A value of type `own` as a load or a conversion leaves it in a register, which may be wider.
pub fn in_register(domain: &mut Domain, value: Value, own: Type) -> Value {
    let is_signed = own.kind == Kind::Signed;
    let extension = if is_signed { Extension::Sign } else { Extension::Zero };
    let value = if value.bits < 32 { domain.extended(value, is_signed, 32) } else { value };
    Value { extension, ..value }
}
