//! One trace's batches to a [`Profile`]: launch boundaries, runs, and the checks that nothing is
//! missing and that the program is the one that ran.

use super::gpu::{Gpu, Refusal, Seat};
use super::history::{History, Prepared};
use super::launch::Launch;
use super::listing::Listing;
use super::strides::{BATCH, Crossing};
use super::{Extreme, Made, Profile, Records, RunSummary, Sequence, SourceId, Turn};
use crate::analysis::Structure;
use crate::cfg::{Opcode, Program};
use crate::execute::Executor;
use crate::machine::Options;
use crate::trace::{Batch, Issue, Mark, Problem, Shape, TraceError, excerpt};
use crate::units::{Cycles, Pc, Slot, Sm};
use itertools::Itertools;
use rustc_hash::FxHashMap;
use std::collections::{BTreeMap, HashSet, VecDeque};
use std::hash::BuildHasher;
use std::ops::Range;

/// Builds the profile of one trace.
pub struct Profiler<'s, 'p> {
    structure: &'s Structure,
    source: SourceId,
    name: &'s str,
    gpu: Gpu<'s>,
    crossings: Box<[Crossing; BATCH]>,
    executor: Option<&'s Executor<'p>>,
    history: History,
    surpluses: FxHashMap<Pc, u64>,
    /// The runs that have ended.
    profile: Profile,
    run: Run,
    options: Options,
    /// The fingerprints of the runs before this one.
    earlier_runs: HashSet<u64>,
    /// The lines of earlier batches.
    lines: u64,
    seen_trace: bool,
    scheduled: bool,
    /// A line that is a damaged tuple, unless this turns out to be a scheduler log.
    doubt: Option<TraceError>,
}

/// One run of the application, while it is read.
#[derive(Default)]
struct Run {
    profile: Profile,
    sequence: Vec<Turn<Made>>,
    fingerprint: u64,
    /// Whether the simulator has started and not yet exited.
    simulating: bool,
    /// The PTX files that it has loaded.
    ptx_files: Vec<String>,
    /// The launches asked for and not yet ended.
    pushed: VecDeque<Pushed>,
    pushes: u64,
    /// The kernels named by statistics that have begun.
    names: Option<Vec<String>>,
    latest_uid: u64,
    /// The sum of the `gpu_sim_cycle` values so far.
    elapsed: Cycles,
    /// The issues since the simulator started, as it counts them.
    issues: u64,
    /// How many more it may have counted since it last said.
    surplus: u64,
}

/// A launch that the simulator has been given.
struct Pushed {
    uid: u64,
    kernel: String,
    shape: Shape,
    prepared: Option<Prepared>,
    /// How many of its thread blocks have started.
    blocks: u64,
}

impl<'s, 'p> Profiler<'s, 'p> {
    /// Starts on the trace called `name`.
    pub fn new(structure: &'s Structure, source: SourceId, name: &'s str) -> Self {
        let (profile, run, options) = Default::default();
        Self {
            structure,
            source,
            name,
            gpu: Gpu::new(structure, source),
            crossings: Box::new([Crossing::default(); BATCH]),
            executor: None,
            history: History::default(),
            surpluses: surpluses(&structure.program),
            profile,
            run,
            options,
            earlier_runs: HashSet::new(),
            lines: 0,
            seen_trace: false,
            scheduled: false,
            doubt: None,
        }
    }

    /// Has it discount repeats of the runs with these fingerprints too.
    pub fn after(self, earlier_runs: HashSet<u64>) -> Self {
        Self { earlier_runs, ..self }
    }

    /// Has it keep the launches' arguments, and check their warps against the paths that those allow.
    pub fn checked_by(self, executor: &'s Executor<'p>) -> Self {
        Self { executor: Some(executor), ..self }
    }

    /// Whether anything so far shows that the input is a trace.
    pub fn has_seen_trace(&self) -> bool {
        self.seen_trace
    }

    fn error(&self, line: u32, problem: Problem) -> TraceError {
        let problem = match problem {
            Problem::ForbiddenStep(warp, from, to) if self.scheduled => Problem::LostStep(warp, from, to),
            problem if problem.is_mismatch() => self.explain_mismatch(problem),
            problem => problem,
        };
        TraceError::At { file: self.name.into(), line: (self.lines + u64::from(line) + 1).max(1), problem }
    }

    /// Names the choice of PTX files where that explains why the trace does not fit the program.
    fn explain_mismatch(&self, problem: Problem) -> Problem {
        let program = &self.structure.program;
        let loaded = self.run.ptx_files.iter().unique().cloned().collect_vec();
        if (1..loaded.len()).contains(&program.ptx_modules) {
            Problem::MissingPtx { loaded, given: program.ptx_modules }
        } else if program.is_in_given_order {
            Problem::PtxOrder { program: program.origin.clone(), symptom: problem.symptom() }
        } else {
            problem
        }
    }

    /// Takes in the next batch.
    pub fn consume(&mut self, batch: &Batch) -> Result<(), TraceError> {
        self.scheduled |= batch.scheduled;
        let issues = |range: std::ops::Range<usize>, scheduled| {
            if scheduled == batch.scheduled { &batch.issues[range] } else { &[] }
        };
        let mut done = 0;
        for placed in &batch.marks {
            self.issues(issues(done..placed.after, self.scheduled))?;
            done = placed.after;
            match &placed.mark {
                Mark::Problem(problem @ (Problem::DamagedTuple(_) | Problem::OutOfRange(..))) if !batch.scheduled => {
                    let error = self.error(placed.line, problem.clone());
                    self.doubt.get_or_insert(error);
                }
                mark => self.mark(mark).map_err(|problem| self.first_error(placed.line, problem))?,
            }
        }
        self.issues(issues(done..batch.issues.len(), self.scheduled))?;
        self.lines += u64::from(batch.lines);
        Ok(())
    }

    /// A damaged tuple is the cause of whatever goes wrong after it.
    fn first_error(&mut self, line: u32, problem: Problem) -> TraceError {
        self.doubt
            .take()
            .filter(|_| !self.scheduled && problem != Problem::LongLine)
            .unwrap_or_else(|| self.error(line, problem))
    }

    fn issues(&mut self, issues: &[Issue]) -> Result<(), TraceError> {
        self.seen_trace |= !issues.is_empty();
        for issues in issues.chunks(BATCH) {
            for position in 0..self.gpu.strides.sort_out(issues, self.gpu.listing, &mut self.crossings) {
                let crossing = self.crossings[position];
                let issue = &issues[crossing.index];
                if let Err(refusal) = self.gpu.cross(issue, crossing) {
                    self.retry(issue, refusal).map_err(|problem| self.first_error(issue.line, problem))?;
                }
            }
        }
        if !self.surpluses.is_empty() {
            self.run.surplus += issues.iter().filter_map(|issue| self.surpluses.get(&issue.pc)).sum::<u64>();
        }
        self.run.issues += issues.len() as u64;
        self.profile.issues += issues.len() as u64;
        Ok(())
    }

    #[cold]
    fn retry(&mut self, issue: &Issue, refusal: Refusal) -> Result<(), Problem> {
        match refusal {
            Refusal::Problem(problem) => Err(*problem),
            Refusal::NewLaunch => {
                self.end_launches(None)?;
                self.gpu.start(issue).or_else(|refusal| self.retry(issue, refusal))
            }
        }
    }

    fn mark(&mut self, mark: &Mark) -> Result<(), Problem> {
        self.seen_trace |= matches!(mark, Mark::Started | Mark::NewKernel);
        match mark {
            Mark::Started if self.run.issues > 0 || self.run.pushes > 0 => {
                self.check_ended()?;
                self.end_run();
                self.run = Run { simulating: true, ..Run::default() };
            }
            Mark::Started => self.run.simulating = true,
            Mark::Exited => self.run.simulating = false,
            Mark::Option(name, value) if self.run.simulating && self.run.pushes == 0 => self.options.set(name, value),
            Mark::PtxFile(name) => self.run.ptx_files.push(name.clone()),
            Mark::Resources(name, needs) => {
                let kernel = self.structure.program.functions.position(|function| function.name == *name);
                self.profile.resources.extend(kernel.map(|kernel| (kernel, *needs)));
            }
            Mark::Anchor(pc, text) => self.check_anchor(*pc, text)?,
            Mark::NewKernel if !self.scheduled => {
                self.end_launches(None)?;
                self.gpu.marked = true;
            }
            Mark::Host(call) if self.executor.is_some() => self.history.add(call),
            Mark::Pushed(name, shape) => self.push(name, *shape)?,
            Mark::Block { sm, slots, uid, index } => self.start_block(*sm, slots.clone(), *uid, *index),
            Mark::KernelNames(names) => self.run.names = Some(names.clone()),
            // Numbering that starts again shows that runs were joined into one file.
            &Mark::LaunchUid(uid) => {
                if std::mem::replace(&mut self.run.latest_uid, uid) >= uid && uid == 1 {
                    self.end_run();
                }
            }
            &Mark::LaunchTime(time) => self.end_launches(Some(time)).map_err(|problem| self.explain(problem))?,
            &Mark::IssueCount(count) if self.gpu.listing != Listing::FirstOnly && self.profile.issues > 0 => {
                let surplus = std::mem::take(&mut self.run.surplus);
                if !(self.run.issues..=self.run.issues.saturating_add(surplus)).contains(&count) {
                    return Err(self.explain(Problem::LostIssues(count, self.run.issues)));
                }
                self.run.issues = count;
            }
            Mark::Problem(problem) => return Err(problem.clone()),
            Mark::Option(..) | Mark::NewKernel | Mark::IssueCount(_) | Mark::DumpRow(_) | Mark::Host(_) => {}
        }
        Ok(())
    }

    fn push(&mut self, kernel: &str, shape: Shape) -> Result<(), Problem> {
        let prepared = self.executor.map(|executor| self.history.next_launch(executor, kernel, shape));
        let prepared = prepared.transpose()?.flatten();
        self.run.pushes += 1;
        self.run.pushed.push_back(Pushed { uid: self.run.pushes, kernel: kernel.into(), shape, prepared, blocks: 0 });
        Ok(())
    }

    fn start_block(&mut self, sm: Sm, slots: Range<u16>, uid: Option<u64>, index: Option<u64>) {
        let candidates = self.run.pushed.iter_mut().filter(|pushed| uid.is_none_or(|uid| uid == pushed.uid));
        let block = candidates.exactly_one().ok().and_then(|pushed| {
            pushed.blocks += 1;
            Some((pushed.prepared.as_ref()?.paths.clone()?, index.unwrap_or(pushed.blocks - 1)))
        });
        let warps = slots.len() as u64;
        for (slot, warp) in slots.zip(0..) {
            let paths = block.clone().map(|(paths, index)| (paths, index.saturating_mul(warps).saturating_add(warp)));
            self.gpu.assign(sm, Slot(slot), Seat { uid, paths });
        }
    }

    /// Names the option that explains an incomplete launch, if there is one.
    fn explain(&self, problem: Problem) -> Problem {
        let is_incomplete =
            matches!(problem, Problem::Unfinished(..) | Problem::LostIssues(..) | Problem::LostWarps(..));
        match self.options.traced_core() {
            _ if !is_incomplete => problem,
            Some(core) if self.scheduled && !matches!(problem, Problem::Unfinished(..)) => {
                Problem::OneCore(core.into())
            }
            _ if self.options.stop_early() => Problem::CycleLimit,
            _ => problem,
        }
    }

    /// Checks that the program has the simulator's source line at `pc`. That line may hold several
    /// instructions, or only the end of one.
    fn check_anchor(&self, pc: Pc, line: &str) -> Result<(), Problem> {
        let program = &self.structure.program;
        let instruction = program.instruction_at(pc).ok_or_else(|| Problem::UnknownPc(pc, program.origin.clone()))?;
        let squeezed = |text: &str| text.split_whitespace().collect::<String>();
        let (have, ran) = (squeezed(&program.instructions[instruction].text), squeezed(line));
        let ends_it = ran.split_inclusive(';').next().is_none_or(|end| have.ends_with(end));
        // The simulator cuts a long line short.
        if ends_it || ran.contains(&have) || !ran.contains(';') || line.len() > 900 {
            return Ok(());
        }
        let (ran, have) = (excerpt(line.as_bytes()), program.instructions[instruction].text.to_string());
        Err(Problem::OtherCode { pc, ran, program: program.origin.clone(), have })
    }

    /// Ends the running launches, which took `time` if the trace says so.
    fn end_launches(&mut self, time: Option<Cycles>) -> Result<(), Problem> {
        let launches = self.gpu.end_group()?;
        let names = self.run.names.take().unwrap_or_default();
        let (Some(first), Some(last)) =
            (launches.iter().map(|launch| launch.first).min(), launches.iter().map(|launch| launch.last.value).max())
        else {
            return match self.run.pushed.front() {
                Some(&Pushed { shape, .. }) if self.scheduled && time.is_some() => {
                    Err(Problem::LostWarps(shape.warps(), 0))
                }
                _ => Ok(()),
            };
        };
        let outside = time.map(|time| self.head_and_tail(time, first, last)).transpose()?;
        let overlapped = launches.len() > 1;
        let mut busy = time.unwrap_or(last.since(first));
        for mut launch in launches {
            let kernel = &self.structure.program.functions[launch.kernel].name;
            if !names.is_empty() && !names.contains(kernel) && names.join(" ") != *kernel {
                return Err(Problem::OtherKernel(names.join(" "), kernel.clone()));
            }
            // Statistics give the number of a launch that ran alone, where its thread blocks do not.
            if self.scheduled && names.len() == 1 && self.run.latest_uid > 0 {
                launch.uid.get_or_insert(self.run.latest_uid);
            }
            let (shape, prepared) = self.as_asked_for(&launch)?;
            let own_time = time.filter(|_| !overlapped);
            let taken = own_time.unwrap_or(launch.last.value.since(launch.first));
            let own = &mut launch.timings.launches;
            (own.count, own.timed, own.overlapped, own.total) =
                (1, own_time.is_some().into(), overlapped.into(), taken.wide());
            own.wait = launch.first.since(first);
            (own.head, own.tail) = outside.unzip();
            own.records = Records::of(prepared.as_ref(), taken, self.source);
            own.longest = Some(Extreme { value: taken, origin: launch.last.origin });
            own.spread.observe(taken.0);
            own.first_only = self.gpu.listing == Listing::FirstOnly;
            own.end_unseen = own.first_only && own_time.is_none();
            own.ambiguous =
                time.is_none() && (launch.has_pause || (launch.may_have_pause && self.gpu.listing != Listing::Every));
            let executed = prepared.as_ref().map(|own| own.executed.clone());
            self.run.sequence.push(Turn {
                kernel: launch.kernel,
                stream: prepared.as_ref().map(|own| own.record.stream),
                copies: prepared.map(|own| own.copies).unwrap_or_default(),
                launch: Made { shape, executed, time: taken, busy: std::mem::take(&mut busy) },
            });
            let events = (launch.fingerprint, shape, taken, own.first_only);
            self.run.fingerprint = rustc_hash::FxBuildHasher.hash_one((self.run.fingerprint, events));
            self.gpu.file(launch, shape, &mut self.run.profile);
        }
        Ok(())
    }

    /// Splits what `time` adds to the issues from `first` to `last`. Cycles either run on from the
    /// previous launch or restart; if neither fits, all of it counts as head.
    fn head_and_tail(&mut self, time: Cycles, first: Cycles, last: Cycles) -> Result<(Cycles, Cycles), Problem> {
        let span = last.since(first);
        if span > time {
            return Err(Problem::ShortLaunch(time, span));
        }
        let start =
            [self.run.elapsed, Cycles(0)].into_iter().find(|&start| start <= first && last.since(start) <= time);
        let head = start.map_or(time.since(span), |start| first.since(start));
        self.run.elapsed.0 = self.run.elapsed.0.saturating_add(time.0);
        Ok((head, time.since(span).since(head)))
    }

    /// Checks that warps without a launch number are those of one launch, and that its shape is known.
    fn check_attribution(&self, launch: &Launch) -> Result<(), Problem> {
        if !self.scheduled || launch.uid.is_some() {
            return Ok(());
        }
        let kernel = &self.structure.program.functions[launch.kernel].name;
        let waiting = self.run.pushed.iter().filter(|pushed| pushed.kernel == *kernel).map(|pushed| pushed.shape);
        let shapes = waiting.collect_vec();
        let is_one_launch = shapes.iter().all(|shape| shape.warps() >= launch.warps().warps());
        match shapes.len() <= 1 || (shapes.iter().all_equal() && is_one_launch) {
            true => Ok(()),
            false => Err(Problem::AmbiguousLaunches(kernel.clone())),
        }
    }

    /// The shape and the arguments that the application asked for, where the trace shows them.
    fn as_asked_for(&mut self, launch: &Launch) -> Result<(Shape, Option<Prepared>), Problem> {
        self.check_attribution(launch)?;
        let (kernel, seen, pushed) =
            (&self.structure.program.functions[launch.kernel].name, launch.warps(), &mut self.run.pushed);
        let by_uid = pushed.iter().position(|own| Some(own.uid) == launch.uid && own.kernel == *kernel);
        let found = by_uid.or_else(|| pushed.iter().position(|own| own.kernel == *kernel));
        match found.and_then(|at| pushed.remove(at)) {
            Some(Pushed { shape, .. }) if shape.warps() != seen.warps() => {
                Err(Problem::LostWarps(shape.warps(), seen.warps()))
            }
            Some(Pushed { shape, prepared, .. }) => Ok((shape, prepared)),
            None => Ok((seen, None)),
        }
    }

    /// Checks that a run has come to its proper end.
    fn check_ended(&mut self) -> Result<(), Problem> {
        let announces_exit = self.scheduled || self.options.announce_exit();
        if (announces_exit && self.run.simulating) || (self.scheduled && !self.gpu.is_idle()) {
            return Err(Problem::Crashed);
        }
        let awaits_time = !self.gpu.is_idle() && (self.run.names.is_some() || self.run.elapsed > Cycles(0));
        let awaits_issues = self.gpu.is_idle() && self.gpu.marked && self.run.issues > 0;
        self.end_launches(None)?;
        match awaits_time || awaits_issues || (self.run.issues > 0 && !self.run.pushed.is_empty()) {
            true => Err(Problem::CutOff),
            false => Ok(()),
        }
    }

    fn end_run(&mut self) {
        self.gpu.flush(&mut self.run.profile);
        let mut longest = BTreeMap::new();
        let is_repeat = !self.earlier_runs.insert(self.run.fingerprint);
        for (key, mut timings) in std::mem::take(&mut self.run.profile.shapes) {
            let time: &mut Cycles = longest.entry(key.0).or_default();
            *time = timings.launch_max().max(*time);
            timings.seal();
            if is_repeat {
                timings.discount();
            }
            self.profile.add(key, timings);
        }
        let sequence =
            Sequence { turns: std::mem::take(&mut self.run.sequence), last_copies: self.history.last_copies() };
        let fingerprint = std::mem::take(&mut self.run.fingerprint);
        let summary = RunSummary { name: self.name.into(), fingerprint, longest, sequence };
        self.profile.runs.insert((self.source, self.profile.runs.len()), summary);
        self.run.elapsed = Cycles(0);
    }

    /// Ends the trace.
    pub fn finish(mut self) -> Result<Profile, TraceError> {
        self.lines = self.lines.saturating_sub(1);
        let ended = self.check_ended().and(match self.profile.issues {
            0 if self.run.simulating || self.run.pushes > 0 => Err(Problem::NotTraced),
            0 => Err(Problem::NoIssues),
            _ => Ok(()),
        });
        ended.map_err(|problem| self.first_error(0, problem))?;
        if let Some(error) = self.doubt.take().filter(|_| !self.scheduled) {
            return Err(error);
        }
        self.end_run();
        let configuration = self.options.of_the_gpu().map(|options| (self.name.to_owned(), options));
        Ok(Profile { stalls: self.gpu.stalls(), configuration, unrecorded: self.history.unrecorded, ..self.profile })
    }
}

/// For each vector load, how many more issues than one the simulator can count. If it hits in L1, it
/// counts once for each register.
fn surpluses(program: &Program) -> FxHashMap<Pc, u64> {
    let loads = program.instructions.iter().filter(|own| own.operation.opcode == Opcode::Ld);
    let surpluses = loads.map(|own| (own.pc, own.operation.destinations().len().saturating_sub(1) as u64));
    surpluses.filter(|&(_, surplus)| surplus > 0).collect()
}
