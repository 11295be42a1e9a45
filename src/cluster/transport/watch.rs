//! Watches a collection, and follows it through lists and broken connections.
//!
//! kube's `watcher` does not fit. Its pages have no limit in bytes, one object that it cannot parse
//! stops it for good, and it does not tell when a broken watch is whole again.

use std::time::Duration;

use bytes::Bytes;
use futures::{
    AsyncBufReadExt as _, Stream, StreamExt as _, TryStreamExt as _,
    stream::{self, BoxStream},
};
use http_body_util::BodyExt as _;
use kube::{Client, api::WatchParams, core::Status};
use serde::Deserialize;
use serde_json::value::RawValue;
use tokio::time::{Instant, sleep_until};

use super::{
    api::{self, Error},
    pages::{Collection, Listing},
    raw::RawObject,
};
use crate::cluster::limits::backoff::Backoff;

/// For a watch that its caller ends sooner, or opens again itself.
const WATCH_SECONDS: u32 = 90;
/// A connection can die without a sign, which shows only when its watch fails to end on time.
const FOLLOWED_WATCH_SECONDS: u32 = 20;
const FIRST_PAUSE: Duration = Duration::from_millis(500);

pub(crate) type Changes = BoxStream<'static, Result<Change, Error>>;

pub(crate) struct Change {
    pub kind: ChangeKind,
    /// A bookmark's has only its version.
    pub object: RawObject,
}

#[derive(Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "UPPERCASE")]
pub(crate) enum ChangeKind {
    #[serde(rename = "ADDED", alias = "MODIFIED")]
    Written,
    Deleted,
    Bookmark,
}

pub(crate) enum Event {
    /// A list begins, and replaces all that was seen before.
    Listing,
    Written(RawObject),
    Listed,
    Deleted(RawObject),
    /// Changes arrive from here on, those since the last event first.
    Watching,
    /// The API server ended the watch, as it does from time to time. Nothing arrives until `Watching`.
    Ended,
    /// Nothing arrives until the list goes on, or until the next `Listing` or `Watching`.
    Failed(Error),
}

/// What follows a watch that failed.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Recovery {
    /// Another watch, which replays what was missed but does not say when it has caught up.
    Resume,
    /// A list, whose end says that nothing is missing.
    ListAgain,
}

enum Stage {
    Unlisted,
    Listing(Box<Listing>),
    Unwatched,
    Watching(Changes),
}

struct Follower {
    client: Client,
    collection: Collection,
    stage: Stage,
    version: String,
    backoff: Backoff,
    recovery: Recovery,
    /// The earliest time for the next request.
    resume_at: Instant,
}

impl Collection {
    /// The changes after `version`. The stream ends when the API server closes the watch.
    pub(crate) async fn watch(&self, client: &Client, version: &str) -> Result<Changes, Error> {
        self.watch_for(WATCH_SECONDS, client, version).await
    }

    async fn watch_for(
        &self,
        seconds: u32,
        client: &Client,
        version: &str,
    ) -> Result<Changes, Error> {
        let params = WatchParams {
            label_selector: self.selectors.label_selector.clone(),
            field_selector: self.selectors.field_selector.clone(),
            ..WatchParams::default().timeout(seconds)
        };
        let request = if self.is_metadata_only {
            self.requests.watch_metadata(&params, version)
        } else {
            self.requests.watch(&params, version)
        };
        let data = api::open(client, request).await?.into_data_stream();
        let lines = data
            .map_err(std::io::Error::other)
            .into_async_read()
            .lines();
        let changes =
            lines.map(|line| Change::parse(&line.map_err(kube::Error::ReadEvents)?.into()));
        Ok(changes.boxed())
    }

    /// Never ends. The pauses after failures grow to `longest_pause`.
    pub(crate) fn follow(
        self,
        client: Client,
        longest_pause: Duration,
        recovery: Recovery,
    ) -> impl Stream<Item = Event> {
        let follower = Follower {
            client,
            collection: self,
            stage: Stage::Unlisted,
            version: String::new(),
            backoff: Backoff::new(FIRST_PAUSE, longest_pause),
            recovery,
            resume_at: Instant::now(),
        };
        stream::unfold(follower, |mut follower| async {
            loop {
                match follower.step().await {
                    Ok(Some(event)) => return Some((event, follower)),
                    Ok(None) => {}
                    Err(error) => {
                        follower.recover(&error);
                        return Some((Event::Failed(error), follower));
                    }
                }
            }
        })
    }
}

impl Change {
    fn parse(line: &Bytes) -> Result<Self, Error> {
        #[derive(Deserialize)]
        #[serde(untagged)]
        enum Type {
            Change(ChangeKind),
            Error(serde::de::IgnoredAny),
        }
        #[derive(Deserialize)]
        struct Wire<'a> {
            r#type: Type,
            #[serde(borrow)]
            object: &'a RawValue,
        }
        let Wire { r#type, object } = api::parse(line)?;
        let Type::Change(kind) = r#type else {
            // A message about a failed conversion can quote the object.
            let Status { code, reason, .. } = api::parse(object.get().as_bytes())?;
            return Err(Error::Refused {
                code,
                message: reason,
                retry_after: Duration::ZERO,
            });
        };
        let object = RawObject::within(line, object)?;
        Ok(Self { kind, object })
    }
}

impl Follower {
    async fn step(&mut self) -> Result<Option<Event>, Error> {
        let (client, collection) = (&self.client, &self.collection);
        Ok(Some(match &mut self.stage {
            Stage::Unlisted => {
                sleep_until(self.resume_at).await;
                self.stage = Stage::Listing(Listing::of(collection).into());
                Event::Listing
            }
            Stage::Listing(listing) => {
                if Instant::now() < self.resume_at {
                    sleep_until(self.resume_at).await;
                }
                if let Some(object) = listing.next(client, collection).await? {
                    return Ok(Some(Event::Written(object)));
                }
                self.version = std::mem::take(&mut listing.version);
                self.stage = Stage::Unwatched;
                Event::Listed
            }
            Stage::Unwatched => {
                sleep_until(self.resume_at).await;
                let changes = collection.watch_for(FOLLOWED_WATCH_SECONDS, client, &self.version);
                self.stage = Stage::Watching(changes.await?);
                // A watch that ends at once must not be followed by another request at once.
                self.resume_at = Instant::now() + FIRST_PAUSE;
                Event::Watching
            }
            Stage::Watching(changes) => {
                let change = changes.next().await;
                if Instant::now() > self.resume_at {
                    self.backoff.reset();
                }
                let Some(Change { kind, object }) = change.transpose()? else {
                    self.stage = Stage::Unwatched;
                    return Ok(Some(Event::Ended));
                };
                self.version.clone_from(&object.metadata.resource_version);
                match kind {
                    ChangeKind::Written => Event::Written(object),
                    ChangeKind::Deleted => Event::Deleted(object),
                    ChangeKind::Bookmark => return Ok(None),
                }
            }
        }))
    }

    fn recover(&mut self, error: &Error) {
        let had_lasted =
            matches!(self.stage, Stage::Watching(_)) && Instant::now() > self.resume_at;
        let failed = std::mem::replace(&mut self.stage, Stage::Unlisted);
        self.stage = match (failed, error.code()) {
            // Starting over would add to the load, and might never get further.
            (listing @ Stage::Listing(_), Some(429)) => listing,
            _ if self.recovery == Recovery::ListAgain => Stage::Unlisted,
            // The watch began, but the API server cannot go on from that version.
            (Stage::Watching(_), Some(_)) | (_, Some(410)) => Stage::Unlisted,
            (Stage::Watching(_) | Stage::Unwatched, _) => Stage::Unwatched,
            (Stage::Unlisted | Stage::Listing(_), _) => Stage::Unlisted,
        };
        // A version that expires is no fault, unless it does so at once.
        if error.code() != Some(410) || !had_lasted {
            self.resume_at = Instant::now() + self.backoff.pause_after(error);
        }
    }
}

/// A real API server cannot be made to expire every version, or to break a watch on cue.
#[cfg(test)]
mod tests {
    use std::sync::{
        Arc,
        atomic::{AtomicUsize, Ordering},
    };

    use k8s_openapi::api::core::v1::Namespace;

    use super::*;

    /// The lists in the first minute, from an API server that answers each watch in this way.
    async fn lists(recovery: Recovery, code: u16, answer: &'static str) -> usize {
        let server = tower::service_fn(move |request: http::Request<_>| async move {
            let is_watch = request.uri().to_string().contains("watch=true");
            let (code, body) = if is_watch {
                (code, answer)
            } else {
                (200, "{}")
            };
            http::Response::builder().status(code).body(body.to_owned())
        });
        let events = Collection::of_kind::<Namespace>(Default::default())
            .follow(
                Client::new(server, "default"),
                Duration::from_secs(4),
                recovery,
            )
            .take_until(tokio::time::sleep(Duration::from_secs(60)));
        let lists = events.filter(|event| std::future::ready(matches!(event, Event::Listed)));
        lists.count().await
    }

    #[tokio::test(start_paused = true)]
    async fn versions_that_expire_at_once_are_listed_ever_more_slowly() {
        let expired = r#"{"type": "ERROR", "object": {"code": 410}}"#;
        assert!((10..40).contains(&lists(Recovery::Resume, 200, expired).await));
    }

    #[tokio::test(start_paused = true)]
    async fn only_a_failure_leads_to_another_list_and_only_if_that_is_asked_for() {
        assert_eq!(lists(Recovery::Resume, 500, "{}").await, 1);
        assert_eq!(lists(Recovery::ListAgain, 200, "").await, 1);
        assert!(lists(Recovery::ListAgain, 500, "{}").await > 1);
    }

    /// The first pages that are asked for, if the second page is refused five times with this code and a
    /// `Retry-After` of 7 s.
    async fn first_pages(code: u16, recovery: Recovery) -> usize {
        let (mut refusals, first_pages) = (0..5, Arc::new(AtomicUsize::new(0)));
        let counted = first_pages.clone();
        let server = tower::service_fn(move |request: http::Request<_>| {
            let (code, body) = if !request.uri().to_string().contains("continue=") {
                counted.fetch_add(1, Ordering::Relaxed);
                (200, r#"{"metadata": {"continue": "2"}}"#)
            } else {
                (refusals.next().map_or(200, |_| code), "{}")
            };
            let head = http::Response::builder()
                .status(code)
                .header("retry-after", 7);
            std::future::ready(head.body(body.to_owned()))
        });
        let (client, started) = (Client::new(server, "default"), Instant::now());
        let events = Collection::of_kind::<Namespace>(Default::default()).follow(
            client,
            Duration::from_secs(4),
            recovery,
        );
        assert!(
            events
                .any(async |event| matches!(event, Event::Listed))
                .await
        );
        assert_eq!(started.elapsed().as_secs(), 5 * 7);
        first_pages.load(Ordering::Relaxed)
    }

    #[tokio::test(start_paused = true)]
    async fn a_list_goes_on_from_a_page_that_was_turned_away_unless_it_has_expired() {
        for recovery in [Recovery::Resume, Recovery::ListAgain] {
            assert_eq!(first_pages(429, recovery).await, 1);
            assert_eq!(first_pages(410, recovery).await, 6);
        }
    }
}
