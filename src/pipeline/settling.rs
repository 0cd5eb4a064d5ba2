//! How each bound settles as runs are added.

use crate::bound::{Bounds, Detail, Evidence, Method, bound_kernel};
use crate::cfg::FunctionId;
use crate::profile::Profile;
use crate::report::{Report, Stage};
use rayon::prelude::*;

/// Each stage solves the kernel again, so a large one shows only the latest stages: as many as
/// have this many blocks in all.
const SETTLING_BLOCKS: usize = 25_000;

/// Adds the stages to each launched kernel. `earlier` are the profiles of ever more of the runs.
pub fn add_settling(report: &mut Report, evidence: Evidence<'_>, bounds: &Bounds, earlier: &[Profile]) {
    let (method, runs) = (report.method, report.runs);
    let launched = report.kernels.par_iter_mut().zip(bounds).filter(|(kernel, _)| kernel.launches > 0);
    // With deployed launches, each stage would take as long as the whole analysis.
    let is_deployed = !evidence.deployment.launches.is_empty();
    launched.for_each(|(kernel, &(id, _))| {
        let stages = if is_deployed { 0 } else { (SETTLING_BLOCKS / kernel.coverage.blocks.max(1)).min(earlier.len()) };
        let latest = earlier[earlier.len() - stages..].par_iter();
        kernel.settling = latest.map(|profile| stage(Evidence { profile, ..evidence }, id, method)).collect();
        kernel.settling.push(Stage { runs, observed_max: kernel.launch.observed_max, bound: kernel.launch.bound });
    });
}

fn stage(evidence: Evidence<'_>, kernel: FunctionId, method: Method) -> Stage {
    // A fact that all runs agree with has not been contradicted by some of them.
    let bound = bound_kernel(evidence, kernel, method, Detail::BoundOnly).ok().flatten();
    Stage {
        runs: evidence.profile.runs.len(),
        observed_max: bound.as_ref().map(|bound| bound.pooled.launch_max()),
        bound: bound.and_then(|bound| Some(bound.worst?.launch)),
    }
}
