//! A condition is indivisible, also between two managers.
//!
//! The node controller sets `Ready` to Unknown because the heartbeat in it is old. If the kubelet has
//! renewed that heartbeat since, the two changed different fields, and a merge would mark a healthy node
//! as lost.

use super::{StaleWrite, find_among_restated};
use crate::engine::decision::{prepare::recomputed, refusal::Findings};

pub(super) fn would_be_divided(stale: &StaleWrite<'_>) -> Option<Findings> {
    let divided = find_among_restated(stale.update, &stale.root(), &mut |part, trail| {
        part.is_condition()
            && part.is_changed_by_request()
            && !part.is_agreed()
            && !recomputed::replaces(part, trail, stale.authors)
    });
    Some(stale.blame(divided?))
}
