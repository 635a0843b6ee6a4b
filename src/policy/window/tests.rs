use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::*;

const HOUR: u64 = 3_600_000;
const NOW: u64 = 500_000 * HOUR;

struct Scratch(tempfile::TempDir);

impl Scratch {
    fn new() -> Scratch {
        Scratch(tempfile::tempdir().unwrap())
    }

    /// What one more proxy of the same server has.
    fn proxy(&self) -> Windows {
        Windows::new(&StateRoot::new(self.0.path()), "server")
    }
}

impl Windows {
    fn admit(
        &mut self,
        tool: &str,
        limit: &RateLimit,
        counted: bool,
        now_ms: u64,
    ) -> Result<Admission, StateError> {
        loop {
            match self.try_admit(tool, limit, counted, now_ms)? {
                Some(admission) => return Ok(admission),
                None => self.wait_until_free()?,
            }
        }
    }
}

fn call(windows: &mut Windows, tool: &str, limit: &str, now_ms: u64) -> Admission {
    windows
        .admit(tool, &limit.parse().unwrap(), false, now_ms)
        .unwrap()
}

fn within(remaining: u64) -> Admission {
    Admission::Within { remaining }
}

fn wait(ms: u64) -> Admission {
    Admission::Exceeded {
        retry_after_ms: Some(ms),
    }
}

#[test]
fn the_window_slides_and_counts_allowed_calls_only() {
    let scratch = Scratch::new();
    let at = |ms| call(&mut scratch.proxy(), "t", "2/hour", NOW + ms);
    assert_eq!(
        [at(0), at(10), at(20)],
        [within(1), within(0), wait(HOUR - 20)]
    );
    assert_eq!(
        [at(HOUR - 1), at(HOUR), at(HOUR + 1)],
        [wait(1), within(0), wait(9)]
    );
    assert_eq!(
        call(&mut scratch.proxy(), "other", "2/hour", NOW + HOUR),
        within(1)
    );
    assert_eq!(
        call(&mut scratch.proxy(), "never", "0/day", NOW + HOUR),
        Admission::Exceeded {
            retry_after_ms: None
        }
    );
}

#[test]
fn a_later_round_is_neither_counted_nor_denied() {
    let scratch = Scratch::new();
    let (mut windows, limit) = (scratch.proxy(), "2/hour".parse().unwrap());
    let outcomes =
        [false, true, false, true].map(|counted| windows.admit("t", &limit, counted, NOW).unwrap());
    assert_eq!(outcomes, [within(1), within(1), within(0), within(0)]);
}

#[test]
fn lowering_a_limit_keeps_what_was_counted() {
    let scratch = Scratch::new();
    for ms in 0..4 {
        call(&mut scratch.proxy(), "t", "9/hour", NOW + ms);
    }
    assert_eq!(
        call(&mut scratch.proxy(), "t", "2/hour", NOW + 4),
        wait(HOUR - 2)
    );
}

#[test]
fn a_clock_that_steps_back_neither_lifts_a_limit_nor_locks_a_tool() {
    for step in [500, 60_000, 10_000 * HOUR] {
        let scratch = Scratch::new();
        let at = |ms| call(&mut scratch.proxy(), "t", "1/hour", ms);
        assert_eq!([at(NOW), at(NOW - step)], [within(0), wait(HOUR)]);
        assert_ne!(at(NOW - step + HOUR - 1), within(0));
        assert_eq!(at(NOW - step + HOUR + 500), within(0));
    }
}

#[test]
fn proxies_that_race_share_one_limit() {
    let scratch = Scratch::new();
    let race = || {
        let mut windows = scratch.proxy();
        let outcomes = (0..200).map(|ms| call(&mut windows, "t", "300/hour", NOW + ms));
        outcomes
            .filter(|outcome| matches!(outcome, Admission::Within { .. }))
            .count()
    };
    let allowed = std::thread::scope(|scope| {
        [(); 4]
            .map(|()| scope.spawn(race))
            .map(|racer| racer.join().unwrap())
    });
    assert_eq!(allowed.iter().sum::<usize>(), 300);
}

#[test]
fn the_file_stays_bounded_however_many_tools_are_called() {
    let scratch = Scratch::new();
    let (mut first, mut second) = (scratch.proxy(), scratch.proxy());
    for tool in 0..MAX_SLOTS {
        assert_eq!(
            call(&mut first, &tool.to_string(), "1/hour", NOW),
            within(0)
        );
    }
    assert_eq!(call(&mut second, "new", "1/hour", NOW + 1), wait(HOUR - 1));
    assert_eq!(call(&mut second, "new", "1/hour", NOW + HOUR), within(0));
    // The first proxy remembers a slot that has changed hands.
    assert_eq!(call(&mut first, "0", "1/hour", NOW + HOUR), within(0));
    assert_eq!(call(&mut first, "new", "1/hour", NOW + HOUR), wait(HOUR));
    assert!(first.path.metadata().unwrap().len() <= (MAX_SLOTS * SLOT_SIZE) as u64);
}

#[test]
fn a_file_of_another_format_is_neither_trusted_nor_overwritten() {
    for (bytes, cause) in [
        (&b"SGRW\x02\0\0\0"[..], "newer"),
        (b"SGRW\x01\0\0\0short", "damaged"),
        (b"{}", "does not know"),
    ] {
        let scratch = Scratch::new();
        let mut windows = scratch.proxy();
        windows
            .state
            .write_bytes("limits/server.bin", bytes)
            .unwrap();
        let error = windows
            .admit("t", &"1/day".parse().unwrap(), false, NOW)
            .unwrap_err();
        assert!(error.to_string().contains(cause), "{error}");
        assert_eq!(std::fs::read(&windows.path).unwrap(), bytes);
        std::fs::remove_file(&windows.path).unwrap();
        assert_eq!(call(&mut windows, "t", "1/day", NOW), within(0));
    }
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 32, rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

    #[test]
    fn a_limit_is_never_passed_and_is_exact_when_small(limit in 1..500_usize, gaps in prop::collection::vec(0..250_u64, 1500)) {
        let mut window = Window::default();
        window.period_ms = 60_000;
        let slack = if limit <= 128 { 0 } else { 60_000 / 128 + 1 };
        let (mut now, mut allowed, mut bytes) = (NOW, Vec::new(), Vec::new());
        for gap in gaps {
            now += gap;
            let in_last = |ms| allowed.len() - allowed.partition_point(|time| time + ms <= now);
            match window.admit(limit as u64, false, now) {
                Admission::Within { .. } => {
                    prop_assert!(in_last(60_000) < limit);
                    allowed.push(now);
                }
                Admission::Exceeded { .. } => prop_assert!(in_last(60_000 + slack) >= limit),
            }
        }
        window.encode(&mut bytes);
        prop_assert!(bytes.len() <= calls::MAX_SIZE);
    }
}
