//! Launch records, from a C application on a stand-in for libcudart. Both are in `launch_records/`.

#![cfg(all(target_os = "linux", target_env = "gnu"))]

use crate::stand_in::{Project, figures};
use crate::stored::calls;
use crate::support::{entries, kernel, read, run};
use std::fs;
use std::process::Command;
use wcet::trace::{Argument, Buffer, HostCall, LaunchRecord, Memory, Pointer};
use wcet::units::{Bytes, DeviceAddress, Stream};

const X: Buffer = Buffer { address: DeviceAddress(0xc000_0000), bytes: Bytes(2048) };
const Y: Buffer = Buffer { address: DeviceAddress(0xc000_0800), bytes: Bytes(1000) };
const PTX: &str = "recordings/axpy.1.sm_70.ptx";
const RECORD: &str = "analyse --json --retries 0 -- ./app";

/// A project whose script can start `$T/cuda`, which replays the log of `axpy`.
pub fn project(script: &str) -> Project {
    let project = Project::new(script).with_log("axpy");
    compile(&project, "cudart.c", "-shared -o libcudart.so");
    compile(&project, "app.c", "-o cuda -L. -lcudart -Wl,-rpath,$ORIGIN,--disable-new-dtags");
    project
}

pub fn compile(project: &Project, source: &str, options: &str) {
    let mut cc = Command::new("cc");
    cc.current_dir(project.scratch.path("")).args(["-fPIC", "-pthread"]);
    cc.arg(format!("{}/tests/cli/launch_records/{source}", env!("CARGO_MANIFEST_DIR")));
    run(cc.args(options.split(' ')), b"").exits(0);
}

/// The calls of a new run, whose time must be that of the log.
#[track_caller]
fn record_with(project: &Project, command: &mut Command) -> Vec<HostCall> {
    let report = run(command, b"").exits(0).json();
    assert_eq!(kernel(&report, "axpy")["launch"]["observed_max"], 697);
    let stored = fs::read(project.path("wcet-runs/run1.wcet")).unwrap();
    fs::remove_dir_all(project.path("wcet-runs")).unwrap();
    calls(&stored)
}

#[track_caller]
fn record(project: &Project, script: &str) -> Vec<HostCall> {
    project.set_script(script);
    record_with(project, &mut project.command(RECORD))
}

#[track_caller]
fn assert_unrecorded(calls: &[HostCall], words: &str) {
    assert!(matches!(calls, [HostCall::Unrecorded(reason)] if reason.contains(words)), "no `{words}` in {calls:?}");
}

fn pointer(at: u64, buffer: Buffer, offset: u64) -> Pointer {
    Pointer { at: Bytes(at), buffer, offset: Bytes(offset) }
}

fn axpy() -> LaunchRecord {
    let number = |value: i32| Argument { bytes: value.to_le_bytes().into(), pointers: vec![] };
    let start = |of: Buffer| Argument { bytes: of.address.0.to_le_bytes().into(), pointers: vec![pointer(0, of, 0)] };
    LaunchRecord {
        kernel: "_Z4axpyiiPKiPi".into(),
        grid: [4, 1, 1],
        block: [128, 1, 1],
        shared: Bytes(16),
        stream: Stream(1),
        arguments: vec![number(490), number(3), start(X), start(Y)],
    }
}

/// The calls of a process that makes these after its two allocations.
fn process(calls: impl IntoIterator<Item = HostCall>) -> Vec<HostCall> {
    [HostCall::Start, HostCall::Allocate(X), HostCall::Allocate(Y)].into_iter().chain(calls).collect()
}

fn one_launch() -> Vec<HostCall> {
    process([HostCall::Launch(axpy())])
}

fn device(buffer: Buffer, offset: u64) -> Memory {
    Memory::Device(DeviceAddress(buffer.address.0 + offset))
}

fn copy(from: Memory, to: Memory, bytes: u64) -> HostCall {
    HostCall::Copy { from, to, bytes: Bytes(bytes), stream: None }
}

/// The PTX of `axpy`, with a structure of this size as its last parameter.
fn with_structure(project: &Project, bytes: u64) -> String {
    let structure = format!(".param .align 8 .b8 _Z4axpyiiPKiPi_param_3[{bytes}]");
    read(&project.scratch.path(PTX)).replace(".param .u64 _Z4axpyiiPKiPi_param_3", &structure)
}

#[test]
fn every_form_of_launch_gives_the_same_record() {
    let project = project("");
    for steps in ["launch", "direct", "per_thread", "old", "empty direct", "tidy launch"] {
        assert_eq!(record(&project, &format!("$T/cuda {steps}")), one_launch(), "{steps}");
    }
    assert!(entries(&project.scratch.path("temporary")).is_empty());
}

#[test]
fn a_structure_is_read_to_its_end_and_its_pointers_are_found() {
    let project = project("");
    project.scratch.write(PTX, with_structure(&project, 24));
    let mut launch = axpy();
    launch.arguments[3] = Argument {
        bytes: [X.address.0 + 40, 9, Y.address.0 + 1000].map(u64::to_le_bytes).concat(),
        pointers: vec![pointer(0, X, 40), pointer(16, Y, 1000)],
    };
    // Another build's PTX would have the library read past the structure, into a page that is closed.
    project.write("old.1.sm_75.ptx", with_structure(&project, 32));
    project.write("axpy.1.sm_70.ptx", with_structure(&project, 32));
    assert_eq!(record(&project, "$T/cuda structure launch"), process([HostCall::Launch(launch)]));
    assert_unrecorded(&record(&project, "$T/cuda old"), "do not fit the parameters");
}

#[test]
fn copies_and_waits_are_noted_in_order_without_host_addresses() {
    let rows = Buffer { address: DeviceAddress(0xc000_0c00), bytes: Bytes(128) };
    let expected = process([
        copy(Memory::Host, device(X, 0), 2048),
        copy(device(Y, 8), Memory::Host, 16),
        HostCall::Copy { from: device(X, 0), to: device(Y, 0), bytes: Bytes(32), stream: Some(Stream(1)) },
        copy(Memory::Host, Memory::Symbol("table".into(), Bytes(4)), 8),
        copy(Memory::Constant, device(Y, 0), 1000),
        HostCall::Allocate(rows),
        copy(Memory::Host, device(rows, 0), 40),
        copy(Memory::Host, device(rows, 64), 40),
        copy(Memory::Host, device(rows, 0), 128),
        copy(Memory::Host, Memory::Other, 64),
        HostCall::Free(rows.address),
        HostCall::Launch(axpy()),
        HostCall::Wait(Some(Stream(1))),
        HostCall::Wait(Some(Stream(2))),
        HostCall::Wait(Some(Stream(0))),
        HostCall::Wait(None),
        HostCall::Wait(None),
        copy(Memory::Host, device(X, 0), 4),
    ]);
    assert_eq!(record(&project(""), "$T/cuda copies launch waits thread"), expected);
}

#[test]
fn a_script_may_change_folder_and_start_several_applications() {
    let calls = record(&project(""), "mkdir inner && cd inner && $T/cuda launch && $T/cuda old");
    assert_eq!(calls, [one_launch(), one_launch()].concat());
}

#[test]
fn a_module_without_kernels_does_no_harm() {
    let project = project("");
    project.scratch.write("recordings/axpy.2.sm_70.ptx", ".version 8.1\n.target sm_70\n.address_size 64\n");
    assert_eq!(record(&project, "$T/cuda launch"), one_launch());
}

#[test]
fn a_runtime_that_comes_with_a_plugin_is_found() {
    let project = project("");
    compile(&project, "app.c", "-shared -o plugin.so -L. -lcudart -Wl,-rpath,$ORIGIN,--disable-new-dtags");
    compile(&project, "loader.c", "-o loader -ldl");
    assert_eq!(record(&project, "$T/loader $T/plugin.so launch"), one_launch());
}

#[test]
fn calls_are_recorded_behind_a_launcher() {
    let project = project("$T/cuda launch");
    assert_eq!(record_with(&project, &mut project.command("analyse --json --launcher env -- ./app")), one_launch());
}

#[test]
fn the_users_own_preloaded_library_stays() {
    let project = project("grep -q own.so /proc/$$/maps && $T/cuda launch");
    compile(&project, "loader.c", "-shared -o own.so -ldl");
    let own = project.scratch.path("own.so");
    assert_eq!(record_with(&project, project.command(RECORD).env("LD_PRELOAD", own)), one_launch());
}

#[test]
fn a_temporary_folder_may_have_a_long_path_but_no_blank() {
    let project = project("$T/cuda launch");
    let record_in = |name: &str| {
        let folder = project.scratch.path(name);
        fs::create_dir(&folder).unwrap();
        record_with(&project, project.command(RECORD).env("TMPDIR", folder))
    };
    assert_eq!(record_in(&"long".repeat(50)), one_launch());
    assert_unrecorded(&record_in("with blank"), "TMPDIR");
}

#[test]
fn a_run_whose_calls_are_in_doubt_is_kept_with_the_reason() {
    let project = project("");
    let cases = [
        ("log", "saw no CUDA call"),
        ("env -i T=$T PATH=$PATH $T/cuda launch", "saw no CUDA call"),
        ("rm \"$LD_PRELOAD\" && $T/cuda launch 2>&1", "saw no CUDA call"),
        ("$T/cuda", "not those that the simulator reported"),
        ("$T/cuda wider", "not those that the simulator reported"),
        ("$T/cuda launch launch", "not those that the simulator reported"),
        ("$T/cuda launch && log", "not those that the simulator reported"),
        ("cp $T/recordings/*.ptx . && KEEP_PTX=1 $T/cuda launch", "wrote no PTX"),
        ("$T/cuda graph launch", "cudaGraphLaunch"),
        ("$T/cuda meet thread launch", "several threads"),
        ("$T/cuda child launch", "fork"),
        ("ulimit -n 64 && $T/cuda launch starve", "was lost"),
    ];
    for (script, reason) in cases {
        assert_unrecorded(&record(&project, script), reason);
    }
}

#[test]
fn a_crash_or_a_timeout_fails_the_run_and_leaves_nothing() {
    for (step, cause) in [("abort", "SIGABRT"), ("hang", "timed out")] {
        let project = project(&format!("exec $T/cuda launch {step}"));
        project.wcet("analyse --retries 0 --timeout 2 -- ./app").refuses(&[cause]);
        assert!(entries(&project.scratch.path("temporary")).is_empty());
    }
}

#[test]
#[cfg(target_arch = "x86_64")]
fn unread_records_are_dropped_and_all_other_output_passes() {
    let project = project("");
    project.set_script(r#"cp "$T/recordings/"*.ptx . && "$T/scheduler" <"$T/recordings/log""#);
    let whole = read(&project.scratch.path("recordings/log"));
    let expected =
        figures(&run(&mut project.command(&format!("analyse --json --cfg ../../{PTX} -")), whole.as_bytes()).exits(0));
    let is_record = |line: &&str| line.contains("WARP_SCHEDULER - Core");
    let others = |log: &str| log.lines().filter(|line| !is_record(line)).map(str::to_owned).collect::<Vec<_>>();
    let own_output = "1 2 3 4 5 6 7 0.1 0.2 0.3 0.4 0.5 0.6 0.7 0.8 0.9 1.5\n54 bytes\n";
    for options in ["-O2 -U_FORTIFY_SOURCE", "-O2 -D_FORTIFY_SOURCE=2", "-O0 -fno-builtin"] {
        compile(&project, "scheduler.c", &format!("-o scheduler {options}"));
        assert_eq!(figures(&project.wcet("analyse --json --keep-logs -- ./app").exits(0)), expected, "{options}");

        let kept = read(&project.path("wcet-runs/run1.wcet-logs/stdout.log"));
        assert_eq!(others(&kept), others(&format!("{whole}{own_output}")), "{options}");
        assert_eq!(kept.lines().filter(is_record).count(), 2 * whole.matches(") issued ").count(), "{options}");
        let again = project.wcet("analyse --json --cfg wcet-runs/run1.wcet wcet-runs/run1.wcet-logs/stdout.log");
        assert_eq!(figures(&again.exits(0)), expected, "{options}");
        project.wcet("clean").exits(0);
    }
}
