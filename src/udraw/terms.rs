//! The term representation of uDraw(Graph).

use super::{Drawing, escaped};
use std::io::{self, Write};

impl Drawing {
    /// Writes the drawing as a uDraw term. Every edge refers to its target, so nothing nests.
    pub fn write_udraw(&self, out: &mut dyn Write) -> io::Result<()> {
        write!(out, "[")?;
        for (index, node) in self.nodes.iter().enumerate() {
            let ((shape, colour), label, tooltip) = (node.role.looks(), escaped(&node.label), escaped(&node.tooltip));
            write!(out, "{}\nl(\"n{index}\",n(\"\",[", if index == 0 { "" } else { "," })?;
            write!(out, r#"a("OBJECT","{label}"),a("INFO","{tooltip}"),a("_GO","{shape}"),a("COLOR","{colour}")],["#)?;
            for (nth, (target, stroke)) in node.edges.iter().enumerate() {
                let (pattern, colour) = stroke.looks();
                write!(out, "{}\n  l(\"e{index}_{nth}\",e(\"\",", if nth == 0 { "" } else { "," })?;
                write!(out, r#"[a("EDGEPATTERN","{pattern}"),a("EDGECOLOR","{colour}")],r("n{target}")))"#)?;
            }
            write!(out, "]))")?;
        }
        writeln!(out, "\n]")
    }
}
