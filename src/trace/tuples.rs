//! Issue tuples: `0x0040, 3, 0, 812`, or `Issued: PC = 0x0040, Warp = 3, SM = 0, cycle = 812`.

use super::cursor::Cursor;
use super::error::excerpt;
use super::layouts::{Layouts, LineEnds};
use super::lines::push_issue;
use super::{Batch, Mark, Problem};
use std::ops::Range;

const LABELLED: &str = "Issued:";

/// Reads runs of tuples, and remembers their layouts.
#[derive(Default)]
pub struct Tuples {
    ends: LineEnds,
    short: Layouts<2>,
    long: Layouts<4>,
}

impl Tuples {
    /// Parses the tuples of `text` from `start` up to the first other line, and returns where that starts.
    pub fn parse_run(&mut self, text: &[u8], mut start: usize, batch: &mut Batch) -> usize {
        while let Some(([pc, slot, sm, cycle], rest)) = tuple(&text[start..]) {
            push_issue(batch, pc, slot, sm, cycle);
            batch.lines += 1;
            let next = text.len() - rest.len();
            start = match next - start <= Layouts::<2>::LONGEST {
                true => parse_many(&mut self.short, &mut self.ends, text, next, batch),
                false => parse_many(&mut self.long, &mut self.ends, text, next, batch),
            };
        }
        start
    }
}

/// The same for as many lines as are found at a time.
#[inline(never)]
fn parse_many<const N: usize>(
    layouts: &mut Layouts<N>,
    ends: &mut LineEnds,
    text: &[u8],
    first: usize,
    batch: &mut Batch,
) -> usize {
    let mut start = first;
    for end in ends.find(&text[first..]).iter().map(|&end| first + usize::from(end)) {
        let numbers = layouts.parse(text, start..end).or_else(|| parse_and_learn(layouts, text, start..end));
        let Some([pc, slot, sm, cycle]) = numbers else { break };
        push_issue(batch, pc, slot, sm, cycle);
        batch.lines += 1;
        start = end;
    }
    start
}

#[cold]
fn parse_and_learn<const N: usize>(layouts: &mut Layouts<N>, text: &[u8], line: Range<usize>) -> Option<[u64; 4]> {
    let (numbers, _) = tuple(&text[line.start..])?;
    layouts.learn(text, line);
    Some(numbers)
}

/// The numbers of the tuple that fills the first line of `text`, and the lines after it.
fn tuple(text: &[u8]) -> Option<([u64; 4], &[u8])> {
    let mut cursor = Cursor(text);
    match cursor.blanks().word(LABELLED) {
        Some(rest) => fields::<true>(*rest),
        None => fields::<false>(cursor),
    }
}

#[inline(always)]
fn fields<const LABELS: bool>(mut cursor: Cursor<'_>) -> Option<([u64; 4], &[u8])> {
    let pc = field::<LABELS>(&mut cursor, "PC")?.hexadecimal()?;
    let slot = field::<LABELS>(separator(&mut cursor), "Warp")?.decimal()?;
    let sm = field::<LABELS>(separator(&mut cursor), "SM")?.decimal()?;
    let cycle = field::<LABELS>(separator(&mut cursor), "cycle")?.decimal()?;
    match if cursor.0.starts_with(b"\n") { cursor.0 } else { separator(&mut cursor).0 } {
        [b'\n', rest @ ..] | rest @ [] => Some(([pc, slot, sm, cycle], rest)),
        _ => None,
    }
}

#[inline(always)]
fn field<'c, 'a, const LABELS: bool>(cursor: &'c mut Cursor<'a>, label: &str) -> Option<&'c mut Cursor<'a>> {
    if LABELS { Some(cursor.blanks().word(label)?.blanks().word("=")?.blanks()) } else { Some(cursor) }
}

/// Moves past blanks and at most one comma.
#[inline(always)]
fn separator<'c, 'a>(cursor: &'c mut Cursor<'a>) -> &'c mut Cursor<'a> {
    if cursor.word(", ").is_none() {
        cursor.blanks().word(",");
    }
    cursor.blanks()
}

/// Handles a line that is not simply a tuple: application output may stand before one, and one
/// that is damaged must not pass as other output.
pub fn parse_odd_line(line: &[u8], batch: &mut Batch) {
    let labelled = memchr::memmem::rfind(line, LABELLED.as_bytes());
    let start = labelled.or_else(|| line.windows(2).rposition(|pair| pair.eq_ignore_ascii_case(b"0x")));
    let recovered = start.filter(|&start| !resembles_tuple(&line[..start])).and_then(|start| tuple(&line[start..]));
    match recovered {
        Some(([pc, slot, sm, cycle], _)) if labelled.is_some() || line.contains(&b',') => {
            push_issue(batch, pc, slot, sm, cycle)
        }
        _ if resembles_tuple(line) => batch.mark(Mark::Problem(Problem::DamagedTuple(excerpt(line)))),
        _ => {}
    }
}

fn resembles_tuple(line: &[u8]) -> bool {
    let line = line.trim_ascii();
    if Cursor(line).word(LABELLED).is_some_and(|rest| rest.blanks().word("PC").is_some()) {
        return true;
    }
    let mut fields = line.split(|byte| b", \t;".contains(byte)).filter(|field| !field.is_empty());
    let Some(first) = fields.next() else { return false };
    let (mut numbers, mut others) = (0, 0);
    fields.for_each(|field| if field.iter().all(u8::is_ascii_digit) { numbers += 1 } else { others += 1 });
    if first.len() >= 2 && first[..2].eq_ignore_ascii_case(b"0x") {
        (numbers >= 2 && others <= 1) || (others == 0 && (numbers == 1 || line.ends_with(b",")))
    } else {
        // The `0x` itself is damaged.
        (numbers, others) == (3, 0)
            && first.contains(&b'x')
            && first.iter().filter(|byte| byte.is_ascii_digit()).count() >= 2
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use rand::prelude::*;

    #[test]
    fn a_line_with_a_known_layout_is_read_as_any_other() {
        let (mut random, mut taken) = (rand_chacha::ChaCha8Rng::seed_from_u64(1), 0);
        for _ in 0..100_000 {
            let mut number = |bits: u32| random.random::<u64>() >> random.random_range(64 - bits..64);
            let (pc, slot, sm, cycle) = (number(36), number(12), number(12), number(60));
            let gap = *[", ", ",", " ", "\t", " ,"].choose(&mut random).unwrap();
            let line = match random.random_range(0..3) {
                0 => format!("{pc:#x}{gap}{slot}{gap}{sm}{gap}{cycle}\n"),
                1 => format!("{pc:#X}{gap}{slot}{gap}{sm}{gap}{cycle}\r\n"),
                _ => format!("Issued: PC = {pc:#x}, Warp = {slot}, SM = {sm}, cycle = {cycle}\n"),
            };
            let (mut text, mut layouts) = (line.repeat(12).into_bytes(), Layouts::<4>::default());
            let start = line.len();
            layouts.learn(&text, start..2 * start);
            for _ in 0..random.random_range(0..3) {
                text[random.random_range(start..2 * start)] =
                    *b"079aFgxX, \t\r\n/:@`!\xb1\x10".choose(&mut random).unwrap();
            }
            let end = start + memchr::memchr(b'\n', &text[start..]).unwrap() + 1;
            if let Some(numbers) = layouts.parse(&text, start..end) {
                assert_eq!(tuple(&text[start..]), Some((numbers, &text[end..])), "{}", text.escape_ascii());
                taken += 1;
            }
        }
        assert!(taken > 25_000, "{taken}");
    }
}
