//! Explaining the slowest segment from real samples.

use super::native::{App, has, paranoia, perf_can_record};
use super::number;
use crate::support::{self, can_test, wcet};
use serde_json::Value;
use std::process::Command;
use wcet::doctor::Capability;

const STEPS: &str = "mark a mark b spin 60 sleep 40 mark c";

#[track_caller]
fn check_explanation(report: &Value) {
    let own = &report["explanation"];
    let slowest = &report["segments"][number(&own["segment"]) as usize];
    assert_eq!([&slowest["from"]["name"], &own["functions"][0]["name"]], ["b", "spin"], "{own:#}");
    let [running, preempted, blocked] =
        ["running_ns", "preempted_ns", "blocked_ns"].map(|at| number(&own["states"][at]));
    assert_eq!(running + preempted + blocked, number(&slowest["wcet_ns"]));
    assert!(running >= 50_000_000 && blocked > 0, "{own:#}");
    let rate = number(&own["samples"]) as f64 * 1e9 / running as f64;
    assert!(rate > 0.0 && (own["achieved_hz"].as_f64().unwrap() - rate).abs() < 1e-6);
}

#[test]
fn samples_explain_a_bound_and_do_not_set_it() {
    let Some(app) = App::new().filter(|_| has(Capability::Sampling)) else { return };
    let report = app.host("--json --sample --runs 2 --out kept", STEPS).exits(0).json();
    check_explanation(&report);
    assert!([100_000, 1_000_000].contains(&number(&report["explanation"]["period_ns"])));
    wcet!("host", app.scratch.path("kept")).exits(0).says(&[
        "Why b -> c took",
        "Hz achieved",
        "lost",
        "throttled",
        "spin",
    ]);
    for run in ["kept/run1.perf.data", "kept/run2.perf.data"] {
        std::fs::remove_file(app.scratch.path(run)).unwrap();
    }
    let without = wcet!("host", "--json", app.scratch.path("kept")).exits(0).json();
    assert_eq!((&without["bound_ns"], &without["explanation"]), (&report["bound_ns"], &Value::Null));
}

#[test]
fn every_run_is_sampled() {
    let Some(app) = App::new().filter(|_| has(Capability::Sampling)) else { return };
    app.host("--sample --runs 30 --out kept", "mark a mark b").exits(0);
    for run in 1..=30 {
        wcet!("host", app.scratch.path(&format!("kept/run{run}.wcet-host"))).exits(0).says(&["Why a -> b took"]);
    }
}

#[test]
fn sampling_needs_no_privileges() {
    let Some(app) = App::new().filter(|_| can_test(paranoia() <= 2, "perf_event for all users")) else { return };
    let report = app.host_unprivileged("--json --sample", STEPS).exits(0).json();
    check_explanation(&report);
    assert_eq!(report["explanation"]["user_only"], paranoia() == 2);
}

#[test]
fn a_file_of_perf_record_explains_the_same() {
    let Some(app) = App::new().filter(|_| perf_can_record("-e cpu-clock -g -k mono --switch-events")) else { return };
    let under_perf = |name: &str, options: &str| {
        let mut perf = Command::new("perf");
        perf.current_dir(app.scratch.path("")).args("record -q -N --no-bpf-event -e cpu-clock -g".split(' '));
        perf.args(options.split(' ')).args(["-o", &format!("{name}.data"), env!("CARGO_BIN_EXE_wcet")]);
        support::run(perf.args(["host", "--out", name, "--", "./app"]).args(STEPS.split(' ')), b"").exits(0);
    };
    let explain = |runs, file| wcet!("host", "--json", app.scratch.path(runs), "--perf-data", app.scratch.path(file));
    under_perf("mono", "-k mono --switch-events");
    check_explanation(&explain("mono", "mono.data").exits(0).json());
    under_perf("other", "--switch-events");
    explain("other", "other.data").refuses(&["monotonic", "-k mono"]);
    explain("other", "mono.data").refuses(&["do not cover"]);
}
