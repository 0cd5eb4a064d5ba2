//! `cargo bench`: makes seeded inputs, runs each speed target through the command line, and prints
//! the figures of `docs/performance.md`. Arguments select groups of rows by name.
//!
//! `WCET_BENCH_SEED` picks other inputs, and `WCET_BENCH_KEEP` names a folder that keeps them.

mod kernels;
mod launches;
mod measure;
mod reading;
mod search;
mod simulator;
mod traces;

use kernels::Kernel;
use measure::{fastest, row};
use rand::SeedableRng;
use rand_chacha::ChaCha8Rng;
use std::fs::{self, File};
use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};
use std::process::Command;
use traces::{Form, Plan};

const GIGABYTE: u64 = 1_000_000_000;
const TYPICAL: Plan = Plan { form: Form::Tuples, sms: 4, slots: 32, waves: 4, bytes: GIGABYTE };

struct Bench {
    folder: PathBuf,
    keep: bool,
    seed: u64,
}

type Group = fn(&Bench) -> io::Result<()>;

fn main() -> io::Result<()> {
    let (scratch, kept) = (tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR"))?, std::env::var_os("WCET_BENCH_KEEP"));
    let seed = std::env::var("WCET_BENCH_SEED").ok().and_then(|seed| seed.parse().ok()).unwrap_or(1);
    let bench = Bench { keep: kept.is_some(), folder: kept.map_or(scratch.path().into(), PathBuf::from), seed };
    let wanted: Vec<_> = std::env::args().skip(1).filter(|argument| !argument.starts_with('-')).collect();
    let groups: [(&str, Group); 8] = [
        ("reading", Bench::reading),
        ("memory", Bench::memory),
        ("stored", Bench::stored),
        ("kernels", Bench::kernels),
        ("launches", Bench::launches),
        ("samples", Bench::samples),
        ("simulator", Bench::simulator),
        ("search", Bench::search),
    ];
    println!("| Work | Target | Result | |\n|---|---|---|---|");
    groups
        .iter()
        .filter(|(name, _)| wanted.is_empty() || wanted.iter().any(|wanted| wanted == name))
        .try_for_each(|(_, group)| group(&bench))
}

fn command(program: &str, arguments: &[&str]) -> Command {
    let mut command = Command::new(program);
    command.args(arguments);
    command
}

fn wcet(arguments: &[&str]) -> Command {
    command(env!("CARGO_BIN_EXE_wcet"), arguments)
}

fn analyse(ptx: &Path, trace: &Path) -> Command {
    let mut command = wcet(&["analyse", "--cfg"]);
    command.args([ptx, trace]);
    command
}

fn data(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("data").join(path)
}

impl Bench {
    fn rng(&self, stream: u64) -> ChaCha8Rng {
        ChaCha8Rng::seed_from_u64(self.seed << 32 | stream)
    }

    fn file(&self, name: &str, write: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> io::Result<PathBuf> {
        let path = self.folder.join(name);
        if !path.exists() {
            fs::create_dir_all(path.parent().unwrap_or(&self.folder))?;
            let mut out = BufWriter::with_capacity(1 << 20, File::create(&path)?);
            write(&mut out).and_then(|()| out.into_inner()?.sync_all())?;
        }
        Ok(path)
    }

    fn ptx(&self, name: &str, kernel: &Kernel) -> io::Result<PathBuf> {
        self.file(&format!("{name}.ptx"), |out| out.write_all(kernel.ptx().as_bytes()))
    }

    /// A folder of `runs` traces.
    fn runs(&self, name: &str, kernel: &Kernel, plan: Plan, runs: u64) -> io::Result<Vec<PathBuf>> {
        let plan = Plan { bytes: plan.bytes / runs, ..plan };
        (0..runs)
            .map(|run| {
                self.file(&format!("{name}/run{run}.gpgpusim"), |out| {
                    traces::write(kernel, plan, &mut self.rng(1 + run), out)
                })
            })
            .collect()
    }

    fn discard(&self, name: &str) -> io::Result<()> {
        if self.keep { Ok(()) } else { fs::remove_dir_all(self.folder.join(name)) }
    }

    fn kernels(&self) -> io::Result<()> {
        let prepare = |name: &str, kernel: Kernel, slots| {
            self.runs(name, &kernel, Plan { sms: 1, slots, waves: 1, bytes: 0, ..TYPICAL }, 2)?;
            let (ptx, folder) = (self.ptx(name, &kernel)?, self.folder.join(name));
            io::Result::Ok(move || analyse(&ptx, &folder))
        };
        let large = prepare("large", Kernel::nested(10_000, false, &mut self.rng(0)), 2)?;
        let [alone] = fastest([&mut large()])?;
        row("10,000 blocks: graphs, ILP and proof", "1 s", alone.seconds <= 1.0, &alone.to_string());
        let [looped] = fastest([&mut prepare("looped", Kernel::nested(10_000, true, &mut self.rng(0)), 2)?()])?;
        row("The same, all inside one loop", "1 s", looped.seconds <= 1.0, &looped.to_string());
        for (option, target) in
            [("--json", None), ("--html", Some("out.html")), ("--udraw", Some("graphs")), ("--lp", Some("models"))]
        {
            let [without, with] =
                fastest([&mut large(), large().arg(option).args(target.map(|name| self.folder.join(name)))])?;
            let more = (with.seconds - without.seconds).max(0.0);
            row(&format!("10,000 blocks: `{option}`"), "1 s more", more <= 1.0, &format!("{more:.2} s more"));
        }
        for (solver, ending, before, after) in
            [("lp_solve", "lp", &["-S1"][..], &[][..]), ("cbc", "mps", &[], &["max", "solve"])]
        {
            let (mut limited, start) = (command("timeout", &["60", solver]), std::time::Instant::now());
            let status = limited
                .args(before)
                .arg(self.folder.join(format!("models/bench.{ending}")))
                .args(after)
                .output()?
                .status;
            let seconds = start.elapsed().as_secs_f64();
            let result = match status.code() {
                Some(0) => format!("{:.2} s against {seconds:.2} s", alone.seconds),
                Some(124) => format!("{:.2} s against more than 60 s", alone.seconds),
                _ => format!("{:.2} s; {solver} ended with {status} after {seconds:.2} s", alone.seconds),
            };
            row(
                &format!("10,000 blocks, against {solver} on the model alone"),
                "faster",
                alone.seconds < seconds,
                &result,
            );
        }
        let pairs = [
            (
                "10,000 and 100,000 blocks",
                10.0,
                alone,
                prepare("huge", Kernel::nested(100_000, false, &mut self.rng(0)), 2)?,
            ),
            (
                "Switches of 1,000 and 4,000 ways",
                4.0,
                fastest([&mut prepare("switch", Kernel::switch(1000, 1), 32)?()])?[0],
                prepare("wide", Kernel::switch(4000, 1), 32)?,
            ),
            (
                "Loops nested 30 and 60 deep",
                2.0,
                fastest([&mut prepare("deep", Kernel::deep(30), 2)?()])?[0],
                prepare("deeper", Kernel::deep(60), 2)?,
            ),
        ];
        let [wide] = fastest([&mut pairs[1].3()])?;
        row("A switch of 4,000 ways", "1 s", wide.seconds <= 1.0, &wide.to_string());
        let [repeated] = fastest([&mut prepare("repeated", Kernel::switch(4000, 20), 4)?()])?;
        row("The same inside a loop", "1 s", repeated.seconds <= 1.0, &repeated.to_string());
        for (work, factor, small, larger) in pairs {
            let [large] = fastest([&mut larger()])?;
            let linear =
                large.seconds <= 2.0 * factor * small.seconds && large.megabytes <= 2.0 * factor * small.megabytes;
            row(work, "within twice linear", linear, &format!("{small} and {large}"));
        }
        Ok(())
    }

    fn samples(&self) -> io::Result<()> {
        let mut times = Vec::new();
        for parent in ["runs", "recorded", "deployed", "frames"] {
            for sample in data(parent).read_dir()? {
                let sample = sample?.path();
                let Some(runs) = [sample.join("runs"), sample].into_iter().find(|path| path.is_dir()) else { continue };
                times.push(1e3 * fastest([wcet(&["analyse"]).arg(runs)])?[0].seconds);
            }
        }
        for app in data("apps").read_dir()? {
            let app = app?.path();
            let mut command = analyse(&app.join("dump.txt"), &app.join("runs"));
            command.args(
                Some(app.join("facts.toml"))
                    .filter(|facts| facts.exists())
                    .into_iter()
                    .flat_map(|facts| ["--facts".into(), facts]),
            );
            times.push(1e3 * fastest([&mut command])?[0].seconds);
        }
        times.sort_by(f64::total_cmp);
        let (median, worst) = (times[times.len() / 2], times[times.len() - 1]);
        row(
            "Each sample in `data/`, with all its runs",
            "50 ms",
            worst <= 50.0,
            &format!("median {median:.0} ms, slowest {worst:.0} ms"),
        );
        Ok(())
    }

    /// `WCET_BENCH_SEARCH` lists applications as `PATH` lists folders.
    fn search(&self) -> io::Result<()> {
        let compare = |own: &PathBuf| {
            search::compare(own, &self.folder, self.seed).map_err(|error| io::Error::other(error.to_string()))
        };
        simulator::applications("WCET_BENCH_SEARCH")?.iter().try_for_each(compare)
    }
}
