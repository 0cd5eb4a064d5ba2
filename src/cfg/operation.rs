//! The parts of one PTX instruction.

use smallvec::SmallVec;

/// An instruction's text, taken apart. Parsing never fails: text that is no whole instruction,
/// such as the `);` that a dump shows for a call, has an empty opcode.
#[derive(Clone, Copy, Debug)]
pub struct Operation<'a> {
    /// The predicate register that guards it, and the value under which it runs.
    pub guard: Option<(&'a str, bool)>,
    /// The opcode alone: `ld` in `ld.global.u32`.
    pub opcode: &'a str,
    modifiers: &'a str,
    operands: &'a str,
}

impl<'a> Operation<'a> {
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

    /// Whether it has this modifier.
    pub fn has(&self, modifier: &str) -> bool {
        self.modifiers().any(|own| own == modifier)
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

    /// The operand that it writes, and the operands that it reads.
    pub fn destination_and_sources(&self) -> (Option<&'a str>, SmallVec<[&'a str; 4]>) {
        let mut operands = self.operands();
        let writes = operands.first().is_some_and(|first| match self.opcode {
            "bra" | "brx" | "nanosleep" => false,
            "bar" | "barrier" => self.has("red"),
            "call" => first.starts_with('('),
            _ => !first.starts_with('['),
        });
        (writes.then(|| operands.remove(0)), operands)
    }

    /// Whether it is a call.
    pub fn is_call(&self) -> bool {
        matches!(self.opcode, "call" | "callp")
    }

    /// Whether it leaves the function or ends the thread.
    pub fn leaves(&self) -> bool {
        matches!(self.opcode, "ret" | "retp" | "exit")
    }

    /// Whether it is a branch.
    pub fn jumps(&self) -> bool {
        matches!(self.opcode, "bra" | "brx" | "break")
    }

    /// Whether it waits for the other warps of the thread block.
    pub fn is_barrier(&self) -> bool {
        matches!(self.opcode, "bar" | "barrier") && !self.has("warp") && !self.has("arrive")
    }
}

/// Whether `c` can be part of a PTX identifier.
pub(super) fn is_identifier(c: char) -> bool {
    c.is_ascii_alphanumeric() || matches!(c, '_' | '$' | '%')
}

/// The registers and symbols that an operand names, without components: `%tid` for `%tid.x`.
pub fn identifiers(operand: &str) -> impl Iterator<Item = &str> {
    operand
        .split(|c| !is_identifier(c) && c != '.')
        .filter_map(|word| word.split('.').next())
        .filter(|word| word.starts_with(|c: char| !c.is_ascii_digit()))
}
