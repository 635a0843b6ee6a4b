//! Finds whom to tell about a line that is too large, or too broken, to be read as JSON.
//!
//! Nothing found here lets a byte through: it only gives the refusal its id, so that the sender's
//! request fails at once instead of waiting for ever. The id may come after megabytes of text, so
//! this works on a stream, which no JSON parser does for text that is not JSON.

use super::message::Id;
use super::side::Side;

/// Follows the members of the outermost object.
#[derive(Debug, Default, PartialEq)]
pub struct PartialEnvelope {
    place: Place,
    depth: usize,
    in_string: bool,
    escaped: bool,
    /// The start of the member that is being read, as `"key":value`.
    member: Vec<u8>,
    id: Option<Vec<u8>>,
    method: Option<String>,
    has_outcome: bool,
    has_version: bool,
    has_miscased_method: bool,
}

#[derive(Debug, Default, PartialEq)]
enum Place {
    #[default]
    Before,
    Inside,
    After,
}

impl PartialEnvelope {
    pub fn of(line: &[u8]) -> PartialEnvelope {
        let mut partial = PartialEnvelope::default();
        partial.feed(line);
        partial
    }

    pub fn feed(&mut self, bytes: &[u8]) {
        for &byte in bytes {
            match (&self.place, byte) {
                (Place::After, _) => return,
                (Place::Before, b'{') => self.place = Place::Inside,
                (Place::Before, b' ' | b'\t' | b'\r' | b'[' | 0xef | 0xbb | 0xbf) => {}
                (Place::Before, _) => self.place = Place::After,
                (Place::Inside, _) => self.step(byte),
            }
        }
    }

    /// The id as it was spelled, if it is a usable one.
    pub fn id(&self) -> Option<(&[u8], Id)> {
        let spelled = self.id.as_deref()?;
        Some((spelled, Id::parse(spelled)?))
    }

    /// The id under which the line's sender is told that it was refused, if it expects an answer.
    pub fn id_to_answer(&self, sender: Side) -> Option<&[u8]> {
        match (self.id(), self.method()) {
            (_, None) if self.is_response() => None,
            (Some((spelled, _)), _) => Some(spelled),
            // It may have been a notification, which is never answered.
            (None, Some(method)) if method.starts_with("notifications/") => None,
            (None, _) => (sender == Side::Client).then_some(b"null"),
        }
    }

    pub fn method(&self) -> Option<&str> {
        self.method.as_deref()
    }

    /// Whether its sender meant it as an answer, however badly that came out.
    pub fn is_response(&self) -> bool {
        self.has_outcome || (self.has_version && self.method.is_none() && !self.has_miscased_method)
    }

    /// For a line that can be nothing else.
    pub fn take_for_response(&mut self) {
        self.has_outcome = true;
    }

    fn step(&mut self, byte: u8) {
        match byte {
            b'\n' => return self.end_member(),
            _ if self.escaped => self.escaped = false,
            b'\\' if self.in_string => self.escaped = true,
            b'"' => self.in_string = !self.in_string,
            _ if self.in_string => {}
            b' ' | b'\t' | b'\r' => return,
            b',' if self.depth == 0 => return self.end_member(),
            b'}' if self.depth == 0 => {
                self.place = Place::After;
                return self.end_member();
            }
            b'{' | b'[' => self.depth += 1,
            b'}' | b']' => self.depth = self.depth.saturating_sub(1),
            _ => {}
        }
        if self.member.len() < Id::MAX_LENGTH + 16 {
            self.member.push(byte);
        }
    }

    fn end_member(&mut self) {
        let member = &self.member;
        if let Some(id) = member.strip_prefix(br#""id":"#) {
            self.id = Some(id.to_vec());
        } else if let Some(method) = member.strip_prefix(br#""method":"#) {
            self.method = Some(serde_json::from_slice(method).unwrap_or_default());
        } else if member.starts_with(br#""result":"#) || member.starts_with(br#""error":"#) {
            self.has_outcome = true;
        } else if member.starts_with(br#""jsonrpc":"#) {
            self.has_version = true;
        } else if member
            .get(..9)
            .is_some_and(|key| key.eq_ignore_ascii_case(br#""method":"#))
        {
            self.has_miscased_method = true;
        }
        self.member.clear();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn id(line: &str) -> Option<String> {
        PartialEnvelope::of(format!("{line}\n").as_bytes())
            .id()
            .map(|(spelled, _)| String::from_utf8_lossy(spelled).into_owned())
    }

    #[test]
    fn only_the_outermost_id_counts() {
        assert_eq!(
            id(r#"{"result":{"id":1,"t":"\"id\":2,}\\"},"x":NaN, "id" : "a, b" }"#).unwrap(),
            r#""a, b""#
        );
        assert_eq!(
            id(r#"{"id":9007199254740993,"result":{"text":"cut sho"#).unwrap(),
            "9007199254740993"
        );
        for line in [
            r#"{"params":{"id":1}}"#,
            r#"log: {"id":1}"#,
            r#"{"id":null}"#,
            r#"{"id":{"a":1}}"#,
            r#"{"id":1x}"#,
        ] {
            assert_eq!(id(line), None, "{line}");
        }
    }

    #[test]
    fn requests_and_responses_are_told_apart() {
        assert!(PartialEnvelope::of(b"{\"id\":1,\"error\":{\n").is_response());
        assert!(!PartialEnvelope::of(br#"{"id":1,"level":"info"}"#).is_response());
        assert_eq!(
            PartialEnvelope::of(br#"{"method":"tools/call","params":NaN}"#).method(),
            Some("tools/call")
        );
    }
}
