//! Random kernels that compute their branches, trip counts and addresses, in a form that shrinks.

use proptest::prelude::*;
use std::fmt::Write;

const REGISTERS: usize = 5;
/// The words of the global buffer that a kernel reads and writes.
pub const WORDS: usize = 256;

#[derive(Clone, Copy, Debug)]
pub enum Source {
    Register(usize),
    Constant(i32),
    /// The counter of the innermost loop.
    Counter,
    Special(&'static str),
    Argument(usize),
}

#[derive(Clone, Copy, Debug)]
pub struct Test(&'static str, Source, Source);

#[derive(Clone, Debug)]
pub enum Statement {
    Compute(&'static str, usize, Source, Source),
    /// Through a register of 16 or 64 bits, and back.
    Convert(&'static str, usize, Source),
    Select(usize, Test, Source, Source),
    Load(&'static str, usize, Source),
    Store(&'static str, Source, Source),
    Vote(usize, Source, u32),
    Call(usize, Source, Source),
    Guarded(Test, Box<Statement>),
    If(Test, Vec<Statement>, Vec<Statement>),
    /// Counts from the first source to the second, each under the mask, by a step.
    Loop {
        ends: [Source; 2],
        mask: u32,
        step: i32,
        is_tested_first: bool,
        body: Vec<Statement>,
    },
    Break(Test),
    Continue(Test),
    Return(Test),
}

#[derive(Clone, Debug)]
pub struct Kernel {
    body: Vec<Statement>,
    callee: Vec<Statement>,
}

fn one_of<T: Clone + std::fmt::Debug + 'static>(all: &'static [T]) -> impl Strategy<Value = T> + Clone {
    proptest::sample::select(all)
}

fn source() -> impl Strategy<Value = Source> + Clone {
    prop_oneof![
        6 => (0..REGISTERS).prop_map(Source::Register),
        3 => (-3..40).prop_map(Source::Constant),
        1 => one_of(&[255, 256, 65_535, 1 << 30, i32::MAX, i32::MAX - 2, i32::MIN, i32::MIN + 5]).prop_map(Source::Constant),
        3 => Just(Source::Counter),
        3 => one_of(&["%tid.x", "%tid.y", "%ctaid.x", "%ctaid.y", "%ntid.x", "%nctaid.x", "%laneid"]).prop_map(Source::Special),
        2 => (0..2_usize).prop_map(Source::Argument),
    ]
}

fn test() -> impl Strategy<Value = Test> + Clone {
    let relations = &["lt.s32", "le.s32", "gt.s32", "ge.s32", "eq.s32", "ne.s32", "lt.u32", "ge.u32", "gt.u32"];
    (one_of(relations), source(), source()).prop_map(|(relation, a, b)| Test(relation, a, b))
}

fn statement() -> impl Strategy<Value = Statement> {
    let operations = &[
        "add.s32",
        "add.s32",
        "add.s32",
        "sub.s32",
        "mul.lo.s32",
        "mul.hi.u32",
        "and.b32",
        "or.b32",
        "xor.b32",
        "shl.b32",
        "shr.u32",
        "shr.s32",
        "min.s32",
        "max.s32",
        "min.u32",
        "max.u32",
        "div.s32",
        "div.u32",
        "rem.s32",
        "rem.u32",
        "add.sat.s32",
    ];
    let (register, space) = (0..REGISTERS, one_of(&["global", "global", "shared", "local"]));
    let plain = prop_oneof![
        6 => (one_of(operations), register.clone(), source(), source()).prop_map(|(name, to, a, b)| Statement::Compute(name, to, a, b)),
        1 => (one_of(&["s16", "u16", "s64", "u64"]), register.clone(), source()).prop_map(|(kind, to, a)| Statement::Convert(kind, to, a)),
        3 => (space.clone(), register.clone(), source()).prop_map(|(space, to, at)| Statement::Load(space, to, at)),
        2 => (space, source(), source()).prop_map(|(space, at, value)| Statement::Store(space, at, value)),
    ];
    let simple = prop_oneof![
        16 => plain.clone(),
        2 => (test(), plain).prop_map(|(test, own)| Statement::Guarded(test, own.into())),
        1 => (register.clone(), test(), source(), source()).prop_map(|(to, test, a, b)| Statement::Select(to, test, a, b)),
        1 => (register.clone(), source(), 1..32_u32).prop_map(|(to, a, limit)| Statement::Vote(to, a, limit)),
        1 => (register, source(), source()).prop_map(|(to, a, b)| Statement::Call(to, a, b)),
        2 => test().prop_map(Statement::Break),
        1 => test().prop_map(Statement::Continue),
        1 => test().prop_map(Statement::Return),
    ];
    simple.prop_recursive(3, 24, 4, |inner| {
        let body = proptest::collection::vec(inner, 0..4);
        let counting = ([source(), source()], one_of(&[3, 7, 15, 127]), one_of(&[1, 1, 2, 5, -1, -3]), any::<bool>());
        prop_oneof![
            (test(), body.clone(), body.clone()).prop_map(|(test, a, b)| Statement::If(test, a, b)),
            (counting, body).prop_map(|((ends, mask, step, is_tested_first), body)| Statement::Loop {
                ends,
                mask,
                step,
                is_tested_first,
                body
            }),
        ]
    })
}

pub fn kernel() -> impl Strategy<Value = Kernel> {
    let statements = |most| proptest::collection::vec(statement(), 0..most);
    (statements(8), statements(3)).prop_map(|(body, callee)| Kernel { body, callee })
}

impl Kernel {
    /// The kernel is the second function. It takes two numbers and a pointer.
    pub fn ptx(&self) -> String {
        let function = |head: &str, start: &str, body: &[Statement], in_callee| {
            let mut writer = Writer { text: String::new(), labels: 0, loops: Vec::new(), in_callee };
            body.iter().for_each(|own| writer.statement(own));
            let clear = (0..8).map(|word| format!("st.local.u32 [own+{}], 0;\n", 4 * word)).collect::<String>();
            format!(
                "{head}\n{{\n.reg .b32 %r<9>, %a<2>, %t<4>, %i<99>, %n<99>;\n.reg .b64 %base, %w<2>;\n.reg .b16 %h;\n.reg .pred %p, %g;\n\
                 .local .align 4 .b8 own[32];\n{start}mov.u32 %r0, %a0;\nmov.u32 %r1, %a1;\nmov.u32 %r2, %tid.x;\nmov.u32 %r3, %ctaid.x;\n\
                 mov.u32 %r4, 1;\n{clear}{}END:\n{}ret;\n}}\n",
                writer.text,
                if in_callee { "st.param.u32 [result], %r0;\n" } else { "" }
            )
        };
        let start = |name: &str| {
            format!(
                "ld.param.u32 %a0, [{name}_param_0];\nld.param.u32 %a1, [{name}_param_1];\nld.param.u64 %base, [{name}_param_2];\n"
            )
        };
        let parameters = |name: &str| {
            format!("{name}(.param .u32 {name}_param_0, .param .u32 {name}_param_1, .param .u64 {name}_param_2)")
        };
        format!(
            ".version 8.1\n.target sm_70\n.address_size 64\n.shared .align 4 .b8 common[1024];\n{}{}",
            function(&format!(".func (.param .u32 result) {}", parameters("f")), &start("f"), &self.callee, true),
            function(&format!(".entry {}", parameters("k")), &start("k"), &self.body, false)
        )
    }
}

struct Writer {
    text: String,
    labels: usize,
    loops: Vec<usize>,
    in_callee: bool,
}

impl Writer {
    fn line(&mut self, text: impl AsRef<str>) {
        writeln!(self.text, "{}", text.as_ref()).unwrap();
    }

    /// Puts a source in the temporary register `%t{at}`.
    fn fetch(&mut self, at: usize, source: Source) {
        let operand = match source {
            Source::Register(index) => format!("%r{index}"),
            Source::Constant(number) => number.to_string(),
            Source::Counter => self.loops.last().map_or("%r2".into(), |label| format!("%i{label}")),
            Source::Special(name) => name.into(),
            Source::Argument(index) => format!("%a{index}"),
        };
        self.line(format!("mov.u32 %t{at}, {operand};"));
    }

    fn test(&mut self, predicate: &str, Test(relation, a, b): Test) {
        self.fetch(2, a);
        self.fetch(3, b);
        self.line(format!("setp.{relation} {predicate}, %t2, %t3;"));
    }

    /// Puts the address of a word in `%w0`.
    fn address(&mut self, space: &str, index: Source) {
        let (base, words) = match space {
            "global" => ("%base", WORDS),
            "shared" => ("common", 256),
            _ => ("own", 8),
        };
        self.fetch(0, index);
        self.line(format!(
            "and.b32 %t0, %t0, {};\nmul.wide.u32 %w0, %t0, 4;\nmov.u64 %w1, {base};\nadd.s64 %w0, %w0, %w1;",
            words - 1
        ));
    }

    fn plain(&mut self, guard: &str, statement: &Statement) {
        match *statement {
            Statement::Compute(name, to, a, b) => {
                self.fetch(0, a);
                self.fetch(1, b);
                if name.starts_with("div") || name.starts_with("rem") {
                    self.line("and.b32 %t1, %t1, 62;\nadd.s32 %t1, %t1, 1;");
                }
                self.line(format!("{guard}{name} %r{to}, %t0, %t1;"));
            }
            Statement::Convert(kind, to, a) => {
                self.fetch(0, a);
                let (sign, wide) = (&kind[..1], kind.ends_with("64"));
                let (register, change) = if wide {
                    ("%w0", "mul.lo.s64 %w0, %w0, 3;\nshr.s64 %w0, %w0, 1;")
                } else {
                    ("%h", "add.s16 %h, %h, 9;")
                };
                self.line(format!(
                    "cvt.{kind}.{sign}32 {register}, %t0;\n{change}\n{guard}cvt.{sign}32.{kind} %r{to}, {register};"
                ));
            }
            Statement::Load(space, to, at) => {
                self.address(space, at);
                self.line(format!("{guard}ld.{space}.u32 %r{to}, [%w0];"));
            }
            Statement::Store(space, at, value) => {
                self.address(space, at);
                self.fetch(1, value);
                self.line(format!("{guard}st.{space}.u32 [%w0], %t1;"));
            }
            _ => unreachable!(),
        }
    }

    fn leave(&mut self, test: Test, place: &str) {
        self.test("%p", test);
        let target =
            self.loops.last().filter(|_| place != "END").map_or("END".into(), |label| format!("{place}{label}"));
        self.line(format!("@%p bra {target};"));
    }

    fn statement(&mut self, statement: &Statement) {
        self.labels += 1;
        let label = self.labels;
        match *statement {
            Statement::Guarded(test, ref own) => {
                self.test("%g", test);
                self.plain("@%g ", own);
            }
            Statement::Select(to, test, a, b) => {
                self.test("%p", test);
                self.fetch(0, a);
                self.fetch(1, b);
                self.line(format!("selp.b32 %r{to}, %t0, %t1, %p;"));
            }
            Statement::Vote(to, a, limit) => {
                self.fetch(0, a);
                self.line(format!(
                    "activemask.b32 %t1;\nsetp.lt.u32 %p, %t0, {limit};\nvote.sync.ballot.b32 %r{to}, %p, %t1;"
                ));
            }
            Statement::Call(..) if self.in_callee => {}
            Statement::Call(to, a, b) => {
                self.fetch(0, a);
                self.fetch(1, b);
                self.line(format!(
                    "{{\n.param .b32 a;\n.param .b32 b;\n.param .b64 c;\n.param .b32 back;\nst.param.b32 [a], %t0;\nst.param.b32 [b], %t1;\n\
                     st.param.b64 [c], %base;\ncall.uni (back), f, (a, b, c);\nld.param.b32 %r{to}, [back];\n}}"
                ));
            }
            Statement::If(test, ref taken, ref other) => {
                self.test("%p", test);
                self.line(format!("@!%p bra ELSE{label};"));
                taken.iter().for_each(|own| self.statement(own));
                self.line(format!("bra.uni DONE{label};\nELSE{label}:"));
                other.iter().for_each(|own| self.statement(own));
                self.line(format!("DONE{label}:"));
            }
            Statement::Loop { ends: [from, to], mask, step, is_tested_first, ref body } => {
                self.fetch(0, from);
                self.fetch(1, to);
                self.line(format!("and.b32 %i{label}, %t0, {mask};\nand.b32 %n{label}, %t1, {mask};\nLOOP{label}:"));
                let goes_on = format!("setp.{}.s32 %p, %i{label}, %n{label};", if step > 0 { "lt" } else { "ge" });
                if is_tested_first {
                    self.line(format!("{goes_on}\n@!%p bra DONE{label};"));
                }
                self.loops.push(label);
                body.iter().for_each(|own| self.statement(own));
                self.loops.pop();
                let back = if is_tested_first { "bra.uni".into() } else { format!("{goes_on}\n@%p bra") };
                self.line(format!(
                    "NEXT{label}:\nadd.s32 %i{label}, %i{label}, {step};\n{back} LOOP{label};\nDONE{label}:"
                ));
            }
            Statement::Break(test) => self.leave(test, "DONE"),
            Statement::Continue(test) => self.leave(test, "NEXT"),
            Statement::Return(test) => self.leave(test, "END"),
            _ => self.plain("", statement),
        }
    }
}
