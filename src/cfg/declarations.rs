//! Directives that declare registers and variables: `.reg .v2 .u32 %v, %r<9>;`.

use super::{Space, Type};

/// One declared name.
#[derive(Clone, Copy, Debug)]
pub struct Declaration<'a> {
    /// For `%r<9>`, the stem of the numbered names.
    pub name: &'a str,
    /// Whether it stands for numbered names, and how many.
    pub count: Option<u64>,
    pub storage: Storage,
}

#[derive(Clone, Copy, Debug)]
pub enum Storage {
    /// A register with this many components.
    Register(usize),
    /// A variable, its size if it has one, and the type of its elements.
    Memory(Space, Option<u64>, Option<Type>),
}

/// The names that a directive or a parameter declares, if it is a declaration.
pub fn declarations(directive: &str) -> Vec<Declaration<'_>> {
    let mut rest = directive.split('=').next().unwrap_or_default().trim().trim_end_matches(';');
    let (mut is_register, mut space, mut element, mut components) = (false, None, None, 1);
    loop {
        rest = rest.trim_start();
        let is_word = |c: char| c.is_ascii_alphanumeric() || c == '_';
        let Some(word) =
            rest.strip_prefix('.').or(Some(rest).filter(|rest| rest.starts_with(|c: char| c.is_ascii_digit())))
        else {
            break;
        };
        let (word, after) = word.split_at(word.find(|c| !is_word(c)).unwrap_or(word.len()));
        rest = after;
        match word {
            "reg" => is_register = true,
            "v2" | "v4" | "v8" => components = word[1..].parse().unwrap_or(1),
            // A later space is where a pointer leads: `.param .u64 .ptr .global`.
            _ => (space, element) = (space.or(word.parse().ok()), element.or(Type::parse(word))),
        }
    }
    let declare = |item| {
        let (name, count, elements) = name_and_size(item);
        let bytes = || element?.bytes().checked_mul(components as u64)?.checked_mul(elements?);
        let storage =
            if is_register { Storage::Register(components) } else { Storage::Memory(space?, bytes(), element) };
        Some(Declaration { name, count, storage }).filter(|_| !name.is_empty())
    };
    rest.split(',').filter_map(declare).collect()
}

/// The name in `name<count>` or `name[a][b]`, its count, and its number of elements.
fn name_and_size(item: &str) -> (&str, Option<u64>, Option<u64>) {
    let (name, size) = item.split_at(item.find(['<', '[']).unwrap_or(item.len()));
    let number = |text: &str| text.trim().trim_end_matches(['>', ']']).trim().parse::<u64>().ok();
    let count = size.strip_prefix('<').and_then(number);
    let elements = size.split('[').skip(1).try_fold(1_u64, |product, length| product.checked_mul(number(length)?));
    (name.trim(), count, elements)
}
