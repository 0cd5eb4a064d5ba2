//! The parts of one instruction's text.

use smallvec::SmallVec;

/// An instruction's text, taken apart. Parsing never fails: text that is no whole instruction,
/// such as the `);` that a dump shows for a call, has an empty opcode.
#[derive(Clone, Copy, Debug)]
pub struct Syntax<'a> {
    /// The predicate register that guards it, and the value under which it runs.
    pub guard: Option<(&'a str, bool)>,
    /// The opcode alone: `ld` in `ld.global.u32`.
    pub opcode: &'a str,
    modifiers: &'a str,
    operands: &'a str,
}

impl<'a> Syntax<'a> {
    /// Takes an instruction apart.
    pub fn parse(text: &'a str) -> Self {
        let mut rest = text.trim().trim_end_matches(';');
        let mut guard = None;
        if let Some(guarded) = rest.strip_prefix('@') {
            let guarded = guarded.trim_start();
            let register = guarded.trim_start_matches(['!', ' ']);
            let (name, after) = register.split_once(char::is_whitespace).unwrap_or((register, ""));
            guard = Some((name, !guarded.starts_with('!')));
            rest = after.trim_start();
        }
        let is_mnemonic = |c: char| c.is_ascii_alphanumeric() || matches!(c, '.' | '_' | ':');
        let (mnemonic, operands) = rest.split_at(rest.find(|c| !is_mnemonic(c)).unwrap_or(rest.len()));
        let (opcode, modifiers) = mnemonic.split_once('.').unwrap_or((mnemonic, ""));
        let opcode = if opcode.starts_with(|c: char| c.is_ascii_lowercase()) { opcode } else { "" };
        Self { guard, opcode, modifiers, operands: operands.trim() }
    }

    /// The modifiers: `global` and `u32` in `ld.global.u32`.
    pub fn modifiers(&self) -> impl DoubleEndedIterator<Item = &'a str> + use<'a> {
        self.modifiers.split('.').map(|modifier| modifier.split(':').next().unwrap_or(modifier))
    }

    /// The operands. A bracketed list is one operand.
    pub fn operands(&self) -> SmallVec<[&'a str; 4]> {
        let mut depth = 0_i32;
        let is_separator = |c: char| {
            depth += i32::from(matches!(c, '(' | '[' | '{')) - i32::from(matches!(c, ')' | ']' | '}'));
            c == ',' && depth == 0
        };
        self.operands.split(is_separator).map(str::trim).filter(|operand| !operand.is_empty()).collect()
    }

    /// What a call names, and whether a prototype follows its arguments.
    pub fn target(&self) -> (&'a str, bool) {
        let mut names = self.operands().into_iter().filter(|operand| !operand.starts_with('('));
        (names.next().unwrap_or_default(), names.next().is_some())
    }
}

/// Whether `c` can be part of a PTX identifier.
pub fn is_identifier(c: char) -> bool {
    c.is_ascii_alphanumeric() || matches!(c, '_' | '$' | '%')
}

/// The registers and symbols that an operand names, without components: `%tid` for `%tid.x`.
pub fn identifiers(operand: &str) -> impl Iterator<Item = &str> {
    operand
        .split(|c| !is_identifier(c) && c != '.')
        .filter_map(|word| word.split('.').next())
        .filter(|word| word.starts_with(|c: char| !c.is_ascii_digit()))
}
