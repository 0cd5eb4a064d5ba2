//! Which of the user's files a run gets as copies, and which through links.
//!
//! A working folder is an image of the whole file system, so that `../data` means what it meant.
//! Only folders that lead to something copied are real; everything beside them is a link. A write
//! through a link would reach the user's file, so all that a run is likely to write is copied.

use super::names::{LOCK, Part, WORKSPACE};
use super::recipe::named_paths;
use super::settings;
use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::ffi::OsString;
use std::fs::{self, File};
use std::io::Read;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

/// How much is copied of the current folder, and again of each folder that a command names.
const TREE: Budget = Budget { entries: 5000, bytes: 512 << 20 };
/// How much is copied of the files directly in the parent folder, which are mostly unrelated.
const PARENT: Budget = Budget { entries: 100, bytes: 4 << 20 };

struct Budget {
    entries: usize,
    bytes: u64,
}

impl Budget {
    fn take(&mut self, bytes: u64) -> bool {
        let fits = self.entries > 0 && bytes <= self.bytes;
        if fits {
            (self.entries, self.bytes) = (self.entries - 1, self.bytes - bytes);
        }
        fits
    }
}

/// What stands for one of the user's paths.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Entry {
    Folder,
    Copy,
    /// A copy of the simulator's configuration.
    Settings,
    /// A link to the user's own file or folder.
    Link,
    /// The user's link to a folder, which leads to the image of that folder.
    Alias(PathBuf),
}

/// The plan of a working folder.
#[derive(Clone)]
pub struct Layout {
    /// The current folder, without links in its path.
    pub home: PathBuf,
    /// By the user's absolute path. A folder sorts before its contents.
    pub entries: BTreeMap<PathBuf, Entry>,
    /// What should have been copied, and was linked because there is too much.
    pub exposed: BTreeSet<PathBuf>,
    shared: Vec<PathBuf>,
    /// The folders whose contents have been considered for copying.
    visited: BTreeSet<PathBuf>,
}

impl Layout {
    /// `home` and `shared` are canonical.
    pub fn new(home: &Path, shared: Vec<PathBuf>) -> Self {
        let (entries, exposed, visited) = Default::default();
        let mut layout = Self { home: home.into(), entries, exposed, shared, visited };
        layout.copy_tree(home);
        let (mut budget, parent) = (PARENT, home.parent().map(|parent| layout.contents(parent)));
        for (size, path) in parent.unwrap_or_default() {
            let is_hidden = path.file_name().is_some_and(|name| name.as_bytes().starts_with(b"."));
            if !is_hidden && path.is_file() && layout.needs_copy(&path) && budget.take(size) {
                layout.entries.insert(path, Entry::Copy);
            }
        }
        layout
    }

    /// Adds copies of whatever a command names by a relative path, whatever its size.
    pub fn for_command(&self, words: &[OsString]) -> Self {
        let mut layout = self.clone();
        for path in words.iter().flat_map(|word| named_paths(word)).filter(|path| path.is_relative()) {
            layout.copy_named(path);
        }
        layout
    }

    /// Tells the user if a run can change files that should have been copied.
    pub fn warn_of_exposed_files(&self) {
        if let Some(first) = self.exposed.first() {
            let more = Some(self.exposed.len() - 1).filter(|&more| more > 0);
            tracing::warn!(
                "the current folder is too large to copy, so a run that writes to {}{} changes the original\n  help: start from a smaller folder, or name what the application only reads with --share",
                first.display(),
                more.map(|more| format!(" or {more} other paths")).unwrap_or_default()
            );
        }
    }

    fn copy_named(&mut self, path: &Path) {
        let mut at = self.home.clone();
        for component in path.components() {
            self.open(&at);
            at.push(component);
            match at.canonicalize() {
                Ok(real) if self.is_shared(&real) => return,
                Ok(real) if real.is_dir() => at = real,
                Ok(_) if at.is_file() && self.needs_copy(&at) => {
                    self.exposed.remove(&at);
                    self.entries.insert(at, Entry::Copy);
                    return;
                }
                // A file that the run creates here stays in the working folder.
                _ => return,
            }
        }
        self.copy_tree(&at);
    }

    fn is_shared(&self, real: &Path) -> bool {
        self.shared.iter().any(|shared| real.starts_with(shared) && !self.home.starts_with(shared))
    }

    /// Makes a folder and all above it real, with links for their contents.
    fn open(&mut self, folder: &Path) {
        for folder in folder.ancestors() {
            if self.entries.insert(folder.into(), Entry::Folder) == Some(Entry::Folder) {
                return;
            }
            self.exposed.remove(folder);
            // A folder that cannot be listed, as /home often is, can still be passed through.
            for child in fs::read_dir(folder).into_iter().flatten().flatten() {
                let (name, path) = (child.file_name(), child.path());
                if name == LOCK || Part::parse(&name).is_some() || name.as_bytes().starts_with(WORKSPACE.as_bytes()) {
                    continue;
                }
                let target = child.file_type().is_ok_and(|kind| kind.is_symlink()).then(|| path.canonicalize());
                let entry = match target {
                    Some(Err(_)) => continue,
                    Some(Ok(target)) if target.is_dir() => Entry::Alias(target),
                    _ if name == settings::FILE && path.is_file() => Entry::Settings,
                    _ => Entry::Link,
                };
                self.entries.entry(path).or_insert(entry);
            }
        }
    }

    /// The entries of an open folder and their sizes, smallest first.
    fn contents(&self, folder: &Path) -> Vec<(u64, PathBuf)> {
        let inside = self.entries.range(folder.to_owned()..).map(|(path, _)| path);
        let children = inside.take_while(|path| path.starts_with(folder)).filter(|path| path.parent() == Some(folder));
        let mut sized: Vec<_> =
            children.map(|path| (path.metadata().map_or(0, |data| data.len()), path.clone())).collect();
        sized.sort();
        sized
    }

    /// Copies breadth first, so that a budget runs out on what lies farthest away.
    fn copy_tree(&mut self, top: &Path) {
        let (mut budget, mut folders) = (TREE, VecDeque::from([top.to_owned()]));
        while let Some(folder) = folders.pop_front() {
            if self.visited.contains(&folder) || self.is_shared(&folder) {
                continue;
            }
            if !budget.take(0) {
                self.exposed.insert(folder);
                continue;
            }
            self.open(&folder);
            for (size, path) in self.contents(&folder) {
                match &self.entries[&path] {
                    Entry::Alias(target) => folders.push_back(target.clone()),
                    _ if path.is_dir() => folders.extend((!is_tool_folder(&path)).then_some(path)),
                    _ if !path.is_file() || !self.needs_copy(&path) => {}
                    _ if is_simulator_output(&path) || budget.take(size) => {
                        drop(self.entries.insert(path, Entry::Copy))
                    }
                    _ => drop(self.exposed.insert(path)),
                }
            }
            self.visited.insert(folder);
        }
    }

    /// Whether a file is still a link through which a run could well change it.
    fn needs_copy(&self, file: &Path) -> bool {
        let may = |access| rustix::fs::access(file, access).is_ok();
        self.entries.get(file).is_none_or(|entry| *entry == Entry::Link)
            && may(rustix::fs::Access::READ_OK)
            && (is_simulator_output(file) || may(rustix::fs::Access::WRITE_OK))
            && !is_binary_program(file)
            && !file.canonicalize().is_ok_and(|real| self.is_shared(&real))
    }
}

/// Version control and build caches are large, and no application's output.
fn is_tool_folder(folder: &Path) -> bool {
    [".git", ".hg", ".svn"].iter().any(|name| folder.ends_with(name)) || folder.join("CACHEDIR.TAG").exists()
}

fn is_simulator_output(file: &Path) -> bool {
    file.extension().is_some_and(|end| end == "ptx" || end == "ptxas") || file.ends_with("gpgpu_inst_stats.txt")
}

/// A compiled program must stay where it is: it may find its libraries from there, and the
/// temporary folder may forbid execution.
fn is_binary_program(file: &Path) -> bool {
    let mut start = [0; 4];
    file.metadata().is_ok_and(|data| data.permissions().mode() & 0o111 != 0)
        && File::open(file).and_then(|mut file| file.read_exact(&mut start)).is_ok()
        && matches!(&start, b"\x7fELF" | b"\xcf\xfa\xed\xfe")
}
