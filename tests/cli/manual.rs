//! Help, version, completions and the manual page.

use crate::support::wcet;

#[test]
fn the_command_describes_itself() {
    wcet!("--version").exits(0).says(&[env!("CARGO_PKG_VERSION")]);
    wcet!("analyse", "--help").exits(0).says(&["Examples: wcet analyse --runs 20 -- ./cuda_app", "Exit codes:"]);
    wcet!("man").exits(0).says(&[".TH wcet 1", "WCET ANALYSE", "deadline"]);
    for shell in ["bash", "zsh", "fish"] {
        wcet!("completions", shell).exits(0).says(&["analyse", "baseline"]);
    }
}
