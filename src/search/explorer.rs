//! Which inputs are kept, and which of them the simulator is given. No I/O.
//!
//! A replay is far cheaper than a simulation, so each round replays many mutants and proposes a few. As in
//! PerfFuzz (Lemieux et al., ISSTA 2018), an input is kept if it raises any one count above all earlier
//! inputs, even if it is not slower as a whole. The rounds depend on the seed and on the simulated times alone.

use super::edits::Input;
use super::mutation::Mutator;
use super::stopwatch::Behaviour;
use super::subject::Subject;
use crate::cfg::InstructionId;
use crate::units::Cycles;
use itertools::Itertools;
use rand::prelude::*;
use rand_chacha::ChaCha8Rng;
use rayon::prelude::*;
use rustc_hash::FxHashSet;
use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::sync::Arc;

/// A round proposes this many inputs, and one more than the round before.
const FIRST_ROUND: usize = 8;
/// The mutants that are replayed side by side.
const GENERATION: usize = 64;
/// A round has at most so many generations, and ends sooner after this much work, in issues.
const GENERATIONS: usize = 128;
const WORK: u64 = 1 << 20;
/// Writing so many elements takes about as long as replaying one issue.
const ELEMENTS_FOR_AN_ISSUE: u64 = 128;
/// How many of the slowest inputs are parents.
const ELITE: usize = 8;

/// An input that keeps to its buffers, facts and limits, and ends.
#[derive(Debug)]
pub struct Candidate {
    /// The input.
    pub input: Input,
    /// What it does.
    pub behaviour: Behaviour,
}

/// A count that an input can raise.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Feature {
    /// One of the estimate's terms.
    Term(usize),
    /// One of an instruction's counts.
    Usage(InstructionId, usize),
}

/// The search of one launch.
pub struct Explorer<'a> {
    subject: &'a Subject<'a>,
    /// The blocks of the bound's worst path, by their first instruction, with their shares of it.
    worst_path: Vec<(InstructionId, f64)>,
    random: ChaCha8Rng,
    rounds: usize,
    /// For each count, the highest so far, and the input with the highest estimate that has it.
    champions: BTreeMap<Feature, (u64, Arc<Candidate>)>,
    /// The inputs with the highest estimates, and those with the highest simulated times.
    estimated: Vec<Arc<Candidate>>,
    simulated: Vec<(Cycles, Arc<Candidate>)>,
    /// The signatures of all that were proposed.
    proposed: FxHashSet<u64>,
    /// How many inputs have been replayed.
    pub replays: u64,
}

impl<'a> Explorer<'a> {
    /// It starts from the application's own data. `worst_path` is what it aims at.
    pub fn new(subject: &'a Subject<'a>, worst_path: Vec<(InstructionId, f64)>, seed: u64) -> Self {
        let mut explorer = Self {
            subject,
            worst_path,
            random: ChaCha8Rng::seed_from_u64(seed),
            rounds: 0,
            champions: BTreeMap::new(),
            estimated: Vec::new(),
            simulated: Vec::new(),
            proposed: FxHashSet::default(),
            replays: 0,
        };
        explorer.keep(Arc::new(Candidate { input: Input::default(), behaviour: subject.own.clone() }));
        explorer
    }

    /// The next inputs to simulate, the most promising first. The first round is the application's own data
    /// alone, and none follows once nothing new is found. It gives up early if `is_stopped`.
    pub fn propose(&mut self, is_stopped: impl Fn() -> bool) -> Vec<Arc<Candidate>> {
        self.rounds += 1;
        if self.rounds == 1 {
            self.proposed.insert(self.subject.own.signature);
            return self.estimated.clone();
        }
        let (mut work, mut near_the_slowest) = (0, Vec::new());
        for _ in 0..GENERATIONS {
            if work > WORK || is_stopped() {
                break;
            }
            work += self.breed(&mut near_the_slowest);
        }
        self.choose(near_the_slowest).into_par_iter().map(|candidate| simplified(self.subject, candidate)).collect()
    }

    /// Takes in a proposed input's time.
    pub fn learn(&mut self, candidate: Arc<Candidate>, time: Cycles) {
        let place = self.simulated.partition_point(|(own, _)| *own >= time);
        self.simulated.insert(place, (time, candidate));
        self.simulated.truncate(ELITE);
    }

    /// The slowest input so far. Of equals it is the first.
    pub fn slowest(&self) -> Option<(Cycles, &Candidate)> {
        self.simulated.first().map(|(time, candidate)| (*time, &**candidate))
    }

    /// Replays one generation, and returns the work that this took. The estimate cannot see all that the
    /// simulator does, so mutants of the slowest inputs are noted if theirs is not much lower.
    fn breed(&mut self, near_the_slowest: &mut Vec<Arc<Candidate>>) -> u64 {
        let mutants = (0..GENERATION).map(|_| self.mutant()).collect_vec();
        let subject = self.subject;
        let replayed: Vec<_> = mutants.par_iter().map(|(input, _)| subject.measure(input)).collect();
        self.replays += GENERATION as u64;
        let mut work = 0;
        for ((input, slow_parent), (issues, outcome)) in mutants.into_iter().zip(replayed) {
            work += issues + input.size() / ELEMENTS_FOR_AN_ISSUE;
            let Ok(behaviour) = outcome else { continue };
            let is_near = slow_parent.is_some_and(|parent| behaviour.estimate.0 >= parent.0 - parent.0 / 16);
            let candidate = Arc::new(Candidate { input, behaviour });
            near_the_slowest.extend(is_near.then(|| candidate.clone()));
            self.keep(candidate);
        }
        work
    }

    /// A new input and, if it comes from a simulated one, that one's estimate.
    fn mutant(&mut self) -> (Input, Option<Cycles>) {
        let (kind, other) = (self.random.random_range(0..8), self.champion());
        // The slower, the likelier.
        let rank = self.random.random_range(0..ELITE).min(self.random.random_range(0..ELITE));
        let (parent, is_simulated) = match (kind, self.simulated.get(rank / 2), self.estimated.get(rank)) {
            (0..3, Some((_, parent)), _) => (parent.clone(), true),
            (3..6, _, Some(parent)) => (parent.clone(), false),
            _ => (self.champion(), false),
        };
        let is_crossed = self.random.random_ratio(1, 8);
        let mut mutator = Mutator { subject: self.subject, random: &mut self.random };
        let input = if is_crossed { mutator.cross(&parent.input, &other.input) } else { mutator.mutate(&parent.input) };
        (input, is_simulated.then_some(parent.behaviour.estimate))
    }

    /// The input that has some count highest: half of the time, one of a block on the worst path.
    fn champion(&mut self) -> Arc<Candidate> {
        let aimed =
            self.worst_path.choose_weighted(&mut self.random, |(_, share)| *share).ok().map(|&(first, _)| first);
        let on_path =
            aimed.filter(|_| self.random.random()).and_then(|first| self.champions.get(&Feature::Usage(first, 0)));
        let any = self.champions.values().nth(self.random.random_range(0..self.champions.len()));
        on_path.or(any).map_or_else(|| self.estimated[0].clone(), |(_, candidate)| candidate.clone())
    }

    fn keep(&mut self, candidate: Arc<Candidate>) {
        let (behaviour, program) = (&candidate.behaviour, &self.subject.structure.program);
        // Of two alike, that with fewer edits is easier to explain.
        let rank = |own: &Candidate| (own.behaviour.estimate, Reverse(own.input.0.len()));
        let terms = behaviour.terms.into_iter().enumerate().map(|(term, time)| (Feature::Term(term), time));
        let counts = behaviour.usage.iter().flat_map(|(&id, own)| {
            let is_first = program.blocks[program.block_of(id)].instructions.start == id;
            let counts = [own.executions * u64::from(is_first), own.transactions, own.l1_misses, own.l2_misses];
            counts.into_iter().enumerate().map(move |(kind, count)| (Feature::Usage(id, kind), count))
        });
        for (feature, count) in terms.chain(counts).filter(|&(_, count)| count > 0) {
            let best = self.champions.entry(feature).or_insert_with(|| (count, candidate.clone()));
            if (count, rank(&candidate)) > (best.0, rank(&best.1)) {
                *best = (count, candidate.clone());
            }
        }
        self.estimated.push(candidate);
        self.estimated.sort_by_key(|own| Reverse(rank(own)));
        self.estimated.dedup_by_key(|own| own.behaviour.estimate);
        self.estimated.truncate(ELITE);
    }

    /// Takes in turn from the highest estimates, the neighbours of the slowest, and the champions.
    fn choose(&mut self, mut near_the_slowest: Vec<Arc<Candidate>>) -> Vec<Arc<Candidate>> {
        near_the_slowest.shuffle(&mut self.random);
        let champions = self.champions.values().map(|(_, own)| own.clone());
        let champions = champions.sorted_by_key(|own| Reverse(own.behaviour.estimate)).collect_vec();
        let mut sources = [self.estimated.clone(), near_the_slowest, champions].map(Vec::into_iter);
        let (wanted, mut chosen) = (FIRST_ROUND + self.rounds - 2, Vec::new());
        for source in [0, 1, 2, 1].into_iter().cycle().take(4 * wanted) {
            if chosen.len() < wanted {
                chosen.extend(sources[source].find(|own| self.proposed.insert(own.behaviour.signature)));
            }
        }
        chosen
    }
}

/// An input without the edits that change nothing of what it does.
fn simplified(subject: &Subject<'_>, mut candidate: Arc<Candidate>) -> Arc<Candidate> {
    for at in (0..candidate.input.0.len()).rev() {
        let mut input = candidate.input.clone();
        input.0.remove(at);
        if let Some(behaviour) =
            subject.evaluate(&input).ok().filter(|own| own.signature == candidate.behaviour.signature)
        {
            candidate = Arc::new(Candidate { input, behaviour });
        }
    }
    candidate
}
