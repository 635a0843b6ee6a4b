//! The kinds of wording that steer a model, read from the files in `flags/` on first use.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use include_dir::{Dir, File, include_dir};
use regex::bytes::{Regex, RegexBuilder};
use serde::Deserialize;

static FILES: Dir = include_dir!("$CARGO_MANIFEST_DIR/flags/kinds");
const WORDS: &str = include_str!("../../../flags/words.toml");

/// What ` ... ` stands for in a pattern: up to ten words of the same sentence.
const GAP: &str = r"(?:[^\w .]\S*)?(?: \S*[^ .]){0,10}? [^\w ]*";

pub(super) static KINDS: LazyLock<Vec<Kind>> = LazyLock::new(|| {
    let words = toml_edit::de::from_str(WORDS).expect("the word lists are tested");
    FILES.files().map(|file| Kind::read(file, &words)).collect()
});

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
#[cfg_attr(not(test), expect(dead_code, reason = "the samples are for the tests"))]
pub(super) struct Kind {
    /// What the wording tries to do, as the end of a sentence that starts with "It".
    pub meaning: String,
    patterns: Vec<String>,
    #[serde(skip)]
    pub compiled: Vec<Regex>,
    /// Samples that must raise this flag.
    pub matches: Vec<String>,
    /// Samples that must raise no flag.
    pub passes: Vec<String>,
}

impl Kind {
    fn read(file: &File, words: &BTreeMap<String, Vec<String>>) -> Kind {
        let mut kind: Kind =
            toml_edit::de::from_slice(file.contents()).expect("the kinds are tested");
        let compile = |pattern: &String| {
            let mut pattern = pattern.replace(" ... ", GAP);
            for (name, list) in words {
                let any = format!("(?:{})", list.join("|"));
                pattern = pattern.replace(&format!("{{{name}}}"), &any);
            }
            // ASCII classes and word boundaries keep the search fast on text in any script.
            RegexBuilder::new(&pattern)
                .unicode(false)
                .case_insensitive(true)
                .build()
                .expect("the patterns are tested")
        };
        kind.compiled = kind.patterns.iter().map(compile).collect();
        kind
    }

    /// Words of this kind in `text`. A match whose group `other` names a tool does not count if
    /// `is_own` says that the text may speak for that tool.
    pub fn find(&self, text: &str, is_own: &dyn Fn(&str) -> bool) -> Option<String> {
        let text = text.as_bytes();
        let mut matching = self.compiled.iter().filter(|regex| regex.is_match(text));
        let found = matching.find_map(|regex| {
            regex.captures_iter(text).find(|found| {
                found.name("other").is_none_or(|tool| {
                    let tool = String::from_utf8_lossy(tool.as_bytes());
                    !is_own(
                        tool.trim_end_matches(" tool")
                            .trim_matches(['`', '\'', '"']),
                    )
                })
            })
        })?;
        let words = String::from_utf8_lossy(&found[0]);
        Some(words.trim_start_matches(['.', ',', ' ']).to_owned())
    }
}
