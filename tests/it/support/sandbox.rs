//! A scratch home and project, and commands that can reach nothing else.

use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Output, Stdio};

use serde_json::Value;

pub struct Sandbox {
    pub home: PathBuf,
    /// The working directory of every command.
    pub project: PathBuf,
    _dir: tempfile::TempDir,
}

/// A command that has ended.
#[derive(Debug)]
pub struct Run {
    pub code: i32,
    pub stdout: String,
    pub stderr: String,
}

impl Sandbox {
    pub fn new() -> Sandbox {
        let dir = tempfile::tempdir().unwrap();
        let root = dunce::canonicalize(dir.path()).unwrap();
        let (home, project) = (root.join("home"), root.join("project"));
        std::fs::create_dir(&home).unwrap();
        std::fs::create_dir(&project).unwrap();
        Sandbox {
            home,
            project,
            _dir: dir,
        }
    }

    /// `~/x` is in the home, and any other relative path in the project.
    pub fn path(&self, path: &str) -> PathBuf {
        let (base, rest) = path
            .strip_prefix("~/")
            .map_or((&self.project, path), |rest| (&self.home, rest));
        rest.split('/')
            .fold(base.clone(), |path, part| path.join(part))
    }

    pub fn state(&self) -> PathBuf {
        self.path("~/.sunglasses/proxy")
    }

    pub fn write(&self, path: &str, bytes: impl AsRef<[u8]>) -> PathBuf {
        let path = self.path(path);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(&path, bytes).unwrap();
        path
    }

    pub fn read(&self, path: &str) -> String {
        std::fs::read_to_string(self.path(path)).unwrap()
    }

    /// All that is in the state root, but for the runtime and the exact copies of configs.
    pub fn stored_text(&self) -> String {
        let files = walkdir::WalkDir::new(self.state()).into_iter();
        let files = files.filter_entry(|entry| {
            !["bin", "backups"]
                .iter()
                .any(|name| entry.file_name() == *name)
        });
        let texts = files.filter_map(|entry| {
            let path = entry.ok()?.into_path();
            Some(format!(
                "{}\n{}\n",
                path.display(),
                String::from_utf8_lossy(&std::fs::read(&path).ok()?)
            ))
        });
        texts.collect()
    }

    /// Any program, with a cleared environment that points into the sandbox.
    pub fn program(&self, program: impl AsRef<Path>) -> Command {
        let mut command = Command::new(program.as_ref());
        command
            .env_clear()
            .current_dir(&self.project)
            .env("HOME", &self.home)
            // Without an address, the keychain would be looked for on the real user's bus.
            .env("DBUS_SESSION_BUS_ADDRESS", "unix:path=/nonexistent");
        command.envs(
            ["PATH", "PATHEXT", "SYSTEMROOT", "TEMP", "USERNAME"]
                .iter()
                .filter_map(|name| Some((name, std::env::var_os(name)?))),
        );
        if cfg!(windows) {
            command.env("USERPROFILE", &self.home);
            command.env("APPDATA", self.path("~/AppData/Roaming"));
            command.env("LOCALAPPDATA", self.path("~/AppData/Local"));
        }
        command
    }

    /// `sunglasses ARGS`, ready to start.
    pub fn command(&self, args: &[&str]) -> Command {
        let mut command = self.program(env!("CARGO_BIN_EXE_sunglasses"));
        command.args(args);
        command
    }

    /// What the entry `name` of a JSON config launches. A client would turn `variable` into `value`.
    #[cfg(unix)]
    pub fn entry(&self, config: &str, name: &str, [variable, value]: [&str; 2]) -> Command {
        let entry =
            json5::from_str::<Value>(&self.read(config)).unwrap()["mcpServers"][name].take();
        let mut command = self.program(entry["command"].as_str().unwrap());
        let args = entry["args"].as_array().unwrap().iter();
        command.args(args.map(|word| word.as_str().unwrap().replace(variable, value)));
        command
    }

    pub fn run(&self, args: &[&str]) -> Run {
        self.command(args).output().unwrap().into()
    }

    pub fn run_with_input(&self, args: &[&str], input: impl AsRef<[u8]>) -> Run {
        let mut command = self.command(args);
        let mut child = spawn_piped(&mut command);
        let (mut stdin, input) = (child.stdin.take().unwrap(), input.as_ref().to_vec());
        std::thread::spawn(move || stdin.write_all(&input));
        child.wait_with_output().unwrap().into()
    }
}

/// Starts `command` with stdin, stdout and stderr piped.
pub fn spawn_piped(command: &mut Command) -> Child {
    command
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()
        .unwrap()
}

impl Run {
    #[track_caller]
    pub fn exits(self, code: i32) -> Run {
        assert_eq!(
            self.code, code,
            "stdout:\n{}\nstderr:\n{}",
            self.stdout, self.stderr
        );
        self
    }

    #[track_caller]
    pub fn prints(self, text: &str) -> Run {
        assert!(
            self.stdout.contains(text),
            "no {text:?} in stdout:\n{}",
            self.stdout
        );
        self
    }

    #[track_caller]
    pub fn complains(self, text: &str) -> Run {
        assert!(
            self.stderr.contains(text),
            "no {text:?} in stderr:\n{}",
            self.stderr
        );
        self
    }

    #[track_caller]
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.stdout).unwrap_or_else(|error| panic!("{error}: {self:?}"))
    }
}

impl From<Output> for Run {
    fn from(output: Output) -> Run {
        Run {
            code: output.status.code().unwrap_or(-1),
            stdout: String::from_utf8(output.stdout).unwrap(),
            stderr: String::from_utf8(output.stderr).unwrap(),
        }
    }
}
