//! Gives each dispute its cure, once all the evidence about a client is in.
//!
//! One object may leave open what another shows: a manager that is at work on one refused object is a
//! former name on none, and one that is a former name elsewhere is so here too.

use std::collections::{BTreeMap, BTreeSet};

use super::{
    Survey,
    record::{Blocked, Client, ClientRecord, Object, RefusedApplies},
};
use crate::diagnose::advice::{self, Cure, Keep, Rival, Standing, names};

impl Survey {
    pub(super) fn settle(
        &self,
        client: &Client,
        evidence: &ClientRecord,
        keep: Option<Keep>,
        is_whole: bool,
    ) -> ClientRecord {
        let mut settled = evidence.clone();
        let predecessor = predecessor(evidence);
        // An error shows only the objects that failed, so one operator may be in the way on them all.
        let of_all = predecessor.filter(|_| !client.is_deployer() && applies_apart(evidence));
        for (applier, applies) in &mut settled.refused {
            let mut deploys = BTreeMap::<_, Vec<_>>::new();
            for blocked in applies.objects.values_mut() {
                deploys
                    .entry(blocked.release.clone())
                    .or_default()
                    .push(blocked);
            }
            for mut objects in deploys.into_values() {
                let elsewhere = standings_elsewhere(&objects);
                let standing = |rival: &Rival, here: Standing| match elsewhere.get(&rival.manager) {
                    Some(Standing::WroteSince) if is_guess(here) => Standing::WroteSince,
                    _ if !here.is_open() => here,
                    Some(&former) => former,
                    None if self.writers.was_renamed(client, &rival.manager, applier) => {
                        Standing::SameUser
                    }
                    None if of_all == Some(&rival.manager) && precedes(rival, here, applier) => {
                        Standing::Predecessor
                    }
                    None => here,
                };
                for blocked in &mut objects {
                    for dispute in &mut blocked.disputes {
                        dispute.standing = standing(&dispute.rival, dispute.standing);
                    }
                    // Nothing was refused there, so only an earlier name is ground for a fix.
                    let is_related = blocked.count == 0;
                    advice::prescribe(&mut blocked.disputes, keep.filter(|_| !is_related));
                    blocked.disputes.retain(|it| {
                        !is_related
                            || it.cure == Cure::TakeOver
                            || it.standing == Standing::Aggregator
                    });
                }
                let disputes = objects.into_iter().flat_map(|it| &mut it.disputes);
                advice::withhold_force(disputes.collect(), is_whole && !applies.is_cut);
            }
        }
        if let Some(predecessor) = predecessor {
            pool(&mut settled, predecessor, client.is_deployer());
        }
        settled
    }
}

fn is_guess(standing: Standing) -> bool {
    standing.is_open() || matches!(standing, Standing::Renamed | Standing::SameFields)
}

/// For each manager, a finding that also holds for the deploy's other objects.
fn standings_elsewhere(objects: &[&mut Blocked]) -> BTreeMap<String, Standing> {
    let mut found = BTreeMap::new();
    for blocked in objects {
        for dispute in &blocked.disputes {
            let manager = dispute.rival.manager.clone();
            let is_at_work = matches!(
                dispute.standing,
                Standing::WroteSince | Standing::StillApplies
            );
            if is_at_work && blocked.count > 0 {
                found.insert(manager, Standing::WroteSince);
            } else if dispute.standing.is_former() {
                found.entry(manager).or_insert(dispute.standing);
            }
        }
    }
    found
}

/// An operator is in the way on several objects too. It comes after the client, and the client's
/// names are not made from its name.
fn precedes(rival: &Rival, standing: Standing, applier: &str) -> bool {
    standing == Standing::Earlier || applier.starts_with(&format!("{}-", rival.manager))
}

/// Whether the client has several managers, each for one object of its own.
fn applies_apart(evidence: &ClientRecord) -> bool {
    let objects = evidence.refused.values().flat_map(refused_objects);
    let count = objects
        .map(|(object, _)| object)
        .collect::<BTreeSet<_>>()
        .len();
    let has_one = |applies| refused_objects(applies).count() == 1;
    // Two names may be two tools, unless they start alike.
    let starts = BTreeSet::from_iter(evidence.refused.keys().map(|name| name.split('-').next()));
    let is_pattern = count > 2 || (count == 2 && starts.len() == 1);
    is_pattern && count == evidence.refused.len() && evidence.refused.values().all(has_one)
}

fn refused_objects(applies: &RefusedApplies) -> impl Iterator<Item = (&Object, &Blocked)> {
    applies.objects.iter().filter(|(_, it)| it.count > 0)
}

/// The one manager in the way of a client that makes up a name for each object.
fn predecessor(evidence: &ClientRecord) -> Option<&str> {
    let appliers = || evidence.refused.keys();
    let are_generated = appliers().all(|name| names::is_generated(name));
    let objects = evidence.refused.values().flat_map(refused_objects);
    let disputes = objects.flat_map(|(_, blocked)| &blocked.disputes);
    let on_object = Vec::from_iter(disputes.filter(|it| it.rival.subresource.is_empty()));
    let first = on_object.first()?.rival.manager.as_str();
    let is_sole = (on_object.iter()).all(|it| it.rival.manager == first && is_guess(it.standing));
    // A generated name was itself for one object only.
    let is_general = !names::is_generated(first) && !names::is_by_hand(first);
    (is_sole && is_general && (are_generated || applies_apart(evidence))).then_some(first)
}

/// A takeover only releases fields, which helps whoever applies next. So one registration, under the
/// start that the names share, serves them all. `yield` does go by name, and is not pooled.
fn pool(evidence: &mut ClientRecord, predecessor: &str, is_enforced: bool) {
    // An answer is about one object. So is a guess, unless an audit comes first.
    let holds_for_all = |it: Standing| it == Standing::Renamed || (it.is_former() && !is_enforced);
    let is_plain = |blocked: &Blocked| {
        (blocked.disputes.iter()).all(|it| it.cure == Cure::TakeOver && holds_for_all(it.standing))
    };
    let takes_over = |applies: &RefusedApplies| {
        !applies.objects.is_empty() && applies.objects.values().all(is_plain)
    };
    if !evidence.refused.values().all(takes_over) {
        return;
    }
    let mut pooled = RefusedApplies {
        is_open: true,
        ..RefusedApplies::default()
    };
    let name = shared_start(
        evidence.refused.keys().map(|name| names::stem(name)),
        predecessor,
    );
    for applies in std::mem::take(&mut evidence.refused).into_values() {
        for (object, mut blocked) in applies.objects {
            // The shared name never applies, so it can inherit nothing.
            blocked
                .disputes
                .iter_mut()
                .for_each(|it| it.would_prune = false);
            pooled.add(object, blocked);
        }
    }
    evidence.refused.insert(name, pooled);
}

/// The words that all `names` start with, or else the first name.
fn shared_start<'a>(mut names: impl Iterator<Item = &'a str>, taken: &str) -> String {
    let first = names.next().unwrap_or_default();
    let mut words = Vec::from_iter(first.split('-'));
    for name in names {
        let same = words.iter().zip(name.split('-'));
        words.truncate(same.take_while(|(own, other)| *own == other).count());
    }
    let start = words.join("-");
    let is_usable = names::is_nameable(&start) && start != taken;
    if is_usable { start } else { first.to_owned() }
}
