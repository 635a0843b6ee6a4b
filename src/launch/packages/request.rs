//! Reads what a command asks its runner to fetch and run. An option that is not listed here could
//! change that, so a command that has one is not pinned.

use std::ffi::OsStr;

use super::error::{PinError, unsupported};
use super::wanted::{
    Wanted, image, is_name, npm_package, python_name, python_package, requirements,
};
use crate::runner::program_name;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Runner {
    Npx,
    Bunx,
    Pnpm,
    Uvx,
    Pipx,
    Docker,
}

#[derive(Clone, Debug)]
pub struct Request {
    pub runner: Runner,
    /// The runner's program, as the command names it.
    pub(super) program: String,
    /// There is at least one, and the first holds the server.
    pub(super) packages: Vec<Wanted>,
    /// The program to start, unless that is for the package to say.
    pub(super) command: Option<String>,
    /// Options for the installer, each as one word.
    pub(super) options: Vec<String>,
    /// Options that count only while versions are chosen.
    pub(super) resolver_options: Vec<String>,
    pub(super) python: Option<String>,
    /// Whether the command tells uvx to pass over a copy that is installed as a tool.
    pub(super) is_fresh: bool,
    /// The place in the command of the word after which the server's own arguments start.
    pub(super) operand_at: usize,
}

#[derive(Clone, Copy, PartialEq)]
enum Role {
    Ignored,
    Installer,
    Resolver,
    Package,
    ExtraPackage,
    Python,
}

/// What to do with options, and their names. A name that ends in `=` takes a value.
type Options = &'static [(Role, &'static str)];

const NODE_OPTIONS: Options = &[
    (Role::Package, "-p= --package="),
    (
        Role::Installer,
        "--registry= --userconfig= --cache= --ignore-scripts --legacy-peer-deps",
    ),
    (Role::Resolver, "--before="),
    (
        Role::Ignored,
        "-y --yes -q --quiet -s --silent --loglevel= --prefer-online --prefer-offline --no-audit \
         --no-fund --no-update-notifier",
    ),
];
const PYTHON_OPTIONS: Options = &[
    (Role::Package, "--from= --spec="),
    (Role::ExtraPackage, "-w= --with="),
    (Role::Python, "-p= --python="),
    (
        Role::Installer,
        "--index= --default-index= -i= --index-url= --extra-index-url= -f= --find-links= --no-index \
         --index-strategy= --keyring-provider= --allow-insecure-host= --native-tls --system-certs",
    ),
    (
        Role::Resolver,
        "--prerelease= --resolution= --exclude-newer=",
    ),
    (
        Role::Ignored,
        "-q --quiet -n --no-cache --no-progress --isolated --refresh --refresh-package= -U --upgrade",
    ),
];
const DOCKER_OPTIONS: Options = &[
    (Role::Installer, "--platform="),
    (
        Role::Ignored,
        "-i -t -it -ti -q -P --interactive --tty --quiet --rm --init --privileged --read-only \
         --no-healthcheck -a= -e= -h= -l= -m= -p= -u= -v= -w= --add-host= --attach= --cap-add= --cap-drop= \
         --cpus= --device= --dns= --entrypoint= --env= --env-file= --gpus= --group-add= --hostname= --ipc= \
         --label= --log-driver= --log-opt= --memory= --mount= --name= --net= --network= --pid= --pids-limit= \
         --publish= --pull= --restart= --runtime= --security-opt= --shm-size= --stop-timeout= --tmpfs= \
         --ulimit= --user= --userns= --volume= --volumes-from= --workdir=",
    ),
];

impl Runner {
    pub fn is_node(self) -> bool {
        matches!(self, Runner::Npx | Runner::Bunx | Runner::Pnpm)
    }

    pub fn is_python(self) -> bool {
        matches!(self, Runner::Uvx | Runner::Pipx)
    }

    /// The role of the option `name`, and whether it takes a value.
    fn option(self, name: &str) -> Option<(Role, bool)> {
        let options = match self {
            Runner::Docker => DOCKER_OPTIONS,
            Runner::Uvx | Runner::Pipx => PYTHON_OPTIONS,
            _ if name.starts_with("--@") && name.ends_with(":registry") => {
                return Some((Role::Installer, true));
            }
            _ => NODE_OPTIONS,
        };
        options.iter().find_map(|(role, names)| {
            let known = (names.split(' ')).find(|known| known.trim_end_matches('=') == name)?;
            Some((*role, known.ends_with('=')))
        })
    }
}

impl Request {
    pub fn parse(command: &[impl AsRef<OsStr>]) -> Result<Request, PinError> {
        let words = Vec::from_iter(command.iter().map(|word| word.as_ref().to_string_lossy()));
        let words = Vec::from_iter(words.iter().map(|word| &**word));
        let (runner, program, mut rest) = split_runner(&words)?;
        let (mut named, mut extras) = (Vec::new(), Vec::new());
        let (mut options, mut resolver_options, mut python) = (Vec::new(), Vec::new(), None);
        while let [word, after @ ..] = rest
            && word.starts_with('-')
        {
            rest = after;
            if *word == "--" {
                break;
            }
            let (name, mut value) =
                (word.split_once('=')).map_or((*word, None), |(name, value)| (name, Some(value)));
            let Some((role, takes_value)) = runner.option(name) else {
                return unsupported(format!("the effect of its option {name} is not known"));
            };
            if takes_value && value.is_none() {
                (value, rest) = (rest.first().copied(), rest.get(1..).unwrap_or_default());
            }
            let whole = value.map_or(name.to_owned(), |value| format!("{name}={value}"));
            match role {
                Role::Ignored => {}
                Role::Installer => options.push(whole),
                Role::Resolver => resolver_options.push(whole),
                Role::Package => named.extend(value),
                Role::ExtraPackage => extras.extend(value.into_iter().flat_map(requirements)),
                Role::Python => python = value.map(str::to_owned),
            }
        }
        let Some(&operand) = rest.first() else {
            return unsupported("its command names no package");
        };
        let is_command = !named.is_empty();
        named.extend((!is_command).then_some(operand));
        let packages = named.into_iter().chain(extras).map(|spec| {
            let wanted = match runner {
                Runner::Docker => image(spec),
                Runner::Uvx | Runner::Pipx => python_package(spec),
                _ => npm_package(spec),
            };
            wanted.map_or_else(
                || unsupported(format!("{spec} is not a name in a registry")),
                Ok,
            )
        });
        let packages: Vec<Wanted> = packages.collect::<Result<_, _>>()?;
        let command = match is_command {
            true => Some(operand),
            false => Some(python_name(operand)).filter(|_| runner.is_python()),
        };
        if command.is_some_and(|command| !is_name(command) || program_name(command) == "python") {
            return unsupported("it starts a program that is not in its package");
        }
        let operand_at = words.len() - rest.len();
        Ok(Request {
            runner,
            program: program.to_owned(),
            packages,
            command: command.map(str::to_owned),
            options,
            resolver_options,
            python,
            is_fresh: (words[..=operand_at].iter())
                .any(|word| *word == "--isolated" || word.ends_with("@latest")),
            operand_at,
        })
    }

    /// The package or image that holds the server.
    pub fn main(&self) -> &Wanted {
        &self.packages[0]
    }

    /// Whether the variable `name` is a setting of the runner or of the installer.
    pub fn is_setting(&self, name: &str) -> bool {
        let prefixes: &[&str] = match self.runner {
            Runner::Docker => &["DOCKER_", "CONTAINER"],
            Runner::Uvx | Runner::Pipx => &["UV_", "PIP_", "PIPX_"],
            _ => &["NPM_CONFIG_", "PNPM_CONFIG_", "BUN_CONFIG_"],
        };
        let name = name.to_ascii_uppercase();
        prefixes.iter().any(|prefix| name.starts_with(prefix))
    }
}

/// The runner, its program, and the words that follow.
fn split_runner<'a>(words: &'a [&'a str]) -> Result<(Runner, &'a str, &'a [&'a str]), PinError> {
    let (program, args) = words.split_first().unwrap_or((&"", &[]));
    let (runner, rest) = match (program_name(program).as_str(), args) {
        // The shell would give these characters a meaning, and it does not start a pinned server.
        ("cmd", ["/c" | "/C", rest @ ..]) if !rest.concat().contains(['&', '|', '%', '<', '>']) => {
            return split_runner(rest);
        }
        ("npx", rest) => (Runner::Npx, rest),
        ("bunx", rest) | ("bun", ["x", rest @ ..]) => (Runner::Bunx, rest),
        ("pnpx", rest) | ("pnpm", ["dlx", rest @ ..]) => (Runner::Pnpm, rest),
        ("uvx", rest) | ("uv", ["tool", "run", rest @ ..]) => (Runner::Uvx, rest),
        ("pipx", ["run", rest @ ..]) => (Runner::Pipx, rest),
        ("docker" | "podman", ["run", rest @ ..] | ["container", "run", rest @ ..]) => {
            (Runner::Docker, rest)
        }
        _ => return unsupported("its command is not npx, uvx, docker run or the like"),
    };
    Ok((runner, program, rest))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(line: &str) -> Result<Request, PinError> {
        Request::parse(&shlex::split(line).unwrap())
    }

    #[test]
    fn a_command_gives_its_packages_its_program_and_the_start_of_its_arguments() {
        for (line, specs, command) in [
            ("npx -y @a/b@latest ARG -p x", "@a/b@latest", None),
            ("cmd /c npx.cmd --yes -- b ARG", "b", None),
            (
                "npx --registry http://h -p a@^1 -p=b run ARG",
                "a@^1 b",
                Some("run"),
            ),
            ("bun x b ARG", "b", None),
            ("pnpm dlx --silent b@1.2.3 ARG", "b@1.2.3", None),
            ("uvx My_Tool@1.2 ARG", "My_Tool==1.2", Some("My_Tool")),
            ("uvx -p 3.12 t[a,b]@latest ARG", "t[a,b]", Some("t")),
            (
                "uv tool run --with x[a,b],y>1,<3 --from t>=1 run ARG",
                "t>=1 x[a,b] y>1,<3",
                Some("run"),
            ),
            ("pipx run --spec t==1 run ARG", "t==1", Some("run")),
            (
                "docker run -i --rm -e A --env=B=1 h:5000/i:v1 ARG",
                "h:5000/i:v1",
                None,
            ),
        ] {
            let request = parse(line).unwrap();
            let found = Vec::from_iter(request.packages.iter().map(|it| it.spec.as_str()));
            assert_eq!(found.join(" "), specs, "{line}");
            assert_eq!(request.command.as_deref(), command, "{line}");
            assert_eq!(shlex::split(line).unwrap()[request.operand_at + 1], "ARG");
        }
        assert_eq!(parse("uvx My_Tool").unwrap().main().name, "my-tool");
        assert_eq!(parse("podman run h:1/i:2").unwrap().main().name, "h:1/i");
    }

    #[test]
    fn what_is_not_plainly_in_a_registry_is_not_pinned() {
        for line in [
            "",
            "node server.js",
            "npx",
            "npx -p",
            "npx -c x",
            "npx --no-install b",
            "npx ./b",
            "npx b.tgz",
            "npx user/repository",
            "npx b@npm:other",
            "npx b@..",
            "npx ${PACKAGE}",
            "npx -p b ../../bin/sh",
            "cmd /c npx b && more",
            "uvx --from git+https://h/r tool",
            "uvx 't @ https://h/t'",
            "uvx --with t python -m t",
            "uvx --with-requirements r.txt t",
            "uvx --from 't\n-i x' t",
            "pipx run script.py",
            "docker run --unheard-of x image",
            "docker compose run x",
        ] {
            assert!(
                matches!(parse(line), Err(PinError::Unsupported(_))),
                "{line}"
            );
        }
    }
}
