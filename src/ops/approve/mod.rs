//! What comes before a review: finding the servers, installing their code, and probing them.

mod entries;
mod pinning;
mod preview;
mod workers;

pub use entries::{Candidate, Entries, FindError};
pub use pinning::{adopt, rebuild, switch};
pub use preview::{Code, Goal, Job, Preview, preview_all, probe_all};
pub use workers::Progress;
