//! Reads a line as JSON-RPC in one pass: checks it, notes where the known members are, and gives
//! every string and key to the credential rules. No tree is built.

use std::borrow::Cow;

use std::fmt::Write;
use std::hash::{BuildHasher, RandomState};
use std::ops::Range;
use std::time::Instant;

use jiter::{Jiter, JiterError, Peek};

use super::field::Field;
use super::hits::{Found, Scan, Seen};
use super::message::{Id, Kind, Message, Outline, Span};
use super::{surrogates, unescape};
use crate::scan::{Document, Finding, Scanner};
use crate::text::shortened;

const MAX_DEPTH: usize = 128;
/// The methods that the checks treat specially, which must therefore be spelled exactly.
const GUARDED_METHODS: [&str; 7] = [
    "tools/call",
    "tools/list",
    "prompts/get",
    "prompts/list",
    "resources/templates/list",
    "initialize",
    "server/discover",
];

/// Below this size a scan takes less than a millisecond, and is not worth two looks at the clock.
const TIMED_SIZE: usize = 64 << 10;
/// Buffers that a large message has grown past this are let go.
const KEPT_CAPACITY: usize = 1 << 20;
/// Keys whose values are the protocol's own, and do not count as content.
const PROTOCOL_KEYS: [&str; 10] = [
    "type",
    "role",
    "jsonrpc",
    "id",
    "code",
    "isError",
    "nextCursor",
    "protocolVersion",
    "progress",
    "total",
];

/// Why a line is not a message that can be checked.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum ParseError {
    #[error("it is not valid JSON in UTF-8")]
    NotJson,
    #[error("it is not a JSON-RPC request, notification or response")]
    NotJsonRpc,
    #[error("it holds a raw carriage return, which some readers take for the end of a line")]
    CarriageReturn,
    #[error("it has a key twice, and readers differ on which one counts")]
    DuplicateKey,
    #[error(
        "a name in it differs from the protocol's only in letter case, which some readers ignore"
    )]
    LetterCase,
    #[error("it is nested more than {MAX_DEPTH} deep")]
    TooDeep,

    #[error("it is larger than {0} bytes, the limit that --max-message-size sets")]
    TooLarge(usize),
}

/// Holds the buffers that reading needs, so that an ordinary message allocates next to nothing.
#[derive(Default)]
pub struct Reader {
    tape: Vec<u8>,
    long_text: Vec<u8>,
    stacks: Stacks,
    hasher: RandomState,
}

#[derive(Default)]
struct Stacks {
    /// The text of the keys in `path`.
    keys: String,
    path: Vec<Step>,
    /// The keyed hashes of the keys so far of each open object.
    siblings: Vec<u64>,
    found: Vec<Finding>,
}

enum Step {
    Key(Range<usize>),
    Index(usize),
}

struct Walk<'a> {
    jiter: Jiter<'a>,
    /// Where in the line the parser started. It cannot seek, so it starts anew after a long string.
    offset: usize,
    long_text: &'a mut Vec<u8>,
    hasher: &'a RandomState,
    outline: Outline,
    inspector: Inspector<'a>,
}

struct Inspector<'a> {
    scanner: Option<&'a Scanner>,
    line: &'a [u8],
    document: Document<'a>,
    stacks: &'a mut Stacks,
    scan: Scan,
    seen: Option<Seen>,
}

/// Where a value stands.
#[derive(Clone, Copy)]
struct Place {
    /// The innermost known member that holds it, and whether it is that member's own value.
    field: Field,
    is_direct: bool,
    /// Whether it is in the user's own data, where no key is the protocol's.
    in_data: bool,
}

impl Reader {
    /// Reads `line`, and scans it if there is a `scanner`. A line that fails is handed back.
    pub fn read<'a>(
        &mut self,
        line: Cow<'a, [u8]>,
        scanner: Option<&Scanner>,
    ) -> Result<Message<'a>, (ParseError, Cow<'a, [u8]>)> {
        let started = (line.len() > TIMED_SIZE).then(Instant::now);
        let mut repaired = None;
        let mut walked = self.walk(&line, scanner);
        if matches!(walked, Err(ParseError::NotJson)) {
            repaired = surrogates::repair(&line);
            walked = repaired
                .as_ref()
                .map_or(walked, |copy| self.walk(copy, scanner));
        }
        let read = walked.and_then(|(outline, scan)| {
            Ok((
                classify(repaired.as_deref().unwrap_or(&line), &outline)?,
                outline,
                scan,
            ))
        });
        match read {
            Err(fault) => Err((fault, line)),
            Ok(((kind, method), outline, scan)) => {
                let elapsed_ms = started.map_or(0, |started| started.elapsed().as_millis() as u64);
                let scan = scanner.map(|_| Scan { elapsed_ms, ..scan });
                Ok(Message {
                    kind,
                    method,
                    scan,
                    line,
                    outline,
                    repaired,
                })
            }
        }
    }

    fn walk(
        &mut self,
        line: &[u8],
        scanner: Option<&Scanner>,
    ) -> Result<(Outline, Scan), ParseError> {
        if memchr::memchr(b'\r', content(line)).is_some() {
            return Err(ParseError::CarriageReturn);
        }
        let mut walk = Walk {
            jiter: Jiter::with_tape(line, std::mem::take(&mut self.tape)),
            offset: 0,
            long_text: &mut self.long_text,
            hasher: &self.hasher,
            outline: Outline::default(),
            inspector: Inspector {
                scanner,
                line,
                document: Document::new(line),
                stacks: &mut self.stacks,
                scan: Scan::default(),
                seen: None,
            },
        };
        let outcome = walk.document();
        let Walk {
            jiter,
            outline,
            inspector: Inspector { scan, .. },
            ..
        } = walk;
        self.tape = jiter.into_tape();
        if outcome.is_err() || line.len() > KEPT_CAPACITY {
            (self.tape, self.long_text, self.stacks) = Default::default();
        }
        outcome.map(|()| (outline, scan))
    }
}

/// A line without its ending.
pub fn content(line: &[u8]) -> &[u8] {
    let line = line.strip_suffix(b"\n").unwrap_or(line);
    line.strip_suffix(b"\r").unwrap_or(line)
}

fn classify(line: &[u8], outline: &Outline) -> Result<(Kind, String), ParseError> {
    if Field::Root
        .members()
        .iter()
        .any(|(_, field)| outline.lookalikes.contains(field))
    {
        return Err(ParseError::LetterCase);
    }
    let member = |field| outline.range(field).map(|range| &line[range]);
    let id = member(Field::Id)
        .map(|id| Id::parse(id).ok_or(ParseError::NotJsonRpc))
        .transpose()?;
    let has_outcome = member(Field::Result).or(member(Field::Error)).is_some();
    match (
        id,
        member(Field::Method).filter(|method| *method != b"null"),
        has_outcome,
    ) {
        (Some(id), None, true) => Ok((Kind::Response(id), String::new())),
        (id, Some(method), false) => {
            let method: String =
                serde_json::from_slice(method).map_err(|_| ParseError::NotJsonRpc)?;
            if GUARDED_METHODS
                .iter()
                .any(|known| is_lookalike(&method, known))
            {
                return Err(ParseError::LetterCase);
            }
            Ok((id.map_or(Kind::Notification, Kind::Request), method))
        }
        _ => Err(ParseError::NotJsonRpc),
    }
}

/// Whether `text` is `name` in other letter case. Unicode counts: the Kelvin sign folds to `k`.
fn is_lookalike(text: &str, name: &str) -> bool {
    let fold = |c: char| c.to_uppercase().flat_map(char::to_lowercase);
    match text.is_ascii() {
        true => text.eq_ignore_ascii_case(name) && text != name,
        false => text.chars().flat_map(fold).eq(name.chars().flat_map(fold)),
    }
}

impl Walk<'_> {
    fn document(&mut self) -> Result<(), ParseError> {
        let peek = self.jiter.peek()?;
        self.value(
            peek,
            Place {
                field: Field::Root,
                is_direct: true,
                in_data: false,
            },
        )?;
        Ok(self.jiter.finish()?)
    }

    fn value(&mut self, peek: Peek, place: Place) -> Result<(), ParseError> {
        match peek {
            Peek::String => self.string(place)?,
            Peek::Object | Peek::Array if self.inspector.stacks.path.len() == MAX_DEPTH => {
                return Err(ParseError::TooDeep);
            }
            Peek::Object => self.object(place)?,
            Peek::Array => self.array(Place {
                is_direct: false,
                ..place
            })?,
            _ => self.jiter.known_skip(peek)?,
        }
        Ok(())
    }

    fn position(&self) -> usize {
        self.offset + self.jiter.current_index()
    }

    fn string(&mut self, place: Place) -> Result<(), ParseError> {
        let (line, start) = (self.inspector.line, self.position());
        match unescape::long_string(&line[start + 1..], self.long_text) {
            Some((text, length)) => {
                self.inspector.string(text, start, place);
                self.offset = start + 1 + length;
                let tape = std::mem::replace(&mut self.jiter, Jiter::new(b"")).into_tape();
                self.jiter = Jiter::with_tape(&line[self.offset..], tape);
            }
            None => self.inspector.string(self.jiter.known_str()?, start, place),
        }
        Ok(())
    }

    fn array(&mut self, place: Place) -> Result<(), ParseError> {
        let mut next = self.jiter.known_array()?;
        for index in 0.. {
            let Some(peek) = next else { break };
            self.inspector.stacks.path.push(Step::Index(index));
            self.value(peek, place)?;
            self.inspector.stacks.path.pop();
            next = self.jiter.array_step()?;
        }
        Ok(())
    }

    fn object(&mut self, place: Place) -> Result<(), ParseError> {
        let known = if place.is_direct {
            place.field.members()
        } else {
            &[]
        };
        let (first_sibling, key_start) = (
            self.inspector.stacks.siblings.len(),
            self.inspector.stacks.keys.len(),
        );
        let mut after_previous = self.position() + 1;
        let mut next = self.jiter.known_object()?;
        while let Some(key) = next {
            let field = known
                .iter()
                .find(|(name, _)| *name == key)
                .map(|(_, field)| *field);
            if field.is_none() {
                self.outline.has_foreign_member |= place.is_direct && place.field == Field::Root;
                let lookalike = known
                    .iter()
                    .find(|(name, _)| is_lookalike(key, name))
                    .map(|(_, field)| *field);
                self.outline
                    .lookalikes
                    .extend(lookalike.filter(|field| !self.outline.lookalikes.contains(field)));
            }
            let in_data =
                place.in_data || matches!(key, "arguments" | "structuredContent" | "_meta");
            let inner = Place {
                field: field.unwrap_or(place.field),
                is_direct: field.is_some(),
                in_data,
            };
            let stacks = &mut *self.inspector.stacks;
            stacks.siblings.push(self.hasher.hash_one(key));
            stacks.keys.push_str(key);
            stacks.path.push(Step::Key(key_start..stacks.keys.len()));
            self.inspector.key(key, place.field);

            let peek = self.jiter.peek()?;
            let start = self.position();
            self.value(peek, inner)?;
            let end = self.position();
            if let Some(field) = field {
                self.outline.spans[field as usize] = Span {
                    after_previous,
                    start,
                    end,
                };
            }
            after_previous = end;
            self.inspector.stacks.path.pop();
            self.inspector.stacks.keys.truncate(key_start);
            next = self.jiter.next_key()?;
        }
        let siblings = &mut self.inspector.stacks.siblings;
        siblings[first_sibling..].sort_unstable();
        if siblings[first_sibling..]
            .windows(2)
            .any(|pair| pair[0] == pair[1])
        {
            return Err(ParseError::DuplicateKey);
        }
        siblings.truncate(first_sibling);
        Ok(())
    }
}

impl Inspector<'_> {
    fn key(&mut self, key: &str, field: Field) {
        let Some(scanner) = self.scanner else { return };
        scanner.scan_member(None, key, &mut self.stacks.found);
        self.account(scanner, key, field, None, false);
    }

    fn string(&mut self, text: &str, start: usize, place: Place) {
        let Some(scanner) = self.scanner else { return };
        let Stacks {
            keys, path, found, ..
        } = &mut *self.stacks;
        // The items of a list stand under the list's key, as a header's values do.
        let keys = path.iter().rev().filter_map(|step| match step {
            Step::Key(range) => Some(&keys[range.clone()]),
            Step::Index(_) => None,
        });
        let key = keys.clone().next();
        if path.len() > 1 && (place.in_data || !key.is_some_and(|key| PROTOCOL_KEYS.contains(&key)))
        {
            self.scan.content_bytes += text.len();
        }
        let is_binary =
            !place.in_data && matches!(key, Some("blob" | "data")) || key == Some("blob");
        scanner.scan_string(&mut self.document, start, keys, text, found);
        self.account(scanner, text, place.field, Some(start), is_binary);
    }

    /// `quote` is where the string starts in the line, unless it is a key.
    #[inline]
    fn account(
        &mut self,
        scanner: &Scanner,
        text: &str,
        field: Field,
        quote: Option<usize>,
        is_binary: bool,
    ) {
        self.scan.inspected_bytes += text.len();
        if !self.stacks.found.is_empty() {
            let found = Found {
                text,
                findings: &self.stacks.found,
                field,
                path: &self.stacks.describe_path(scanner),
                source: quote.map(|quote| (self.line, quote)),
                is_binary,
            };
            self.scan.add(&found, self.seen.get_or_insert_default());
            self.stacks.found.clear();
        }
    }
}

impl Stacks {
    /// Such as `result.content[0].text`. A key can itself be the credential, so keys are masked.
    fn describe_path(&self, scanner: &Scanner) -> String {
        let mut path = String::new();
        for step in &self.path {
            _ = match step {
                Step::Index(index) => write!(path, "[{index}]"),
                Step::Key(range) if range.len() > 256 => write!(path, ".…"),
                Step::Key(range) => write!(path, ".{}", scanner.mask(&self.keys[range.clone()])),
            };
        }
        shortened(path.trim_start_matches('.'), 200).into_owned()
    }
}

impl From<JiterError> for ParseError {
    fn from(_: JiterError) -> ParseError {
        ParseError::NotJson
    }
}
