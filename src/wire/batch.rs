//! Takes a JSON-RPC batch apart, one member at a time, so that its size does not multiply in memory.

use jiter::{Jiter, Peek};

use super::reader::ParseError;
use super::surrogates;

/// The members of a batch, each as a line of its own. The whole batch is checked first.
pub fn split_batch(line: &[u8]) -> Result<impl Iterator<Item = Vec<u8>>, ParseError> {
    let repaired = surrogates::repair(line);
    let mut jiter = Jiter::new(repaired.as_deref().unwrap_or(line));
    let mut next = Some(jiter.next_array()?.ok_or(ParseError::NotJsonRpc)?);
    while let Some(peek) = next {
        match peek {
            Peek::Object => jiter.known_skip(peek)?,
            _ => return Err(ParseError::NotJsonRpc),
        }
        next = jiter.array_step()?;
    }
    jiter.finish()?;

    let mut end = 0;
    Ok(std::iter::from_fn(move || {
        let start = end + memchr::memchr(b'{', &line[end..])?;
        let mut member = Jiter::new(&repaired.as_deref().unwrap_or(line)[start..]);
        member.next_skip().ok()?;
        end = start + member.current_index();
        Some([&line[start..end], b"\n"].concat())
    }))
}
