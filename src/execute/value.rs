//! What one thread's register can hold.
//!
//! A [`Value`] of `bits` bits stands for the numbers
//!
//! ```text
//! base + Σ slope × counter + d    (mod 2^bits),    0 ≤ d ≤ span
//! ```
//!
//! The counters are those of a [`Domain`](super::domain::Domain). `d` is all that data has a say
//! in, so a value with no span is known.

use super::domain::Slopes;

/// What a wider register holds above a value's bits.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Extension {
    Zero,
    Sign,
    /// Only loads and conversions may write a register that is wider than their type.
    Unknown,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Value {
    pub base: u64,
    pub span: u64,
    pub slopes: Slopes,
    pub bits: u8,
    pub extension: Extension,
}

/// The number with the lowest `bits` bits set.
pub fn ones(bits: u8) -> u64 {
    u64::MAX >> (64 - bits.clamp(1, 64))
}

/// The lowest `bits` bits of `number`, read in two's complement.
pub fn signed(number: u64, bits: u8) -> i64 {
    let spare = 64 - bits.clamp(1, 64);
    (number as i64) << spare >> spare
}

/// The least and the greatest integer of a type.
pub fn extremes(bits: u8, is_signed: bool) -> (i128, i128) {
    let most = i128::from(ones(bits));
    if is_signed { (-(most / 2) - 1, most / 2) } else { (0, most) }
}

impl Value {
    pub fn new(base: u64, span: u128, slopes: Slopes, bits: u8) -> Self {
        let (all, extension) = (ones(bits), Extension::Unknown);
        match u64::try_from(span).ok().filter(|&span| span < all) {
            Some(span) => Self { base: base & all, span, slopes, bits, extension },
            None => Self { base: 0, span: all, slopes: Slopes::NONE, bits, extension },
        }
    }

    pub fn known(number: u64, bits: u8) -> Self {
        Self::new(number, 0, Slopes::NONE, bits)
    }

    pub fn unknown(bits: u8) -> Self {
        Self::new(0, u128::MAX, Slopes::NONE, bits)
    }

    /// Any integer from `low` to `high`.
    pub fn between(low: i128, high: i128, bits: u8) -> Self {
        Self::new(low as u64, high.abs_diff(low), Slopes::NONE, bits)
    }

    /// True, false, or either.
    pub fn truth(holds: Option<bool>) -> Self {
        holds.map_or(Self::unknown(1), |holds| Self::known(holds.into(), 1))
    }

    /// Whether it is a true or a false predicate.
    pub fn holds(self) -> Option<bool> {
        self.is_known().then_some(self.base != 0)
    }

    /// Whether data has no say in it.
    pub fn is_known(self) -> bool {
        self.span == 0
    }

    /// The one number that it is, whatever the counters are.
    pub fn constant(self) -> Option<u64> {
        (self.is_known() && self.slopes == Slopes::NONE).then_some(self.base)
    }

    /// Whether a counter changes it.
    pub fn moves(self) -> bool {
        self.slopes != Slopes::NONE
    }

    /// Whether it may be any number of its width.
    pub fn is_anything(self) -> bool {
        self.span == ones(self.bits)
    }

    /// Its least and greatest integer with all counters at 0, unless it wraps round between them.
    pub fn interval(self, is_signed: bool) -> Option<(i128, i128)> {
        let low = if is_signed { signed(self.base, self.bits).into() } else { i128::from(self.base) };
        let high = low + i128::from(self.span);
        (high <= extremes(self.bits, is_signed).1).then_some((low, high))
    }

    /// Its least and greatest integer, whatever the counters are.
    pub fn limits(self, is_signed: bool) -> (i128, i128) {
        self.interval(is_signed).filter(|_| self.slopes == Slopes::NONE).unwrap_or(extremes(self.bits, is_signed))
    }

    /// Whether every number of `other` is one of its own, for the same counters.
    pub fn contains(self, other: Self) -> bool {
        let is_alike =
            self.bits == other.bits && (self.extension == other.extension || self.extension == Extension::Unknown);
        let end = u128::from(other.base.wrapping_sub(self.base) & ones(self.bits)) + u128::from(other.span);
        let is_blank = self.is_anything() && self.extension == Extension::Unknown && self.bits >= other.bits;
        is_blank || (is_alike && (self.is_anything() || (self.slopes == other.slopes && end <= self.span.into())))
    }

    /// The least value that contains both, which have one width.
    pub fn hull(self, other: Self) -> Self {
        let from = |first: Self, second: Self| {
            let end = u128::from(second.base.wrapping_sub(first.base) & ones(self.bits)) + u128::from(second.span);
            (end.max(first.span.into()), first.base)
        };
        // Numbers lie on a circle, so the hull may start at either.
        let (span, base) = from(self, other).min(from(other, self));
        let span = if self.slopes == other.slopes { span } else { u128::MAX };
        let extension = if self.extension == other.extension { self.extension } else { Extension::Unknown };
        Self { extension, ..Self::new(base, span, self.slopes, self.bits) }
    }
}
