//! Finds the version of an object that a client read, and every version since.
//!
//! A version is current from its own revision until just before the next one. So the [`Snapshot`] one
//! revision before a known version is the version which that one replaced. Most stale writes are one
//! version behind, and that single snapshot is then both their base and their whole history.

use std::{sync::Arc, time::Duration};

use futures::TryStreamExt as _;
use kube::Client;
use serde_json::Value;
use tokio::time::timeout;

use super::{
    cache::bases::Bases,
    limits::{budget::Share, weight::Weight},
    snapshot::{ObjectRef, Snapshot},
    transport::{api::Error, raw},
};
use crate::engine::decision::Between;

/// A watch brings any number of versions, but costs about as much as this many lists.
const LISTS_BEFORE_WATCH: usize = 2;
/// A watch replays from memory, so a longer silence means that it lags.
const WATCH_SILENCE: Duration = Duration::from_millis(500);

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

/// A walk from the live version back to a base.
struct Walk {
    base: u64,
    /// The oldest version that is known to be later than the base.
    reached: u64,
    newest_first: Vec<Arc<[u8]>>,
}

impl History<'_> {
    /// The object with exactly this uid and resourceVersion, if the API server still has it.
    ///
    /// Compaction keeps the version that was current then, which shows at each later revision up to the
    /// object's next change. So if both ends of the range miss it, the range is halved.
    pub(crate) async fn version(&mut self, wanted: u64) -> Result<Option<Value>, Arc<Error>> {
        if let Some(Snapshot::Found { version, json }) = self.cached(wanted).await
            && version == wanted
        {
            return Ok(Some(self.parse(&json)?));
        }
        let before_live = self.object.live_version.saturating_sub(1);
        let (mut low, mut high) = (wanted, before_live.max(wanted));
        let mut ends = [high, low].into_iter();
        while low <= high {
            let revision = ends.next().unwrap_or(low.midpoint(high));
            match self.at(revision).await? {
                Snapshot::Found { version, json } if version == wanted => {
                    return Ok(Some(self.parse(&json)?));
                }
                Snapshot::Found { version, .. } if version > wanted => {
                    high = version.min(revision).saturating_sub(1);
                }
                Snapshot::Compacted if revision < high => low = revision + 1,
                _ => break,
            }
        }
        Ok(None)
    }

    /// The version that `version` replaced, if the API server still has it.
    pub(crate) async fn before(&mut self, version: u64) -> Result<Option<Value>, Arc<Error>> {
        match self.at(version.saturating_sub(1)).await? {
            Snapshot::Found { json, .. } => Ok(Some(self.parse(&json)?)),
            Snapshot::Absent | Snapshot::Compacted => Ok(None),
        }
    }

    /// As [`Self::between`], but only if that takes no request.
    pub(crate) async fn cached_between(&mut self, base: u64) -> Between {
        let mut walk = Walk::back_from(self.object.live_version, base);
        self.walk_through_cache(&mut walk).await;
        self.finish(walk)
    }

    /// The versions after `base` and before the live one. `base` must be a version of the object.
    pub(crate) async fn between(&mut self, base: u64) -> Result<Between, Arc<Error>> {
        let mut walk = Walk::back_from(self.object.live_version, base);
        for lists in 0.. {
            self.walk_through_cache(&mut walk).await;
            let Some(revision) = walk.next_revision() else {
                break;
            };
            if lists == LISTS_BEFORE_WATCH && self.replay(&mut walk).await.is_some() {
                break;
            }
            let snapshot = self.at(revision).await?;
            self.share.grow(snapshot.bytes()).map_err(Error::from)?;
            if !walk.step(snapshot) {
                // The API server's cache may still hold what etcd has compacted away.
                self.replay(&mut walk).await;
                break;
            }
        }
        Ok(self.finish(walk))
    }

    async fn walk_through_cache(&self, walk: &mut Walk) {
        while let Some(revision) = walk.next_revision()
            && let Some(snapshot) = self.cached(revision).await
            && walk.step(snapshot)
        {}
    }

    /// Ends the walk with one watch. `None` leaves it as it was.
    ///
    /// The API server closes a slow watch with no error. So only the arrival of the version that the walk
    /// has reached proves that none is missing.
    async fn replay(&mut self, walk: &mut Walk) -> Option<()> {
        let (client, cache) = match self.source {
            Source::Cache(bases) => (bases.client(), Some((bases, bases.era()))),
            Source::Client(client) => (client, None),
        };
        let opening = self.object.versions_after(walk.base, client.clone());
        let mut versions = timeout(WATCH_SILENCE, opening).await.ok()?.ok()?;
        let mut replayed = Vec::new();
        loop {
            let next = timeout(WATCH_SILENCE, versions.try_next()).await;
            let found = next.ok()?.ok()??;
            let version = found.version().filter(|it| *it <= walk.reached)?;
            if version == walk.reached {
                break;
            }
            self.share.grow(found.json.len()).ok()?;
            replayed.push(Snapshot::of(version, &found.json));
        }
        let base = self.cached(walk.base).await;
        for snapshot in replayed.into_iter().rev().chain(base) {
            if let Some((bases, era)) = cache {
                let ObjectRef { resource, uid, .. } = self.object;
                bases
                    .keep_before(walk.reached, era, resource, uid, snapshot.clone())
                    .await;
            }
            walk.step(snapshot);
        }
        walk.reached = walk.base;
        Some(())
    }

    /// The decision parses two versions at a time, so the share needs room for no more.
    fn finish(&mut self, walk: Walk) -> Between {
        let largest = walk.newest_first.iter().max_by_key(|json| json.len());
        let weigh = || largest.map_or(0, |json| Weight::of(json).bytes());
        if walk.next_revision().is_some() || self.share.grow(2 * weigh()).is_err() {
            return Between::Missing;
        }
        Between::Versions(walk.newest_first.into_iter().rev().collect())
    }

    async fn at(&mut self, revision: u64) -> Result<Snapshot, Arc<Error>> {
        // The text is parsed, cached or dropped at once, so it counts only while it arrives.
        let share = self.share.split(0);
        match self.source {
            Source::Cache(bases) => bases.snapshot(self.object, revision, share).await,
            Source::Client(client) => Ok(self.object.snapshot_at(revision, client, share).await?),
        }
    }

    async fn cached(&self, revision: u64) -> Option<Snapshot> {
        match self.source {
            Source::Cache(bases) => bases.cached(self.object, revision).await,
            Source::Client(_) => None,
        }
    }

    fn parse(&mut self, json: &[u8]) -> Result<Value, Error> {
        raw::parse(json, self.object.resource, self.share)
    }
}

impl Walk {
    fn back_from(live: u64, base: u64) -> Self {
        Self {
            base,
            reached: live,
            newest_first: Vec::new(),
        }
    }

    /// `None` once no version is left between the base and those that were passed.
    fn next_revision(&self) -> Option<u64> {
        let revision = self.reached.checked_sub(1)?;
        (revision > self.base).then_some(revision)
    }

    /// Takes the snapshot at the next revision, and says whether it leads towards the base.
    fn step(&mut self, snapshot: Snapshot) -> bool {
        match snapshot {
            Snapshot::Found { version, json } if (self.base..self.reached).contains(&version) => {
                self.newest_first
                    .extend((version > self.base).then_some(json));
                self.reached = version;
                true
            }
            _ => false,
        }
    }
}
