//! A field that was changed and set back has changed.
//!
//! The base and the live object cannot show that a field went from A to B and back. A write that moves it
//! to B would undo the write that took it back, as a PUT does that is sent again after a lost answer.

use super::StaleWrite;
use crate::engine::{
    decision::{
        compare::{Author, Place, leaves},
        prepare::recomputed,
        refusal::Findings,
    },
    ownership::FieldSet,
    path::Trail,
};

pub(super) fn was_set_back(stale: &StaleWrite<'_>) -> Option<Findings> {
    let (shape, live) = (stale.update.shape, stale.update.live);
    let edits = stale.edits();
    if edits.is_empty() {
        return None;
    }
    let mut set_back = FieldSet::default();
    for version in stale.authors.history.at_endpoint() {
        set_back.union_with(leaves::differing_among(edits, [live, &version], shape));
    }
    // The merge has already judged what differs between the base and the live object.
    let copies = [live, stale.sent.base];
    set_back.subtract(&leaves::differing_among(&set_back, copies, shape));
    if !set_back.is_empty() {
        set_back.subtract(&own_gauges(stale));
    }
    let location = || leaves::locate(&set_back, [live, &stale.result], shape);
    (!set_back.is_empty()).then(|| stale.blame(location()))
}

/// The places under `recomputed` that the request changes, and that only the client has changed since.
pub(crate) fn own_gauges(stale: &StaleWrite<'_>) -> FieldSet {
    let mut gauges = FieldSet::default();
    let is_whole = |place: &Place<'_>| {
        place.recomputed.is_astray() || place.is_condition() || !place.is_changed_by_request()
    };
    stale
        .root()
        .walk(&Trail::Root, is_whole, &mut |place, trail| {
            if recomputed::covers(place)
                && stale.authors.of_every_change(place, trail) == Author::Client
            {
                gauges.union_with(FieldSet::of_path(trail.location().elements));
            }
        });
    gauges
}
