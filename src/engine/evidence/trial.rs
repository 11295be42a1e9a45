//! Decides a stale write once more, to find out which setting would have let it through.

use super::{Retry, clashing_path};
use crate::engine::{
    decision::{Between, Decision, Facts, Outcome, Reason, Write, decide},
    path::Path,
    registration::{RegisteredClient, StaleWrites, Strategy, VersionInApply},
    schema::ResourceType,
};

const MAX_TRIED_PATHS: usize = 16;

pub(crate) struct Trial {
    pub passes_if_recomputed: bool,
    pub passes_if_version_ignored: bool,
    /// What to look for in the client's next write.
    pub retry: Option<Retry>,
}

impl Trial {
    pub(crate) fn of(
        write: &Write,
        resource: &ResourceType,
        registration: &RegisteredClient,
        facts: &Facts,
        decision: &Decision,
    ) -> Self {
        let rules = write.rules(resource, &registration.spec);
        let under = |stale_writes: StaleWrites| {
            let mut changed = registration.clone();
            changed
                .spec
                .resources
                .iter_mut()
                .for_each(|rule| rule.stale_writes = None);
            changed.spec.stale_writes = stale_writes;
            changed
        };
        // A refusal often comes before the versions in between are read. A trial only estimates.
        let mut facts = facts.clone();
        if matches!(facts.between, Between::Missing) {
            facts.between = Between::Assumed;
        }
        let passes = |changed: &RegisteredClient| {
            decide(write, resource, changed, &facts).outcome() == Outcome::Rebased
        };

        let clashing = decision.conflicts.iter().take(MAX_TRIED_PATHS);
        let clashing =
            clashing.filter_map(|conflict| clashing_path(&conflict.path, write, resource));
        // A string in a status is never proposed, so the trial does not give it its own path either.
        let status = Path::of_fields(&["status"]);
        let mut recomputed = Vec::from_iter(clashing.filter(|path| !status.holds(path)));
        recomputed.push(status);
        recomputed.extend(rules.recomputed.iter().cloned());
        let recomputing = under(StaleWrites {
            recomputed,
            ..rules.clone()
        });
        let ignoring = under(StaleWrites {
            version_in_apply: VersionInApply::Ignore,
            ..rules.clone()
        });
        // No setting should lift these, so what the client does next says nothing about any.
        let stopped = [
            Reason::KnownLock,
            Reason::GuardChanged,
            Reason::NotReadable,
            Reason::HistoryUnavailable,
            Reason::MergeUnseen,
            Reason::StatusChanged,
            Reason::SpecChanged,
            Reason::FinalizersChanged,
        ];
        let can_learn = rules.strategy == Strategy::Merge && !stopped.contains(&decision.reason);
        Self {
            passes_if_recomputed: can_learn && passes(&recomputing),
            passes_if_version_ignored: !stopped.contains(&decision.reason) && passes(&ignoring),
            retry: (facts.base.as_ref())
                .filter(|_| can_learn)
                .and_then(|base| Retry::of(write, resource, &recomputing.spec, base)),
        }
    }
}
