//! A user's folder, with an application that replays recordings in place of a simulation.

use crate::support::{Ran, Scratch, command, data, read, run};
use std::collections::BTreeMap;
use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

/// What an application's script can call. `$T` is the test's folder, which is outside the project.
const PRELUDE: &str = r#"#!/bin/sh
tuples() { cat "$T/recordings/run$WCET_SEED"; }
log() { cp "$T/recordings/"*.ptx . && cat "$T/recordings/log"; }
# Its child's ID shows a test when it has begun, and whether the whole group has ended.
hang() { sleep 600 & echo $! >"$T/new$$" && mv "$T/new$$" "$T/hanging$WCET_SEED"; wait; }
broken() { [ "$WCET_SEED" = "$1" ] && [ ! -e "$T/mended" ]; }
echo "$WCET_SEED" >>"$T/started"
"#;

/// As in the stock files, the last line is a comment with no newline.
pub const SETTINGS: &str = "-gpgpu_n_clusters 4\n-trace_enabled 0\n# the end";

pub struct Project {
    pub scratch: Scratch,
}

impl Project {
    /// A folder with `./app`, a configuration and the dump of `branches`, whose runs `tuples` replays.
    pub fn new(script: &str) -> Self {
        let project = Self { scratch: Scratch::new() };
        for seed in 1..=20 {
            let run = read(&data(&format!("apps/branches/runs/run{seed}.gpgpusim.zst")));
            project.scratch.write(&format!("recordings/run{seed}"), run);
        }
        fs::create_dir(project.scratch.path("temporary")).unwrap();
        project.write("dump.txt", read(&data("apps/branches/dump.txt")));
        project.write("gpgpusim.config", SETTINGS);
        project.set_script(script);
        project
    }

    /// Makes `log` replay a scheduler log, and drop its PTX as the simulator does.
    pub fn with_log(self, case: &str) -> Self {
        self.scratch.write("recordings/log", read(&data(&format!("logs/{case}/log.txt.zst"))));
        for path in crate::support::entries(&data(&format!("logs/{case}"))) {
            if path.extension().is_some_and(|end| end == "ptx") {
                self.scratch.write(&format!("recordings/{}", path.file_name().unwrap().display()), read(&path));
            }
        }
        self
    }

    pub fn set_script(&self, script: &str) {
        let path = self.write("app", format!("{PRELUDE}{script}\n"));
        fs::set_permissions(path, fs::Permissions::from_mode(0o755)).unwrap();
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.scratch.path("home/my project").join(name)
    }

    pub fn write(&self, name: &str, contents: impl AsRef<[u8]>) -> PathBuf {
        self.scratch.write(&format!("home/my project/{name}"), contents)
    }

    /// Gives a command the project's folder and variables.
    pub fn inside(&self, mut command: Command) -> Command {
        command
            .current_dir(self.path(""))
            .env("T", self.scratch.path(""))
            .env("TMPDIR", self.scratch.path("temporary"));
        command
    }

    /// `wcet` with arguments as a shell would split them.
    pub fn command(&self, line: &str) -> Command {
        let mut command = self.inside(command());
        command.args(shlex::split(line).unwrap());
        command
    }

    pub fn wcet(&self, line: &str) -> Ran {
        run(&mut self.command(line), b"")
    }

    pub fn start(&self, line: &str) -> Child {
        self.command(line).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap()
    }

    /// The names in `wcet-runs`, less the lock.
    pub fn kept(&self) -> Vec<String> {
        let paths = crate::support::entries(&self.path("wcet-runs"));
        let names = paths.iter().map(|path| path.file_name().unwrap().display().to_string());
        let mut names: Vec<_> = names.filter(|name| name != ".wcet-lock").collect();
        names.sort_by(|a, b| natord::compare(a, b));
        names
    }

    /// The seeds that the application was started with, ascending.
    pub fn started(&self) -> Vec<u64> {
        let text = fs::read_to_string(self.scratch.path("started")).unwrap_or_default();
        let mut seeds: Vec<_> = text.lines().map(|seed| seed.parse().unwrap()).collect();
        seeds.sort();
        seeds
    }

    /// Waits until a run hangs, and returns the ID of its child.
    pub fn hanging(&self, seed: u64) -> String {
        let path = self.scratch.path(&format!("hanging{seed}"));
        wait_until("the run hangs", || path.exists());
        read(&path).trim().into()
    }

    /// Checks that `wcet-runs` gives the result of the first `runs` recordings themselves.
    #[track_caller]
    pub fn has_the_result_of(&self, runs: u64) {
        let recordings = (1..=runs).map(|seed| self.scratch.path(&format!("recordings/run{seed}")));
        let direct = run(self.command("analyse --json --cfg dump.txt").args(recordings), b"").exits(0);
        assert_eq!(figures(&self.wcet("analyse --json wcet-runs").exits(0)), figures(&direct));
    }

    /// All the user's files, and their contents.
    pub fn files(&self) -> BTreeMap<PathBuf, Vec<u8>> {
        fn add(folder: &Path, files: &mut BTreeMap<PathBuf, Vec<u8>>) {
            for path in crate::support::entries(folder).into_iter().filter(|path| !path.ends_with("wcet-runs")) {
                if path.is_dir() && !path.is_symlink() {
                    add(&path, files);
                }
                files.insert(path.clone(), fs::read(path).unwrap_or_default());
            }
        }
        let mut files = BTreeMap::new();
        add(&self.scratch.path("home"), &mut files);
        files
    }
}

/// What a JSON report says, apart from the names of files.
pub fn figures(ran: &Ran) -> serde_json::Value {
    let report = ran.json();
    let kernels = report["kernels"].as_array().unwrap().iter().map(|kernel| {
        let times = ["warp", "launch"].map(|level| [&kernel[level]["observed_max"], &kernel[level]["bound"]]);
        serde_json::json!([kernel["name"], kernel["launches"], kernel["warps"], times])
    });
    serde_json::json!([report["issues"], kernels.collect::<Vec<_>>()])
}

/// The names of the stored runs from 1 to `last`.
pub fn stored(last: u64) -> Vec<String> {
    (1..=last).map(|number| format!("run{number}.wcet")).collect()
}

pub fn finish(child: Child) -> Ran {
    let output = child.wait_with_output().unwrap();
    let text = |bytes| String::from_utf8_lossy(bytes).into_owned();
    Ran { code: output.status.code().unwrap_or(-1), stdout: text(&output.stdout), stderr: text(&output.stderr) }
}

#[track_caller]
pub fn wait_until(what: &str, is_so: impl Fn() -> bool) {
    let start = Instant::now();
    while !is_so() {
        assert!(start.elapsed() < Duration::from_secs(60), "gave up waiting until {what}");
        std::thread::sleep(Duration::from_millis(10));
    }
}

/// An orphan that has ended may stay a zombie, where nothing collects those.
#[track_caller]
pub fn wait_until_ended(pid: &str) {
    let state = || Command::new("ps").args(["-o", "stat=", "-p", pid]).output().unwrap().stdout;
    wait_until("the process ends", || matches!(state().trim_ascii(), [] | [b'Z', ..]));
}

pub fn interrupt(child: &Child) {
    rustix::process::kill_process(rustix::process::Pid::from_child(child), rustix::process::Signal::INT).unwrap();
}
