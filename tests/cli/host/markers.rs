//! Real programs with markers and with the Score-P plugin.

use super::native::{App, compile, has, has_header, libraries, paranoia};
use super::{number, segment};
use crate::support::{self, Scratch, can_test, entries, read, skip, wcet};
use serde_json::{Value, json};
use std::process::Command;
use wcet::doctor::Capability;

fn count<'a>(segment: &'a Value, event: &str) -> &'a Value {
    &segment["worst"]["counters"].as_array().unwrap().iter().find(|own| own["event"] == event).unwrap()["value"]
}

#[test]
fn outside_a_recording_a_marker_does_nothing() {
    let Some(app) = App::new() else { return };
    let mut command = Command::new(&app.path);
    command.current_dir(app.scratch.path("")).args("mark a begin k end k null - print own".split(' '));
    let ran = support::run(&mut command, b"").exits(0);
    assert_eq!((ran.stdout.as_str(), ran.stderr.as_str()), ("own\n", ""));
    assert_eq!(entries(&app.scratch.path("")), [app.path]);
}

#[test]
fn markers_agree_with_libpapi() {
    let Some(folder) = libraries().filter(|_| has(Capability::PerfEvents) && has_header("papi.h")) else { return };
    let scratch = Scratch::new();
    let (program, result) = (scratch.path("papi"), scratch.path("counts"));
    compile("papi", &program, &["-L", folder.to_str().unwrap(), "-lwcet", "-lpapi"]);
    let mut command = support::command();
    command.current_dir(scratch.path("")).args(["host", "--json", "--"]).arg(&program).arg(&result);
    support::run(command.env_remove("LD_LIBRARY_PATH"), b"").refuses(&["libwcet.so", "LD_LIBRARY_PATH"]);

    let obstacle = support::run(Command::new(&program).env("LD_LIBRARY_PATH", folder), b"").exits(0).stdout;
    if !obstacle.is_empty() {
        return skip(&format!("libpapi cannot count on this machine: {}", obstacle.trim()));
    }
    let report = support::run(command.env("LD_LIBRARY_PATH", folder), b"").exits(0).json();
    let papi: Vec<u64> = read(&result).split(' ').map(|word| word.parse().unwrap()).collect();
    let [clock, faults] =
        ["task-clock", "page-faults"].map(|name| number(count(segment(&report, "before", "after"), name)));
    assert_eq!([faults, papi[1]], [1234; 2]);
    // The markers lie outside PAPI's reads.
    assert!((papi[0]..papi[0] + papi[0] / 20).contains(&clock), "{clock} and {}", papi[0]);
}

#[test]
fn counters_work_with_and_without_privileges() {
    let Some(app) = App::new().filter(|_| can_test(paranoia() <= 2, "perf_event for all users")) else { return };
    let options = "--json --runs 2 --events cs,task-clock,page-faults,faults,PAPI_TOT_INS,cpu-migrations";
    let steps = "touch 1 sleep 1 mark a touch 300 mark b sleep 5 sleep 5 sleep 5 mark c";
    let reports = [app.host(options, steps), app.host_unprivileged(options, steps)].map(|ran| ran.exits(0).json());
    for report in &reports {
        let (touching, sleeping) = (segment(report, "a", "b"), segment(report, "b", "c"));
        assert_eq!([count(touching, "page-faults"), count(sleeping, "page-faults")], [300, 0]);
        assert!(number(count(sleeping, "cs")) >= 3);
        assert!(number(count(sleeping, "task-clock")) < number(&sleeping["wcet_ns"]));
        assert!(number(&report["bound_ns"]) >= number(&report["observed_max_ns"]).max(15_000_000));
        assert!(number(&report["marker_overhead_ns"]) > 0);
        assert_eq!(report["counters"].as_array().unwrap().len(), 5);
        let instructions = count(touching, "PAPI_TOT_INS");
        assert_ne!(instructions, 0);
        assert_eq!(instructions.is_null(), report["counters"][3]["reason"].is_string());
    }
    if paranoia() == 2 {
        let sources = [0, 1, 2, 4].map(|index| &reports[1]["counters"][index]["source"]);
        assert_eq!(sources, ["getrusage", "perf", "perf-user-only", "unavailable"]);
    }
}

#[test]
fn a_long_run_loses_no_marker_and_adds_no_page_fault() {
    let Some(app) = App::new().filter(|_| has(Capability::PerfEvents)) else { return };
    let report = app.host("--json --out kept", "mark a loop 20001 null - print {seed}").exits(0).json();
    let iteration = segment(&report, "loop", "loop");
    assert_eq!([&iteration["count"], &iteration["wcec"], count(iteration, "page-faults")], [20000, 20000, 0]);
    assert!(number(&report["writing_ns"]) > 0 && segment(&report, "loop", "")["count"] == 1);
    assert_eq!(wcet!("host", "--json", app.scratch.path("kept")).exits(0).json()["bound_ns"], report["bound_ns"]);
    app.host("--out kept", "mark a mark b").refuses(&["holds recordings already"]);
}

#[test]
fn threads_children_and_exit_handlers_are_all_recorded_once() {
    let Some(app) = App::new() else { return };
    let report = app.host("--json", "atexit - mark a mark b thread 0 thread 1 fork - mark c").exits(0).json();
    let counts = [("a", "b"), ("b", "c"), ("c", "late"), ("worker", "worked"), ("child", "child done")]
        .map(|(from, to)| segment(&report, from, to)["count"].clone());
    assert_eq!((json!(counts), &report["threads"]), (json!([1, 1, 1, 2, 1]), &json!(4)));
}

#[test]
fn threads_and_processes_that_work_in_turn_add_up() {
    let Some(app) = App::new() else { return };
    let threads = app.host("--json --deadline 45ms", "task 30 task 30");
    let processes = app.host_script("--json --deadline 45ms", "./app task 30 && ./app task 30");
    for report in [threads, processes].map(|ran| ran.exits(4).json()) {
        assert!(number(&report["observed_max_ns"]) >= 60_000_000);
        assert!(number(&report["bound_ns"]) >= number(&report["observed_max_ns"]));
    }
}

#[test]
fn a_marker_is_no_cancellation_point() {
    let Some(app) = App::new() else { return };
    assert_eq!(segment(&app.host("--json", "cancel -").exits(0).json(), "cancelled", "cancelled")["count"], 4999);
}

#[test]
fn a_failed_cut_off_or_empty_run_gives_no_bound() {
    let Some(app) = App::new() else { return };
    app.host("--runs 2 --out failed", "mark a mark b print oh{seed} exit 3").refuses(&["run 1", "status 3", "| oh1"]);
    wcet!("host", app.scratch.path("failed")).refuses(&["did not succeed"]);
    app.host("", "mark a loop 9000 _exit 0").refuses(&["cut off", "_exit"]);
    app.host("", "print nothing").refuses(&["no thread passed two markers"]);
    app.host("--timeout 0.2", "mark a mark b sleep 60000").refuses(&["timed out", "--timeout"]);
    let mut absent = support::command();
    absent.current_dir(app.scratch.path("")).args(["host", "--", "./absent"]);
    support::run(&mut absent, b"").refuses(&["./absent: cannot be started"]);
    assert!(app.host("--events task", "mark a").exits(2).stderr.contains("task-clock"));
}

#[test]
fn the_plugin_counts_in_a_host_that_loads_it_as_score_p_does() {
    let Some(folder) = libraries().filter(|_| has(Capability::PerfEvents)) else { return };
    let scratch = Scratch::new();
    compile("scorep_host", &scratch.path("host"), &[]);
    let ran = support::run(Command::new(scratch.path("host")).env("LD_LIBRARY_PATH", folder), b"").exits(0);
    assert!(ran.stderr.contains(r#""task-clock2" is unavailable"#), "{}", ran.stderr);
    assert_eq!(ran.stdout, "all checks passed\n");
}
