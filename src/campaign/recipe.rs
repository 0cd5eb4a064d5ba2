//! A command with places for a seed and an input.

use super::RunNumber;
use crate::trace::stored::Header;
use regex::bytes::{Captures, Regex};
use serde::{Deserialize, Serialize};
use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::Path;
use std::sync::LazyLock;

/// In a command, this stands for the run's seed.
pub const SEED: &str = "{seed}";
/// In a command, this stands for the run's input file.
pub const INPUT: &str = "{input}";

/// What makes a run, apart from its seed.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Recipe {
    pub command: Vec<OsString>,
    pub input: Option<OsString>,
}

/// A recipe as text, by which an earlier run is recognised.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Label {
    pub command: Vec<String>,
    pub input: Option<String>,
}

impl Label {
    pub fn of(header: &Header) -> Self {
        Self { command: header.command.clone(), input: header.input.clone() }
    }
}

/// Each path that a word of a command may name. One may also be an option's value, or stand in a
/// line for a shell.
pub fn named_paths(word: &OsStr) -> impl Iterator<Item = &Path> {
    let pieces = word.as_bytes().split(|byte| b" \t\n=,;<>|&'\"".contains(byte));
    pieces.chain([word.as_bytes()]).filter(|piece| !piece.is_empty()).map(|piece| Path::new(OsStr::from_bytes(piece)))
}

impl Recipe {
    pub fn label(&self) -> Label {
        let text = |word: &OsString| word.to_string_lossy().into_owned();
        Label { command: self.command.iter().map(text).collect(), input: self.input.as_ref().map(text) }
    }

    /// The command of one run. One pass fills both places, so an input's name is never rewritten.
    pub fn words(&self, number: RunNumber) -> Vec<OsString> {
        static PLACES: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"\{(seed|input)\}").expect("a valid pattern"));
        let fill = |place: &Captures<'_>| match &self.input {
            _ if &place[0] == SEED.as_bytes() => number.to_string().into_bytes(),
            Some(input) => input.as_bytes().into(),
            None => place[0].into(),
        };
        self.command.iter().map(|word| OsString::from_vec(PLACES.replace_all(word.as_bytes(), fill).into())).collect()
    }

    /// The command of one run, as it would be typed.
    pub fn line(&self, number: RunNumber) -> String {
        let words: Vec<_> = self.words(number).iter().map(|word| word.to_string_lossy().into_owned()).collect();
        shlex::try_join(words.iter().map(String::as_str)).unwrap_or_else(|_| words.join(" "))
    }
}
