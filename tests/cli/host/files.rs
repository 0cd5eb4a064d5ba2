//! What recording does to the user's files.

use super::native::{App, has};
use super::segment;
use crate::support::{self, entries, read};
use std::os::unix::fs::symlink;
use wcet::doctor::Capability;

#[test]
fn runs_leave_the_current_folder_as_it_was() {
    let Some(app) = App::new() else { return };
    let input = app.scratch.write("data/input", "first");
    let settings = app.scratch.write("gpgpusim.config", "-option");
    let before = entries(&app.scratch.path(""));
    let script =
        "./app mark $(cat data/input) mark $(cat gpgpusim.config) && echo >app.1.sm_70.ptx && echo x >data/input";
    let report = app.host_script("--json --runs 2", script).exits(0).json();
    assert_eq!(entries(&app.scratch.path("")), before);
    assert_eq!([read(&input), read(&settings)], ["first", "-option"]);
    assert_eq!(segment(&report, "first", "-option")["count"], 2);

    app.host_script("--runs 2 --out .", script).exits(0);
    let recordings = ["run1.wcet-host", "run2.wcet-host"].map(|name| app.scratch.path(name));
    assert_eq!(entries(&app.scratch.path("")), [&before[..], &recordings].concat());
}

#[test]
fn shared_paths_and_the_folder_of_recordings_are_used_in_place() {
    let Some(app) = App::new() else { return };
    let log = app.scratch.write("results/log", "");
    let script = "./app mark a mark b && echo {seed} | tee -a results/log kept/log beside";
    app.host_script("--runs 2 --share results --out kept", script).exits(0);
    assert_eq!([read(&log), read(&app.scratch.path("kept/log"))], ["1\n2\n"; 2]);
    assert!(!app.scratch.path("beside").exists());

    app.host_script("--share .", script).exits(0);
    assert_eq!(read(&app.scratch.path("beside")), "1\n");
    app.host_script("--share absent", script).refuses(&["absent"]);
}

#[test]
fn the_seed_is_filled_into_every_word() {
    let Some(app) = App::new() else { return };
    symlink(&app.path, app.scratch.path("app1")).unwrap();
    let mut wcet = support::command();
    wcet.current_dir(app.scratch.path("")).args("host --json -- ./app{seed} mark a{seed} mark {input}".split(' '));
    assert_eq!(segment(&support::run(&mut wcet, b"").exits(0).json(), "a1", "{input}")["count"], 1);
}

#[test]
fn samples_replace_no_file() {
    let Some(app) = App::new().filter(|_| has(Capability::Sampling)) else { return };
    let earlier = app.scratch.write("kept/run2.perf.data", "the user's");
    // Without --sample, the file would be taken for the samples of run 2.
    for options in ["--runs 2 --out kept --sample", "--runs 2 --out kept"] {
        app.host(options, "mark a mark b").refuses(&["kept/run2.perf.data", "--out"]);
        assert_eq!(entries(&app.scratch.path("kept")), std::slice::from_ref(&earlier));
    }
    assert_eq!(read(&earlier), "the user's");

    let script = "./app mark a mark b && printf later >new/run2.perf.data";
    app.host_script("--runs 2 --out new --sample", script).refuses(&["new/run2.perf.data"]);
    assert_eq!(read(&app.scratch.path("new/run2.perf.data")), "later");
}
