//! The user's files that a run is made from, so that a later command can tell whether it is current.

use super::RunNumber;
use super::recipe::{Recipe, named_paths};
use crate::trace::stored::Ingredient;
use itertools::Itertools;
use std::collections::HashMap;
use std::ffi::OsString;
use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};
use xxhash_rust::xxh3::Xxh3;

/// Hashes files as a command that starts in `home` finds them, each once.
pub struct Hasher<'a> {
    home: &'a Path,
    known: HashMap<PathBuf, Option<u128>>,
}

impl<'a> Hasher<'a> {
    pub fn new(home: &'a Path) -> Self {
        Self { home, known: HashMap::new() }
    }

    /// The run's program, its input, and every other file that its command names.
    pub fn ingredients(&mut self, recipe: &Recipe, number: RunNumber) -> Vec<Ingredient> {
        let words = recipe.words(number);
        let input = recipe.input.as_ref().map(PathBuf::from);
        let files = files_named_by(&words, self.home).into_iter().chain(input).unique();
        files.filter_map(|path| Some(Ingredient { hash: self.hash(&path)?, path: path.into() })).collect()
    }

    /// Whether an ingredient is still as it was.
    pub fn is_unchanged(&mut self, ingredient: &Ingredient) -> bool {
        self.hash(Path::new(&ingredient.path)) == Some(ingredient.hash)
    }

    fn hash(&mut self, path: &Path) -> Option<u128> {
        *self.known.entry(path.into()).or_insert_with(|| hash_tree(&self.home.join(path)).ok())
    }
}

/// The existing files that a command names, its program on the `PATH` included.
pub fn files_named_by(words: &[OsString], home: &Path) -> Vec<PathBuf> {
    let on_path =
        words.first().and_then(|program| which::which_in_global(program, std::env::var_os("PATH")).ok()?.next());
    let named = words.iter().flat_map(|word| named_paths(word)).map(PathBuf::from);
    named.chain(on_path).filter(|path| home.join(path).is_file()).collect()
}

/// A hash of a file's contents, or of the names and contents of a folder's files.
fn hash_tree(top: &Path) -> io::Result<u128> {
    let mut hasher = Xxh3::new();
    for entry in walkdir::WalkDir::new(top).follow_links(true).sort_by_file_name() {
        let entry = entry?;
        if entry.file_type().is_file() {
            hasher.update(entry.path().strip_prefix(top).unwrap_or(top).as_os_str().as_encoded_bytes());
            let length = io::copy(&mut File::open(entry.path())?, &mut hasher)?;
            hasher.update(&length.to_le_bytes());
        }
    }
    Ok(hasher.digest128())
}
