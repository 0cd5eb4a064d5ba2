//! Carrying the time of a recorded launch over to one that no run made. Both are regular.
//!
//! The model describes a launch by its load: a list of parts, each a time that a warp spends on its path or
//! for which a resource is busy. It adds them all up, while in a real launch many overlap. A recording
//! shows by how much, for its own load `s`, which took `t`. Two things are taken to hold of a launch's time:
//!
//! 1. `k` times the load takes at most `k` times as long, for `k ≥ 1`.
//! 2. More of one part delays the launch by no more than the model's price for it.
//!
//! So for any `k`, a launch of load `l` takes at most
//!
//! ```text
//! k × t  +  Σ max(0, l[i] - k × s[i])
//! ```
//!
//! The first term is measured, and the second modelled. Both get a [`MARGIN`].
//!
//! More waves and more iterations raise all parts alike, and so only `k`. A fuller SM, more SMs on one memory
//! and data that no longer fits into a cache raise some parts more than others, and the model prices the
//! difference. A surplus in one part never pays for another.

use super::load::{Load, Part};
use super::{Bound, Grounds, WarpModel};
use crate::cfg::InstructionId;
use crate::ilp::Overflow;
use crate::units::Cycles;
use itertools::Itertools;
use std::collections::BTreeMap;

/// How much longer the same load may take when its warps meet in another order. A recording has one order
/// and so has a dry run, so this is an engineering margin; `docs/accuracy.md` says how much of it is left.
pub const MARGIN: f64 = 0.1;

/// A recorded launch that others are extrapolated from.
#[derive(Debug)]
pub struct Sample {
    /// From its first issue to its end.
    pub time: Cycles,
    pub load: Load,
    /// That time over what the model alone gives for it, and at least 1. The model's prices are raised by this.
    pub shortfall: f64,
}

/// A launch's time from its first issue on, by where it comes from.
#[derive(Clone, Copy, Debug)]
struct Extrapolated {
    measured: f64,
    modelled: f64,
}

/// Completes the model's bound of a launch whose dry run gave it this `load`, and lowers it if a `sample` gives less.
pub fn complete(
    load: &Load,
    sample: Option<&Sample>,
    bound: &mut Bound,
    model: &mut WarpModel,
) -> Result<(), Overflow> {
    let modelled = bound.launch.since(bound.parts.head).0 as f64 * sample.map_or(1.0, |sample| sample.shortfall);
    let by_the_model = Extrapolated::with_margin(0.0, modelled);
    let by_the_sample = sample.map(|sample| sample.extrapolate(load)).filter(|own| own.total() < by_the_model.total());
    if let Some(Extrapolated { measured, .. }) = by_the_sample {
        bound.grounds = Grounds::Extrapolated;
        bound.measured.0 += measured as u64;
    }
    bound.retime(model, by_the_sample.unwrap_or(by_the_model).total())
}

impl Extrapolated {
    fn with_margin(measured: f64, modelled: f64) -> Self {
        Self { measured: measured * (1.0 + MARGIN), modelled: modelled * (1.0 + MARGIN) }
    }

    fn total(self) -> Cycles {
        Cycles((self.measured + self.modelled).ceil() as u64)
    }
}

impl Sample {
    /// The least of the bounds above.
    ///
    /// That is convex in `k`. Raising `k` costs `t`, and saves `s[i]` for each part that still has an excess. So
    /// the best `k` is the highest ratio `l[i] / s[i]` at which the parts with that ratio or more outweigh `t`.
    fn extrapolate(&self, load: &Load) -> Extrapolated {
        let time = self.time.0 as f64;
        let pairs = load.parts.iter().map(|(part, &own)| (own, self.load.parts.get(part).copied().unwrap_or(0.0)));
        let ratios = pairs.clone().filter(|&(_, sampled)| sampled > 0.0).map(|(own, sampled)| (own / sampled, sampled));
        let mut saved = 0.0;
        let best = ratios.sorted_by(|a, b| b.0.total_cmp(&a.0)).find(|&(_, sampled)| {
            saved += sampled;
            saved * self.shortfall >= time
        });
        let factor = best.map_or(1.0, |(ratio, _)| ratio.max(1.0));
        let (mut modelled, mut in_stages) = (0.0, BTreeMap::<InstructionId, f64>::new());
        for (part, (own, sampled)) in load.parts.keys().zip(pairs) {
            tracing::debug!("{part:?}: {own:.0} against {factor:.2} x {sampled:.0}");
            let sum = if let &Part::Stage(id, _) = part { in_stages.entry(id).or_default() } else { &mut modelled };
            *sum += (own - factor * sampled).max(0.0);
        }
        modelled += in_stages.iter().map(|(id, excess)| excess.min(load.slowest[id])).sum::<f64>();
        Extrapolated::with_margin(factor * time, modelled * self.shortfall)
    }
}
