//! What is worth changing in a config although nothing is broken.

use super::opened::Opened;
use crate::client::Entry;
use crate::config::Syntax;
use crate::install::note::{Code, Note};
use crate::proxy_args::ProxyArgs;
use crate::runner::{Kind, Runner, program_name};
use crate::scan::Scanner;

/// Advice on a file that its client may refuse to read.
pub fn on_file(opened: &Opened) -> Option<Note> {
    let client = opened.config.client().filter(|client| client.plain_json)?;
    let is_odd = !opened.entries.is_empty()
        && opened.document.syntax() == Syntax::Json
        && !opened.document.is_plain_json();
    is_odd.then(|| {
        let message = format!(
            "{} may reject this file, which is not plain JSON; save it without a byte-order mark (BOM), comments, trailing commas or no-break spaces",
            client.name
        );
        Note::new(Code::NotPlainJson, message)
    })
}

/// Advice on one entry. `wrapper` has its arguments as they stand in the config.
pub fn on_entry(entry: &Entry, wrapper: &ProxyArgs, scanner: &Scanner) -> Vec<Note> {
    let words: Vec<String> = wrapper
        .command
        .iter()
        .map(|word| word.to_string_lossy().into_owned())
        .collect();
    let mut advice = Vec::from_iter(super::credentials::advice(entry, wrapper, scanner));
    let words: Vec<&str> = words.iter().map(String::as_str).collect();
    if let Some(package) = unpinned_package(&words) {
        let message = format!(
            "{} is unpinned and may change; pin a version",
            scanner.mask(package)
        );
        advice.push(Note::new(Code::UnpinnedPackage, message));
    }
    advice
}

/// The package that a runner such as `npx` fetches, if no exact version is given.
fn unpinned_package<'w>(words: &'w [&'w str]) -> Option<&'w str> {
    let (program, args) = words.split_first()?;
    let runner = match (program_name(program).as_str(), args) {
        ("cmd", ["/c" | "/C", rest @ ..]) => return unpinned_package(rest),
        (program, args) => Runner::of(program, args)?,
    };
    let (package, is_python) = (runner.package()?, runner.kind == Kind::Python);
    let version = package
        .get(1..)?
        .rsplit_once(['@', '=', '#'])
        .map_or("", |(_, version)| version);
    let is_exact = !package.contains(['<', '>', '~', '*'])
        && ((version.starts_with(|c: char| c.is_ascii_digit() || c == 'v')
            && version.matches('.').count() >= if is_python { 1 } else { 2 })
            || (version.len() >= 7 && version.chars().all(|c| c.is_ascii_hexdigit())));
    let is_local = package.starts_with(['.', '/', '$', '{']) || package.get(1..2) == Some(":");
    (!is_exact && !is_local).then_some(package)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_an_exact_version_pins_a_package() {
        for (line, unpinned) in [
            ("npx -y @scope/server", Some("@scope/server")),
            ("npx -y server@latest --port 1", Some("server@latest")),
            ("cmd /c npx.cmd server@1", Some("server@1")),
            (
                "uvx --python 3.12 --from git+https://h.example/r tool",
                Some("git+https://h.example/r"),
            ),
            ("pipx run tool>=1.2", Some("tool>=1.2")),
            ("npx --package=server run", Some("server")),
            ("uv tool run -p 3.12 --with extra==1.0 tool", Some("tool")),
            ("npx -p server@1.2.3 run", None),
            ("npx -y @scope/server@1.2.3", None),
            ("uvx tool==1.2", None),
            ("uvx --from git+https://h.example/r@0a1b2c3d tool", None),
            ("npx ./local", None),
            ("node server.js", None),
        ] {
            let words: Vec<&str> = line.split(' ').collect();
            assert_eq!(unpinned_package(&words), unpinned, "{line}");
        }
    }
}
