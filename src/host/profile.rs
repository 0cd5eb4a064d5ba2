//! Recordings to the times and counts of the segments between markers.
//!
//! Each thread is one walk, from its first marker to its last. Ties go to the lowest run, and then
//! to the earliest occurrence.

use super::format::{MarkerKind, Reading, Record, Source};
use super::recording::{self, Stop};
use super::timeline::{Elapsed, Timeline};
use super::{HostError, Nanos, Thread};
use crate::profile::{EdgeTimes, Extreme, SourceId, Spread};
use crate::units::id;
use index_vec::IndexVec;
use itertools::Itertools;
use rustc_hash::FxHashMap;
use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;
use std::path::Path;
use std::sync::Arc;

/// The most segments, and the most markers. Real graphs have dozens.
const SEGMENTS: usize = 20_000;

id! {
    /// A marker, in the order in which the recordings first show them.
    MarkerId
}

/// A node of the graph.
#[derive(Clone, Debug)]
pub struct Marker {
    pub kind: MarkerKind,
    pub name: String,
}

/// From one marker to the next.
pub type Segment = (MarkerId, MarkerId);
type Counters = Arc<[(String, Source)]>;

/// One passage through a segment.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Occurrence {
    pub run: SourceId,
    pub start: Nanos,
    pub thread: Thread,
}

#[derive(Clone, Debug)]
pub struct SegmentTimes {
    pub times: EdgeTimes<Nanos, Occurrence>,
    /// Each run's greatest time.
    pub slowest: Spread,
    /// Each run's count, over all its threads.
    pub most: Spread,
    /// The counters and both readings of the slowest occurrence.
    pub worst: (Counters, Reading, Reading),
}

impl SegmentTimes {
    fn merge(&mut self, other: Self) {
        self.times.merge(&other.times);
        self.slowest.merge(&other.slowest);
        self.most.merge(&other.most);
        if self.times.wcet == other.times.wcet {
            self.worst = other.worst;
        }
    }
}

/// The [`Elapsed`] times of some runs.
#[derive(Clone, Debug, Default)]
pub struct ElapsedTimes {
    /// The greatest time from end to end.
    pub longest: Nanos,
    /// Each run's overlap, and the least of them.
    pub overlap: Spread,
    pub least_overlap: Option<Nanos>,
}

impl ElapsedTimes {
    fn add(&mut self, run: Elapsed) {
        self.longest = self.longest.max(run.end_to_end);
        self.overlap.merge(&Spread::of([run.overlap.0]));
        self.least_overlap = Some(self.least_overlap.map_or(run.overlap, |least| least.min(run.overlap)));
    }
}

/// The measurements of some runs of one application.
#[derive(Clone, Debug, Default)]
pub struct HostProfile {
    pub(super) runs: IndexVec<SourceId, String>,
    hashes: BTreeSet<u64>,
    pub(super) markers: IndexVec<MarkerId, Marker>,
    /// For each kind of marker, the IDs by name.
    ids: FxHashMap<MarkerKind, FxHashMap<Vec<u8>, MarkerId>>,
    pub(super) segments: BTreeMap<Segment, SegmentTimes>,
    /// Where threads started, and where they ended.
    pub(super) firsts: BTreeSet<MarkerId>,
    pub(super) lasts: BTreeSet<MarkerId>,
    /// Each counter with each source that some thread had for it.
    pub(super) counters: Vec<(String, Source)>,
    /// Each run's number of threads with markers.
    pub(super) threads: Spread,
    /// Each run's [gaps](Timeline::gaps).
    pub(super) gaps: Spread,
    /// The runs' times, and the same when kernel regions are left out.
    pub(super) with_regions: ElapsedTimes,
    pub(super) without_regions: ElapsedTimes,
    /// The greatest of the threads' figures for one marker.
    pub(super) overhead: Nanos,
    /// The most time that one thread spent writing out its buffer.
    pub(super) writing: Nanos,
}

/// A thread's progress through a recording.
#[derive(Default)]
struct Walk {
    counters: Counters,
    /// The time of its first marker, and of its latest.
    extent: Option<Range<u64>>,
    /// Its latest marker, and the reading at which the next segment starts.
    at: Option<(MarkerId, Reading)>,
    /// The kernel region that it is in, and since when.
    region: Option<(MarkerId, u64)>,
    counts: FxHashMap<Segment, u64>,
    writing: u64,
    is_complete: bool,
}

/// What a run adds to the spreads, and so what a copy of it must not add again. Whatever else it
/// puts in the profile is a maximum or a set, which a copy leaves as it is.
#[derive(Default)]
struct Measured {
    threads: u64,
    segments: BTreeMap<Segment, SegmentTimes>,
    timeline: Timeline,
}

/// One recording, while it is read.
struct Run<'a> {
    profile: &'a mut HostProfile,
    id: SourceId,
    name: &'a str,
    walks: BTreeMap<Thread, Walk>,
    measured: Measured,
    /// The start, end, kernel and thread of each region.
    regions: Vec<(u64, u64, MarkerId, u32)>,
}

impl HostProfile {
    /// Adds one recording under a name for messages. A second copy of one adds nothing.
    pub fn with(mut self, path: &Path, name: &str) -> Result<Self, HostError> {
        let id = self.runs.push(name.into());
        let measured = Measured::default();
        let mut run = Run { profile: &mut self, id, name, walks: BTreeMap::new(), measured, regions: Vec::new() };
        let hash = recording::read(path, name, |thread, record| run.add(thread, record))?;
        let measured = run.finish()?;
        if self.hashes.insert(hash) {
            self.merge(measured);
        } else {
            tracing::warn!("{name} is a copy of an earlier recording, and is not counted again");
            self.runs.pop();
        }
        if self.segments.len() > SEGMENTS { Err(HostError::TooMany(name.into(), SEGMENTS)) } else { Ok(self) }
    }

    fn merge(&mut self, run: Measured) {
        self.threads.merge(&Spread::of([run.threads]));
        self.gaps.merge(&Spread::of([run.timeline.gaps().0]));
        self.with_regions.add(run.timeline.with_regions());
        self.without_regions.add(run.timeline.without_regions());
        for (segment, mut own) in run.segments {
            own.slowest = Spread::of([own.times.wcet.value.0]);
            own.most = Spread::of([own.times.count]);
            merge_into(&mut self.segments, segment, own);
        }
    }

    fn id(&mut self, kind: MarkerKind, name: &[u8]) -> MarkerId {
        let ids = self.ids.entry(kind).or_default();
        ids.get(name).copied().unwrap_or_else(|| {
            let id = self.markers.push(Marker { kind, name: String::from_utf8_lossy(name).into() });
            ids.insert(name.into(), id);
            id
        })
    }
}

fn merge_into(segments: &mut BTreeMap<Segment, SegmentTimes>, segment: Segment, times: SegmentTimes) {
    match segments.get_mut(&segment) {
        Some(own) => own.merge(times),
        None => drop(segments.insert(segment, times)),
    }
}

impl Run<'_> {
    fn add(&mut self, thread: Thread, record: Record<'_>) -> Result<(), Stop> {
        if let Record::Begin { overhead, counters } = record {
            return self.begin(thread, Nanos(overhead), counters).map_err(Stop::Other);
        }
        let walk = self.walks.get_mut(&thread).ok_or(Stop::Damaged("a thread's first record is missing"))?;
        let since = |earlier: &Reading, later: &Reading| {
            later.time.checked_sub(earlier.time).ok_or(Stop::Damaged("a thread's clock runs backwards"))
        };
        walk.is_complete = record == Record::End;
        match (record, &mut walk.at) {
            (Record::Resume(reading), Some((_, start))) => {
                walk.writing += since(start, &reading)?;
                *start = reading;
            }
            (Record::Marker(kind, name, end), at) => {
                let to = self.profile.id(kind, name);
                walk.extent.get_or_insert(end.time..end.time).end = end.time;
                if let Some((from, start)) = at.replace((to, end)) {
                    let (value, count) = (Nanos(since(&start, &end)?), walk.counts.entry((from, to)).or_default());
                    let origin = Occurrence { run: self.id, start: Nanos(start.time), thread };
                    *count += 1;
                    let is_in_region = walk.region.is_some() || self.profile.markers[from].kind.end().is_some();
                    self.measured.timeline.add_segment(start.time..end.time, is_in_region);
                    let times = EdgeTimes {
                        bcet: Extreme { value: Reverse(value), origin },
                        wcet: Extreme { value, origin },
                        wcec: Extreme { value: *count, origin },
                        total: value.0.into(),
                        count: 1,
                    };
                    let (slowest, most, worst) =
                        (Spread::default(), Spread::default(), (walk.counters.clone(), start, end));
                    merge_into(&mut self.measured.segments, (from, to), SegmentTimes { times, slowest, most, worst });
                } else {
                    self.profile.firsts.insert(to);
                }
                if self.measured.segments.len().max(self.profile.markers.len()) > SEGMENTS {
                    return Err(Stop::Other(HostError::TooMany(self.name.into(), SEGMENTS)));
                } else if matches!(kind, MarkerKind::KernelBegin | MarkerKind::KernelEnd) {
                    self.pass_kernel_marker(thread, to, end.time).map_err(Stop::Other)?;
                }
            }
            _ => {}
        }
        Ok(())
    }

    fn begin(&mut self, thread: Thread, overhead: Nanos, counters: Vec<(String, Source)>) -> Result<(), HostError> {
        self.measured.threads += 1;
        self.profile.overhead = self.profile.overhead.max(overhead);
        for counter in &counters {
            if !self.profile.counters.contains(counter) {
                self.profile.counters.push(counter.clone());
            }
        }
        // The kernel reuses the numbers of threads that have ended.
        let earlier = self.walks.insert(thread, Walk { counters: counters.into(), ..Walk::default() });
        earlier.map_or(Ok(()), |walk| self.end(thread, &walk))
    }

    fn pass_kernel_marker(&mut self, thread: Thread, id: MarkerId, time: u64) -> Result<(), HostError> {
        let (markers, region) = (&self.profile.markers, &mut self.walks.entry(thread).or_default().region);
        let Marker { kind, name } = &markers[id];
        let cause = match (kind, region.take()) {
            (MarkerKind::KernelBegin, None) => {
                *region = Some((id, time));
                return Ok(());
            }
            (MarkerKind::KernelEnd, Some((open, start))) if markers[open].name == *name => {
                self.regions.push((start, time, open, thread.tid));
                return Ok(());
            }
            (MarkerKind::KernelBegin, Some((open, _))) => {
                format!("kernel regions overlap: {name:?} begins inside {:?}", markers[open].name)
            }
            (_, Some((open, _))) => format!("the region of {:?} is ended as {name:?}", markers[open].name),
            (_, None) => format!("the region of {name:?} ends, and thread {} has not begun it", thread.tid),
        };
        Err(HostError::Regions(self.name.into(), cause))
    }

    fn end(&mut self, thread: Thread, walk: &Walk) -> Result<(), HostError> {
        let profile = &mut *self.profile;
        if !walk.is_complete {
            return Err(HostError::CutOff(self.name.into(), thread.tid));
        } else if let Some((open, _)) = walk.region {
            let cause = format!("the region of {:?} never ends in thread {}", profile.markers[open].name, thread.tid);
            return Err(HostError::Regions(self.name.into(), cause));
        }
        profile.lasts.extend(walk.at.map(|(last, _)| last));
        if let Some(extent) = &walk.extent {
            self.measured.timeline.add_walk(extent.clone());
        }
        profile.writing = profile.writing.max(Nanos(walk.writing));
        Ok(())
    }

    fn finish(mut self) -> Result<Measured, HostError> {
        std::mem::take(&mut self.walks).iter().try_for_each(|(&thread, walk)| self.end(thread, walk))?;
        if self.measured.segments.is_empty() {
            return Err(HostError::Empty(self.name.into()));
        }
        self.regions.sort_unstable();
        if let Some((first, second)) = self.regions.iter().tuple_windows().find(|(first, second)| second.0 < first.1) {
            let [first, second] =
                [first, second].map(|&(.., id, tid)| format!("{:?} in thread {tid}", self.profile.markers[id].name));
            let cause = format!("kernel regions overlap: {second} begins inside {first}");
            return Err(HostError::Regions(self.name.into(), cause));
        }
        Ok(self.measured)
    }
}
