//! Has the namespace opted in, and does a registration cover this client and object?

use kube::Client;
use serde_json::{Value, json};

use super::{
    basics::Basics,
    case::Case,
    finding::{Check, Finding, Status},
    offer,
    site::Site,
};
use crate::{
    cluster::lookup,
    diagnose::shell::quote,
    engine::{
        decision::{Environment, Reason, Write, cover},
        object::Labels,
        registration::{
            ENABLED_LABEL, Exemption, KUBE_SYSTEM, Mode, ReadyReason, RegisteredClient,
            StaleWrites, Strategy, Target, opted_in, opted_out, passes_webhooks,
        },
    },
};

pub(super) const NAMESPACE: Check = Check("namespace");
pub(super) const REGISTRATION: Check = Check("registration");

/// Also gives the namespace's labels, if they could be read.
pub(super) async fn namespace(client: &Client, case: &Case<'_>) -> (Finding, Option<Labels>) {
    let Some(name) = case.namespace else {
        let finding = NAMESPACE.skip("The object is cluster-scoped.");
        return (finding, Some(Labels::new()));
    };
    let labels = lookup::namespace_labels(client, name).await;
    let finding = match &labels {
        _ if case.site.never_touches(name) => NAMESPACE.skip(format!("{name} cannot opt in.")),
        Ok(labels) if opted_in(labels) => NAMESPACE.pass(format!("{name} has opted in.")),
        Ok(_) => NAMESPACE.fail(format!("{name} has not opted in."), opt_in(case.site, name)),
        Err(error) => NAMESPACE.unread("the namespace", error),
    };
    (finding, labels.ok())
}

pub(super) fn opt_in(site: &Site, namespace: &str) -> String {
    site.shell.kubectl(format_args!(
        "label namespace {} {ENABLED_LABEL}=true --overwrite",
        quote(namespace)
    ))
}

/// Also gives the registration that covers the write once the namespace has opted in.
pub(super) fn check<'c>(
    case: &Case<'_>,
    basics: &'c Basics,
    object: Option<&Value>,
    namespace_labels: Option<Labels>,
) -> (Vec<Finding>, Option<&'c RegisteredClient>) {
    if let Err(error) = &basics.stored
        && error.code() != Some(404)
    {
        return (vec![REGISTRATION.unread("the registrations", error)], None);
    }
    // One that only observes helps no write.
    let helping = basics.registrations().iter();
    let registrations = helping.filter(|found| !found.spec.only_observes());
    let mut findings = unusable(case.site, basics);
    let knows_namespace = namespace_labels.is_some();
    let mut labels = namespace_labels.unwrap_or_default();
    labels.insert(ENABLED_LABEL.to_owned(), "true".to_owned());
    let environment = Environment {
        resource: case.resource,
        namespace_labels: &labels,
        own_namespace: &case.site.namespace,
    };
    let write = Write {
        user: case.user.clone(),
        namespace: case.namespace.map(str::to_owned),
        name: case.name.to_owned(),
        subresource: case.subresource.to_owned(),
        object: object.cloned().unwrap_or_default(),
        ..Write::default()
    };
    let reason = match cover(&write, environment, registrations.clone()) {
        Ok(first) => {
            findings.extend(covered(case, first, basics));
            let covers = |other: &&RegisteredClient| cover(&write, environment, [*other]).is_ok();
            findings.extend(registrations.filter(covers).skip(1).map(|hidden| {
                let (hidden, first) = (hidden.name(), first.name());
                let message = format!("{hidden} is hidden: it covers this write too, but {first} comes first by name and decides.");
                REGISTRATION.found(Status::Warn, message)
            }));
            return (findings, Some(first));
        }
        Err(reason) => reason,
    };
    let is_guess = (reason == Reason::NamespaceNotSelected && !knows_namespace)
        || (reason == Reason::ObjectNotSelected && object.is_none());
    let finding = if is_guess {
        let message = "A registration has a selector, and the labels that it tests cannot be read.";
        REGISTRATION.found(Status::Warn, message).incomplete()
    } else if lacks_only_kube_system(case, &write.object) {
        // Setting kubeSystem on an existing one would open all of its objects there, not just this.
        let message = format!(
            "An object in {KUBE_SYSTEM} is covered only by a registration that has kubeSystem and names it ({reason})."
        );
        Finding {
            fix: offer::audit(case, basics, true),
            ..REGISTRATION.found(Status::Fail, message)
        }
    } else {
        let is_nearest = |registration: &&RegisteredClient| {
            cover(&write, environment, [*registration]).is_err_and(|own| own == reason)
        };
        let nearest = registrations.clone().find(is_nearest);
        Finding {
            fix: remedy(case, reason, nearest, basics),
            ..REGISTRATION.found(Status::Fail, format!("{} ({reason}).", reason.summary()))
        }
    };
    findings.push(finding);
    (findings, None)
}

/// Whether a registration could cover an object in kube-system that none covers now.
fn lacks_only_kube_system(case: &Case<'_>, object: &Value) -> bool {
    let target = Target {
        group: &case.resource.group,
        resource: &case.resource.plural,
        subresource: case.subresource,
        namespace: case.namespace,
        name: case.name,
        labels: &Labels::new(),
        namespace_labels: &Labels::new(),
    };
    case.namespace == Some(KUBE_SYSTEM)
        && !opted_out(object)
        && Exemption::of(&target, &[object], &case.site.namespace).is_none()
}

/// The stored registrations that this program cannot read. A server of a later release may.
pub(super) fn unusable(site: &Site, basics: &Basics) -> Vec<Finding> {
    let unusable = basics.stored.iter().flat_map(|stored| &stored.unusable);
    unusable
        .map(|(name, cause)| {
            let message = format!("This release cannot read {name}: {cause}");
            let finding = REGISTRATION.found(Status::Warn, message).incomplete();
            finding.fixed_by(site.shell.edit_registration(name))
        })
        .collect()
}

/// What is wrong with its `Ready` condition, but for the causes that have checks of their own.
pub(super) fn unready(
    site: &Site,
    registration: &RegisteredClient,
    basics: &Basics,
) -> Option<Finding> {
    let name = registration.name();
    // The spec shows this, so it needs no server.
    if let Some(cause) = registration.spec.unprotectable() {
        let message = format!("{name} asks for the impossible: {cause}.");
        return Some(REGISTRATION.fail(message, site.shell.edit_registration(name)));
    }
    let ready = registration.readiness()?;
    if !basics.has_server {
        let message = format!(
            "{name} still says Ready, but the server that wrote that is gone. Its writes get no help."
        );
        return ready
            .holds
            .then(|| REGISTRATION.found(Status::Warn, message));
    }
    if ready.reason == Some(ReadyReason::AwaitingResource) {
        let message = format!("{name} may have a misspelt resource: {}.", ready.message);
        return Some(REGISTRATION.found(Status::Warn, message));
    }
    let lacks_right = matches!(
        ready.reason,
        Some(ReadyReason::MissingPermission | ReadyReason::RoleOutdated)
    );
    let reason = (ready.reason).map_or_else(String::new, |reason| format!(" ({reason})"));
    (!ready.holds && !ready.blames_route() && !lacks_right).then(|| {
        REGISTRATION.fail(
            format!("{name} is not Ready: {}{reason}", ready.message),
            site.shell.edit_registration(name),
        )
    })
}

fn covered(case: &Case<'_>, registration: &RegisteredClient, basics: &Basics) -> Vec<Finding> {
    let name = registration.name();
    let patch = |spec| {
        case.site
            .shell
            .patch_registration(name, &json!({"spec": spec}))
    };
    let mut findings = Vec::new();
    if registration.spec.mode == Mode::Audit {
        findings.push(REGISTRATION.fail(
            format!("{name} is in Audit mode, which changes nothing. Enforce it only if `deconflict report` advises that."),
            patch(json!({"mode": "Enforce"})),
        ));
    }
    let spec = &registration.spec;
    let rules = spec.stale_writes_to(case.resource, case.subresource, case.name);
    if rules.strategy == Strategy::Reject {
        let but = if rules.ignores_version() {
            " other than applies"
        } else {
            ""
        };
        let message = format!(
            "{name} has the strategy Reject, so stale writes{but} keep their 409. Change that only if an audit shows them safe to merge."
        );
        let rule = spec.rule_for(case.resource, case.subresource, case.name);
        let has_own = |index: &usize| {
            spec.resources
                .get(*index)
                .is_some_and(|rule| rule.stale_writes.is_some())
        };
        let fix = match rule.filter(has_own) {
            Some(index) => {
                let path = format!("/spec/resources/{index}/staleWrites/strategy");
                case.site.shell.patch_registration(
                    name,
                    &json!([{"op": "add", "path": path, "value": "Merge"}]),
                )
            }
            None => patch(json!({"staleWrites": {"strategy": "Merge"}})),
        };
        findings.push(REGISTRATION.found(Status::Warn, message).fixed_by(fix));
    }
    findings.extend(unready(case.site, registration, basics));
    if findings.is_empty() {
        findings.push(REGISTRATION.pass(format!("{name} covers this user and object.")));
    }
    findings
}

fn remedy(
    case: &Case<'_>,
    reason: Reason,
    nearest: Option<&RegisteredClient>,
    basics: &Basics,
) -> Option<String> {
    let name = nearest.map(RegisteredClient::name);
    let patch = |patch| Some(case.site.shell.patch_registration(name?, &patch));
    match reason {
        // A plain rule for such a resource would cover nothing.
        Reason::NotRegistered | Reason::ResourceNotCovered
            if !passes_webhooks(&case.resource.group) =>
        {
            None
        }
        Reason::NotRegistered => offer::audit(case, basics, false),
        Reason::ResourceNotCovered if has_choices(nearest?) => offer::audit(case, basics, true),
        Reason::ResourceNotCovered => {
            patch(json!([{"op": "add", "path": "/spec/resources/-", "value": case.rule()}]))
        }
        Reason::ClusterScoped => patch(json!({"spec": {"clusterScoped": true}})),
        Reason::OptedOut => Some(case.site.shell.kubectl(format_args!(
            "label {} {ENABLED_LABEL}-",
            case.object_arguments()
        ))),
        Reason::NamespaceNotSelected | Reason::ObjectNotSelected => {
            Some(case.site.shell.edit_registration(name?))
        }
        _ => None,
    }
}

/// These settings were chosen for the objects that it covers now, and would act on any that is added.
fn has_choices(registration: &RegisteredClient) -> bool {
    let spec = &registration.spec;
    !spec.preserve.is_empty()
        || spec.ownership.is_some()
        || spec.kube_system
        || spec.stale_writes != StaleWrites::default()
}
