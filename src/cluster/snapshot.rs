//! Asks the API server for other versions of an object than its newest.
//!
//! A GET always gives the newest version. A list at an exact resourceVersion gives the object as
//! it was then, until etcd compacts that revision away. A watch gives every version after the one that
//! it starts at, if the API server's cache still reaches back that far.

use std::sync::Arc;

use futures::{StreamExt as _, TryStreamExt as _, future::ready, stream::BoxStream};
use kube::{
    Client,
    api::{ListParams, VersionMatch},
};
use serde_json::Value;

use super::{
    limits::budget::Share,
    transport::{
        api::{self, Error, name_selector},
        pages::{Collection, Page},
        raw::RawObject,
        watch::ChangeKind,
    },
};
use crate::engine::{object::Object, schema::ResourceType};

pub(crate) type Versions = BoxStream<'static, Result<RawObject, Error>>;

/// One object, told apart from others that had its name.
#[derive(Clone, Copy, Debug)]
pub(crate) struct ObjectRef<'a> {
    pub resource: &'a ResourceType,
    pub namespace: Option<&'a str>,
    pub name: &'a str,
    pub uid: &'a str,
    pub live_version: u64,
}

/// One object as it was at one revision. That never changes, so a cache may keep even a miss.
#[derive(Clone)]
pub(super) enum Snapshot {
    /// As JSON text, a tenth the size of a parsed value.
    Found { version: u64, json: Arc<[u8]> },
    /// The object did not exist yet.
    Absent,
    /// etcd no longer has that revision.
    Compacted,
}

impl<'a> ObjectRef<'a> {
    /// `live` may also be a Scale, which has its parent's name, uid and version.
    pub(crate) fn of(resource: &'a ResourceType, live: &'a Value) -> Option<Self> {
        Some(Self {
            resource,
            namespace: live.namespace(),
            name: live.name(),
            uid: live.uid()?,
            live_version: live.version()?,
        })
    }

    /// Opens a watch that gives each version after `version`. It ends when the object is deleted.
    pub(crate) fn versions_after(
        self,
        version: u64,
        client: Client,
    ) -> impl Future<Output = Result<Versions, Error>> + use<> {
        let named = Collection::metadata(self.resource, self.namespace, Some(self.name)).whole();
        async move {
            let changes = named.watch(&client, &version.to_string()).await?;
            let written = changes
                .try_take_while(|change| ready(Ok(change.kind != ChangeKind::Deleted)))
                .try_filter(|change| ready(change.kind == ChangeKind::Written));
            Ok(written.map_ok(|change| change.object).boxed())
        }
    }

    /// The future borrows nothing, so it can outlast its caller.
    pub(super) fn snapshot_at(
        self,
        revision: u64,
        client: &Client,
        mut share: Share,
    ) -> impl Future<Output = Result<Snapshot, Error>> + use<> {
        let (client, uid) = (client.clone(), self.uid.to_owned());
        let requests = self.resource.requests(self.namespace);
        let newest = ListParams::default().fields(&name_selector(self.name));
        let exact = newest.clone().matching(VersionMatch::Exact);
        let exact = requests.list(&exact.at(&revision.to_string()));
        let is_live = revision == self.live_version;
        async move {
            let (answer, is_exact) = match api::open(&client, exact).await {
                Err(error) if error.code() != Some(410) => return Err(error),
                // The live version of a quiet object is older than every revision that is left.
                Err(_) if is_live => (api::open(&client, requests.list(&newest)).await?, false),
                Err(_) => return Ok(Snapshot::Compacted),
                Ok(answer) => (answer, true),
            };
            let answer = api::receive(answer, &mut share).await?;
            let mut objects = Page::parse(&answer)?.objects.into_iter();
            let found = objects.find(|found| found.metadata.uid == uid);
            Ok(match found.and_then(|it| Some((it.version()?, it.json))) {
                Some((version, json)) if is_exact || version == revision => {
                    Snapshot::of(version, &json)
                }
                _ if is_exact => Snapshot::Absent,
                _ => Snapshot::Compacted,
            })
        }
    }
}

impl Snapshot {
    /// It copies the text, which would otherwise keep alive the whole answer that it came in.
    pub(super) fn of(version: u64, json: &[u8]) -> Self {
        let json = json.into();
        Self::Found { version, json }
    }

    pub(super) fn bytes(&self) -> usize {
        match self {
            Self::Found { json, .. } => json.len(),
            Self::Absent | Self::Compacted => 0,
        }
    }
}
