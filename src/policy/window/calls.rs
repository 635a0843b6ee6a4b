//! One sliding window: its arithmetic and its bytes.

pub const MAGIC: &[u8; 4] = b"SGRW";
pub const FORMAT: u32 = 1;
/// This many calls keep their own times. Further ones share an entry with the others in the same
/// 128th of the period, and count as made at the last of them. That bounds the window, and errs
/// only towards waiting.
const EXACT_CALLS: usize = 128;
const MAX_ENTRIES: usize = 2 * EXACT_CALLS + 2;
const HEADER_SIZE: usize = 32;
const ENTRY_SIZE: usize = 12;
/// A time this far ahead is from a proxy that read the clock after us but locked before us.
const RACE_MS: u64 = 1_000;

pub const MAX_SIZE: usize = HEADER_SIZE + MAX_ENTRIES * ENTRY_SIZE;

pub type Key = [u8; 16];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Admission {
    Within {
        remaining: u64,
    },
    /// There is no time to wait for under a limit of zero.
    Exceeded {
        retry_after_ms: Option<u64>,
    },
}

impl Admission {
    pub fn remaining(self) -> u64 {
        match self {
            Admission::Within { remaining } => remaining,
            Admission::Exceeded { .. } => 0,
        }
    }
}

/// The calls of one tool in one period.
#[derive(Default)]
pub struct Window {
    pub key: Key,
    pub period_ms: u32,
    /// Times in milliseconds, oldest first, each with a number of calls.
    entries: Vec<(u64, u32)>,
}

impl Window {
    /// Counts a call if `limit` has room for it. One that is `counted` already only looks.
    pub fn admit(&mut self, limit: u64, counted: bool, now_ms: u64) -> Admission {
        self.pull_back(now_ms);
        let period = u64::from(self.period_ms);
        let expiry = |time: u64| time.saturating_add(period);
        let expired = self
            .entries
            .partition_point(|(time, _)| expiry(*time) <= now_ms);
        self.entries.drain(..expired);

        let mut used: u64 = self
            .entries
            .iter()
            .map(|(_, calls)| u64::from(*calls))
            .sum();
        if counted {
            return Admission::Within {
                remaining: limit.saturating_sub(used),
            };
        }
        if used < limit {
            self.count(now_ms);
            return Admission::Within {
                remaining: limit - used - 1,
            };
        }
        let makes_room = self.entries.iter().find(|(_, calls)| {
            used -= u64::from(*calls);
            used < limit
        });
        Admission::Exceeded {
            retry_after_ms: makes_room.map(|(time, _)| (expiry(*time) - now_ms).min(period)),
        }
    }

    fn count(&mut self, now_ms: u64) {
        let slice_ms = u64::from(self.period_ms).div_ceil(EXACT_CALLS as u64);
        let length = self.entries.len();
        match self.entries.last_mut() {
            Some((time, calls))
                if *time >= now_ms
                    || length >= MAX_ENTRIES
                    || (length >= EXACT_CALLS && *time / slice_ms == now_ms / slice_ms) =>
            {
                (*time, *calls) = (now_ms.max(*time), calls.saturating_add(1));
            }
            _ => self.entries.push((now_ms, 1)),
        }
    }

    /// After the clock has stepped back, calls from the future count as made just now. They still
    /// count, and for no longer than one period. Says whether there were any.
    pub fn pull_back(&mut self, now_ms: u64) -> bool {
        let last = self.entries.last();
        let stepped = last.is_some_and(|(time, _)| time.saturating_sub(now_ms) > RACE_MS);
        if stepped {
            self.entries
                .iter_mut()
                .for_each(|(time, _)| *time = now_ms.min(*time));
        }
        stepped
    }

    /// When the last call stops counting.
    pub fn empty_at(&self) -> u64 {
        let last = self.entries.last();
        last.map_or(0, |(time, _)| time.saturating_add(self.period_ms.into()))
    }

    pub fn encode(&self, out: &mut Vec<u8>) {
        out.extend(MAGIC);
        out.extend(FORMAT.to_le_bytes());
        out.extend(self.key);
        out.extend(self.period_ms.to_le_bytes());
        out.extend((self.entries.len() as u32).to_le_bytes());
        for (time, calls) in &self.entries {
            out.extend(time.to_le_bytes());
            out.extend(calls.to_le_bytes());
        }
    }

    /// Reads what follows the format number.
    pub fn decode(&mut self, bytes: &[u8]) -> Option<()> {
        let (key, rest) = bytes.split_first_chunk()?;
        let (period_ms, rest) = rest.split_first_chunk()?;
        let (length, rest) = rest.split_first_chunk()?;
        let length = u32::from_le_bytes(*length) as usize;
        (self.key, self.period_ms) = (*key, u32::from_le_bytes(*period_ms));
        self.entries.clear();
        for entry in rest.as_chunks::<ENTRY_SIZE>().0.get(..length)? {
            let time = u64::from_le_bytes(*entry.first_chunk()?);
            self.entries
                .push((time, u32::from_le_bytes(*entry.last_chunk()?)));
        }
        (length <= MAX_ENTRIES && self.entries.is_sorted_by_key(|(time, _)| time)).then_some(())
    }
}
