//! How rows are linked. Each ends in `,"seq":N,"hash":"H"}`, where `H` is the SHA-256 of the hash
//! before it and of the row up to `,"hash"`. A signed row adds `,"signature":"S"` after its hash.

use std::fs::File;
use std::io::{Read, Seek, SeekFrom};

use ed25519_dalek::{Signature, Signer, SigningKey, VerifyingKey};
use sha2::{Digest, Sha256};

use super::event::Members;

pub type Hash = [u8; 32];

const HASH_KEY: &[u8] = br#","hash":""#;
const SIGNATURE_KEY: &[u8] = br#","signature":""#;
/// Is signed along with a row's hash, so that the signature is valid for nothing but a row.
const DOMAIN: &[u8] = b"sunglasses receipt 1\n";

/// The last row of a file.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Head {
    /// Rows are numbered as lines are, from 1.
    pub seq: u64,
    pub hash: Hash,
}

/// The members at the end of a row that chain and sign it.
pub struct RowTrailer<'a> {
    /// The bytes that the hash covers.
    pub body: &'a [u8],
    pub head: Head,
    pub signature: Option<Signature>,
}

impl Head {
    /// What comes before the first row. It ties the rows to their file's name.
    pub fn before(file_name: &str) -> Head {
        Head {
            seq: 0,
            hash: Sha256::digest(file_name).into(),
        }
    }

    pub fn hash_after(&self, body: &[u8]) -> Hash {
        Sha256::new_with_prefix(self.hash)
            .chain_update(body)
            .finalize()
            .into()
    }

    /// Ends the row in `out`, signed if there is a `key`, and makes it the last row.
    pub fn link(&mut self, out: &mut Vec<u8>, key: Option<&SigningKey>) {
        self.seq += 1;
        Members(out).number("seq", self.seq);
        self.hash = self.hash_after(out);
        push_hex(out, HASH_KEY, &self.hash);
        if let Some(key) = key {
            push_hex(
                out,
                SIGNATURE_KEY,
                &key.sign(&[DOMAIN, &self.hash].concat()).to_bytes(),
            );
        }
        out.extend_from_slice(b"}\n");
    }
}

impl<'a> RowTrailer<'a> {
    /// The end of a row is never longer than this.
    pub const MAX_SIZE: u64 = 256;

    /// Reads the end of a line, given without its line break.
    pub fn read(line: &'a [u8]) -> Option<RowTrailer<'a>> {
        let rest = line.strip_suffix(b"}")?;
        let (rest, signature) = match pop_hex(rest, SIGNATURE_KEY) {
            Some((rest, signature)) => (rest, Some(Signature::from_bytes(&signature))),
            None => (rest, None),
        };
        let (body, hash) = pop_hex(rest, HASH_KEY)?;
        let digits = body.rsplit(|byte| *byte == b':').next()?;
        let seq = str::from_utf8(digits).ok()?.parse::<u32>().ok()?.into();
        Some(RowTrailer {
            body,
            head: Head { seq, hash },
            signature,
        })
    }

    pub fn is_signed_by(&self, key: &VerifyingKey) -> bool {
        let message = [DOMAIN, &self.head.hash].concat();
        self.signature
            .is_some_and(|signature| key.verify_strict(&message, &signature).is_ok())
    }
}

/// Reads the row that ends at `offset`, and leaves the file's position there.
pub fn head_at(file: &mut File, offset: u64) -> Option<Head> {
    Some(RowTrailer::read(&tail_at(file, offset)?)?.head)
}

/// Whether `key` signed the row that ends at `offset`. It leaves the file's position there.
pub fn ends_signed(file: &mut File, offset: u64, key: &VerifyingKey) -> bool {
    let tail = tail_at(file, offset).unwrap_or_default();
    RowTrailer::read(&tail).is_some_and(|trailer| trailer.is_signed_by(key))
}

/// The end of the line that ends at `offset`, without its line break.
fn tail_at(file: &mut File, offset: u64) -> Option<Vec<u8>> {
    let start = offset.saturating_sub(RowTrailer::MAX_SIZE);
    let mut tail = vec![0; (offset - start) as usize];
    file.seek(SeekFrom::Start(start)).ok()?;
    file.read_exact(&mut tail).ok()?;
    tail.pop_if(|last| *last == b'\n').map(|_| tail)
}

fn push_hex(out: &mut Vec<u8>, key: &[u8], bytes: &[u8]) {
    out.extend_from_slice(key);
    let start = out.len();
    out.resize(start + 2 * bytes.len() + 1, b'"');
    // This cannot fail, because the slice has exactly the size needed.
    let _ = hex::encode_to_slice(bytes, &mut out[start..start + 2 * bytes.len()]);
}

/// Reads what [`push_hex`] wrote, and accepts no other spelling of the same bytes.
fn pop_hex<'a, const N: usize>(text: &'a [u8], key: &[u8]) -> Option<(&'a [u8], [u8; N])> {
    let text = text.strip_suffix(b"\"")?;
    let (rest, digits) = text.split_at(text.len().checked_sub(2 * N)?);
    let rest = rest.strip_suffix(key)?;
    let mut bytes = [0; N];
    hex::decode_to_slice(digits, &mut bytes).ok()?;
    (!digits.iter().any(u8::is_ascii_uppercase)).then_some((rest, bytes))
}
