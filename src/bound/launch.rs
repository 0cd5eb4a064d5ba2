//! From a warp bound to a launch bound.

use super::model::Setting;
use super::{Bound, Parts};
use crate::ilp::Overflow;
use crate::profile::LaunchTimes;
use crate::units::Cycles;

/// What a launch spends outside its last warp.
#[derive(Clone, Copy, Debug)]
pub struct Outside {
    head: Cycles,
    /// Until the first wave of warps has started.
    pub ramp: Cycles,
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

    /// As the machine gives it, with no other warp in the way. An SM starts a warp in each cycle, and a
    /// thread block ends when L2 has acknowledged its last store.
    pub fn modelled(setting: &Setting<'_>) -> Self {
        let (launches, machine) = (&setting.timings.launches, setting.machine);
        let (ramp, tail) =
            (Cycles(setting.occupancy.resident), Cycles(setting.last_store().0 + machine.core.retirement));
        Self {
            head: launches.head.unwrap_or_default(),
            ramp,
            earlier_waves: setting.occupancy.waves - 1,
            turnaround: Cycles(tail.0 + ramp.0),
            // Without `gpu_sim_cycle`, a launch's time ends with its last issue.
            tail: launches.tail.map_or(Cycles(0), |_| tail),
        }
    }

    /// As it was seen, and no less than a path can take that ends with a store.
    pub fn measured(setting: &Setting<'_>) -> Self {
        let (launches, least) = (&setting.timings.launches, Self::modelled(setting));
        let last_store = least.turnaround.since(least.ramp);
        let tail = launches.tail.unwrap_or_default().max(last_store);
        Self {
            ramp: launches.ramp,
            turnaround: tail.max(launches.period.since(setting.timings.warp_max())),
            tail: launches.tail.map_or(Cycles(0), |_| tail),
            ..least
        }
    }

    /// Completes the bound of a warp to that of a launch. A warp takes `path` by itself, and the launch
    /// has `interference` in all.
    ///
    /// Thread blocks take free slots greedily. So if none holds its slots for longer than `d`, and `m` fit
    /// at once, block `i` starts by `d × floor(i / m)`, whichever blocks are slow. Waits for other warps
    /// come on top of that once, and not once in each wave.
    pub fn around(self, bound: Bound, path: u128, interference: u128) -> Result<Bound, Overflow> {
        let narrow = |cycles: u128| u64::try_from(cycles).map(Cycles).map_err(|_| Overflow);
        let earlier = path.saturating_add(self.turnaround.wide()).saturating_mul(self.earlier_waves.into());
        let issuing = [self.ramp.wide(), earlier, path, interference].into_iter().fold(0, u128::saturating_add);
        let issuing = narrow(issuing)?.max(bound.warp);
        let launch = narrow(self.head.wide() + issuing.wide() + self.tail.wide())?;
        let parts = Parts { head: self.head, release: issuing.since(bound.warp), tail: self.tail, ..bound.parts };
        let waves = (issuing.0 as f64 / bound.warp.0.max(1) as f64).min(self.earlier_waves as f64 + 1.0);
        Ok(Bound { launch, parts, waves, ..bound })
    }
}
