//! The `wcet` command.

mod cli;

/// The system's allocator hands large blocks back at once, so that each further trace pays for their pages anew.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> std::process::ExitCode {
    cli::main()
}
