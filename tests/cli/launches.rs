//! What a launch's arguments do for its bound.

use crate::support::{Ran, Scratch, data, kernel, wcet};
use serde_json::Value;
use std::ops::ControlFlow;
use std::path::PathBuf;
use wcet::trace::stored::Recording;
use wcet::trace::{HostCall, Mark, Source};

const ONE_RUN: &str = "no input changes this kernel's time; one run is enough";

fn runs(name: &str) -> PathBuf {
    data(&format!("runs/{name}"))
}

fn analysed(name: &str) -> Value {
    wcet!("analyse", "--json", runs(name)).exits(0).json()
}

fn bound(kernel: &Value) -> u64 {
    kernel["launch"]["bound"].as_u64().unwrap()
}

fn seen(kernel: &Value) -> u64 {
    kernel["launch"]["observed_max"].as_u64().unwrap()
}

fn crafted(name: &str, own: &str) -> u64 {
    seen(kernel(&analysed(&format!("{name}.crafted.wcet")), own))
}

fn with_facts(inputs: &[PathBuf], facts: &str) -> Ran {
    let (scratch, mut command) = (Scratch::new(), crate::support::command());
    command.args(["analyse", "--json"]).args(inputs).arg("--facts").arg(scratch.write("facts.toml", facts));
    crate::support::run(&mut command, b"")
}

fn argument(function: &str, index: usize, limits: &str) -> String {
    format!("[[argument]]\nfunction = '{function}'\nindex = {index}\n{limits}\n")
}

/// A sample's first run, with its calls changed.
fn with_calls(name: &str, scratch: &Scratch, change: impl Fn(&mut Vec<HostCall>)) -> PathBuf {
    let run = Source::file(&runs(name).join("run1.wcet")).open_stored().unwrap().unwrap();
    let (header, mut recording, mut calls) = (run.header.clone(), Recording::new().unwrap(), Vec::new());
    let copy = |batch: &wcet::trace::Batch| {
        let mut batch = batch.clone();
        batch.marks.retain(|placed| match &placed.mark {
            Mark::Host(call) => {
                calls.push(call.clone());
                false
            }
            _ => true,
        });
        recording.add(&batch).unwrap();
        Ok(ControlFlow::Continue(()))
    };
    run.read(wcet::trace::Reading::default(), copy).unwrap();
    change(&mut calls);
    recording.add_calls(calls);
    let mut bytes = Vec::new();
    recording.store(&header, &mut bytes).unwrap();
    scratch.write("changed.wcet", bytes)
}

fn with_argument(name: &str, scratch: &Scratch, index: usize, value: i32) -> PathBuf {
    with_calls(name, scratch, |calls| {
        for call in calls {
            if let HostCall::Launch(record) = call {
                record.arguments[index].bytes = value.to_le_bytes().into();
            }
        }
    })
}

#[test]
fn a_regular_kernel_is_bounded_at_its_time_from_one_run() {
    for name in ["convolve", "transpose", "warpsum", "modeflag", "gridstride/run1.wcet"] {
        let report = analysed(name);
        let own = &report["kernels"][0];
        assert_eq!(
            (bound(own), &own["grounds"], &own["input"]),
            (seen(own), &"exact".into(), &ONE_RUN.into()),
            "{name}"
        );
        assert_eq!((&own["warp"]["bound"], &report["advice"]), (&own["warp"]["observed_max"], &Value::Null), "{name}");
        let parts = own["parts"].as_object().unwrap().values().map(|part| part.as_u64().unwrap());
        assert_eq!(parts.sum::<u64>(), bound(own), "{name}");
    }
    wcet!("analyse", runs("modeflag")).says(&[
        ONE_RUN,
        "modeflag<<<1, 64>>>(256B, 48KiB, 256B, 0)",
        "the arguments rule out 1",
    ]);
}

#[test]
fn the_dump_gives_what_the_ptx_does() {
    let report = wcet!("analyse", "--json", "--cfg", data("apps/convolve/dump.txt"), runs("convolve")).exits(0).json();
    for field in ["launch", "grounds", "covered_launches", "loops"] {
        assert_eq!(report["kernels"][0][field], analysed("convolve")["kernels"][0][field]);
    }
}

#[test]
fn a_run_without_arguments_is_not_exact_and_says_why() {
    let scratch = Scratch::new();
    let run = with_calls("modeflag", &scratch, |calls| *calls = vec![HostCall::Unrecorded("no loader".into())]);
    wcet!("analyse", run).exits(0).says(&["arguments could not be recorded (no loader)"]);
    // One such run among others is enough to keep the other side priced.
    let report = wcet!("analyse", "--json", run, runs("modeflag")).exits(0).json();
    assert!(bound(&report["kernels"][0]) >= crafted("modeflag", "modeflag"));
}

#[test]
fn a_warp_that_its_arguments_do_not_allow_is_an_error() {
    let scratch = Scratch::new();
    wcet!("analyse", with_argument("modeflag", &scratch, 3, 1))
        .refuses(&["runs the block at PC 0x60 0 times", "where the arguments of its launch give"]);
    // The count of a loop, in a kernel that data has a say in.
    wcet!("analyse", with_argument("clip", &scratch, 4, 92))
        .refuses(&["24 times, where the arguments of its launch give 23"]);
}

#[test]
fn other_arguments_fail_a_validation_unless_a_fact_covers_them() {
    let (scratch, other) = (Scratch::new(), runs("modeflag.crafted.wcet"));
    wcet!("analyse", runs("modeflag"), "--validate", other).exits(4).says(&["arguments that its bound does not cover"]);
    let facts = scratch.write("facts.toml", argument("modeflag", 3, "max = 1"));
    let covered = wcet!("analyse", runs("modeflag"), "--validate", other, "--facts", facts).exits(0);
    assert!(!covered.says(&["(256B, 48KiB, 256B, 0 to 1)"]).stdout.contains(ONE_RUN));
}

#[test]
fn an_argument_fact_rules_out_code_in_traces_without_arguments() {
    let tuples = [data("apps/modeflag/runs"), "--cfg".into(), data("apps/modeflag/dump.txt")];
    let [open, closed] =
        ["max = 1", "max = 0"].map(|limit| with_facts(&tuples, &argument("modeflag", 3, limit)).exits(0).json());
    let (open, closed) = (&open["kernels"][0], &closed["kernels"][0]);
    assert!(bound(open) >= crafted("modeflag", "modeflag") && bound(closed) < crafted("modeflag", "modeflag"));
    assert_eq!([open, closed].map(|own| own["ruled_out"].as_array().unwrap().len()), [0, 1]);
    with_facts(&tuples, &argument("modeflag", 3, "min = 1\nmax = 9"))
        .refuses(&["argument 3 of modeflag is contradicted"]);
}

#[test]
fn bad_argument_facts_are_refused() {
    let cases = [
        (0, "max = 3000", "a launch passes 4"),
        (0, "min = 4000", "a launch passes 2"),
        (1, "bytes = '4KiB'", "its buffer has 20000 bytes"),
        (1, "max = 5", "it is a pointer"),
        (0, "bytes = '1MiB'", "no pointer"),
        (4, "max = 5", "reads no argument 4"),
        (0, "", "needs `min` or `max`"),
        (0, "min = 2\nmax = 1", "`min` is above `max`"),
        (1, "bytes = 'much'", "facts.toml:4"),
    ];
    for (index, limits, cause) in cases {
        with_facts(&[runs("gridstride")], &argument("gridstride", index, limits)).refuses(&[cause]);
    }
    with_facts(&[runs("gridstride")], &argument("gridstride", 1, "bytes = '1MiB'")).exits(0);
}

#[test]
fn an_argument_that_differs_between_runs_is_an_observed_limit() {
    wcet!("analyse", runs("gridstride")).says(&["observed limits: 8 trips", "in argument 0"]);
    let observed = analysed("gridstride");
    let stated =
        with_facts(&[runs("gridstride")], &argument("gridstride", 0, "min = 2500\nmax = 5000")).exits(0).json();
    let (observed, stated) = (&observed["kernels"][0], &stated["kernels"][0]);
    assert_eq!([observed, stated].map(|own| own["loops"][0]["max"].as_u64().unwrap()), [8, 5]);
    assert_eq!((&observed["loops"][0]["basis"], &stated["loops"][0]["basis"]), (&"observed".into(), &"fact".into()));
}

#[test]
fn a_range_beyond_the_runs_raises_its_loop_or_leaves_no_bound() {
    let report = with_facts(&[runs("clip")], &argument("clip", 4, "max = 1000000")).exits(0).json();
    assert_eq!(report["kernels"][0]["loops"][0]["max"], 250_000);
    // This count comes from a division, which is not followed over so wide a range.
    let report = with_facts(&[runs("gridstride")], &argument("gridstride", 0, "max = 1000000")).exits(3).json();
    assert!(report["kernels"][0]["missing"][0].as_str().unwrap().contains("give the loop a flow fact too"));
}

#[test]
fn what_an_earlier_kernels_data_leaves_behind_is_covered() {
    let report = analysed("evict");
    assert!(bound(kernel(&report, "total")) >= crafted("evict", "total"));
    assert!(crafted("evict", "total") > seen(kernel(&report, "total")) * 11 / 10);

    let (all, first) = (analysed("after"), analysed("after/run1.wcet"));
    let (all, first) = (kernel(&all, "columns"), kernel(&first, "columns"));
    assert_eq!((&all["grounds"], &first["grounds"]), (&"regular".into(), &"model".into()));
    assert!(all["parts"]["allowance"].as_u64().unwrap() > 0);
    assert_eq!(bound(all), seen(all) + all["parts"]["allowance"].as_u64().unwrap());
}

#[test]
fn the_regular_part_of_a_kernel_is_as_tight() {
    let report = wcet!("analyse", "--json", data("recorded/spike/runs")).exits(0).json();
    let own = kernel(&report, "spike");
    assert_eq!(own["grounds"], "partly-regular");
    assert!((seen(own)..seen(own) * 102 / 100).contains(&bound(own)));
    assert_eq!(own["parts"].as_object().unwrap().values().map(|part| part.as_u64().unwrap()).sum::<u64>(), bound(own));
}

#[test]
fn a_load_that_data_selects_may_have_served_the_regular_ones_of_its_buffer() {
    let report = analysed("clip");
    let own = kernel(&report, "clip");
    assert!((crafted("clip", "clip")..seen(own) * 115 / 100).contains(&bound(own)));
}

#[test]
fn an_unrolled_copy_and_its_remainder_share_the_sources_iterations() {
    let inputs = [runs("rows"), "--cfg".into(), runs("rows.lineinfo.ptx")];
    let limits = |facts: &str| {
        let report = with_facts(&inputs, facts).exits(0).json();
        report["kernels"][0]["loops"]
            .as_array()
            .unwrap()
            .iter()
            .map(|own| own["max"].as_u64().unwrap())
            .collect::<Vec<_>>()
    };
    let source = |max: u64| format!("[[loop]]\nfunction = 'rows'\nline = 'rows.cu:7'\nmax = {max}\n");
    assert_eq!(limits(""), [0, 3]);
    assert_eq!([2, 3, 4, 11].map(|max| limits(&source(max))), [[0, 2], [0, 3], [1, 3], [2, 3]]);
    with_facts(&inputs, &source(1)).refuses(&["is contradicted"]);
    // A PC names the compiler's loop, and counts its header.
    assert_eq!(limits("[[loop]]\nfunction = 'rows'\npc = 0xc8\nmax = 5\n"), [5, 3]);
}

#[test]
fn a_loop_fact_above_what_the_arguments_allow_is_named() {
    let report = with_facts(&[runs("clip")], "[[loop]]\nfunction = 'clip'\npc = 0x108\nmax = 500\n").exits(0).json();
    assert_eq!(report["kernels"][0]["launch"], analysed("clip")["kernels"][0]["launch"]);
    assert!(report["kernels"][0]["assumptions"][1].as_str().unwrap().contains("An [[argument]] fact covers others"));
}
