//! Checks all the entries of one config.

use std::cell::LazyCell;

use super::client::check_client;
use super::confinement::check_confinement;
use super::integrity::integrity_problems;
use super::pin::check_pin;
use super::row::{Protection, Row};
use super::secrets::check_secrets;
use super::start::check_start;
use crate::approval::{Status, Store};
use crate::client::{Config, Entry};
use crate::config::Target;
use crate::host::now_ms;
use crate::install::error::InstallError;
use crate::install::inspect::client_notes::caution;
use crate::install::inspect::launch::{launch, written_args};
use crate::install::inspect::recognise::{PORTABLE, Wrapping, wrapping};
use crate::install::inspect::skip_reason::{UNREADABLE_WRAP, skip_reason};
use crate::install::inspect::{Inspector, Opened, Record, advice, git, notes, open};
use crate::install::note::{Code, Note};
use crate::state::StateRoot;

/// What was found in one config.
pub struct Survey {
    pub rows: Vec<Row>,
    /// The recorded wraps whose entries are gone, by name.
    pub gone: Vec<(String, Note)>,
    pub advice: Vec<Note>,
}

/// Checks every entry of `config`. Advice takes longer, so it is given only if asked for.
pub fn survey(
    inspector: &Inspector,
    config: &Config,
    advises: bool,
) -> Result<Survey, InstallError> {
    let is_tracked = LazyCell::new(|| git::tracks(&config.real));
    let (survey, _) = open(inspector, config, |opened| {
        let rows = opened.entries.iter().map(|(entry, record)| {
            let mut row = row(opened, entry, *record, advises);
            if row.state == Protection::Direct && row.reason.is_none() && *is_tracked {
                row.reason = Some(notes::tracked(opened.view(entry)));
            }
            row
        });
        let gone = (opened.orphans.iter())
            .map(|record| (record.name().to_owned(), notes::entry_gone(opened, record)));
        Survey {
            rows: rows.collect(),
            gone: gone.collect(),
            advice: Vec::from_iter(advises.then(|| advice::on_file(opened)).flatten()),
        }
    })?;
    Ok(survey)
}

fn row(opened: &Opened, entry: &Entry, record: Option<&Record>, advises: bool) -> Row {
    let (inspector, view, target) = (opened.inspector, opened.view(entry), &entry.server.target);
    let found = wrapping(entry);
    let written = written_args(target, &found);
    let launch = launch(view, written.clone());
    let root = inspector
        .other_root(&launch.wrapper)
        .map(|root| launch.cwd.join(root));
    let mut row = Row {
        state_root: root
            .clone()
            .filter(|_| inspector.state.is_default(&inspector.host.home)),
        name: entry.name().to_owned(),
        client: entry.client.id.clone(),
        also: entry.also.iter().map(|client| client.id.clone()).collect(),
        project: entry.project.clone(),
        is_remote: written.url.is_some(),
        enabled: !view.is_off(),
        state: Protection::Direct,
        approval: Status::None,
        held: Vec::new(),
        policy_user: None,
        server_id: None,
        pinned: None,
        confined: false,
        options: None,
        reason: None,
        problems: Vec::new(),
        advice: match advises {
            true => advice::on_entry(entry, &written, inspector.scanner()),
            false => Vec::new(),
        },
    };
    let install = || view.command("install", if row.is_remote { &["--remote"] } else { &[] });
    match found {
        Wrapping::Ours { program, .. } => {
            row.problems = integrity_problems(opened, entry, record, program, &written);
            row.state = match program {
                PORTABLE => Protection::Portable,
                _ if row.problems.is_empty() => Protection::Wrapped,
                _ => Protection::Unverified,
            };
            row.reason = notes::layers_off(view, &written.options);
            check_start(view, record, &launch, &mut row);
            check_client(view, &written, &mut row);
            if let (PORTABLE, Some(root)) = (program, &root) {
                let message = format!("its approvals are those in {}", root.display());
                row.advice.push(Note::new(Code::OtherStateRoot, message));
            }
            if row.enabled {
                let root = root.as_deref().unwrap_or(inspector.state.root());
                row.problems.extend(inspector.state_problem(root));
            }
            if program != PORTABLE && root.is_none() && written.needs_recent_runtime() {
                row.problems.extend(notes::older_runtime(inspector));
            }
            row.advice
                .extend(notes::url_in_arguments(view, &written).filter(|_| advises));
            row.policy_user = (written.options.policy.is_some()).then(|| Box::new(launch.clone()));
            row.options = Some(written.options.clone());
        }
        Wrapping::Garbled { .. } => {
            row.state = Protection::Unverified;
            let command = view.command("uninstall", &["--force"]);
            row.problems
                .push(Note::new(Code::UnreadableWrap, UNREADABLE_WRAP).run(command));
        }
        _ => {
            if record.is_some() {
                let message = "it was wrapped and no longer is; if you meant that, `uninstall` clears the record";
                row.problems
                    .push(Note::new(Code::WrapVanished, message).run(install()));
            }
            row.reason = skip_reason(view, &found).or_else(|| match (&found, target) {
                (Wrapping::Predecessor { name, .. }, _) => Some(
                    Note::new(
                        Code::Predecessor,
                        format!("{name} wraps it; installing takes it over"),
                    )
                    .run(install()),
                ),
                (_, Target::Remote(_)) => Some(notes::remote(view)),
                _ => caution(view, &written, ""),
            });
        }
    }
    if written.url.is_some() || !written.command.is_empty() {
        let state = root.map(StateRoot::new);
        let store = Store::new(state.as_ref().unwrap_or(inspector.state));
        match store.status(&launch) {
            Ok(standing) => {
                let pause = standing.server_id.as_ref().and_then(|id| store.pause(id));
                if let Some(pause) =
                    pause.filter(|pause| row.options.is_some() && pause.holds_at(now_ms()))
                {
                    let minutes = pause.until_ms.saturating_sub(now_ms()).div_ceil(60_000);
                    let message = format!(
                        "it is paused for {minutes} min more: its credential rules and policy are only logged"
                    );
                    row.reason =
                        Some(Note::new(Code::Paused, message).run(["resume", entry.name()]));
                }
                (row.approval, row.server_id) = (standing.status, standing.server_id);
                if row.approval == Status::Changed && row.awaits_approval() {
                    row.held = standing.held;
                }
            }
            Err(error) if row.options.is_some() => row
                .problems
                .push(Note::new(Code::ApprovalUnreadable, error)),
            Err(_) => {}
        }
        if row.options.is_some() {
            let state = state.as_ref().unwrap_or(inspector.state);
            check_pin(view, state, &launch, advises, &mut row);
            check_confinement(view, state, &launch, advises, &mut row);
            check_secrets(view, state, &launch, advises, &mut row);
        }
    }
    row
}
