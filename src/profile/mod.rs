//! A trace's events to a small, mergeable [`Profile`].

mod gpu;
mod heap;
mod history;
mod iterations;
mod journal;
mod launch;
mod listing;
mod profiler;
mod ranks;
mod runs;
mod sequence;
mod statistics;
mod steps;
mod strides;
mod tables;
mod timings;
mod warp;

pub use heap::{Allocation, Buffers, Heap, PointerArgument};
pub use history::{ArgumentExtremes, Before, Recorded, Records, uses_several_streams};
pub use profiler::Profiler;
pub use ranks::Ranks;
pub use runs::{Profile, RunSummary};
pub use sequence::{Copies, Direction, Made, Sequence, Turn};
pub use statistics::{Extreme, Origin, SourceId, Spread};
pub use timings::{EdgeTimes, IpointTimes, LaunchTimes, LoopCounts, Timings, WarpSpan};

use crate::analysis::Structure;
use crate::execute::Executor;
use crate::trace::{Reading, Source, TraceError};
use itertools::Itertools;
use rayon::prelude::*;
use std::collections::HashSet;
use std::ops::ControlFlow;

/// How many sources are read ahead of their turn to be merged.
const SOURCES_FOR_EACH_THREAD: usize = 16;

/// Reads all sources into one profile. Of several errors, that of the first source is returned.
pub fn profile(structure: &Structure, sources: &[Source], reading: Reading) -> Result<Profile, TraceError> {
    profile_in_stages(structure, sources, reading, |_| ())
}

/// The same, and shows `on_stage` the profiles of the first 1, 2, 4, … sources on the way.
pub fn profile_in_stages(
    structure: &Structure,
    sources: &[Source],
    reading: Reading,
    mut on_stage: impl FnMut(&Profile),
) -> Result<Profile, TraceError> {
    let (mut profile, mut earlier_runs) = (Profile::default(), HashSet::new());
    let reading = reading.shared_by(sources.len());
    let executor = Executor::new(structure);
    let read = |index: usize, earlier_runs| {
        read_source(&executor, SourceId::new(index), &sources[index], reading, earlier_runs)
    };
    let mut stage_has_ended = false;
    for window in (0..sources.len()).collect_vec().chunks(SOURCES_FOR_EACH_THREAD * rayon::current_num_threads()) {
        // A pipe can be read only once, and so waits until all earlier runs are known.
        let ahead = window.par_iter().map(|&index| sources[index].is_rereadable().then(|| read(index, HashSet::new())));
        for (&index, ahead) in window.iter().zip(ahead.collect::<Vec<_>>()) {
            let is_repeat = |run: &RunSummary| earlier_runs.contains(&run.fingerprint);
            let more = match ahead.transpose()? {
                Some(more) if !more.runs.values().any(is_repeat) => more,
                Some(mut more) if more.runs.values().all(is_repeat) => {
                    more.shapes.values_mut().for_each(Timings::discount);
                    more
                }
                _ => read(index, earlier_runs.clone())?,
            };
            stage_has_ended |= index.is_power_of_two() && !profile.runs.is_empty();
            if !more.runs.is_empty() && std::mem::take(&mut stage_has_ended) {
                on_stage(&profile);
            }
            earlier_runs.extend(more.runs.values().map(|run| run.fingerprint));
            profile = profile.merged(more)?;
        }
    }
    if profile.runs.is_empty() { Err(TraceError::NoTraces) } else { Ok(profile) }
}

/// Reads one source. A stray file in a folder gives an empty profile.
pub fn profile_source(executor: &Executor<'_>, source: &Source, reading: Reading) -> Result<Profile, TraceError> {
    read_source(executor, SourceId::new(0), source, reading, HashSet::new())
}

fn read_source(
    executor: &Executor<'_>,
    id: SourceId,
    source: &Source,
    reading: Reading,
    earlier_runs: HashSet<u64>,
) -> Result<Profile, TraceError> {
    let mut profiler = Profiler::new(executor.structure, id, source.name()).after(earlier_runs).checked_by(executor);
    let read = source.read(reading, |batch| profiler.consume(batch).map(ControlFlow::Continue));
    if source.may_be_stray() && !profiler.has_seen_trace() && read.as_ref().err().is_none_or(TraceError::is_long_line) {
        source.check_is_stray()?;
        tracing::info!("skipping {}: it holds no trace", source.name());
        return Ok(Profile::default());
    }
    read?;
    let profile = profiler.finish()?;
    tracing::debug!("{}: {} issues", source.name(), profile.issues);
    Ok(profile)
}
