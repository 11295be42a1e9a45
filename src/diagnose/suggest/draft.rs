//! From the evidence about one client to its registrations and their comments.

use std::collections::{BTreeMap, BTreeSet};

use super::{
    Suggestion,
    naming::{self, PLACEHOLDER},
    parts::{self, Part},
    record::{Client, ClientRecord},
};
use crate::{
    diagnose::rivals::names::AGGREGATOR,
    engine::registration::{
        ENABLED_LABEL, KUBE_SYSTEM, Mode, Operator, Ownership, RegisteredClient,
        RegisteredClientSpec, Requirement, ResourceRule, Strategy,
    },
};

/// The CustomResourceDefinition's limits.
const MAX_RULES: usize = 256;
const MAX_FORMER_MANAGERS: usize = 64;
const MAX_YIELDED: usize = 64;
/// How many notes of one sort are worth reading.
pub(super) const MAX_NOTES: usize = 10;

/// `is_pasted` says that the evidence is one error, which the registration is to end at once.
pub(super) fn suggestions(
    client: &Client,
    evidence: &ClientRecord,
    is_pasted: bool,
) -> Vec<Suggestion> {
    let parts = parts::divide(evidence, is_pasted);
    let suggest = |part: &Part<'_>| {
        let name = name(client, part, is_pasted);
        let mut notes = if is_pasted {
            Vec::new()
        } else {
            sightings(client, part)
        };
        notes.extend(
            part.reasons
                .iter()
                .take(MAX_NOTES)
                .copied()
                .flatten()
                .cloned(),
        );
        if is_pasted {
            notes.push(subject_note(client, part));
            notes.push("If this user has another registration for these objects, only the first by name applies to a write.".into());
        }
        notes.extend(caveats(part, evidence));
        if parts.len() > 1 && !is_pasted {
            notes.push(format!(
                "This client needs {} registrations, since ownership, preserve and kubeSystem hold for all that one covers.",
                parts.len()
            ));
            notes.push("No two cover the same write, so none hides another. Keep it so: the first by name decides.".into());
        }
        let mut spec = spec(client, part, &mut notes);
        if is_pasted && part.manager.is_some() {
            spec.mode = Mode::Enforce;
            // Enforce would also merge the client's stale writes, and nobody asked for that.
            if !part.has_stale_writes() {
                spec.stale_writes.strategy = Strategy::Reject;
            }
        }
        notes.extend(advice(part, &name));
        let namespaces = part.namespaces.iter().filter(|name| naming::is_label(name));
        let namespaces: Vec<_> = namespaces.map(|&name| name.to_owned()).collect();
        if !is_pasted {
            notes.extend(opt_in_command(&namespaces));
        }
        let registration = RegisteredClient::new(&name, spec);
        Suggestion {
            registration,
            notes,
            namespaces,
        }
    };
    parts.iter().map(suggest).collect()
}

fn spec(client: &Client, part: &Part<'_>, notes: &mut Vec<String>) -> RegisteredClientSpec {
    let user = match client {
        Client::User(user) => user,
        Client::Applier(_) => PLACEHOLDER,
    };
    let mut spec = RegisteredClientSpec {
        subjects: vec![naming::subject(user)],
        resources: truncated(rules(part), MAX_RULES, "rules", notes),
        cluster_scoped: part.cluster_scoped,
        kube_system: part.namespaces.contains(KUBE_SYSTEM),
        mode: Mode::Audit,
        ..RegisteredClientSpec::default()
    };
    if part.is_bound && !part.namespaces.is_empty() {
        spec.namespace_selector.match_expressions.push(Requirement {
            key: "kubernetes.io/metadata.name".to_owned(),
            operator: Operator::In,
            values: part.namespaces.iter().map(|&name| name.into()).collect(),
        });
    }
    if let Some(manager) = part.manager {
        // The manager's own updates are taken over unasked, but not by a registration that only yields.
        let only_yields = !part.yields.is_empty() && part.owners.iter().all(|&it| it == manager);
        let others = part
            .owners
            .iter()
            .filter(|&&owner| owner != manager || only_yields);
        let others = others.map(|&owner| owner.to_owned()).collect();
        spec.ownership = Some(Ownership {
            manager: manager.to_owned(),
            former_managers: truncated(others, MAX_FORMER_MANAGERS, "former managers", notes),
            r#yield: truncated(
                part.yields.iter().copied().cloned().collect(),
                MAX_YIELDED,
                "yielded paths",
                notes,
            ),
            ..Ownership::default()
        });
    }
    if part.has_aggregated_roles() {
        spec.preserve.extend("/rules".parse().ok());
    }
    spec
}

fn rules(part: &Part<'_>) -> Vec<ResourceRule> {
    let mut alike: BTreeMap<_, Vec<String>> = BTreeMap::new();
    let all = BTreeSet::new();
    for (endpoint, names) in &part.rules {
        let names = if part.is_open { &all } else { names };
        let resources = alike.entry((&endpoint.group, names)).or_default();
        resources.push(super::join(&endpoint.resource, '/', &endpoint.subresource));
    }
    let mut rules = Vec::new();
    for ((group, names), resources) in alike {
        rules.extend(resources.chunks(MAX_RULES).map(|resources| ResourceRule {
            api_groups: vec![group.clone()],
            resources: resources.to_vec(),
            resource_names: names.iter().map(|&name| name.to_owned()).collect(),
            stale_writes: None,
        }));
    }
    rules
}

/// Applying a later output should replace a registration and add no rival. So the name depends on
/// this part alone, and not on what else the evidence holds.
fn name(client: &Client, part: &Part<'_>, is_pasted: bool) -> String {
    let sort = match part.manager {
        None => "stale-writes",
        Some(_) if part.has_aggregated_roles() => "aggregated-roles",
        Some(_) if !part.yields.is_empty() => "yield",
        Some(_) if part.namespaces.is_empty() => "cluster-ownership",
        Some(_) => "ownership",
    };
    let manager = part.manager.map(naming::label).unwrap_or_default();
    let need = super::join(sort, '.', &manager);
    let mut name = match client {
        Client::User(user) => format!("{}.{need}", naming::user_labels(user)),
        Client::Applier(_) => need,
    };
    // A namespace is in only one bound part of a manager, so the first tells the parts apart.
    if let Some(namespace) = part.namespaces.first().filter(|_| part.is_bound) {
        name = format!("{name}.{}", naming::label(namespace));
    }
    // Replacing a yield would end it for the paths that it had, and an error shows only some of
    // the objects. So these get a name that no registration for anything else has.
    if is_pasted || !part.yields.is_empty() {
        let yields = Vec::from_iter(part.yields.iter().map(ToString::to_string));
        let contents = serde_json::json!([rules(part), part.namespaces, part.owners, yields]);
        name = format!("{name}.{}", naming::checksum(&contents.to_string()));
    }
    naming::within_limit(name)
}

fn subject_note(client: &Client, part: &Part<'_>) -> String {
    let (Client::User(user) | Client::Applier(user)) = client;
    match part.manager {
        Some(manager) if user == PLACEHOLDER => format!(
            "This is for applies as {manager}. Put the user in place of {PLACEHOLDER}, or give --as."
        ),
        Some(manager) => format!(
            "This is for {user}, who applies as {manager}. If not, give --as or --field-manager."
        ),
        None => format!(
            "This is for stale writes of {user}. If they were to the status, add /status to the resource."
        ),
    }
}

fn sightings(client: &Client, part: &Part<'_>) -> Vec<String> {
    let mut sightings: Vec<_> = part.sightings.iter().collect();
    sightings.sort_by_key(|(_, (count, _))| std::cmp::Reverse(*count));
    let count: u64 = sightings.iter().map(|(_, (count, _))| count).sum();
    let mut notes = vec![match client {
        Client::User(user) => format!("409s of {user}: {count}"),
        Client::Applier(_) => format!("Objects whose managedFields will block an apply: {count}"),
    }];
    for (what, (count, example)) in sightings.iter().take(MAX_NOTES) {
        notes.push(format!("  {count} on {what} (such as {example})"));
    }
    if sightings.len() > MAX_NOTES {
        notes.push(format!("  and {} more sorts", sightings.len() - MAX_NOTES));
    }
    if !part.related.is_empty() {
        let count = part.related.len();
        notes.push(format!(
            "Objects in the cluster that the same managers may block next: {count}"
        ));
        let first = part.related.iter().take(MAX_NOTES);
        notes.extend(first.map(|object| format!("  {object}")));
    }
    if matches!(client, Client::Applier(_)) {
        notes.push(format!(
            "managedFields name no users: put the applier's subject in place of {PLACEHOLDER}."
        ));
    }
    notes
}

/// Where the evidence is thin or was cut.
fn caveats(part: &Part<'_>, evidence: &ClientRecord) -> Vec<String> {
    let mut notes: Vec<_> = part.remarks.iter().take(MAX_NOTES).cloned().collect();
    if let Some(applies) = part.manager.and_then(|name| evidence.refused.get(name)) {
        notes.extend(
            applies
                .remarks
                .iter()
                .filter(|_| !part.owners.is_empty())
                .cloned(),
        );
        notes.extend(applies.is_cut.then(|| parts::too_many("objects")));
    }
    if part.manager == Some(PLACEHOLDER) {
        notes.push("The log does not show the field manager that applies. Run this again with --field-manager.".into());
    }
    if part.has_stale_writes() && evidence.unexplained > 0 {
        notes.push(format!(
            "Patches whose 409 has no message, and may be a refused apply: {}. `deconflict suggest -A` looks for the owners.",
            evidence.unexplained
        ));
    }
    notes
}

fn advice(part: &Part<'_>, name: &str) -> Vec<String> {
    let mut notes = Vec::new();
    let is_former = |&owner: &&str| Some(owner) != part.manager && owner != AGGREGATOR;
    if part.owners.iter().any(is_former) {
        notes.push(
            "Keep under formerManagers only those that no longer have a say in these objects."
                .into(),
        );
    }
    if part.is_open {
        notes.push("This client has a field manager for each object. So no object is named, and the former manager loses its fields on all of these resources in these namespaces, whoever applies next.".into());
    }
    if part.former_sets.len() > 1 {
        notes.push("These objects have different former managers, and each manager listed loses its fields on all of them. Split the registration if one should stay on some.".into());
    }
    if part.has_aggregated_roles() {
        notes.push("The control plane fills the rules of an aggregated ClusterRole, and preserve keeps an apply from emptying them.".into());
        notes.push(
            "Add no other role here: the client's changes to its rules would be dropped.".into(),
        );
    }
    if part.namespaces.contains(KUBE_SYSTEM) {
        notes.push("kubeSystem covers the named objects in kube-system, and no others.".into());
    }
    if part.has_stale_writes() {
        notes.push("A controller that tries again gains little from a registration. Audit mode shows what would be rescued, and which settings are safe:".into());
        notes.push(format!("  deconflict report {name} --propose"));
    }
    notes
}

/// People paste this into a shell, so it takes nothing but DNS labels.
fn opt_in_command(names: &[String]) -> Vec<String> {
    if names.is_empty() {
        return Vec::new();
    }
    vec![
        "It takes effect in namespaces that opt in:".to_owned(),
        format!(
            "  kubectl label namespace {} {ENABLED_LABEL}=true",
            names.join(" ")
        ),
    ]
}

fn truncated<T>(mut list: Vec<T>, limit: usize, what: &str, notes: &mut Vec<String>) -> Vec<T> {
    if list.len() > limit {
        notes.push(format!(
            "A registration holds {limit} {what}; {} more are left out.",
            list.len() - limit
        ));
        list.truncate(limit);
    }
    list
}
