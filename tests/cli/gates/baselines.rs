//! Baselines across builds: kernels that have gone, and code that has moved.

use super::pipeline;
use crate::inputs::{map_tuples, trace};
use crate::support::{Ran, Scratch, data, read, wcet};
use itertools::Itertools;
use regex::{Captures, Regex};

#[test]
fn a_kernel_that_has_gone_fails_by_name() {
    let scratch = Scratch::new();
    let report = pipeline(&["--json"]).exits(0).stdout;
    let renamed = scratch.write("old.json", report.replace("8classify", "6sorter").replace("classify", "sorter"));
    let (renamed, junit) = (renamed.to_str().unwrap(), scratch.path("out.xml"));
    pipeline(&["--baseline", renamed, "--junit", junit.to_str().unwrap()])
        .exits(4)
        .says(&["FAILED Baseline: sorter has gone", "unknown Baseline: classify"]);
    assert!(read(&junit).contains("<failure message=\"sorter has gone"));
    pipeline(&["--baseline", renamed, "--kernel", "smooth"]).exits(0);
    pipeline(&["--baseline", renamed, "--kernel", "s*"]).exits(4);

    let run = trace("pipeline", 1);
    let first = scratch.write("first", run.split("NEW KERNEL\n").find(|launch| launch.contains("smooth")).unwrap());
    wcet!("analyse", "--cfg", data("apps/pipeline/dump.txt"), first, "--baseline", scratch.write("all.json", report))
        .exits(4)
        .says(&["FAILED Baseline: classify has gone", "no run launches it"]);
}

#[test]
fn a_general_deadline_names_the_kernels_that_it_does_not_cover() {
    pipeline(&["--deadline", "90000"]).exits(0).says(&["unknown Deadline: no run launches unused"]);
    assert!(!pipeline(&["--deadline", "smooth=90000"]).exits(0).stdout.contains("unknown"));
}

/// `retry` in a build that `change` makes of it, whose PCs are `shift` higher, against a baseline.
fn retry_against(baseline: &std::path::Path, change: impl Fn(String) -> String, shift: u64) -> Ran {
    let scratch = Scratch::new();
    let ptx = scratch.write("new.ptx", change(read(&data("apps/retry/retry.lineinfo.ptx"))));
    let shifted = |seed| {
        map_tuples(&trace("retry", seed), |[pc, warp, sm, cycle]| {
            let pc = u64::from_str_radix(&pc[2..], 16).unwrap();
            let added = (0..shift).step_by(8).filter(|_| pc == 0);
            Some(added.chain([pc + shift]).map(|pc| format!("{pc:#x}, {warp}, {sm}, {cycle}")).join("\n"))
        })
    };
    let runs = scratch.write("new.gpgpusim", (1..=20).map(shifted).join(""));
    let facts = scratch.write("facts.toml", format!("[[loop]]\nfunction = 'retry'\npc = {}\nmax = 13", 0xb0 + shift));
    wcet!("analyse", "--cfg", ptx, runs, "--facts", facts, "--baseline", baseline)
}

/// The fixture is never made anew: users' baselines cannot be either.
#[test]
fn code_that_has_only_moved_has_not_grown() {
    let (scratch, folder) = (Scratch::new(), data("apps/retry"));
    let (ptx, facts) = (folder.join("retry.lineinfo.ptx"), folder.join("facts.toml"));
    let today = wcet!("analyse", "--json", "--cfg", ptx, folder.join("runs"), "--facts", facts).exits(0).stdout;
    let below_comments = |ptx: String| {
        let lower = |found: &Captures| format!("{}{}", &found[1], found[2].parse::<u32>().unwrap() + 2);
        Regex::new(r"(\.loc\s+1\s+)(\d+)").unwrap().replace_all(&ptx, lower).into_owned()
    };
    let after_more_code = |ptx: String| {
        let without_lines = Regex::new(r"(?m)^\s*\.(loc|file)\s.*$").unwrap().replace_all(&ptx, "");
        without_lines.replacen("ld.param", "mov.u32 %r1, 0;\nld.param", 1)
    };
    for baseline in [scratch.write("today.json", today), data("stored/report1.json")] {
        let ran = retry_against(&baseline, below_comments, 0).exits(4);
        assert!(!ran.says(&["loop at retry.cu:9 grew from 12 to 13"]).stdout.contains("from 0"));
        let ran = retry_against(&baseline, after_more_code, 8).exits(4);
        assert!(!ran.says(&["loop at retry+0xb8 grew from 12 to 13"]).stdout.contains("from 0"));
    }
}
