//! `wcet doctor`, with stand-ins for what it looks for.

use super::native::compile;
use crate::support::{self, Scratch, can_test, wcet};
use serde_json::{Value, json};
use std::process::Command;

/// `wcet doctor`, looking only in this folder.
fn doctor(scratch: &Scratch) -> Command {
    let mut command = support::command();
    command.arg("doctor").env_remove("CUDA_INSTALL_PATH");
    command.envs(["PATH", "LD_LIBRARY_PATH", "DYLD_LIBRARY_PATH"].map(|name| (name, scratch.path(""))));
    command
}

/// The state and the version of one capability.
fn found(command: &mut Command, name: &str) -> Value {
    let report = support::run(command.arg("--json"), b"").exits(0).json();
    let own = report["capabilities"].as_array().unwrap().iter().find(|own| own["capability"] == name).unwrap();
    json!([own["state"], own["version"]])
}

#[test]
fn each_missing_capability_says_how_to_get_it() {
    let report = wcet!("doctor", "--json").exits(0).json();
    let all = report["capabilities"].as_array().unwrap();
    assert_eq!((all.len(), &report["schema"]), (8, &json!(1)));
    assert!(all.iter().all(|own| (own["state"] == "available") == own["help"].is_null() && own["minimum"].is_string()));
    let ran = support::run(doctor(&Scratch::new()).args(["--require", "nvcc"]), b"").exits(1);
    assert!(ran.stderr.contains("nvcc is unavailable") && ran.stderr.contains("help: install"), "{}", ran.stderr);
    ran.says(&["simulator missing", "source its setup_environment"]);
}

#[test]
fn the_simulator_is_told_from_the_real_runtime_and_from_a_build_without_tracing() {
    let scratch = Scratch::new();
    for (contents, simulator, tracing) in [
        ("the real runtime", json!(["missing", null]), "missing"),
        ("GPGPU-Sim Simulator Version 3.2.2 issued %u instructions\n\0", json!(["too-old", "3.2"]), "too-old"),
        ("GPGPU-Sim Simulator Version 4.2.0 ", json!(["available", "4.2"]), "missing"),
        ("GPGPU-Sim Simulator Version 4.2.0 issued %u instructions\n\0", json!(["available", "4.2"]), "available"),
    ] {
        scratch.write("libcudart.so.11.0", contents);
        assert_eq!(found(&mut doctor(&scratch), "simulator"), simulator);
        assert_eq!(found(&mut doctor(&scratch), "tracing")[0], tracing);
    }
}

#[test]
fn nvcc_is_run_for_its_version() {
    let scratch = Scratch::new();
    for (script, expected) in [
        ("echo Cuda compilation tools, release 12.4, V12.4.131", json!(["available", "12.4"])),
        ("echo Cuda compilation tools, release 8.0, V8.0.61", json!(["too-old", "8.0"])),
        ("echo release 12.4; exit 1", json!(["missing", null])),
    ] {
        let source = scratch.write("script", format!("#!/bin/sh\n{script}\n"));
        support::run(Command::new("install").arg(source).arg(scratch.path("nvcc")), b"").exits(0);
        assert_eq!(found(&mut doctor(&scratch), "nvcc"), expected);
    }
}

#[test]
fn a_driver_that_is_not_loaded_yet_has_no_version_0() {
    if !can_test(cfg!(target_os = "linux"), "Linux") {
        return;
    }
    let scratch = Scratch::new();
    compile("driver", &scratch.path("libcuda.so.1"), &["-shared", "-fPIC"]);
    for (status, version, expected) in [
        ("100", "0", json!(["missing", null])),
        ("100", "12040", json!(["missing", "12.4"])),
        ("0", "8000", json!(["too-old", "8.0"])),
        ("0", "12040", json!(["available", "12.4"])),
    ] {
        assert_eq!(
            found(doctor(&scratch).env("DRIVER_STATUS", status).env("DRIVER_VERSION", version), "driver"),
            expected
        );
    }
}

#[test]
fn a_run_without_issues_is_put_down_to_a_simulator_without_tracing() {
    let scratch = Scratch::new();
    let log = support::read(&support::data("logs/axpy/log.txt.zst"));
    scratch.write("log", log.split_inclusive('\n').filter(|line| !line.contains("WARP_SCHEDULER")).collect::<String>());
    scratch.write("lib/libcudart.so", "GPGPU-Sim Simulator Version 4.2.0 ");
    let mut command = support::command();
    command.current_dir(scratch.path("")).args(["analyse", "--cfg"]).arg(support::data("apps/axpy/dump.txt"));
    command.envs(["LD_LIBRARY_PATH", "DYLD_LIBRARY_PATH"].map(|name| (name, scratch.path("lib"))));
    support::run(command.args(["--", "cat", "log"]), b"").refuses(&["built without the scheduler trace", "TRACE=0"]);
}
