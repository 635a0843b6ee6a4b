//! Sends the receipts that a collector does not have yet. The cursor is stored only after the
//! collector has taken a batch, so a row can be sent twice but is never skipped.

use super::collector::Collector;
use super::error::OtlpError;
use super::payload;
use super::settings::Settings;
use crate::digest::sha256_hex;
use crate::host::{Host, now_ms};
use crate::receipt::{Cursor, Filter};
use crate::state::StateRoot;

pub struct Exporter<'a> {
    collector: Collector,
    filter: Filter,
    state: &'a StateRoot,
    /// Names the cursor. Each collector has its own for each filter.
    id: String,
}

/// What was sent so far.
#[derive(Default)]
pub struct Sent {
    pub records: usize,
    /// The records that the collector rejected. The protocol forbids sending them again.
    pub rejected: u64,
    /// The stored lines that are not rows.
    pub unreadable: usize,
}

impl<'a> Exporter<'a> {
    /// Without a `url`, the standard variables must name the collector. There is no default.
    pub fn new(
        url: Option<&str>,
        filter: Filter,
        host: &Host,
        state: &'a StateRoot,
    ) -> Result<Exporter<'a>, OtlpError> {
        let collector = Collector::new(Settings::new(url, host)?, host)?;
        // `--since 1h` is another time in each run, and must still resume.
        let destination = serde_json::json!([
            collector.origin(),
            collector.settings.url.path(),
            filter.server,
            filter.tool,
            filter.client,
            filter.project.as_ref().map(|path| path.to_string_lossy()),
            filter.denied,
            filter.since.is_some(),
        ]);
        Ok(Exporter {
            id: sha256_hex(destination.to_string())[..32].to_owned(),
            collector,
            filter,
            state,
        })
    }

    pub fn collector(&self) -> String {
        self.collector.origin()
    }

    /// Sends all that is new, and adds it to `sent`, also if a later batch fails.
    pub fn send_new(&self, sent: &mut Sent) -> Result<(), OtlpError> {
        let file = format!("exports/{}.json", self.id);
        let _lock = self.state.lock(&format!("export-{}", self.id))?;
        let mut cursor: Cursor = self.state.read(&file)?.unwrap_or_default();
        loop {
            let batch = cursor.next_batch(self.state, &self.filter)?;
            if batch.cursor == cursor {
                return Ok(());
            }
            if !batch.rows.is_empty() {
                let resource = &self.collector.settings.resource;
                let request = payload::request(&batch.rows, resource, now_ms());
                sent.rejected = sent.rejected.saturating_add(self.collector.post(&request)?);
            }
            sent.records += batch.rows.len();
            sent.unreadable += batch.unreadable;
            cursor = batch.cursor;
            self.state.write(&file, &cursor)?;
        }
    }
}
