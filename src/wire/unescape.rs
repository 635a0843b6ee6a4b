//! Decodes the long JSON strings that are full of escapes, such as a file's text. The parser copies
//! each piece between two escapes by its length, and takes more than twice as long.

use fearless_simd::prelude::*;
use fearless_simd::{Level, dispatch, u8x64};

const BLOCK: usize = 64;

/// What each escape of one letter stands for, and 0 for any other.
static ESCAPES: [u8; 256] = {
    let (mut table, mut pairs) = ([0; 256], b"\"\"\\\\//b\x08f\x0cn\nr\rt\t".as_slice());
    while let [letter, byte, rest @ ..] = pairs {
        (table[*letter as usize], pairs) = (*byte, rest);
    }
    table
};

/// The text of the string that `json` starts with, after its opening quote, and the length of its
/// spelling with the closing quote. `None` leaves it to the parser: it is short, plain or invalid.
pub fn long_string<'b>(json: &[u8], buffer: &'b mut Vec<u8>) -> Option<(&'b str, usize)> {
    let first = memchr::memchr2(b'"', b'\\', json.get(..16 * BLOCK)?)?;
    (json[first] == b'\\').then_some(())?;
    let (read, written) = dispatch!(Level::new(), simd => decode(simd, json, buffer))?;
    Some((str::from_utf8(&buffer[..written]).ok()?, read))
}

/// Returns how many bytes were read and written. Each copy takes a whole block, and the next one
/// overwrites what was too much.
#[inline(always)]
fn decode<S: Simd>(simd: S, json: &[u8], out: &mut Vec<u8>) -> Option<(usize, usize)> {
    let (mut start, mut written) = (0, 0);
    loop {
        if out.len() < written + 3 * BLOCK {
            out.resize(written + 64 * BLOCK, 0);
        }
        // The zeros past the end are control characters, so a string that never ends is invalid.
        let (rest, mut padded) = (json.get(start..)?, None);
        let window: &[u8; 2 * BLOCK] = rest.first_chunk().unwrap_or_else(|| {
            let padded = padded.insert([0; 2 * BLOCK]);
            padded[..rest.len()].copy_from_slice(rest);
            padded
        });
        let bytes = u8x64::load_array_ref(simd, window.first_chunk()?);
        let special = bytes.simd_eq(b'"') | bytes.simd_eq(b'\\') | (bytes & 0xe0).simd_eq(0);
        let (mut special, mut read) = (special.to_bitmask(), 0);
        while read < BLOCK {
            let at = special.trailing_zeros() as usize;
            out[written..written + BLOCK].copy_from_slice(&window[read..read + BLOCK]);
            written += at - read;
            read = match (window[at], ESCAPES[usize::from(window[at + 1])]) {
                _ if at == BLOCK => BLOCK,
                (b'\\', byte @ 1..) => {
                    out[written] = byte;
                    written += 1;
                    at + 2
                }
                (b'\\', 0) => {
                    let (character, length) = unicode_escape(&window[at..])?;
                    written += character.encode_utf8(&mut out[written..]).len();
                    at + length
                }
                (b'"', _) => return Some((start + at + 1, written)),
                _ => return None,
            };
            special &= u64::MAX.unbounded_shl(read as u32);
        }
        start += read;
    }
}

/// The character of the `\u` escape, or the pair of them, that `json` starts with, and their length.
pub fn unicode_escape(json: &[u8]) -> Option<(char, usize)> {
    let units = json.chunks(6).map_while(code_unit);
    let character = char::decode_utf16(units).next()?.ok()?;
    Some((character, 6 * character.len_utf16()))
}

/// The UTF-16 code unit of the `\u` escape that `json` starts with.
pub fn code_unit(json: &[u8]) -> Option<u16> {
    let digits = json.strip_prefix(br"\u")?.first_chunk::<4>()?;
    (digits.iter()).try_fold(0, |unit, digit| {
        Some(unit << 4 | char::from(*digit).to_digit(16)? as u16)
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_agrees_with_serde_json_on_valid_and_invalid_strings() {
        let valid = r#"a é 😀 \n \" \\ \/ \b \f \r \t \u0000 \u00E9 \ud83d\ude00 plain-words-of-some-length"#;
        let valid = Vec::from_iter(valid.split(' ').map(str::as_bytes));
        let faults = b"\\x \\u12g4 \\u+123 \\ud83d \\ude00 \\U0041 \\ \x1f \n \xff \xc3 \"";
        let faults = Vec::from_iter(faults.split(|byte| *byte == b' '));
        let (mut random, mut buffer) = (fastrand::Rng::with_seed(1), Vec::new());
        let mut outcomes = [0; 2];
        for _ in 0..2000 {
            let mut pieces = Vec::from_iter((0..400).map(|_| valid[random.usize(..valid.len())]));
            if random.bool() {
                pieces[random.usize(..400)] = faults[random.usize(..faults.len())];
            }
            let end = ["\"", "\",\"\\q\n", ""][random.usize(..3)].as_bytes();
            let json = [b"\"\\n", &pieces.concat()[..], end].concat();

            let mut strings = serde_json::Deserializer::from_slice(&json).into_iter::<String>();
            let expected = strings.next().unwrap().ok();
            let expected = expected
                .as_deref()
                .map(|text| (text, strings.byte_offset() - 1));
            assert_eq!(long_string(&json[1..], &mut buffer), expected);
            outcomes[usize::from(expected.is_some())] += 1;
        }
        assert!(outcomes.iter().all(|count| *count > 500), "{outcomes:?}");
    }
}
