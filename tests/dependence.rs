//! Each file in `tests/dependence/` ends in a kernel. A comment marks each instruction that data reaches.

use itertools::Itertools;
use wcet::analysis::Structure;
use wcet::cfg::{InstructionId, Program, ProgramFile};

#[test]
fn data_reaches_the_marked_instructions_and_no_others() {
    let files = std::fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/dependence")).unwrap();
    for path in files.map(|entry| entry.unwrap().path()) {
        let ptx = std::fs::read_to_string(&path).unwrap();
        let structure = Structure::new(Program::parse(&[ProgramFile::new("case", &ptx)]).unwrap()).unwrap();
        let (program, found) = (&structure.program, structure.dependence(structure.program.functions.last_idx()));
        let text = |id: InstructionId| {
            let span = program.instructions[id].span.clone().unwrap();
            &ptx[span.start as usize..span.end as usize]
        };
        let branches = found.branches.iter().map(|&block| (program.blocks[block].instructions.last(), "branch"));
        let all = branches
            .chain(found.guards.iter().map(|&id| (id, "guard")))
            .chain(found.addresses.iter().map(|&id| (id, "address")));
        let marked = ptx.lines().filter_map(|line| line.trim().split_once(" //= "));
        assert_eq!(
            all.sorted().map(|(id, kind)| (text(id), kind)).collect_vec(),
            marked.collect_vec(),
            "{}",
            path.display()
        );
    }
}
