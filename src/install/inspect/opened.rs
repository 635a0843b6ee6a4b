//! Reads a config together with its records.

use super::inspector::{EntryView, Inspector};
use super::matching::{Adopted, adopt, match_records};
use super::recognise::{PORTABLE, Wrapping, wrapping};
use super::records::{Record, RecordFile, record_path};
use crate::client::{Config, Entry, Reach, read_text_up_to};
use crate::config::{Document, MAX_SIZE};
use crate::install::error::InstallError;
use crate::state::StateError;

/// The most bytes that a config with records may have. Our wraps or its client may have taken it
/// past the usual limit, and it must still be possible to unwrap it.
const MAX_WRAPPED_SIZE: u64 = 16 * MAX_SIZE;

/// A config that has been read, with what is known of its entries.
pub struct Opened<'o> {
    pub inspector: &'o Inspector<'o>,
    pub config: &'o Config<'o>,
    pub text: &'o str,
    pub document: &'o Document<'o>,
    pub record_file: RecordFile<'o>,
    /// The records as they are stored.
    pub records: &'o [Record],
    pub entries: Vec<(Entry<'o>, Option<&'o Record>)>,
    /// The records whose entries are gone.
    pub orphans: Vec<&'o Record>,
    /// Why there are no records, if the record file cannot be read.
    pub record_error: Option<&'o StateError>,
    pub adopted: &'o [Adopted],
    /// Whether the file itself is missing, as it may be on another git branch.
    pub is_missing: bool,
}

impl Opened<'_> {
    pub fn view<'v>(&'v self, entry: &'v Entry) -> EntryView<'v> {
        EntryView {
            inspector: self.inspector,
            config: self.config,
            entry,
        }
    }

    /// Whether an entry is wrapped and its record is lost.
    pub fn has_lost_record(&self) -> bool {
        (self.entries.iter())
            .any(|(entry, record)| record.is_none() && needs_record(self.inspector, entry))
    }
}

/// Reads `config` and its records for `work`, and returns its result and the config's text. A
/// missing config that still has records counts as empty, so that they can be cleared.
pub fn open<T>(
    inspector: &Inspector,
    config: &Config,
    work: impl FnOnce(&Opened) -> T,
) -> Result<(T, String), InstallError> {
    let limit = match record_path(inspector.state, &config.real).exists() {
        true => MAX_WRAPPED_SIZE,
        false => MAX_SIZE,
    };
    // Records are saved before their config changes, so they are read after it.
    let text = read_text_up_to(&config.path, limit);
    let is_missing = text.as_ref().is_err_and(|error| error.is_missing());
    let mut record_file = RecordFile::new(inspector.state, &config.real);
    let records = record_file.records();
    let known = records.as_deref().unwrap_or_default();
    let text = match text {
        Err(error)
            if error.is_missing() && (!known.is_empty() || config.reach == Reach::Recorded) =>
        {
            String::new()
        }
        text => text?,
    };
    let document = config.parse(&text)?;
    let entries = config.entries(&document);
    if entries.is_empty() {
        config.check_shape(&document)?;
    }
    let (mut paired, orphans) = match_records(&document, &entries, known);
    let unrecorded: Vec<_> = (entries.iter().enumerate())
        .filter(|(at, entry)| {
            records.is_ok() && paired[*at].is_none() && needs_record(inspector, entry)
        })
        .collect();
    let adopted = adopt(
        inspector.state,
        config,
        &document,
        &unrecorded,
        &mut record_file,
    );
    for Adopted { at, record, .. } in &adopted {
        paired[*at] = Some(record);
    }
    let counts = |(entry, record): &(Entry, Option<&Record>)| {
        record.is_some() || (!entry.guessed && config.reach != Reach::Recorded)
    };
    let opened = Opened {
        inspector,
        text: &text,
        records: known,
        config,
        document: &document,
        record_file,
        entries: entries.into_iter().zip(paired).filter(counts).collect(),
        orphans,
        record_error: records.as_ref().err(),
        adopted: &adopted,
        is_missing,
    };
    let result = work(&opened);
    drop(opened);
    drop(document);
    Ok((result, text))
}

/// Whether `entry` is wrapped in a way that this state root should have a record of.
fn needs_record(inspector: &Inspector, entry: &Entry) -> bool {
    matches!(wrapping(entry), Wrapping::Ours { program, wrapper, .. }
        if program != PORTABLE && inspector.other_root(&wrapper).is_none())
}
