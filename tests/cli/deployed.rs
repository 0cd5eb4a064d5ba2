//! `--launch`: bounds of launches that no run made.

use crate::corpus::expected;
use crate::support::{Ran, Scratch, data, entries, wcet};
use serde_json::{Value, json};
use std::path::PathBuf;

fn runs(case: &str) -> PathBuf {
    data(&format!("deployed/{case}/runs"))
}

fn launch(case: &str, text: &str) -> Ran {
    wcet!("analyse", "--json", runs(case), "--launch", text)
}

/// What the report says of that launch.
#[track_caller]
fn deployed(case: &str, text: &str) -> Value {
    launch(case, text).exits(0).json()["kernels"][0]["deployed_launches"][0].clone()
}

fn bound(launch: &Value) -> u64 {
    launch["bound"].as_u64().unwrap()
}

#[test]
fn a_small_run_covers_the_large_launch_and_a_regular_one_within_half_again() {
    for case in entries(&data("deployed")) {
        let figures = expected(&case);
        let (text, cycles) = (figures["large"]["launch"].as_str().unwrap(), &figures["large"]["cycles"]);
        let report = wcet!("analyse", "--json", case.join("runs"), "--launch", text).exits(0).json();
        let (kernel, own) = (&report["kernels"][0], &report["kernels"][0]["deployed_launches"][0]);
        let ratio = bound(own) as f64 / cycles.as_f64().unwrap();
        assert!(ratio >= 1.0 && (ratio <= 1.5 || figures["kind"] != "regular"), "{text}: {ratio}");
        assert_eq!([bound(&kernel["launch"]), bound(&report["frame"])], [bound(own); 2], "{text}");
        assert_eq!(own["measured"].as_u64().unwrap() + own["modelled"].as_u64().unwrap(), bound(own), "{text}");
        assert_eq!(kernel["holds_for"], "any data", "{text}");
    }
}

#[test]
fn iterations_that_a_sample_does_not_reach_are_covered() {
    let large = &expected(&data("deployed/late"))["large"];
    let mut command = crate::support::command();
    command.args(["analyse", "--json", "--launch", large["launch"].as_str().unwrap()]).arg(runs("late"));
    // The launches of one kernel share the work of their dry runs.
    command.args((1..32).map(|warps| format!("--launch=late<<<1,{}>>>(_,_,1,1)", 32 * warps)));
    let report = crate::support::run(&mut command, b"").exits(0).json();
    assert!(bound(&report["kernels"][0]["launch"]) >= large["cycles"].as_u64().unwrap());
}

#[test]
fn a_grid_of_idle_thread_blocks_is_not_followed_one_by_one() {
    let own = deployed("blur", "blur<<<1000000x60000,_>>>(_,_,160,160)");
    assert!(bound(&own) > own["waves"].as_u64().unwrap());
}

#[test]
fn a_smaller_launch_is_added_and_replaces_none() {
    let report = launch("blur", "blur<<<2x2,_>>>(_,_,32,32)").exits(0).json();
    assert_eq!(report["kernels"][0]["launch"]["bound"], 14242);
    assert_eq!(report["frame"]["bound"], 14242);
}

#[test]
fn buffers_grow_to_what_regular_accesses_reach() {
    let text = |case, launch| deployed(case, launch)["launch"].clone();
    assert_eq!(text("dense", "dense<<<_,_>>>(_,_,_,64,_)"), "<<<4, 128>>>(125KiB, 256B, 2000B, 64, 500)");
    // Data picks the places in the table, so nothing says that it grows.
    assert_eq!(text("lookup", "lookup<<<32,128>>>(_,_,_)"), "<<<32, 128>>>(16KiB, 512KiB, 16KiB)");
    let sized = |size| bound(&deployed("lookup", &format!("lookup<<<32,128>>>(_,{size},_)")));
    assert!(sized("8MiB") > 2 * sized("512KiB"));
}

#[test]
fn occupancy_and_waves_follow_from_the_machine() {
    let filling = |text| ["thread_blocks_per_sm", "sms", "waves"].map(|field| deployed("treesum", text)[field].clone());
    // An SM has room for 1,024 threads, and there are four.
    assert_eq!(json!(filling("treesum<<<586,256,1024>>>(_,_,150000)")), json!([4, 4, 37]));
    assert_eq!(json!(filling("treesum<<<9,1024,4KiB>>>(_,_,9000)")), json!([1, 4, 3]));
    assert_eq!(json!(filling("treesum<<<3,256,_>>>(_,_,700)")), json!([1, 3, 1]));
}

#[test]
fn a_recording_that_is_too_small_says_what_to_record() {
    let advice = |case, text| deployed(case, text)["advice"].as_str().unwrap_or_default().to_owned();
    assert!(advice("broadcast", "broadcast<<<80,32>>>(_,_,256)").contains("at least 80 thread blocks of 32 threads"));
    assert!(advice("blur", "blur<<<120x68,16x16>>>(_,_,1920,1080)").contains("buffers of 4MiB or more"));
    assert!(advice("treesum", "treesum<<<72,128,512>>>(_,_,9000)").contains("blocks of this size"));
    assert_eq!(advice("product", "product<<<10x10,16x16>>>(_,_,_,160)"), "");
    wcet!("analyse", runs("blur"), "--launch", "blur<<<120x68,16x16>>>(_,_,1920,1080)")
        .says(&["Launch that no run made Waves Measured Modelled Bound", "To measure it, record"]);
}

#[test]
fn stores_that_choke_a_set_are_named_and_a_fact_rules_that_out() {
    let (scratch, text) = (Scratch::new(), "oneset<<<4x96,32x8>>>(_,_,128)");
    let choked = deployed("oneset", text);
    assert!(choked["warning"].as_str().unwrap().contains("not a multiple of 512 bytes"));
    assert!(deployed("oneset", "oneset<<<5x96,32x8>>>(_,_,160)")["warning"].is_null());
    let facts = scratch.write("facts.toml", "[[access]]\nfunction = \"oneset\"\n");
    let report = wcet!("analyse", "--json", runs("oneset"), "--launch", text, "--facts", facts).exits(0).json();
    assert!(bound(&report["kernels"][0]["launch"]) < bound(&choked) / 4);
}

#[test]
fn a_range_covers_the_slow_values_between_its_ends() {
    let (scratch, slowest) = (Scratch::new(), expected(&data("deployed/remainder"))["large"]["cycles"].clone());
    let facts = "[[argument]]\nfunction = \"gather\"\nindex = 2\nmin = 4\nmax = 8\n\
        [[argument]]\nfunction = \"gather\"\nindex = 0\nbytes = \"2KiB\"\n\
        [[argument]]\nfunction = \"gather\"\nindex = 1\nbytes = \"256B\"\n";
    let report = wcet!("analyse", "--json", runs("remainder"), "--facts", scratch.write("facts.toml", facts)).json();
    let at = |rows| bound(&deployed("remainder", &format!("gather<<<_,_>>>(_,_,{rows})")));
    assert!(at(4).max(at(8)) < slowest.as_u64().unwrap());
    assert!(bound(&report["kernels"][0]["launch"]) >= slowest.as_u64().unwrap());
}

#[test]
fn a_deadline_is_on_the_deployed_launch_too() {
    let check = |more: &[&str]| {
        let mut command = crate::support::command();
        crate::support::run(command.args(["analyse", "--deadline", "20000"]).arg(runs("blur")).args(more), b"")
    };
    check(&[]).exits(0);
    check(&["--launch", "blur<<<40x40,16x16>>>(_,_,640,640)"]).exits(4);
}

#[test]
fn a_launch_that_cannot_be_meant_is_bad_usage() {
    let cases = [
        ("blur(_,_,1,1)", "expected KERNEL<<<"),
        ("blur<<<0,16>>>(_,_,1,1)", "no grid or block"),
        ("blur<<<1x1x1x1,16>>>(_,_,1,1)", "no grid or block"),
        ("blur<<<1,64x64>>>(_,_,1,1)", "1,024 threads"),
        ("blur<<<1,16,much>>>(_,_,1,1)", "no size of shared memory"),
        ("blurr<<<1,16>>>(_,_,1,1)", "no such kernel"),
        ("blur<<<1,16>>>(_,_,1)", "takes 4 arguments"),
        ("blur<<<1,16>>>(4096,_,1,1)", "a pointer"),
        ("blur<<<1,16>>>(_,_,1.5,1)", "an integer of 32 bits"),
        ("blur<<<1,16>>>(_,_,3000000000,1)", "an integer of 32 bits"),
        ("blur<<<40x40,_>>>(1MiB,_,640,640)", "reaches 1638400 bytes"),
    ];
    for (text, words) in cases {
        let ran = launch("blur", text).exits(2);
        assert!(ran.stdout.is_empty() && ran.stderr.contains(words), "{text}: {}", ran.stderr);
    }
}

#[test]
fn runs_that_lack_what_a_launch_needs_are_refused() {
    let text = "votes<<<64,128>>>(_,_,_)";
    wcet!("analyse", data("recorded/votes/format1"), "--launch", text).refuses(&["no run shows the arguments"]);
    wcet!("analyse", data("recorded/votes/runs"), "--launch", text).refuses(&["registers"]);
}
