//! The command line that a client runs as its hook.

use std::path::{Path, PathBuf};

use clap::Parser;

use crate::proxy_args::{ProxyArgs, ProxyOptions};

/// Everything that follows `sunglasses hook`.
#[derive(clap::Args, Clone, Debug, Default)]
pub struct HookArgs {
    /// The client whose event is on stdin
    #[arg(long, value_name = "ID")]
    pub client: String,

    /// Judge calls by the rules of this policy that name their tool
    #[arg(long, value_name = "FILE")]
    pub policy: Option<PathBuf>,

    /// Stop the calls that the policy denies
    #[arg(long)]
    pub enforce: bool,

    /// Log what would be stopped, and stop nothing
    #[arg(long, conflicts_with = "enforce")]
    pub observe: bool,
}

/// A hook of ours, as a client's file has it.
#[derive(Parser, Clone, Debug)]
pub struct HookCommand {
    #[arg(skip)]
    pub program: String,
    #[arg(long)]
    pub state_root: Option<PathBuf>,
    #[command(flatten)]
    pub args: HookArgs,
}

impl HookArgs {
    /// The client's built-in tools, taken for one server. Allowances, pauses and receipts go by its id.
    pub fn as_server(&self) -> ProxyArgs {
        ProxyArgs {
            name: Some(self.client.clone()),
            command: vec!["built-in-tools-of".into(), self.client.as_str().into()],
            options: ProxyOptions {
                no_approval: true,
                policy: self.policy.clone(),
                enforce: self.enforce,
                observe: self.observe,
                mask_for: Some(self.client.clone()),
                ..ProxyOptions::default()
            },
            ..ProxyArgs::default()
        }
    }

    /// Those of a proxy's options that a hook has too.
    pub fn of(client: &str, options: ProxyOptions) -> HookArgs {
        HookArgs {
            client: client.to_owned(),
            policy: options.policy,
            enforce: options.enforce,
            observe: options.observe,
        }
    }
}

impl HookCommand {
    /// `None` means that the words are not ours.
    pub fn from_words(words: &[String]) -> Option<HookCommand> {
        let (program, rest) = words.split_first()?;
        (Path::new(program).file_stem()? == "sunglasses" && rest.first()? == "hook")
            .then_some(())?;
        Some(HookCommand {
            program: program.clone(),
            ..HookCommand::try_parse_from(rest).ok()?
        })
    }

    pub fn words(&self) -> Vec<String> {
        let mut words =
            Vec::from([&self.program, "hook", "--client", &self.args.client].map(portable_word));
        for (flag, path) in [
            ("--state-root", &self.state_root),
            ("--policy", &self.args.policy),
        ] {
            words.extend(
                path.iter()
                    .flat_map(|path| [flag, &path.to_string_lossy()].map(portable_word)),
            );
        }
        words.extend(self.args.enforce.then(|| "--enforce".to_owned()));
        words.extend(self.args.observe.then(|| "--observe".to_owned()));
        words
    }

    /// The line for a shell. On Windows a client may use any of three, which agree on no way of
    /// quoting, so there is none if a word needs quotes.
    pub fn line(&self) -> Option<String> {
        let words = self.words();
        let is_plain = |word: &String| {
            word.chars()
                .all(|c| c.is_alphanumeric() || "-_./:".contains(c))
        };
        match words.iter().all(is_plain) {
            true => Some(words.join(" ")),
            false if cfg!(windows) => None,
            false => shlex::try_join(words.iter().map(String::as_str)).ok(),
        }
    }
}

/// Every shell on Windows takes a path with forward slashes.
fn portable_word(word: &str) -> String {
    word.replace(std::path::MAIN_SEPARATOR, "/")
}
