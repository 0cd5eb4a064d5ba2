//! No output replaces a file that the user cannot make again.

use crate::inputs::{dump, trace};
use crate::stand_in::Project;
use crate::support::{Ran, Scratch, data, entries, read, wcet};
use std::fs;

#[track_caller]
fn spares(ran: Ran, what: &str) {
    let ran = ran.exits(2);
    assert!(ran.stderr.contains(what) && ran.stderr.contains("help: "), "no `{what}` in: {}", ran.stderr);
}

#[test]
fn no_output_replaces_a_trace_a_program_or_facts_under_any_name() {
    let bytes = |path: &str| fs::read(data(path)).unwrap();
    let precious = [
        (trace("axpy", 1).into_bytes(), "a trace"),
        (trace("axpy", 1).replace('\n', "\r\n").into_bytes(), "a trace"),
        (read(&data("logs/axpy/log.txt.zst")).into_bytes(), "a trace"),
        (bytes("apps/axpy/runs/run1.gpgpusim.zst"), "binary"),
        (bytes("stored/version1.wcet"), "binary"),
        (b"wcet: unfinished run\n{}\n".to_vec(), "unfinished run"),
        (dump("rare").into_bytes(), "a program"),
        (bytes("apps/rare/rare.1.sm_70.ptx"), "a program"),
        (bytes("apps/retry/facts.toml"), "flow facts"),
    ];
    for (contents, what) in precious {
        let scratch = Scratch::new();
        let file = scratch.write("precious", &contents);
        for option in ["--csv", "--html", "--junit"] {
            spares(wcet!("analyse", option, file, data("stored/version1.wcet")), what);
        }
        let model = scratch.write("models/_Z4axpyiiPKiPi.lp", &contents);
        spares(wcet!("analyse", "--lp", scratch.path("models"), data("stored/version1.wcet")), what);
        assert!([file, model].iter().all(|file| fs::read(file).unwrap() == contents), "{what}");
    }
}

#[test]
fn a_damaged_run_or_a_source_file_is_spared_by_its_name() {
    let scratch = Scratch::new();
    for name in ["run1.gpgpusim", "kernel.cu", "gpgpusim.config"] {
        spares(wcet!("analyse", "--csv", scratch.write(name, "mine"), data("stored/version1.wcet")), name);
        assert_eq!(read(&scratch.path(name)), "mine");
    }
}

#[test]
fn no_output_replaces_an_input_or_another_output() {
    let project = Project::new("tuples");
    project.write("old.json", project.wcet("analyse --json --cfg dump.txt -- ./app").exits(0).stdout);
    project.write("facts", "");
    project.write("in/a", "1 2 3");
    fs::hard_link(project.path("in/a"), project.path("linked")).unwrap();
    let before = project.files();
    for line in [
        "wcet-runs --baseline old.json --junit ./old.json",
        "wcet-runs --facts facts --html facts",
        "--csv app -- ./app",
        "--inputs 'in/*' --csv linked -- ./app {input}",
    ] {
        spares(project.wcet(&format!("analyse {line}")), "an input");
    }
    spares(project.wcet("analyse wcet-runs --csv both --html ./both"), "two outputs");
    assert_eq!((project.files(), project.started()), (before, vec![1]));
}

#[test]
fn earlier_outputs_are_replaced_even_in_the_folder_of_runs() {
    let scratch = Scratch::new();
    scratch.write("run1.gpgpusim", trace("split", 1));
    let [csv, html, junit] = ["edges.csv", "page.html", "out.xml"].map(|name| scratch.write(name, "old"));
    for _ in 0..2 {
        let (ptx, folder) = (data("apps/split/split.lineinfo.ptx"), scratch.path(""));
        wcet!("analyse", "--cfg", ptx, folder, "--csv", csv, "--html", html, "--junit", junit).exits(0);
    }
    assert!(entries(&scratch.path("")).iter().all(|file| read(file) != "old"));
}
