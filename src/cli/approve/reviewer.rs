//! Puts reviews before a person one by one, asks, and records exactly what was shown.

use super::choice::Choice;
use super::findings::Findings;
use super::known::Known;
use super::overview;
use super::page::Page;
use super::screen::{Screen, list_tools};
use super::wording::{quoted, tally};
use crate::approval::{Consent, ItemKind, Pins, Review, Store};
use crate::cli::context::{Context, now_ms};
use crate::cli::error::Failure;
use crate::cli::output::{CAUTION, GOOD, HEADING};
use crate::cli::prompt::Terminal;
use crate::ops::approve::Entries;
use crate::receipt::Kind;
use crate::scan::Scanner;

pub struct Reviewer<'a> {
    terminal: &'a Terminal,
    context: &'a Context,
    entries: &'a Entries<'a>,
    scanner: &'a Scanner,
    known: Known,
    /// The overview, which opens the first page so that the pager does not scroll it away.
    opening: Vec<String>,
    has_overview: bool,
}

impl<'a> Reviewer<'a> {
    pub fn new(
        terminal: &'a Terminal,
        context: &'a Context,
        entries: &'a Entries<'a>,
        scanner: &'a Scanner,
    ) -> Result<Reviewer<'a>, Failure> {
        Ok(Reviewer {
            terminal,
            context,
            entries,
            scanner,
            known: Known::approved_in(&approvals(context, scanner)?),
            opening: Vec::new(),
            has_overview: false,
        })
    }

    /// Asks about each review, those with flags first. Returns how many were approved.
    pub fn decide_all(&mut self, reviews: &[Review], choice: &Choice) -> Result<usize, Failure> {
        reviews.iter().try_for_each(|review| choice.check(review))?;
        let mut servers = self.findings(reviews)?;
        servers.sort_by_key(|findings| findings.flags.is_empty());
        self.has_overview = servers.len() > 1;
        if self.has_overview {
            let approvals = approvals(self.context, self.scanner)?;
            self.opening = overview::render(&servers, &approvals, self.terminal.width());
        }
        let mut approved = 0;
        for findings in &servers {
            match self.decide(findings, choice.clone())? {
                true => approved += 1,
                false => say!("Not approved; nothing was recorded."),
            }
        }
        if approved > 0 {
            say!("A running proxy picks this up at once; a client that gave up needs a restart.");
        }
        Ok(approved)
    }

    /// Shows the words that were pinned without a review, because the approval is older than pins
    /// of their kind. The server has not changed, so there is no question.
    pub fn show_first_sights(&mut self, review: &Review) -> Result<(), Failure> {
        let consent = Consent {
            approved: review.unapproved().collect(),
            ..Consent::default()
        };
        if consent.approved.is_empty() {
            return Ok(());
        }
        for findings in self.findings(std::slice::from_ref(review))? {
            if self.show(&findings, None, &consent)? {
                Store::new(&self.context.state).approve(review, &consent, now_ms())?;
                let server = review.server.id_and_name();
                (self.context).record(
                    Kind::FirstSight,
                    server,
                    "recorded_at_first_sight",
                    None,
                    &[],
                );
            }
        }
        Ok(())
    }

    fn findings<'r>(&self, reviews: &'r [Review]) -> Result<Vec<Findings<'r>>, Failure> {
        let (approvals, mut users) = (approvals(self.context, self.scanner)?, self.entries.users());
        let findings = reviews.iter().map(|review| {
            let users = users.remove(&review.server.id).unwrap_or_default();
            Findings::new(review, users, (&approvals, reviews), self.scanner)
        });
        Ok(findings.collect())
    }

    /// Says whether the answer was yes.
    fn decide(&mut self, findings: &Findings<'_>, mut choice: Choice) -> Result<bool, Failure> {
        let (review, approvals) = (findings.review, approvals(self.context, self.scanner)?);
        let (relative, label) = (review.relative(&approvals), review.server.label());
        if !self.show(findings, relative, &choice.consent(review, relative))? {
            return Ok(false);
        }
        loop {
            let consent = choice.consent(review, relative);
            let question = question(&consent, &label, self.terminal.width());
            let answer = self.terminal.ask(&question)?.unwrap_or_default();
            if answer == "y" || answer == "yes" {
                break;
            }
            let Some(list) = answer.strip_prefix("except ") else {
                return Ok(false);
            };
            if let Err(unknown) = choice.leave_out(list, review) {
                say!(
                    "{CAUTION}{label} has no tool {}.{CAUTION:#}",
                    quoted(unknown)
                );
            }
            let mut page = Page::new(self.terminal.width());
            list_tools(
                &mut page,
                "Left out",
                &choice.consent(review, relative).left_out(),
            );
            page.rows.iter().for_each(|row| say!("{row}"));
        }
        let consent = choice.consent(review, relative);
        Store::new(&self.context.state).approve(review, &consent, now_ms())?;
        let server = review.server.id_and_name();
        (self.context).record(Kind::Approval, server, "approved", None, &review.snapshots);
        say!("{GOOD}Approved {label}.{GOOD:#}");
        Ok(true)
    }

    /// Says whether the person read to the end. Only then does the page's text count as read.
    fn show(
        &mut self,
        findings: &Findings<'_>,
        relative: Option<&Pins>,
        consent: &Consent<'_>,
    ) -> Result<bool, Failure> {
        let (mut known, mut rows) = (self.known.clone(), std::mem::take(&mut self.opening));
        let screen = Screen {
            page: Page::new(self.terminal.width()),
            findings,
            relative,
            known: &mut known,
            is_introduced: self.has_overview,
        };
        rows.extend(screen.render(consent));
        let is_read = self.terminal.page(&rows)?;
        if is_read {
            self.known = known;
        }
        Ok(is_read)
    }
}

/// Such as "Approve the instructions and 1 tool of notes? [y/N] ".
fn question(consent: &Consent<'_>, label: &str, width: usize) -> String {
    const ENDING: &str = " [y/N] ";
    let what = tally(consent.approved.iter().copied());
    let what = what.map_or_else(String::new, |what| format!("{what} of "));
    let mut text = format!("{HEADING}Approve {what}{label}?{HEADING:#}");
    let mut tools = (consent.approved.iter()).filter(|item| item.kind == ItemKind::Tool);
    if tools.nth(1).is_some() {
        text += " (or answer: except TOOL, TOOL)";
    }
    let mut page = Page::new(width.saturating_sub(ENDING.len()));
    page.paragraph(&text);
    page.rows.join("\n") + ENDING
}

/// Every approval that can be read, with its command fit to be shown.
fn approvals(context: &Context, scanner: &Scanner) -> Result<Vec<Pins>, Failure> {
    let (mut approvals, _) = Store::new(&context.state).all_pins()?;
    for pins in &mut approvals {
        pins.server.mask(scanner);
    }
    Ok(approvals)
}
