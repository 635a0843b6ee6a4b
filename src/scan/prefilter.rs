//! The one pass over every byte. It finds the few places that deserve a closer look, at a cost
//! that does not depend on the number of rules.
//!
//! Each block of 64 bytes becomes a bit mask for each class of character, and shifts of those masks
//! give the places. A batch of blocks goes through each step before the next step starts, so that
//! the loops vectorise and their branches are predictable. All of it is inlined into one function
//! for each set of vector instructions.

use std::ops::{BitAnd, BitOr, Not, Shr};

use fearless_simd::{Level, dispatch, i8x64, mask8x64, prelude::*, u8x16, u8x64};

use super::{keyword, name, rule};

const BLOCK: usize = 64;
/// The blocks in a batch. Its arrays also hold the block before them and the block after.
const BATCH: usize = 32;

static SIGNS: [u8; 16] = set(b"+-._");
static SEPARATORS: [u8; 16] = set(b"=:>");
static SPECIAL: [u8; 16] = set(b"\\%\x1b@-");
static ESCAPES: [u8; 16] = set(b"\\%\x1b\0");

/// A place to look at. Each kind is reported in the order of the text.
#[derive(Clone, Copy)]
pub(super) enum Candidate {
    /// A word that starts like an anchor, with 14 token characters ahead or dashes behind.
    Anchor,
    /// The end of a name that holds this keyword.
    Keyword(keyword::Keyword),
    /// `\`, `%`, `@`, ESC, the dash of a flag, and NUL or a non-ASCII character that follows a token
    /// character.
    Special,
    /// 24 characters that may be ASCII text in base64, or a token as long as a wrapped line.
    Base64,
    /// 32 characters that may be ASCII text in hex.
    Hex,
}

/// Calls `visit` with each candidate and its offset. `visit` returns the offset before which it
/// wants no more candidates of that kind.
pub(super) fn find_candidates(text: &[u8], visit: &mut dyn FnMut(Candidate, usize) -> usize) {
    // Most keys are a word that is too short to be a token.
    if text.len() < 14
        && text
            .iter()
            .all(|byte| name::is_part(byte) || b" /".contains(byte))
    {
        return;
    }
    // Most strings are short, and clearing the arrays of a whole batch would take most of their time.
    match text.len() <= 3 * BLOCK {
        true => dispatch!(Level::new(), simd => find_candidates_with::<_, 3>(simd, text, visit)),
        false => {
            dispatch!(Level::new(), simd => find_candidates_with::<_, { BATCH + 2 }>(simd, text, visit))
        }
    }
}

/// Calls `visit` with the position of each byte that may begin an escape or a hidden character.
#[inline]
pub(super) fn escapes(text: &[u8], visit: impl FnMut(usize)) {
    dispatch!(Level::new(), simd => escapes_with(simd, text, visit));
}

#[inline(always)]
fn escapes_with<S: Simd>(simd: S, text: &[u8], mut visit: impl FnMut(usize)) {
    for offset in (0..text.len()).step_by(BLOCK) {
        let bytes = load(simd, text, offset);
        let special = is_among(&ESCAPES, bytes) | within(bytes, 0xc2, 0xff);
        for at in places(offset, special.to_bitmask()) {
            visit(at);
        }
    }
}

#[inline(always)]
fn find_candidates_with<S: Simd, const N: usize>(
    simd: S,
    text: &[u8],
    visit: &mut dyn FnMut(Candidate, usize) -> usize,
) {
    let mut batch = Batch::<N>::EMPTY;
    let mut list = [[0; BLOCK / 2]; N];
    let mut wanted = [0; 3];
    batch.classify(simd, 1, text, 0);
    for start in (0..text.len()).step_by((N - 2) * BLOCK) {
        let blocks = (text.len() - start).div_ceil(BLOCK).min(N - 2);
        for index in 1..blocks + 1 {
            batch.classify(simd, index + 1, text, start + index * BLOCK);
        }
        batch.combine();

        for at in flatten(&batch.anchor[..blocks], list.as_flattened_mut()) {
            let at = start + usize::from(*at);
            if rule::may_start_with_anchor(&text[at..]) {
                visit(Candidate::Anchor, at);
            }
        }
        for index in 0..blocks {
            let offset = start + index * BLOCK;
            let (keyword, special, run) = (
                batch.keyword[index + 1],
                batch.special[index + 1],
                batch.run[index],
            );
            if keyword | special | run == 0 {
                continue;
            }
            for at in places(offset, keyword) {
                if let Some((keyword, end)) = keyword::at(text, at) {
                    visit(Candidate::Keyword(keyword), end);
                }
            }
            let (base64, hex) = match run {
                0 if special == 0 => continue,
                0 => (0, 0),
                _ => encoded(simd, text, offset, run),
            };
            let starts_token = !(batch.token[index + 1] << 1 | batch.token[index] >> 63);
            let base64 = base64 | batch.long[index] & starts_token;
            let masks = [
                (Candidate::Special, special),
                (Candidate::Base64, base64),
                (Candidate::Hex, hex),
            ];
            for ((candidate, mask), wanted) in masks.into_iter().zip(&mut wanted) {
                if mask != 0 && *wanted < offset + BLOCK {
                    for at in places(offset, mask) {
                        if at >= *wanted {
                            *wanted = visit(candidate, at);
                        }
                    }
                }
            }
        }
        batch.keep_last_two();
    }
}

/// Which of the places in `run` may start ASCII text in base64, and which in hex.
#[inline(always)]
fn encoded<S: Simd>(simd: S, text: &[u8], offset: usize, run: u64) -> (u64, u64) {
    let [here, next] = [load(simd, text, offset), load(simd, text, offset + BLOCK)];
    let mut base64 = run & Bits(can_be_first(here), can_be_first(next)).six_quads().0;
    if base64 != 0 {
        base64 &= (Bits(can_be_second(here), can_be_second(next)) >> 1)
            .six_quads()
            .0;
    }
    let pairs = Bits(
        within(here, b'0', b'7').to_bitmask(),
        within(next, b'0', b'7').to_bitmask(),
    );
    (
        base64,
        run & pairs.repeats(2).repeats(4).repeats(8).repeats(16).0,
    )
}

/// Masks, in which bit `n` stands for byte `n` of a block.
struct Batch<const N: usize> {
    // The classes. The batch's first block has index 1.
    alphanumeric: [u64; N],
    /// Letters, digits and `+-./_`.
    token: [u64; N],
    separator: [u64; N],
    special: [u64; N],
    keyword: [u64; N],
    // The masks that are computed from the classes. The batch's first block has index 0.
    anchor: [u64; N],
    /// Where 56 token characters start.
    long: [u64; N],
    /// Where 24 start.
    run: [u64; N],
}

impl<const N: usize> Batch<N> {
    const EMPTY: Batch<N> = Batch {
        alphanumeric: [0; N],
        token: [0; N],
        separator: [0; N],
        special: [0; N],
        anchor: [0; N],
        keyword: [0; N],
        long: [0; N],
        run: [0; N],
    };

    #[inline(always)]
    fn classify<S: Simd>(&mut self, simd: S, index: usize, text: &[u8], offset: usize) {
        let padded;
        let window: &[u8; BLOCK + 3] = match text.get(offset..).unwrap_or_default() {
            [] => {
                return self
                    .classes()
                    .into_iter()
                    .for_each(|class| class[index] = 0);
            }
            rest => match rest.first_chunk() {
                Some(window) => window,
                None => {
                    padded = pad(rest);
                    &padded
                }
            },
        };
        let bytes = load(simd, window, 0);
        let groups = look_up(&keyword::GROUPS[0], bytes)
            & look_up(&keyword::GROUPS[1], load(simd, window, 1))
            & look_up(&keyword::GROUPS[2], load(simd, window, 2))
            & look_up(&keyword::GROUPS[3], load(simd, window, 3));
        let letter = within(bytes | 0x20, b'a', b'z');
        let token = (letter | within(bytes, b'/', b'9') | is_among(&SIGNS, bytes)).to_bitmask();
        let separator = is_among(&SEPARATORS, bytes).to_bitmask();
        let foreign = within(bytes, 0x80, 0).to_bitmask();
        let special = is_among(&SPECIAL, bytes).to_bitmask();
        self.alphanumeric[index] = (letter | within(bytes, b'0', b'9')).to_bitmask();
        self.token[index] = token;
        self.separator[index] = separator;
        self.keyword[index] = (letter & !groups.simd_eq(0)).to_bitmask();

        let after_token = token << 1 | self.token[index - 1] >> 63;
        let after_separator = separator << 1 | self.separator[index - 1] >> 63;
        // The dash is the one special character that is also a token's. It counts if it starts one.
        let inner_dash = token & (after_token | !(token >> 1 | 1 << 63));
        self.special[index] = special & !inner_dash | foreign & (after_token | after_separator);
    }

    #[inline(always)]
    fn combine(&mut self) {
        for index in 0..N - 2 {
            let ahead = |class: &[u64; N]| Bits(class[index + 1], class[index + 2]);
            let behind = |class: &[u64; N]| Bits(class[index], class[index + 1]);
            let (alphanumeric, separator) = (ahead(&self.alphanumeric), ahead(&self.separator));
            let eight = (ahead(&self.token) | separator)
                .repeats(1)
                .repeats(2)
                .repeats(4);
            let word_start = alphanumeric & !(behind(&self.alphanumeric) >> 63);
            let dashes = behind(&self.token) & !behind(&self.alphanumeric);
            self.anchor[index] = (word_start & (eight.repeats(6) | dashes >> 62 & dashes >> 60)).0;

            let run = eight.repeats(8).repeats(8);
            self.long[index] = run.repeats(16).repeats(16).0;
            self.run[index] = run.0;
        }
    }

    #[inline(always)]
    fn classes(&mut self) -> [&mut [u64; N]; 5] {
        [
            &mut self.alphanumeric,
            &mut self.token,
            &mut self.separator,
            &mut self.special,
            &mut self.keyword,
        ]
    }

    #[inline(always)]
    fn keep_last_two(&mut self) {
        for class in self.classes() {
            class.copy_within(N - 2.., 0);
        }
    }
}

/// The masks of a block and of the next. Unlike a `u128`, this vectorises.
#[derive(Clone, Copy)]
struct Bits(u64, u64);

impl Bits {
    /// The set bits that have another one `distance` ahead.
    #[inline(always)]
    fn repeats(self, distance: u32) -> Bits {
        self & self >> distance
    }

    #[inline(always)]
    fn six_quads(self) -> Bits {
        self.repeats(4).repeats(8).repeats(8)
    }
}

impl Shr<u32> for Bits {
    type Output = Bits;
    fn shr(self, distance: u32) -> Bits {
        Bits(
            self.0 >> distance | self.1 << (64 - distance),
            self.1 >> distance,
        )
    }
}

impl BitAnd for Bits {
    type Output = Bits;
    fn bitand(self, other: Bits) -> Bits {
        Bits(self.0 & other.0, self.1 & other.1)
    }
}

impl BitOr for Bits {
    type Output = Bits;
    fn bitor(self, other: Bits) -> Bits {
        Bits(self.0 | other.0, self.1 | other.1)
    }
}

impl Not for Bits {
    type Output = Bits;
    fn not(self) -> Bits {
        Bits(!self.0, !self.1)
    }
}

/// The positions of the set bits of `masks`, no two of which are neighbours. Writing four at a time,
/// whether or not there are that many, avoids a branch that could not be predicted.
#[inline(always)]
fn flatten<'l>(masks: &[u64], list: &'l mut [u16]) -> &'l [u16] {
    let mut length = 0;
    for (offset, mut mask) in (0..).step_by(BLOCK).zip(masks.iter().copied()) {
        let mut at = length;
        length += mask.count_ones() as usize;
        loop {
            for place in &mut list[at..at + 4] {
                *place = offset + mask.trailing_zeros() as u16;
                mask &= mask.wrapping_sub(1);
            }
            at += 4;
            if mask == 0 {
                break;
            }
        }
    }
    &list[..length]
}

/// The positions of the set bits of `mask`, in a block that starts at `offset`.
#[inline(always)]
fn places(offset: usize, mut mask: u64) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let bit = (mask != 0).then(|| mask.trailing_zeros() as usize)?;
        mask &= mask - 1;
        Some(offset + bit)
    })
}

/// The block at `offset`, padded with spaces.
#[inline(always)]
fn load<S: Simd>(simd: S, text: &[u8], offset: usize) -> u8x64<S> {
    let rest = text.get(offset..).unwrap_or_default();
    if let Some(block) = rest.first_chunk() {
        return u8x64::load_array_ref(simd, block);
    }
    u8x64::load_array(simd, pad(rest))
}

#[inline(always)]
fn pad<const LENGTH: usize>(rest: &[u8]) -> [u8; LENGTH] {
    let mut padded = [b' '; LENGTH];
    padded[..rest.len()].copy_from_slice(rest);
    padded
}

/// The entry of `table` at the low four bits of each byte.
#[inline(always)]
fn look_up<S: Simd>(table: &[u8; 16], bytes: u8x64<S>) -> u8x64<S> {
    u8x64::block_splat(u8x16::load_array_ref(bytes.simd, table))
        .swizzle_dyn_within_blocks(bytes & 0x0f)
}

#[inline(always)]
fn is_among<S: Simd>(set: &[u8; 16], bytes: u8x64<S>) -> mask8x64<S> {
    look_up(set, bytes).simd_eq(bytes)
}

/// A table for [`is_among`]. No two of `members` may have the same low four bits.
const fn set(mut members: &[u8]) -> [u8; 16] {
    // No byte equals an entry whose low bits differ from its index.
    let mut table = [0; 16];
    table[0] = 1;
    while let [member, rest @ ..] = members {
        table[*member as usize % 16] = *member;
        members = rest;
    }
    table
}

/// The bytes from `first` to `last`. Moving them to the lowest signed values leaves one comparison.
#[inline(always)]
fn within<S: Simd>(bytes: u8x64<S>, first: u8, last: u8) -> mask8x64<S> {
    let moved: i8x64<S> = (bytes + 0x80_u8.wrapping_sub(first)).bitcast();
    moved.simd_lt(last.wrapping_sub(first).wrapping_add(0x81).cast_signed())
}

/// The base64 characters that can be first in a group of four that holds ASCII.
#[inline(always)]
fn can_be_first<S: Simd>(bytes: u8x64<S>) -> u64 {
    (within(bytes, b'C', b'Z') | within(bytes, b'a', b'f')).to_bitmask()
}

/// The base64 characters that can be second in a group of four that holds ASCII.
#[inline(always)]
fn can_be_second<S: Simd>(bytes: u8x64<S>) -> u64 {
    let capital = within(bytes, b'A', b'H') | within(bytes, b'Q', b'X');
    let small = within(bytes, b'g', b'n') | within(bytes, b'w', b'z');
    (capital | small | within(bytes, b'0', b'3')).to_bitmask()
}
