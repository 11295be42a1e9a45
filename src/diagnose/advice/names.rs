//! What the name of a field manager tells.

pub(crate) use crate::engine::ownership::is_by_hand;
use crate::engine::registration::OWN_NAME;

pub(crate) const RBAC_GROUP: &str = "rbac.authorization.k8s.io";
/// The field manager that fills the rules of aggregated ClusterRoles.
pub(crate) const AGGREGATOR: &str = "clusterrole-aggregation-controller";

pub(crate) const HELM: &str = "helm";
/// The HorizontalPodAutoscaler's controller scales under this name.
pub(super) const CONTROLLER_MANAGER: &str = "kube-controller-manager";

/// These are the first word of a User-Agent, and therefore field managers too.
pub(crate) const CONTROL_PLANE_PROGRAMS: [&str; 7] = [
    "cloud-controller-manager",
    AGGREGATOR,
    "kube-apiserver",
    CONTROLLER_MANAGER,
    "kube-proxy",
    "kube-scheduler",
    "kubelet",
];

/// `(earlier, later)`: what a tool is called when it updates, and when it applies.
const RENAMINGS: [(&str, &str); 5] = [
    ("HashiCorp", "Terraform"),
    ("kubectl-client-side-apply", "kubectl"),
    ("pulumi-resource-kubernetes", "pulumi-kubernetes"),
    ("python-httpx", "lightkube"),
    ("python-httpx2", "lightkube"),
];

pub(crate) fn is_control_plane(manager: &str) -> bool {
    manager == OWN_NAME || CONTROL_PLANE_PROGRAMS.contains(&manager)
}

/// Flux forces each apply of a chart, and goes on applying it.
pub(crate) fn is_flux(manager: &str) -> bool {
    manager == "helm-controller"
}

/// Autoscalers that scale an object by themselves, with no HorizontalPodAutoscaler.
pub(super) fn is_autoscaler(manager: &str) -> bool {
    manager.starts_with("keda") || manager.contains("scaler")
}

/// A `*` would be read as a wildcard, and take fields from other managers too.
pub(crate) fn is_nameable(manager: &str) -> bool {
    (1..=128).contains(&manager.len()) && !manager.contains('*') && manager != OWN_NAME
}

/// The name without a generated ending, as in `pulumi-kubernetes-51b738f0`.
pub(crate) fn stem(manager: &str) -> &str {
    let is_random = |end: &str| end.len() >= 6 && end.bytes().all(|it| it.is_ascii_hexdigit());
    match manager.rsplit_once('-') {
        Some((stem, end)) if !stem.is_empty() && is_random(end) => stem,
        _ => manager,
    }
}

pub(crate) fn is_generated(manager: &str) -> bool {
    stem(manager) != manager
}

/// Two generated names may be two Pulumi stacks, and those are two writers.
pub(super) fn is_renaming(earlier: &str, later: &str) -> bool {
    earlier == stem(later) || stem(earlier) == later || RENAMINGS.contains(&(earlier, stem(later)))
}
