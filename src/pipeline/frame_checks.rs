//! The checks of a frame: its deadline, its baseline and further runs.

use super::GateError;
use super::gates::{CAUSES, compare_bound};
use crate::bound::{Frame, Frames};
use crate::profile::Profile;
use crate::report::earlier::EarlierFrame;
use crate::report::words::{counted, grouped};
use crate::report::{Check, CheckKind, Duration, FrameReport, OF_THE_FRAME, Report, Verdict};
use crate::units::Cycles;
use itertools::Itertools;

const NAME: &str = "the frame";

/// Compares the frame's bound with a deadline.
pub fn deadline(report: &Report, time: Duration) -> Result<Check, GateError> {
    let limit = time.cycles(report.clock_hz).ok_or(GateError::NoClock)?;
    let frame = report.frame.as_ref().ok_or(GateError::NoFrame)?;
    let causes = frame.kernels.iter().take(CAUSES).filter_map(|own| {
        Some(format!(
            "{} takes {} cycles in {}",
            own.demangled,
            grouped(own.cycles?.0),
            counted(own.launches, "launch")
        ))
    });
    let against = format!("its deadline of {}", grouped(limit.0));
    Ok(compare_bound(CheckKind::Deadline, (OF_THE_FRAME, NAME), frame.bound, (limit, &against), causes.collect()))
}

/// Compares it with an earlier frame's, unless both have one launch and its kernel's check says it all.
pub fn baseline(old: &EarlierFrame, new: &FrameReport, limit: Cycles, against: &str) -> Option<Check> {
    let launches =
        [old.kernels.iter().map(|own| own.launches).sum::<u64>(), new.kernels.iter().map(|own| own.launches).sum()];
    let grown = new.kernels.iter().filter_map(|own| {
        let before = old.kernels.iter().find(|before| before.name == own.name);
        let (count, cycles) = before.map_or((0, 0), |before| (before.launches, before.cycles.unwrap_or_default().0));
        let now = own.cycles.filter(|now| now.0 > cycles)?.0;
        let (from, to) = (counted(count, "launch"), counted(own.launches, "launch"));
        Some(format!("{} grew from {} cycles in {from} to {} in {to}", own.demangled, grouped(cycles), grouped(now)))
    });
    let causes = grown.take(CAUSES).collect();
    (launches != [1, 1])
        .then(|| compare_bound(CheckKind::Baseline, (OF_THE_FRAME, NAME), new.bound, (limit, against), causes))
}

/// The failure of a further run's longest frame, if that exceeds the bound and is more than one launch.
pub fn validation(frames: &Frames, report: &Report, run: &Profile) -> Option<Check> {
    let bound = report.frame.as_ref()?.bound?;
    let longest = Frame::all_of(run, &frames.starts).into_iter().max_by_key(Frame::observed)?;
    let time = Some(longest.observed()).filter(|&time| time > bound && longest.launches.len() > 1)?;
    let counted_launches = report.frame.iter().flat_map(|frame| &frame.kernels).map(|own| own.launches).sum::<u64>();
    let message = format!(
        "in {} a frame takes {} cycles, {} above its bound of {}",
        longest.origin,
        grouped(time.0),
        grouped(time.since(bound).0),
        grouped(bound.0)
    );
    let count = longest.launches.len() as u64;
    let cause = format!("it has {}, and the bound counts {}", counted(count, "launch"), grouped(counted_launches));
    Some(Check {
        value: Some(time),
        limit: Some(bound),
        causes: (count > counted_launches).then_some(cause).into_iter().collect_vec(),
        ..Check::new(CheckKind::Validation, OF_THE_FRAME, Verdict::Failed, message)
    })
}
