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
    let repeats = (sorted.len() - sorted.iter().dedup().count()) as u64;
    let by_data = ByData::new(&by_data, bytes);
    let lies_in = |space| targets.iter().all(|target| target.space == Some(space));
    if lies_in(Space::Shared) {
        let turns = by_data.lanes.min(by_data.window.div_ceil(WORD_BYTES * BANKS));
        return Transactions { count: turns + bank_turns(&sorted, bytes), ..Transactions::default() };
    }
    if lies_in(Space::Local) {
        // The lanes' copies of one word lie side by side and fill a line, and the next word's lie elsewhere.
        let (words, places) = (bytes.div_ceil(WORD_BYTES), sorted.len() as u64 - repeats + by_data.lanes);
        let sectors = (places * (LINE_BYTES / SECTOR_BYTES)).min(targets.len() as u64);
        return Transactions { count: words * sectors, lines: words * places, stretch: 0 };
    }
    // The counters shift all lanes alike, by multiples of the greatest power of two in their slopes.
    let step = 1 << domain.row(first.slopes).iter().fold(LINE_BYTES, |all, &own| all | own as u64).trailing_zeros();
    let pieces = |size: u64| {
        let at = |shift: u64| sorted.iter().map(|address| address.wrapping_add(shift) / size).dedup().count() as u64;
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
    let words = |&address: &u64| (0..bytes.div_ceil(WORD_BYTES)).map(move |word| address / WORD_BYTES + word);
    let mut turns = [0; BANKS as usize];
    for word in sorted.iter().flat_map(words).sorted_unstable().dedup() {
        turns[(word % BANKS) as usize] += 1;
    }
    turns.into_iter().max().unwrap_or(0)
}
