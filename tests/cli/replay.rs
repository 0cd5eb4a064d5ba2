//! With all values known, `execute` issues what the simulator did.

use crate::support::{data, entries};
use itertools::Itertools;
use std::collections::BTreeMap;
use std::ops::ControlFlow;
use std::path::Path;
use wcet::analysis::Structure;
use wcet::cfg::Program;
use wcet::execute::{Contents, Issued, Replayer};
use wcet::trace::{Batch, HostCall, Mark, Memory, Reading, Source};
use wcet::units::Pc;

/// The PCs that each warp issued, by launch and by the warp's number in it.
type Warps = BTreeMap<(u64, u64), Vec<Pc>>;

fn recorded(source: &Source) -> (Vec<HostCall>, Warps) {
    let (mut calls, mut warps, mut seats, mut started) = (Vec::new(), Warps::new(), BTreeMap::new(), BTreeMap::new());
    let read = |batch: &Batch| {
        let mut marks = batch.marks.iter().peekable();
        for index in 0..=batch.issues.len() {
            while let Some(placed) = marks.next_if(|placed| placed.after == index) {
                match &placed.mark {
                    Mark::Host(call) => calls.push(call.clone()),
                    Mark::Block { sm, slots, uid, .. } => {
                        let (launch, next) = (uid.unwrap(), started.entry(uid.unwrap()).or_insert(0..));
                        seats.extend(slots.clone().map(|slot| ((*sm, slot), (launch, next.next().unwrap()))));
                    }
                    _ => {}
                }
            }
            if let Some(issue) = batch.issues.get(index) {
                warps.entry(seats[&(issue.sm, issue.slot.0)]).or_default().push(issue.pc);
            }
        }
        Ok(ControlFlow::Continue(()))
    };
    source.read(Reading::default(), read).unwrap();
    (calls, warps)
}

/// `uploads` are the bytes of all copies to the device, in order.
fn replayed(structure: &Structure, calls: &[HostCall], mut uploads: &[u8]) -> Warps {
    let (mut contents, mut warps, mut launches) = (Contents::default(), Warps::new(), 0);
    for call in calls {
        match call {
            HostCall::Copy { from: Memory::Host, to: Memory::Device(address), bytes, .. } => {
                contents.write(*address, uploads.split_off(..bytes.0 as usize).unwrap());
            }
            HostCall::Launch(record) => {
                launches += 1;
                let kernel = structure.program.functions.position(|own| own.name == record.kernel).unwrap();
                let replayer = Replayer::new(structure, kernel).unwrap();
                let note = |Issued { warp, id, .. }: Issued<'_>| {
                    warps.entry((launches, warp)).or_default().push(structure.program.instructions[id].pc);
                    ControlFlow::Continue(())
                };
                replayer.replay(&replayer.launch(record), &mut contents, 1 << 20, note).unwrap();
            }
            _ => {}
        }
    }
    assert!(uploads.is_empty());
    warps
}

/// The first difference between a kernel's run and its replay.
fn difference(name: &str) -> Option<String> {
    let source = Source::file(&data(&format!("runs/{name}/run1.wcet")));
    let files = source.open_stored().unwrap().unwrap().header.program;
    let structure = Structure::new(Program::parse(&files).unwrap()).unwrap();
    let uploads = zstd::decode_all(&std::fs::read(data(&format!("buffers/{name}.zst"))).unwrap()[..]).unwrap();
    let (calls, simulated) = recorded(&source);
    let own = replayed(&structure, &calls, &uploads);
    assert!(!simulated.is_empty() && simulated.keys().eq(own.keys()), "{name}");
    simulated.iter().zip(own.values()).find_map(|((warp, simulated), own)| {
        let (at, pair) =
            simulated.iter().zip_longest(own).find_position(|pair| pair.both().is_none_or(|(a, b)| a != b))?;
        Some(format!("{name}: issue {at} of warp {warp:?}: the simulator and the replay have {pair:x?}"))
    })
}

#[test]
fn every_warp_of_every_sample_issues_what_it_did_in_the_simulator() {
    let is_source = |path: &&std::path::PathBuf| path.extension().is_some_and(|ending| ending == "cu");
    let name = |path: &Path| path.file_stem().unwrap().to_str().unwrap().to_owned();
    let names = entries(&data("kernels")).iter().filter(is_source).map(|path| name(path)).collect_vec();
    assert!(names.len() > 50);
    assert_eq!(names.iter().filter_map(|name| difference(name)).collect_vec(), [""; 0]);
}
