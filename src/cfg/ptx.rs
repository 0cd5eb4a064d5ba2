//! PTX to functions, with the PCs and the blocks that the simulator would give them.

use super::declarations::{Storage, declarations};
use super::decoder::{Decoder, ModuleVariables};
use super::draft::{Draft, DraftBlock, check_size};
use super::modules::{Module, modules};
use super::statements::{Statement, Statements, on_one_line, strip_comments};
use super::syntax::{Syntax, identifiers};
use super::{CfgError, FunctionKind, Instruction, Opcode, SourceLine, SourcePlace};
use crate::limits;
use crate::units::Pc;
use itertools::Itertools;
use rustc_hash::FxHashMap;
use smallvec::{SmallVec, smallvec};
use std::sync::Arc;

const INSTRUCTION_BYTES: u64 = 8;

/// The numbers of a `.loc`: file, line and column.
type Position = (u32, u32, u32);

/// Reads one file. `next_pc` is the simulator's counter, which runs on across files.
pub fn parse(file: &str, text: &str, next_pc: &mut Pc) -> Result<Vec<Draft>, CfgError> {
    modules(text).iter().map(|module| parse_module(file, module, next_pc)).flatten_ok().collect()
}

fn parse_module(file: &str, module: &Module<'_>, next_pc: &mut Pc) -> Result<Vec<Draft>, CfgError> {
    let text = strip_comments(module.text);
    let mut parser = Parser {
        file,
        statements: Statements::after_lines(module.lines_before, &text),
        files: source_files(&text),
        places: FxHashMap::default(),
        variables: ModuleVariables::default(),
        bytes_before: module.bytes_before,
        next_pc,
    };
    let mut drafts = Vec::new();
    let mut aliases: FxHashMap<&str, Vec<String>> = FxHashMap::default();
    while let Some(statement) = parser.statements.next() {
        match statement {
            Statement::Header(header) => drafts.extend(parser.function(header)?),
            Statement::Directive(text) => {
                if let Some((alias, function)) = alias(text) {
                    aliases.entry(function).or_default().push(alias.into());
                }
                for declaration in declarations(text) {
                    if let Storage::Memory(..) = declaration.storage {
                        parser.variables.insert(declaration.name, declaration.storage);
                    }
                }
            }
            Statement::Unfinished => return Err(parser.error("the file ends inside a statement")),
            _ => return Err(parser.error("expected a directive or a function here")),
        }
    }
    for draft in &mut drafts {
        draft.aliases = aliases.remove(draft.name.as_str()).unwrap_or_default();
    }
    Ok(drafts)
}

/// The names in `.alias ALIAS, FUNCTION;`.
fn alias(directive: &str) -> Option<(&str, &str)> {
    let (alias, function) = directive.strip_prefix(".alias")?.strip_suffix(';')?.split_once(',')?;
    Some((alias.trim(), function.trim()))
}

/// The `.file` table. It usually follows the code that refers to it.
fn source_files(text: &str) -> FxHashMap<u32, Arc<str>> {
    let entry = |line: &str| {
        let mut parts = line.trim_start().strip_prefix(".file")?.split('"');
        Some((parts.next()?.trim().parse().ok()?, parts.next()?.replace("\\\\", "\\").into()))
    };
    text.lines().filter_map(entry).collect()
}

/// The name and kind in a function's header.
fn signature(header: &str) -> Option<(&str, FunctionKind)> {
    let (rest, kind) = match header.split_once(".entry") {
        Some((_, rest)) => (rest, FunctionKind::Kernel),
        None => (header.split_once(".func")?.1, FunctionKind::Device),
    };
    // Attributes and the result come before the name, each in parentheses.
    let mut depth = 0_i32;
    let mut outside = rest.split(|c| {
        depth += i32::from(c == '(') - i32::from(c == ')');
        depth > 0 || c == ')'
    });
    Some((outside.find_map(|part| identifiers(part).next())?, kind))
}

/// A decoder that knows the results and parameters in the header of the function called `name`,
/// which is a slice of it.
fn decoder_for<'a>(header: &'a str, name: &'a str) -> Decoder<'a> {
    let (before, after) = header.split_at(name.as_ptr().addr() - header.as_ptr().addr());
    let results = before.trim_end().strip_suffix(')').and_then(|before| before.rsplit('(').next());
    let parameters = after[name.len()..].trim_start().strip_prefix('(').and_then(|after| after.split(')').next());
    let declared = |list: Option<&'a str>| list.into_iter().flat_map(|list| list.split(',')).map(declarations);
    let mut decoder = Decoder::new();
    declared(results).flatten().for_each(|result| decoder.declare_result(result));
    for (index, parameter) in declared(parameters).enumerate() {
        parameter.into_iter().for_each(|parameter| decoder.declare_parameter(parameter, index));
    }
    decoder.open_scope();
    decoder
}

struct Parser<'a> {
    file: &'a str,
    statements: Statements<'a>,
    files: FxHashMap<u32, Arc<str>>,
    /// The latest place seen at each position, so that `inlined_at` can be followed outwards.
    places: FxHashMap<Position, SourcePlace>,
    variables: ModuleVariables<'a>,
    bytes_before: usize,
    next_pc: &'a mut Pc,
}

/// What a label names.
enum Target<'a> {
    Block(usize),
    Table(&'a str),
}

/// The labels of one function. Inline assembly repeats a label in many scopes.
struct Labels<'a> {
    parents: Vec<Option<usize>>,
    targets: FxHashMap<(usize, &'a str), Target<'a>>,
}

impl<'a> Labels<'a> {
    fn find<'s>(&'s self, scope: usize, name: &'s str) -> Option<&'s Target<'s>> {
        let targets: &FxHashMap<(usize, &str), Target<'_>> = &self.targets;
        std::iter::successors(Some(scope), |&scope| self.parents[scope]).find_map(|scope| targets.get(&(scope, name)))
    }

    /// The blocks that a branch to `name` can reach.
    fn blocks(&self, scope: usize, name: &str) -> Option<SmallVec<[usize; 2]>> {
        match self.find(scope, name)? {
            Target::Block(block) => Some(smallvec![*block]),
            Target::Table(list) => {
                let block = |name: String| match self.find(scope, &name)? {
                    Target::Block(block) => Some(*block),
                    Target::Table(_) => None,
                };
                list.trim_end_matches(';').split(',').flat_map(table_entry).map(block).collect()
            }
        }
    }
}

/// The labels in one entry of a jump table, where `L<3>` stands for `L0, L1, L2`.
fn table_entry(entry: &str) -> Box<dyn Iterator<Item = String> + '_> {
    let entry = entry.trim();
    let range =
        entry.split_once('<').and_then(|(stem, count)| Some((stem, count.strip_suffix('>')?.parse::<u32>().ok()?)));
    match range {
        Some((stem, count)) => Box::new((0..count).map(move |index| format!("{stem}{index}"))),
        None => Box::new(std::iter::once(entry.to_owned())),
    }
}

impl<'a> Parser<'a> {
    fn error(&self, cause: &str) -> CfgError {
        CfgError::Ptx { file: self.file.into(), line: self.statements.line(), cause: cause.into() }
    }

    /// Reads a function's body. One without instructions takes no PCs and cannot run.
    fn function(&mut self, header: &'a str) -> Result<Option<Draft>, CfgError> {
        let (name, kind) = signature(header).ok_or_else(|| self.error("expected .entry or .func before this `{`"))?;
        let mut draft = Draft::new(name, kind, self.file);
        let mut decoder = decoder_for(header, name);
        let mut labels = Labels { parents: vec![None], targets: FxHashMap::default() };
        // For each block, the scope and the offset of its last instruction.
        let mut ends = Vec::new();
        let (mut scopes, mut source, mut cut, mut label) = (vec![0], None, true, None);
        while let Some(&scope) = scopes.last() {
            let statement = self.statements.next().unwrap_or(Statement::Unfinished);
            let named = label.take();
            // A label before these directives names a table or a prototype, not a place in the code.
            let names_data = |text: &str| {
                [".branchtargets", ".calltargets", ".callprototype"].iter().any(|word| text.starts_with(word))
            };
            match (named, statement) {
                (Some(name), Statement::Directive(text)) if names_data(text) => {
                    labels
                        .targets
                        .extend(text.strip_prefix(".branchtargets").map(|list| ((scope, name), Target::Table(list))));
                }
                (Some(name), _) => {
                    labels.targets.insert((scope, name), Target::Block(draft.blocks.len()));
                    cut = true;
                }
                (None, _) => {}
            }
            match statement {
                Statement::Open if scopes.len() == limits::NESTING => {
                    return Err(CfgError::TooLarge {
                        file: self.file.into(),
                        what: "nested scopes",
                        limit: limits::NESTING,
                    });
                }
                Statement::Open => {
                    scopes.push(labels.parents.len());
                    labels.parents.push(Some(scope));
                    decoder.open_scope();
                }
                Statement::Close => {
                    scopes.pop();
                    decoder.close_scope();
                }
                Statement::Label(name) => label = Some(name),
                Statement::Directive(text) if text.split_whitespace().next() == Some(".loc") => {
                    source = self.place(text)
                }
                Statement::Directive(text) => declarations(text).into_iter().for_each(|own| decoder.declare(own)),
                Statement::Instruction(text) => {
                    let operation = decoder.decode(&Syntax::parse(text), &self.variables);
                    let opcode = operation.opcode;
                    if opcode == Opcode::Hidden {
                        return Err(self.error("expected an instruction here"));
                    }
                    if cut {
                        draft.blocks.push(DraftBlock::default());
                        ends.push((0, 0));
                    }
                    cut = opcode.jumps() || opcode.leaves() || (opcode == Opcode::Call && operation.guard.is_some());
                    let last = draft.blocks.len() - 1;
                    let end = (self.bytes_before + self.statements.offset()) as u32;
                    let instruction = Instruction {
                        pc: *self.next_pc,
                        text: on_one_line(text),
                        operation,
                        span: Some(end - text.len() as u32..end),
                        callee: None,
                        source: source.clone(),
                    };
                    draft.blocks[last].instructions.push(instruction);
                    ends[last] = (scope, self.statements.offset());
                    self.next_pc.0 += INSTRUCTION_BYTES;
                    check_size(self.file, draft.blocks.len(), (self.next_pc.0 / INSTRUCTION_BYTES) as usize)?;
                }
                Statement::Header(_) | Statement::Unfinished => {
                    return Err(self.error(&format!("function {name} has no closing brace")));
                }
            }
        }
        draft.derive_edges(|block, branch| {
            let (scope, offset) = ends[block];
            let target = Syntax::parse(&branch.text).operands().last().copied().unwrap_or_default();
            labels.blocks(scope, target).ok_or_else(|| CfgError::Ptx {
                file: self.file.into(),
                line: self.statements.line_at(offset),
                cause: format!("`{}` names a label that function {name} does not define", branch.text),
            })
        })?;
        draft.names = decoder.names;
        Ok(Some(draft).filter(|draft| !draft.blocks.is_empty()))
    }

    /// The place in a `.loc`. Line 0 is the compiler's mark for code of no line.
    fn place(&mut self, directive: &str) -> Option<SourcePlace> {
        let position = |text: &str| {
            let mut numbers =
                text.split([' ', '\t', ',', '\r']).filter(|word| !word.is_empty()).map(|word| word.parse().ok());
            Some((numbers.next()??, numbers.next()??, numbers.next().flatten().unwrap_or(0)))
        };
        let line = |(file, line, _): Position| {
            Some(SourceLine { file: self.files.get(&file)?.clone(), line }).filter(|_| line > 0)
        };
        let own = position(directive.strip_prefix(".loc")?)?;
        let mut lines: Vec<SourceLine> = line(own).into_iter().collect();
        if let Some(caller) = directive.split_once("inlined_at").and_then(|(_, rest)| position(rest)) {
            match self.places.get(&caller) {
                Some(place) => lines.extend(place.iter().take(limits::NESTING).cloned()),
                None => lines.extend(line(caller)),
            }
        }
        let place = SourcePlace::from(Some(lines).filter(|lines| !lines.is_empty())?);
        self.places.insert(own, place.clone());
        Some(place)
    }
}
