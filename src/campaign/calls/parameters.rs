//! The sizes of kernels' parameters, from PTX.
//!
//! The library reads as many bytes as it is told to, so the PTX must be that of the very process.
//! The simulator names its files in its log, but buffers that. It also writes them to the working
//! folder during a process's first call, so they are the ones that change there after that call begins.

use super::gap::Gap;
use crate::campaign::workspace::Stamp;
use crate::cfg::{CfgError, Program};
use crate::trace::{HostCall, read_program_files};
use std::collections::{BTreeMap, HashMap};
use std::path::{Path, PathBuf};

/// CUDA's limit on all the parameters of a kernel, from version 12.1.
const PARAMETER_BYTES: u64 = 32_764;

/// The sizes for each kernel's name, or `None` where they are in doubt.
type Sizes = HashMap<String, Option<Vec<u64>>>;

/// The parameters of one process's kernels.
pub struct Parameters {
    folder: PathBuf,
    stale: BTreeMap<PathBuf, Stamp>,
    sizes: Option<Sizes>,
}

impl Parameters {
    /// For a process that has written no PTX to its working folder yet.
    pub fn new(folder: PathBuf) -> Self {
        Self { stale: ptx_files(&folder), folder, sizes: None }
    }

    pub fn of(&mut self, kernel: &str) -> Option<&[u64]> {
        let sizes = self.sizes.get_or_insert_with(|| {
            let files = ptx_files(&self.folder).into_iter();
            let fresh = files.filter(|(path, stamp)| self.stale.get(path) != Some(stamp));
            // A file that cannot be read might define any kernel.
            let modules: Option<Vec<_>> = fresh.map(|(path, _)| module(path)).collect();
            sizes_in(&modules.unwrap_or_default())
        });
        sizes.get(kernel)?.as_deref()
    }
}

fn ptx_files(folder: &Path) -> BTreeMap<PathBuf, Stamp> {
    let paths = folder.read_dir().into_iter().flatten().flatten().map(|entry| entry.path());
    let stamped = |path: PathBuf| {
        let data = path.metadata().ok().filter(|data| data.is_file())?;
        Some((path, Stamp::of(&data)))
    };
    paths.filter(|path| path.extension().is_some_and(|extension| extension == "ptx")).filter_map(stamped).collect()
}

fn module(path: PathBuf) -> Option<Program> {
    match Program::parse(&read_program_files(&[path]).ok()?) {
        // A source file without device code has a PTX file too.
        Err(CfgError::NoFunctions(_)) => Some(Program::default()),
        parsed => parsed.ok(),
    }
}

fn sizes_in(programs: &[Program]) -> Sizes {
    let is_possible = |sizes: &Vec<u64>| sizes.iter().copied().fold(0, u64::saturating_add) <= PARAMETER_BYTES;
    let mut all = Sizes::new();
    for function in programs.iter().flat_map(|program| &program.functions) {
        let sizes = function.parameter_bytes().filter(is_possible);
        let known = all.entry(function.name.clone()).or_insert_with(|| sizes.clone());
        if *known != sizes {
            *known = None;
        }
    }
    all
}

/// Checks each launch's arguments against the program that is stored with the run.
pub fn check(calls: &[HostCall], program: &Program) -> Result<(), Gap> {
    let all = sizes_in(std::slice::from_ref(program));
    for call in calls {
        let HostCall::Launch(launch) = call else { continue };
        let Some(Some(sizes)) = all.get(&launch.kernel) else { return Err(Gap::NoParameters(launch.kernel.clone())) };
        if !launch.arguments.iter().map(|argument| argument.bytes.len() as u64).eq(sizes.iter().copied()) {
            return Err(Gap::Arguments(launch.kernel.clone()));
        }
    }
    Ok(())
}
