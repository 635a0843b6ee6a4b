//! What the bridge is started with, and how it reads the variables that an entry names.

use std::collections::BTreeMap;

use super::error::RemoteError;
use crate::proxy_args::ProxyArgs;
use crate::scan::Scanner;
use crate::state::StateRoot;

pub type Env = BTreeMap<String, String>;

/// What the bridge needs to know.
pub(crate) struct Settings {
    pub wrapper: ProxyArgs,
    /// Where header values and the proxy variables are looked up.
    pub env: Env,
    pub state: StateRoot,
    /// The command that a person runs to sign in to this server.
    pub login_command: String,
}

/// The value of the variable that should hold `purpose`.
pub fn required<'a>(
    env: &'a Env,
    variable: &str,
    purpose: &'static str,
) -> Result<&'a str, RemoteError> {
    value_of(env, variable).ok_or_else(|| RemoteError::Unset {
        variable: shown_variable(variable),
        purpose,
    })
}

/// The value of a variable that is set and not blank. Windows ignores the case of names.
pub fn value_of<'a>(env: &'a Env, variable: &str) -> Option<&'a str> {
    env.iter()
        .find(|(name, _)| *name == variable || cfg!(windows) && name.eq_ignore_ascii_case(variable))
        .map(|(_, value)| value.trim())
        .filter(|value| !value.is_empty())
}

/// People sometimes give a secret where its variable's name belongs, so only a word that looks like
/// a name is repeated.
pub fn shown_variable(variable: &str) -> String {
    let usual = |c: char| c.is_ascii_uppercase() || c.is_ascii_digit() || c == '_';
    match variable.chars().all(usual) && Scanner::new().scan(variable).is_empty() {
        true => variable.to_owned(),
        false => "the variable".to_owned(),
    }
}
