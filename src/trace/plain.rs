//! Text as a terminal or an editor left it, to plain lines.

use regex::bytes::Regex;
use std::borrow::Cow;
use std::sync::LazyLock;

const ESCAPE: u8 = 0x1b;

/// Removes colour codes, and makes a line feed of each carriage return that ends a line by itself.
/// Returns the new length.
///
/// `text` may end anywhere: an unfinished code or a last carriage return stays as it is, for a
/// later call that sees what follows.
pub fn make_plain(text: &mut [u8]) -> usize {
    static COLOUR: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"\x1b(?:\[[0-9;:]*[mK]|\(B)").expect("a valid pattern"));
    if memchr::memchr2(ESCAPE, b'\r', text).is_none() {
        return text.len();
    }
    let mut length = text.len();
    if let Cow::Owned(plain) = COLOUR.replace_all(text, b"") {
        length = plain.len();
        text[..length].copy_from_slice(&plain);
    }
    for at in 1..length {
        // A scheduler record quotes a line of PTX in parentheses, with any carriage return that it has.
        let ends_line = (text[at - 1] == b'\r') & (text[at] != b'\n') & (text[at] != b')');
        text[at - 1] = if ends_line { b'\n' } else { text[at - 1] };
    }
    length
}
