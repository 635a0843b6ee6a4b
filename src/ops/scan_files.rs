//! Scans files, folders and standard input for credentials.

use std::io::{self, Read};
use std::path::{Path, PathBuf};

use encoding_rs_io::DecodeReaderBytesBuilder;
use serde::Serialize;
use walkdir::WalkDir;

use super::sarif;
use crate::scan::{self, Finding, Scanner};

/// A file is held in memory while it is scanned.
const MAX_BYTES: u64 = 1 << 30;
/// A file in a folder is taken for binary if it has a NUL this early.
const SNIFFED_BYTES: u64 = 8 * 1024;

/// What a scan found, and what it could not read.
#[derive(Default, Serialize)]
pub struct Report {
    pub findings: Vec<Row>,
    pub files_scanned: usize,
    pub binary_files_skipped: usize,
    pub errors: Vec<String>,
}

/// One value, at a line and a column of characters that both count from 1.
#[derive(Serialize)]
pub struct Row {
    pub file: String,
    pub line: usize,
    pub column: usize,
    /// The line and the column just after the value.
    #[serde(skip)]
    pub end: (usize, usize),
    /// The most specific of `rule_ids`.
    pub rule_id: String,
    pub rule_ids: Vec<String>,
    pub description: String,
}

/// Scans each of `paths`. The path `-`, or no path at all, stands for `input`.
pub fn scan_files(scanner: &Scanner, paths: &[PathBuf], mut input: impl Read) -> Report {
    let mut report = Report::default();
    let standard_input = [PathBuf::from("-")];
    for path in if paths.is_empty() {
        &standard_input
    } else {
        paths
    } {
        match *path == standard_input[0] {
            true => report.add(scanner, path, read(&mut input, false)),
            false => report.add_tree(scanner, path),
        }
    }
    report
}

impl Report {
    /// The report as a SARIF log, in which the files below `cwd` have relative paths.
    pub fn to_sarif(&self, cwd: &Path) -> serde_json::Value {
        let results = self.findings.iter().map(|row| sarif::Finding {
            rule_id: &row.rule_id,
            title: &row.description,
            help: "Remove the credential from the file, and rotate it if it has been shared.",
            message: format!("{} ({})", row.description, row.rule_id),
            file: Path::new(&row.file),
            start: (row.line, row.column),
            end: row.end,
        });
        sarif::log(results, &self.errors, cwd)
    }

    fn add_tree(&mut self, scanner: &Scanner, path: &Path) {
        let entries = WalkDir::new(path).sort_by_file_name().into_iter();
        for entry in entries.filter_entry(|entry| entry.depth() == 0 || entry.file_name() != ".git")
        {
            match entry {
                Ok(entry) if entry.path().is_dir() => {}
                // Inside a folder, a link may lead anywhere and a pipe may never end.
                Ok(entry) if entry.depth() > 0 && !entry.file_type().is_file() => {}
                Ok(entry) => {
                    let bytes = read_file(entry.path(), entry.depth() > 0);
                    self.add(scanner, entry.path(), bytes);
                }
                Err(error) => {
                    let path = error.path().unwrap_or(path).to_owned();
                    let cause = error.into_io_error().unwrap_or(io::ErrorKind::Other.into());
                    self.add(scanner, &path, Err(cause));
                }
            }
        }
    }

    fn add(&mut self, scanner: &Scanner, path: &Path, bytes: io::Result<Option<Vec<u8>>>) {
        let name = || scanner.mask(&path.to_string_lossy()).into_owned();
        match bytes {
            Err(error) => self.errors.push(format!("cannot read {}: {error}", name())),
            Ok(None) => self.binary_files_skipped += 1,
            Ok(Some(bytes)) => {
                self.files_scanned += 1;
                let mut findings = scanner.scan_file(&bytes);
                findings.sort_by_key(|finding| (finding.range().start, finding.range().end));
                let mut position = Position::default();
                for group in findings.chunk_by(|a, b| a.range() == b.range()) {
                    position.advance(&bytes, group[0].range().start);
                    let mut end = position.clone();
                    end.advance(&bytes, group[0].range().end);
                    (self.findings).push(Row::new(scanner, name(), [&position, &end], group));
                }
            }
        }
    }
}

impl Row {
    fn new(
        scanner: &Scanner,
        file: String,
        [position, end]: [&Position; 2],
        group: &[Finding],
    ) -> Row {
        let mut rule_ids: Vec<String> = group
            .iter()
            .map(|finding| finding.rule_id().into())
            .collect();
        // A format's own id comes right after the one that all formats share.
        let shared = rule_ids.iter().position(|id| id == scan::ANY_FORMAT);
        let rule_id = rule_ids[shared.map_or(0, |index| index + 1)].clone();
        rule_ids.sort();
        rule_ids.dedup();
        Row {
            file,
            line: position.line + 1,
            column: position.column + 1,
            end: (end.line + 1, end.column + 1),
            description: scanner.title(&rule_id).unwrap_or_default().into(),
            rule_id,
            rule_ids,
        }
    }
}

/// A place in a text. It only moves forward, so that placing many findings takes one pass.
#[derive(Clone, Default)]
struct Position {
    offset: usize,
    line: usize,
    column: usize,
}

impl Position {
    fn advance(&mut self, text: &[u8], to: usize) {
        for at in self.offset..to {
            match text[at..] {
                [b'\r', b'\n', ..] | [0x80..0xc0, ..] => {}
                [b'\n' | b'\r', ..] => (self.line, self.column) = (self.line + 1, 0),
                _ => self.column += 1,
            }
        }
        self.offset = to;
    }
}

fn read_file(path: &Path, skip_binary: bool) -> io::Result<Option<Vec<u8>>> {
    let file = std::fs::File::open(path)?;
    match file.metadata()?.len() > MAX_BYTES {
        // A large file that is binary is skipped like any other.
        true => read(file.take(SNIFFED_BYTES), skip_binary)?.map_or(Ok(None), |_| Err(too_large())),
        false => read(file, skip_binary),
    }
}

/// The text without its byte order mark, and as UTF-8 if it was UTF-16. `None` is a skipped binary file.
fn read(source: impl Read, skip_binary: bool) -> io::Result<Option<Vec<u8>>> {
    let mut text = DecodeReaderBytesBuilder::new()
        .utf8_passthru(true)
        .strip_bom(true)
        .build(source);
    let mut bytes = Vec::new();
    text.by_ref().take(SNIFFED_BYTES).read_to_end(&mut bytes)?;
    if skip_binary && bytes.contains(&0) {
        return Ok(None);
    }
    // Reading again after the end of input would make a terminal wait for a second one.
    if bytes.len() as u64 == SNIFFED_BYTES {
        text.take(MAX_BYTES).read_to_end(&mut bytes)?;
    }
    match bytes.len() as u64 > MAX_BYTES {
        true => Err(too_large()),
        false => Ok(Some(bytes)),
    }
}

fn too_large() -> io::Error {
    io::Error::other("it is larger than 1 GiB, so scan it in parts")
}
