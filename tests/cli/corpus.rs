//! The recordings in `data/`, against the simulator's own figures.

use crate::support::{data, entries, kernel, read, wcet};
use serde_json::{Value, json};
use std::ops::ControlFlow;
use std::path::{Path, PathBuf};
use wcet::trace::{Reading, Source};

pub fn expected(folder: &Path) -> Value {
    serde_json::from_str(&read(&folder.join("expected.json"))).unwrap()
}

/// An application's dump and its PTX.
pub fn programs(app: &Path) -> [PathBuf; 2] {
    [app.join("dump.txt"), app.join(format!("{}.1.sm_70.ptx", app.file_name().unwrap().display()))]
}

#[test]
fn graphs_counts_and_classic_bounds_are_the_expected_ones() {
    for app in entries(&data("apps")) {
        let expected = expected(&app);
        for program in programs(&app) {
            let report =
                wcet!("analyse", "--json", "--method", "classic", "--cfg", program, app.join("runs")).exits(0).json();
            for (name, blocks) in expected["functions"].as_object().into_iter().flatten() {
                let function = report["functions"].as_array().unwrap().iter().find(|own| own["name"] == *name).unwrap();
                let mut own = function["blocks"].clone();
                own.as_array_mut()
                    .unwrap()
                    .iter_mut()
                    .for_each(|block| drop(block.as_object_mut().unwrap().remove("source")));
                assert_eq!(own, *blocks, "{name}");
            }
            for (name, figures) in expected["kernels"].as_object().unwrap() {
                let own = kernel(&report, name);
                let found = json!({
                    "launches": own["launches"],
                    "warps": own["warps"],
                    "warp_observed_max": own["warp"]["observed_max"],
                    "launch_observed_max": own["launch"]["observed_max"],
                    "classic_warp_bound": own["warp"]["bound"],
                });
                for (field, value) in found.as_object().unwrap().iter().filter(|(field, _)| !figures[field].is_null()) {
                    assert_eq!(*value, figures[field], "{field} of {name}");
                }
                assert_eq!(own["exact"], true);
                for level in ["warp", "launch"] {
                    assert!(own[level]["bound"].as_u64().unwrap() >= own[level]["observed_max"].as_u64().unwrap());
                }
            }
        }
    }
}

#[test]
fn a_dump_and_its_ptx_give_the_same_kernels() {
    for app in entries(&data("apps")) {
        let [dump, ptx] =
            programs(&app).map(|program| wcet!("analyse", "--json", "--cfg", program, app.join("runs")).json());
        for own in dump["kernels"].as_array().unwrap() {
            let other = kernel(&ptx, own["name"].as_str().unwrap());
            // Only PTX gives the size of a variable, which limits what data can do with it.
            let has_variables = read(&programs(&app)[1]).contains(".shared .align");
            match has_variables && own["launch"]["bound"] != other["launch"]["bound"] {
                true => assert!(own["launch"]["bound"].as_u64() > other["launch"]["bound"].as_u64()),
                false => assert_eq!(own, other, "{}", app.display()),
            }
            assert_eq!([&own["edges"], &own["coverage"]], [&other["edges"], &other["coverage"]]);
        }
    }
}

fn issues(path: &Path) -> Vec<(u64, u16, u16, u64)> {
    let mut all = Vec::new();
    let collect = |batch: &wcet::trace::Batch| {
        all.extend(batch.issues.iter().map(|issue| (issue.pc.0, issue.slot.0, issue.sm.0, issue.cycle.0)));
        Ok(ControlFlow::Continue(()))
    };
    Source::file(path).read(Reading::default(), collect).unwrap();
    all
}

#[test]
fn complete_logs_give_what_really_issued() {
    for case in entries(&data("logs")).into_iter().filter(|case| expected(case)["complete"] == true) {
        let (expected, log) = (expected(&case), case.join("log.txt.zst"));
        // One kernel may loop for ever in a block that did not run.
        let report = wcet!("analyse", "--json", log).exits(if case.ends_with("endless-loop") { 3 } else { 0 }).json();
        assert_eq!(report["issues"], expected["issues"]);
        for (name, figures) in expected["kernels"].as_object().unwrap() {
            let own = kernel(&report, name);
            assert_eq!(own["launches"], figures["launches"]);
            match &figures["launch_observed_max"] {
                Value::Null => assert_eq!(own["launch_time"], "issues"),
                time => assert_eq!(own["launch"]["observed_max"], *time),
            }
        }
        assert_eq!(issues(&log), issues(&case.join("issues.txt.zst")), "{}", case.display());
    }
}

#[test]
fn incomplete_logs_each_name_their_cause() {
    for (case, cause) in
        [("merged-stderr", "standard error"), ("one-core", "only core 0"), ("cut-short", "cycle or instruction limit")]
    {
        wcet!("analyse", data(&format!("logs/{case}/log.txt.zst"))).refuses(&["log.txt.zst:", cause]);
    }
}
