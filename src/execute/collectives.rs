//! Instructions whose result comes from several lanes.

use super::interpreter::{Interpreter, Site};
use super::state::{Mask, State, lanes};
use super::tally::Certainty;
use super::value::Value;
use crate::cfg::{Modifier, Opcode, Operation};
use itertools::Itertools;

impl Interpreter<'_> {
    pub fn exchange(&mut self, state: &mut State, site: &Site<'_>) {
        let mask = site.active.may;
        let are_lanes_known = site.certainty == Certainty::Exact && mask == site.active.must;
        let results = are_lanes_known.then(|| match site.operation.opcode {
            Opcode::Activemask => Some(vec![[Value::known(mask.into(), 32); 2]; lanes(mask).count()]),
            Opcode::Vote => Some(vec![[self.vote(state, site)?; 2]; lanes(mask).count()]),
            // GPGPU-Sim numbers the lanes of a shuffle wrongly unless all are active.
            _ if mask != Mask::MAX => None,
            _ => lanes(mask).map(|lane| self.shuffle(state, site, lane)).collect(),
        });
        let Some(results) = results.flatten().filter(|_| site.operation.destinations().len() <= 2) else {
            return self.write_unknown(state, site);
        };
        for (lane, own) in lanes(mask).zip(results) {
            site.operation
                .destinations()
                .iter()
                .zip(own)
                .for_each(|(&destination, value)| self.write(state, site, destination, lane, value));
        }
    }

    fn vote(&mut self, state: &State, site: &Site<'_>) -> Option<Value> {
        let (mask, predicate) = (site.active.may, *site.operation.sources().first()?);
        let votes =
            lanes(mask).map(|lane| Some(Mask::from(self.read(state, site, predicate, lane, 1).holds()?) << lane));
        Some(vote(site.operation, votes.sum::<Option<_>>()?, mask))
    }

    /// What one lane receives, and whether its partner was in range.
    fn shuffle(&mut self, state: &State, site: &Site<'_>, lane: usize) -> Option<[Value; 2]> {
        let [value, distance, segment] = site.operation.sources().iter().copied().next_array()?;
        let [distance, segment] = [distance, segment].map(|operand| {
            let value = self.read(state, site, operand, lane, 32);
            value.is_known().then(|| self.domain.pinned(value).base)
        });
        let (partner, _) = partner(site.operation, lane, distance?, segment?);
        let received = if site.active.may >> partner & 1 == 1 {
            self.read(state, site, value, partner, 32)
        } else {
            Value::unknown(32)
        };
        // GPGPU-Sim does not write the second result.
        Some([received, Value::truth(None)])
    }
}

/// The result of a vote among the lanes of `mask`.
pub fn vote(operation: &Operation, ballot: Mask, mask: Mask) -> Value {
    match [Modifier::Ballot, Modifier::Any, Modifier::All].map(|mode| operation.has(mode)) {
        [true, ..] => Value::known(ballot.into(), 32),
        [_, true, _] => Value::truth(Some(ballot != 0)),
        [_, _, true] => Value::truth(Some(ballot == mask)),
        // GPGPU-Sim calls a split vote uniform too.
        _ => Value::truth((ballot == 0 || ballot == mask).then_some(true)),
    }
}

/// The lane from which one receives in a shuffle, and whether that was in range. If not, it is that lane itself.
pub fn partner(operation: &Operation, lane: usize, distance: u64, segment: u64) -> (usize, bool) {
    let [own, distance, clamp, fixed] =
        [lane as u64, distance, segment, segment >> 8].map(|number| (number & 31) as i64);
    let last = (own & fixed) | (clamp & !fixed);
    let (partner, is_in_range) = match [Modifier::Up, Modifier::Down, Modifier::Bfly].map(|mode| operation.has(mode)) {
        [true, ..] => (own - distance, own - distance >= last),
        [_, true, _] => (own + distance, own + distance <= last),
        [_, _, true] => (own ^ distance, own ^ distance <= last),
        _ => ((own & fixed) | (distance & !fixed), (own & fixed) | (distance & !fixed) <= last),
    };
    (if is_in_range { partner as usize } else { lane }, is_in_range)
}
