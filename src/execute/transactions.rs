//! How many transactions the lanes of one access need: sectors of global or local memory, or turns at
//! the fullest bank of shared memory.

use super::access::Target;
use super::domain::Domain;
use super::value::Value;
use crate::cfg::Space;
use crate::machine::{BANKS, LINE_BYTES, SECTOR_BYTES, WORD_BYTES};
use itertools::Itertools;
use smallvec::SmallVec;

/// The most that one access needs, for any values of the counters.
#[derive(Clone, Copy, Default)]
pub struct Transactions {
    /// Sectors, or turns.
    pub count: u64,
    /// The lines that those sectors lie in.
    pub lines: u64,
    /// If all addresses are known, the bytes of the shortest stretch that they cover without leaving
    /// out a sector.
    pub stretch: u64,
}

/// Those of lanes that each move `bytes`.
pub fn transactions(domain: &mut Domain, targets: &[Target], bytes: u64, is_atomic: bool) -> Transactions {
    let (known, by_data): (SmallVec<[Value; 32]>, SmallVec<[Value; 32]>) =
        targets.iter().map(|target| target.address).partition(|address| address.is_known());
    let first = known.first().copied().unwrap_or(Value::known(0, 64));
    known.iter().filter(|own| own.slopes != first.slopes).for_each(|&own| domain.pin_apart(first, own));
    let sorted: SmallVec<[u64; 32]> = known.iter().map(|address| address.base).sorted_unstable().collect();
    let repeats = sorted.len() as u64 - count_pieces(&sorted, 1, 0);
    let by_data = ByData::new(&by_data, bytes);
    let lies_in = |space| targets.iter().all(|target| target.space == Some(space));
    if lies_in(Space::Shared) {
        let turns = by_data.lanes.min(by_data.window.div_ceil(WORD_BYTES * BANKS));
        return Transactions { count: turns + bank_turns(&sorted, bytes), ..Transactions::default() };
    }
    if lies_in(Space::Local) {
        return in_local(sorted.len() as u64 - repeats + by_data.lanes, targets.len() as u64, bytes);
    }
    // The counters shift all lanes alike, by multiples of the greatest power of two in their slopes.
    let step = 1 << domain.row(first.slopes).iter().fold(LINE_BYTES, |all, &own| all | own as u64).trailing_zeros();
    let pieces = |size: u64| {
        let at = |shift: u64| count_pieces(&sorted, size, shift);
        // An access is aligned to its size, so a shift by less than that cannot occur.
        let shifts = (0..size).step_by(usize::max(step, bytes as usize));
        shifts.map(at).max().unwrap_or(0) + by_data.pieces(size)
    };
    let count = match is_atomic {
        // Atomics on one word each need a transaction of their own.
        true => (pieces(SECTOR_BYTES) + repeats + by_data.lanes).min(targets.len() as u64),
        false => pieces(SECTOR_BYTES),
    };
    let stretches = sorted.chunk_by(|before, next| next - before <= SECTOR_BYTES);
    let stretch = stretches.map(|own| own[own.len() - 1] - own[0] + bytes).min().filter(|_| by_data.lanes == 0);
    Transactions { count, lines: pieces(LINE_BYTES), stretch: stretch.unwrap_or(0) }
}

/// The count of those where all addresses are known as they are.
pub fn of_known_addresses(space: Option<Space>, sorted: &[u64], bytes: u64, is_atomic: bool) -> u64 {
    let (lanes, places) = (sorted.len() as u64, || count_pieces(sorted, 1, 0));
    match space {
        Some(Space::Shared) => bank_turns(sorted, bytes),
        Some(Space::Local) => in_local(places(), lanes, bytes).count,
        _ => count_pieces(sorted, SECTOR_BYTES, 0) + if is_atomic { lanes - places() } else { 0 },
    }
}

/// The aligned pieces of a `size` that addresses lie in, once they are shifted.
#[inline(always)]
fn count_pieces(sorted: &[u64], size: u64, shift: u64) -> u64 {
    let piece = |address: u64| address.wrapping_add(shift) / size;
    u64::from(!sorted.is_empty()) + sorted.windows(2).filter(|pair| piece(pair[0]) != piece(pair[1])).count() as u64
}

/// Those of some `lanes` that go to so many `places` of local memory. The lanes' copies of one word lie side by side
/// and fill a line, and the next word's lie elsewhere.
fn in_local(places: u64, lanes: u64, bytes: u64) -> Transactions {
    let (words, sectors) = (bytes.div_ceil(WORD_BYTES), (places * (LINE_BYTES / SECTOR_BYTES)).min(lanes));
    Transactions { count: words * sectors, lines: words * places, stretch: 0 }
}

/// The lanes whose addresses data decides.
struct ByData {
    lanes: u64,
    /// How many consecutive bytes hold all that they can reach.
    window: u64,
}

impl ByData {
    fn new(addresses: &[Value], bytes: u64) -> Self {
        let hull = addresses.iter().copied().reduce(Value::hull);
        Self { lanes: addresses.len() as u64, window: hull.map_or(0, |hull| hull.span.saturating_add(bytes)) }
    }

    /// The most aligned pieces of a size that they touch. An access is aligned to its own size, so a
    /// lane touches one.
    fn pieces(&self, size: u64) -> u64 {
        self.lanes.min(self.window.div_ceil(size) + 1)
    }
}

/// Lanes that go to one word share a turn.
fn bank_turns(sorted: &[u64], bytes: u64) -> u64 {
    let (mut turns, mut counted) = ([0; BANKS as usize], 0);
    for first in sorted.iter().map(|address| address / WORD_BYTES) {
        let end = first + bytes.div_ceil(WORD_BYTES);
        (first.max(counted)..end).for_each(|word| turns[(word % BANKS) as usize] += 1);
        counted = end;
    }
    turns.into_iter().max().unwrap_or(0)
}
