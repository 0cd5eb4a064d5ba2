//! How fast traces are read, and in how much memory.

use crate::kernels::Kernel;
use crate::measure::{fastest, once, row};
use crate::traces::{self, Form, Plan};
use crate::{Bench, GIGABYTE, TYPICAL, analyse, command, wcet};
use std::fs::File;
use std::io::{self, Write};
use std::path::Path;

impl Bench {
    pub fn reading(&self) -> io::Result<()> {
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
            let (ratio, limit) = (own.seconds / count.seconds, if plan.form == Form::Log { 2.0 } else { 5.0 });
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

    pub fn memory(&self) -> io::Result<()> {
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

    pub fn stored(&self) -> io::Result<()> {
        const ISSUES: usize = 30_000_000;
        let (kernel, mut length) = (Kernel::regular(&mut self.rng(0)), 0);
        kernel.walk(true, &mut self.rng(0), &mut |_| length += 1);
        let cases = [("one file", 4, 1), ("one file, 80 SMs", 80, 1), ("20 files", 4, 20)];
        for (index, (work, sms, runs)) in cases.into_iter().enumerate() {
            let (name, warps) = (format!("stored{index}"), runs * sms * TYPICAL.slots);
            let plan = Plan { sms, waves: ISSUES.div_ceil(warps * length), ..TYPICAL };
            for run in 1..=runs as u64 {
                self.file(&format!("{name}/run{run}.wcet"), |out| {
                    traces::store(&kernel, plan, &mut self.rng(run), out)
                })?;
            }
            let [cost] = fastest([wcet(&["analyse"]).arg(self.folder.join(&name))])?;
            let rate = (warps * plan.waves * length) as f64 / cost.seconds / 1e6;
            let result = format!("{rate:.0} M issues/s ({cost})");
            row(&format!("Stored runs, 30 million issues, {work}"), "150 M issues/s", rate >= 150.0, &result);
            self.discard(&name)?;
        }
        Ok(())
    }
}
