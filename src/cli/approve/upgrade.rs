//! The review of newer code for servers that are approved.

use super::choice::Choice;
use super::gather::{Gatherer, NOT_STARTED};
use super::reviewer::{Reviewer, Terms};
use super::wording::mentions;
use crate::cli::error::Failure;
use crate::cli::output::{CAUTION, GOOD};
use crate::ops::approve::{Candidate, Code, Goal};
use crate::ops::upgrade::Upgrade;
use crate::text::visible;

/// Fetches the newest code of each candidate, and asks about those that have any. Returns how many
/// servers were not brought up to date.
pub fn review_upgrades(
    mut candidates: Vec<Candidate>,
    is_named: bool,
    gatherer: &Gatherer<'_>,
) -> Result<usize, Failure> {
    let Gatherer {
        entries,
        scanner,
        terminal,
        context,
        ..
    } = gatherer;
    let (jobs, _) = gatherer.jobs(&mut candidates, is_named, Goal::Upgrade)?;
    let mut reviewer = Reviewer::new(terminal, context, entries, scanner)?;
    let (mut reviews, mut missed) = (Vec::new(), 0);
    for (job, preview) in jobs.iter().zip(gatherer.preview(&jobs)) {
        let label = job.server.label();
        let trial = match preview.code {
            Code::New(trial) => *trial,
            Code::Pinned(pin) => {
                let summary = pin.lock.summary();
                say!(
                    "{GOOD}{label} is up to date:{GOOD:#} {}.",
                    visible(&summary)
                );
                continue;
            }
            Code::Unpinned(reason) => {
                let reason = gatherer.explain(&reason.unwrap_or_default());
                say!(
                    "{CAUTION}{label} stays as it is,{CAUTION:#} because {}",
                    visible(&reason)
                );
                missed += 1;
                continue;
            }
        };
        let offers = preview.offers.and_then(Result::ok).unwrap_or_default();
        let upgrade = Upgrade::new(&job.server, &trial, &offers, &context.state, scanner)?;
        let (now, remark) = (
            trial.pin.lock.summary(),
            if offers.is_empty() { NOT_STARTED } else { "" },
        );
        let before = (upgrade.before.as_ref()).map_or("not pinned".to_owned(), |it| it.summary());
        let mut facts = vec![("Now", before), ("New code", format!("{now}{remark}"))];
        let changes = upgrade
            .before
            .iter()
            .flat_map(|it| trial.pin.lock.changes_since(it));
        let (changes, removed) = (
            Vec::from_iter(changes).join(", "),
            mentions(&upgrade.removed, usize::MAX),
        );
        facts.extend(
            [("Updates", changes), ("Removed", removed)]
                .into_iter()
                .filter(|it| !it.1.is_empty()),
        );
        let trial = Some(trial);
        (reviewer.terms).insert(
            job.server.id.clone(),
            Terms {
                facts,
                trial,
                offers,
            },
        );
        reviews.push(upgrade.review);
    }
    Ok(missed + reviews.len() - reviewer.decide_all(&reviews, &Choice::as_before(Vec::new()))?)
}
