//! A server's process as a value: what to run, where, and with which variables.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use crate::host::{Host, Os};

#[derive(Clone, Debug)]
pub struct LaunchSpec {
    pub program: OsString,
    pub args: Vec<OsString>,
    /// The whole environment.
    pub env: BTreeMap<String, String>,
    pub cwd: PathBuf,
}

impl LaunchSpec {
    /// `words` as a process with the directory and the variables of `host` would start them.
    pub fn new(words: &[OsString], host: &Host) -> LaunchSpec {
        let program = words.first().cloned().unwrap_or_default();
        let found = (host.os == Os::Windows).then(|| find_on_windows(program.as_ref(), host));
        LaunchSpec {
            program: found.flatten().map_or(program, Into::into),
            args: words.iter().skip(1).cloned().collect(),
            env: host.env.clone(),
            cwd: host.cwd.clone(),
        }
    }

    /// The command, with its standard streams piped. Whatever equals this process's own is left to
    /// be inherited, so that a variable that is not UTF-8 keeps its bytes.
    pub fn command(&self) -> Command {
        let mut command = Command::new(&self.program);
        command
            .args(&self.args)
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped());
        let mut to_set = self.env.clone();
        for (name, value) in std::env::vars_os() {
            let text = name.to_string_lossy();
            match to_set.get(&*text) {
                Some(wanted) if *wanted == value.to_string_lossy() => _ = to_set.remove(&*text),
                _ => _ = command.env_remove(&name),
            }
        }
        command.envs(to_set);
        if std::env::current_dir().ok().as_ref() != Some(&self.cwd) {
            command.current_dir(&self.cwd);
        }
        command
    }
}

/// Windows itself finds only `.exe` files, and `npx` is `npx.cmd`. Given that full name, the standard
/// library quotes the arguments for cmd.exe. `PATHEXT` plays no part: some clients do not pass it
/// on, and only these four kinds of file can be started without a shell.
fn find_on_windows(program: &Path, host: &Host) -> Option<PathBuf> {
    const EXTENSIONS: [&str; 4] = ["com", "exe", "bat", "cmd"];
    let is_whole = (program.extension()).is_some_and(|own| {
        EXTENSIONS
            .iter()
            .any(|known| own.eq_ignore_ascii_case(known))
    });
    let names = match is_whole {
        true => vec![program.to_owned()],
        false => EXTENSIONS
            .map(|extension| program.with_added_extension(extension))
            .to_vec(),
    };
    let folders: Vec<PathBuf> = match program.components().count() {
        1 => std::env::split_paths(host.var("PATH")?).collect(),
        _ => vec![PathBuf::new()],
    };
    let mut paths = folders
        .iter()
        .flat_map(|folder| names.iter().map(|name| host.cwd.join(&*folder).join(name)));
    paths.find(|path| path.is_file())
}
