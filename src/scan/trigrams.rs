//! A small Bloom filter that rejects most words before a full look-up.

/// A set of three-byte strings that answers in a few cycles, and now and then wrongly says yes.
pub(super) struct Trigrams([u8; 4096]);

impl Trigrams {
    pub const EMPTY: Trigrams = Trigrams([0; 4096]);

    pub const fn insert(&mut self, trigram: [u8; 3]) {
        let (byte, bit) = Trigrams::slot(trigram);
        self.0[byte] |= bit;
    }

    pub fn may_contain(&self, trigram: [u8; 3]) -> bool {
        let (byte, bit) = Trigrams::slot(trigram);
        self.0[byte] & bit != 0
    }

    const fn slot([a, b, c]: [u8; 3]) -> (usize, u8) {
        let hash = u32::from_le_bytes([a, b, c, 0]).wrapping_mul(0x9e37_79b1) >> 17;
        (hash as usize >> 3, 1 << (hash & 7))
    }
}
