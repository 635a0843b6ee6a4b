//! Recognises a key that a site gives to every visitor, in a page or in its public configuration.

use std::sync::LazyLock;

use aho_corasick::AhoCorasick;

use super::web_token::{self, Holder};
use crate::scan::finding::{Cause, Hit};
use crate::scan::margin::count_back;
use crate::scan::name::{self, is_among};
use crate::scan::value;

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
const PERSONAL: &str = "user viewer me profile customer member session login logged personal \
    authentication authorization credentials identity bearer jwt refresh";
/// Services whose browser libraries call their public key a token.
const TRACKERS: [&str; 19] = [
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
    "storefront",
    "shopify",
    "ua-sdk",
    "apester",
    "gtm",
    "tagmanager",
    "<interaction",
];
/// The words of a name that says no more than `token` does.
const BARE_TOKEN: &str = "token apitoken auth api id data window this app config x";
const HTML_TAGS: &str = "a div html iframe img input meta script span";

/// Tracks whether an offset is inside a script. Offsets come in order, so the text is read once.
#[derive(Default)]
pub(super) struct Page {
    read: usize,
    in_script: bool,
    in_tag: bool,
    /// Whether there has been a tag that XML would not have.
    is_html: bool,
    has_plain_ends: bool,
    audience: Option<Audience>,
}

impl Page {
    pub fn gives_to_everyone(&mut self, text: &[u8], name: &[u8], hit: &Hit<'_>) -> bool {
        match hit.cause {
            Cause::Format(rule) if BROWSER_FORMATS.contains(&&*rule.id) => {}
            // The affiliate links of Amazon's shop have the id of a key, which alone opens nothing.
            Cause::Format(rule) if rule.id == "GLS-SD-003" => {
                return value::contains(
                    &text[hit.range.start.saturating_sub(18)..hit.range.start],
                    "SubscriptionId",
                );
            }
            Cause::LineAssignment | Cause::Assignment | Cause::Field => {}
            _ => return false,
        }
        let (start, end) = (hit.range.start, hit.range.end);
        let has_word = |list| name::words_backwards(name).any(|word| is_among(word, list));
        let before = &text[start.saturating_sub(400)..start];
        let near = &text[start.saturating_sub(300)..text.len().min(end + 300)];
        let holder = web_token::holder(&hit.secret);
        let is_google = hit.secret.starts_with(b"AIza");
        self.advance(text, start);
        let is_markup = self.in_script || self.in_tag;
        // WordPress marks an embedded post and a form so, and OAuth an app.
        if before.ends_with(b"#?secret=")
            || is_markup && hit.secret.len() == 10 && hit.secret.iter().all(u8::is_ascii_hexdigit)
            || is_among(name, "softwarestatement software_statement")
        {
            return true;
        }
        if holder == Some(Holder::Someone) {
            return false;
        }
        // Whatever a public page calls its keys and secrets, everyone has them.
        if is_markup
            && has_word("key apikey secret")
            && !is_in_personal_object(before, "user viewer me")
            && self.audience(text) != Audience::Unknown
        {
            return true;
        }
        if has_word(PRIVATE) {
            return false;
        }
        if holder == Some(Holder::Anonymous)
            || PUBLIC_PREFIXES
                .iter()
                .any(|prefix| name.starts_with(prefix.as_bytes()))
            || has_word("public publishable browser") && !has_word(PERSONAL)
            || is_google
                && (is_markup || GOOGLE_APPS.iter().any(|mark| value::contains(near, mark)))
        {
            return true;
        }
        is_markup && self.is_the_sites(text, before, name)
    }

    /// Whether a value in a tag or a script is the site's, and not that of a signed-in user.
    fn is_the_sites(&mut self, text: &[u8], before: &[u8], name: &[u8]) -> bool {
        let has_word = |list| name::words_backwards(name).any(|word| is_among(word, list));
        let is_tracker = || TRACKERS.iter().any(|mark| value::contains(before, mark));
        let is_bare = name::words_backwards(name).all(|word| is_among(word, BARE_TOKEN));
        match () {
            _ if name.ends_with(b"gtm_auth") => true,
            _ if has_word(PERSONAL)
                || is_in_personal_object(before, PERSONAL)
                || is_in_personal_object(before, "auth account") =>
            {
                false
            }
            _ if has_word("key apikey") => true,
            _ if has_word("access auth oauth account accesstoken authtoken") && name != b"auth" => {
                is_tracker()
            }
            // A token that no product's name comes with may be anyone's.
            _ if is_bare => {
                is_tracker()
                    || self.in_tag && is_form_or_script(before)
                    || self.audience(text) == Audience::Visitors
            }
            _ => true,
        }
    }

    fn audience(&mut self, text: &[u8]) -> Audience {
        *self.audience.get_or_insert_with(|| Audience::of(text))
    }

    fn advance(&mut self, text: &[u8], to: usize) {
        for at in memchr::memchr2_iter(b'<', b'>', &text[self.read..to]) {
            let rest = &text[self.read + at..];
            let tag = &rest[1..rest.len().min(12)];
            // A script writes `<\/script>` so as not to end itself, and some JSON writes every end so.
            self.has_plain_ends |= rest.starts_with(b"</");
            let closes = tag.starts_with(b"/") || tag.starts_with(b"\\/") && !self.has_plain_ends;
            let mut words = tag.split(|byte| !byte.is_ascii_alphabetic() && *byte != b'-');
            let name = if closes {
                words.find(|word| !word.is_empty())
            } else {
                words.next()
            }
            .unwrap_or_default();
            let opens = rest[0] == b'<' && !closes && !name.is_empty();
            self.is_html |= opens && is_among(name, HTML_TAGS);
            self.in_tag = opens && self.is_html;
            if rest[0] == b'<' && name.eq_ignore_ascii_case(b"script") {
                self.in_script = !closes;
            }
        }
        self.read = to;
    }
}

/// Whether the last tag of `before` loads a script, or is one with which a site checks its own form.
fn is_form_or_script(before: &[u8]) -> bool {
    let tag = &before[memchr::memrchr(b'<', before).unwrap_or(0)..];
    tag.starts_with(b"<script")
        || tag.starts_with(b"<form")
        || tag.starts_with(b"<input") && value::contains(tag, "hidden")
}

/// Whom a page was made for, as far as its links show.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Audience {
    /// Nothing in it is about signing out.
    Visitors,
    /// It offers both to sign in and to sign out, as a page does that everyone gets from a cache.
    Everyone,
    /// A signed-in user, or it has too few links to tell, like the shell of a web app.
    Unknown,
}

impl Audience {
    fn of(text: &[u8]) -> Audience {
        static MARKS: LazyLock<[AhoCorasick; 3]> = LazyLock::new(|| {
            let marks = [
                "\"logged-in\"| logged-in |loggedin\":true|logged_in\":true|authenticated\":true",
                "logout|log-out|log_out|log out|logoff|signout|sign-out|sign_out|sign out|abmelden|déconnexion|cerrar sesi",
                ">log in|>login|>sign in|>anmelden|/login\"|/login/\"|/signin\"|/sign-in\"|/sign_in\"",
            ];
            marks.map(|marks| {
                let search = AhoCorasick::builder()
                    .ascii_case_insensitive(true)
                    .build(marks.split('|'));
                search.expect("the marks are few and short")
            })
        });
        if memchr::memmem::find_iter(text, b"<a ").nth(20).is_none() {
            return Audience::Unknown;
        }
        match MARKS.each_ref().map(|marks| marks.is_match(text)) {
            [false, false, _] => Audience::Visitors,
            [false, true, true] => Audience::Everyone,
            _ => Audience::Unknown,
        }
    }
}

/// Whether `before` opens an object such as `"user": {` or `session = {`, and leaves it open.
fn is_in_personal_object(before: &[u8], names: &str) -> bool {
    let mut depth = 0;
    (0..before.len()).rev().any(|at| {
        depth += isize::from(before[at] == b'}') - isize::from(before[at] == b'{');
        let is_open = depth < 0;
        depth = depth.max(0);
        is_open && {
            let gap = count_back(&before[..at], 8, |byte| b" \"'\\:=".contains(byte));
            let head = &before[..at - gap];
            let head = head.strip_suffix(b"&quot;").unwrap_or(head);
            name::words_backwards(name::last(head)).any(|word| is_among(word, names))
        }
    })
}
