//! The options that both `install` and `proxy` take. A field here is an option's only declaration:
//! its flag, its help, its place in an entry and its name for `--unset` all follow from it.

use std::path::PathBuf;

use clap::Args;

use super::option_set::option_set;

/// The size limit of a message unless `--max-message-size` says otherwise.
pub const DEFAULT_MAX_MESSAGE_SIZE: usize = 64 << 20;

const LAYERS: &str = "Proxy options";
pub const REMOTE: &str = "Remote servers";

option_set! {
    /// The options that choose the proxy's layers. `install` takes them too.
    #[derive(Args, Clone, Debug, Default, PartialEq, Eq)]
    pub struct ProxyOptions {
        /// Do not wait for a person's approval, for CI and containers
        #[arg(long, help_heading = LAYERS)]
        pub no_approval: bool,

        /// Judge tool calls by this policy file; without --enforce its denials are only logged
        #[arg(long, value_name = "FILE", help_heading = LAYERS)]
        pub policy: Option<PathBuf>,

        /// Stop the calls that the policy denies
        #[arg(long, help_heading = LAYERS)]
        pub enforce: bool,

        /// Log what would be stopped, and stop nothing
        #[arg(long, conflicts_with = "enforce", help_heading = LAYERS)]
        pub observe: bool,

        /// Replace a credential in what the server sends by a placeholder, and deliver the rest
        #[arg(long, help_heading = LAYERS)]
        pub mask: bool,

        /// Mask only while this client starts the server and its own file tools are guarded
        #[arg(long, value_name = "CLIENT", conflicts_with_all = ["mask", "no_scan"], help_heading = LAYERS)]
        pub mask_for: Option<String>,

        /// Turn the credential rules off for this server; approval and policy stay on
        #[arg(long, conflicts_with = "mask", help_heading = LAYERS)]
        pub no_scan: bool,

        /// A label of your own to record in receipts
        #[arg(long, value_name = "LABEL", allow_hyphen_values = true, help_heading = LAYERS)]
        pub slug: Option<String>,

        /// Refuse larger messages: bytes, or a number with KiB, MiB or GiB [default: 64MiB]
        #[arg(long, value_name = "SIZE", value_parser = parse_size, help_heading = LAYERS)]
        pub max_message_size: Option<usize>,

        /// Also report the proxy's start and end on stderr
        #[arg(long, short, help_heading = LAYERS)]
        pub verbose: bool,
    }
}

option_set! {
    /// How to reach and sign in to a remote server. `install` takes these too.
    #[derive(Args, Clone, Debug, Default, PartialEq, Eq)]
    pub struct HttpOptions {
        /// Allow plain http to a host other than this machine
        #[arg(long, help_heading = REMOTE)]
        pub allow_http: bool,

        /// Also trust the certificate authorities in this PEM file
        #[arg(long, value_name = "FILE", help_heading = REMOTE)]
        pub ca_file: Option<PathBuf>,

        /// Sign in with this OAuth client id, or client metadata URL, instead of registering
        #[arg(long, value_name = "ID", help_heading = REMOTE)]
        pub client_id: Option<String>,

        /// Take the OAuth client's secret from this environment variable
        #[arg(long, value_name = "VARIABLE", help_heading = REMOTE)]
        pub client_secret_env: Option<String>,
    }
}

impl ProxyOptions {
    /// Whether the approval gate is on.
    pub fn gated(&self) -> bool {
        !self.observe && !self.no_approval
    }

    pub fn message_limit(&self) -> usize {
        self.max_message_size.unwrap_or(DEFAULT_MAX_MESSAGE_SIZE)
    }
}

fn parse_size(text: &str) -> Result<usize, &'static str> {
    const EXPECTED: &str = "expected a size above zero, such as 1048576, 512KiB or 128MiB";
    let (digits, unit) = text.split_at(
        text.find(|c: char| !c.is_ascii_digit())
            .unwrap_or(text.len()),
    );
    let unit: usize = match unit.trim().to_ascii_lowercase().as_str() {
        "" | "b" => 1,
        "k" | "kb" | "kib" => 1 << 10,
        "m" | "mb" | "mib" => 1 << 20,
        "g" | "gb" | "gib" => 1 << 30,
        _ => return Err(EXPECTED),
    };
    let size = digits
        .parse::<usize>()
        .ok()
        .and_then(|number| number.checked_mul(unit));
    size.filter(|size| *size > 0).ok_or(EXPECTED)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sizes_take_units() {
        assert_eq!(
            ["10", "2KiB", "1 mb"].map(parse_size),
            [Ok(10), Ok(2048), Ok(1 << 20)]
        );
        assert!(
            ["0", "MiB", "1.5M", "99999999999999999999G"]
                .map(parse_size)
                .iter()
                .all(Result::is_err)
        );
    }
}
