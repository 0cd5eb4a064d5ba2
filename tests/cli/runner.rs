//! Recording runs, with a stand-in for the simulator.

use crate::stand_in::{Project, SETTINGS, figures, finish, interrupt, stored, wait_until, wait_until_ended};
use crate::support::{can_test, data, entries, has_program, read, run, wcet};
use std::fs;
use std::os::unix::fs::symlink;
use std::process::Command;

#[test]
fn twenty_runs_give_the_result_of_their_recordings() {
    let project = Project::new("tuples");
    fs::remove_file(project.path("gpgpusim.config")).unwrap();
    project.wcet("analyse --cfg dump.txt --runs 20 -- ./app").exits(0).says(&["20 runs"]);
    assert_eq!(project.kept(), stored(20));
    project.has_the_result_of(20);
    assert!(entries(&project.scratch.path("temporary")).is_empty());
}

#[test]
fn runs_accumulate_and_join_other_traces() {
    let project = Project::new(r#"[ "$1" = "seed=$WCET_SEED" ] && tuples"#);
    project.wcet("analyse --cfg dump.txt --runs 2 -- ./app seed={seed}").exits(0).says(&["2 runs"]);
    project.write("more.gpgpusim", read(&project.scratch.path("recordings/run20")));
    project.wcet("analyse --cfg dump.txt more.gpgpusim --runs 3 -- ./app seed={seed}").exits(0).says(&["6 runs"]);
    assert_eq!(project.started(), [1, 2, 3, 4, 5]);
    project.wcet("analyse more.gpgpusim --cfg dump.txt --validate wcet-runs").says(&["5 traces checked"]);
    project.wcet("analyse --cfg wcet-runs/run1.wcet more.gpgpusim").exits(0).says(&["1 run"]);
}

#[test]
fn a_scheduler_log_needs_no_program_and_equal_runs_count_as_one() {
    let project = Project::new("grep -qx -e '-trace_enabled 1' gpgpusim.config && log").with_log("axpy");
    let ran = project.wcet("analyse --runs 3 -- ./app").exits(0).says(&["3 runs (1 distinct)"]);
    assert!(ran.stderr.contains("stored 3 new runs"));
    assert_eq!(project.kept(), stored(3));
    project.wcet("analyse --no-scheduler-trace -- ./app").refuses(&["run 4", "status 1"]);
}

#[test]
fn standard_error_stays_apart_and_logs_are_kept_on_request() {
    let project = Project::new("yes 0x0040, 1, 1 | head -n 50000 >&2; tuples");
    project.wcet("analyse --cfg dump.txt --keep-logs -- ./app").exits(0);
    assert_eq!(
        read(&project.path("wcet-runs/run1.wcet-logs/stdout.log")),
        read(&project.scratch.path("recordings/run1"))
    );
    assert_eq!(read(&project.path("wcet-runs/run1.wcet-logs/stderr.log")).lines().count(), 50000);
    project.has_the_result_of(1);
}

#[test]
fn runs_go_in_parallel_each_in_its_own_folder() {
    let project = Project::new(
        r#"echo $WCET_SEED >mine; touch "$T/here$WCET_SEED"
        until [ -e "$T/here1" ] && [ -e "$T/here2" ] && [ -e "$T/here3" ]; do sleep 0.01; done
        [ "$(cat mine)" = $WCET_SEED ] && tuples"#,
    );
    project.wcet("analyse --cfg dump.txt --runs 3 --jobs 3 --timeout 60 --retries 0 -- ./app").exits(0);
    project.has_the_result_of(3);
}

#[test]
fn relative_paths_work_and_the_users_files_never_change() {
    let project = Project::new(
        r#"set -e
        for file in result.txt sub/deep/file linked/file file-link ../beside.txt "$1" "${2#--table=}" axpy.1.sm_70.ptx; do
            [ "$(cat "$file")" = old ] || [ "$file" = linked/file ]
            echo new >"$file"
        done
        [ "$(cat ../far/unnamed)" = old ] && [ ! -e created ]
        mkdir created; rm dump.txt; echo new >"$3"; echo new >../created.txt
        log"#,
    )
    .with_log("axpy");
    for file in ["result.txt", "sub/deep/file", "../elsewhere/file", "../target", "../beside.txt", "axpy.1.sm_70.ptx"] {
        project.write(file, "old");
    }
    for file in ["../data/in put", "../tables/t", "../far/unnamed", "../results/other"] {
        project.write(file, "old");
    }
    symlink("../elsewhere", project.path("linked")).unwrap();
    symlink(project.path("../target"), project.path("file-link")).unwrap();
    fs::rename(project.path("gpgpusim.config"), project.path("../far/settings")).unwrap();
    symlink("../far/settings", project.path("gpgpusim.config")).unwrap();
    let before = project.files();
    project
        .wcet("analyse --runs 3 -j 1 --retries 0 -- ./app '../data/in put' --table=../tables/t ../results/new")
        .exits(0);
    assert_eq!(project.files(), before);
}

#[test]
fn a_script_may_start_the_simulator_in_a_subfolder() {
    let project = Project::new("cd sub && grep -q WARP_SCHEDULER gpgpusim.config && log").with_log("axpy");
    project.write("sub/gpgpusim.config", SETTINGS);
    project.write("axpy.1.sm_70.ptx", read(&data("apps/rare/rare.1.sm_70.ptx")));
    project.wcet("analyse -- ./app").exits(0).says(&["axpy"]);
}

#[test]
fn an_input_is_copied_once_and_a_shared_or_huge_one_never() {
    let project = Project::new(
        r#"if [ $WCET_SEED = 1 ]; then sleep 0.05; touch "$T/first"; sleep 0.05; fi
        [ -z "$(find input -cnewer "$T/first")" ] && [ ! -L input ] && [ -L shared ] && [ -L huge ] && tuples"#,
    );
    project.write("input", vec![0; 4 << 20]);
    project.write("shared", "");
    fs::File::create(project.path("huge")).unwrap().set_len(1 << 30).unwrap();
    let ran = project.wcet("analyse --cfg dump.txt --runs 3 -j 1 --share shared -- ./app").exits(0);
    assert!(ran.stderr.contains("my project/huge changes the original"), "{}", ran.stderr);
}

#[test]
fn inputs_are_taken_in_turn() {
    let project = Project::new(r#"echo "$WCET_SEED $1" >>"$T/inputs"; cat "$1""#);
    for (name, seed) in [("2 {seed}", 1), ("10", 2), (".hidden", 3)] {
        project.write(&format!("in/{name}"), read(&project.scratch.path(&format!("recordings/run{seed}"))));
    }
    project.wcet("analyse --cfg dump.txt -j 1 --inputs 'in/*' -- ./app {input}").exits(0);
    project.has_the_result_of(2);
    project.wcet("analyse --cfg dump.txt -j 1 --inputs 'in/*' --runs 3 --resume -- ./app {input}").exits(0);
    assert_eq!(read(&project.scratch.path("inputs")), "1 in/2 {seed}\n2 in/10\n3 in/2 {seed}\n");
}

#[test]
fn mistakes_fail_before_any_run() {
    let project = Project::new("tuples");
    for line in [
        "--runs 2",
        "--runs 0 -- ./app",
        "-- ./app {input}",
        "--inputs '*' -- ./app",
        "--inputs 'none*' -- ./app {input}",
        "--inputs '*' --runs 2 -- ./app {input}",
        "--timeout 0 -- ./app",
        "--launcher '\"' -- ./app",
    ] {
        project.wcet(&format!("analyse {line}")).exits(2);
    }
    project.wcet("analyse --out dump.txt/runs -- ./app").refuses(&["dump.txt/runs", "cannot be written"]);
    project.wcet("analyse --cfg gpgpusim.config -- ./app").refuses(&["no basic-block dump"]);
    project.wcet("analyse absent -- ./app").refuses(&["absent"]);
    assert_eq!(project.started(), [0; 0]);
}

#[test]
fn a_crash_gives_no_bound_until_its_run_is_made() {
    let project = Project::new("tuples; if broken 2; then echo last words; echo it hurts >&2; kill -SEGV $$; fi");
    let record = "analyse --cfg dump.txt --runs 4 --retries 2";
    project.wcet(&format!("{record} -- ./app")).refuses(&["run 2", "SIGSEGV", "| last words", "| it hurts", "3 of 4"]);
    assert_eq!(project.started(), [1, 2, 2, 2, 3, 4]);
    assert_eq!(project.kept(), ["run1.wcet", "run2.failed", "run3.wcet", "run4.wcet"]);
    project.wcet("analyse wcet-runs").refuses(&["run2.failed", "SIGSEGV"]);
    project.wcet("analyse wcet-runs/run1.wcet --validate wcet-runs").refuses(&["run2.failed"]);

    project.scratch.write("mended", "");
    project.wcet("analyse --cfg dump.txt -- ./app easier").refuses(&["run2.failed", "SIGSEGV"]);
    project.wcet(&format!("{record} --resume -- ./app")).exits(0);
    assert_eq!(project.kept(), stored(5));
    project.has_the_result_of(5);
}

#[test]
fn a_retry_keeps_its_seed_and_is_reported() {
    let project = Project::new(r#"if broken 1; then touch "$T/mended"; exit 3; fi; tuples"#);
    let ran = project.wcet("analyse --cfg dump.txt -- ./app").exits(0);
    assert!(ran.stderr.contains("run 1 failed, and is tried again: it exited with status 3"), "{}", ran.stderr);
    assert_eq!(project.started(), [1, 1]);
}

#[test]
fn a_campaign_that_only_fails_stops_early() {
    let project = Project::new("exit 1");
    project.wcet("analyse --runs 20 -j 1 --retries 0 -- ./app").refuses(&["also failed: run 2, 3", "0 of 20"]);
    assert_eq!(project.started(), [1, 2, 3]);
}

#[test]
fn a_hang_times_out_with_all_its_processes() {
    // The whole trace has been printed and the pipe closed, and still the run has not ended.
    for script in ["tuples; broken 2 && hang", "tuples; exec >&- 2>&-; broken 2 && hang"] {
        let project = Project::new(&format!("{script}; true"));
        project
            .wcet("analyse --cfg dump.txt --runs 2 --timeout 2s --retries 0 -- ./app")
            .refuses(&["run 2", "timed out"]);
        assert_eq!(project.kept(), ["run1.wcet", "run2.failed"]);
        wait_until_ended(&project.hanging(2));
    }
}

#[test]
fn output_from_a_background_process_is_awaited() {
    let project = Project::new("(sleep 0.4; tuples) &");
    project.wcet("analyse --cfg dump.txt -- ./app").exits(0);
    project.has_the_result_of(1);
}

#[test]
fn ctrl_c_ends_our_processes_only_and_keeps_finished_runs() {
    let project = Project::new("trap '' TERM; broken 3 && hang; tuples");
    let mut bystander = Command::new("sleep").arg("600").spawn().unwrap();
    let recording = project.start("analyse --cfg dump.txt --runs 9 -j 1 -- ./app");
    let hanging = project.hanging(3);
    interrupt(&recording);
    let (ran, was_spared) = (finish(recording), bystander.try_wait().unwrap().is_none());
    bystander.kill().unwrap();
    bystander.wait().unwrap();
    assert!(was_spared);
    ran.refuses(&["interrupted", "2 of 9"]);
    wait_until_ended(&hanging);
    assert_eq!(project.kept(), ["run1.wcet", "run2.wcet", "run3.pending"]);
    assert!(entries(&project.scratch.path("temporary")).is_empty());
    assert!(project.wcet("analyse wcet-runs").exits(0).stderr.contains("run3.pending"));
}

#[test]
fn kill_9_leaves_no_process_and_a_resume_makes_the_missing_runs() {
    let project = Project::new("broken 3 && { tuples | head -n 20; hang; }; tuples");
    let mut recording = project.start("analyse --cfg dump.txt --runs 5 -j 2 -- ./app");
    let hanging = project.hanging(3);
    wait_until("the others are stored", || project.path("wcet-runs/run5.wcet").exists());
    project.wcet("clean").refuses(&["run3.pending", "being recorded"]);
    recording.kill().unwrap();
    recording.wait().unwrap();
    wait_until_ended(&hanging);

    project.scratch.write("mended", "");
    project.wcet("analyse --cfg dump.txt --runs 6 --resume -- ./app").exits(0);
    assert_eq!(project.started(), [1, 2, 3, 3, 4, 5, 6]);
    assert_eq!(project.kept(), stored(6));
    project.has_the_result_of(6);
}

#[test]
fn a_full_disk_loses_no_run_and_leaves_no_half_file() {
    let mount = "mkdir -p small && mount -t tmpfs -o size=64k tmpfs small";
    let project = Project::new(r#"broken 3 && cat /dev/zero >"$SMALL/filler"; tuples"#);
    let in_namespace = |script: &str| {
        let mut command = project.inside(Command::new("unshare"));
        command.args(["--map-root-user", "--mount", "sh", "-c", &format!("{mount} && {script}")]);
        command.env("SMALL", project.path("small")).env("WCET", env!("CARGO_BIN_EXE_wcet"));
        command
    };
    if !has_program("unshare") || !can_test(run(&mut in_namespace("true"), b"").code == 0, "a mount namespace") {
        return;
    }
    let record = r#""$WCET" analyse --cfg dump.txt --share small --out small/runs --runs 5 -j 1 -- ./app"#;
    let script = format!("{record}; status=$?; cp -r small/runs wcet-runs; exit $status");
    run(&mut in_namespace(&script), b"").refuses(&["run 3", "No space left", "2 of 5"]);
    assert_eq!(project.kept(), ["run1.wcet", "run2.wcet", "run3.failed"]);
    project.wcet("analyse wcet-runs").refuses(&["run3.failed"]);

    let script = format!("mkdir small/runs; cat /dev/zero >small/filler; {record}");
    run(&mut in_namespace(&script), b"").refuses(&["small/runs", "No space left"]);
    assert_eq!(project.started(), [1, 2, 3]);

    project.scratch.write("mended", "");
    project.wcet("analyse --cfg dump.txt --runs 5 --resume -- ./app").exits(0);
    project.has_the_result_of(5);
}

#[test]
fn an_incomplete_trace_is_never_stored() {
    for (case, cause) in [("one-core", "only core 0"), ("cut-short", "limit"), ("merged-stderr", "standard error")] {
        let project = Project::new("log").with_log(case);
        project.wcet("analyse --retries 0 -- ./app").refuses(&["run 1", cause]);
        assert_eq!(project.kept(), ["run1.failed"]);
    }
    for (script, cause) in [("tuples | head -n 20", "cut off"), ("tuples | sed '9s/, [0-9]*$//'", "output:9: damaged")]
    {
        let project = Project::new(script);
        project.wcet("analyse --cfg dump.txt -- ./app").refuses(&[cause]);
        assert_eq!(project.kept(), ["run1.failed"]);
    }
    Project::new("tuples").wcet("analyse -- ./app").refuses(&["no basic-block dump", "--cfg"]);
}

#[test]
fn runs_of_one_build_may_dump_different_functions() {
    let project = Project::new(r#"cat "$T/part$WCET_SEED""#);
    let dump = read(&data("apps/pipeline/dump.txt"));
    let run = read(&data("apps/pipeline/runs/run1.gpgpusim.zst"));
    let heading = "Printing basic blocks for function";
    for (index, function) in dump.split(heading).skip(1).take(2).enumerate() {
        let name = function.split('\'').nth(1).unwrap();
        let launch = run.split("NEW KERNEL\n").find(|launch| launch.contains(name)).unwrap();
        project.scratch.write(&format!("part{}", index + 1), format!("{heading}{function}NEW KERNEL\n{launch}"));
    }
    let report = project.wcet("analyse --json --runs 2 -- ./app").exits(0).json();
    assert_eq!(report["kernels"].as_array().unwrap().iter().filter(|kernel| kernel["launches"] == 1).count(), 2);
}

#[test]
fn another_build_or_configuration_is_never_mixed_in() {
    let project = Project::new("tuples").with_log("axpy");
    project.wcet("analyse --cfg dump.txt -- ./app").exits(0);
    project.write("gpgpusim.config", format!("# a comment is no change\n{SETTINGS}"));
    project.wcet("analyse --cfg dump.txt -- ./app").exits(0);

    project.write("gpgpusim.config", "-gpgpu_n_clusters 8");
    project.wcet("analyse --cfg dump.txt -- ./app").refuses(&["run1.wcet", "configurations", "--out"]);
    assert_eq!(project.started(), [1, 2]);
    project.wcet("analyse --cfg dump.txt --out other -- ./app").exits(0);
    project.wcet("analyse --cfg dump.txt wcet-runs other").refuses(&["configurations"]);
    project.write("gpgpusim.config", SETTINGS);

    // The trace fits both programs, so only the stored one can tell.
    project.write("changed.txt", read(&project.path("dump.txt")).replace("add.s32", "sub.s32"));
    project.wcet("analyse --cfg changed.txt -- ./app").refuses(&["builds"]);
    project.wcet("analyse --cfg changed.txt wcet-runs").refuses(&["builds"]);
    project.set_script("log");
    project.wcet("analyse -- ./app").refuses(&["builds"]);
    assert_eq!(project.kept(), stored(2));

    project.wcet("analyse --out logs -- ./app").exits(0);
    project.set_script("log | sed 's/^-gpgpu_l1_latency  *[0-9]*/-gpgpu_l1_latency 999/'");
    project.wcet("analyse --out logs -- ./app").refuses(&["-gpgpu_l1_latency differs"]);
    let with_lines = wcet!("analyse", "--json", "--cfg", data("apps/axpy/axpy.lineinfo.ptx"), project.path("logs"));
    assert_eq!(figures(&with_lines.exits(0)), figures(&project.wcet("analyse --json logs")));
}

#[test]
fn set_up_mistakes_are_named_and_leave_no_failed_run() {
    let banner = "echo '*** GPGPU-Sim Simulator Version 4.2.0 ***'";
    for (message, help) in [
        ("GPGPU-Sim ** ERROR: Cannot open config file 'gpgpusim.config'", "found no gpgpusim.config"),
        ("app: error while loading shared libraries: libcudart.so.12: cannot open", "needs libcudart.so.12"),
        ("app: libcudart.so.12: version `libcudart.so.12' not found", "major version"),
        ("sh: 1: /bin/cuobjdump: not found", "CUDA_INSTALL_PATH"),
        ("void CUctx_st::add_ptxinfo(): Assertion `s != NULL' failed.", "without -lineinfo"),
    ] {
        let project = Project::new(&format!("{banner}; cat message >&2; exit 1"));
        project.write("message", message);
        project.wcet("analyse --runs 9 -j 1 -- ./app").refuses(&[help]);
        assert_eq!((project.started(), project.kept()), (vec![1], vec![]));
    }
    let project = Project::new("true");
    project.wcet("analyse -- ./absent").refuses(&["./absent cannot be started"]);
    fs::remove_file(project.path("gpgpusim.config")).unwrap();
    project.wcet("analyse -- ./app").refuses(&["no gpgpusim.config", "--cudart shared", "LD_LIBRARY_PATH"]);
}

#[test]
#[cfg(target_os = "linux")]
fn a_binary_that_never_loads_the_simulator_is_told_why() {
    if !has_program("cc") {
        return;
    }
    let project = Project::new("");
    project.write("main.c", r#"__attribute__((section(".nv_fatbin"))) const int code = 1; int main() { return 1; }"#);
    project.write("runtime.c", "int runtime;");
    let build = "cc main.c -o static && cc -shared -fPIC runtime.c -o libcudart.so && \
        cc main.c -Wl,--no-as-needed -L. -lcudart '-Wl,-rpath,$ORIGIN' -o real";
    run(project.inside(Command::new("sh")).args(["-c", build]), b"").exits(0);
    project.wcet("analyse -- ./static").refuses(&["statically linked", "--cudart shared"]);
    project.wcet("analyse -- ./real").refuses(&["real CUDA runtime", "LD_LIBRARY_PATH"]);
}

#[test]
fn several_processes_fill_one_folder() {
    let project = Project::new("tuples");
    let recordings = [(); 4].map(|()| project.start("analyse --cfg dump.txt --runs 5 --record-only -- ./app"));
    for recording in recordings {
        assert_eq!(finish(recording).exits(0).stdout, "");
    }
    assert_eq!(project.started(), Vec::from_iter(1..=20));
    assert_eq!(project.kept(), stored(20));
    project.has_the_result_of(20);
}

#[test]
fn a_launcher_carries_each_run_and_none_of_its_log() {
    let project = Project::new("broken 3 && { echo it hurts >&2; exit 7; }; tuples");
    project.write("launch", r#"cd /; "$@" >>"$T/carried" 2>&1; echo "$WCET_SEED" >>"$T/launched""#);
    let record = "analyse --cfg dump.txt --runs 3 -j 1 --retries 0 --resume";
    project.wcet(&format!("{record} --launcher 'sh launch' -- ./app")).refuses(&["run 3", "status 7", "| it hurts"]);
    assert_eq!(read(&project.scratch.path("launched")), "1\n2\n3\n");
    assert_eq!(read(&project.scratch.path("carried")), "");
    project.scratch.write("mended", "");
    project.wcet(&format!("{record} --launcher true -- ./app")).refuses(&["launcher true", "left no result"]);
    project.wcet(&format!("{record} --launcher ./absent -- ./app")).refuses(&["cannot be started"]);
    assert_eq!(project.kept(), ["run1.wcet", "run2.wcet", "run3.failed"]);
    project.wcet(&format!("{record} --launcher 'sh launch' -- ./app")).exits(0);
    project.has_the_result_of(3);
}

#[test]
fn clean_removes_only_what_wcet_wrote() {
    let project = Project::new("broken 2 && exit 1; tuples");
    let record = "analyse --cfg dump.txt --runs 2 --keep-logs -- ./app";
    project.wcet(record).exits(1);
    project.wcet("clean").exits(0).says(&["1 stored and 1 unfinished"]);
    assert!(!project.path("wcet-runs").exists());

    project.wcet(record).exits(1);
    fs::copy(project.path("wcet-runs/run1.wcet"), project.path("wcet-runs/saved.wcet")).unwrap();
    symlink("saved.wcet", project.path("wcet-runs/run6.wcet")).unwrap();
    for name in ["notes.txt", "run1.wcet-logs/mine", "run7.gpgpusim", "run8.failed", "run9.wcet"] {
        project.write(&format!("wcet-runs/{name}"), "mine");
    }
    project.wcet("clean --out wcet-runs").exits(0).says(&["left 7"]);
    let left = ["notes.txt", "run1.wcet-logs", "run6.wcet", "run7.gpgpusim", "run8.failed", "run9.wcet", "saved.wcet"];
    assert_eq!(project.kept(), left);
    assert_eq!(entries(&project.path("wcet-runs/run1.wcet-logs")).len(), 1);
}
