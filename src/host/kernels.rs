//! The kernels' bounds, from a report of `wcet analyse --json`.

use super::{HostError, KernelTime, Nanos};
use crate::bound::Method;
use crate::pipeline::LaunchText;
use crate::report::earlier::{EarlierKernel, EarlierReport};
use crate::report::{LaunchTime, Status, read_text};
use crate::trace::Shape;
use crate::units::{Cycles, Hertz};
use itertools::Itertools;
use std::path::{Path, PathBuf};

const MAKE_A_REPORT: &str = "--kernels takes the output of `wcet analyse --json` for the same application";

/// What replaces the time inside kernel regions.
#[derive(Debug)]
pub struct KernelBounds {
    path: PathBuf,
    report: EarlierReport,
    clock: Hertz,
}

/// The parts of a marker's name. One that `wcet` puts at a launch is like `_Z4axpyiPi<<<4x1x1, 128x1x1>>>`.
pub(super) fn kernel_and_shape(marker: &str) -> (&str, Option<Shape>) {
    match (marker.rsplit_once("<<<"), format!("{marker}()").parse()) {
        (Some((kernel, _)), Ok(LaunchText { grid: Some(grid), block: Some(block), .. })) => {
            (kernel, Some(Shape::Grid { grid, block }))
        }
        _ => (marker, None),
    }
}

impl KernelBounds {
    /// Reads a report. `clock` takes the place of the report's.
    pub fn read(path: &Path, clock: Option<Hertz>) -> Result<Self, HostError> {
        let refuse = |cause: String, help| HostError::Kernels(path.into(), cause, help);
        let text = read_text(path).map_err(HostError::io(path))?;
        let report = EarlierReport::parse(&text).map_err(|error| refuse(error.to_string(), MAKE_A_REPORT))?;
        let is_below =
            |kernel: &&EarlierKernel| kernel.launch.bound.is_some_and(|own| Some(own) < kernel.launch.observed_max);
        if let Some(kernel) = report.kernels.iter().find(is_below) {
            return Err(refuse(format!("the bound of {} is below its observed time", kernel.name), MAKE_A_REPORT));
        } else if let Some(check) = report.checks.iter().find(|check| check.refutes_a_bound()) {
            let help = "add the validation runs to those analysed, correct any flow fact that they break, and make the report again";
            return Err(refuse(format!("its validation failed: {}", check.message), help));
        }
        let clock = clock.or(report.clock_hz).filter(|clock| clock.0 > 0);
        let clock = clock.ok_or_else(|| refuse("gives no clock".into(), "add the GPU's, as in --clock 1.2GHz"))?;
        Ok(Self { path: path.into(), report, clock })
    }

    /// Refuses a report that leaves out unfinished runs or unplanned launches. The slowest run is the likeliest to be
    /// among them, so no deadline may rest on it.
    pub fn require_completeness(&self) -> Result<(), HostError> {
        if let Some(doubt) = self.report.plan.as_ref().and_then(|plan| plan.doubt.as_ref()) {
            let cause = format!("no deadline can rest on it, since its plan may be incomplete: {doubt}");
            return Err(
                self.refusal(cause, "give `wcet analyse` the launches with --launch, and make the report again")
            );
        }
        if self.report.pending_runs.is_empty() {
            return Ok(());
        }
        let names = self.report.pending_runs.join(", ");
        let cause = format!("no deadline can rest on it, since it leaves out runs that have not finished: {names}");
        Err(self.refusal(cause, "wait for them, or repeat `wcet analyse` with --resume, and make the report again"))
    }

    pub(super) fn refusal(&self, cause: String, help: &'static str) -> HostError {
        HostError::Kernels(self.path.clone(), cause, help)
    }

    /// The time of the kernel that a region names.
    pub(super) fn time(&self, region: &str) -> Result<KernelTime, HostError> {
        let (name, shape) = kernel_and_shape(region);
        let is_named = |kernel: &&EarlierKernel| kernel.name == name || kernel.plain_name() == name;
        let kernel = match self.report.kernels.iter().filter(is_named).collect_vec()[..] {
            [kernel] if kernel.was_launched() => kernel,
            [_] => return Err(self.refusal(format!("no run launched {name:?}"), "analyse runs that launch it")),
            [] => {
                let all = self.report.kernels.iter().map(EarlierKernel::plain_name).join(", ");
                let cause = format!("a region names {name:?}, which is none of the kernels: {all}");
                return Err(self.refusal(cause, "give wcet_kernel_begin a kernel's plain or mangled name"));
            }
            ref several => {
                let cause = format!("{name:?} may be any of {}", several.iter().map(|own| &own.name).join(", "));
                return Err(self.refusal(cause, "give wcet_kernel_begin the mangled name"));
            }
        };
        if let Some(shape) = shape.filter(|&shape| !kernel.covers(shape)) {
            let cause = format!("the application launches {}{shape}, which it does not cover", kernel.plain_name());
            return Err(self.refusal(cause, "make it from runs of the same command, or with --plan and that command"));
        }
        let cycles = kernel.launch.bound.filter(|_| kernel.status == Some(Status::Bounded));
        let nanos = |cycles: Cycles| (cycles.wide() * u128::from(Nanos::CLOCK.0)).div_ceil(self.clock.0.into());
        let bound_ns = cycles.map(|cycles| nanos(cycles).try_into().map(Nanos)).transpose();
        let bound_ns = bound_ns.map_err(|_| HostError::Overflow)?;
        Ok(KernelTime { name: kernel.name.clone(), cycles, clock_hz: self.clock, bound_ns })
    }

    /// What a bound rests on that uses the kernels with these mangled names.
    pub(super) fn assumptions(&self, used: &[&str]) -> Vec<String> {
        let launched = self.report.kernels.iter().filter(|kernel| kernel.was_launched());
        let (with, without): (Vec<_>, Vec<_>) = launched.partition(|kernel| used.contains(&kernel.name.as_str()));
        let names = without.iter().map(|kernel| kernel.plain_name()).join(", ");
        let all = [
            (true, format!("Each kernel region holds one launch, perhaps the wait for it, and nothing else. All of its time is replaced by the kernel's bound at {} MHz, under the assumptions in {}.", self.clock.0 as f64 / 1e6, self.path.display())),
            (true, "The launches have arguments that the kernels' bounds cover.".into()),
            (true, "Copies are not modelled, and neither is the driver's work for a launch. A copy outside a region counts as measured, which under a simulator says nothing of a real bus; one inside counts nothing.".into()),
            (!without.is_empty(), format!("No region names {names}, so its launches count as measured and not at their bound.")),
            (!self.report.pending_runs.is_empty(), format!("The kernels' bounds leave out runs that have not finished, and none of these is slower: {}.", self.report.pending_runs.join(", "))),
            (self.report.method == Some(Method::Classic), "The kernels' bounds are classic ones, which cover only what their runs showed.".into()),
            (with.iter().any(|kernel| kernel.launch_time != Some(LaunchTime::GpuSimCycle)), "Some kernel's bound runs from first issue to last, and leaves out launch latency.".into()),
        ];
        all.into_iter().filter_map(|(applies, text)| applies.then_some(text)).collect()
    }
}
