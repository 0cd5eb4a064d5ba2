//! The PTX modules in one file. The output of `cuobjdump -ptx` has one for each source file and
//! architecture, each under a heading. Any other PTX file is one module.

use regex::Regex;
use std::sync::LazyLock;

/// The PTX of one source file for one architecture.
pub struct Module<'a> {
    pub text: &'a str,
    /// How many of the file's lines come before it.
    pub lines_before: usize,
    /// How many of its bytes do.
    pub bytes_before: usize,
}

/// Whether `text` has the directive that every module starts with.
pub fn has_version(text: &str) -> bool {
    text.lines().any(|line| line.trim_start().starts_with(".version"))
}

/// A file's modules, in the order in which the simulator loads them.
pub fn modules(text: &str) -> Vec<Module<'_>> {
    // An archive member's name, a title, its underline, and properties up to a blank line or the PTX.
    static HEADING: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"(?m)^(?:member .*\s+)*Fatbin [a-z]+ code:\s+=+\s+(?:[a-z].*\n)*").expect("a valid pattern")
    });
    let mut modules = Vec::new();
    let (mut start, mut lines_before, mut architecture) = (0, 0, None);
    let headings = HEADING.find_iter(text).map(|heading| heading.range());
    for next in headings.chain(std::iter::once(text.len()..text.len())) {
        let section = &text[start..next.start];
        if has_version(section) {
            // The simulator extracts it as `APP.N.sm_XX.ptx`, and orders those by XX and then by name.
            let number = modules.len() + 1;
            modules.push((
                (architecture, number.to_string()),
                Module { text: section, lines_before, bytes_before: start },
            ));
        }
        lines_before += text[start..next.end].matches('\n').count();
        start = next.end;
        architecture = sm_version(&text[next]);
    }
    modules.sort_by(|(a, _), (b, _)| a.cmp(b));
    modules.into_iter().map(|(_, module)| module).collect()
}

/// The number in a heading's `arch = sm_70`.
fn sm_version(heading: &str) -> Option<u32> {
    let (_, rest) = heading.split_once("arch = sm_")?;
    rest.split(|c: char| !c.is_ascii_digit()).next()?.parse().ok()
}
