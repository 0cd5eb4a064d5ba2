//! Deadlines, baselines, and the reports for people and for other programs.

mod baselines;
mod outputs;
mod recordings;
mod statements;
mod validation;

use crate::inputs::{dump, trace};
use crate::support::{Ran, Scratch, command, data, entries, kernel, read, run, wcet};
use itertools::Itertools;
use serde_json::json;
use std::process::Stdio;

fn pipeline(arguments: &[&str]) -> Ran {
    run(
        command()
            .args(["analyse", "--cfg", "data/apps/pipeline/pipeline.lineinfo.ptx", "data/apps/pipeline/runs"])
            .args(arguments),
        b"",
    )
}

#[test]
fn a_deadline_is_met_up_to_the_last_cycle() {
    let bound = kernel(&pipeline(&["--json"]).json(), "classify")["launch"]["bound"].as_u64().unwrap();
    pipeline(&["--deadline", &bound.to_string()]).exits(0);
    pipeline(&["--deadline", &(bound - 1).to_string()]).exits(4).says(&[
        "FAILED Deadline: the bound of classify",
        "1 (0.0%) above",
        "pipeline.cu:",
    ]);
    pipeline(&["--deadline", "100", "--deadline", "smooth=90000", "--deadline", "_Z8classifyPKiPi=90000"]).exits(0);
    pipeline(&["--deadline", "100", "--kernel", "smo*"]).exits(4).says(&["bound of smooth"]);
    pipeline(&["--deadline", "other=1"]).exits(2);
    pipeline(&["--deadline", "unused=1"]).refuses(&["no run launches"]);
    pipeline(&["--deadline", "1.5"]).exits(2);
    wcet!("analyse", "--cfg", data("apps/retry/dump.txt"), data("apps/retry/runs"), "--deadline", "9000").exits(3);
}

#[test]
fn a_clock_turns_cycles_into_time_and_back() {
    pipeline(&["--deadline", "40us"]).exits(2);
    let report = pipeline(&["--json", "--clock", "1.2GHz", "--deadline", "80us"]).exits(0).json();
    assert_eq!(json!([report["clock_hz"], report["checks"][0]["limit"]]), json!([1_200_000_000, 96_000]));
    wcet!("analyse", data("logs/odd-control/log.txt.zst"), "--kernel", "empty", "--deadline", "0.07us")
        .exits(4)
        .says(&["1365 MHz", "108 79.13 ns", "deadline of 95"]);
}

#[test]
fn kernels_are_selected_by_name() {
    let names = |pattern| {
        pipeline(&["--json", "--kernel", pattern]).exits(0).json()["kernels"]
            .as_array()
            .unwrap()
            .iter()
            .map(|own| own["demangled"].clone())
            .collect_vec()
    };
    assert_eq!([names("smooth"), names("class"), names("*s?fy")].concat(), ["smooth", "classify", "classify"]);
    pipeline(&["--kernel", "nothing"]).exits(2);
    pipeline(&["--kernel", "unused"]).exits(2);
}

#[test]
fn a_baseline_names_the_lines_that_grew_in_another_build() {
    let scratch = Scratch::new();
    let (ptx, runs) = (data("apps/retry/retry.lineinfo.ptx"), data("apps/retry/runs"));
    let facts =
        |max| scratch.write("facts.toml", format!("[[loop]]\nfunction = 'retry'\nline = 'retry.cu:7'\nmax = {max}"));
    let baseline =
        scratch.write("old.json", wcet!("analyse", "--json", "--cfg", ptx, runs, "--facts", facts(10)).exits(0).stdout);
    wcet!("analyse", "--cfg", ptx, runs, "--facts", facts(10), "--baseline", baseline)
        .exits(0)
        .says(&["within its baseline"]);

    // The new build has a function before the kernel, so every PC has moved.
    let moved =
        scratch.write("new.ptx", read(&ptx).replacen(".visible .entry", ".func f()\n{\nret;\n}\n.visible .entry", 1));
    let shifted = |seed| {
        crate::inputs::map_tuples(&trace("retry", seed), |[pc, warp, sm, cycle]| {
            Some(format!("{:#x}, {warp}, {sm}, {cycle}", u64::from_str_radix(&pc[2..], 16).unwrap() + 8))
        })
    };
    let runs = scratch.write("new.gpgpusim", (1..=20).map(shifted).join(""));
    let compare = |tolerance| {
        wcet!("analyse", "--cfg", moved, runs, "--facts", facts(11), "--baseline", baseline, "--tolerance", tolerance)
    };
    let ran = compare("5%").exits(4).says(&[
        "bound of retry",
        "loop at retry.cu:7 grew from 10 to 11",
        "code at retry.cu:7 grew",
    ]);
    assert_eq!(ran.stdout.matches(" grew ").count(), 2);
    compare("10%").exits(0);

    pipeline(&["--baseline", baseline.to_str().unwrap()]).refuses(&["bounds none of these kernels"]);
    pipeline(&["--baseline", baseline.to_str().unwrap(), "--method", "classic"]).refuses(&["another --method"]);
    pipeline(&["--baseline", "Cargo.toml"]).refuses(&["not a report"]);
}

#[test]
fn names_stay_text_in_xml_csv_and_the_terminal() {
    let (scratch, name) = (Scratch::new(), "=cmd|\"<x>&\u{1b}[31m,");
    let program = scratch.write("dump.txt", dump("axpy").replace("'_Z4axpyiiPKiPi'", &format!("'{name}'")));
    let runs = scratch.write("run.gpgpusim", trace("axpy", 1).replace("_Z4axpyiiPKiPi", name));
    let (junit, csv) = (scratch.path("new/out.xml"), scratch.path("out.csv"));
    let ran = wcet!(
        "analyse",
        "--cfg",
        program,
        runs,
        "--deadline",
        "10",
        "--junit",
        junit,
        "--csv",
        csv,
        "--lp",
        scratch.path("lp")
    )
    .exits(4);
    assert!(
        !ran.stdout.contains('\u{1b}') && !entries(&scratch.path("lp")).iter().any(|model| read(model).contains("cmd"))
    );

    let text = read(&junit);
    let xml = roxmltree::Document::parse(&text).unwrap();
    let cases = xml.descendants().filter(|node| node.has_tag_name("testcase"));
    let found = cases
        .map(|case| (case.attribute("classname").unwrap(), case.children().any(|child| child.has_tag_name("failure"))))
        .collect_vec();
    assert_eq!(found, [false, true].map(|failed| ("=cmd|\"<x>&\u{fffd}[31m,", failed)));
    assert_eq!(xml.root_element().attribute("failures"), Some("1"));

    let rows: Vec<_> = csv::Reader::from_path(&csv).unwrap().records().try_collect().unwrap();
    assert_eq!((rows.len(), &rows[0][0], &rows[0][1]), (3, &*format!("'{name}"), "0x0"));
}

#[test]
fn the_text_report_fits_100_columns_and_has_no_colour_in_a_pipe() {
    let scratch = Scratch::new();
    let name = format!("_Z300{}v", "k".repeat(300));
    let program = scratch.write("dump.txt", dump("search").replace("_Z6searchiPKiS0_Pi", &name));
    let runs = scratch
        .write(&format!("{}/run.gpgpusim", "long".repeat(40)), trace("search", 1).replace("_Z6searchiPKiS0_Pi", &name));
    for ran in [pipeline(&["-v", "--deadline", "1"]), wcet!("analyse", "-v", "--cfg", program, runs, "--clock", "1GHz")]
    {
        let ran = ran.says(&["Largest contributors", "Divergence costs", "Coverage", "BCET ACET WCET WCEC"]);
        assert!(
            ran.stdout.lines().all(|line| line.chars().count() <= 100 && !line.contains('\u{1b}')),
            "{}",
            ran.stdout
        );
    }
}

#[test]
fn equal_input_gives_equal_bytes_with_any_number_of_jobs() {
    let outputs = ["1", "2", "7"].map(|jobs| pipeline(&["--json", "--jobs", jobs]).exits(0));
    assert!(outputs.iter().map(|ran| &ran.stdout).all_equal());
    let stages = kernel(&outputs[0].json(), "classify")["settling"]
        .as_array()
        .unwrap()
        .iter()
        .map(|stage| stage["runs"].clone())
        .collect_vec();
    assert_eq!(stages, [1, 2, 4, 8, 16, 20]);
}

#[test]
fn a_closed_pipe_ends_quietly() {
    let (reader, writer) = std::io::pipe().unwrap();
    drop(reader);
    let output = command()
        .args(["analyse", "--json", "--deadline", "1", "data/logs/axpy/log.txt.zst"])
        .stdout(writer)
        .stderr(Stdio::piped())
        .output()
        .unwrap();
    assert_eq!((output.status.code(), &output.stderr[..]), (Some(4), &b""[..]));
}

#[test]
fn output_is_checked_first_and_never_half_replaced() {
    let scratch = Scratch::new();
    let (old, empty) = (scratch.write("edges.csv", "good"), scratch.write("empty.gpgpusim", ""));
    for option in ["--csv", "--junit", "--lp", "--dot", "--udraw"] {
        wcet!("analyse", empty, option, old.join("inside")).refuses(&["edges.csv/inside", "cannot be written"]);
    }
    wcet!("analyse", "--cfg", data("apps/axpy/dump.txt"), empty, "--csv", old).exits(1);
    assert_eq!((read(&old), entries(&scratch.path("")).len()), ("good".into(), 2));
}
