//! Puts reviews before a person one by one, asks, and records exactly what was shown.

use std::collections::BTreeMap;

use super::choice::Choice;
use super::findings::{Fact, Findings};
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
use crate::launch::Offers;
use crate::launch::packages::{self, Trial};
use crate::ops::approve::{Entries, switch};
use crate::receipt::Kind;
use crate::scan::Scanner;
use crate::text::{count, visible};

/// What a yes decides about a server besides its words.
#[derive(Default)]
pub struct Terms {
    pub facts: Vec<Fact>,
    /// The code that the server is to be pinned to.
    pub trial: Option<Trial>,
    /// What that code offers, unless it has been stored already.
    pub offers: Offers,
}

pub struct Reviewer<'a> {
    terminal: &'a Terminal,
    context: &'a Context,
    entries: &'a Entries<'a>,
    scanner: &'a Scanner,
    known: Known,
    /// The overview, which opens the first page so that the pager does not scroll it away.
    opening: Vec<String>,
    has_overview: bool,
    /// By server id.
    pub terms: BTreeMap<String, Terms>,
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
            terms: BTreeMap::new(),
        })
    }

    /// Asks about each review, those with flags first. Returns how many were approved.
    pub fn decide_all(&mut self, reviews: &[Review], choice: &Choice) -> Result<usize, Failure> {
        reviews.iter().try_for_each(|review| choice.check(review))?;
        let mut approved = 0;
        for findings in &self.introduce(reviews)? {
            match self.decide(findings, choice.clone())? {
                true => approved += 1,
                false => say!("Not approved; nothing was recorded."),
            }
        }
        Ok(approved)
    }

    /// Shows each review as `choice_for` would decide it, and says whether all were read to the end.
    pub fn show_all(
        &mut self,
        reviews: &[Review],
        choice_for: impl Fn(&Review) -> Choice,
    ) -> Result<bool, Failure> {
        let approvals = approvals(self.context, self.scanner)?;
        for findings in &self.introduce(reviews)? {
            let (review, choice) = (findings.review, choice_for(findings.review));
            let relative = review.relative(&approvals);
            if !self.show(findings, relative, &choice.consent(review, relative))? {
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// Puts the reviews with flags first, and prepares the overview if there are several.
    fn introduce<'r>(&mut self, reviews: &'r [Review]) -> Result<Vec<Findings<'r>>, Failure> {
        let mut servers = self.findings(reviews)?;
        servers.sort_by_key(|findings| findings.flags.is_empty());
        self.has_overview = servers.len() > 1;
        if self.has_overview {
            let approvals = approvals(self.context, self.scanner)?;
            self.opening = overview::render(&servers, &approvals, self.terminal.width());
        }
        Ok(servers)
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
            let terms = self.terms.get(&review.server.id);
            Findings {
                facts: terms.map(|terms| terms.facts.clone()).unwrap_or_default(),
                ..Findings::new(review, users, (&approvals, reviews), self.scanner)
            }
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
        let trial = self
            .terms
            .get(&review.server.id)
            .and_then(|it| it.trial.as_ref());
        let version = trial.map(|trial| trial.pin.lock.version());
        // A server that is approved already is here for the sake of its new code.
        let upgrade = version.filter(|_| review.pins.is_some());
        loop {
            let consent = choice.consent(review, relative);
            let question = question(&consent, &label, upgrade, self.terminal.width());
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
        let (store, server) = (Store::new(&self.context.state), &review.server);
        // The pin comes first, so that no start finds the approval without it.
        let carried =
            trial.map(|trial| switch(server, trial, &self.context.host, &self.context.state));
        let carried = carried.transpose()?;
        store.approve(review, &consent, now_ms())?;
        for (profile, offer) in self.terms.get(&server.id).iter().flat_map(|it| &it.offers) {
            store.keep(server, profile, offer)?;
        }
        let reason = upgrade.map_or("approved", |_| "upgraded");
        (self.context).record(
            Kind::Approval,
            server.id_and_name(),
            reason,
            None,
            &review.snapshots,
        );
        if upgrade.is_none() {
            say!("{GOOD}Approved {label}.{GOOD:#}");
        }
        if let Some((version, carried)) = version.zip(carried) {
            announce_switch(&label, version, carried);
        }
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

impl Drop for Reviewer<'_> {
    /// A tree that was built for a review and got no yes is of no more use.
    fn drop(&mut self) {
        for (server_id, _) in self.terms.iter().filter(|(_, terms)| terms.trial.is_some()) {
            _ = packages::discard_unused(&self.context.state, server_id);
        }
    }
}

/// Says which code a server runs from now on, and how many files of its data have followed it.
pub fn announce_switch(label: &str, version: &str, carried: usize) {
    let data = match carried {
        0 => String::new(),
        files => format!(" Its data was carried over ({}).", count(files, "file")),
    };
    say!(
        "{GOOD}{label} runs {} from its next start on.{GOOD:#}{data}",
        visible(version)
    );
}

/// Such as "Approve the instructions and 1 tool of notes? [y/N] ".
fn question(consent: &Consent<'_>, label: &str, upgrade: Option<&str>, width: usize) -> String {
    const ENDING: &str = " [y/N] ";
    let what = tally(consent.approved.iter().copied());
    let text = match (upgrade.map(visible), what) {
        (None, None) => format!("Approve {label}?"),
        (None, Some(what)) => format!("Approve {what} of {label}?"),
        (Some(version), None) => format!("Pin {label} to {version}?"),
        (Some(version), Some(what)) => format!("Pin {label} to {version}, and approve {what}?"),
    };
    let mut text = format!("{HEADING}{text}{HEADING:#}");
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
