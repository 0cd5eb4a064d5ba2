//! Comparing each kernel's bound with that of an earlier report.

use super::gates::compare;
use super::growth::growth;
use super::{GateError, Selection, frame_checks};
use crate::bound::Method;
use crate::report::earlier::{EarlierKernel, EarlierReport};
use crate::report::words::grouped;
use crate::report::{Check, CheckKind, KernelReport, Report, Status, Tolerance, Verdict};
use crate::units::Cycles;
use itertools::Itertools;

/// An earlier report to compare with.
#[derive(Debug)]
pub struct Baseline {
    file: String,
    report: EarlierReport,
}

impl Baseline {
    /// Reads the JSON `text` of the file called `file`, which must have been made with `method`.
    pub fn parse(file: &str, text: &str, method: Method) -> Result<Self, GateError> {
        let fail = |cause: String| GateError::Baseline(file.into(), cause);
        let report = EarlierReport::parse(text).map_err(|error| fail(error.to_string()))?;
        if report.method.is_some_and(|own| own != method) {
            return Err(fail("it was made with another --method".into()));
        }
        Ok(Self { file: file.into(), report })
    }

    /// Compares each kernel that both reports bound. One that only the baseline has fails: it may
    /// live on, slower, under a name that has no baseline.
    pub(super) fn check(
        &self,
        report: &Report,
        selection: &Selection,
        tolerance: Tolerance,
    ) -> Result<Vec<Check>, GateError> {
        let bounded = self.report.kernels.iter().filter_map(|old| Some((old, old.launch.bound?)));
        let bounded = bounded.filter(|(old, _)| selection.includes(&old.name, old.plain_name())).collect_vec();
        let pairs = bounded.iter().map(|&(old, before)| (old, before, self.successor(old, report))).collect_vec();
        if pairs.iter().all(|(.., new)| new.is_none()) {
            let names = self.report.kernels.iter().map(EarlierKernel::plain_name).join(", ");
            return Err(GateError::Baseline(
                self.file.clone(),
                format!("it bounds none of these kernels; it has {names}"),
            ));
        }
        let compared = pairs.iter().map(|&(old, before, new)| match new {
            Some(new) if new.status != Status::NotRun => self.compare(old, before, report, new, tolerance),
            Some(new) => self.gone(old, &new.name, before, "no run launches it"),
            None => self.gone(old, &old.name, before, "the program has no such kernel"),
        });
        let has_baseline =
            |kernel: &KernelReport| pairs.iter().any(|(.., new)| new.is_some_and(|new| new.name == kernel.name));
        let added = report.kernels.iter().filter(|kernel| kernel.status != Status::NotRun && !has_baseline(kernel));
        let added = added.map(|kernel| {
            let message = format!("{} has no bound in {}", kernel.demangled, self.file);
            Check {
                value: kernel.launch.bound,
                ..Check::new(CheckKind::Baseline, &kernel.name, Verdict::Undecided, message)
            }
        });
        Ok(compared.chain(added).chain(self.frame(report, tolerance)?).collect())
    }

    /// Compares the frames, if both reports have one.
    fn frame(&self, report: &Report, tolerance: Tolerance) -> Result<Option<Check>, GateError> {
        let Some((old, new)) = self.report.frame.as_ref().zip(report.frame.as_ref()) else { return Ok(None) };
        if old.starts_with != new.starts_with {
            return Err(GateError::Baseline(self.file.clone(), "it was made with another --frame-start".into()));
        }
        Ok(old.bound.and_then(|before| {
            let (limit, against) = limit(before, tolerance);
            frame_checks::baseline(old, new, limit, &against)
        }))
    }

    /// What an earlier kernel has become. One whose parameters changed has another mangled name, and
    /// is known by its plain name if no overload could be meant instead.
    fn successor<'r>(&self, old: &EarlierKernel, report: &'r Report) -> Option<&'r KernelReport> {
        let same = |name: &str| report.kernels.iter().find(|new| new.name == name);
        same(&old.name).or_else(|| {
            let namesakes = self.report.kernels.iter().filter(|other| other.plain_name() == old.plain_name());
            namesakes.filter(|other| same(&other.name).is_none()).exactly_one().ok()?;
            let is_new = |new: &&KernelReport| self.report.kernels.iter().all(|other| other.name != new.name);
            report.kernels.iter().filter(|new| new.demangled == old.plain_name()).filter(is_new).exactly_one().ok()
        })
    }

    fn gone(&self, old: &EarlierKernel, name: &str, before: Cycles, why: &str) -> Check {
        let message = format!(
            "{} has gone: {} bounds it, and {why}. If that is meant, save a new baseline",
            old.plain_name(),
            self.file
        );
        Check { limit: Some(before), ..Check::new(CheckKind::Baseline, name, Verdict::Failed, message) }
    }

    fn compare(
        &self,
        old: &EarlierKernel,
        before: Cycles,
        report: &Report,
        new: &KernelReport,
        tolerance: Tolerance,
    ) -> Check {
        let (limit, against) = limit(before, tolerance);
        let configurations = self.report.configuration_hash.as_ref().zip(report.configuration_hash.as_ref());
        let differs =
            configurations.filter(|(old, new)| old != new).map(|_| "the simulator's configuration differs".into());
        let causes = differs.into_iter().chain(growth((&self.report, old), (report, new)));
        compare(CheckKind::Baseline, new, limit, &against, causes.collect())
    }
}

/// The highest bound that passes, and the same in words.
fn limit(before: Cycles, tolerance: Tolerance) -> (Cycles, String) {
    let limit = tolerance.above(before);
    let mut against = format!("its baseline of {}", grouped(before.0));
    if limit > before {
        against += &format!(" and its tolerance of {}", grouped(limit.since(before).0));
    }
    (limit, against)
}
