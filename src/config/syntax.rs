//! The languages that configs are written in.

use std::path::Path;

/// The language that a config is written in.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Syntax {
    /// JSON, which may have comments and trailing commas.
    Json,
    Toml,
    Yaml,
}

impl Syntax {
    /// The syntax that a file's extension stands for.
    pub fn of_name(path: &Path) -> Option<Syntax> {
        match path.extension()?.to_str()?.to_ascii_lowercase().as_str() {
            "json" | "jsonc" | "json5" | "code-workspace" => Some(Syntax::Json),
            "toml" => Some(Syntax::Toml),
            "yaml" | "yml" => Some(Syntax::Yaml),
            _ => None,
        }
    }
}
