//! How many warps share an SM, and the whole GPU, in the launches of one shape.

use crate::execute::Attendance;
use crate::profile::Timings;
use crate::trace::Shape;

/// A time over which demand is added up.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Period {
    /// The life of one thread block.
    Wave,
    Launch,
}

/// The warps of a launch. Thread blocks take every free slot at once, so data changes none of this.
#[derive(Clone, Copy, Debug)]
pub struct Occupancy {
    /// The most on one SM at a time.
    pub resident: u64,
    /// The SMs in use.
    pub sms: u64,
    /// How many use one slot in turn.
    pub waves: u64,
    warps: u64,
    /// Those of one thread block, if the traces show that.
    pub in_a_thread_block: Option<u64>,
}

/// The warps that can run one block during a period.
#[derive(Clone, Copy, Debug)]
pub struct Crowd {
    /// On one SM.
    pub on_sm: u64,
    /// On all.
    pub all: u64,
}

impl Occupancy {
    pub fn new(shape: Shape, timings: &Timings) -> Self {
        let launches = &timings.launches;
        Self {
            resident: launches.resident.max(1),
            sms: launches.sms.max(1),
            waves: launches.waves.max(1),
            warps: shape.warps(),
            in_a_thread_block: match shape {
                Shape::Grid { block, .. } => Some(Shape::Grid { grid: [1; 3], block }.warps().max(1)),
                Shape::Warps(_) => None,
            },
        }
    }

    /// How many waves a period has.
    pub fn waves_in(&self, period: Period) -> u64 {
        if period == Period::Wave { 1 } else { self.waves }
    }

    /// The most thread blocks on one SM at a time.
    pub fn thread_blocks(&self) -> u64 {
        self.resident.div_ceil(self.in_a_thread_block.unwrap_or(1))
    }

    /// The most on all SMs.
    pub fn slots(&self) -> u64 {
        self.thread_blocks() * self.sms
    }

    /// Without an `attendance`, every warp can run the block.
    pub fn crowd(&self, attendance: Option<Attendance>, period: Period) -> Crowd {
        let able = attendance.map_or(self.warps, |own| own.warps.min(self.warps));
        let at_once = attendance.map_or(self.resident, |own| own.in_a_thread_block() * self.thread_blocks());
        let on_sm = at_once.min(self.resident).saturating_mul(self.waves_in(period)).min(able);
        Crowd { on_sm, all: on_sm.saturating_mul(self.sms).min(able) }
    }
}
