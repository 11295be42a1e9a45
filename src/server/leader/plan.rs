//! What the leader works out from the registrations and the catalog, without asking the cluster.
//!
//! With a thousand registrations that takes long, and most rounds find nothing changed. So it is kept.

use std::{collections::BTreeMap, sync::Arc};

use tokio::{task::block_in_place, time::Instant};

use crate::{
    cluster::{View, cache::catalog::Catalog},
    engine::{
        mutators::Mutators,
        registration::{Overlap, RegisteredClient, UnknownPath, hidden, passes_webhooks},
        routing::{self, Destination, Routing, Trust},
    },
};

const NAMED_IN_MESSAGE: usize = 4;

pub(super) struct Plan {
    whole_routing: Routing,
    /// Takes the place of the whole routing while the cluster refuses that.
    pub fallback: Option<Fallback>,
    pub hidden: BTreeMap<String, Overlap>,
    /// For each registration that lists any, as a message.
    pub unknown_paths: BTreeMap<String, String>,
    /// The same for the mutators that are in a registration's way.
    pub mutators: BTreeMap<String, String>,
    /// The mutators, and the serial of the namespaces, that those came from.
    mutators_from: Option<(Arc<Mutators>, usize)>,
    pub registrations: Vec<Arc<RegisteredClient>>,
    catalog: Arc<Catalog>,
    pub trust: Trust,
}

pub(super) struct Fallback {
    pub routing: Routing,
    /// For each registration, one of its resources that the cluster refuses, and the answer.
    pub refused: BTreeMap<String, String>,
    /// When the whole routing is tried again.
    pub due: Instant,
}

impl Plan {
    /// `kept`, made afresh unless it came from the same things.
    pub(super) fn update(
        mut kept: Option<Self>,
        registrations: &[&Arc<RegisteredClient>],
        catalog: &Arc<Catalog>,
        destination: &Destination,
        trust: Trust,
    ) -> Self {
        kept.take_if(|plan| {
            plan.trust != trust
                || !Arc::ptr_eq(&plan.catalog, catalog)
                || !plan.registrations.iter().eq(registrations.iter().copied())
        });
        kept.unwrap_or_else(|| {
            block_in_place(|| Self::new(registrations, catalog, destination, trust))
        })
    }

    /// Mutators and namespaces change by themselves, and leave the rest of the plan as it is.
    pub(super) fn heed_mutators(&mut self, view: &View) {
        let mutators = view.mutators.borrow().mutators.clone();
        let from = Some((mutators.clone(), view.namespaces.borrow().serial));
        if self.mutators_from == from {
            return;
        }
        let namespaces = Vec::from_iter(view.namespaces.borrow().items.values().cloned());
        let namespaces = Vec::from_iter(namespaces.iter().map(Arc::as_ref));
        let message = |found: &Arc<RegisteredClient>| {
            let bypassed = mutators.in_the_way_of(&found.spec, self.catalog.all(), &namespaces);
            Some((
                found.name().to_owned(),
                summary(bypassed.iter().map(ToString::to_string))?,
            ))
        };
        self.mutators = block_in_place(|| self.registrations.iter().filter_map(message).collect());
        self.mutators_from = from;
    }

    pub(super) fn routing(&self) -> &Routing {
        (self.fallback.as_ref()).map_or(&self.whole_routing, |fallback| &fallback.routing)
    }

    /// Whether all the writes of this registration are in the routing.
    pub(super) fn routes(&self, registration: &RegisteredClient) -> bool {
        let name = registration.name();
        let is_refused = (self.fallback.as_ref()).is_some_and(|it| it.refused.contains_key(name));
        !is_refused && !self.routing().oversized.contains_key(name)
    }

    pub(super) fn routing_of(
        &self,
        one: &Arc<RegisteredClient>,
        destination: &Destination,
    ) -> Routing {
        block_in_place(|| route(&[one], &self.catalog, destination, &self.trust))
    }

    fn new(
        registrations: &[&Arc<RegisteredClient>],
        catalog: &Arc<Catalog>,
        destination: &Destination,
        trust: Trust,
    ) -> Self {
        let all: Vec<_> = catalog.preferred().map(|entry| &*entry.resource).collect();
        let plain: Vec<_> = registrations.iter().copied().map(Arc::as_ref).collect();
        let hidden = hidden(&plain, &all, &destination.namespace).into_iter();
        Self {
            whole_routing: route(registrations, catalog, destination, &trust),
            fallback: None,
            hidden: hidden
                .map(|(name, overlap)| (name.to_owned(), overlap))
                .collect(),
            unknown_paths: plain
                .iter()
                .filter_map(|found| Some((found.name().to_owned(), unknown_paths(found, catalog)?)))
                .collect(),
            mutators: BTreeMap::new(),
            mutators_from: None,
            registrations: registrations.iter().copied().cloned().collect(),
            catalog: catalog.clone(),
            trust,
        }
    }
}

fn route(
    registrations: &[&Arc<RegisteredClient>],
    catalog: &Catalog,
    destination: &Destination,
    trust: &Trust,
) -> Routing {
    // A resource whose schema failed to load cannot be merged, so its writes are not routed. Nor
    // are those that the API server would never send.
    let routed = catalog
        .preferred()
        .filter(|entry| entry.failure().is_none() && passes_webhooks(&entry.resource.group));
    let routed: Vec<_> = routed.map(|entry| &*entry.resource).collect();
    routing::plan(registrations, &routed, destination, trust)
}

fn unknown_paths(registration: &RegisteredClient, catalog: &Catalog) -> Option<String> {
    let unknown = registration.spec.unknown_paths(catalog.all());
    let describe = |path: &UnknownPath<'_>| format!("it {path}");
    summary(unknown.iter().map(describe))
}

fn summary(mut clauses: impl Iterator<Item = String>) -> Option<String> {
    let mut named = Vec::from_iter(clauses.by_ref().take(NAMED_IN_MESSAGE));
    named.extend(clauses.next().map(|_| "and there are more".to_owned()));
    (!named.is_empty()).then(|| named.join("; "))
}
