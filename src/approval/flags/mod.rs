//! Points out what deserves a second look in text that a server shows to the model. Flags inform a
//! review and block nothing, so each must stay rare on honest servers to be worth reading.

mod decode;
mod flag;
mod patterns;
mod raise;
#[cfg(test)]
mod tests;

pub use flag::Flag;
pub use raise::flags;
