//! Recording through a real Slurm: the one whose `slurm.conf` is in `WCET_TEST_SLURM`, as
//! `.ci/slurm` prints it. A cluster that merely happens to be in reach is never used.

use crate::stand_in::{Project, finish, interrupt, stored, wait_until, wait_until_ended};
use crate::support::{can_test, has_program, read, run};
use std::process::{Command, Stdio};

fn has_slurm() -> bool {
    can_test(std::env::var_os("WCET_TEST_SLURM").is_some(), "a test cluster (WCET_TEST_SLURM)") && has_program("srun")
}

fn on_cluster(mut command: Command) -> Command {
    command.env("SLURM_CONF", std::env::var_os("WCET_TEST_SLURM").unwrap());
    command
}

#[test]
fn srun_makes_each_run_as_a_job() {
    if !has_slurm() {
        return;
    }
    let script = r#"echo "$SLURM_JOB_ID" >>"$T/jobs"; grep -q WARP_SCHEDULER gpgpusim.config && log"#;
    let project = Project::new(script).with_log("axpy");
    let before = project.files();
    let mut command =
        on_cluster(project.command("analyse --runs 3 -j 3 --launcher 'srun --label --ntasks=2' -- ./app"));
    run(&mut command, b"").exits(0).says(&["3 runs"]);
    let jobs = read(&project.scratch.path("jobs"));
    assert_eq!(jobs.lines().map(|job| job.parse().unwrap()).collect::<std::collections::HashSet<u32>>().len(), 3);
    assert_eq!((project.started(), project.kept(), project.files()), (vec![1, 2, 3], stored(3), before));
}

#[test]
fn failures_on_the_node_and_in_the_launcher_are_reported() {
    if !has_slurm() {
        return;
    }
    let project = Project::new("echo last words; hang");
    let record =
        |options: &str| run(&mut on_cluster(project.command(&format!("analyse --retries 0 {options} -- ./app"))), b"");
    record("--launcher srun --timeout 1").refuses(&["timed out", "| last words"]);
    wait_until_ended(&project.hanging(1));
    record("--launcher 'srun --partition=absent'").refuses(&["launcher srun", "invalid partition"]);
    assert_eq!(project.kept(), ["run1.failed"]);
}

#[test]
fn ctrl_c_cancels_the_job_and_a_cancelled_job_is_a_failed_run() {
    if !has_slurm() {
        return;
    }
    for is_ctrl_c in [true, false] {
        let project = Project::new(r#"echo "$SLURM_JOB_ID" >"$T/job"; hang"#);
        let mut command = on_cluster(project.command("analyse --retries 0 --launcher srun -- ./app"));
        let recording = command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
        let (hanging, job) = (project.hanging(1), read(&project.scratch.path("job")).trim().to_owned());
        if is_ctrl_c {
            interrupt(&recording);
        } else {
            run(on_cluster(Command::new("scancel")).arg(&job), b"").exits(0);
        }
        finish(recording).refuses(&[if is_ctrl_c { "interrupted" } else { "run 1" }]);
        assert_eq!(project.kept(), [if is_ctrl_c { "run1.pending" } else { "run1.failed" }]);
        wait_until_ended(&hanging);
        let queue = || run(on_cluster(Command::new("squeue")).args(["--noheader", "--format=%A"]), b"").exits(0).stdout;
        wait_until("the job leaves the queue", || queue().lines().all(|other| other != job));
    }
}

#[test]
fn a_job_array_fills_one_folder() {
    if !has_slurm() {
        return;
    }
    let project = Project::new("tuples");
    let task = r#""$WCET" analyse --cfg dump.txt --runs 5 --record-only -- ./app"#;
    let mut sbatch = on_cluster(project.inside(Command::new("sbatch")));
    sbatch
        .args(["--wait", "--array=1-4", "--output=/dev/null", "--wrap", task])
        .env("WCET", env!("CARGO_BIN_EXE_wcet"));
    run(&mut sbatch, b"").exits(0);
    assert_eq!((project.started(), project.kept()), (Vec::from_iter(1..=20), stored(20)));
    project.has_the_result_of(20);
}
