//! Uses the library to bound the recordings in `data/`, and prints the tables of `docs/accuracy.md`:
//! `cargo run --example accuracy`.

use itertools::Itertools;
use serde_json::Value;
use std::collections::BTreeMap;
use std::error::Error;
use std::fs;
use std::path::{Path, PathBuf};
use wcet::pipeline::{Request, analyse};
use wcet::report::KernelReport;
use wcet::trace::{list_sources, read_program_files};
use wcet::units::Cycles;

type Outcome<T> = Result<T, Box<dyn Error>>;

/// Each case in a folder of `data/`, with its expected figures.
fn cases(folder: &str) -> Outcome<Vec<(PathBuf, Value)>> {
    let entries = Path::new(env!("CARGO_MANIFEST_DIR")).join("data").join(folder).read_dir()?;
    let paths: Vec<_> = entries.map_ok(|entry| entry.path()).try_collect()?;
    let case = |path: PathBuf| {
        let expected = serde_json::from_str(&fs::read_to_string(path.join("expected.json"))?)?;
        Ok((path, expected))
    };
    paths.into_iter().filter(|path| path.is_dir()).sorted().map(case).collect()
}

fn kernels(runs: PathBuf, program: Option<PathBuf>, facts: String) -> Outcome<Vec<KernelReport>> {
    let request = Request {
        runs: list_sources(&[runs])?,
        program: read_program_files(program.as_slice())?,
        facts: Some(("facts.toml".into(), facts)),
        ..Request::default()
    };
    Ok(analyse(request)?.report.kernels.into_iter().filter(|kernel| kernel.launches > 0).collect())
}

fn figure(time: Option<Cycles>) -> f64 {
    time.map_or(f64::INFINITY, |time| time.0 as f64)
}

fn greatest(expected: &Value, fields: &[&str]) -> f64 {
    fields.iter().filter_map(|field| expected[field].as_f64()).fold(0.0, f64::max)
}

fn geometric_mean(ratios: impl ExactSizeIterator<Item = f64>) -> f64 {
    let count = ratios.len() as f64;
    (ratios.map(f64::ln).sum::<f64>() / count).exp()
}

fn print_recorded() -> Outcome<()> {
    let by_kind = cases("recorded")?.into_iter().into_group_map_by(|(_, expected)| expected["kind"].to_string());
    for (kind, cases) in by_kind.into_iter().collect::<BTreeMap<_, _>>() {
        println!(
            "| {} | Observed | Witness | Slowest known | Bound | Ratio |\n|---|--:|--:|--:|--:|--:|",
            kind.trim_matches('"')
        );
        let mut ratios = Vec::new();
        for (case, expected) in cases {
            let launch = kernels(case.join("runs"), None, String::new())?.pop().ok_or("no kernel ran")?.launch;
            let (observed, bound) = (figure(launch.observed_max), figure(launch.bound));
            let slowest = greatest(&expected, &["crafted_launch", "slowest_launch", "witness_launch"]).max(observed);
            let witness = expected["witness_launch"].as_u64().map(|time| time.to_string()).unwrap_or_default();
            let name = case.file_name().unwrap_or_default().display();
            println!("| `{name}` | {observed} | {witness} | {slowest} | {bound} | {:.2} |", bound / slowest);
            ratios.push(bound / slowest);
        }
        println!("| Geometric mean | | | | | {:.2} |\n", geometric_mean(ratios.into_iter()));
    }
    Ok(())
}

fn print_tuples() -> Outcome<()> {
    let mut sets = BTreeMap::<String, Vec<[f64; 3]>>::new();
    for (app, expected) in cases("apps")? {
        let given = fs::read_to_string(app.join("facts.toml")).unwrap_or_default();
        let with = |facts| kernels(app.join("runs"), Some(app.join("dump.txt")), facts);
        let default = with(given.clone())?;
        let accesses = default.iter().map(|kernel| format!("\n[[access]]\nfunction = '{}'\n", kernel.name)).join("");
        for (default, vouched) in default.iter().zip(with(given + &accesses)?) {
            let figures = &expected["kernels"][&default.name];
            let slowest = greatest(figures, &["validation_launch_max", "crafted_launch"]);
            let ratios =
                [default.launch.like_runs, vouched.launch.bound, default.launch.bound].map(|own| figure(own) / slowest);
            let set = sets.entry(expected["set"].as_str().unwrap_or("A").into()).or_default();
            set.extend(figures["crafted_launch"].is_null().then_some(ratios));
        }
    }
    println!("| Set | Kernels | Like the runs | With `[[access]]` | Default |\n|---|--:|--:|--:|--:|");
    for (set, all) in sets.into_iter().filter(|(_, all)| !all.is_empty()) {
        let mut means = (0..3).map(|column| format!("{:.2}", geometric_mean(all.iter().map(|own| own[column]))));
        println!("| {set} | {} | {} |", all.len(), means.join(" | "));
    }
    Ok(())
}

fn main() -> Outcome<()> {
    print_recorded()?;
    print_tuples()
}
