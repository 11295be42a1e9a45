//! What every replica knows about the cluster: registrations, namespaces, resource types and mutators.

use std::{sync::Arc, time::Duration};

use k8s_openapi::{
    api::core::v1::Namespace,
    apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition,
};
use kube::{Client, ResourceExt as _, api::ListParams, core::DynamicObject};
use serde::Deserialize as _;
use tokio::{sync::watch, time::timeout};

use super::{
    catalog::{self, Catalog},
    mirror::{Mirror, mirror},
    mutators::{self, Known},
};
use crate::{
    cluster::{
        lookup,
        transport::{api, pages::Collection, raw::RawObject},
    },
    engine::{
        decision::Write,
        object::{Labels, Object as _},
        registration::{
            ENABLED_LABEL, RegisteredClient, RegisteredClientSpec, RegisteredClientStatus,
        },
        schema::ResourceType,
    },
};

/// Another replica may have written a route a moment before this one loaded the schema.
const WAIT_FOR_SCHEMA: Duration = Duration::from_millis(500);

#[derive(Clone)]
pub(crate) struct View {
    pub registrations: watch::Receiver<Mirror<StoredRegistration>>,
    /// The labels of the namespaces that opted in.
    pub namespaces: watch::Receiver<Mirror<Arc<Labels>>>,
    pub catalog: watch::Receiver<Arc<Catalog>>,
    pub mutators: watch::Receiver<Known>,
    /// The resourceVersion of each CustomResourceDefinition.
    definitions: watch::Receiver<Mirror<String>>,
}

/// A stored RegisteredClient. One that this release cannot read harms no other.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct StoredRegistration {
    pub uid: Option<String>,
    pub generation: Option<i64>,
    /// Without its status, so it stays equal while only that changes.
    pub parsed: Result<Arc<RegisteredClient>, String>,
    pub is_managed_by_helm: bool,
    /// Without the counts, whose every change would wake the leader.
    pub status: RegisteredClientStatus,
    /// The generation that the counts speak of.
    pub counted_generation: Option<i64>,
}

impl View {
    /// The future keeps the view current, and never ends.
    pub(crate) fn start(client: &Client) -> (Self, impl Future<Output = ()> + use<>) {
        let (registrations, follow_registrations) = mirror(
            "registrations",
            client,
            Collection::of_kind::<RegisteredClient>(ListParams::default()).whole(),
            StoredRegistration::read,
        );
        let opted_in = ListParams::default().labels(&format!("{ENABLED_LABEL}=true"));
        let (namespaces, follow_namespaces) = mirror(
            "namespaces",
            client,
            Collection::of_kind::<Namespace>(opted_in),
            |namespace| Arc::new(namespace.outline().labels()),
        );
        let (definitions, follow_definitions) = mirror(
            "custom resource definitions",
            client,
            Collection::of_kind::<CustomResourceDefinition>(ListParams::default()),
            |definition| definition.metadata.resource_version.clone(),
        );
        let (catalog, follow_catalog) =
            catalog::follow(client.clone(), registrations.clone(), definitions.clone());
        let (mutators, follow_mutators) = mutators::follow(client);
        let run = async {
            tokio::join!(
                follow_registrations,
                follow_namespaces,
                follow_definitions,
                follow_catalog,
                follow_mutators
            );
        };
        (
            Self {
                registrations,
                namespaces,
                catalog,
                mutators,
                definitions,
            },
            run,
        )
    }

    pub(crate) fn is_synced(&self) -> bool {
        self.registrations.borrow().synced
            && self.namespaces.borrow().synced
            && self.catalog.borrow().is_loaded()
            && self.mutators.borrow().is_settled
    }

    /// Whether a change to a registration, or to the labels of a namespace, would have arrived here.
    pub(crate) fn is_current(&self) -> bool {
        self.registrations.borrow().is_current && self.namespaces.borrow().is_current
    }

    /// The type with this group, plural and version, if its schema is known to be current.
    pub(crate) fn resource_type(&self, key: [&str; 3]) -> Option<Arc<ResourceType>> {
        let catalog = self.catalog.borrow().clone();
        catalog.current(key, &self.definitions.borrow())
    }

    /// The type as it was last loaded, which may be outdated.
    pub(crate) fn last_known_type(&self, key: [&str; 3]) -> Option<Arc<ResourceType>> {
        self.catalog.borrow().last_known(key)
    }

    /// As [`Self::resource_type`], but waits for a moment if there is none.
    pub(crate) async fn await_resource_type(&self, key: [&str; 3]) -> Option<Arc<ResourceType>> {
        let (mut catalog, mut definitions) = (self.catalog.clone(), self.definitions.clone());
        let found = async {
            loop {
                if let Some(found) = self.resource_type(key) {
                    return Some(found);
                }
                tokio::select! {
                    changed = catalog.changed() => changed.ok()?,
                    changed = definitions.changed() => changed.ok()?,
                }
            }
        };
        timeout(WAIT_FOR_SCHEMA, found).await.ok()?
    }

    /// Whether a CustomResourceDefinition has this name, or may have.
    pub(crate) fn may_define(&self, resource: &str) -> bool {
        let definitions = self.definitions.borrow();
        !definitions.is_current || definitions.items.contains_key(resource)
    }

    /// The mutator that a merge of `write` may get past, with the cure.
    pub(crate) fn earlier_mutator(
        &self,
        write: &Write,
        resource: &ResourceType,
        namespace_labels: &Labels,
    ) -> Option<String> {
        let known = self.mutators.borrow();
        if !known.is_current {
            return Some("the mutating webhooks and policies cannot be read".to_owned());
        }
        let bypassed = known
            .mutators
            .bypassed_by(write, resource, namespace_labels);
        bypassed.map(|it| it.to_string())
    }

    /// The valid registrations, by name.
    pub(crate) fn registrations(&self) -> Vec<Arc<RegisteredClient>> {
        let registrations = self.registrations.borrow();
        registrations
            .items
            .values()
            .filter_map(|stored| stored.parsed.as_ref().ok().cloned())
            .collect()
    }

    /// Asks the API server about a namespace that is not known to have opted in, since it may have
    /// seen the label first.
    pub(crate) async fn namespace_labels(
        &self,
        client: &Client,
        name: &str,
    ) -> Result<Arc<Labels>, api::Error> {
        if let Some(labels) = self.namespaces.borrow().items.get(name) {
            return Ok(labels.clone());
        }
        match lookup::namespace_labels(client, name).await {
            Ok(labels) => Ok(Arc::new(labels)),
            Err(error) if error.code() == Some(404) => Ok(Arc::default()),
            Err(error) => Err(error),
        }
    }
}

impl StoredRegistration {
    fn read(raw: &RawObject) -> Self {
        let object: DynamicObject = match api::parse(&raw.json) {
            Ok(object) => object,
            Err(error) => {
                return Self {
                    uid: Some(raw.metadata.uid.clone()),
                    generation: None,
                    parsed: Err(error.to_string()),
                    is_managed_by_helm: false,
                    status: RegisteredClientStatus::default(),
                    counted_generation: None,
                };
            }
        };
        let parsed = RegisteredClientSpec::deserialize(&object.data["spec"])
            .map_err(|error| format!("spec: {error}"))
            .map(|spec| {
                let mut registration = RegisteredClient::new(&object.name_any(), spec);
                registration.metadata.uid = object.uid();
                registration.metadata.generation = object.metadata.generation;
                registration
            })
            .and_then(|registration| match registration.validate() {
                Ok(()) => Ok(Arc::new(registration)),
                Err(error) => Err(error.to_string()),
            });
        Self {
            uid: object.uid(),
            generation: object.metadata.generation,
            parsed,
            is_managed_by_helm: (object.labels().get("app.kubernetes.io/managed-by"))
                .is_some_and(|it| it == "Helm"),
            status: RegisteredClientStatus {
                conditions: Vec::deserialize(&object.data["status"]["conditions"])
                    .unwrap_or_default(),
                ..RegisteredClientStatus::default()
            },
            counted_generation: object.data["status"]["writes"]["observedGeneration"].as_i64(),
        }
    }
}
