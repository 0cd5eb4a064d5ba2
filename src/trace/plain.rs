//! Text as a terminal or an editor left it, to plain lines.

use regex::bytes::Regex;
use std::borrow::Cow;
use std::sync::LazyLock;

const ESCAPE: u8 = 0x1b;

/// Makes a line feed of each carriage return that ends a line by itself, and removes the colour
/// codes of each coloured line. Returns the new length.
///
/// Unless `is_whole`, the last line may be unfinished, and stays for a later call that sees the rest.
pub fn make_plain(text: &mut [u8], is_whole: bool) -> usize {
    static CODE: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"\x1b(?:\[[0-9;:]*[mK]|\(B)").expect("a valid pattern"));
    // A program that colours a line starts it with a code, or resets the colour in it. A lone code
    // elsewhere is part of the text, as in a name.
    static COLOURED: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"^\x1b|\x1b\[(?:0*|39)m").expect("a valid pattern"));
    if memchr::memchr2(ESCAPE, b'\r', text).is_none() {
        return text.len();
    }
    for at in 1..text.len() {
        // A scheduler record quotes a line of PTX in parentheses, with any carriage return that it has.
        let ends_line = (text[at - 1] == b'\r') & (text[at] != b'\n') & (text[at] != b')');
        text[at - 1] = if ends_line { b'\n' } else { text[at - 1] };
    }
    if memchr::memchr(ESCAPE, text).is_none() {
        return text.len();
    }
    let lines = text.split_inclusive(|&byte| byte == b'\n').map(|line| {
        let is_coloured = (is_whole || line.ends_with(b"\n")) && COLOURED.is_match(line);
        if is_coloured { CODE.replace_all(line, b"") } else { Cow::Borrowed(line) }
    });
    let plain = lines.collect::<Vec<_>>().concat();
    text[..plain.len()].copy_from_slice(&plain);
    plain.len()
}
