//! Bad input gets exit 1 with its place, its cause and a next step, and never a number.

use crate::inputs::{analyse, dump, map_tuples, trace};
use crate::support::{Scratch, data, read, wcet};
use itertools::Itertools;

fn with_line(text: &str, number: usize, replacement: &str) -> String {
    text.lines().enumerate().map(|(index, line)| if index + 1 == number { replacement } else { line }).join("\n")
}

#[test]
fn a_trace_from_another_build() {
    analyse(dump("axpy"), trace("calls", 1)).refuses(&["run.gpgpusim:2:", "0x60", "another build"]);
    analyse(dump("axpy"), with_line(&trace("axpy", 1), 9, "0x02f8, 0, 0, 102"))
        .refuses(&["run.gpgpusim:9:", "PC 0x2f8 is in no function of"]);
    analyse(dump("axpy").replace("_Z4axpyiiPKiPi'", "other'"), trace("axpy", 1))
        .refuses(&["names kernel _Z4axpyiiPKiPi"]);
    let ptx = read(&data("logs/axpy/axpy.1.sm_70.ptx")).replace("mad.lo", "mad.hi");
    analyse(ptx, read(&data("logs/axpy/log.txt.zst"))).refuses(&["the simulator ran `mad.lo", "mad.hi"]);
}

#[test]
fn a_step_that_the_graph_forbids() {
    // The loop's first block is skipped.
    let skipped = map_tuples(&trace("calls", 1), |fields| (fields[0] != "0x0020").then(|| fields.join(", ")));
    analyse(dump("calls"), skipped).refuses(&["run.gpgpusim:", "from PC 0x18 to PC 0x28"]);
    analyse(dump("axpy"), with_line(&trace("axpy", 1), 100, "")).refuses(&["records are missing"]);
}

#[test]
fn time_that_runs_backwards() {
    let early = map_tuples(&trace("axpy", 1), |[pc, warp, sm, cycle]| {
        Some(format!("{pc}, {warp}, {sm}, {}", if pc == "0x0010" { "50" } else { cycle }))
    });
    analyse(dump("axpy"), early).refuses(&["run.gpgpusim:", "time runs backwards", "to cycle 50"]);
}

#[test]
fn a_file_cut_off_anywhere_but_between_launches() {
    let (dump, trace) = (dump("pipeline"), trace("pipeline", 1));
    let second = trace.match_indices("NEW KERNEL").nth(1).unwrap().0;
    let end = trace.match_indices("NEW KERNEL").nth(2).unwrap().0;
    for length in (second + 11..end - 1).rev().step_by(97).chain(end - 90..end - 1) {
        analyse(&dump, &trace[..length]).refuses(&["run.gpgpusim:"]);
    }
    let header = "*** GPGPU-Sim Simulator Version 4.2.0 ***\n-gpgpu_kernel_launch_latency 100 # latency\n";
    analyse(&dump, format!("{header}{}", &trace[..end])).refuses(&["ends before the simulator exits"]);
    let packed = zstd::encode_all(trace.as_bytes(), 1).unwrap();
    analyse(&dump, &packed[..packed.len() - 9]).refuses(&["run.gpgpusim", "cannot be read"]);
}

#[test]
fn an_empty_file_or_folder() {
    analyse(dump("axpy"), "").refuses(&["run.gpgpusim:1:", "empty"]);
    analyse("", trace("axpy", 1)).refuses(&["dump.txt", "no basic-block dump"]);
    let (scratch, program) = (Scratch::new(), data("apps/axpy/dump.txt"));
    scratch.write("runs/notes.txt", "nothing");
    wcet!("analyse", "--cfg", program, scratch.path("runs")).refuses(&["no trace found"]);
    scratch.write("runs/run1.gpgpusim", trace("axpy", 1));
    wcet!("analyse", scratch.path("runs")).refuses(&["--cfg"]);
    scratch.write("runs/run2.gpgpusim", "");
    wcet!("analyse", "--cfg", program, scratch.path("runs")).refuses(&["run2.gpgpusim:1:"]);
    wcet!("analyse", "--cfg", program, scratch.path("absent")).refuses(&["absent"]);
}

#[test]
fn a_damaged_record_is_never_skipped() {
    for damaged in [
        "0x0008, 0, 0",
        "0x0008, 0, 0, 1o3",
        "0x00g8, 0, 0, 103",
        "x0008, 0, 0, 103",
        "0x0008, 0, 0, -103",
        "0x0008, 0, 0, 103, 7",
        "0x0008, 0, 0, 18446744073709551616",
        "0x0008, 0, 0x0008, 0, 0, 103",
        "Issued: PC = 0x0008, Warp = 0",
    ] {
        let trace = trace("axpy", 1).replacen('\n', &format!("\n{damaged}\n"), 1);
        analyse(dump("axpy"), trace).refuses(&["run.gpgpusim:2:", "damaged record"]);
    }
    analyse(dump("axpy"), trace("axpy", 1).replace("gpu_sim_cycle = 697", "gpu_sim_cycle = 6g7"))
        .refuses(&["damaged record"]);
}

#[test]
fn a_damaged_dump() {
    let (dump, trace) = (dump("branches"), trace("branches", 1));
    analyse(with_line(&dump, 4, ""), &trace).refuses(&["dump.txt:5:", "a row is missing"]);
    analyse(&dump[..dump.len() / 2], &trace).refuses(&["dump.txt:"]);
    analyse(&dump[..dump.find("ID: 3").unwrap()], &trace).refuses(&["middle of its links"]);
    analyse(&dump[..dump.find("Printing basic blocks links").unwrap()], &trace)
        .refuses(&["dump.txt:19:", "links section"]);
    analyse(dump.replace("Successors: 1 3", "Successors: 3"), &trace).refuses(&["dump.txt:19:", "do not fit"]);
}

#[test]
fn damaged_ptx() {
    let (ptx, trace) = (read(&data("apps/tangle/tangle.1.sm_70.ptx")), trace("tangle", 1));
    analyse(&ptx[..ptx.len() / 2], &trace).refuses(&["dump.txt:", "no closing brace"]);
    analyse(ptx.replace("$L__BB0_3:", ""), &trace).refuses(&["dump.txt:62:", "$L__BB0_3"]);
}

#[test]
fn logs_that_are_incomplete_in_other_ways() {
    let (ptx, log) = (read(&data("logs/axpy/axpy.1.sm_70.ptx")), read(&data("logs/axpy/log.txt.zst")));
    let middle = log[..log.len() / 2].rfind('\n').unwrap();
    analyse(&ptx, &log[..middle]).refuses(&["crashed"]);
    analyse(&ptx, &log[..log.find("GPGPU-Sim: *** exit").unwrap()]).refuses(&["crashed"]);
    let lost = log.lines().position(|line| line.contains(") issued ")).unwrap() + 2000;
    let lost = lost + log.lines().skip(lost).position(|line| line.contains(") issued ")).unwrap();
    analyse(&ptx, with_line(&log, lost + 1, "")).refuses(&["records are lost"]);
    analyse(&ptx, log.replace("gpgpu_n_tot_w_icount = 320", "gpgpu_n_tot_w_icount = 321"))
        .refuses(&["counted 321 issues"]);
    let sass = log
        .lines()
        .map(|line| {
            line.split_once("instruction ( PC")
                .map_or(line.into(), |(start, _)| format!("{start}instruction (<no instruction at address 0x0>)"))
        })
        .join("\n");
    analyse(&ptx, &sass).refuses(&["SASS"]);
    let scratch = Scratch::new();
    wcet!("analyse", scratch.write("sass.txt", &sass)).refuses(&["SASS"]);
    wcet!("analyse", scratch.write("log.txt", &log)).refuses(&["axpy.1.sm_70.ptx", "not beside the log"]);
    let other =
        scratch.write("other.txt", log.replace("-dram_latency                          96", "-dram_latency 200"));
    wcet!("analyse", "--cfg", scratch.write("a.ptx", &ptx), scratch.path("log.txt"), other)
        .refuses(&["different simulator configurations", "dram_latency"]);
}

#[test]
fn input_past_a_limit() {
    let (dump, trace) = (dump("axpy"), trace("axpy", 1));
    analyse(&dump, with_line(&trace, 2, "0x0, 512, 0, 102")).refuses(&["run.gpgpusim:2:", "limit"]);
    analyse(&dump, with_line(&trace, 2, "0x0, 0, 4000000000, 102")).refuses(&["run.gpgpusim:2:", "limit"]);
    let long_line = zstd::encode_all(&[trace.as_bytes(), &vec![b'a'; 20 << 20]].concat()[..], 1).unwrap();
    analyse(&dump, long_line).refuses(&["longer than 16 MiB"]);
    let kernel = |body: String| format!(".version 8.1\n.entry k()\n{{\n{body}ret;\n}}");
    let nest = (0..100_000)
        .map(|level| format!("L{level}: add.s32 %r, %r, 1;\n"))
        .chain((0..100_000).rev().map(|level| format!("@%p bra L{level};\n")))
        .join("");
    analyse(kernel(nest), "").refuses(&["more than 256 nested loops"]);
    analyse(kernel("{".repeat(100_000)), "").refuses(&["more than 256 nested scopes"]);
    analyse(kernel("ret;".repeat(500_001)), "").refuses(&["more than 500000 basic blocks"]);
}

#[test]
fn bad_usage_exits_2() {
    wcet!("analyse").exits(2);
    wcet!("analyse", "--method", "other", "runs").exits(2);

    wcet!("graph").exits(2);
}
