//! The folder of stored runs, which several processes may fill at once.
//!
//! Each change happens under the lock of one file. A run's note is locked for as long as its process
//! works on it, and the system drops that lock when the process dies, however it dies.

use super::error::{CampaignError, RunFailure};
use super::names::{LOCK, Part, RunNumber};
use super::recipe::Label;
use crate::trace::stored::{Agreement, Header, Ingredient, NOTE_HEADING, StoredRun};
use itertools::Itertools;
use rustix::fs::{FlockOperation, flock};
use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard, PoisonError};
use tempfile::{TempDir, TempPath};

/// The lock file's contents if the folder itself is ours to remove.
pub const CREATED: &str = "wcet created this folder\n";

pub struct Folder {
    path: PathBuf,
    known: Mutex<Known>,
}

/// What this process has learnt of the folder.
#[derive(Default)]
struct Known {
    agreement: Agreement,
    stored: BTreeMap<RunNumber, Provenance>,
    /// The runs that have failed here, and are not to be taken up again.
    tried: Vec<RunNumber>,
}

/// What a stored run was made from.
#[derive(Clone)]
pub struct Provenance {
    pub label: Label,
    pub ingredients: Option<Vec<Ingredient>>,
}

impl Provenance {
    fn of(header: &Header) -> Self {
        Self { label: Label::of(header), ingredients: header.ingredients.clone() }
    }
}

/// A locked file.
pub struct Lock(File);

/// The right to make one run. If it is dropped, its note stays behind.
pub struct Claim {
    pub number: RunNumber,
    /// Whether an earlier command left the note.
    pub is_repeat: bool,
    path: PathBuf,
    note: Lock,
    /// The length of the note without any error.
    length: u64,
}

impl Lock {
    /// Waits for the lock of a folder.
    pub fn folder(folder: &Path) -> Result<Self, CampaignError> {
        let path = folder.join(LOCK);
        let file =
            File::options().read(true).append(true).create(true).open(&path).map_err(CampaignError::write(folder))?;
        rustix::io::retry_on_intr(|| flock(&file, FlockOperation::LockExclusive))
            .map_err(|cause| CampaignError::Lock { path: path.display().to_string(), cause: cause.into() })?;
        Ok(Self(file))
    }

    /// Locks a run's note, unless a living process has it.
    pub fn note(path: &Path) -> io::Result<Option<Self>> {
        let file = File::options().read(true).write(true).open(path)?;
        match flock(&file, FlockOperation::NonBlockingLockExclusive) {
            Ok(()) => Ok(Some(Self(file))),
            Err(rustix::io::Errno::WOULDBLOCK) => Ok(None),
            Err(cause) => Err(cause.into()),
        }
    }

    pub fn text(&self) -> String {
        let mut bytes = Vec::new();
        // What cannot be read matches nothing, and so is left alone.
        let read = (&self.0).take(4 << 20).read_to_end(&mut bytes);
        read.map_or_else(|cause| cause.to_string(), |_| String::from_utf8_lossy(&bytes).into_owned())
    }
}

impl Drop for Lock {
    fn drop(&mut self) {
        // Closing is not enough while a child that has not yet called exec shares the file.
        let _ = flock(&self.0, FlockOperation::Unlock);
    }
}

/// The parts of runs in a folder, by number.
pub fn list(folder: &Path) -> Result<Vec<(RunNumber, Part, PathBuf)>, CampaignError> {
    let mut parts = Vec::new();
    for entry in fs::read_dir(folder).map_err(CampaignError::read(folder))? {
        let entry = entry.map_err(CampaignError::read(folder))?;
        parts.extend(Part::parse(&entry.file_name()).map(|(number, part)| (number, part, entry.path())));
    }
    parts.sort();
    Ok(parts)
}

fn note_text(label: &Label) -> String {
    format!("{NOTE_HEADING}{}\n", serde_json::json!(label))
}

impl Folder {
    /// Makes the folder, and fails now if runs with these settings could not be stored in it later.
    pub fn open(path: &Path, settings: Option<u64>) -> Result<Self, CampaignError> {
        let is_new = !path.exists();
        fs::create_dir_all(path).map_err(CampaignError::write(path))?;
        let folder = Self { path: path.into(), known: Mutex::default() };
        let (mut known, lock) = folder.lock()?;
        let probe = tempfile::tempfile_in(path).and_then(|mut file| file.write_all(b"\n"));
        let marked = probe.and_then(|()| if is_new { (&lock.0).write_all(CREATED.as_bytes()) } else { Ok(()) });
        marked.map_err(CampaignError::write(path))?;
        folder.catch_up(&mut known)?;
        known.agreement.clone().admit_settings("", settings)?;
        drop(known);
        Ok(folder)
    }

    fn lock(&self) -> Result<(MutexGuard<'_, Known>, Lock), CampaignError> {
        Ok((self.known.lock().unwrap_or_else(PoisonError::into_inner), Lock::folder(&self.path)?))
    }

    /// Learns of the runs that other processes have stored.
    fn catch_up(&self, known: &mut Known) -> Result<(), CampaignError> {
        for (number, part, path) in list(&self.path)? {
            if part == Part::Stored && !known.stored.contains_key(&number) {
                let name = path.display().to_string();
                let file = File::open(&path).map_err(CampaignError::read(&path))?;
                let run = StoredRun::open(file, &name).map_err(|error| CampaignError::Trace(error.into()))?;
                known.stored.insert(number, Provenance::of(&run.header));
                known.agreement.admit(&name, run).map_err(CampaignError::Trace)?;
            }
        }
        Ok(())
    }

    /// What made each stored run that this process knows of.
    pub fn stored(&self) -> BTreeMap<RunNumber, Provenance> {
        self.known.lock().unwrap_or_else(PoisonError::into_inner).stored.clone()
    }

    /// The notes that no living process has, in order: each one's number, kind, path and label.
    pub fn abandoned(&self) -> Result<Vec<(RunNumber, Part, PathBuf, Label)>, CampaignError> {
        let _locks = self.lock()?;
        let notes = list(&self.path)?.into_iter().filter(|(number, part, _)| self.is_open_note(*number, *part));
        let label = |path: &Path| serde_json::from_str(Lock::note(path).ok()??.text().lines().nth(1)?).ok();
        Ok(notes.filter_map(|(number, part, path)| label(&path).map(|label| (number, part, path, label))).collect())
    }

    fn is_open_note(&self, number: RunNumber, part: Part) -> bool {
        matches!(part, Part::Pending | Part::Failed) && !Part::Stored.path(&self.path, number).exists()
    }

    /// Takes up the first failed or interrupted run with this label, or else the next number.
    /// Neither lies below `first`.
    pub fn claim(&self, label: &Label, first: Option<RunNumber>) -> Result<Claim, CampaignError> {
        let (known, _lock) = self.lock()?;
        let (parts, text) = (list(&self.path)?, note_text(label));
        let length = text.len() as u64;
        let is_ours = |number: &RunNumber| Some(*number) >= first && !known.tried.contains(number);
        for (number, part, path) in parts.iter().filter(|(number, ..)| is_ours(number)) {
            let note = self.is_open_note(*number, *part).then(|| Lock::note(path).ok().flatten()).flatten();
            let Some((found, note)) = note.map(|note| (note.text(), note)) else { continue };
            // A process that was killed just as it claimed the run leaves an empty note.
            if found.is_empty() || found.starts_with(&text) {
                note.0.write_all_at(text.as_bytes(), 0).map_err(CampaignError::write(path))?;
                for (.., attempt) in parts.iter().filter(|(own, part, _)| (own, *part) == (number, Part::Attempt)) {
                    // What cannot be removed now is left for `wcet clean`.
                    let _ = fs::remove_dir_all(attempt);
                }
                return Ok(Claim { number: *number, is_repeat: true, path: path.clone(), note, length });
            }
        }
        let taken = parts.iter().filter(|(_, part, _)| !matches!(part, Part::Logs | Part::Attempt));
        let taken = taken.map(|(number, ..)| number.0).collect_vec();
        let next = match first {
            Some(first) => (first.0..=u64::MAX).find(|number| taken.binary_search(number).is_err()),
            None => taken.last().unwrap_or(&0).checked_add(1),
        };
        let exhausted = || CampaignError::write(&self.path)(io::Error::other("the run numbers are used up"));
        let number = RunNumber(next.ok_or_else(exhausted)?);
        let path = Part::Pending.path(&self.path, number);
        let mut file = File::create_new(&path).map_err(CampaignError::write(&path))?;
        let written =
            file.write_all(text.as_bytes()).and_then(|()| Ok(flock(&file, FlockOperation::NonBlockingLockExclusive)?));
        written.inspect_err(|_| drop(fs::remove_file(&path))).map_err(CampaignError::write(&path))?;
        Ok(Claim { number, is_repeat: false, path, note: Lock(file), length })
    }

    /// A hidden folder for one attempt. Its path is absolute, and its name is never used again, as a
    /// node may still be writing for a process that died.
    pub fn attempt(&self, claim: &Claim) -> Result<TempDir, RunFailure> {
        let make = |path| tempfile::Builder::new().prefix(&Part::Attempt.name(claim.number)).tempdir_in(path);
        std::path::absolute(&self.path).and_then(make).map_err(RunFailure::unwritable(&self.path))
    }

    /// Puts a checked run in place, unless it comes from another build or configuration.
    pub fn publish(&self, claim: &Claim, run: &Path) -> Result<(), CampaignError> {
        let (mut known, _lock) = self.lock()?;
        self.catch_up(&mut known)?;
        let path = Part::Stored.path(&self.path, claim.number);
        let name = path.display().to_string();
        let file = File::open(run).map_err(CampaignError::read(run))?;
        let stored = StoredRun::open(file, &name).map_err(|error| CampaignError::Trace(error.into()))?;
        let (provenance, mut agreement) = (Provenance::of(&stored.header), known.agreement.clone());
        agreement.admit(&name, stored)?;
        let moved = TempPath::try_from_path(run).and_then(|run| Ok(run.persist_noclobber(&path)?));
        moved.map_err(CampaignError::write(&path))?;
        known.agreement = agreement;
        known.stored.insert(claim.number, provenance);
        fs::remove_file(&claim.path).map_err(CampaignError::write(&claim.path))
    }

    /// Notes that a run failed. Even on a full disk, its note stays under one name or the other.
    pub fn fail(&self, claim: Claim, failure: &dyn std::fmt::Display) {
        let locks = self.lock().map(|(mut known, lock)| {
            known.tried.push(claim.number);
            (known, lock)
        });
        let renamed = fs::rename(&claim.path, Part::Failed.path(&self.path, claim.number));
        let file = &claim.note.0;
        let written = file
            .set_len(claim.length)
            .and_then(|()| file.write_all_at(format!("{failure}\n").as_bytes(), claim.length));
        if let Err(cause) = renamed.and(written) {
            tracing::warn!("{}: the failure cannot be noted: {cause}", claim.path.display());
        }
        drop((claim, locks));
    }

    /// Gives back a run that says nothing about its input. An earlier command's note stays.
    pub fn release(&self, claim: Claim) {
        let _locks = self.lock();
        if !claim.is_repeat {
            // A note that stays is taken up by the next recording.
            let _ = fs::remove_file(&claim.path);
        }
    }
}
