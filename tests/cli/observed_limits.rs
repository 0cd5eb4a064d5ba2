//! Limits that only the runs support: how they show, what they do to checks, and how they become facts.

use crate::support::{Scratch, data, entries, read, wcet};
use serde_json::{Value, json};

fn limits(report: &Value) -> usize {
    report["kernels"].as_array().unwrap().iter().map(|own| own["observed_limits"].as_array().unwrap().len()).sum()
}

#[test]
fn no_check_passes_on_one() {
    let (scratch, runs) = (Scratch::new(), data("recorded/newton/format1"));
    let baseline = scratch.write("baseline.json", wcet!("analyse", "--json", runs).exits(0).stdout);
    let junit = scratch.path("junit.xml");
    wcet!("analyse", runs, "--deadline", "1s", "--junit", junit).exits(3).says(&[
        "unknown Deadline",
        "--write-facts",
        "trips of the loop",
    ]);
    assert!(read(&junit).contains("failures=\"1\""));
    wcet!("analyse", runs, "--baseline", baseline).exits(3);
    wcet!("analyse", runs.join("run1.wcet"), runs.join("run2.wcet"), "--validate", runs.join("run3.wcet")).exits(3);
    wcet!("analyse", runs, "--deadline", "100").exits(4);
    wcet!("analyse", data("recorded/newton/runs"), "--deadline", "1s").exits(0);
}

#[test]
fn each_further_trip_costs_what_the_report_says() {
    let (scratch, runs) = (Scratch::new(), data("recorded/newton/format1"));
    let report = wcet!("analyse", "--json", runs).exits(0).json();
    let (own, limit) = (&report["kernels"][0], &report["kernels"][0]["observed_limits"][0]);
    let [max, each, bound] =
        [&limit["max"], &limit["cycles_per_trip"], &own["launch"]["bound"]].map(|own| own.as_u64().unwrap());
    let fact = limit["fact"].as_str().unwrap().replace(&format!("max = {max}"), "max = 50");
    let stated = wcet!("analyse", "--json", runs, "--facts", scratch.write("facts.toml", fact)).exits(0).json();
    let (stated, foretold) = (stated["kernels"][0]["launch"]["bound"].as_u64().unwrap(), bound + (50 - max) * each);
    assert!(stated.abs_diff(foretold) * 50 < stated, "{stated} and {foretold}");
    assert!(stated >= 5429);
}

#[test]
fn the_facts_that_are_written_let_a_check_pass() {
    let stored = entries(&data("runs")).into_iter().filter(|runs| runs.is_dir()).map(|runs| vec![runs]);
    let tuples =
        entries(&data("apps")).into_iter().map(|app| vec![app.join("runs"), "--cfg".into(), app.join("dump.txt")]);
    let mut limited = 0;
    for inputs in stored.chain(tuples) {
        let scratch = Scratch::new();
        let (facts, analyse) = (scratch.path("facts.toml"), |more: &[&str]| {
            crate::support::run(crate::support::command().args(["analyse", "--json"]).args(&inputs).args(more), b"")
        });
        let before = analyse(&["--write-facts", facts.to_str().unwrap()]);
        if before.code == 0 && limits(&before.json()) > 0 {
            let after = analyse(&["--facts", facts.to_str().unwrap(), "--deadline", "1000000000000"]);
            assert_eq!((after.code, limits(&after.json())), (0, 0), "{inputs:?}: {}", read(&facts));
            limited += 1;
        }
    }
    assert!(limited > 20, "{limited}");
}

#[test]
fn written_facts_keep_the_given_ones_and_replace_none() {
    let (scratch, runs) = (Scratch::new(), data("recorded/newton/format1"));
    let mine = "# Reviewed.\r\n[[access]]\r\nfunction = 'newton'";
    let (given, written) = (scratch.write("given.toml", format!("\u{feff}{mine}")), scratch.path("written.toml"));
    wcet!("analyse", runs, "--facts", given, "--write-facts", written).exits(0);
    let text = read(&written);
    assert!(text.starts_with(mine) && text.contains("Each further trip adds"), "{text}");
    wcet!("analyse", runs, "--facts", written).exits(0).says(&["any data, given 2 facts"]);
    wcet!("analyse", runs, "--facts", given, "--write-facts", given).exits(2);
    wcet!("analyse", runs, "--write-facts", written).exits(2);
    assert_eq!(read(&written), text);
}

#[test]
fn what_prevents_a_bound_is_written_to_be_filled_in() {
    let (scratch, app) = (Scratch::new(), data("apps/retry"));
    let written = scratch.path("facts.toml");
    wcet!("analyse", "--cfg", app.join("dump.txt"), app.join("runs"), "--write-facts", written).exits(3);
    assert!(read(&written).contains("# pc = 0xb0"));
    wcet!("analyse", "--cfg", app.join("dump.txt"), app.join("runs"), "--facts", written).exits(3);
}

#[test]
fn a_buffer_whose_size_differs_between_runs_is_one() {
    let (scratch, runs) = (Scratch::new(), data("traps/sizes"));
    let facts = scratch.path("facts.toml");
    let report = wcet!("analyse", "--json", runs, "--write-facts", facts, "--deadline", "1s").exits(3).json();
    let limit = &report["kernels"][0]["observed_limits"][0];
    assert_eq!(json!([limits(&report), limit["kind"], limit["index"]]), json!([1, "buffer", 1]));
    assert!(limit["max"].as_u64().unwrap() > 3 << 16);
    wcet!("analyse", runs, "--facts", facts, "--deadline", "1s").exits(0);
}
