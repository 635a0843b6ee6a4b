//! Suggests the right spelling of a word that is not known.

/// The name among `known` that `word` is most likely a slip for.
pub(crate) fn likely_meant<'a>(
    word: &str,
    known: impl IntoIterator<Item = &'a str>,
) -> Option<&'a str> {
    let word = word.trim().to_lowercase();
    let likeness = |name: &str| strsim::jaro_winkler(&word, &name.to_lowercase());
    let scored = known.into_iter().map(|name| (likeness(name), name));
    let best = scored.max_by(|a, b| a.0.total_cmp(&b.0))?;
    (best.0 > 0.8).then_some(best.1)
}

/// The likely fix for a `word` that is not among `known`.
pub fn choose(word: &str, known: &[&str]) -> String {
    match likely_meant(word, known.iter().copied()) {
        Some(meant) => format!("did you mean {meant:?}?"),
        None => format!("use one of: {}", known.join(", ")),
    }
}
