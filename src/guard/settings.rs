//! The facts about one server that stay the same while it runs.

use crate::approval::Item;
use crate::commands::Commands;
use crate::proxy_args::ProxyOptions;

#[derive(Clone, Debug, Default)]
pub struct Settings {
    pub options: ProxyOptions,
    pub server_id: String,
    /// What to call the server in a sentence.
    pub label: String,
    pub commands: Commands,
    /// The variables of this launch that load code.
    pub variables: Vec<Item>,
    /// Whether the server is reached over HTTP, where it cannot print a log among its messages.
    pub is_remote: bool,
}
