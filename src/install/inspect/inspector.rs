//! What one run of a command knows about the machine.

use std::cell::{OnceCell, RefCell};
use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use super::state_problem::state_problem;
use super::stored::{ReadStore, StoredSecrets};
use crate::client::{ClientView, Config, Entry, EntryInClient};
use crate::host::Host;
use crate::install::note::{Code, Note};
use crate::install::runtime::{Health, Runtime};
use crate::proxy_args::ProxyArgs;
use crate::scan::{self, RuleError, Scanner};
use crate::secrets::{Contents, has_reference};
use crate::state::StateRoot;

/// Reads the facts that planning and checking share, each at most once.
pub struct Inspector<'a> {
    pub host: &'a Host,
    pub state: &'a StateRoot,
    pub secrets: StoredSecrets,
    clients: ClientView<'a>,
    health: OnceCell<Health>,
    rules: OnceCell<Result<Scanner, RuleError>>,
    state_problems: RefCell<HashMap<PathBuf, Option<Note>>>,
}

/// One entry, with the config and the machine that it is on.
#[derive(Clone, Copy)]
pub struct EntryView<'a> {
    pub inspector: &'a Inspector<'a>,
    pub config: &'a Config<'a>,
    pub entry: &'a Entry<'a>,
}

impl<'a> Inspector<'a> {
    pub fn new(host: &'a Host, state: &'a StateRoot) -> Inspector<'a> {
        Inspector {
            host,
            state,
            secrets: StoredSecrets::default(),
            clients: ClientView::new(host),
            health: OnceCell::new(),
            rules: OnceCell::new(),
            state_problems: RefCell::default(),
        }
    }

    pub fn runtime(&self) -> Runtime<'a> {
        Runtime::new(self.state)
    }

    /// The runtime's health, which is worked out once because that reads the whole binary.
    pub fn health(&self) -> &Health {
        self.health.get_or_init(|| self.runtime().health())
    }

    /// The credential rules with the user's own, or why those cannot be loaded. A command that
    /// shows a config's words must stop at that error, since the rules may be there to hide them.
    pub fn rules(&self) -> Result<&Scanner, &RuleError> {
        self.rules.get_or_init(|| scan::load(self.state)).as_ref()
    }

    /// The credential rules, for a command that has checked [`Inspector::rules`]. Only an uninstall
    /// goes on after an error there, with a warning, and it then has the built-in rules.
    pub fn scanner(&self) -> &Scanner {
        static BUILT_IN: LazyLock<Scanner> = LazyLock::new(Scanner::new);
        self.rules().unwrap_or(&BUILT_IN)
    }

    /// Why a proxy could not keep its receipts or approvals in the state root at `root`.
    pub fn state_problem(&self, root: &Path) -> Option<Note> {
        let mut known = self.state_problems.borrow_mut();
        let problem = known.entry(root.to_owned());
        problem
            .or_insert_with(|| state_problem(&StateRoot::new(root)))
            .clone()
    }

    /// The arguments that apply `verb` to the entry `name` of `config`, from the working directory.
    pub fn command(&self, verb: &str, name: &str, config: &Config, flags: &[&str]) -> Vec<String> {
        let path = config
            .path
            .strip_prefix(&self.host.cwd)
            .unwrap_or(&config.path);
        let selector = (path != Path::new(".mcp.json"))
            .then(|| ["--config".into(), path.display().to_string()]);
        let words = (verb.split(' ').chain([name]))
            .chain(flags.iter().copied())
            .map(str::to_owned);
        words.chain(selector.into_iter().flatten()).collect()
    }

    /// The state root that a wrapped entry keeps its state in, if that is not the one in use.
    pub fn other_root<'w>(&self, wrapper: &'w ProxyArgs) -> Option<&'w Path> {
        let root = wrapper.state_root.as_deref();
        root.filter(|root| !same_place(root, self.state.root()))
    }

    /// What is wrong with the runtime. Its absence counts only if it `is_needed`.
    pub fn runtime_problem(&self, is_needed: bool) -> Option<Note> {
        let message = match self.health() {
            Health::Unsound(reason) => reason.clone(),
            Health::Absent if is_needed => {
                format!("the runtime {} is missing", self.runtime().path.display())
            }
            _ => return None,
        };
        Some(Note::new(Code::RuntimeDamaged, message).run(["doctor", "--fix"]))
    }
}

impl<'a> EntryView<'a> {
    /// The arguments that apply `verb` to this entry.
    pub fn command(self, verb: &str, flags: &[&str]) -> Vec<String> {
        (self.inspector).command(verb, self.entry.name(), self.config, flags)
    }

    /// The store in which the entry's proxy, which has the arguments `wrapper`, looks up secrets.
    pub fn secrets(self, wrapper: &ProxyArgs) -> ReadStore {
        let other = self.inspector.other_root(wrapper).map(StateRoot::new);
        (self.inspector.secrets).contents(other.as_ref().unwrap_or(self.inspector.state))
    }

    /// `words` as they were before their secrets were moved, if any was.
    pub fn original_words(self, wrapper: &ProxyArgs, words: &[String]) -> Option<Vec<String>> {
        words.iter().find(|word| has_reference(word))?;
        Some(match &*self.secrets(wrapper) {
            Ok(contents) => contents.original_words(words),
            Err(_) => Contents::default().original_words(words),
        })
    }

    /// Whether the client has the entry switched off.
    pub fn is_off(self) -> bool {
        self.in_client().is_off()
    }

    /// The entry as its client sees it, together with that client's other files.
    pub fn in_client(self) -> EntryInClient<'a> {
        EntryInClient {
            view: &self.inspector.clients,
            config: self.config,
            entry: self.entry,
        }
    }
}

/// Whether two paths lead to the same file or folder.
pub fn same_place(a: &Path, b: &Path) -> bool {
    a == b || dunce::canonicalize(a).is_ok_and(|a| dunce::canonicalize(b).is_ok_and(|b| a == b))
}
