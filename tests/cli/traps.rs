//! Kernels that are built to defeat what a launch's arguments prove.

use crate::support::{Ran, Scratch, data, wcet};
use std::path::PathBuf;

fn trap(case: &str) -> PathBuf {
    data(&format!("traps/{case}.wcet"))
}

/// Bounds one run with some facts, and validates the bounds with another.
fn validated(analysed: &str, facts: &str, slower: &str) -> Ran {
    let scratch = Scratch::new();
    let (program, facts) = (data("traps/traps.lineinfo.ptx"), scratch.write("facts.toml", facts));
    wcet!("analyse", "--cfg", program, trap(analysed), "--facts", facts, "--validate", trap(slower))
}

fn up_to_32(function: &str, index: usize) -> String {
    format!("[[argument]]\nfunction = '{function}'\nindex = {index}\nmin = 1\nmax = 32\n")
}

#[test]
fn a_range_covers_the_addresses_that_it_can_choose() {
    validated("banks-1", &up_to_32("banks", 1), "banks-32").exits(0);
}

#[test]
fn a_range_covers_what_it_leaves_in_the_caches_for_a_later_kernel() {
    validated("warm-32", &up_to_32("warm", 1), "warm-1").exits(0).says(&["its loads are priced as misses"]);
}

#[test]
fn a_loop_that_a_range_and_data_end_together_takes_no_limit_from_the_runs() {
    let scratch = Scratch::new();
    let facts = scratch.write("facts.toml", up_to_32("both", 2));
    wcet!("analyse", trap("both-1"), "--facts", facts).exits(3).says(&["give the loop a flow fact too"]);
}

#[test]
fn a_fact_is_not_divided_for_a_loop_that_only_looks_unrolled() {
    validated("mask-3", "[[loop]]\nfunction = 'mask'\nline = 'traps.cu:38'\nmax = 19\n", "mask-20").exits(0);
}

#[test]
fn an_unrolled_copy_with_a_stride_needs_no_fact() {
    wcet!("analyse", trap("strided-1")).exits(0).says(&["unrolled 4 times"]);
}

#[test]
fn results_in_which_the_simulator_departs_from_ptx_are_no_mismatch() {
    wcet!("analyse", trap("quirks-8")).exits(0).says(&["no input changes this kernel's time"]);
}

#[test]
fn a_bound_that_trusts_shared_memory_says_so() {
    wcet!("analyse", trap("unwritten-0")).exits(0).says(&["no word of shared or local memory that it has not written"]);
}

#[test]
fn a_range_from_the_runs_covers_a_pattern_that_none_of_them_had() {
    let [first, second, third] = ["banks-29", "banks-31", "banks-33"].map(trap);
    wcet!("analyse", first, second, third, "--validate", trap("banks-32"))
        .exits(3)
        .says(&["19 to 43 in argument 1", "within its bound"]);
}

#[test]
fn a_vector_load_that_the_simulator_counts_several_times_is_no_lost_record() {
    wcet!("analyse", trap("vechit-1")).exits(0).says(&["26 issues"]);
}
