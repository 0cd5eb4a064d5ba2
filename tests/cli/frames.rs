//! One bound for a whole sequence of launches.

use crate::support::{Ran, Scratch, data, read, wcet};
use itertools::Itertools;
use serde_json::{Value, json};
use std::path::PathBuf;

fn runs(case: &str) -> PathBuf {
    data(&format!("frames/{case}/runs"))
}

fn frame(ran: Ran) -> Value {
    ran.exits(0).json()["frame"].clone()
}

fn column(list: &Value, field: &str) -> Vec<Value> {
    list.as_array().unwrap().iter().map(|item| item[field].clone()).collect()
}

fn sum(list: &Value, field: &str) -> u64 {
    column(list, field).iter().map(|value| value.as_u64().unwrap()).sum()
}

fn at_most(scratch: &Scratch, launches: u64) -> PathBuf {
    scratch.write("facts.toml", format!("[[launches]]\nfunction = \"spread\"\nmax = {launches}\n"))
}

#[test]
fn a_regular_frame_is_the_sum_of_its_launches_each_with_its_own_arguments() {
    let own = frame(wcet!("analyse", "--json", runs("camera")));
    assert_eq!([&own["bound"], &own["observed_max"]], [&json!(sum(&own["launches"], "observed")); 2]);
    let order = ["_Z4greyPKiPii", "_Z6smoothPKiPiii", "_Z6smoothPKiPiii", "_Z5halvePKiPii"];
    assert_eq!(column(&own["launches"], "kernel"), order);
    assert_ne!(own["launches"][1]["bound"], own["launches"][2]["bound"]);
    assert_eq!(column(&own["kernels"], "demangled"), ["smooth", "grey", "halve"]);
    let copies = [("to-device", 49152, 4), ("to-host", 12288, 1)];
    let copies =
        copies.map(|(direction, bytes, count)| json!({"direction": direction, "bytes": bytes, "count": count}));
    assert_eq!(own["copies"], json!(copies));
}

#[test]
fn a_frame_can_miss_a_deadline_that_each_launch_meets() {
    let bound = frame(wcet!("analyse", "--json", runs("camera")))["bound"].as_u64().unwrap();
    let (enough, short) = (bound.to_string(), (bound - 1).to_string());
    wcet!("analyse", runs("camera"), "--deadline", short).exits(0);
    wcet!("analyse", runs("camera"), "--frame-deadline", enough).exits(0);
    wcet!("analyse", runs("camera"), "--frame-deadline", short).exits(4).says(&["smooth takes", "in 2 launches"]);
}

#[test]
fn no_deadline_passes_on_a_part_of_the_frame() {
    let ran = wcet!("analyse", runs("camera"), "--kernel", "grey", "--frame-deadline", "1s");
    assert!(ran.code != 0 && ran.stdout.is_empty() && ran.stderr.contains("--kernel"), "{}", ran.stderr);
}

#[test]
fn a_named_kernel_starts_each_frame() {
    let run = data("frames/camera/three-frames.wcet");
    let whole = frame(wcet!("analyse", "--json", run));
    let one = frame(wcet!("analyse", "--json", run, "--frame-start", "grey"));
    let times = column(&whole["launches"], "observed").iter().map(|time| time.as_u64().unwrap()).collect_vec();
    let longest = times.chunks(4).map(|frame| frame.iter().sum::<u64>()).max().unwrap();
    assert_eq!(json!([one["frames"], one["observed_max"], one["observed_limits"]]), json!([3, longest, []]));
    assert!((longest..longest + longest / 50).contains(&one["bound"].as_u64().unwrap()));
    // Results are read back between the frames, so they could decide how many a run has.
    assert_ne!(whole["observed_limits"], json!([]));
    assert_ne!(wcet!("analyse", run, "--frame-start", "gray").code, 0);
}

#[test]
fn a_number_of_launches_that_data_decides_is_an_observed_limit_until_a_fact_states_it() {
    let (scratch, crafted) = (Scratch::new(), data("frames/spread/crafted.wcet"));
    let own = frame(wcet!("analyse", "--json", runs("spread")));
    let further = frame(wcet!("analyse", "--json", data("frames/spread/further")));
    assert!(own["bound"].as_u64() >= further["observed_max"].as_u64());
    assert_eq!(column(&own["observed_limits"], "kind"), ["launches"]);
    let written = scratch.path("written.toml");
    wcet!("analyse", runs("spread"), "--frame-deadline", "1s", "--write-facts", written).exits(3);
    assert!(read(&written).contains("[[launches]]"));
    wcet!("analyse", runs("spread"), "--frame-deadline", "1s", "--facts", written).exits(0);

    wcet!("analyse", runs("spread"), "--validate", crafted).exits(4).says(&["it has 32 launches"]);
    let stated =
        frame(wcet!("analyse", "--json", runs("spread"), "--facts", at_most(&scratch, 32), "--validate", crafted));
    assert!(stated["bound"].as_u64() >= frame(wcet!("analyse", "--json", crafted))["observed_max"].as_u64());
    wcet!("analyse", runs("spread"), "--facts", at_most(&scratch, 3)).refuses(&["a frame launches it"]);
}

#[test]
fn further_launches_need_a_fact_for_an_argument_that_changes_from_launch_to_launch() {
    let scratch = Scratch::new();
    let check = |facts: &str, deadline: &str| {
        let facts = scratch.write("facts.toml", format!("[[launches]]\nfunction = \"step\"\nmax = 12\n{facts}"));
        wcet!("analyse", runs("growing"), "--facts", facts, "--frame-deadline", deadline)
    };
    check("", "1s").exits(3).says(&["observed limits"]);
    let argument = "[[argument]]\nfunction = \"step\"\nindex = 1\nmax = 12\n";
    check(argument, "1s").exits(0);
    // Twelve rounds take one cycle more.
    check(argument, "149339").exits(4);
}

#[test]
fn one_run_that_reads_back_between_launches_proves_no_number_of_them() {
    wcet!("analyse", runs("spread").join("run1.wcet"), "--frame-deadline", "1s").exits(3);
}

#[test]
fn a_frame_of_two_streams_covers_its_last_cycle() {
    let own = frame(wcet!("analyse", "--json", runs("streams")));
    // The run's last gpu_tot_sim_cycle.
    assert_eq!(own["observed_max"], 25583);
    assert!(sum(&own["launches"], "bound") >= 25583 && own["is_raised"] == false);
    assert_eq!(column(&own["launches"], "stream").iter().unique().count(), 2);
}

#[test]
fn a_baseline_covers_the_frame_where_no_kernel_has_grown() {
    let scratch = Scratch::new();
    let analyse = |launches| wcet!("analyse", "--json", runs("spread"), "--facts", at_most(&scratch, launches));
    let baseline = scratch.write("baseline.json", analyse(20).exits(0).stdout);
    let check =
        |launches| wcet!("analyse", runs("spread"), "--facts", at_most(&scratch, launches), "--baseline", baseline);
    check(20).exits(0);
    check(21).exits(4).says(&["the bound of the frame", "in 20 launches to"]);
}
