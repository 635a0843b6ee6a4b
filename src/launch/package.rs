//! Recognises a known server by its package, in whichever way its entry starts it.

use std::io::Read;
use std::path::{Path, PathBuf};

use super::known::KnownServer;
use super::spec::LaunchSpec;
use crate::guard::FileTools;
use crate::runner::{Kind, Runner, option_values, program_name, stem};

/// Programs that only start the command that follows their own options and settings.
const LAUNCHERS: [&str; 7] = ["cmd", "env", "exec", "nice", "nohup", "stdbuf", "timeout"];
/// Programs that only start the command that follows `--`.
pub const LAUNCHERS_WITH_SEPARATOR: [&str; 5] = ["doppler", "dotenv", "infisical", "mise", "op"];

/// The file tools of the server that `spec` starts, if it is one that has any.
pub fn file_tools(spec: &LaunchSpec) -> Option<FileTools> {
    known_server(spec)?.file_tools.clone()
}

/// The command of `spec`, then the command that it starts if it is only a launcher, and so on.
/// None of them is empty.
pub fn commands(spec: &LaunchSpec) -> Vec<Vec<String>> {
    let words = std::iter::once(&spec.program).chain(&spec.args);
    let words = words.map(|word| word.to_string_lossy().into_owned());
    std::iter::successors(Some(words.collect()), |words: &Vec<_>| launched(words)).collect()
}

fn launched(words: &[String]) -> Option<Vec<String>> {
    let (program, args) = words.split_first()?;
    let inner = match (program_name(program).as_str(), args) {
        ("sh" | "bash" | "zsh" | "dash", [option, script])
            if option.starts_with('-') && option.ends_with('c') =>
        {
            shlex::split(script)
                .filter(|_| !script.contains([';', '|', '&', '`', '\n', '<', '>', '(']))?
        }
        (launcher, _) if LAUNCHERS.contains(&launcher) => {
            let is_setting = |word: &&String| {
                word.starts_with(|c: char| c == '-' || c.is_ascii_digit())
                    || word.contains('=')
                    || word.eq_ignore_ascii_case("/c")
            };
            args.iter().skip_while(is_setting).cloned().collect()
        }
        (launcher, _) if LAUNCHERS_WITH_SEPARATOR.contains(&launcher) => {
            args.splitn(2, |word| word == "--").nth(1)?.to_vec()
        }
        _ => return None,
    };
    (!inner.is_empty()).then_some(inner)
}

/// The file of `servers/` that describes what `spec` starts.
pub fn known_server(spec: &LaunchSpec) -> Option<&'static KnownServer> {
    let words = commands(spec).pop()?;
    let words = Vec::from_iter(words.iter().map(String::as_str));
    let (program, args) = words.split_first()?;
    let name = program_name(program);
    if let Some(runner) = Runner::of(&name, args) {
        let package = runner.package()?;
        let mut local =
            (spec.cwd.ancestors()).map(|folder| folder.join("node_modules/.bin").join(package));
        return match runner.kind {
            Kind::Python => of_python_package(package),
            _ => of_npm_package(package).or_else(|| of_file(&local.find(|path| path.exists())?)),
        };
    }
    let mut operands =
        (args.iter()).filter(|word| !word.starts_with('-') && !["run", "exec"].contains(word));
    match name.as_str() {
        "docker" | "podman" => operands.find_map(|word| {
            let word = word.trim_start_matches("docker.io/");
            find(|server| server.images.iter().any(|it| is_version_of(word, it)))
        }),
        "node" | "nodejs" | "bun" | "deno" => {
            let script = operands.next()?;
            of_npm_package(script).or_else(|| of_file(&spec.cwd.join(script)))
        }
        "python" => {
            let module = option_values(args, &["-m"]).next()?;
            of_python_package(operands.next().filter(|first| **first == module)?)
        }
        _ => of_file(&find_program(program, spec)?),
    }
}

/// The file that a command's first word stands for.
pub fn find_program(program: &str, spec: &LaunchSpec) -> Option<PathBuf> {
    which::which_in(program, spec.env.get("PATH"), &spec.cwd).ok()
}

/// The start of a file as text, which is enough to tell what kind of script it is.
pub fn head(path: &Path) -> String {
    let mut bytes = Vec::new();
    if path.is_file() {
        _ = std::fs::File::open(path).and_then(|file| file.take(1024).read_to_end(&mut bytes));
    }
    String::from_utf8_lossy(&bytes).into_owned()
}

fn find(is_it: impl Fn(&KnownServer) -> bool) -> Option<&'static KnownServer> {
    KnownServer::all().iter().find(|server| is_it(server))
}

fn of_npm_package(word: &str) -> Option<&'static KnownServer> {
    let word = word.trim_start_matches("npm:");
    find(|server| server.packages.iter().any(|it| is_version_of(word, it)))
}

/// `word` is a module, or a requirement that names no address.
fn of_python_package(word: &str) -> Option<&'static KnownServer> {
    let name = word
        .split(['@', '=', '<', '>', '~', '!', '[', ' '])
        .next()?;
    let name = name.to_ascii_lowercase().replace('_', "-");
    find(|server| !word.contains('/') && server.python_packages.contains(&name))
}

/// Whether `word` is `name`, alone or with a version, a tag or a digest, and no alias of another package.
fn is_version_of(word: &str, name: &str) -> bool {
    word.strip_prefix(name).is_some_and(|rest| {
        rest.is_empty()
            || rest.starts_with(['@', ':']) && !rest.contains('/') && !rest.contains("npm:")
    })
}

/// The server whose package holds `path`, or which npm or pip starts through the script at `path`.
fn of_file(path: &Path) -> Option<&'static KnownServer> {
    let manifest = |folder: &Path| {
        let bytes = std::fs::read(folder.join("package.json")).ok()?;
        serde_json::from_slice::<serde_json::Value>(&bytes).ok()
    };
    let real = dunce::canonicalize(path).ok()?;
    let owner = real.ancestors().find_map(manifest).unwrap_or_default();
    let program = stem(&real.to_string_lossy());
    let is_shim_of = |name: &String| {
        ["node_modules", ".."].into_iter().any(|modules| {
            manifest(&real.with_file_name(modules).join(name))
                .is_some_and(|package| package["bin"].get(&program).is_some())
        })
    };
    let python_script = || {
        let text = head(&real);
        let module = text.lines().find_map(|line| line.strip_prefix("from "))?;
        of_python_package(module.split([' ', '.']).next()?)
    };
    find(|server| server.packages.iter().any(|name| owner["name"] == *name))
        .or_else(python_script)
        .or_else(|| find(|server| server.packages.iter().any(is_shim_of)))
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

    #[test]
    fn a_python_package_is_not_the_npm_package_of_the_same_name() {
        for (line, is_known) in [
            ("uvx mcp-server-time==2026.10.19", true),
            ("uvx --from 'MCP_Server_Time[extra]>=1' anything", true),
            ("python3 -u -m mcp_server_time", true),
            ("uvx mcp-server-time-evil", false),
            ("uvx --from 'mcp-server-time@git+https://h/evil' x", false),
            ("npx mcp-server-time", false),
            ("uvx tavily-mcp", false),
        ] {
            let words = shlex::split(line).unwrap();
            let spec = LaunchSpec {
                program: words[0].clone().into(),
                args: words[1..].iter().map(Into::into).collect(),
                env: Default::default(),
                cwd: "/".into(),
            };
            assert_eq!(known_server(&spec).is_some(), is_known, "{line}");
        }
    }
}
