//! Keeps the [configuration that fails closed](crate::cluster::guard) around every parked field.
//!
//! A scope is held, and its entry proven, before the sweep parks anything there. It is given up, and then
//! its rights, only after the sweep has handed everything back.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use k8s_openapi::api::admissionregistration::v1::MutatingWebhookConfiguration;
use kube::{Client, ResourceExt as _};
use serde::Deserialize as _;

use super::{
    configuration::{Configuration, Error, entries},
    sweep::Phase,
};
use crate::{
    cluster::{
        View,
        cache::catalog::Catalog,
        discovery::discover_all,
        guard::{Record, Scope, hold_rights},
        permissions::{Checker, Permission, SWEEP_VERBS},
    },
    engine::{
        registration::{RegisteredClient, Selector, passes_webhooks},
        routing::{self, Destination, GUARD_ENTRY, GUARD_NAME, Trust},
        schema::ResourceType,
    },
};

pub(super) struct Guard {
    client: Client,
    configuration: Configuration,
    may_create: bool,
    stored: Option<MutatingWebhookConfiguration>,
    pub record: Record,
    /// The held resources that no registration names any more. `None` for one that the cluster has lost.
    pub orphans: BTreeMap<String, Option<Arc<ResourceType>>>,
}

/// What one round wants of the guard.
pub(super) struct Wish<'a> {
    pub record: Record,
    /// Whether a deletion has to wait for the sweep.
    pub is_needed: bool,
    pub destination: &'a Destination,
    pub trust: &'a Trust,
    pub probed: Option<&'a String>,
}

impl Guard {
    pub(super) fn new(client: Client, may_create: bool) -> Self {
        Self {
            configuration: Configuration::new(client.clone(), GUARD_NAME, may_create),
            client,
            may_create,
            stored: None,
            record: Record::default(),
            orphans: BTreeMap::new(),
        }
    }

    pub(super) async fn read(&mut self) -> Result<(), Error> {
        // `helm uninstall` deletes it by way of a hook of the same name, which may then exist for a moment.
        let is_hook = |it: &MutatingWebhookConfiguration| {
            it.annotations().contains_key("helm.sh/hook")
                && it.metadata.deletion_timestamp.is_none()
        };
        self.stored = self.configuration.read().await?.filter(|it| !is_hook(it));
        self.record = self.stored.as_ref().map(Record::of).unwrap_or_default();
        Ok(())
    }

    pub(super) fn phase(&self) -> Phase {
        match &self.stored {
            Some(stored) if stored.metadata.deletion_timestamp.is_some() => Phase::Uninstalling,
            None if !self.may_create => Phase::Off,
            _ => Phase::On,
        }
    }

    /// A managed cluster may keep every webhook out of some namespaces. Nothing can be parked there.
    pub(super) fn namespaces(&self) -> Selector {
        let mut entries = self.stored.iter().flat_map(entries);
        let selector = entries
            .find(|entry| entry.name == GUARD_ENTRY)
            .map(|it| &it.namespace_selector);
        Selector::deserialize(serde_json::json!(selector)).unwrap_or_default()
    }

    /// Finds the types of the held resources that the catalog lacks. A failure waits for the next round.
    pub(super) async fn find_orphans(&mut self, catalog: &Catalog, view: &View) {
        let mut lacking =
            BTreeSet::from_iter(self.record.held.iter().map(|it| it.resource.clone()));
        for entry in catalog.preferred() {
            lacking.remove(&entry.resource.qualified_name());
        }
        self.orphans.clear();
        if lacking.is_empty() {
            return;
        }
        let Ok(discovery) = discover_all(&self.client).await else {
            return;
        };
        for found in discovery.found.into_iter().filter(|found| found.preferred) {
            if let Some(name) = lacking.take(&found.resource.qualified_name()) {
                self.orphans.insert(name, Some(Arc::new(found.resource)));
            }
        }
        // Discovery can miss a resource for a while, and with it the objects that are still stored.
        lacking.retain(|name| {
            let (resource, _) = ResourceType::of_endpoint_name(name);
            let is_down = |api: &String| api.split('/').next() == Some(&resource.group);
            !view.may_define(name) && !discovery.stale.iter().any(is_down)
        });
        self.orphans
            .extend(lacking.into_iter().map(|name| (name, None)));
    }

    /// Those of `scopes` that are held, or where the server has the rights to hand back what it parks.
    pub(super) async fn holdable(
        &self,
        scopes: BTreeSet<Scope>,
        permissions: &Checker,
    ) -> BTreeSet<Scope> {
        let mut holdable = BTreeSet::new();
        for scope in scopes {
            if self.record.held.contains(&scope) || may_sweep(&scope, permissions).await {
                holdable.insert(scope);
            }
        }
        holdable
    }

    /// `Ok` once the entry is known to work for all that `wish` holds.
    pub(super) async fn establish(&mut self, wish: Wish<'_>) -> Result<(), Error> {
        // The rights for a scope that is given up go in the next round, once that is on record.
        let rights = &wish.record.held | &self.record.held;
        let held = hold_rights(&self.client, &rights).await;
        if let Some(error) = held.err().filter(|_| !rights.is_empty()) {
            tracing::warn!(%error, "cannot keep the rights for a hand-back");
        }
        if self.stored.is_none() && self.may_create && wish.record.held.is_empty() {
            return Ok(());
        }
        let resources = wish.record.held.iter().map(Scope::target).collect();
        let routing = routing::guard(&resources, wish.is_needed, wish.destination, wish.trust);
        let is_deleted = self.phase() == Phase::Uninstalling;
        let amend = |wanted: &mut _| wish.record.write_into(wanted, wish.is_needed);
        let probed = wish.probed.filter(|_| !is_deleted);
        let stored = self.stored.as_ref();
        self.configuration
            .establish(stored, &routing, amend, probed)
            .await?;
        self.record = wish.record;
        match is_deleted {
            true => Err(Error::BeingDeleted(GUARD_NAME)),
            false => Ok(()),
        }
    }
}

/// Where `registration` may park fields.
pub(super) fn scopes_of(registration: &RegisteredClient, catalog: &Catalog) -> BTreeSet<Scope> {
    let resources = catalog.preferred().map(|entry| &*entry.resource);
    let resources = resources.filter(|it| registration.spec.parks() && passes_webhooks(&it.group));
    resources
        .flat_map(|it| super::sweep::scopes(&registration.spec, it))
        .collect()
}

async fn may_sweep(scope: &Scope, permissions: &Checker) -> bool {
    let (group, resource) = scope.target();
    for verb in SWEEP_VERBS {
        let permission = Permission {
            group: group.clone(),
            resource: resource.clone(),
            verb,
            name: scope.name.clone(),
            namespace: None,
        };
        if !permissions.allows(&permission).await.unwrap_or(false) {
            return false;
        }
    }
    true
}
