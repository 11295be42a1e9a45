//! Reads what the advice wants to know of an object. What several objects share is read once.

use std::collections::{BTreeMap, BTreeSet};
use std::pin::pin;
use std::sync::Arc;

use anyhow::anyhow;
use futures::TryStreamExt as _;
use kube::{Client, api::GetParams};
use moka::future::Cache;
use serde_json::Value;

use super::release::{Id, Release};
use crate::{
    cli::resources::Resources,
    cluster::{
        load_type,
        lookup::{self, Stored},
        transport::{api, pages::Collection},
    },
    diagnose::{
        advice::Sight,
        builder::{Endpoint, Neighbours},
        inspect::Surroundings,
    },
    engine::{
        object::{Labels, Object as _},
        registration::{ENABLED_LABEL, RegisteredClient},
        schema::ResourceType,
    },
};

/// A kind and a name.
type Scaled = BTreeSet<(String, String)>;

pub(in crate::cli) struct Sights {
    pub client: Client,
    pub served: Resources,
    pub stored: Stored,
    /// Why the registrations could not be listed, if the cluster can have any.
    pub unlisted: Option<api::Error>,
    registrations: Vec<Arc<RegisteredClient>>,
    own_namespace: String,
    /// By apiVersion and kind.
    schemas: Cache<(String, String), Arc<ResourceType>>,
    /// This and the next are by namespace.
    labels: Cache<String, Arc<Labels>>,
    autoscaled: Cache<String, Option<Arc<Scaled>>>,
}

impl Sights {
    pub(in crate::cli) async fn new(client: Client, own_namespace: &str) -> anyhow::Result<Self> {
        let served = Resources::discover(&client).await?;
        let (stored, unlisted) = match lookup::stored(&client).await {
            Ok(stored) => (stored, None),
            Err(error) => (
                Stored::default(),
                served
                    .preferred("deconflict.dev", "registeredclients")
                    .map(|_| error),
            ),
        };
        Ok(Self {
            served,
            unlisted,
            client,
            registrations: stored.usable.iter().cloned().map(Arc::new).collect(),
            stored,
            own_namespace: own_namespace.to_owned(),
            schemas: Cache::builder().build(),
            labels: Cache::builder().build(),
            autoscaled: Cache::builder().build(),
        })
    }

    /// `None` if the object does not exist.
    pub(super) async fn read(
        &self,
        resource: &ResourceType,
        namespace: Option<&str>,
        name: &str,
    ) -> Result<Option<Value>, api::Error> {
        let request = resource
            .requests(namespace)
            .get(name, &GetParams::default());
        match api::fetch(&self.client, request).await {
            Err(error) if error.code() == Some(404) => Ok(None),
            read => read.map(Some),
        }
    }

    pub(super) async fn of(&self, resource: Arc<ResourceType>, live: Value) -> Sight {
        let namespace_labels = match live.namespace() {
            Some(name) if !self.registrations.is_empty() => self.labels_of(name).await,
            _ => Arc::default(),
        };
        Sight::of(Surroundings {
            resource,
            live: Some(live),
            namespace_labels,
            registrations: self.registrations.clone(),
            own_namespace: self.own_namespace.clone(),
        })
    }

    /// For `doctor`: with the autoscaler, and with the chart's manifest if the object is in a release.
    pub(in crate::cli) async fn with_all_evidence(
        &self,
        resource: &ResourceType,
        namespace: Option<&str>,
        name: &str,
    ) -> Option<Sight> {
        let mut live = self.read(resource, namespace, name).await.ok()??;
        let (mut resource, mut manifests) = (Arc::new(resource.clone()), None);
        if let Some(id) = Id::of(&live)
            && let Some(release) = Release::find(&self.client, &id, false).await
            && let Some(found) = release.manifests_of(&live)
            && let Ok(applied) = self.type_of(&found.next).await
        {
            // The chart may use another apiVersion.
            live = self.read(&applied, namespace, name).await.ok()??;
            (resource, manifests) = (applied, Some(found));
        }
        let mut sight = self.of(resource, live).await;
        sight.manifests = manifests;
        self.find_autoscaler(&mut sight).await;
        Some(sight)
    }

    pub(super) fn served_as(&self, manifest: &Value) -> Option<&ResourceType> {
        let mut served = self.served.all().iter().map(|found| &found.resource);
        served.find(|it| manifest["kind"] == it.kind && manifest["apiVersion"] == it.api_version())
    }

    /// With its schema.
    pub(super) async fn type_of(&self, manifest: &Value) -> anyhow::Result<Arc<ResourceType>> {
        let text = |key: &str| manifest[key].as_str().unwrap_or_default().to_owned();
        let key @ (api_version, kind) = &(text("apiVersion"), text("kind"));
        let load = async {
            let resource = (self.served_as(manifest))
                .ok_or_else(|| anyhow!("the cluster has no kind {kind} in {api_version}"))?;
            anyhow::Ok(Arc::new(load_type(&self.client, resource).await?))
        };
        (self.schemas.try_get_with_by_ref(key, load).await).map_err(|error| anyhow!("{error:#}"))
    }

    pub(super) async fn find_autoscaler(&self, sight: &mut Sight) {
        let resource = &sight.surroundings.resource;
        let is_scalable = resource.endpoints().any(|it| it == "scale");
        if let Some(namespace) = sight.object.namespace().filter(|_| is_scalable) {
            let scaled = self
                .autoscaled
                .get_with_by_ref(namespace, self.list_autoscaled(namespace));
            let own = (resource.kind.clone(), sight.object.name().to_owned());
            sight.has_autoscaler = scaled.await.map(|all| all.contains(&own));
        }
    }

    /// The objects of these resources, where the caller may list them in the whole cluster.
    pub(super) async fn neighbours(&self, endpoints: BTreeSet<Endpoint>) -> Neighbours {
        let mut neighbours = Neighbours::default();
        for endpoint in endpoints {
            let Some(resource) = self.served.preferred(&endpoint.group, &endpoint.resource) else {
                continue;
            };
            let objects = Collection::metadata(resource, None, None).list(&self.client);
            let homes =
                objects.try_fold(BTreeMap::<_, BTreeSet<_>>::new(), async |mut homes, raw| {
                    homes
                        .entry(raw.metadata.name)
                        .or_default()
                        .extend(raw.metadata.namespace);
                    Ok(homes)
                });
            neighbours
                .0
                .extend(homes.await.map(|homes| (endpoint, homes)));
        }
        neighbours
    }

    async fn list_autoscaled(&self, namespace: &str) -> Option<Arc<Scaled>> {
        let resource = self
            .served
            .preferred("autoscaling", "horizontalpodautoscalers")?;
        let autoscalers = Collection::metadata(resource, Some(namespace), None).whole();
        let (mut autoscalers, mut scaled) = (pin!(autoscalers.list(&self.client)), Scaled::new());
        while let Some(raw) = autoscalers.try_next().await.ok()? {
            let target = &raw.parse(resource).ok()?["spec"]["scaleTargetRef"];
            let text = |key: &str| target[key].as_str().unwrap_or_default().to_owned();
            scaled.insert((text("kind"), text("name")));
        }
        Some(scaled.into())
    }

    /// A namespace that cannot be read is taken to have opted in.
    async fn labels_of(&self, namespace: &str) -> Arc<Labels> {
        let read = async {
            let assumed = [
                (ENABLED_LABEL, "true"),
                ("kubernetes.io/metadata.name", namespace),
            ];
            let assumed = assumed.map(|(key, value)| (key.to_owned(), value.to_owned()));
            let labels = lookup::namespace_labels(&self.client, namespace).await;
            Arc::new(labels.unwrap_or(assumed.into()))
        };
        self.labels.get_with_by_ref(namespace, read).await
    }
}
