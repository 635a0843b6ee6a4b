//! Reads the fields around an offset: those of one JSON object, YAML mapping, HCL block or XML tag.
//!
//! The text may be a fragment or hold a margin, so nothing is parsed. A record that is written on
//! one line ends at its brackets, and any other where its indentation does.

use std::ops::Range;

use super::written::after_blanks;
use crate::scan::extent::QUOTES;
use crate::scan::margin::{self, count, count_back};
use crate::scan::name;

pub(super) struct Record {
    pub range: Range<usize>,
    /// The column of its fields, if each has a line.
    column: Option<usize>,
}

pub(super) struct Field<'t> {
    pub key: &'t [u8],
    pub value_start: usize,
}

/// The column at which a line's content starts, the offset of that content, and whether a list
/// item starts there.
fn indentation(text: &[u8], line: Range<usize>) -> (usize, usize, bool) {
    let start = line.start + margin::location_length(&text[line.clone()]);
    let column = count(&text[start..line.end], usize::MAX, |byte| {
        b" \t+-".contains(byte)
    });
    let is_item = text[start..start + column].trim_ascii_end().ends_with(b"-")
        && (column == 2 || text[start + 1..start + column].contains(&b'-'));
    (column, start + column, is_item)
}

impl Record {
    /// The record that holds `at`, as far as it lies `within`.
    pub fn around(text: &[u8], at: usize, within: Range<usize>) -> Record {
        let text = &text[..within.end.min(text.len())];
        let line = margin::line_start(text, at, 300)
            .filter(|&start| !text[start..at].iter().any(|byte| b"{<(,".contains(byte)));
        match line {
            Some(line) => Record::of_lines(text, line, at, within.start),
            None => Record::in_brackets(text, at, within.start),
        }
    }

    fn in_brackets(text: &[u8], at: usize, earliest: usize) -> Record {
        let edge = |bytes: &mut dyn Iterator<Item = &u8>, inward: &[u8], outward: &[u8]| {
            let mut depth = 0;
            let inside = |byte: &&u8| {
                depth += isize::from(inward.contains(byte)) - isize::from(outward.contains(byte));
                depth >= 0
            };
            bytes.take_while(inside).count()
        };
        let start = at - edge(&mut text[earliest.min(at)..at].iter().rev(), b"})", b"{(<");
        let closers: &[u8] = if text[..start].ends_with(b"<") {
            b">"
        } else {
            b"})"
        };
        let end = at + edge(&mut text[at..].iter(), b"{(", closers);
        Record {
            range: start..end,
            column: None,
        }
    }

    fn of_lines(text: &[u8], line: usize, at: usize, earliest: usize) -> Record {
        let (column, _, mut is_first) = indentation(text, line..at);
        let mut start = line;
        while !is_first
            && start > earliest
            && let Some(previous) = margin::line_start(text, start - 1, start - 1 - earliest)
        {
            let (depth, content, is_item) = indentation(text, previous..start - 1);
            if ends_record(
                &text[previous..content],
                &text[content..start - 1],
                depth,
                column,
            ) {
                break;
            }
            (start, is_first) = (previous, is_item && depth == column);
        }
        let outside = margin::lines(text, line).skip(1).find(|line| {
            let (depth, content, is_item) = indentation(text, line.clone());
            is_item && depth == column
                || ends_record(
                    &text[line.start..content],
                    &text[content..line.end],
                    depth,
                    column,
                )
        });
        let end = outside.map_or(text.len(), |line| line.start);
        Record {
            range: start..end,
            column: Some(column),
        }
    }

    /// The record that is the value of one of this record's fields.
    pub fn inner(&self, text: &[u8], field: &Field<'_>) -> Option<Record> {
        let within = field.value_start..self.range.end;
        let text = &text[..within.end];
        if self.column.is_none() || matches!(text[within.start..], [b'{', b' ' | b'"', ..]) {
            return text[within.start..]
                .starts_with(b"{")
                .then(|| Record::in_brackets(text, within.start + 1, within.start));
        }
        let line = margin::lines(text, within.start).nth(1)?;
        let (column, content, _) = indentation(text, line.clone());
        (Some(column) > self.column)
            .then(|| Record::of_lines(text, line.start, content, line.start))
    }

    /// The name that the record is given to, as in `"name": {` or `variable "name" {`.
    pub fn name<'t>(&self, text: &'t [u8]) -> &'t [u8] {
        let head = &text[..self.range.start];
        let gap = count_back(head, 16, |byte| b" \t\r\n\"':={".contains(byte));
        name::last(&head[..head.len() - gap])
    }

    /// Its own fields, without those of the records inside it.
    pub fn fields<'t>(&self, text: &'t [u8]) -> Vec<Field<'t>> {
        let text = &text[..self.range.end];
        if let Some(column) = self.column {
            let lines = margin::lines(text, self.range.start).map(|line| indentation(text, line));
            return (lines.filter(|(depth, ..)| *depth == column))
                .filter_map(|(_, content, _)| field(text, content))
                .collect();
        }
        let (mut fields, mut depth) = (Vec::new(), 0);
        for at in self.range.clone() {
            depth +=
                isize::from(b"{[".contains(&text[at])) - isize::from(b"}]".contains(&text[at]));
            if depth == 0 && (at == self.range.start || b", \n".contains(&text[at - 1])) {
                fields.extend(field(text, at));
            }
        }
        fields
    }
}

/// Whether a line is less indented than a record, or is the `---` between two YAML documents.
fn ends_record(indentation: &[u8], content: &[u8], depth: usize, column: usize) -> bool {
    match content.trim_ascii() {
        [] => indentation.ends_with(b"---"),
        [b'#', ..] => false,
        _ => depth < column,
    }
}

fn field(text: &[u8], at: usize) -> Option<Field<'_>> {
    let start = at + count(&text[at..], 1, |byte| QUOTES.contains(byte));
    let mut end = start + count(&text[start..], name::LONGEST, name::is_part);
    // An XML attribute can have a namespace, as in `android:name=`.
    if let [b':', rest @ ..] = &text[end..]
        && let length @ 1.. = count(rest, 16, u8::is_ascii_lowercase)
        && rest[length..].starts_with(b"=\"")
    {
        end += 1 + length;
    }
    let separator = after_blanks(text, end + count(&text[end..], start - at, |_| true));
    let length = match text[separator..] {
        [b'=', b'>', ..] => 2,
        [b':' | b'=', ..] => 1,
        _ => return None,
    };
    (end > start).then(|| Field {
        key: &text[start..end],
        value_start: after_blanks(text, separator + length),
    })
}
