//! Launches far larger than a simulator can run: whole commands, and `execute` alone through the library.

use crate::kernels::Kernel;
use crate::measure::{fastest, row};
use crate::{Bench, data, wcet};
use std::io;
use std::ops::ControlFlow;
use std::path::Path;
use std::time::Instant;
use wcet::analysis::Structure;
use wcet::cfg::{FunctionId, Program, ProgramFile};
use wcet::execute::{Contents, Dimensions, Issued, Launch, Plan, Replayer, execute};
use wcet::trace::{Batch, HostCall, LaunchRecord, Mark, Reading, Source};

const BLOCKS: u32 = 100_000;

fn structure(files: &[ProgramFile]) -> io::Result<Structure> {
    Program::parse(files).and_then(Structure::new).map_err(io::Error::other)
}

fn seconds(structure: &Structure, kernel: FunctionId, launch: impl Fn(&Plan<'_>) -> Launch) -> io::Result<f64> {
    let start = Instant::now();
    let plan = Plan::new(structure, kernel).map_err(io::Error::other)?;
    let outcome = execute(&plan, &launch(&plan));
    let seconds = start.elapsed().as_secs_f64();
    if let Err(stop) = outcome {
        let work = format!("Executing `{}`", structure.program.functions[kernel].plain_name());
        row(&work, "1 s", false, &format!("given up after {seconds:.2} s: {stop}"));
    }
    Ok(seconds)
}

/// The program of a stored run, and each launch with its kernel.
fn recorded(run: &Path) -> io::Result<(Structure, Vec<(FunctionId, LaunchRecord)>)> {
    let (source, mut records) = (Source::file(run), Vec::new());
    let stored = source.open_stored().map_err(io::Error::other)?.ok_or(io::ErrorKind::InvalidData)?;
    let structure = structure(&stored.header.program)?;
    let collect = |batch: &Batch| {
        for placed in &batch.marks {
            if let Mark::Host(HostCall::Launch(record)) = &placed.mark {
                records.push(record.clone());
            }
        }
        Ok(ControlFlow::Continue(()))
    };
    source.read(Reading::default(), collect).map_err(io::Error::other)?;
    let kernel = |record: &LaunchRecord| structure.program.functions.position(|own| own.name == record.kernel);
    let launches = records.into_iter().map(|record| Some((kernel(&record)?, record))).collect::<Option<_>>();
    Ok((structure, launches.ok_or(io::ErrorKind::InvalidData)?))
}

/// The time for each launch of a stored run, with its grid made [`BLOCKS`] wide.
fn widened(run: &Path) -> io::Result<Vec<f64>> {
    let (structure, launches) = recorded(run)?;
    let time = |(kernel, mut record): (FunctionId, LaunchRecord)| {
        record.grid[0] = BLOCKS;
        seconds(&structure, kernel, |plan| Launch::new(plan, &record))
    };
    launches.into_iter().map(time).collect()
}

/// The seconds and the issues of a replay of a stored run's launches, on buffers of zeros.
pub fn replayed(run: &Path) -> io::Result<(f64, u64)> {
    let (structure, launches) = recorded(run)?;
    let (mut contents, mut issues, start) = (Contents::default(), 0, Instant::now());
    for (kernel, record) in launches {
        let replayer = Replayer::new(&structure, kernel).map_err(io::Error::other)?;
        let count = |_: Issued<'_>| {
            issues += 1;
            ControlFlow::Continue(())
        };
        replayer.replay(&replayer.launch(&record), &mut contents, u64::MAX, count).map_err(io::Error::other)?;
    }
    Ok((start.elapsed().as_secs_f64(), issues))
}

impl Bench {
    pub fn launches(&self) -> io::Result<()> {
        let deployed = [
            ("blur", "blur<<<10x10,16x16>>>(_,_,160,160)", 1.0),
            ("blur", "blur<<<120x68,16x16>>>(_,_,1920,1080)", 1.0),
            ("treesum", "treesum<<<390625,256,1024>>>(_,_,100000000)", 1.0),
            ("dense", "dense<<<32,128>>>(_,_,_,25088,4096)", 1.0),
            ("product", "product<<<256x256,16x16>>>(_,_,_,4096)", 10.0),
        ];
        for (case, launch, limit) in deployed {
            let [cost] = fastest([wcet(&["analyse", "--launch", launch]).arg(data(&format!("deployed/{case}/runs")))])?;
            let is_met = cost.seconds <= limit && cost.megabytes <= 256.0;
            row(&format!("`--launch '{launch}'`"), &format!("{limit} s, 256 MB"), is_met, &cost.to_string());
        }

        let mut times = Vec::new();
        for entry in data("runs").read_dir()? {
            let run = entry?.path().join("run1.wcet");
            times.extend(if run.is_file() { widened(&run)? } else { Vec::new() });
        }
        times.sort_by(f64::total_cmp);
        let (median, worst) = (1e3 * times[times.len() / 2], 1e3 * times[times.len() - 1]);
        let result = format!("median {median:.1} ms, slowest {worst:.0} ms");
        row("Executing each sample's launch with 100,000 thread blocks", "1 s", worst <= 1e3, &result);

        let large = structure(&[ProgramFile::new("large.ptx", Kernel::nested(10_000, false, &mut self.rng(0)).ptx())])?;
        let dimensions = Some(Dimensions { grid: [BLOCKS, 1, 1], block: [256, 1, 1] });
        let time = seconds(&large, FunctionId::new(0), |_| Launch { dimensions, ..Launch::default() })?;
        row("The same for a kernel of 10,000 blocks", "1 s", time <= 1.0, &format!("{time:.2} s"));
        Ok(())
    }
}
