//! `wcet search` against random mutation, with the same number of simulations.

use crate::measure::row;
use rand::prelude::*;
use rand_chacha::ChaCha8Rng;
use std::error::Error;
use std::num::NonZeroUsize;
use std::path::Path;
use std::process::Command;
use std::sync::Mutex;
use std::sync::atomic::AtomicBool;
use std::time::Instant;
use wcet::campaign::{Action, Campaign, Finding, Segment, Trials};
use wcet::pipeline::{Request, analyse};
use wcet::search::{Input, Search, Subject};
use wcet::trace::list_sources;

const SIMULATIONS: usize = 100;
/// Mutants of the slowest input so far that are simulated together.
const ROUND: usize = 7;

/// One row for an application with one kernel, which has its `gpgpusim.config` beside it.
pub fn compare(application: &Path, scratch: &Path, seed: u64) -> Result<(), Box<dyn Error>> {
    let name = application.file_name().ok_or("no application")?;
    let out = tempfile::tempdir_in(scratch)?;
    std::env::set_current_dir(application.parent().ok_or("no folder")?)?;
    let (command, start) = (Path::new(".").join(name), Instant::now());
    let mut wcet = Command::new(env!("CARGO_BIN_EXE_wcet"));
    wcet.args(["search", "--json", "--runs", &SIMULATIONS.to_string(), "--seed", &seed.to_string(), "--out"]);
    let report: serde_json::Value =
        serde_json::from_slice(&wcet.arg(out.path()).arg("--").arg(&command).output()?.stdout)?;
    let (found, seconds) =
        (report["kernels"][0]["launch"]["witness"].as_u64().ok_or("no witness")?, start.elapsed().as_secs());

    let campaign = Campaign {
        jobs: std::thread::available_parallelism().unwrap_or(NonZeroUsize::MIN),
        ..Campaign::new(vec![command.into()], out.path().into())
    };
    let random = mutate_at_random(&campaign, seed)?;
    let result = format!("{found} cycles in {seconds} s, against {random}");
    row(&format!("Searching `{}`", name.display()), "above random mutation", found > random, &result);
    Ok(())
}

/// Inputs that leave their buffers cost it no simulation either.
fn mutate_at_random(campaign: &Campaign, seed: u64) -> Result<u64, Box<dyn Error>> {
    let analysis = analyse(Request { runs: list_sources(std::slice::from_ref(&campaign.out))?, ..Request::default() })?;
    let stop = AtomicBool::new(false);
    let search = Search { campaign, analysis: &analysis, simulations: 0, seed, stop: &stop, tell: &|_| () };
    let (trials, (kernel, bound, station)) =
        (Trials::new(campaign, &stop)?, search.stations()?.pop().ok_or("no kernel")?);
    let subject = Subject::new(
        analysis.evidence(),
        (kernel, bound),
        &station.record,
        &search.capture(&trials, kernel, &station)?,
    )?;
    let (mut random, mut slowest) =
        (ChaCha8Rng::seed_from_u64(seed), (bound.pooled.launch_max().0, subject.segments(&Input::default())));
    for _ in 0..(SIMULATIONS - 2) / ROUND {
        let mutants = std::iter::repeat_with(|| mutant(&slowest.1, &mut random));
        let round: Vec<_> = mutants.filter(|own| subject.evaluate_segments(own).is_ok()).take(ROUND).collect();
        let times = Mutex::new([0; ROUND]);
        trials.run(ROUND, &|number| station.trial(Action::Time(round[number].clone())), &|number, finding| {
            if let (Ok(Finding::Timed(_, time)), Ok(mut times)) = (finding, times.lock()) {
                times[number] = time.0;
            }
        });
        slowest = times
            .into_inner()?
            .into_iter()
            .zip(round)
            .fold(slowest, |best, new| if new.0 > best.0 { new } else { best });
    }
    Ok(slowest.0)
}

/// Overwrites from one word to all of one buffer, with numbers of a random width.
fn mutant(parent: &[Segment], random: &mut ChaCha8Rng) -> Vec<Segment> {
    let mut segments = parent.to_vec();
    let words = segments[random.random_range(0..parent.len())].bytes.as_chunks_mut::<4>().0;
    let spare_bits = random.random_range(0..32);
    for _ in 0..words.len() >> random.random_range(0..=words.len().max(1).ilog2()) {
        words[random.random_range(0..words.len())] = (random.random::<u32>() >> spare_bits).to_le_bytes();
    }
    segments
}
