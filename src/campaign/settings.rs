//! The simulator's configuration file.

use std::collections::BTreeMap;
use std::path::Path;
use xxhash_rust::xxh3::Xxh3;

/// The simulator reads this file in its working folder.
pub const FILE: &str = "gpgpusim.config";

/// Appended to a copy of the file, where a later option overrides an earlier one. The stock files
/// end in a comment with no newline, which would swallow the first.
pub const TRACING: &str = "\n-trace_enabled 1\n-trace_components WARP_SCHEDULER,LIVENESS\n-trace_sampling_core -1\n";

/// A hash of the configuration in `folder`, if there is one. Comments, order and tracing do not
/// count. The interconnect's file does, since no log shows its contents.
pub fn hash(folder: &Path) -> Option<u64> {
    let text = String::from_utf8_lossy(&std::fs::read(folder.join(FILE)).ok()?).into_owned();
    let words = text.lines().flat_map(|line| line.split('#').next().unwrap_or_default().split_whitespace());
    let (mut options, mut name) = (BTreeMap::<&str, Vec<&str>>::new(), "");
    for word in words {
        if word.strip_prefix('-').is_some_and(|rest| rest.starts_with(char::is_alphabetic)) {
            name = word;
            options.insert(name, Vec::new());
        } else {
            options.entry(name).or_default().push(word);
        }
    }
    let mut hash = Xxh3::new();
    for (name, values) in options.iter().filter(|(name, _)| !name.starts_with("-trace_")) {
        hash.update(format!("{name} {}\n", values.join(" ")).as_bytes());
    }
    let network = options.get("-inter_config_file").and_then(|values| values.first());
    hash.update(&network.and_then(|file| std::fs::read(folder.join(file)).ok()).unwrap_or_default());
    Some(hash.digest())
}
