//! Times two or more things in turns, so that all meet the same machine.

use std::time::Instant;

/// The median of each side's samples.
pub fn in_turns(
    sides: usize,
    turns: usize,
    samples: usize,
    mut sample: impl FnMut(usize) -> f64,
) -> Vec<f64> {
    let mut times = vec![Vec::new(); sides];
    for side in (0..sides).cycle().take(sides * turns) {
        times[side].extend((0..samples).map(|_| sample(side)));
    }
    times.into_iter().map(median).collect()
}

/// In microseconds.
pub fn timed(work: impl FnOnce()) -> f64 {
    let start = Instant::now();
    work();
    start.elapsed().as_secs_f64() * 1e6
}

pub fn median(mut times: Vec<f64>) -> f64 {
    times.sort_by(f64::total_cmp);
    times[times.len() / 2]
}
