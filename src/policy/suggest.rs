//! Drafts a policy from the calls that were seen.

use std::collections::{BTreeMap, BTreeSet, VecDeque};

use serde_json::json;

use crate::receipt::{Outcome, Row};
use crate::text::{count, visible};

/// A limit is this many times the busiest hour, so that ordinary work does not meet it.
const HEADROOM: u64 = 3;
const LOWEST_LIMIT: u64 = 10;

/// The calls seen so far. It takes them in order of time.
#[derive(Default)]
pub(crate) struct Draft {
    tools: BTreeMap<String, Usage>,
}

#[derive(Default)]
struct Usage {
    calls: usize,
    servers: BTreeSet<String>,
    /// The calls in each minute of the last hour.
    minutes: VecDeque<(i64, u64)>,
    last_hour: u64,
    busiest_hour: u64,
    /// Whether a policy blocked the last call, which a draft should not quietly undo.
    blocked: bool,
}

impl Draft {
    /// Adds a row, if it is of a call that ran or that a policy blocked.
    pub fn add(&mut self, row: &Row) {
        let (server, tool) = (row.server(), &*row.tool);
        let blocked = row.reasons().any(|reason| reason == "policy_block");
        // A rule for a tool with `*` in its name would be a pattern, and free other tools too.
        if !row.is_call()
            || (row.outcome() == Outcome::Denied && !blocked)
            || tool.is_empty()
            || tool.contains('*')
        {
            return;
        }
        let seen = self.tools.entry(tool.to_owned()).or_default();
        if !seen.servers.contains(server) {
            seen.servers.insert(server.to_owned());
        }
        seen.calls += 1;
        seen.blocked = blocked;
        let minute = row.time.as_second() / 60;
        while let Some((_, calls)) = seen.minutes.pop_front_if(|(old, _)| *old + 60 < minute) {
            seen.last_hour -= calls;
        }
        match seen.minutes.back_mut() {
            Some((last, calls)) if *last >= minute => *calls += 1,
            _ => seen.minutes.push_back((minute, 1)),
        }
        seen.last_hour += 1;
        seen.busiest_hour = seen.busiest_hour.max(seen.last_hour);
    }

    pub fn is_empty(&self) -> bool {
        self.tools.is_empty()
    }

    /// The policy's text, with the evidence for each rule in a comment if `comments` is set.
    /// A person is asked about the tools whose servers mark them `destructive`.
    pub fn text(&self, destructive: &BTreeSet<String>, comments: bool) -> String {
        let mut lines = vec!["{".to_owned(), r#"  "tools": {"#.to_owned()];
        let mut add = |comment: String, rule: String| {
            lines.extend(comments.then(|| format!("    // {}", visible(&comment))));
            lines.push(format!("    {rule}"));
        };
        for (tool, seen) in &self.tools {
            let servers: Vec<_> = seen.servers.iter().map(String::as_str).collect();
            let calls = format!("{} to {}", count(seen.calls, "call"), servers.join(", "));
            let (comment, rule) = if seen.blocked {
                (
                    format!("{calls}; a policy blocked the last"),
                    r#""block": true"#.to_owned(),
                )
            } else if destructive.contains(tool) {
                (
                    format!("{calls}; its server marks it destructive"),
                    r#""ask": true"#.to_owned(),
                )
            } else {
                let limit = (seen.busiest_hour * HEADROOM).next_multiple_of(LOWEST_LIMIT);
                (
                    format!("{calls}; {} in the busiest hour", seen.busiest_hour),
                    format!(r#""rate_limit": "{limit}/hour""#),
                )
            };
            add(comment, format!("{}: {{ {rule} }},", json!(tool)));
        }
        add(
            "Every tool that was not called".to_owned(),
            r#""*": { "block": true }"#.to_owned(),
        );
        lines.join("\n") + "\n  }\n}"
    }
}
