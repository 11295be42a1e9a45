//! Reads an old version of an object from the API server.
//!
//! A GET always gives the newest version. A list at an exact resourceVersion gives the object as
//! it was then, until etcd compacts that revision away.

use std::sync::Arc;

use bytes::Bytes;
use kube::{
    Client,
    api::{ListParams, VersionMatch},
};
use serde_json::Value;

use super::{
    cache::bases::Bases,
    limits::budget::Share,
    transport::{
        api::{self, Error, name_selector},
        pages::Page,
        raw,
    },
};
use crate::engine::{decision::Between, object::Object, schema::ResourceType};

/// The most changes that one read walks back through.
const MAX_STEPS: usize = 8;

/// One object, told apart from others that had its name.
#[derive(Clone, Copy, Debug)]
pub(crate) struct ObjectRef<'a> {
    pub resource: &'a ResourceType,
    pub namespace: Option<&'a str>,
    pub name: &'a str,
    pub uid: &'a str,
    pub live_version: u64,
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
}

/// One object as it was at one revision. That never changes, so a cache may keep even a miss.
#[derive(Clone)]
pub(super) enum Snapshot {
    /// As JSON text, a tenth the size of a parsed value.
    Found { version: u64, json: Bytes },
    /// The object did not exist yet.
    Absent,
    /// etcd no longer has that revision.
    Compacted,
}

/// Where snapshots come from.
#[derive(Clone, Copy)]
pub(crate) enum Source<'a> {
    /// The server's own, which limits and counts its requests.
    Cache(&'a Bases),
    /// Each is a request with this client's rights.
    Client(&'a Client),
}

/// Reads the old versions of one object. What they take is added to `share`.
pub(crate) struct History<'a> {
    pub source: Source<'a>,
    pub object: ObjectRef<'a>,
    pub share: &'a mut Share,
}

impl History<'_> {
    /// The object with exactly this uid and resourceVersion, if the API server still has it.
    pub(crate) async fn version(&mut self, wanted: u64) -> Result<Option<Value>, Arc<Error>> {
        let snapshot = match self.at(wanted).await? {
            Snapshot::Compacted => self.walk_back(wanted).await?,
            other => other,
        };
        match snapshot {
            Snapshot::Found { version, json } if version == wanted => Ok(Some(self.parse(&json)?)),
            _ => Ok(None),
        }
    }

    /// The versions after `base` and before the live one. Each is read at the revision just before the
    /// change that replaced it.
    pub(crate) async fn between(&mut self, base: u64) -> Between {
        let (mut versions, mut changed_at) = (Vec::new(), self.object.live_version);
        while versions.len() <= MAX_STEPS {
            let earlier = self.at(changed_at.saturating_sub(1)).await;
            let Ok(Snapshot::Found { version, json }) = earlier else {
                break;
            };
            if version == base {
                versions.reverse();
                return Between::Versions(versions);
            }
            let Some(Ok(earlier)) = (version > base).then(|| self.parse(&json)) else {
                break;
            };
            versions.push(earlier);
            changed_at = version;
        }
        Between::Missing
    }

    /// The version that `version` replaced, if the API server still has it.
    pub(crate) async fn before(&mut self, version: u64) -> Result<Option<Value>, Arc<Error>> {
        match self.at(version.saturating_sub(1)).await? {
            Snapshot::Found { json, .. } => Ok(Some(self.parse(&json)?)),
            Snapshot::Absent | Snapshot::Compacted => Ok(None),
        }
    }

    /// Compaction keeps the version that was current then. It shows at any later revision up to the
    /// object's next change, so each step reads the revision just before a known change.
    async fn walk_back(&mut self, wanted: u64) -> Result<Snapshot, Arc<Error>> {
        let mut changed_at = self.object.live_version;
        for _ in 0..MAX_STEPS {
            match self.at(changed_at.saturating_sub(1).max(wanted)).await? {
                Snapshot::Found { version, .. } if version > wanted => changed_at = version,
                other => return Ok(other),
            }
        }
        Ok(Snapshot::Compacted)
    }

    async fn at(&mut self, revision: u64) -> Result<Snapshot, Arc<Error>> {
        // The text is parsed, cached or dropped at once, so it counts only while it arrives.
        let share = self.share.split(0);
        match self.source {
            Source::Cache(bases) => bases.snapshot(self.object, revision, share).await,
            Source::Client(client) => Ok(request(client, self.object, revision, share).await?),
        }
    }

    fn parse(&mut self, json: &[u8]) -> Result<Value, Error> {
        raw::parse(json, self.object.resource, self.share)
    }
}

/// Asks the API server for a snapshot. The future borrows nothing, so it can outlast its caller.
pub(super) fn request(
    client: &Client,
    object: ObjectRef<'_>,
    revision: u64,
    mut share: Share,
) -> impl Future<Output = Result<Snapshot, Error>> + use<> {
    let (client, uid) = (client.clone(), object.uid.to_owned());
    let requests = object.resource.requests(object.namespace);
    let newest = ListParams::default().fields(&name_selector(object.name));
    let exact = newest.clone().matching(VersionMatch::Exact);
    let exact = requests.list(&exact.at(&revision.to_string()));
    let is_live = revision == object.live_version;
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

impl Snapshot {
    /// It copies the text, which would otherwise keep alive the whole answer that it came in.
    pub(super) fn of(version: u64, json: &[u8]) -> Self {
        let json = Bytes::copy_from_slice(json);
        Self::Found { version, json }
    }

    pub(super) fn bytes(&self) -> usize {
        match self {
            Self::Found { json, .. } => json.len(),
            Self::Absent | Self::Compacted => 0,
        }
    }
}
