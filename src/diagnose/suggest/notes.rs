//! The comments of a registration that is to be audited first: its evidence, and what to do next.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use super::{record::Client, wishes::Need};
use crate::{
    diagnose::builder::{Draft, naming::PLACEHOLDER},
    engine::registration::ENABLED_LABEL,
};

/// How many notes of one sort are worth reading.
pub(super) const MAX_NOTES: usize = 10;

/// `needs` are those that `draft` serves. `namespaces` are DNS labels, so they can be pasted into a shell.
pub(super) fn of(
    client: &Client,
    draft: &Draft,
    needs: &[&Need],
    namespaces: &[String],
) -> Vec<String> {
    let mut notes = sightings(client, needs);
    let mut seen = BTreeSet::new();
    let remarks = needs.iter().flat_map(|need| &need.remarks);
    notes.extend(remarks.filter(|it| seen.insert(*it)).cloned());
    if let Some(ownership) = &draft.registration.spec.ownership {
        if ownership.manager == PLACEHOLDER {
            notes.push("The log does not show the field manager that applies. Run this again with --field-manager.".into());
        }
        notes.push("Audit mode changes nothing. Check that its former managers no longer have a say in these objects, and then set `mode: Enforce`.".into());
    }
    if needs.iter().any(|need| need.is_stale_write) {
        notes.push("A controller that tries again gains little from a registration. Audit mode shows what would be rescued, and which settings are safe:".into());
        notes.push(format!(
            "  deconflict report {} --propose",
            draft.registration.name()
        ));
    }
    if !namespaces.is_empty() && !client.is_deployer() {
        notes.push("It takes effect in namespaces that opt in:".into());
        notes.push(format!(
            "  kubectl label namespace {} {ENABLED_LABEL}=true",
            namespaces.join(" ")
        ));
    }
    notes
}

fn sightings(client: &Client, needs: &[&Need]) -> Vec<String> {
    let (seen, related): (Vec<&Need>, Vec<&Need>) = needs.iter().partition(|need| need.count > 0);
    let mut sorts = BTreeMap::new();
    for need in seen {
        sorts.entry(&need.what).or_insert((0, &need.example)).0 += need.count;
    }
    let mut sorts = Vec::from_iter(sorts);
    sorts.sort_by_key(|(_, (count, _))| Reverse(*count));
    let count: u64 = sorts.iter().map(|(_, (count, _))| count).sum();
    let mut notes = vec![match client {
        Client::Applier(_) => format!("Objects whose managedFields will block an apply: {count}"),
        _ => format!("409s of {}: {count}", client.user()),
    }];
    for (what, (count, example)) in sorts.iter().take(MAX_NOTES) {
        notes.push(format!("  {count} on {what} (such as {example})"));
    }
    if sorts.len() > MAX_NOTES {
        notes.push(format!("  and {} more sorts", sorts.len() - MAX_NOTES));
    }
    if !related.is_empty() {
        notes.push(format!(
            "Objects in the cluster that the same managers may block next: {}",
            related.len()
        ));
        notes.extend(
            related
                .iter()
                .take(MAX_NOTES)
                .map(|it| format!("  {}", it.example)),
        );
    }
    if matches!(client, Client::Applier(_)) {
        notes.push(format!(
            "managedFields name no users: put the applier's subject in place of {PLACEHOLDER}."
        ));
    }
    notes
}
