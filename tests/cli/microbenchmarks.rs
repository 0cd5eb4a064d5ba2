//! The machine model against a real GPGPU-Sim. `docs/simulator.md` says how to opt in.
//!
//! Each kernel is bounded from a run that skips its work, so that the model alone prices that.

use crate::simulator::{build, folder_with, root};
use crate::support::{Scratch, command, data, read, run};
use itertools::{Itertools, iproduct};
use rayon::prelude::*;
use std::path::Path;
use std::process::Command;

const CONFIGURATIONS: [&str; 5] = ["SM2_GTX480", "SM6_TITANX", "SM7_QV100", "SM75_RTX2060", "SM86_RTX3070"];
/// Thread blocks and their threads: one warp shows latencies, and full SMs show rates.
const SHAPES: [[&str; 2]; 2] = [["1", "32"], ["2", "1024"]];
/// The kernels that use nothing beyond the SM. With one warp, the model has to be near their time.
const WITHIN_THE_SM: usize = 16;

/// A tested configuration as GPGPU-Sim 4.2 loads it, with a launch latency that hides no error.
fn configured(folder: &Path) -> Scratch {
    let (scratch, own) = (folder_with(folder), read(&folder.join("gpgpusim.config")));
    let own = own.lines().filter(|line| !line.starts_with("-gpuwattch_xml_file")).join("\n");
    let more = "-gpgpu_ptx_force_max_capability 75\n-gpgpu_occupancy_sm_number 70\n-gpgpu_kernel_launch_latency 100\n-power_simulation_enabled 0";
    scratch.write("gpgpusim.config", format!("{}\n{more}\n", own.replace("\n-smem_latency", "\n-gpgpu_smem_latency")));
    scratch
}

/// The bound of one kernel, and the time that it takes with its work.
fn bound_and_time(settings: &Path, binary: &Path, name: &str, shape: [&str; 3]) -> (u64, u64) {
    let scratch = configured(settings);
    let mut wcet = command();
    wcet.current_dir(scratch.path("")).args(["analyse", "--json", "--kernel", name, "--runs", "1", "--"]);
    let report = run(wcet.arg(binary).arg(name).args(shape), b"").exits(0).json();
    let own = crate::support::kernel(&report, name);
    assert_eq!(own["model_faults"], serde_json::json!([]), "{name} on {}", settings.display());

    let mut working = Command::new(binary);
    let log = run(working.current_dir(scratch.path("")).env("WCET_WORST", "1").arg(name).args(shape), b"").exits(0);
    let time = log.stdout.lines().find_map(|line| line.strip_prefix("gpu_sim_cycle = ")).unwrap();
    (own["launch"]["bound"].as_u64().unwrap(), time.parse().unwrap())
}

#[test]
fn the_model_covers_each_part_of_the_tested_configurations() {
    let Some(root) = root() else { return };
    let (scratch, source) = (Scratch::new(), data("microbenchmarks/microbenchmarks.cu"));
    let (binary, text) = (scratch.path("microbenchmarks"), read(&source));
    build(&source, &binary);
    let definitions = text.lines().filter_map(|line| line.strip_prefix("CHAIN(").or(line.strip_prefix("BENCHMARK(")));
    let names = definitions.map(|rest| rest.split(',').next().unwrap()).collect_vec();
    assert!(names.len() > WITHIN_THE_SM);

    let cases = iproduct!(CONFIGURATIONS, names.iter().enumerate(), SHAPES).collect_vec();
    let wrong = cases.into_par_iter().filter_map(|(configuration, (index, name), shape)| {
        // With a small buffer, all but the work itself hits in L2.
        let sizes = [shape[0], shape[1], if index < WITHIN_THE_SM { "1" } else { "1048576" }];
        let (bound, time) = bound_and_time(&root.join("configs/tested-cfgs").join(configuration), &binary, name, sizes);
        let figures = format!("{configuration} {name} {shape:?}: bound {bound}, time {time}");
        println!("{figures}");
        let percent = match configuration {
            // Only Fermi fetches its code, and the model takes each line from DRAM while all else waits.
            "SM2_GTX480" => 175,
            // It deals lines out to L2's slices at random, and the model lets the load of the flag miss.
            "SM6_TITANX" => 150,
            _ => 110,
        };
        let is_loose = index < WITHIN_THE_SM && shape == SHAPES[0] && bound * 100 > time * percent;
        (bound < time || is_loose).then_some(figures)
    });
    assert_eq!(wrong.collect::<Vec<_>>(), [""; 0]);
}
