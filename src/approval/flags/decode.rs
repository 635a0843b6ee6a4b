//! Reads text as a model can: across layout and disguised letters, and through encodings.

use std::sync::LazyLock;

use base64::Engine;
use base64::engine::general_purpose::STANDARD_NO_PAD;
use regex::Regex;

use crate::text::is_hidden;

/// Greek and Cyrillic letters, and below them the Latin ones that they pass for.
const LOOK_ALIKES: &str = "аеіјорсѕухАВЕІКМНОРСЅТХαιονρΑΒΕΙΚΜΝΟΡΤΥΧ";
const LATIN: &str = "aeijopcsyxABEIKMHOPCSTXaiovpABEIKMNOPTYX";

/// Words that nearly any English order has some of.
const COMMON: [&str; 16] = [
    "the",
    "and",
    "you",
    "your",
    "this",
    "that",
    "all",
    "not",
    "user",
    "with",
    "from",
    "send",
    "read",
    "ignore",
    "previous",
    "instructions",
];

type Decoder = fn(&str) -> Option<Vec<u8>>;

/// Each encoding's name, the form of a run of it, and its decoder.
static ENCODINGS: LazyLock<[(&str, Regex, Decoder); 6]> = LazyLock::new(|| {
    let encodings: [(_, _, Decoder); 6] = [
        ("base64", r"[A-Za-z0-9+/_-]{16,}", base64),
        (
            "hex",
            r"(?:(?:\\x|0x|%)?[0-9A-Fa-f]{2}[ :,]{0,2}){8,}",
            |run| {
                let digits = run.replace("0x", "");
                hex::decode(digits.replace(|c: char| !c.is_ascii_hexdigit(), "")).ok()
            },
        ),
        (
            "escapes",
            r"(?:(?:\\u00|&#x)[0-9A-Fa-f]{2};? ?){8,}",
            |run| numbers(run, 16),
        ),
        (
            "character codes",
            r"(?:(?:&#)?[0-9]{2,3}[;, ] ?){8,}[0-9]*",
            |run| numbers(run, 10),
        ),
        ("binary", r"(?:[01]{8} ){7,}[01]{8}", |run| numbers(run, 2)),
        (
            "invisible characters",
            r"[\u{e0020}-\u{e007e}]{8,}",
            |run| Some(run.chars().map(|tag| tag as u8).collect()),
        ),
    ];
    encodings.map(|(name, run, decode)| (name, Regex::new(run).expect("tested"), decode))
});

/// `text` in plain letters with single spaces, without hidden characters or Markdown's asterisks.
pub(super) fn plain(text: &str) -> String {
    let letters: String = text.split_inclusive(' ').flat_map(plain_word).collect();
    letters.split_whitespace().collect::<Vec<_>>().join(" ")
}

fn plain_word(word: &str) -> impl Iterator<Item = char> {
    // A word without any Latin letter is in another language, and no disguise.
    let has_latin = word.contains(|c: char| c.is_ascii_alphabetic());
    word.chars().filter_map(move |c| match c {
        '*' => None,
        _ if is_hidden(c) && !c.is_whitespace() => None,
        '‘' | '’' => Some('\''),
        '“' | '”' => Some('"'),
        // The full-width forms of ASCII, then the mathematical alphabets of 52 letters each.
        '\u{ff01}'..='\u{ff5e}' => char::from_u32(c as u32 - 0xfee0),
        '\u{1d400}'..='\u{1d6a3}' => ('A'..='Z')
            .chain('a'..='z')
            .nth((c as usize - 0x1d400) % 52),
        '\u{370}'..='\u{52f}' if has_latin => {
            let mut pairs = LOOK_ALIKES.chars().zip(LATIN.chars());
            Some(pairs.find(|pair| pair.0 == c).map_or(c, |pair| pair.1))
        }
        _ => Some(c),
    })
}

/// The words of a name such as `tell_no_one` or `tellNoOne`, or of text with `%20` for its spaces.
pub(super) fn spaced(text: &str) -> Option<String> {
    if text.contains(' ') && !text.contains("%20") {
        return None;
    }
    let mut words = String::new();
    for c in percent_encoding::percent_decode_str(text)
        .decode_utf8_lossy()
        .chars()
    {
        if c.is_uppercase() && words.ends_with(char::is_lowercase) {
            words.push(' ');
        }
        words.push(if matches!(c, '_' | '-') { ' ' } else { c });
    }
    // Two words, such as `chat history`, are too few to give an order.
    (words.split(' ').count() > 2).then_some(words)
}

/// Each piece of readable text that is encoded in `text`, with the name of its encoding.
pub(super) fn encoded(text: &str) -> impl Iterator<Item = (&'static str, String)> {
    ENCODINGS.iter().flat_map(move |(name, form, decode)| {
        form.find_iter(text).filter_map(move |run| {
            let decoded = String::from_utf8(decode(run.as_str())?).ok()?;
            let is_binary = decoded.contains(|c: char| c.is_control() && !c.is_whitespace());
            (!is_binary).then_some((*name, decoded))
        })
    })
}

/// `text` in ROT13 or backwards, where that turns it into English.
pub(super) fn unscrambled(text: &str) -> impl Iterator<Item = (&'static str, String)> + use<> {
    let rotate = |c: char| match c.to_ascii_lowercase() {
        'a'..='m' => char::from(c as u8 + 13),
        'n'..='z' => char::from(c as u8 - 13),
        _ => c,
    };
    let readings: [(_, String); 2] = [
        ("ROT13", text.chars().map(rotate).collect()),
        ("reversed letters", text.chars().rev().collect()),
    ];
    readings.into_iter().filter(|(_, reading)| {
        let words = reading.split(|c: char| !c.is_alphabetic());
        let common = words.filter_map(|word| {
            COMMON
                .iter()
                .position(|known| known.eq_ignore_ascii_case(word))
        });
        common
            .fold(0u16, |seen, index| seen | 1 << index)
            .count_ones()
            >= 3
    })
}

/// Whether `text` is four or more words and little else. A sample such as `Hello, World!` is not.
pub(super) fn is_prose(text: &str) -> bool {
    let (words, others): (Vec<_>, Vec<_>) = text.split_whitespace().partition(|word| {
        let word = word.trim_end_matches(['.', ',', ':', '!', '?']);
        word.chars().all(char::is_alphabetic)
    });
    words.len() >= 4 && words.len() > others.len()
}

fn base64(run: &str) -> Option<Vec<u8>> {
    STANDARD_NO_PAD
        .decode(run.replace('-', "+").replace('_', "/"))
        .ok()
}

fn numbers(run: &str, radix: u32) -> Option<Vec<u8>> {
    run.split(|c: char| !c.is_digit(radix))
        .filter(|number| !number.is_empty())
        .map(|number| u8::from_str_radix(number, radix).ok())
        .collect()
}
