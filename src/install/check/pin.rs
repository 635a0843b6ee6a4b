//! What `list` and `doctor` say of a wrapped entry and its pinned package.

use super::row::Row;
use crate::approval::{Server, Status};
use crate::host::now_ms;
use crate::install::inspect::EntryView;
use crate::install::note::{Code, Note};
use crate::install::runtime::Runtime;
use crate::launch::packages::{self, Request};
use crate::proxy_args::Launch;
use crate::state::StateRoot;
use crate::text::count;

const DAY_MS: u64 = 24 * 60 * 60 * 1000;

pub fn check_pin(
    view: EntryView,
    state: &StateRoot,
    launch: &Launch,
    advises: bool,
    row: &mut Row,
) {
    let (Some(id), Ok(request)) = (
        row.server_id.clone(),
        Request::parse(&launch.wrapper.command),
    ) else {
        return;
    };
    let pin = match packages::pin_of(state, &id) {
        Ok(pin) => pin.filter(|pin| pin.applies(&launch.environment(view.inspector.host))),
        Err(error) => return row.problems.push(Note::new(Code::PinDamaged, error)),
    };
    let Some(pin) = pin else {
        let is_approved = matches!(row.approval, Status::Approved | Status::Changed);
        if advises && is_approved && Server::of(launch).directory.is_none() {
            let package = view.inspector.scanner().mask(&request.main().spec);
            let message = format!(
                "{package} is unpinned, so its code or that of its dependencies may change at any start"
            );
            row.advice.retain(|note| note.code != Code::UnpinnedPackage);
            row.advice
                .push(Note::new(Code::UnpinnedPackage, message).run(view.command("upgrade", &[])));
        }
        return;
    };
    if let Some(version) = Runtime::new(state).older_version() {
        let message = format!("it runs under version {version}, which ignores its pin");
        return row
            .problems
            .push(Note::new(Code::RuntimeOlder, message).run(["doctor", "--fix"]));
    }
    row.pinned = Some(pin.lock.version().to_owned());
    row.advice.retain(|note| note.code != Code::UnpinnedPackage);
    if let Err(error) = packages::verify(state, &id, &pin) {
        let message = format!("{error}; it does not start until it is rebuilt from its lock");
        let note = Note::new(Code::PinDamaged, message).run(view.command("approve", &[]));
        if row.enabled {
            &mut row.problems
        } else {
            &mut row.advice
        }
        .push(note);
    } else if advises {
        let age = match now_ms().saturating_sub(pin.pinned_at_ms) / DAY_MS {
            0 => "today".to_owned(),
            days => format!("{} ago", count(days as usize, "day")),
        };
        let version = pin.lock.version();
        let message =
            format!("it was pinned to {version} {age}, and gets no security fix until you upgrade");
        row.advice
            .push(Note::new(Code::PinAge, message).run(view.command("upgrade", &[])));
    }
}
