//! Graphviz's DOT.

use super::{Drawing, escaped};
use itertools::Itertools;
use std::io::{self, Write};

/// Graphviz refuses a quoted string of more than 16 KiB, and joins strings with `+`.
const CHARACTERS_IN_A_STRING: usize = 1500;

impl Drawing {
    /// Writes the drawing in DOT.
    pub fn write_dot(&self, out: &mut dyn Write) -> io::Result<()> {
        writeln!(out, "digraph {} {{\n  node [fontname=\"monospace\", style=filled];", quoted(&self.title))?;
        for (index, node) in self.nodes.iter().enumerate() {
            let ((shape, colour), label, tooltip) = (node.role.looks(), quoted(&node.label), quoted(&node.tooltip));
            let shape = if shape == "rhombus" { "diamond" } else { shape };
            writeln!(out, "  n{index} [label={label}, tooltip={tooltip}, shape={shape}, fillcolor=\"{colour}\"];")?;
            for (target, stroke) in &node.edges {
                let (pattern, colour) = stroke.looks();
                writeln!(out, "  n{index} -> n{target} [style={pattern}, color=\"{colour}\"];")?;
            }
        }
        writeln!(out, "}}")
    }
}

/// Graphviz also reads HTML entities in quoted strings.
fn quoted(text: &str) -> String {
    let starts = text.char_indices().map(|(at, _)| at).step_by(CHARACTERS_IN_A_STRING);
    let parts =
        starts.chain([text.len()]).tuple_windows().map(|(start, end)| escaped(&text[start..end]).replace('&', "&amp;"));
    format!("\"{}\"", parts.format("\" + \""))
}
