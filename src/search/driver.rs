//! Which launches are searched, and the simulations for each.

use super::explorer::{Candidate, Explorer};
use super::journal::Journal;
use super::subject::{Subject, variables_of};
use super::witness::{Launch, Part, Witness};
use super::{SearchError, story};
use crate::bound::KernelBound;
use crate::campaign::{Action, Campaign, Finding, RunFailure, RunNumber, Segment, Trial, Trials};
use crate::cfg::{FunctionId, Kind};
use crate::pipeline::Analysis;
use crate::report::Identity;
use crate::trace::{HostCall, LaunchRecord, Mark, Reading, Source};
use crate::units::Cycles;
use itertools::Itertools;
use std::cmp::Reverse;
use std::hash::{Hash, Hasher};
use std::ops::ControlFlow;
use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, PoisonError};
use xxhash_rust::xxh3::Xxh3;

/// A kernel gets at least this many simulations, or none: one to capture, and a first round.
const FEWEST_SIMULATIONS: usize = 10;

/// What a search is doing.
#[derive(Clone, Copy, Debug)]
pub enum Progress<'a> {
    /// A kernel is left out, for this reason.
    Skipped(&'a str, &'a str),
    /// A simulation is done, or counted from an earlier search.
    Simulated,
    /// The slowest input of a kernel now takes this long.
    Slowest(&'a str, Cycles),
    /// The simulation of a changed input failed.
    Failed(&'a RunFailure),
    /// A kernel's search is over, after so many replays and simulations.
    Finished(&'a str, u64, usize),
}

/// One launch in one run of the application.
#[derive(Clone, Debug)]
pub struct Station {
    seed: RunNumber,
    input: Option<PathBuf>,
    earlier_launches: usize,
    /// The launch.
    pub record: LaunchRecord,
    time: Cycles,
}

impl Station {
    /// A trial there.
    pub fn trial(&self, action: Action) -> Trial {
        Trial { seed: self.seed, input: self.input.clone(), launch: self.earlier_launches, action }
    }

    fn failed(&self, verb: &'static str) -> impl Fn(RunFailure) -> SearchError {
        move |failure| SearchError::Trial { launch: self.earlier_launches + 1, verb, failure }
    }
}

/// A search of the kernels of one application.
pub struct Search<'a> {
    /// The application, and how it is run.
    pub campaign: &'a Campaign,
    /// The analysis of its folder of runs.
    pub analysis: &'a Analysis,
    /// How many simulations to make. If the campaign resumes, those of an earlier search count.
    pub simulations: usize,
    /// What picks the inputs.
    pub seed: u64,
    /// Setting it ends the search.
    pub stop: &'a AtomicBool,
    /// What is told of its progress.
    pub tell: &'a (dyn Fn(Progress<'_>) + Sync),
}

impl<'a> Search<'a> {
    /// Searches the kernels with the highest bounds, and leaves a witness for each in the folder of runs.
    pub fn run(&self) -> Result<(), SearchError> {
        let (journal, trials) = (Journal::open(&self.campaign.out)?, Trials::new(self.campaign, self.stop)?);
        let stations = self.stations()?;
        let (mut left, count) = (self.simulations, stations.len());
        for (index, (kernel, bound, station)) in stations.into_iter().enumerate() {
            let name = self.analysis.structure.program.functions[kernel].plain_name();
            // What one kernel leaves unused goes to the next.
            let share = left.div_ceil(count - index).max(FEWEST_SIMULATIONS).min(left);
            if share < 2 {
                (self.tell)(Progress::Skipped(&name, "no simulations are left for it"));
                continue;
            }
            let segments = self.capture(&trials, kernel, &station)?;
            left -= 1;
            match Subject::new(self.analysis.evidence(), (kernel, bound), &station.record, &segments) {
                Ok(subject) if subject.has_targets() => {
                    let hunt = Hunt {
                        search: self,
                        trials: &trials,
                        journal: &journal,
                        subject: &subject,
                        station: &station,
                        name,
                    };
                    left -= hunt.run(bound, share - 1)?;
                }
                Ok(_) => (self.tell)(Progress::Skipped(&name, "no buffer that it reads can change its time")),
                Err(cause) => {
                    (self.tell)(Progress::Skipped(&name, &format!("its own data cannot be replayed: {cause}")))
                }
            }
        }
        Ok(())
    }

    /// For each kernel in which data has a say, its slowest launch of the shape with the highest bound. The
    /// highest comes first, and one without a bound before all.
    pub fn stations(&self) -> Result<Vec<(FunctionId, &'a KernelBound, Station)>, SearchError> {
        let runs =
            self.campaign.current()?.into_iter().map(|(seed, input, file)| launches(seed, input, &Source::file(&file)));
        let all: Vec<Station> = runs.flatten_ok().try_collect()?;
        let mut stations = Vec::new();
        for (kernel, bound) in
            self.analysis.bounds.iter().filter_map(|(kernel, bound)| Some((*kernel, bound.as_ref()?)))
        {
            let function = &self.analysis.structure.program.functions[kernel];
            let is_regular = |own: &crate::profile::Recorded| own.executed.is_regular;
            let of_shape = |own: &Station| {
                bound.shapes.iter().find(|shape| shape.shape == own.record.shape()).map(|shape| shape.launch)
            };
            let own = all.iter().filter(|own| own.record.kernel == function.name);
            match own.min_by_key(|own| (Reverse((of_shape(own), own.time)), own.earlier_launches)) {
                None => (self.tell)(Progress::Skipped(&function.plain_name(), "no run of this command launches it")),
                Some(_) if bound.pooled.launches.records.launches.values().all(is_regular) => {
                    (self.tell)(Progress::Skipped(&function.plain_name(), "data changes no path or address in it"));
                }
                Some(station) => stations.push((kernel, bound, station.clone())),
            }
        }
        stations
            .sort_by_key(|(_, bound, _)| Reverse(bound.worst.as_ref().map_or(Cycles(u64::MAX), |worst| worst.launch)));
        Ok(stations)
    }

    /// The memory that a launch finds.
    pub fn capture(
        &self,
        trials: &Trials<'_>,
        kernel: FunctionId,
        station: &Station,
    ) -> Result<Vec<Segment>, SearchError> {
        let action = Action::Capture { variables: variables_of(&self.analysis.structure, kernel) };
        let finding = trials.run_one(&station.trial(action)).ok_or_else(|| self.interrupted())?;
        (self.tell)(Progress::Simulated);
        match finding.map_err(station.failed("captured"))? {
            Finding::Captured(segments) => Ok(segments),
            Finding::Timed(..) => Err(SearchError::NotRepeated(station.earlier_launches + 1)),
        }
    }

    fn interrupted(&self) -> SearchError {
        SearchError::Interrupted(self.campaign.out.display().to_string())
    }
}

/// The launches of one stored run. One that overlapped with another has no time of its own.
fn launches(seed: RunNumber, input: Option<PathBuf>, run: &Source) -> Result<Vec<Station>, SearchError> {
    let (mut stations, mut pushed, mut reason) = (Vec::<Station>::new(), 0, None);
    run.read(Reading::default(), |batch| {
        for placed in &batch.marks {
            match &placed.mark {
                Mark::Host(HostCall::Launch(record)) => {
                    let (input, record) = (input.clone(), record.clone());
                    stations.push(Station { seed, input, earlier_launches: stations.len(), record, time: Cycles(0) });
                }
                Mark::Host(HostCall::Unrecorded(why)) => reason = Some(why.clone()),
                Mark::Pushed(..) => pushed += 1,
                &Mark::LaunchTime(time) => {
                    stations.iter_mut().take(pushed).next_back().into_iter().for_each(|own| own.time = time)
                }
                _ => {}
            }
        }
        Ok(ControlFlow::Continue(()))
    })?;
    reason.map_or(Ok(stations), |reason| Err(SearchError::Unrecorded { run: run.name().into(), reason }))
}

/// The search of one launch.
struct Hunt<'a> {
    search: &'a Search<'a>,
    trials: &'a Trials<'a>,
    journal: &'a Journal,
    subject: &'a Subject<'a>,
    station: &'a Station,
    name: String,
}

impl Hunt<'_> {
    /// Returns how many of the simulations it used.
    fn run(&self, bound: &KernelBound, simulations: usize) -> Result<usize, SearchError> {
        let (search, program) = (self.search, &self.search.analysis.structure.program);
        let is_stopped = || search.stop.load(Ordering::Relaxed);
        let worst_path = bound.worst.iter().flat_map(|worst| &worst.blocks);
        let worst_path = worst_path.map(|cost| (program.blocks[cost.block].instructions.start, cost.cycles.0 as f64));
        let mut explorer = Explorer::new(self.subject, worst_path.collect(), search.seed);
        let (mut left, mut stored) = (simulations, None::<Witness>);
        while left > 0 {
            let round = explorer.propose(is_stopped);
            if round.is_empty() || is_stopped() {
                break;
            }
            for (candidate, time) in self.simulate(round, &mut left)? {
                explorer.learn(candidate, time);
            }
            let slower = explorer.slowest().filter(|&(time, _)| stored.as_ref().is_none_or(|own| time > own.cycles));
            if let Some((time, candidate)) = slower {
                stored.replace(self.store(candidate, time)?).iter().try_for_each(Witness::remove)?;
                (search.tell)(Progress::Slowest(&self.name, time));
            }
        }
        (search.tell)(Progress::Finished(&self.name, explorer.replays, simulations - left));
        if is_stopped() { Err(search.interrupted()) } else { Ok(simulations - left) }
    }

    /// The times of a round's inputs, in its order, as far as the simulations that are `left` go.
    fn simulate(
        &self,
        round: Vec<Arc<Candidate>>,
        left: &mut usize,
    ) -> Result<Vec<(Arc<Candidate>, Cycles)>, SearchError> {
        let (mut times, mut new) = (Vec::new(), Vec::new());
        for candidate in &round {
            let key = self.key(candidate);
            let earlier = self.journal.earlier(key);
            if earlier.is_none() || self.search.campaign.resume {
                let Some(fewer) = left.checked_sub(1) else { break };
                *left = fewer;
                earlier.iter().for_each(|_| (self.search.tell)(Progress::Simulated));
            }
            new.extend(earlier.is_none().then_some((times.len(), key)));
            times.push(Ok(earlier));
        }
        let times = Mutex::new(times);
        let trial =
            |number: usize| self.station.trial(Action::Time(self.subject.segments(&round[new[number].0].input)));
        self.trials.run(new.len(), &trial, &|number, finding| {
            let (index, key) = new[number];
            let time = self.conclude(&round[index], key, finding);
            times.lock().unwrap_or_else(PoisonError::into_inner)[index] = time;
            (self.search.tell)(Progress::Simulated);
        });
        let times = times.into_inner().unwrap_or_else(PoisonError::into_inner);
        round
            .into_iter()
            .zip(times)
            .filter_map(|(candidate, time)| time.map(|time| Some((candidate, time?))).transpose())
            .collect()
    }

    /// A changed input can crash the simulator, as by a division by zero. That is no end of the search.
    fn conclude(
        &self,
        candidate: &Candidate,
        key: u128,
        finding: Result<Finding, RunFailure>,
    ) -> Result<Option<Cycles>, SearchError> {
        match finding {
            Ok(Finding::Timed(record, time))
                if record.kernel == self.station.record.kernel && self.subject.is(&record) =>
            {
                self.journal.add(key, time).map(|()| Some(time))
            }
            Ok(_) => Err(SearchError::NotRepeated(self.station.earlier_launches + 1)),
            Err(failure) if candidate.input.0.is_empty() => Err(self.station.failed("timed")(failure)),
            Err(failure) => {
                (self.search.tell)(Progress::Failed(&failure));
                Ok(None)
            }
        }
    }

    /// A hash of all that decides a trial's time.
    fn key(&self, candidate: &Candidate) -> u128 {
        let (Station { seed, input, earlier_launches, .. }, report) = (self.station, &self.search.analysis.report);
        let mut hasher = Xxh3::new();
        (&report.program_hash, &report.configuration_hash, &self.search.campaign.command).hash(&mut hasher);
        (seed.0, input, earlier_launches, self.subject.segments(&candidate.input)).hash(&mut hasher);
        hasher.write_u64(candidate.behaviour.signature);
        hasher.digest128()
    }

    fn store(&self, candidate: &Candidate, time: Cycles) -> Result<Witness, SearchError> {
        let (subject, Station { seed, input, earlier_launches, record, .. }) = (self.subject, self.station);
        let launch = Launch {
            seed: seed.0,
            input: input.clone(),
            earlier_launches: *earlier_launches,
            grid: record.grid,
            block: record.block,
            shared_bytes: record.shared.0,
            arguments: record.arguments.iter().map(|own| own.bytes.clone()).collect(),
        };
        let part = |segment: Segment| {
            let (index, area) = subject.areas.iter().find_position(|area| area.place == segment.place)?;
            let element = subject.targets.iter().find(|target| target.area == index).map(|target| target.element);
            let dtype =
                element.map(|own| format!("<{}{}", if own.kind == Kind::Float { 'f' } else { 'i' }, own.bytes()));
            Some(Part {
                segment,
                name: area.name(),
                argument: area.pointer.filter(|own| own.offset.0 == 0).map(|own| own.index),
                dtype,
            })
        };
        let parts = subject.segments(&candidate.input).into_iter().filter_map(part).collect_vec();
        let description = [story::tell(subject, candidate), story::limits(subject)].concat();
        let found = (time, description, candidate.behaviour.conduct.clone());
        let identity = Identity::new(self.search.analysis.evidence());
        Witness::new(&record.kernel, &identity, launch, found).store(&self.search.campaign.out, &self.name, &parts)
    }
}

/// Times a witness again with a campaign's command, and checks that it takes what it took.
pub fn replay_witness(campaign: &Campaign, witness: &Witness, stop: &AtomicBool) -> Result<(), SearchError> {
    let Launch { seed, ref input, earlier_launches, .. } = witness.launch;
    let station = Station {
        seed: RunNumber(seed),
        input: input.clone(),
        earlier_launches,
        record: witness.record(),
        time: witness.cycles,
    };
    let folder = witness.folder.display().to_string();
    let finding = Trials::new(campaign, stop)?.run_one(&station.trial(Action::Time(witness.segments()?)));
    match finding.ok_or(SearchError::Interrupted(folder.clone()))?.map_err(station.failed("timed"))? {
        Finding::Timed(record, time) if record.kernel == witness.kernel && time == witness.cycles => Ok(()),
        Finding::Timed(record, time) if record.kernel == witness.kernel => {
            Err(SearchError::OtherTime { folder, then: witness.cycles.0, now: time.0 })
        }
        _ => Err(SearchError::NotRepeated(earlier_launches + 1)),
    }
}
