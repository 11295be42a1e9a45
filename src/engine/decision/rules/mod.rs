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
    own_changes::find_among_restated,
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
    },
    Rule {
        reason: Reason::BaseUnavailable,
        stage: Stage::Precondition,
        holds: Holds::Always,
        check: |stale| {
            let needs_base = !stale.overwrites || !stale.update.rules.guard.is_empty();
            (needs_base && stale.stored_base.is_none()).then(Findings::default)
        },
    },
    Rule {
        reason: Reason::GuardChanged,
        stage: Stage::Precondition,
        holds: Holds::Always,
        check: guard::has_changed,
    },
    Rule {
        reason: Reason::KnownLock,
        stage: Stage::Precondition,
        holds: Holds::Always,
        check: locks::passes_a_lock,
    },
    Rule {
        reason: Reason::OlderGeneration,
        stage: Stage::Precondition,
        holds: Holds::ForMerges,
        check: generation::is_older,
    },
    Rule {
        reason: Reason::NotAGauge,
        stage: Stage::Precondition,
        holds: Holds::ForMerges,
        check: own_changes::would_replace_a_claim,
    },
    Rule {
        reason: Reason::NoChange,
        stage: Stage::Postcondition,
        holds: Holds::ForMerges,
        check: rollback::may_be_meant,
    },
    Rule {
        reason: Reason::Blended,
        stage: Stage::Postcondition,
        holds: Holds::ForMerges,
        check: own_changes::would_be_mixed,
    },
    Rule {
        reason: Reason::FinalizerOnDeleted,
        stage: Stage::Postcondition,
        holds: Holds::Always,
        check: deletion::adds_late_finalizer,
    },
    Rule {
        reason: Reason::DeletionBegan,
        stage: Stage::Postcondition,
        holds: Holds::Always,
        check: deletion::outlives_deletion,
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
    },
    Rule {
        reason: Reason::WouldFail,
        stage: Stage::Postcondition,
        holds: Holds::Always,
        check: doomed::is_invalid,
    },
    Rule {
        reason: Reason::ConditionChanged,
        stage: Stage::Postcondition,
        holds: Holds::ForMerges,
        check: conditions::would_be_divided,
    },
    Rule {
        reason: Reason::StatusChanged,
        stage: Stage::Postcondition,
        holds: Holds::ForMerges,
        check: halves::status_has_changed,
    },
    Rule {
        reason: Reason::SpecChanged,
        stage: Stage::Postcondition,
        holds: Holds::ForMerges,
        check: halves::spec_has_changed,
    },
    Rule {
        reason: Reason::FinalizersChanged,
        stage: Stage::Postcondition,
        holds: Holds::ForMerges,
        check: halves::finalizers_have_changed,
    },
    Rule {
        reason: Reason::MergeUnseen,
        stage: Stage::Postcondition,
        holds: Holds::ForMerges,
        check: receipts::undoes_a_merge,
    },
    // Answering 200 would tell the client that an edit was stored which was dropped.
    Rule {
        reason: Reason::OwnersEdited,
        stage: Stage::Postcondition,
        holds: Holds::ForMerges,
        check: |stale| (stale.verb.entries() == Entries::Other).then(Findings::default),
    },
    Rule {
        reason: Reason::NoReceipt,
        stage: Stage::Postcondition,
        holds: Holds::ForMerges,
        check: receipts::cannot_be_left,
    },
    // These two come last, since the first may need requests and the second would hide a real conflict.
    Rule {
        reason: Reason::ChangedHands,
        stage: Stage::Postcondition,
        holds: Holds::ForMerges,
        check: changed_hands::was_set_back,
    },
    Rule {
        reason: Reason::EarlierMutator,
        stage: Stage::Postcondition,
        holds: Holds::ForMerges,
        check: |stale| stale.facts.earlier_mutator.clone().map(Findings::noting),
    },
    // The owners are stored too, and can be half of an object.
    Rule {
        reason: Reason::WouldFail,
        stage: Stage::Finished,
        holds: Holds::Always,
        check: doomed::is_too_large,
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
    fn the_manual_lists_every_rule() {
        assert!(RULES.is_sorted_by_key(|rule| rule.stage as u8));
        let row = |(strategy, holds)| {
            let own = RULES.iter().filter(|rule| rule.holds == holds);
            let mut reasons = Vec::from_iter(own.map(|rule| format!("`{}`", rule.reason)));
            reasons.sort();
            reasons.dedup();
            format!("| {strategy} | {} |", reasons.join(", "))
        };
        let strategies = [
            ("`Merge` and `Overwrite`", Holds::Always),
            ("`Merge` alone", Holds::ForMerges),
        ];
        let rows = strategies.into_iter().map(row);
        assert_table("safety.md", "| Under | These rules hold |", rows);
    }
}
