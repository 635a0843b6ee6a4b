//! Cuts a stream into lines, in bounded memory.

use std::io::{self, Read};

use super::PartialEnvelope;

/// The most that one read asks for, and so the most memory that is touched ahead of need.
const CHUNK: usize = 256 << 10;
/// What a quiet session holds. The buffer goes back to this after a message larger than `KEPT`.
const INITIAL: usize = 16 << 10;
const KEPT: usize = 2 << 20;

#[derive(Debug, PartialEq)]
pub enum Frame<'a> {
    /// A line as it arrived. It always ends in `\n`.
    Line(&'a [u8]),
    /// A line past the limit, which was read to its end and not kept.
    TooLarge(PartialEnvelope),
}

/// Splits a stream into lines, holding no more of one than the limit.
pub struct Frames<R> {
    source: R,
    limit: usize,
    buffer: Vec<u8>,
    /// `buffer[start..end]` has been read and not yet handed out.
    start: usize,
    end: usize,
    ended: bool,
}

impl<R: Read> Frames<R> {
    /// `limit` is the size of the largest message, without its line ending.
    pub fn new(source: R, limit: usize) -> Frames<R> {
        Frames {
            source,
            limit,
            buffer: vec![0; INITIAL],
            start: 0,
            end: 0,
            ended: false,
        }
    }

    /// The next line, or `None` at the end of the stream. A stream that fails has ended.
    pub fn next_frame(&mut self) -> Option<Frame<'_>> {
        let mut skipped: Option<PartialEnvelope> = None;
        let mut searched = 0;
        loop {
            let unread = &self.buffer[self.start..self.end];
            if let Some(at) = memchr::memchr(b'\n', &unread[searched..]) {
                let line = self.start..self.start + searched + at + 1;
                self.start = line.end;
                let line = &self.buffer[line];
                if skipped.is_none()
                    && line.len() - 1 - usize::from(line.ends_with(b"\r\n")) <= self.limit
                {
                    return Some(Frame::Line(line));
                }
                let mut partial = skipped.unwrap_or_default();
                partial.feed(line);
                return Some(Frame::TooLarge(partial));
            }
            searched = unread.len();
            if skipped.is_some() || searched > self.limit.saturating_add(1) {
                skipped.get_or_insert_default().feed(unread);
                (self.start, searched) = (self.end, 0);
            }
            self.make_room();
            if !self.fill() {
                if searched == 0 && skipped.is_none() {
                    return None;
                }
                // A last line without its ending still counts.
                self.buffer[self.end] = b'\n';
                self.end += 1;
            }
        }
    }

    fn make_room(&mut self) {
        if self.start > 0 {
            self.buffer.copy_within(self.start..self.end, 0);
            (self.start, self.end) = (0, self.end - self.start);
            if self.buffer.len() > KEPT && self.end < KEPT {
                self.buffer.truncate(self.end + INITIAL);
                self.buffer.shrink_to_fit();
            }
        }
        if self.end == self.buffer.len() {
            self.buffer.resize(self.end + self.end.min(CHUNK), 0);
        }
    }

    /// Reads once, and says whether there was anything.
    fn fill(&mut self) -> bool {
        while !self.ended {
            match self.source.read(&mut self.buffer[self.end..]) {
                Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
                Ok(0) | Err(_) => self.ended = true,
                Ok(count) => {
                    self.end += count;
                    return true;
                }
            }
        }
        false
    }
}

#[cfg(any(test, fuzzing))]
impl Frames<&[u8]> {
    /// Checks, for any bytes, that the frames are the lines, however the reads fall.
    pub fn check(data: &[u8], limit: usize, read_size: usize) {
        struct Trickle<'a>(&'a [u8], usize);
        impl Read for Trickle<'_> {
            fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
                let size = buffer.len().min(self.1);
                self.0.read(&mut buffer[..size])
            }
        }
        let mut frames = Frames::new(Trickle(data, read_size.max(1)), limit);
        for line in data.split_inclusive(|byte| *byte == b'\n') {
            let message = line.strip_suffix(b"\n").unwrap_or(line);
            let line = [message, b"\n"].concat();
            let fits = message.strip_suffix(b"\r").unwrap_or(message).len() <= limit;
            let expected = if fits {
                Frame::Line(&line)
            } else {
                Frame::TooLarge(PartialEnvelope::of(&line))
            };
            assert_eq!(frames.next_frame(), Some(expected));
        }
        assert_eq!(frames.next_frame(), None);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn frames_are_the_lines_however_the_reads_fall() {
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..2000 {
            let data: Vec<u8> = (0..random.usize(..60))
                .map(|_| random.choice(*b"\n\r{\"ab").unwrap())
                .collect();
            Frames::check(&data, random.usize(1..12), random.usize(1..20));
        }
    }

    #[test]
    fn memory_follows_the_limit_and_is_given_back() {
        let line = |length| io::repeat(b'x').take(length).chain(&b"\n"[..]);
        let mut frames = Frames::new(line(40 << 20).chain(line(3 << 20)).chain(line(1)), 4 << 20);
        assert!(matches!(frames.next_frame(), Some(Frame::TooLarge(_))));
        assert!(frames.buffer.len() <= KEPT);
        assert!(
            matches!(frames.next_frame(), Some(Frame::Line(line)) if line.len() == (3 << 20) + 1)
        );
        assert_eq!(frames.next_frame(), Some(Frame::Line(b"x\n")));
        assert!(frames.buffer.capacity() <= KEPT);
    }
}
