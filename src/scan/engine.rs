//! Examines each of the prefilter's candidates in one text. Encoded parts are decoded and scanned too.

use std::ops::Range;

use super::decode::{self, Encoding, OVERLAP};
use super::finding::{Cause, Hit};
use super::literal::{Literals, Meaning};
use super::prefilter::{self, Candidate};
use super::rule::{self, Match, Rule};
use super::{assignment, login, value};

/// How many encodings, one inside another, are undone.
const MAX_DEPTH: usize = 4;
/// No text that is shorter holds a credential.
pub(super) const SHORTEST: usize = 7;
/// After this many anchors have failed to match in one unbroken token, only its last `TAIL` bytes
/// are tried. Each try may read the whole token, so time would otherwise grow with its square.
const MAX_FAILURES: usize = 8;
const TAIL: usize = 128;

/// Reports every hit in `text`, in no order, and some of them more than once.
pub(super) fn search<'s>(
    literals: &'s Literals,
    text: &[u8],
    depth: usize,
    report: &mut dyn FnMut(Hit<'s>),
) {
    if text.len() < SHORTEST {
        return;
    }
    let mut search = Search {
        literals,
        text,
        depth,
        report,
        anchors: Progress::default(),
        assigned: 0,
        decoded: [0; 3],
    };
    prefilter::find_candidates(text, &mut |candidate, at| search.follow(candidate, at));
    search.follow_literals();
}

struct Search<'s, 'a> {
    literals: &'s Literals,
    text: &'a [u8],
    depth: usize,
    report: &'a mut dyn FnMut(Hit<'s>),
    anchors: Progress,
    /// The end of the last assigned secret.
    assigned: usize,
    /// How far each encoding has been dealt with.
    decoded: [usize; 3],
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
            Candidate::NameEnd => self.name(at),
            Candidate::Special if self.text[at] == b'@' => {
                login::in_url(self.text, at, self.report)
            }
            Candidate::Special => self.encoded(Encoding::Escapes, at),
            Candidate::Base64 => self.encoded(Encoding::Base64, at),
            Candidate::Hex => self.encoded(Encoding::Hex, at),
        }
        match candidate {
            Candidate::Base64 => self.decoded[Encoding::Base64 as usize],
            Candidate::Hex => self.decoded[Encoding::Hex as usize],
            _ => at,
        }
    }

    /// Looks for what can stand anywhere, and not only at the start of a word.
    fn follow_literals(&mut self) {
        let (literals, text) = (self.literals, self.text);
        self.anchors = Progress::default();
        literals.find(text, |range, meaning| match meaning {
            Meaning::Anchor(rule) => self.try_rule(rule, range),
            Meaning::Bearer => login::in_header(text, range.start)
                .into_iter()
                .for_each(&mut *self.report),
            Meaning::Secret => {
                (self.report)(Hit::new(Cause::Environment, range.clone(), &text[range]));
            }
        });
    }

    fn word(&mut self, at: usize) {
        for (anchor, rule) in rule::anchored_at(&self.text[at..]) {
            self.try_rule(rule, at..at + anchor.len());
        }
    }

    fn try_rule(&mut self, rule: &'s Rule, anchor: Range<usize>) {
        let (at, progress) = (anchor.start, &mut self.anchors);
        if at < progress.resume {
            return;
        }
        match rule.at_anchor(self.text, anchor) {
            Some(Match::Credential(range, secret)) => {
                progress.resume = range.end;
                (self.report)(Hit::new(Cause::Format(rule), range, &secret));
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

    fn name(&mut self, end: usize) {
        if end > self.assigned
            && let Some(hit) = assignment::after_name(self.text, end)
        {
            self.assigned = hit.range.end;
            (self.report)(hit);
        }
    }

    #[inline]
    fn encoded(&mut self, encoding: Encoding, at: usize) {
        if at >= self.decoded[encoding as usize]
            && self.depth < MAX_DEPTH
            && let Some(start) = encoding.start(self.text, at)
        {
            decode::with_buffer(|window| self.descend(encoding, start, window));
        }
    }

    #[inline(never)]
    fn descend(&mut self, encoding: Encoding, start: usize, window: &mut Vec<u8>) {
        let (end, is_cut) = encoding.decode(self.text, start, window);
        let resume = if is_cut { end - OVERLAP } else { end };
        self.decoded[encoding as usize] = resume;

        let mut sources: Vec<Range<usize>> = Vec::new();
        search(self.literals, window, self.depth + 1, &mut |mut hit| {
            if sources.is_empty() {
                encoding.decode(self.text, start, &mut sources);
            }
            let touches_cut = is_cut && hit.range.end == window.len();
            hit.range = sources[hit.range.start].start..sources[hit.range.end - 1].end;
            // The next window, or the text as it stands, shows the whole of such a value.
            if !touches_cut || hit.range.start < resume {
                (self.report)(hit);
            }
        });
    }
}
