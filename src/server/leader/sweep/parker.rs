//! A worker's parking and handing back.
//!
//! The watch brings only metadata, which shows whether there may be work. The object is then read whole,
//! and so are as many earlier versions as it takes to find what the manager last declared.

use std::{sync::Arc, time::Duration};

use serde_json::Value;

use super::{
    acquaintance::Acquaintances,
    backlog::{Backlog, Name, Work},
    orders::{Phase, Post},
};
use crate::{
    cluster::{
        history::{History, Source},
        limits::budget::Share,
        snapshot::ObjectRef,
        sweep::{hand_back, read_spelt, store_entries},
        transport::api,
    },
    engine::{
        object::Object as _,
        ownership::{FieldsError, Mark, entries},
        parking::{self, Arrangement, DigestKey, Extent, Knowledge},
        schema::ResourceType,
    },
    server::repeats::fingerprint::hash,
};

/// How far back the last declared value is looked for. Without it a conflict keeps its 409.
const MAX_VERSIONS: usize = 64;
const MAX_HISTORY_BYTES: usize = 4 << 20;
/// How often a busy object is read again at once, while the versions that were read are still at hand.
const MAX_REREADS: usize = 5;

#[derive(Default)]
pub(super) struct Parker {
    /// With whether the object has just had a field handed back.
    pub backlog: Backlog<bool>,
    pub known: Acquaintances,
}

#[derive(Debug, thiserror::Error)]
pub(super) enum Error {
    #[error(transparent)]
    PatchFailed(#[from] hand_back::Error),
    #[error("cannot read an earlier version: {0}")]
    UnreadableHistory(#[from] Arc<api::Error>),
}

impl Error {
    pub(super) fn code(&self) -> Option<u16> {
        match self {
            Self::PatchFailed(error) => error.code(),
            Self::UnreadableHistory(_) => None,
        }
    }
}

impl From<api::Error> for Error {
    fn from(error: api::Error) -> Self {
        Self::PatchFailed(error.into())
    }
}

impl From<FieldsError> for Error {
    fn from(error: FieldsError) -> Self {
        Self::PatchFailed(error.into())
    }
}

impl Parker {
    pub(super) fn consider(&mut self, post: &Post, name: Name, object: &Value) {
        self.known.meet(post, object);
        let work = match self.survey(post, object) {
            Ok(work) => work,
            Err(error) => {
                let names = post.with_policy(object, |policy| policy.names());
                return self
                    .backlog
                    .give_up(name.clone(), names, format!("{name}: {error}"));
            }
        };
        let known = self.known.of_mut(object);
        let pause = known.map(|known| known.hand_backs.pause(is_handed_back(object)));
        match work {
            Some(work) => drop(self.backlog.note(name, work, pause.unwrap_or_default())),
            None => self.backlog.remove(&name),
        }
    }

    /// The work that the object's metadata shows.
    fn survey(&mut self, post: &Post, object: &Value) -> Result<Option<Work<bool>>, FieldsError> {
        if post.orders.phase == Phase::Uninstalling {
            let work = Work {
                registrations: Vec::new(),
                is_possible: true,
                detail: false,
            };
            return Ok(parking::has_leftovers(object, Extent::EveryTrace).then_some(work));
        }
        let mut arrangement = self.arrange(post, &post.orders.resource, object, None)?;
        if let Some(known) = self.known.of_mut(object) {
            known
                .fruitless
                .take_if(|it| Some(*it) != question(object, &arrangement));
            if known.fruitless.is_some() {
                arrangement.undecided.clear();
            }
        }
        let is_possible = arrangement.entries.is_some() || !arrangement.undecided.is_empty();
        // A hand-back may be for any of them, or for one that is gone.
        let registrations = match is_possible {
            true => post.with_policy(object, |policy| policy.names()),
            false => arrangement.waiting.into_iter().collect(),
        };
        Ok((is_possible || !registrations.is_empty()).then(|| Work {
            registrations,
            is_possible,
            detail: is_handed_back(object),
        }))
    }

    /// `earlier` is `None` if `object` is only its metadata.
    fn arrange(
        &self,
        post: &Post,
        resource: &ResourceType,
        object: &Value,
        earlier: Option<&[Value]>,
    ) -> Result<Arrangement, FieldsError> {
        let known = self.known.of(object);
        let knowledge = Knowledge {
            has_values: earlier.is_some(),
            earlier: earlier.unwrap_or_default(),
            key: &earlier.map_or(DigestKey::Missing, |_| post.context.identity.digest_key()),
            is_older: &|place| known.is_some_and(|it| it.older.contains(place)),
            is_guarded: &|found| post.standing.is_guarded(found, resource),
            finds_released: known.is_some_and(|it| it.may_be_released),
        };
        post.with_policy_in(resource, object, |policy| policy.park(object, knowledge))
    }

    /// Takes note of what [`Self::attempt`] left.
    pub(super) fn finish(&mut self, post: &Post, name: Name, left: Option<Value>) {
        self.backlog.remove(&name);
        let Some(object) = left else {
            return;
        };
        self.known.meet(post, &object);
        if let Some(known) = self.known.of_mut(&object) {
            let is_unguarded = |it: &Arc<_>| !post.standing.is_guarded(it, &post.orders.resource);
            known.may_be_released &= known.covering.iter().any(is_unguarded);
        }
        let arrangement = self
            .arrange(post, &post.orders.resource, &object, None)
            .unwrap_or_default();
        if let Some(known) = self.known.of_mut(&object) {
            known.fruitless = question(&object, &arrangement);
        }
        if !arrangement.waiting.is_empty() {
            let registrations = arrangement.waiting.into_iter().collect();
            let work = Work {
                registrations,
                is_possible: false,
                detail: false,
            };
            self.backlog.note(name, work, Duration::ZERO);
        }
    }

    /// Returns the object's metadata as it has left it.
    pub(super) async fn attempt(&self, post: &Post, name: Name) -> Result<Option<Value>, Error> {
        let (client, resource) = (&post.context.client, &*post.orders.resource);
        if post.orders.phase == Phase::Uninstalling {
            hand_back::hand_back(client, resource, name.address(), Extent::EveryTrace).await?;
            post.context.meters.patched.inc();
            return Ok(None);
        }
        let (mut earlier, mut rereads) = (Vec::new(), 0..MAX_REREADS);
        loop {
            let (spelt, mut object) = read_spelt(client, resource, name.address(), |object| {
                post.with_policy(object, |policy| policy.spelling(object))
            })
            .await?;
            let key = [&spelt.group, &spelt.plural, &spelt.version].map(String::as_str);
            let spelt = post
                .context
                .view
                .last_known_type(key)
                .unwrap_or_else(|| spelt.clone().into());
            let arrangement = self.look_back(post, &spelt, &object, &mut earlier).await?;
            if let Some(entries) = &arrangement.entries {
                match store_entries(client, &spelt, &object, entries).await {
                    Err(error) if error.code() == Some(409) && rereads.next().is_some() => continue,
                    stored => stored?,
                }
                report(post, &object, &arrangement);
                object.set_metadata("managedFields", Some(entries.clone().into()));
            }
            let mut metadata = serde_json::json!({"metadata": object["metadata"].take()});
            resource.stamp(&mut metadata);
            return Ok(Some(metadata));
        }
    }

    /// Reads earlier versions until they settle every conflict. `earlier` keeps them, the newest first, for
    /// another try.
    async fn look_back(
        &self,
        post: &Post,
        resource: &ResourceType,
        object: &Value,
        earlier: &mut Vec<Value>,
    ) -> Result<Arrangement, Error> {
        let mut known = std::mem::take(earlier);
        let mut bytes = 0;
        loop {
            let arrangement = self.arrange(post, resource, object, Some(earlier))?;
            let oldest = earlier.last().unwrap_or(object);
            let may_go_on = !arrangement.open.is_empty()
                && earlier.len() < MAX_VERSIONS
                && bytes < MAX_HISTORY_BYTES;
            let Some(live) = ObjectRef::of(resource, oldest).filter(|_| may_go_on) else {
                return Ok(arrangement);
            };
            let mut history = History {
                source: Source::Client(&post.context.client),
                object: live,
                share: &mut Share::unlimited(),
            };
            let Some(version) = history.before(live.live_version).await? else {
                return Ok(arrangement);
            };
            bytes += version.to_string().len();
            match known
                .first()
                .map(|newest| newest.version() == version.version())
            {
                Some(true) => earlier.append(&mut known),
                _ => earlier.push(version),
            }
        }
    }
}

fn is_handed_back(object: &Value) -> bool {
    entries(object).any(|entry| entry.has(Mark::HandedBack))
}

/// A hash of what `arrangement` leaves undecided. The answer can change only once someone has applied.
fn question(object: &Value, arrangement: &Arrangement) -> Option<u64> {
    let applied = Vec::from_iter(entries(object).filter(|it| it.is_apply()).map(|it| it.0));
    let Arrangement {
        undecided, open, ..
    } = arrangement;
    (!undecided.is_empty()).then(|| hash(&(undecided, open, applied)))
}

fn report(post: &Post, object: &Value, arrangement: &Arrangement) {
    post.context.meters.patched.inc();
    let (resource, namespace, name) = (
        post.orders.resource.qualified_name(),
        object.namespace(),
        object.name(),
    );
    if arrangement.parked.is_empty() {
        tracing::info!(resource, namespace, name, "handed back");
    }
    // A field that is parked again after a hand-back is no news.
    let is_news = !is_handed_back(object);
    for (client, claims) in &arrangement.parked {
        tracing::info!(
            client,
            resource,
            namespace,
            name,
            claims = parking::listed(claims),
            "parked"
        );
        if let Some(registration) = post.registration(client).filter(|_| is_news) {
            post.context
                .counts
                .note_parked(registration, object, claims);
        }
    }
}
