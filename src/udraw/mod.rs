//! Graphs to uDraw terms and DOT, from one description of each drawing.

mod dot;
mod graphs;
mod terms;

pub use graphs::{SeenCalls, draw};

use crate::cfg::BlockId;

/// The six graphs of a function.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Graph {
    /// The control-flow graph.
    Cfg,
    /// The dominator tree.
    Pre,
    /// The post-dominator tree.
    Post,
    /// The CFG with its ipoints.
    Icfg,
    /// The loop-nest tree.
    Lnt,
    /// The instrumentation-point graph.
    Ipg,
}

impl Graph {
    /// All six.
    pub const ALL: [Self; 6] = [Self::Cfg, Self::Pre, Self::Post, Self::Icfg, Self::Lnt, Self::Ipg];

    /// Its short name, as in file names.
    pub fn name(self) -> &'static str {
        ["cfg", "pre", "post", "icfg", "lnt", "ipg"][self as usize]
    }
}

/// What a node stands for, which decides its looks.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Role {
    /// A basic block.
    Block,
    /// An ipoint.
    Ipoint,
    /// A loop.
    Loop,
    /// The point through which many divergence edges are drawn.
    Junction,
    /// A function, or a virtual exit.
    Outside,
}

/// What an edge stands for, which decides its looks.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Stroke {
    /// Control flow, or a tree's edge.
    Plain,
    /// Control flow back to a loop's header.
    Back,
    /// A divergence edge.
    Divergence,
    /// A call or a return.
    Call,
}

/// One node.
#[derive(Clone, Debug)]
pub struct Node {
    /// What it stands for.
    pub role: Role,
    /// The block that it shows or lies in.
    pub block: Option<BlockId>,
    /// The text in it.
    pub label: String,
    /// The text that appears over it.
    pub tooltip: String,
    /// Its edges, each to the index of a node.
    pub edges: Vec<(usize, Stroke)>,
}

/// One graph, ready to be written in any format.
#[derive(Clone, Debug)]
pub struct Drawing {
    /// Its name.
    pub title: String,
    /// Its nodes.
    pub nodes: Vec<Node>,
}

impl Role {
    /// A shape that uDraw and DOT both know, but for its name in one case, and a fill colour.
    fn looks(self) -> (&'static str, &'static str) {
        match self {
            Self::Block => ("box", "#ffffff"),
            Self::Ipoint => ("circle", "#ffe9a8"),
            Self::Loop => ("triangle", "#cfe3ff"),
            Self::Junction => ("rhombus", "#ffc9c2"),
            Self::Outside => ("ellipse", "#e4e4e4"),
        }
    }
}

impl Stroke {
    /// A pattern and a colour.
    fn looks(self) -> (&'static str, &'static str) {
        match self {
            Self::Plain => ("solid", "#000000"),
            Self::Back => ("solid", "#1c5bb8"),
            Self::Divergence => ("dashed", "#cc2211"),
            Self::Call => ("dotted", "#555555"),
        }
    }
}

/// Text as it stands between double quotes in both formats.
fn escaped(text: &str) -> String {
    let mut out = String::with_capacity(text.len() + 16);
    for c in crate::printable::lines(text).chars() {
        match c {
            '"' | '\\' => out.extend(['\\', c]),
            '\n' => out.push_str("\\n"),
            c => out.push(c),
        }
    }
    out
}
