//! Timing whole commands.

use std::io::{self, Write};
use std::process::{Command, Stdio};
use std::time::Instant;
use wait4::Wait4;

const REPEATS: usize = 3;

#[derive(Clone, Copy)]
pub struct Cost {
    pub seconds: f64,
    pub megabytes: f64,
}

impl std::fmt::Display for Cost {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(out, "{:.2} s, {:.0} MB", self.seconds, self.megabytes)
    }
}

/// Runs a command once. `feed` writes its standard input.
pub fn once(command: &mut Command, feed: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> io::Result<Cost> {
    let start = Instant::now();
    let mut child = command.stdin(Stdio::piped()).stdout(Stdio::null()).spawn()?;
    if let Some(stdin) = child.stdin.take() {
        let mut stdin = io::BufWriter::with_capacity(1 << 16, stdin);
        feed(&mut stdin).and_then(|()| stdin.flush())?;
    }
    let usage = child.wait4()?;
    // Exit 3 is a whole analysis too, of a kernel that needs a flow fact.
    match matches!(usage.status.code(), Some(0 | 3)) {
        true => Ok(Cost { seconds: start.elapsed().as_secs_f64(), megabytes: usage.rusage.maxrss as f64 / 1e6 }),
        false => Err(io::Error::other(format!("{command:?} ended with {}", usage.status))),
    }
}

/// The fastest of a few runs of each command. They take turns, so that load affects them alike.
pub fn fastest<const N: usize>(mut commands: [&mut Command; N]) -> io::Result<[Cost; N]> {
    let mut best = [Cost { seconds: f64::INFINITY, megabytes: 0.0 }; N];
    for _ in 0..REPEATS {
        for (command, best) in commands.iter_mut().zip(&mut best) {
            let cost = once(command, |_| Ok(()))?;
            *best = Cost { seconds: best.seconds.min(cost.seconds), megabytes: best.megabytes.max(cost.megabytes) };
        }
    }
    Ok(best)
}

/// Prints one row of the table.
pub fn row(work: &str, target: &str, met: bool, result: &str) {
    println!("| {work} | {target} | {result} | {} |", if met { "met" } else { "**missed**" });
}
