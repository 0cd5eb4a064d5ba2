//! Tuples whose layout has been seen before, with vector instructions.
//!
//! A trace's lines differ in little but their digits. So each line that [`tuples`](super::tuples) has read leaves a
//! layout: which bytes are which digits, and what all others are. A later line is looked up by where its gaps are,
//! compared with that layout as a whole, and has its four numbers taken from known places. No branch depends on the
//! length of a field, and no line waits for the one before it.

use super::cursor::{ONES, halves, number};
use itertools::Itertools;
use std::ops::Range;
use wide::{CmpEq, CmpLt, i8x16, u8x16};

/// The bytes of one vector, and the digits of one word.
const VECTOR: usize = 16;
const WORD: usize = 8;
/// A line's gaps are hashed to so many bits. One whose place another layout has taken is never known.
const HASH_BITS: u32 = 12;

/// The bytes that one mask covers, and that are searched for line feeds at a time.
const MASKED: usize = 64;
const SEARCHED: usize = 16 * MASKED;
/// So many line feeds of one mask are taken without asking whether they are there.
const USUAL_ENDS: usize = 4;

/// A bit for each byte of some `vectors` that is of some `kind`.
#[inline(always)]
fn mask(vectors: &[[u8; VECTOR]], kind: impl Fn(i8x16) -> i8x16) -> u64 {
    let signed = |bytes: &[u8; VECTOR]| i8x16::new(std::array::from_fn(|at| bytes[at] as i8));
    vectors
        .iter()
        .enumerate()
        .fold(0, |all, (at, bytes)| all | (kind(signed(bytes)).move_mask() as u64) << (VECTOR * at))
}

/// Finds where lines end, many at a time.
pub struct LineEnds(Box<[u16; SEARCHED + USUAL_ENDS]>);

impl Default for LineEnds {
    fn default() -> Self {
        Self(Box::new([0; SEARCHED + USUAL_ENDS]))
    }
}

impl LineEnds {
    /// The places after some line feeds at the start of `text`, from the first on.
    #[inline(never)]
    pub fn find(&mut self, text: &[u8]) -> &[u16] {
        let mut count = 0;
        for (start, bytes) in (1..).step_by(MASKED).zip(text.as_chunks::<MASKED>().0.iter().take(SEARCHED / MASKED)) {
            let mut ends = mask(bytes.as_chunks().0, |own| own.cmp_eq(i8x16::splat(b'\n' as i8)));
            loop {
                for _ in 0..USUAL_ENDS {
                    self.0[count] = start + ends.trailing_zeros() as u16;
                    count += usize::from(ends != 0);
                    ends &= ends.wrapping_sub(1);
                }
                if ends == 0 {
                    break;
                }
            }
        }
        &self.0[..count]
    }
}

/// The layouts of lines that fit into `N` vectors.
pub struct Layouts<const N: usize> {
    /// For each hash, a place in `all`. One that has no layout has a place beyond it.
    places: Box<[u8; 1 << HASH_BITS]>,
    all: Vec<Layout<N>>,
}

impl<const N: usize> Default for Layouts<N> {
    fn default() -> Self {
        Self { places: Box::new([u8::MAX; 1 << HASH_BITS]), all: Vec::new() }
    }
}

struct Layout<const N: usize> {
    /// Each byte's least value, and by how much it may be greater.
    least: [u8x16; N],
    room: [u8x16; N],
    /// An `a` where a letter may stand for a digit, and 0 elsewhere.
    letters: [u8x16; N],
    pc: Field,
    /// These have half a word each.
    slot: Field,
    sm: Field,
    /// The cycle's last word of digits, and those before it.
    cycle: Field,
    high_cycle: Field,
}

/// Up to a word of digits.
#[derive(Clone, Copy)]
struct Field {
    end: usize,
    /// The bytes that they are of the word that ends with them.
    mask: u64,
}

impl Field {
    fn new(digits: Range<usize>, most: usize) -> Option<Self> {
        let mask = u64::MAX.checked_shl(8 * WORD.checked_sub(digits.len())? as u32).unwrap_or(0);
        (digits.len() <= most).then_some(Self { end: digits.end, mask })
    }

    /// Its bytes, after as many zeros as fill a word. `window` starts a word before the line.
    #[inline(always)]
    fn bytes<const N: usize>(self, window: &[u8]) -> u64 {
        window[self.end % (N * VECTOR)..].first_chunk().map_or(0, |&bytes| u64::from_le_bytes(bytes)) & self.mask
    }
}

impl<const N: usize> Layouts<N> {
    /// The most bytes of a line.
    pub const LONGEST: usize = N * VECTOR;

    /// A `line` of `text` with a word before it and the rest of its vectors after it, and the hash of its gaps.
    #[inline(always)]
    fn window(text: &[u8], line: Range<usize>) -> Option<(&[u8], usize)> {
        let window = text.get(line.start.wrapping_sub(WORD)..)?.get(..WORD + Self::LONGEST)?;
        let gaps = mask(window[WORD..].as_chunks().0, |own| own.cmp_lt(i8x16::splat(b'0' as i8)));
        let of_the_line = gaps.wrapping_shl(line.start.wrapping_sub(line.end) as u32);
        // The multiplier is 2^64 over the golden ratio.
        Some((window, (of_the_line.swap_bytes().wrapping_mul(0x9e37_79b9_7f4a_7c15) >> (64 - HASH_BITS)) as usize))
    }

    /// The numbers of a `line` of `text`, if it has a known layout.
    #[inline(always)]
    pub fn parse(&self, text: &[u8], line: Range<usize>) -> Option<[u64; 4]> {
        let (window, hash) = Self::window(text, line)?;
        let layout = self.all.get(usize::from(self.places[hash]))?;
        let excess = |at: usize| {
            let bytes = u8x16::new(window[WORD..].as_chunks().0[at]);
            let as_a_letter = ((bytes | u8x16::splat(0x20)) - layout.letters[at]).saturating_sub(u8x16::splat(5));
            (bytes - layout.least[at]).saturating_sub(layout.room[at]).min(as_a_letter)
        };
        // The layout has the line feed too, so a line that fits it has its length.
        if (0..N).fold(u8x16::splat(0), |all, at| all | excess(at)) != u8x16::splat(0) {
            return None;
        }
        let digits = |field: Field| field.bytes::<N>(window) & (ONES * 0x0f);
        // A letter has bit 6 set, and 9 less than its value in its low bits.
        let pc = number::<16>(digits(layout.pc) + 9 * (layout.pc.bytes::<N>(window) >> 6 & ONES));
        let place = halves::<10>(digits(layout.slot) >> 32 | digits(layout.sm));
        let mut cycle = number::<10>(digits(layout.cycle));
        if layout.high_cycle.mask != 0 {
            cycle += number::<10>(digits(layout.high_cycle)) * 10_u64.pow(WORD as u32);
        }
        Some([pc, place & u64::from(u32::MAX), place >> 32, cycle])
    }

    /// Notes the layout of a `line` of `text` that is a tuple, if it has room.
    pub fn learn(&mut self, text: &[u8], line: Range<usize>) -> Option<()> {
        let (_, hash) = Self::window(text, line.clone())?;
        let is_free = self.places[hash] == u8::MAX && self.all.len() < usize::from(u8::MAX);
        let line = Some(&text[line]).filter(|line| is_free && line.len() <= Self::LONGEST)?;
        let mut words = Vec::new();
        for word in line.chunk_by(|a, b| a.is_ascii_alphanumeric() == b.is_ascii_alphanumeric()) {
            let start = words.last().map_or(0, |last: &Range<usize>| last.end);
            words.push(start..start + word.len());
        }
        let [pc, slot, sm, cycle] =
            words.into_iter().filter(|word| line[word.start].is_ascii_digit()).collect_array()?;
        let (pc, split) = (pc.start + "0x".len()..pc.end, cycle.end.saturating_sub(WORD).max(cycle.start));
        let is_digit = |at: usize| [&pc, &slot, &sm, &cycle].iter().any(|field| field.contains(&at));
        let vectors = |byte: &dyn Fn(usize) -> u8| {
            std::array::from_fn(|vector| u8x16::new(std::array::from_fn(|at| byte(vector * VECTOR + at))))
        };
        self.all.push(Layout {
            least: vectors(&|at| if is_digit(at) { b'0' } else { line.get(at).copied().unwrap_or(0) }),
            room: vectors(&|at| if at >= line.len() { u8::MAX } else { 9 * u8::from(is_digit(at)) }),
            letters: vectors(&|at| b'a' * u8::from(pc.contains(&at))),
            pc: Field::new(pc, WORD)?,
            slot: Field::new(slot, WORD / 2)?,
            sm: Field::new(sm, WORD / 2)?,
            cycle: Field::new(split..cycle.end, WORD)?,
            high_cycle: Field::new(cycle.start..split, WORD)?,
        });
        self.places[hash] = self.all.len() as u8 - 1;
        Some(())
    }
}
