//! Which runs to make, on how many threads, and when to give up.

use super::attempt::{Bench, Job};
use super::error::{Blame, CampaignError, RunFailure};
use super::folder::{Claim, Folder};
use super::ingredients::Hasher;
use super::launcher::RUN;
use super::layout::Layout;
use super::names::Part;
use super::recipe::{Label, Recipe};
use super::{Campaign, RunNumber, settings};
use itertools::Itertools;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Mutex, MutexGuard, PoisonError};
use tempfile::TempDir;

/// No run is started once this many have failed, if they also outnumber the stored ones.
const HOPELESS: usize = 3;

/// A campaign's progress.
#[derive(Clone, Copy, Debug)]
pub enum Event<'a> {
    /// This many runs are to be made.
    Planned(usize),
    /// A run that failed or was interrupted earlier starts again.
    Repeating(RunNumber),
    /// An attempt failed, and another follows.
    Retrying(RunNumber, &'a RunFailure),
    /// A run failed for good.
    Failed(RunNumber, &'a RunFailure),
    /// A run is in the folder.
    Stored(RunNumber),
}

struct Schedule<'a> {
    campaign: &'a Campaign,
    folder: &'a Folder,
    layout: Layout,
    shared: Vec<PathBuf>,
    stop: &'a AtomicBool,
    tell: &'a (dyn Fn(Event<'_>) + Sync),
    state: Mutex<State<'a>>,
}

struct State<'a> {
    waiting: Box<dyn Iterator<Item = Recipe> + Send + 'a>,
    stored: usize,
    failed: Vec<(RunNumber, Recipe, RunFailure)>,
    /// What ended the campaign, if that was no single run's failure.
    error: Option<CampaignError>,
}

impl Campaign {
    /// Makes the runs, and returns how many it stored. Setting `stop` ends those in progress.
    pub fn record(&self, stop: &AtomicBool, tell: &(dyn Fn(Event<'_>) + Sync)) -> Result<usize, CampaignError> {
        let (layout, shared) = self.layout()?;
        let folder = Folder::open(&self.out, settings::hash(&layout.home))?;
        let counts = self.counts(&folder, &layout.home)?;
        layout.warn_of_exposed_files();
        let planned = counts.iter().map(|(_, count)| count).sum();
        tell(Event::Planned(planned));

        let rounds = 0..counts.iter().map(|(_, count)| *count).max().unwrap_or(0);
        let waiting = rounds.flat_map(|round| counts.iter().filter(move |(_, count)| round < *count));
        let waiting = Box::new(waiting.map(|(recipe, _)| recipe.clone()));
        let state = Mutex::new(State { waiting, stored: 0, failed: Vec::new(), error: None });
        let schedule = Schedule { campaign: self, folder: &folder, layout, shared, stop, tell, state };
        self.in_parallel(planned, || schedule.work());
        schedule.conclude(planned)
    }

    /// What a working folder holds, and the real paths of what is shared.
    pub(super) fn layout(&self) -> Result<(Layout, Vec<PathBuf>), CampaignError> {
        let real = |path: &Path| path.canonicalize().map_err(CampaignError::read(path));
        let shared: Vec<_> = self.shared.iter().map(|path| real(path)).try_collect()?;
        Ok((Layout::new(&real(Path::new("."))?, shared.clone()), shared))
    }

    /// Does `work` once for each job, but no more than `most` times.
    pub(super) fn in_parallel(&self, most: usize, work: impl Fn() + Sync) {
        std::thread::scope(|scope| {
            // If no more threads can be had, those that exist do all the work.
            for _ in 1..self.jobs.get().min(most) {
                drop(std::thread::Builder::new().spawn_scoped(scope, &work));
            }
            work();
        });
    }

    pub(super) fn job(&self, recipe: &Recipe, number: RunNumber, layout: &Layout, shared: &[PathBuf]) -> Job {
        Job {
            number,
            recipe: recipe.clone(),
            home: layout.home.clone().into(),
            shared: shared.iter().map_into().collect(),
            program: self.program.iter().map(|file| (file.name.clone(), file.text.clone())).collect(),
            timeout: self.timeout,
            scheduler_trace: self.scheduler_trace,
            logs: self.keep_logs.then(|| Part::Logs.path(&layout.home.join(&self.out), number).into()),
            trial: None,
        }
    }

    /// Has a job done here or behind the launcher, which leaves [`RUN`] in `folder`.
    pub(super) fn attempt(
        &self,
        bench: &mut Bench<'_>,
        job: &Job,
        folder: &Path,
        stop: &AtomicBool,
    ) -> Result<(), RunFailure> {
        match &self.launcher {
            Some(launcher) => launcher.attempt(job, folder, stop),
            None => bench.attempt(job, &folder.join(RUN)),
        }
    }

    /// The seed, the input and the file of each stored run that this command would make in just the same way now.
    pub fn current(&self) -> Result<Vec<(RunNumber, Option<PathBuf>, PathBuf)>, CampaignError> {
        let home = self.layout()?.0.home;
        let current = self.current_runs(&Folder::open(&self.out, settings::hash(&home))?, &home).into_iter();
        Ok(current
            .map(|(number, label)| (number, label.input.map(PathBuf::from), Part::Stored.path(&self.out, number)))
            .collect())
    }

    /// How many runs each input gets.
    fn counts(&self, folder: &Folder, home: &Path) -> Result<Vec<(Recipe, usize)>, CampaignError> {
        let mut inputs = self.inputs.iter().map(|input| Some(input.into())).collect_vec();
        inputs.resize(inputs.len().max(1), None);
        let (each, extra) = (self.runs / inputs.len(), self.runs % inputs.len());
        let stored = if self.resume { self.current_runs(folder, home) } else { Vec::new() };
        let stored = stored.into_iter().map(|(_, label)| label).counts();
        let mut notes = folder.abandoned()?;
        let count = |(index, input)| {
            let recipe = Recipe { command: self.command.clone(), input };
            let (label, wanted) = (recipe.label(), each + usize::from(index < extra));
            let unfinished =
                notes.extract_if(.., |(number, .., own)| Some(*number) >= self.first_seed && *own == label).count();
            let done = stored.get(&label).copied().unwrap_or(0);
            (recipe, if self.resume { wanted.saturating_sub(done).max(unfinished) } else { wanted })
        };
        let counts = inputs.into_iter().enumerate().map(count).collect();
        for (.., path, _) in notes.iter().filter(|(_, part, ..)| *part == Part::Failed) {
            tracing::warn!(
                "{}: this failed run of another command, input or seed will prevent a bound\n  help: repeat that command with --resume, or delete the file to leave the run out",
                path.display()
            );
        }
        Ok(counts)
    }

    /// The stored runs that this command would make in just the same way now.
    fn current_runs(&self, folder: &Folder, home: &Path) -> Vec<(RunNumber, Label)> {
        let command = Recipe { command: self.command.clone(), input: None }.label().command;
        let (mut hasher, mut current, mut stale) = (Hasher::new(home), Vec::new(), Vec::new());
        for (number, run) in folder.stored() {
            if Some(number) < self.first_seed || run.label.command != command {
                continue;
            }
            let changed = run.ingredients.map(|files| files.into_iter().find(|file| !hasher.is_unchanged(file)));
            match changed {
                Some(None) => current.push((number, run.label)),
                Some(Some(file)) => stale.push(format!("{} has changed since", file.path.display())),
                None => stale.push("stored format 1 does not say whether the files have changed since".into()),
            }
        }
        for (count, cause) in stale.into_iter().sorted().dedup_with_count() {
            tracing::warn!(
                "{cause} {count} of the runs in {} were made; they stay in the result, and do not count towards --runs\n  help: `wcet clean` removes all runs",
                self.out.display()
            );
        }
        current
    }
}

impl<'a> Schedule<'a> {
    fn state(&self) -> MutexGuard<'_, State<'a>> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn work(&self) {
        let mut bench = Bench::new(&self.layout, self.stop);
        while let Some((recipe, claim)) = self.next() {
            let number = claim.number;
            if claim.is_repeat {
                (self.tell)(Event::Repeating(number));
            }
            match self.make(&mut bench, &recipe, &claim) {
                Ok(Ok(())) => {
                    self.state().stored += 1;
                    (self.tell)(Event::Stored(number));
                }
                Ok(Err(failure)) if failure.blame == Blame::Interruption => {}
                Ok(Err(failure)) => {
                    (self.tell)(Event::Failed(number, &failure));
                    // Others must see the failure before its number is free again.
                    self.state().failed.push((number, recipe, failure.clone()));
                    if failure.blame == Blame::SetUp {
                        self.folder.release(claim)
                    } else {
                        self.folder.fail(claim, &failure)
                    }
                }
                Err(error) => {
                    let note = (!matches!(error, CampaignError::Mixed { .. })).then(|| error.to_string());
                    self.state().error.get_or_insert(error);
                    match note {
                        Some(note) => self.folder.fail(claim, &note),
                        None => self.folder.release(claim),
                    }
                }
            }
        }
    }

    /// Claims under the state's lock, so that inputs get their seeds in order.
    fn next(&self) -> Option<(Recipe, Claim)> {
        let mut state = self.state();
        let is_hopeless = state.error.is_some()
            || state.failed.iter().any(|(.., failure)| failure.blame != Blame::Run)
            || (state.failed.len() >= HOPELESS && state.failed.len() > state.stored);
        if is_hopeless || self.stop.load(Ordering::Relaxed) {
            return None;
        }
        let recipe = state.waiting.next()?;
        let claim = self
            .folder
            .claim(&recipe.label(), self.campaign.first_seed)
            .map_err(|error| state.error = Some(error))
            .ok()?;
        Some((recipe, claim))
    }

    /// The inner error is the run's, and the outer one the folder's.
    fn make(
        &self,
        bench: &mut Bench<'_>,
        recipe: &Recipe,
        claim: &Claim,
    ) -> Result<Result<(), RunFailure>, CampaignError> {
        let (job, mut retries) =
            (self.campaign.job(recipe, claim.number, &self.layout, &self.shared), 0..self.campaign.retries);
        loop {
            let attempt =
                |folder: TempDir| self.campaign.attempt(bench, &job, folder.path(), self.stop).map(|()| folder);
            let made = self.folder.attempt(claim).and_then(attempt);
            match made {
                Ok(folder) => return self.folder.publish(claim, &folder.path().join(RUN)).map(Ok),
                Err(failure)
                    if failure.blame == Blame::Run
                        && !self.stop.load(Ordering::Relaxed)
                        && retries.next().is_some() =>
                {
                    (self.tell)(Event::Retrying(claim.number, &failure));
                }
                Err(failure) => return Ok(Err(failure)),
            }
        }
    }

    fn conclude(self, planned: usize) -> Result<usize, CampaignError> {
        let State { stored, failed, error, .. } = self.state.into_inner().unwrap_or_else(PoisonError::into_inner);
        let kept = format!("{stored} of {planned} runs finished and are kept in {}", self.campaign.out.display());
        let mut failed = failed.into_iter().sorted_by_key(|(number, ..)| *number);
        match (error, failed.next()) {
            (Some(error), _) => Err(error),
            (None, Some((number, recipe, failure))) => {
                let others = failed.map(|(number, ..)| number).collect();
                Err(CampaignError::Failed {
                    number,
                    command: recipe.line(number),
                    failure: failure.into(),
                    others,
                    kept,
                })
            }
            (None, None) if self.stop.load(Ordering::Relaxed) => Err(CampaignError::Interrupted(kept)),
            (None, None) => Ok(stored),
        }
    }
}
