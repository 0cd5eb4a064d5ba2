//! The sample kernels on a real GPGPU-Sim. `docs/simulator.md` says how to opt in.

use crate::support::{Scratch, command, data, entries, run, skip};
use itertools::Itertools;
use std::path::{Path, PathBuf};
use std::process::Command;

const RUNS: u64 = 3;

pub fn build(source: &Path, binary: &Path) {
    let line = std::env::var("WCET_TEST_NVCC").unwrap_or_else(|_| "nvcc".into());
    let words = shlex::split(&line).unwrap();
    let mut nvcc = Command::new(&words[0]);
    nvcc.args(&words[1..]).args([
        "-gencode",
        "arch=compute_70,code=compute_70",
        "--cudart",
        "shared",
        "--cudadevrt",
        "none",
    ]);
    run(nvcc.arg(source).arg("-o").arg(binary), b"").exits(0);
}

/// The simulator's folder. CI has no simulator, so its tests skip even where others may not.
pub fn root() -> Option<PathBuf> {
    let root = std::env::var_os("GPGPUSIM_ROOT").map(PathBuf::from);
    if root.is_none() {
        skip("GPGPUSIM_ROOT is not set");
    }
    root
}

/// A working folder with the simulator's settings in it.
pub fn folder_with(settings: &Path) -> Scratch {
    let scratch = Scratch::new();
    for file in entries(settings).into_iter().filter(|file| file.is_file()) {
        std::fs::copy(&file, scratch.path("").join(file.file_name().unwrap())).unwrap();
    }
    scratch
}

#[test]
fn the_sample_kernels_are_bounded_on_a_real_simulator() {
    let Some(root) = root() else { return };
    let settings = std::env::var_os("WCET_TEST_SETTINGS");
    let settings = settings.map_or_else(|| root.join("configs/tested-cfgs/SM75_RTX2060"), PathBuf::from);
    for source in entries(&data("kernels")).into_iter().filter(|path| path.extension().is_some_and(|end| end == "cu")) {
        let (scratch, name) = (folder_with(&settings), source.file_stem().unwrap().to_str().unwrap());
        build(&source, &scratch.path("cuda_app"));
        let before = entries(&scratch.path("")).len();
        let wcet = |arguments: &[&str]| run(command().current_dir(scratch.path("")).args(arguments), b"");
        let ran = wcet(&["analyse", "--json", "--runs", &RUNS.to_string(), "--", "./cuda_app"]);
        let kept = wcet(&["analyse", "--json", data(&format!("runs/{name}/run1.wcet")).to_str().unwrap()]).json();
        if ran.code == 1 && kept["functions"].as_array().unwrap().len() > kept["kernels"].as_array().unwrap().len() {
            ran.refuses(&["double free", "device function"]);
            continue;
        }
        // So few runs may leave a loop unseen, and its kernel without a bound.
        assert!(matches!(ran.code, 0 | 3), "{name}: {}", ran.stderr);
        let report = ran.json();
        assert_eq!(report, wcet(&["analyse", "--json", "wcet-runs"]).json(), "{name}");
        assert_eq!(entries(&scratch.path("")).len(), before + 1, "{name}");
        let kernels = report["kernels"].as_array().unwrap().iter().filter(|kernel| kernel["launches"] != 0);
        let launches = |report: &serde_json::Value| {
            let covered = report["kernels"]
                .as_array()
                .unwrap()
                .iter()
                .flat_map(|own| own["covered_launches"].as_array().unwrap());
            covered.map(|own| (own["launch"].to_string(), own["launches"].as_u64())).sorted().collect_vec()
        };
        assert_eq!(launches(&wcet(&["analyse", "--json", "wcet-runs/run1.wcet"]).json()), launches(&kept), "{name}");
        for own in kernels {
            let (bound, observed) = (own["launch"]["bound"].as_u64(), own["launch"]["observed_max"].as_u64().unwrap());
            assert!(bound.map_or(ran.code == 3, |bound| bound >= observed), "{name}");
        }
    }
}
