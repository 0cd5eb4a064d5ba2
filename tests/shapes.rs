//! Each file in `tests/shapes/` is a kernel, with what the analyses must find in its `//=` lines.

use itertools::Itertools;
use wcet::analysis::{Dataflow, Regrouping, Structure, divergent_branches, prove_trips, regrouping};
use wcet::cfg::{FunctionId, FunctionKind, Program, ProgramFile};

fn findings(ptx: &str) -> Vec<String> {
    let structure = Structure::new(Program::parse(&[ProgramFile::new("shape", ptx)]).unwrap()).unwrap();
    let (program, loops) = (&structure.program, &structure.loops.all);
    let flow = Dataflow::new(program, FunctionId::new(0), program.functions[0].kind == FunctionKind::Kernel);
    let divergent = divergent_branches(&structure, &flow);
    let groups = regrouping(&structure, &divergent);
    let pc = |block| program.block_pc(block);
    let mut lines = Vec::new();
    for (id, own) in loops.iter_enumerated().sorted_by_key(|(_, own)| own.header) {
        let mut line = format!("loop {} exits", pc(own.header));
        line.extend(own.exits.iter().map(|&exit| format!(" {}", pc(exit))));
        line.extend(own.parent.map(|parent| format!(" inside {}", pc(loops[parent].header))));
        line.extend(own.irreducible.then_some(" irreducible"));
        line.extend(prove_trips(&structure, &flow, id).map(|proof| format!(" proven {}", proof.max)));
        line.extend(structure.unrolled(id).map(|own| format!(" unrolled {}", own.factor)));
        line.extend(
            structure
                .unrolled(id)
                .and_then(|own| own.remainder)
                .map(|rest| format!(" with {}", pc(loops[rest].header))),
        );
        line.extend(
            groups.get(&id).map(|&kind| if kind == Regrouping::Waiting { " groups waiting" } else { " groups apart" }),
        );
        lines.push(line);
    }
    for block in program.blocks.indices() {
        lines.extend(structure.switches_from(block).map(|(side, _)| format!("switch {} -> {}", pc(block), pc(side))));
    }
    lines.extend(
        (!divergent.is_empty()).then(|| format!("divergent {}", divergent.into_iter().sorted().map(pc).join(" "))),
    );
    lines
}

#[test]
fn each_shape_gives_what_its_file_expects() {
    let files = std::fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/shapes")).unwrap();
    for path in files.map(|entry| entry.unwrap().path()) {
        let ptx = std::fs::read_to_string(&path).unwrap();
        let expected = ptx.lines().filter_map(|line| line.strip_prefix("//= ")).collect_vec();
        assert_eq!(findings(&ptx), expected, "{}", path.display());
    }
}
