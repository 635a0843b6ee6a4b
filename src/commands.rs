//! Writes out the commands that a refusal or a hint asks a person to run.

use crate::text::command_line;

/// How to start this program so that it uses the same state.
#[derive(Clone, Debug, Default)]
pub struct Commands {
    pub program: String,
    /// The state root, if the command would not find it by itself.
    pub state_root: Option<String>,
}

impl Commands {
    /// The command line that has `words` as its arguments, quoted for the shell.
    pub fn format(&self, words: &[&str]) -> String {
        let state = self
            .state_root
            .as_deref()
            .map(|root| ["--state-root", root]);
        command_line(
            [self.program.as_str()]
                .iter()
                .chain(words)
                .chain(state.iter().flatten()),
        )
    }
}
