//! Pinned packages, and `upgrade`, with stand-ins for npm and Docker. The real npm and uv are in
//! `tests/interop/pinning.test.mjs`.

mod approving;
mod data;
mod images;
mod projects;
pub mod stand_ins;
mod upgrading;
