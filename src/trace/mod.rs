//! Every trace format to one stream of issues, and the stream to a [`Profile`].
//!
//! A [`Source`] is read in chunks, which any number of threads parse into [`Batch`]es. Batches are
//! consumed in file order, so no result depends on where a chunk ends or on the number of threads.

mod bindings;
mod chunks;
mod cursor;
mod discover;
mod error;
mod event;
mod folder;
mod gpu;
mod journal;
mod lines;
mod listing;
mod marks;
mod order;
mod plain;
mod profile;
mod profiler;
mod ranks;
mod scheduler;
mod source;
mod steps;
pub mod stored;
mod tuples;
mod warp;

pub use chunks::{Reading, read_text};
pub use discover::{DumpRows, discover_program, read_program_files};
pub use error::{Problem, TraceError};
pub use event::{Batch, Configuration, Issue, Mark, PlacedMark, Shape};
pub use order::order_program;
pub use profile::{
    EdgeTimes, Extreme, IpointTimes, LaunchTimes, LoopCounts, Origin, Profile, RunSummary, SourceId, Spread, Timings,
    WarpSpan,
};
pub use profiler::Profiler;
pub use ranks::Ranks;
pub use source::{Source, list_sources};

use crate::analysis::Structure;
use itertools::Itertools;
use rayon::prelude::*;
use std::ops::ControlFlow;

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
    let ends = std::iter::successors(Some(1), |end| Some(2 * end))
        .take_while(|&end| end < sources.len())
        .chain([sources.len()]);
    let stages: Vec<_> = [0].into_iter().chain(ends).tuple_windows().map(|(start, end)| start..end).collect();
    let one = |index: usize| {
        profile_source(structure, SourceId::new(index), &sources[index], reading.shared_by(sources.len()))
    };
    let merge = |a: Result<Profile, TraceError>, b: Result<Profile, TraceError>| a?.merged(b?);
    let stage = |stage: std::ops::Range<usize>| stage.into_par_iter().map(one).reduce(|| Ok(Profile::default()), merge);
    let mut profile = Profile::default();
    for more in stages.into_par_iter().map(stage).collect::<Vec<_>>() {
        let more = more?;
        if !profile.runs.is_empty() && !more.runs.is_empty() {
            on_stage(&profile);
        }
        profile = profile.merged(more)?;
    }
    if profile.runs.is_empty() { Err(TraceError::NoTraces) } else { Ok(profile) }
}

/// Reads one source. A stray file in a folder gives an empty profile.
pub fn profile_source(
    structure: &Structure,
    id: SourceId,
    source: &Source,
    reading: Reading,
) -> Result<Profile, TraceError> {
    let mut profiler = Profiler::new(structure, id, source.name());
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
