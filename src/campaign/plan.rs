//! A plan: one run in which no kernel is launched and nothing is copied, to learn what would be.

use super::attempt::{Bench, lost_process};
use super::calls::Recorder;
use super::error::{Blame, CampaignError, RunFailure};
use super::process::{Ending, Process};
use super::recipe::Recipe;
use super::{Campaign, RunNumber};
use crate::cfg::ProgramFile;
use crate::machine::Options;
use crate::profile::Copies;
use crate::trace::{HostCall, Mark, Reading, read_text};
use std::ops::ControlFlow;
use std::path::{Path, PathBuf};
use std::sync::atomic::AtomicBool;

/// What an application would ask of the GPU.
#[derive(Clone, Debug)]
pub struct LaunchPlan {
    /// Its command, as it would be typed.
    pub command: String,
    /// Its calls.
    pub calls: Vec<HostCall>,
    /// Its PTX.
    pub program: Vec<ProgramFile>,
    /// The simulator's options.
    pub options: Options,
    /// How it ended, if it failed after reading back results that no kernel had made.
    pub failure: Option<String>,
}

impl Campaign {
    /// Makes a plan of its command, with its first seed. Setting `stop` ends that.
    pub fn plan(&self, stop: &AtomicBool) -> Result<LaunchPlan, CampaignError> {
        let (layout, shared) = self.layout()?;
        let (recipe, seed) =
            (Recipe { command: self.command.clone(), input: None }, self.first_seed.unwrap_or(RunNumber(1)));
        let job = super::attempt::Job { scheduler_trace: false, ..self.job(&recipe, seed, &layout, &shared) };
        Bench::new(&layout, stop).plan(&job).map_err(|failure| CampaignError::Plan(Box::new(failure)))
    }
}

/// Follows a plan's process to its end. `read_ptx` reads the files that the simulator names.
pub(super) fn conclude(
    command: String,
    mut process: Process<'_>,
    recorder: Recorder,
    read_ptx: impl FnOnce(&[PathBuf]) -> Result<Vec<ProgramFile>, RunFailure>,
) -> Result<LaunchPlan, RunFailure> {
    let (mut options, mut ptx_names) = (Options::default(), Vec::new());
    let read = read_text(&mut process, "standard output", Reading::ON_ONE_THREAD, |batch| {
        for placed in &batch.marks {
            match &placed.mark {
                // The application's own output starts after the simulator has loaded its PTX.
                Mark::Option(name, value) if ptx_names.is_empty() => options.set(name, value),
                Mark::PtxFile(name) => ptx_names.extend(Path::new(name).file_name().map(PathBuf::from)),
                _ => {}
            }
        }
        Ok(ControlFlow::Continue(()))
    });
    let ending = process.finish().map_err(lost_process)?;
    let failure = |cause: String, help: &str| RunFailure {
        output: process.last_lines(),
        ..RunFailure::new(Blame::Run, cause, help)
    };
    if matches!(ending, Ending::Interrupted) {
        return Err(RunFailure::interrupted());
    }
    let help = "the command must run on the simulator as it does for --runs; --launch needs no command";
    let calls = recorder.calls().map_err(|gap| failure(format!("it {ending}, and {gap}"), help))?;
    let mut copies = Copies::default();
    calls.iter().for_each(|call| copies.note(call));
    let has_failed = !matches!(ending, Ending::Exited(status) if status.success());
    if has_failed && !(copies.read_back() && matches!(ending, Ending::Exited(_))) {
        return Err(failure(format!("it {ending}"), help));
    }
    read.map_err(|error| RunFailure::of(Blame::Run, error))?;
    if !calls.iter().any(|call| matches!(call, HostCall::Launch(_))) {
        return Err(failure("it launched no kernel".into(), help));
    }
    let failure = has_failed.then(|| ending.to_string());
    Ok(LaunchPlan { command, calls, program: read_ptx(&ptx_names)?, options, failure })
}
