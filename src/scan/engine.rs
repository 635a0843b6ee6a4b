//! Examines each of the prefilter's candidates in one text. Encoded parts are decoded and scanned too.

use std::ops::Range;

use super::decode::{self, Encoding, OVERLAP};
use super::finding::{Cause, Hit};
use super::keyword::Keyword;
use super::literal::{Literals, Meaning};
use super::prefilter::{self, Candidate};
use super::rule::{self, Match, Rule};
use super::shapes::{command, cookie, line, manifest, named, pair, position, table};
use super::{assignment, excuse, login, name, value};

/// How many encodings, one inside another, are undone.
const MAX_DEPTH: usize = 4;
/// No text that is shorter holds a credential.
pub(super) const SHORTEST: usize = 7;
/// After this many anchors have failed to match in one unbroken token, only its last `TAIL` bytes
/// are tried. Each try may read the whole token, so time would otherwise grow with its square.
const MAX_FAILURES: usize = 8;
const TAIL: usize = 128;

/// Which finders and excuses take part in a search.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Scope {
    /// Only what the first release had. Server ids are made from the result, so it can never change.
    Id,
    /// Every finder, and no excuse: whatever is in a server's command is the user's own.
    Command,
    /// Every finder and every excuse.
    Text,
}

/// Adds the hits of `text` to `hits`, in no order, and some of them more than once. The excuses
/// are applied only to what is decoded, since the caller may have more hits for the text itself.
pub(super) fn search<'s>(
    literals: &'s Literals,
    scope: Scope,
    text: &[u8],
    hits: &mut Vec<Hit<'s>>,
) {
    search_layer(literals, scope, text, 0, hits);
}

fn search_layer<'s>(
    literals: &'s Literals,
    scope: Scope,
    text: &[u8],
    depth: usize,
    hits: &mut Vec<Hit<'s>>,
) {
    if text.len() < SHORTEST {
        return;
    }
    let mut search = Search {
        literals,
        scope,
        text,
        depth,
        hits,
        anchors: Progress::default(),
        read: Read::default(),
    };
    prefilter::find_candidates(text, &mut |candidate, at| search.follow(candidate, at));
    search.follow_literals();
}

struct Search<'s, 'a> {
    literals: &'s Literals,
    scope: Scope,
    text: &'a [u8],
    depth: usize,
    hits: &'a mut Vec<Hit<'s>>,
    anchors: Progress,
    read: Read,
}

/// How far each finder has read. None reads the same text twice, which keeps the time linear.
#[derive(Default)]
struct Read {
    /// The end of the last name or assigned secret.
    name: usize,
    value: usize,
    cookies: usize,
    table: usize,
    manifest: usize,
    encodings: [usize; 3],
}

/// Which anchors are still worth trying.
#[derive(Default)]
struct Progress {
    resume: usize,
    token_end: usize,
    failures: usize,
}

impl<'s> Search<'s, '_> {
    /// Returns the offset before which no more candidates of this kind are needed.
    fn follow(&mut self, candidate: Candidate, at: usize) -> usize {
        match candidate {
            Candidate::Anchor => self.word(at),
            Candidate::Keyword(keyword) => self.keyword(keyword, at),
            Candidate::Special => self.special(at),
            Candidate::Base64 => return self.encoded(Encoding::Base64, at),
            Candidate::Hex => return self.encoded(Encoding::Hex, at),
        }
        at
    }

    /// Looks for what can stand anywhere, and not only at the start of a word.
    fn follow_literals(&mut self) {
        let (literals, text) = (self.literals, self.text);
        self.anchors = Progress::default();
        literals.find(text, |range, meaning| match meaning {
            Meaning::Anchor(rule) => self.try_rule(rule, range),
            Meaning::Bearer => self.hits.extend(login::in_header(text, range.start)),
            Meaning::Secret => self.hits.push(Hit::at(Cause::Environment, text, range)),
            Meaning::DatabasePort if self.scope == Scope::Id => {}
            Meaning::DatabasePort => self.hits.extend(named::in_password_file(text, range.start)),
        });
    }

    fn word(&mut self, at: usize) {
        for (anchor, rule) in rule::anchored_at(&self.text[at..]) {
            self.try_rule(rule, at..at + anchor.len());
        }
    }

    fn try_rule(&mut self, rule: &'s Rule, anchor: Range<usize>) {
        let (at, progress) = (anchor.start, &mut self.anchors);
        if at < progress.resume || self.scope == Scope::Id && !rule.in_ids {
            return;
        }
        match rule.at_anchor(self.text, anchor) {
            // The key has been found from its header.
            Some(Match::Credential(range, _))
                if rule.is_footer() && range.end <= progress.resume => {}
            Some(Match::Credential(range, secret)) => {
                progress.resume = range.end;
                let mut hit = Hit::new(Cause::Format(rule), range, &secret);
                if rule.key_block && !rule.is_footer() && self.scope != Scope::Id {
                    line::without_diff_signs(self.text, &mut hit);
                }
                self.hits.push(hit);
            }
            // A real key may follow a placeholder with only a dash between them.
            Some(Match::Placeholder(end)) if end - at > TAIL => progress.resume = end - TAIL,
            _ => {
                if at >= progress.token_end {
                    progress.token_end = at + value::token_length(&self.text[at..]);
                    progress.failures = 0;
                }
                progress.failures += 1;
                if progress.failures > MAX_FAILURES {
                    progress.resume = progress.token_end.saturating_sub(TAIL);
                }
            }
        }
    }

    fn keyword(&mut self, keyword: Keyword, end: usize) {
        let (text, hits) = (self.text, &mut *self.hits);
        match keyword {
            Keyword::Noun if end > self.read.name => self.name(end),
            _ if self.scope == Scope::Id => {}
            Keyword::Value if end > self.read.value => {
                let known = hits.len();
                pair::after_key(text, end, hits);
                self.read.value = hits[known..].last().map_or(end, |hit| hit.range.end);
            }
            Keyword::Identified => hits.extend(named::after_identified(text, end)),
            Keyword::Login => hits.extend(position::in_call(text, end)),
            Keyword::Cookie if end > self.read.cookies => {
                self.read.cookies = cookie::after_name(text, end, hits);
            }
            Keyword::Noun | Keyword::Value | Keyword::Cookie => {}
        }
    }

    fn name(&mut self, end: usize) {
        let (text, read) = (self.text, &mut self.read);
        let is_known = name::may_be_secret(&text[..end]);
        let hit = match self.scope {
            Scope::Id => is_known
                .then(|| assignment::after_name(text, end))
                .flatten(),
            _ => (is_known.then(|| line::assignment(text, end)).flatten())
                .or_else(|| named::after_name(text, end)),
        };
        read.name = hit.as_ref().map_or(end, |hit| hit.range.end);
        if hit.is_some() || self.scope == Scope::Id {
            self.hits.extend(hit);
        } else if end > read.manifest && manifest::is_kind(text, end) {
            read.manifest = manifest::values(text, end, read.manifest, self.hits);
        } else if let Some(hit) = position::on_line(text, end) {
            self.hits.push(hit);
        } else if end > read.table {
            read.table = table::under_heading(text, end, self.hits).unwrap_or(end);
        }
    }

    fn special(&mut self, at: usize) {
        let (is_id, text_before) = (self.scope == Scope::Id, &self.text[..at]);
        match self.text[at] {
            b'-' if is_id => {}
            // This is how `curl` takes cookies.
            b'-' if self.text[at..].starts_with(b"-b ") => self.keyword(Keyword::Cookie, at + 2),
            b'-' if self.text[at..].starts_with(b"-AsPlainText") => {
                self.hits.extend(position::before(self.text, at))
            }
            b'-' => self.hits.extend(command::after_flag(self.text, at)),
            // A decorator or a mention.
            b'@' if text_before.last().is_none_or(u8::is_ascii_whitespace) => {}
            b'@' => {
                login::in_url(self.text, at, &mut |hit| self.hits.push(hit));
                self.hits.extend(
                    (!is_id)
                        .then(|| named::in_data_source(self.text, at))
                        .flatten(),
                );
            }
            _ => _ = self.encoded(Encoding::Escapes, at),
        }
    }

    /// Returns how far this encoding has been decoded.
    #[inline]
    fn encoded(&mut self, encoding: Encoding, at: usize) -> usize {
        if at >= self.read.encodings[encoding as usize]
            && self.depth < MAX_DEPTH
            && let Some(start) = encoding.start(self.text, at)
        {
            decode::with_buffer(|window| self.descend(encoding, start, window));
        }
        self.read.encodings[encoding as usize]
    }

    #[inline(never)]
    fn descend(&mut self, encoding: Encoding, start: usize, window: &mut Vec<u8>) {
        let (end, is_cut) = encoding.decode(self.text, start, window);
        let resume = if is_cut { end - OVERLAP } else { end };
        self.read.encodings[encoding as usize] = resume;

        let mut hits = Vec::new();
        search_layer(self.literals, self.scope, window, self.depth + 1, &mut hits);
        if hits.is_empty() {
            return;
        }
        if self.scope == Scope::Text {
            excuse::apply(window, None, &mut hits);
        }
        let mut sources: Vec<Range<usize>> = Vec::new();
        encoding.decode(self.text, start, &mut sources);
        for mut hit in hits {
            let touches_cut = is_cut && hit.range.end == window.len();
            hit.range = sources[hit.range.start].start..sources[hit.range.end - 1].end;
            // The next window, or the text as it stands, shows the whole of such a value.
            if !touches_cut || hit.range.start < resume {
                self.hits.push(hit);
            }
        }
    }
}
