//! Issue tuples: `0x0040, 3, 0, 812`, or `Issued: PC = 0x0040, Warp = 3, SM = 0, cycle = 812`.

use super::cursor::Cursor;
use super::error::excerpt;
use super::lines::push_issue;
use super::{Batch, Mark, Problem};

const LABELLED: &str = "Issued:";

/// Parses the tuples at the start of `text`, up to the first other line. Returns their length.
pub fn parse_run(text: &[u8], batch: &mut Batch) -> usize {
    let mut rest = text;
    while let Some(([pc, slot, sm, cycle], after)) = tuple(rest) {
        push_issue(batch, pc, slot, sm, cycle);
        batch.lines += 1;
        rest = after;
    }
    text.len() - rest.len()
}

/// The numbers of the tuple that fills the first line of `text`, and the lines after it.
#[inline(always)]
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
