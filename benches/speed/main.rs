//! `cargo bench`: makes seeded inputs, runs each speed target through the command line, and prints
//! the table of `docs/performance.md`. Arguments select groups of rows by name.
//!
//! `WCET_BENCH_SEED` picks other inputs, and `WCET_BENCH_KEEP` names a folder that keeps them.

mod kernels;
mod launches;
mod measure;
mod search;
mod traces;

use kernels::Kernel;
use measure::{fastest, once, row};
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
    let groups: [(&str, Group); 7] = [
        ("reading", Bench::reading),
        ("memory", Bench::memory),
        ("kernels", Bench::kernels),
        ("launches", Bench::launches),
        ("samples", Bench::samples),
        ("runner", Bench::runner),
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

    fn reading(&self) -> io::Result<()> {
        let (usual, short) = (Kernel::nested(30, false, &mut self.rng(0)), Kernel::long_loop(8));
        let cases = [
            ("Tuples, 1 GB, one file", &usual, TYPICAL, 1),
            ("Tuples, 1 GB, 1,000 files", &usual, Plan { slots: 4, waves: 1, ..TYPICAL }, 1000),
            (
                "Tuples, 1 GB, 80 SMs, one long launch",
                &usual,
                Plan { sms: 80, slots: 64, waves: usize::MAX, ..TYPICAL },
                1,
            ),
            (
                "Tuples, 1 GB, many short launches, CRLF",
                &short,
                Plan { form: Form::TuplesWithCrlf, slots: 2, waves: 1, ..TYPICAL },
                1,
            ),
            ("Scheduler log, 1 GB, one file", &short, Plan { form: Form::Log, ..TYPICAL }, 1),
        ];
        for (index, (work, kernel, plan, runs)) in cases.into_iter().enumerate() {
            let name = format!("reading{index}");
            let (ptx, files, folder) =
                (self.ptx(&name, kernel)?, self.runs(&name, kernel, plan, runs)?, self.folder.join(&name));
            let [own, count] = fastest([&mut analyse(&ptx, &folder), command("wc", &["-l"]).args(&files)])?;
            let (ratio, limit) = (own.seconds / count.seconds, if plan.form == Form::Log { 2.0 } else { 4.0 });
            let result =
                format!("{ratio:.1} x ({:.2} s against {:.2} s), {:.0} MB", own.seconds, count.seconds, own.megabytes);
            row(work, &format!("{limit} x `wc -l`, 256 MB"), ratio <= limit && own.megabytes <= 256.0, &result);
            for packer in ["gzip", "zstd"].into_iter().filter(|_| index == 0 || plan.form == Form::Log) {
                let packed = self.file(&format!("{name}/packed/{packer}"), |out| {
                    let mut child =
                        command(packer, &["-3", "-c"]).arg(&files[0]).stdout(std::process::Stdio::piped()).spawn()?;
                    child.stdout.take().map(|mut stdout| io::copy(&mut stdout, out)).transpose()?;
                    child.wait().map(drop)
                })?;
                let [own, unpack] = fastest([&mut analyse(&ptx, &packed), command(packer, &["-dc"]).arg(&packed)])?;
                let (ratio, times) =
                    (own.seconds / unpack.seconds, format!("{:.2} s against {:.2} s", own.seconds, unpack.seconds));
                row(
                    &format!("The same, {packer}"),
                    &format!("1.2 x `{packer} -dc`"),
                    ratio <= 1.2,
                    &format!("{ratio:.2} x ({times})"),
                );
            }
            self.discard(&name)?;
        }
        Ok(())
    }

    fn memory(&self) -> io::Result<()> {
        let kernel = Kernel::nested(30, false, &mut self.rng(0));
        let (ptx, part) =
            (self.ptx("memory", &kernel)?, self.runs("memory", &kernel, Plan { bytes: GIGABYTE / 10, ..TYPICAL }, 1)?);
        let piped = |copies| {
            once(&mut analyse(&ptx, Path::new("-")), |out| {
                (0..copies).try_for_each(|_| io::copy(&mut File::open(&part[0])?, out).map(drop))
            })
        };
        let (small, large) = (piped(10)?.megabytes, piped(100)?.megabytes);
        row(
            "Memory, 1 GB and 10 GB piped",
            "256 MB, flat",
            large <= 256.0 && large <= small * 1.2 + 1.0,
            &format!("{small:.0} MB and {large:.0} MB"),
        );
        let kernel = Kernel::long_loop(10_000_000);
        let one_warp = |out: &mut dyn Write| {
            let (mut gaps, mut cycle, mut written) = (self.rng(1), 0, Ok(()));
            kernel.walk(true, &mut self.rng(2), &mut |instruction| {
                cycle += traces::gap(instruction % 2 == 0, &mut gaps);
                written = std::mem::replace(&mut written, Ok(()))
                    .and_then(|()| writeln!(out, "{:#06x}, 0, 0, {cycle}", 8 * instruction));
            });
            written
        };
        let cost = once(&mut analyse(&self.ptx("long", &kernel)?, Path::new("-")), one_warp)?;
        row(
            "Memory, one warp with 10 million iterations",
            "256 MB",
            cost.megabytes <= 256.0,
            &format!("{:.0} MB", cost.megabytes),
        );
        self.discard("memory")
    }

    fn kernels(&self) -> io::Result<()> {
        let prepare = |name: &str, kernel: Kernel, slots| {
            self.runs(name, &kernel, Plan { sms: 1, slots, waves: 1, bytes: 0, ..TYPICAL }, 2)?;
            let (ptx, folder) = (self.ptx(name, &kernel)?, self.folder.join(name));
            io::Result::Ok(move || analyse(&ptx, &folder))
        };
        let large = prepare("large", Kernel::nested(10_000, false, &mut self.rng(0)), 2)?;
        let [alone] = fastest([&mut large()])?;
        row("10,000 blocks: graphs, ILP and proof", "2 s", alone.seconds <= 2.0, &alone.to_string());
        let [looped] = fastest([&mut prepare("looped", Kernel::nested(10_000, true, &mut self.rng(0)), 2)?()])?;
        row("The same, all inside one loop", "2 s", looped.seconds <= 2.0, &looped.to_string());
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
                fastest([&mut prepare("switch", Kernel::switch(1000), 32)?()])?[0],
                prepare("wide", Kernel::switch(4000), 32)?,
            ),
            (
                "Loops nested 30 and 60 deep",
                2.0,
                fastest([&mut prepare("deep", Kernel::deep(30), 2)?()])?[0],
                prepare("deeper", Kernel::deep(60), 2)?,
            ),
        ];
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
            "Each application in `data/`, 20 runs",
            "20 ms",
            worst <= 20.0,
            &format!("median {median:.0} ms, slowest {worst:.0} ms"),
        );
        Ok(())
    }

    /// `WCET_BENCH_SEARCH` lists applications as `PATH` lists folders.
    fn search(&self) -> io::Result<()> {
        let applications = std::env::var_os("WCET_BENCH_SEARCH").into_iter();
        let applications: Vec<_> =
            applications.flat_map(|list| std::env::split_paths(&list).collect::<Vec<_>>()).collect();
        let absolute = applications.iter().map(std::path::absolute).collect::<io::Result<Vec<_>>>()?;
        let compare = |own: &PathBuf| {
            search::compare(own, &self.folder, self.seed).map_err(|error| io::Error::other(error.to_string()))
        };
        absolute.iter().try_for_each(compare)
    }

    /// Needs a simulator: `WCET_BENCH_APP` is an application's path, with a gpgpusim.config beside it.
    fn runner(&self) -> io::Result<()> {
        let Some(app) = std::env::var_os("WCET_BENCH_APP").map(PathBuf::from) else {
            eprintln!("skipped the runner's rows: WCET_BENCH_APP is not set");
            return Ok(());
        };
        let home = app.parent().unwrap_or(Path::new("."));
        let tracing = "\n-trace_enabled 1\n-trace_components WARP_SCHEDULER,LIVENESS\n-trace_sampling_core -1\n";
        let config = fs::read_to_string(home.join("gpgpusim.config"))? + tracing;
        (1..=20).try_for_each(|seed| {
            self.file(&format!("alone/{seed}/gpgpusim.config"), |out| out.write_all(config.as_bytes())).map(drop)
        })?;
        let mut alone =
            command("sh", &["-c", r#"seq 20 | xargs -P 2 -I N sh -c 'cd N && WCET_SEED=N exec "$0"' "$0""#]);
        let mut own = command(
            "sh",
            &[
                "-c",
                r#"rm -rf "$1" && exec "$0" analyse --runs 20 --jobs 2 --out "$1" -- "$2""#,
                env!("CARGO_BIN_EXE_wcet"),
            ],
        );
        let out = self.folder.join("stored");
        let [own, plain] = fastest([
            own.args([&out, &app]).current_dir(home),
            alone.arg(&app).current_dir(self.folder.join("alone")),
        ])?;
        let (ratio, times) =
            (own.seconds / plain.seconds, format!("{:.1} s against {:.1} s", own.seconds, plain.seconds));
        row(
            "`--runs 20`, two at a time",
            "1.1 x the traced simulator",
            ratio <= 1.1,
            &format!("{ratio:.2} x ({times})"),
        );
        let log =
            Command::new(&app).env("WCET_SEED", "1").current_dir(self.folder.join("alone/1")).output()?.stdout.len();
        let share = 100.0 * out.join("run1.wcet").metadata()?.len() as f64 / log as f64;
        row("A stored run", "1% of its log", share <= 1.0, &format!("{share:.2}%"));
        Ok(())
    }
}
