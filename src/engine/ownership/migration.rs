//! The entries that a tool moves into its Apply entry by itself, when it turns to server-side apply.
//!
//! That is how it comes to prune what it wrote before. If a takeover released such an entry first, what
//! the manifest drops would stay for ever.

use serde_json::Value;

use super::{
    ANCIENT_CHANGES, BEFORE_FIRST_APPLY, Entry, FieldSet, UNNAMED_MANAGER, entries, has_anchor,
};
use crate::engine::{
    helm::RELEASE_NAME,
    object::{LAST_APPLIED, Object as _},
    path::Element,
};

const HELM: &str = "helm";

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Migration {
    /// Helm moves its own Update entry, just before it applies.
    ByHelm,
    /// kubectl moves the entries that own its last-applied annotation, just after it has applied.
    ByKubectl,
    /// So does kubectl under another field manager, but the name may as well be another tool's.
    Perhaps,
}

impl Migration {
    /// What the tool that applies as `manager` does with `entry`.
    pub(crate) fn of(entry: Entry<'_>, manager: &str, object: &Value) -> Option<Self> {
        let is_helm = || manager == HELM || is_written_by_helm(object, manager);
        if entry.is_apply() || !entry.subresource().is_empty() {
            None
        } else if entry.manager() == manager && is_helm() {
            Some(Self::ByHelm)
        } else if !owns_annotation(entry, LAST_APPLIED) || is_helm() {
            None
        } else if manager == "kubectl" || entry.manager() == manager {
            Some(Self::ByKubectl)
        } else {
            Some(Self::Perhaps)
        }
    }

    /// What has to stay in the entry, so that the tool still finds it.
    pub(super) fn signpost(self) -> FieldSet {
        let annotation = ["metadata", "annotations", LAST_APPLIED].map(Element::field);
        FieldSet::from_iter((self != Self::ByHelm).then_some(annotation))
    }
}

/// A person or a script, which may patch beside any deploy tool and with its credentials.
pub(crate) fn is_by_hand(manager: &str) -> bool {
    manager.starts_with("kubectl") || matches!(manager, "k9s" | "dashboard" | "oc")
}

/// Whether `manager` is a program that owns Helm's annotation. One that embeds Helm writes under its own
/// name. People add the annotation by hand to have an object adopted, and the API server invents owners.
pub(crate) fn is_written_by_helm(object: &Value, manager: &str) -> bool {
    !is_by_hand(manager)
        && ![ANCIENT_CHANGES, BEFORE_FIRST_APPLY, UNNAMED_MANAGER].contains(&manager)
        && entries(object).any(|it| it.manager() == manager && owns_annotation(it, RELEASE_NAME))
}

/// Whether `manager` is Helm, and had an entry that a takeover released whole. A program that embeds Helm
/// sets the same annotation, but would still own it.
pub(crate) fn was_released_from_helm(object: &Value, manager: &str) -> bool {
    manager == HELM
        && object.annotation(RELEASE_NAME).is_some()
        && has_anchor(object)
        && !entries(object).any(|entry| owns_annotation(entry, RELEASE_NAME))
}

/// Argo CD deploys a chart with the label that the chart sets, but only Helm adds its annotation.
pub(super) fn only_looks_like_helm_s(object: &Value, manager: &str) -> bool {
    manager == HELM
        && object.metadata("labels")["app.kubernetes.io/managed-by"] == "Helm"
        && object.annotation(RELEASE_NAME).is_none()
        && entries(object).all(|entry| entry.manager() != HELM)
}

fn owns_annotation(entry: Entry<'_>, key: &str) -> bool {
    let annotations = &entry.0["fieldsV1"]["f:metadata"]["f:annotations"];
    annotations.get(format!("f:{key}")).is_some()
}

#[test]
fn kubectl_is_not_taken_for_helm_where_it_has_applied_helm_s_annotation() {
    let entry = |manager, operation, annotation| {
        serde_json::json!({"manager": manager, "operation": operation,
            "fieldsV1": {"f:metadata": {"f:annotations": {format!("f:{annotation}"): {}}}}})
    };
    let earlier = entry("kubectl-client-side-apply", "Update", LAST_APPLIED);
    for (manager, migration) in [("kubectl", Some(Migration::ByKubectl)), ("operator", None)] {
        let owners = [&earlier, &entry(manager, "Apply", RELEASE_NAME)];
        let object = serde_json::json!({"metadata": {"managedFields": owners}});
        assert_eq!(is_written_by_helm(&object, manager), manager == "operator");
        assert_eq!(Migration::of(Entry(&earlier), manager, &object), migration);
    }
}
