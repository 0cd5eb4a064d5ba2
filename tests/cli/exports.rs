//! Models and graphs, as other programs read them.

use crate::support::{Scratch, command, data, entries, has_program, read, run, wcet};
use itertools::Itertools;
use std::collections::HashSet;
use std::path::Path;
use std::process::Command;

fn optimum(command: &mut Command, label: &str) -> f64 {
    let output = String::from_utf8(command.output().unwrap().stdout).unwrap();
    let value = output.split_once(label).and_then(|(_, rest)| rest.split_whitespace().next()?.parse().ok());
    value.unwrap_or_else(|| panic!("{command:?}: {output}"))
}

#[test]
fn other_solvers_reach_the_same_optimum() {
    let (lp_solve, cbc) = (has_program("lp_solve"), has_program("cbc"));
    let tuples =
        entries(&data("apps")).into_iter().map(|app| vec![app.join("runs"), "--cfg".into(), app.join("dump.txt")]);
    let stored = entries(&data("runs")).into_iter().filter(|path| path.is_dir()).map(|runs| (vec![runs], "default"));
    for (inputs, method) in tuples.cartesian_product(["default", "classic"]).chain(stored) {
        let (scratch, mut analyse) = (Scratch::new(), command());
        analyse.args(["analyse", "--json", "--method", method]).args(inputs).arg("--lp").arg(scratch.path(""));
        let report = run(&mut analyse, b"").json();
        for kernel in report["kernels"].as_array().unwrap().iter().filter(|kernel| kernel["status"] == "bounded") {
            let (name, bound) = (kernel["name"].as_str().unwrap(), kernel["warp"]["bound"].as_f64().unwrap());
            let [lp, mps] = ["lp", "mps"].map(|ending| scratch.path(&format!("{name}.{ending}")));
            assert!(kernel["exact"] == true && lp.is_file() && mps.is_file(), "{name}");
            for (format, file) in [("-lp", &lp), ("-fmps", &mps)].into_iter().filter(|_| lp_solve) {
                assert_eq!(
                    optimum(Command::new("lp_solve").args(["-S1", format]).arg(file), "objective function:"),
                    bound,
                    "{name} {method}"
                );
            }
            if cbc {
                assert_eq!(
                    optimum(Command::new("cbc").arg(&mps).args(["max", "solve"]), "Objective value:"),
                    bound,
                    "{name} {method}"
                );
            }
        }
    }
}

/// A parser for the grammar of uDraw(Graph) terms. It collects IDs, references and attributes.
#[derive(Default)]
struct Terms<'a> {
    rest: &'a str,
    ids: HashSet<String>,
    references: Vec<String>,
    attributes: Vec<(String, String)>,
}

impl<'a> Terms<'a> {
    fn parse(text: &'a str) -> Self {
        let mut terms = Self { rest: text, ..Self::default() };
        terms.list(Self::node);
        assert_eq!(terms.rest.trim(), "");
        assert!(terms.references.iter().all(|id| terms.ids.contains(id)));
        terms
    }

    fn accept(&mut self, token: &str) -> bool {
        self.rest.trim_start().strip_prefix(token).inspect(|rest| self.rest = rest).is_some()
    }

    fn expect(&mut self, token: &str) -> &mut Self {
        assert!(self.accept(token), "expected {token} at {:.40}", self.rest);
        self
    }

    fn string(&mut self) -> String {
        let (mut text, mut characters) = (String::new(), self.expect("\"").rest.chars());
        loop {
            match characters.next().unwrap() {
                '"' => break,
                '\\' => text.extend(characters.next().map(|escaped| if escaped == 'n' { '\n' } else { escaped })),
                other => text.push(other),
            }
        }
        self.rest = characters.as_str();
        text
    }

    fn list(&mut self, item: fn(&mut Self)) -> &mut Self {
        if !self.expect("[").accept("]") {
            item(self);
            while self.accept(",") {
                item(self);
            }
            self.expect("]");
        }
        self
    }

    fn attribute(&mut self) {
        let attribute = (self.expect("a(").string(), self.expect(",").string());
        self.expect(")").attributes.push(attribute);
    }

    /// The start that nodes and edges share: `l("id", kind("type", [attributes],`.
    fn labelled(&mut self, kind: &str) -> &mut Self {
        let id = self.expect("l(").string();
        assert!(self.ids.insert(id));
        self.expect(",").expect(kind).string();
        self.expect(",").list(Self::attribute).expect(",")
    }

    fn node(&mut self) {
        if self.accept("r(") {
            let id = self.string();
            self.expect(")").references.push(id);
        } else {
            self.labelled("n(").list(Self::edge).expect(")").expect(")");
        }
    }

    fn edge(&mut self) {
        self.labelled("e(").node();
        self.expect(")").expect(")");
    }

    fn count(&self, name: &str, value: &str) -> usize {
        self.attributes.iter().filter(|attribute| attribute.0 == name && attribute.1.contains(value)).count()
    }
}

fn rendered(dot_files: &[impl AsRef<Path>]) -> String {
    let output = Command::new("dot").arg("-Tsvg").args(dot_files.iter().map(AsRef::as_ref)).output().unwrap();
    assert!(output.status.success() && output.stderr.is_empty(), "{}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}

#[test]
fn all_six_graphs_parse_and_render() {
    let dumps = entries(&data("apps")).into_iter().map(|app| app.join("dump.txt"));
    let graphviz = has_program("dot");
    for program in dumps.chain(entries(&data("ptx"))).chain([data("logs/endless-loop/inf.1.sm_70.ptx")]) {
        let scratch = Scratch::new();
        let report =
            wcet!("graph", "--json", "--cfg", program, "--udraw", scratch.path("udraw"), "--dot", scratch.path("dot"))
                .exits(0)
                .json();
        let names = report["functions"].as_array().unwrap().iter().map(|function| function["name"].as_str().unwrap());
        let stems = names
            .cartesian_product(["cfg", "pre", "post", "icfg", "lnt", "ipg"])
            .map(|(name, graph)| format!("{name}.{graph}"))
            .collect_vec();
        for stem in &stems {
            assert!(
                Terms::parse(&read(&scratch.path(&format!("udraw/{stem}.udraw")))).count("INFO", "0x") > 0,
                "{stem}"
            );
        }
        if graphviz {
            assert_eq!(rendered(&entries(&scratch.path("dot"))).matches("</svg>").count(), stems.len());
        }
    }
}

#[test]
fn a_switch_has_divergence_edges_in_proportion_to_its_size() {
    let cases = 200;
    let tests = (0..cases).map(|case| format!("@%p bra CASE{case};\n")).join("");
    let arms = (0..cases).map(|case| format!("CASE{case}: bra.uni END;\n")).join("");
    let scratch = Scratch::new();
    let program =
        scratch.write("switch.ptx", format!(".version 8.1\n.entry k()\n{{\n{tests}bra.uni END;\n{arms}END: ret;\n}}"));
    wcet!("graph", "--cfg", program, "--udraw", scratch.path("")).exits(0);
    assert_eq!(Terms::parse(&read(&scratch.path("k.ipg.udraw"))).count("EDGEPATTERN", "dashed"), 2 * cases);
}

#[test]
fn names_and_text_stay_text() {
    let (name, text) = (format!("../{}\"]; <b>&amp;\\N", "long".repeat(90)), r#"add.s32 "\", &lt é \l;"#);
    let function = |name: &str, pc| {
        format!(
            "Printing basic blocks for function '{name}':\nbb_00 : PC={pc:#x} (a.ptx:1) {text}\nSummary of basic blocks for '{name}':\n"
        )
    };
    let scratch = Scratch::new();
    let dump = scratch.write("dump.txt", function(&name, 0) + &function(&format!("{name}2"), 8));
    wcet!("graph", "--cfg", dump, "--udraw", scratch.path("udraw"), "--dot", scratch.path("dot")).exits(0);
    let files = entries(&scratch.path("udraw"));
    assert_eq!(files.len(), 12);
    assert!(files.iter().all(|file| Terms::parse(&read(file)).count("INFO", text) > 0));
    assert_eq!(files.iter().map(|file| Terms::parse(&read(file)).count("OBJECT", &name)).sum::<usize>(), 2);
    if has_program("dot") {
        assert!(rendered(&entries(&scratch.path("dot"))).contains(r"&quot;]; &lt;b&gt;&amp;amp;\N"));
    }
}

#[test]
fn what_prevents_a_bound_is_named() {
    wcet!("graph", "--cfg", data("ptx/recursion.ptx")).exits(0).says(&["fib(int)", "recursion"]);
    wcet!("graph", "--cfg", data("ptx/function-pointer.ptx")).exits(0).says(&["indirect call at PC 0x90"]);
    wcet!("graph", "--cfg", data("ptx/jump-table.ptx")).exits(0).says(&["3 blocks", "jump table at PC 0x20"]);
}
