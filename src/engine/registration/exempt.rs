//! What is never touched, whatever is registered, and the label that opts in and out.

use serde_json::Value;

use super::Target;
use crate::engine::{
    object::{Labels, Object as _},
    schema::ResourceType,
};

pub(crate) const ENABLED_LABEL: &str = "deconflict.dev/enabled";
pub(crate) const KUBE_SYSTEM: &str = "kube-system";
pub(crate) const SYSTEM_NAMESPACES: [&str; 2] = [KUBE_SYSTEM, "kube-node-lease"];
pub(crate) const ADMISSION_GROUP: &str = "admissionregistration.k8s.io";
const LEADER_ANNOTATION: &str = "control-plane.alpha.kubernetes.io/leader";

/// Why an object is out of reach of every registration.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub(crate) enum Exemption {
    #[error("Leases and objects with a leader-election annotation use the 409 as their lock")]
    Lock,
    #[error("quota is charged through the 409 on a ResourceQuota's status")]
    Quota,
    #[error(
        "kube-node-lease, deconflict's own namespace and the Namespace kube-system are never touched"
    )]
    Namespace,
}

impl ResourceType {
    /// False for the resources that no registration can cover.
    pub(crate) fn can_have_marks(&self) -> bool {
        Exemption::of_resource(&self.group, &self.plural, "").is_none()
    }
}

impl Exemption {
    /// The exemption of every object of a resource.
    pub(crate) fn of_resource(group: &str, resource: &str, subresource: &str) -> Option<Self> {
        match (group, resource, subresource) {
            ("coordination.k8s.io", _, _) => Some(Self::Lock),
            ("", "resourcequotas", "status") => Some(Self::Quota),
            _ => None,
        }
    }

    /// The exemption of one object, given the copies of it that are at hand. The objects in
    /// kube-system have none, since a registration can name them.
    pub(crate) fn of(target: &Target<'_>, copies: &[&Value], own_namespace: &str) -> Option<Self> {
        let is_namespace = (target.group, target.resource) == ("", "namespaces");
        let namespace = if is_namespace {
            Some(target.name)
        } else {
            target.namespace
        };
        let elects = |copy: &&Value| copy.annotation(LEADER_ANNOTATION).is_some();
        let is_closed = |name: &str| {
            name == own_namespace
                || (SYSTEM_NAMESPACES.contains(&name) && (is_namespace || name != KUBE_SYSTEM))
        };
        if namespace.is_some_and(is_closed) {
            Some(Self::Namespace)
        } else if copies.iter().any(elects) {
            Some(Self::Lock)
        } else {
            Self::of_resource(target.group, target.resource, target.subresource)
        }
    }
}

/// Whether the API server sends the writes of an API group to webhooks.
///
/// A broken webhook must not block its own repair, so it sends none for webhook configurations,
/// admission policies and their bindings, which make up one group. That is no [`Exemption`]: the
/// sweep needs no webhook, and takes these objects over like any others.
pub(crate) fn passes_webhooks(group: &str) -> bool {
    group != ADMISSION_GROUP
}

pub(crate) fn opted_in(namespace_labels: &Labels) -> bool {
    namespace_labels
        .get(ENABLED_LABEL)
        .is_some_and(|value| value == "true")
}

pub(crate) fn opted_out(object: &Value) -> bool {
    object.metadata("labels")[ENABLED_LABEL] == "false"
}
