//! Counters, by which one execution stands for many.
//!
//! A counter runs from 0, and says which warp, thread block, argument or iteration is meant. The
//! execution itself is that for which all counters are 0. Whenever it does something that would not
//! be the same for all their values, such as a comparison, it notes a constraint under which it
//! would. Closing a counter gives the greatest value that the constraints allow. All that was done
//! stays true if the counters are confined further, so nothing is ever taken back.

use super::value::{Extension, Value, extremes, signed};
use crate::cfg::Comparison;
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

/// A comparison with a range as wide as this says nothing that a real loop could reach.
const VAST: u64 = 1 << 28;

/// A slope for each counter, by its place in a [`Domain`]'s table.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Slopes(u32);

impl Slopes {
    /// Those of a value that no counter changes.
    pub const NONE: Self = Self(0);
}

/// A counter, by the number of those that were open before it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Counter(usize);

/// The slopes of the counters in order, without zeros at the end.
type Row = SmallVec<[i64; 6]>;

/// How far `Σ slope × counter` may fall and rise.
#[derive(Clone, Copy, Debug)]
pub struct Room {
    pub down: u128,
    pub up: u128,
}

/// Why a constraint exists.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Reason {
    /// Something would come out differently beyond it.
    Decision,
    /// An index of 32 bits would wrap round beyond it. An access would then have left its buffer,
    /// and a decision on the index has a constraint of its own, so this alone ends no loop.
    Wrap,
}

pub type Constraints = FxHashMap<(Slopes, Reason), Room>;

/// Two slopes, each with its weight, and the width in which they are added.
type WeightedSum = ([(Slopes, i64); 2], u8);

pub struct Domain {
    rows: Vec<Row>,
    places: FxHashMap<Row, Slopes>,
    /// The latest sum. Neighbouring lanes mostly ask for the same.
    latest: Option<(WeightedSum, Slopes)>,
    pub constraints: Constraints,
    open: usize,
}

impl Domain {
    pub fn new() -> Self {
        let places = [(Row::new(), Slopes::NONE)].into_iter().collect();
        Self { rows: vec![Row::new()], places, latest: None, constraints: Constraints::default(), open: 0 }
    }

    fn intern(&mut self, mut row: Row) -> Slopes {
        row.truncate(row.iter().rposition(|&slope| slope != 0).map_or(0, |last| last + 1));
        *self.places.entry(row).or_insert_with_key(|row| {
            self.rows.push(row.clone());
            Slopes(self.rows.len() as u32 - 1)
        })
    }

    pub fn row(&self, slopes: Slopes) -> &[i64] {
        &self.rows[slopes.0 as usize]
    }

    fn map(&mut self, slopes: Slopes, change: impl Fn(i64) -> i64) -> Slopes {
        if slopes == Slopes::NONE {
            slopes
        } else {
            self.intern(self.row(slopes).iter().copied().map(change).collect())
        }
    }

    /// A weighted sum of slopes, for values of `bits` bits.
    fn sum(&mut self, terms: [(Slopes, i64); 2], bits: u8) -> Slopes {
        match self.latest {
            _ if terms.iter().all(|&(slopes, _)| slopes == Slopes::NONE) => Slopes::NONE,
            Some((asked, sum)) if asked == (terms, bits) => sum,
            _ => {
                let term = |(slopes, weight): (Slopes, i64), at| {
                    self.row(slopes).get(at).map_or(0, |slope: &i64| slope.wrapping_mul(weight))
                };
                let row =
                    (0..self.open).map(|at| signed(term(terms[0], at).wrapping_add(term(terms[1], at)) as u64, bits));
                let sum = self.intern(row.collect());
                self.latest = Some(((terms, bits), sum));
                sum
            }
        }
    }

    /// Opens a counter inside all others.
    pub fn open(&mut self) -> Counter {
        self.open += 1;
        Counter(self.open - 1)
    }

    /// `value + step × counter`.
    pub fn advancing(&mut self, value: Value, counter: Counter, step: i64) -> Value {
        let unit = self.intern((0..=counter.0).map(|at| (at == counter.0).into()).collect());
        Value { slopes: self.sum([(value.slopes, 1), (unit, step)], value.bits), ..value }
    }

    pub fn slope(&self, value: Value, counter: Counter) -> i64 {
        self.row(value.slopes).get(counter.0).copied().unwrap_or(0)
    }

    /// What `value` is while the innermost `counter` is anything from `first` to `last`.
    pub fn over(&mut self, value: Value, counter: Counter, first: u64, last: u64) -> Value {
        let slope = self.slope(value, counter);
        if slope == 0 {
            return value;
        }
        let outer = self.intern(self.row(value.slopes)[..counter.0].into());
        let base = value.base.wrapping_add((slope as u64).wrapping_mul(if slope > 0 { first } else { last }));
        let span = u128::from(value.span) + u128::from(slope.unsigned_abs()) * u128::from(last - first);
        Value { extension: value.extension, ..Value::new(base, span, outer, value.bits) }
    }

    /// Closes the innermost counter, and returns its greatest value: `most`, or less if a constraint
    /// says so. Without `most`, that is `None` if no decision limits it. What this leaves of each
    /// constraint's room goes to the outer counters.
    pub fn close(&mut self, most: Option<u64>) -> Option<u64> {
        self.open -= 1;
        self.latest = None;
        let at = self.open;
        let own: Vec<_> =
            self.constraints.extract_if(|(slopes, _), _| self.rows[slopes.0 as usize].len() > at).collect();
        let greatest = |&((slopes, _), room): &((Slopes, Reason), Room)| {
            let slope = self.row(slopes)[at];
            u64::try_from(if slope > 0 { room.up } else { room.down } / u128::from(slope.unsigned_abs()))
                .unwrap_or(u64::MAX)
        };
        let is_limited = most.is_some() || own.iter().any(|((_, reason), _)| *reason == Reason::Decision);
        let last = own.iter().map(greatest).chain(most).min().filter(|_| is_limited);
        for ((slopes, reason), mut room) in own {
            let slope = self.row(slopes)[at];
            *(if slope > 0 { &mut room.up } else { &mut room.down }) -=
                u128::from(slope.unsigned_abs()) * u128::from(last.unwrap_or(0));
            let outer = self.intern(self.row(slopes)[..at].into());
            self.keep(outer, room, reason);
        }
        last
    }

    /// Notes a constraint.
    pub fn keep(&mut self, slopes: Slopes, room: Room, reason: Reason) {
        if slopes != Slopes::NONE {
            let own = self.constraints.entry((slopes, reason)).or_insert(room);
            *own = Room { down: own.down.min(room.down), up: own.up.min(room.up) };
        }
    }

    /// Holds at 0 every counter that changes `value`.
    pub fn pinned(&mut self, value: Value) -> Value {
        self.keep(value.slopes, Room { down: 0, up: 0 }, Reason::Decision);
        Value { slopes: Slopes::NONE, ..value }
    }

    /// Holds at 0 every counter that changes `a` and `b` differently.
    pub fn pin_apart(&mut self, a: Value, b: Value) {
        let slopes = self.sum([(a.slopes, 1), (b.slopes, -1)], a.bits);
        self.pinned(Value { slopes, ..a });
    }

    /// The least and greatest integer of `value` with all counters at 0. The counters are kept from
    /// wrapping it round.
    pub fn integers(&mut self, value: Value, is_signed: bool, reason: Reason) -> Option<(i128, i128)> {
        let ((low, high), (least, most)) = (value.interval(is_signed)?, extremes(value.bits, is_signed));
        self.keep(value.slopes, Room { down: low.abs_diff(least), up: most.abs_diff(high) }, reason);
        Some((low, high))
    }

    /// The same integer in more bits.
    pub fn extended(&mut self, value: Value, is_signed: bool, bits: u8) -> Value {
        let reason = if value.bits < 32 { Reason::Decision } else { Reason::Wrap };
        match self.integers(value, is_signed, reason) {
            Some((low, _)) => Value::new(low as u64, value.span.into(), value.slopes, bits),
            None => {
                let (least, most) = extremes(value.bits, is_signed);
                Value::between(least, most, bits)
            }
        }
    }

    /// What an instruction of `bits` bits reads from a register that holds `value`.
    #[inline]
    pub fn resized(&mut self, value: Value, bits: u8) -> Value {
        match value.extension {
            _ if bits == value.bits => value,
            _ if bits < value.bits => {
                let slopes = self.sum([(value.slopes, 1), (Slopes::NONE, 0)], bits);
                Value::new(value.base, value.span.into(), slopes, bits)
            }
            Extension::Unknown => Value::unknown(bits),
            extension => self.extended(value, extension == Extension::Sign, bits),
        }
    }

    /// A value that contains both.
    pub fn join(&mut self, a: Value, b: Value) -> Value {
        let bits = a.bits.max(b.bits);
        if a == b { a } else { self.resized(a, bits).hull(self.resized(b, bits)) }
    }

    pub fn add(&mut self, a: Value, b: Value) -> Value {
        let slopes = self.sum([(a.slopes, 1), (b.slopes, 1)], a.bits);
        Value::new(a.base.wrapping_add(b.base), u128::from(a.span) + u128::from(b.span), slopes, a.bits)
    }

    pub fn subtract(&mut self, a: Value, b: Value) -> Value {
        let slopes = self.sum([(a.slopes, 1), (b.slopes, -1)], a.bits);
        let least = a.base.wrapping_sub(b.base).wrapping_sub(b.span);
        Value::new(least, u128::from(a.span) + u128::from(b.span), slopes, a.bits)
    }

    pub fn scale(&mut self, value: Value, factor: u64) -> Value {
        let factor = signed(factor, value.bits);
        let slopes = self.sum([(value.slopes, factor), (Slopes::NONE, 0)], value.bits);
        // A negative factor makes the greatest number the least.
        let first = if factor < 0 { value.base.wrapping_add(value.span) } else { value.base };
        let span = u128::from(value.span) * u128::from(factor.unsigned_abs());
        Value::new(first.wrapping_mul(factor as u64), span, slopes, value.bits)
    }

    /// The quotient, rounded down, and the remainder of a division by a positive number.
    ///
    /// Counters whose slope it divides move the quotient alone. The others move the remainder
    /// alone, as long as that stays below the divisor.
    pub fn divide(&mut self, value: Value, is_signed: bool, divisor: i64) -> (Value, Value) {
        let (bits, wide) = (value.bits, i128::from(divisor));
        let any_remainder = Value::between(0, wide - 1, bits);
        let Some((low, high)) = self.integers(value, is_signed, Reason::Decision) else {
            let (least, most) = extremes(bits, is_signed);
            return (Value::between(least.div_euclid(wide), most.div_euclid(wide), bits), any_remainder);
        };
        let whole = self.map(value.slopes, |slope| if slope % divisor == 0 { slope / divisor } else { 0 });
        let rest = self.map(value.slopes, |slope| if slope % divisor == 0 { 0 } else { slope });
        let (first, last) = (low.div_euclid(wide), high.div_euclid(wide));
        let room = Room { down: low.rem_euclid(wide) as u128, up: (wide - 1 - high.rem_euclid(wide)) as u128 };
        self.keep(rest, room, Reason::Decision);
        let remainder = Value::new(room.down as u64, value.span.into(), rest, bits);
        (
            Value::new(first as u64, last.abs_diff(first), whole, bits),
            if first == last { remainder } else { any_remainder },
        )
    }

    /// Whether a comparison of two integers holds, if all their numbers agree on that.
    pub fn compare(&mut self, comparison: Comparison, is_signed: bool, a: Value, b: Value) -> Option<bool> {
        if comparison.less == comparison.greater && b != Value::known(0, b.bits) {
            // Equality is the same in any reading, and does not mind wrapping.
            let difference = self.subtract(a, b);
            return self.compare(comparison, true, difference, Value::known(0, a.bits));
        }
        let is_signed = is_signed || comparison.less == comparison.greater;
        let [a, b] =
            [a, b].map(|value| if value.interval(is_signed).is_some() { value } else { Value::unknown(value.bits) });
        let reading = |value: Value| value.interval(is_signed).unwrap_or(extremes(value.bits, is_signed));
        let (low, high) = (reading(a).0 - reading(b).1, reading(a).1 - reading(b).0);
        let outcome = |shift: i128| {
            let (low, high) = (low + shift, high + shift);
            let orders =
                [(low < 0, comparison.less), (low <= 0 && 0 <= high, comparison.equal), (high > 0, comparison.greater)];
            let may_be = |result: bool| orders.contains(&(true, result));
            (may_be(true) != may_be(false)).then(|| may_be(true))
        };
        if outcome(0).is_none() && a.span.max(b.span) >= VAST {
            return None;
        }
        // The outcome can change only where an end of the difference reaches 0 or passes it.
        let edges = [-low, 1 - low, -high, 1 - high];
        let up =
            edges.iter().filter(|&&edge| edge > 0 && outcome(edge) != outcome(0)).map(|edge| edge.unsigned_abs() - 1);
        let down =
            edges.iter().filter(|&&edge| edge <= 0 && outcome(edge - 1) != outcome(0)).map(|edge| edge.unsigned_abs());
        let room = Room { down: down.min().unwrap_or(u128::MAX), up: up.min().unwrap_or(u128::MAX) };
        self.integers(a, is_signed, Reason::Decision);
        self.integers(b, is_signed, Reason::Decision);
        let is_exact = self.row(a.slopes).iter().chain(self.row(b.slopes)).all(|slope| slope.unsigned_abs() < 1 << 62);
        if is_exact {
            let slopes = self.sum([(a.slopes, 1), (b.slopes, -1)], 64);
            self.keep(slopes, room, Reason::Decision);
        } else {
            self.pinned(a);
            self.pinned(b);
        }
        outcome(0)
    }
}
