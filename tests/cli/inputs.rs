//! Every form of trace and dump, as users really have them.

use crate::support::{Ran, Scratch, command, data, kernel, read, run, wcet};
use itertools::Itertools;
use serde_json::{Value, json};
use std::io::Write;

pub fn trace(app: &str, seed: u32) -> String {
    read(&data(&format!("apps/{app}/runs/run{seed}.gpgpusim.zst")))
}

pub fn dump(app: &str) -> String {
    read(&data(&format!("apps/{app}/dump.txt")))
}

pub fn analyse(dump: impl AsRef<[u8]>, trace: impl AsRef<[u8]>) -> Ran {
    let scratch = Scratch::new();
    wcet!("analyse", "--json", "--cfg", scratch.write("dump.txt", dump), scratch.write("run.gpgpusim", trace))
}

/// Everything in a report that does not depend on file names.
pub fn figures(ran: Ran) -> Value {
    let report = ran.exits(0).json();
    let times = |times: &Value| json!([times["observed_max"], times["observed_mean"], times["bound"]]);
    let kernel =
        |own: &Value| json!([own["name"], own["launches"], own["warps"], times(&own["warp"]), times(&own["launch"])]);
    json!([
        report["issues"],
        report["functions"],
        report["kernels"].as_array().unwrap().iter().map(kernel).collect_vec()
    ])
}

/// Rewrites each tuple, given its PC, warp, SM and cycle.
pub fn map_tuples(trace: &str, mut change: impl FnMut([&str; 4]) -> Option<String>) -> String {
    let line = |line: &str| match line.split(", ").collect_array() {
        Some(fields) => change(fields),
        None => Some(line.to_owned()),
    };
    trace.lines().filter_map(line).map(|line| line + "\n").collect()
}

fn without(text: &str, starts: &[&str]) -> String {
    text.lines()
        .filter(|line| !starts.iter().any(|start| line.starts_with(start)))
        .map(|line| format!("{line}\n"))
        .collect()
}

/// The ways in which an editor, a shell or another system changes any text file.
fn as_saved(text: &str) -> Vec<Vec<u8>> {
    let utf16 = "\u{feff}".encode_utf16().chain(text.encode_utf16()).flat_map(u16::to_le_bytes).collect();
    let mut gzip = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    gzip.write_all(text.as_bytes()).unwrap();
    let texts = [
        text.replace('\n', "\r\n"),
        format!("\u{feff}{text}"),
        text.trim_end().to_owned(),
        text.replace('\n', "\n\n"),
        text.replace('\n', " \t\n  "),
        text.replace(", ", " ,\t "),
    ];
    let banner = [b"== caf\xe9 \xff\xfe 1, 2, 3, 4\n0x7ffe12 is a pointer\n", text.as_bytes()].concat();
    texts
        .into_iter()
        .map(String::into_bytes)
        .chain([utf16, banner, gzip.finish().unwrap(), zstd::encode_all(text.as_bytes(), 1).unwrap()])
        .collect()
}

#[test]
fn files_as_people_save_them_give_the_clean_result() {
    let (dump, trace) = (dump("calls"), trace("calls", 1));
    let clean = figures(analyse(&dump, &trace));
    for (index, (saved_dump, saved_trace)) in as_saved(&dump).into_iter().zip(as_saved(&trace)).enumerate() {
        assert_eq!(figures(analyse(saved_dump, saved_trace)), clean, "variant {index}");
    }
    let (ptx, log) = (read(&data("logs/calls/calls.1.sm_70.ptx")), read(&data("logs/calls/log.txt.zst")));
    let clean = figures(analyse(&ptx, &log));
    assert_eq!(figures(analyse(ptx.replace('\n', "\r\n"), log.replace('\n', "\r\n"))), clean);
    assert_eq!(figures(analyse(format!("\u{feff}{ptx}"), log.replace('\n', " \n\n"))), clean);
}

#[test]
fn every_tuple_form_gives_the_same_result() {
    let (dump, trace) = (dump("pipeline"), trace("pipeline", 1));
    let (mut start, mut restarted) = (0, String::new());
    for launch in trace.split_inclusive("NEW KERNEL") {
        restarted += &map_tuples(launch, |[pc, warp, sm, cycle]| {
            Some(format!("{pc}, {warp}, {sm}, {}", cycle.parse::<u64>().unwrap() - start))
        });
        start += launch
            .lines()
            .find_map(|line| line.strip_prefix("gpu_sim_cycle = "))
            .map_or(0, |time| time.parse::<u64>().unwrap());
    }
    let forms = [
        map_tuples(&trace, |fields| Some(fields.join(" "))),
        map_tuples(&trace, |fields| Some(fields.join(",").to_uppercase())),
        map_tuples(&trace, |[pc, warp, sm, cycle]| {
            Some(format!("Issued: PC = {pc}, Warp = {warp}, SM = {sm}, cycle = {cycle}"))
        }),
        map_tuples(&trace, |fields| {
            Some(format!("{}{}", if fields[3].ends_with('7') { "progress: " } else { "" }, fields.join(", ")))
        }),
        without(&trace, &["NEW KERNEL"]),
        restarted.clone(),
    ];
    let clean = figures(analyse(&dump, &trace));
    for (index, form) in forms.iter().enumerate() {
        assert_eq!(figures(analyse(&dump, form)), clean, "form {index}");
    }
    // With no line between launches, restarting cycles and a new kernel's entry still show them.
    let bare = analyse(&dump, without(&restarted, &["NEW", "kernel", "gpu"])).exits(0).json();
    assert_eq!(
        json!([kernel(&bare, "smooth")["launches"], kernel(&bare, "smooth")["launch_time"]]),
        json!([3, "issues"])
    );
}

#[test]
fn a_dump_inside_the_trace_or_on_standard_input_is_found() {
    let (dump, trace) = (dump("calls"), trace("calls", 1));
    // A device function is dumped when it is first called, in the middle of the launch.
    let (kernel, callee) = dump.split_at(dump.find("Printing basic blocks for function '_Z13").unwrap());
    let (before, after) = trace.split_at(trace.find("0x0000").unwrap());
    let joined = format!("*** CFG ***\n{kernel}*** CFG ***\n{before}{callee}{after}");
    let clean = figures(analyse(&dump, &trace));
    assert_eq!(figures(wcet!("analyse", "--json", Scratch::new().write("all.txt", &joined))), clean);
    assert_eq!(figures(run(command().args(["analyze", "--json", "-"]), joined.as_bytes())), clean);
    assert_eq!(figures(analyse(&joined, &joined)), clean);
}

#[test]
fn ptx_with_line_information_must_match_what_ran() {
    let (lines, runs) = (data("apps/calls/calls.lineinfo.ptx"), data("apps/calls/runs"));
    let alone = wcet!("analyse", "--json", "--cfg", lines, runs);
    assert_eq!(kernel(&alone.json(), "calls")["loops"][0]["source"], "calls.cu:5");
    let (scratch, alone) = (Scratch::new(), figures(alone));
    let other = scratch.write("other.ptx", read(&lines).replace("rem.s32", "div.s32"));
    for ran in ["apps/calls/dump.txt", "apps/calls/calls.1.sm_70.ptx"].map(data) {
        assert_eq!(figures(wcet!("analyse", "--json", "--cfg", ran, "--cfg", lines, runs)), alone);
        wcet!("analyse", "--cfg", ran, "--cfg", other, runs).refuses(&[
            "other.ptx",
            "_Z13common_factorii",
            "different builds",
        ]);
    }
    wcet!("analyse", "--cfg", lines, data("logs/calls/log.txt.zst")).exits(0).says(&["calls.cu:5"]);
    wcet!("analyse", "--cfg", other, data("logs/calls/log.txt.zst")).refuses(&["the simulator ran `rem.s32"]);
}

#[test]
fn ptx_of_cuda_4_and_inlined_code_is_read() {
    let ptx = "\t.version 1.4\n\t.target sm_10, map_f64_to_f32\n\t.file\t1\t\"<command-line>\"\n\t.file 2 \"a.cu\", 1, 2\n\t.tex .u64 t;\n\t.const .s32 c[2] = {1,2};\n\
        \t.entry k (\n\t\t.param .u64 __cudaparm_k_a)\n.maxntid 64,1,1\n.pragma \"nounroll\";\n\t{\n\t.reg .u32 %r<3>;\n\t.loc\t2\t9\t0\n$LDWbegin_k:\n\t@%p1 bra \t$Lt_0_1026;\n\
        //<loop> Loop body line 4\n.loc 2 3 1, function_name $L__info_string0, inlined_at 2 12 5\n\tmov.u32 \t%r1, 0;\n$Lt_0_1026:\n\texit;\n$LDWend_k:\n\t} // k\n\
        @@DWARF .byte 0x01\n.section .debug_str\n{\n$L__info_string0:\n.b8 95,0\n}\n";
    let report = wcet!("graph", "--json", "--cfg", Scratch::new().write("old.ptx", ptx)).exits(0).json();
    let blocks = report["functions"][0]["blocks"]
        .as_array()
        .unwrap()
        .iter()
        .map(|block| json!([block["pc"], block["successors"], block["source"]]));
    assert_eq!(
        blocks.collect_vec(),
        [json!([0, [8, 16], "a.cu:9"]), json!([8, [16], "a.cu:12"]), json!([16, [], "a.cu:12"])]
    );
}

#[test]
fn runs_joined_in_one_stream_count_as_runs() {
    let program = data("apps/calls/dump.txt");
    let joined = (1..=20).map(|seed| trace("calls", seed)).join("");
    let piped = run(command().args(["analyse", "--json", "-", "--cfg"]).arg(&program), joined.as_bytes());
    assert_eq!(piped.json()["runs"], 20);
    assert_eq!(figures(piped), figures(wcet!("analyse", "--json", "--cfg", program, data("apps/calls/runs"))));
}

#[test]
fn stray_files_and_repeated_names_change_nothing() {
    let (scratch, program) = (Scratch::new(), data("apps/axpy/dump.txt"));
    let first = scratch.write("données de test/run 1.gpgpusim", trace("axpy", 1));
    let clean = figures(wcet!("analyse", "--json", "--cfg", program, first));
    for (name, contents) in [
        ("notes.md", "0x10, 1, 2"),
        (".DS_Store", "\0\0"),
        ("empty", ""),
        ("dump.txt", &dump("axpy")),
        ("run 1.gpgpusim~", &trace("axpy", 2)),
    ] {
        scratch.write(&format!("données de test/{name}"), contents);
    }
    let folder = scratch.path("données de test");
    assert_eq!(
        figures(wcet!("analyse", "--json", "--cfg", program, folder, first, folder.join("./run 1.gpgpusim"))),
        clean
    );
}

fn first_instructions_of_rare() -> String {
    map_tuples(&trace("rare", 3), |fields| {
        ["0x0000", "0x0090", "0x00e0"].contains(&fields[0]).then(|| fields.join(", "))
    })
}

#[test]
fn first_instructions_give_a_bound_only_with_the_launch_time() {
    let (whole, first) = (analyse(dump("rare"), trace("rare", 3)).json(), first_instructions_of_rare());
    let report = analyse(dump("rare"), &first).exits(0).json();
    let (own, whole) = (kernel(&report, "rare"), kernel(&whole, "rare"));
    assert_eq!(own["launch"]["observed_max"], whole["launch"]["observed_max"]);
    assert!(own["warp"]["bound"].as_u64() > whole["warp"]["observed_max"].as_u64());

    let report = analyse(dump("rare"), without(&first, &["kernel", "gpu"])).exits(3).json();
    let own = kernel(&report, "rare");
    assert_eq!(
        json!([own["status"], own["launch"]["bound"], own["edges"][0]["wcet"]]),
        json!(["unbounded", null, whole["edges"][0]["wcet"]])
    );
    assert!(own["missing"][0].as_str().unwrap().contains("first instruction"));
}

#[test]
fn launches_that_nothing_separates_are_ambiguous() {
    let report = analyse(dump("pipeline"), without(&trace("pipeline", 1), &["NEW", "kernel", "gpu"])).exits(3).json();
    assert!(kernel(&report, "smooth")["missing"][0].as_str().unwrap().contains("ambiguous"));
    // A slot that is reused while another warp runs is not.
    let ptx = ".version 8.1\n.entry k()\n{\nmov.u32 %r1, 0;\nret;\n}";
    let report = analyse(ptx, "0x0,0,0,1\n0x0,1,0,2\n0x8,0,0,3\n0x0,0,0,4\n0x8,0,0,5\n0x8,1,0,6\n").exits(0).json();
    assert_eq!(json!([kernel(&report, "k")["launches"], kernel(&report, "k")["warps"]]), json!([1, 3]));
}

#[test]
fn edges_have_the_statistics_worked_out_by_hand() {
    let ptx = ".version 8.1\n.entry k()\n{\nmov.u32 %r1, %tid.x;\nL:\nsetp.eq.u32 %p, %r1, 0;\n@%p bra L;\nret;\n}";
    let warp = |slot: u32, sm: u32, times: &[u64]| {
        let pcs = [0].into_iter().chain([8, 16].into_iter().cycle().take(times.len() - 2)).chain([24]);
        pcs.zip(times).map(|(pc, time)| format!("{pc:#x}, {slot}, {sm}, {time}\n")).join("")
    };
    let trace = [
        "NEW KERNEL\n",
        &warp(5, 1, &[10, 12, 13, 22, 23, 26, 27, 30]),
        &warp(2, 0, &[11, 13, 14, 23, 24, 25]),
        "gpu_sim_cycle = 40",
    ]
    .concat();
    let report = analyse(ptx, trace).exits(0).json();
    let (own, place) = (kernel(&report, "k"), |place: &Value| json!([place["sm"], place["warp"]]));
    let edge = &own["edges"][1];
    assert_eq!(
        json!([
            edge["from"],
            edge["to"],
            edge["bcet"],
            edge["acet"],
            edge["wcet"],
            edge["wcec"],
            edge["total"],
            edge["count"]
        ]),
        json!([8, 8, 4, 8.0, 10, 2, 24, 3])
    );
    // Both warps show the WCET, and the tie goes to the lower SM.
    assert_eq!(
        [&edge["bcet_in"], &edge["wcet_in"], &edge["wcec_in"]].map(place),
        [json!([1, 5]), json!([0, 2]), json!([1, 5])]
    );
    assert_eq!(
        json!([own["warp"]["observed_max"], own["warp"]["observed_mean"], own["parts"]["head"], own["parts"]["tail"]]),
        json!([20, 17.0, 10, 10])
    );
    assert_eq!(own["warps_per_sm"], json!([{"sm": 0, "warps": 1}, {"sm": 1, "warps": 1}]));
}
