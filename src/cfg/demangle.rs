//! Mangled names to C++ names of a bounded length.
//!
//! A mangled name can refer to its own earlier parts, so each few bytes of it can double the C++ name.

use cpp_demangle::{DemangleOptions, Symbol};
use std::fmt;

/// The longest name that is given whole. Template libraries reach some thousands of bytes.
const WHOLE_BYTES: usize = 64 << 10;
/// How many characters of a longer name are shown.
const SHOWN_CHARACTERS: usize = 200;

/// The C++ name, if `name` is a mangled one.
pub fn demangle(name: &str, options: DemangleOptions) -> Option<String> {
    // Without the prefix test, a C kernel named `f` would be read as the type `float`.
    let symbol = Symbol::new(name).ok().filter(|_| name.starts_with("_Z"))?;
    let mut written = Bounded(String::new());
    let outcome = symbol.structured_demangle(&mut written, &options);
    if written.0.len() > WHOLE_BYTES {
        return Some(written.0.chars().take(SHOWN_CHARACTERS).chain(['…']).collect());
    }
    outcome.ok().map(|()| written.0)
}

/// A name as C++ writes it, without parameter types. One that is not mangled stays as it is.
pub fn plain_name(name: &str) -> String {
    demangle(name, DemangleOptions::new().no_params().no_return_type()).unwrap_or_else(|| name.into())
}

/// Text that stops its writer once it is longer than [`WHOLE_BYTES`].
struct Bounded(String);

impl fmt::Write for Bounded {
    fn write_str(&mut self, more: &str) -> fmt::Result {
        self.0.push_str(more);
        if self.0.len() > WHOLE_BYTES { Err(fmt::Error) } else { Ok(()) }
    }
}
