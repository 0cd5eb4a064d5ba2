//! The part of a search that needs no simulator, on the samples' own buffers.

use crate::support::data;
use std::ops::ControlFlow;
use wcet::campaign::{Place, Segment};
use wcet::pipeline::{Analysis, Request, analyse};
use wcet::search::{Explorer, Input, Rejection, Subject};
use wcet::trace::{HostCall, LaunchRecord, Mark, Memory, Reading, Source, list_sources};

/// A sample's first run, with its one launch and what that finds.
struct Sample {
    analysis: Analysis,
    record: LaunchRecord,
    segments: Vec<Segment>,
}

impl Sample {
    fn new(name: &str, facts: &str) -> Self {
        let run = data(&format!("runs/{name}/run1.wcet"));
        let uploads = zstd::decode_all(&std::fs::read(data(&format!("buffers/{name}.zst"))).unwrap()[..]).unwrap();
        let (mut uploads, mut segments, mut record) = (&uploads[..], Vec::new(), None);
        let read = Source::file(&run).read(Reading::default(), |batch| {
            for placed in &batch.marks {
                match &placed.mark {
                    &Mark::Host(HostCall::Copy { to: Memory::Device(address), bytes, .. }) => {
                        let bytes = uploads.split_off(..bytes.0 as usize).unwrap().into();
                        segments.push(Segment { place: Place::Buffer(address), bytes });
                    }
                    Mark::Host(HostCall::Launch(own)) => record = Some(own.clone()),
                    _ => {}
                }
            }
            Ok(ControlFlow::Continue(()))
        });
        read.unwrap();
        let request = Request {
            runs: list_sources(&[run]).unwrap(),
            facts: Some(("facts".into(), facts.into())),
            ..Request::default()
        };
        Self { analysis: analyse(request).unwrap(), record: record.unwrap(), segments }
    }

    fn subject(&self) -> Subject<'_> {
        let (kernel, bound) = &self.analysis.bounds[0];
        Subject::new(self.analysis.evidence(), (*kernel, bound.as_ref().unwrap()), &self.record, &self.segments)
            .unwrap()
    }

    /// One argument's buffer, with a value for each element.
    fn filled(&self, argument: usize, value: impl Fn(usize) -> i32) -> [Segment; 1] {
        let buffer = self.record.arguments[argument].pointers[0].buffer;
        let bytes = (0..buffer.bytes.0 as usize / 4).flat_map(|index| value(index).to_le_bytes()).collect();
        [Segment { place: Place::Buffer(buffer.address), bytes }]
    }
}

/// The highest estimate of one round, with that input's buffers.
fn explore(subject: &Subject<'_>) -> (u64, Vec<Segment>) {
    let mut explorer = Explorer::new(subject, Vec::new(), 1);
    for _ in 0..2 {
        explorer.propose(|| false).into_iter().for_each(|own| explorer.learn(own.clone(), own.behaviour.estimate));
    }
    let (estimate, slowest) = explorer.slowest().unwrap();
    (estimate.0, subject.segments(&slowest.input))
}

fn words(segment: &Segment) -> Vec<i32> {
    segment.bytes.as_chunks().0.iter().map(|&word| i32::from_le_bytes(word)).collect()
}

#[test]
fn one_round_does_as_well_as_the_crafted_input() {
    let sample = Sample::new("split", "");
    let subject = sample.subject();
    let crafted = subject.evaluate_segments(&sample.filled(0, |index| index as i32 % 2)).unwrap().estimate.0;
    let own = subject.evaluate(&Input::default()).unwrap().estimate.0;
    let (found, segments) = explore(&subject);
    assert!(found >= crafted && crafted > own * 3 / 2, "{own}, {crafted}, {found}");
    assert_eq!(subject.evaluate_segments(&segments).unwrap().estimate.0, found);
}

#[test]
fn an_index_must_stay_inside_its_own_buffer() {
    let sample = Sample::new("retry", "");
    let subject = sample.subject();
    let size = sample.filled(1, |_| 0)[0].bytes.len() as i32 / 4;
    subject.evaluate_segments(&sample.filled(1, |_| size - 1)).unwrap();
    // Another buffer lies right behind it.
    assert!(matches!(subject.evaluate_segments(&sample.filled(1, |_| size)), Err(Rejection::Strays(_))));
    assert!(matches!(subject.evaluate_segments(&sample.filled(1, |_| -1)), Err(Rejection::Strays(_))));
}

#[test]
fn a_loop_that_only_data_ends_is_searched_up_to_its_limit() {
    let sample = Sample::new("retry", "[[loop]]\nfunction = 'retry'\npc = 0xb0\nmax = 7");
    let subject = sample.subject();
    subject.evaluate_segments(&sample.filled(0, |_| 7)).unwrap();
    assert!(matches!(subject.evaluate_segments(&sample.filled(0, |_| 8)), Err(Rejection::Breaks(_))));
    let endless = subject.evaluate_segments(&sample.filled(0, |_| 1 << 22)).unwrap_err();
    assert!(matches!(endless, Rejection::Stop(_)), "{endless}");
    let tries = &sample.filled(0, |_| 0)[0].place;
    let found = explore(&subject).1.into_iter().find(|own| own.place == *tries).unwrap();
    assert_eq!(words(&found).into_iter().max(), Some(7));

    let unlimited = Sample::new("retry", "");
    unlimited.subject().evaluate_segments(&sample.filled(0, |_| 0)).unwrap();
    unlimited.subject().evaluate_segments(&sample.filled(0, |_| 1)).unwrap_err();
}

#[test]
fn a_block_that_is_said_never_to_run_does_not() {
    let sample = Sample::new("rare", "[[never]]\nfunction = 'rare'\npc = 0x90");
    assert!(matches!(sample.subject().evaluate_segments(&sample.filled(0, |_| 255)), Err(Rejection::Breaks(_))));
    let free = Sample::new("rare", "");
    let (input, found) = (&free.filled(0, |_| 0)[0].place, explore(&free.subject()).1);
    assert!(words(found.iter().find(|own| own.place == *input).unwrap()).contains(&255));
}

#[test]
fn a_buffer_that_is_only_computed_with_is_not_changed() {
    assert!(!Sample::new("axpy", "").subject().has_targets());
}
