//! Masks the lines that a server prints on stdout and that are no messages, for the log.

use crate::scan::Scanner;
use crate::wire::content;

#[derive(Default)]
pub struct Printed {
    is_in_key: bool,
    /// The end of the last line, which may name a value on the next.
    last: String,
}

impl Printed {
    /// `None` for a line of a private key's body, which by itself looks like nothing.
    pub fn mask(&mut self, line: &[u8], scanner: &Scanner) -> Option<String> {
        let text = String::from_utf8_lossy(content(line));
        let both = format!("{}\n{text}", self.last);
        let shown = (!self.is_in_key).then(|| scanner.mask(&both));
        self.last = text[text.floor_char_boundary(text.len().saturating_sub(256))..].to_owned();
        let opens_key = text.contains("-----BEGIN") && text.contains("PRIVATE KEY");
        self.is_in_key = (self.is_in_key || opens_key) && !text.contains("-----END");
        Some(shown?.rsplit('\n').next()?.to_owned())
    }
}
