//! The `RegisteredClient` resource. Its doc comments are what `kubectl explain` prints.

use kube::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{RegisteredClientStatus, Selector, StaleWrites, validation};
use crate::engine::path::Path;

/// Which client's writes deconflict helps, on which resources, and how.
#[derive(CustomResource, Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[kube(
    group = "deconflict.dev",
    version = "v1alpha1",
    kind = "RegisteredClient",
    doc = "A client whose needless 409 Conflicts deconflict turns into successful writes.",
    status = "RegisteredClientStatus",
    derive = "PartialEq",
    attr = "non_exhaustive",
    attr = "allow(missing_docs)",
    printcolumn = r#"{"name":"Mode","type":"string","jsonPath":".spec.mode"}"#,
    printcolumn = r#"{"name":"Strategy","type":"string","jsonPath":".spec.staleWrites.strategy"}"#,
    printcolumn = r#"{"name":"Manager","type":"string","jsonPath":".spec.ownership.manager"}"#,
    printcolumn = r#"{"name":"Ready","type":"string","jsonPath":".status.conditions[?(@.type==\"Ready\")].status"}"#,
    printcolumn = r#"{"name":"Swept","type":"string","jsonPath":".status.conditions[?(@.type==\"Swept\")].status"}"#,
    printcolumn = r#"{"name":"Hidden","type":"string","jsonPath":".status.conditions[?(@.type==\"Hidden\")].status"}"#,
    printcolumn = r#"{"name":"Cause","type":"string","priority":1,"jsonPath":".status.conditions[?(@.status==\"False\")].message"}"#,
    printcolumn = r#"{"name":"Overlap","type":"string","priority":1,"jsonPath":".status.conditions[?(@.type==\"Hidden\")].message"}"#,
    printcolumn = r#"{"name":"Rescued","type":"integer","jsonPath":".status.writes.rescued"}"#,
    printcolumn = r#"{"name":"Refused","type":"integer","jsonPath":".status.writes.refused"}"#,
    printcolumn = r#"{"name":"Age","type":"date","jsonPath":".metadata.creationTimestamp"}"#
)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
#[schemars(extend("x-kubernetes-validations" = [{
    "rule": "!(self.clusterScoped && has(self.ownership)) \
        || self.resources.all(r, has(r.resourceNames) && size(r.resourceNames) > 0) \
        || (has(self.objectSelector) && (\
        (has(self.objectSelector.matchLabels) && size(self.objectSelector.matchLabels) > 0) || \
        (has(self.objectSelector.matchExpressions) && size(self.objectSelector.matchExpressions) > 0)))",
    "message": validation::UNBOUNDED_OWNERSHIP,
}, {
    "rule": "!has(self.kubeSystem) || !self.kubeSystem \
        || self.resources.all(r, has(r.resourceNames) && size(r.resourceNames) > 0)",
    "message": validation::UNBOUNDED_KUBE_SYSTEM,
}, {
    "rule": "self.mode == 'Observe' || self.subjects.all(s, s.kind != 'Group' || s.name != 'system:authenticated')",
    "message": validation::EVERYONE,
}, {
    "rule": "self.mode != 'Observe' || (!has(self.ownership) && (!has(self.preserve) || size(self.preserve) == 0))",
    "message": validation::ONLY_COUNTS,
}]))]
#[non_exhaustive]
pub struct RegisteredClientSpec {
    /// Who writes, as in a RoleBinding.
    #[schemars(length(min = 1, max = 256))]
    pub subjects: Vec<Subject>,
    /// What they write, as in a Role.
    #[schemars(length(min = 1, max = 256))]
    pub resources: Vec<ResourceRule>,
    /// Narrows the namespaces that opted in with the label deconflict.dev/enabled=true.
    #[serde(default, skip_serializing_if = "Selector::is_empty")]
    pub namespace_selector: Selector,
    /// Narrows the objects, by the labels of the live object.
    #[serde(default, skip_serializing_if = "Selector::is_empty")]
    pub object_selector: Selector,
    /// Also cover cluster-scoped objects, which no namespace label can opt in.
    #[serde(default)]
    pub cluster_scoped: bool,
    /// Also cover the named objects in kube-system, once that namespace has opted in. Every rule
    /// must have resourceNames.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub kube_system: bool,
    /// Enforce changes writes. Audit reports what would be done and changes nothing. Observe only
    /// counts, by user, the stale writes that no other registration covers.
    #[serde(default)]
    pub mode: Mode,
    /// What to do with a write from an old resourceVersion.
    #[serde(default)]
    pub stale_writes: StaleWrites,
    /// Takes fields away from the client's earlier field managers, so that its applies succeed.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub ownership: Option<Ownership>,
    /// Paths that the client's updates never change: JSON Pointers, where * is any one segment.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 64))]
    pub preserve: Vec<Path>,
}

/// A user, group or service account.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
#[schemars(extend("x-kubernetes-validations" = [{
    "rule": "(self.kind == 'ServiceAccount') == has(self.__namespace__)",
    "message": validation::SUBJECT_NAMESPACE,
}]))]
#[non_exhaustive]
pub struct Subject {
    /// ServiceAccount, User or Group.
    pub kind: SubjectKind,
    /// As in a RoleBinding: empty or rbac.authorization.k8s.io. The kind alone decides.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(regex(pattern = r"^(rbac\.authorization\.k8s\.io)?$"))]
    pub api_group: Option<String>,
    /// The namespace of a ServiceAccount.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(min = 1, max = 63))]
    pub namespace: Option<String>,
    /// The exact name.
    #[schemars(length(min = 1, max = 1024))]
    pub name: String,
}

/// The kinds of subject.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub enum SubjectKind {
    /// A service account in one namespace.
    ServiceAccount,
    /// A user name.
    User,
    /// Every member of a group.
    Group,
}

/// Resources, as in a rule of a Role.
#[derive(
    Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
#[non_exhaustive]
pub struct ResourceRule {
    /// API groups: "" is the core group, * is every group.
    #[schemars(length(min = 1, max = 256))]
    pub api_groups: Vec<String>,
    /// Plural names, such as deployments, deployments/status, */scale or *.
    #[schemars(length(min = 1, max = 256))]
    pub resources: Vec<String>,
    /// Only the objects with these names.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub resource_names: Vec<String>,
    /// Replaces the whole of spec.staleWrites for these resources. The first rule that matches a
    /// write decides.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub stale_writes: Option<StaleWrites>,
}

/// Whether decisions take effect.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub enum Mode {
    /// Change writes.
    #[default]
    Enforce,
    /// Report what would be done, and change nothing.
    Audit,
    /// Count who sends stale writes, with no look at an earlier version.
    Observe,
}

/// The client's field manager, the earlier ones that give way to it, and the paths where it gives way.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
#[schemars(extend("x-kubernetes-validations" = [{
    "rule": "!self.manager.contains('*') && self.manager != 'deconflict'",
    "message": validation::MANAGER,
}, {
    "rule": "!has(self.formerManagers) || self.formerManagers.all(m, m.matches('[^*]'))",
    "message": validation::BARE_WILDCARD,
}, {
    "rule": "!has(self.yield) || self.yield.all(p, \
        !p.matches('^/([*]|apiVersion|kind|status|metadata)(/|$)') || p.matches('^/metadata/(labels|annotations)(/|$)'))",
    "message": validation::YIELD_PLACE,
}, {
    "rule": "!has(self.yield) || self.yield.all(p, p.startsWith('/data/') || !p.matches('/[0-9]+(/|$)'))",
    "message": validation::YIELD_INDEX,
}]))]
#[non_exhaustive]
pub struct Ownership {
    /// The field manager that the client applies as.
    #[schemars(length(min = 1, max = 128))]
    pub manager: String,
    /// Earlier field managers, where * stands for any text.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 64), inner(length(min = 1, max = 128)))]
    pub former_managers: Vec<String>,
    /// Release leaves their fields unowned, and deletes nothing. Transfer gives them to the
    /// manager, whose next apply deletes those it does not declare.
    #[serde(default)]
    pub takeover: Takeover,
    /// Paths that another program looks after, such as /spec/replicas. An apply under the manager
    /// keeps the live value there for as long as it declares what it declared last time.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 64))]
    pub r#yield: Vec<Path>,
}

/// What becomes of a former manager's fields.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub enum Takeover {
    /// Nobody owns them.
    #[default]
    Release,
    /// The manager's Apply entry owns them.
    Transfer,
}

impl RegisteredClientSpec {
    pub(crate) fn only_observes(&self) -> bool {
        self.mode == Mode::Observe
    }
}

impl RegisteredClient {
    /// The same in Enforce mode.
    pub(crate) fn enforced(&self) -> Self {
        let mut enforced = self.clone();
        enforced.spec.mode = Mode::Enforce;
        enforced
    }

    pub(crate) fn name(&self) -> &str {
        self.metadata.name.as_deref().unwrap_or_default()
    }
}
