//! Bounds and refusals on constructed recordings, whose times are known.

use super::{number, segment};
use crate::support::{Ran, Scratch, data, kernel, wcet};
use serde_json::{Value, json};
use std::path::PathBuf;
use wcet::bound::Method;
use wcet::host::format::{Header, MarkerKind, Reading, Record, Source, VERSION};
use wcet::host::{HostProfile, HostReport, seal};

fn chunk(tid: u32, records: &[Record<'_>]) -> Vec<u8> {
    let mut body = Vec::new();
    records.iter().for_each(|record| record.encode(3, &mut body));
    [&Header { version: VERSION, pid: 7, tid, length: body.len() as u32 }.encode()[..], &body].concat()
}

/// One thread, from words like `name@time`. `<name` begins a kernel region and `>name` ends it.
pub fn thread(tid: u32, markers: &str) -> Vec<u8> {
    let markers = markers.split(' ').map(|word| {
        let (name, time) = word.split_once('@').unwrap();
        let kind = match name.chars().next() {
            Some('<') => MarkerKind::KernelBegin,
            Some('>') => MarkerKind::KernelEnd,
            _ => MarkerKind::Mark,
        };
        let reading = Reading { time: time.parse().unwrap(), ..Reading::default() };
        Record::Marker(kind, name.trim_start_matches(['<', '>']).as_bytes(), reading)
    });
    let begin = Record::Begin { overhead: 5, counters: Vec::new() };
    chunk(tid, &[begin].into_iter().chain(markers).chain([Record::End]).collect::<Vec<_>>())
}

pub fn sealed(scratch: &Scratch, name: &str, bytes: &[u8]) -> PathBuf {
    let path = scratch.write(&format!("runs/{name}.wcet-host"), bytes);
    seal(&path).unwrap();
    path
}

fn host(runs: &[Vec<u8>], kernels: Option<Value>, options: &str) -> Ran {
    let (scratch, mut command) = (Scratch::new(), crate::support::command());
    runs.iter().enumerate().for_each(|(index, bytes)| drop(sealed(&scratch, &format!("run{index}"), bytes)));
    command.current_dir(scratch.path("")).args(["host", "runs"]).args(options.split_whitespace());
    if let Some(report) = kernels {
        command.arg("--kernels").arg(scratch.write("kernels.json", report.to_string()));
    }
    crate::support::run(&mut command, b"")
}

fn kernels(status: &str, bound: Option<u64>) -> Value {
    let launch = json!({"observed_max": 900, "bound": bound});
    let own = json!({"name": "_Z1kv", "demangled": "k", "status": status, "launch": launch});
    json!({"schema": 1, "clock_hz": 700_000_000, "kernels": [own]})
}

#[test]
fn a_small_graph_has_the_bound_worked_out_here() {
    // Both runs go from `in` to `out`, one through `a` and one through `b`, with a loop between.
    let runs = [
        thread(1, "in@0 a@100 loop@110 loop@130 loop@135 loop@140 out@147"),
        thread(1, "in@0 b@30 loop@80 loop@120 out@123"),
    ];
    let classic = host(&runs, None, "--json --method classic").exits(0).json();
    assert_eq!(classic["observed_max_ns"], 147);
    assert_eq!(classic["bound_ns"], (100 + 10) + 3 * 40 + 7);
    let iteration = segment(&classic, "loop", "loop");
    let fields = ["bcet_ns", "wcet_ns", "wcec", "count", "path_count"].map(|name| number(&iteration[name]));
    assert_eq!(fields, [5, 40, 3, 4, 3]);
    assert_eq!(iteration["worst"]["run"], "runs/run1.wcet-host");
    assert_eq!(segment(&classic, "in", "b")["path_count"], 0);

    // Two maxima that differ by d deviate by d / sqrt 2. The allowance aims at 1,000 runs from 2.
    let allowance = |d: f64| (d / 2_f64.sqrt() * 6_f64.sqrt() / std::f64::consts::PI * 500_f64.ln()).ceil() as u64;
    let bound = 110 + (3 + allowance(2.0)) * (40 + allowance(20.0)) + 7 + allowance(4.0);
    let report = host(&runs, None, "--json").exits(0).json();
    assert_eq!((number(&report["bound_ns"]), bound), (1221, 1221));
    assert_eq!(report["parts"], json!({"host_ns": 517, "kernels_ns": 0, "allowance_ns": 704}));
    host(&runs, None, "--deadline 1221ns").exits(0).says(&["bound 1.221 us", "met", "only 2 runs"]);
    host(&runs, None, "--deadline 1220ns").exits(4).says(&["EXCEEDED"]);
    host(&runs, None, "--deadline 1220").exits(2);
}

#[test]
fn a_copy_of_a_recording_is_no_further_run() {
    let run = thread(1, "a@0 b@9");
    assert_eq!(host(&[run.clone(), run], None, "--json").exits(0).json()["runs"], 1);

    // These runs differ in every figure that gets an allowance.
    let mut runs = vec![
        [thread(1, "a@0 a@5 b@90"), thread(2, "c@10 d@80"), thread(3, "c@100 d@110")].concat(),
        [thread(1, "a@0 a@7 a@9 b@95"), thread(2, "c@10 d@81")].concat(),
    ];
    let report = host(&runs, None, "--json").exits(0).json();
    assert!(number(&report["parts"]["allowance_ns"]) > 0);
    runs.extend(vec![runs[0].clone(); 1000]);
    assert_eq!(host(&runs, None, "--json").exits(0).json(), report);
}

#[test]
fn threads_are_separate_walks_even_with_one_number() {
    let run = [thread(1, "a@0 b@10"), thread(2, "c@5 d@35"), thread(1, "a@1000 b@1020")].concat();
    let report = host(&[run], None, "--json").exits(0).json();
    assert_eq!([&report["threads"], &report["observed_max_ns"], &segment(&report, "a", "b")["wcec"]], [3, 1020, 1]);
    // No thread is between markers from 35 to 1,000, and two are from 5 to 10.
    assert_eq!([&report["gaps_ns"], &report["overlap_ns"]], [965, 5]);
    assert_eq!(report["bound_ns"], 2 * 20 + 30 + 965 - 5);
}

#[test]
fn end_to_end_is_from_the_first_marker_of_any_thread_to_the_last() {
    for (threads, span) in [
        (["a@0 b@30", "a@32 b@62"], 62),
        (["c@32 d@62", "a@0 b@30"], 62),
        (["a@0 b@30", "a@0 b@30"], 30),
        (["a@0 b@30", "c@20 d@50"], 50),
        (["a@0 b@100", "c@20 d@50"], 100),
        (["start@0", "a@50 b@60"], 60),
    ] {
        let runs = [[thread(1, threads[0]), thread(2, threads[1])].concat()];
        let report = host(&runs, None, "--json --deadline 45ns").exits(if span > 45 { 4 } else { 0 }).json();
        assert_eq!([&report["observed_max_ns"], &report["bound_ns"]], [span; 2], "{threads:?}");
        assert_eq!(report["parts"], json!({"host_ns": span, "kernels_ns": 0, "allowance_ns": 0}));
    }
}

#[test]
fn gaps_are_charged_at_their_longest_and_overlap_is_credited_at_its_least() {
    let runs = |starts: [u64; 2]| {
        starts.map(|start| [thread(1, "a@0 b@1000"), thread(2, &format!("c@{start} d@{}", start + 1000))].concat())
    };
    let bound = |starts, options| number(&host(&runs(starts), None, options).exits(0).json()["bound_ns"]);
    // Two values that differ by 10 have an allowance of 35.
    for (starts, span) in [([1100, 1110], 2110), ([100, 110], 1110)] {
        assert_eq!([bound(starts, "--json --method classic"), bound(starts, "--json")], [span, span + 35]);
    }
    assert_eq!(bound([0, 1000], "--json"), 2000);
    host(&runs([100, 110]), None, "").exits(0).says(&["up to 2 in a run", "855 ns of overlap"]);
}

#[test]
fn kernel_bounds_of_different_threads_add_up() {
    let report = |runs: &[Vec<u8>]| {
        host(runs, Some(kernels("bounded", Some(1000))), "--json --clock 1GHz --method classic").exits(0).json()
    };
    let in_turn = report(&[[thread(1, "a@0 <k@10 >k@90010"), thread(2, "<k@90015 >k@90016 b@90036")].concat()]);
    assert_eq!(in_turn["bound_ns"], 10 + 1000 + 5 + 1000 + 20);
    assert_eq!([&in_turn["observed_max_ns"], &in_turn["observed_outside_kernels_ns"]], [90036, 35]);

    // The first thread may be waiting for a launch that takes 1,000 in place of 10.
    let waiting = report(&[[thread(1, "a@0 b@2000"), thread(2, "<k@100 >k@110")].concat()]);
    assert_eq!(waiting["bound_ns"], 2000 + 1000);

    // In each run one thread launches and two work side by side. If all three launch, none overlap.
    let run = |launcher: u32| {
        let markers = |tid| match tid == launcher {
            true => format!("in{tid}@0 <k{tid}@0 >k{tid}@1 out{tid}@1"),
            false => format!("in{tid}@0 out{tid}@100"),
        };
        (1..=3).flat_map(|tid| thread(tid, &markers(tid))).collect()
    };
    let mut three = kernels("bounded", Some(1000));
    three["kernels"] =
        json!(["k1", "k2", "k3"].map(|name| json!({"name": name, "status": "bounded", "launch": {"bound": 1000}})));
    let all_launch = host(&[run(1), run(2), run(3)], Some(three), "--json --clock 1GHz").exits(0).json();
    assert_eq!(all_launch["bound_ns"], 3 * 1000);
}

#[test]
fn no_bound_is_below_the_span_of_a_run() {
    let mut state = 1_u64;
    let mut random = |below: u64| {
        state = state.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1);
        (state >> 33) % below
    };
    for case in 0..200 {
        let (scratch, mut profile, mut longest) = (Scratch::new(), HostProfile::default(), 0);
        for run in 0..=random(3) {
            let (mut bytes, mut times) = (Vec::new(), Vec::new());
            for tid in 0..=random(4) as u32 {
                let mut time = random(300);
                let mut markers = Vec::new();
                for _ in 0..2 + random(4) {
                    time += random(60);
                    times.push(time);
                    markers.push(format!("m{}@{time}", random(5)));
                }
                bytes.extend(thread(tid, &markers.join(" ")));
            }
            longest = longest.max(times.iter().max().unwrap() - times.iter().min().unwrap());
            profile = profile.with(&sealed(&scratch, &format!("run{run}"), &bytes), "run").unwrap();
        }
        for method in [Method::Classic, Method::Default] {
            let report = HostReport::new(&profile, None, method).unwrap();
            let (bound, parts) = (report.bound_ns.unwrap().0, report.parts.unwrap());
            assert_eq!(report.observed_max_ns.0, longest, "case {case}");
            assert!(bound >= longest, "case {case}: {bound} < {longest}");
            assert_eq!(parts.host_ns.0 + parts.allowance_ns.0, bound, "case {case}");
        }
    }
}

#[test]
fn a_report_whose_validation_failed_is_refused() {
    let with_check = |kind: &str, verdict: &str| {
        let mut report = kernels("bounded", Some(1000));
        report["checks"] = json!([{"kind": kind, "verdict": verdict, "message": "run9 is above its bound"}]);
        host(&[thread(1, "<k@0 >k@1")], Some(report), "")
    };
    with_check("validation", "failed").refuses(&["kernels.json", "validation failed", "run9 is above its bound"]);
    // These say nothing against the bound.
    for (kind, verdict) in [("validation", "passed"), ("deadline", "failed"), ("baseline", "failed")] {
        with_check(kind, verdict).exits(0).says(&["bound 1.429 us"]);
    }
}

#[test]
fn no_deadline_rests_on_a_report_with_pending_runs() {
    let with_pending = |names: &[&str], options| {
        let mut report = kernels("bounded", Some(1000));
        report["pending_runs"] = json!(names);
        host(&[thread(1, "<k@0 >k@1")], Some(report), options)
    };
    with_pending(&["run7"], "--deadline 1s").refuses(&["kernels.json", "run7", "--resume"]);
    with_pending(&["run7"], "").exits(0).says(&["bound 1.429 us", "run7"]);
    with_pending(&[], "--deadline 1s").exits(0).says(&["met"]);
}

#[test]
fn a_kernels_bound_replaces_its_region() {
    let runs = [thread(1, "a@0 <k@10 >k@900010 <k@900015 >k@900016 b@900036")];
    let report = host(&runs, Some(kernels("bounded", Some(1000))), "--json").exits(0).json();
    // 1,000 cycles at 700 MHz are 1,428.6 ns.
    assert_eq!(report["bound_ns"], 10 + 1429 + 5 + 1429 + 20);
    assert_eq!(report["observed_outside_kernels_ns"], 35);
    let faster = host(&runs, Some(kernels("bounded", Some(1000))), "--clock 2GHz").exits(0);
    faster.says(&["bound 1.035 us", "Copies are not modelled"]);
    host(&runs, None, "").exits(0).says(&["Pass --kernels"]);
    let unbounded = host(&runs, Some(kernels("unbounded", None)), "--json --deadline 1s").exits(3).json();
    assert!(unbounded["bound_ns"].is_null() && unbounded["missing"][0].as_str().unwrap().contains("_Z1kv"));
}

#[test]
fn a_real_report_gives_its_kernels_bound() {
    let analysed = wcet!("analyse", "--json", "--cfg", data("apps/axpy/dump.txt"), data("apps/axpy/runs"));
    let (report, runs) = (analysed.exits(0).json(), [thread(1, "<axpy@0 >axpy@5")]);
    let host = host(&runs, Some(report.clone()), "--json --clock 1GHz").exits(0).json();
    assert_eq!(host["bound_ns"], kernel(&report, "axpy")["launch"]["bound"]);
}

#[test]
fn regions_that_do_not_follow_one_another_are_refused() {
    for (run, cause) in [
        (thread(1, "<k@0 <j@1 >j@2 >k@3"), r#"overlap: "j" begins inside "k""#),
        (
            [thread(1, "<k@0 >k@10"), thread(2, "<k@9 >k@20")].concat(),
            r#""k" in thread 2 begins inside "k" in thread 1"#,
        ),
        (thread(1, "<k@0 >j@1"), r#"is ended as "j""#),
        (thread(1, "a@0 >k@1"), "has not begun it"),
        (thread(1, "a@0 <k@1"), "never ends"),
        (thread(1, "<k@0 work@1 >k@2"), r#""work" overlaps the region"#),
    ] {
        host(&[run], Some(kernels("bounded", Some(1000))), "").refuses(&[cause]);
    }
}

#[test]
fn a_report_that_does_not_fit_is_refused() {
    let changed = |pointer: &str, value: Value| {
        let mut report = kernels("bounded", Some(1000));
        *report.pointer_mut(pointer).unwrap() = value;
        report
    };
    let one = kernels("bounded", Some(1000))["kernels"][0].clone();
    for (report, cause) in [
        (changed("/clock_hz", Value::Null), "--clock"),
        (changed("/schema", json!(2)), "schema 2"),
        (changed("/kernels/0/demangled", json!("other")), "none of the kernels: other"),
        (changed("/kernels", json!([one, one])), "may be any of"),
        (kernels("not-run", None), "no run launched"),
        (kernels("bounded", Some(899)), "below its observed time"),
        (kernels("bounded", Some(u64::MAX)), "exceeds 2^64"),
        (json!([]), "wcet analyse --json"),
    ] {
        host(&[thread(1, "<k@0 >k@1")], Some(report), "").refuses(&[cause]);
    }
    host(&[thread(1, "a@0 b@1")], Some(kernels("bounded", Some(1000))), "").refuses(&["no kernel region"]);
}

#[test]
fn multiplexed_counts_are_scaled_and_missing_ones_are_never_zero() {
    let sources = [Source::Group, Source::Enabled, Source::Unavailable("no such counter".into())];
    let counters = ["cycles", "task-clock", "branches"].map(String::from).into_iter().zip(sources).collect();
    let marker = |name: &'static str, is_counted, time, running, cycles| {
        let mut reading = Reading { time, is_counted, enabled: time, running, ..Reading::default() };
        (reading.values[0], reading.values[1]) = (cycles, time);
        Record::Marker(MarkerKind::Mark, name.as_bytes(), reading)
    };
    let markers = [
        marker("a", true, 0, 0, 0),
        marker("b", true, 400, 100, 50),
        marker("c", true, 500, 100, 50),
        marker("d", false, 600, 200, 90),
    ];
    let runs = [chunk(1, &[&[Record::Begin { overhead: 1, counters }], &markers[..], &[Record::End]].concat())];
    let report = host(&runs, None, "--json").exits(0).json();
    let values = |from, to| {
        json!([0, 1, 2].map(|index| segment(&report, from, to)["worst"]["counters"][index]["value"].clone()))
    };
    assert_eq!(values("a", "b"), json!([200, 400, null]));
    assert_eq!(values("b", "c"), json!([null, 100, null]));
    assert_eq!(values("c", "d"), json!([null, null, null]));
    let words = ["cycles 200 (scaled from 25% of the time)", "branches is unavailable: no such counter"];
    host(&runs, None, "").exits(0).says(&words);
}

#[test]
fn names_are_data() {
    let runs = [thread(1, "\x1b[2Ja\"b@0 1e5@1")];
    assert_eq!(segment(&host(&runs, None, "--json").exits(0).json(), "\x1b[2Ja\"b", "1e5")["count"], 1);
    host(&runs, None, "").exits(0).says(&["\u{fffd}[2Ja\"b -> 1e5"]);
}

#[test]
fn no_damaged_recording_gives_a_number() {
    let scratch = Scratch::new();
    let whole =
        std::fs::read(sealed(&scratch, "whole", &[thread(1, "a@0 b@9"), thread(2, "a@0 b@99")].concat())).unwrap();
    let is_read = |bytes: &[u8]| HostProfile::default().with(&scratch.write("other", bytes), "other").is_ok();
    assert!(is_read(&whole) && !is_read(&whole.repeat(2)));
    // The seal's own thread is the only part that means nothing.
    let unused = whole.len() - 21..whole.len() - 13;
    for at in 0..whole.len() {
        let mut changed = whole.clone();
        changed[at] ^= 1;
        assert!(!is_read(&whole[..at]) && is_read(&changed) == unused.contains(&at), "byte {at}");
    }
    let mut newer = thread(1, "a@0 b@9");
    newer[4] += 1;
    host(&[newer], None, "").refuses(&["format version 2"]);
    host(&[thread(1, "a@9 b@0")], None, "").refuses(&["backwards"]);
    host(&[thread(1, "a@9")], None, "").refuses(&["no thread passed two markers"]);
    wcet!("host", data("apps/axpy/dump.txt")).refuses(&["no part of a host recording"]);
    wcet!("host", data("apps/axpy")).refuses(&["holds no host recording"]);
}
