//! The page that a person reads before approving. All that the server wrote stands behind a bar at
//! the margin, so that it cannot pass for our own words.

use std::collections::btree_map::Entry;
use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use similar::{ChangeTag, TextDiff};

use super::descriptor::{Line, descriptor_lines};
use crate::approval::{Consent, Flag, Item, ItemKind, Pins, Review, Server, Target, flags};
use crate::cli::output::{BAD, CAUTION, COMMAND, GOOD, HEADING, QUIET};
use crate::scan::Scanner;
use crate::text::{count, shortened, visible};

/// How many unchanged words stand on each side of a change.
const CONTEXT_WORDS: usize = 6;

struct Screen<'a> {
    lines: Vec<String>,
    width: usize,
    scanner: &'a Scanner,
    own_tools: BTreeSet<&'a str>,
    foreign_tools: Vec<(String, String)>,
    /// The shared definitions that have been shown, and under which tool.
    definitions: BTreeMap<String, String>,
    /// What has raised a flag, to say again beside the question.
    flagged: Vec<String>,
}

/// Shows all that `consent` would approve. If that is nothing new, it shows all that there is.
pub fn render(
    review: &Review,
    consent: &Consent<'_>,
    approvals: &[Pins],
    scanner: &Scanner,
    width: usize,
) -> Vec<String> {
    let Review { server, pins, .. } = review;
    // The same entry under an earlier command is no stranger.
    let others = approvals.iter().filter(|other| {
        other.server.id != server.id && (server.name.is_none() || other.server.name != server.name)
    });
    let mut screen = Screen {
        lines: vec![
            String::new(),
            format!("{HEADING}Review of {}{HEADING:#}", server.label()),
        ],
        width,
        scanner,
        own_tools: review
            .of_kind(ItemKind::Tool)
            .map(|tool| tool.name.as_str())
            .collect(),
        foreign_tools: others
            .flat_map(|other| {
                other
                    .names(ItemKind::Tool)
                    .map(|tool| (tool.to_owned(), other.server.label()))
            })
            .collect(),
        definitions: BTreeMap::new(),
        flagged: Vec::new(),
    };
    let variables = review.of_kind(ItemKind::Variable).map(|variable| {
        let is_new = pins.as_ref().is_some_and(|pins| !pins.covers(variable));
        (variable.clone(), if is_new { "  (new)" } else { "" })
    });
    screen.lines.extend(launch_lines(server, variables, width));
    screen
        .lines
        .push(format!("  {QUIET}Server id  {}{QUIET:#}", server.id));

    let mut items = consent.approved.clone();
    if items.is_empty() && !review.waits() {
        let is_left_out = |item: &Item| {
            consent.declined.contains(&item)
                || item.kind == ItemKind::Tool && consent.withdrawn.contains(&item.name)
        };
        items.extend(review.items.iter().filter(|item| !is_left_out(item)));
    }
    items.retain(|item| item.kind != ItemKind::Variable);
    for variants in items.chunk_by(|a, b| (a.kind, &a.name) == (b.kind, &b.name)) {
        for (at, item) in variants.iter().enumerate() {
            screen.item(
                item,
                at.checked_sub(1).map(|before| variants[before]),
                review,
            );
        }
    }
    let tools: Vec<&Item> = items
        .into_iter()
        .filter(|item| item.kind == ItemKind::Tool)
        .collect();

    screen.lines.push(String::new());
    screen.overview(&tools);
    if screen.own_tools.is_empty() {
        screen.paragraph(
            "This server offers no tools. Approving lets its other requests through.",
            "",
        );
    }
    let left_out: BTreeSet<&str> = consent
        .declined
        .iter()
        .map(|tool| tool.name.as_str())
        .chain(consent.withdrawn.iter().map(String::as_str))
        .collect();
    let shown: BTreeSet<&str> = tools.iter().map(|tool| tool.name.as_str()).collect();
    screen.names(
        "Approved before and unchanged",
        &(&(&screen.own_tools - &shown) - &left_out),
    );
    screen.names("Left out", &left_out);
    if !screen.flagged.is_empty() {
        let flagged = format!("! Worth a second look: {}", screen.flagged.join(", "));
        screen.caution(&flagged, "");
    }
    screen.lines
}

/// What would run. Each variable comes with a remark.
pub fn launch_lines<'a>(
    server: &Server,
    variables: impl Iterator<Item = (Item, &'a str)>,
    width: usize,
) -> Vec<String> {
    let kind = if matches!(server.target, Target::Url(_)) {
        "Address"
    } else {
        "Command"
    };
    let directory = server
        .directory
        .iter()
        .map(|directory| ("Directory", directory.display().to_string()));
    let variables = variables.map(|(variable, remark)| {
        let descriptor = variable.descriptor();
        let value = descriptor["value"].as_str().unwrap_or_default();
        ("Loads code", format!("{}={value}{remark}", variable.name))
    });
    let facts = [(kind, server.target.to_string())]
        .into_iter()
        .chain(directory)
        .chain(variables);
    facts
        .flat_map(|(label, text)| {
            wrap(
                &visible(&text),
                width,
                &format!("  {label:<11}"),
                &" ".repeat(13),
            )
        })
        .collect()
}

impl Screen<'_> {
    /// `sibling` is the variant of the same item that was shown just before.
    fn item(&mut self, item: &Item, sibling: Option<&Item>, review: &Review) {
        let (state, earlier) = match &review.pins {
            Some(pins)
                if pins.is_unseen(item.kind) || pins.unreviewed().any(|pinned| pinned == *item) =>
            {
                ("  pinned as first seen after an upgrade", None)
            }
            Some(pins) if !pins.covers(item) => match pins.latest(item) {
                Some(approved) => ("  changed", Some(approved)),
                None if sibling.is_some() => ("  as other clients see it", sibling.cloned()),
                None if pins.was_declined(item) => ("  left out earlier", None),
                None => ("  new", None),
            },
            _ if sibling.is_some() => ("  as other clients see it", sibling.cloned()),
            _ => ("", None),
        };
        let name = visible(&item.name).into_owned();
        let mut descriptor = item.descriptor();
        // Some servers repeat all their definitions in every tool.
        if let Some(definitions) = descriptor
            .pointer_mut("/inputSchema/$defs")
            .filter(|_| earlier.is_none())
        {
            match self.definitions.entry(definitions.to_string()) {
                Entry::Occupied(first) => {
                    *definitions = format!("the same as in {} above", first.get()).into()
                }
                Entry::Vacant(unseen) => _ = unseen.insert(name.clone()),
            }
        }
        let mut title = item.kind.noun().to_owned();
        title[..1].make_ascii_uppercase();
        let heading = wrap(&name, self.width, &format!("{title} "), "     ").join("\n");
        let flagged_as = match item.kind {
            ItemKind::Tool => shortened(&name, 40).into_owned(),
            _ => visible(&item.label()).into_owned(),
        };
        self.section(
            format!(
                "{HEADING}{COMMAND}{}{HEADING:#}{CAUTION}{state}{CAUTION:#}",
                heading.trim_end()
            ),
            &flagged_as,
            item,
            &descriptor_lines(item.kind, descriptor),
            earlier.map(|earlier| descriptor_lines(item.kind, earlier.descriptor())),
        );
        if review.timed.contains(&item.sha256) {
            self.caution("It holds a date or time that differs between starts. Changes to dates and times will be ignored, and the model will get the text above.", "  ");
        }
    }

    fn section(
        &mut self,
        heading: String,
        name: &str,
        item: &Item,
        lines: &[Line],
        earlier: Option<Vec<Line>>,
    ) {
        self.lines.push(String::new());
        self.lines.extend(heading.lines().map(str::to_owned));
        for (depth, text) in lines {
            let indent = "  ".repeat((*depth).min(8));
            let hanging = if *depth > 0 {
                "    "
            } else if text.trim_start().starts_with("- ") {
                "  "
            } else {
                ""
            };
            self.quote(&visible(text), &indent, &format!("{indent}{hanging}"));
        }
        if let Some(earlier) = earlier {
            self.lines.push(format!(
                "  Changes, as {BAD}[-before-]{BAD:#}{GOOD}{{+now+}}{GOOD:#}:"
            ));
            let changes = word_diff(&earlier, lines);
            changes
                .iter()
                .for_each(|change| self.quote(change, "", "  "));
            if changes.is_empty() {
                self.lines.push(
                    "  none in the words; only in spacing, structure or a masked value".to_owned(),
                );
            }
        }
        let mut flags = flags(
            &item.descriptor(),
            &self.own_tools,
            &self.foreign_tools,
            self.scanner,
        );
        flags
            .retain(|flag| item.kind == ItemKind::Tool || !matches!(flag, Flag::SharedName { .. }));
        flags
            .iter()
            .for_each(|flag| self.caution(&format!("! It {flag}"), "  "));
        if !flags.is_empty() && self.flagged.last().is_none_or(|last| last != name) {
            self.flagged.push(name.to_owned());
        }
    }

    /// What the server says of the tools that were shown, to read beside the question.
    fn overview(&mut self, tools: &[&Item]) {
        let hinted = |hint: &str| {
            tools
                .iter()
                .filter(|tool| tool.descriptor()["annotations"][hint] == true)
                .map(|tool| tool.name.as_str())
                .collect()
        };
        let (read_only, destructive): (BTreeSet<_>, BTreeSet<_>) =
            (hinted("readOnlyHint"), hinted("destructiveHint"));
        if !read_only.is_empty() {
            self.paragraph(
                &format!(
                    "Read-only, says the server: {}",
                    count(read_only.len(), "tool")
                ),
                "",
            );
        }
        self.names("Destructive, says the server", &(&destructive - &read_only));
        if tools.len() > 1 {
            self.paragraph(
                "To leave tools out, answer no and run this again with --except TOOL,TOOL.",
                "",
            );
        }
    }

    fn quote(&mut self, text: &str, first: &str, rest: &str) {
        let lines = wrap(text, self.width - 4, first, rest);
        self.lines
            .extend(lines.iter().map(|line| format!("  │ {line}")));
    }

    fn names(&mut self, label: &str, names: &BTreeSet<&str>) {
        if !names.is_empty() {
            let list = names
                .iter()
                .map(|name| shortened(&self.scanner.mask(name), 80).into_owned())
                .collect::<Vec<_>>()
                .join(", ");
            self.paragraph(
                &format!(
                    "{label} ({}): {}",
                    count(names.len(), "tool"),
                    visible(&list)
                ),
                "  ",
            );
        }
    }

    fn paragraph(&mut self, text: &str, hanging: &str) {
        self.lines.extend(wrap(text, self.width, "", hanging));
    }

    fn caution(&mut self, text: &str, indent: &str) {
        let lines = wrap(text, self.width, indent, &format!("{indent}  "));
        self.lines.extend(
            lines
                .iter()
                .map(|line| format!("{CAUTION}{line}{CAUTION:#}")),
        );
    }
}

/// Each changed stretch, with a few words around it.
fn word_diff(before: &[Line], now: &[Line]) -> Vec<String> {
    let [before, now] = [before, now].map(|lines| {
        lines
            .iter()
            .map(|(_, text)| visible(text))
            .collect::<Vec<_>>()
            .join(" ")
    });
    let [before, now] = [&before, &now].map(|text| text.split_whitespace().collect::<Vec<_>>());
    let diff = TextDiff::configure()
        .timeout(Duration::from_secs(1))
        .diff_slices(&before, &now);
    let stretch = |group: Vec<similar::DiffOp>| {
        let parts = group
            .iter()
            .flat_map(|op| op.iter_slices(&before[..], &now[..]))
            .filter(|(_, words)| !words.is_empty());
        let parts = parts.map(|(tag, words)| match tag {
            ChangeTag::Equal => words.join(" "),
            ChangeTag::Delete => format!("{BAD}[-{}-]{BAD:#}", words.join(" ")),
            ChangeTag::Insert => format!("{GOOD}{{+{}+}}{GOOD:#}", words.join(" ")),
        });
        parts.collect::<Vec<_>>().join(" ")
    };
    diff.grouped_ops(CONTEXT_WORDS)
        .into_iter()
        .map(stretch)
        .collect()
}

fn wrap(text: &str, width: usize, first: &str, rest: &str) -> Vec<String> {
    let options = crate::cli::output::filling(width)
        .initial_indent(first)
        .subsequent_indent(rest);
    textwrap::wrap(text, options)
        .into_iter()
        .map(String::from)
        .collect()
}
