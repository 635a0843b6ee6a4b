//! Why a text is not a config, and where.

use super::lines;

/// How deeply lists and maps may be nested.
pub const MAX_DEPTH: usize = 128;

/// Why a text is not a config. It never quotes the text, which may hold secrets.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{reason} at line {line}, column {column}")]
pub struct ParseError {
    reason: String,
    line: usize,
    column: usize,
}

impl ParseError {
    pub(super) fn at(text: &str, offset: usize, reason: impl ToString) -> ParseError {
        let before = &text[..text.floor_char_boundary(offset)];
        ParseError {
            reason: reason.to_string(),
            line: before.matches('\n').count() + 1,
            column: lines::column(text, before.len()) + 1,
        }
    }

    pub(super) fn too_deep(text: &str, offset: usize) -> ParseError {
        ParseError::at(text, offset, format!("nesting deeper than {MAX_DEPTH}"))
    }
}

/// The text of a config's bytes. Every client reads UTF-8.
pub fn decode(bytes: Vec<u8>) -> Result<String, ParseError> {
    String::from_utf8(bytes).map_err(|error| {
        let valid = &error.as_bytes()[..error.utf8_error().valid_up_to()];
        let reason = "text that is not UTF-8 (save the file as UTF-8)";
        ParseError::at(&String::from_utf8_lossy(valid), valid.len(), reason)
    })
}
