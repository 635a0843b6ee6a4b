//! Checks every chain, signature and seal, and says where one does not hold.

use std::collections::{BTreeMap, BTreeSet};
use std::str::FromStr;

use ed25519_dalek::VerifyingKey;
use jiff::Timestamp;
use serde::Serialize;

use super::chain::{Head, RowTrailer};
use super::error::ReceiptError;
use super::event::Kind;
use super::files::{FOLDER, INDEX_NAME, KEY_PURPOSE, Lines, Listing, LogFile};
use super::index::{Index, Seal, stored_key};
use super::row::Row;
use crate::state::{StateError, StateRoot};

/// The check of a file stops after this many faults.
const MAX_FAULTS: usize = 10;
/// A machine whose proxies are always killed has a great many unsigned ranges.
const MAX_UNSIGNED_RANGES: usize = 100;

/// The public half of the key that signs receipts, written as 64 hex digits.
#[derive(Clone, Copy, Debug)]
pub(crate) struct PublicKey(VerifyingKey);

#[derive(Debug, Default, Serialize)]
pub(crate) struct Report {
    pub ok: bool,
    pub public_key: Option<String>,
    pub files: usize,
    pub receipts: usize,
    /// The time of the oldest receipt. Anything earlier was never written, or was rotated away.
    pub since: Option<Time>,
    /// The time of each server's oldest receipt.
    pub servers_since: BTreeMap<String, Time>,
    /// When the index was last rebuilt. Rows that were removed before then cannot be detected.
    pub index_rebuilt: Option<Time>,
    /// The receipts that their own writer did not sign.
    pub unsigned_receipts: usize,
    pub faults: Vec<Fault>,
    /// The first ranges of unsigned rows.
    pub unsigned: Vec<UnsignedRange>,
    /// The files in the folder that are not logs of this version, and were not checked.
    pub foreign: Vec<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Time(pub Timestamp);

impl Serialize for Time {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(&format_args!("{:.3}", self.0))
    }
}

#[derive(Debug, Serialize)]
pub(crate) struct Fault {
    pub file: String,
    pub line: Option<u64>,
    pub problem: String,
}

/// Rows that are chained, but that no checkpoint or end of their writer follows.
#[derive(Debug, Serialize)]
pub(crate) struct UnsignedRange {
    pub file: String,
    pub first_line: u64,
    pub last_line: u64,
    /// Whether the writer is still running. If not, it was killed.
    pub running: bool,
}

impl FromStr for PublicKey {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<PublicKey, &'static str> {
        let bytes = hex::decode(text.trim()).ok();
        let key = bytes.and_then(|bytes| VerifyingKey::try_from(&bytes[..]).ok());
        key.map(PublicKey)
            .ok_or("give the 64 hex digits that --verify prints as the key")
    }
}

/// Verifies all receipts against `key`, or else against the state root's own key. It takes no lock
/// and writes nothing, so it also works on a read-only copy.
pub(crate) fn verify(state: &StateRoot, key: Option<PublicKey>) -> Result<Report, ReceiptError> {
    // A file is in the index before it is in the folder, so the folder is read first.
    let listing = Listing::of(state)?;
    let mut report = Report {
        foreign: listing.foreign,
        ..Report::default()
    };
    let key_file = format!("keys/{KEY_PURPOSE}.json");
    let key = match key {
        Some(PublicKey(key)) => Some(key),
        None => stored_key(state)?,
    };
    match key {
        Some(key) => report.check_files(state, &listing.logs, &key)?,
        None if listing.logs.iter().all(LogFile::is_newer) => {
            report
                .foreign
                .extend(listing.logs.into_iter().map(|log| log.name));
        }
        None => report.fault(
            &format!("../{key_file}"),
            None,
            "the signing key is missing; name its public half with --public-key",
        ),
    }
    report.public_key = key.map(hex::encode);
    report.ok = report.faults.is_empty();
    Ok(report)
}

impl Report {
    fn check_files(
        &mut self,
        state: &StateRoot,
        logs: &[LogFile],
        key: &VerifyingKey,
    ) -> Result<(), StateError> {
        let read_index = || Index::read(state, key);
        let index = read_index()?;
        let is_there = state.path(FOLDER).join(INDEX_NAME).exists();
        if index.is_none() && (is_there || logs.iter().any(|log| !log.is_newer())) {
            // The first writer may have made the index just now.
            if read_index()?.is_none() {
                let problem = if is_there {
                    "it was edited, or another key signed it"
                } else {
                    "it was removed"
                };
                self.fault(INDEX_NAME, None, problem);
            }
        }
        let indexed = index.iter().flat_map(|index| index.files.keys());
        let names: BTreeSet<_> = indexed.chain(logs.iter().map(|log| &log.name)).collect();
        for name in names {
            let log = LogFile::named(state, name.clone());
            let entry = index
                .as_ref()
                .and_then(|index| index.files.get(name))
                .copied();
            if entry.is_none() && log.is_newer() {
                self.foreign.push(log.name);
            } else if let Some(lines) = log.lines()? {
                if entry.is_none() && index.is_some() {
                    self.fault(name, None, "the signed index does not list it");
                }
                self.files += 1;
                ChainVerifier::new(self, &log, key).run(lines, entry.flatten())?;
            } else if entry.flatten().is_some() {
                // Rotation, which may have run meanwhile, takes the seal away first.
                if read_index()?
                    .is_none_or(|index| index.files.get(name).is_some_and(Option::is_some))
                {
                    self.fault(name, None, "the file was removed");
                }
            }
        }
        Ok(())
    }

    fn count(&mut self, row: &Row) {
        let time = Time(row.time);
        self.receipts += 1;
        self.since = Some(self.since.map_or(time, |since| since.min(time)));
        if row.kind == Kind::Repair {
            self.index_rebuilt = self.index_rebuilt.max(Some(time));
        } else if row.is_traffic()
            && self
                .servers_since
                .get(row.server())
                .is_none_or(|since| time < *since)
        {
            self.servers_since.insert(row.server().to_owned(), time);
        }
    }

    fn fault(&mut self, file: &str, line: Option<u64>, problem: impl Into<String>) {
        self.faults.push(Fault {
            file: file.to_owned(),
            line,
            problem: problem.into(),
        });
    }
}

/// Checks the rows of one file, in order.
struct ChainVerifier<'a> {
    report: &'a mut Report,
    log: &'a LogFile,
    key: &'a VerifyingKey,
    line: u64,
    /// The previous row's number and hash, which are unknown after an unreadable line.
    head: Option<Head>,
    /// Whether a `start` has come, and no `end` since.
    is_open: bool,
    signed_line: u64,
    /// How many receipts have come since that line.
    unsigned_receipts: usize,
    faults: usize,
}

impl<'a> ChainVerifier<'a> {
    fn new(report: &'a mut Report, log: &'a LogFile, key: &'a VerifyingKey) -> ChainVerifier<'a> {
        let head = Some(Head::before(&log.name));
        ChainVerifier {
            report,
            log,
            key,
            line: 0,
            head,
            is_open: false,
            signed_line: 0,
            unsigned_receipts: 0,
            faults: 0,
        }
    }

    fn run(mut self, mut lines: Lines, mut seal: Option<Seal>) -> Result<(), StateError> {
        let was_running = self.log.is_claimed();
        while self.faults < MAX_FAULTS && lines.advance()? {
            self.line += 1;
            if let Err(problem) = self.check(lines.line()) {
                self.fault(self.line, problem);
            }
            seal.take_if(|seal| {
                seal.size == lines.offset && self.head.is_some_and(|head| head.hash == seal.hash)
            });
        }
        let is_running = was_running || self.log.is_claimed();
        if self.faults > 0 {
            return Ok(());
        }
        if seal.is_some() {
            self.fault(
                self.line + 1,
                "the file's signed end is gone: its last rows were removed or replaced".to_owned(),
            );
        } else if self.is_open {
            self.note_unsigned(self.line, is_running);
        }
        // Half a row is what a power cut leaves. It is never shown as a receipt.
        if lines.is_cut_short && !self.is_open && !is_running && self.faults == 0 {
            let line = self.line + 1;
            self.push_unsigned(line, line, false);
        }
        Ok(())
    }

    fn check(&mut self, line: &[u8]) -> Result<(), String> {
        let before = self.head.take();
        let row = str::from_utf8(line).ok().and_then(Row::parse);
        let (row, trailer) = row
            .zip(RowTrailer::read(line))
            .ok_or("this line is not a row: it was edited or added")?;
        self.head = Some(trailer.head);
        let was_open = self.is_open;
        self.is_open = row.kind != Kind::End;
        if row.is_receipt() {
            self.report.count(&row);
            self.unsigned_receipts += 1;
        }

        if let Some(before) = before {
            let (expected, found) = (before.seq + 1, trailer.head.seq);
            if found > expected {
                return Err(format!(
                    "row {found} stands where row {expected} should: rows were removed or reordered"
                ));
            } else if found < expected {
                return Err(format!(
                    "row {found} stands after row {}: rows were reordered or repeated",
                    before.seq
                ));
            } else if before.hash_after(trailer.body) != trailer.head.hash {
                return Err("its hash does not match: this row was edited, or rows before it were rewritten".to_owned());
            } else if !was_open && row.kind != Kind::Start {
                return Err("no signed start comes before this row: it was added".to_owned());
            }
        }
        if row.is_signature() || trailer.signature.is_some() {
            let signed_line = std::mem::replace(&mut self.signed_line, self.line);
            if !trailer.is_signed_by(self.key) {
                return Err(format!(
                    "its signature does not hold: rows from line {} on were rewritten, or another key signed them",
                    signed_line + 1
                ));
            }
            if was_open && row.kind == Kind::Start && self.faults == 0 {
                self.signed_line = signed_line;
                self.note_unsigned(self.line - 1, false);
                self.signed_line = self.line;
            }
            self.unsigned_receipts = 0;
        }
        Ok(())
    }

    /// Notes the rows between the last signed one and `last_line`.
    fn note_unsigned(&mut self, last_line: u64, running: bool) {
        if last_line > self.signed_line {
            self.report.unsigned_receipts += self.unsigned_receipts;
            self.push_unsigned(self.signed_line + 1, last_line, running);
        }
    }

    fn push_unsigned(&mut self, first_line: u64, last_line: u64, running: bool) {
        if self.report.unsigned.len() < MAX_UNSIGNED_RANGES {
            let file = self.log.name.clone();
            self.report.unsigned.push(UnsignedRange {
                file,
                first_line,
                last_line,
                running,
            });
        }
    }

    fn fault(&mut self, line: u64, problem: String) {
        self.faults += 1;
        self.report.fault(&self.log.name, Some(line), problem);
    }
}
