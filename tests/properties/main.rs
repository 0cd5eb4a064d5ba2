//! Seeded property tests: random programs and models against plain definitions.

mod any_data;
mod execution;
mod executor;
mod graphs;
mod kernels;
mod models;
mod programs;
mod thread_block;
mod warps;

use rand::SeedableRng;
use rand_chacha::ChaCha8Rng;

/// `WCET_CASES` multiplies the number of cases, for a longer search.
fn factor() -> u64 {
    std::env::var("WCET_CASES").map_or(1, |factor| factor.parse().unwrap())
}

/// One generator for each case.
fn cases(count: u64) -> impl Iterator<Item = (u64, ChaCha8Rng)> {
    (0..count * factor()).map(case)
}

fn case(seed: u64) -> (u64, ChaCha8Rng) {
    (seed, ChaCha8Rng::seed_from_u64(seed))
}
