//! The report as one page that needs no other file and no network.
//!
//! The page is the template, style and script in `web/`, and one JSON document that the script
//! shows. All data is in that document, so this module has one thing to escape.

mod data;
mod sources;

use super::Report;
use crate::bound::{Bounds, Evidence};
use std::io::{self, Write};
use std::path::PathBuf;

macro_rules! web {
    ($($path:literal),+) => {
        concat!($(include_str!(concat!("../../../web/", $path))),+)
    };
}

/// The script's modules, each after those that it imports.
const MODULES: &str = web!(
    "src/dom.js",
    "src/format.js",
    "src/model.js",
    "src/selection.js",
    "src/rows.js",
    "src/chart.js",
    "src/summary.js",
    "src/plots.js",
    "src/timeline.js",
    "src/table.js",
    "src/code.js",
    "src/scene.js",
    "src/layout.js",
    "src/shapes.js",
    "src/drawing.js",
    "src/camera.js",
    "src/graph.js",
    "src/main.js"
);

/// Writes the page. CUDA source is looked for from the folders of `program_files` and from the
/// working folder. Returns the source files that the page holds.
pub fn write_html(
    report: &Report,
    evidence: Evidence<'_>,
    bounds: &Bounds,
    program_files: &[PathBuf],
    out: &mut dyn Write,
) -> io::Result<Vec<PathBuf>> {
    let mut finder = sources::Finder::new(program_files);
    let json = serde_json::to_string(&data::Page::new(report, evidence, bounds, &mut finder))?;
    let dagre = web!("vendor/dagre.min.js");
    // The template's slots are comments, in a style or script element.
    for piece in web!("page.html").split("/*slot*/") {
        match piece {
            "style" => out.write_all(web!("page.css").as_bytes()),
            // Only `<` can end a script element or open a comment, and JSON has it only in strings.
            "data" => out.write_all(json.replace('<', "\\u003c").as_bytes()),
            "dagre" => {
                let code = dagre.rsplit_once("//# sourceMappingURL").map_or(dagre, |(code, _)| code);
                write!(out, "/* dagre and graphlib\n{}*/\n{code}", web!("vendor/dagre.LICENSE"))
            }
            "script" => write_script(out),
            markup => out.write_all(markup.as_bytes()),
        }?;
    }
    Ok(finder.found)
}

/// Writes the modules as one. They then share a scope, and need no imports.
fn write_script(out: &mut dyn Write) -> io::Result<()> {
    let mut in_import = false;
    for line in MODULES.lines() {
        in_import |= line.starts_with("import ");
        if !in_import {
            writeln!(out, "{line}")?;
        }
        in_import &= !line.ends_with(';');
    }
    Ok(())
}
