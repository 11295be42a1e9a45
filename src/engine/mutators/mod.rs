//! The mutating policies and webhooks that see a stale request, and not what a merge makes of it.
//!
//! Every policy runs before deconflict, and so does each webhook whose configuration has an earlier
//! name. If one forces a field to the value that the client had read, a merge sees no change there,
//! and keeps the live value. With `reinvocationPolicy: IfNeeded` the API server shows it the merged
//! object too, but only if it was called for the request.

mod scope;
mod stored;
#[cfg(test)]
mod tests;

use std::fmt;

use self::scope::{Endpoint, Scope};
pub(crate) use self::{
    scope::Update,
    stored::{Binding, Configuration, Policy},
};
use super::{
    decision::Write,
    object::{Labels, Object as _},
    registration::{OWN_NAME, RegisteredClientSpec, Strategy, passes_webhooks},
    schema::ResourceType,
};

/// The condition by which a registration's status names those that are in its way.
pub(crate) const CONDITION: &str = "EarlierMutator";
pub(crate) const IF_NEEDED: &str = "IfNeeded";

/// All that run before deconflict, the policies first.
#[derive(Debug, Default, PartialEq)]
pub(crate) struct Mutators(Vec<Mutator>);

#[derive(Debug, PartialEq)]
struct Mutator {
    name: Name,
    /// A webhook's own, or a policy's and that of one of its bindings.
    scopes: Vec<Scope>,
    /// What makes it miss every merge in its scope.
    flaw: Option<Flaw>,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Name {
    Policy(String),
    Webhook { name: String, configuration: String },
}

/// Why a mutator may not see the merged object.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Flaw {
    RunsOnce,
    /// They can be false for the request, and true for the merged object.
    ConditionsReadObject,
    /// So can its selectors, if the merge joins the labels of two copies.
    SelectsMixedLabels,
}

/// A mutator that a merge would get past.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Bypassed<'a> {
    pub name: &'a Name,
    pub flaw: Flaw,
}

impl Mutators {
    pub(crate) fn new<'a>(
        policies: impl IntoIterator<Item = &'a Policy>,
        bindings: impl IntoIterator<Item = &'a Binding> + Clone,
        configurations: impl IntoIterator<Item = &'a Configuration>,
    ) -> Self {
        let mut all = Vec::new();
        for policy in policies {
            let bound = bindings.clone().into_iter();
            all.extend(bound.filter_map(|binding| policy.bound_by(binding)));
        }
        // This leaves out both of deconflict's own.
        let earlier = configurations.into_iter().filter(|it| it.name() < OWN_NAME);
        all.extend(earlier.flat_map(Configuration::webhooks));
        // Only a binding can do without rules.
        all.retain(|mutator| mutator.scopes.first().is_some_and(Scope::has_rules));
        Self(all)
    }

    /// The first that a merge of `write` would get past.
    pub(crate) fn bypassed_by(
        &self,
        write: &Write,
        resource: &ResourceType,
        namespace_labels: &Labels,
    ) -> Option<Bypassed<'_>> {
        let live = write.live.as_ref().filter(|_| !self.0.is_empty())?;
        let update = Update {
            resource,
            subresource: &write.subresource,
            name: &write.name,
            namespace_labels: Some(namespace_labels),
            labels: &[write.object.labels(), live.labels()],
        };
        self.bypassed(update).into_iter().next()
    }

    /// All that a merge of `update` would get past.
    pub(crate) fn bypassed(&self, update: Update<'_>) -> Vec<Bypassed<'_>> {
        distinct(self.0.iter().filter_map(|mutator| {
            let mut scopes = mutator.scopes.iter();
            let applies =
                |scope: &Scope| scope.names(update.endpoint()) && scope.may_select(update);
            if !scopes.clone().all(applies) {
                return None;
            }
            let is_called = scopes.all(|scope| scope.selects(update));
            let flaw = (mutator.flaw).or((!is_called).then_some(Flaw::SelectsMixedLabels))?;
            Some(mutator.bypassed(flaw))
        }))
    }

    /// Those that may keep the 409 of a stale write which `spec` would merge. `namespaces` has the
    /// labels of those that opted in.
    pub(crate) fn in_the_way_of<'r>(
        &self,
        spec: &RegisteredClientSpec,
        resources: impl Iterator<Item = &'r ResourceType>,
        namespaces: &[&Labels],
    ) -> Vec<Bypassed<'_>> {
        let mut endpoints = Vec::new();
        for resource in resources.filter(|it| !self.0.is_empty() && passes_webhooks(&it.group)) {
            for subresource in spec.endpoints(resource) {
                let rules = spec.rules_at(resource, subresource);
                for rule in
                    rules.filter(|rule| spec.stale_writes_of(rule).strategy == Strategy::Merge)
                {
                    let names = rule.resource_names.iter().map(|name| Some(name.as_str()));
                    let names = names.chain(rule.resource_names.is_empty().then_some(None));
                    endpoints.extend(names.map(|name| Endpoint {
                        resource,
                        subresource,
                        name,
                    }));
                }
            }
        }
        distinct(self.0.iter().filter_map(|mutator| {
            let (flaw, scopes) = (mutator.flaw?, &mutator.scopes);
            let is_named = |endpoint: &&Endpoint<'_>| scopes.iter().all(|it| it.names(**endpoint));
            let mut named = endpoints.iter().filter(is_named).peekable();
            named.peek()?;
            let is_shared = |labels: &&Labels| {
                spec.namespace_selector.matches(labels)
                    && scopes.iter().all(|scope| scope.selects_namespace(labels))
            };
            (named.any(|it| !it.resource.namespaced) || namespaces.iter().any(is_shared))
                .then(|| mutator.bypassed(flaw))
        }))
    }
}

impl Mutator {
    fn bypassed(&self, flaw: Flaw) -> Bypassed<'_> {
        let name = &self.name;
        Bypassed { name, flaw }
    }
}

/// A policy is there once for each of its bindings.
fn distinct<'a>(found: impl Iterator<Item = Bypassed<'a>>) -> Vec<Bypassed<'a>> {
    let mut found = Vec::from_iter(found);
    found.dedup_by_key(|bypassed| bypassed.name);
    found
}

impl fmt::Display for Name {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Policy(name) => write!(formatter, "policy {name:?}"),
            Self::Webhook {
                name,
                configuration,
            } => write!(formatter, "webhook {name:?} of {configuration:?}"),
        }
    }
}

/// The mutator and the cure, as a clause.
impl fmt::Display for Bypassed<'_> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let cure = match self.flaw {
            Flaw::RunsOnce => "reinvocationPolicy: IfNeeded",
            Flaw::ConditionsReadObject => {
                "reinvocationPolicy: IfNeeded, and no match condition on `object`"
            }
            Flaw::SelectsMixedLabels => "a selector on one label only",
        };
        write!(formatter, "{} needs {cure}", self.name)
    }
}
