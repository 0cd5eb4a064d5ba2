//! PTX text to a sequence of statements.

use super::syntax::is_identifier;
use regex::{Captures, Regex};
use std::borrow::Cow;
use std::sync::LazyLock;

/// The directives that end with their line and have no semicolon.
const LINE_DIRECTIVES: [&str; 5] = [".version", ".target", ".address_size", ".file", ".loc"];

/// One statement of PTX.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Statement<'a> {
    /// `{`
    Open,
    /// `}`
    Close,
    /// A label, without its colon.
    Label(&'a str),
    /// A function up to the `{` of its body.
    Header(&'a str),
    /// Any other directive, declarations and debug sections included.
    Directive(&'a str),
    /// An instruction, with its semicolon.
    Instruction(&'a str),
    /// The text ends inside a statement.
    Unfinished,
}

/// Replaces each comment by blanks, and keeps line numbers and offsets.
pub fn strip_comments(text: &str) -> Cow<'_, str> {
    static STRING_OR_COMMENT: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r#""(?:[^"\\\n]|\\.)*"|//[^\n]*|/\*(?s:.*?)\*/"#).expect("a valid pattern"));
    if !text.contains('/') {
        return text.into();
    }
    STRING_OR_COMMENT.replace_all(text, |found: &Captures| match &found[0] {
        string if string.starts_with('"') => string.to_owned(),
        comment => comment.bytes().map(|byte| if byte == b'\n' { '\n' } else { ' ' }).collect(),
    })
}

/// The instruction's words with one blank between them.
pub fn on_one_line(text: &str) -> Box<str> {
    itertools::join(text.split_whitespace(), " ").into()
}

/// The statements of text without comments.
pub struct Statements<'a> {
    text: &'a str,
    rest: &'a str,
    /// How many lines of its file come before `text`.
    lines_before: usize,
}

impl<'a> Statements<'a> {
    pub fn new(text: &'a str) -> Self {
        Self::after_lines(0, text)
    }

    /// The statements of text that starts some lines into its file.
    pub fn after_lines(lines_before: usize, text: &'a str) -> Self {
        Self { text, rest: text, lines_before }
    }

    /// The line on which the latest statement ends. Counted on demand, for messages.
    pub fn line(&self) -> usize {
        self.line_at(self.offset())
    }

    /// Where the latest statement ends.
    pub fn offset(&self) -> usize {
        self.text.len() - self.rest.len()
    }

    pub fn line_at(&self, offset: usize) -> usize {
        self.lines_before + 1 + self.text[..offset].matches('\n').count()
    }

    fn take(&mut self, length: usize) -> &'a str {
        let (taken, rest) = self.rest.split_at(length);
        self.rest = rest;
        taken
    }

    fn take_line(&mut self) -> &'a str {
        self.take(self.rest.find('\n').unwrap_or(self.rest.len()))
    }

    fn unfinished(&mut self) -> Statement<'a> {
        self.take(self.rest.len());
        Statement::Unfinished
    }

    fn directive(&mut self) -> Statement<'a> {
        let keyword = self.rest.split(char::is_whitespace).next().unwrap_or_default();
        if LINE_DIRECTIVES.contains(&keyword) {
            return Statement::Directive(self.take_line());
        }
        let (mut in_string, mut initialiser) = (false, false);
        for (at, byte) in self.rest.bytes().enumerate() {
            match byte {
                b'"' => in_string = !in_string,
                _ if in_string => {}
                b'=' => initialiser = true,
                // A `.pragma "…";` may stand between a function's parameters and its body.
                b';' if keyword != ".pragma" && self.rest[..at].ends_with('"') => {}
                b';' => return Statement::Directive(self.take(at + 1)),
                b'{' if keyword == ".section" => {
                    let length = self.rest.find('}').map(|end| end + 1);
                    return match length {
                        Some(length) => Statement::Directive(self.take(length)),
                        None => self.unfinished(),
                    };
                }
                b'{' if !initialiser => return Statement::Header(self.take(at + 1)),
                _ => {}
            }
        }
        self.unfinished()
    }

    fn label_or_instruction(&mut self) -> Statement<'a> {
        let after_name = self.rest.trim_start_matches(is_identifier);
        let name = &self.rest[..self.rest.len() - after_name.len()];
        if let Some(rest) = after_name.trim_start().strip_prefix(':').filter(|_| !name.is_empty()) {
            self.rest = rest;
            return Statement::Label(name);
        }
        match self.rest.find(';') {
            Some(end) => Statement::Instruction(self.take(end + 1)),
            None => self.unfinished(),
        }
    }
}

impl<'a> Iterator for Statements<'a> {
    type Item = Statement<'a>;

    fn next(&mut self) -> Option<Self::Item> {
        loop {
            self.rest = self.rest.trim_start_matches(|c: char| c.is_whitespace() || matches!(c, ';' | '\0'));
            // Preprocessor lines, and the debug lines of CUDA 4.
            if !self.rest.starts_with('#') && !self.rest.starts_with("@@") {
                break;
            }
            self.take_line();
        }
        Some(match self.rest.bytes().next()? {
            brace @ (b'{' | b'}') => {
                self.take(1);
                if brace == b'{' { Statement::Open } else { Statement::Close }
            }
            b'.' => self.directive(),
            _ => self.label_or_instruction(),
        })
    }
}
