//! `--plan`, and the markers that `wcet host` puts at CUDA calls, on the stand-in for libcudart.

#![cfg(all(target_os = "linux", target_env = "gnu"))]

use crate::launch_records::project;
use crate::stand_in::Project;
use crate::support::{kernel, read, run};
use serde_json::{Value, json};

/// A project with one small run in `wcet-runs`. From then on, `./app` does what its arguments say.
fn recorded() -> Project {
    let project = project("$T/cuda launch");
    project.wcet("analyse --record-only -- ./app").exits(0);
    project.set_script("$T/cuda \"$@\"");
    project
}

fn bound(report: &Value) -> u64 {
    report["frame"]["bound"].as_u64().unwrap()
}

#[test]
fn a_plan_bounds_the_launches_of_a_command_and_makes_none() {
    let project = recorded();
    let mut command =
        project.command("analyse --json wcet-runs --frame-deadline 1s --plan -- ./app large large result");
    let planned = run(command.env("FORBID_WORK", "1"), b"").exits(0).json();
    assert_eq!(planned["plan"], json!({"command": "./app large large result", "launches": 2, "doubt": null}));
    let own = &kernel(&planned, "axpy")["deployed_launches"][0];
    assert_eq!(own["launch"], "<<<512, 128, 16>>>(65536, 3, 256KiB, 256KiB)");
    assert_eq!(planned["frame"]["copies"], json!([{"direction": "to-host", "bytes": 16, "count": 1}]));
    let launches = planned["frame"]["launches"].as_array().unwrap();
    assert_eq!(launches.iter().map(|own| own["bound"].as_u64().unwrap()).sum::<u64>(), bound(&planned));
    assert!(bound(&planned) > 2 * 697 && launches.len() == 2);
    assert_eq!(project.kept(), ["run1.wcet"]);
}

#[test]
fn no_check_passes_if_the_host_reads_back_and_launches_again() {
    let project = recorded();
    for check in ["--frame-deadline 1s", "--deadline 1s"] {
        project
            .wcet(&format!("analyse wcet-runs {check} --plan -- ./app large result large"))
            .exits(3)
            .says(&["may be incomplete"]);
    }
    project.wcet("analyse wcet-runs --frame-deadline 1 --plan -- ./app large result large").exits(4);
}

#[test]
fn no_check_passes_if_the_seed_chooses_a_grid() {
    let project = recorded();
    let log = read(&project.scratch.path("recordings/log"));
    project.scratch.write("recordings/log", log.replace("gridDim= (4,1,1)", "gridDim= (2,2,1)"));
    project.wcet("analyse --record-only -- ./app square").exits(0);
    let check = "analyse wcet-runs --frame-deadline 1s --plan -- ./app large";
    project.wcet(check).exits(0);
    project.set_script("$T/cuda ${1:-square}");
    project.wcet("analyse --record-only -- ./app").exits(0);
    project.wcet(check).exits(3).says(&["it is for one seed"]);
}

#[test]
fn the_host_takes_no_bound_for_a_launch_of_another_size() {
    let project = recorded();
    project.write("small.json", project.wcet("analyse --json wcet-runs").exits(0).stdout);
    project.wcet("host --runs 1 --kernels small.json -- ./app large").refuses(&["axpy<<<512, 128>>>"]);
    project.write("large.json", project.wcet("analyse --json wcet-runs --plan -- ./app large").exits(0).stdout);
    project.wcet("host --runs 1 --kernels large.json -- ./app large direct").exits(0);
}

#[test]
fn a_plan_that_fails_or_comes_from_another_build_gives_no_bound() {
    let project = recorded();
    project.wcet("analyse wcet-runs --plan -- ./app large abort").refuses(&["plan"]);
    project.wcet("analyse wcet-runs --plan -- ./app").refuses(&["launched no kernel"]);
    let ptx = "recordings/axpy.1.sm_70.ptx";
    project.scratch.write(ptx, read(&project.scratch.path(ptx)).replace("setp.ge", "setp.gt"));
    project.wcet("analyse wcet-runs --plan -- ./app large").refuses(&["build"]);
}

#[test]
fn the_host_is_bounded_with_no_marker_in_the_source() {
    let project = recorded();
    project.write("kernels.json", project.wcet("analyse --json --clock 1MHz wcet-runs").exits(0).stdout);
    let report =
        project.wcet("host --json --runs 2 --kernels kernels.json -- ./app launch launch result").exits(0).json();
    let from =
        |kind: &str| report["segments"].as_array().unwrap().iter().find(|own| own["from"]["kind"] == kind).unwrap();
    assert_eq!(json!([from("launch")["cost_ns"], from("launch")["path_count"]]), json!([697_000, 2]));
    assert_eq!(json!([from("wait")["from"]["name"], from("wait")["cost_ns"]]), json!(["cudaMemcpy", 0]));
}

#[test]
fn the_library_that_wcet_writes_out_can_be_linked() {
    let project = project("");
    project.wcet("host --write-library lib").exits(0);
    project.write("marked.c", "#include <wcet.h>\nint main(void) { wcet_mark(\"a\"); wcet_mark(\"b\"); }\n");
    let mut cc = project.inside(std::process::Command::new("cc"));
    run(cc.args(["marked.c", "-Ilib", "-Llib", "-lwcet", "-Wl,-rpath,$ORIGIN/lib", "-o", "marked"]), b"").exits(0);
    project.wcet("host --runs 2 -- ./marked").exits(0).says(&["a -> b"]);
}
