//! Recent versions of the reviewed objects, so that most merges need no request. It holds only what the API
//! server has answered, so a forged review can plant nothing here.
//!
//! The state of an object at a revision never changes within one [era](super::timeline), so each is
//! kept under the era in which it was learnt. Every list of history that the server makes for itself
//! passes through here, and so through one limit and one metric.

use std::{collections::HashMap, sync::Arc, time::Duration};

use futures::{FutureExt as _, TryStreamExt as _};
use kube::Client;
use moka::{future::Cache, policy::EvictionPolicy};
use prometheus_client::metrics::counter::Counter;

use super::{
    base_watch::{MAX_WATCHED_BYTES, Misses, Prefetch},
    timeline::{Era, Timeline},
};
use crate::{
    cluster::{
        limits::{
            budget::Share,
            lanes::{Age, Lanes},
        },
        snapshot::{ObjectRef, Snapshot},
        transport::api,
    },
    engine::schema::ResourceType,
};

/// Most versions count twice, since they are kept at their first revision and at their last.
const CAPACITY_BYTES: u64 = 32 << 20;
/// What the cache spends on an entry beside its JSON.
const ENTRY_OVERHEAD: usize = 400;
/// Secrets pass through here too, and should not linger.
const TIME_TO_LIVE: Duration = Duration::from_secs(10 * 60);

#[derive(Clone)]
pub(crate) struct Bases {
    client: Client,
    snapshots: Cache<Key, Snapshot>,
    timeline: Timeline,
    misses: Misses,
    lanes: Lanes,
    meters: Meters,
}

/// Counts reads by where they ended.
#[derive(Clone, Default)]
pub(crate) struct Meters {
    pub cache: Counter,
    pub history: Counter,
    pub missing: Counter,
    pub error: Counter,
}

#[derive(Clone, PartialEq, Eq, Hash)]
struct Key {
    era: Era,
    uid: String,
    revision: u64,
    api_version: String,
    kind: String,
}

impl Bases {
    pub(crate) fn new(client: Client, meters: Meters) -> Self {
        let snapshots = Cache::builder()
            .max_capacity(CAPACITY_BYTES)
            .weigher(|_, snapshot: &Snapshot| {
                u32::try_from(snapshot.bytes() + ENTRY_OVERHEAD).unwrap_or(u32::MAX)
            })
            .eviction_policy(EvictionPolicy::lru())
            .time_to_live(TIME_TO_LIVE)
            .build();
        Self {
            client,
            snapshots,
            timeline: Timeline::new(),
            misses: Misses::new(),
            lanes: Lanes::new(),
            meters,
        }
    }

    /// Keeps the cached versions usable while the history is the same. Never ends.
    pub(crate) async fn keep_current(self) {
        let holds_any = || self.snapshots.iter().next().is_some();
        self.timeline.follow(&self.client, holds_any).await;
    }

    pub(in crate::cluster) fn client(&self) -> &Client {
        &self.client
    }

    pub(in crate::cluster) fn era(&self) -> Era {
        self.timeline.era()
    }

    /// As [`Self::snapshot`], but only if that takes no request.
    pub(in crate::cluster) async fn cached(
        &self,
        object: ObjectRef<'_>,
        revision: u64,
    ) -> Option<Snapshot> {
        let key = Key::new(self.era(), object.resource, object.uid, revision);
        let snapshot = self.snapshots.get(&key).await?;
        self.meters.cache.inc();
        Some(snapshot)
    }

    /// Keeps `snapshot` as the version that `next` replaced, which a watch in `era` has shown.
    pub(in crate::cluster) async fn keep_before(
        &self,
        next: u64,
        era: Era,
        resource: &ResourceType,
        uid: &str,
        snapshot: Snapshot,
    ) {
        let key = Key::new(era, resource, uid, next.saturating_sub(1));
        self.snapshots.insert(key, snapshot).await;
    }

    /// Concurrent reads of one snapshot share a request, whose answer counts against `share`.
    pub(in crate::cluster) async fn snapshot(
        &self,
        object: ObjectRef<'_>,
        revision: u64,
        share: Share,
    ) -> Result<Snapshot, Arc<api::Error>> {
        let era = self.timeline.era();
        let key = |revision| Key::new(era, object.resource, object.uid, revision);
        let from_history = async {
            let request = object.snapshot_at(revision, &self.client, share);
            let meters = self.meters.clone();
            // Counted with the request, since that may outlast the review.
            let counted = request.inspect(move |read| meters.count(read));
            let resource = object.resource.qualified_name();
            let is_live = revision == object.live_version;
            let age = if is_live { Age::Live } else { Age::Old };
            self.lanes.run(resource, age, counted).await
        };
        let entry = self.snapshots.entry(key(revision));
        let entry = entry.or_try_insert_with(from_history).await?;
        let snapshot = entry.value();
        match *snapshot {
            _ if !entry.is_fresh() => drop(self.meters.cache.inc()),
            Snapshot::Found { version, .. } => {
                // A client names it by its version, and that revision may be compacted by then.
                self.snapshots.insert(key(version), snapshot.clone()).await;
                if let Some(prefetch) = self.misses.note(object, version, snapshot.bytes()) {
                    tokio::spawn(self.clone().fill(era, prefetch));
                }
            }
            Snapshot::Absent | Snapshot::Compacted => {}
        }
        Ok(entry.into_value())
    }

    async fn fill(self, era: Era, prefetch: Prefetch) {
        let keep = async {
            let mut versions = prefetch.versions(&self.client).await?;
            // Any more would push out the first ones, which are wanted first.
            let mut room = CAPACITY_BYTES as usize * 3 / 4;
            // A watch leaves no version out, so each one replaced the one before it.
            let mut latest: HashMap<String, Snapshot> = HashMap::new();
            while let Some(found) = versions.try_next().await?.filter(|_| room > 0) {
                let (resource, uid) = (&prefetch.resource, &found.metadata.uid);
                let replaced = latest.remove(uid);
                let is_small = found.json.len() <= MAX_WATCHED_BYTES;
                let Some(version) = found.version().filter(|_| is_small) else {
                    continue;
                };
                if let Some(replaced) = replaced {
                    self.keep_before(version, era, resource, uid, replaced)
                        .await;
                }
                let snapshot = Snapshot::of(version, &found.json);
                room = room.saturating_sub(2 * (snapshot.bytes() + ENTRY_OVERHEAD));
                let key = Key::new(era, resource, uid, version);
                self.snapshots.insert(key, snapshot.clone()).await;
                latest.insert(found.metadata.uid, snapshot);
            }
            Ok::<_, api::Error>(())
        };
        if let Ok(Err(error)) = tokio::time::timeout(prefetch.lasts, keep).await {
            tracing::debug!(%error, "cannot watch for bases; they come from history");
        }
    }
}

impl Key {
    fn new(era: Era, resource: &ResourceType, uid: &str, revision: u64) -> Self {
        Self {
            era,
            uid: uid.to_owned(),
            revision,
            api_version: resource.api_version(),
            kind: resource.kind.clone(),
        }
    }
}

impl Meters {
    fn count(&self, read: &Result<Snapshot, api::Error>) {
        let counter = match read {
            Ok(Snapshot::Found { .. }) => &self.history,
            Ok(Snapshot::Absent | Snapshot::Compacted) => &self.missing,
            Err(_) => &self.error,
        };
        counter.inc();
    }
}
