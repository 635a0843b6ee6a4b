//! Headings, columns and notes, as the commands that read configs print them.

use std::path::Path;
use std::sync::{LazyLock, OnceLock};

use serde::Serialize;
use unicode_width::UnicodeWidthStr;

use crate::cli::Context;
use crate::cli::output::{COMMAND, HEADING, QUIET, filling, terminal_size};
use crate::client::Catalog;
use crate::install::{Code, Note};
use crate::scan::{self, Scanner};
use crate::state::StateRoot;
use crate::text::visible;

/// A longer name does not widen the column for the other lines.
const WIDEST_NAME: usize = 28;

/// A [`Note`] with its command as the user should type it.
#[derive(Serialize)]
pub struct Remark {
    pub code: Code,
    pub message: String,
    pub command: Option<String>,
}

impl Remark {
    pub fn new(note: &Note, context: &Context) -> Remark {
        let words = note
            .command
            .as_ref()
            .map(|words| words.iter().map(String::as_str).collect::<Vec<_>>());
        Remark {
            code: note.code,
            message: masked(&note.message),
            command: words.map(|words| masked(&context.suggest(&words))),
        }
    }

    pub fn all(notes: &[Note], context: &Context) -> Vec<Remark> {
        notes
            .iter()
            .map(|note| Remark::new(note, context))
            .collect()
    }
}

/// The state root whose credential rules [`masked`] applies.
static STATE: OnceLock<StateRoot> = OnceLock::new();

/// Has [`masked`] apply the user's rules in `state`. They are loaded when they are first needed.
pub fn use_rules(state: &StateRoot) {
    STATE.get_or_init(|| state.clone());
}

/// Text that may repeat a config's words, without the credentials in it.
pub fn masked(text: &str) -> String {
    // The commands report rules that do not load, and that error is itself printed through here.
    static SCANNER: LazyLock<Scanner> = LazyLock::new(|| {
        STATE
            .get()
            .and_then(|state| scan::load(state).ok())
            .unwrap_or_default()
    });
    SCANNER.mask(text).into_owned()
}

/// Prints the line that a config's entries stand under. `client` is an id.
pub fn heading(client: &str, path: &Path, catalog: &Catalog, context: &Context) {
    let name = catalog
        .clients
        .iter()
        .find(|known| known.id == client)
        .map_or(client, |known| &known.name);
    say!(
        "{HEADING}{}{HEADING:#}  {QUIET}{}{QUIET:#}",
        visible(name),
        context.show_path(path)
    );
}

pub fn print_remark(remark: &Remark, indent: usize) {
    print_wrapped(&remark.message, indent);
    if let Some(command) = &remark.command {
        say!("{:indent$}{COMMAND}{command}{COMMAND:#}", "");
    }
}

/// Prints `text`, filled to the terminal's width. A pipe gets one line, which is easier to search.
pub fn print_wrapped(text: &str, indent: usize) {
    let width = terminal_size().map_or(usize::MAX, |(columns, _)| {
        columns.saturating_sub(indent).clamp(30, 100)
    });
    for line in textwrap::wrap(&visible(text), filling(width).break_words(false)) {
        say!("{:indent$}{line}", "");
    }
}

/// The width of a column of names.
pub fn width_of<'n>(names: impl Iterator<Item = &'n str>) -> usize {
    names
        .map(|name| visible(&masked(name)).width())
        .filter(|width| *width <= WIDEST_NAME)
        .max()
        .unwrap_or(0)
}

/// `name`, made visible and filled to `width` columns.
pub fn pad(name: &str, width: usize) -> String {
    let name = masked(name);
    let name = visible(&name);
    format!("{name}{}", " ".repeat(width.saturating_sub(name.width())))
}
