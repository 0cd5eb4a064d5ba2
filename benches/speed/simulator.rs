//! Rows that need a simulator. `WCET_BENCH_APP` lists applications as `PATH` lists folders. Each has its
//! `gpgpusim.config` beside it, and is named after that folder.

use crate::launches::replayed;
use crate::measure::{fastest, row};
use crate::{Bench, command, wcet};
use std::fs;
use std::io;
use std::path::{Path, PathBuf};

const RUNS: u32 = 2;

/// The paths in an environment variable.
pub fn applications(variable: &str) -> io::Result<Vec<PathBuf>> {
    let Some(list) = std::env::var_os(variable) else {
        eprintln!("skipped some rows: {variable} is not set");
        return Ok(Vec::new());
    };
    std::env::split_paths(&list).map(std::path::absolute).collect()
}

impl Bench {
    pub fn simulator(&self) -> io::Result<()> {
        applications("WCET_BENCH_APP")?.iter().try_for_each(|application| self.record(application))
    }

    /// The simulator leaves files where it runs, so each untraced run has a folder of its own.
    fn record(&self, application: &Path) -> io::Result<()> {
        let home = application.parent().ok_or(io::ErrorKind::InvalidInput)?;
        let [name, gpu] = [application, home].map(|path| path.file_name().unwrap_or_default().display());
        let scratch = tempfile::tempdir_in(&self.folder)?;
        let each = r#"mkdir -p N && cd N && cp "$1"/*.* . && WCET_SEED=N exec "$0""#;
        let mut alone = command("sh", &["-c", &format!(r#"seq {RUNS} | xargs -P 2 -I N sh -c '{each}' "$0" "$1""#)]);
        let anew = format!(r#"rm -rf "$1" && exec "$0" analyse --runs {RUNS} --jobs 2 --out "$1" -- "$2""#);
        let (mut own, out) = (command("sh", &["-c", &anew, env!("CARGO_BIN_EXE_wcet")]), scratch.path().join("runs"));
        let [own, plain] = fastest([
            own.args([&out, application]).current_dir(home),
            alone.args([application, home]).current_dir(scratch.path()),
        ])?;
        let ratio = own.seconds / plain.seconds;
        let result = format!("{ratio:.2} x ({:.1} s against {:.1} s)", own.seconds, plain.seconds);
        row(&format!("Recording `{name}` on {gpu}"), "1.25 x the untraced simulator", ratio <= 1.25, &result);
        let ((seconds, issues), simulated) = (replayed(&out.join("run1.wcet"))?, plain.seconds * 2.0 / f64::from(RUNS));
        let (gain, each) = (simulated / seconds, 1e9 * seconds / issues as f64);
        let result = format!("{gain:.0} x faster ({each:.0} ns for each of {issues} issues)");
        row("Executing it with all values known", "200 x faster than the simulator", gain >= 200.0, &result);
        let [plan] = fastest([wcet(&["analyse"]).arg(&out).args(["--plan", "--"]).arg(application).current_dir(home)])?;
        let kilobytes = fs::metadata(out.join("run1.wcet"))?.len() / 1000;
        row(
            &format!("`--plan` of it, from {RUNS} runs of {kilobytes} KB"),
            "1 s",
            plan.seconds <= 1.0,
            &plan.to_string(),
        );
        Ok(())
    }
}
