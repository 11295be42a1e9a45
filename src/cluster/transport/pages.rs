//! Lists a collection a page at a time, in bounded memory.
//!
//! The API server limits a page by its objects, not by its bytes. So a page that turns out too large
//! is dropped, and asked for again with fewer objects.

use std::{
    sync::{Arc, LazyLock},
    time::Duration,
};

use futures::{Stream, stream};
use kube::{Client, Resource, api::ListParams, core::Request};
use moka::sync::Cache;
use serde::Deserialize;
use serde_json::value::RawValue;
use tokio::sync::{OwnedSemaphorePermit, Semaphore, SemaphorePermit};

use super::{
    api::{self, Built, Error, name_selector},
    raw::RawObject,
};
use crate::{
    cluster::limits::budget::{Budget, Share},
    engine::schema::ResourceType,
};

const MOST_OBJECTS: u32 = 500;
const PAGE_BYTES: usize = 4 << 20;
/// For a page that cannot shrink: one object, or the answer of an API that ignores limits.
const LAST_RESORT_BYTES: usize = 16 << 20;
/// A turn is taken only once the answer begins, so a list that hangs before that holds up no other.
static TURNS: Semaphore = Semaphore::const_new(4);
/// An API can also stall in the middle of its answers, so none may have all the turns.
const TURNS_OF_ONE_API: usize = 2;
static TURNS_BY_API: LazyLock<Cache<String, Arc<Semaphore>>> = LazyLock::new(|| {
    Cache::builder()
        .time_to_idle(Duration::from_secs(300))
        .build()
});

type Turn = (OwnedSemaphorePermit, SemaphorePermit<'static>);

/// Some objects of one resource.
#[derive(Clone)]
pub(crate) struct Collection {
    pub(in crate::cluster) requests: Request,
    pub(in crate::cluster) selectors: ListParams,
    pub(in crate::cluster) is_metadata_only: bool,
}

/// One answer to a list.
pub(in crate::cluster) struct Page {
    pub objects: Vec<RawObject>,
    metadata: PageMetadata,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct PageMetadata {
    #[serde(rename = "continue")]
    next: String,
    resource_version: String,
}

/// A list under way.
pub(in crate::cluster) struct Listing {
    objects: std::vec::IntoIter<RawObject>,
    /// `None` after the last page.
    next: Option<ListParams>,
    limit: u32,
    turn: Option<Turn>,
    /// The revision that the list shows.
    pub version: String,
}

impl Collection {
    /// The metadata of the objects in one namespace or all, with one name or any.
    pub(crate) fn metadata(
        resource: &ResourceType,
        namespace: Option<&str>,
        name: Option<&str>,
    ) -> Self {
        Self {
            requests: resource.requests(namespace),
            selectors: ListParams {
                field_selector: name.map(name_selector),
                ..ListParams::default()
            },
            is_metadata_only: true,
        }
    }

    /// The metadata of the objects of a cluster-scoped kind.
    pub(crate) fn of_kind<K: Resource<DynamicType = ()>>(selectors: ListParams) -> Self {
        Self {
            requests: api::requests::<K>(),
            selectors,
            is_metadata_only: true,
        }
    }

    /// Those of them that a label selector matches.
    pub(crate) fn labelled(mut self, selector: String) -> Self {
        self.selectors.label_selector = Some(selector);
        self
    }

    /// The same objects, and not only their metadata.
    pub(crate) fn whole(self) -> Self {
        Self {
            is_metadata_only: false,
            ..self
        }
    }

    /// The resourceVersion from which a watch sees only what happens from now on.
    pub(crate) async fn present(&self, client: &Client) -> Result<String, Error> {
        let first = self
            .requests
            .list_metadata(&self.selectors.clone().limit(1));
        let answer = api::open(client, first).await?;
        let answer = api::receive(answer, &mut Share::unlimited()).await?;
        Ok(Page::parse(&answer)?.metadata.resource_version)
    }

    pub(crate) fn list(self, client: &Client) -> impl Stream<Item = Result<RawObject, Error>> {
        let start = (Listing::of(&self), self);
        stream::try_unfold(start, move |(mut listing, collection)| async move {
            let object = listing.next(client, &collection).await?;
            Ok(object.map(|object| (object, (listing, collection))))
        })
    }

    async fn turn(&self) -> Option<Turn> {
        // `/apis/GROUP`, or `/api/v1`.
        let api = self
            .requests
            .url_path
            .split_inclusive('/')
            .take(3)
            .collect();
        let turns = TURNS_BY_API.get_with(api, || Semaphore::new(TURNS_OF_ONE_API).into());
        Some((
            turns.acquire_owned().await.ok()?,
            TURNS.acquire().await.ok()?,
        ))
    }

    fn request(&self, params: &ListParams) -> Built {
        if self.is_metadata_only {
            self.requests.list_metadata(params)
        } else {
            self.requests.list(params)
        }
    }
}

impl Page {
    pub(in crate::cluster) fn parse(answer: &bytes::Bytes) -> Result<Self, Error> {
        #[derive(Deserialize)]
        struct Wire<'a> {
            #[serde(default)]
            metadata: PageMetadata,
            /// `null` in an empty list of metadata.
            #[serde(borrow)]
            items: Option<Vec<&'a RawValue>>,
        }
        let Wire { metadata, items } = api::parse(answer)?;
        let objects = items.into_iter().flatten();
        let objects = objects.map(|item| RawObject::within(answer, item));
        Ok(Self {
            objects: objects.collect::<Result<_, _>>()?,
            metadata,
        })
    }
}

impl Listing {
    pub(in crate::cluster) fn of(collection: &Collection) -> Self {
        Self {
            objects: Vec::new().into_iter(),
            next: Some(collection.selectors.clone()),
            limit: MOST_OBJECTS,
            turn: None,
            version: String::new(),
        }
    }

    /// After a failure, the next call asks for the same page again.
    pub(in crate::cluster) async fn next(
        &mut self,
        client: &Client,
        collection: &Collection,
    ) -> Result<Option<RawObject>, Error> {
        loop {
            if let Some(object) = self.objects.next() {
                return Ok(Some(object));
            }
            self.turn = None;
            let Some(params) = self.next.clone() else {
                return Ok(None);
            };
            let request = collection.request(&params.clone().limit(self.limit));
            let body = api::open(client, request).await?;
            let turn = collection.turn().await;
            let can_shrink = self.limit > 1;
            let room = if can_shrink {
                PAGE_BYTES
            } else {
                LAST_RESORT_BYTES
            };
            let answer = match api::receive(body, &mut Budget::new(room).empty_share()).await {
                Err(Error::OverBudget(_)) if can_shrink => {
                    self.limit = self.limit.div_ceil(8);
                    continue;
                }
                received => received?,
            };
            if answer.len() < PAGE_BYTES / 4 {
                self.limit = MOST_OBJECTS.min(self.limit * 2);
            }
            let Page { objects, metadata } = Page::parse(&answer)?;
            self.next = (!metadata.next.is_empty()).then(|| params.continue_token(&metadata.next));
            (self.objects, self.version) = (objects.into_iter(), metadata.resource_version);
            self.turn = turn;
        }
    }
}

#[tokio::test(start_paused = true)]
async fn one_api_cannot_take_every_turn() {
    let at = |path: &str| Collection {
        requests: Request::new(path),
        selectors: ListParams::default(),
        is_metadata_only: true,
    };
    let mut turns = Vec::new();
    for path in [
        "/apis/sick/v1/a",
        "/apis/sick/v1/b",
        "/apis/sick/v2/c",
        "/apis/sound/v1/a",
    ] {
        turns.push(tokio::time::timeout(Duration::from_secs(1), at(path).turn()).await);
    }
    let were_given = Vec::from_iter(turns.iter().map(Result::is_ok));
    assert_eq!(were_given, [true, true, false, true]);
}
