//! A server that may be confined, and whether it can be.

use std::path::{Path, PathBuf};

use super::error::ConfineError;
use super::kernel;
use super::paths::{PATHS, follow, places};
use super::rules::Protected;
use super::settings::Settings;
use crate::host::{Host, Os};
use crate::launch::known::Profile;
use crate::launch::package::{LAUNCHERS_WITH_SEPARATOR, commands, find_program, known_server};
use crate::launch::spec::LaunchSpec;
use crate::runner::{Kind, Runner, program_name};
use crate::state::StateRoot;

/// Programs that have a daemon, another machine or another account run the server.
const ESCAPING: &str = "distrobox doas docker docker-compose finch flatpak flatpak-spawn kubectl \
    nerdctl pkexec podman snap ssh su sudo systemd-run wsl";

pub struct Subject<'a> {
    pub server_id: &'a str,
    /// The directory and the variables that the server gets.
    pub host: &'a Host,
    pub state: &'a StateRoot,
    /// The command as its entry has it.
    pub entry: LaunchSpec,
    /// Whether a pinned tree starts in place of that command.
    pub is_pinned: bool,
    pub profile: Option<&'static Profile>,
}

impl<'a> Subject<'a> {
    pub fn new(
        server_id: &'a str,
        entry: LaunchSpec,
        is_pinned: bool,
        host: &'a Host,
        state: &'a StateRoot,
    ) -> Subject<'a> {
        Subject {
            profile: known_server(&entry).map(|known| &known.profile),
            server_id,
            host,
            state,
            entry,
            is_pinned,
        }
    }

    /// Fails with the reason if it cannot be confined, or would then lose its data.
    pub fn check(&self) -> Result<(), ConfineError> {
        let reason = (kernel::obstacle().map(str::to_owned))
            .or_else(|| self.escaping_launcher())
            .or_else(|| self.stranded_data());
        reason.map_or(Ok(()), |reason| Err(ConfineError::Unavailable(reason)))
    }

    /// Whether it is known to work confined with nothing granted.
    pub fn suits_default(&self) -> bool {
        // Such a launcher signs in to a service, with files that no profile covers.
        let fetches_secrets = |words: &Vec<String>| {
            LAUNCHERS_WITH_SEPARATOR.contains(&program_name(&words[0]).as_str())
        };
        let signs_in = |it: &Settings| {
            let names_registry = it.text.replace(' ', "").contains("registry=");
            it.had_credentials && (names_registry || !it.path.ends_with(".npmrc"))
        };
        self.host.os == Os::Linux
            && self.profile.is_some_and(|profile| !profile.needs_project())
            && self.check().is_ok()
            && !commands(&self.entry).iter().any(fetches_secrets)
            && !self.registry_settings().iter().any(signs_in)
            && !self.project_npmrc().is_some_and(|it| it.had_credentials)
    }

    /// The kind of runner that fetches its package at each start, if one does.
    pub(super) fn runner(&self) -> Option<Kind> {
        let words = commands(&self.entry).pop().filter(|_| !self.is_pinned)?;
        let args = Vec::from_iter(words[1..].iter().map(String::as_str));
        Runner::of(&program_name(&words[0]), &args).map(|runner| runner.kind)
    }

    /// The user's settings for each package manager that it runs.
    pub(super) fn registry_settings(&self) -> Vec<Settings> {
        let runner = self.runner();
        let runs_npm = (self.profile).is_some_and(|it| it.programs.iter().any(|it| it == "npm"));
        let lists = [
            (
                runs_npm || runner.is_some_and(|it| it != Kind::Python),
                &PATHS.npm_settings,
            ),
            (runner == Some(Kind::Python), &PATHS.python_settings),
        ];
        let paths = (lists.iter().filter(|(applies, _)| *applies))
            .flat_map(|(_, list)| places(list, self.host));
        Vec::from_iter(paths.filter_map(|path| Settings::read(path, &self.host.home)))
    }

    /// The project's own settings for npm, which npm reads where they are.
    pub(super) fn project_npmrc(&self) -> Option<Settings> {
        self.runner().filter(|kind| *kind != Kind::Python)?;
        let folders = self.host.cwd.ancestors();
        let mut folders = folders.take_while(|folder| !self.host.home.starts_with(folder));
        folders.find_map(|folder| Settings::read(folder.join(".npmrc"), &self.host.home))
    }

    /// The folder of the data file that its entry names. The file is saved by renaming a new one.
    pub(super) fn data_folder(&self) -> Option<PathBuf> {
        let file = Path::new(self.host.var(self.profile?.data_variable.as_ref()?)?);
        Some(file.parent().filter(|_| file.is_absolute())?.to_owned())
    }

    fn stranded_data(&self) -> Option<String> {
        let variable = self.profile?.data_variable.as_ref()?;
        let is_protected = |folder: &Path| {
            let (protected, real) = (Protected::new(self.host, self.state), follow(folder).real);
            protected.splits(&real) || protected.is_closed(&real)
        };
        match self.data_folder() {
            Some(folder) => is_protected(&folder).then(|| {
                format!(
                    "it saves its data in {}, which holds protected files; point {variable} into a folder of its own",
                    folder.display()
                )
            }),
            None => (!self.is_pinned).then(|| {
                format!(
                    "it keeps its data inside its package; pin it, or move that file and set {variable} to its full path"
                )
            }),
        }
    }

    fn escaping_launcher(&self) -> Option<String> {
        let escapes = |word: &str| {
            let name = program_name(word);
            (ESCAPING.split(' ').any(|it| it == name) || word.ends_with(".exe")).then_some(name)
        };
        let launcher = commands(&self.entry).iter().find_map(|words| {
            // A snap's command is a link to `snap`.
            let real = find_program(&words[0], &self.entry).map(|path| follow(&path).real);
            let is_shell = program_name(&words[0]).ends_with("sh");
            let script = words.get(2).filter(|_| is_shell && words[1].ends_with('c'));
            let in_script = script
                .into_iter()
                .flat_map(|it| it.split([' ', '\n', ';', '(']));
            let mut programs = [words[0].as_str()].into_iter().chain(in_script);
            (programs.find_map(escapes)).or_else(|| escapes(real?.to_str()?))
        })?;
        Some(format!(
            "{launcher} starts it outside any confinement of ours"
        ))
    }
}
