//! The lines that a session asks to have sent.

use std::borrow::Cow;

use crate::wire::Side;

/// A line to send, with its line ending.
#[derive(Debug)]
pub struct Output<'a> {
    pub to: Side,
    pub line: Cow<'a, [u8]>,
}

pub type Outputs<'a> = Vec<Output<'a>>;

pub fn send<'a>(out: &mut Outputs<'a>, to: Side, line: impl Into<Cow<'a, [u8]>>) {
    out.push(Output {
        to,
        line: line.into(),
    });
}
