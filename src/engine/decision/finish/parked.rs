//! The last word on a write to an object with parked fields. It goes by object and field manager, since a
//! colleague may run the same Helm as the registered client.

use super::{entries::keep_if_unchanged, patch};
use crate::engine::{
    decision::{Decision, Facts, Outcome, Reason, Write, refusal::Refusal},
    json::same,
    object::Object as _,
    parking::{self, Yielder},
    schema::Shape,
};

/// `decide`'s decision, amended by what [`parking::review`] wants. `yielders` are in Enforce mode.
pub(crate) fn heed_parked_fields(
    write: &Write,
    shape: Shape<'_>,
    yielders: &[Yielder<'_>],
    facts: &Facts,
    decide: impl FnOnce(&Write) -> Decision,
) -> Decision {
    let live = write.live.as_ref().filter(|_| write.subresource.is_empty());
    let Some(live) = live.filter(|live| parking::is_under_review(live)) else {
        return decide(write);
    };
    // Without deconflict's own patches the apply's version would be the live one.
    let refreshed = facts.is_stale_by_marks.then(|| {
        let mut refreshed = write.clone();
        let version = live.metadata("resourceVersion").clone();
        refreshed
            .object
            .set_metadata("resourceVersion", Some(version));
        refreshed
    });
    let fresh = refreshed.as_ref().unwrap_or(write);
    let decision = decide(fresh);
    if decision.outcome() == Outcome::Conflict || (fresh.has_other_version() && !decision.patches())
    {
        return decision;
    }
    let amend = |decision: Decision| -> Result<Decision, Refusal> {
        let rewritten = decision.result.as_ref().filter(|_| decision.patches());
        let object = rewritten.unwrap_or(&fresh.object);
        let mut reviewed =
            parking::review(fresh, object.clone(), live, yielders, &facts.digest_key)?;
        let is_amended = refreshed.is_some() || !same(Some(&reviewed.result), Some(object));
        if !is_amended && reviewed.contested.is_empty() {
            return Ok(decision);
        }
        keep_if_unchanged(&mut reviewed.result, live, shape)?;
        let reason = match (&reviewed.contested[..], &reviewed.yielded[..]) {
            _ if decision.patches() && decision.outcome() == Outcome::Rebased => decision.reason,
            ([_, ..], _) => Reason::HandedBack,
            ([], [_, ..]) => Reason::Yielded,
            ([], []) if decision.patches() => decision.reason,
            ([], []) => Reason::Parked,
        };
        let yielder = reviewed.registration.map(|it| it.name().to_owned());
        let is_decider_s = decision.patches() && reason == decision.reason;
        Ok(Decision {
            registration: if is_decider_s {
                decision.registration
            } else {
                yielder.clone()
            },
            recomputed: decision.recomputed,
            yielded: reviewed.yielded,
            yielder,
            contested: reviewed.contested,
            assumes_unchanged: reviewed.is_assumed,
            ..Decision::rewritten(
                reason,
                patch::checked(&write.object, &reviewed.result)?,
                reviewed.result,
            )
        })
    };
    // The entry that fails closed comes next, and lets no parked field be changed.
    amend(decision).unwrap_or_else(Decision::from)
}
