//! Keeps the source's imports running one way.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use std::sync::LazyLock;

use regex::Regex;

/// From the top down. A folder may import those of the later layers, and of its own.
const LAYERS: [&[&str]; 8] = [
    &["cli"],
    &["ops"],
    &["hook"],
    &["install", "proxy"],
    &["launch"],
    &["session"],
    &["guard", "remote"],
    &["wire"],
];

/// The file of the module at `path`, which has no extension.
fn module_file(path: &Path) -> Option<PathBuf> {
    [path.with_extension("rs"), path.join("mod.rs")]
        .into_iter()
        .find(|file| file.is_file())
}

/// The paths that start with `crate` or `super` in a file's code, without that of its tests.
fn paths_in(file: &Path) -> Vec<Vec<String>> {
    let text = std::fs::read_to_string(file).unwrap().replace("\r\n", "\n");
    let code = text.split("#[cfg(test)]\nmod tests {").next().unwrap();
    static IGNORED: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"//.*|pub\([a-z: ]+\)|super::\$").unwrap());
    static PATH: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"(?-u)\b((?:crate|super)(?:::\w+)*)(?:::\{([\w\s,:]*?),?\s*\};)?").unwrap()
    });
    let code = IGNORED.replace_all(code, "");
    let mut paths = Vec::new();
    for found in PATH
        .captures_iter(&code)
        .filter(|found| found[0].contains("::"))
    {
        for member in found.get(2).map_or("", |group| group.as_str()).split(',') {
            let parts = found[1].split("::").chain(member.trim().split("::"));
            paths.push(
                parts
                    .filter(|part| !part.is_empty())
                    .map(str::to_owned)
                    .collect(),
            );
        }
    }
    paths
}

fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|c: char| !c.is_alphanumeric() && c != '_')
}

/// The file that defines what `path` names in `from`, following what a `mod.rs` exports.
fn resolve(from: &Path, path: &[String], source: &Path) -> Option<PathBuf> {
    let mut module = if from.ends_with("mod.rs") {
        from.parent()?.to_owned()
    } else {
        from.with_extension("")
    };
    for part in path {
        module = match part.as_str() {
            "crate" => source.to_owned(),
            "super" => module.parent()?.to_owned(),
            "self" => module,
            _ if part.starts_with(char::is_lowercase)
                && module_file(&module.join(part)).is_some() =>
            {
                module.join(part)
            }
            _ => {
                let text = std::fs::read_to_string(module_file(&module)?).ok()?;
                // A module whose file depends on the system.
                if text.contains(&format!("mod {part};")) {
                    return None;
                }
                let export = text
                    .split(';')
                    .find(|line| line.contains("use ") && words(line).any(|word| word == part));
                let before = export.map(|line| {
                    words(line)
                        .take_while(|word| word != part)
                        .collect::<Vec<_>>()
                });
                let child = before.into_iter().flatten().rev().find_map(|word| {
                    module_file(&module.join(word)).filter(|_| word.starts_with(char::is_lowercase))
                });
                return child.or_else(|| module_file(&module));
            }
        };
    }
    module_file(&module)
}

#[test]
fn imports_run_one_way() {
    let source = Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
    let files = glob::glob(source.join("**/*.rs").to_str().unwrap())
        .unwrap()
        .map(Result::unwrap);
    let imports: BTreeMap<PathBuf, BTreeSet<PathBuf>> = files
        .filter(|file| {
            !file.ends_with("lib.rs")
                && !file
                    .strip_prefix(&source)
                    .unwrap()
                    .to_str()
                    .unwrap()
                    .contains("tests")
        })
        .map(|file| {
            let imported = paths_in(&file)
                .into_iter()
                .filter_map(|path| resolve(&file, &path, &source));
            (
                file.clone(),
                imported.filter(|other| *other != file).collect(),
            )
        })
        .collect();
    assert!(
        imports.values().flatten().count() > 500,
        "too few imports were found"
    );

    let layer = |file: &Path| {
        let is_in = |folder: &&str| file.starts_with(source.join(folder));
        LAYERS
            .iter()
            .position(|folders| folders.iter().any(is_in))
            .unwrap_or(LAYERS.len())
    };
    let mut faults = Vec::new();
    for (file, other) in imports
        .iter()
        .flat_map(|(file, others)| others.iter().map(move |other| (file, other)))
    {
        let is_its_parent = other.ends_with("mod.rs") && file.starts_with(other.parent().unwrap());
        if layer(other) < layer(file)
            || is_its_parent
            || imports.get(other).is_some_and(|back| back.contains(file))
        {
            faults.push(format!("{} imports {}", file.display(), other.display()));
        }
    }
    assert!(faults.is_empty(), "{faults:#?}");
}
