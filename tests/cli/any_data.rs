//! The promise: a bound holds for any contents of the buffers.

use crate::corpus::expected;
use crate::inputs::analyse;
use crate::support::{Scratch, data, entries, kernel, read, wcet};
use itertools::Itertools;
use serde_json::{Value, json};
use std::path::{Path, PathBuf};

fn cases() -> impl Iterator<Item = PathBuf> {
    entries(&data("recorded")).into_iter().filter(|case| case.is_dir())
}

/// The slowest input that is known.
fn slowest(case: &Path) -> u64 {
    let figures = expected(case);
    ["crafted_launch", "slowest_launch", "witness_launch"]
        .iter()
        .filter_map(|field| figures[field].as_u64())
        .max()
        .unwrap()
}

/// The last kernel of a case.
fn analysed(runs: &Path) -> Value {
    let report = wcet!("analyse", "--json", runs).exits(0).json();
    report["kernels"].as_array().unwrap().last().unwrap().clone()
}

fn bound(kernel: &Value) -> u64 {
    kernel["launch"]["bound"].as_u64().unwrap()
}

fn geometric_mean(ratios: &[f64]) -> f64 {
    (ratios.iter().map(|ratio| ratio.ln()).sum::<f64>() / ratios.len() as f64).exp()
}

#[test]
fn runs_with_their_launches_cover_the_slowest_known_input_with_no_limit() {
    for case in cases() {
        let own = analysed(&case.join("runs"));
        assert!(bound(&own) >= slowest(&case), "{}: {}", case.display(), bound(&own));
        let grounds = json!([own["holds_for"], own["observed_limits"], own["has_unknown_sizes"], own["model_faults"]]);
        assert_eq!(grounds, json!(["any data", [], false, []]), "{}", case.display());
    }
}

#[test]
fn runs_without_their_launches_cover_it_or_name_the_limit_that_it_breaks() {
    for case in cases().filter(|case| case.join("format1").exists()) {
        let own = analysed(&case.join("format1"));
        let is_limited = case.ends_with("newton") || case.ends_with("suppress");
        assert_eq!(own["observed_limits"] != json!([]), is_limited, "{}", case.display());
        assert!(is_limited || bound(&own) >= slowest(&case), "{}: {}", case.display(), bound(&own));
    }
}

#[test]
fn bounds_stay_near_the_slowest_known_input() {
    let ratio = |case: &PathBuf| bound(&analysed(&case.join("runs"))) as f64 / slowest(case) as f64;
    let by_data = cases().filter(|case| expected(case)["kind"] == "data-driven");
    // Every look-up may miss in a buffer that does not fit into L2, and no known input makes these two do that.
    let (beyond_l2, within): (Vec<_>, Vec<_>) =
        by_data.partition(|case| case.ends_with("banded") || case.ends_with("undistort"));
    let [beyond_l2, within] = [beyond_l2, within].map(|cases| cases.iter().map(ratio).collect_vec());
    assert!(geometric_mean(&within) <= 1.6 && within.iter().all(|&ratio| ratio <= 3.0), "{within:?}");
    assert!(beyond_l2.iter().all(|&ratio| ratio <= 7.0), "{beyond_l2:?}");
}

#[test]
fn with_access_facts_and_like_the_runs_the_first_samples_are_near_their_validation() {
    let (scratch, mut bounds, mut likes) = (Scratch::new(), Vec::new(), Vec::new());
    for app in entries(&data("apps")).into_iter().filter(|app| expected(app)["set"].is_null()) {
        let kernels = expected(&app)["kernels"].as_object().unwrap().clone();
        let given = Some(app.join("facts.toml")).filter(|file| file.exists()).map_or(String::new(), |file| read(&file));
        let facts = kernels.keys().map(|name| format!("\n[[access]]\nfunction = '{name}'\n")).join("");
        let facts = scratch.write("facts.toml", given + &facts);
        let report = wcet!("analyse", "--json", "--cfg", app.join("dump.txt"), app.join("runs"), "--facts", facts)
            .exits(0)
            .json();
        for (name, figures) in &kernels {
            let (own, validation) = (kernel(&report, name), figures["validation_launch_max"].as_f64().unwrap());
            assert!(bound(own) as f64 >= validation, "{name}");
            bounds.extend(figures["crafted_launch"].is_null().then(|| bound(own) as f64 / validation));
            likes.push(own["launch"]["like_runs"].as_f64().unwrap() / validation);
        }
    }
    assert!(geometric_mean(&bounds) <= 1.25, "{bounds:?}");
    assert!((1.0..=1.1).contains(&geometric_mean(&likes)), "{likes:?}");
}

#[test]
fn traces_of_block_entries_are_as_safe_as_full_ones() {
    for app in entries(&data("apps")).into_iter().filter(|app| !app.join("facts.toml").exists()) {
        let (scratch, program) = (Scratch::new(), app.join("dump.txt"));
        let graph = wcet!("graph", "--json", "--cfg", program).exits(0).json();
        let blocks = graph["functions"].as_array().unwrap().iter().flat_map(|own| own["blocks"].as_array().unwrap());
        let firsts = blocks.map(|block| block["pc"].as_u64().unwrap()).collect_vec();
        let is_kept = |line: &&str| {
            let pc =
                line.strip_prefix("0x").and_then(|rest| u64::from_str_radix(rest.split([',', ' ']).next()?, 16).ok());
            pc.is_none_or(|pc| firsts.contains(&pc))
        };
        for (index, run) in entries(&app.join("runs")).iter().enumerate() {
            let (full, cut) = (read(run), read(run).lines().filter(is_kept).join("\n") + "\n");
            assert!(cut.len() < full.len());
            scratch.write(&format!("run{index}"), cut);
        }
        let report = wcet!("analyse", "--json", "--cfg", program, scratch.path("")).exits(0).json();
        for (name, figures) in expected(&app)["kernels"].as_object().unwrap() {
            let slowest = figures["crafted_launch"].as_u64().max(figures["validation_launch_max"].as_u64()).unwrap();
            assert!(bound(kernel(&report, name)) >= slowest, "{name}");
        }
    }
}

#[test]
fn the_report_says_first_what_the_traces_leave_out() {
    let old = wcet!("analyse", data("recorded/votes/format1")).exits(0);
    assert!(old.stdout.lines().nth(1).unwrap().starts_with("Unknown buffer sizes: votes"));
    assert!(!wcet!("analyse", data("recorded/votes/runs")).exits(0).stdout.contains("Unknown buffer sizes"));
    assert!(!old.stdout.contains("No configuration"));
    wcet!("analyse", "--cfg", data("apps/split/dump.txt"), data("apps/split/runs"))
        .says(&["No configuration: the model is of SM75_RTX2060"]);
}

#[test]
fn a_stated_size_stands_in_for_one_that_was_not_recorded() {
    let scratch = Scratch::new();
    let with_size = |bytes: &str| {
        let facts =
            (0..3).map(|index| format!("[[argument]]\nfunction = 'votes'\nindex = {index}\nbytes = '{bytes}'\n"));
        let facts = scratch.write("facts.toml", facts.format("").to_string());
        let report = wcet!("analyse", "--json", data("recorded/votes/format1"), "--facts", facts).exits(0).json();
        assert_eq!(report["kernels"][0]["has_unknown_sizes"], false);
        bound(&report["kernels"][0])
    };
    let (small, large) = (with_size("128KiB"), with_size("1GiB"));
    assert!(small >= slowest(&data("recorded/votes")) && small * 2 < large, "{small} and {large}");
}

#[test]
fn the_fact_that_a_cost_names_removes_it() {
    let (scratch, runs) = (Scratch::new(), data("recorded/undistort/runs"));
    let before = analysed(&runs);
    let costs = before["data_costs"].as_array().unwrap();
    assert_eq!(costs.iter().map(|cost| &cost["cause"]).collect_vec(), ["addresses"; 4]);
    let facts = scratch.write("facts.toml", costs.iter().map(|cost| cost["fact"].as_str().unwrap()).join("\n"));
    let after = &wcet!("analyse", "--json", runs, "--facts", facts).exits(0).json()["kernels"][0];
    assert_eq!(json!([after["data_costs"], after["holds_for"]]), json!([[], "any data, given 4 facts"]));
    assert!(bound(after) < after["launch"]["like_runs"].as_u64().unwrap() * 5 / 4);
    assert!(after["assumptions"].to_string().contains("facts.toml:1"));
}

#[test]
fn an_access_fact_that_names_no_access_is_an_error() {
    let scratch = Scratch::new();
    let with = |fact: &str| wcet!("analyse", data("recorded/votes/runs"), "--facts", scratch.write("facts.toml", fact));
    with("[[access]]\nfunction = 'other'").refuses(&["facts.toml:1", "no function other"]);
    with("[[access]]\nfunction = 'votes'\npc = 0x20").refuses(&["facts.toml:1", "no load, store or atomic"]);
    with("[[access]]\nfunction = 'votes'\nmax = 3").refuses(&["facts.toml:1", "takes none"]);
}

#[test]
fn an_instruction_that_neither_the_model_nor_a_run_times_prevents_a_bound() {
    let ptx = |instruction: &str| {
        format!(
            ".version 8.1\n.entry k(.param .u64 a)\n{{\nld.param.u64 %a, [a];\nld.global.u32 %r, [%a];\nsetp.eq.s32 %p, %r, 0;\n@%p bra END;\n{instruction}\nEND: ret;\n}}"
        )
    };
    let trace =
        |pcs: &[u64]| pcs.iter().map(|pc| format!("{pc:#x}, 0, 0, {}\n", 100 + pc)).join("") + "gpu_sim_cycle = 400\n";
    let (skipping, running) = (trace(&[0, 8, 16, 24, 40]), trace(&[0, 8, 16, 24, 32, 40]));
    for (instruction, name) in
        [("nanosleep.u32 50;", "nanosleep"), ("call (b), malloc, (c);", "malloc"), ("frob.u32 %s, 1;", "frob")]
    {
        analyse(ptx(instruction), &skipping).exits(3).says(&[&format!("does not know `{name}"), "PC 0x20"]);
    }
    analyse(ptx("nanosleep.u32 50;"), &running).exits(0);
    analyse(ptx("nanosleep.u32 %r;"), &running).exits(3).says(&["data reaches its operands"]);
}

#[test]
fn a_run_that_the_model_cannot_explain_is_reported_as_its_fault() {
    let (scratch, case) = (Scratch::new(), data("logs/branches"));
    let (log, ptx) = (read(&case.join("log.txt.zst")), case.join("branches.1.sm_70.ptx"));
    let with = |log: String| wcet!("analyse", "--json", "--cfg", ptx, scratch.write("log.txt", log)).exits(0).json();
    assert_eq!(with(log.clone())["kernels"][0]["model_faults"], json!([]));

    // The log now claims memories that are far faster than those which it was made with.
    let faster = regex::Regex::new(r"(?m)^-(gpgpu_l2_rop_latency|dram_latency|gpgpu_l1_latency) +\d+").unwrap();
    let clocks = regex::Regex::new(r"(?m)^-gpgpu_clock_domains +\S+").unwrap();
    let report =
        with(clocks.replace(&faster.replace_all(&log, "-$1 0"), "-gpgpu_clock_domains 1:1000:1000:1000").into());
    let (own, fault) = (&report["kernels"][0], &report["kernels"][0]["model_faults"][0]);
    assert!(fault["observed"].as_u64().unwrap() > fault["modelled"].as_u64().unwrap() && fault["is_raised"] == false);
    assert!(bound(own) >= own["launch"]["observed_max"].as_u64().unwrap());
}

#[test]
fn the_worked_example_has_the_figures_of_its_kernel() {
    let page = read(&Path::new(env!("CARGO_MANIFEST_DIR")).join("docs/method.md"));
    let rows = page.split("| Part | Cycles |").nth(1).unwrap().lines().skip(2).take_while(|line| !line.is_empty());
    let figure = |row: &str| row.rsplit('|').nth(1).unwrap().replace([',', '*', ' '], "").parse::<u64>().unwrap();
    let figures = rows.map(figure).collect_vec();
    let (total, parts) = figures.split_last().unwrap();
    assert_eq!([*total, parts.iter().sum()], [bound(&analysed(&data("recorded/votes/runs"))); 2]);
}
