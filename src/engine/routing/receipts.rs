//! Which fresh writes a receipt sends to the webhook.
//!
//! A client that sends its `managedFields` shows by the receipts in them that it has the merged values,
//! and [the check](crate::engine::decision) then lets its write pass. The API server can see that by
//! itself, so a client that continues from its answers pays for no call.

use super::cel::{self, FIELD_MANAGER, SUBRESOURCE};
use crate::engine::{
    decision::{RECEIPT_LASTS_SECONDS, places_of_locks},
    ownership::{Habit, Mark},
};

const OLD_ENTRIES: &str = "oldObject.metadata.?managedFields.orValue([])";
const NEW_ENTRIES: &str = "object.metadata.?managedFields.orValue([])";
/// An expression that costs too much fails, and skips the webhook. So with more entries than this, or
/// more receipts in one, the webhook is called unasked.
const MOST: usize = 16;
/// Only the webhook takes a path that the client has set off its receipt. A built-in status writes
/// metadata too, and goes by the values. There the client's own label would pass for a merged one.
const KEEPS_LABELS: &str = "object.metadata.?labels == oldObject.metadata.?labels";

/// The receipt may be another user's, since CEL cannot work out the digest that names one.
pub(super) fn needs_a_review() -> String {
    let key = Mark::Receipt.key();
    format!(
        "{OLD_ENTRIES}.exists(e, e.?fieldsV1[?'{key}'].hasValue()) && !({} && {} && {} && {KEEPS_LABELS})",
        is_a_plain_update(),
        takes_no_lock(),
        holds_every_receipt()
    )
}

/// A write to a subresource and an apply get the live entries, whatever their client has seen.
fn is_a_plain_update() -> String {
    let live = "oldObject.metadata.?generation.orValue(0)";
    format!(
        "{SUBRESOURCE} == '' && size({OLD_ENTRIES}) <= {MOST} && size({NEW_ENTRIES}) <= {MOST} \
         && object.metadata.?generation.orValue({live}) == {live} \
         && !{NEW_ENTRIES}.exists(n, n.?operation.orValue('') == 'Apply' && n.?manager.orValue('') == {FIELD_MANAGER})"
    )
}

/// A lock is owed its 409 whichever copy the client goes on with.
fn takes_no_lock() -> String {
    let (resources, mut metadata) = places_of_locks();
    // So is an apply, and kubectl's on the client's side shows only by its annotation.
    metadata.insert("annotations");
    let is_unchanged =
        |field| format!(" && object.metadata.?{field} == oldObject.metadata.?{field}");
    format!(
        "!(request.resource.resource in {}){}",
        cel::list(resources),
        String::from_iter(metadata.into_iter().map(is_unchanged))
    )
}

/// Only the webhook can drop a receipt that has ended. The times of the entries are CEL's only clock.
fn holds_every_receipt() -> String {
    let (key, habit) = (Mark::Receipt.key(), Habit::PutsEntries.name());
    let receipts = format!("e.?fieldsV1[?'{key}'].orValue({{}})");
    format!(
        "{OLD_ENTRIES}.all(e, size({receipts}) <= {MOST} && {receipts}.all(k, \
         k.matches('^f:[^.]*[.][0-9]+[.][0-9]{{1,12}}[.]{habit}$') \
         && {NEW_ENTRIES}.exists(n, n.?fieldsV1[?'{key}'][?k].hasValue()) \
         && {NEW_ENTRIES}.all(n, !has(n.time) || int(timestamp(n.time)) <= int(k.split('.')[2]) + {RECEIPT_LASTS_SECONDS})))"
    )
}
