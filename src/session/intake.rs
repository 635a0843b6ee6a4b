//! Turns the lines of either side into messages, and sorts out the lines that are none.

use std::borrow::Cow;

use crate::guard::Pipeline;
use crate::wire::{Frame, Message, ParseError, PartialEnvelope, Reader, Side, split_batch};

#[expect(clippy::large_enum_variant, reason = "nearly every line is a message")]
pub enum Line<'a> {
    Message(Message<'a>),
    /// It was meant as a message. The envelope has what could be made out of it.
    Unreadable(ParseError, PartialEnvelope),
    /// A server's banner or log line.
    Printed(Cow<'a, [u8]>),
}

/// The lines in a frame: none in a blank one, and one for each member of a batch.
pub fn split(frame: Frame<'_>) -> impl Iterator<Item = Part<'_>> {
    let (single, batch) = match frame {
        Frame::TooLarge(partial) => (Some(Part::TooLarge(partial)), None),
        Frame::Line(line) => {
            let line = line.strip_prefix("\u{feff}".as_bytes()).unwrap_or(line);
            match line.trim_ascii_start().first() {
                None => (None, None),
                Some(b'[') => match split_batch(line) {
                    Ok(members) => (None, Some(members)),
                    Err(error) => (Some(Part::BadBatch(error, line)), None),
                },
                Some(_) => (Some(Part::Text(line.into())), None),
            }
        }
    };
    let members = batch
        .into_iter()
        .flatten()
        .map(|member| Part::Text(member.into()));
    single.into_iter().chain(members)
}

/// A line that has not been parsed yet.
pub enum Part<'a> {
    Text(Cow<'a, [u8]>),
    BadBatch(ParseError, &'a [u8]),
    TooLarge(PartialEnvelope),
}

impl<'a> Part<'a> {
    pub fn read(self, from: Side, reader: &mut Reader, pipeline: &Pipeline) -> Line<'a> {
        let can_print = from == Side::Server && !pipeline.settings.is_remote;
        let (error, line) = match self {
            Part::TooLarge(partial) => {
                let limit = pipeline.settings.options.message_limit();
                return Line::Unreadable(ParseError::TooLarge(limit), partial);
            }
            Part::BadBatch(error, line) => (error, line.into()),
            Part::Text(line) => match read_as_sdks_do(line, from, reader, pipeline) {
                Ok(message) if can_print && message.is_log_line() => {
                    return Line::Printed(message.into_line());
                }
                Ok(message) => return Line::Message(message),
                Err(failed) => failed,
            },
        };
        let mut partial = PartialEnvelope::of(&line);
        if from == Side::Server && partial.method().is_none() && !partial.is_response() {
            if can_print {
                return Line::Printed(line);
            }
            partial.take_for_response();
        }
        Line::Unreadable(error, partial)
    }
}

/// A server's bytes that are not UTF-8 become U+FFFD, as they do in the official SDKs. The message
/// is scanned and sent in that form, so the client cannot read it in another way.
fn read_as_sdks_do<'a>(
    line: Cow<'a, [u8]>,
    from: Side,
    reader: &mut Reader,
    pipeline: &Pipeline,
) -> Result<Message<'a>, (ParseError, Cow<'a, [u8]>)> {
    match reader.read(line, Some(&pipeline.scanner)) {
        Err((ParseError::NotJson, line))
            if from == Side::Server && str::from_utf8(&line).is_err() =>
        {
            let repaired = String::from_utf8_lossy(&line).into_owned().into_bytes();
            reader.read(repaired.into(), Some(&pipeline.scanner))
        }
        read => read,
    }
}
