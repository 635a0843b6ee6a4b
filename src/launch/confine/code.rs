//! Finds the files that make up a server's program: its package, its interpreter and their libraries.

use std::path::{Path, PathBuf};

use super::paths::{PATHS, children, follow, holds_home};
use super::rules::{Access, Grant, Origin};
use crate::host::Host;
use crate::launch::package::{commands, find_program, head};
use crate::launch::spec::LaunchSpec;
use crate::runner::program_name;

const INTERPRETERS: &str =
    "bash bun dash deno java node nodejs perl php pypy python ruby sh ts-node tsx uv zsh dotnet";
const SCRIPT_EXTENSIONS: &str = "cjs cts dll jar js mjs mts php pl py rb sh ts";
/// Files that mark the top folder of a package.
const MANIFESTS: &str = "package.json pyproject.toml setup.py deno.json Gemfile";
/// What an installation has beside its `bin` folder.
const BESIDE_BIN: &str = "bin lib lib64 libexec share conf etc ssl pyvenv.cfg";

/// Collects what must be readable.
pub struct Code<'a> {
    spec: &'a LaunchSpec,
    host: &'a Host,
    seen: Vec<PathBuf>,
    pub grants: Vec<Grant>,
}

/// The argument that is the script of an interpreter's command.
pub fn script<'w>(words: &'w [String], cwd: &Path) -> Option<&'w String> {
    let (program, args) = words.split_first()?;
    let is_interpreter = INTERPRETERS
        .split(' ')
        .any(|it| it == program_name(program));
    let mut args = args.iter().take_while(|word| *word != "-m");
    let is_script = |word: &&String| {
        let path = cwd.join(word);
        is_script(&path) && path.is_file() || head(&path).starts_with("#!")
    };
    is_interpreter.then(|| args.find(is_script))?
}

fn is_script(path: &Path) -> bool {
    (SCRIPT_EXTENSIONS.split(' ')).any(|it| path.extension().is_some_and(|own| own == it))
}

impl<'a> Code<'a> {
    /// The code of the commands of `spec`.
    pub fn of(spec: &'a LaunchSpec, host: &'a Host) -> Code<'a> {
        let mut code = Code {
            spec,
            host,
            seen: Vec::new(),
            grants: Vec::new(),
        };
        for words in commands(spec) {
            code.add_program(&words[0]);
            if let Some(script) = script(&words, &spec.cwd) {
                code.add_file(&spec.cwd.join(script));
            }
            let mut after_option = words.iter().skip_while(|word| *word != "-m").skip(1);
            if let Some(module) = after_option.next().and_then(|it| it.split('.').next()) {
                let local = [module.to_owned(), format!("{module}.py")].map(|it| spec.cwd.join(it));
                if let Some(path) = local.iter().find(|path| path.exists()) {
                    code.allow(&spec.cwd, Access::List);
                    code.add_file(path);
                }
            }
        }
        for folder in spec.cwd.ancestors() {
            (PATHS.version_files.iter()).for_each(|name| code.read(folder.join(name)));
        }
        code
    }

    pub fn add_program(&mut self, name: &str) {
        if let Some(path) = find_program(name, self.spec) {
            self.add_file(&path);
        }
    }

    /// Adds a file, what it is installed with, and the interpreter that its first line names.
    pub fn add_file(&mut self, path: &Path) {
        if self.seen.iter().any(|seen| seen == path) {
            return;
        }
        self.seen.push(path.to_owned());
        let real = follow(path).real;
        self.read(&real);
        // A virtual environment is known by the link to its interpreter, and not by the target.
        self.add_virtual_environment(path);
        self.add_virtual_environment(&real);
        let text = head(&real);
        let modules = real.ancestors().filter(|it| it.ends_with("node_modules"));
        if let Some(modules) = modules.last() {
            self.read(modules);
            self.read(modules.with_file_name("package.json"));
        } else if is_script(&real) || text.starts_with("#!") {
            self.add_package(&real);
        }
        self.add_installation(&real);
        if let Some(line) = text.strip_prefix("#!").and_then(|it| it.lines().next()) {
            let words = line.split_whitespace().filter(|it| !it.starts_with('-'));
            words.take(2).for_each(|word| self.add_program(word));
            // The scripts that pnpm writes start `node` from a shell.
            if text.contains("node_modules") {
                self.add_program("node");
            }
        }
    }

    /// Adds the folders beside the `bin` folder that holds `program`.
    fn add_installation(&mut self, program: &Path) {
        let bin = program.parent().filter(|folder| folder.ends_with("bin"));
        let Some(prefix) = bin.and_then(Path::parent) else {
            return;
        };
        // Beside `~/bin` and `~/.local/bin` are the user's own files.
        if !holds_home(prefix, self.host) && !prefix.ends_with(".local") {
            BESIDE_BIN
                .split(' ')
                .for_each(|it| self.read(prefix.join(it)));
        }
    }

    fn add_virtual_environment(&mut self, program: &Path) {
        let Some(top) = program.ancestors().nth(2) else {
            return;
        };
        if !top.join("pyvenv.cfg").is_file() {
            return;
        }
        self.read(top);
        self.add_file(&top.join("bin/python"));
        for line in head(&top.join("pyvenv.cfg")).lines() {
            if let Some(base) = line.strip_prefix("home = ") {
                self.add_installation(&follow(&Path::new(base).join("python3")).real);
            }
        }
        // An editable install leaves its code in its own project.
        let sites = children(&top.join("lib")).flat_map(|it| children(&it.join("site-packages")));
        for file in sites.filter(|file| file.extension().is_some_and(|it| it == "pth")) {
            for folder in head(&file).lines().map(Path::new) {
                if folder.is_absolute() && folder.ancestors().take(2).any(has_manifest) {
                    self.read(folder);
                }
            }
        }
    }

    /// Adds the package that holds `script` or, if it is in none, the modules beside it.
    fn add_package(&mut self, script: &Path) {
        let folders = || script.ancestors().skip(1);
        folders().for_each(|folder| self.read(folder.join("node_modules")));
        let Some(folder) = folders().next() else {
            return;
        };
        // A `bin` folder is a package's own only if it is at the top of that package.
        let depth = if folder.ends_with("bin") {
            2
        } else {
            usize::MAX
        };
        let top = folders().take(depth).find(|folder| has_manifest(folder));
        match top.filter(|top| !holds_home(top, self.host)) {
            Some(top) => self.read(top),
            None => {
                self.grants
                    .extend(top.map(|it| readable(it.join("package.json"))));
                let is_module = |path: &PathBuf| {
                    is_script(path) && path.extension() == script.extension()
                        || path.join("__init__.py").exists()
                };
                let modules = Vec::from_iter(children(folder).filter(is_module));
                // Python lists a folder before it imports from it.
                if modules.len() > 1 && script.extension().is_some_and(|it| it == "py") {
                    self.allow(folder, Access::List);
                }
                let modules = modules.into_iter().filter(|path| !path.is_symlink());
                self.grants.extend(modules.map(readable));
            }
        }
    }

    pub fn read(&mut self, path: impl AsRef<Path>) {
        self.allow(path.as_ref(), Access::Read);
    }

    fn allow(&mut self, path: &Path, access: Access) {
        let grant = Grant {
            access,
            ..readable(path.to_owned())
        };
        if path.exists() && !self.grants.contains(&grant) {
            self.grants.push(grant);
        }
    }
}

fn readable(path: PathBuf) -> Grant {
    Grant {
        path,
        access: Access::Read,
        origin: Origin::Code,
    }
}

fn has_manifest(folder: &Path) -> bool {
    MANIFESTS.split(' ').any(|name| folder.join(name).is_file())
}
