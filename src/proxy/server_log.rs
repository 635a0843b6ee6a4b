//! Passes what the server writes on stderr to the client's log, with its credentials masked.

use std::convert::Infallible;
use std::io::{self, Read};
use std::sync::Arc;
use std::sync::mpsc::{Receiver, RecvTimeoutError, Sender, channel, sync_channel};
use std::time::{Duration, Instant};

use super::stderr::Stderr;
use crate::launch::confine::Hints;
use crate::scan::Scanner;

/// How much of the text before is scanned again with new text. A private key fits.
const CONTEXT: usize = 8 << 10;
/// The most that is held of a line that has not ended.
const LONGEST_LINE: usize = 64 << 10;
/// How long the whole words of such a line are held, and how long its last word, which may be the
/// start of a credential.
const HOLD_WORDS: Duration = Duration::from_millis(100);
const HOLD_LAST_WORD: Duration = Duration::from_secs(1);
/// How long to wait for the end of a log that a daemon of the server's may be holding open.
const LINGER: Duration = Duration::from_millis(500);

/// How many hints one start of a server gets.
const MOST_HINTS: usize = 20;

/// Closes when the whole log has been passed on.
pub struct ServerLog(Receiver<Infallible>);

/// Masks a stream in pieces.
struct Masker {
    scanner: Arc<Scanner>,
    /// The end of what has been passed on, and then what is held.
    text: Vec<u8>,
    passed: usize,
}

/// Follows a confined server's errors about paths with the commands that grant them.
struct Adviser {
    hints: Hints,
    given: Vec<String>,
}

impl ServerLog {
    pub fn start(
        mut pipe: impl Read + Send + 'static,
        scanner: Arc<Scanner>,
        hints: Option<Hints>,
        stderr: Stderr,
    ) -> io::Result<ServerLog> {
        let (running, ended) = channel();
        std::thread::Builder::new().spawn(move || {
            let (sender, chunks) = sync_channel(4);
            let masker = Masker {
                scanner,
                text: Vec::new(),
                passed: 0,
            };
            let adviser = hints.map(|hints| Adviser {
                hints,
                given: Vec::new(),
            });
            // Most servers write nothing, and need no second thread.
            let mut unstarted = Some(move || masker.run(&chunks, &stderr, adviser, running));
            let mut chunk = [0; 8 << 10];
            while let Ok(count @ 1..) = pipe.read(&mut chunk) {
                if let Some(run) = unstarted.take() {
                    _ = std::thread::Builder::new().spawn(run);
                }
                _ = sender.send(chunk[..count].to_vec());
            }
        })?;
        Ok(ServerLog(ended))
    }

    /// Waits for the last lines of a server that has ended.
    pub fn finish(self) {
        _ = self.0.recv_timeout(LINGER);
    }
}

impl Masker {
    fn run(
        mut self,
        chunks: &Receiver<Vec<u8>>,
        stderr: &Stderr,
        mut adviser: Option<Adviser>,
        _running: Sender<Infallible>,
    ) {
        let mut held_since = Instant::now();
        loop {
            let received = match self.held().is_empty() {
                true => chunks
                    .recv()
                    .map_err(Into::into)
                    .inspect(|_| held_since = Instant::now()),
                false => chunks.recv_timeout(HOLD_WORDS),
            };
            let has_ended = received == Err(RecvTimeoutError::Disconnected);
            self.text.extend(received.unwrap_or_default());
            let held = self.held();
            let after_last =
                |is_end: fn(&u8) -> bool| held.iter().rposition(is_end).map(|at| at + 1);
            let length = match (
                after_last(|byte| b"\r\n".contains(byte)),
                held_since.elapsed(),
            ) {
                _ if has_ended => held.len(),
                (Some(lines), _) => lines,
                _ if held.len() > LONGEST_LINE => held.len() - CONTEXT,
                (_, time) if time < HOLD_WORDS => 0,
                (_, time) => after_last(u8::is_ascii_whitespace)
                    .unwrap_or(if time < HOLD_LAST_WORD { 0 } else { held.len() }),
            };
            if length > 0 {
                let mut text = self.take(length);
                if let Some(adviser) = &mut adviser {
                    adviser.advise(&mut text);
                }
                stderr.append_when_there_is_room(&text);
                held_since = Instant::now();
            }
            if has_ended {
                return;
            }
        }
    }

    fn held(&self) -> &[u8] {
        &self.text[self.passed..]
    }

    /// The next `length` bytes, masked in the light of the text around them.
    fn take(&mut self, length: usize) -> Vec<u8> {
        let (mut masked, mut copied, end) = (Vec::new(), self.passed, self.passed + length);
        for finding in self.scanner.scan_file(&self.text) {
            let range = finding.range();
            if range.end > copied && range.start < end {
                if range.start > copied || masked.is_empty() {
                    masked.extend_from_slice(&self.text[copied..range.start.max(copied)]);
                    masked.extend_from_slice(b"[REDACTED]");
                }
                copied = range.end.min(end);
            }
        }
        masked.extend_from_slice(&self.text[copied..end]);
        self.text.drain(..end.saturating_sub(CONTEXT));
        self.passed = end.min(CONTEXT);
        masked
    }
}

impl Adviser {
    fn advise(&mut self, text: &mut Vec<u8>) {
        if self.given.len() < MOST_HINTS
            && let Some(hint) = self.hints.on_text(&String::from_utf8_lossy(text))
            && !self.given.contains(&hint)
        {
            let start = if text.ends_with(b"\n") { "" } else { "\n" };
            text.extend(format!("{start}[sunglasses] {hint}\n").bytes());
            self.given.push(hint);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_value_is_masked_by_what_was_passed_on_before_it() {
        let mut masker = Masker {
            scanner: Arc::new(Scanner::new()),
            text: Vec::new(),
            passed: 0,
        };
        let mut pass = |text: &str| {
            masker.text.extend(text.bytes());
            String::from_utf8(masker.take(text.len())).unwrap()
        };
        assert_eq!(pass("API_TOKEN: "), "API_TOKEN: ");
        assert_eq!(
            pass(&["Zk3Jd8Qw1X", "c7Vb5Nm2Lp\n"].concat()),
            "[REDACTED]\n"
        );
        let header = ["-----BEGIN RSA ", "PRIVATE KEY-----\n"].concat();
        assert_eq!(pass(&header), header);
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..25 {
            let line: String = std::iter::repeat_with(|| random.alphanumeric())
                .take(64)
                .collect();
            assert_eq!(pass(&(line + "\n")), "[REDACTED]\n");
        }
    }
}
