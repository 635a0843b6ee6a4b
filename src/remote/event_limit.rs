//! Bounds the size of an event before the event-stream parser, which has no limit, holds it.
//!
//! An event that grows too long is cut off and renamed [`CUT`], and the rest of it is dropped. Where
//! it really ends, an event named [`TAIL`] brings its last bytes. So a stream that many requests
//! share goes on, and the id at either end of the lost message tells whose answer it was.

use bytes::Bytes;

pub const CUT: &str = "sunglasses-cut";
pub const TAIL: &str = "sunglasses-tail";

/// How much of the end of a lost message is searched for its id.
const END: usize = 512;

/// What an event may take beyond its message, for its other fields.
const SLACK: usize = 4096;

#[derive(Default)]
pub struct EventLimit {
    limit: usize,
    /// The bytes of the event so far, not counting the comments that have ended.
    event: usize,
    line: usize,
    in_comment: bool,
    after_cr: bool,
    /// The latest bytes of an event that has been cut.
    tail: Option<Vec<u8>>,
}

impl EventLimit {
    pub fn new(message_limit: usize) -> EventLimit {
        EventLimit {
            limit: message_limit.saturating_add(SLACK),
            ..EventLimit::default()
        }
    }

    /// What the parser gets in place of `chunk`.
    pub fn filter(&mut self, chunk: Bytes) -> Bytes {
        let mut output = Vec::new();
        // Where the bytes begin that pass unchanged and have not been copied to `output`.
        let mut passing = 0;
        let mut start = 0;
        for end in memchr::memchr2_iter(b'\r', b'\n', &chunk).chain([chunk.len()]) {
            self.extend_line(&chunk[start..end]);
            if self.event > self.limit && self.tail.is_none() {
                output.extend(&chunk[passing..end]);
                output.extend(format!("\nevent: {CUT}\n\n").bytes());
                self.tail = Some(Vec::new());
            }
            if let Some(tail) = &mut self.tail {
                tail.extend(last(&chunk[start..end]));
                *tail = last(tail).to_vec();
                passing = chunk.len().min(end + 1);
            }
            let event_ended = chunk.get(end).is_some_and(|&byte| self.end_line(byte));
            if let Some(tail) = self.tail.take_if(|_| event_ended) {
                output.extend(format!("event: {TAIL}\ndata: {}\n\n", hex::encode(tail)).bytes());
            }
            start = end + 1;
        }
        if passing == 0 {
            return chunk;
        }
        output.extend(&chunk[passing..]);
        output.into()
    }

    fn extend_line(&mut self, text: &[u8]) {
        if let Some(&first) = text.first() {
            self.in_comment |= self.line == 0 && first == b':';
            self.after_cr = false;
            self.line += text.len();
            self.event = self.event.saturating_add(text.len());
        }
    }

    /// Whether this line ending also ends the event.
    fn end_line(&mut self, ending: u8) -> bool {
        if std::mem::replace(&mut self.after_cr, ending == b'\r') && ending == b'\n' {
            return false;
        }
        let line = std::mem::take(&mut self.line);
        if line == 0 {
            self.event = 0;
        } else if std::mem::take(&mut self.in_comment) {
            self.event -= line;
        }
        line == 0
    }
}

fn last(bytes: &[u8]) -> &[u8] {
    &bytes[bytes.len().saturating_sub(END)..]
}

#[cfg(test)]
mod tests {
    use super::*;

    fn filtered(stream: &str, chunk_size: usize) -> String {
        let mut limit = EventLimit::new(100);
        let chunks = stream.as_bytes().chunks(chunk_size);
        let output = chunks.flat_map(|chunk| limit.filter(Bytes::copy_from_slice(chunk)));
        String::from_utf8(output.collect()).unwrap()
    }

    #[test]
    fn many_small_events_and_comments_pass_unchanged() {
        for ending in ["\n", "\r\n", "\r"] {
            let stream = "data: {}\n\n".repeat(2000) + &": still here\n".repeat(2000);
            let stream = stream.replace('\n', ending);
            for size in [1, 7, 1 << 20] {
                assert_eq!(filtered(&stream, size), stream);
            }
        }
    }

    #[test]
    fn a_long_event_is_cut_and_the_next_one_passes() {
        for ending in ["\n", "\r\n", "\r"] {
            for long in ["x".repeat(100_000), "x\ndata: ".repeat(20_000)] {
                let stream = format!("data: {long}\n\ndata: next\n\n").replace('\n', ending);
                for size in [1, 7, 1000] {
                    let output = filtered(&stream, size);
                    assert!(output.len() < 10_000, "{} bytes passed", output.len());
                    assert_eq!(output.matches(CUT).count(), 1);
                    assert_eq!(output.matches(TAIL).count(), 1);
                    assert!(output.ends_with(&format!("\ndata: next{ending}{ending}")));
                }
            }
        }
    }
}
