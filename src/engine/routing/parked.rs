//! The writes to objects with parked fields.
//!
//! The object itself says that it has some, so these expressions are the same for every registration.
//! The ordinary entries review each such write. The one entry that fails closed gets the applies, and
//! has no selector, since a parked field needs it whatever becomes of a label.

use std::collections::BTreeSet;

use k8s_openapi::api::admissionregistration::v1::{MatchCondition, MutatingWebhook};

use super::{
    Destination, NAME_LABEL, Routing, Target, Trust,
    cel::{FIELD_MANAGER, SUBRESOURCE},
    condition::IS_UPDATE,
    requirement, rule, selector,
};
use crate::engine::{ownership::Mark, registration::OWN_NAME, schema::ResourceType};

/// The name of the configuration that holds the entry that fails closed, and of the ClusterRole that
/// holds the rights for a hand-back.
pub(crate) const GUARD_NAME: &str = "deconflict-parked";
pub(crate) const GUARD_ENTRY: &str = "parked-fields.deconflict.dev";
/// A client whose call fails is shown the URL, so it holds no token.
pub(crate) const GUARD_PATH: &str = "/parked";
pub(crate) const GUARD_PROBE_ANSWER: &str = "deconflict: guarded";
/// Keeps that configuration until everything is handed back.
pub(crate) const GUARD_FINALIZER: &str = "deconflict.dev/hand-back";
/// The chart's last hook before an uninstall creates a ConfigMap with this label.
const UNINSTALL_LABEL: &str = "deconflict.dev/uninstall";
pub(crate) const UNINSTALL_PATH: &str = "/uninstall";
/// An earlier release had such entries fail closed for values whose owners it had removed.
pub(crate) const RELEASED_PREFIX: &str = "protect-";

/// The entry that fails closed for `resources`, and its probe. `holds_uninstall` adds the entry that makes
/// Helm wait.
pub(crate) fn guard(
    resources: &BTreeSet<Target>,
    holds_uninstall: bool,
    destination: &Destination,
    trust: &Trust,
) -> Routing {
    let rules = resources.iter().map(|(group, plural)| {
        // The status endpoint of a built-in kind also stores labels and annotations.
        let status = (!ResourceType::looks_custom(group)).then(|| format!("{plural}/status"));
        let endpoints = [plural.clone()].into_iter().chain(status);
        rule(group, endpoints.collect(), &["UPDATE"], "*")
    });
    let template = destination.template(GUARD_PATH, trust);
    let entry = MutatingWebhook {
        name: GUARD_ENTRY.into(),
        rules: Some(rules.collect()),
        match_conditions: Some(vec![MatchCondition {
            name: "applies-to-parked-fields".into(),
            expression: applies_to_parked_fields(),
        }]),
        failure_policy: Some("Fail".into()),
        ..template.clone()
    };
    let mut routing = Routing::default();
    routing
        .webhooks
        .extend((!resources.is_empty()).then_some(entry));
    routing
        .webhooks
        .extend(holds_uninstall.then(|| uninstall_gate(destination, trust)));
    routing.add_probe(template, GUARD_PROBE_ANSWER);
    routing
}

/// Helm 4 does not wait for a deleted object to go, but it does repeat a request that gets 429. The server
/// answers the hook with that for as long as this entry exists, and so until all is handed back.
fn uninstall_gate(destination: &Destination, trust: &Trust) -> MutatingWebhook {
    let only = |key, value| Some(selector(vec![requirement(key, "In", [value])]));
    MutatingWebhook {
        name: "uninstall.deconflict.dev".into(),
        rules: Some(vec![rule(
            "",
            vec!["configmaps".into()],
            &["CREATE"],
            "Namespaced",
        )]),
        namespace_selector: only(NAME_LABEL, destination.namespace.as_str()),
        object_selector: only(UNINSTALL_LABEL, "true"),
        failure_policy: Some("Fail".into()),
        ..destination.template(UNINSTALL_PATH, trust)
    }
}

/// The same test as [`is_under_review`](crate::engine::parking::is_under_review).
pub(super) fn is_under_review() -> String {
    let is_marked = has_any(&[Mark::Parked, Mark::HandedBack]);
    format!("{IS_UPDATE} && {SUBRESOURCE} == '' && {is_marked}")
}

/// With the same test as [`looks_applied`](crate::engine::parking::looks_applied). CEL has no variables,
/// so `[VALUE].exists(NAME, ...)` stands in for one. An expression that errors here refuses the write.
fn applies_to_parked_fields() -> String {
    let is_apply = "e.?operation.orValue('') == 'Apply'";
    format!(
        "{is_parked} && !request.?dryRun.orValue(false) && \
         ({SUBRESOURCE} == '' || object.metadata.?labels != oldObject.metadata.?labels || \
         object.metadata.?annotations != oldObject.metadata.?annotations) && \
         [[oldObject, object].map(o, o.metadata.?managedFields.orValue([]).filter(e, \
         e.?manager.orValue('') == {FIELD_MANAGER} && e.?subresource.orValue('') == {SUBRESOURCE}))].exists(own, \
         own.exists(es, es.exists(e, {is_apply})) && \
         own[1].all(e, {is_apply} || own[0].exists(b, b.?operation == e.?operation && b.?time == e.?time)))",
        is_parked = has_any(&[Mark::Parked]),
    )
}

/// deconflict's own patches are left out, or a hand-back would call for another.
fn has_any(marks: &[Mark]) -> String {
    let tests = Vec::from_iter(
        marks
            .iter()
            .map(|mark| format!("'{}' in e.fieldsV1", mark.key())),
    );
    format!(
        "oldObject.metadata.?managedFields.orValue([]).exists(e, has(e.fieldsV1) && type(e.fieldsV1) == map && ({})) && \
         {FIELD_MANAGER} != '{OWN_NAME}'",
        tests.join(" || ")
    )
}
