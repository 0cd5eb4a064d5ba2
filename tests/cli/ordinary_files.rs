//! Files that users really have give the right result, or are refused with their real cause.

use crate::inputs::{analyse, dump, figures, map_tuples, trace};
use crate::stand_in::{self, Project};
use crate::support::{Ran, Scratch, data, entries, read, wcet};
use itertools::Itertools;
use regex::Regex;
use serde_json::{Value, json};
use std::io::Write;
use std::path::PathBuf;
use wcet::pipeline::order_program;
use wcet::trace::{list_sources, read_program_files};

/// A folder with two runs of `axpy`, `run1.log` and `run2.log`.
fn two_runs() -> Scratch {
    let scratch = Scratch::new();
    scratch.write("run1.log", trace("axpy", 1));
    scratch.write("run2.log", trace("axpy", 2));
    scratch
}

fn analyse_folder(scratch: &Scratch) -> Ran {
    wcet!("analyse", "--json", "--cfg", data("apps/axpy/dump.txt"), scratch.path(""))
}

/// Analyses the two runs with one more file beside them.
fn beside_two_runs(name: &str, contents: impl AsRef<[u8]>) -> Ran {
    let scratch = two_runs();
    scratch.write(name, contents);
    analyse_folder(&scratch)
}

fn gzip(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    encoder.write_all(bytes).unwrap();
    encoder.finish().unwrap()
}

#[test]
fn an_archive_is_refused_by_its_format_whatever_its_name() {
    let starting = |magic: &[u8]| [magic, &[0; 600]].concat();
    let tar = starting(&[&[0; 257], &b"ustar\x0000"[..]].concat());
    for (format, bytes) in [
        ("xz", starting(b"\xfd7zXZ\0")),
        ("bz2", starting(b"BZh91AY&SY")),
        ("zip", starting(b"PK\x03\x04")),
        ("7z", starting(b"7z\xbc\xaf\x27\x1c")),
        ("lz4", starting(b"\x04\x22\x4d\x18")),
        ("tar", gzip(&tar)),
        ("tar", tar),
        ("gz", gzip(&gzip(trace("axpy", 3).as_bytes()))),
    ] {
        let cause = format!("{format} format");
        beside_two_runs("more", &bytes).refuses(&["more: ", &cause]);
        analyse(dump("axpy"), &bytes).refuses(&["run.gpgpusim: ", &cause]);
        analyse(&bytes, trace("axpy", 1)).refuses(&["dump.txt: ", &cause]);
    }
}

#[test]
fn a_compressed_file_with_no_signature_is_refused_by_its_ending() {
    for format in ["br", "lzma"] {
        beside_two_runs(&format!("more.tar.{format}"), b"\x5d\0\0\x80\0").refuses(&[&format!("{format} format")]);
    }
}

#[test]
fn a_file_that_is_named_like_the_traces_beside_it_must_hold_one() {
    let garbage = b"\x01\x02\x03 Segmentation fault";
    for (name, contents) in
        [("run7.log", &b""[..]), ("run10.log", garbage), ("run7.log.gz", &gzip(b"")), ("run7.log.enc", garbage)]
    {
        beside_two_runs(name, contents).refuses(&[name, "holds no trace", "named like", "run1.log"]);
    }
    let clean = figures(analyse_folder(&two_runs()));
    let scratch = two_runs();
    for name in ["README", "build.log", "run1.err", "run2.err", "run1.log.sha256", "notes2.txt"] {
        scratch.write(name, "nothing of interest");
    }
    scratch.write("axpy.1.sm_70.ptx", ptx("axpy"));
    scratch.write("axpy", [&b"\x7fELF"[..], &[0; 600]].concat());
    scratch.write("paper.pdf", "%PDF-1.7\n");
    scratch.write("run1.json", analyse_folder(&two_runs()).stdout);
    assert_eq!(figures(analyse_folder(&scratch)), clean);
}

#[test]
fn a_link_to_nothing_is_refused_only_among_its_namesakes() {
    let scratch = two_runs();
    std::os::unix::fs::symlink("gone", scratch.path("latest")).unwrap();
    assert_eq!(analyse_folder(&scratch).exits(0).json()["runs"], 2);
    std::os::unix::fs::symlink("gone", scratch.path("run7.log")).unwrap();
    analyse_folder(&scratch).refuses(&["run7.log", "link"]);
}

fn ptx(app: &str) -> String {
    read(&data(&format!("apps/{app}/{app}.1.sm_70.ptx")))
}

fn log(case: &str) -> String {
    read(&data(&format!("logs/{case}/log.txt.zst")))
}

fn replace_all(text: &str, pattern: &str, replacement: &str) -> String {
    let pattern = Regex::new(pattern).unwrap();
    assert!(pattern.is_match(text), "{pattern}");
    pattern.replace_all(text, replacement).into_owned()
}

/// The log as versions from before February 2022 print it.
fn without_uids(log: &str) -> String {
    replace_all(log, ", kernel_uid:.*", "")
}

/// The log as it is with `-gpgpu_concurrent_kernel_sm 1`, which binds no SM to one launch.
fn without_bindings(log: &str) -> String {
    replace_all(log, ".* bind to kernel .*\n", "")
}

/// Analyses a changed log beside the PTX files of its case.
fn analyse_log(case: &str, log: &str) -> Ran {
    let scratch = Scratch::new();
    for path in entries(&data(&format!("logs/{case}"))) {
        if path.extension().is_some_and(|extension| extension == "ptx") {
            scratch.write(path.file_name().unwrap().to_str().unwrap(), read(&path));
        }
    }
    wcet!("analyse", "--json", scratch.write("log.txt", log))
}

#[test]
fn a_log_without_kernel_uid_gives_the_same_result() {
    for case in ["axpy", "pipeline", "two-streams", "host-printf"] {
        let log = log(case);
        let (clean, old) = (figures(analyse_log(case, &log)), without_uids(&log));
        assert_eq!(figures(analyse_log(case, &old)), clean, "{case}");
        assert_eq!(figures(analyse_log(case, &without_bindings(&old))), clean, "{case}");
    }
    // Until March 2018 the record was no part of the trace, and named its core itself.
    let log = log("pipeline");
    let prefix = r"GPGPU-Sim Cycle \d+: LIVENESS - Core (\d+) - GPGPU-Sim uArch: cta:";
    let older = replace_all(&without_uids(&log), prefix, "GPGPU-Sim uArch: core:  $1, cta:");
    assert_eq!(figures(analyse_log("pipeline", &older)), figures(analyse_log("pipeline", &log)));
}

/// A kernel of two instructions, and a log in which two launches of it overlap, each on its own SM.
fn overlapping_launches() -> (&'static str, String) {
    let mut log = "GPGPU-Sim PTX: pushing kernel 'k' to stream 1, gridDim= (1,1,1) blockDim = (32,1,1)\n".repeat(2);
    for (sm, uid, cycles) in [(0, 1, [10, 20]), (1, 2, [15, 45])] {
        log += &format!("GPGPU-Sim uArch: Shader {sm} bind to kernel {uid} 'k'\n");
        log += &format!("GPGPU-Sim Cycle 9: LIVENESS - Core {sm} - GPGPU-Sim uArch: cta: 0, start_tid:   0, ");
        log += &format!("end_tid:  32, initialized @(9,0), kernel_uid:{uid}, kernel_name:k\n");
        for (cycle, instruction) in cycles.into_iter().zip(["0x000 (k.ptx:4) mov.u32 %r1, 0;", "0x008 (k.ptx:5) ret;"])
        {
            let scheduler = format!("GPGPU-Sim Cycle {cycle}: WARP_SCHEDULER - Core {sm} - Scheduler 0 -");
            let warp = format!("{scheduler} Warp (warp_id 0, dynamic_warp_id 0)");
            log += &format!("{warp} has valid instruction ( PC={instruction})\n{warp} issued 1 instructions\n");
        }
    }
    log += "kernel_name = k k\nkernel_launch_uid = 1 2\ngpu_sim_cycle = 50\n";
    (".version 8.1\n.entry k()\n{\nmov.u32 %r1, 0;\nret;\n}", log)
}

#[test]
fn overlapping_launches_of_one_kernel_are_told_apart_or_refused() {
    let (ptx, log) = overlapping_launches();
    let old = analyse(ptx, without_uids(&log)).exits(0);
    assert_eq!(old.json()["kernels"][0]["launches"], 2);
    assert_eq!(figures(old), figures(analyse(ptx, &log)));
    analyse(ptx, without_bindings(&without_uids(&log))).refuses(&["launches of k", "kernel_uid"]);
}

#[test]
fn a_launch_that_runs_alone_is_numbered_by_its_statistics() {
    // The second launch has as many warps in another shape, and is asked for while the first runs.
    let log = log("pipeline");
    let push = log.lines().find(|line| line.contains("pushing kernel")).unwrap().to_owned() + "\n";
    let other_push = push.replace("(4,1,1)", "(2,2,1)");
    let log = log.replacen(&push, "PUSH\n", 1).replacen(&push, "", 1).replace("PUSH\n", &(push + &other_push));
    let old = without_bindings(&without_uids(&log));
    assert_eq!(figures(analyse_log("pipeline", &old)), figures(analyse_log("pipeline", &log)));
}

#[test]
fn a_log_without_kernel_uid_can_be_recorded() {
    let clean = stand_in::figures(&analyse_log("two-streams", &log("two-streams")));
    let old = without_uids(&log("two-streams"));
    for log in [without_bindings(&old), old] {
        let project = Project::new("log").with_log("two-streams");
        project.scratch.write("recordings/log", log);
        project.wcet("analyse --runs 1 -- ./app").exits(0);
        assert_eq!(stand_in::figures(&project.wcet("analyse --json wcet-runs").exits(0)), clean);
    }
}

fn graph(program: PathBuf) -> Value {
    wcet!("graph", "--json", "--cfg", program).exits(0).json()
}

/// The name and first PC of each function.
fn layout(report: &Value) -> Value {
    let functions = report["functions"].as_array().unwrap().iter();
    functions.map(|function| json!([function["name"], function["blocks"][0]["pc"]])).collect()
}

#[test]
fn a_call_through_an_alias_has_a_callee() {
    let direct = read(&data("ptx/alias.ptx")).replace("call.uni other", "call.uni real");
    // The only warp skips the call, so the bound must find the callee in the PTX.
    let trace = "NEW KERNEL\n0x10, 0, 0, 1\n0x18, 0, 0, 2\n0x20, 0, 0, 3\n0x30, 0, 0, 4\ngpu_sim_cycle = 9\n";
    assert_eq!(figures(analyse(read(&data("ptx/alias.ptx")), trace)), figures(analyse(direct, trace)));
}

#[test]
fn the_output_of_cuobjdump_is_read_in_the_order_in_which_the_simulator_loads_it() {
    let path = data("ptx/cuobjdump-output.ptx");
    assert_eq!(layout(&graph(path.clone())), json!([["quick", 0], ["slow", 16]]));

    let newer = read(&path);
    let older = newer.replace("sm_70", "sm_60").replace("quick", "first").replace("slow", "second");
    let machine_code = "\nFatbin elf code:\n================\narch = sm_70\ncompressed\n\n\tcode for sm_70\n";
    let whole = [machine_code, &newer, "\nmember libk.a:k.o:\n", machine_code, &older].concat();
    let scratch = Scratch::new();
    assert_eq!(
        layout(&graph(scratch.write("whole.ptx", &whole))),
        json!([["first", 0], ["second", 16], ["quick", 32], ["slow", 48]])
    );
    let place = format!("cut.ptx:{}:", whole.lines().count());
    wcet!("graph", "--cfg", scratch.write("cut.ptx", &whole[..whole.len() - 3])).refuses(&[&place, "closing brace"]);
}

#[test]
fn a_name_that_doubles_at_each_level_shows_shortened() {
    let levels = "0123456789ABCDEFGHIJKL".chars().map(|level| format!("S_IS{level}_S{level}_E")).join("");
    let ptx = format!(".version 8.1\n.entry _Z1k1AIiiE{levels}()\n{{\nret;\n}}");
    let report = wcet!("graph", "--json", "--cfg", Scratch::new().write("long.ptx", ptx)).exits(0);
    assert!(report.stdout.len() < 10_000, "{} bytes", report.stdout.len());
    report.says(&["k(A<int, int>, A<A<int, int>, A<int, int> >", "…"]);
}

#[test]
fn a_whole_log_without_issues_is_no_crash() {
    let version_3 = "        *** GPGPU-Sim Simulator Version 3.2.2  [build 0] ***\n\
        -gpgpu_n_clusters 15 # number of processing clusters\n\
        GPGPU-Sim PTX: pushing kernel '_Z4axpyiiPKiPi' to stream 0, gridDim= (4,1,1) blockDim = (64,1,1)\n\
        kernel_name = _Z4axpyiiPKiPi\nkernel_launch_uid = 1\ngpu_sim_cycle = 697\ngpgpu_n_tot_w_icount = 320\n";
    let version_4 = replace_all(&log("axpy"), "(?m)^(GPGPU-Sim Cycle|0x).*\n", "");
    for log in [version_3, &version_4] {
        analyse(ptx("axpy"), log).refuses(&["holds no issue records", "tracing was off"]);
    }
}

#[test]
fn a_missing_ptx_file_is_named_as_the_cause() {
    let log = data("logs/defined-twice/log.txt.zst");
    for given in ["two.1.sm_70.ptx", "two.2.sm_60.ptx"] {
        wcet!("analyse", "--cfg", data("logs/defined-twice").join(given), log)
            .refuses(&["loaded 2 PTX files (two.2.sm_60.ptx, two.1.sm_70.ptx)", "only 1"]);
    }
    // Tuples do not say how many files there were.
    let shifted = map_tuples(&trace("axpy", 1), |[pc, warp, sm, cycle]| {
        Some(format!("{:#x}, {warp}, {sm}, {cycle}", u64::from_str_radix(&pc[2..], 16).unwrap() + 0x400))
    });
    analyse(ptx("axpy"), shifted).refuses(&["a PTX file is missing"]);
}

#[test]
fn ptx_files_in_an_order_that_nothing_settles_are_named_as_the_cause() {
    let scratch = Scratch::new();
    // `axpy` ran from PC 0, which leaves two orders for the other files.
    let [axpy, calls, rare] = ["axpy", "calls", "rare"].map(|app| scratch.write(&format!("{app}.ptx"), ptx(app)));
    for trace in [data("apps/axpy/runs"), data("logs/axpy/log.txt.zst")] {
        wcet!("analyse", "--cfg", calls, "--cfg", rare, "--cfg", axpy, trace).refuses(&["calls.ptx", "in this order"]);
    }
    wcet!("graph", "--cfg", calls, "--cfg", axpy, "--cfg", data("apps/axpy/dump.txt"))
        .refuses(&["starts at PC 0x0", "missing or out of order"]);
}

#[test]
fn traces_settle_the_order_of_ptx_files_where_only_one_fits() {
    let scratch = Scratch::new();
    let order = |given: &[&str], trace: &str| {
        let paths = given.iter().map(|app| scratch.write(app, ptx(app))).collect_vec();
        let mut sources = list_sources(&[data(trace)]).unwrap().sources;
        let files = order_program(read_program_files(&paths).unwrap(), &mut sources).unwrap();
        files.iter().map(|file| file.name.rsplit('/').next().unwrap()).join(" ")
    };
    for trace in ["apps/axpy/runs", "logs/axpy/log.txt.zst"] {
        assert_eq!(order(&["calls", "axpy"], trace), "axpy calls");
        assert_eq!(order(&["axpy", "calls"], trace), "axpy calls");
        assert_eq!(order(&["calls", "rare", "axpy"], trace), "calls rare axpy");
        assert_eq!(order(&["calls", "rare"], trace), "calls rare");
    }
    let (calls, axpy) = (scratch.path("calls"), scratch.path("axpy"));
    wcet!("analyse", "--cfg", calls, "--cfg", axpy, data("apps/axpy/runs")).exits(0).says(&["axpy 20 697"]);
}

#[test]
fn a_stored_run_names_the_ptx_file_that_is_missing() {
    let project = Project::new("log").with_log("defined-twice");
    project.wcet("analyse -- ./app").exits(0);
    let files = crate::support::entries(&data("logs/defined-twice"));
    let one = files.iter().find(|file| file.extension().is_some_and(|end| end == "ptx")).unwrap();
    wcet!("analyse", "--cfg", one, project.path("wcet-runs")).refuses(&["only part of the program", "loaded 2 PTX"]);
}

/// The text with CR alone at the end of each line, and with colours as a terminal and `grep` add them.
fn as_captured(text: &str) -> [String; 3] {
    [
        text.replace('\n', "\r"),
        text.lines().map(|line| format!("\x1b[1;32m{line}\x1b[0m\n")).collect(),
        replace_all(text, "WARP_SCHEDULER|KERNEL|0x|blocks|entry", "\x1b[01;31m\x1b[K$0\x1b[m\x1b[K"),
    ]
}

#[test]
fn carriage_returns_and_colours_change_nothing() {
    for (program, trace) in [(dump("calls"), trace("calls", 1)), (ptx("calls"), log("calls"))] {
        let clean = figures(analyse(&program, &trace));
        for (program, trace) in as_captured(&program).into_iter().zip(as_captured(&trace)) {
            assert_eq!(figures(analyse(program, trace)), clean);
        }
    }
}

#[test]
fn a_trace_with_carriage_returns_or_colours_counts_in_a_folder() {
    let clean = figures(beside_two_runs("other.txt", trace("axpy", 3)));
    for trace in as_captured(&trace("axpy", 3)) {
        assert_eq!(figures(beside_two_runs("other.txt", trace)), clean);
    }
}

#[test]
fn a_trace_for_accel_sim_is_named_as_one() {
    let traceg = "-kernel name = _Z4axpyiiPKiPi\n-kernel id = 1\n-grid dim = (4,1,1)\n-accelsim tracer version = 3\n\n\
        #traces format = PC mask dest_num [reg_dests] opcode src_num [reg_srcs] mem_width\n\n\
        #BEGIN_TB\nthread block = 0,0,0\nwarp = 0\ninsts = 1\n0000 ffffffff 0 EXIT 0 0\n#END_TB\n";
    let cause = "Accel-Sim's tracer";
    analyse(dump("axpy"), traceg).refuses(&["run.gpgpusim:4:", cause]);
    analyse(traceg, trace("axpy", 1)).refuses(&["dump.txt:4:", cause]);
    beside_two_runs("kernel-1.traceg", traceg).refuses(&["kernel-1.traceg:4:", cause]);
    wcet!("analyse", Scratch::new().write("kernel-1.traceg", traceg)).refuses(&[cause]);
}
