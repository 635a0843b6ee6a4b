//! What `list` and `doctor` say of the clients' built-in tools.

use serde_json::{Value, json};

use crate::cli::Context;
use crate::cli::layout::{Remark, pad, print_remark, print_wrapped, width_of};
use crate::cli::output::{BAD, CAUTION, GOOD, HEADING};
use crate::client::{Client, Hooks};
use crate::install::hooks::Standing;

/// Also says what stays unguarded if it `lists_gaps`.
pub fn print(standings: &[(&Client, Standing)], lists_gaps: bool, context: &Context) {
    if standings.is_empty() {
        return;
    }
    say!("{HEADING}Built-in tools{HEADING:#}");
    let width = width_of(standings.iter().map(|(client, _)| client.name.as_str()));
    for (client, standing) in standings {
        let (verdict, style) = match &client.hooks {
            _ if standing.is_problem => ("not guarded: has a problem", BAD),
            None => ("not guarded: no hooks for this client", CAUTION),
            _ if !standing.is_guarded() => ("not guarded", CAUTION),
            Some(hooks) if hooks.restores() => ("guarded", GOOD),
            Some(_) => ("guarded in part", CAUTION),
        };
        say!("  {}  {style}{verdict}{style:#}", pad(&client.name, width));
        match (&standing.reason, &client.hooks) {
            (Some(note), Some(_)) => print_remark(&Remark::new(note, context), 6),
            (None, Some(hooks)) if lists_gaps => {
                hooks.gaps().iter().for_each(|gap| print_wrapped(gap, 6))
            }
            _ => {}
        }
    }
    say!();
}

pub fn to_json(standings: &[(&Client, Standing)], context: &Context) -> Value {
    let rows = standings.iter().map(|(client, standing)| {
        json!({
            "client": client.id,
            "config": standing.file.as_ref().map(|file| file.display().to_string()),
            "guarded": standing.is_guarded(),
            "evidence": client.hooks.as_ref().map(|hooks| hooks.evidence),
            "reason": standing.reason.as_ref().map(|note| Remark::new(note, context)),
            "uncovered": client.hooks.as_ref().map(Hooks::gaps).unwrap_or_default(),
        })
    });
    rows.collect()
}
