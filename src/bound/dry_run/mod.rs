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

mod convoy;
mod l1;
mod l2;
mod lines;
mod wave;

use super::model::Setting;
use crate::cfg::InstructionId;
use crate::execute::Itinerary;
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
type Levels = [u64; Level::Dram as usize + 1];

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
}

/// What one access did in some waves.
#[derive(Clone, Copy, Debug, Default)]
struct Seen {
    visits: f64,
    stages: [f64; STAGES],
    slowest: f64,
    /// The most that `slowest` was in one wave, for each visit.
    worst_rate: f64,
    in_all_blocks: Levels,
    /// In the thread block of each wave that waits longest.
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
        let (totals, waves) = (itinerary.totals(), setting.occupancy.waves);
        let requests: f64 = totals.values().map(|total| total.lines).sum();
        let samples = if requests <= budget as f64 { 1 } else { SAMPLES.min(waves) };
        let waves_of_a_sample = ((waves as f64 * budget as f64 / requests) as u64 / samples).clamp(1, waves);
        let mut courses: FxHashMap<InstructionId, Course> = FxHashMap::default();
        let mut is_choked = false;
        for sample in 0..samples {
            let first = (waves - waves_of_a_sample) / (samples - 1).max(1) * sample;
            let budget = if requests <= budget as f64 { u64::MAX } else { budget / samples };
            let (seen, has_choked) = Waves::new(setting, itinerary, leaning, first).run(waves_of_a_sample, budget);
            is_choked |= has_choked;
            for (id, seen) in seen {
                let course = seen.scaled_to(totals[&id].visits, waves, leaning);
                courses.entry(id).and_modify(|own| *own = own.join(course, leaning)).or_insert(course);
            }
        }
        Self { leaning, courses, is_choked }
    }
}

impl Seen {
    /// The course of a launch with so many `visits` like these.
    fn scaled_to(&self, visits: f64, waves: u64, leaning: Leaning) -> Course {
        let factor = visits / self.visits;
        let share = |levels: Levels, from: Level| {
            levels[from as usize..].iter().sum::<u64>() as f64 / levels.iter().sum::<u64>().max(1) as f64
        };
        // Thread blocks take free slots greedily, so the last starts no later than all others' mean time allows.
        // Only its own time has to be that of the slowest.
        let beyond = |from: Level| {
            let (mean, slowest) = (share(self.in_all_blocks, from), share(self.in_slowest_blocks, from));
            match leaning {
                Leaning::Slow => slowest.clamp(mean, mean + slowest / waves as f64),
                Leaning::Fast => mean,
            }
        };
        // The last wave may be all but empty.
        let in_a_wave = self.worst_rate * visits / (waves - 1).max(1) as f64;
        Course {
            stages: self.stages.map(|time| time * factor),
            slowest: self.slowest * factor,
            slowest_in_a_wave: in_a_wave.min(self.slowest * factor),
            beyond_l1: beyond(Level::L2),
            beyond_l2: beyond(Level::Dram),
        }
    }
}

impl Course {
    /// What two samples say together.
    fn join(self, other: Self, leaning: Leaning) -> Self {
        let pick = if leaning == Leaning::Slow { f64::max } else { f64::min };
        Self {
            stages: std::array::from_fn(|stage| pick(self.stages[stage], other.stages[stage])),
            slowest: pick(self.slowest, other.slowest),
            slowest_in_a_wave: pick(self.slowest_in_a_wave, other.slowest_in_a_wave),
            beyond_l1: pick(self.beyond_l1, other.beyond_l1),
            beyond_l2: pick(self.beyond_l2, other.beyond_l2),
        }
    }
}
