//! `sunglasses receipts --otlp`.

use std::time::Duration;

use crate::cli::context::Context;
use crate::cli::error::{Failure, Outcome};
use crate::cli::output::caution;
use crate::ops::otlp::{Exporter, OtlpError, Sent};
use crate::receipt::Filter;
use crate::text::count;

/// How long `--follow` waits between looks. After a failure that doubles, up to the longest wait.
const INTERVAL: Duration = Duration::from_secs(1);
const LONGEST_WAIT: Duration = Duration::from_secs(30);
/// The longest wait that a collector can ask for.
const LONGEST_REQUESTED_WAIT: Duration = Duration::from_secs(600);

pub fn run(url: Option<&str>, filter: Filter, follow: bool, context: &Context) -> Outcome {
    let exporter = Exporter::new(url, filter, &context.host, &context.state)?;
    let (mut backoff, mut last_failure) = (INTERVAL, None);
    loop {
        let mut sent = Sent::default();
        let result = exporter.send_new(&mut sent);
        if sent.records > 0 || (result.is_ok() && !follow) {
            let records = count(sent.records, "receipt");
            say!("Sent {records} to {}.", exporter.collector());
        }
        if sent.rejected > 0 {
            caution(format!("the collector rejected {} of them", sent.rejected));
        }
        if sent.unreadable > 0 {
            let (lines, verify) = (count(sent.unreadable, "line"), ["receipts", "--verify"]);
            let verify = context.suggest(&verify);
            caution(format!(
                "skipped {lines} that cannot be read; see: {verify}"
            ));
        }
        let wait = match result {
            Ok(()) if !follow => return Ok(u8::from(sent.rejected > 0)),
            Ok(()) => {
                (backoff, last_failure) = (INTERVAL, None);
                INTERVAL
            }
            Err(error @ OtlpError::NotTaken { .. }) if !follow => {
                let hint = "No receipt is lost; the next run sends the rest.";
                Failure::new(error).hint(hint).report("receipts");
                return Ok(1);
            }
            Err(ref error @ OtlpError::NotTaken { retry_after, .. }) => {
                let failure = error.to_string();
                if last_failure.replace(failure.clone()).as_ref() != Some(&failure) {
                    caution(format!("{failure}; trying again until it does"));
                }
                let wait = backoff.max(retry_after.unwrap_or_default());
                backoff = LONGEST_WAIT.min(2 * backoff);
                wait.min(LONGEST_REQUESTED_WAIT)
            }
            Err(error) => return Err(error.into()),
        };
        std::thread::sleep(wait);
    }
}
