//! The functions of an ELF file, by offset in it.

use object::{Object, ObjectSegment, ObjectSymbol, ReadCache, SymbolKind};
use std::fs::File;
use std::path::Path;

pub struct Symbols {
    /// Each loaded segment's offset, size and address.
    segments: Vec<(u64, u64, u64)>,
    /// Each function's address, size and name, sorted.
    functions: Vec<(u64, u64, String)>,
}

impl Symbols {
    /// `None` for anything but an ELF file. The path is data, and may name a pipe or a device.
    pub fn read(path: &Path) -> Option<Self> {
        let cache = ReadCache::new(path.is_file().then(|| File::open(path).ok())??);
        let file = object::File::parse(&cache).ok()?;
        let segments = file.segments().map(|own| (own.file_range().0, own.file_range().1, own.address())).collect();
        let all =
            file.symbols().chain(file.dynamic_symbols()).filter(|own| own.kind() == SymbolKind::Text && own.size() > 0);
        let mut functions: Vec<_> =
            all.filter_map(|own| Some((own.address(), own.size(), own.name().ok()?.into()))).collect();
        functions.sort_unstable();
        Some(Self { segments, functions })
    }

    /// The demangled name of the function that holds this offset.
    pub fn function(&self, offset: u64) -> Option<String> {
        let address = self.segments.iter().find_map(|&(start, size, address)| {
            address.checked_add(offset.checked_sub(start).filter(|&at| at < size)?)
        })?;
        let before = &self.functions[..self.functions.partition_point(|&(start, ..)| start <= address)];
        let (.., name) = before.last().filter(|&&(start, size, _)| address - start < size)?;
        let symbol = cpp_demangle::Symbol::new(name).ok().filter(|_| name.starts_with("_Z"));
        let options = cpp_demangle::DemangleOptions::new().no_params().no_return_type();
        Some(symbol.and_then(|symbol| symbol.demangle_with_options(&options).ok()).unwrap_or_else(|| name.clone()))
    }
}
