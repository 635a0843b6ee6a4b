//! The clients, which are data: where each keeps its servers, how it combines its files, and how
//! it starts a server.

mod catalog;
mod configs;
mod description;
mod entry;
mod environment;
mod hooks;
mod lists;
mod lookup;
mod merge;
mod paths;
mod plugins;
mod read;
mod settings;
mod variables;
mod view;

pub use catalog::Catalog;
pub use configs::{Config, Reach};
pub use description::{Client, Scope};
pub use entry::Entry;
pub use hooks::{EventForm, Hooks, Moment, ShellOutput, Tools, fill};
pub use lists::Objection;
pub use paths::Template;
pub use read::{ReadError, read_text, read_text_up_to};
pub use settings::why_hooks_are_off;
pub use variables::{is_reference, matches_any, referenced_names};
pub use view::{ClientView, EntryInClient};
