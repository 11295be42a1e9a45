//! The rules that can stop a stale write, in the order in which they are checked.
//!
//! A merge can overwrite nothing and still do damage: the client may have relied on the 409, or the
//! result may be a state that nobody meant. Each rule finds one such case.

mod changed_hands;
mod conditions;
mod deletion;
mod doomed;
mod generation;
mod guard;
mod halves;
mod locks;
mod own_changes;
mod rollback;
mod stale_write;

pub(super) use self::stale_write::StaleWrite;
pub(crate) use self::{
    changed_hands::own_gauges,
    locks::{guards_of_locks_taken, is_known_lock, places_of_locks},
    own_changes::find_worked_out,
};
use super::{
    Reason, RightToRead,
    classify::Entries,
    receipts,
    refusal::{Findings, Refusal},
};

struct Rule {
    reason: Reason,
    stage: Stage,
    holds: Holds,
    /// `None` lets the write pass.
    check: fn(&StaleWrite<'_>) -> Option<Findings>,
    /// Ends the sentence "The 409 stays when".
    #[cfg_attr(
        not(test),
        expect(dead_code, reason = "the manual's table is generated from it")
    )]
    when: &'static str,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Stage {
    /// The copies are as they came.
    Precondition,
    /// The copies are prepared, and the result has its values.
    Postcondition,
    /// The result has its owners too.
    Finished,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Holds {
    ForMerges,
    /// Under `Overwrite` and `versionInApply: Ignore` too.
    Always,
}

const RULES: &[Rule] = &[
    // The answer to a write shows the stored object, and even a conflict names its keys. So this comes
    // before every rule that names a path.
    Rule {
        reason: Reason::NotReadable,
        stage: Stage::Precondition,
        holds: Holds::Always,
        check: |stale| (stale.facts.right_to_read == RightToRead::Missing).then(Findings::default),
        when: "the client [may not read the object](#a-merge-grants-nothing)",
    },
    Rule {
        reason: Reason::Unavailable,
        stage: Stage::Precondition,
        holds: Holds::Always,
        check: |stale| {
            stale
                .update
                .write
                .stored()
                .is_none()
                .then(Findings::default)
        },
        when: "the write is to `/scale`, and the object that it scales is not known",
    },
    Rule {
        reason: Reason::BaseUnavailable,
        stage: Stage::Precondition,
        holds: Holds::Always,
        check: |stale| {
            let needs_base = !stale.overwrites || !stale.update.rules.guard.is_empty();
            (needs_base && stale.stored_base.is_none()).then(Findings::default)
        },
        when: "a merge or a `guard` needs the base, and [it is gone](merging.md#where-the-base-comes-from)",
    },
    Rule {
        reason: Reason::GuardChanged,
        stage: Stage::Precondition,
        holds: Holds::Always,
        check: guard::has_changed,
        when: "a path in the registration's `guard` has changed",
    },
    Rule {
        reason: Reason::KnownLock,
        stage: Stage::Precondition,
        holds: Holds::Always,
        check: locks::passes_a_lock,
        when: "a well-known controller [relies on this 409](#known-locks)",
    },
    Rule {
        reason: Reason::OlderGeneration,
        stage: Stage::Precondition,
        holds: Holds::ForMerges,
        check: generation::is_older,
        when: "the write has a lower `observedGeneration` than the one that it would replace under [`recomputed`](recomputed.md)",
    },
    Rule {
        reason: Reason::NotAGauge,
        stage: Stage::Precondition,
        holds: Holds::ForMerges,
        check: own_changes::would_replace_a_claim,
        when: "the write would replace a string, a time or a list of the client's own, under [a `recomputed` path that covers only gauges](recomputed.md#a-wide-path-covers-only-gauges)",
    },
    Rule {
        reason: Reason::NoChange,
        stage: Stage::Postcondition,
        holds: Holds::ForMerges,
        check: rollback::may_be_meant,
        when: "the client sent back what it read, and neither `recomputed` nor `sameValue: Accept` is set",
    },
    Rule {
        reason: Reason::Blended,
        stage: Stage::Postcondition,
        holds: Holds::ForMerges,
        check: own_changes::would_be_mixed,
        when: "the request [does not know of the client's own earlier change](#the-clients-own-status-is-never-mixed) to the status",
    },
    Rule {
        reason: Reason::FinalizerOnDeleted,
        stage: Stage::Postcondition,
        holds: Holds::Always,
        check: deletion::adds_late_finalizer,
        when: "the write adds a finalizer to an object that [is being deleted](#a-deletion-ends-the-clients-knowledge)",
    },
    Rule {
        reason: Reason::DeletionBegan,
        stage: Stage::Postcondition,
        holds: Holds::Always,
        check: deletion::outlives_deletion,
        when: "the object [began to be deleted](#a-deletion-ends-the-clients-knowledge) after the client read it",
    },
    Rule {
        reason: Reason::IndexSlipped,
        stage: Stage::Postcondition,
        holds: Holds::Always,
        check: |stale| {
            stale
                .base()
                .and_then(|_| stale.verb.slipped_index())
                .map(Findings::at)
        },
        when: "the write may be [a JSON patch whose index now names another item](#a-json-patch-whose-index-slipped)",
    },
    Rule {
        reason: Reason::WouldFail,
        stage: Stage::Postcondition,
        holds: Holds::Always,
        check: doomed::is_invalid,
        when: "the API server [would refuse the result](#a-result-that-the-api-server-would-refuse) as invalid",
    },
    Rule {
        reason: Reason::ConditionChanged,
        stage: Stage::Postcondition,
        holds: Holds::ForMerges,
        check: conditions::would_be_divided,
        when: "two writes changed different fields of [one condition](#a-condition-is-indivisible)",
    },
    Rule {
        reason: Reason::StatusChanged,
        stage: Stage::Postcondition,
        holds: Holds::ForMerges,
        check: halves::status_has_changed,
        when: "a controller writes the main resource, and [the status has changed](#a-controllers-write-does-not-merge-over-the-other-half)",
    },
    Rule {
        reason: Reason::SpecChanged,
        stage: Stage::Postcondition,
        holds: Holds::ForMerges,
        check: halves::spec_has_changed,
        when: "a controller writes either half, and [the spec has changed](#a-controllers-write-does-not-merge-over-the-other-half)",
    },
    Rule {
        reason: Reason::FinalizersChanged,
        stage: Stage::Postcondition,
        holds: Holds::ForMerges,
        check: halves::finalizers_have_changed,
        when: "a controller that keeps a finalizer writes the status, and [another manager has changed the finalizers](#a-controllers-write-does-not-merge-over-the-other-half)",
    },
    Rule {
        reason: Reason::MergeUnseen,
        stage: Stage::Postcondition,
        holds: Holds::ForMerges,
        check: receipts::undoes_a_merge,
        when: "the write changes what the client's earlier merge stored, and [does not show that it has seen it](#a-merge-leaves-a-receipt)",
    },
    // Answering 200 would tell the client that an edit was stored which was dropped.
    Rule {
        reason: Reason::OwnersEdited,
        stage: Stage::Postcondition,
        holds: Holds::ForMerges,
        check: |stale| (stale.verb.entries() == Entries::Other).then(Findings::default),
        when: "the request's `managedFields` follow from neither the base's nor the live ones",
    },
    Rule {
        reason: Reason::NoReceipt,
        stage: Stage::Postcondition,
        holds: Holds::ForMerges,
        check: receipts::cannot_be_left,
        when: "the write stores nothing new and so [can leave no receipt](#a-merge-leaves-a-receipt), and neither `recomputed` nor `sameValue: Accept` is set",
    },
    // These two come last, since the first may need requests and the second would hide a real conflict.
    Rule {
        reason: Reason::ChangedHands,
        stage: Stage::Postcondition,
        holds: Holds::ForMerges,
        check: changed_hands::was_set_back,
        when: "the write changes a field that [was changed and set back](#a-field-that-was-set-back-has-changed)",
    },
    Rule {
        reason: Reason::EarlierMutator,
        stage: Stage::Postcondition,
        holds: Holds::ForMerges,
        check: |stale| stale.facts.earlier_mutator.clone().map(Findings::noting),
        when: "a mutating policy or webhook [ran before deconflict](#an-earlier-mutator-has-to-see-the-result), and will not run again",
    },
    // The owners are stored too, and can be half of an object.
    Rule {
        reason: Reason::WouldFail,
        stage: Stage::Finished,
        holds: Holds::Always,
        check: doomed::is_too_large,
        when: "the result is [too large for etcd](#a-result-that-the-api-server-would-refuse)",
    },
];

/// The first rule of `stage` that objects refuses the write.
pub(super) fn check(stage: Stage, stale: &StaleWrite<'_>) -> Result<(), Refusal> {
    let holds =
        |rule: &&Rule| rule.stage == stage && (rule.holds == Holds::Always || !stale.overwrites);
    let refusal = |rule: &Rule| Some((rule.check)(stale)?.refuse(rule.reason));
    RULES
        .iter()
        .filter(holds)
        .find_map(refusal)
        .map_or(Ok(()), Err)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::engine::generated::assert_table;

    #[test]
    fn the_manual_lists_every_rule_in_its_order() {
        assert!(RULES.is_sorted_by_key(|rule| rule.stage as u8));
        let rows = RULES.iter().map(|rule| {
            let overwrite = if rule.holds == Holds::Always {
                "yes"
            } else {
                "no"
            };
            format!("| `{}` | {} | {overwrite} |", rule.reason, rule.when)
        });
        assert_table(
            "safety.md",
            "| Reason | The 409 stays when | Under `Overwrite` |",
            rows,
        );
    }
}
