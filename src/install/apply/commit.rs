//! Writes one plan. A failure at any step leaves the old config or the new one, with the records
//! that belong to it.

use std::io;
use std::path::{Path, PathBuf};

use super::file;
use crate::client::read_text;
use crate::digest::sha256_hex;
use crate::install::error::InstallError;
use crate::install::inspect::RecordFile;
use crate::install::inspect::matching::release;
use crate::install::note::{Code, Note};
use crate::install::plan::{Plan, RecordFileState};
use crate::secrets::{SecretError, Store};
use crate::state::{StateError, StateRoot, sync_dir};

/// The steps of a write, in order.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Step {
    Secrets,
    Stage,
    Backup,
    Record,
    Rename,
    Tidy,
}

/// Called before each step. Tests use it to inject an error, a crash or a second writer.
pub type Hook<'h> = &'h mut dyn FnMut(Step) -> io::Result<()>;

/// Returns `false` if the plan is out of date, and then nothing has changed.
pub fn commit(state: &StateRoot, plan: &mut Plan, hook: Hook) -> Result<bool, InstallError> {
    let real = &plan.config.real;
    let mut record_file = RecordFile::new(state, real);
    record_file.keeps_backups = plan.keeps_backups;
    let Ok(_claim) = file::claim(real) else {
        return Ok(false);
    };
    let is_sound = plan.record_state == RecordFileState::Sound;
    let clear_up = || {
        if is_sound {
            record_file.recover()?;
        }
        // A write that got as far as staging may have left a backup that no record names.
        if file::sweep_beside(real) && is_sound {
            record_file.tidy(&record_file.records()?)?;
        }
        Ok::<(), StateError>(())
    };
    if let Err(error) = clear_up()
        && !plan.is_uninstall
    {
        return Err(error.into());
    }
    // The plan was made without the lock. If it has a new text, the rename makes this check.
    let is_stale = || read_text(real).is_ok_and(|text| text != plan.before);
    if (is_sound && record_file.records()? != plan.records_before)
        || (plan.after.is_none() && is_stale())
    {
        return Ok(false);
    }
    if !plan.changes_anything() {
        return Ok(true);
    }
    let mut unsaved = None;
    let landed = write(state, plan, &record_file, &mut unsaved, hook);
    // A failure from here on leaves only spare files, which the next run removes.
    if !matches!(landed, Ok(true)) {
        let _ = clear_up();
    } else if let Some(error) = unsaved {
        // Removing files needs no free space, and may make enough for the records.
        let saved = (record_file.tidy(&plan.records).map_err(SecretError::from))
            .and_then(|()| keep_backups(plan, &record_file))
            .and_then(|()| match plan.records.is_empty() {
                true => Ok(()),
                false => Ok(save_records(plan, &record_file, None)?),
            });
        if saved.is_err() {
            let message = format!(
                "the file is restored, but the records of its wraps remain: {error}. Then run this again to clear them"
            );
            plan.notes.push(Note::new(Code::RecordsKept, message));
        }
    } else if hook(Step::Tidy).is_ok() && plan.record_state != RecordFileState::Foreign {
        let _ = record_file.tidy(&plan.records);
        let _ = release(state, &plan.adopted);
    }
    landed
}

/// Returns whether the config was still as the plan expects. If an uninstall goes on although its
/// records could not be saved, `unsaved` gets the cause.
fn write(
    state: &StateRoot,
    plan: &Plan,
    record_file: &RecordFile,
    unsaved: &mut Option<SecretError>,
    hook: Hook,
) -> Result<bool, InstallError> {
    let real = &plan.config.real;
    let failed = |source| InstallError::Write {
        path: plan.config.path.clone(),
        source,
    };
    hook(Step::Secrets).map_err(failed)?;
    if !plan.grants.is_empty() {
        Store::update(state, |contents| {
            for (reference, grant) in &plan.grants {
                contents.add_grant(reference, grant.clone());
            }
        })?;
    }

    hook(Step::Stage).map_err(failed)?;
    let staged = plan
        .after
        .as_ref()
        .map(|text| stage(plan, text, record_file));
    let staged = staged.transpose().map_err(failed)?;

    hook(Step::Backup).map_err(failed)?;
    let backed_up = keep_backups(plan, record_file);
    hook(Step::Record).map_err(failed)?;
    let saved = backed_up.and_then(|()| Ok(save_records(plan, record_file, staged.as_deref())?));
    match saved {
        Err(error) if plan.is_uninstall && staged.is_some() => *unsaved = Some(error),
        saved => saved?,
    }

    hook(Step::Rename).map_err(failed)?;
    let Some(staged) = staged else {
        return Ok(true);
    };
    let landed = file::land(&staged, real, &plan.before).map_err(failed)?;
    // Some file systems cannot sync a folder, and the rename has happened either way.
    let _ = real.parent().map(sync_dir);
    Ok(landed)
}

/// Puts the new text beside the config. An uninstall usually restores the text of a backup, and a
/// link to that file needs no free space.
fn stage(plan: &Plan, text: &str, record_file: &RecordFile) -> io::Result<PathBuf> {
    let real = &plan.config.real;
    file::stage(real, text).or_else(|error| {
        let sha256 = sha256_hex(text);
        let is_spare = plan.is_uninstall
            && plan
                .records
                .iter()
                .all(|record| record.sha256_before != sha256);
        let backup = record_file.backup_path(&sha256);
        match is_spare && std::fs::read(&backup).is_ok_and(|bytes| bytes == text.as_bytes()) {
            true => file::stage_link(real, &backup).map_err(|_| error),
            false => Err(error),
        }
    })
}

fn keep_backups(plan: &Plan, record_file: &RecordFile) -> Result<(), SecretError> {
    if plan.backup.is_some() {
        record_file.keep_backup(&plan.before)?;
    }
    let is_needed = |sha256: &String| {
        plan.records
            .iter()
            .any(|record| record.sha256_before == *sha256)
    };
    let mut adopted = plan
        .adopted_backups
        .iter()
        .filter(|(sha256, _)| is_needed(sha256));
    adopted.try_for_each(|(_, text)| record_file.keep_backup(text))?;
    match plan.grants.is_empty() {
        true => Ok(()),
        false => record_file.encrypt_backups(),
    }
}

/// Saves the plan's records. If there is a `staged` file, they apply once it has been renamed.
fn save_records(
    plan: &Plan,
    record_file: &RecordFile,
    staged: Option<&Path>,
) -> Result<(), StateError> {
    if plan.record_state != RecordFileState::Sound || plan.records == plan.records_before {
        return Ok(());
    }
    record_file.save(
        &plan.records,
        staged.map(|staged| (staged, &plan.records_before[..])),
    )
}
