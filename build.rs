//! Compiles the two libraries that `wcet` embeds: the one that it preloads into applications, and libwcet.

use std::env;
use std::error::Error;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

/// Fast, and free of the builder's paths.
const CODE_OPTIONS: [&str; 5] = ["opt-level=3", "lto", "codegen-units=1", "panic=abort", "strip=symbols"];
const LIBWCET: &str = "crates/libwcet";

fn main() -> Result<(), Box<dyn Error>> {
    println!("cargo::rerun-if-changed=runtime");
    let out = PathBuf::from(env::var_os("OUT_DIR").ok_or("OUT_DIR is not set")?);
    // CUDA applications load glibc. For other targets the files stay empty, and runs have no launch records.
    ["preload.so", "libwcet.so", "wcet.h"].iter().try_for_each(|name| fs::write(out.join(name), []))?;
    if env::var("CARGO_CFG_TARGET_OS")? != "linux" || env::var("CARGO_CFG_TARGET_ENV")? != "gnu" {
        return Ok(());
    }
    preload(&out)?;
    // Cargo leaves other packages out of a `.crate` file.
    if Path::new(LIBWCET).exists() { libwcet(&out) } else { Ok(()) }
}

fn preload(out: &Path) -> Result<(), Box<dyn Error>> {
    let mut rustc = Command::new(env::var_os("RUSTC").ok_or("RUSTC is not set")?);
    rustc.args(["runtime/lib.rs", "--crate-name=wcet_preload", "--crate-type=cdylib", "--edition=2024"]);
    rustc.arg("--target").arg(env::var("TARGET")?).arg("-o").arg(out.join("preload.so"));
    rustc.args(CODE_OPTIONS.map(|option| format!("-C{option}")));
    if let Ok(linker) = env::var("RUSTC_LINKER") {
        rustc.arg(format!("-Clinker={linker}"));
    }
    if rustc.status()?.success() { Ok(()) } else { Err("runtime/lib.rs does not compile".into()) }
}

/// It has dependencies, and stable Cargo cannot make one package wait for another's shared library.
fn libwcet(out: &Path) -> Result<(), Box<dyn Error>> {
    println!("cargo::rerun-if-changed=crates");
    let (target, folder) = (env::var("TARGET")?, out.join("libwcet"));
    let mut cargo = Command::new(env::var_os("CARGO").ok_or("CARGO is not set")?);
    cargo
        .args(["build", "--release", "--locked", "--package=libwcet", "--target", &target, "--target-dir"])
        .arg(&folder);
    cargo.env("CARGO_PROFILE_RELEASE_STRIP", "symbols").env_remove("RUSTC_WORKSPACE_WRAPPER");
    if !cargo.status()?.success() {
        return Err("libwcet does not compile".into());
    }
    fs::copy(folder.join(target).join("release/libwcet.so"), out.join("libwcet.so"))?;
    fs::copy(Path::new(LIBWCET).join("include/wcet.h"), out.join("wcet.h"))?;
    Ok(())
}
