//! How many transactions the lanes of one access need: sectors of global memory, or turns at the
//! fullest bank of shared memory.

use super::access::Target;
use super::domain::Domain;
use crate::cfg::Space;
use crate::machine::{BANK_BYTES, BANKS, SECTOR_BYTES};
use itertools::Itertools;
use smallvec::SmallVec;

/// The most transactions, for any values of the counters. Each lane moves `bytes`.
pub fn transactions(domain: &mut Domain, targets: &[Target], bytes: u64, is_atomic: bool) -> u64 {
    let (known, by_data): (SmallVec<[Target; 32]>, SmallVec<[Target; 32]>) =
        targets.iter().copied().partition(|target| target.address.is_known());
    let is_shared = targets.iter().all(|target| target.space == Some(Space::Shared));
    // An access is aligned to its size, so a lane needs one sector, and one turn for each word.
    let for_data = by_data.len() as u64 * if is_shared { bytes.div_ceil(BANK_BYTES * BANKS) } else { 1 };
    let Some(first) = known.first().map(|target| target.address) else { return for_data };
    known
        .iter()
        .filter(|target| target.address.slopes != first.slopes)
        .for_each(|target| domain.pin_apart(first, target.address));
    let addresses = known.iter().map(|target| target.address.base);
    if is_shared {
        return for_data + bank_turns(addresses, bytes, is_atomic);
    }
    // The counters shift all lanes alike, by multiples of the greatest power of two in their slopes.
    let step =
        1 << domain.row(first.slopes).iter().fold(SECTOR_BYTES, |all, &slope| all | slope as u64).trailing_zeros();
    let sorted: SmallVec<[u64; 32]> = addresses.sorted_unstable().collect();
    let sectors =
        |shift: u64| sorted.iter().map(|address| address.wrapping_add(shift) / SECTOR_BYTES).dedup().count() as u64;
    for_data + (0..SECTOR_BYTES).step_by(step).map(sectors).max().unwrap_or(0)
}

/// Lanes that read one word share a turn. Atomics on one word do not.
fn bank_turns(addresses: impl Iterator<Item = u64>, bytes: u64, is_atomic: bool) -> u64 {
    let words =
        addresses.flat_map(|address| (0..bytes.div_ceil(BANK_BYTES)).map(move |word| address / BANK_BYTES + word));
    let mut turns = [0; BANKS as usize];
    for (lanes, word) in words.sorted_unstable().dedup_with_count() {
        turns[(word % BANKS) as usize] += if is_atomic { lanes as u64 } else { 1 };
    }
    turns.into_iter().max().unwrap_or(0)
}
