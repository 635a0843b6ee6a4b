//! A rate limit as a policy states it, such as `5/hour`.

use std::fmt;
use std::str::FromStr;

use super::hint::choose;

const UNITS: [(&str, u32); 4] = [
    ("second", 1_000),
    ("minute", 60_000),
    ("hour", 3_600_000),
    ("day", 86_400_000),
];

#[derive(Clone, Debug)]
pub struct RateLimit {
    pub calls: u64,
    pub period_ms: u32,
    /// The limit as it was written, which a denial repeats.
    text: String,
}

impl RateLimit {
    /// Whether calls that keep to this limit always keep to `other` as well.
    pub fn is_within(&self, other: &RateLimit) -> bool {
        let periods = other.period_ms.div_ceil(self.period_ms);
        self.calls.saturating_mul(periods.into()) <= other.calls
    }
}

impl FromStr for RateLimit {
    type Err = String;

    fn from_str(text: &str) -> Result<RateLimit, String> {
        let shape =
            || format!(r#"{text:?} is not a whole number, a slash and a unit, such as "5/hour""#);
        let (calls, unit) = text.split_once('/').ok_or_else(shape)?;
        let digits = Some(calls).filter(|calls| !calls.starts_with('+'));
        let calls = digits
            .and_then(|calls| calls.parse().ok())
            .ok_or_else(shape)?;
        let Some(&(_, period_ms)) = UNITS.iter().find(|(name, _)| *name == unit) else {
            let fix = choose(unit, &UNITS.map(|(name, _)| name));
            return Err(format!("unknown unit in {text:?}; {fix}"));
        };
        let text = text.to_owned();
        Ok(RateLimit {
            calls,
            period_ms,
            text,
        })
    }
}

impl fmt::Display for RateLimit {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.text)
    }
}
