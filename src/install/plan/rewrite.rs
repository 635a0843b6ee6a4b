//! Applies the edits of many entries to one text, and sets aside those that cannot be made.

use crate::config::{Document, Edit, EditError};

/// Makes as many of `edits` as can be made. Returns the new text, and for each edit the digest of
/// its entry or why it failed.
pub fn rewrite(
    document: &Document,
    edits: &[Edit],
) -> (Option<String>, Vec<Result<String, EditError>>) {
    /// Bisects the edits, which takes far fewer parses than trying each of them alone.
    fn find_failures(
        document: &Document,
        edits: &[&Edit],
        error: EditError,
        verdicts: &mut Vec<Option<EditError>>,
    ) {
        if edits.len() == 1 {
            return verdicts.push(Some(error));
        }
        for half in edits.chunks(edits.len().div_ceil(2)) {
            match document.rewrite(half) {
                Ok(_) => verdicts.extend(half.iter().map(|_| None)),
                Err(error) => find_failures(document, half, error, verdicts),
            }
        }
    }

    let all: Vec<&Edit> = edits.iter().collect();
    let mut verdicts = Vec::new();
    match (!all.is_empty()).then(|| document.rewrite(&all)) {
        None => return (None, Vec::new()),
        Some(Ok(done)) => return (Some(done.text), done.digests.into_iter().map(Ok).collect()),
        Some(Err(error)) => find_failures(document, &all, error, &mut verdicts),
    }
    let good: Vec<&Edit> = all
        .iter()
        .zip(&verdicts)
        .filter(|(_, verdict)| verdict.is_none())
        .map(|(edit, _)| *edit)
        .collect();
    let done = document.rewrite(&good).ok().filter(|_| !good.is_empty());
    let (text, digests) = done.map(|done| (done.text, done.digests)).unzip();
    let mut digests = digests.into_iter().flatten();
    let result = |verdict: Option<EditError>| {
        verdict.map_or_else(|| digests.next().ok_or(EditError::Layout), Err)
    };
    (text, verdicts.into_iter().map(result).collect())
}
