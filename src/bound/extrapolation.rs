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

use super::dry_run::{Leaning, Stage};
use super::model::{Setting, Solved};
use super::{Bound, Grounds, WarpModel};
use crate::cfg::{BlockId, InstructionId};
use crate::execute::Itinerary;
use crate::ilp::Overflow;
use crate::units::Cycles;
use itertools::Itertools;
use std::collections::BTreeMap;
use strum::VariantArray;

/// How much longer the same load may take when its warps meet in another order. A recording has one order
/// and so has a dry run, so this is an engineering margin; `docs/accuracy.md` says how much of it is left.
pub const MARGIN: f64 = 0.1;

/// One part of a load.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Part {
    /// A block on the paths of all waves, if every load hits.
    Path(BlockId),
    /// What misses add to that.
    Misses(BlockId),
    /// The arithmetic of the other warps in a block.
    Arithmetic(BlockId),
    /// The fetches of a block's instructions.
    Fetches(BlockId),
    /// An access that no dry run has counted.
    Access(InstructionId),
    /// One stage of an access that it has.
    Stage(InstructionId, Stage),
    /// Starting and ending thread blocks.
    Turnaround,
}

/// The parts of a launch, in cycles.
#[derive(Debug)]
pub struct Load {
    parts: BTreeMap<Part, f64>,
    /// The stages of an access work at the same time, so together they hold the warps up for no longer than this.
    slowest: BTreeMap<InstructionId, f64>,
}

/// How the thread blocks of a launch share the work of one block of code.
struct Spread {
    /// The waves that are sure to run it as often as the busiest thread block does.
    waves: f64,
    /// The share of all slots, in all waves, that it would fill if each ran it that often.
    filling: f64,
}

impl Spread {
    fn new(setting: &Setting<'_>, itinerary: &Itinerary, block: BlockId) -> Self {
        let counts = itinerary
            .classes
            .iter()
            .map(|class| (class.executions.get(&block).copied().unwrap_or(0), class.size() as f64));
        let most = counts.clone().map(|(executions, _)| executions).max().unwrap_or(0).max(1);
        let busiest: f64 = counts.clone().filter(|&(executions, _)| executions == most).map(|(_, size)| size).sum();
        let in_all: f64 = counts.map(|(executions, size)| size * executions as f64 / most as f64).sum();
        let (slots, waves) = (setting.occupancy.slots() as f64, setting.occupancy.waves as f64);
        Self { waves: (busiest / slots).ceil().max(in_all / slots), filling: in_all / (slots * waves) }
    }
}

impl Load {
    /// That of a solved model. Leaning fast, it has only what the launch is sure to hold: the model takes every
    /// thread block to be the busiest, and a recording must get no credit for that.
    pub fn new(setting: &Setting<'_>, solved: &Solved, itinerary: &Itinerary, leaning: Leaning) -> Self {
        let (program, waves) = (&setting.code.structure.program, setting.occupancy.waves as f64);
        let spread = |block| match leaning {
            Leaning::Slow => Spread { waves, filling: 1.0 },
            Leaning::Fast => Spread::new(setting, itinerary, block),
        };
        let demand = solved.in_all_waves.as_ref().unwrap_or(&solved.interference);
        let (mut parts, mut slowest) = (BTreeMap::new(), BTreeMap::new());
        let mut path = 0.0;
        for cost in &solved.bound.blocks {
            let waits = solved.interference.blocks.get(&cost.block).map_or(0.0, |waits| waits.ceil());
            let own = (cost.cycles.0 as f64 - waits).max(0.0);
            let misses = solved.misses.get(&cost.block).map_or(0.0, |misses| misses.min(own));
            let waves = spread(cost.block).waves;
            parts.insert(Part::Path(cost.block), (own - misses) * waves);
            parts.insert(Part::Misses(cost.block), misses * waves);
            path += own;
        }
        for (&block, &all) in &demand.blocks {
            let (fetches, filling) = (demand.fetches.get(&block).copied().unwrap_or(0.0), spread(block).filling);
            let mut arithmetic = all - fetches;
            for id in program.blocks[block].instructions.iter() {
                let Some((&time, access)) = demand.accesses.get(&id).zip(setting.accesses.get(id)) else { continue };
                arithmetic -= time;
                match setting.course(id) {
                    Some((course, _)) => {
                        parts.extend(Stage::VARIANTS.iter().map(|&stage| Part::Stage(id, stage)).zip(course.stages));
                        slowest.insert(id, course.slowest);
                    }
                    // Without a dry run, the model has only the worst that the caches can do.
                    None if access.is_cached() && leaning == Leaning::Fast => {}
                    None => drop(parts.insert(Part::Access(id), time * filling)),
                }
            }
            parts.insert(Part::Arithmetic(block), arithmetic.max(0.0) * filling);
            parts.insert(Part::Fetches(block), fetches * filling);
        }
        let issuing = solved.bound.launch.since(solved.bound.parts.head).0 as f64;
        parts.insert(Part::Turnaround, (issuing - waves * path - demand.total()).max(0.0));
        Self { parts, slowest }
    }
}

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
            let sum = if let &Part::Stage(id, _) = part { in_stages.entry(id).or_default() } else { &mut modelled };
            *sum += (own - factor * sampled).max(0.0);
        }
        modelled += in_stages.iter().map(|(id, excess)| excess.min(load.slowest[id])).sum::<f64>();
        Extrapolated::with_margin(factor * time, modelled * self.shortfall)
    }
}
