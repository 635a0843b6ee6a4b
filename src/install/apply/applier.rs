//! Applies plans under the install lock, and plans again if a config changes meanwhile.

use std::time::Duration;

use super::commit::{Hook, commit};
use super::file;
use crate::host::Host;
use crate::install::error::InstallError;
use crate::install::inspect::Inspector;
use crate::install::plan::{Job, Plan, Planner};
use crate::install::runtime::Runtime;
use crate::state::{Lock, StateError, StateRoot};

/// How often a plan is made again because its config changed before it was written.
const ATTEMPTS: u64 = 20;

/// Writes plans.
pub struct Applier<'a> {
    inspector: &'a Inspector<'a>,
    /// Taken before the first write, and held from then on.
    lock: Option<Lock>,
    has_refreshed: bool,
}

/// Replaces an installed runtime by this program, if it is older or another build, so that it can
/// read what a migration writes. A newer runtime stays, and none is created. Returns whether the
/// runtime changed.
pub fn refresh_runtime(host: &Host, state: &StateRoot) -> Result<bool, InstallError> {
    if !Runtime::new(state).path.exists() {
        return Ok(false);
    }
    Applier::new(&Inspector::new(host, state)).refresh_runtime(false)
}

impl<'a> Applier<'a> {
    pub fn new(inspector: &'a Inspector<'a>) -> Applier<'a> {
        Applier {
            inspector,
            lock: None,
            has_refreshed: false,
        }
    }

    /// Applies `plan`, or a new plan for `job` if the file has changed. Returns the one applied.
    pub fn apply<'c>(&mut self, plan: Plan<'c>, job: &Job) -> Result<Plan<'c>, InstallError> {
        self.apply_with(plan, job, &mut |_| Ok(()))
    }

    /// Brings the runtime up to date, at most once in a run. Returns whether that changed anything.
    pub fn refresh_runtime(&mut self, downgrade: bool) -> Result<bool, InstallError> {
        if self.has_refreshed {
            return Ok(false);
        }
        self.lock()?;
        let changed = self
            .inspector
            .runtime()
            .refresh(&self.inspector.host.exe, downgrade)?;
        self.has_refreshed = true;
        Ok(changed)
    }

    pub fn apply_with<'c>(
        &mut self,
        mut plan: Plan<'c>,
        job: &Job,
        hook: Hook,
    ) -> Result<Plan<'c>, InstallError> {
        // With nothing to do and no earlier run to clear up after, not even a lock is created.
        if !plan.changes_anything()
            && !plan.needs_runtime
            && !self.inspector.state.path("locks/install.lock").exists()
        {
            return Ok(plan);
        }
        // Without the lock, the lock on the config and the comparison before the rename remain.
        if let Err(error) = self.lock()
            && !plan.is_uninstall
        {
            return Err(error.into());
        }
        for attempt in 0..ATTEMPTS {
            if plan.needs_runtime {
                self.refresh_runtime(job.downgrades())?;
            }
            if commit(self.inspector.state, &mut plan, hook)? {
                return Ok(plan);
            }
            std::thread::sleep(Duration::from_millis(fastrand::u64(0..=attempt * 20)));
            plan = Planner::new(self.inspector).plan(plan.config, job)?;
        }
        Err(InstallError::Busy(plan.config.path.clone()))
    }

    /// Takes the install lock, and holds it until the applier is dropped.
    pub fn lock(&mut self) -> Result<(), StateError> {
        if self.lock.is_none() {
            self.lock = Some(self.inspector.state.lock("install")?);
            for folder in ["backups", "bin", "installs"] {
                file::sweep(&self.inspector.state.path(folder), ".tmp".as_ref());
            }
        }
        Ok(())
    }
}
