//! What a Helm chart sets, from the record that Helm keeps of each revision, failed ones included.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::io::{BufReader, Read as _};
use std::pin::pin;

use anyhow::Context as _;
use base64::prelude::{BASE64_STANDARD, Engine as _};
use flate2::read::GzDecoder;
use futures::TryStreamExt as _;
use kube::{Client, api::GetParams};
use serde::Deserialize;
use serde_json::Value;

use crate::{
    cli::{connection::namespace_name, manifest},
    cluster::transport::{api, pages::Collection},
    diagnose::advice::Manifests,
    engine::{
        helm::{self, RELEASE_NAME, RELEASE_NAMESPACE},
        object::Object as _,
        schema::ResourceType,
    },
};

/// A record holds the whole chart, and is stored in at most 1 MiB of gzip.
const MAX_RECORD_BYTES: u64 = 64 << 20;

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Id {
    pub namespace: String,
    pub name: String,
}

/// Where Helm keeps its records.
#[derive(Clone, Copy)]
pub(super) enum Store {
    Secrets,
    ConfigMaps,
}

/// The records of one release, unread.
pub(super) struct History {
    store: Store,
    /// By number, the newest first: the record's name, and its status.
    revisions: BTreeMap<Reverse<u64>, (String, String)>,
}

pub(super) struct Release {
    /// Whether Helm goes on with client-side patches unless it is told otherwise.
    pub is_client_side: bool,
    /// Whether [`Self::next`] was refused, and not only deployed last.
    pub was_refused: bool,
    /// What the next upgrade applies if the chart stays as it was last tried.
    pub next: Vec<Value>,
    /// That of the last good deploy, if it is another.
    earlier: Option<Vec<Value>>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Record {
    manifest: String,
    apply_method: String,
    info: Info,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Info {
    description: String,
}

impl Id {
    /// The release that Helm has noted on `object`. Both names go into URLs and selectors.
    pub(super) fn of(object: &Value) -> Option<Self> {
        let name = object.annotation(RELEASE_NAME)?;
        Some(Self {
            namespace: namespace_name(object.annotation(RELEASE_NAMESPACE)?).ok()?,
            name: api::is_path_segment(name).then(|| name.to_owned())?,
        })
    }
}

impl std::fmt::Display for Id {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(formatter, "{}/{}", self.namespace, self.name)
    }
}

impl Store {
    pub(super) const ALL: [Self; 2] = [Self::Secrets, Self::ConfigMaps];

    fn resource(self) -> ResourceType {
        let (kind, plural) = match self {
            Self::Secrets => ("Secret", "secrets"),
            Self::ConfigMaps => ("ConfigMap", "configmaps"),
        };
        ResourceType {
            version: "v1".to_owned(),
            kind: kind.to_owned(),
            plural: plural.to_owned(),
            namespaced: true,
            ..ResourceType::default()
        }
    }

    /// The releases in one namespace or all, with one name or any.
    pub(super) async fn list(
        self,
        client: &Client,
        namespace: Option<&str>,
        name: Option<&str>,
    ) -> Result<BTreeMap<Id, History>, api::Error> {
        let labels = name.map_or("owner=helm".to_owned(), |it| {
            format!("owner=helm,name={it}")
        });
        let records = Collection::metadata(&self.resource(), namespace, None).labelled(labels);
        let (mut records, mut found) = (pin!(records.list(client)), BTreeMap::new());
        while let Some(raw) = records.try_next().await? {
            let outline = raw.outline();
            let label = |key: &str| outline.metadata("labels")[key].as_str().unwrap_or_default();
            let (Some(namespace), Ok(number)) = (raw.metadata.namespace, label("version").parse())
            else {
                continue;
            };
            let name = label("name").to_owned();
            let history = found.entry(Id { namespace, name }).or_insert(History {
                store: self,
                revisions: BTreeMap::new(),
            });
            let status = label("status").to_owned();
            (history.revisions).insert(Reverse(number), (raw.metadata.name, status));
        }
        Ok(found)
    }
}

impl History {
    /// Whether Helm is at work on it, or was killed while it was.
    pub(super) fn is_pending(&self) -> bool {
        let newest = self.revisions.values().next();
        newest.is_some_and(|(_, status)| status.starts_with("pending"))
    }

    /// `None` if nothing of it is installed. With `is_after_error`, a failed upgrade counts even if it was
    /// rolled back.
    pub(super) async fn read(
        &self,
        client: &Client,
        id: &Id,
        is_after_error: bool,
    ) -> anyhow::Result<Option<Release>> {
        let (mut deployed, mut failed, mut method) = (None, None, None);
        for (name, status) in self.revisions.values() {
            let record = self.fetch(client, &id.namespace, name).await?;
            method.get_or_insert_with(|| record.apply_method.clone());
            let description = &record.info.description;
            let is_rollback = description.starts_with("Rollback ");
            // A rollback that fails marks the failed upgrade before it as superseded.
            let has_failed = status == "failed" || description.contains("\" failed: ");
            if status == "deployed" && deployed.is_none() {
                deployed = Some(record);
                if is_rollback && is_after_error {
                    continue;
                }
            } else if is_rollback || status.starts_with("pending") {
                continue;
            } else if has_failed {
                failed = Some(record);
            }
            break;
        }
        let last_good = self.revisions.values().find(|(_, it)| it == "deployed");
        if let (None, Some((name, _))) = (&deployed, last_good) {
            deployed = Some(self.fetch(client, &id.namespace, name).await?);
        }
        let objects = |record: &Record| anyhow::Ok(record.objects(id)?);
        let was_refused =
            (failed.as_ref()).is_some_and(|it| it.info.description.contains("conflict"));
        let (next, earlier) = match (&failed, &deployed) {
            (Some(failed), None) => (objects(failed)?, Some(Vec::new())),
            (Some(failed), Some(deployed)) => (objects(failed)?, Some(objects(deployed)?)),
            (None, Some(deployed)) => (objects(deployed)?, None),
            (None, None) => return Ok(None),
        };
        Ok(Some(Release {
            is_client_side: method.is_none_or(|it| it != "ssa"),
            was_refused,
            next,
            earlier,
        }))
    }

    async fn fetch(&self, client: &Client, namespace: &str, name: &str) -> anyhow::Result<Record> {
        let requests = self.store.resource().requests(Some(namespace));
        let stored: Value = api::fetch(client, requests.get(name, &GetParams::default())).await?;
        self.unpack(&stored)
            .with_context(|| format!("the record {name} is damaged"))
    }

    /// A parser's error could quote a Secret of the chart, so none is passed on.
    fn unpack(&self, stored: &Value) -> Option<Record> {
        let mut packed = BASE64_STANDARD
            .decode(stored["data"]["release"].as_str()?)
            .ok()?;
        if let Store::Secrets = self.store {
            packed = BASE64_STANDARD.decode(packed).ok()?;
        }
        let json = GzDecoder::new(packed.as_slice()).take(MAX_RECORD_BYTES);
        serde_json::from_reader(BufReader::new(json)).ok()
    }
}

impl Record {
    /// With the label and the annotations that Helm adds to each.
    fn objects(&self, id: &Id) -> Result<Vec<Value>, manifest::ReadError> {
        let documents = manifest::parse("its manifest", self.manifest.as_bytes())?;
        let mut objects = Vec::from_iter(documents.into_iter().map(|it| it.object));
        // Helm creates an object with a generated name anew each time.
        objects.retain(|it| !it.name().is_empty());
        for object in &mut objects {
            helm::stamp(object, &id.namespace, &id.name);
            if object.namespace().is_none() {
                object.set_metadata("namespace", Some(id.namespace.as_str().into()));
            }
        }
        Ok(objects)
    }
}

impl Release {
    /// `None` if its record cannot be read.
    pub(super) async fn find(client: &Client, id: &Id, is_after_error: bool) -> Option<Self> {
        for store in Store::ALL {
            let found = store
                .list(client, Some(&id.namespace), Some(&id.name))
                .await;
            if let Some(history) = found.unwrap_or_default().get(id) {
                return history.read(client, id, is_after_error).await.ok()?;
            }
        }
        None
    }

    pub(super) fn manifests_of(&self, object: &Value) -> Option<Manifests> {
        let group = |it: &Value| Some(it["apiVersion"].as_str()?.split_once('/')?.0.to_owned());
        let is_it = |found: &&Value| {
            (found.name(), &found["kind"]) == (object.name(), &object["kind"])
                && group(found) == group(object)
                && object
                    .namespace()
                    .is_none_or(|own| found.namespace() == Some(own))
        };
        let deployed = self.earlier.as_ref().unwrap_or(&self.next);
        Some(Manifests {
            next: self.next.iter().find(is_it)?.clone(),
            deployed: deployed.iter().find(is_it).cloned(),
        })
    }
}
