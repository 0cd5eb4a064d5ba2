//! libwcet and its header, which the program carries so that an installed `wcet` needs no source tree.

use super::HostError;
use std::fs;
use std::path::{Path, PathBuf};

/// Both are empty where libwcet cannot be built.
const LIBRARY: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/libwcet.so"));
const HEADER: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/wcet.h"));

/// Writes `libwcet.so` and `wcet.h` to a folder, and returns the path of the former.
pub fn write_library(folder: &Path) -> Result<PathBuf, HostError> {
    if LIBRARY.is_empty() {
        return Err(HostError::NoLibrary);
    }
    fs::create_dir_all(folder).map_err(HostError::io(folder))?;
    let write = |name: &str, bytes: &[u8]| {
        // A program that is running keeps the library that it has mapped.
        let (path, fresh) = (folder.join(name), folder.join(format!(".{name}.{}", std::process::id())));
        fs::write(&fresh, bytes).and_then(|()| fs::rename(&fresh, &path)).map_err(HostError::io(&path))?;
        Ok(path)
    };
    write("wcet.h", HEADER)?;
    write("libwcet.so", LIBRARY)
}
