//! What a worker is told, and what all of them share.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use kube::Client;
use prometheus_client::metrics::counter::Counter;
use serde_json::Value;

use crate::{
    cluster::{View, guard::Scope, limits::turns::Turns},
    engine::{
        decision::Environment,
        object::Object as _,
        policy::Policy,
        registration::{RegisteredClient, RegisteredClientSpec, Selector},
        schema::ResourceType,
    },
    server::{counts::Counts, tls::Identity},
};

/// Counts the objects that the sweep patched, and its failures.
#[derive(Clone, Default)]
pub(crate) struct Meters {
    pub patched: Counter,
    pub failed: Counter,
}

#[derive(Clone)]
pub(in crate::server) struct Context {
    pub client: Client,
    pub view: View,
    pub own_namespace: String,
    pub identity: Identity,
    pub meters: Meters,
    pub counts: Arc<Counts>,
    /// For patches, each of which holds an object several times.
    pub turns: Turns,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(in crate::server) enum Phase {
    On,
    /// No registration counts, so every parked field is handed back.
    Off,
    /// The anchors go too.
    Uninstalling,
}

/// What the leader has found out about the registrations that park, by their names.
#[derive(Clone, Debug, Default, PartialEq)]
pub(in crate::server) struct Standing {
    /// The entry that fails closed is known to work for them, just as they were then.
    pub guarded: BTreeMap<String, Arc<RegisteredClient>>,
    /// The resources for which that is known. One may be installed after its registration.
    pub guarded_resources: BTreeSet<String>,
    /// An earlier sweep has seen every object that they cover.
    pub settled: BTreeSet<String>,
}

/// A change of these may bring work on any object, so the worker then lists them again.
#[derive(Clone)]
pub(super) struct Orders {
    pub resource: Arc<ResourceType>,
    pub name: Option<String>,
    /// In order of name.
    pub registrations: Vec<Arc<RegisteredClient>>,
    pub phase: Phase,
    /// The namespaces that the entry that fails closed reaches.
    pub guarded_namespaces: Selector,
    pub finds_released: bool,
}

/// A worker's view of the world.
pub(super) struct Post {
    pub context: Context,
    pub orders: Arc<Orders>,
    pub standing: Arc<Standing>,
}

impl Orders {
    pub(super) fn parking(&self) -> impl Iterator<Item = &Arc<RegisteredClient>> {
        self.registrations.iter().filter(|found| found.spec.parks())
    }
}

impl PartialEq for Orders {
    fn eq(&self, other: &Self) -> bool {
        let terms = |it: &Self| (it.phase, it.finds_released);
        self.resource.version == other.resource.version
            && self.resource.replicas_fields() == other.resource.replicas_fields()
            && self.registrations == other.registrations
            && self.guarded_namespaces == other.guarded_namespaces
            && terms(self) == terms(other)
    }
}

/// The server may be allowed to watch only the objects that the rules name, and a watch selects one name
/// at most. So each name is a scope of its own.
pub(in crate::server) fn scopes(
    spec: &RegisteredClientSpec,
    resource: &ResourceType,
) -> Vec<Scope> {
    if !spec.endpoints(resource).any(str::is_empty) {
        return Vec::new();
    }
    let scope = |name: Option<&str>| Scope {
        resource: resource.qualified_name(),
        name: name.map(str::to_owned),
    };
    let names = spec.object_names(&resource.group, &resource.plural, "");
    names.into_iter().map(scope).collect()
}

impl Post {
    pub(super) fn with_policy<T>(&self, object: &Value, ask: impl FnOnce(Policy<'_>) -> T) -> T {
        self.with_policy_in(&self.orders.resource, object, ask)
    }

    /// `resource` is the worker's own, in the version of `object`.
    pub(super) fn with_policy_in<T>(
        &self,
        resource: &ResourceType,
        object: &Value,
        ask: impl FnOnce(Policy<'_>) -> T,
    ) -> T {
        let namespaces = &self.context.view.namespaces;
        let labels = object
            .namespace()
            .map(|name| namespaces.borrow().items.get(name).cloned());
        let is_guarded =
            (labels.iter().flatten()).all(|it| self.orders.guarded_namespaces.matches(it));
        let environment = Environment {
            resource,
            namespace_labels: &labels.flatten().unwrap_or_default(),
            own_namespace: &self.context.own_namespace,
        };
        let registrations = self.orders.registrations.iter().map(Arc::as_ref);
        let registrations = registrations.filter(|found| is_guarded || !found.spec.parks());
        ask(Policy::of(object, environment, registrations))
    }

    pub(super) fn registration(&self, name: &str) -> Option<&RegisteredClient> {
        let mut registrations = self.orders.registrations.iter().map(Arc::as_ref);
        registrations.find(|found| found.name() == name)
    }
}

impl Standing {
    pub(super) fn is_guarded(
        &self,
        registration: &RegisteredClient,
        resource: &ResourceType,
    ) -> bool {
        let guarded = self.guarded.get(registration.name());
        guarded.is_some_and(|it| it.metadata == registration.metadata)
            && self.guarded_resources.contains(&resource.qualified_name())
    }
}
