//! Suggests the right spelling of a word that is not known.

use super::names::letters;

/// The name among `known` of which `word` is a misspelling. Names that are merely alike do not
/// count, because a hint from `month` to `minute`, or from `not_hosts` to `hosts`, would lead to
/// less protection than the author wanted.
pub fn likely_meant<'a>(word: &str, known: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let word: String = letters(word).collect();
    let scored = known.into_iter().filter_map(|name| {
        let spelled: String = letters(name).collect();
        let has_ending = word
            .strip_prefix(&spelled)
            .is_some_and(|end| matches!(end, "ed" | "es"));
        let is_close = word.len().abs_diff(spelled.len()) <= 2;
        let edits = is_close.then(|| strsim::osa_distance(&word, &spelled))?;
        (edits <= 1 || has_ending).then_some((edits, name))
    });
    scored.min().map(|(_, name)| name)
}

/// The likely fix for a `word` that is not among `known`.
pub fn choose(word: &str, known: &[&str]) -> String {
    match likely_meant(word, known.iter().copied()) {
        Some(meant) => format!("did you mean {meant:?}?"),
        None => format!("use one of: {}", known.join(", ")),
    }
}
