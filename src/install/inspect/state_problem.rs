//! Finds out whether a proxy could write to a state root.

use std::io::Write;

use crate::install::note::{Code, Note};
use crate::receipt;
use crate::state::{StateError, StateRoot};

/// The folders, besides that of the receipts, to which a proxy or an approval writes.
const FOLDERS: [&str; 6] = [
    "approvals",
    "captures",
    "locks",
    "offers",
    "pins",
    "servers",
];

/// Why receipts or approvals cannot be kept in `state`. The check leaves nothing on the disk.
pub fn state_problem(state: &StateRoot) -> Option<Note> {
    let of_receipts = receipt::check(state).err();
    if let Some(problem) = of_receipts
        .as_ref()
        .filter(|problem| !problem.can_be_mended())
    {
        return Some(Note::new(Code::StateUnwritable, problem));
    }
    if let Err(error) = FOLDERS
        .iter()
        .try_for_each(|folder| try_writing(state, folder))
    {
        let message = format!("no tool can be captured or approved: {error}");
        return Some(Note::new(Code::StateUnwritable, message));
    }
    Some(Note::new(Code::ReceiptsDamaged, of_receipts?).run(["doctor", "--fix"]))
}

/// Writes to a temporary file in `folder`, or in the state root if the folder is yet to be made.
fn try_writing(state: &StateRoot, folder: &str) -> Result<(), StateError> {
    let folders = [state.path(folder), state.root().to_owned()];
    let Some(path) = folders.iter().find(|path| path.exists()) else {
        return Ok(());
    };
    let written = tempfile::tempfile_in(path).and_then(|mut file| file.write_all(b"\n"));
    // Only the error's kind is kept, because its text names the temporary file.
    written.map_err(|error| StateError::io("write to", path)(error.kind().into()))
}
