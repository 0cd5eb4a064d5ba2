//! A validation compares new runs, launch by launch, with all that the bound says.

use crate::inputs::trace;
use crate::stand_in::Project;
use crate::support::{Ran, Scratch, data, read, wcet};
use itertools::Itertools;

/// The tuples of one launch of a kernel of two instructions.
fn launch(warps: u64, cycles: u64) -> String {
    let issues = (0..warps).map(|warp| format!("0x0, {warp}, 0, 10\n0x8, {warp}, 0, {}\n", 10 + cycles));
    format!("NEW KERNEL\n{}gpu_sim_cycle = {}\n", issues.format(""), 16 + cycles)
}

fn validate(further: &str) -> Ran {
    let scratch = Scratch::new();
    let ptx = scratch.write("k.ptx", ".version 8.1\n.entry k()\n{\nmov.u32 %r, 0;\nret;\n}\n.entry idle()\n{\nret;\n}");
    let runs = scratch.write("analysed", launch(1, 10) + &launch(2, 1000));
    wcet!("analyse", "--cfg", ptx, runs, "--validate", scratch.write("further", further))
}

#[test]
fn each_launch_is_held_to_the_bound_of_its_own_shape() {
    validate(&(launch(1, 9) + &launch(2, 990))).exits(0).says(&["ok Validation"]);
    validate(&(launch(1, 890) + &launch(2, 990))).exits(4).says(&["906 cycles", "bound of 26", "1 warp"]);
}

#[test]
fn a_launch_that_no_bound_covers_fails_by_name() {
    validate(&(launch(1, 9) + &launch(3, 9))).exits(4).says(&["k with 3 warps", "no bound covers"]);
}

#[test]
fn a_launch_without_its_own_time_is_held_to_the_part_that_it_shows() {
    let untimed =
        |last: u64| format!("NEW KERNEL\n0x0, 0, 0, 10\n0x8, 0, 0, 11\n0x0, 1, 0, {}\n0x8, 1, 0, {last}\n", last - 1);
    validate(&untimed(1010)).exits(0);
    validate(&untimed(1011)).exits(4).says(&["1,001 cycles", "bound of 1,000"]);
}

#[test]
fn a_run_that_contradicts_a_fact_fails_however_fast_it_is() {
    let scratch = Scratch::new();
    let check = |app: &str, fact: &str| {
        let (folder, facts) = (data(&format!("apps/{app}")), scratch.write("facts.toml", fact));
        let crafted = folder.join("crafted.gpgpusim.zst");
        wcet!("analyse", "--cfg", folder.join("dump.txt"), folder.join("runs"), "--facts", facts, "--validate", crafted)
    };
    check("retry", "[[loop]]\nfunction = 'retry'\npc = 0xb0\nmax = 12").exits(0);
    check("retry", "[[loop]]\nfunction = 'retry'\npc = 0xb0\nmax = 11").exits(4).says(&["facts.toml:1", "12 times"]);
    check("rare", "\n[[never]]\nfunction = 'rare'\npc = 0x90").exits(4).says(&["facts.toml:2", "contradicted"]);
}

#[test]
fn runs_that_all_repeat_the_analysed_ones_validate_nothing() {
    let project = Project::new(r#"cat "$T/recordings/run$((WCET_SEED + ${OTHER:-0}))""#);
    let record = "analyse --cfg dump.txt --record-only";
    project.wcet(&format!("{record} --runs 9 -- ./app")).exits(0);
    project.wcet(&format!("{record} --runs 2 --out again -- ./app")).exits(0);
    project.wcet("analyse wcet-runs --validate again").refuses(&["again/run1.wcet", "repeat", "--first-seed 10"]);
    project.wcet("analyse wcet-runs --validate wcet-runs").refuses(&["repeat"]);

    project.wcet(&format!("{record} --first-seed 10 --out again -- ./app")).exits(0);
    project.wcet("analyse wcet-runs --validate again").exits(0).says(&["1 trace checked", "2 repeats"]);

    // The environment is no part of a stored run, but it shows in the run's events.
    let mut other = project.command(&format!("{record} --out other -- ./app"));
    crate::support::run(other.env("OTHER", "9"), b"").exits(0);
    project.wcet("analyse wcet-runs --validate other").exits(0).says(&["1 trace checked"]);

    let runs = data("apps/axpy/runs");
    wcet!("analyse", "--cfg", data("apps/axpy/dump.txt"), runs, "--validate", runs).refuses(&["repeat"]);
}

#[test]
fn a_kernel_that_no_further_run_launches_is_not_validated() {
    let (scratch, folder) = (Scratch::new(), data("apps/pipeline"));
    let run = trace("pipeline", 1);
    let first = scratch.write("first", run.split("NEW KERNEL\n").find(|launch| launch.contains("smooth")).unwrap());
    let check = |kernel: &str| {
        wcet!("analyse", "--cfg", folder.join("dump.txt"), folder.join("runs"), "--validate", first, "--kernel", kernel)
    };
    check("*").exits(0).says(&["unknown Validation: no validation run launches classify"]);
    check("classify").refuses(&["no validation run launches"]);
}

#[test]
fn a_log_of_another_configuration_validates_nothing() {
    let (scratch, log) = (Scratch::new(), data("logs/axpy/log.txt.zst"));
    let other = scratch.write("other.log", read(&log).replacen("-gpgpu_l1_latency ", "-gpgpu_l1_latency 9", 1));
    wcet!("analyse", log, "--validate", other).refuses(&["-gpgpu_l1_latency differs"]);
}
