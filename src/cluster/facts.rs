//! Fetches the facts that the decision on one write needs, for the webhook and for inspection alike.

use std::sync::Arc;

use kube::Client;
use serde_json::Value;

use super::{
    cache::{bases::Bases, readers::Readers},
    history::{History, Source},
    limits::budget::Share,
    snapshot::ObjectRef,
    transport::api,
};
use crate::engine::{
    decision::{Between, Facts, Needs, Reason, RightToRead, Write},
    object::Object as _,
    parking,
    schema::ResourceType,
};

/// Who wants the facts. That decides where they come from, and what happens if one cannot be had.
#[derive(Clone, Copy)]
pub(crate) enum Asker<'a> {
    /// It assumes nothing, since its decision is carried out.
    Webhook {
        bases: &'a Bases,
        readers: &'a Readers,
    },
    /// It reads with its caller's client and no cache, so that it shows only what the caller may see.
    Inspection {
        given_base: Option<&'a Value>,
        /// Copies that came with the question need not be versions that this cluster ever had.
        has_given_copies: bool,
        /// Many rights come from a group, so without the groups a denial would mean nothing.
        knows_groups: bool,
    },
}

#[derive(Debug, thiserror::Error)]
pub(crate) enum Error {
    #[error("cannot read the version that the client read, or one since: {0}")]
    UnreadableBase(Arc<api::Error>),
    #[error("cannot ask whether the client may read the object: {0}")]
    UnknownRight(Arc<api::Error>),
}

/// What every decision on a stale write needs, and the versions since its base if they are at hand. What
/// the old versions take is added to `share`.
pub(crate) async fn fetch(
    client: &Client,
    asker: Asker<'_>,
    needs: Needs<'_>,
    share: &mut Share,
) -> Result<Facts, Error> {
    if !needs.right_to_read() {
        return Ok(Facts::NONE);
    }
    let wanted = wanted_base(needs);
    let (base, right_to_read) = tokio::join!(
        asker.base(client, wanted, share),
        asker.right_to_read(client, needs)
    );
    let right_to_read = right_to_read.map_err(Error::UnknownRight)?;
    let base = match base {
        // A server that only overwrites need not have the right to read history.
        Err(error) if error.code() == Some(403) && needs.can_do_without_base() => None,
        read => read.map_err(Error::UnreadableBase)?,
    };
    let between = match (asker, wanted, &base) {
        (
            Asker::Inspection {
                has_given_copies: true,
                ..
            },
            ..,
        ) => Between::Assumed,
        (_, Some((object, version)), Some(_)) => {
            let mut history = asker.history(client, object, share);
            history.cached_between(version).await
        }
        _ => Between::Missing,
    };
    Ok(Facts {
        base,
        right_to_read,
        between,
        ..Facts::NONE
    })
}

/// Fetches what a decision has asked for by its `reason`. Returns whether another one could differ.
///
/// Most refusals are plain from the base alone, and most fresh writes show the client nothing new. So the
/// requests for the versions in between, and for a fresh writer's rights, wait until they are wanted.
pub(crate) async fn supply(
    client: &Client,
    asker: Asker<'_>,
    needs: Needs<'_>,
    reason: Reason,
    facts: &mut Facts,
    share: &mut Share,
) -> Result<bool, Error> {
    Ok(match (reason, wanted_base(needs)) {
        (Reason::HistoryUnavailable, Some((object, base))) => {
            let mut history = asker.history(client, object, share);
            facts.between = history.between(base).await.map_err(Error::UnreadableBase)?;
            matches!(facts.between, Between::Versions(_))
        }
        (Reason::NotReadable, _) if !needs.right_to_read() => {
            let right = asker.right_to_read(client, needs).await;
            facts.right_to_read = right.map_err(Error::UnknownRight)?;
            facts.right_to_read != RightToRead::Missing
        }
        _ => false,
    })
}

fn wanted_base(needs: Needs<'_>) -> Option<(ObjectRef<'_>, u64)> {
    ObjectRef::of(needs.resource, needs.write.live.as_ref()?).zip(needs.base_version())
}

/// Whether `write` is an apply whose version only parking and handing back have made stale.
pub(crate) async fn is_stale_by_marks(
    source: Source<'_>,
    write: &Write,
    resource: &ResourceType,
    share: &mut Share,
) -> bool {
    let is_candidate = |live: &&Value| {
        write.subresource.is_empty()
            && parking::is_under_review(live)
            && parking::looks_applied(write)
    };
    let live = write
        .live
        .as_ref()
        .filter(|_| write.has_other_version())
        .filter(is_candidate);
    let Some((live, object)) = live.and_then(|live| Some((live, ObjectRef::of(resource, live)?)))
    else {
        return false;
    };
    let Some(sent) = write
        .object
        .version()
        .filter(|sent| *sent < object.live_version)
    else {
        return false;
    };
    let mut history = History {
        source,
        object,
        share,
    };
    let is_alike = |earlier: &Value| parking::differ_only_in_marks(earlier, live);
    matches!(history.version(sent).await, Ok(Some(base)) if is_alike(&base))
        && matches!(history.between(sent).await, Ok(all @ Between::Versions(_))
            if all.parsed(resource).all(|version| is_alike(&version)))
}

impl<'a> Asker<'a> {
    fn history(
        self,
        client: &'a Client,
        object: ObjectRef<'a>,
        share: &'a mut Share,
    ) -> History<'a> {
        let source = match self {
            Self::Webhook { bases, .. } => Source::Cache(bases),
            Self::Inspection { .. } => Source::Client(client),
        };
        History {
            source,
            object,
            share,
        }
    }

    async fn base(
        self,
        client: &Client,
        wanted: Option<(ObjectRef<'_>, u64)>,
        share: &mut Share,
    ) -> Result<Option<Value>, Arc<api::Error>> {
        match (self, wanted) {
            (
                Self::Inspection {
                    given_base: Some(base),
                    ..
                },
                _,
            ) => Ok(Some(base.clone())),
            (_, None) => Ok(None),
            (_, Some((object, version))) => {
                self.history(client, object, share).version(version).await
            }
        }
    }

    async fn right_to_read(
        self,
        client: &Client,
        needs: Needs<'_>,
    ) -> Result<RightToRead, Arc<api::Error>> {
        let Needs {
            write, resource, ..
        } = needs;
        let may_read = match self {
            Self::Webhook { readers, .. } => readers.may_read(write, resource).await?,
            Self::Inspection {
                knows_groups: false,
                ..
            } => return Ok(RightToRead::Assumed),
            Self::Inspection { .. } => {
                match Readers::new(client.clone()).may_read(write, resource).await {
                    Ok(may_read) => may_read,
                    // Not every caller may ask about the rights of others.
                    Err(_) => return Ok(RightToRead::Assumed),
                }
            }
        };
        Ok(if may_read {
            RightToRead::Granted
        } else {
            RightToRead::Missing
        })
    }
}
