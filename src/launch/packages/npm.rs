//! Locks and installs a package with the user's npm.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use serde::Deserialize;
use serde_json::{Value, json};
use sha2::{Digest, Sha512};

use super::error::{PinError, unsupported};
use super::lock::{Contents, NPM_MEMBERS, NpmPackages, PackageLock};
use super::pin::Place;
use super::request::Runner;
use super::tool::{Tool, words};
use super::tree::{Layout, files_below, node_version};
use super::wanted::is_name;

/// These override the user's settings that would change the shape of the lock or the tree. npm
/// finds the tree by its `package.json`, because `--prefix` would also move the global settings.
const ALWAYS: &[&str] = &[
    "--global=false",
    "--workspaces=false",
    "--package-lock=true",
    "--install-strategy=hoisted",
    "--bin-links=true",
    "--no-audit",
    "--no-fund",
    "--no-update-notifier",
    "--loglevel=error",
];

/// The user's settings that say where npx would look for the package.
pub struct Settings(BTreeMap<String, String>);

impl Settings {
    pub fn read(tool: &Tool<'_>) -> Result<Settings, PinError> {
        let mut keys = vec!["cache".to_owned(), "prefix".to_owned()];
        keys.extend(registry_keys(tool));
        let options = words(&tool.request.options);
        let printed = tool.run(
            &tool.host.cwd,
            &[&["config", "get"], &words(&keys), &options],
        )?;
        Ok(Settings(assignments(&printed)))
    }

    /// Fails if the runner would not take the package from the user's registry. The same name there
    /// may be a stranger's package. `project` is where a project's entry starts.
    pub fn check(&self, tool: &Tool<'_>, project: Option<&Path>) -> Result<(), PinError> {
        let (request, main) = (&tool.request, tool.request.main());
        if request.runner == Runner::Npx && main.range.is_empty() {
            let places = ["bin", "lib/node_modules", "node_modules"];
            let prefix = self.path("prefix").unwrap_or_default();
            if places
                .iter()
                .any(|it| prefix.join(it).join(&main.name).exists())
            {
                return unsupported("npx runs a copy that is installed globally");
            }
        }
        let is_root =
            |it: &&Path| it.join("package.json").exists() || it.join("node_modules").exists();
        let root = project.map(|it| it.ancestors().find(is_root).unwrap_or(it));
        let read = |path: PathBuf| std::fs::read_to_string(path).unwrap_or_default();
        let theirs = assignments(&root.map(|it| read(it.join(".npmrc"))).unwrap_or_default());
        let differs = |key: &String| {
            let is_given = (request.options.iter()).any(|it| it.starts_with(&format!("--{key}=")));
            let [theirs, ours] =
                [&theirs, &self.0].map(|it| Some(it.get(key)?.trim_end_matches('/')));
            !is_given && theirs.is_some() && theirs != ours
        };
        if registry_keys(tool).iter().any(differs) {
            return unsupported(
                "its project's .npmrc names a registry that your own settings do not",
            );
        }
        let home = &tool.host.home;
        let others = match request.runner {
            Runner::Bunx => vec![
                Some(home.join(".bunfig.toml")),
                root.map(|it| it.join("bunfig.toml")),
            ],
            Runner::Pnpm => Vec::from_iter(
                [
                    ".config/pnpm/rc",
                    "Library/Preferences/pnpm/rc",
                    "AppData/Local/pnpm/config/rc",
                ]
                .map(|file| Some(home.join(file))),
            ),
            _ => Vec::new(),
        };
        let names_registry = |text: String| text.contains("registry") || text.contains("scopes");
        let has_variable = [
            "BUN_CONFIG_REGISTRY",
            "PNPM_CONFIG_REGISTRY",
            "pnpm_config_registry",
        ]
        .iter()
        .any(|name| request.runner != Runner::Npx && tool.host.var(name).is_some());
        match has_variable || others.into_iter().flatten().map(read).any(names_registry) {
            true => unsupported("its runner has a registry setting that npm does not read"),
            false => Ok(()),
        }
    }

    /// The runner's own install of the package, and when that was finished.
    pub fn origin(&self, tool: &Tool<'_>) -> Option<(Place, SystemTime)> {
        let (request, host) = (&tool.request, &tool.host);
        let manifest = format!("{}/package.json", request.main().name);
        match request.runner {
            Runner::Bunx => {
                let folder = ["TMPDIR", "TEMP"].iter().find_map(|name| host.var(name));
                let folder = Path::new(folder.unwrap_or("/tmp"));
                // The temporary folder is shared, and bunx names its installs after their user.
                #[cfg(unix)]
                let user = rustix::process::getuid().as_raw();
                #[cfg(not(unix))]
                let user = "*";
                let root = format!("bunx-{user}-{}@*", request.main().name);
                Place::latest(folder, &root, "node_modules", &manifest)
            }
            Runner::Pnpm => [
                ".cache/pnpm",
                "Library/Caches/pnpm",
                "AppData/Local/pnpm-cache",
            ]
            .iter()
            .find_map(|it| {
                Place::latest(&host.home.join(it), "dlx/*/pkg", "node_modules", &manifest)
            }),
            _ => {
                // npx names an install after the sorted packages that it was asked for.
                let specs = BTreeSet::from_iter(request.packages.iter().map(|it| &*it.spec));
                let digest = hex::encode(Sha512::digest(Vec::from_iter(specs).join("\n")));
                let (cache, root) = (self.path("cache")?, format!("_npx/{}", &digest[..16]));
                [".package-lock.json", &manifest]
                    .iter()
                    .find_map(|file| Place::latest(&cache, &root, "node_modules", file))
            }
        }
    }

    fn path(&self, key: &str) -> Option<PathBuf> {
        self.0.get(key).map(PathBuf::from)
    }
}

/// The settings that choose the registry of the requested packages.
fn registry_keys(tool: &Tool<'_>) -> BTreeSet<String> {
    let scopes = (tool.request.packages.iter()).filter_map(|it| it.name.split_once('/'));
    let keys = scopes.map(|(scope, _)| format!("{scope}:registry"));
    keys.chain(["registry".to_owned()]).collect()
}

/// The lines of the form `key=value` in `text`.
fn assignments(text: &str) -> BTreeMap<String, String> {
    let plain = |part: &str| part.trim().trim_matches(['"', '\'', '\u{feff}']).to_owned();
    let pairs = text.lines().filter_map(|line| line.split_once('='));
    pairs
        .map(|(key, value)| (plain(key), plain(value)))
        .collect()
}

/// Locks the newest versions that the request allows, in the empty `folder`. No package's code runs.
pub fn resolve(tool: &Tool<'_>, folder: &Path) -> Result<PackageLock, PinError> {
    #[derive(Deserialize)]
    struct NpmLock {
        packages: NpmPackages,
    }
    let request = &tool.request;
    fs_err::write(folder.join("package.json"), "{}")?;
    let only_lock = [
        "install",
        "--package-lock-only",
        "--lockfile-version=3",
        "--omit-lockfile-registry-resolved",
        "--save",
        "--prefer-online",
        "--prefer-offline=false",
    ];
    let specs = Vec::from_iter(request.packages.iter().map(|it| &*it.spec));
    let (options, choice) = (words(&request.options), words(&request.resolver_options));
    tool.run(
        folder,
        &[
            &only_lock,
            ALWAYS,
            &options,
            &choice,
            &["--ignore-scripts"],
            &specs,
        ],
    )?;

    let NpmLock { mut packages } =
        serde_json::from_slice(&fs_err::read(folder.join("package-lock.json"))?)
            .map_err(|_| PinError::Lock("npm wrote it in a form that is not known".to_owned()))?;
    packages.remove("");
    for entry in packages.values_mut() {
        entry.retain(|member, _| NPM_MEMBERS.split(' ').any(|known| known == member));
    }
    let mut lock = PackageLock {
        name: request.main().name.clone(),
        version: String::new(),
        contents: Contents::Npm(packages),
    };
    lock.version = lock.versions_of(&lock.name).concat();
    Ok(lock)
}

/// Installs exactly `packages` in the empty folder `root`. npm checks each archive against its hash.
pub fn build(
    tool: &Tool<'_>,
    lock: &PackageLock,
    packages: &NpmPackages,
    root: &Path,
) -> Result<Layout, PinError> {
    let request = &tool.request;
    let entry = |name: &str| packages.get(&format!("node_modules/{name}"));
    let bin = entry(&lock.name).and_then(|entry| entry.get("bin"));
    let Some(command) = request
        .command
        .as_deref()
        .or_else(|| main_program(&lock.name, bin?))
    else {
        return unsupported("its package does not say which program to start");
    };
    // npm refuses a lock that is outside a range. A tag may have moved on since the lock was made.
    let wanted = BTreeMap::from_iter(request.packages.iter().map(|wanted| {
        let is_range = wanted
            .range
            .starts_with(|c: char| c.is_ascii_digit() || "^~<>=".contains(c));
        let locked = lock.versions_of(&wanted.name).concat();
        (
            &wanted.name,
            if is_range {
                wanted.range.clone()
            } else {
                locked
            },
        )
    }));
    let (manifest, mut entries) = (json!({"dependencies": wanted}), json!(packages));
    entries[""] = manifest.clone();
    let npm_lock = json!({"lockfileVersion": 3, "requires": true, "packages": entries});
    fs_err::write(root.join("package.json"), manifest.to_string())?;
    fs_err::write(root.join("package-lock.json"), npm_lock.to_string())?;
    let options = words(&request.options);
    tool.run(
        root,
        &[
            &["ci", "--prefer-offline"],
            ALWAYS,
            &options,
            &["--ignore-scripts"],
        ],
    )?;

    // Only npx runs the install scripts of dependencies.
    let is_npx = request.runner == Runner::Npx;
    let has_script = |entry: &BTreeMap<String, Value>| entry.contains_key("hasInstallScript");
    if entry(&lock.name).is_some_and(has_script) || (is_npx && packages.values().any(has_script)) {
        (tool.report)("running install scripts");
        let only = Vec::from_iter((!is_npx).then_some(&*lock.name));
        tool.run_scripts(root, &[&["rebuild"], ALWAYS, &options, &only])?;
    }
    let node = which::which_in("node", tool.host.var("PATH"), root).ok();
    // Some version managers put a link on the `PATH` that lasts only as long as one shell.
    let node_folder = node.and_then(|node| dunce::canonicalize(node.parent()?).ok());
    let is_add_on = |name: &str| name.ends_with(".node") && name.contains("/build/");
    let has_add_on = files_below(root, "")?
        .iter()
        .any(|(name, _)| is_add_on(name));
    Ok(Layout {
        program: format!(
            "node_modules/.bin/{command}{}",
            if cfg!(windows) { ".cmd" } else { "" }
        ),
        modules: "node_modules".to_owned(),
        own: vec![lock.name.clone()],
        node_version: node_folder
            .as_deref()
            .filter(|_| has_add_on)
            .and_then(node_version),
        node_folder,
    })
}

/// The program that npx starts: the package's only one, or the one that has its name.
fn main_program<'a>(package: &str, bin: &'a Value) -> Option<&'a str> {
    let (programs, short) = (bin.as_object()?, package.rsplit('/').next()?);
    let files = BTreeSet::from_iter(programs.values().map(Value::as_str));
    let mut names = programs.keys().map(String::as_str);
    names.find(|name| is_name(name) && (files.len() == 1 || *name == short))
}
