//! Watches, for a short while, where bases keep being missed.
//!
//! Fresh writes cause no review, so the versions that they replace pass unseen. A watch on one object
//! delivers them before they are needed. A client that works through a stale cache misses one base in
//! each of many objects, and one watch of their namespace replays them all.

use std::{
    sync::{
        Arc,
        atomic::{AtomicU32, Ordering},
    },
    time::Duration,
};

use futures::{StreamExt as _, TryStreamExt as _, future::ready};
use kube::Client;
use moka::sync::Cache;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use crate::{
    cluster::{
        snapshot::{ObjectRef, Versions},
        transport::{api, pages::Collection, watch::ChangeKind},
    },
    engine::schema::ResourceType,
};

const MAX_COUNTED: u64 = 1024;
/// The versions of a larger object would crowd out everything else.
pub(super) const MAX_WATCHED_BYTES: usize = 128 << 10;

/// Decides what is worth a watch.
#[derive(Clone)]
pub(in crate::cluster) struct Misses {
    objects: Tally,
    namespaces: Tally,
}

#[derive(Clone)]
struct Tally {
    /// Each count lasts as long as a watch does.
    counts: Cache<String, Arc<AtomicU32>>,
    lasts: Duration,
    threshold: u32,
    watches: Arc<Semaphore>,
}

/// A watch that has been earned.
pub(in crate::cluster) struct Prefetch {
    pub resource: ResourceType,
    pub lasts: Duration,
    collection: Collection,
    after: u64,
    _slot: OwnedSemaphorePermit,
}

impl Misses {
    pub(in crate::cluster) fn new() -> Self {
        Self {
            objects: Tally::new(2, Duration::from_secs(30), 32),
            namespaces: Tally::new(32, Duration::from_secs(3), 2),
        }
    }

    /// Counts a version of `size` bytes that had to be read from history.
    pub(in crate::cluster) fn note(
        &self,
        object: ObjectRef<'_>,
        base: u64,
        size: usize,
    ) -> Option<Prefetch> {
        if size > MAX_WATCHED_BYTES {
            return None;
        }
        let ObjectRef {
            resource,
            namespace,
            ..
        } = object;
        let place = format!(
            "{}/{}",
            resource.qualified_name(),
            namespace.unwrap_or_default()
        );
        let (lasts, slot, name, after) = match self.objects.count(object.uid) {
            Some(slot) => (
                self.objects.lasts,
                slot,
                Some(object.name),
                object.live_version,
            ),
            None => (
                self.namespaces.lasts,
                self.namespaces.count(&place)?,
                None,
                base,
            ),
        };
        Some(Prefetch {
            resource: resource.clone(),
            lasts,
            collection: Collection::metadata(resource, namespace, name).whole(),
            after,
            _slot: slot,
        })
    }
}

impl Tally {
    fn new(threshold: u32, lasts: Duration, watches: usize) -> Self {
        let counts = Cache::builder()
            .max_capacity(MAX_COUNTED)
            .eviction_policy(moka::policy::EvictionPolicy::lru())
            .time_to_live(lasts)
            .build();
        Self {
            counts,
            lasts,
            threshold,
            watches: Arc::new(Semaphore::new(watches)),
        }
    }

    /// The miss that reaches the threshold earns a watch, if one is free.
    fn count(&self, key: &str) -> Option<OwnedSemaphorePermit> {
        let count = self.counts.get_with_by_ref(key, Arc::default);
        let earlier = count.fetch_add(1, Ordering::Relaxed);
        (earlier == self.threshold - 1).then(|| self.watches.clone().try_acquire_owned().ok())?
    }
}

impl Prefetch {
    pub(in crate::cluster) async fn versions(
        &self,
        client: &Client,
    ) -> Result<Versions, api::Error> {
        let changes = self
            .collection
            .watch(client, &self.after.to_string())
            .await?;
        let written = changes.try_filter(|change| ready(change.kind == ChangeKind::Written));
        Ok(written.map_ok(|change| change.object).boxed())
    }
}
