//! The words of a mnemonic such as `ld.global.u32`. No other module knows them as text.

use super::Operation;
use std::str::FromStr;
use strum::EnumString;

/// The first word of a mnemonic. PTX's manual describes each.
#[derive(Clone, Copy, Debug, PartialEq, Eq, EnumString)]
#[strum(serialize_all = "lowercase")]
#[expect(missing_docs)]
pub enum Opcode {
    Abs,
    Activemask,
    Add,
    And,
    Atom,
    #[strum(serialize = "bar", serialize = "barrier")]
    Bar,
    Bfe,
    Bfi,
    Bfind,
    #[strum(serialize = "bra", serialize = "break")]
    Bra,
    Brev,
    Brx,
    #[strum(serialize = "call", serialize = "callp")]
    Call,
    Clz,
    Cnot,
    Copysign,
    Cos,
    Cp,
    Cvt,
    Cvta,
    Div,
    Ex2,
    Exit,
    #[strum(serialize = "fence", serialize = "membar")]
    Fence,
    Fma,
    #[strum(serialize = "ld", serialize = "ldu")]
    Ld,
    Lg2,
    Lop3,
    Mad,
    Mad24,
    Max,
    Min,
    Mma,
    Mov,
    Mul,
    Mul24,
    Nanosleep,
    Neg,
    Not,
    Or,
    Popc,
    Prmt,
    Rcp,
    Red,
    Rem,
    #[strum(serialize = "ret", serialize = "retp")]
    Ret,
    Rsqrt,
    Sad,
    Selp,
    Set,
    Setp,
    Shf,
    Shfl,
    Shl,
    Shr,
    Sin,
    Sqrt,
    St,
    Sub,
    Suld,
    Sust,
    Tanh,
    #[strum(serialize = "tex", serialize = "tld4")]
    Tex,
    Trap,
    Vote,
    Wmma,
    Xor,
    /// An addition or a subtraction with the carry flag, which is an operand that no name shows.
    #[strum(serialize = "addc", serialize = "subc", serialize = "madc")]
    WithCarry,
    /// Arithmetic whose result is not worked out here.
    #[strum(serialize = "dp2a", serialize = "dp4a", serialize = "isspacep", serialize = "slct", serialize = "testp")]
    #[strum(serialize = "vabsdiff", serialize = "vadd", serialize = "vmad", serialize = "vmax", serialize = "vmin")]
    #[strum(serialize = "vset", serialize = "vshl", serialize = "vshr", serialize = "vsub")]
    OtherArithmetic,
    /// Any other instruction.
    #[strum(disabled)]
    Unknown,
    /// The end of an instruction whose start a dump does not show.
    #[strum(disabled)]
    Hidden,
}

impl Opcode {
    /// Whether it is a branch.
    pub fn jumps(self) -> bool {
        matches!(self, Self::Bra | Self::Brx)
    }

    /// Whether it leaves the function or ends the thread.
    pub fn leaves(self) -> bool {
        matches!(self, Self::Ret | Self::Exit)
    }

    /// Whether it goes to one address of a memory.
    pub fn accesses_memory(self) -> bool {
        matches!(self, Self::Ld | Self::St | Self::Atom | Self::Red)
    }

    /// Whether all that it does is to compute a thread's result from that thread's operands.
    pub fn is_pure(self) -> bool {
        use Opcode::*;
        matches!(
            self,
            Abs | Add
                | And
                | Bfe
                | Bfi
                | Bfind
                | Brev
                | Clz
                | Cnot
                | Copysign
                | Cos
                | Cvt
                | Cvta
                | Div
                | Ex2
                | Fma
                | Lg2
                | Lop3
                | Mad
                | Mad24
                | Max
                | Min
                | Mov
                | Mul
                | Mul24
                | Neg
                | Not
                | Or
                | OtherArithmetic
                | Popc
                | Prmt
                | Rcp
                | Rem
                | Rsqrt
                | Sad
                | Selp
                | Set
                | Setp
                | Shf
                | Shl
                | Shr
                | Sin
                | Sqrt
                | Sub
                | Tanh
                | Xor
        )
    }

    /// Whether its result follows from the operands of the lanes that run together.
    pub fn is_collective(self) -> bool {
        matches!(self, Self::Shfl | Self::Vote | Self::Activemask)
    }
}

/// How an operand's bits are read.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    /// True or false.
    Predicate,
    /// Untyped bits.
    Bits,
    /// An integer in two's complement.
    Signed,
    /// An integer without a sign.
    Unsigned,
    /// An IEEE 754 number of 32 or 64 bits.
    Float,
    /// Any narrower or packed number.
    Other,
}

/// The type of an operand.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Type {
    /// How its bits are read.
    pub kind: Kind,
    /// How many there are.
    pub bits: u8,
}

impl Type {
    /// Whether it is an integer or untyped bits.
    pub fn is_integer(self) -> bool {
        matches!(self.kind, Kind::Bits | Kind::Signed | Kind::Unsigned)
    }

    /// Its size in memory.
    pub fn bytes(self) -> u64 {
        u64::from(self.bits).div_ceil(8)
    }

    pub(super) fn parse(word: &str) -> Option<Self> {
        let (kind, bits) = match word {
            "pred" => (Kind::Predicate, 1),
            "f32" | "f64" => (Kind::Float, word[1..].parse().ok()?),
            "e4m3" | "e5m2" => (Kind::Other, 8),
            "f16" | "bf16" | "e4m3x2" | "e5m2x2" => (Kind::Other, 16),
            "f16x2" | "bf16x2" | "tf32" | "s16x2" | "u16x2" => (Kind::Other, 32),
            "f32x2" => (Kind::Other, 64),
            "b128" => (Kind::Other, 128),
            _ => {
                let (letter, bits) = word.split_at_checked(1)?;
                let kinds = [("b", Kind::Bits), ("s", Kind::Signed), ("u", Kind::Unsigned)];
                let (_, kind) = kinds.into_iter().find(|(own, _)| *own == letter)?;
                (kind, bits.parse().ok().filter(|bits| matches!(bits, 8 | 16 | 32 | 64))?)
            }
        };
        Some(Self { kind, bits })
    }
}

/// A state space.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, EnumString)]
#[strum(serialize_all = "lowercase")]
pub enum Space {
    /// The memory of the whole GPU.
    Global,
    /// That of one thread block.
    Shared,
    /// That of one thread.
    Local,
    /// Constant memory.
    Const,
    /// The parameters of kernels and calls.
    Param,
}

/// For which orders of its two operands a comparison holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Comparison {
    /// The first is less than the second.
    pub less: bool,
    /// They are equal.
    pub equal: bool,
    /// The first is greater.
    pub greater: bool,
    /// One is not a number.
    pub unordered: bool,
}

impl Comparison {
    fn parse(word: &str) -> Option<Self> {
        let (less, equal, greater) = match word {
            "lt" | "ltu" | "lo" => (true, false, false),
            "le" | "leu" | "ls" => (true, true, false),
            "eq" | "equ" => (false, true, false),
            "ne" | "neu" => (true, false, true),
            "ge" | "geu" | "hs" => (false, true, true),
            "gt" | "gtu" | "hi" => (false, false, true),
            "num" => (true, true, true),
            "nan" => (false, false, false),
            _ => return None,
        };
        Some(Self { less, equal, greater, unordered: word.ends_with('u') || word == "nan" })
    }

    /// The comparison that holds just where this one does not.
    pub fn negated(self) -> Self {
        Self { less: !self.less, equal: !self.equal, greater: !self.greater, unordered: !self.unordered }
    }

    /// The same comparison with its operands in the other order.
    pub fn swapped(self) -> Self {
        Self { less: self.greater, greater: self.less, ..self }
    }
}

/// A word after the opcode that is no type, space or comparison. PTX's manual describes each.
#[derive(Clone, Copy, Debug, PartialEq, Eq, EnumString)]
#[strum(serialize_all = "lowercase")]
#[expect(missing_docs)]
pub enum Modifier {
    Add,
    All,
    And,
    Any,
    #[strum(serialize = "approx", serialize = "full")]
    Approx,
    Arrive,
    Ballot,
    Bfly,
    Cas,
    Clamp,
    Dec,
    Down,
    Exch,
    Ftz,
    Hi,
    Idx,
    Inc,
    L,
    Lo,
    Load,
    Max,
    Min,
    Or,
    R,
    Red,
    Rm,
    Rmi,
    Rn,
    Rni,
    Rp,
    Rpi,
    Rz,
    Rzi,
    Sat,
    Store,
    Sync,
    To,
    /// A load may not be served by the L1 cache.
    #[strum(serialize = "acquire", serialize = "cg", serialize = "cv", serialize = "relaxed", serialize = "volatile")]
    Uncached,
    Uni,
    Up,
    Warp,
    Wide,
    Wrap,
    Xor,
    /// Any other word, such as a vector's length or a hint to a cache.
    #[strum(disabled)]
    Other,
}

/// A set of modifiers.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Modifiers(u64);

impl Modifiers {
    /// Whether it has a modifier.
    pub fn contains(self, modifier: Modifier) -> bool {
        self.0 >> modifier as u32 & 1 == 1
    }

    /// Whether it has none but these.
    pub fn are_among(self, allowed: &[Modifier]) -> bool {
        allowed.iter().fold(self.0, |rest, &modifier| rest & !(1 << modifier as u32)) == 0
    }
}

impl Operation {
    /// What a whole mnemonic says. It has no guard and no operands yet.
    pub(super) fn of_mnemonic<'a>(opcode: &str, words: impl Iterator<Item = &'a str>) -> Self {
        let opcode = if opcode.is_empty() { Opcode::Hidden } else { opcode.parse().unwrap_or(Opcode::Unknown) };
        let mut operation = Self {
            guard: None,
            opcode,
            result_type: None,
            source_type: None,
            space: None,
            comparison: None,
            modifiers: Modifiers::default(),
            operands: Box::default(),
            destinations: 0,
            offset: None,
        };
        // `lo` and `hi` are comparisons here, and halves of a product elsewhere.
        let compares = matches!(opcode, Opcode::Setp | Opcode::Set);
        for word in words.filter(|word| !word.is_empty()) {
            if let Some(own) = Type::parse(word) {
                operation.result_type.get_or_insert(own);
                operation.source_type = Some(own);
            } else if let Ok(space) = Space::from_str(word) {
                operation.space = Some(space);
            } else if let Some(comparison) = Comparison::parse(word).filter(|_| compares) {
                operation.comparison = Some(comparison);
            } else {
                operation.modifiers.0 |= 1 << word.parse().unwrap_or(Modifier::Other) as u32;
            }
        }
        operation
    }
}
