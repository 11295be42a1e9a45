//! What was done to an object, for its Events and for the counts.

use std::collections::BTreeSet;

use serde_json::Value;

use super::{Account, Counts, now};
use crate::{
    diagnose::advice::{Rival, fields},
    engine::{
        decision::{Decision, Write},
        evidence::{merged_over, own_paths},
        ownership::{Entry, entries},
        parking::{Claim, listed},
        registration::{RegisteredClient, WriteCounts},
    },
    server::{
        events::{Deed, Notice},
        review::Case,
    },
};

/// `None` unless a stale write is really let through.
pub(super) fn merged(write: &Write, case: &Case, decision: &Decision) -> Option<Notice> {
    let object = write.stored().filter(|_| decision.patches())?;
    let base = case.facts.base.as_ref();
    let own = base.and_then(|base| own_paths(write, &case.resource, base));
    let mut note = format!(
        "A stale write of {} was let through under the registration {} ({}).",
        write.user.name,
        case.registration.name(),
        decision.reason
    );
    if let Some(own) = own.filter(|paths| !paths.is_empty()) {
        note += &format!(" It changes {own}.");
    }
    let others = base.map(|base| merged_over(write, &case.resource, base));
    if let Some(others) = others.filter(|paths| !paths.is_empty()) {
        note += &format!(" Changed since its read: {others}.");
    }
    Notice::new(object, Deed::Merged, &note)
}

impl Counts {
    /// Takes note of a takeover that is part of `decision`.
    pub(in crate::server) fn note_takeover(
        &self,
        registration: &RegisteredClient,
        write: &Write,
        decision: &Decision,
    ) {
        let stored = write.live.as_ref().zip(decision.result.as_ref());
        let (Some(ownership), Some((live, result))) = (
            registration.spec.takeover(),
            stored.filter(|_| decision.patches()),
        ) else {
            return;
        };
        // The request itself takes the fields that it changes, which is no takeover.
        let gives_way = |entry: &Entry<'_>| {
            let is_own_update = entry.manager() == ownership.manager && !entry.is_apply();
            (is_own_update || ownership.is_former(entry.manager()))
                && entries(&write.object).any(|sent| is_same_writer(sent, *entry))
        };
        let kept = Vec::from_iter(entries(result).map(|entry| entry.0.clone()));
        let is_gone = |entry: &Entry<'_>| !entries(result).any(|it| is_same_writer(it, *entry));
        let losers = entries(live).filter(gives_way).filter(is_gone);
        self.take_over(registration, live, losers, &kept);
    }

    pub(in crate::server) fn note_yield(
        &self,
        registration: &RegisteredClient,
        object: &Value,
        yielded: &[Claim],
    ) {
        let note = format!(
            "An apply was kept from changing {}, under the registration {}.",
            listed(yielded),
            registration.name()
        );
        let counts = WriteCounts {
            yields: 1,
            ..WriteCounts::default()
        };
        self.record(
            registration,
            Notice::new(object, Deed::Yielded, &note),
            counts,
        );
    }

    /// `losers` are the entries that gave up fields, as they were, and `kept` all that the object now has.
    pub(in crate::server) fn take_over<'a>(
        &self,
        registration: &RegisteredClient,
        object: &Value,
        losers: impl Iterator<Item = Entry<'a>>,
        kept: &[Value],
    ) {
        let (mut managers, mut lost) = (BTreeSet::new(), BTreeSet::new());
        for entry in losers {
            let rest = kept
                .iter()
                .map(Entry)
                .filter(|it| is_same_writer(*it, entry));
            let rest = BTreeSet::from_iter(rest.flat_map(|it| Rival::of_entry(it).paths()));
            lost.extend(&Rival::of_entry(entry).paths() - &rest);
            managers.insert(entry.manager());
        }
        if managers.is_empty() {
            return;
        }
        let note = format!(
            "The registration {} took {} from {}. No value was changed.",
            registration.name(),
            fields::listed(lost.iter()),
            Vec::from_iter(managers).join(", ")
        );
        self.record_takeover(registration, object, &note);
    }

    pub(in crate::server) fn note_parked(
        &self,
        registration: &RegisteredClient,
        object: &Value,
        parked: &[Claim],
    ) {
        let note = format!(
            "The registration {} parked the claim on {}. No value was changed.",
            registration.name(),
            listed(parked)
        );
        self.record_takeover(registration, object, &note);
    }

    fn record_takeover(&self, registration: &RegisteredClient, object: &Value, note: &str) {
        let counts = WriteCounts {
            takeovers: 1,
            ..WriteCounts::default()
        };
        self.record(
            registration,
            Notice::new(object, Deed::TakenOver, note),
            counts,
        );
    }

    fn record(&self, registration: &RegisteredClient, notice: Option<Notice>, counts: WriteCounts) {
        let since = Some(now());
        self.add(Account::of(registration), WriteCounts { since, ..counts });
        notice.into_iter().for_each(|it| self.events.add(it));
    }
}

fn is_same_writer(a: Entry<'_>, b: Entry<'_>) -> bool {
    (a.manager(), a.operation(), a.subresource()) == (b.manager(), b.operation(), b.subresource())
}
