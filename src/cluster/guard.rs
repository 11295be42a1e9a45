//! The webhook configuration that fails closed, and the ClusterRole of the same name.
//!
//! A registration and its rights can vanish at any moment, while its fields are still parked. So the
//! configuration records where fields may be parked, and the role holds a copy of the rights there. A
//! finalizer keeps the configuration until all is handed back.

use std::collections::{BTreeMap, BTreeSet};

use k8s_openapi::api::{
    admissionregistration::v1::MutatingWebhookConfiguration,
    core::v1::Service,
    rbac::v1::{ClusterRole, PolicyRule},
};
use kube::{Api, Client, ResourceExt as _, api::PostParams};
use serde::{Deserialize, Serialize};

use super::{permissions::SWEEP_VERBS, transport::api};
use crate::engine::{
    registration::OWN_NAME,
    routing::{GUARD_FINALIZER, GUARD_NAME, Target},
    schema::ResourceType,
};

const RECORD: &str = "deconflict.dev/parked";

/// The objects of one resource, or those with one name.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Scope {
    /// As in `deployments.apps`.
    pub resource: String,
    pub name: Option<String>,
}

/// What a new leader has to know of the last one's work.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Record {
    /// Where fields may be parked.
    pub held: BTreeSet<Scope>,
    /// The registrations, each at one generation, that have seen all the objects which they cover. A
    /// conflict that turns up later is not older than they are.
    pub settled: BTreeSet<String>,
}

/// A [`Record`] as its annotation has it. Clusters store this: only add to it.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
struct StoredRecord {
    /// The names by resource, where an empty one stands for all.
    held: BTreeMap<String, BTreeSet<String>>,
    settled: BTreeSet<String>,
}

impl Scope {
    pub(crate) fn target(&self) -> Target {
        let (resource, _) = ResourceType::of_endpoint_name(&self.resource);
        (resource.group, resource.plural)
    }
}

impl Record {
    pub(crate) fn of(configuration: &MutatingWebhookConfiguration) -> Self {
        let stored = configuration.annotations().get(RECORD);
        let stored: StoredRecord = stored
            .and_then(|it| serde_json::from_str(it).ok())
            .unwrap_or_default();
        let scopes = stored.held.into_iter().flat_map(|(resource, names)| {
            names.into_iter().map(move |name| Scope {
                resource: resource.clone(),
                name: Some(name).filter(|name| !name.is_empty()),
            })
        });
        Self {
            held: scopes.collect(),
            settled: stored.settled,
        }
    }

    /// `is_needed` says whether a deletion has to wait for a hand-back.
    pub(crate) fn write_into(
        &self,
        configuration: &mut MutatingWebhookConfiguration,
        is_needed: bool,
    ) {
        let mut stored = StoredRecord {
            settled: self.settled.clone(),
            ..StoredRecord::default()
        };
        for Scope { resource, name } in &self.held {
            let names = stored.held.entry(resource.clone()).or_default();
            names.insert(name.clone().unwrap_or_default());
        }
        if *self != Self::default() {
            let text = serde_json::to_string(&stored).unwrap_or_default();
            configuration
                .annotations_mut()
                .insert(RECORD.to_owned(), text);
        } else if configuration.annotations().contains_key(RECORD) {
            configuration.annotations_mut().remove(RECORD);
        }
        match (
            configuration
                .finalizers()
                .iter()
                .any(|it| it == GUARD_FINALIZER),
            is_needed,
        ) {
            (false, true) => configuration
                .finalizers_mut()
                .push(GUARD_FINALIZER.to_owned()),
            (true, false) => configuration
                .finalizers_mut()
                .retain(|it| it != GUARD_FINALIZER),
            _ => {}
        }
    }
}

/// Has the role grant the sweep's rights on just these scopes. RBAC lets the server write only rules that it
/// holds already, so this gains it nothing but time. Outside a cluster there is no such role.
pub(crate) async fn hold_rights(
    client: &Client,
    scopes: &BTreeSet<Scope>,
) -> Result<(), api::Error> {
    let mut names = BTreeMap::<_, Vec<_>>::new();
    for scope in scopes {
        names
            .entry(scope.target())
            .or_default()
            .push(scope.name.clone());
    }
    let rules = Vec::from_iter(
        names
            .into_iter()
            .map(|((group, plural), names)| PolicyRule {
                api_groups: Some(vec![group]),
                resources: Some(vec![plural]),
                resource_names: names.into_iter().collect(),
                verbs: SWEEP_VERBS.iter().map(|&verb| verb.to_owned()).collect(),
                ..PolicyRule::default()
            }),
    );
    let roles = Api::<ClusterRole>::all(client.clone());
    let stored = roles.get_opt(GUARD_NAME).await?;
    if let Some(mut role) = stored.filter(|role| role.rules.as_deref().unwrap_or_default() != rules)
    {
        role.rules = Some(rules);
        roles.replace(GUARD_NAME, &own_write(), &role).await?;
    }
    Ok(())
}

/// How much of deconflict a cluster has, whether or not a server runs.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Presence {
    Installed,
    /// Only the ordinary webhook configuration is gone, so it may be switched on again.
    SwitchedOff,
    Removed,
}

impl Presence {
    /// Someone who may only deploy cannot see the installation, and must not take it apart.
    pub(crate) async fn read(client: &Client) -> Result<Self, api::Error> {
        match Self::find(client).await {
            Err(error) if error.code() == Some(403) => Ok(Self::Installed),
            found => found,
        }
    }

    async fn find(client: &Client) -> Result<Self, api::Error> {
        let configurations = Api::<MutatingWebhookConfiguration>::all(client.clone());
        let main = configurations.get_opt(OWN_NAME).await?;
        let guard = configurations.get_opt(GUARD_NAME).await?;
        let mut entries = main
            .iter()
            .chain(&guard)
            .flat_map(|it| it.webhooks.iter().flatten());
        let mut has_service = true;
        if let Some(service) = entries.find_map(|it| it.client_config.service.as_ref()) {
            let services = Api::<Service>::namespaced(client.clone(), &service.namespace);
            has_service = services.get_metadata_opt(&service.name).await?.is_some();
        }
        let is_going = guard
            .as_ref()
            .is_some_and(|it| it.metadata.deletion_timestamp.is_some());
        Ok(match (main, guard) {
            _ if is_going || !has_service => Self::Removed,
            (Some(_), _) => Self::Installed,
            (None, Some(_)) => Self::SwitchedOff,
            (None, None) => Self::Removed,
        })
    }
}

/// The API groups in which fields may be parked.
pub(crate) async fn held_groups(client: &Client) -> Result<BTreeSet<String>, api::Error> {
    let configurations = Api::<MutatingWebhookConfiguration>::all(client.clone());
    let record = configurations
        .get_opt(GUARD_NAME)
        .await?
        .as_ref()
        .map(Record::of);
    Ok(record
        .iter()
        .flat_map(|it| &it.held)
        .map(|scope| scope.target().0)
        .collect())
}

/// Empties the role and the configuration, and lets that be deleted. Nothing may be parked any more.
pub(crate) async fn release(client: &Client) -> Result<(), api::Error> {
    hold_rights(client, &BTreeSet::new()).await?;
    let configurations = Api::<MutatingWebhookConfiguration>::all(client.clone());
    if let Some(mut configuration) = configurations.get_opt(GUARD_NAME).await? {
        configuration.webhooks = None;
        Record::default().write_into(&mut configuration, false);
        configurations
            .replace(GUARD_NAME, &own_write(), &configuration)
            .await?;
    }
    Ok(())
}

pub(crate) fn own_write() -> PostParams {
    PostParams {
        field_manager: Some(OWN_NAME.to_owned()),
        dry_run: false,
    }
}
