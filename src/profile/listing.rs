//! Traces of every instruction and traces of each block's first, told apart as they are read.

use super::steps::Steps;
use super::warp::Warp;
use crate::analysis::{IpointId, Structure};
use crate::trace::Issue;

/// Whether a trace lists every instruction or only each block's first.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Listing {
    Unknown,
    Every,
    FirstOnly,
}

impl Listing {
    /// Whether a trace of this listing can show a warp leaving its ipoint from where it is. If so,
    /// learns from that which listing it is.
    #[inline]
    pub fn leave(&mut self, structure: &Structure, warp: &Warp) -> bool {
        let owned = structure.ipg.ipoints[warp.ipoint].instructions;
        let shown = match (warp.at == owned.start, warp.at == owned.last()) {
            (true, true) => return true,
            (true, false) => Self::FirstOnly,
            (false, true) => Self::Every,
            (false, false) => return false,
        };
        if *self == Self::Unknown {
            *self = shown;
        }
        *self == shown
    }
}

/// The ipoint inside a block that follows `from`, which a trace of first instructions does not
/// list, and the calls in progress there.
pub fn unlisted_next<'c>(
    structure: &Structure,
    from: IpointId,
    calls: &'c [IpointId],
) -> Option<(IpointId, &'c [IpointId])> {
    let returned = || calls.split_last().and_then(|(&call, outer)| Some((structure.ipg.next_in_block(call)?, outer)));
    let next = structure.ipg.next_in_block(from).map(|next| (next, calls)).or_else(returned)?;
    structure.step(from, calls, next.0).map(|_| next)
}

/// Moves a warp through unlisted ipoints to the issue, if that is possible. The whole time goes to
/// the first step.
pub fn skip_unlisted(structure: &Structure, steps: &mut Steps, warp: &mut Warp, issue: &Issue) -> bool {
    let (mut at, mut calls, mut path) = (warp.ipoint, &warp.calls[..], Vec::new());
    while let Some((next, inner)) = unlisted_next(structure, at, calls) {
        path.extend(steps.find(structure, at, calls, structure.pc(next)));
        (at, calls) = (next, inner);
        if let Some(last) = steps.find(structure, at, calls, issue.pc) {
            path.push(last);
            path.into_iter().enumerate().for_each(|(index, step)| warp.take(steps, step, issue.cycle, index == 0));
            return true;
        }
    }
    false
}

/// Whether the warp may have issued its last instruction, as far as the trace would show.
pub fn can_end(structure: &Structure, mut listing: Listing, warp: &Warp) -> bool {
    let unlisted = |&(at, calls): &(IpointId, &'_ [IpointId])| unlisted_next(structure, at, &warp.calls[..calls.len()]);
    let possible = listing.leave(structure, warp);
    let ahead = std::iter::successors(Some((warp.ipoint, &warp.calls[..])), unlisted);
    possible
        && ahead
            .take(if listing == Listing::Every { 1 } else { usize::MAX })
            .any(|(at, calls)| structure.may_end(at, calls))
}
