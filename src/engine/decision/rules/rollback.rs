//! A request that equals its base may mean to undo what happened since. A merge would answer 200 and
//! undo nothing.

use super::StaleWrite;
use crate::engine::{
    decision::{
        prepare::preserve::{Emptied, restore},
        refusal::Findings,
    },
    ownership::same_content,
};

pub(super) fn may_be_meant(stale: &StaleWrite<'_>) -> Option<Findings> {
    let (update, rules) = (stale.update, stale.update.rules);
    // A client that recomputes does not roll back. It just found nothing to change.
    if rules.passes_no_ops() {
        return None;
    }
    // A change to a preserved path is a change too, so the prepared copies will not do.
    let (sent, shape, derived) = (stale.sent, update.shape, update.derived());
    let [base, request] = [sent.base, sent.request]
        .map(|copy| restore(&derived, copy, sent.live, shape, Emptied::Goes));
    (same_content(&base, &request, shape) && !same_content(&request, sent.live, shape))
        .then(Findings::default)
}
