//! Locks and installs a package with the user's uv.

use std::path::{Path, PathBuf};
use std::time::SystemTime;

use super::error::{PinError, unsupported};
use super::lock::{Contents, PackageLock, PythonPackage, numbers};
use super::pin::Place;
use super::request::Runner;
use super::tool::{Tool, words};
use super::tree::Layout;
use super::wanted::{is_name, normalised};

const QUIET: &[&str] = &["--no-progress", "--color=never"];
const MODULES: &str = if cfg!(windows) {
    "Lib/site-packages"
} else {
    "lib/*/site-packages"
};

/// Fails if the runner would not take the package from where uv does. The same name there may be
/// a stranger's package.
pub fn check_settings(tool: &Tool<'_>) -> Result<(), PinError> {
    let (host, main) = (&tool.host, tool.request.main());
    if tool.request.runner == Runner::Uvx {
        let is_installed = folder(tool, "tool").is_some_and(|it| it.join(&main.name).exists());
        return match is_installed && !tool.request.is_fresh {
            true => unsupported("uvx runs the copy that `uv tool install` made"),
            false => Ok(()),
        };
    }
    let files = [
        ".config/pip/pip.conf",
        ".pip/pip.conf",
        "Library/Application Support/pip/pip.conf",
        "AppData/Roaming/pip/pip.ini",
        "/etc/pip.conf",
    ];
    let mut texts = (files.into_iter().chain(host.var("PIP_CONFIG_FILE")))
        .filter_map(|file| std::fs::read_to_string(host.home.join(file)).ok());
    match texts.any(|text| text.contains("index-url") || text.contains("index_url")) {
        true if host.var("PIP_INDEX_URL").is_none() => {
            unsupported("pip's settings name an index, and uv does not read them")
        }
        _ => Ok(()),
    }
}

/// The runner's own install of the package, and when that was finished.
pub fn origin(tool: &Tool<'_>) -> Option<(Place, SystemTime)> {
    let file = format!(
        "{}-*.dist-info/REQUESTED",
        tool.request.main().name.replace('-', "_")
    );
    match tool.request.runner {
        Runner::Uvx => Place::latest(&folder(tool, "cache")?, "archive-v*/*", MODULES, &file),
        _ => [".cache/pipx", ".local/pipx/.cache", "Library/Caches/pipx"]
            .iter()
            .find_map(|cache| Place::latest(&tool.host.home.join(cache), "*", MODULES, &file)),
    }
}

/// Locks the newest versions that the request allows, for every system, in the empty `folder`.
pub fn resolve(tool: &Tool<'_>, folder: &Path) -> Result<PackageLock, PinError> {
    let request = &tool.request;
    let specs = Vec::from_iter(request.packages.iter().map(|it| &*it.spec));
    fs_err::write(folder.join("requirements.in"), specs.join("\n"))?;
    let compile = |python: &str| {
        let command = [
            "pip",
            "compile",
            "requirements.in",
            "--python",
            "venv",
            "--python-version",
            python,
        ];
        let form = [
            "--upgrade",
            "--universal",
            "--generate-hashes",
            "--no-header",
            "--no-annotate",
        ];
        let choice = words(&request.resolver_options);
        tool.run(
            folder,
            &[&command, &form, QUIET, &words(&options(tool)?), &choice],
        )
    };
    let mut python = create_environment(tool, &folder.join("venv"), "0")?;
    let compiled = compile(&python).or_else(|error| {
        // Like uvx, this moves to a newer Python if the package needs one.
        let text = error.to_string();
        let needed = text
            .split("does not satisfy Python>=")
            .nth(1)
            .and_then(minor_version);
        python = create_environment(tool, &folder.join("venv"), &needed.ok_or(error)?)?;
        compile(&python)
    })?;
    let joined = compiled.replace("\r\n", "\n").replace("\\\n", " ");
    let lines = joined.lines().map(str::trim);
    let packages = lines
        .filter(|line| line.starts_with(char::is_alphanumeric))
        .map(requirement);
    let packages = packages.collect::<Result<_, _>>()?;
    let mut lock = PackageLock {
        name: request.main().name.clone(),
        version: String::new(),
        contents: Contents::Python { python, packages },
    };
    // Newer Pythons can get newer versions. The first is that for the Python here.
    lock.version = lock
        .versions_of(&lock.name)
        .first()
        .copied()
        .unwrap_or_default()
        .to_owned();
    Ok(lock)
}

/// Installs exactly `packages` in the empty folder `root`. uv checks each file against its hashes.
pub fn build(
    tool: &Tool<'_>,
    python: &str,
    packages: &[PythonPackage],
    root: &Path,
) -> Result<Layout, PinError> {
    create_environment(tool, root, python)?;
    let lines = packages.iter().map(|package| {
        let marker = package.marker.iter().map(|marker| format!(" ; {marker}"));
        let hashes = package.hashes.iter().map(|hash| format!(" --hash={hash}"));
        let rest = String::from_iter(marker.chain(hashes));
        format!("{}=={}{rest}\n", package.name, package.version)
    });
    fs_err::write(root.join("requirements.txt"), String::from_iter(lines))?;
    // Linked files would be shared with uv's cache, and with every other environment.
    let command = [
        "pip",
        "sync",
        "requirements.txt",
        "--python",
        &root.to_string_lossy(),
    ];
    let form = ["--require-hashes", "--compile-bytecode", "--link-mode=copy"];
    tool.run(root, &[&command, &form, QUIET, &words(&options(tool)?)])?;

    let name = &tool.request.main().name;
    let Some((place, _)) = Place::latest(root, ".", MODULES, "*.dist-info") else {
        return unsupported("uv installed no package");
    };
    let records = fs_err::read_dir(root.join(&place.modules))?
        .flatten()
        .filter(|entry| {
            let folder = entry.file_name().to_string_lossy().into_owned();
            let package = folder
                .strip_suffix(".dist-info")
                .and_then(|it| it.rsplit_once('-'));
            package.is_some_and(|(package, _)| normalised(package) == *name)
        });
    let record =
        String::from_iter(records.flat_map(|it| fs_err::read_to_string(it.path().join("RECORD"))));
    let folders = record
        .lines()
        .filter_map(|line| Some(line.split_once('/')?.0));
    let mut own = Vec::from_iter(folders.filter(|it| is_name(it) && !it.ends_with(".dist-info")));
    own.sort_unstable();
    own.dedup();
    let command = tool.request.command.as_deref().unwrap_or(name);
    Ok(Layout {
        program: match cfg!(windows) {
            true => format!("Scripts/{}.exe", command.trim_end_matches(".exe")),
            false => format!("bin/{command}"),
        },
        modules: place.modules,
        own: own.into_iter().map(str::to_owned).collect(),
        node_folder: None,
        node_version: None,
    })
}

/// The entry's options, and for pipx the variables that only pip would read.
fn options(tool: &Tool<'_>) -> Result<Vec<String>, PinError> {
    let mut options = tool.request.options.clone();
    for (variable, option) in [
        ("PIP_INDEX_URL", "--index-url"),
        ("PIP_EXTRA_INDEX_URL", "--extra-index-url"),
    ] {
        let is_given = options
            .iter()
            .any(|it| it.starts_with(option) || it.starts_with("-i="));
        let values =
            (tool.host.var(variable)).filter(|_| tool.request.runner == Runner::Pipx && !is_given);
        options.extend(
            values
                .into_iter()
                .flat_map(str::split_whitespace)
                .map(|it| format!("{option}={it}")),
        );
    }
    // Building from source would run the package's code outside its confinement.
    options.extend(tool.is_confined()?.then(|| "--no-build".to_owned()));
    Ok(options)
}

fn folder(tool: &Tool<'_>, kind: &str) -> Option<PathBuf> {
    let printed = tool.run(&tool.host.cwd, &[&[kind, "dir"], QUIET]).ok()?;
    Some(PathBuf::from(printed.trim())).filter(|folder| folder.is_absolute())
}

/// Makes a virtual environment with the entry's Python, or the user's usual one unless that is
/// older than `oldest`. Returns its version, such as `3.12`.
fn create_environment(tool: &Tool<'_>, root: &Path, oldest: &str) -> Result<String, PinError> {
    let create = |python: Option<&str>| {
        _ = std::fs::remove_dir_all(root);
        let python = Vec::from_iter(python.into_iter().flat_map(|python| ["--python", python]));
        let command = ["venv", "--no-project", &root.to_string_lossy()];
        tool.run(&tool.host.cwd, &[&command, QUIET, &python])?;
        let settings = fs_err::read_to_string(root.join("pyvenv.cfg"))?;
        let version = settings
            .split("version_info = ")
            .nth(1)
            .and_then(minor_version);
        version.map_or_else(|| unsupported("uv did not say which Python it uses"), Ok)
    };
    let chosen = tool.request.python.as_deref();
    match create(chosen)? {
        version if chosen.is_none() && numbers(&version) < numbers(oldest) => {
            create(Some(&format!(">={oldest}")))
        }
        version => Ok(version),
    }
}

/// The first two numbers of the version that `text` starts with.
fn minor_version(text: &str) -> Option<String> {
    let mut parts = text.split(|c: char| !c.is_ascii_digit());
    Some(format!("{}.{}", parts.next()?, parts.next()?)).filter(|it| numbers(it).is_some())
}

/// Reads `name==version ; marker --hash=…`.
fn requirement(line: &str) -> Result<PythonPackage, PinError> {
    let mut parts = line.split("--hash=").map(str::trim);
    let first = parts.next().unwrap_or_default();
    let (pinned, marker) = first
        .split_once(';')
        .map_or((first, None), |(a, b)| (a, Some(b)));
    let name = pinned.split(['[', '=', ' ']).next().unwrap_or_default();
    let Some((_, version)) = pinned.split_once("==") else {
        return unsupported(format!(
            "its dependency {name} comes from outside a registry"
        ));
    };
    Ok(PythonPackage {
        name: normalised(name),
        version: version.trim().to_owned(),
        marker: marker.map(|marker| marker.trim().to_owned()),
        hashes: parts.map(str::to_owned).collect(),
    })
}
