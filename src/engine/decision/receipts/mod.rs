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
    object::Object as _,
    ownership::{FieldSet, Habit, Receipt, entries},
};

/// A patch carries the live values, so no later write proves that its client's copy has them. A receipt
/// therefore ends by age, with the next change after this long.
pub(crate) const RECEIPT_LASTS_SECONDS: i64 = 60;
/// Each of a user's receipts costs a walk through the object.
const MAX_OF_ONE_USER: usize = 16;

/// For a write that needs no merge, and would store `result`. Returns that with other receipts, if they change.
pub(super) fn heed(
    update: &Update<'_>,
    facts: &Facts,
    result: &Value,
) -> Result<Option<Value>, Refusal> {
    let stored = Receipt::all_in(update.live);
    if stored.is_empty() {
        return Ok(None);
    }
    // If two of the webhook's entries match a write, the second is shown the merge that the first made.
    let held = Receipt::all_in(result);
    if held.last().map(|newest| newest.version) == update.live.version() {
        return Ok(None);
    }
    let sent = update.sides(None);
    let verb = Verb::of(update, sent)?;
    let (own, others) = split(update, stored);
    if let Some(findings) = check::objection(&own, update, facts, sent, &verb, result) {
        return Err(findings.refuse(Reason::MergeUnseen));
    }
    let edits = leaves::differing([update.live, result], update.shape);
    let receipts = carried_on(update, own, others, &edits);
    // A PUT with the entries of an old copy would drop the receipts. One that clears all entries may.
    if receipts == held || entries(result).next().is_none() {
        return Ok(None);
    }
    let mut marked = result.clone();
    Receipt::store(&receipts, &mut marked)?;
    Ok(Some(marked))
}

/// Those of the write's user, and those of others.
fn split(update: &Update<'_>, receipts: Vec<Receipt>) -> (Vec<Receipt>, Vec<Receipt>) {
    let user = Receipt::name_of(&update.write.user.name);
    let (own, others) = receipts.into_iter().partition(|it| it.user == user);
    (with_oldest_joined(own, MAX_OF_ONE_USER), others)
}

/// The paths of several merges say nothing about any one read, so a joined receipt has no habit.
fn with_oldest_joined(mut receipts: Vec<Receipt>, most: usize) -> Vec<Receipt> {
    let oldest = Vec::from_iter(receipts.drain(..receipts.len().saturating_sub(most)));
    if let Some(joined) = receipts.first_mut() {
        for receipt in oldest {
            joined.paths.union_with(receipt.paths);
            joined.habit = Habit::Unknown;
        }
    }
    receipts
}

/// The receipts that outlast a write, once its client's own are rid of the `settled` paths. A write that
/// settles none changes nothing, and must make no new version.
fn carried_on(
    update: &Update<'_>,
    mut own: Vec<Receipt>,
    mut others: Vec<Receipt>,
    settled: &FieldSet,
) -> Vec<Receipt> {
    if !settled.is_empty() {
        own.retain_mut(|receipt| {
            receipt.paths.subtract(settled);
            // A PUT also shows the half that its endpoint ignores, and so may show that its copy is still old.
            let copies = [update.live, &update.write.object];
            let is_lacked =
                || !leaves::differing_among(&receipt.paths, copies, update.whole_shape).is_empty();
            !receipt.paths.is_empty() && (!has_ended(receipt, update) || is_lacked())
        });
        others.retain(|receipt| !has_ended(receipt, update));
    }
    own.append(&mut others);
    own.sort_by_key(|receipt| receipt.version);
    own
}

fn has_ended(receipt: &Receipt, update: &Update<'_>) -> bool {
    now(update).saturating_sub(receipt.second) > RECEIPT_LASTS_SECONDS
}

fn now(update: &Update<'_>) -> i64 {
    update.write.received.map_or(0, |time| time.as_second())
}
