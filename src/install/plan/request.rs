//! What an install asks for, and how that combines with the options that an entry has.

use std::sync::LazyLock;

use crate::proxy_args::{HttpOptions, OptionSet, ProxyArgs, ProxyOptions};

/// The name by which `--unset` takes off `--portable`.
const PORTABLE: &str = "portable";

/// The flags of one `install`. Its paths are absolute.
#[derive(Clone, Debug, Default)]
pub struct Request {
    pub options: ProxyOptions,
    pub http: HttpOptions,
    /// The options to take off, from [`Request::unsettable`].
    pub unset: Vec<String>,
    pub portable: bool,
    /// Whether URL entries are wrapped too.
    pub remote: bool,
    /// Whether `--state-root` was given, even if it names the default.
    pub names_state_root: bool,
    /// Whether a newer runtime is replaced by this program.
    pub downgrade: bool,
}

impl Request {
    /// The names that `--unset` takes.
    pub fn unsettable() -> impl Iterator<Item = &'static str> {
        static NAMES: LazyLock<Vec<String>> = LazyLock::new(|| {
            [
                ProxyOptions::names(),
                vec![PORTABLE.to_owned()],
                HttpOptions::names(),
            ]
            .concat()
        });
        NAMES.iter().map(String::as_str)
    }

    pub fn unsets_portable(&self) -> bool {
        self.unset.iter().any(|name| name == PORTABLE)
    }

    /// Takes off the options that it unsets, then sets those that it gives. The rest stay.
    pub fn apply(&self, wrapper: &mut ProxyArgs) {
        for name in &self.unset {
            wrapper.options.unset(name);
            wrapper.http.unset(name);
        }
        wrapper.options.merge(&self.options);
        if wrapper.url.is_some() {
            wrapper.http.merge(&self.http);
        }
    }
}
