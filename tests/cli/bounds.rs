//! The default bound, flow facts and validation.

use crate::corpus::{expected, programs};
use crate::inputs::analyse;
use crate::support::{Ran, Scratch, data, entries, kernel, wcet};
use itertools::Itertools;
use serde_json::{Value, json};

fn with_facts(app: &str, program: &str, facts: &str) -> Ran {
    let (folder, scratch) = (data(&format!("apps/{app}")), Scratch::new());
    wcet!(
        "analyse",
        "--json",
        "--cfg",
        folder.join(program),
        folder.join("runs"),
        "--facts",
        scratch.write("facts.toml", facts)
    )
}

fn loop_fact(function: &str, place: &str, max: u64) -> String {
    format!("[[loop]]\nfunction = \"{function}\"\n{place}\nmax = {max}\n")
}

fn launch_bound(report: &Value, name: &str) -> u64 {
    kernel(report, name)["launch"]["bound"].as_u64().unwrap()
}

#[test]
fn the_bound_covers_further_seeds_and_crafted_inputs() {
    for app in entries(&data("apps")) {
        let facts = Some(app.join("facts.toml")).filter(|facts| facts.exists()).unwrap_or_else(|| "/dev/null".into());
        for program in programs(&app) {
            let report =
                wcet!("analyse", "--json", "--cfg", program, app.join("runs"), "--facts", facts).exits(0).json();
            for (name, figures) in expected(&app)["kernels"].as_object().unwrap() {
                let (own, bound) = (kernel(&report, name), launch_bound(&report, name));
                let slowest = ["validation_launch_max", "crafted_launch"]
                    .iter()
                    .filter_map(|field| figures[field].as_u64())
                    .max()
                    .unwrap();
                assert!(bound >= slowest, "{name}: {bound} < {slowest}");
                assert_eq!(own["model_faults"], json!([]), "{name}");
                assert_eq!(
                    own["parts"].as_object().unwrap().values().map(|part| part.as_u64().unwrap()).sum::<u64>(),
                    bound,
                    "{name}"
                );
            }
        }
    }
}

#[test]
fn a_loop_that_no_run_entered_needs_a_fact() {
    let (dump, runs) = (data("apps/retry/dump.txt"), data("apps/retry/runs"));
    wcet!("analyse", "--cfg", dump, runs).exits(3).says(&["retry 20 978 984 unbounded", "[[loop]]", "pc = 0xb0"]);
    let report = wcet!("analyse", "--json", "--cfg", dump, runs).exits(3).json();
    let own = kernel(&report, "retry");
    assert_eq!(json!([own["status"], own["warp"]["bound"], own["launch"]["bound"]]), json!(["unbounded", null, null]));

    let filled_in = own["facts_to_fill_in"].as_str().unwrap().replace("max =", "max = 12");
    let by_pc = with_facts("retry", "dump.txt", &filled_in).exits(0).json();
    let by_line =
        with_facts("retry", "retry.lineinfo.ptx", &loop_fact("retry", "line = \"retry.cu:7\"", 12)).exits(0).json();
    assert_eq!(launch_bound(&by_pc, "retry"), launch_bound(&by_line, "retry"));
    assert_eq!(kernel(&by_pc, "retry")["loops"][0]["basis"], "fact");
}

#[test]
fn a_block_that_never_runs_costs_nothing() {
    let report = with_facts("rare", "dump.txt", "").exits(0).json();
    let unobserved = kernel(&report, "rare")["path"]
        .as_array()
        .unwrap()
        .iter()
        .filter(|block| block["covered"] == false)
        .collect_vec();
    assert_eq!(
        json!([unobserved[0]["pc"], unobserved[0]["cycles"]]),
        json!([0x90, kernel(&report, "rare")["parts"]["unobserved"]])
    );
    for (program, place) in [("dump.txt", "pc = 0x90"), ("rare.lineinfo.ptx", "line = 'rare.cu:6'")] {
        let without = with_facts("rare", program, &format!("\u{feff}[[never]]\r\nfunction = 'rare'\r\n{place}\r\n"))
            .exits(0)
            .json();
        assert_eq!(kernel(&without, "rare")["parts"]["unobserved"], 0);
        assert!(launch_bound(&without, "rare") < launch_bound(&report, "rare") - 500);
    }
}

#[test]
fn facts_that_are_wrong_are_errors() {
    let isort = |facts: &str| with_facts("isort", "dump.txt", facts);
    isort(&loop_fact("other", "pc = 0x60", 9)).refuses(&["facts.toml:1", "no function other"]);
    isort(&loop_fact("isort", "pc = 0", 9)).refuses(&["facts.toml:1", "in no loop"]);
    isort(&loop_fact("isort", "line = 'isort.cu:6'", 9)).refuses(&["-lineinfo"]);
    isort(&loop_fact("isort", "pc = 0x60", 4)).refuses(&["facts.toml:1", "run1.gpgpusim", "5 times"]);
    isort("[[never]]\nfunction = 'isort'\npc = 0x60").refuses(&["facts.toml:1", "run", "0x60"]);
    isort("\n[[loop]]\nfunction = 'isort'\npc = 0x60\nmaximum = 9").refuses(&["facts.toml:5", "maximum"]);
    isort(&loop_fact("isort", "pc = 0x60", 5)).exits(0);
}

#[test]
fn facts_speak_of_threads_and_not_of_warps() {
    // Two groups of lanes run this loop in turn: each thread at most 4 times, a warp up to 8.
    for header in ["pc = 0xb8", "pc = 0x120"] {
        assert!(
            launch_bound(&with_facts("tangle", "dump.txt", &loop_fact("tangle", header, 4)).exits(0).json(), "tangle")
                >= 2448
        );
    }
    with_facts("tangle", "dump.txt", &loop_fact("tangle", "pc = 0xb8", 2)).refuses(&["contradicted"]);
}

#[test]
fn each_limit_says_where_it_comes_from() {
    let limits = |app: &str| {
        let report = with_facts(app, "dump.txt", "").exits(0).json();
        kernel(&report, app)["loops"]
            .as_array()
            .unwrap()
            .iter()
            .map(|own| json!([own["basis"], own["observed"], own["groups"], own["total"]]))
            .collect_vec()
    };
    assert_eq!(limits("matmul"), [json!(["observed", 3, 1, null]), json!(["proven", 8, 1, null])]);
    assert_eq!(limits("isort"), [json!(["observed", 5, 1, null]), json!(["observed", 5, 1, 15])]);
    assert_eq!(limits("match"), [json!(["proven", 8, 32, null])]);
    let calls = with_facts("calls", "dump.txt", "").json();
    assert!(
        kernel(&calls, "calls")["loops"][0]["max"].as_u64() > kernel(&calls, "calls")["loops"][0]["observed"].as_u64()
    );
}

#[test]
fn validation_names_the_run_and_what_broke_the_bound() {
    let validate = |app: &str, more: &[&str]| {
        let folder = data(&format!("apps/{app}"));
        let mut command = crate::support::command();
        command.args(["analyse", "--cfg"]).args([
            folder.join("dump.txt"),
            folder.join("runs"),
            "--validate".into(),
            folder.join("crafted.gpgpusim.zst"),
        ]);
        crate::support::run(command.args(more), b"")
    };
    validate("split", &[]).exits(0).says(&["ok Validation", "2,541"]);
    validate("split", &["--method", "classic"]).exits(4).says(&["FAILED", "crafted.gpgpusim", "edge 0xf8 -> 0x80"]);
    validate("retry", &[]).exits(3);
    let classic = validate("retry", &["--method", "classic", "--facts", "data/apps/retry/facts.toml"]).exits(4);
    assert!(classic.stderr.contains("do not change a classic bound"));
    let scratch = Scratch::new();
    let facts = scratch.write("facts.toml", loop_fact("retry", "pc = 0xb0", 3));
    validate("retry", &["--facts", facts.to_str().unwrap()]).exits(4).says(&[
        "crafted.gpgpusim",
        "retry at pc 0xb0",
        "12 times",
        "allows a thread 3",
    ]);
    let (runs, slower) = (data("recorded/newton/format1"), data("recorded/newton/crafted.wcet"));
    wcet!("analyse", runs, "--validate", slower).exits(4).says(&[
        "crafted.wcet",
        "loop at PC",
        "50 times",
        "its limit is",
    ]);
}

#[test]
fn identical_runs_count_as_one() {
    let scratch = Scratch::new();
    (1..=3).for_each(|copy| drop(scratch.write(&format!("run{copy}"), crate::inputs::trace("calls", 1))));
    wcet!("analyse", "--cfg", data("apps/calls/dump.txt"), scratch.path(""))
        .exits(0)
        .says(&["3 runs (1 distinct)", "All 3 runs were identical"]);
}

/// A kernel that skips `rest`, and the trace of that.
fn skipping(rest: &str, functions: &str) -> Ran {
    let ptx = format!(".version 8.1\n.entry k()\n{{\n@%p bra END;\n{rest}\nEND: ret;\n}}\n{functions}");
    analyse(ptx, format!("0x0, 0, 0, 10\n{:#x}, 0, 0, 12\ngpu_sim_cycle = 18\n", 8 + 8 * rest.matches(';').count()))
}

#[test]
fn code_that_cannot_be_bounded_is_named() {
    let missing = |rest, functions| {
        kernel(&skipping(rest, functions).exits(3).json(), "k")["missing"][0].as_str().unwrap().to_owned()
    };
    assert!(missing("call f;", ".func f()\n{\n@%p ret;\ncall f;\nret;\n}").contains("Recursion: f"));
    assert!(missing("call %rd1, (a), prototype;", "").contains("indirect call at PC 0x8"));
    assert!(missing("call elsewhere;", "").contains("does not hold its callee"));
    assert!(missing("SPIN: bra SPIN;", "").contains("never ends"));
    skipping("call vprintf, (a, b);", "").exits(0);
    skipping("trap; SPIN: bra SPIN;", "").exits(0);
}

#[test]
fn a_store_that_no_launch_ended_on_is_in_the_tail() {
    let tail = |rest| kernel(&skipping(rest, "").exits(0).json(), "k")["parts"]["tail"].as_u64().unwrap();
    assert_eq!(tail("add.s32 %r, %r, 1;"), 6);
    assert!(tail("st.global.u32 [%rd], %r;") >= 240);
}

#[test]
fn huge_figures_are_exact_or_refused() {
    let nest = |depth: usize, trips: u32| {
        let open = (0..depth).map(|level| format!("mov.u32 %i{level}, 0; L{level}: add.s32 %i{level}, %i{level}, 1;"));
        let close = (0..depth)
            .rev()
            .map(|level| format!("setp.lt.s32 %q{level}, %i{level}, {trips}; @%q{level} bra L{level};"));
        skipping(&open.chain(close).join("\n"), "")
    };
    let report = nest(32, 3).exits(0).json();
    let own = kernel(&report, "k");
    assert_eq!(
        own["path"].as_array().unwrap().iter().map(|block| block["count"].as_u64().unwrap()).max(),
        Some(3_u64.pow(32))
    );
    assert!(own["exact"] == true && own["warp"]["bound"].as_u64().unwrap() > 1 << 53);
    assert!(kernel(&nest(30, 1000).exits(3).json(), "k")["missing"][0].as_str().unwrap().contains("2^64"));

    let late = |start: u64, end: u64| {
        analyse(
            ".version 8.1\n.entry k()\n{\nmov.u32 %r, 0;\nret;\n}",
            format!("0x0, 0, 0, {start}\n0x8, 0, 0, {end}\n"),
        )
    };
    assert_eq!(launch_bound(&late(u64::MAX - 9, u64::MAX).exits(0).json(), "k"), 9);
    assert_eq!(launch_bound(&late(0, u64::MAX - 2).exits(0).json(), "k"), u64::MAX - 2);
}
