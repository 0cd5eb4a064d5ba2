//! Joins samples and switch records to the worst occurrence of the slowest segment.

use super::perf::{self, Attributes, Body, Mapping, PerfError, Record};
use super::symbols::Symbols;
use super::{Explanation, HostError, HostReport, HotFunction, Nanos, SegmentReport, States, Thread};
use itertools::Itertools;
use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::fs::File;
use std::io::BufReader;
use std::ops::RangeInclusive;
use std::path::{Path, PathBuf};

/// How many parents are searched for a mapping that a process inherited.
const ANCESTORS: usize = 32;

impl HostReport {
    /// The measured segment with the greatest time, and its index.
    pub fn slowest(&self) -> Option<(usize, &SegmentReport)> {
        self.segments
            .iter()
            .enumerate()
            .filter(|(_, own)| own.is_measured())
            .min_by_key(|(_, own)| Reverse(own.wcet_ns))
    }

    /// Adds what the first of these perf.data files that covers the slowest segment shows of it.
    pub fn explain(&mut self, files: &[PathBuf]) -> Result<(), HostError> {
        let Some((segment, own)) = self.slowest().filter(|_| !files.is_empty()) else { return Ok(()) };
        let (thread, start) = (own.worst.thread, own.worst.start_ns.0);
        for path in files {
            if let Some(explanation) = explain(path, thread, start..=start + own.wcet_ns.0)? {
                self.explanation = Some(Explanation { segment, ..explanation });
                return Ok(());
            }
        }
        Err(HostError::Uncovered(own.worst.run.clone(), thread.tid))
    }
}

/// The state that a switch record puts a thread in.
#[derive(Clone, Copy, PartialEq, Eq)]
enum State {
    Running,
    Preempted,
    Blocked,
}

/// What a file holds about one thread in one span of time.
#[derive(Default)]
struct Findings {
    /// By event, how often each address was sampled. `None` is the kernel.
    hits: BTreeMap<usize, BTreeMap<Option<u64>, u64>>,
    switches: Vec<(u64, State)>,
    /// By process, its mappings and their times.
    mappings: BTreeMap<u32, Vec<(u64, Mapping)>>,
    parents: BTreeMap<u32, u32>,
    knows_process: bool,
    /// The times of the file's first and last record. Those that perf makes up have none.
    span: Option<(u64, u64)>,
    lost: u64,
    throttled: u64,
}

fn explain(path: &Path, thread: Thread, window: RangeInclusive<u64>) -> Result<Option<Explanation>, HostError> {
    let (file, mut found) = (File::open(path).map_err(HostError::io(path))?, Findings::default());
    let refuse = |cause| HostError::Samples(path.into(), cause);
    let events = perf::decode(BufReader::new(file), |record| found.add(record, thread, &window)).map_err(refuse)?;
    if !events.iter().all(Attributes::can_be_joined) {
        return Err(refuse(PerfError::Unsupported("its records lack the thread or the monotonic clock's time")));
    } else if !found.knows_process
        || found.span.is_none_or(|(first, last)| first > *window.start() || last < *window.end())
    {
        return Ok(None);
    }
    // Samples of different events cannot be added up, so the first event that has some speaks.
    let (event, hits) = found.hits.pop_first().unwrap_or_default();
    let (event, samples) = (events.get(event), hits.values().sum());
    let states = events.iter().any(Attributes::has_switches).then(|| states(&mut found.switches, &window)).flatten();
    let running = states.map(|states| states.running_ns.0).filter(|&time| time > 0);
    Ok(Some(Explanation {
        segment: 0,
        states,
        samples,
        period_ns: event.and_then(Attributes::clock_period).map(Nanos),
        achieved_hz: running.map(|time| samples as f64 * 1e9 / time as f64),
        user_only: event.is_some_and(Attributes::excludes_kernel),
        functions: found.functions(thread.pid, hits),
        lost: found.lost,
        throttled: found.throttled,
    }))
}

/// A thread runs while it passes a marker, so its switches between two must go out, in, out, in.
fn states(switches: &mut [(u64, State)], window: &RangeInclusive<u64>) -> Option<States> {
    switches.sort_by_key(|&(time, _)| time);
    let mut states = States { running_ns: Nanos(window.end() - window.start()), ..States::default() };
    for pair in switches.chunks(2) {
        let (part, time) = match *pair {
            [(out, State::Preempted), (back, State::Running)] => (&mut states.preempted_ns, back - out),
            [(out, State::Blocked), (back, State::Running)] => (&mut states.blocked_ns, back - out),
            _ => return None,
        };
        part.0 += time;
        states.running_ns.0 -= time;
    }
    Some(states)
}

impl Findings {
    fn add(&mut self, record: Record, thread: Thread, window: &RangeInclusive<u64>) {
        let time = record.time.unwrap_or(0);
        let is_inside = record.thread == Some(thread) && window.contains(&time);
        self.knows_process |= record.thread.is_some_and(|own| own.pid == thread.pid);
        if time > 0 {
            self.span = Some(self.span.map_or((time, time), |(first, last)| (first.min(time), last.max(time))));
        }
        match record.body {
            Body::Sample(sample) if is_inside => {
                let address = (!sample.is_in_kernel).then_some(sample.ip.unwrap_or(0));
                *self.hits.entry(record.event).or_default().entry(address).or_default() += 1;
            }
            Body::SwitchIn if is_inside => self.switches.push((time, State::Running)),
            Body::SwitchOut { preempted } if is_inside => {
                self.switches.push((time, if preempted { State::Preempted } else { State::Blocked }));
            }
            Body::Mapping(mapping) if time <= *window.end() => {
                self.mappings.entry(mapping.pid).or_default().push((time, mapping));
            }
            Body::Fork { pid, parent } if pid != parent => drop(self.parents.insert(pid, parent)),
            Body::Lost(count) => self.lost = self.lost.saturating_add(count),
            Body::Throttle => self.throttled += 1,
            _ => {}
        }
    }

    /// The latest mapping of an address in a process, or else in the process that it forked from.
    fn mapping(&self, pid: u32, address: u64) -> Option<&Mapping> {
        let family = std::iter::successors(Some(pid), |pid| self.parents.get(pid).copied()).take(ANCESTORS);
        family.filter_map(|pid| self.mappings.get(&pid)).find_map(|all| {
            let holding =
                all.iter().filter(|(_, own)| address.checked_sub(own.start).is_some_and(|at| at < own.length));
            holding.max_by_key(|(time, _)| time).map(|(_, mapping)| mapping)
        })
    }

    fn functions(&self, pid: u32, hits: BTreeMap<Option<u64>, u64>) -> Vec<HotFunction> {
        let (mut files, mut totals) = (BTreeMap::new(), BTreeMap::<_, u64>::new());
        for (address, count) in hits {
            let mapping = address.and_then(|address| self.mapping(pid, address));
            let name = address.zip(mapping).and_then(|(address, mapping)| {
                let symbols = files.entry(&mapping.path).or_insert_with(|| Symbols::read(Path::new(&mapping.path)));
                symbols.as_ref()?.function((address - mapping.start).checked_add(mapping.offset)?)
            });
            let name = name.unwrap_or_else(|| if address.is_none() { "[kernel]" } else { "[unknown]" }.into());
            *totals.entry((name, mapping.map(|mapping| mapping.path.clone()))).or_default() += count;
        }
        let functions = totals.into_iter().map(|((name, file), samples)| HotFunction { name, file, samples });
        functions.sorted_by_key(|function| Reverse(function.samples)).collect()
    }
}
