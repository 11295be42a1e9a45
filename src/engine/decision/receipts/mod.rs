//! A merge leaves a receipt, and the client's later writes are checked against it.
//!
//! Many programs copy only the new `resourceVersion` from an answer onto their old copy. Their next write is
//! fresh, and would erase what was merged. Without the merge they would have had a 409 and read again, so
//! that 409 is still owed.
//!
//! A client's receipts in one version say what it may lack if that version is the answer to its write.
//! So each of its writes passes on those of the version that it names, and the check goes by that version too.

mod check;
mod digests;
mod issue;

use serde_json::Value;

pub(super) use self::{
    check::undoes_a_merge,
    issue::{cannot_be_left, leave},
};
use super::{Facts, Reason, classify::Verb, compare::leaves, refusal::Refusal, update::Update};
use crate::engine::{
    ownership::{FieldSet, Receipt, entries},
    registration::Mode,
};

/// A patch carries the live values, so no later write proves that its client's copy has them. A receipt
/// therefore ends by age, with the next change after this long.
const LASTS_SECONDS: i64 = 60;

/// For a write that needs no merge, and would store `result`. Returns that with other receipts, if they change.
pub(super) fn heed(
    update: &Update<'_>,
    facts: &Facts,
    result: &Value,
) -> Result<Option<Value>, Refusal> {
    let stored = Receipt::all_in(update.live);
    if stored.is_empty() || update.spec.mode != Mode::Enforce {
        return Ok(None);
    }
    let sent = update.sides(None);
    let verb = Verb::of(update, sent)?;
    let (own, others) = split(update, stored);
    let lacked = check::unseen(&own, update, sent, &verb, false);
    if let Some(findings) = check::objection(&own, lacked, update, facts, result) {
        return Err(findings.refuse(Reason::MergeUnseen));
    }
    let edits = leaves::differing([update.live, result], update.shape);
    let receipts = carried_on(update, own, others, &edits);
    // A PUT with the entries of an old copy would drop the receipts. One that clears all entries may.
    if receipts == Receipt::all_in(result) || entries(result).next().is_none() {
        return Ok(None);
    }
    let mut marked = result.clone();
    Receipt::store(&receipts, &mut marked)?;
    Ok(Some(marked))
}

/// Those of the write's user, and those of others.
fn split(update: &Update<'_>, receipts: Vec<Receipt>) -> (Vec<Receipt>, Vec<Receipt>) {
    let user = Receipt::name_of(&update.write.user.name);
    receipts.into_iter().partition(|it| it.user == user)
}

/// The receipts that outlast a write, once its client's own are rid of the `settled` paths. A write that
/// settles none changes nothing, and must make no new version.
fn carried_on(
    update: &Update<'_>,
    mut receipts: Vec<Receipt>,
    others: Vec<Receipt>,
    settled: &FieldSet,
) -> Vec<Receipt> {
    for receipt in &mut receipts {
        receipt.paths.take(settled);
    }
    receipts.extend(others);
    let has_ended = |it: &Receipt| now(update).saturating_sub(it.second) > LASTS_SECONDS;
    receipts.retain(|it| settled.is_empty() || !(it.paths.is_empty() || has_ended(it)));
    receipts.sort_by_key(|receipt| receipt.version);
    receipts
}

fn now(update: &Update<'_>) -> i64 {
    update.write.received.map_or(0, |time| time.as_second())
}
