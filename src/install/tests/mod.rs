//! Drives the installer in this process, where a test can step into the middle of a write.

mod failures;
mod generate;
mod properties;
mod secrets;

use std::path::PathBuf;

use super::apply::{Hook, Step};
use super::{Action, Applier, Inspector, InstallError, Job, Planner, Protection, Request, survey};
use crate::client::{Catalog, Reach};
use crate::host::{Host, Os};
use crate::state::StateRoot;

const STEPS: [Step; 6] = [
    Step::Secrets,
    Step::Stage,
    Step::Backup,
    Step::Record,
    Step::Rename,
    Step::Tidy,
];

/// A scratch home with one config in it.
struct Machine {
    host: Host,
    state: StateRoot,
    catalog: Catalog,
    config: PathBuf,
    _dir: tempfile::TempDir,
}

impl Machine {
    fn new() -> Machine {
        let dir = tempfile::tempdir().unwrap();
        let home = dunce::canonicalize(dir.path()).unwrap().join("a home");
        let exe = dir.path().join("exe");
        std::fs::write(&exe, "a small stand-in for the binary").unwrap();
        Machine {
            state: StateRoot::under_home(&home),
            catalog: Catalog::built_in(),
            config: PathBuf::new(),
            host: Host {
                os: Os::CURRENT,
                cwd: home.join("project"),
                home,
                exe,
                env: Default::default(),
            },
            _dir: dir,
        }
    }

    /// Makes `path`, which is below the home, the config.
    fn put(&mut self, path: &str, text: &str) {
        self.config = self.host.home.join(path);
        std::fs::create_dir_all(self.config.parent().unwrap()).unwrap();
        self.write(text);
    }

    fn write(&self, text: &str) {
        std::fs::write(&self.config, text).unwrap();
    }

    fn read(&self) -> String {
        std::fs::read_to_string(&self.config).unwrap()
    }

    /// Wraps or unwraps `names`, or everything, as one run of the program would.
    fn attempt(
        &self,
        wraps: bool,
        names: &[String],
        hook: Hook,
    ) -> Result<Vec<Action>, InstallError> {
        let request = Request {
            remote: true,
            ..Request::default()
        };
        let job = match wraps {
            true => Job::Wrap {
                names,
                request: &request,
            },
            false => Job::Unwrap {
                names,
                force: false,
            },
        };
        self.run(&job, hook)
    }

    fn run(&self, job: &Job, hook: Hook) -> Result<Vec<Action>, InstallError> {
        let inspector = Inspector::new(&self.host, &self.state);
        let config = self
            .catalog
            .identify(self.config.clone(), Reach::Named, &[]);
        let plan = Planner::new(&inspector).plan(&config, job)?;
        let plan = Applier::new(&inspector).apply_with(plan, job, hook)?;
        let refused = plan
            .outcomes
            .iter()
            .find(|outcome| outcome.action >= Action::Skipped);
        assert_eq!(
            refused.map(|outcome| &outcome.notes),
            None,
            "in:\n{}",
            plan.before
        );
        Ok(plan.outcomes.iter().map(|outcome| outcome.action).collect())
    }

    fn install(&self, names: &[String]) -> Vec<Action> {
        self.attempt(true, names, &mut |_| Ok(())).unwrap()
    }

    fn uninstall(&self, names: &[String]) -> Vec<Action> {
        self.attempt(false, names, &mut |_| Ok(())).unwrap()
    }

    /// The state of each entry, none of which may have a problem.
    fn states(&self) -> Vec<Protection> {
        let config = self
            .catalog
            .identify(self.config.clone(), Reach::Named, &[]);
        let survey = survey(&Inspector::new(&self.host, &self.state), &config, false).unwrap();
        assert_eq!(survey.gone, []);
        survey
            .rows
            .iter()
            .inspect(|row| assert_eq!(row.problems, []))
            .map(|row| row.state)
            .collect()
    }

    /// The files other than the config that are beside it, or among the records and backups.
    fn leftovers(&self) -> Vec<PathBuf> {
        let folders = [
            self.config.parent().unwrap().to_owned(),
            self.state.path("installs"),
            self.state.path("backups"),
        ];
        let found = folders.iter().flat_map(std::fs::read_dir).flatten();
        found
            .map(|found| found.unwrap().path())
            .filter(|path| *path != self.config)
            .collect()
    }
}

#[test]
fn each_system_has_its_own_paths_and_the_packaged_claude_desktop_comes_first() {
    let mut machine = Machine::new();
    let folders = [
        "AppData/Local/Packages/Claude_pzs8sxrjxfjjc/LocalCache/Roaming/Claude",
        "AppData/Roaming/Claude",
        "Library/Application Support/Claude",
        ".config/Claude",
    ];
    let paths = folders.map(|folder| {
        machine.put(&format!("{folder}/claude_desktop_config.json"), "{}");
        machine.config.clone()
    });
    for (os, expected) in [
        (Os::Windows, &paths[..2]),
        (Os::Mac, &paths[2..3]),
        (Os::Linux, &paths[3..]),
    ] {
        machine.host.os = os;
        let found = machine
            .catalog
            .discover(&machine.host)
            .into_iter()
            .map(|config| config.path);
        let found: Vec<_> = found
            .filter(|path| path.starts_with(&machine.host.home))
            .collect();
        assert_eq!(found, expected, "{os:?}");
    }
}
