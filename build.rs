//! Compiles the library that `wcet` preloads into applications, so that `wcet` can embed it.

use std::env;
use std::error::Error;
use std::path::PathBuf;
use std::process::Command;

/// Small, and free of the builder's paths.
const CODE_OPTIONS: [&str; 5] = ["opt-level=s", "lto", "codegen-units=1", "panic=abort", "strip=symbols"];

fn main() -> Result<(), Box<dyn Error>> {
    println!("cargo::rerun-if-changed=runtime");
    let library = PathBuf::from(env::var_os("OUT_DIR").ok_or("OUT_DIR is not set")?).join("preload.so");
    // CUDA applications load glibc. For other targets the file is empty, and runs have no launch records.
    if env::var("CARGO_CFG_TARGET_OS")? != "linux" || env::var("CARGO_CFG_TARGET_ENV")? != "gnu" {
        return Ok(std::fs::write(library, [])?);
    }
    let mut rustc = Command::new(env::var_os("RUSTC").ok_or("RUSTC is not set")?);
    rustc.args(["runtime/lib.rs", "--crate-name=wcet_preload", "--crate-type=cdylib", "--edition=2024"]);
    rustc.arg("--target").arg(env::var("TARGET")?).arg("-o").arg(library);
    rustc.args(CODE_OPTIONS.map(|option| format!("-C{option}")));
    if let Ok(linker) = env::var("RUSTC_LINKER") {
        rustc.arg(format!("-Clinker={linker}"));
    }
    if rustc.status()?.success() { Ok(()) } else { Err("runtime/lib.rs does not compile".into()) }
}
