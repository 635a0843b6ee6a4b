//! Gathers all that a confined server can reach, and says it in a sentence.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use super::code::{Code, script};
use super::error::ConfineError;
use super::kernel;
use super::paths::{PATHS, children, follow, holds_home, places};
use super::record::Confinement;
use super::rules::{Access, Grant, Origin, Protected, Resolved, Rule};
use super::settings::Settings;
use super::subject::Subject;
use crate::approval::loads_code;
use crate::client::read_text;
use crate::host::Host;
use crate::launch::known::Profile;
use crate::launch::package::commands;
use crate::launch::spec::LaunchSpec;
use crate::runner::{Kind, Runner, program_name};

/// Variables that say where things are for every program, and so grant nothing.
const GENERAL_VARIABLES: &str = "HOME OLDPWD PATH PWD SHELL TEMP TMP TMPDIR";

pub struct Reach {
    pub network: bool,
    pub(super) rules: Vec<Rule>,
    pub(super) grants: Vec<Grant>,
    /// The files that its private home gets copies of.
    pub(super) settings: Vec<Settings>,
    pub(super) protected: Protected,
    /// The paths that its entry names, but that stay closed until a person grants them.
    pub closed: Vec<PathBuf>,
}

/// The grants so far.
#[derive(Default)]
struct Grants(Vec<Grant>);

impl Grants {
    fn add(&mut self, origin: Origin, access: Access, paths: impl IntoIterator<Item = PathBuf>) {
        self.0.extend(paths.into_iter().map(|path| Grant {
            path,
            access,
            origin,
        }));
    }
}

impl Reach {
    /// What `subject` reaches when `launched` starts it. `private` has the folders that are its own.
    pub fn new(
        subject: &Subject<'_>,
        confinement: &Confinement,
        launched: &LaunchSpec,
        private: &[&Path],
    ) -> Result<Reach, ConfineError> {
        let (host, protected) = (subject.host, Protected::new(subject.host, subject.state));
        let mut grants = Grants::default();
        add_system(&mut grants, host, confinement.network);
        grants.add(
            Origin::Private,
            Access::Full,
            private.iter().map(PathBuf::from),
        );
        if subject.is_pinned {
            let own = subject
                .state
                .path(&format!("packages/{}", subject.server_id));
            grants.add(Origin::Private, Access::Write, [own.join("data")]);
            grants.add(Origin::Private, Access::Read, [own]);
        }
        grants.add(Origin::Person, Access::Read, confinement.read.clone());
        grants.add(Origin::Person, Access::Write, confinement.write.clone());

        let mut code = Code::of(launched, host);
        add_loaded_code(&mut code, subject);
        let mut named = paths_in_arguments(&subject.entry, host);
        named.extend(confinement.named.iter().cloned());
        for path in &named {
            // A program that the entry names is for the server to run, and not to change.
            match path.is_file() && which::which(path).is_ok() {
                true => code.add_file(path),
                false => grants.add(Origin::Named, Access::Write, [path.clone()]),
            }
        }

        let mut settings = subject.registry_settings();
        if let Some(profile) = subject.profile {
            add_profile(&mut grants, &mut code, profile, subject);
            let open = places(&profile.settings, host).into_iter();
            let open = open.filter(|path| !protected.is_closed(&follow(path).real));
            settings.extend(open.filter_map(|path| Settings::read(path, &host.home)));
        }
        grants.add(
            Origin::Named,
            Access::Read,
            settings.iter().flat_map(Settings::files),
        );
        let project_npmrc = subject.project_npmrc();
        if let Some(npmrc) = project_npmrc.as_ref().filter(|it| !it.had_credentials) {
            code.read(&npmrc.path);
        }
        grants.0.extend(code.grants);

        let Resolved { rules, grants } = protected.resolve(&grants.0);
        let mut reach = Reach {
            network: confinement.network,
            rules,
            grants,
            settings,
            protected,
            closed: Vec::new(),
        };
        let is_shut = |path: &PathBuf| !reach.allows(&follow(path).real, Access::Read);
        if let Some(path) = project_npmrc.map(|it| it.path).filter(is_shut) {
            return Err(ConfineError::Unavailable(format!(
                "npm needs {}, which holds a credential; pin the server, or grant that file with --read",
                path.display()
            )));
        }
        named.retain(|path| reach.protected.is_closed(&follow(path).real) && is_shut(path));
        reach.closed = named;
        Ok(reach)
    }

    /// Whether the rules let it read `real` or, with [`Access::Write`], write it.
    pub(super) fn allows(&self, real: &Path, wanted: Access) -> bool {
        let is_enough = |access: Access| access == wanted || access.writes();
        (self.rules.iter()).any(|rule| is_enough(rule.access) && real.starts_with(&rule.path))
    }

    /// The granted folders that it cannot add to, because they hold protected paths.
    pub fn split_folders(&self) -> Vec<PathBuf> {
        let writable = self.grants.iter().filter(|grant| grant.access.writes());
        let folders = BTreeSet::from_iter(writable.map(|grant| follow(&grant.path).real));
        Vec::from_iter(folders.into_iter().filter(|it| self.protected.splits(it)))
    }

    /// One sentence, with outside text in it.
    pub fn describe(&self, host: &Host) -> String {
        let listed = |first: &[&str], writes: bool| {
            let shown = self.grants.iter().filter(|grant| {
                matches!(grant.origin, Origin::Named | Origin::Person)
                    && grant.access.writes() == writes
            });
            let names = shown.map(|grant| match grant.access {
                Access::Connect => "the display".to_owned(),
                _ => host.with_tilde(&grant.path).display().to_string(),
            });
            let names = BTreeSet::from_iter(names);
            let mut all = Vec::from_iter(
                first
                    .iter()
                    .copied()
                    .chain(names.iter().map(String::as_str)),
            );
            match all.pop().unwrap_or_default() {
                only if all.is_empty() => only.to_owned(),
                last => format!("{} and {last}", all.join(", ")),
            }
        };
        format!(
            "It can read {}; write {}; and {}{}.",
            listed(&["the system", "its own code"], false),
            listed(&["a private home"], true),
            if self.network {
                "use the network"
            } else {
                "use no network"
            },
            match kernel::closes_sockets() {
                true => "",
                false => " (local sockets stay open before Linux 7.1)",
            },
        )
    }
}

fn add_system(grants: &mut Grants, host: &Host, network: bool) {
    for (access, list) in [
        (Access::Read, &PATHS.system[..]),
        (Access::Read, &PATHS.toolchains),
        (Access::Write, &PATHS.devices),
        (Access::Connect, &PATHS.user_sockets),
        (
            Access::Connect,
            if network { &PATHS.host_sockets } else { &[] },
        ),
    ] {
        grants.add(Origin::System, access, places(list, host));
    }
}

/// Adds the code that a runner or a variable such as `NODE_OPTIONS` loads.
fn add_loaded_code(code: &mut Code<'_>, subject: &Subject<'_>) {
    let host = subject.host;
    match subject.runner() {
        Some(Kind::Python) => ["uv", "python3", "python"]
            .into_iter()
            .for_each(|it| code.add_program(it)),
        Some(_) => code.add_program("node"),
        None => {}
    }
    if subject.runner() == Some(Kind::NodeInProject) {
        for folder in host.cwd.ancestors() {
            code.read(folder.join("package.json"));
            code.read(folder.join("node_modules"));
        }
    }
    for (_, value) in host.variables().filter(|(name, _)| loads_code(name, &[])) {
        let words = value.split([':', ' ', '=', '"']).chain([value]);
        for path in words.filter(|word| word.starts_with('/')).map(Path::new) {
            match path.is_file() {
                true => code.add_file(path),
                false => code.read(path),
            }
        }
    }
}

fn add_profile(grants: &mut Grants, code: &mut Code<'_>, profile: &Profile, subject: &Subject<'_>) {
    let host = subject.host;
    for (access, list) in [
        (Access::Read, &profile.read),
        (Access::Write, &profile.write),
    ] {
        // A client with no project starts its servers in the home directory, or at the top.
        let paths = places(list, host).into_iter();
        grants.add(
            Origin::Named,
            access,
            paths.filter(|it| !holds_home(it, host)),
        );
    }
    grants.add(Origin::Named, Access::Write, subject.data_folder());
    profile.programs.iter().for_each(|it| code.add_program(it));
    if !profile.dotenv.is_empty() {
        let file = host.cwd.join(".env");
        let text = read_text(&file).unwrap_or_default();
        let lines = text
            .lines()
            .map(|line| line.trim_start_matches(['\u{feff}', ' ', '\t']));
        let mut lines = lines.map(|line| line.trim_start_matches("export "));
        if lines.any(|line| profile.dotenv.iter().any(|start| line.starts_with(start))) {
            // `~/.env` is closed otherwise. A link to a closed file is not opened by its name.
            let origin = if file.is_symlink() {
                Origin::Named
            } else {
                Origin::Person
            };
            grants.add(origin, Access::Read, [file]);
        }
    }
    if let Some(folder) = &profile.installs_into {
        let libraries = code.grants.iter().map(|grant| &grant.path);
        let pythons = libraries
            .filter(|it| it.ends_with("lib"))
            .flat_map(|it| children(it));
        let folders = pythons.map(|python| python.join("site-packages").join(folder));
        grants.add(
            Origin::Private,
            Access::Write,
            folders.filter(|it| follow(it).real.ends_with(folder)),
        );
    }
    if profile.browser {
        grants.add(Origin::System, Access::Read, places(&PATHS.browser, host));
        // Chromium's own sandbox writes the maps of its user namespaces.
        grants.add(Origin::System, Access::Write, [PathBuf::from("/proc")]);
        let wayland = host.var("XDG_RUNTIME_DIR").zip(host.var("WAYLAND_DISPLAY"));
        let wayland = wayland.map(|(folder, name)| Path::new(folder).join(name));
        let sockets = places(&PATHS.display_sockets, host)
            .into_iter()
            .chain(wayland);
        grants.add(Origin::Named, Access::Connect, sockets);
    }
}

/// The existing paths in the arguments that the server itself gets.
fn paths_in_arguments(entry: &LaunchSpec, host: &Host) -> Vec<PathBuf> {
    let words = commands(entry).pop().unwrap_or_default();
    let Some((program, args)) = words.split_first() else {
        return Vec::new();
    };
    let args = Vec::from_iter(args.iter().map(String::as_str));
    let code = (Runner::of(&program_name(program), &args).and_then(|runner| runner.package()))
        .or(script(&words, &entry.cwd).map(String::as_str))
        .or(args.iter().copied().skip_while(|word| *word != "-m").nth(1));
    let is_code = |word: &&str| Some(*word) == code;
    let after_code = args.iter().position(is_code).map_or(0, |at| at + 1);
    // The folder in which uv runs a project comes before its script.
    let folders = crate::runner::option_values(&args[..after_code], &["--directory", "--project"]);
    let values = args[after_code..]
        .iter()
        .map(|word| match word.starts_with('-') {
            true => word.split_once('=').map_or("", |(_, value)| value),
            false => word,
        });
    Vec::from_iter(
        values
            .chain(folders)
            .flat_map(|value| paths_in(value, host)),
    )
}

/// The existing paths in an entry's own variables.
pub fn paths_in_variables<'v>(
    variables: impl Iterator<Item = (&'v str, &'v str)>,
    host: &Host,
) -> BTreeSet<PathBuf> {
    let certificates = places(&PATHS.system, host);
    let variables = variables.filter(|(name, value)| {
        let is_general = GENERAL_VARIABLES.split(' ').any(|it| it == *name);
        !(is_general || name.starts_with("XDG_") || loads_code(name, &[]))
            && value.contains(['/', '.', '~'])
    });
    let paths = variables.flat_map(|(_, value)| paths_in(value, host));
    paths.filter(|path| !certificates.contains(path)).collect()
}

/// The existing paths in a value, which may be a list or a URL such as `sqlite:///data.db`.
fn paths_in(value: &str, host: &Host) -> Vec<PathBuf> {
    let existing = |text: &str| {
        let text = (text
            .strip_prefix("sqlite:///")
            .or(text.strip_prefix("file://")))
        .unwrap_or(text);
        let path = match Path::new(text).strip_prefix("~") {
            Ok(rest) => host.home.join(rest),
            Err(_) => host.cwd.join(text),
        };
        (!text.is_empty() && path.exists()).then(|| path.components().collect())
    };
    match existing(value) {
        Some(path) => vec![path],
        None => (value.split(',').filter(|part| part.starts_with(['/', '~'])))
            .filter_map(existing)
            .collect(),
    }
}
