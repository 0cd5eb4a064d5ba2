//! Uses the library to bound each application in a folder, and prints the table of
//! `docs/method.md`: `cargo run --example accuracy [FOLDER]`.

use std::error::Error;
use std::fs;
use std::path::{Path, PathBuf};
use wcet::bound::Method;
use wcet::pipeline::{Request, analyse};
use wcet::report::Report;
use wcet::trace::{list_sources, read_program_files};

fn report(app: &Path, method: Method) -> Result<Report, Box<dyn Error>> {
    let request = Request {
        runs: list_sources(&[app.join("runs")])?,
        program: read_program_files(&[app.join("dump.txt")])?,
        facts: fs::read_to_string(app.join("facts.toml")).ok().map(|text| ("facts.toml".into(), text)),
        method,
        ..Request::default()
    };
    Ok(analyse(request)?.report)
}

fn main() -> Result<(), Box<dyn Error>> {
    let folder =
        std::env::args_os().nth(1).map_or(Path::new(env!("CARGO_MANIFEST_DIR")).join("data/apps"), PathBuf::from);
    let mut apps: Vec<_> = folder.read_dir()?.map(|entry| Ok(entry?.path())).collect::<std::io::Result<_>>()?;
    apps.sort();
    let mut sets = std::collections::BTreeMap::<String, Vec<(String, Option<f64>)>>::new();
    for app in apps {
        let expected: serde_json::Value = serde_json::from_str(&fs::read_to_string(app.join("expected.json"))?)?;
        let (classic, default) = (report(&app, Method::Classic)?, report(&app, Method::Default)?);
        for (classic, default) in classic.kernels.iter().zip(&default.kernels) {
            let figure = |name: &str| expected["kernels"][&default.name][name].as_u64();
            let (validation, crafted) = (figure("validation_launch_max"), figure("crafted_launch"));
            let [observed, classic, bound] = [default.launch.observed_max, classic.launch.bound, default.launch.bound]
                .map(|time| time.map(|time| time.0));
            let ratio = bound.zip(validation.max(crafted)).map(|(bound, slowest)| bound as f64 / slowest as f64);
            let cells = [observed, classic, bound, validation, crafted]
                .map(|cell| cell.map_or(String::new(), |cell| cell.to_string()));
            let row = format!(
                "| `{}` | {} | {} |",
                default.demangled,
                cells.join(" | "),
                ratio.map_or("unbounded".into(), |ratio| format!("{ratio:.2}"))
            );
            sets.entry(expected["set"].as_str().unwrap_or("A").into())
                .or_default()
                .push((row, ratio.filter(|_| crafted.is_none())));
        }
    }
    println!("| Kernel | Observed | Classic | Default | Validation | Crafted | Ratio |\n|---|--:|--:|--:|--:|--:|--:|");
    for (set, rows) in sets {
        let logs: Vec<f64> = rows.iter().filter_map(|(_, ratio)| ratio.map(f64::ln)).collect();
        let mean = (logs.iter().sum::<f64>() / logs.len() as f64).exp();
        let mean = if logs.is_empty() { String::new() } else { format!("**{mean:.2}**") };
        println!("| **Set {set}** | | | | | | {mean} |");
        rows.iter().for_each(|(row, _)| println!("{row}"));
    }
    Ok(())
}
