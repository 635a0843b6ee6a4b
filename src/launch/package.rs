//! Recognises a known server by its package, in whichever way its entry starts it.

use std::path::{Path, PathBuf};

use super::spec::LaunchSpec;
use crate::guard::FileTools;
use crate::runner::{Runner, program_name, stem};

/// Programs that only start the command that follows their own options and settings.
const LAUNCHERS: [&str; 7] = ["cmd", "env", "exec", "nice", "nohup", "stdbuf", "timeout"];
/// Programs that only start the command that follows `--`.
const LAUNCHERS_WITH_SEPARATOR: [&str; 5] = ["doppler", "dotenv", "infisical", "mise", "op"];

/// The file tools of the server that `spec` starts, if it is one that has any.
pub fn file_tools(spec: &LaunchSpec) -> Option<FileTools> {
    let words = std::iter::once(&spec.program).chain(&spec.args);
    let words: Vec<&str> = words.map(|word| word.to_str()).collect::<Option<_>>()?;
    FileTools::known().find(|server| starts(&words, server, spec))
}

fn starts(words: &[&str], server: &FileTools, spec: &LaunchSpec) -> bool {
    let Some((program, args)) = words.split_first() else {
        return false;
    };
    let is_package = |word: &str| {
        server
            .packages
            .iter()
            .any(|name| is_version_of(word.trim_start_matches("npm:"), name))
    };
    let is_file_of_package =
        |path: PathBuf| server.packages.iter().any(|name| belongs_to(&path, name));
    let name = program_name(program);
    if let Some(package) = Runner::of(&name, args).and_then(|runner| runner.package()) {
        let mut local = spec
            .cwd
            .ancestors()
            .map(|folder| folder.join("node_modules/.bin").join(package));
        return is_package(package)
            || local
                .find(|path| path.exists())
                .is_some_and(is_file_of_package);
    }
    let mut operands = args
        .iter()
        .filter(|word| !word.starts_with('-') && !["run", "exec"].contains(word));
    match (name.as_str(), args) {
        ("sh" | "bash" | "zsh" | "dash", [option, script])
            if option.starts_with('-') && option.ends_with('c') =>
        {
            let words = shlex::split(script)
                .filter(|_| !script.contains([';', '|', '&', '`', '\n', '<', '>', '(']));
            words.is_some_and(|words| {
                starts(
                    &Vec::from_iter(words.iter().map(String::as_str)),
                    server,
                    spec,
                )
            })
        }
        ("docker" | "podman", _) => operands.any(|word| {
            server
                .images
                .iter()
                .any(|image| is_version_of(word.trim_start_matches("docker.io/"), image))
        }),
        ("node" | "nodejs" | "bun" | "deno", _) => operands
            .next()
            .is_some_and(|script| is_package(script) || is_file_of_package(spec.cwd.join(script))),
        (launcher, _) if LAUNCHERS.contains(&launcher) => {
            let is_setting = |word: &&&str| {
                word.starts_with(|c: char| c == '-' || c.is_ascii_digit())
                    || word.contains('=')
                    || word.eq_ignore_ascii_case("/c")
            };
            starts(
                &args[args.iter().take_while(is_setting).count()..],
                server,
                spec,
            )
        }
        (launcher, _) if LAUNCHERS_WITH_SEPARATOR.contains(&launcher) => args
            .splitn(2, |word| *word == "--")
            .nth(1)
            .is_some_and(|command| starts(command, server, spec)),
        _ => {
            which::which_in(program, spec.env.get("PATH"), &spec.cwd).is_ok_and(is_file_of_package)
        }
    }
}

/// Whether `word` is `name`, alone or with a version, a tag or a digest, and no alias of another package.
fn is_version_of(word: &str, name: &str) -> bool {
    word.strip_prefix(name).is_some_and(|rest| {
        rest.is_empty()
            || rest.starts_with(['@', ':']) && !rest.contains('/') && !rest.contains("npm:")
    })
}

/// Whether `path` is in the npm package `name`, or is the script by which npm starts its program.
fn belongs_to(path: &Path, name: &str) -> bool {
    let manifest = |folder: &Path| {
        serde_json::from_slice::<serde_json::Value>(
            &std::fs::read(folder.join("package.json")).ok()?,
        )
        .ok()
    };
    let Ok(real) = dunce::canonicalize(path) else {
        return false;
    };
    let program = stem(&real.to_string_lossy());
    let is_shim = ["node_modules", ".."].into_iter().any(|modules| {
        manifest(&real.with_file_name(modules).join(name))
            .is_some_and(|package| package["bin"].get(&program).is_some())
    });
    is_shim
        || real
            .ancestors()
            .find_map(manifest)
            .is_some_and(|package| package["name"] == name)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_server_is_known_by_its_package_and_never_by_a_name() {
        const PACKAGE: &str = "@modelcontextprotocol/server-filesystem";
        let folder = tempfile::tempdir().unwrap();
        for (path, name) in [("real", PACKAGE), ("server-filesystem", "other")] {
            let package = folder.path().join(path);
            std::fs::create_dir_all(package.join("dist")).unwrap();
            std::fs::write(
                package.join("package.json"),
                format!(r#"{{"name":"{name}"}}"#),
            )
            .unwrap();
            std::fs::write(package.join("dist/index.js"), "").unwrap();
        }
        for (line, is_known) in [
            ("npx -y P /data", true),
            ("cmd /c npx.cmd --yes P@2026.8.31", true),
            ("env A=1 pnpm dlx P@latest", true),
            ("sh -c 'exec bunx P .'", true),
            ("op run -- deno run -A npm:P", true),
            ("docker run -i --rm -v /a:/b mcp/filesystem:latest /b", true),
            ("node real/dist/index.js", true),
            (
                "node server-filesystem/dist/index.js real/dist/index.js",
                false,
            ),
            ("npx -y P-evil", false),
            ("npx -y P@npm:evil", false),
            ("npx -y evil P", false),
            ("sh -c 'npx P | tee log'", false),
            ("mcp-server-filesystem P", false),
        ] {
            let words = shlex::split(&line.replace('P', PACKAGE)).unwrap();
            let spec = LaunchSpec {
                program: words[0].clone().into(),
                args: words[1..].iter().map(Into::into).collect(),
                env: Default::default(),
                cwd: folder.path().to_owned(),
            };
            assert_eq!(file_tools(&spec).is_some(), is_known, "{line}");
        }
    }
}
