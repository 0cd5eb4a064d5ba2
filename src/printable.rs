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
