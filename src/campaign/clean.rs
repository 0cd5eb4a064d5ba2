//! Removing what campaigns wrote, and nothing else.

use super::error::CampaignError;
use super::folder::{CREATED, Lock, list};
use super::names::{LOCK, LOGS, Part};
use crate::trace::stored::{MAGIC, NOTE_HEADING};
use std::fs::{self, File};
use std::io::{self, Read};
use std::path::Path;

/// What [`clean`] did.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Cleaned {
    /// Stored runs removed.
    pub runs: usize,
    /// Notes of failed and interrupted runs removed.
    pub unfinished: usize,
    /// Files and folders that stay, because they are not ours.
    pub left: usize,
}

/// Removes a folder's stored runs, notes and logs, and the folder too if a campaign made it and it
/// is then empty. A file must have both the name and the contents of one of ours.
pub fn clean(folder: &Path) -> Result<Cleaned, CampaignError> {
    let mut cleaned = Cleaned::default();
    if !folder.exists() {
        return Ok(cleaned);
    }
    let (lock, parts) = (Lock::folder(folder)?, list(folder)?);
    let mut ours = Vec::new();
    for (_, part, path) in parts {
        let kind = path.symlink_metadata().map_err(CampaignError::read(&path))?.file_type();
        let is_ours = match part {
            Part::Stored => kind.is_file() && starts_as_a_run(&path),
            Part::Logs | Part::Attempt => kind.is_dir(),
            Part::Pending | Part::Failed if kind.is_file() => {
                let note = Lock::note(&path).map_err(CampaignError::write(&path))?;
                let text = note.ok_or_else(|| CampaignError::Busy(path.display().to_string()))?.text();
                text.starts_with(NOTE_HEADING) || (text.is_empty() && part == Part::Pending)
            }
            Part::Pending | Part::Failed => false,
        };
        ours.extend(is_ours.then_some((part, path)));
    }
    for (part, path) in ours {
        let removed = match part {
            Part::Stored => fs::remove_file(&path).map(|()| cleaned.runs += 1),
            Part::Pending | Part::Failed => fs::remove_file(&path).map(|()| cleaned.unfinished += 1),
            Part::Attempt => fs::remove_dir_all(&path),
            Part::Logs => remove_logs(&path),
        };
        removed.map_err(CampaignError::write(&path))?;
    }
    let was_created = lock.text() == CREATED;
    fs::remove_file(folder.join(LOCK)).map_err(CampaignError::write(folder))?;
    drop(lock);
    cleaned.left = fs::read_dir(folder).map_err(CampaignError::read(folder))?.count();
    if was_created && cleaned.left == 0 {
        // An empty folder that cannot go, such as the current one, does no harm.
        let _ = fs::remove_dir(folder);
    }
    Ok(cleaned)
}

fn starts_as_a_run(path: &Path) -> bool {
    let mut start = [0; MAGIC.len()];
    File::open(path).and_then(|mut file| file.read_exact(&mut start)).is_ok() && start == MAGIC
}

fn remove_logs(folder: &Path) -> io::Result<()> {
    LOGS.iter().map(|name| folder.join(name)).filter(|log| log.exists()).try_for_each(fs::remove_file)?;
    if fs::read_dir(folder)?.next().is_none() { fs::remove_dir(folder) } else { Ok(()) }
}
