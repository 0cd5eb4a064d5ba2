//! The HTML report: what it holds, and how it behaves in a browser.

use crate::inputs::{dump, trace};
use crate::support::{Scratch, can_test, command, data, has_program, read, run, wcet};
use itertools::Itertools;
use serde_json::{Value, json};
use std::fmt::Write;
use std::path::{Path, PathBuf};
use std::process::Command;

const MARKUP: &str = "</script><!--<script><img src=x onerror=console.error(1)>&amp;/*slot*/";

/// The data in a page.
fn embedded(page: &Path) -> Value {
    let text = read(page);
    let (_, rest) = text.split_once(r#"<script id="data" type="application/json">"#).unwrap();
    serde_json::from_str(rest.split_once('<').unwrap().0).unwrap()
}

/// `split` with line information that names `recorded` as its source, in `build/` of the scratch folder.
fn split_from(scratch: &Scratch, recorded: &str) -> PathBuf {
    let ptx = read(&data("apps/split/split.lineinfo.ptx")).replace("../../kernels/split.cu", recorded);
    scratch.write("build/split.ptx", ptx + "\n.file 3 \"unused.cu\"\n")
}

/// What the page holds of that source, when written from `work/`.
fn source_file(scratch: &Scratch, recorded: &str) -> Value {
    let (ptx, page) = (split_from(scratch, recorded), scratch.write("work/report.html", ""));
    let mut wcet = command();
    wcet.current_dir(scratch.path("work")).args(["analyse", "--html", "report.html", "--cfg"]);
    run(wcet.args([ptx, data("apps/split/runs/run1.gpgpusim.zst")]), b"").exits(0);
    assert!(!read(&page).contains("SECRET"), "{recorded}");
    embedded(&page)["files"].as_array().unwrap().iter().find(|file| file["path"] == recorded).unwrap().clone()
}

/// Writes a kernel of three blocks for each two-sided branch, with its source and a trace. Each ten
/// branches are one loop. Of its two warps, the second splits at every third branch.
fn large_kernel(scratch: &Scratch, branches: usize) -> [PathBuf; 2] {
    let (mut ptx, mut source, mut log) = (String::new(), String::new(), "NEW KERNEL\n".to_owned());
    for index in 0..branches {
        let (line, again) = (3 * index + 1, if index % 10 == 0 && index > 0 { index - 10 } else { index });
        let test = if again == index { "add.s32 %r3, %r3, 1;".into() } else { format!("@%p1 bra B{};", again + 1) };
        writeln!(ptx, "B{index}:\n.loc 1 {line} 1\nld.global.u32 %r1, [%rd1];\nsetp.eq.s32 %p1, %r1, %tid.x;").unwrap();
        writeln!(ptx, "@%p1 bra E{index};\n.loc 1 {} 1\n{test}\nbra.uni B{};", line + 1, index + 1).unwrap();
        writeln!(ptx, "E{index}:\n.loc 1 {} 1\nmul.lo.s32 %r3, %r3, 3;", line + 2).unwrap();
        writeln!(source, "if (in[{index}] != threadIdx.x)\n    sum += 1;\nelse sum *= 3;").unwrap();
    }
    for warp in 0..2 {
        let mut cycle = 100;
        let mut issue = |instruction: usize, stall| {
            cycle += stall;
            writeln!(log, "{:#06x}, {warp}, 0, {cycle}", 8 * instruction).unwrap();
        };
        for index in 0..branches {
            let steps =
                if warp == 1 && index % 3 == 0 && index % 10 != 0 { &[0, 1, 2, 5, 3, 4][..] } else { &[0, 1, 2, 5] };
            steps.iter().for_each(|step| issue(6 * index + step, if *step == 1 { 30 + index * 7 % 200 } else { 4 }));
        }
        issue(6 * branches, 4);
    }
    scratch.write("large.cu", source);
    let header = ".version 7.0\n.target sm_70\n.address_size 64\n.file 1 \"large.cu\"\n.visible .entry large()";
    [
        scratch.write("large.ptx", format!("{header}\n{{\n{ptx}B{branches}:\nret;\n}}\n")),
        scratch.write("large.gpgpusim", log),
    ]
}

#[test]
fn the_page_holds_the_json_report_and_equal_input_gives_equal_bytes() {
    let (scratch, ptx) = (Scratch::new(), data("apps/pipeline/pipeline.lineinfo.ptx"));
    let (runs, first, second) = (data("apps/pipeline/runs"), scratch.path("new/1.html"), scratch.path("2.html"));
    let report = wcet!("analyse", "--cfg", ptx, runs, "--html", first, "--jobs", "1", "--json").exits(0).json();
    wcet!("analyse", "--cfg", ptx, runs, "--html", second, "--jobs", "5").exits(0).says(&["Largest contributors"]);
    assert!(read(&first) == read(&second));
    assert_eq!(embedded(&second)["report"], report);
    assert!(read(&first).contains("Copyright (c) 2012-2014 Chris Pettitt"));
}

#[test]
fn the_file_is_checked_first_and_kept_on_failure() {
    let scratch = Scratch::new();
    let (old, empty) = (scratch.write("old.html", "good"), scratch.write("empty.gpgpusim", ""));
    wcet!("analyse", empty, "--html", old.join("inside")).refuses(&["old.html/inside", "cannot be written"]);
    wcet!("analyse", "--cfg", data("apps/axpy/dump.txt"), empty, "--html", old).exits(1);
    assert_eq!(read(&old), "good");
}

#[test]
fn source_is_found_as_recorded_from_the_ptx_and_from_the_working_folder() {
    let scratch = Scratch::new();
    let absolute = scratch.path("a.cu").display().to_string();
    let places = [
        (absolute.as_str(), "a.cu"),
        ("../src/b.cuh", "src/b.cuh"),
        ("src/c.CPP", "work/src/c.CPP"),
        ("/built/elsewhere/d.cu", "build/d.cu"),
    ];
    for (recorded, place) in places {
        let text = format!("// {place}\n").repeat(8);
        scratch.write(place, &text);
        assert_eq!(source_file(&scratch, recorded)["text"], text);
    }
}

#[test]
fn only_source_that_the_code_refers_to_is_embedded() {
    let (scratch, secret) = (Scratch::new(), "SECRET\n".repeat(20));
    scratch.write("build/unused.cu", &secret);
    std::os::unix::fs::symlink(scratch.write("build/key.pem", &secret), scratch.path("build/link.cu")).unwrap();
    assert!(Command::new("mkfifo").arg(scratch.path("build/pipe.cu")).status().unwrap().success());
    scratch.write("build/folder.cu/inside.cu", &secret);
    scratch.write("build/binary.cu", format!("{secret}\0"));
    scratch.write("build/huge.cu", secret.repeat(20_000));
    scratch.write("build/short.cu", "SECRET\n");
    let refused = ["key.pem", "link.cu", "pipe.cu", "folder.cu", "binary.cu"].map(|name| (name, "not-source"));
    let others = [("huge.cu", "too-large"), ("short.cu", "too-short"), ("none.cu", "not-found")];
    for (name, reason) in refused.into_iter().chain(others) {
        assert_eq!(source_file(&scratch, name), json!({"path": name, "absent": reason}));
    }
}

/// Writes the reports that `web/test/report.js` opens.
fn write_pages(scratch: &Scratch) {
    let page = |name: &str, [program, runs]: [PathBuf; 2], more: &[&str], code| {
        let mut wcet = command();
        wcet.args(["analyse", "--html"]).arg(scratch.path(&format!("{name}.html"))).arg("--cfg").args([program, runs]);
        run(wcet.args(more), b"").exits(code);
    };
    let runs = |app: &str| data(&format!("apps/{app}/runs"));
    let app = |app: &str| [data(&format!("apps/{app}/{app}.lineinfo.ptx")), runs(app)];
    ["search", "matmul", "calls", "split"].iter().for_each(|name| page(name, app(name), &[], 0));
    page("retry", app("retry"), &[], 3);
    page("pipeline", app("pipeline"), &["--deadline", "smooth=0.1us", "--clock", "1GHz"], 4);
    page("classic", [data("apps/calls/dump.txt"), runs("calls")], &["--method", "classic"], 0);
    page("no-source", [split_from(scratch, "gone.cu"), runs("split")], &[], 0);
    page("large", large_kernel(scratch, 667), &[], 0);

    let file = format!("{}.cu", MARKUP.replace('/', ""));
    scratch.write(&format!("build/{file}"), (1..=8).map(|line| format!("{MARKUP} \"\u{2028}{line}\n")).join(""));
    page("markup-source", [split_from(scratch, &file), runs("split")], &[], 0);
    let program = scratch.write("dump.txt", dump("axpy").replace("'_Z4axpyiiPKiPi'", &format!("'{MARKUP}'")));
    page(
        "markup-name",
        [
            program,
            scratch.write(&format!("{file}.gpgpusim"), trace("axpy", 1).replace("kernel_name = _Z4axpyiiPKiPi", "")),
        ],
        &[],
        0,
    );
}

/// With `WCET_PAGES` set to a folder, the reports are also left there, to look at.
#[test]
fn the_page_works_in_a_browser() {
    let web = Path::new(env!("CARGO_MANIFEST_DIR")).join("web");
    let has_driver = || can_test(web.join("node_modules/playwright-core").is_dir(), "`npm ci` in web/");
    if !(has_program("chromium") && has_program("node") && has_driver()) {
        return;
    }
    let scratch = Scratch::new();
    write_pages(&scratch);
    if let Some(folder) = std::env::var_os("WCET_PAGES") {
        assert!(Command::new("cp").arg("-r").arg(scratch.path(".")).arg(folder).status().unwrap().success());
    }
    let ran = run(Command::new("node").arg(web.join("test/report.js")).arg(scratch.path("")), b"");
    assert!(ran.code == 0 && ran.stdout.contains("fail 0"), "{}{}", ran.stdout, ran.stderr);
}
