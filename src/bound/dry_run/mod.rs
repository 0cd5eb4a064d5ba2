//! A regular launch's addresses, sent through the caches without any timing.
//!
//! Sizes alone say that a buffer larger than a cache can miss every time. Where all addresses are known,
//! the hits can be counted. The thread blocks of one wave go in rounds, in which each warp makes its next
//! access. A round lasts as long as its busiest SM, slice or channel takes, so that addresses which meet in
//! one place are paid for even if the place changes from round to round.
//!
//! Real warps drift apart, and real thread blocks go to whichever SM is free. [`Leaning::Slow`] allows for
//! both: a line counts as kept only while half the cache would keep it, and a thread block gains nothing in
//! L1 from another, unless a whole wave of them reads the same addresses.
//!
//! A large launch is sampled. What a sample shows of a [`Visit`] stands for all iterations and thread blocks that
//! the same visit does, and for no other. Visits that no sample reaches are left to the model's worst case.

mod convoy;
mod l1;
mod l2;
mod lines;
mod wave;

use super::model::Setting;
use crate::cfg::InstructionId;
use crate::execute::{Itinerary, Visit};
use rustc_hash::FxHashMap;
use wave::Waves;

/// A launch with more requests than its budget is sampled at so many places, from its start to its end.
const SAMPLES: u64 = 4;

/// Which way a dry run errs where the order of events decides.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Leaning {
    /// For a launch that is to be bounded.
    Slow,
    /// For a recorded launch, whose time is taken to hold all that is counted.
    Fast,
}

/// A stage of the memory system that requests keep busy.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, strum::VariantArray)]
pub enum Stage {
    /// The banks of an SM's L1 cache.
    Banks,
    /// An L1 cache that has no room for another miss.
    Stalls,
    /// An SM's port and a slice of L2. They add up, since a request that waits for its slice holds up all
    /// that are behind it at the port.
    Crossbar,
    Dram,
}

const STAGES: usize = <Stage as strum::VariantArray>::VARIANTS.len();

/// The furthest place from which an access needs a sector.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
enum Level {
    #[default]
    L1,
    L2,
    Dram,
}

/// How many rounds went to each [`Level`].
type Levels = [f64; Level::Dram as usize + 1];

/// What one access does in a launch.
#[derive(Clone, Copy, Debug, Default)]
pub struct Course {
    /// For how long each [`Stage`] holds the warps up with it.
    pub stages: [f64; STAGES],
    /// The same for whichever stage is the slowest in each round. The others work meanwhile.
    pub slowest: f64,
    /// That time in its worst wave.
    pub slowest_in_a_wave: f64,
    /// The share of its rounds in which some warp of a thread block waits for L2 or DRAM.
    pub beyond_l1: f64,
    /// The same for DRAM alone.
    pub beyond_l2: f64,
    /// The share of its visits that no sample reached, and that the times leave out.
    pub unseen: f64,
}

/// A visit of an itinerary, as a key. Two that are equal can stand for different warps.
type VisitKey = *const Visit;

/// What one visit did in some waves.
#[derive(Clone, Copy, Debug, Default)]
struct Seen {
    visits: f64,
    stages: [f64; STAGES],
    slowest: f64,
    /// What `slowest` would be if all waves were like the worst.
    in_worst_waves: f64,
    /// The rounds of all thread blocks. Warps that make one access in the same round share it.
    in_all_blocks: Levels,
    /// Those of the thread block of each wave that waits longest.
    in_slowest_blocks: Levels,
}

/// The courses of a launch's accesses. One that no sample reached has none.
pub struct DryRun {
    pub leaning: Leaning,
    pub courses: FxHashMap<InstructionId, Course>,
    /// Whether written lines have left the loads in some set of L1 hardly any ways.
    pub is_choked: bool,
}

impl DryRun {
    /// Follows at most `budget` requests for lines.
    pub fn new(setting: &Setting<'_>, itinerary: &Itinerary, leaning: Leaning, budget: u64) -> Self {
        let (visits, waves) = (itinerary.visits(), setting.occupancy.waves);
        let lines: f64 = visits.iter().map(|(visit, times)| times * visit.lines() as f64).sum();
        // Starting a warp is about as much work as a request.
        let requests = lines + setting.shape.warps() as f64;
        let is_sampled = requests > budget as f64;
        let samples = if is_sampled { SAMPLES.min(waves) } else { 1 };
        let waves_of_a_sample = ((waves as f64 * budget as f64 / requests) as u64 / samples).clamp(1, waves);
        let mut rates: FxHashMap<VisitKey, Seen> = FxHashMap::default();
        let mut is_choked = false;
        for sample in 0..samples {
            let first = (waves - waves_of_a_sample) / (samples - 1).max(1) * sample;
            let budget = if is_sampled { budget / samples } else { u64::MAX };
            let waves = Waves::new(setting, itinerary, leaning, first, is_sampled);
            let (seen, has_choked) = waves.run(waves_of_a_sample, budget);
            is_choked |= has_choked;
            for (visit, seen) in seen {
                let rate = seen.scaled(seen.visits.recip());
                rates.entry(visit).and_modify(|own| *own = own.join(rate, leaning)).or_insert(rate);
            }
        }
        let mut accesses: FxHashMap<InstructionId, (Seen, f64)> = FxHashMap::default();
        for (visit, times) in visits {
            let (seen, unseen) = accesses.entry(visit.id).or_default();
            match rates.get(&(visit as VisitKey)) {
                Some(rate) => seen.add(&rate.scaled(times)),
                None => *unseen += times,
            }
        }
        let reached = accesses.into_iter().filter(|(_, (seen, _))| seen.visits > 0.0);
        let courses = reached.map(|(id, (seen, unseen))| (id, seen.course(unseen, waves, leaning))).collect();
        Self { leaning, courses, is_choked }
    }
}

impl Seen {
    fn scaled(&self, factor: f64) -> Self {
        Self {
            visits: self.visits * factor,
            stages: self.stages.map(|time| time * factor),
            slowest: self.slowest * factor,
            in_worst_waves: self.in_worst_waves * factor,
            in_all_blocks: self.in_all_blocks.map(|rounds| rounds * factor),
            in_slowest_blocks: self.in_slowest_blocks.map(|rounds| rounds * factor),
        }
    }

    fn add(&mut self, other: &Self) {
        let add = |sums: &mut [f64], more: &[f64]| sums.iter_mut().zip(more).for_each(|(sum, more)| *sum += more);
        self.visits += other.visits;
        self.slowest += other.slowest;
        self.in_worst_waves += other.in_worst_waves;
        add(&mut self.stages, &other.stages);
        add(&mut self.in_all_blocks, &other.in_all_blocks);
        add(&mut self.in_slowest_blocks, &other.in_slowest_blocks);
    }

    /// What two samples of the same visits say together.
    fn join(self, other: Self, leaning: Leaning) -> Self {
        let pick = if leaning == Leaning::Slow { f64::max } else { f64::min };
        let reach = |own: &Self| beyond(own.in_all_blocks, Level::L2) + beyond(own.in_all_blocks, Level::Dram);
        Self {
            stages: std::array::from_fn(|stage| pick(self.stages[stage], other.stages[stage])),
            slowest: pick(self.slowest, other.slowest),
            in_worst_waves: pick(self.in_worst_waves, other.in_worst_waves),
            ..if pick(reach(&self), reach(&other)) == reach(&self) { self } else { other }
        }
    }

    /// The course of an access that has these visits, and so many `unseen` ones.
    fn course(&self, unseen: f64, waves: u64, leaning: Leaning) -> Course {
        let unseen = unseen / (unseen + self.visits);
        let share = |from: Level| {
            let (mean, slowest) = (beyond(self.in_all_blocks, from), beyond(self.in_slowest_blocks, from));
            match leaning {
                // Thread blocks take free slots greedily, so the last starts no later than all others' mean time
                // allows. Only its own time has to be that of the slowest.
                Leaning::Slow => slowest.clamp(mean, mean + slowest / waves as f64) * (1.0 - unseen) + unseen,
                Leaning::Fast => mean * (1.0 - unseen),
            }
        };
        // The last wave may be all but empty.
        let in_a_wave = self.in_worst_waves / (waves - 1).max(1) as f64;
        Course {
            stages: self.stages,
            slowest: self.slowest,
            slowest_in_a_wave: if waves == 1 { self.slowest } else { in_a_wave.min(self.slowest) },
            beyond_l1: share(Level::L2),
            beyond_l2: share(Level::Dram),
            unseen,
        }
    }
}

/// The share of some rounds that reach a level.
fn beyond(levels: Levels, from: Level) -> f64 {
    let all: f64 = levels.iter().sum();
    if all > 0.0 { levels[from as usize..].iter().sum::<f64>() / all } else { 0.0 }
}
