//! What an analysis covers beyond the single launches of its runs.

use super::{GateError, LaunchText, PipelineError, launch_option, planned};
use crate::bound::{Deployment, Evidence, Frames, Method};
use crate::campaign::LaunchPlan;
use crate::report::PlanReport;
use crate::trace::Source;
use itertools::Itertools;

pub struct Beyond {
    pub deployment: Deployment,
    pub frames: Frames,
    pub plan: Option<PlanReport>,
}

impl Beyond {
    pub fn new(
        evidence: Evidence<'_>,
        sources: &[Source],
        method: Method,
        given: &[LaunchText],
        plan: Option<&LaunchPlan>,
        frame_start: Option<&str>,
    ) -> Result<Self, PipelineError> {
        let Evidence { structure, profile, facts, .. } = evidence;
        if method == Method::Classic && (plan.is_some() || !given.is_empty()) {
            return Err(GateError::ClassicDeployment.into());
        }
        plan.iter().try_for_each(|plan| planned::check(plan, sources, profile))?;
        let varying = if plan.is_some() { planned::varying_run(sources, profile)? } else { None };
        let mut launches: Vec<_> =
            given.iter().map(|text| launch_option::deploy(evidence, text)).flatten_ok().try_collect()?;
        let sequence = plan.map(|plan| planned::deploy(structure, plan, &mut launches)).transpose()?;
        let starts = frame_start.map_or(Vec::new(), |name| structure.program.kernels_named(name));
        let has_starts = !starts.is_empty();
        let frames = Frames::new(profile, sequence.as_ref(), starts, facts, method)?;
        let has_frames = !if plan.is_some() { &frames.planned } else { &frames.recorded }.is_empty();
        if let Some(name) = frame_start.filter(|_| !has_starts || !has_frames) {
            return Err(GateError::NoFrameStart(name.into()).into());
        }
        Ok(Self {
            deployment: Deployment { launches, more_frequent: frames.more_frequent() },
            frames,
            plan: plan.zip(sequence).map(|(plan, sequence)| planned::describe(plan, &sequence, profile, varying)),
        })
    }
}
