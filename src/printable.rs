//! Names, paths and other programs' output are data, and must not steer a terminal or break a document.

/// `text` on one line. A control character becomes a blank if it is white space, and U+FFFD if not.
/// So do the two other characters that XML cannot write.
pub fn line(text: &str) -> String {
    let printable = |c: char| match c {
        '\u{fffe}' | '\u{ffff}' => char::REPLACEMENT_CHARACTER,
        _ if !c.is_control() => c,
        _ if c.is_whitespace() => ' ',
        _ => char::REPLACEMENT_CHARACTER,
    };
    text.chars().map(printable).collect()
}

/// The same for each line of `text`.
pub fn lines(text: &str) -> String {
    itertools::join(text.split('\n').map(line), "\n")
}

/// The longest stem of a file name. Most file systems allow 255 bytes with the endings.
const STEM_BYTES: usize = 160;

/// A function's name as the stem of a file name. One that must be changed gets a hash, so that
/// stems stay distinct.
pub fn file_stem(name: &str) -> String {
    let is_safe = |c: char| c.is_ascii_alphanumeric() || matches!(c, '_' | '$');
    if !name.is_empty() && name.len() <= STEM_BYTES && name.chars().all(is_safe) {
        return name.into();
    }
    let start: String = name.chars().map(|c| if is_safe(c) { c } else { '_' }).take(STEM_BYTES - 17).collect();
    format!("{start}-{:016x}", xxhash_rust::xxh3::xxh3_64(name.as_bytes()))
}
