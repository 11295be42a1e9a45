//! The receipt that a merge leaves.

use jiff::Timestamp;
use serde_json::Value;

use super::{MAX_OF_ONE_USER, carried_on, check::unseen, digests, now, split, with_oldest_joined};
use crate::engine::{
    decision::{
        classify::Entries,
        compare::leaves,
        refusal::Findings,
        rules::{StaleWrite, own_gauges},
    },
    merge::Sides,
    object::Object as _,
    ownership::{
        BEFORE_FIRST_APPLY, Changes, Entry, FieldSet, FieldsError, Habit, Receipt, empty_entry,
        entries, set_entries,
    },
    registration::OWN_NAME,
    schema::ResourceType,
};

/// What the client's old copy will lack once its write is merged.
struct Lack {
    paths: FieldSet,
    habit: Habit,
}

impl Lack {
    /// `None` where no receipt is needed. An apply is not made from a copy, and a Scale holds only the
    /// replicas, which the merge has found unchanged.
    fn of(stale: &StaleWrite<'_>) -> Option<Self> {
        let (update, verb) = (stale.update, stale.verb);
        if verb.is_apply() || update.write.is_scale() {
            return None;
        }
        let Sides {
            base,
            request,
            live,
        } = stale.copies;
        // Any request may be a patch, even one with old values. A patch arrives with live values in it, which
        // its client has never seen. So a value is lacked although the request agrees with it.
        let mut paths = leaves::differing([base, live], update.whole_shape);
        paths.subtract(stale.edits());
        if !update.recomputed.is_empty() {
            paths.subtract(&own_gauges(stale));
        }
        let unsent = leaves::differing_among(&paths, [request, live], update.whole_shape);
        let habit = match verb.entries() {
            Entries::Base => Habit::PutsEntries,
            _ if !unsent.is_empty() || verb.is_put() => Habit::Puts,
            _ => Habit::Unknown,
        };
        Some(Self { paths, habit })
    }
}

/// A receipt would be a new version of an object that the write leaves as it is.
pub(crate) fn cannot_be_left(stale: &StaleWrite<'_>) -> Option<Findings> {
    let (update, copies) = (stale.update, [stale.sent.live, stale.sent.base]);
    let is_refused = stale.edits().is_empty() && !update.rules.passes_no_ops();
    let lack = is_refused.then(|| Lack::of(stale))??;
    (!lack.paths.is_empty())
        .then(|| Findings::at(leaves::locate(&lack.paths, copies, update.whole_shape)))
}

/// Puts the receipts into the result, which has its owners by now.
pub(crate) fn leave(stale: &mut StaleWrite<'_>) -> Result<(), FieldsError> {
    // The copies that a prediction is given often come without their entries, and so does its result.
    let is_tracked = entries(stale.update.live).next().is_some();
    let can_be_left =
        !stale.edits().is_empty() && (is_tracked || !stale.authors.history.is_assumed());
    let Some(lack) = can_be_left.then(|| Lack::of(stale)).flatten() else {
        return Ok(());
    };
    let update = stale.update;
    let (mut own, _) = split(update, Receipt::all_in(stale.sent.base));
    let (_, others) = split(update, Receipt::all_in(update.live));
    own.retain(|earlier| !earlier.paths.is_subset(&lack.paths));
    // Only a request that is surely no patch can prove that its client has the values of earlier receipts.
    if lack.habit != Habit::Unknown {
        own = unseen(&own, update, stale.sent, stale.verb, true).to_vec();
    }
    let mut settled = stale.edits().clone();
    settled.union_with(lack.paths.clone());
    let own = with_oldest_joined(own, MAX_OF_ONE_USER - 1);
    let mut receipts = carried_on(update, own, others, &settled);
    if !lack.paths.is_empty() {
        receipts.push(Receipt {
            user: Receipt::name_of(&update.write.user.name),
            version: update.live.version().unwrap_or_default(),
            second: now(update),
            habit: lack.habit,
            old_values: old_values(stale, &lack.paths),
            paths: lack.paths,
            holder: own_entry(stale),
        });
    }
    let result = stale.result.to_mut();
    // A takeover wants the fields of such an object to have no owner.
    if !is_tracked && !receipts.is_empty() && update.spec.takeover().is_none() {
        own_before_first_apply(result, update.resource);
    }
    Receipt::store(&receipts, result)
}

/// Many tools hide a Secret's values and show its `managedFields`, where a digest could confirm a guess.
fn old_values(stale: &StaleWrite<'_>, paths: &FieldSet) -> FieldSet {
    let request = stale.copies.request;
    if request.is_kind("v1", "Secret") {
        return FieldSet::default();
    }
    // A patch holds only a part of its client's copy, and a typed client may spell the base in its own way.
    let each =
        [stale.copies.base, request].map(|copy| digests::at(paths, copy, stale.update.whole_shape));
    each.into_iter()
        .flatten()
        .flatten()
        .map(|digest| [digest])
        .collect()
}

/// An object that was created empty has no entries. The API server keeps none for it until its next apply, and
/// then gives every field to `before-first-apply`. A receipt's entry would prevent that, so it is done now.
fn own_before_first_apply(object: &mut Value, resource: &ResourceType) {
    let fields = Changes::between(&object.identity(), object, resource.whole_shape()).written;
    let entry = empty_entry(BEFORE_FIRST_APPLY, "Update", &resource.api_version());
    set_entries(object, vec![Entry(&entry).with_fields(&fields)]);
}

/// The client's Update entry, as it would be made. A write that only removes fields may not show its manager.
fn own_entry(stale: &StaleWrite<'_>) -> Value {
    let update = stale.update;
    let manager = stale.authors.manager().unwrap_or(OWN_NAME);
    let mut entry = empty_entry(manager, "Update", &update.resource.api_version());
    if let Ok(time) = Timestamp::from_second(now(update)) {
        entry["time"] = time.to_string().into();
    }
    if manager != OWN_NAME && !update.write.subresource.is_empty() {
        entry["subresource"] = update.write.subresource.as_str().into();
    }
    entry
}
