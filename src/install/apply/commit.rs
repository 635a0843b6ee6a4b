//! Writes one plan. A failure at any step leaves the old config or the new one, with the records
//! that belong to it.

use std::io;

use super::file;
use crate::client::read_text;
use crate::install::error::InstallError;
use crate::install::inspect::RecordFile;
use crate::install::inspect::matching::release;
use crate::install::plan::{Plan, RecordFileState};
use crate::state::{StateError, StateRoot, sync_dir};

/// The steps of a write, in order.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Step {
    Stage,
    Backup,
    Record,
    Rename,
    Tidy,
}

/// Called before each step. Tests use it to inject an error, a crash or a second writer.
pub type Hook<'h> = &'h mut dyn FnMut(Step) -> io::Result<()>;

/// Returns `false` if the plan is out of date, and then nothing has changed.
pub fn commit(state: &StateRoot, plan: &Plan, hook: Hook) -> Result<bool, InstallError> {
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
    clear_up()?;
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
    let landed = write(plan, &record_file, hook);
    // A failure from here on leaves only spare files, which the next run removes.
    if !matches!(landed, Ok(true)) {
        let _ = clear_up();
    } else if hook(Step::Tidy).is_ok() && plan.record_state != RecordFileState::Foreign {
        let _ = record_file.tidy(&plan.records);
        let _ = release(state, &plan.adopted);
    }
    landed
}

fn write(plan: &Plan, record_file: &RecordFile, hook: Hook) -> Result<bool, InstallError> {
    let real = &plan.config.real;
    let failed = |source| InstallError::Write {
        path: plan.config.path.clone(),
        source,
    };
    hook(Step::Stage).map_err(failed)?;
    let staged = plan
        .after
        .as_ref()
        .map(|text| file::stage(real, text))
        .transpose()
        .map_err(failed)?;

    hook(Step::Backup).map_err(failed)?;
    if let Some(sha256) = &plan.backup {
        record_file.keep_backup(sha256, &plan.before)?;
    }
    for (sha256, text) in &plan.adopted_backups {
        if plan
            .records
            .iter()
            .any(|record| record.sha256_before == *sha256)
        {
            record_file.keep_backup(sha256, text)?;
        }
    }
    hook(Step::Record).map_err(failed)?;
    if plan.record_state == RecordFileState::Sound && plan.records != plan.records_before {
        record_file.save(
            &plan.records,
            staged
                .as_deref()
                .map(|staged| (staged, &plan.records_before[..])),
        )?;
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
