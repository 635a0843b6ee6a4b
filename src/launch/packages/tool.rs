//! Runs the user's own npm, uv or container engine.

use std::ffi::OsString;
use std::io;
use std::path::{Path, PathBuf};
use std::process::{Output, Stdio};

use super::error::PinError;
use super::pin::is_credential_name;
use super::request::{Request, Runner};
use crate::host::Host;
use crate::launch::confine::{Confinement, run_build};
use crate::launch::spec::LaunchSpec;
use crate::state::StateRoot;
use crate::text::shortened;

/// Takes a line of progress, such as "installing notes 1.2.3".
pub type Report<'a> = &'a (dyn Fn(&str) + Sync);

pub struct Tool<'a> {
    pub request: Request,
    pub program: PathBuf,
    /// The variables that the tool gets, and a folder of ours, where no project's settings apply.
    pub host: Host,
    pub report: Report<'a>,
    pub state: &'a StateRoot,
    pub server_id: &'a str,
}

impl<'a> Tool<'a> {
    /// Finds the installer beside the entry's runner, or else on the `PATH`.
    pub fn find(
        request: Request,
        mut host: Host,
        (state, server_id): (&'a StateRoot, &'a str),
        report: Report<'a>,
    ) -> Result<Tool<'a>, PinError> {
        let name = match request.runner {
            Runner::Docker => &request.program,
            Runner::Uvx | Runner::Pipx => "uv",
            _ => "npm",
        };
        let search = |name: &Path| which::which_in(name, host.var("PATH"), &host.cwd).ok();
        let program = search(request.program.as_ref())
            .and_then(|runner| search(&runner.with_file_name(name)))
            .or_else(|| search(name.as_ref()))
            .ok_or_else(|| PinError::NoInstaller(name.to_owned()))?;
        extend_path(&mut host.env, &[], program.parent());
        Ok(Tool {
            request,
            program,
            host,
            report,
            state,
            server_id,
        })
    }

    fn spec(&self, folder: &Path, args: &[&[&str]]) -> LaunchSpec {
        let args = args.iter().copied().flatten().map(OsString::from);
        let words = Vec::from_iter([self.program.clone().into()].into_iter().chain(args));
        let mut spec = LaunchSpec::new(&words, &self.host);
        spec.cwd = folder.to_owned();
        spec
    }

    /// Runs the tool in `folder`, with the groups of `args` in a row, and returns what it printed.
    pub fn run(&self, folder: &Path, args: &[&[&str]]) -> Result<String, PinError> {
        self.printed(
            self.spec(folder, args)
                .command()
                .stdin(Stdio::null())
                .output(),
        )
    }

    /// Runs the tool so that it runs the code of the packages in `tree`. That gets no variable with
    /// a credential, and is confined if the server is.
    pub fn run_scripts(&self, tree: &Path, args: &[&[&str]]) -> Result<String, PinError> {
        let mut spec = self.spec(tree, args);
        spec.env.retain(|name, _| !is_credential_name(name));
        let output = run_build(spec, tree, self.server_id, &self.host, self.state);
        self.printed(output.unwrap_or_else(|error| Err(io::Error::other(error.to_string()))))
    }

    pub fn is_confined(&self) -> Result<bool, PinError> {
        Ok(Confinement::in_force(self.server_id, self.state)?.is_some())
    }

    fn printed(&self, output: io::Result<Output>) -> Result<String, PinError> {
        let failed = |said: String| PinError::Installer {
            program: crate::runner::stem(&self.program.to_string_lossy()),
            said,
        };
        let output = output.map_err(|error| failed(crate::text::cause(&error)))?;
        match output.status.success() {
            true => Ok(String::from_utf8_lossy(&output.stdout).into_owned()),
            false => Err(failed(complaint(&String::from_utf8_lossy(&output.stderr)))),
        }
    }
}

pub fn words(texts: &[String]) -> Vec<&str> {
    texts.iter().map(String::as_str).collect()
}

/// What a tool said from its first error on, as one line. Whole words are kept, so that a
/// credential among them can still be recognised and masked.
fn complaint(stderr: &str) -> String {
    let lines = Vec::from_iter(stderr.lines().filter(|line| !line.contains("complete log")));
    let first = (lines.iter()).position(|line| line.to_lowercase().contains("error"));
    let words = lines[first.unwrap_or(0)..].iter().flat_map(|line| {
        let line = line.strip_prefix("npm error").unwrap_or(line);
        line.split_whitespace()
    });
    match Vec::from_iter(words.take(120)).join(" ") {
        said if said.is_empty() => "it gave no reason".to_owned(),
        said => shortened(&said, 16 << 10).into_owned(),
    }
}

/// Puts folders before and after those in `PATH`, whose name Windows spells in any letter case.
pub fn extend_path(
    env: &mut std::collections::BTreeMap<String, String>,
    first: &[&Path],
    last: Option<&Path>,
) {
    let is_path = |name: &&String| cfg!(windows) && name.eq_ignore_ascii_case("PATH");
    let name = env
        .keys()
        .find(is_path)
        .map_or("PATH", |name| name)
        .to_owned();
    let present = Vec::from_iter(env.get(&name).into_iter().flat_map(std::env::split_paths));
    let last = last.filter(|last| present.iter().all(|folder| folder != last));
    let folders = (first.iter().copied())
        .chain(present.iter().map(PathBuf::as_path))
        .chain(last);
    // A folder whose name holds the separator cannot be listed. Programs are started by their path.
    if let Ok(path) = std::env::join_paths(folders) {
        env.insert(name, path.to_string_lossy().into_owned());
    }
}
