//! Watches the metadata of one resource's objects, and patches those that need a takeover.

use std::{collections::BTreeSet, pin::pin, sync::Arc, time::Duration};

use futures::{StreamExt as _, TryStreamExt as _, stream};
use kube::Client;
use prometheus_client::metrics::counter::Counter;
use serde_json::Value;
use tokio::time::MissedTickBehavior;

use super::{
    backlog::{Backlog, Name},
    relabelled::Relabelled,
};
use crate::{
    cluster::{
        View,
        limits::{offload::compute, turns::Turns},
        sweep::carry_out,
        transport::{
            api,
            pages::Collection,
            raw::RawObject,
            watch::{Event, Recovery},
        },
    },
    engine::{
        decision::{Environment, covering},
        object::Object as _,
        ownership::Entry,
        policy::Policy,
        registration::{Mode, RegisteredClient},
        schema::ResourceType,
        sweep::Plan,
    },
    server::counts::Counts,
};

const TICK: Duration = Duration::from_millis(200);
const LONGEST_PAUSE: Duration = Duration::from_secs(15);
const PATCHES_AT_ONCE: usize = 4;
/// The watch is not read while objects are patched, so a long backlog is worked off in batches.
const BATCH: usize = 64;

/// Counts the objects that the sweep patched, and its failures.
#[derive(Clone, Default)]
pub(crate) struct Meters {
    pub patched: Counter,
    pub failed: Counter,
}

/// What all workers share.
#[derive(Clone)]
pub(super) struct Context {
    pub client: Client,
    pub view: View,
    pub own_namespace: String,
    pub meters: Meters,
    pub counts: Arc<Counts>,
    /// For patches, each of which holds an object's metadata several times.
    pub turns: Turns,
}

/// The objects of one resource, or those with one name, and who has ownership over them.
#[derive(Clone)]
pub(super) struct Assignment {
    pub resource: Arc<ResourceType>,
    pub name: Option<String>,
    pub registrations: Vec<Arc<RegisteredClient>>,
    /// The names of those whose protected paths may be released.
    pub protected: BTreeSet<String>,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub(super) struct WorkerStatus {
    /// Whether every existing object has been looked at.
    pub listed: bool,
    /// The registrations that still have work.
    pub unfinished: BTreeSet<String>,
    pub failure: Option<String>,
}

struct Worker {
    context: Context,
    assignment: Assignment,
    backlog: Backlog,
    relabelled: Relabelled,
    listed: bool,
    read_failure: Option<String>,
}

/// Never ends.
pub(super) async fn run(context: Context, assignment: Assignment, publish: impl Fn(WorkerStatus)) {
    let objects = Collection::metadata(&assignment.resource, None, assignment.name.as_deref());
    let follow = || {
        objects
            .clone()
            .follow(context.client.clone(), LONGEST_PAUSE, Recovery::Resume)
    };
    let mut events = pin!(follow());
    let mut ticks = tokio::time::interval(TICK);
    ticks.set_missed_tick_behavior(MissedTickBehavior::Delay);

    let mut worker = Worker {
        relabelled: Relabelled::new(context.view.namespaces.clone()),
        context: context.clone(),
        assignment,
        backlog: Backlog::default(),
        listed: false,
        read_failure: None,
    };
    loop {
        tokio::select! {
            Some(event) = events.next() => worker.observe(event),
            _ = ticks.tick() => {
                // A list under way holds memory that the other workers wait for, so it comes first.
                if worker.listed && !worker.relabelled.catch_up() {
                    events.set(follow());
                    worker.listed = false;
                }
                // Its registration may have been switched off, and nothing gives released fields back.
                if worker.listed && context.view.is_current() {
                    let has_listed = worker.list_a_namespace().await;
                    if worker.work().await || has_listed {
                        ticks.reset_immediately();
                    }
                }
                publish(worker.report());
            }
        }
    }
}

impl Worker {
    fn observe(&mut self, event: Event) {
        match event {
            Event::Ended => {}
            Event::Failed(error) if error.code() == Some(410) => {}
            Event::Failed(error) => self.read_failure = Some(error.to_string()),
            Event::Listing => {
                (self.listed, self.backlog) = (false, Backlog::default());
                self.relabelled = Relabelled::new(self.context.view.namespaces.clone());
            }
            Event::Listed => self.listed = true,
            Event::Watching => self.read_failure = None,
            Event::Written(object) => self.consider(&object),
            Event::Deleted(object) => drop(self.backlog.note(Name::of(&object), None)),
        }
    }

    fn consider(&mut self, raw: &RawObject) {
        let name = Name::of(raw);
        self.relabelled.saw_object_in(name.namespace.as_deref());
        let planned = compute(raw.json.len(), || {
            raw.parse(&self.assignment.resource)
                .map(|object| self.plan(&object))
        });
        match planned {
            Ok(plan) if self.backlog.note(name.clone(), plan.as_ref()) => {
                plan.iter()
                    .for_each(|plan| self.log(&name, plan, Mode::Audit));
            }
            Ok(_) => {}
            Err(error) => {
                let outline = raw.outline();
                let covering = self.with_setting(&outline, |environment| {
                    covering(&outline, environment, self.registrations())
                });
                let covering = covering.iter().map(|found| found.name().to_owned());
                let failure = format!("{name}: {error}");
                self.backlog.give_up(name, covering.collect(), failure);
            }
        }
    }

    fn plan(&self, object: &Value) -> Option<Plan> {
        let (namespace, name) = (object.namespace(), object.name());
        self.with_setting(object, |environment| {
            Policy::of(object, environment, self.registrations()).sweep(object, |found| {
                self.assignment.protected.contains(found.name())
            })
        })
        .inspect_err(|error| tracing::warn!(namespace, name, %error, "cannot sweep"))
        .ok()?
    }

    fn registrations(&self) -> impl Iterator<Item = &RegisteredClient> {
        self.assignment.registrations.iter().map(Arc::as_ref)
    }

    fn with_setting<T>(&self, object: &Value, decide: impl FnOnce(Environment<'_>) -> T) -> T {
        let labels_of = |name| {
            self.context
                .view
                .namespaces
                .borrow()
                .items
                .get(name)
                .cloned()
        };
        decide(Environment {
            resource: &self.assignment.resource,
            namespace_labels: &object.namespace().and_then(labels_of).unwrap_or_default(),
            own_namespace: &self.context.own_namespace,
        })
    }

    /// Looks again at the objects of one relabelled namespace. Returns whether it did.
    async fn list_a_namespace(&mut self) -> bool {
        let Some(namespace) = self.relabelled.due() else {
            return false;
        };
        let (client, Assignment { resource, name, .. }) =
            (self.context.client.clone(), &self.assignment);
        let objects = Collection::metadata(resource, Some(&namespace), name.as_deref());
        let listed = objects.list(&client).try_for_each(|object| {
            self.consider(&object);
            std::future::ready(Ok(()))
        });
        let listed = listed.await;
        self.relabelled.settle(&namespace, listed)
    }

    /// Handles one batch of the objects that are due. Returns whether more work may be waiting.
    async fn work(&mut self) -> bool {
        let due = self.backlog.due(BATCH);
        let more = due.len() == BATCH;
        let worker = &*self;
        let attempts = stream::iter(due).map(|name| async move {
            (worker.context.turns.run(worker.attempt(&name)).await, name)
        });
        for (outcome, name) in attempts
            .buffer_unordered(PATCHES_AT_ONCE)
            .collect::<Vec<_>>()
            .await
        {
            match outcome {
                Ok(left) => drop(self.backlog.note(name, left.as_ref())),
                Err(error) if error.code() == Some(404) => drop(self.backlog.note(name, None)),
                // The object changed between the read and the patch. It stays due, so the next batch
                // plans it afresh.
                Err(error) if error.code() == Some(409) => {}
                Err(error) => {
                    tracing::warn!(namespace = name.namespace, name = name.name, %error, "cannot sweep");
                    self.context.meters.failed.inc();
                    self.backlog.postpone(&name, format!("{name}: {error}"));
                }
            }
        }
        more
    }

    /// Returns the work that is left on the object.
    async fn attempt(&self, name: &Name) -> Result<Option<Plan>, api::Error> {
        let (client, resource) = (&self.context.client, &self.assignment.resource);
        let object =
            api::read_metadata(client, resource, name.namespace.as_deref(), &name.name).await?;
        match self.plan(&object) {
            Some(plan) if plan.entries.is_some() && self.backlog.has_waited_for(name, &plan) => {
                carry_out(client, resource, &object, &plan).await?;
                self.context.meters.patched.inc();
                self.log(name, &plan, Mode::Enforce);
                self.count(&object, &plan);
                Ok(None)
            }
            left => Ok(left),
        }
    }

    fn count(&self, object: &Value, plan: &Plan) {
        let kept = plan.entries.as_deref().unwrap_or_default();
        for step in plan.steps.iter().filter(|step| step.mode == Mode::Enforce) {
            let mut registrations = self.registrations();
            if let Some(registration) = registrations.find(|it| it.name() == step.registration) {
                let (counts, losers) = (&self.context.counts, step.entries().map(Entry));
                counts.take_over(registration, object, losers, kept);
            }
        }
    }

    fn log(&self, name: &Name, plan: &Plan, mode: Mode) {
        for step in plan.steps.iter().filter(|step| step.mode == mode) {
            tracing::info!(
                client = step.registration,
                ?mode,
                resource = self.assignment.resource.qualified_name(),
                namespace = name.namespace,
                name = name.name,
                replaced = step.managers().join(", "),
                "{}",
                if mode == Mode::Enforce {
                    "swept"
                } else {
                    "would sweep"
                },
            );
        }
    }

    fn report(&self) -> WorkerStatus {
        WorkerStatus {
            listed: self.listed && self.relabelled.is_settled(),
            unfinished: self.backlog.unfinished_registrations(),
            failure: self
                .read_failure
                .as_ref()
                .or(self.relabelled.failure())
                .or(self.backlog.failure())
                .cloned(),
        }
    }
}
