//! The regular expressions of argument rules.
//!
//! A class such as `\w` has hundreds of Unicode ranges, and a counted repetition copies them all,
//! so `\w{1,255}` would compile to megabytes. But an expression can tell apart only a few groups of
//! characters. It is compiled for one character of each group, and every character of a value is
//! replaced by that one before the match. The result is the same.

use std::borrow::Cow;
use std::fmt::{self, Display};

use regex::{Regex, RegexBuilder};
use regex_syntax::hir::{Class, ClassUnicode, ClassUnicodeRange, Hir, HirKind, Look, Repetition};

#[derive(Clone, Debug)]
pub struct Pattern {
    written: String,
    regex: Regex,
    /// Ranges of characters, in order, each with the character that stands for it.
    stand_ins: Vec<(ClassUnicodeRange, char)>,
}

impl Pattern {
    /// A pattern that may match any part of a value.
    pub fn anywhere(written: &str) -> Result<Pattern, String> {
        Pattern::compile(written, |hir| hir)
    }

    /// A pattern that must cover the whole value, so that `main` does not admit `main; reboot`.
    pub fn whole(written: &str) -> Result<Pattern, String> {
        let anchor = |hir| Hir::concat(vec![Hir::look(Look::Start), hir, Hir::look(Look::End)]);
        Pattern::compile(written, anchor)
    }

    pub fn is_match(&self, text: &str) -> bool {
        let stand_in = |c: char| {
            let at = self.stand_ins.partition_point(|(range, _)| range.end() < c);
            let found = self
                .stand_ins
                .get(at)
                .filter(|(range, _)| range.start() <= c);
            found.map_or(c, |(_, stand_in)| *stand_in)
        };
        self.regex.is_match(&match text.is_ascii() {
            true => Cow::Borrowed(text),
            false => text.chars().map(stand_in).collect(),
        })
    }

    fn compile(written: &str, anchor: fn(Hir) -> Hir) -> Result<Pattern, String> {
        // JSON turns the `\b` that was meant as a word boundary into a backspace.
        if written.contains('\u{8}') {
            return Err(r"the pattern holds a backspace; for a word boundary write \\b".to_owned());
        }
        let invalid = |error: regex_syntax::Error| {
            let error = error.to_string();
            let cause = error.rsplit("error: ").next().unwrap_or_default();
            format!("{written:?} is not a valid regular expression ({cause}); correct it")
        };
        let hir = anchor(regex_syntax::parse(written).map_err(invalid)?);

        let mut stand_ins = Vec::new();
        let (mut alphabet, groups) = groups(&hir);
        for group in groups {
            let first = group.ranges()[0].start();
            alphabet.push(ClassUnicodeRange::new(first, first));
            stand_ins.extend(group.iter().map(|range| (*range, first)));
        }
        stand_ins.sort_unstable();
        // The depth was limited when the pattern was parsed, and printing it adds parentheses.
        let regex = RegexBuilder::new(&narrow(&hir, &alphabet).to_string())
            .nest_limit(u32::MAX)
            .build();
        Ok(Pattern {
            regex: regex
                .map_err(|_| format!("{written:?} is too large; lower its repetition counts"))?,
            written: written.to_owned(),
            stand_ins,
        })
    }
}

impl Display for Pattern {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "/{}/", self.written)
    }
}

/// The characters that stand for themselves, which are ASCII and those that `hir` spells out, and
/// all others in groups whose members it cannot tell apart. No group is empty.
fn groups(hir: &Hir) -> (ClassUnicode, Vec<ClassUnicode>) {
    let boundaries = hir.properties().look_set().contains_word_unicode();
    let word = boundaries
        .then(|| regex_syntax::parse(r"\w").ok())
        .flatten();
    let mut literal = vec![ClassUnicodeRange::new('\0', '\x7f')];
    let mut classes = Vec::new();
    let mut parts: Vec<_> = word.iter().chain([hir]).collect();
    while let Some(part) = parts.pop() {
        match part.kind() {
            HirKind::Literal(text) => {
                let text = String::from_utf8_lossy(&text.0);
                literal.extend(text.chars().map(|c| ClassUnicodeRange::new(c, c)));
            }
            HirKind::Class(Class::Unicode(class)) => classes.push(class),
            other => parts.extend(other.subs()),
        }
    }

    let literal = ClassUnicode::new(literal);
    let mut others = literal.clone();
    others.negate();
    let mut groups = vec![others];
    for class in classes.into_iter().filter(|class| !class.is_ascii()) {
        let split = groups.into_iter().flat_map(|mut outside| {
            let mut inside = outside.clone();
            inside.intersect(class);
            outside.difference(class);
            [inside, outside]
        });
        groups = split.filter(|group| !group.ranges().is_empty()).collect();
    }
    (literal, groups)
}

/// `hir` with each class cut down to the characters of `alphabet`, and without capture groups.
fn narrow(hir: &Hir, alphabet: &ClassUnicode) -> Hir {
    let each = |parts: &[Hir]| parts.iter().map(|part| narrow(part, alphabet)).collect();
    match hir.kind() {
        HirKind::Class(Class::Unicode(class)) => {
            let mut class = class.clone();
            class.intersect(alphabet);
            Hir::class(Class::Unicode(class))
        }
        HirKind::Repetition(repetition) => Hir::repetition(Repetition {
            // Printed without a group, `(?:a+)?` would be read as the lazy `a+?`.
            sub: Box::new(group(narrow(&repetition.sub, alphabet))),
            ..*repetition
        }),
        HirKind::Capture(capture) => narrow(&capture.sub, alphabet),
        HirKind::Concat(parts) => Hir::concat(each(parts)),
        HirKind::Alternation(parts) => Hir::alternation(each(parts)),
        _ => hir.clone(),
    }
}

/// Puts a repetition in parentheses.
fn group(hir: Hir) -> Hir {
    match hir.kind() {
        HirKind::Repetition(_) => Hir::capture(regex_syntax::hir::Capture {
            index: 1,
            name: None,
            sub: Box::new(hir),
        }),
        _ => hir,
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    #[test]
    fn long_repetitions_of_unicode_classes_load_and_count_characters() {
        for (written, letter) in [
            (r"[\w./-]{1,255}", "é"),
            (r"[\p{L}\p{N} ]{1,255}", "語"),
            (r"(?i)\S{1,255}", "a"),
        ] {
            let pattern = Pattern::whole(written).unwrap();
            assert!(pattern.is_match(&letter.repeat(255)), "{written}");
            assert!(!pattern.is_match(&letter.repeat(256)), "{written}");
            assert!(!pattern.is_match("a\u{2028}"), "{written}");
            assert!(pattern.regex.as_str().len() < 100, "{}", pattern.regex);
        }
        assert!(Pattern::whole(r"\w{1,4096}").is_ok());
        let error = Pattern::whole(r"((\w{999}){999}){999}").unwrap_err();
        assert!(error.contains("too large"), "{error}");
    }

    #[test]
    fn the_deepest_pattern_that_parses_also_compiles() {
        let written = format!("{}a{}", "(?:".repeat(124), ")+".repeat(124));
        assert!(Pattern::whole(&written).unwrap().is_match("aa"));
    }

    fn expression() -> impl Strategy<Value = String> {
        const ATOMS: &[&str] = &[
            "a",
            "é",
            "語",
            ".",
            r"\w",
            r"\W",
            r"\d",
            r"\s",
            r"\b",
            r"\B",
            r"\p{Greek}",
            "[^é]",
            "[à-ü]",
            "(?i:k)",
            "(?i:É)",
            r"(?-u:\w)",
            r"(?-u:\b)",
            "^",
            "(?m:$)",
            "",
            r"[a&&b]",
            r"\-",
        ];
        let atom = prop::sample::select(ATOMS).prop_map(str::to_owned);
        atom.prop_recursive(3, 8, 2, |inner| {
            let count = prop::sample::select(&["?", "*", "+", "{2}", "+?"][..]);
            prop_oneof![
                (inner.clone(), inner.clone()).prop_map(|(a, b)| a + &b),
                (inner.clone(), inner.clone()).prop_map(|(a, b)| format!("({a}|{b})")),
                (inner, count).prop_map(|(a, count)| format!("(?:{a}){count}")),
            ]
        })
    }

    proptest! {
        #![proptest_config(ProptestConfig { cases: 96, rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn a_pattern_matches_what_the_plain_expression_does(
            written in expression(),
            texts in prop::collection::vec("[ak1 éÉü語λ٣\u{212a}\u{a0}😀\n-]{0,3}", 60),
        ) {
            let (anywhere, whole) = (Pattern::anywhere(&written).unwrap(), Pattern::whole(&written).unwrap());
            let plain = Regex::new(&written).unwrap();
            let anchored = Regex::new(&format!(r"\A(?:{written})\z")).unwrap();
            for text in texts {
                prop_assert_eq!(anywhere.is_match(&text), plain.is_match(&text), "{:?}", text);
                prop_assert_eq!(whole.is_match(&text), anchored.is_match(&text), "{:?}", text);
            }
        }
    }
}
