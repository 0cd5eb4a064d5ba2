//! The JSON Schema, and the output that it describes.

use crate::support::{Scratch, data, kernel, read, wcet};
use itertools::Itertools;
use schemars::generate::SchemaSettings;
use serde_json::{Value, json};
use std::path::Path;

const SCHEMA: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/docs/report.schema.json");

/// The schema of what is written, in which a field that can be null is still required.
fn generated() -> Value {
    let generator = SchemaSettings::draft2020_12().for_serialize().into_generator();
    generator.into_root_schema_for::<wcet::report::Report>().to_value()
}

fn analyse(app: &str, program: &str, more: &[&str]) -> Value {
    let (program, runs) = (data(&format!("apps/{app}/{program}")), data(&format!("apps/{app}/runs")));
    let mut command = crate::support::command();
    crate::support::run(command.args(["analyse", "--json", "--cfg"]).args([program, runs]).args(more), b"").json()
}

fn with_lines(app: &str) -> Value {
    analyse(app, &format!("{app}.lineinfo.ptx"), &[])
}

#[test]
fn the_committed_schema_is_current() {
    let text = serde_json::to_string_pretty(&generated()).unwrap() + "\n";
    if std::env::var_os("WCET_UPDATE_DOCS").is_some() {
        std::fs::write(SCHEMA, &text).unwrap();
    }
    assert!(read(Path::new(SCHEMA)) == text, "{SCHEMA} is out of date; run this test with WCET_UPDATE_DOCS=1");
}

#[test]
fn every_kind_of_report_fits_the_schema() {
    let validator = jsonschema::validator_for(&generated()).unwrap();
    let (scratch, bounded) = (Scratch::new(), with_lines("pipeline"));
    let baseline = scratch.write("baseline.json", bounded.to_string());
    let checks = ["--deadline", "1us", "--clock", "1GHz", "--baseline", baseline.to_str().unwrap()];
    let reports = [
        (bounded, "bounded"),
        (analyse("pipeline", "dump.txt", &checks), "bounded"),
        (with_lines("retry"), "unbounded"),
        (analyse("calls", "dump.txt", &["--method", "classic"]), "bounded"),
        (analyse("split", "dump.txt", &["--validate", "data/apps/split/crafted.gpgpusim.zst"]), "bounded"),
        (wcet!("analyse", "--json", data("logs/two-streams/log.txt.zst")).json(), "bounded"),
        (wcet!("graph", "--json", "--cfg", data("apps/tangle/tangle.lineinfo.ptx")).json(), "not-run"),
    ];
    for (report, status) in &reports {
        assert!(report["kernels"].as_array().unwrap().iter().any(|kernel| kernel["status"] == *status));
        let errors = validator.iter_errors(report).map(|error| format!("{}: {error}", error.instance_path()));
        assert_eq!(errors.collect_vec(), [""; 0]);
    }
}

#[test]
fn the_fixed_fields_are_required_and_typed() {
    let (validator, report) = (jsonschema::validator_for(&generated()).unwrap(), with_lines("split"));
    let fixed = [
        ("", &["schema", "issues", "functions", "kernels"][..]),
        ("/functions/0", &["name", "blocks"]),
        ("/functions/0/blocks/0", &["pc", "successors", "idom", "ipdom", "covered"]),
        ("/kernels/0", &["name", "status", "launches", "warps", "warp", "launch"]),
        ("/kernels/0/warp", &["observed_max", "bound"]),
        ("/kernels/0/launch", &["observed_max", "bound"]),
    ];
    for (place, field) in fixed.iter().flat_map(|(place, fields)| fields.iter().map(move |field| (*place, *field))) {
        let mut changed = report.clone();
        changed.pointer_mut(place).unwrap()[field] = json!(0.5);
        assert!(!validator.is_valid(&changed), "{place}/{field} may be a fraction");
        changed.pointer_mut(place).unwrap().as_object_mut().unwrap().remove(field);
        assert!(!validator.is_valid(&changed), "{place}/{field} may be left out");
    }
}

#[test]
fn the_lines_share_out_the_worst_path() {
    for app in ["search", "matmul", "calls", "split", "branches"] {
        for kernel in with_lines(app)["kernels"].as_array().unwrap() {
            let sum = |list: &str, field: &str| -> u64 {
                kernel[list].as_array().unwrap().iter().map(|item| item[field].as_u64().unwrap()).sum()
            };
            // The compiler gives a few instructions of `calls` no line.
            let (lines, path) = (sum("lines", "own_cycles"), sum("path", "cycles"));
            let least = if app == "calls" { path - path / 20 } else { path };
            assert!((least..=path).contains(&lines), "{app}: {lines} of {path}");
        }
    }
    assert_eq!(kernel(&analyse("split", "dump.txt", &[]), "split")["lines"], json!([]));
}

#[test]
fn inlined_code_counts_for_its_own_line_and_for_the_call() {
    let report = with_lines("split");
    let lines = kernel(&report, "split")["lines"].as_array().unwrap();
    let line = |number: u32| lines.iter().find(|line| line["line"] == number).unwrap();
    let cycles = |number, field: &str| line(number)[field].as_u64().unwrap();
    assert_eq!((&line(7)["file"], &line(77)["instructions"]), (&json!("../../kernels/split.cu"), &json!(1)));
    assert_eq!(cycles(7, "cycles"), cycles(7, "own_cycles") + cycles(77, "cycles"));
    // Line 7 waits for three loads, and line 5 for none.
    assert!(cycles(77, "cycles") > 0 && cycles(7, "own_cycles") > 10 * cycles(5, "cycles"));
}

#[test]
fn an_atomic_pays_for_the_wait_after_it() {
    let report = with_lines("search");
    let lines = kernel(&report, "search")["lines"].as_array().unwrap();
    let cycles = |number: u32| lines.iter().find(|line| line["line"] == number).unwrap()["cycles"].as_u64().unwrap();
    // Line 19 is the atomicAdd, and line 20 the closing brace, which has the jump after it.
    assert!(cycles(19) > 10 * cycles(20));
}

#[test]
fn lines_that_never_ran_are_not_covered() {
    let report = with_lines("retry");
    let retry = kernel(&report, "retry");
    let line = retry["lines"].as_array().unwrap().iter().find(|line| line["line"] == 7).unwrap();
    assert!(line["covered"].as_u64() < line["instructions"].as_u64() && line["cycles"].is_null());
    assert!(retry["unreached"].as_array().unwrap().contains(&json!(0xb0)));
}
