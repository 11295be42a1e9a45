//! The client's own status is never mixed.
//!
//! A controller works out its whole status in one pass. If it has changed a part since the copy that
//! this pass began from, and the request leaves that part as it was read, then the pass did not know of
//! the change. Keeping it would store `Failed` beside `Completed`, and undoing it would erase
//! `Completed`. Only a new pass can tell what is right, so the 409 stays.
//!
//! The same holds for the fields under a `recomputed` path outside the status.

use serde_json::Value;

use super::StaleWrite;
use crate::engine::{
    decision::{
        compare::{Author, Authors, Place},
        prepare::recomputed,
        refusal::Findings,
        update::Update,
    },
    path::{Location, Trail},
    registration::SameValue,
};

pub(super) fn would_be_mixed(stale: &StaleWrite<'_>) -> Option<Findings> {
    // An apply arrives with the live values in it, but says nothing of those that it does not declare.
    let is_undeclared = |trail: &Trail<'_>| {
        let declared = stale.verb.declared.as_ref();
        declared.is_some_and(|fields| !fields.overlaps(&trail.location().elements))
    };
    let left = find_among_restated(stale.update, &stale.root(), &mut |part, trail| {
        (!part.is_changed_by_request() || (part.is_in_status && is_undeclared(trail)))
            && may_be_own(part, trail, stale.authors)
    });
    Some(stale.blame(left.or_else(|| carried_along(stale))?))
}

/// A patch arrives with the live values in it too, and cannot be told from a PUT that repeats them. So a
/// request that agrees with the client's earlier change may not know of it. It may then replace what
/// that write changed, but say nothing further. Only the plain numbers of a status are let pass beside
/// a further plain field, since a gauge is so often the same in two passes.
fn carried_along(stale: &StaleWrite<'_>) -> Option<Location> {
    if stale.verb.declared.is_some() {
        return None;
    }
    let (update, sent) = (stale.update, stale.sent);
    let root = update.place(sent.base, sent.request);
    let (mut says_more, mut adds_to_a_collection) = (false, false);
    root.field("status")
        .walk(&Trail::Root, Place::is_condition, &mut |part, _| {
            if part.is_changed_by_request() && !part.is_changed_meanwhile() {
                says_more = true;
                adds_to_a_collection |= part.is_in_collection;
            }
        });
    find_among_restated(update, &root, &mut |part, trail| {
        let is_plain_number =
            !part.is_in_collection && part.values.live.is_none_or(Value::is_number);
        says_more
            && (adds_to_a_collection || !is_plain_number)
            && part.is_in_status
            && part.is_agreed()
            && may_be_own(part, trail, stale.authors)
    })
}

/// The merge would refuse such a write as a plain conflict. This says why `recomputed` did not help.
pub(super) fn would_replace_a_claim(stale: &StaleWrite<'_>) -> Option<Findings> {
    let accepts_same_values = stale.update.rules.same_value == SameValue::Accept;
    let claim = find_among_restated(stale.update, &stale.root(), &mut |part, trail| {
        part.recomputed.is_inside()
            && !recomputed::covers(part)
            && part.is_changed_by_request()
            && !(part.is_agreed() && accepts_same_values)
            && stale.authors.of_every_change(part, trail) == Author::Client
    });
    Some(stale.blame(claim?))
}

/// Searches the parts that changed meanwhile, among those that the write restates: a controller sends its
/// whole status and all recomputed paths on each pass, also where it means no change.
pub(crate) fn find_among_restated(
    update: &Update<'_>,
    root: &Place<'_>,
    is_found: &mut dyn FnMut(&Place<'_>, &Trail<'_>) -> bool,
) -> Option<Location> {
    // Under `recomputed` a request with no change passes, so there a status as it was read counts too.
    let status = root.field("status");
    let writes_status = update.write.subresource == "status"
        || (!root.shape.is_fixed("status")
            && (!status.recomputed.is_astray() || status.is_changed_by_request()));
    if !writes_status && update.recomputed.is_empty() {
        return None;
    }
    let enters = |place: &Place<'_>| {
        if place.is_in_status {
            return writes_status;
        }
        // Outside the status, sibling controllers under one field manager each keep their own
        // annotations and items. One that the request leaves alone is none of its business.
        place.shape.is_root()
            || (!place.recomputed.is_astray()
                && !place.shape.is_finalizers()
                && (!place.stands_alone() || place.is_changed_by_request()))
    };
    root.find_changed_part(&Trail::Root, &enters, &mut |part, trail| {
        (part.is_in_status || part.recomputed.is_inside()) && is_found(part, trail)
    })
}

fn may_be_own(part: &Place<'_>, trail: &Trail<'_>, authors: &Authors<'_>) -> bool {
    // Nothing of the client's is left in a single value that another manager has replaced.
    let is_single = |live: &Value| !live.is_array() && !live.is_object();
    let is_replaced = part.values.live.is_some_and(is_single)
        && !part.live_owners.are_of_whole_list
        && authors.of(part) == Author::Other;
    !is_replaced && authors.of_every_change(part, trail) != Author::Other
}
