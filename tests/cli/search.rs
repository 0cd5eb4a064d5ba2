//! `wcet search`, on a stand-in for the simulator. It and its application are in `search/`.

#![cfg(all(target_os = "linux", target_env = "gnu"))]

use crate::launch_records::compile;
use crate::stand_in::{Project, finish, interrupt, wait_until};
use crate::support::{Ran, read, run};
use serde_json::{Value, json};
use std::fs;

fn project() -> Project {
    let project = Project::new(r#""$T/cuda"; echo script >>"$T/went-on""#).with_log("branches");
    compile(&project, "../search/simulator.c", "-shared -o libcudart.so");
    compile(&project, "../search/app.c", "-o cuda -L. -lcudart -Wl,-rpath,$ORIGIN,--disable-new-dtags");
    project.scratch.write("trial", r#"echo >>"$T/trials""#);
    project
}

fn trials(project: &Project) -> usize {
    fs::read_to_string(project.scratch.path("trials")).unwrap_or_default().len()
}

fn only(ran: &Ran) -> Value {
    ran.json()["kernels"][0].clone()
}

fn folder(kernel: &Value) -> &str {
    kernel["witness"]["folder"].as_str().unwrap()
}

/// What the stand-in takes on the stored buffer.
fn cycles(project: &Project, kernel: &Value, slowness: usize) -> usize {
    let bytes = fs::read(project.path(folder(kernel)).join("argument_0.bin")).unwrap();
    assert_eq!(bytes.len(), 1024);
    1900 + slowness * bytes.as_chunks().0.iter().filter(|&&word| i32::from_le_bytes(word) % 64 == 0).count()
}

#[test]
fn a_witness_is_found_stored_shown_and_replayed() {
    let project = project();
    let before = project.files();
    let ran = project.wcet("search --runs 20 --json -- ./app").exits(0);
    let found = only(&ran);
    let time = cycles(&project, &found, 1);
    assert!(time >= 1900 + 128, "{time}");
    assert_eq!(
        json!([found["launch"]["witness"], found["launch"]["like_runs"], found["launches"]]),
        json!([time, 1914, 1])
    );
    assert!(ran.stderr.contains("holds the application's data"));
    assert!(found["witness"]["description"][0].as_str().unwrap().starts_with("In argument 0 (indices, flags)"));

    // One run and one capture count too. Only that run went on after its launch.
    assert_eq!((project.started().len(), trials(&project)), (20, 18));
    assert_eq!(read(&project.scratch.path("went-on")), "application\nscript\n");
    assert_eq!(project.files(), before);
    assert_eq!(project.kept(), [".wcet-search", "run1.wcet", &format!("witness-branches-{time}")]);

    assert_eq!(only(&project.wcet("analyse --json wcet-runs").exits(0)), found);
    let row = format!("1,914 1,914 2,{:03}", time % 1000);
    project.wcet("analyse wcet-runs").says(&["Like the runs Witness Bound", &row, "The witness in"]);

    let replay = format!("search --replay {} -- ./app", folder(&found));
    project.wcet(&replay).exits(0).says(&[&format!("{time} cycles")]);
    let slower = format!("{} cycles", cycles(&project, &found, 2));
    run(project.command(&replay).env("SLOWNESS", "2"), b"").refuses(&[&slower, &time.to_string()]);
    fs::write(project.path(folder(&found)).join("argument_0.bin"), [1; 1024]).unwrap();
    project.wcet(&replay).refuses(&["argument_0.bin", "has changed"]);

    project.wcet("clean").exits(0).says(&["1 witness"]);
    assert!(!project.path("wcet-runs").exists());
}

#[test]
fn the_seed_decides_the_search_and_jobs_or_a_launcher_do_not() {
    let journal = |options: &str| {
        let project = project();
        project.wcet(&format!("search --runs 14 {options} -- ./app")).exits(0);
        let mut lines: Vec<_> = read(&project.path("wcet-runs/.wcet-search")).lines().map(String::from).collect();
        lines.sort();
        lines
    };
    let alone = journal("--jobs 1");
    assert_eq!(alone, journal("--jobs 3 --launcher env"));
    assert_ne!(alone, journal("--seed 2"));
}

#[test]
fn an_interrupted_search_keeps_its_witness_and_goes_on() {
    let project = project();
    let hangs = r#"echo >>"$T/trials"; [ "$(wc -l <"$T/trials")" -ne 6 ] || sleep 600"#;
    project.scratch.write("trial", hangs);
    let child = project.start("search --runs 20 --jobs 1 -- ./app");
    wait_until("the sixth trial hangs", || trials(&project) == 6);
    project.wcet("search -- ./app").refuses(&["another search"]);
    interrupt(&child);
    finish(child).refuses(&["interrupted", "--resume"]);
    assert!(only(&project.wcet("analyse --json wcet-runs").exits(0))["launch"]["witness"].as_u64().unwrap() > 1904);

    // The run is there now, so 19 simulations are left after the capture, of which 5 were made.
    project.wcet("search --runs 20 --resume -- ./app").exits(0);
    assert_eq!(trials(&project), 6 + 14);
    project.wcet("search --runs 20 --resume -- ./app").exits(0);
    assert_eq!(trials(&project), 20);
    project.wcet("search --runs 4 -- ./app").exits(0);
    assert_eq!(trials(&project), 23);
}

#[test]
fn a_witness_above_the_bound_refutes_it_for_good() {
    let project = project();
    let ran = run(project.command("search --runs 12 -- ./app").env("SLOWNESS", "1000"), b"");
    ran.exits(4).says(&["Our model is wrong"]);
    for options in ["", "--method classic", "--deadline 1s"] {
        let report = project.wcet(&format!("analyse --json wcet-runs {options}")).exits(4).json();
        let own = &report["kernels"][0];
        let time = cycles(&project, own, 1000) as u64;
        assert_eq!([&own["launch"]["bound"], &own["launch"]["witness"]], [time; 2]);
        assert_eq!(own["parts"].as_object().unwrap().values().map(|part| part.as_u64().unwrap()).sum::<u64>(), time);
        assert!(report["checks"].as_array().unwrap().iter().all(|check| check["verdict"] != "passed"));
    }
}

#[test]
fn a_witness_that_a_fact_rules_out_is_left_out_and_none_is_searched_for() {
    let project = project();
    project.wcet("search --runs 12 -- ./app").exits(0);
    project.write("facts.toml", "[[access]]\nfunction = 'branches'\n");
    let ran = project.wcet("analyse --json wcet-runs --facts facts.toml").exits(0);
    assert!(ran.stderr.contains("is left out") && ran.stderr.contains("worse than in the runs"), "{}", ran.stderr);
    assert_eq!(only(&ran)["launch"]["witness"], Value::Null);
    let within = only(&project.wcet("search --runs 12 --json --facts facts.toml -- ./app").exits(0));
    assert!((1904..2156).contains(&within["launch"]["witness"].as_u64().unwrap()));
}

#[test]
fn a_changed_input_may_crash_the_simulator_and_the_applications_own_may_not() {
    let project = project();
    project.scratch.write("trial", r#"echo >>"$T/trials"; [ "$(wc -l <"$T/trials")" -ne 3 ]"#);
    assert!(project.wcet("search --runs 12 --jobs 1 -- ./app").exits(0).stderr.contains("could not be timed"));
    project.scratch.write("trial", "false");
    project.wcet("search --runs 12 --out other -- ./app").refuses(&["launch 1", "could not be timed"]);
}

#[test]
fn a_damaged_witness_is_an_error_and_no_lower_bound() {
    let project = project();
    let found = only(&project.wcet("search --runs 4 --json -- ./app").exits(0));
    let path = project.path(folder(&found)).join("witness.json");
    let text = read(&path);
    fs::write(&path, format!("\u{feff}{}", text.replace('\n', "\r\n"))).unwrap();
    assert_eq!(only(&project.wcet("analyse --json wcet-runs").exits(0)), found);
    fs::write(&path, &text[..text.len() / 2]).unwrap();
    project.wcet("analyse wcet-runs").refuses(&["witness.json"]);
}

#[test]
fn a_command_that_cannot_be_searched_is_refused_with_its_cause() {
    project().wcet("search -- ./app {input}").refuses(&["needs an input file", "--inputs"]);
    Project::new("log")
        .with_log("branches")
        .wcet("search -- ./app")
        .refuses(&["could not be recorded", "saw no CUDA call"]);
}
