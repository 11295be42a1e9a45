//! The entries that a tool moves into its Apply entry by itself, when it turns to server-side apply.
//!
//! That is how it comes to prune what it wrote before. If a takeover released such an entry first, what
//! the manifest drops would stay for ever.

use serde_json::Value;

use super::{Entry, FieldSet, entries, has_anchor};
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

/// Whether `manager` owns Helm's annotation. A program that embeds Helm writes under its own name.
pub(crate) fn is_written_by_helm(object: &Value, manager: &str) -> bool {
    entries(object).any(|it| it.manager() == manager && owns_annotation(it, RELEASE_NAME))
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
