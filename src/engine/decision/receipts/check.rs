//! Finds a write that changes what a merge stored, and does not show that its client has seen it.

use std::hash::{BuildHasher as _, BuildHasherDefault, DefaultHasher};

use serde_json::{Value, json};

use super::{digests, has_ended, split};
use crate::engine::{
    decision::{
        Facts,
        classify::{Entries, Verb},
        compare::leaves,
        refusal::Findings,
        rules::{StaleWrite, guards_of_locks_taken},
        update::Update,
    },
    merge::Sides,
    object::Object as _,
    ownership::{FieldSet, Habit, Receipt},
    path::Element,
};

/// For a stale write, whose base may be the answer to an earlier merge.
pub(crate) fn undoes_a_merge(stale: &StaleWrite<'_>) -> Option<Findings> {
    let update = stale.update;
    let (own, _) = split(update, Receipt::all_in(stale.sent.base));
    objection(
        &own,
        update,
        stale.facts,
        stale.sent,
        stale.verb,
        &stale.result,
    )
}

/// Those of the client's receipts whose values it may lack. A read gives the whole object, so a request that
/// shows the values of one has those of every earlier one too.
pub(super) fn unseen<'r>(
    own: &'r [Receipt],
    update: &Update<'_>,
    sent: Sides<&Value>,
    verb: &Verb<'_>,
    is_put: bool,
) -> &'r [Receipt] {
    let Sides { base, request, .. } = sent;
    let generation = request.metadata("generation");
    if own.is_empty() || !(generation.is_null() || generation == base.metadata("generation")) {
        return own;
    }
    let held = Receipt::all_in(request);
    let is_shown = |receipt: &Receipt| {
        let is_held = held.iter().any(|it| it.version == receipt.version);
        // The API server fills in the live entries for a client that sends none. So the receipt in a
        // request counts only if its client is known to send them.
        if verb.entries() != Entries::Live {
            return is_held;
        }
        match receipt.habit {
            // An apply shows nothing, but a deploy long after the merge was not made from its answer.
            _ if verb.is_apply() => has_ended(receipt, update),
            Habit::PutsEntries if is_held && !is_put && update.write.subresource.is_empty() => true,
            Habit::Unknown if !is_put => false,
            _ => has_merged_values(receipt, update, sent),
        }
    };
    let shown = own.iter().rposition(is_shown);
    own.get(shown.map_or(0, |newest| newest + 1)..)
        .unwrap_or_default()
}

/// Whether a PUT keeps some of the merged values, and takes none of the others back. An old copy can come to
/// hold a merged value by chance, as when both writers set one flag, so keeping one proves nothing alone.
fn has_merged_values(receipt: &Receipt, update: &Update<'_>, sent: Sides<&Value>) -> bool {
    let (Sides { base, request, .. }, shape) = (sent, update.shape);
    let mut kept = receipt.paths.clone();
    let changed = kept.split_off(&leaves::differing_among(&kept, [base, request], shape));
    // A Secret's receipt has no old values, so any of its values may be one.
    let is_new = |digest: Option<Element>| {
        !request.is_kind("v1", "Secret")
            && digest.is_some_and(|it| receipt.old_values.child(&it).is_none())
    };
    digests::at(&kept, request, shape)
        .iter()
        .any(Option::is_some)
        && digests::at(&changed, request, shape)
            .into_iter()
            .all(is_new)
}

/// Why storing `result` is owed a 409 by the client's `own` receipts, if it is.
pub(super) fn objection(
    own: &[Receipt],
    update: &Update<'_>,
    facts: &Facts,
    sent: Sides<&Value>,
    verb: &Verb<'_>,
    result: &Value,
) -> Option<Findings> {
    let newest = own.last().filter(|_| !facts.has_had_its_409)?;
    let copies = [update.live, result];
    let changed_in = |receipts: &[Receipt]| {
        let mut changed = FieldSet::default();
        for receipt in receipts {
            changed.union_with(leaves::differing_among(
                &receipt.paths,
                copies,
                update.shape,
            ));
        }
        changed
    };
    // Most writes change no merged value, and need to show nothing.
    let mut owed = changed_in(own);
    if !owed.is_empty() {
        owed = changed_in(unseen(own, update, sent, verb, false));
    }
    // A controller decides to take a lock before its first write, whichever copy it then goes on with.
    for guard in guards_of_locks_taken(update, result) {
        if own.iter().any(|receipt| receipt.paths.overlaps(&guard)) {
            owed.union_with(FieldSet::of_path(guard));
        }
    }
    (!owed.is_empty()).then(|| {
        // A client that goes on to its next write has not read again, so a try has to change the same paths.
        // What it adds does not count, since each try may make up a new name.
        let edits = leaves::differing(copies, update.shape);
        let replaced = leaves::differing_among(&edits, [update.live, &json!({})], update.shape);
        let hasher = BuildHasherDefault::<DefaultHasher>::new();
        let debt = hasher.hash_one((newest.version, &owed, replaced));
        Findings::at(leaves::locate(&owed, copies, update.whole_shape)).owing(debt)
    })
}
