//! A report says what its bound rests on, and what it leaves out.

use crate::support::{Scratch, command, data, kernel, run, wcet};
use serde_json::json;

#[test]
fn the_wait_behind_another_stream_is_named_as_left_out() {
    let scratch = Scratch::new();
    let ptx =
        scratch.write("k.ptx", ".version 8.1\n.entry slow()\n{\nmov.u32 %r, 0;\nret;\n}\n.entry late()\n{\nret;\n}");
    let tuples = "NEW KERNEL\n0x0, 0, 0, 100\n0x10, 1, 0, 7100\n0x8, 0, 0, 7200\ngpu_sim_cycle = 7210\n";
    let runs = scratch.write("run", tuples);
    wcet!("analyse", "--cfg", ptx, runs).exits(0).says(&["leaves out the wait", "up to 7,000 cycles"]);
    let report = wcet!("analyse", "--json", "--cfg", ptx, runs).json();
    assert_eq!(json!(["slow", "late"].map(|name| &kernel(&report, name)["longest_wait"])), json!([0, 7000]));
}

#[test]
fn every_fact_that_removes_code_is_shown() {
    let scratch = Scratch::new();
    let analyse = |app: &str, fact: &str, more: &[&str]| {
        let mut command = command();
        command.args(["analyse", "--facts"]).arg(scratch.write("facts.toml", fact)).args(more);
        run(command.arg("--cfg").args(["dump.txt", "runs"].map(|name| data(&format!("apps/{app}/{name}")))), b"")
            .exits(0)
    };
    let fact = "[[loop]]\nfunction = 'retry'\npc = 0xb0\nmax = 0";
    analyse("retry", fact, &[]).says(&["0xb0 - 0 0% flow fact", "facts.toml:1"]);
    let report = analyse("retry", fact, &["--json"]).json();
    let limit = &kernel(&report, "retry")["loops"][0];
    assert_eq!(json!([limit["pc"], limit["max"], limit["basis"]]), json!([0xb0, 0, "fact"]));
    analyse("rare", "[[never]]\nfunction = 'rare'\npc = 0x90", &[]).says(&["facts.toml:1", "rare at pc 0x90"]);
}

#[test]
fn the_sources_that_a_page_holds_are_named() {
    let scratch = Scratch::new();
    let told = |program: &str| {
        let (program, page) = (data(&format!("apps/split/{program}")), scratch.path("page.html"));
        wcet!("analyse", "--cfg", program, data("apps/split/runs"), "--html", page).exits(0).stderr
    };
    let note = told("split.lineinfo.ptx");
    assert!(note.contains("page.html holds the source text of ") && note.contains("kernels/split.cu"), "{note}");
    assert_eq!(told("dump.txt"), "");
}
