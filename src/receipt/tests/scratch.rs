//! A state root for one test, and ways to fill and read its receipts.

use std::path::PathBuf;

use crate::receipt::files::Listing;
use crate::receipt::*;
use crate::state::StateRoot;

pub const NOW: u64 = 1_798_218_471_381;

pub struct Scratch {
    pub state: StateRoot,
    _dir: tempfile::TempDir,
}

impl Scratch {
    pub fn new() -> Scratch {
        let dir = tempfile::tempdir().unwrap();
        Scratch {
            state: StateRoot::new(dir.path()),
            _dir: dir,
        }
    }

    /// A writer that has logged a call at each of these times after `NOW`.
    pub fn writer(&self, times: impl IntoIterator<Item = u64>) -> Log {
        let mut log = Log::new(&self.state);
        times
            .into_iter()
            .for_each(|ms| log.append(&call(ms)).unwrap());
        log
    }

    pub fn files(&self) -> Vec<PathBuf> {
        let logs = Listing::of(&self.state).unwrap().logs;
        logs.into_iter().map(|log| log.path).collect()
    }

    pub fn lines(&self) -> Vec<String> {
        let text = std::fs::read_to_string(&self.files()[0]).unwrap();
        text.split_inclusive('\n').map(str::to_owned).collect()
    }

    pub fn rewrite(&self, lines: &[String]) {
        std::fs::write(&self.files()[0], lines.concat()).unwrap();
    }

    pub fn verify(&self) -> Report {
        verify(&self.state, None).unwrap()
    }

    #[track_caller]
    pub fn assert_fault(&self, line: Option<u64>, problem: &str) {
        let report = self.verify();
        let first = report.faults.first();
        let is_found =
            first.is_some_and(|fault| fault.line == line && fault.problem.contains(problem));
        assert!(is_found && !report.ok, "{report:?}");
    }
}

pub fn call(ms: u64) -> Event<'static> {
    Event {
        time_ms: NOW + ms,
        server_id: "0123456789abcdef0123456789abcdef",
        tool: Some("echo"),
        allowed: true,
        reason: "observe_mode",
        ..Event::default()
    }
}

pub fn times(reader: &mut Reader) -> Vec<u64> {
    let mut times = Vec::new();
    let note = |row: &Row, _: &str| {
        times.push(row.time.as_millisecond() as u64 - NOW);
        true
    };
    reader.read(note).unwrap();
    times
}

pub fn joined(scratch: &Scratch, filter: Filter) -> Vec<Row> {
    let mut rows = Vec::new();
    let keep = |row| {
        rows.push(row);
        true
    };
    Reader::new(&scratch.state, filter)
        .read_joined(keep)
        .unwrap();
    rows
}

pub fn totals(scratch: &Scratch) -> Counts {
    let mut totals = Counts::default();
    joined(scratch, Filter::default())
        .iter()
        .for_each(|row| totals.add(row));
    totals
}
