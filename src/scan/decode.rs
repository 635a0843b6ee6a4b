//! Decodes escapes, base64 and hex, one bounded window at a time.

use std::cell::RefCell;
use std::ops::Range;

use crate::text::is_hidden;

/// The most that is decoded at once.
const WINDOW: usize = 64 * 1024;
/// How far a window reaches back, and so the longest encoded value that is sure to be seen whole.
pub(super) const OVERLAP: usize = 12 * 1024;
/// The line lengths at which MIME, PEM, `base64` and code hosts wrap.
const WRAP_WIDTHS: [usize; 4] = [60, 64, 72, 76];
const INVALID: u8 = 0xff;

static BASE64: [u8; 256] = {
    let alphabet = b"ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
    let (mut table, mut index) = ([INVALID; 256], 0);
    while index < alphabet.len() {
        table[alphabet[index] as usize] = index as u8;
        index += 1;
    }
    (table[b'-' as usize], table[b'_' as usize]) = (62, 63);
    table
};

/// The bytes that can be part of a text file.
static TEXT: [bool; 256] = {
    let (mut table, mut byte) = ([true; 256], 0);
    while byte < b' ' {
        table[byte as usize] = matches!(byte, b'\t' | b'\n' | b'\r' | 0x1b);
        byte += 1;
    }
    table
};

#[derive(Clone, Copy)]
pub(super) enum Encoding {
    /// Backslash and percent escapes, colour codes and hidden characters.
    Escapes,
    Base64,
    Hex,
}

/// Takes decoded bytes, each with its place in the source.
pub(super) trait Sink {
    fn put(&mut self, byte: u8, source: Range<usize>);

    /// Takes the bytes of one group of base64, each of which lies across two characters.
    fn put_quad(&mut self, bytes: &[u8], start: usize) {
        for (at, &byte) in (start..).zip(bytes) {
            self.put(byte, at..at + 2);
        }
    }

    /// Takes bytes that stand for themselves.
    fn copy(&mut self, bytes: &[u8], start: usize) {
        for (at, &byte) in (start..).zip(bytes) {
            self.put(byte, at..at + 1);
        }
    }
}

/// Keeps the bytes.
impl Sink for Vec<u8> {
    fn put(&mut self, byte: u8, _: Range<usize>) {
        self.push(byte);
    }

    #[inline]
    fn put_quad(&mut self, bytes: &[u8], _: usize) {
        self.extend_from_slice(bytes);
    }

    fn copy(&mut self, bytes: &[u8], _: usize) {
        self.extend_from_slice(bytes);
    }
}

/// Keeps their places, which are needed only once something is found.
impl Sink for Vec<Range<usize>> {
    fn put(&mut self, _: u8, source: Range<usize>) {
        self.push(source);
    }
}

impl Encoding {
    /// Where to start decoding, if the text at `at` really is in this encoding.
    pub fn start(self, text: &[u8], at: usize) -> Option<usize> {
        match self {
            Encoding::Escapes => {
                escape(&text[at..])?;
                let earliest = at.saturating_sub(OVERLAP);
                let line_break = memchr::memrchr(b'\n', &text[earliest..at]);
                Some(line_break.map_or(earliest, |found| earliest + found + 1))
            }
            Encoding::Base64 if starts_wrapped_line(text, at) => Some(at),
            Encoding::Base64 => start_of_text(text, at, 6, quad),
            Encoding::Hex => start_of_text(text, at, 16, |pair| Some([hex_byte(pair)?])),
        }
    }

    /// Decodes from `start`. Returns where it stopped, and whether only the window's size made it.
    pub fn decode(self, text: &[u8], start: usize, out: &mut impl Sink) -> (usize, bool) {
        let window = &text[..text.len().min(start + WINDOW)];
        let end = match self {
            Encoding::Escapes => unescape(window, start, out),
            Encoding::Base64 => base64(window, start, out),
            Encoding::Hex => hex(window, start, out),
        };
        (end, window.len() < text.len() && window.len() - end < 128)
    }
}

/// Calls `work` with an empty buffer. The thread keeps it afterwards, so that a scan allocates nothing.
pub(super) fn with_buffer<T>(work: impl FnOnce(&mut Vec<u8>) -> T) -> T {
    thread_local! {
        static BUFFERS: RefCell<Vec<Vec<u8>>> = const { RefCell::new(Vec::new()) };
    }
    let mut buffer = BUFFERS.with_borrow_mut(Vec::pop).unwrap_or_default();
    let result = work(&mut buffer);
    buffer.clear();
    BUFFERS.with_borrow_mut(|buffers| buffers.push(buffer));
    result
}

/// Calls `work` with one line of text whose escapes are decoded. Several lines stay as they are.
pub(super) fn with_unescaped<T>(text: &[u8], work: impl FnOnce(&[u8]) -> T) -> T {
    with_buffer(|buffer| match unescape(text, 0, buffer) == text.len() {
        true => work(buffer),
        false => work(text),
    })
}

fn is_text(byte: u8) -> bool {
    TEXT[usize::from(byte)]
}

/// If `count` groups from `at` decode to ASCII text, steps back over some more that do, and one
/// that does not, in which the text may begin.
fn start_of_text<const IN: usize, const OUT: usize>(
    text: &[u8],
    at: usize,
    count: usize,
    group: impl Fn(&[u8; IN]) -> Option<[u8; OUT]>,
) -> Option<usize> {
    let is_ascii = |bytes: [u8; OUT]| bytes.iter().all(|&byte| byte.is_ascii() && is_text(byte));
    let ahead = text[at..].as_chunks().0.get(..count)?;
    if !ahead.iter().all(|chunk| group(chunk).is_some_and(is_ascii)) {
        return None;
    }
    let mut start = at;
    for bytes in text[..at]
        .as_rchunks()
        .1
        .iter()
        .rev()
        .take(32)
        .map_while(&group)
    {
        start -= IN;
        if !is_ascii(bytes) {
            break;
        }
    }
    Some(start)
}

#[inline]
fn quad(characters: &[u8; 4]) -> Option<[u8; 3]> {
    let [a, b, c, d] = characters.map(|character| BASE64[usize::from(character)]);
    ((a | b | c | d) != INVALID).then_some([a << 2 | b >> 4, b << 4 | c >> 2, c << 6 | d])
}

fn is_base64(byte: &u8) -> bool {
    BASE64[usize::from(*byte)] != INVALID
}

/// Whether a line of base64 starts at `at` that was wrapped. A value that the wrapping cuts in two
/// may leave too little ASCII on either line to be noticed.
fn starts_wrapped_line(text: &[u8], at: usize) -> bool {
    !text[..at].last().is_some_and(is_base64)
        && WRAP_WIDTHS
            .iter()
            .filter(|width| matches!(text.get(at + *width), Some(b'\r' | b'\n')))
            .any(|width| next_line(text, at + width).is_some())
}

/// Where the base64 goes on, if a full line of it ends at `at` and the next holds nothing else.
fn next_line(text: &[u8], at: usize) -> Option<usize> {
    let rest = text.get(at..)?;
    let next = rest.strip_prefix(b"\r\n").or(rest.strip_prefix(b"\n"))?;
    let width = text[..at]
        .iter()
        .rev()
        .take(80)
        .take_while(|byte| is_base64(byte))
        .count();
    let indent = next
        .iter()
        .take(80)
        .take_while(|byte| b" \t".contains(byte))
        .count();
    let length = next[indent..]
        .iter()
        .take(80)
        .take_while(|byte| is_base64(byte))
        .count();
    let ends_well = next
        .get(indent + length)
        .is_none_or(|byte| b"\r\n=\"'<".contains(byte));
    (WRAP_WIDTHS.contains(&width) && (2..=width).contains(&length) && ends_well)
        .then_some(text.len() - next.len() + indent)
}

/// Decodes until the base64 ends or stops being text.
fn base64(text: &[u8], start: usize, out: &mut impl Sink) -> usize {
    let mut at = start;
    loop {
        while let Some(bytes) = text[at..].first_chunk().and_then(quad) {
            out.put_quad(&bytes, at);
            at += 4;
            if !bytes.iter().all(|&byte| is_text(byte)) && at > start + 4 {
                return at;
            }
        }
        match next_line(text, at) {
            Some(next) => at = next,
            None => break,
        }
    }
    let mut last = [b'A'; 4];
    let length = text[at..].iter().take_while(|byte| is_base64(byte)).count();
    last[..length].copy_from_slice(&text[at..at + length]);
    out.put_quad(
        &quad(&last).unwrap_or_default()[..length.saturating_sub(1)],
        at,
    );
    at + length
}

fn hex_byte(pair: &[u8; 2]) -> Option<u8> {
    hex_number(pair).map(|number| number as u8)
}

fn hex_number(digits: &[u8]) -> Option<u32> {
    let add = |number, &digit| Some(number << 4 | char::from(digit).to_digit(16)?);
    digits.iter().try_fold(0, add)
}

fn hex(text: &[u8], start: usize, out: &mut impl Sink) -> usize {
    let mut at = start;
    while let Some(byte) = text[at..].first_chunk().and_then(hex_byte) {
        out.put(byte, at..at + 2);
        at += 2;
        if at > start + 2 && !is_text(byte) {
            break;
        }
    }
    at
}

/// Decodes to the end of the line.
fn unescape(text: &[u8], start: usize, out: &mut impl Sink) -> usize {
    let end = memchr::memchr(b'\n', &text[start..]).map_or(text.len(), |found| start + found);
    let mut copied = start;
    super::prefilter::escapes(&text[start..end], |offset| {
        let at = start + offset;
        if at >= copied
            && let Some((length, byte)) = escape(&text[at..end])
        {
            out.copy(&text[copied..at], copied);
            if let Some(byte) = byte {
                out.put(byte, at..at + length);
            }
            copied = at + length;
        }
    });
    out.copy(&text[copied..end], copied);
    end
}

/// The length of the escape that starts `text`, and the byte that it stands for unless it is hidden.
#[inline(always)]
fn escape(text: &[u8]) -> Option<(usize, Option<u8>)> {
    let byte = |length, byte| Some((length, Some(byte)));
    match text {
        [b'\\', b'n', ..] => byte(2, b'\n'),
        [b'\\', b'r', ..] => byte(2, b'\r'),
        [b'\\', b't', ..] => byte(2, b'\t'),
        [b'\\', b'b' | b'f', ..] => byte(2, b' '),
        [b'\\', quoted @ (b'"' | b'\'' | b'\\' | b'/' | b'_'), ..] => byte(2, *quoted),
        [b'\\', b'x', rest @ ..] => byte(4, hex_byte(rest.first_chunk()?)?),
        [b'%', rest @ ..] => byte(3, hex_byte(rest.first_chunk()?)?),
        [b'\\', b'u', rest @ ..] => match char::from_u32(hex_number(rest.get(..4)?)?) {
            Some(c) if c.is_ascii() => byte(6, c as u8),
            Some(c) if is_hidden(c) => Some((6, None)),
            // No rule tells one visible non-ASCII character from another.
            _ => byte(6, b' '),
        },
        [0x1b, b'[', rest @ ..] => {
            let last = rest
                .iter()
                .take(64)
                .position(|byte| !(0x20..0x40).contains(byte))?;
            Some((last + 3, None))
        }
        [0x1b, b'(', _, ..] => Some((3, None)),
        [0, ..] => Some((1, None)),
        [0xc2 | 0xcd | 0xd8 | 0xe1..=0xe3 | 0xef | 0xf0 | 0xf3, ..] => {
            let first = text[..text.len().min(4)].utf8_chunks().next()?;
            let c = first.valid().chars().next().filter(|&c| is_hidden(c))?;
            Some((c.len_utf8(), None))
        }
        _ => None,
    }
}
