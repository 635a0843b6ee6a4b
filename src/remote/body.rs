//! Reads the body of a reply, JSON or an event stream, as messages, in bounded memory.
//!
//! The HTTP client has already decompressed it, so the size limit counts decoded bytes.

use std::time::Duration;

use bytes::Bytes;
use futures_util::stream::LocalBoxStream;
use futures_util::{StreamExt, TryStreamExt};
use http::header::{CONTENT_TYPE, HeaderValue};
use reqwest::Response;
use sse_stream::{Sse, SseByteStream};
use tokio::task::coop::consume_budget;
use tokio::time::sleep;

use super::event_limit::{self, EventLimit};
use super::fault::{Fault, root_cause};
use super::message::{id_at_end, id_at_start, is_json};
use super::utf8::Utf8Repair;
use crate::wire::Id;

pub enum Item {
    /// What should be one message, or a batch.
    Json(Vec<u8>),
    /// The address for messages, which the HTTP+SSE transport announces first.
    Endpoint(String),
    /// A message past the size limit, with the request that it answers if that can be told.
    TooLarge(Option<Id>),
    /// The end of that message.
    EndOfTooLarge(Option<Id>),
}

/// How far an event stream has been read, and so how to resume it.
#[derive(Clone, Default, PartialEq)]
pub struct Position {
    pub last_event: Option<HeaderValue>,
    pub retry: Option<Duration>,
}

impl Position {
    /// Waits as long as the server asked, or longer after each of several `failures`.
    pub async fn pause(&self, failures: u32) {
        let backoff = Duration::from_millis(250) * 2u32.pow(failures.min(10));
        let wait = match self.retry {
            Some(asked) if failures == 0 => asked,
            asked => backoff.max(asked.unwrap_or_default()),
        };
        sleep(wait.clamp(Duration::from_millis(10), Duration::from_secs(300))).await;
    }
}

pub struct Body {
    source: Source,
    limit: usize,
    pub position: Position,
}

enum Source {
    Events(LocalBoxStream<'static, Result<Sse, sse_stream::Error>>),
    Json(Box<JsonBody>),
}

/// One document or, as some servers send although the protocol forbids it, one on each line.
struct JsonBody {
    chunks: LocalBoxStream<'static, reqwest::Result<Bytes>>,
    buffer: Vec<u8>,
    /// How much of `buffer` has been handed out, and how much is known to hold no line break.
    taken: usize,
    searched: usize,
    /// Whether a line has turned out to be less than a document.
    indented: bool,
}

impl Body {
    pub fn new(response: Response, limit: usize, position: Position) -> Body {
        let has_events = is_event_stream(&response);
        let mut decoder = Utf8Repair::default();
        let chunks = (response.bytes_stream())
            // A few compressed bytes can make very many chunks, which must not hold up other calls.
            .then(|chunk| async {
                consume_budget().await;
                chunk
            })
            .map_ok(move |chunk| decoder.repair(chunk));
        let source = if has_events {
            let mut bound = EventLimit::new(limit);
            let chunks = chunks.map_ok(move |chunk| bound.filter(chunk));
            Source::Events(SseByteStream::new(chunks).boxed_local())
        } else {
            Source::Json(Box::new(JsonBody {
                chunks: chunks.fuse().boxed_local(),
                buffer: Vec::new(),
                taken: 0,
                searched: 0,
                indented: false,
            }))
        };
        Body {
            source,
            limit,
            position,
        }
    }

    pub async fn next(&mut self) -> Result<Option<Item>, Fault> {
        let events = match &mut self.source {
            Source::Json(json) => return json.next(self.limit).await,
            Source::Events(events) => events,
        };
        while let Some(event) = events.try_next().await.map_err(stream_fault)? {
            if let Some(id) = event.id {
                let id = HeaderValue::try_from(id).ok();
                self.position.last_event = id.filter(|id| !id.is_empty());
            }
            if let Some(millis) = event.retry {
                self.position.retry = Some(Duration::from_millis(millis));
            }
            let data = event.data.unwrap_or_default();
            return Ok(Some(match event.event.as_deref().unwrap_or_default() {
                "endpoint" => Item::Endpoint(data),
                event_limit::CUT => Item::TooLarge(id_at_start(data.as_bytes())),
                event_limit::TAIL => {
                    let tail = hex::decode(data).unwrap_or_default();
                    Item::EndOfTooLarge(id_at_end(&tail))
                }
                "" | "message" if data.len() > self.limit => Item::TooLarge(
                    id_at_start(data.as_bytes()).or_else(|| id_at_end(data.as_bytes())),
                ),
                "" | "message" if !data.trim().is_empty() => Item::Json(data.into_bytes()),
                _ => continue,
            }));
        }
        Ok(None)
    }
}

impl JsonBody {
    async fn next(&mut self, limit: usize) -> Result<Option<Item>, Fault> {
        loop {
            let mut found = self.next_line();
            if found.is_none() {
                self.buffer.drain(..std::mem::take(&mut self.taken));
                self.searched = self.buffer.len();
                if self.buffer.len() > limit {
                    return Err(Fault::TooLarge(limit));
                }
                match self.chunks.try_next().await? {
                    Some(chunk) => self.buffer.extend_from_slice(&chunk),
                    None if self.buffer.trim_ascii().is_empty() => return Ok(None),
                    None => {
                        self.searched = 0;
                        found = Some(std::mem::take(&mut self.buffer));
                    }
                }
            }
            match found {
                Some(json) if json.len() > limit => return Err(Fault::TooLarge(limit)),
                Some(json) if json.starts_with(BOM) => {
                    return Ok(Some(Item::Json(without_bom(&json).to_vec())));
                }
                Some(json) if !json.is_empty() => return Ok(Some(Item::Json(json))),
                _ => {}
            }
        }
    }

    /// The next line that has arrived, as long as each is blank or a whole document.
    fn next_line(&mut self) -> Option<Vec<u8>> {
        if self.indented {
            return None;
        }
        let end = self.searched + memchr::memchr(b'\n', &self.buffer[self.searched..])?;
        let line = self.buffer[self.taken..end].trim_ascii();
        self.indented = !line.is_empty() && !is_json(line);
        if self.indented {
            return None;
        }
        (self.taken, self.searched) = (end + 1, end + 1);
        Some(line.to_vec())
    }
}

const BOM: &[u8] = "\u{feff}".as_bytes();

pub fn without_bom(bytes: &[u8]) -> &[u8] {
    bytes.strip_prefix(BOM).unwrap_or(bytes)
}

pub fn is_event_stream(response: &Response) -> bool {
    has_type(response, "text/event-stream")
}

pub fn has_type(response: &Response, media_type: &str) -> bool {
    let given = response.headers().get(CONTENT_TYPE);
    given
        .and_then(|given| given.to_str().ok()?.split(';').next())
        .is_some_and(|given| given.trim().eq_ignore_ascii_case(media_type))
}

fn stream_fault(error: sse_stream::Error) -> Fault {
    match error {
        sse_stream::Error::Body(_) => Fault::Interrupted(root_cause(&error)),
        _ => Fault::Unusable("sent an event stream that cannot be read"),
    }
}
