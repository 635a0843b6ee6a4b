//! Finds the password after a flag that says nothing by itself, such as the `-p` of `mysql`.

use std::ops::Range;

use super::judge;
use super::written::{Written, next_argument};
use crate::scan::finding::{Cause, Hit};
use crate::scan::margin::{self, count};
use crate::scan::name::{self, Kind, is_among};

/// How far before a flag its program is looked for.
const REACH: usize = 400;

/// How a flag takes its secret.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(in crate::scan) enum Form {
    /// Only as `-pPASSWORD`. The next word would be the name of a database.
    Attached,
    Password,
    /// As `user:password` or `user%password`.
    Login,
}

/// Each flag, and the programs or subcommands that take a secret with it.
const FLAGS: [(&str, Form, &str); 11] = [
    (
        "-p",
        Form::Attached,
        "mysql mysqldump mysqladmin mysqlimport mysqlcheck mysqlsh mariadb mariadb-dump mariadb-admin 7z 7za rar unrar",
    ),
    (
        "-p",
        Form::Password,
        "login sshpass mongo mongosh mongodump mongorestore mongoexport mongoimport cqlsh cypher-shell rabbitmqadmin twine couchbase-cli beeline",
    ),
    (
        "-P",
        Form::Password,
        "sqlcmd bcp osql isql mosquitto_pub mosquitto_sub zip unzip ipmitool",
    ),
    (
        "-a",
        Form::Password,
        "redis-cli valkey-cli keydb-cli redis-benchmark",
    ),
    (
        "-w",
        Form::Password,
        "ldapsearch ldapadd ldapmodify ldapdelete ldapwhoami ldappasswd add-generic-password",
    ),
    ("-k", Form::Password, "openssl nuget"),
    ("-u", Form::Login, "curl"),
    ("--user", Form::Login, "curl etcdctl smbclient"),
    ("--proxy-user", Form::Login, "curl"),
    ("-U", Form::Login, "curl smbclient rpcclient"),
    ("-a", Form::Login, "http https xh"),
];

/// How `flag` takes a secret, if `word` names a program that gives it one.
pub(in crate::scan) fn form(flag: &[u8], word: &[u8]) -> Option<Form> {
    let program = word.rsplit(|byte| b"/\\".contains(byte)).next()?;
    let program = program.strip_suffix(b".exe").unwrap_or(program);
    let mut flags = FLAGS.iter().filter(|(known, ..)| known.as_bytes() == flag);
    flags
        .find(|(.., programs)| is_among(program, programs))
        .map(|(_, form, _)| *form)
}

/// The secret of the flag that starts at `at`.
pub(in crate::scan) fn after_flag(text: &[u8], at: usize) -> Option<Hit<'static>> {
    let length = match text.get(at + 1..)? {
        [b'p' | b'P' | b'a' | b'w' | b'k' | b'u' | b'U', ..] => 2,
        [b'-', b'u' | b'p', ..] => count(&text[at..], 16, name::is_part),
        _ => return None,
    };
    let (flag, end) = (&text[at..at + length], at + length);
    let is_attached = text
        .get(end)
        .is_some_and(|byte| !b" \t\r\n\"'".contains(byte))
        || matches!(text[end..], [b'"' | b'\'', next, ..] if !b", \r\n]".contains(&next));
    let start = match is_attached {
        // CSS has properties that start with a dash.
        true if text[..at].ends_with(b"{") || text[..at].ends_with(b";") => return None,
        true => end + usize::from(text[end] == b'='),
        false => next_argument(text, end)?,
    };
    let written = Written::candidate(text, start)?;
    let form = earlier_words(text, at).find_map(|word| form(flag, word))?;
    let (range, kind) = match form {
        Form::Attached if !is_attached => return None,
        Form::Login => login(text, written.range)?,
        _ => (written.range, Kind::Password),
    };
    let is_ports = text[range.clone()]
        .iter()
        .all(|byte| b"0123456789:./tcpud".contains(byte));
    (!is_ports && judge::is_secret(kind, &text[range.clone()], true))
        .then(|| Hit::at(Cause::Command, text, range).named(flag))
}

/// The password of `user:password`, or the API key that stands in the place of a user with none.
fn login(text: &[u8], range: Range<usize>) -> Option<(Range<usize>, Kind)> {
    let value = &text[range.clone()];
    let separator = range.start + memchr::memchr(b':', value).or(memchr::memchr(b'%', value))?;
    Some(match range.end - separator <= 2 {
        true => (range.start..separator, Kind::Doubtful),
        false => (separator + 1..range.end, Kind::Password),
    })
}

/// The words before `at` that belong to the same command, from the nearest.
pub(super) fn earlier_words(text: &[u8], at: usize) -> impl Iterator<Item = &[u8]> {
    let head = &text[at.saturating_sub(REACH)..at];
    // A command goes on after a backslash, and so does an array or a YAML list.
    let ends_command = |at: &usize| match head[*at] {
        b'\n' => {
            !matches!(
                head[..*at].trim_ascii_end().last(),
                Some(b'\\' | b',' | b'`')
            ) && !head[*at..].trim_ascii_start().starts_with(b"-")
        }
        b'|' | b'&' => head[*at + 1..].starts_with(b" "),
        _ => false,
    };
    let start = (0..head.len())
        .rev()
        .find(ends_command)
        .map_or(0, |at| at + 1);
    head[start + margin::length(&head[start..])..]
        .rsplit(|byte| !name::is_part(byte))
        .filter(|word| word.len() > 1)
}
