//! Replaces the bytes of a stream that are not UTF-8 by U+FFFD, as the official SDKs do.

use bytes::Bytes;

#[derive(Default)]
pub struct Utf8Repair {
    /// The start of a character that the last chunk ended in.
    unfinished: Vec<u8>,
}

impl Utf8Repair {
    /// The text of `chunk`. Valid text is not copied, unless a character spans two chunks.
    pub fn repair(&mut self, mut chunk: Bytes) -> Bytes {
        if !self.unfinished.is_empty() {
            self.unfinished.extend_from_slice(&chunk);
            chunk = std::mem::take(&mut self.unfinished).into();
        }
        let (mut repaired, mut rest) = (Vec::new(), &chunk[..]);
        while let Err(error) = str::from_utf8(rest) {
            let (valid, invalid) = rest.split_at(error.valid_up_to());
            let Some(length) = error.error_len() else {
                (rest, self.unfinished) = (valid, invalid.to_vec());
                break;
            };
            repaired.extend_from_slice(valid);
            repaired.extend_from_slice("\u{fffd}".as_bytes());
            rest = &invalid[length..];
        }
        if repaired.is_empty() {
            return chunk.slice_ref(rest);
        }
        repaired.extend_from_slice(rest);
        repaired.into()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_text_is_the_same_however_the_chunks_fall() {
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..2000 {
            let mut byte = || {
                random
                    .choice(*b"a\xe9\xc3\xa9\xf0\x9f\x98\x80\xed\xff")
                    .unwrap()
            };
            let bytes: Vec<u8> = (0..20).map(|_| byte()).chain(*b"}").collect();
            let mut decoder = Utf8Repair::default();
            let text: Vec<u8> = (bytes.chunks(random.usize(1..8)))
                .flat_map(|chunk| decoder.repair(Bytes::copy_from_slice(chunk)))
                .collect();
            assert_eq!(text, String::from_utf8_lossy(&bytes).as_bytes());
        }
    }
}
