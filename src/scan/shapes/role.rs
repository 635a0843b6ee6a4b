//! Tells what a name says of its value, for more names than [`name::kind`] knows.

use crate::scan::name::{self, Kind, is_among};
use crate::scan::{rule, value};

/// Words after a noun that make the name one of something else, as in `TOKEN_URL`.
const OTHER_THINGS: &str = "id ids name names file path dir url uri endpoint host type kind hash \
    hashed digest sha md checksum fingerprint thumbprint salt iv nonce encrypted enc cipher ref arn \
    version length len size min max limit count ttl expiry expires expiration at date time timeout \
    header field param prefix suffix pattern regex format policy algorithm alg method mode provider \
    label hint text title message msg error description help placeholder example sample public pub \
    user username email account address addr contract mint symbol alias location store vault \
    resource reset link code class icon env var source scope audience issuer client tenant tag \
    uuid guid identifier key keys data image chars characters charset encoding transformation";

/// Words after a noun that say which of several secrets it is, in a name that is not a variable's.
const VARIANTS: &str = "string str plain plaintext raw primary secondary backup test qa uat stage \
    local development sandbox ro rw readonly confirm confirmation base b";

/// What a `key` in lower case is a secret of, beside the vendors that have a rule.
const SERVICES: &str = "search cognitive speech vision translator maps weather sms mail smtp \
    payment merchant session cookie crypto aes preshared sign algolia cohere mistral deepl";

/// The kind of secret that `name` holds.
pub(in crate::scan) fn of(name: &[u8]) -> Option<Kind> {
    if name.len() > name::LONGEST {
        return None;
    }
    let is_variable = name::is_upper_case(name);
    let mut head = name;
    for _ in 0..4 {
        if let Some(kind) = name::kind(head).or_else(|| of_last_word(head)) {
            let is_certain =
                matches!(kind, Kind::Password | Kind::Token) && !value::contains(head, "psk");
            return (head.len() == name.len() || is_certain).then_some(kind);
        }
        let last = name::words_backwards(head).next()?;
        let end = head.iter().rposition(u8::is_ascii_alphabetic)? + 1;
        head = &head[..end - last.len()];
        let is_separate = is_variable || head.ends_with(b"_") && name[0].is_ascii_lowercase();
        if !(is_among(last, VARIANTS) || is_separate && !is_among(last, OTHER_THINGS)) {
            return None;
        }
    }
    None
}

fn of_last_word(name: &[u8]) -> Option<Kind> {
    let mut words = name::words_backwards(name);
    let last = words.next()?;
    let passwords = "pw psk passcode requirepass masterauth storepass keypass srcstorepass \
        deststorepass rootpw bindpw dbpass dbpw dbpwd sshpass userpass authpass";
    if is_among(last, passwords) {
        return Some(Kind::Password);
    }
    if !is_among(last, "key") {
        return is_among(last, "authkey appkey privatekey masterkey licensekey")
            .then_some(Kind::Token);
    }
    let is_vendor = |word: &[u8]| {
        let vendors = rule::built_in().iter().map(|rule| rule.title.as_bytes());
        vendors
            .filter(|title| word.len() > 3 && title.get(word.len()) == Some(&b' '))
            .any(|title| title[..word.len()].eq_ignore_ascii_case(word))
    };
    let before = words.next()?;
    (is_among(before, SERVICES) || is_vendor(before)).then_some(Kind::Doubtful)
}

/// Whether a cookie of this name signs its holder in.
pub(in crate::scan) fn is_session_cookie(name: &[u8]) -> bool {
    let holds = |words: &[&str]| words.iter().any(|word| value::contains(name, word));
    holds(&[
        "sess",
        "sid",
        "auth",
        "token",
        "jwt",
        "remember",
        "login",
        "logged_in",
        "identity",
    ]) && !holds(&[
        "csrf",
        "xsrf",
        "forgery",
        "verification",
        "guest",
        "anon",
        "visit",
        "visid",
        "_ga",
        "_hj",
        "uetsid",
    ])
}
