//! Recognises a key that a site gives to every visitor, in a page or in its public configuration.

use super::web_token::{self, Holder};
use crate::scan::finding::{Cause, Hit};
use crate::scan::margin::count_back;
use crate::scan::name::{self, is_among};
use crate::scan::{label, value};

/// A bundler copies the variables that start so into the code that browsers get.
const PUBLIC_PREFIXES: [&str; 8] = [
    "NEXT_PUBLIC_",
    "NUXT_PUBLIC_",
    "EXPO_PUBLIC_",
    "PUBLIC_",
    "VITE_",
    "REACT_APP_",
    "VUE_APP_",
    "GATSBY_",
];
/// The formats that are made for browsers as well as for servers.
const BROWSER_FORMATS: [&str; 3] = ["GLS-SD-005", "GLS-SD-008", "GLS-SD-AWS-APPSYNC"];
/// What stands near a Google key that is a web or mobile app's.
const GOOGLE_APPS: [&str; 7] = [
    "maps.googleapis.com",
    "google.com/maps",
    "maps.google.",
    "authDomain",
    "messagingSenderId",
    "\"current_key\"",
    "GOOGLE_APP_ID",
];
/// Words of a name that rule out a public value.
const PRIVATE: &str =
    "secret private admin master password passwd pass pwd pw passphrase server signing encryption";
/// Words of a name, or of the objects around it, that make a value a signed-in user's.
const PERSONAL: &str = "user viewer me account profile customer member session login logged personal \
    auth oauth authentication authorization credentials identity bearer jwt refresh";
/// Services whose browser libraries call their public key a token.
const TRACKERS: [&str; 12] = [
    "beacon",
    "mixpanel",
    "rollbar",
    "lightstep",
    "trackjs",
    "loggly",
    "logentries",
    "ipinfo",
    "analytics",
    "tracking",
    "datadog",
    "mapbox",
];
const HTML_TAGS: &str = "a article aside body button div footer form header html iframe img input \
    li link main meta script section source span video";

/// Tracks whether an offset is inside a script. Offsets come in order, so the text is read once.
#[derive(Default)]
pub(super) struct Page {
    read: usize,
    in_script: bool,
    in_tag: bool,
}

impl Page {
    /// `key` is that of the JSON member whose value is `text`.
    pub fn gives_to_everyone(&mut self, text: &[u8], key: Option<&[u8]>, hit: &Hit<'_>) -> bool {
        match hit.cause {
            Cause::Format(rule) if BROWSER_FORMATS.contains(&&*rule.id) => {}
            Cause::LineAssignment | Cause::Assignment | Cause::Field => {}
            _ => return false,
        }
        let (start, end) = (hit.range.start, hit.range.end);
        let name = (hit.name.as_deref())
            .or_else(|| label::before(text, 0, start))
            .or(key)
            .unwrap_or_default();
        let has_word = |list| name::words_backwards(name).any(|word| is_among(word, list));
        let before = &text[start.saturating_sub(160)..start];
        let near = &text[start.saturating_sub(300)..text.len().min(end + 300)];
        let holder = web_token::holder(&hit.secret);
        let is_google = hit.secret.starts_with(b"AIza");
        if has_word(PRIVATE) || holder == Some(Holder::Someone) {
            return false;
        }
        if holder == Some(Holder::Anonymous)
            || PUBLIC_PREFIXES
                .iter()
                .any(|prefix| name.starts_with(prefix.as_bytes()))
            || has_word("public publishable browser") && !has_word(PERSONAL)
            || is_google && GOOGLE_APPS.iter().any(|mark| value::contains(near, mark))
        {
            return true;
        }
        self.advance(text, start);
        if !self.in_script && !self.in_tag {
            return false;
        }
        // A bare token may be anyone's, so only its surroundings can clear it.
        let mut words = name::words_backwards(name);
        let is_bare_token = words
            .next()
            .is_some_and(|last| is_among(last, "token accesstoken apitoken authtoken"))
            && words
                .next()
                .is_none_or(|word| is_among(word, "access api id data window this x"));
        let is_tracker = || TRACKERS.iter().any(|mark| value::contains(before, mark));
        is_google
            || name == b"gtm_auth"
            || !has_word(PERSONAL)
                && !is_in_personal_object(before)
                && (!is_bare_token || is_tracker())
    }

    fn advance(&mut self, text: &[u8], to: usize) {
        for at in memchr::memchr2_iter(b'<', b'>', &text[self.read..to]) {
            let rest = &text[self.read + at..];
            let tag = &rest[1..rest.len().min(12)];
            let closes = tag.starts_with(b"/") || tag.starts_with(b"\\/");
            let mut words = tag.split(|byte| !byte.is_ascii_alphabetic());
            let name = if closes {
                words.find(|word| !word.is_empty())
            } else {
                words.next()
            }
            .unwrap_or_default();
            self.in_tag = rest[0] == b'<' && !closes && is_among(name, HTML_TAGS);
            if rest[0] == b'<' && name.eq_ignore_ascii_case(b"script") {
                self.in_script = !closes;
            }
        }
        self.read = to;
    }
}

/// Whether `before` opens an object such as `"user": {` or `session = {`, and leaves it open.
fn is_in_personal_object(before: &[u8]) -> bool {
    let mut depth = 0;
    (0..before.len()).rev().any(|at| {
        depth += isize::from(before[at] == b'}') - isize::from(before[at] == b'{');
        let is_open = depth < 0;
        depth = depth.max(0);
        is_open && {
            let gap = count_back(&before[..at], 8, |byte| b" \"'\\:=".contains(byte));
            let head = &before[..at - gap];
            let head = head.strip_suffix(b"&quot;").unwrap_or(head);
            name::words_backwards(name::last(head)).any(|word| is_among(word, PERSONAL))
        }
    })
}
