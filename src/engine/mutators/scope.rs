//! The updates that a webhook, a policy or a binding applies to. What is unknown counts as a match.

use std::slice;

use serde::Deserialize;

use crate::engine::{
    object::Labels,
    registration::{Requirement, Selector},
    schema::ResourceType,
};

/// The one resource that two API groups serve.
const GROUPS_OF_EVENTS: [&str; 2] = ["", "events.k8s.io"];

/// The fields that a webhook, a policy's `matchConstraints` and a binding's `matchResources` share.
#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct Scope {
    #[serde(alias = "resourceRules")]
    rules: Vec<Rule>,
    exclude_resource_rules: Vec<Rule>,
    match_policy: String,
    namespace_selector: Selector,
    object_selector: Selector,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Rule {
    operations: Vec<String>,
    api_groups: Vec<String>,
    api_versions: Vec<String>,
    resources: Vec<String>,
    resource_names: Vec<String>,
    scope: String,
}

/// An update of one object.
#[derive(Clone, Copy)]
pub(crate) struct Update<'a> {
    pub resource: &'a ResourceType,
    pub subresource: &'a str,
    pub name: &'a str,
    /// `None` if they are unknown.
    pub namespace_labels: Option<&'a Labels>,
    /// Those of each known copy. A merge takes each label from one of them.
    pub labels: &'a [Labels],
}

/// What rules are about.
#[derive(Clone, Copy)]
pub(super) struct Endpoint<'a> {
    pub resource: &'a ResourceType,
    pub subresource: &'a str,
    /// `None` stands for any name.
    pub name: Option<&'a str>,
}

impl<'a> Update<'a> {
    pub(super) fn endpoint(self) -> Endpoint<'a> {
        Endpoint {
            resource: self.resource,
            subresource: self.subresource,
            name: Some(self.name),
        }
    }

    /// A namespace selector tests a Namespace's own labels, and passes every other cluster-scoped object.
    fn labels_of_namespace(self) -> &'a [Labels] {
        if self.resource.namespaced {
            self.namespace_labels.map_or(&[], slice::from_ref)
        } else if self.resource.group.is_empty() && self.resource.plural == "namespaces" {
            self.labels
        } else {
            &[]
        }
    }
}

impl Scope {
    pub(super) fn has_rules(&self) -> bool {
        !self.rules.is_empty()
    }

    /// Under `Equivalent`, a rule for another version holds if the cluster serves that one. It may
    /// not, so such a rule includes, but does not exclude.
    pub(super) fn names(&self, endpoint: Endpoint<'_>) -> bool {
        let resource = endpoint.resource;
        let includes = |rule: &Rule| {
            let is_listed = rule.lists_version(resource)
                || (self.match_policy != "Exact" && rule.lists_equivalent(resource));
            is_listed && rule.matches(endpoint, true)
        };
        let excludes = |rule: &Rule| rule.lists_version(resource) && rule.matches(endpoint, false);
        (!self.has_rules() || self.rules.iter().any(includes))
            && !self.exclude_resource_rules.iter().any(excludes)
    }

    /// Whether the selectors hold for some copy, or for what a merge may make of them.
    pub(super) fn may_select(&self, update: Update<'_>) -> bool {
        let may_match = |selector: &Selector, copies: &[Labels]| {
            let mut requirements = selector.requirements();
            copies.is_empty() || requirements.all(|it| is_met_by_some(it, copies))
        };
        may_match(&self.namespace_selector, update.labels_of_namespace())
            && may_match(&self.object_selector, update.labels)
    }

    /// Whether they hold before any merge. Either copy will do for the object selector.
    pub(super) fn selects(&self, update: Update<'_>) -> bool {
        let (copies, mut namespace) = (update.labels, update.labels_of_namespace().iter());
        namespace.all(|labels| self.selects_namespace(labels))
            && (copies.is_empty() || copies.iter().any(|it| self.object_selector.matches(it)))
    }

    pub(super) fn selects_namespace(&self, labels: &Labels) -> bool {
        self.namespace_selector.matches(labels)
    }
}

impl Rule {
    fn lists_version(&self, resource: &ResourceType) -> bool {
        lists(&self.api_groups, &resource.group) && lists(&self.api_versions, &resource.version)
    }

    fn lists_equivalent(&self, resource: &ResourceType) -> bool {
        let group = resource.group.as_str();
        let is_event = resource.plural == "events" && GROUPS_OF_EVENTS.contains(&group);
        lists(&self.api_groups, group)
            || (is_event && (GROUPS_OF_EVENTS.iter()).any(|it| lists(&self.api_groups, it)))
    }

    /// `if_unnamed` is the answer for an unknown object, if the rule names some.
    fn matches(&self, endpoint: Endpoint<'_>, if_unnamed: bool) -> bool {
        // Unlike in RBAC, `*` leaves out subresources, and `pods/*` includes `pods` itself.
        let names_endpoint = |listed: &String| {
            let (resource, subresource) = listed.split_once('/').unwrap_or((listed, ""));
            ["*", &endpoint.resource.plural].contains(&resource)
                && ["*", endpoint.subresource].contains(&subresource)
        };
        let other_scope = if endpoint.resource.namespaced {
            "Cluster"
        } else {
            "Namespaced"
        };
        let is_named = |name| self.resource_names.iter().any(|listed| listed == name);
        lists(&self.operations, "UPDATE")
            && self.resources.iter().any(names_endpoint)
            && self.scope != other_scope
            && (self.resource_names.is_empty() || endpoint.name.map_or(if_unnamed, is_named))
    }
}

fn is_met_by_some(requirement: Requirement, copies: &[Labels]) -> bool {
    let alone = Selector {
        match_expressions: vec![requirement],
        ..Selector::default()
    };
    copies.iter().any(|labels| alone.matches(labels))
}

fn lists(list: &[String], wanted: &str) -> bool {
    list.iter().any(|listed| listed == "*" || listed == wanted)
}
