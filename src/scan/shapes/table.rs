//! Finds the values in a column whose heading is a secret's name: in CSV, in a table that a
//! database or Markdown draws, and in SQL's `INSERT`.

use std::ops::Range;

use super::written::after_blanks;
use super::{judge, role};
use crate::scan::finding::{Cause, Hit};
use crate::scan::margin::{self, count, count_back};
use crate::scan::name::{self, Kind};

/// How far the line of headings may reach to either side of a name.
const REACH: usize = 600;
/// Stands for two spaces or more between columns.
const ALIGNED: u8 = b' ';

/// What a table that is drawn with lines has in the place of `|`.
const BAR: &[u8] = "│".as_bytes();

struct Column<'t> {
    index: usize,
    heading: &'t [u8],
    kind: Kind,
}

/// Reports the secrets under the headings, if the name that ends at `end` is one. Returns how far
/// the text has been read.
pub(in crate::scan) fn under_heading(
    text: &[u8],
    end: usize,
    hits: &mut Vec<Hit<'_>>,
) -> Option<usize> {
    let after = end + count(&text[end..], 2, |byte| matches!(byte, b'"' | b'`' | b'*'));
    let next = after_blanks(text, after);
    let delimiter = match text[after..] {
        [b',' | b')', b' ' | b'\n' | b'\r' | b'`', ..] => return in_insert(text, after, hits),
        [delimiter @ (b',' | b';' | b'\t'), b'"' | b'A'..=b'z', ..] => delimiter,
        _ if matches!(text[next..], [b'|', next, ..] if next != b'|') => b'|',
        _ if text[next..].starts_with(BAR) => b'|',
        _ if matches!(text[next..], [b'\r' | b'\n', ..]) => delimiter_before(&text[..end])?,
        [b' ', b' ', ..] if text.get(next)?.is_ascii_alphabetic() => ALIGNED,
        _ => return None,
    };
    let Some(line) = margin::line_around(text, end, REACH) else {
        return Some(end + REACH / 2);
    };
    Some(in_rows(text, line.clone(), delimiter, hits).unwrap_or(line.end))
}

/// The delimiter before the last heading of a line.
fn delimiter_before(head: &[u8]) -> Option<u8> {
    let heading = count_back(head, 40, |byte| {
        name::is_part(byte) || b" \"".contains(byte)
    });
    let (head, heading) = head.split_at(head.len() - heading);
    match head.last() {
        Some(&delimiter @ (b',' | b';' | b'|')) => Some(delimiter),
        Some(b'\t') if !heading.contains(&b' ') => Some(b'\t'),
        _ => heading
            .trim_ascii()
            .windows(2)
            .any(|pair| pair == b"  ")
            .then_some(ALIGNED),
    }
}

fn in_rows(
    text: &[u8],
    header: Range<usize>,
    delimiter: u8,
    hits: &mut Vec<Hit<'_>>,
) -> Option<usize> {
    // The id that starts a row can read like a line number, so the headings say if there are any.
    let is_numbered = margin::location_length(&text[header.clone()]) > 0;
    let sign = margin::length(&text[header.clone()]);
    let split = |line: Range<usize>| {
        let margin = match is_numbered {
            true => margin::length(&text[line.clone()]),
            false => sign.min(line.len()),
        };
        cells(text, line.start + margin..line.end, delimiter).0
    };
    let headings = split(header.clone());
    let columns = columns(text, &headings)?;
    let is_rule = |line: &Range<usize>| {
        let row = &text[line.clone()];
        let row = &row[if is_numbered {
            margin::location_length(row)
        } else {
            0
        }..];
        row.ends_with(b"--")
            || (["--", "──"].iter())
                .any(|line| memchr::memmem::find(row, line.as_bytes()).is_some())
                && !row.iter().any(u8::is_ascii_alphabetic)
    };
    let mut rows = margin::lines(text, header.start).skip(1).peekable();
    let is_ruled = rows.next_if(is_rule).is_some();
    // Headings are the first line of a table. A later line that holds a secret's name is a row.
    let above = header
        .start
        .checked_sub(1)
        .and_then(|at| margin::line_around(text, at, REACH));
    if !is_ruled && above.is_some_and(|line| split(line).len() == headings.len()) {
        return None;
    }
    let mut end = header.end;
    for row in rows.filter(|row| !is_rule(row)) {
        let cells = split(row.clone());
        if cells.len() != headings.len() {
            break;
        }
        report(text, &columns, &cells, delimiter != ALIGNED, hits);
        end = row.end;
    }
    Some(end)
}

/// Reads `INSERT INTO t (name, password) VALUES (...), (...)`, or the `COPY` of a PostgreSQL dump, from
/// inside its list of columns.
fn in_insert(text: &[u8], at: usize, hits: &mut Vec<Hit<'_>>) -> Option<usize> {
    let ahead = &text[at..text.len().min(at + REACH)];
    let close = at + memchr::memchr(b')', ahead)?;
    let spaces = |at: usize| at + count(&text[at..], 80, u8::is_ascii_whitespace);
    let keyword = spaces(close + 1);
    let is_copy = text[keyword..].starts_with(b"FROM stdin");
    if !is_copy && !(text.get(keyword..keyword + 6)?).eq_ignore_ascii_case(b"values") {
        return None;
    }
    let open =
        memchr::memrchr(b'(', &text[at.saturating_sub(REACH)..at])? + at.saturating_sub(REACH);
    let headings = cells(text, open + 1..close, b',').0;
    let Some(columns) = columns(text, &headings) else {
        return Some(close);
    };
    if is_copy {
        let rows = margin::lines(text, keyword)
            .skip(1)
            .map(|row| cells(text, row, b'\t'));
        let rows = rows.take_while(|(cells, _)| cells.len() == headings.len());
        return rows
            .map(|(cells, end)| {
                report(text, &columns, &cells, true, hits);
                end
            })
            .last();
    }
    let mut at = spaces(keyword + 6);
    while text.get(at) == Some(&b'(') {
        let (mut cells, end) = cells(text, at + 1..text.len(), b',');
        // Only a string is a value here.
        for cell in cells
            .iter_mut()
            .filter(|cell| !b"'\"".contains(&text[cell.start - 1]))
        {
            cell.end = cell.start;
        }
        report(text, &columns, &cells, true, hits);
        at = end + count(&text[end..], 80, |byte| b"), \t\r\n".contains(byte));
    }
    Some(at)
}

/// The columns of secrets, if there are any and every cell reads like a heading.
fn columns<'t>(text: &'t [u8], headings: &[Range<usize>]) -> Option<Vec<Column<'t>>> {
    let headings = headings.iter().map(|cell| &text[cell.clone()]);
    let is_heading = |cell: &[u8]| {
        cell.len() <= 40
            && cell
                .iter()
                .all(|byte| name::is_part(byte) || b" #/".contains(byte) || !byte.is_ascii())
    };
    (headings.len() > 1 && headings.clone().all(is_heading)).then_some(())?;
    let column = |(index, heading)| {
        Some(Column {
            index,
            heading,
            kind: role::of(heading)?,
        })
    };
    Some(headings.enumerate().filter_map(column).collect::<Vec<_>>())
        .filter(|columns| !columns.is_empty())
}

fn report(
    text: &[u8],
    columns: &[Column<'_>],
    cells: &[Range<usize>],
    is_literal: bool,
    hits: &mut Vec<Hit<'_>>,
) {
    for column in columns
        .iter()
        .take_while(|column| column.index < cells.len())
    {
        let cell = cells[column.index].clone();
        let value = &text[cell.clone()];
        // A database keeps a password's digest.
        let is_digest = column.kind == Kind::Password
            && value.len() >= 32
            && value.iter().all(u8::is_ascii_hexdigit);
        let is_code = value.ends_with(b")") && !value.contains(&b'(');
        if !is_digest && !is_code && judge::is_secret(column.kind, value, is_literal) {
            hits.push(Hit::at(Cause::Field, text, cell).named(column.heading));
        }
    }
}

/// The cells of a row without their quotes, and where the row ends: at the end of `within`, or in
/// SQL at its closing bracket.
fn cells(text: &[u8], within: Range<usize>, delimiter: u8) -> (Vec<Range<usize>>, usize) {
    let is_sql = text[..within.start].ends_with(b"(");
    let text = &text[..within.end];
    let (mut cells, mut start, mut quote, mut depth) = (Vec::new(), within.start, None, 0);
    let mut end = within.end;
    for at in within {
        match (text[at], quote) {
            (byte, Some(open)) => quote = (byte != open).then_some(open),
            (b'"', _) if delimiter != b'|' => quote = Some(b'"'),
            (b'\'', _) if is_sql => quote = Some(b'\''),
            (b'(', _) if is_sql => depth += 1,
            (b')', _) if is_sql && depth > 0 => depth -= 1,
            (b')', _) if is_sql => {
                end = at;
                break;
            }
            (ALIGNED, _)
                if delimiter == ALIGNED && (at == start || !text[at..].starts_with(b"  ")) =>
            {
                start += usize::from(at == start);
            }
            (0xe2, _) if delimiter == b'|' && text[at..].starts_with(BAR) => {
                cells.push(trimmed(text, start..at));
                start = at + BAR.len();
            }
            (byte, _) if byte == delimiter && depth == 0 => {
                cells.push(trimmed(text, start..at));
                start = at + 1;
            }
            _ => {}
        }
    }
    if delimiter != ALIGNED || start < end {
        cells.push(trimmed(text, start..end));
    }
    (cells, end)
}

fn trimmed(text: &[u8], cell: Range<usize>) -> Range<usize> {
    let whole = &text[cell.clone()];
    let mut start = cell.end - whole.trim_ascii_start().len();
    let mut inner = whole.trim_ascii();
    while let [first @ (b'"' | b'\'' | b'`' | b'*'), rest @ .., last] = inner
        && first == last
    {
        (start, inner) = (start + 1, rest);
    }
    start..start + inner.len()
}
