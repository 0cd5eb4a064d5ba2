//! No check passes on runs that are missing, stale or repeated.

use crate::inputs::trace;
use crate::stand_in::{Project, stored};
use crate::support::{Scratch, data, kernel, read, wcet};
use itertools::Itertools;
use serde_json::{Value, json};

#[test]
fn a_pending_run_blocks_every_check() {
    let project = Project::new("broken 3 && hang; tuples");
    project.wcet("analyse --cfg dump.txt --runs 2 --first-seed 9 --out more -- ./app").exits(0);
    project.write("old.json", project.wcet("analyse --json more").exits(0).stdout);
    let mut recording = project.start("analyse --cfg dump.txt --runs 3 -j 1 -- ./app");
    project.hanging(3);
    recording.kill().unwrap();
    recording.wait().unwrap();

    for line in [
        "wcet-runs --deadline 999999",
        "wcet-runs --baseline old.json --tolerance 900%",
        "wcet-runs --validate more",
        "more --validate wcet-runs",
    ] {
        project.wcet(&format!("analyse {line}")).refuses(&["run3.pending", "--resume"]);
    }
    let report = project.wcet("analyse wcet-runs --deadline 999999 --json --junit out.xml").exits(1).json();
    assert_eq!(report["pending_runs"], json!(["wcet-runs/run3.pending"]));
    assert_eq!(kernel(&report, "branches")["launch"]["bound"], Value::Null);
    assert_eq!(report["checks"][0]["verdict"], "undecided");
    let text = read(&project.path("out.xml"));
    let xml = roxmltree::Document::parse(&text).unwrap();
    let mut failures = xml.descendants().filter(|node| node.has_tag_name("failure"));
    assert!(failures.any(|node| node.attribute("message").unwrap().contains("run3.pending")), "{text}");

    // Without a check, a look at the runs so far is allowed, and says what it leaves out.
    project.wcet("analyse wcet-runs").exits(0).says(&["run3.pending"]);
    assert_eq!(project.wcet("analyse wcet-runs --json").exits(0).json()["pending_runs"], report["pending_runs"]);
}

#[test]
fn a_resume_counts_no_run_whose_program_or_input_has_changed() {
    let project = Project::new(r#"cat "$1""#);
    let recording = |seed: u32| read(&project.scratch.path(&format!("recordings/run{seed}")));
    project.write("in/a", recording(1));
    project.write("in/b", recording(2));
    project.write("table", "1");
    let resume = || project.wcet("analyse --cfg dump.txt -j 1 --inputs 'in/*' --resume -- ./app {input} --with=table");
    resume().exits(0);
    project.write("in/a", recording(1));
    assert!(resume().exits(0).stderr.contains("stored 0 new runs"));

    project.write("in/b", recording(3));
    let ran = resume().exits(0);
    assert!(ran.stderr.contains("in/b has changed") && ran.stderr.contains("stored 1 new run"), "{}", ran.stderr);
    project.has_the_result_of(3);

    project.set_script(r#"cat "$1" # built again"#);
    assert!(resume().exits(0).stderr.contains("stored 2 new runs"));
    project.write("table", "2");
    assert!(resume().exits(0).stderr.contains("stored 2 new runs"));
    assert!(resume().exits(0).stderr.contains("stored 0 new runs"));
}

#[test]
fn a_resume_does_not_take_the_applications_output_for_an_input() {
    let project = Project::new(r#"echo $WCET_SEED >>"$1"; tuples"#);
    let line = format!("analyse --cfg dump.txt -j 1 --runs 2 --resume -- ./app {:?}", project.scratch.write("log", ""));
    (0..2).for_each(|_| drop(project.wcet(&line).exits(0)));
    assert_eq!(project.kept(), stored(2));
}

#[test]
fn a_resume_cannot_tell_that_a_run_of_format_1_is_current() {
    let project = Project::new("log").with_log("axpy");
    std::fs::remove_file(project.path("gpgpusim.config")).unwrap();
    std::fs::rename(project.path("app"), project.path("cuda_app")).unwrap();
    project.write("wcet-runs/run1.wcet", std::fs::read(data("stored/version1.wcet")).unwrap());
    let ran = project.wcet("analyse --resume -- ./cuda_app").exits(0);
    assert!(ran.stderr.contains("format 1") && project.kept() == stored(2), "{}", ran.stderr);
}

#[test]
fn seeds_count_from_the_first_seed() {
    let project = Project::new("tuples");
    let record = |options: &str| project.wcet(&format!("analyse --cfg dump.txt {options} -- ./app")).exits(0);
    record("--runs 2 --first-seed 11");
    record("--runs 3 --first-seed 11 --resume");
    record("--runs 2 --first-seed 10");
    record("--runs 1 --first-seed 17 --resume");
    record("--runs 1");
    assert_eq!(project.started(), [10, 11, 12, 13, 14, 17, 18]);
}

#[test]
fn a_repeated_run_changes_no_bound() {
    for app in ["spmv", "search", "histogram"] {
        let (scratch, folder) = (Scratch::new(), data(&format!("apps/{app}")));
        (0..40).for_each(|copy| drop(scratch.write(&format!("copies/run{copy}"), trace(app, 1))));
        let joined = scratch.write("joined", [2, 2, 2, 3, 1].map(|seed| trace(app, seed)).join(""));
        let bounds = |more: &[&std::path::Path]| {
            let mut command = crate::support::command();
            command.args(["analyse", "--json", "--cfg"]).args([folder.join("dump.txt"), folder.join("runs")]);
            let report = crate::support::run(command.args(more), b"").exits(0).json();
            let own = kernel(&report, app);
            (report["runs"].clone(), json!([own["launch"]["bound"], own["parts"], own["loops"], own["path"]]))
        };
        let (plain, repeated) = (bounds(&[]), bounds(&[&scratch.path("copies"), &joined]));
        assert_eq!((repeated.0, repeated.1), (json!(65), plain.1), "{app}");
    }
}

#[test]
fn the_stages_of_settling_do_not_depend_on_which_copy_is_read_first() {
    let scratch = Scratch::new();
    (0..16).for_each(|copy| drop(scratch.write(&format!("run{copy}"), trace("spmv", 1 + copy % 5))));
    let report = |jobs| wcet!("analyse", "--json", "-j", jobs, "--cfg", data("apps/spmv/dump.txt"), scratch.path(""));
    assert!(["1", "3", "8", "16"].map(|jobs| report(jobs).exits(0).stdout).iter().all_equal());
}
