//! How far later runs may exceed the greatest value seen.
//!
//! Each run contributes its maximum, and maxima tend to a Gumbel distribution. Its scale is
//! `√6 / π` times their standard deviation, and the greatest of `h` runs lies `scale × ln(h / n)`
//! above the greatest of `n`. The deviation uses every run, so it does not vanish when the top
//! values tie.

use crate::profile::Spread;

/// The number of runs whose maximum the allowance aims at. It is at least ten times those made.
pub const HORIZON: u64 = 1000;
/// With fewer distinct runs than this, the spread itself is too uncertain to rely on.
pub const TRUSTED_RUNS: usize = 20;

/// What to add to a spread's maximum.
pub fn allowance(spread: &Spread) -> f64 {
    let scale = spread.deviation() * 6_f64.sqrt() / std::f64::consts::PI;
    scale * (HORIZON as f64 / spread.runs.max(1) as f64).max(10.0).ln()
}

/// The same, rounded up.
pub fn whole_allowance(spread: &Spread) -> u64 {
    allowance(spread).ceil() as u64
}
