//! One function's instructions from text to [`Operation`]s, with its names resolved by scope.
//!
//! A dump shows no declarations. There a name is a register if it starts with `%` or is written,
//! and a variable otherwise.

use super::declarations::{Declaration, Storage};
use super::syntax::{Syntax, is_identifier};
use super::{Axis, Guard, Modifier, Names, Opcode, Operand, Operation, Owner, Register, Space, Special, Variable};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

/// The variables that a module declares outside its functions.
pub type ModuleVariables<'a> = FxHashMap<&'a str, Storage>;

/// What a name stands for: one operand, or one for each component of a vector.
type Meaning = SmallVec<[Operand; 1]>;

#[derive(Default)]
struct Scope<'a> {
    /// Declarations by name or, for numbered names, by stem.
    declared: FxHashMap<(&'a str, bool), Declaration<'a>>,
    /// The names that have been used.
    meanings: FxHashMap<Box<str>, Meaning>,
}

impl<'a> Scope<'a> {
    fn declaration(&self, name: &str) -> Option<Storage> {
        let declared: &FxHashMap<(&str, bool), Declaration<'_>> = &self.declared;
        let numbered = (name.trim_end_matches(|c: char| c.is_ascii_digit()).len()..name.len()).find_map(|at| {
            let own = declared.get(&(&name[..at], true))?;
            (name[at..].parse().ok() < own.count).then_some(own)
        });
        declared.get(&(name, false)).or(numbered).map(|own| own.storage)
    }
}

/// How an instruction uses a name, which says what an undeclared one is.
#[derive(Clone, Copy, PartialEq)]
enum Use {
    Register,
    /// `ld.param` reads it.
    Parameter,
    Anything,
}

pub struct Decoder<'a> {
    /// The open scopes, outermost first.
    scopes: Vec<Scope<'a>>,
    pub names: Names,
}

impl<'a> Decoder<'a> {
    pub fn new() -> Self {
        Self { scopes: vec![Scope::default()], names: Names::default() }
    }

    pub fn open_scope(&mut self) {
        self.scopes.push(Scope::default());
    }

    pub fn close_scope(&mut self) {
        self.scopes.truncate(self.scopes.len().max(2) - 1);
    }

    pub fn declare(&mut self, declaration: Declaration<'a>) {
        if let Some(scope) = self.scopes.last_mut() {
            scope.declared.insert((declaration.name, declaration.count.is_some()), declaration);
        }
    }

    pub fn declare_parameter(&mut self, declaration: Declaration<'a>, index: usize) {
        let meaning = self.define(0, declaration.name, declaration.storage, Owner::Caller(Some(index)));
        self.names.parameters.extend(meaning);
    }

    pub fn declare_result(&mut self, declaration: Declaration<'a>) {
        let meaning = self.define(0, declaration.name, declaration.storage, Owner::Function);
        self.names.results.extend(meaning);
    }

    fn define(&mut self, scope: usize, name: &str, storage: Storage, owner: Owner) -> Meaning {
        let meaning: Meaning = match storage {
            Storage::Register(components) => {
                let first = self.names.registers;
                self.names.registers += components;
                (first..self.names.registers).map(|index| Operand::Register(Register::new(index))).collect()
            }
            Storage::Memory(space, bytes, element) => {
                self.variable(Variable { name: name.into(), space: Some(space), bytes, element, owner })
            }
        };
        self.scopes[scope].meanings.insert(name.into(), meaning.clone());
        meaning
    }

    fn variable(&mut self, variable: Variable) -> Meaning {
        Meaning::from([Operand::Variable(self.names.variables.push(variable))])
    }

    fn resolve(&mut self, name: &str, used: Use, module: &ModuleVariables<'_>) -> Meaning {
        for scope in (0..self.scopes.len()).rev() {
            if let Some(meaning) = self.scopes[scope].meanings.get(name) {
                return meaning.clone();
            }
            if let Some(storage) = self.scopes[scope].declaration(name) {
                return self.define(scope, name, storage, Owner::Function);
            }
        }
        if let Some(&storage) = module.get(name) {
            return self.define(0, name, storage, Owner::Module);
        }
        if name.starts_with('%') || used == Use::Register {
            return self.define(0, name, Storage::Register(1), Owner::Function);
        }
        // A dump hides the call that writes `retval0`.
        let index = name.rsplit_once("_param_").and_then(|(_, index)| index.parse().ok());
        let is_parameter = index.is_some() || (used == Use::Parameter && !name.starts_with("retval"));
        let owner = if is_parameter { Owner::Caller(index) } else { Owner::Module };
        let meaning = self.variable(Variable { name: name.into(), space: None, bytes: None, element: None, owner });
        self.scopes[0].meanings.insert(name.into(), meaning.clone());
        meaning
    }

    /// One name or constant.
    fn scalar(&mut self, text: &str, used: Use, module: &ModuleVariables<'_>) -> Meaning {
        let one = |operand| Meaning::from([operand]);
        if let Some(name) = text.strip_prefix('!') {
            let predicate = self.resolve(name.trim(), Use::Register, module)[0].register();
            return one(predicate.map_or(Operand::Other, Operand::Not));
        }
        if let Some(operand) = constant(text).map(Operand::Constant).or(special(text).map(Operand::Special)) {
            return one(operand);
        }
        let (name, component) = text.split_once('.').unwrap_or((text, ""));
        if name == "_" || !name.chars().all(is_identifier) || !name.starts_with(|c: char| !c.is_ascii_digit()) {
            // An expression, whose registers nothing here follows.
            self.names.is_partial |= text.contains('%');
            return one(Operand::Other);
        }
        let meaning = self.resolve(name, used, module);
        match "xyzw".find(component).or("rgba".find(component)).filter(|_| component.len() == 1) {
            Some(index) if meaning.len() > 1 => one(meaning.get(index).copied().unwrap_or(Operand::Other)),
            _ => {
                // Part of a register that was not declared as a vector.
                self.names.is_partial |= !component.is_empty() && used == Use::Register;
                if component.is_empty() || used == Use::Register { meaning } else { self.part_of(&meaning) }
            }
        }
    }

    /// A read of part of a register: a register of its own that nothing writes, and so unknown.
    fn part_of(&mut self, whole: &Meaning) -> Meaning {
        self.names.registers += 1;
        whole.iter().take(1).map(|_| Operand::Register(Register::new(self.names.registers - 1))).collect()
    }

    /// An operand that may be a list: `{a, b}`, `(a, b)`, `p|q` or `[t, {x, y}]`.
    fn list(&mut self, text: &str, used: Use, module: &ModuleVariables<'_>, into: &mut Vec<Operand>) {
        let is_bracketed = text.starts_with('[');
        let items = text.split(|c| "{}()[],|".contains(c) || (is_bracketed && c == '+')).map(str::trim);
        items.filter(|item| !item.is_empty()).for_each(|item| into.extend(self.scalar(item, used, module)));
    }

    pub fn decode(&mut self, syntax: &Syntax<'_>, module: &ModuleVariables<'_>) -> Operation {
        let bare = Operation::of_mnemonic(syntax.opcode, syntax.modifiers());
        let Operation { opcode, space, modifiers, .. } = bare;
        let guard = syntax.guard.and_then(|(name, holds)| {
            Some(Guard { register: self.resolve(name, Use::Register, module)[0].register()?, holds })
        });
        let mut texts = syntax.operands();
        let writes = texts.first().is_some_and(|first| match opcode {
            Opcode::Bra | Opcode::Brx | Opcode::Nanosleep | Opcode::Hidden => false,
            Opcode::Bar => modifiers.contains(Modifier::Red),
            Opcode::Call => first.starts_with('('),
            _ => !first.starts_with('['),
        });
        let mut operands = Vec::new();
        if writes {
            let used = if opcode == Opcode::Call { Use::Anything } else { Use::Register };
            self.list(texts.remove(0), used, module, &mut operands);
        }
        let destinations = operands.len() as u32;
        match opcode {
            Opcode::Bra | Opcode::Hidden => texts.clear(),
            Opcode::Brx => texts.truncate(1),
            Opcode::Call => texts.retain(|text| text.starts_with('(')),
            _ => {}
        }
        let mut offset = None;
        if let Some(address) =
            texts.first().filter(|_| opcode.accesses_memory()).and_then(|text| text.strip_prefix('['))
        {
            let used = if (opcode, space) == (Opcode::Ld, Some(Space::Param)) { Use::Parameter } else { Use::Anything };
            let (base, added) = base_and_offset(address.split(']').next().unwrap_or_default());
            operands.push(self.scalar(base, used, module)[0]);
            offset = Some(added);
            texts.remove(0);
        }
        texts.iter().for_each(|text| self.list(text, Use::Anything, module, &mut operands));
        Operation { guard, operands: operands.into(), destinations, offset, ..bare }
    }
}

/// The parts of `base`, `base+8`, `base+-8` or `base-8`.
fn base_and_offset(address: &str) -> (&str, i64) {
    let split = address.find(['+', '-']).and_then(|at| {
        let added = constant(&address[at..].trim_start_matches('+').replace(' ', ""))?;
        Some((address[..at].trim(), added as i64))
    });
    split.unwrap_or((address.trim(), 0))
}

/// The bits of an integer, or of a floating-point number in hexadecimal.
fn constant(text: &str) -> Option<u64> {
    if text == "WARP_SZ" {
        return Some(crate::units::LANES);
    }
    let (is_negative, digits) = text.strip_prefix('-').map_or((false, text), |digits| (true, digits));
    let digits = digits.trim_end_matches('U');
    let magnitude = match digits.split_at_checked(2) {
        Some(("0x" | "0X", digits)) => u64::from_str_radix(digits, 16),
        Some(("0f" | "0F" | "0d" | "0D", digits)) if !is_negative => u64::from_str_radix(digits, 16),
        Some(("0b" | "0B", digits)) => u64::from_str_radix(digits, 2),
        _ => u64::from_str_radix(digits, if digits.starts_with('0') { 8 } else { 10 }),
    };
    magnitude.ok().map(|magnitude| if is_negative { magnitude.wrapping_neg() } else { magnitude })
}

fn special(text: &str) -> Option<Special> {
    if text == "%laneid" {
        return Some(Special::Lane);
    }
    let (name, axis) = text.split_once('.')?;
    let (_, axis) = [("x", Axis::X), ("y", Axis::Y), ("z", Axis::Z)].into_iter().find(|(own, _)| *own == axis)?;
    match name {
        "%tid" => Some(Special::ThreadIndex(axis)),
        "%ntid" => Some(Special::BlockSize(axis)),
        "%ctaid" => Some(Special::BlockIndex(axis)),
        "%nctaid" => Some(Special::GridSize(axis)),
        _ => None,
    }
}
