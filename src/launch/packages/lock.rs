//! Exactly which code a pin stands for: names, versions and hashes, and never where to fetch them.
//! A lock can come from a file that anyone may have edited, so it is checked before every use.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsStr;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::error::PinError;
use super::request::{Request, Runner};
use super::wanted::{Wanted, is_name, is_npm_name, is_npm_range, split_npm_spec};

/// The members of an entry in npm's own lock that are needed to install it again.
pub const NPM_MEMBERS: &str = "name version integrity bin engines os cpu libc dependencies \
    optionalDependencies peerDependencies peerDependenciesMeta bundleDependencies inBundle \
    hasInstallScript optional peer dev devOptional extraneous";

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct PackageLock {
    pub(super) name: String,
    /// For an image, its digest.
    pub(super) version: String,
    pub(super) contents: Contents,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase", deny_unknown_fields)]
pub(super) enum Contents {
    Npm(NpmPackages),
    Python {
        /// The oldest Python that the packages were chosen for, such as `3.12`.
        python: String,
        packages: Vec<PythonPackage>,
    },
    Image,
}

/// The entries of npm's lock, by their path in the tree.
pub(super) type NpmPackages = BTreeMap<String, BTreeMap<String, Value>>;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct PythonPackage {
    pub name: String,
    pub version: String,
    /// The systems that need it, if not all do.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub marker: Option<String>,
    pub hashes: BTreeSet<String>,
}

impl PackageLock {
    /// The version of the package, or the digest of the image.
    pub fn version(&self) -> &str {
        &self.version
    }

    /// Such as "notes 1.2.3 and 41 dependencies".
    pub fn summary(&self) -> String {
        let main = format!("{} {}", self.name, self.version);
        match self.versions().len().saturating_sub(1) {
            0 => main,
            1 => format!("{main} and 1 dependency"),
            others => format!("{main} and {others} dependencies"),
        }
    }

    /// The dependencies that differ from those in `earlier`, such as "zod 3.1.0 → 3.2.0".
    pub fn changes_since(&self, earlier: &PackageLock) -> Vec<String> {
        let (before, now) = (earlier.versions(), self.versions());
        let list = |found: &BTreeSet<&str>| Vec::from_iter(found.iter().copied()).join("/");
        let names = BTreeSet::from_iter(before.keys().chain(now.keys()));
        let names = names.into_iter().filter(|name| **name != self.name);
        let changes = names.filter_map(|name| match (before.get(name), now.get(name)) {
            (Some(old), Some(new)) if old == new => None,
            (Some(old), Some(new)) => Some(format!("{name} {} → {}", list(old), list(new))),
            (None, new) => Some(format!("{name} {} (new)", list(new?))),
            (_, None) => Some(format!("{name} (removed)")),
        });
        changes.collect()
    }

    /// Fails unless the lock is well formed, and is for the package that `command` runs.
    pub fn check(&self, command: &[impl AsRef<OsStr>]) -> Result<(), PinError> {
        self.check_against(&Request::parse(command)?)
    }

    pub(super) fn check_against(&self, request: &Request) -> Result<(), PinError> {
        let is_of_its_kind = match &self.contents {
            Contents::Npm(packages) => {
                (packages.iter()).try_for_each(|(path, entry)| check_npm(path, entry))?;
                request.runner.is_node()
            }
            Contents::Python { python, packages } => {
                packages.iter().try_for_each(check_python)?;
                request.runner.is_python() && numbers(python).is_some()
            }
            Contents::Image => request.runner == Runner::Docker && is_hash(&self.version),
        };
        let main = &request.main().name;
        require(is_of_its_kind && self.name == *main, || {
            format!("it is not a lock of {main}")
        })?;
        require(self.versions_of(main).contains(&self.version()), || {
            format!("it does not hold the version of {main} that it names")
        })?;
        request.packages.iter().try_for_each(|wanted| {
            let versions = self.versions_of(&wanted.name);
            let is_met = !versions.is_empty() && versions.iter().all(|it| self.allows(wanted, it));
            require(is_met, || format!("it does not hold {}", wanted.spec))
        })
    }

    /// The versions that can be installed under `name`, at the top of the tree.
    pub(super) fn versions_of(&self, name: &str) -> Vec<&str> {
        match &self.contents {
            Contents::Npm(packages) => {
                let entry = packages.get(&format!("node_modules/{name}"));
                let entry = entry.filter(|it| it.get("name").is_none_or(|real| real == name));
                Vec::from_iter(entry.and_then(|entry| entry.get("version")?.as_str()))
            }
            Contents::Python { packages, .. } => {
                let named = packages.iter().filter(|package| package.name == name);
                named.map(|package| package.version.as_str()).collect()
            }
            Contents::Image => vec![&self.version],
        }
    }

    /// False if the command names one version and `version` is another. Ranges are not judged here.
    fn allows(&self, wanted: &Wanted, version: &str) -> bool {
        let exact = match self.contents {
            Contents::Image => return wanted.range.is_empty() || wanted.range == version,
            Contents::Npm(_) => Some(&*wanted.range).filter(|it| it.matches('.').count() == 2),
            Contents::Python { .. } => wanted.range.strip_prefix("=="),
        };
        let release = version.split('+').next().and_then(numbers);
        (exact.and_then(numbers)).is_none_or(|exact| Some(exact) == release)
    }

    /// The versions of every package, by name.
    fn versions(&self) -> BTreeMap<&str, BTreeSet<&str>> {
        let mut versions = BTreeMap::<_, BTreeSet<_>>::new();
        let mut add = |name, version| _ = versions.entry(name).or_default().insert(version);
        match &self.contents {
            Contents::Npm(packages) => packages.iter().for_each(|(path, entry)| {
                let text = |member| entry.get(member).and_then(Value::as_str);
                let name = text("name").or(path.rsplit("node_modules/").next());
                add(
                    name.unwrap_or_default(),
                    text("version").unwrap_or_default(),
                );
            }),
            Contents::Python { packages, .. } => {
                (packages.iter()).for_each(|package| add(&package.name, &package.version));
            }
            Contents::Image => {}
        }
        versions
    }
}

/// The parts of a version that has only numbers, without the zeros at its end.
pub fn numbers(version: &str) -> Option<Vec<u64>> {
    let parts = version.split('.').map(|part| part.parse().ok());
    let mut parts: Vec<u64> = parts.collect::<Option<_>>()?;
    while parts.pop_if(|part| *part == 0).is_some() {}
    Some(parts)
}

fn require(holds: bool, fault: impl FnOnce() -> String) -> Result<(), PinError> {
    holds.then_some(()).ok_or_else(|| PinError::Lock(fault()))
}

fn is_version(text: &str) -> bool {
    text.starts_with(|c: char| c.is_ascii_digit())
        && is_npm_range(&text.replace('!', ""))
        && !text.contains([' ', '|', '*', '<', '>', '=', '^', '~'])
}

fn is_hash(text: &str) -> bool {
    let digits = match text.split_once(':') {
        Some(("sha256", digits)) if digits.len() == 64 => digits,
        Some(("sha512", digits)) if digits.len() == 128 => digits,
        _ => return false,
    };
    digits.bytes().all(|byte| byte.is_ascii_hexdigit())
}

/// Whether `text` is one or more hashes in the form of Subresource Integrity, all known to npm.
fn is_integrity(text: &str) -> bool {
    use base64::prelude::{BASE64_STANDARD, Engine};
    text.split(' ').all(|hash| {
        let (kind, digest) = hash.split_once('-').unwrap_or_default();
        let length = BASE64_STANDARD.decode(digest).map_or(0, |it| it.len());
        [("sha1", 20), ("sha256", 32), ("sha384", 48), ("sha512", 64)].contains(&(kind, length))
    })
}

fn check_npm(path: &str, entry: &BTreeMap<String, Value>) -> Result<(), PinError> {
    let text = |member| entry.get(member).and_then(Value::as_str);
    let names = path.strip_prefix("node_modules/").unwrap_or_default();
    let is_well_formed = names.split("/node_modules/").all(is_npm_name)
        && (entry.keys()).all(|member| NPM_MEMBERS.split(' ').any(|known| known == member))
        && (!entry.contains_key("name") || text("name").is_some_and(is_npm_name))
        && text("version").is_some_and(is_version);
    require(is_well_formed, || {
        format!("{path} is not a package of a registry")
    })?;
    // A bundled package comes inside the archive of the package above it.
    let is_bundled =
        entry.get("inBundle") == Some(&true.into()) && names.contains("/node_modules/");
    require(
        is_bundled || text("integrity").is_some_and(is_integrity),
        || format!("{path} has no hash"),
    )?;
    let is_from_registry = |range: &str| match range.strip_prefix("npm:").map(split_npm_spec) {
        Some((name, range)) => is_npm_name(name) && is_npm_range(range),
        None => is_npm_range(range),
    };
    let mut needed = ["dependencies", "optionalDependencies", "peerDependencies"]
        .into_iter()
        .filter_map(|member| entry.get(member)?.as_object())
        .flatten();
    needed.try_for_each(|(name, range)| {
        require(range.as_str().is_some_and(is_from_registry), || {
            format!("{path} takes {name} from outside a registry")
        })
    })
}

fn check_python(package: &PythonPackage) -> Result<(), PinError> {
    let is_plain = |c: char| c.is_ascii_alphanumeric() || " ._-'<>=!~()*".contains(c);
    let is_marker = |marker: &str| marker.chars().all(is_plain) && !marker.contains(" -");
    let name = &package.name;
    require(
        is_name(name)
            && is_version(&package.version)
            && package.marker.as_deref().is_none_or(is_marker),
        || format!("{name} is not a package of a registry"),
    )?;
    let has_hashes = !package.hashes.is_empty() && package.hashes.iter().all(|it| is_hash(it));
    require(has_hashes, || format!("{name} has no hash"))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn npm_lock() -> Value {
        let integrity = format!("sha512-{}==", "A".repeat(86));
        json!({"name": "notes", "version": "1.0.0", "contents": {"npm": {
            "node_modules/notes": {
                "name": "notes", "version": "1.0.0", "integrity": integrity,
                "dependencies": {"helper": "npm:@a/helper@^2"},
            },
            "node_modules/helper": {"name": "@a/helper", "version": "2.0.0", "integrity": integrity},
        }}})
    }

    fn python_lock() -> Value {
        json!({"name": "notes", "version": "1.0", "contents": {"python": {"python": "3.12", "packages": [{
            "name": "notes", "version": "1.0", "marker": "os_name != 'nt'",
            "hashes": [format!("sha256:{}", "0".repeat(64))],
        }]}}})
    }

    fn is_sound(lock: &Value, command: &str) -> bool {
        let lock = serde_json::from_value::<PackageLock>(lock.clone());
        lock.is_ok_and(|lock| lock.check(&Vec::from_iter(command.split(' '))).is_ok())
    }

    #[test]
    fn a_lock_serves_only_the_package_and_version_that_the_command_names() {
        for (lock, command, expected) in [
            (npm_lock(), "npx notes", true),
            (npm_lock(), "npx notes@1", true),
            (npm_lock(), "npx notes@1.0.0", true),
            (npm_lock(), "npx notes@1.0.1", false),
            (npm_lock(), "npx helper", false),
            (npm_lock(), "npx -p notes -p more notes", false),
            (npm_lock(), "uvx notes", false),
            (python_lock(), "uvx Notes@1.0.0", true),
            (python_lock(), "uvx notes==2", false),
        ] {
            assert_eq!(is_sound(&lock, command), expected, "{command}");
        }
    }

    #[test]
    fn an_edited_lock_cannot_name_a_place_or_drop_a_hash() {
        let (npm, python) = (
            "/contents/npm/node_modules~1notes",
            "/contents/python/packages/0",
        );
        for (parent, member, value) in [
            (npm, "resolved", json!("https://h.example/x.tgz")),
            (npm, "link", json!(true)),
            (npm, "name", json!("other")),
            (npm, "integrity", json!("none-AAAA")),
            (npm, "dependencies", json!({"helper": "github:a/b"})),
            (
                "/contents/npm/node_modules~1helper",
                "version",
                json!("1.tgz"),
            ),
            (
                "/contents/npm",
                "node_modules/../x",
                json!({"version": "1.0.0"}),
            ),
            (
                "/contents/npm",
                "node_modules/x",
                json!({"version": "1.0.0", "inBundle": true}),
            ),
            (python, "marker", json!("os_name != 'nt'\n--index-url x")),
            (python, "hashes", json!([])),
            (python, "url", json!("https://h.example")),
        ] {
            let (mut lock, command) = match parent == python {
                true => (python_lock(), "uvx notes"),
                false => (npm_lock(), "npx notes"),
            };
            lock.pointer_mut(parent).unwrap()[member] = value;
            assert!(!is_sound(&lock, command), "{lock}");
        }
    }
}
