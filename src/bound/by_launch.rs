//! Bounds for single recorded launches, where those of one shape differ in their arguments. A frame has each
//! of them once, and not the worst of them every time.

use super::Grounds;
use super::allowance::whole_allowance;
use super::code::Code;
use super::costs::Measured;
use super::counts::Freedom;
use super::limits::limits;
use super::model::Setting;
use super::shapes::{Kernel, Launches};
use crate::execute::Launch;
use crate::profile::Recorded;
use crate::units::Cycles;
use rayon::prelude::*;

/// Each launch takes another solution of the model. So many blocks are solved for one shape.
const BLOCKS: usize = 20_000;

/// What the machine alone gives for each launch of a shape.
pub fn bounds(kernel: &Kernel<'_>, launches: &Launches<'_>) -> Vec<(Launch, Cycles)> {
    let recorded: Vec<&Recorded> = launches.timings.launches.records.launches.values().collect();
    let applies = launches.grounds == Grounds::Model && launches.scope.is_as_recorded && recorded.len() > 1;
    let Some(all) = launches.setting.as_ref().filter(|all| applies && all.choices().contains(&Measured::Nothing))
    else {
        return Vec::new();
    };
    let bound = |own: &&Recorded| {
        let scope = launches.scope.narrowed_to(&own.executed);
        let code = Code::new(kernel.evidence, kernel.function, kernel.pooled, &scope);
        let (limits, missing) = limits(kernel.evidence, &code, launches.timings, kernel.pooled, whole_allowance);
        if !missing.is_empty() || !code.obstacles.is_empty() {
            return None;
        }
        let setting = Setting::new(kernel.evidence, &code, all.machine, (launches.shape, launches.timings));
        let time = setting.solve(Measured::Nothing, &limits, Freedom::Full).ok()?.bound.launch;
        (time >= own.longest).then(|| (own.executed.launch.clone(), time))
    };
    let blocks: usize = all.code.routines.iter().map(|routine| routine.blocks.len()).sum();
    recorded.par_iter().take(BLOCKS / blocks.max(1)).filter_map(bound).collect()
}
