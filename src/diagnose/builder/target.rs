//! What a registration is wished to cover.

use std::collections::{BTreeMap, BTreeSet};

use crate::engine::registration::{KUBE_SYSTEM, Operator, RegisteredClientSpec, ResourceRule};

pub(super) const NAME_LABEL: &str = "kubernetes.io/metadata.name";

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Endpoint {
    pub group: String,
    pub resource: String,
    pub subresource: String,
}

/// In the order in which objects look for a registration to join.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Scope {
    /// Every namespace that opts in.
    Anywhere,
    Namespace(String),
    Cluster,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Target {
    pub endpoint: Endpoint,
    pub scope: Scope,
    /// `None` stands for every object.
    pub name: Option<String>,
}

/// For each resource that was listed in the whole cluster, the namespaces that have an object of each name.
#[derive(Default)]
pub(crate) struct Neighbours(pub BTreeMap<Endpoint, BTreeMap<String, BTreeSet<String>>>);

impl Endpoint {
    /// From a rule's `deployments/status`.
    pub(crate) fn listed(group: &str, listed: &str) -> Self {
        let (resource, subresource) = listed.split_once('/').unwrap_or((listed, ""));
        Self {
            group: group.to_owned(),
            resource: resource.to_owned(),
            subresource: subresource.to_owned(),
        }
    }

    pub(super) fn main(&self) -> Self {
        Self::listed(&self.group, &self.resource)
    }

    pub(super) fn listed_name(&self) -> String {
        match self.subresource.as_str() {
            "" => self.resource.clone(),
            subresource => format!("{}/{subresource}", self.resource),
        }
    }
}

impl Scope {
    /// That of an object.
    pub(crate) fn of(namespace: Option<&str>) -> Self {
        namespace.map_or(Self::Cluster, |name| Self::Namespace(name.to_owned()))
    }
}

impl Target {
    /// Labels change at any time, so only a namespace's name can rule it out.
    pub(super) fn may_be_covered_by(&self, spec: &RegisteredClientSpec) -> bool {
        let Endpoint {
            group,
            resource,
            subresource,
        } = &self.endpoint;
        let names_it = |rule: &ResourceRule| {
            let names = &rule.resource_names;
            rule.names(group, resource, subresource)
                && (names.is_empty() || self.name.as_ref().is_none_or(|it| names.contains(it)))
        };
        let is_in_scope = match &self.scope {
            Scope::Anywhere => true,
            Scope::Cluster => spec.cluster_scoped,
            Scope::Namespace(name) => {
                let mut requirements = spec.namespace_selector.requirements();
                (name != KUBE_SYSTEM || spec.covers_kube_system())
                    && requirements.all(|it| {
                        it.key != NAME_LABEL
                            || it.operator != Operator::In
                            || it.values.contains(name)
                    })
            }
        };
        is_in_scope && spec.resources.iter().any(names_it)
    }
}

impl Neighbours {
    /// Whether it is sure that none of `namespaces` has this object.
    pub(super) fn rule_out<'a>(
        &self,
        (endpoint, name): &(Endpoint, Option<String>),
        mut namespaces: impl Iterator<Item = &'a String>,
    ) -> bool {
        let known = self.0.get(&endpoint.main()).zip(name.as_ref());
        let homes = known.map(|(homes, name)| homes.get(name));
        namespaces.all(|it| homes.is_some_and(|homes| homes.is_none_or(|all| !all.contains(it))))
    }
}
