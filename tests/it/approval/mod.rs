//! The gate, the pins and the review, on a real pseudo-terminal.

mod by_name;
mod gate;
mod pins;
mod probing;
mod review;
mod status;
mod words;
