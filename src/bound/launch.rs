//! From a warp bound to a launch bound.

use super::{Bound, Parts};
use crate::ilp::Overflow;
use crate::profile::{LaunchTimes, Timings};
use crate::units::Cycles;

/// What a launch spends outside its last warp.
#[derive(Clone, Copy, Debug)]
pub struct Outside {
    head: Cycles,
    /// Until the first wave of warps has started.
    ramp: Cycles,
    /// How many warps run before the last one in its slot.
    earlier_waves: u64,
    /// From a warp bound's end to the start of the next warp in the slot.
    turnaround: Cycles,
    tail: Cycles,
}

impl Outside {
    /// The greatest head, release and tail that were seen.
    pub fn observed(launches: &LaunchTimes) -> Self {
        Self {
            head: launches.head.unwrap_or_default(),
            ramp: launches.release,
            earlier_waves: 0,
            turnaround: Cycles(0),
            tail: launches.tail.unwrap_or_default(),
        }
    }

    /// Thread blocks take free slots greedily. So if none holds its slots for longer than `d`, and
    /// `m` fit at once, block `i` starts by `d × floor(i / m)`, whichever blocks are slow. `drain`
    /// is how long memory operations can outlast a warp.
    pub fn in_waves(timings: &Timings, drain: Cycles) -> Self {
        let launches = &timings.launches;
        let tail = launches.tail.unwrap_or_default().max(drain);
        Self {
            head: launches.head.unwrap_or_default(),
            ramp: launches.ramp,
            earlier_waves: launches.waves.saturating_sub(1),
            turnaround: tail.max(launches.period.since(timings.warp_max())),
            // Without `gpu_sim_cycle`, a launch's time ends with its last issue.
            tail: launches.tail.map_or(Cycles(0), |_| tail),
        }
    }

    fn release(self, warp: u128) -> u128 {
        (warp + self.turnaround.wide()).saturating_mul(self.earlier_waves.into()).saturating_add(self.ramp.wide())
    }

    /// The least warp bound that gives a launch bound of at least `launch`.
    pub fn warp_needed_for(self, launch: u128) -> u128 {
        launch
            .saturating_sub(self.head.wide() + self.tail.wide())
            .saturating_sub(self.release(0))
            .div_ceil(u128::from(self.earlier_waves) + 1)
    }

    /// Completes the bound of a warp to that of a launch.
    pub fn around(self, bound: Bound) -> Result<Bound, Overflow> {
        let narrow = |cycles: u128| u64::try_from(cycles).map(Cycles).map_err(|_| Overflow);
        let release = narrow(self.release(bound.warp.wide()))?;
        let launch = narrow([self.head, release, bound.warp, self.tail].map(Cycles::wide).iter().sum())?;
        Ok(Bound { launch, parts: Parts { head: self.head, release, tail: self.tail, ..bound.parts }, ..bound })
    }
}
