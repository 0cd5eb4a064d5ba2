//! Many iterations of a loop at once.
//!
//! The states at the start of two iterations in a row suggest a step for each value. One trial
//! iteration then runs on `H(n) = now + n × step`, with a new counter `n`. If it ends within
//! `H(n + 1)`, then by induction `H(n)` covers the start of iteration `n` for every `n` that the
//! trial's constraints allow, and each of those iterations does what the trial did.

use super::Stop;
use super::domain::{Counter, Domain};
use super::interpreter::Interpreter;
use super::state::{Group, Mask, State};
use super::tally::Tally;
use super::value::{Value, signed};

/// How often a guess is widened before it is given up.
const GUESSES: usize = 3;
/// The most iterations of one leap. Counts stay far from overflowing.
const LONGEST_LEAP: u64 = 1 << 48;

/// What to do about a value that data has a say in, and that takes no constant step.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Irregular {
    /// Do not leap. Its limits may yet end the loop, or matter after it.
    Keep,
    /// Take it as unknown.
    Forget,
}

/// Some iterations that were done at once.
pub struct Leap<T> {
    /// The counter of the iterations, which is closed.
    pub counter: Counter,
    /// Its greatest value, or `None` if the iterations can go on for ever.
    pub last: Option<u64>,
    /// What the trial returned besides its state.
    pub rest: T,
}

/// When to try a leap. A trial that gains little costs an iteration, so tries get rarer.
#[derive(Clone, Default)]
pub struct Watch {
    /// How many iterations and leaps the loop has had.
    pub rounds: u64,
    next_try: u64,
    before: Option<Group>,
}

impl Watch {
    /// Counts a round that starts with these lanes. If a leap is due, returns the state at the start
    /// of the round before.
    pub fn round(&mut self, mask: Mask, state: &State) -> Option<State> {
        self.rounds += 1;
        let before = self.before.take().filter(|before| before.mask == mask);
        if before.is_none() && self.rounds >= self.next_try {
            self.before = Some(Group { mask, state: state.clone() });
        }
        before.map(|before| before.state)
    }

    /// Notes how far a try got.
    pub fn tried<T>(&mut self, leap: Option<&Leap<T>>) {
        let has_paid = leap.is_some_and(|leap| leap.last.is_none_or(|last| last >= 2));
        self.next_try = if has_paid { self.rounds } else { self.rounds + self.rounds / 2 };
    }
}

impl Interpreter<'_> {
    /// Tries to move `now` on by as many iterations as are like the next one. `iterate` runs one
    /// iteration, and returns `None` unless the same lanes come back to the header.
    pub fn leap<T>(
        &mut self,
        before: &State,
        now: &mut State,
        mask: Mask,
        irregular: Irregular,
        mut iterate: impl FnMut(&mut Self, State) -> Result<Option<(State, T)>, Stop>,
    ) -> Result<Option<Leap<T>>, Stop> {
        self.spend(4 * now.weight())?;
        let (constraints, outer) = (self.domain.constraints.clone(), std::mem::take(&mut self.tally));
        let counter = self.domain.open();
        let mut guess = guess(&mut self.domain, counter, before, now, mask, irregular);
        let mut proven = None;
        for _ in 0..GUESSES {
            let Some(start) = guess.take() else { break };
            self.tally = Tally::default();
            let Some((end, rest)) = iterate(self, start.clone())? else { break };
            match check(&mut self.domain, counter, &start, &end, mask) {
                Verdict::Holds => proven = Some((start, rest)),
                Verdict::Wider(wider) => guess = Some(wider).filter(|_| irregular == Irregular::Forget),
                Verdict::Fails => {}
            }
        }
        let iteration = std::mem::replace(&mut self.tally, outer);
        let last = self.domain.close(None).map(|last| last.min(LONGEST_LEAP));
        let Some((start, rest)) = proven else {
            self.domain.constraints = constraints;
            return Ok(None);
        };
        let times = last.map_or(0, |last| last + 1);
        self.tally.repeat(iteration, times);
        *now = start;
        now.change_moving(mask, |value| self.domain.over(value, counter, times, times));
        Ok(Some(Leap { counter, last, rest }))
    }
}

/// `H(n)`, unless some value that must be kept takes no step.
fn guess(
    domain: &mut Domain,
    counter: Counter,
    before: &State,
    now: &State,
    mask: Mask,
    irregular: Irregular,
) -> Option<State> {
    let (mut guess, mut has_forgotten) = (now.clone(), false);
    guess.combine(before, mask, |_, now, before| {
        let is_alike =
            now.bits == before.bits && now.span == before.span && (now.is_known() || now.slopes == before.slopes);
        if now.is_anything() || now.bits == 1 {
            // A predicate is nearly always worked out afresh in each iteration.
            now
        } else if is_alike {
            domain.advancing(now, counter, signed(now.base.wrapping_sub(before.base), now.bits))
        } else if now.is_known() {
            now
        } else {
            has_forgotten = true;
            Value::unknown(now.bits)
        }
    });
    Some(guess).filter(|_| !has_forgotten || irregular == Irregular::Forget)
}

enum Verdict {
    Holds,
    /// It fails only in values that data has a say in, which this guess has forgotten.
    Wider(State),
    Fails,
}

/// Whether an iteration from `start`, which is `H(n)`, has ended within `H(n + 1)`.
fn check(domain: &mut Domain, counter: Counter, start: &State, end: &State, mask: Mask) -> Verdict {
    let mut expected = start.clone();
    expected.change_moving(mask, |value| {
        let base = value.base.wrapping_add_signed(domain.slope(value, counter));
        Value { extension: value.extension, ..Value::new(base, value.span.into(), value.slopes, value.bits) }
    });
    let (mut fails, mut is_wider) = (false, false);
    expected.combine(end, mask, |_, expected, end| {
        let is_same_step = expected.is_known() && domain.slope(expected, counter) == domain.slope(end, counter);
        if expected.contains(end) {
            return expected;
        }
        if is_same_step && expected.contains(Value { slopes: expected.slopes, ..end }) {
            // The step differs from one outer iteration or thread block to the next.
            domain.pin_apart(expected, end);
            return expected;
        }
        *(if expected.is_known() && end.is_known() { &mut fails } else { &mut is_wider }) = true;
        Value::unknown(expected.bits.max(end.bits))
    });
    if fails {
        return Verdict::Fails;
    }
    if !is_wider {
        return Verdict::Holds;
    }
    let mut wider = start.clone();
    wider.combine(&expected, mask, |_, start, expected| if expected.is_anything() { expected } else { start });
    Verdict::Wider(wider)
}
