//! A private working folder, which serves one run after another.
//!
//! Between runs only what the last one changed is restored, so a large input is copied once.

use super::layout::{Entry, Layout};
use super::names::WORKSPACE;
use super::settings;
use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::fs::{self, File, Metadata, Permissions};
use std::io::{self, Write};
use std::os::unix::fs::{MetadataExt, PermissionsExt, symlink};
use std::path::{Path, PathBuf};
use std::process::Command;
use tempfile::TempDir;

pub struct Workspace {
    root: TempDir,
    scheduler_trace: bool,
    /// What is in place, by its path in the image, and how it looked when it was made.
    made: BTreeMap<PathBuf, (Entry, Stamp)>,
}

/// Changes whenever a file does. A copy has its original's time, so even a prompt write shows.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Stamp([i64; 6]);

impl Stamp {
    pub fn of(data: &Metadata) -> Self {
        Self(match data.is_dir() {
            true => [data.ino() as i64, data.mode().into(), 0, 0, 0, 0],
            false => [
                data.ino() as i64,
                data.size() as i64,
                data.mtime(),
                data.mtime_nsec(),
                data.ctime(),
                data.ctime_nsec(),
            ],
        })
    }
}

impl Workspace {
    pub fn new(scheduler_trace: bool) -> io::Result<Self> {
        let mut builder = tempfile::Builder::new();
        let private = builder.prefix(WORKSPACE).permissions(Permissions::from_mode(0o700));
        let root = private.tempdir_in(std::env::temp_dir().canonicalize()?)?;
        Ok(Self { root, scheduler_trace, made: BTreeMap::new() })
    }

    /// Where one of the user's absolute paths lies in the image.
    pub fn image(&self, path: &Path) -> PathBuf {
        self.root.path().join(path.strip_prefix("/").unwrap_or(path))
    }

    /// A command that starts `program` in the image of `home`.
    pub fn command(&self, home: &Path, program: &OsStr) -> Command {
        let folder = self.image(home);
        // Whether a relative program is sought before or after the change of folder differs by system.
        let is_path = program.as_encoded_bytes().contains(&b'/');
        let mut command = Command::new(if is_path { folder.join(program) } else { program.into() });
        command.current_dir(&folder).env("PWD", &folder);
        command
    }

    /// Makes the folder match a layout, unless `stop` says to give up.
    pub fn prepare(&mut self, layout: &Layout, stop: impl Fn() -> bool) -> io::Result<()> {
        let wanted: BTreeMap<_, _> =
            layout.entries.iter().map(|(path, entry)| (self.image(path), (path, entry))).collect();
        let (earlier, mut folders) = (std::mem::take(&mut self.made), vec![self.root.path().to_owned()]);
        while let Some(folder) = folders.pop() {
            for child in fs::read_dir(folder)? {
                let path = child?.path();
                let data = path.symlink_metadata()?;
                let expected = wanted.get(&path).map(|&(_, entry)| (entry.clone(), Stamp::of(&data)));
                match expected.filter(|expected| earlier.get(&path) == Some(expected)) {
                    Some(intact) => {
                        folders.extend(data.is_dir().then(|| path.clone()));
                        self.made.insert(path, intact);
                    }
                    None if data.is_dir() => fs::remove_dir_all(path)?,
                    None => fs::remove_file(path)?,
                }
            }
        }
        for (place, (original, entry)) in wanted {
            if stop() {
                break;
            }
            if original.parent().is_none() || self.made.contains_key(&place) {
                continue;
            }
            match self.make(original, entry, &place) {
                Ok(()) => drop(self.made.insert(place.clone(), (entry.clone(), Stamp::of(&place.symlink_metadata()?)))),
                Err(_) if !original.exists() => {}
                Err(cause) => {
                    return Err(io::Error::new(cause.kind(), format!("copying {}: {cause}", original.display())));
                }
            }
        }
        Ok(())
    }

    fn make(&self, original: &Path, entry: &Entry, place: &Path) -> io::Result<()> {
        match entry {
            Entry::Folder => fs::create_dir(place),
            Entry::Link => symlink(original, place),
            Entry::Alias(target) => symlink(self.image(target), place),
            Entry::Copy | Entry::Settings => {
                // Where the file system can, this shares the blocks and copies nothing.
                fs::copy(original, place)?;
                let data = original.metadata()?;
                fs::set_permissions(place, Permissions::from_mode(data.mode() & 0o777 | 0o600))?;
                if *entry == Entry::Settings && self.scheduler_trace {
                    File::options().append(true).open(place)?.write_all(settings::TRACING.as_bytes())?;
                }
                File::open(place)?.set_modified(data.modified()?)
            }
        }
    }

    /// The PTX file of this name that the simulator loaded. A script may have changed folder, so one
    /// that the run wrote anywhere comes before one that was already in `home`.
    pub fn find(&self, home: &Path, name: &Path) -> Option<PathBuf> {
        let mut folders = std::collections::VecDeque::from([self.root.path().to_owned()]);
        let is_new = |path: &PathBuf| {
            let made = self.made.get(path).map(|(_, stamp)| *stamp);
            path.symlink_metadata().is_ok_and(|data| data.is_file() && made != Some(Stamp::of(&data)))
        };
        let usual = self.image(home).join(name);
        if is_new(&usual) {
            return Some(usual);
        }
        while let Some(folder) = folders.pop_front() {
            if let Some(found) = Some(folder.join(name)).filter(is_new) {
                return Some(found);
            }
            let children = fs::read_dir(folder).into_iter().flatten().flatten();
            folders.extend(
                children.filter(|child| child.file_type().is_ok_and(|kind| kind.is_dir())).map(|child| child.path()),
            );
        }
        Some(usual).filter(|usual| usual.is_file())
    }
}
