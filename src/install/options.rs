//! What an install asks for, and how that combines with the options that an entry has.

use crate::proxy_args::{HttpOptions, ProxyArgs, ProxyOptions};

/// The flags of one `install`. Its paths are absolute.
#[derive(Clone, Debug, Default)]
pub struct Request {
    pub options: ProxyOptions,
    pub http: HttpOptions,
    pub unset: Vec<Unset>,
    pub portable: bool,
    /// Whether URL entries are wrapped too.
    pub remote: bool,
    /// Whether `--state-root` was given, if only as the default.
    pub names_state_root: bool,
    /// Whether a newer runtime is replaced by this program.
    pub downgrade: bool,
}

/// An option to take off an entry.
#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum Unset {
    Policy,
    Enforce,
    Observe,
    NoApproval,
    Slug,
    MaxMessageSize,
    Verbose,
    Portable,
    AllowHttp,
    CaFile,
    ClientId,
    ClientSecretEnv,
}

impl Request {
    /// Removes the options that it unsets, then sets those that it mentions. The rest stay.
    pub(super) fn apply(&self, wrapper: &mut ProxyArgs) {
        let ProxyArgs {
            options, http, url, ..
        } = wrapper;
        for option in &self.unset {
            match option {
                Unset::Policy => options.policy = None,
                Unset::Enforce => options.enforce = false,
                Unset::Observe => options.observe = false,
                Unset::NoApproval => options.no_approval = false,
                Unset::Slug => options.slug = None,
                Unset::MaxMessageSize => options.max_message_size = None,
                Unset::Verbose => options.verbose = false,
                Unset::AllowHttp => http.allow_http = false,
                Unset::CaFile => http.ca_file = None,
                Unset::ClientId => http.client_id = None,
                Unset::ClientSecretEnv => http.client_secret_env = None,
                Unset::Portable => {}
            }
        }
        let given = self.options.clone();
        *options = ProxyOptions {
            policy: given.policy.or(options.policy.take()),
            // These two exclude each other, so giving one takes the other off.
            enforce: given.enforce || (options.enforce && !given.observe),
            observe: given.observe || (options.observe && !given.enforce),
            no_approval: given.no_approval || options.no_approval,
            slug: given.slug.or(options.slug.take()),
            max_message_size: given.max_message_size.or(options.max_message_size),
            verbose: given.verbose || options.verbose,
        };
        if url.is_some() {
            let given = self.http.clone();
            *http = HttpOptions {
                allow_http: given.allow_http || http.allow_http,
                ca_file: given.ca_file.or(http.ca_file.take()),
                client_id: given.client_id.or(http.client_id.take()),
                client_secret_env: given.client_secret_env.or(http.client_secret_env.take()),
            };
        }
    }
}
