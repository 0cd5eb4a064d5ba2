//! Seeded property tests: random programs and models against plain definitions.

mod executor;
mod graphs;
mod models;
mod programs;
mod warps;

use rand::SeedableRng;
use rand_chacha::ChaCha8Rng;

/// One generator for each case. `WCET_CASES` multiplies the number of cases, for a longer search.
fn cases(count: u64) -> impl Iterator<Item = (u64, ChaCha8Rng)> {
    let factor = std::env::var("WCET_CASES").map_or(1, |factor| factor.parse().unwrap());
    (0..count * factor).map(|seed| (seed, ChaCha8Rng::seed_from_u64(seed)))
}
