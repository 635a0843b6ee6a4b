//! The page that a person reads before approving one server.

use std::collections::{BTreeMap, BTreeSet};

use super::descriptor::Descriptor;
use super::diff;
use super::findings::Findings;
use super::known::Known;
use super::page::{LEGEND, Page};
use super::wording::{is_plain, mentions, quoted, tally};
use crate::approval::{Consent, Flag, Item, ItemKind, Pins};
use crate::cli::output::{BAD, CAUTION, COMMAND, GOOD, HEADING, QUIET};
use crate::text::{count, visible};

pub struct Screen<'a> {
    pub page: Page,
    pub findings: &'a Findings<'a>,
    /// The approved server that this one is compared with, if it has no approval of its own.
    pub relative: Option<&'a Pins>,
    pub known: &'a mut Known,
    /// Whether an overview has said who uses the server, what is new and how to read a page.
    pub is_introduced: bool,
}

impl<'a> Screen<'a> {
    /// Shows or names all that `consent` would approve, with what is flagged first.
    pub fn render(mut self, consent: &Consent<'a>) -> Vec<String> {
        let review = self.findings.review;
        self.header();
        let texts = (consent.approved.iter().copied()).filter(|it| it.kind != ItemKind::Variable);
        // An item whose times change is approved on other terms, which are said beneath its text.
        let (repeated, unread): (Vec<&Item>, Vec<&Item>) = texts.partition(|item| {
            self.known.source_of(item).is_some() && !review.timed.contains(&item.sha256)
        });
        self.flags_of_repeated(&repeated);
        let mut groups =
            Vec::from_iter(unread.chunk_by(|a, b| (a.kind, &a.name) == (b.kind, &b.name)));
        groups.sort_by_key(|variants| {
            !(variants.iter()).any(|item| self.findings.flags.contains_key(item))
        });
        if !groups.is_empty() && !self.is_introduced {
            self.page.paragraph(&format!("{QUIET}{LEGEND}{QUIET:#}"));
        }
        for variants in groups {
            for (at, item) in variants.iter().enumerate() {
                self.item(item, at.checked_sub(1).map(|before| variants[before]));
            }
        }
        self.name_repeated(&repeated);
        self.footer(consent);
        self.page.rows
    }

    fn earlier(&self) -> Option<&'a Pins> {
        self.findings.review.pins.as_ref().or(self.relative)
    }

    fn header(&mut self) {
        let (review, earlier) = (self.findings.review, self.earlier());
        let server = &review.server;
        self.page.gap();
        self.page.paragraph(&format!(
            "{HEADING}Review of {}{HEADING:#}  {QUIET}{}{QUIET:#}",
            server.label(),
            server.id
        ));
        if !self.is_introduced {
            (self.page).fact("In short", &self.findings.summary(self.relative));
            self.page.fact("Used by", &self.findings.used_by());
        }
        let variables = Vec::from_iter(review.of_kind(ItemKind::Variable).cloned());
        let is_new = |variable: &Item| earlier.is_some_and(|pins| !pins.covers(variable));
        self.page.launch(server, &variables, is_new);
        if let Some(relative) = self.relative {
            match diff::between_commands(&relative.server, server).join(" … ") {
                change if change.is_empty() => self.page.fact("Change", "in a masked value"),
                change => self.page.fact("Change", &change),
            }
        }
        for (label, text) in &self.findings.facts {
            self.page.fact(label, &visible(text));
        }
    }

    /// `sibling` is the variant of the same item that was shown just before.
    fn item(&mut self, item: &Item, sibling: Option<&Item>) {
        let review = self.findings.review;
        let is_first_sight = |pins: &Pins| {
            pins.awaits_first_sight(item) || pins.unreviewed().any(|pinned| pinned == *item)
        };
        let (state, before) = match self.earlier().map(|pins| (pins, pins.latest(item))) {
            _ if review.pins.as_ref().is_some_and(is_first_sight) => {
                ("  pinned as first seen after an upgrade", None)
            }
            Some((pins, Some(approved))) if !pins.covers(item) => ("  changed", Some(approved)),
            _ if sibling.is_some() => ("  as other clients see it", sibling.cloned()),
            Some((pins, _)) if pins.was_declined(item) => ("  left out earlier", None),
            Some((_, None)) => ("  new", None),
            _ => ("", None),
        };
        self.heading(item, state);
        self.page
            .quote_lines(&self.known.show(&review.server, item));
        if let Some(before) = before {
            self.page.rows.push(format!(
                "  Changes, as {BAD}[-before-]{BAD:#}{GOOD}{{+now+}}{GOOD:#}:"
            ));
            let changes = diff::between_items(&before, item);
            changes.iter().for_each(|change| self.page.quote(change, 0));
            if changes.is_empty() {
                let remark = "none in the words; only in spacing, structure or a masked value";
                self.page.fill(remark, "  ", "  ");
            }
        }
        if let Some(flags) = self.findings.flags.get(item) {
            self.flags(flags);
        }
        if review.timed.contains(&item.sha256) {
            self.page.caution("It holds a date or time that differs between starts. Changes to dates and times will be ignored, and the model will get the text above.", "  ");
        }
    }

    fn heading(&mut self, item: &Item, state: &str) {
        let mut title = item.kind.noun().to_owned();
        title[..1].make_ascii_uppercase();
        let name = quoted(&item.name);
        if !item.name.is_empty() {
            title = format!("{title} {name}");
        }
        let hints = Descriptor::of(item).hints.into_iter();
        let hints = hints.filter_map(|(hint, holds)| holds.then_some(hint));
        let hints = match Vec::from_iter(hints).join(", ") {
            hints if hints.is_empty() => hints,
            hints => format!("  {QUIET}marked {hints}{QUIET:#}"),
        };
        self.page.paragraph(&format!(
            "{HEADING}{COMMAND}{title}{HEADING:#}{CAUTION}{state}{CAUTION:#}{hints}"
        ));
        if !is_plain(&item.name) && name != format!("\"{}\"", item.name) {
            (self.page).quote(&format!("Name: {}", visible(&item.name)), 0);
        }
    }

    fn flags(&mut self, flags: &BTreeSet<Flag>) {
        for flag in flags.iter().map(Flag::to_string) {
            // A flag can end in a quotation of the server.
            match flag.split_once(": \"") {
                Some((meaning, words)) => {
                    self.page.caution(&format!("! It {meaning}:"), "  ");
                    self.page.fill(&format!("\"{words}"), "    │ ", "    │ ");
                }
                None => self.page.caution(&format!("! It {flag}"), "  "),
            }
        }
    }

    /// Text that is not repeated still raises its flags. Items with the same flags share a heading.
    fn flags_of_repeated(&mut self, repeated: &[&'a Item]) {
        let mut groups: BTreeMap<_, Vec<&Item>> = BTreeMap::new();
        for &item in repeated {
            if let Some(flags) = self.findings.flags.get(item) {
                groups.entry(flags).or_default().push(item);
            }
        }
        for (flags, items) in groups {
            let names = mentions(items, 2);
            (self.page).paragraph(&format!(
                "Read before, and flagged: {COMMAND}{names}{COMMAND:#}"
            ));
            self.flags(flags);
        }
    }

    fn name_repeated(&mut self, repeated: &[&'a Item]) {
        let twin = (self.relative).filter(|pins| self.findings.review.has_tools_of(pins));
        let (inherited, others): (Vec<&Item>, Vec<&Item>) =
            (repeated.iter()).partition(|item| twin.is_some_and(|pins| pins.covers(item)));
        if let Some((twin, what)) = twin.zip(tally(inherited)) {
            self.page.paragraph(&format!(
                "The same words as approved for {}: {what}. The code may differ.",
                twin.server.label()
            ));
        }
        let mut places: BTreeMap<String, Vec<&Item>> = BTreeMap::new();
        for item in others {
            let place = self.known.source_of(item).map(|it| match it.is_approved {
                true => format!("approved for {}", it.server),
                false => format!("shown above for {}", it.server),
            });
            places
                .entry(place.unwrap_or_default())
                .or_default()
                .push(item);
        }
        for (place, items) in places {
            let names = mentions(items, usize::MAX);
            (self.page).paragraph(&format!("The same words as {place}: {names}"));
        }
    }

    /// What to have in view beside the question.
    fn footer(&mut self, consent: &Consent<'a>) {
        let tools = self.findings.review.tool_names();
        if tools.is_empty() {
            (self.page).paragraph(
                "This server offers no tools. Approving lets its other requests through.",
            );
        }
        let chosen = (consent.approved.iter()).filter(|item| item.kind == ItemKind::Tool);
        let chosen = BTreeSet::from_iter(chosen.map(|tool| tool.name.as_str()));
        let left_out = consent.left_out();
        let unchanged = &(&tools - &chosen) - &left_out;
        list_tools(&mut self.page, "Approved before and unchanged", &unchanged);
        list_tools(&mut self.page, "Left out", &left_out);
        if let Some(names) = self.findings.flagged(consent.approved.iter().copied()) {
            (self.page).caution(&format!("! Worth a second look: {names}"), "");
        }
    }
}

pub fn list_tools(page: &mut Page, label: &str, names: &BTreeSet<&str>) {
    if !names.is_empty() {
        let list = Vec::from_iter(names.iter().map(|name| quoted(name))).join(", ");
        page.paragraph(&format!("{label} ({}): {list}", count(names.len(), "tool")));
    }
}

#[cfg(test)]
mod tests;
