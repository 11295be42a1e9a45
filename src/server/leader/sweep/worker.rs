//! Watches the metadata of one scope's objects, and works off what they need.

use std::{collections::BTreeSet, fmt::Display, pin::pin, sync::Arc, time::Duration};

use futures::{StreamExt as _, TryStreamExt as _, stream};
use tokio::{sync::watch, time::MissedTickBehavior};

use super::{
    backlog::{Backlog, Name},
    orders::{Orders, Post, Standing},
    parker::Parker,
    relabelled::Relabelled,
    takeovers::Takeovers,
};
use crate::cluster::{
    limits::offload::compute,
    transport::{
        pages::Collection,
        raw::RawObject,
        watch::{Event, Recovery},
    },
};

/// Only while there is work, or news, since a server may have thousands of workers.
const TICK: Duration = Duration::from_millis(50);
const LONGEST_PAUSE: Duration = Duration::from_secs(15);
const PATCHES_AT_ONCE: usize = 4;
/// The watch is not read while objects are patched, so a long backlog is worked off in batches.
const BATCH: usize = 64;

#[derive(Clone, Default, PartialEq)]
pub(super) struct WorkerStatus {
    /// The orders under which every existing object has been looked at.
    pub listed: Option<Arc<Orders>>,
    /// The registrations that still have work.
    pub unfinished: BTreeSet<String>,
    /// Those of them that have something to park.
    pub parking: BTreeSet<String>,
    /// The same, apart from the objects on which that has failed.
    pub untried: BTreeSet<String>,
    /// Whether some field is yet to be parked or handed back.
    pub is_parking: bool,
    pub failure: Option<String>,
}

struct Worker {
    post: Post,
    takeovers: Takeovers,
    parker: Parker,
    relabelled: Relabelled,
    listed: bool,
    read_failure: Option<String>,
}

/// Never ends.
pub(super) async fn run(
    post: Post,
    mut orders: watch::Receiver<Arc<Orders>>,
    mut standing: watch::Receiver<Arc<Standing>>,
    publish: impl Fn(WorkerStatus),
) {
    let follow = |post: &Post| {
        let objects =
            Collection::metadata(&post.orders.resource, None, post.orders.name.as_deref());
        objects.follow(post.context.client.clone(), LONGEST_PAUSE, Recovery::Resume)
    };
    let mut events = pin!(follow(&post));
    let mut ticks = tokio::time::interval(TICK);
    ticks.set_missed_tick_behavior(MissedTickBehavior::Delay);
    let mut namespaces = post.context.view.namespaces.clone();

    let mut worker = Worker {
        relabelled: Relabelled::new(namespaces.clone()),
        post,
        takeovers: Takeovers::default(),
        parker: Parker::default(),
        listed: false,
        read_failure: None,
    };
    let mut is_busy = false;
    loop {
        let mut must_list = false;
        is_busy = tokio::select! {
            Some(event) = events.next() => worker.observe(event) || is_busy,
            Ok(()) = orders.changed() => {
                worker.post.orders = orders.borrow_and_update().clone();
                worker.post.standing = standing.borrow().clone();
                must_list = true;
                true
            }
            Ok(()) = standing.changed() => {
                worker.post.standing = standing.borrow_and_update().clone();
                worker.parker.backlog.reconsider();
                is_busy || worker.parker.backlog.is_busy()
            }
            Ok(()) = namespaces.changed() => true,
            _ = ticks.tick(), if is_busy => {
                // A list under way holds memory that the other workers wait for, so it comes first.
                must_list = worker.listed && !worker.relabelled.catch_up();
                worker.listed &= !must_list;
                // Its registration may have been switched off, and nothing gives released fields back.
                if worker.listed && worker.post.context.view.is_current() {
                    let has_listed = worker.list_a_namespace().await;
                    if worker.work().await || has_listed {
                        ticks.reset_immediately();
                    }
                }
                publish(worker.report());
                worker.is_busy()
            }
        };
        if must_list {
            events.set(follow(&worker.post));
            worker.listed = false;
        }
    }
}

impl Worker {
    /// Returns whether that may have brought work, or changed the report.
    fn observe(&mut self, event: Event) -> bool {
        match event {
            Event::Ended => return false,
            Event::Failed(error) if error.code() == Some(410) => {}
            Event::Failed(error) => self.read_failure = Some(error.to_string()),
            Event::Listing => {
                (self.listed, self.takeovers) = (false, Takeovers::default());
                self.parker.backlog = Backlog::default();
                self.parker.known.begin_listing();
                self.relabelled = Relabelled::new(self.post.context.view.namespaces.clone());
            }
            Event::Listed => {
                self.listed = true;
                self.parker.known.end_listing(&self.post);
            }
            Event::Watching => return self.read_failure.take().is_some(),
            Event::Written(object) => self.consider(&object),
            Event::Deleted(object) => {
                self.takeovers.backlog.remove(&Name::of(&object));
                self.parker.backlog.remove(&Name::of(&object));
                self.parker.known.forget(&object.metadata.uid);
            }
        }
        true
    }

    fn consider(&mut self, raw: &RawObject) {
        let (name, post) = (Name::of(raw), &self.post);
        self.relabelled.saw_object_in(name.namespace.as_deref());
        compute(raw.json.len(), || match raw.parse(&post.orders.resource) {
            Ok(object) => {
                self.parker.consider(post, name.clone(), &object);
                self.takeovers.consider(post, name, &object);
            }
            Err(error) => {
                let covering = post.with_policy(&raw.outline(), |policy| policy.names());
                let failure = format!("{name}: {error}");
                self.takeovers.backlog.give_up(name, covering, failure);
            }
        });
    }

    /// Looks again at the objects of one relabelled namespace. Returns whether it did.
    async fn list_a_namespace(&mut self) -> bool {
        let Some(namespace) = self.relabelled.due() else {
            return false;
        };
        let (client, Orders { resource, name, .. }) =
            (self.post.context.client.clone(), &*self.post.orders);
        let objects = Collection::metadata(resource, Some(&namespace), name.as_deref());
        let listed = objects.list(&client).try_for_each(|object| {
            self.consider(&object);
            std::future::ready(Ok(()))
        });
        let listed = listed.await;
        self.relabelled.settle(&namespace, listed)
    }

    /// Handles one batch of each kind of work that is due. Returns whether more may be waiting.
    async fn work(&mut self) -> bool {
        let Self {
            post,
            parker,
            takeovers,
            ..
        } = self;
        let post = &*post;
        let parked = attempt_due(post, &parker.backlog, |name| parker.attempt(post, name)).await;
        let mut more = parked.len() == BATCH;
        for (name, outcome) in parked {
            match outcome {
                Ok(left) => parker.finish(post, name, left),
                Err(error) => note_failure(post, &mut parker.backlog, &name, error.code(), error),
            }
        }
        let taken = attempt_due(post, &takeovers.backlog, |name| {
            takeovers.attempt(post, name)
        })
        .await;
        more |= taken.len() == BATCH;
        for (name, outcome) in taken {
            match outcome {
                Ok(left) => takeovers.note(post, name, left),
                Err(error) => {
                    note_failure(post, &mut takeovers.backlog, &name, error.code(), error)
                }
            }
        }
        more
    }

    fn is_busy(&self) -> bool {
        self.listed
            && (!self.relabelled.is_settled()
                || self.parker.backlog.is_busy()
                || self.takeovers.backlog.is_busy())
    }

    fn report(&self) -> WorkerStatus {
        let (parking, takeovers) = (&self.parker.backlog, &self.takeovers.backlog);
        let unparked = parking.unfinished_registrations();
        let failure = self.read_failure.as_ref().or(self.relabelled.failure());
        WorkerStatus {
            listed: (self.listed && self.relabelled.is_settled()).then(|| self.post.orders.clone()),
            unfinished: unparked
                .union(&takeovers.unfinished_registrations())
                .copied()
                .cloned()
                .collect(),
            parking: unparked.into_iter().cloned().collect(),
            untried: parking
                .untried_registrations()
                .into_iter()
                .cloned()
                .collect(),
            is_parking: parking.is_busy(),
            failure: failure
                .or(parking.failure())
                .or(takeovers.failure())
                .cloned(),
        }
    }
}

async fn attempt_due<T: PartialEq, O, F: Future<Output = O>>(
    post: &Post,
    backlog: &Backlog<T>,
    attempt: impl Fn(Name) -> F,
) -> Vec<(Name, O)> {
    let attempts = stream::iter(backlog.due(BATCH)).map(|name| {
        let attempt = attempt(name.clone());
        async move { (name, post.context.turns.run(attempt).await) }
    });
    attempts.buffer_unordered(PATCHES_AT_ONCE).collect().await
}

fn note_failure<T: PartialEq>(
    post: &Post,
    backlog: &mut Backlog<T>,
    name: &Name,
    code: Option<u16>,
    error: impl Display,
) {
    match code {
        Some(404) => backlog.remove(name),
        // The object changed between the read and the patch. It stays due, so the next batch plans it afresh.
        Some(409) => {}
        _ => {
            tracing::warn!(namespace = name.namespace, name = name.name, %error, "cannot sweep");
            post.context.meters.failed.inc();
            backlog.postpone(name, format!("{name}: {error}"));
        }
    }
}
