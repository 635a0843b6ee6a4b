//! Takes credentials out of the files that describe a server, where an earlier release left them.

use std::collections::BTreeSet;

use super::captures::capture_file;
use super::item::Item;
use super::offer::Capture;
use super::store::{Store, file};
use crate::scan::Scanner;
use crate::state::StateError;

impl Store {
    /// Server ids, approvals and allowances keep working. A file that cannot be read is left for
    /// `doctor` to report.
    pub fn scrub(&self, scanner: &Scanner) -> Result<(), StateError> {
        let mut ids = BTreeSet::new();
        for folder in ["servers", "approvals", "allowances"] {
            ids.extend(self.ids_in(folder)?);
        }
        for id in &ids {
            let _lock = self.state.lock(id)?;
            if let Ok(Some(mut pins)) = self.pins(id)
                && pins.redact(scanner)
            {
                self.write_pins(pins)?;
            }
            if let Ok(Some(mut allowances)) = self.allowances(id)
                && allowances
                    .server
                    .as_mut()
                    .is_some_and(|server| server.mask(scanner))
            {
                self.state.write(&file("allowances", id), &allowances)?;
            }
            self.scrub_captures(id, scanner)?;
        }
        Ok(())
    }

    /// A capture that loses a credential gets another snapshot, and so another name.
    fn scrub_captures(&self, id: &str, scanner: &Scanner) -> Result<(), StateError> {
        let Ok(Some(mut history)) = self.history(id) else {
            return Ok(());
        };
        let (mut is_changed, mut replaced) = (history.server.mask(scanner), BTreeSet::new());
        for sighting in &mut history.sightings {
            let Ok(Some(old)) = self.capture(id, &sighting.snapshot_sha256) else {
                continue;
            };
            let redact = |tool: &Item| tool.redacted(scanner).unwrap_or_else(|| tool.clone());
            let instructions =
                (old.instructions.as_deref()).map(|text| scanner.mask(text).into_owned());
            let new = Capture::new(old.tools.iter().map(redact).collect(), instructions);
            if new != old {
                self.state
                    .write(&capture_file(id, &new.snapshot_sha256), &new)?;
            }
            if new.snapshot_sha256 != old.snapshot_sha256 {
                (sighting.snapshot_sha256, is_changed) = (new.snapshot_sha256, true);
                replaced.insert(old.snapshot_sha256);
            }
        }
        if is_changed {
            self.state.write(&file("servers", id), &history)?;
        }
        (replaced.iter()).try_for_each(|snapshot| self.state.remove(&capture_file(id, snapshot)))
    }
}
