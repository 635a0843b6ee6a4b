//! Reads the name of a package or an image, with its versions, as its registry spells it.

/// A package or an image, and which of its versions the command allows.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Wanted {
    pub name: String,
    /// A version, range or tag, as the installer takes it. It is empty if any version will do.
    pub range: String,
    /// The name and the range together, as the installer takes them.
    pub spec: String,
}

/// Whether `text` is safe as an argument and as one part of a path.
pub fn is_name(text: &str) -> bool {
    !text.is_empty()
        && !text.starts_with(['.', '-'])
        && (text.chars()).all(|c| c.is_ascii_alphanumeric() || "._-".contains(c))
}

pub fn is_npm_name(name: &str) -> bool {
    match name.strip_prefix('@').and_then(|rest| rest.split_once('/')) {
        Some((scope, name)) => is_name(scope) && is_name(name),
        None => is_name(name),
    }
}

/// Whether npm takes `range` for a version, a range or a tag, and not for a place to fetch from.
pub fn is_npm_range(range: &str) -> bool {
    !range.starts_with('.')
        && !is_archive(range)
        && (range.chars()).all(|c| c.is_ascii_alphanumeric() || " .-_+^~<>=|*".contains(c))
}

/// Splits `name@range`, where the name can start with `@` too.
pub fn split_npm_spec(spec: &str) -> (&str, &str) {
    let at = spec.match_indices('@').find(|(at, _)| *at > 0);
    at.map_or((spec, ""), |(at, _)| (&spec[..at], &spec[at + 1..]))
}

fn is_archive(word: &str) -> bool {
    let word = word.to_ascii_lowercase();
    [".tgz", ".tar", ".tar.gz", ".whl", ".zip"]
        .iter()
        .any(|ending| word.ends_with(ending))
}

pub fn npm_package(spec: &str) -> Option<Wanted> {
    let (name, range) = split_npm_spec(spec);
    (is_npm_name(name) && is_npm_range(range) && !is_archive(name)).then(|| Wanted {
        name: name.to_owned(),
        range: range.to_owned(),
        spec: spec.to_owned(),
    })
}

/// The value of `--with`, in which a comma before a letter starts another package.
pub fn requirements(list: &str) -> Vec<&str> {
    let (mut found, mut start) = (Vec::new(), 0);
    for (at, _) in list.match_indices(',') {
        let is_in_extras = list[start..at].contains('[') && !list[start..at].contains(']');
        if !is_in_extras && list[at + 1..].trim_start().starts_with(char::is_alphabetic) {
            found.push(list[start..at].trim());
            start = at + 1;
        }
    }
    found.push(list[start..].trim());
    found
}

pub fn python_name(spec: &str) -> &str {
    let is_end = |c: char| !c.is_ascii_alphanumeric() && !"._-".contains(c);
    spec.split(is_end).next().unwrap_or_default()
}

/// The one spelling of all those that Python takes for the same package.
pub fn normalised(name: &str) -> String {
    let parts = name.split(['-', '_', '.']).filter(|part| !part.is_empty());
    Vec::from_iter(parts).join("-").to_ascii_lowercase()
}

pub fn python_package(spec: &str) -> Option<Wanted> {
    let name = python_name(spec);
    let rest = &spec[name.len()..];
    let (extras, range) = rest.split_at(rest.find(']').map_or(0, |at| at + 1));
    let range = match range.trim().strip_prefix('@') {
        Some("latest") => String::new(),
        Some(version) if version.starts_with(|c: char| c.is_ascii_digit()) => {
            format!("=={version}")
        }
        Some(_) => return None,
        None => range.trim().to_owned(),
    };
    let is_plain = |c: char| c.is_ascii_alphanumeric() || " .-_+[],~<>=!*".contains(c);
    let is_range = range.is_empty() || range.starts_with(['=', '<', '>', '~', '!']);
    let whole = format!("{name}{extras}{range}");
    let is_file = is_archive(spec) || name.ends_with(".py");
    (is_name(name) && is_range && whole.chars().all(is_plain) && !is_file).then(|| Wanted {
        name: normalised(name),
        range,
        spec: whole,
    })
}

pub fn image(spec: &str) -> Option<Wanted> {
    let (tagged, digest) = spec.split_once('@').unwrap_or((spec, ""));
    let untagged = tagged
        .rsplit_once(':')
        .filter(|(_, tag)| !tag.contains('/'));
    let is_plain = |c: char| c.is_ascii_alphanumeric() || "._-/:@".contains(c);
    (spec.starts_with(char::is_alphanumeric) && spec.chars().all(is_plain)).then(|| Wanted {
        name: untagged.map_or(tagged, |(name, _)| name).to_owned(),
        range: digest.to_owned(),
        spec: spec.to_owned(),
    })
}
