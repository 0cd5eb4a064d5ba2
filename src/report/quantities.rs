//! Clocks, times and tolerances as users write them, in exact decimal arithmetic.

use crate::units::{Cycles, Hertz};
use std::str::FromStr;

/// Text that is not the quantity asked for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("expected {0}")]
pub struct BadQuantity(&'static str);

/// The number `digits / 10^scale`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Decimal {
    digits: u64,
    scale: u32,
}

impl Decimal {
    /// A number with one of `units` after it, each with the power of ten that it divides by.
    fn parse(text: &str, units: &[(&str, u32)]) -> Option<Self> {
        let (number, unit) = text.trim().split_at(
            text.trim().find(|c: char| !c.is_ascii_digit() && !matches!(c, '.' | '_')).unwrap_or(text.trim().len()),
        );
        let (_, scale) = units.iter().find(|(name, _)| name.eq_ignore_ascii_case(unit.trim()))?;
        let number = number.replace('_', "");
        let (whole, fraction) = number.split_once('.').unwrap_or((&number, ""));
        Some(Self {
            digits: format!("{whole}{fraction}").parse().ok()?,
            scale: scale + u32::try_from(fraction.len()).ok().filter(|&length| length < 20)?,
        })
    }

    /// The product, rounded down.
    fn times(self, factor: u64) -> u64 {
        (u128::from(self.digits) * u128::from(factor) / 10_u128.pow(self.scale)).try_into().unwrap_or(u64::MAX)
    }
}

impl FromStr for Hertz {
    type Err = BadQuantity;

    fn from_str(text: &str) -> Result<Self, BadQuantity> {
        let gigahertz = Decimal::parse(text, &[("GHz", 0), ("MHz", 3), ("kHz", 6), ("Hz", 9)]);
        let hertz = gigahertz.map(|gigahertz| gigahertz.times(1_000_000_000)).filter(|&hertz| hertz > 0);
        hertz.map(Self).ok_or(BadQuantity("a frequency such as 1.2GHz or 700MHz"))
    }
}

/// A length of time.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Duration {
    /// In cycles.
    Cycles(Cycles),
    /// In seconds.
    Seconds(Decimal),
}

impl Duration {
    /// The whole cycles that fit in it. Seconds need a clock.
    pub fn cycles(self, clock: Option<Hertz>) -> Option<Cycles> {
        match self {
            Self::Cycles(cycles) => Some(cycles),
            Self::Seconds(seconds) => Some(Cycles(seconds.times(clock?.0))),
        }
    }
}

impl FromStr for Duration {
    type Err = BadQuantity;

    fn from_str(text: &str) -> Result<Self, BadQuantity> {
        let cycles = Decimal::parse(text, &[("", 0), ("cycles", 0)])
            .filter(|number| number.scale == 0)
            .map(|number| Self::Cycles(Cycles(number.digits)));
        let seconds = || {
            Decimal::parse(text, &[("s", 0), ("ms", 3), ("us", 6), ("\u{b5}s", 6), ("\u{3bc}s", 6), ("ns", 9)])
                .map(Self::Seconds)
        };
        cycles.or_else(seconds).ok_or(BadQuantity("whole cycles such as 48000, or a time such as 40us (s, ms, us, ns)"))
    }
}

/// How far a bound may rise above its baseline.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Tolerance(Decimal);

impl Tolerance {
    /// The highest bound that passes.
    pub fn above(self, baseline: Cycles) -> Cycles {
        Cycles(baseline.0.saturating_add(self.0.times(baseline.0)))
    }
}

impl FromStr for Tolerance {
    type Err = BadQuantity;

    fn from_str(text: &str) -> Result<Self, BadQuantity> {
        Decimal::parse(text, &[("%", 2), ("", 2)]).map(Self).ok_or(BadQuantity("a percentage such as 5% or 0.5%"))
    }
}
