//! Runs the commands in `docs/tutorial.md`, and compares the output that it shows.
//!
//! `WCET_UPDATE_DOCS=1 cargo test --test cli tutorial` rewrites that output. It never rewrites an
//! exit code, since the text around it would then be wrong.

use crate::stand_in::Project;
use crate::support::{Ran, Scratch, data, read, run};
use itertools::Itertools;
use std::path::Path;
use std::process::Command;

const TUTORIAL: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/docs/tutorial.md");
const EXIT_CODE: &str = "echo $?";

/// A shell in `folder` that finds this build's `wcet`.
fn shell(folder: &Path, line: &str) -> Command {
    let own = Path::new(env!("CARGO_BIN_EXE_wcet")).parent().unwrap().to_owned();
    let others = std::env::var_os("PATH").unwrap_or_default();
    let path = std::env::join_paths([own].into_iter().chain(std::env::split_paths(&others))).unwrap();
    let mut shell = Command::new("sh");
    shell.args(["-c", line]).current_dir(folder).env("PATH", path);
    shell
}

/// A `console` block with the output that its commands have now.
fn replay(folder: &Path, block: &str) -> String {
    let (mut text, mut last) = (String::new(), None::<Ran>);
    for entry in format!("\n{block}").split("\n$ ").skip(1) {
        let command = entry.lines().take_while_inclusive(|line| line.ends_with('\\')).join("\n");
        let shown = entry[command.len()..].trim();
        text += &format!("$ {command}\n");
        if command == EXIT_CODE {
            last.take().unwrap().exits(shown.parse().unwrap());
            text += &format!("{shown}\n");
            continue;
        }
        let ran = run(&mut shell(folder, &command), b"");
        let is_clean = !ran.stderr.contains("error") && !ran.stderr.contains("WARN");
        assert!(is_clean && (command.contains('>') || !ran.stdout.is_empty()), "{command}\n{}", ran.stderr);
        text += &ran.stderr;
        text += &ran.stdout;
        last.replace(ran).map(|earlier| earlier.exits(0));
    }
    last.map(|ran| ran.exits(0));
    text
}

#[test]
fn the_commands_print_what_is_shown() {
    let (scratch, old) = (Scratch::new(), read(Path::new(TUTORIAL)));
    std::os::unix::fs::symlink(data(""), scratch.path("data")).unwrap();
    let piece = |piece: &str| match piece.strip_prefix("console\n") {
        Some(block) => format!("console\n{}", replay(&scratch.path(""), block)),
        None => piece.to_owned(),
    };
    let new = old.split("```").map(piece).join("```");
    if std::env::var_os("WCET_UPDATE_DOCS").is_some() {
        std::fs::write(TUTORIAL, &new).unwrap();
    } else {
        for pair in old.lines().zip_longest(new.lines()) {
            let (shown, printed) = pair.left_and_right();
            assert_eq!(shown, printed, "the tutorial is out of date; run this test with WCET_UPDATE_DOCS=1");
        }
    }

    // What the text around the output says of it.
    for claim in ["ok      Validation", "FAILED  Validation", "edge 0xf8 -> 0x80", "splits the warp", "fits into L2"] {
        assert!(new.contains(claim), "{claim}");
    }
    assert!(read(&scratch.path("split.html")).contains("if (flag[i]) out[i]"));
    assert!(read(&scratch.path("wcet.xml")).contains("failures=\"0\""));
}

/// `./split` replays the recorded runs here, so this needs neither nvcc nor a simulator.
#[test]
fn the_recording_step_gives_the_bound_of_the_runs_that_it_makes() {
    let (project, tutorial) = (Project::new("tuples"), read(Path::new(TUTORIAL)));
    std::fs::rename(project.path("app"), project.path("split")).unwrap();
    project.write("split.lineinfo.ptx", read(&data("apps/split/split.lineinfo.ptx")));
    for seed in 1..=20 {
        let replayed = crate::inputs::dump("split") + &crate::inputs::trace("split", seed);
        project.scratch.write(&format!("recordings/run{seed}"), replayed);
    }
    let block = tutorial.split("```").find(|piece| piece.starts_with("sh\n")).unwrap();
    let [record, again] = block.lines().filter(|line| line.starts_with("wcet ")).collect_array().unwrap();
    let shown = crate::support::wcet!("analyse", "--cfg", data("apps/split/dump.txt"), data("apps/split/runs"));
    let summary = shown.stdout.lines().find(|line| line.starts_with("split ")).unwrap();
    let summary = summary.split_whitespace().join(" ");
    let enter = |line| run(&mut project.inside(shell(&project.path(""), line)), b"").exits(0);
    enter(record).says(&["20 runs (20 distinct)", &summary]);
    enter(again).says(&["split.cu:7", &summary]);
}
