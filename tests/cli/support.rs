//! Running `wcet` as a user does.

use serde_json::Value;
use std::ffi::OsStr;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

pub struct Ran {
    pub code: i32,
    pub stdout: String,
    pub stderr: String,
}

/// `wcet`, started in the repository's root.
pub fn command() -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_wcet"));
    command.current_dir(env!("CARGO_MANIFEST_DIR"));
    command
}

pub fn run(command: &mut Command, input: &[u8]) -> Ran {
    let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    let mut stdin = child.stdin.take().unwrap();
    let output = std::thread::scope(|scope| {
        scope.spawn(move || drop(stdin.write_all(input)));
        child.wait_with_output().unwrap()
    });
    let text = |bytes| String::from_utf8_lossy(bytes).into_owned();
    Ran { code: output.status.code().unwrap_or(-1), stdout: text(&output.stdout), stderr: text(&output.stderr) }
}

/// Runs `wcet` with arguments of any mix of string and path types.
macro_rules! wcet {
    ($($argument:expr),* $(,)?) => {
        $crate::support::run($crate::support::command()$(.arg(&$argument))*, b"")
    };
}
pub(crate) use wcet;

impl Ran {
    #[track_caller]
    pub fn exits(self, code: i32) -> Self {
        assert_eq!(self.code, code, "{}{:.2000}", self.stderr, self.stdout);
        self
    }

    #[track_caller]
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.stdout).unwrap_or_else(|error| panic!("{error}: {}", self.stderr))
    }

    /// Checks for exit 1, no result, and a message with these words and a next step.
    #[track_caller]
    pub fn refuses(self, words: &[&str]) {
        let ran = self.exits(1);
        assert_eq!(ran.stdout, "");
        for word in words.iter().chain(&["error: ", "help: "]) {
            assert!(ran.stderr.contains(word), "no `{word}` in: {}", ran.stderr);
        }
    }

    /// Checks that the output has these words, however its lines are wrapped.
    #[track_caller]
    pub fn says(self, words: &[&str]) -> Self {
        let text = self.stdout.split_whitespace().collect::<Vec<_>>().join(" ");
        words.iter().for_each(|word| assert!(text.contains(word), "no `{word}` in:\n{}", self.stdout));
        self
    }
}

/// A path under `data/`.
pub fn data(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("data").join(path)
}

/// The entries of a folder, sorted.
pub fn entries(folder: &Path) -> Vec<PathBuf> {
    let mut paths: Vec<_> = folder.read_dir().unwrap().map(|entry| entry.unwrap().path()).collect();
    paths.sort();
    paths
}

/// A file's text, decompressed if its name ends in `.zst`.
pub fn read(path: &Path) -> String {
    let bytes = std::fs::read(path).unwrap_or_else(|error| panic!("{}: {error}", path.display()));
    let bytes = if path.extension() == Some(OsStr::new("zst")) { zstd::decode_all(&bytes[..]).unwrap() } else { bytes };
    String::from_utf8_lossy(&bytes).into_owned()
}

/// A folder that is removed when the test ends.
pub struct Scratch(tempfile::TempDir);

impl Scratch {
    pub fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn write(&self, name: &str, contents: impl AsRef<[u8]>) -> PathBuf {
        let path = self.path(name);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(&path, contents).unwrap();
        path
    }
}

/// The kernel of a JSON report with this mangled or plain name.
#[track_caller]
pub fn kernel<'a>(report: &'a Value, name: &str) -> &'a Value {
    let mut kernels = report["kernels"].as_array().unwrap().iter();
    kernels.find(|kernel| kernel["name"] == name || kernel["demangled"] == name).unwrap()
}

/// Whether a test can go on with something that not every machine has. If not, it says what it
/// skips. With `WCET_TEST_ALL` set, as in CI, what is missing fails the test.
pub fn can_test(available: bool, what: &str) -> bool {
    if !available {
        assert!(std::env::var_os("WCET_TEST_ALL").is_none(), "{what} is missing");
        skip(&format!("{what} is missing"));
    }
    available
}

/// Says why a test ends early, past the test harness's capture. Called directly, it is for a peer
/// that is installed and cannot work on this hardware: no package mends that, so CI skips it too.
pub fn skip(reason: &str) {
    let test = std::thread::current().name().unwrap_or("a test").to_owned();
    std::io::stderr().write_all(format!("skipped in {test}: {reason}\n").as_bytes()).unwrap();
}

/// The same for a program on the `PATH`.
pub fn has_program(name: &str) -> bool {
    let path = std::env::var_os("PATH").unwrap_or_default();
    can_test(std::env::split_paths(&path).any(|folder| folder.join(name).is_file()), name)
}
