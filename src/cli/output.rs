//! Printing. Colour reaches only a terminal, and a reader that goes away is not an error.

use std::fmt;
use std::io::{self, Write};
use std::sync::OnceLock;

use anstyle::{AnsiColor, Style};
use serde::Serialize;

/// Prints a line of a result. Outside text goes through [`crate::text::visible`] first.
macro_rules! say {
    () => { say!("") };
    ($($format:tt)*) => { $crate::cli::output::to_stdout(format_args!($($format)*)) };
}

/// Prints a line of a warning, an error or progress.
macro_rules! warn {
    ($($format:tt)*) => { $crate::cli::output::to_stderr(format_args!($($format)*)) };
}

pub const GOOD: Style = AnsiColor::Green.on_default();
pub const CAUTION: Style = AnsiColor::Yellow.on_default();
pub const BAD: Style = AnsiColor::Red.on_default();
pub const COMMAND: Style = AnsiColor::Cyan.on_default();
pub const HEADING: Style = Style::new().bold();
pub const QUIET: Style = Style::new().dimmed();

static LOST: OnceLock<io::Error> = OnceLock::new();

pub fn to_stdout(line: fmt::Arguments<'_>) {
    // Work that changes files must run to its end even if nobody reads about it.
    is_heard(writeln!(anstream::stdout().lock(), "{line}"));
}

/// Whether a write to stdout went through. If it did not, that is kept for [`lost`].
pub fn is_heard(written: io::Result<()>) -> bool {
    let Err(error) = written else { return true };
    if error.kind() != io::ErrorKind::BrokenPipe {
        LOST.get_or_init(|| error);
    }
    false
}

/// Why some of the result was not written, as on a full disk.
pub fn lost() -> Option<&'static io::Error> {
    LOST.get()
}

pub fn to_stderr(line: fmt::Arguments<'_>) {
    let _ = writeln!(anstream::stderr().lock(), "{line}");
}

pub fn caution(message: impl ToString) {
    let message = message.to_string();
    warn!(
        "{CAUTION}warning:{CAUTION:#} {}",
        crate::text::visible(&message)
    );
}

/// Fills lines to `width`, breaking at spaces alone, so that paths and flags can be copied.
pub fn filling<'a>(width: usize) -> textwrap::Options<'a> {
    textwrap::Options::new(width)
        .wrap_algorithm(textwrap::WrapAlgorithm::FirstFit)
        .word_separator(textwrap::WordSeparator::AsciiSpace)
        .word_splitter(textwrap::WordSplitter::NoHyphenation)
}

/// Prints the result of a `--json` run. Hidden characters are written as JSON escapes, so the
/// values stay exact and the terminal stays safe.
pub fn json(value: &impl Serialize) -> Result<(), serde_json::Error> {
    say!("{}", escape_hidden(&serde_json::to_string_pretty(value)?));
    Ok(())
}

/// JSON text with the same meaning and no hidden characters other than its line breaks.
pub fn escape_hidden(json: &str) -> String {
    let mut escaped = String::with_capacity(json.len());
    for c in json.chars() {
        if c == '\n' || !crate::text::is_hidden(c) {
            escaped.push(c);
        } else {
            escaped.extend(
                c.encode_utf16(&mut [0; 2])
                    .iter()
                    .map(|unit| format!("\\u{unit:04x}")),
            );
        }
    }
    escaped
}

/// The columns and rows of the terminal on stdout, if there is one and its size is known.
pub fn terminal_size() -> Option<(usize, usize)> {
    terminal_size::terminal_size_of(std::io::stdout())
        .map(|(width, height)| (width.0.into(), height.0.into()))
}

/// A time in milliseconds since 1970, as this machine's clock shows it.
pub fn local_time(time_ms: u64) -> String {
    let time = jiff::Timestamp::from_millisecond(time_ms as i64).unwrap_or_default();
    time.to_zoned_datetime(jiff::tz::TimeZone::system())
        .strftime("%F %T")
        .to_string()
}
