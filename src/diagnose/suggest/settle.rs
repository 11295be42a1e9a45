//! Decides what to do about each rival, once all the evidence about a client is in.
//!
//! `formerManagers` holds for every object of a registration. So a manager that is at work on one
//! refused object is a former name on none, and one that is a former name elsewhere may be so here.

use std::collections::{BTreeMap, BTreeSet};

use super::{
    Survey,
    record::{Blocked, Client, ClientRecord, Object, RefusedApplies},
};
use crate::diagnose::rivals::{Cure, Rival, Standing, names};

impl Survey {
    /// The evidence with `owners`, `yields` and `reasons` filled in, and only the objects that a
    /// registration helps. Also the advice on those that none does.
    pub(super) fn settle(
        &self,
        client: &Client,
        evidence: &ClientRecord,
    ) -> (ClientRecord, Vec<String>) {
        let (mut settled, mut advice) = (evidence.clone(), Vec::new());
        let predecessor = predecessor(evidence);
        // An error shows only the objects that failed, so one operator may be in the way on them all.
        let of_all = predecessor.filter(|_| !self.is_pasted && applies_apart(evidence));
        for (applier, applies) in &mut settled.refused {
            let elsewhere = standings_elsewhere(applies);
            let standing = |rival: &Rival, here: Standing| match elsewhere.get(&rival.manager) {
                _ if here <= Standing::Itself => here,
                Some(Standing::WroteSince) => Standing::WroteSince,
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
            for blocked in applies.objects.values_mut() {
                for (rival, here) in &mut blocked.rivals {
                    *here = standing(rival, *here);
                }
            }
            let rivals = applies.objects.values().flat_map(|it| &it.rivals);
            let former = rivals.filter(|(_, standing)| standing.is_former());
            let former: BTreeSet<_> = former.map(|(rival, _)| rival.manager.clone()).collect();
            applies.objects.retain(|object, blocked| {
                let is_helped = prescribe(applier, object, blocked, &former);
                if !is_helped {
                    advice.append(&mut blocked.reasons);
                }
                is_helped
            });
        }
        if let Some(predecessor) = predecessor {
            pool(&mut settled, predecessor);
        }
        (settled, advice)
    }
}

/// For each manager, the weightiest finding that also holds for the applier's other objects.
fn standings_elsewhere(applies: &RefusedApplies) -> BTreeMap<String, Standing> {
    let mut found = BTreeMap::new();
    for blocked in applies.objects.values() {
        for (rival, standing) in &blocked.rivals {
            if standing.is_former() || (*standing == Standing::WroteSince && blocked.count > 0) {
                let known = found.entry(rival.manager.clone()).or_insert(*standing);
                *known = (*standing).min(*known);
            }
        }
    }
    found
}

/// Whether a registration should name the object.
fn prescribe(
    applier: &str,
    object: &Object,
    blocked: &mut Blocked,
    former: &BTreeSet<String>,
) -> bool {
    let place = object.place("").describe();
    let mut is_exposed = false;
    for (rival, standing) in &blocked.rivals {
        let cure = standing.cure(&object.group, rival);
        let is_kept = matches!(cure, Cure::Yield | Cure::Omit(_));
        // A takeover that is meant for other objects would release what nothing protects here.
        is_exposed |= is_kept
            && (cure != Cure::Yield || blocked.count == 0)
            && rival.subresource.is_empty()
            && (former.contains(&rival.manager) || rival.manager == applier);
        match cure {
            Cure::TakeOver | Cure::Preserve => drop(blocked.owners.insert(rival.manager.clone())),
            Cure::Yield if blocked.count > 0 => blocked.yields.extend(rival.paths.iter().cloned()),
            Cure::Yield | Cure::Omit(_) => {}
        }
        if blocked.count > 0 {
            blocked
                .reasons
                .extend(explain(&place, rival, *standing, cure));
        }
    }
    !is_exposed && (!blocked.owners.is_empty() || !blocked.yields.is_empty())
}

/// The finding, and then the simplest cure.
pub(super) fn explain(place: &str, rival: &Rival, standing: Standing, cure: Cure) -> Vec<String> {
    let (manager, paths) = (&rival.manager, rival.listed_paths());
    let omit = format!("take {paths} out of the chart or manifest");
    let mut lines = vec![format!("{place}: {manager} {standing}.")];
    if (standing == Standing::WroteSince || standing.is_open()) && names::is_by_hand(manager) {
        lines.push("  If that was a change by hand which the manifest should undo, force the apply once, and register nothing. If its value should stay:".into());
    }
    match cure {
        Cure::TakeOver => lines.push(format!("  The takeover lets the apply set {paths}.")),
        Cure::Preserve | Cure::Yield => {
            lines.push(format!("  The simplest cure is to {omit}."));
            lines.push(
                "  If you cannot, a registration can let the apply pass and keep the live value. The first apply does so even if the manifest has just changed that value; a later change gets its 409."
                    .into(),
            );
        }
        Cure::Omit(obstacle) => {
            lines.push(format!("  The cure is to {omit}."));
            lines.push(format!("  The 409 stays until then: {obstacle}."));
        }
    }
    if standing.is_open() && !names::is_by_hand(manager) {
        lines.push(format!("  If you know that {manager} writes no more and the manifest's value should win, list it under formerManagers, with no yield."));
    }
    lines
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
    let are_generated = appliers().all(|name| names::stem(name) != name);
    let objects = evidence.refused.values().flat_map(refused_objects);
    let rivals = objects.flat_map(|(_, blocked)| &blocked.rivals);
    let on_object = Vec::from_iter(rivals.filter(|(rival, _)| rival.subresource.is_empty()));
    let first = on_object.first()?.0.manager.as_str();
    let is_sole = on_object
        .iter()
        .all(|(rival, standing)| rival.manager == first && *standing > Standing::Itself);
    // A generated name was itself for one object only.
    let is_general = names::stem(first) == first && !names::is_by_hand(first);
    (is_sole && is_general && (are_generated || applies_apart(evidence))).then_some(first)
}

/// A takeover only releases fields, which helps whoever applies next. So one registration, under the
/// start that the names share, serves them all. `yield` does go by name, and is not pooled.
fn pool(evidence: &mut ClientRecord, predecessor: &str) {
    let is_plain =
        |blocked: &Blocked| blocked.yields.is_empty() && blocked.owners.iter().eq([predecessor]);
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
        for (object, blocked) in applies.objects {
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
