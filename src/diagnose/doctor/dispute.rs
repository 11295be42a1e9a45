//! The other managers that own what the client's manifest sets, and the cure for each.

use std::collections::BTreeSet;

use serde_json::Value;

use super::{
    basics::Basics,
    case::Case,
    finding::{Finding, OWNERS, Status},
    offer, permissions,
};
use crate::{
    diagnose::{
        advice::{self, Apply, Cure, Rival, Standing, Tool, fields, wording},
        builder::enforcing,
    },
    engine::{
        ownership::{Entry, Migration, entries, is_written_by_helm},
        registration::OWN_NAME,
    },
};

/// `object` is as the sweep will leave it.
pub(super) fn check(case: &Case<'_>, basics: &Basics, object: &Value, manager: &str) -> Finding {
    let sight = case.sight.filter(|_| case.subresource.is_empty());
    let tool = if is_written_by_helm(object, manager) {
        Tool::Helm
    } else {
        Tool::of_manager(manager)
    };
    let unseen = Apply {
        manager,
        group: &case.resource.group,
        resource: &case.resource.plural,
        object: Some(object),
        ..Apply::default()
    };
    let mut apply = sight.map_or(unseen, |it| it.apply(manager, tool));
    apply.manifests = apply.manifests.filter(|_| tool == Tool::Helm);
    let others =
        Vec::from_iter(entries(object).filter_map(|it| possible_rival(case, object, manager, it)));
    let rivals = match sight.filter(|_| apply.manifests.is_some()) {
        Some(sight) => match sight.predict(manager) {
            Ok(rivals) => rivals,
            Err(error) => return OWNERS.unread("the chart's manifest", &error),
        },
        // With no manifest at hand, the replicas are what it most likely sets.
        None => (entries(object).filter(|it| it.subresource() == "scale" && sight.is_some()))
            .filter(|&it| apply.shared_with(it).is_empty())
            .filter_map(|it| possible_rival(case, object, manager, it))
            .collect(),
    };
    let exemption = apply.exemption(case.namespace, case.name, &case.site.namespace);
    let mut disputes = apply.disputes(&rivals, sight, exemption);
    disputes.retain(|it| it.standing == Standing::Changed || it.rival.is_in_the_way(object));
    if !disputes.is_empty() {
        advice::prescribe(&mut disputes, None);
        return conflict(case, basics, apply, disputes);
    }
    if others.is_empty() {
        return OWNERS.pass(format!("No other manager is in the way of {manager}."));
    }
    let describe = |rival: &Rival| format!("{} {}.", rival.manager, apply.writer_standing(rival));
    let message = format!(
        "An apply as {manager} conflicts if it changes a field of another manager, and `deconflict suggest --error` then gives the cure. {}",
        Vec::from_iter(BTreeSet::from_iter(others.iter().map(describe))).join(" ")
    );
    OWNERS.found(Status::Warn, message)
}

/// An apply to the object does not reach the status, but a status entry can own annotations too.
fn possible_rival(
    case: &Case<'_>,
    object: &Value,
    manager: &str,
    entry: Entry<'_>,
) -> Option<Rival> {
    let is_own = entry.manager() == OWN_NAME
        || entry.is_apply_of(manager, case.subresource)
        || Migration::of(entry, manager, object) == Some(Migration::ByHelm);
    let mut rival = Rival::of_entry(entry);
    if entry.subresource() == "status" && case.subresource != "status" {
        rival.fields.retain(|it| !fields::lies_in(it, &["status"]));
    }
    (!is_own && !rival.fields.is_empty()).then_some(rival)
}

fn conflict(
    case: &Case<'_>,
    basics: &Basics,
    apply: Apply<'_>,
    disputes: Vec<advice::Dispute>,
) -> Finding {
    let ownership = advice::ownership(apply.manager, &disputes);
    let on = if apply.manifests.is_some() {
        "on"
    } else {
        "if it sets"
    };
    let mut lines = Vec::from_iter(disputes.iter().map(|it| {
        let (fields, owner) = (it.rival.listed_fields(), &it.rival.manager);
        format!(
            "An apply as {} conflicts {on} {fields}: {owner} {}.",
            apply.manager, it.standing
        )
    }));
    // Force acts on the whole deploy, of which this is one object.
    let needs_more = disputes
        .iter()
        .any(|it| matches!(it.cure, Cure::Force | Cure::Ask));
    let findings = disputes.into_iter().map(|dispute| wording::Finding {
        release: None,
        object: format!("{}/{}", case.resource.qualified_name(), case.name),
        manager: apply.manager.to_owned(),
        tool: apply.tool,
        dispute,
    });
    lines.extend(wording::cures(&Vec::from_iter(findings)));
    lines.extend(needs_more.then(|| {
        "`deconflict suggest --error` reads the deploy's error, shows what forcing it would overwrite, and takes --keep.".to_owned()
    }));
    let offered =
        ownership.and_then(|it| offer::register(case, basics, enforcing(Some(it)), false));
    Finding {
        fix: offered.map(|(name, command)| {
            format!("{command} && {}", permissions::grant(case.site, &name))
        }),
        ..OWNERS.found(
            Status::Fail,
            Vec::from_iter(lines.iter().map(|it| it.trim())).join(" "),
        )
    }
}
