//! Building libwcet and the C programs that use it.

use crate::support::{self, Ran, Scratch, can_test, has_program, skip};
use std::os::unix::fs::PermissionsExt;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::OnceLock;
use wcet::doctor::Capability;

const ROOT: &str = env!("CARGO_MANIFEST_DIR");
const NOBODY: u32 = 65534;

/// The folder of both libraries. Cargo builds neither for a test, and the published package lacks
/// their source.
pub fn libraries() -> Option<&'static Path> {
    static BUILT: OnceLock<PathBuf> = OnceLock::new();
    let build = || {
        let target = Path::new(env!("CARGO_TARGET_TMPDIR")).join("libwcet");
        let mut cargo = Command::new(env!("CARGO"));
        cargo.current_dir(ROOT).args(["build", "--offline", "--package", "libwcet", "--target-dir"]).arg(&target);
        support::run(&mut cargo, b"").exits(0);
        target.join("debug")
    };
    let has_source = cfg!(target_os = "linux") && Path::new(ROOT).join("crates/libwcet").exists();
    can_test(has_source, "libwcet's source, on Linux").then(|| BUILT.get_or_init(build).as_path())
}

pub fn has(capability: Capability) -> bool {
    can_test(capability.require().is_ok(), &capability.to_string())
}

pub fn has_header(name: &str) -> bool {
    let ran = support::run(Command::new("cc").args(["-E", "-"]), format!("#include <{name}>\n").as_bytes());
    can_test(ran.code == 0, name)
}

/// Why the hardware or its kernel keeps `perf record` from using these options, if it does. Any
/// other failure, such as a mistyped option, fails the test.
pub fn perf_obstacle(options: &str) -> Option<String> {
    let (scratch, mut perf) = (Scratch::new(), Command::new("perf"));
    perf.current_dir(scratch.path("")).env("LC_ALL", "C").args(["record", "-N", "--no-bpf-event"]);
    let ran = support::run(perf.args(options.split(' ')).arg("true"), b"");
    let is_obstacle = |line: &&str| ["not support", "doesn't support"].iter().any(|words| line.contains(words));
    let obstacle = ran.stderr.lines().find(is_obstacle).filter(|_| ran.code != 0).map(String::from);
    if obstacle.is_none() {
        ran.exits(0);
    }
    obstacle
}

/// Whether a test can go on with `perf record` and these options.
pub fn perf_can_record(options: &str) -> bool {
    if !has(Capability::Sampling) || !has_program("perf") {
        return false;
    }
    perf_obstacle(options).inspect(|reason| skip(&format!("perf cannot record on this machine: {reason}"))).is_none()
}

/// Compiles one of the programs in `c/`.
pub fn compile(name: &str, output: &Path, options: &[&str]) {
    let mut cc = Command::new("cc");
    cc.current_dir(ROOT).args(["-O1", "-fno-omit-frame-pointer", "-Wall", "-Wextra", "-Werror", "-pthread"]);
    cc.args(["-Icrates/libwcet/include", &format!("tests/cli/host/c/{name}.c"), "-o"]).arg(output).args(options);
    support::run(cc.args(["-ldl", "-lm"]), b"").exits(0);
}

/// `c/app.c`, linked statically, in a folder of its own.
pub struct App {
    pub scratch: Scratch,
    pub path: PathBuf,
}

impl App {
    pub fn new() -> Option<Self> {
        let (library, scratch) = (libraries()?.join("libwcet.a"), Scratch::new());
        let path = scratch.path("app");
        compile("app", &path, &[library.to_str().unwrap(), "-Wl,--gc-sections,--strip-debug"]);
        Some(Self { scratch, path })
    }

    /// `wcet host OPTIONS -- app STEPS`.
    pub fn host(&self, options: &str, steps: &str) -> Ran {
        self.host_with(&mut support::command(), options, steps)
    }

    /// `wcet host OPTIONS -- sh -c SCRIPT`, in the folder of `./app`.
    pub fn host_script(&self, options: &str, script: &str) -> Ran {
        let mut wcet = support::command();
        wcet.current_dir(self.scratch.path("")).arg("host").args(options.split_whitespace());
        support::run(wcet.args(["--", "sh", "-c", script]), b"")
    }

    fn host_with(&self, wcet: &mut Command, options: &str, steps: &str) -> Ran {
        wcet.current_dir(self.scratch.path("")).arg("host").args(options.split_whitespace());
        support::run(wcet.arg("--").arg(&self.path).args(steps.split_whitespace()), b"")
    }

    /// The same as `nobody`, if the test runs as root.
    pub fn host_unprivileged(&self, options: &str, steps: &str) -> Ran {
        if !rustix::process::geteuid().is_root() {
            return self.host(options, steps);
        }
        // That user may not reach the build folder. A copy made in this process could still be open
        // for writing in another test's child, and then it could not be run.
        let mut install = Command::new("install");
        support::run(install.arg(env!("CARGO_BIN_EXE_wcet")).arg(self.scratch.path("wcet")), b"").exits(0);
        std::fs::set_permissions(self.scratch.path(""), PermissionsExt::from_mode(0o777)).unwrap();
        let mut wcet = Command::new(self.scratch.path("wcet"));
        self.host_with(wcet.uid(NOBODY).gid(NOBODY).env("TMPDIR", self.scratch.path("")), options, steps)
    }
}

/// `kernel.perf_event_paranoid`.
pub fn paranoia() -> i32 {
    std::fs::read_to_string("/proc/sys/kernel/perf_event_paranoid").map_or(3, |text| text.trim().parse().unwrap())
}
