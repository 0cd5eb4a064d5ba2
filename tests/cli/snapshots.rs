//! Whole reports, pinned. `cargo insta review` shows what a change does to them.

use crate::support::{command, data, entries, run};

/// The text report, and a hash of all that the JSON says beyond it.
fn report(arguments: &[&str]) -> String {
    let analyse = |more: &[&str]| run(command().arg("analyse").args(arguments).args(more), b"");
    let (text, json) = (analyse(&[]), analyse(&["--json"]));
    let hash = xxhash_rust::xxh3::xxh3_64(json.stdout.as_bytes());
    format!("{}{}exit {}, JSON {hash:016x}\n", text.stderr, text.stdout, text.code)
}

fn names(folder: &str) -> Vec<String> {
    entries(&data(folder)).iter().map(|path| path.file_name().unwrap().display().to_string()).collect()
}

#[test]
fn applications() {
    for app in names("apps") {
        let (program, runs) = (format!("data/apps/{app}/{app}.1.sm_70.ptx"), format!("data/apps/{app}/runs"));
        insta::assert_snapshot!(format!("app-{app}"), report(&["--cfg", &program, &runs]));
    }
}

#[test]
fn logs() {
    for case in names("logs") {
        insta::assert_snapshot!(format!("log-{case}"), report(&[&format!("data/logs/{case}/log.txt.zst")]));
    }
}

#[test]
fn stored_runs() {
    for name in ["after", "clip", "convolve", "evict", "gridstride", "pipeline", "rows", "split"] {
        insta::assert_snapshot!(format!("stored-{name}"), report(&[&format!("data/runs/{name}")]));
    }
}
