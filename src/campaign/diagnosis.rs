//! Naming the cause of a run that failed or showed no issues.
//!
//! Nothing is refused beforehand: a command that looks wrongly set up may be a script that sets
//! things up, or one that replays a recording.

use super::error::{Blame, RunFailure};
use super::process::{Ending, Output};
use super::runtime::Runtime;
use super::settings;
use crate::cfg::ProgramFile;
use std::ffi::OsStr;
use std::io::Read;
use std::path::Path;

/// How the simulator's first line goes, before its version.
pub const BANNER: &str = "GPGPU-Sim Simulator Version ";

const USE_THE_SIMULATOR: &str = "source the simulator's setup_environment, so that its libcudart comes first in LD_LIBRARY_PATH; `ldd` shows which one loads";
const COPY_SETTINGS: &str = "copy gpgpusim.config and the files beside it from one of the simulator's configs/tested-cfgs folders to the current folder";
const PLAIN_BUILD: &str = "build the application without -lineinfo and -G; for source lines in the report, pass PTX built with -lineinfo to --cfg";
const LINK_SHARED: &str = "build the application with `nvcc --cudart shared`";

/// What a run left to judge it by.
pub struct Symptoms<'a> {
    pub ending: Ending,
    pub stdout: &'a Output,
    pub stderr: &'a Output,
    pub has_launched: bool,
    pub has_issued: bool,
    pub ptx: &'a [ProgramFile],
    /// The command's first word.
    pub program: &'a OsStr,
    /// The user's current folder.
    pub home: &'a Path,
}

fn set_up(cause: &str, help: &str) -> Option<RunFailure> {
    Some(RunFailure::new(Blame::SetUp, cause, help))
}

impl Symptoms<'_> {
    pub fn diagnose(&self) -> RunFailure {
        let has_begun = self.has_launched || self.has_issued;
        match self.ending {
            Ending::TimedOut(_) => {
                let help = "raise --timeout and repeat the command with --resume: this input may be the slowest one";
                RunFailure::new(Blame::Run, format!("it {}", self.ending), help)
            }
            _ if !self.has_issued && self.stdout.has("simulation mode 1") => RunFailure::new(
                Blame::SetUp,
                "the simulator ran in functional mode, which has no timing",
                "unset PTX_SIM_MODE_FUNC, and set -gpgpu_ptx_sim_mode to 0 in gpgpusim.config",
            ),
            _ if has_begun => {
                self.device_call().or_else(|| self.built_without_tracing()).unwrap_or_else(|| self.unexplained())
            }
            _ => self.known_message().or_else(|| self.wrong_runtime()).unwrap_or_else(|| self.unexplained()),
        }
    }

    fn says(&self, words: &str) -> bool {
        self.stdout.has(words) || self.stderr.has(words)
    }

    fn has_succeeded(&self) -> bool {
        matches!(self.ending, Ending::Exited(status) if status.success())
    }

    fn ptx_has(&self, words: &str) -> bool {
        self.ptx.iter().any(|file| file.text.contains(words))
    }

    /// Mistakes that stop the loader or the simulator before the application's own code runs.
    fn known_message(&self) -> Option<RunFailure> {
        if self.says("Cannot open config file") {
            set_up("the simulator found no gpgpusim.config", COPY_SETTINGS)
        } else if let Some(rest) = self.stderr.after("error while loading shared libraries: libcudart") {
            let library = format!("libcudart{}", rest.split(':').next().unwrap_or_default());
            set_up(
                &format!("the application needs {library}, and no simulator on LD_LIBRARY_PATH provides it"),
                "source the simulator's setup_environment, and build the application with the CUDA major version that the simulator was built with",
            )
        } else if [
            "version `libcudart.so",
            "Cannot detect the app's CUDA version",
            "app_cuda_version == CUDART_VERSION",
        ]
        .iter()
        .any(|words| self.says(words))
        {
            set_up(
                "the application does not link to the libcudart version that the simulator was built for",
                "build both with one CUDA major version, and keep blanks out of the application's path",
            )
        } else if self.says("cuobjdump: not found") || self.says("cuobjdump: No such file") {
            set_up(
                "the simulator cannot run $CUDA_INSTALL_PATH/bin/cuobjdump",
                "set CUDA_INSTALL_PATH to the CUDA toolkit's folder",
            )
        } else if self.says("Unknown Option: '-trace_") {
            set_up(
                "this simulator has no scheduler trace",
                "use GPGPU-Sim 4, or pass --no-scheduler-trace if this one prints issue tuples",
            )
        } else if self.has_succeeded() || !self.stdout.has(BANNER) {
            None
        } else if self.stderr.has("add_ptxinfo") && (self.ptx.is_empty() || self.ptx_has(".loc")) {
            set_up(
                "the simulator crashed on PTX with line information, as 4.2 does where functions are inlined",
                PLAIN_BUILD,
            )
        } else if self.stdout.has("--dont-merge-basicblocks") || self.ptx_has("inlined_at") {
            // The application's own code may have failed before its first launch.
            let cause = format!("it {} before any launch, as 4.2 does on code built with -G or -lineinfo", self.ending);
            Some(RunFailure::new(Blame::Run, cause, PLAIN_BUILD))
        } else if self.ptx.is_empty()
            && !self.stdout.has("PTX: Parsing")
            && std::env::var_os("CUOBJDUMP_SIM_FILE").is_none()
        {
            // A script may have set the variable, so this is a guess.
            Some(RunFailure::new(
                Blame::Run,
                format!("it {} before the simulator loaded any PTX, and CUOBJDUMP_SIM_FILE is not set", self.ending),
                "source the simulator's setup_environment, or `export CUOBJDUMP_SIM_FILE=jj` as that does",
            ))
        } else {
            None
        }
    }

    /// The simulator prints its banner before `main`, so a CUDA program without one never loaded it.
    fn wrong_runtime(&self) -> Option<RunFailure> {
        if self.says("GPGPU-Sim") {
            return None;
        }
        let folders = std::env::var_os("PATH").filter(|_| !self.program.as_encoded_bytes().contains(&b'/'));
        let folders = folders.map_or_else(|| vec![".".into()], |path| std::env::split_paths(&path).collect());
        let path =
            folders.iter().map(|folder| self.home.join(folder).join(self.program)).find(|path| path.is_file())?;
        let mut file = std::fs::File::open(path).ok()?;
        let mut magic = [0; 4];
        file.read_exact(&mut magic).ok().filter(|()| magic == *b"\x7fELF")?;
        // Each name is whole, as in a string table, so a program that only mentions one is no match.
        let names = aho_corasick::AhoCorasick::new(["\0libcudart.so", "\0.nv_fatbin\0"]);
        let mut found = [false; 2];
        names
            .ok()?
            .stream_find_iter(file)
            .map_while(Result::ok)
            .for_each(|name| found[name.pattern().as_usize()] = true);
        match found {
            [true, _] => set_up("the real CUDA runtime was loaded in place of the simulator's", USE_THE_SIMULATOR),
            [false, true] => {
                set_up("the CUDA runtime is statically linked, so the simulator cannot replace it", LINK_SHARED)
            }
            [false, false] => None,
        }
    }

    fn device_call(&self) -> Option<RunFailure> {
        let has_bad_free = ["double free", "free(): ", "corrupted"].iter().any(|words| self.stderr.has(words));
        (has_bad_free && self.ptx_has(".func")).then(|| {
            RunFailure::new(
                Blame::Run,
                "the simulator aborted with a double free, as GPGPU-Sim 4.2 does at a call to a device function",
                "make the device functions __forceinline__, or mend the simulator as docs/simulator.md describes",
            )
        })
    }

    /// The command may set up another simulator than the one that the probe finds, so this is a guess.
    fn built_without_tracing(&self) -> Option<RunFailure> {
        let runtime = (!self.has_issued && self.has_succeeded()).then(Runtime::find)?.ok()?;
        let cause = format!("the simulator traced no issues, and {}", runtime.lacking_trace()?);
        Some(RunFailure::new(Blame::Run, cause, Runtime::BUILD_WITH_TRACE))
    }

    fn unexplained(&self) -> RunFailure {
        let (what, help) = if self.has_issued || (self.stdout.has(BANNER) && !self.has_succeeded()) {
            ("", "mend the cause that its output shows, and repeat the command with --resume".into())
        } else if self.has_launched {
            (
                ", and the simulator traced no issues",
                "the scheduler trace is off: leave out --no-scheduler-trace, and let the application start in the current folder or below it, by relative paths".into(),
            )
        } else if self.stdout.has(BANNER) {
            (" and launched no kernel", "check the application's arguments and input".into())
        } else if self.home.join(settings::FILE).exists() {
            (", with no issues and no sign of the simulator", format!("{LINK_SHARED}, and {USE_THE_SIMULATOR}"))
        } else {
            (
                ", with no issues and no sign of the simulator; there is no gpgpusim.config here",
                format!("{COPY_SETTINGS}; {LINK_SHARED}; and {USE_THE_SIMULATOR}"),
            )
        };
        RunFailure::new(Blame::Run, format!("it {}{what}", self.ending), &help)
    }
}
