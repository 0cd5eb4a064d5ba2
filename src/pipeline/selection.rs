//! The kernels that `--kernel` asks for.

use super::GateError;
use crate::cfg::Program;

/// Some kernels, by name. It also answers for kernels that only an earlier build had.
#[derive(Clone, Debug, Default)]
pub struct Selection(Vec<Pattern>);

#[derive(Clone, Debug)]
enum Pattern {
    /// The mangled or plain name of a function.
    Name(String),
    /// Part of a name, or a name with wildcards.
    Like(String),
}

impl Pattern {
    fn matches(&self, name: &str) -> bool {
        match self {
            Self::Name(own) => own == name,
            Self::Like(part) => name.contains(part) || glob::Pattern::new(part).is_ok_and(|glob| glob.matches(name)),
        }
    }
}

impl Selection {
    /// A pattern means the functions of that name or, if there are none, those whose name is like
    /// it. Without patterns, every kernel is selected.
    pub fn new(program: &Program, patterns: &[String]) -> Result<Self, GateError> {
        let mut selection = Self::default();
        for pattern in patterns {
            let mut named = program.functions.iter().filter(|function| function.is_named(pattern)).peekable();
            let own = Self(match named.peek() {
                Some(_) => {
                    named.map(|function| function.name.clone()).chain([pattern.clone()]).map(Pattern::Name).collect()
                }
                None => vec![Pattern::Like(pattern.clone())],
            });
            if !program.functions.iter().any(|function| own.includes(&function.name, &function.plain_name())) {
                return Err(GateError::NoSuchKernel { pattern: pattern.clone(), program: program.origin.clone() });
            }
            selection.0.extend(own.0);
        }
        Ok(selection)
    }

    /// Whether the kernel with these names is selected.
    pub fn includes(&self, mangled: &str, plain: &str) -> bool {
        self.0.is_empty() || self.0.iter().any(|pattern| pattern.matches(mangled) || pattern.matches(plain))
    }
}
