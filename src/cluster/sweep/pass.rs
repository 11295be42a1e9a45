//! One pass: find the objects that need a takeover, then patch each once it has been quiet.

use std::collections::{BTreeSet, HashMap};
use std::pin::pin;

use futures::TryStreamExt as _;
use jiff::Timestamp;
use kube::Client;
use serde::Serialize;
use serde_json::Value;
use tokio::time::{Instant, sleep_until};

use crate::{
    cluster::{
        limits::timers::Timer,
        lookup,
        sweep::store_entries,
        transport::{api, pages::Collection, raw::label},
    },
    engine::{
        decision::{Environment, covering},
        object::{Labels, Object as _},
        policy::Policy,
        registration::{ENABLED_LABEL, Mode, RegisteredClient, opted_in},
        schema::ResourceType,
        sweep::Plan,
    },
};

/// How often an object is read again after a 409.
const MAX_REREADS: usize = 5;

pub(crate) struct Pass<'a> {
    client: &'a Client,
    registrations: &'a [RegisteredClient],
    own_namespace: &'a str,
    /// Is told at once of each object that cannot be swept.
    on_failure: fn(String),
    /// `None` for a namespace that could not be read.
    namespaces: HashMap<String, Option<Labels>>,
    /// Namespaces where only the missing label kept an object from being swept.
    pub not_opted_in: BTreeSet<String>,
    pub has_failed: bool,
}

/// An object that needs a takeover.
pub(crate) struct Task<'a> {
    resource: &'a ResourceType,
    object: Value,
    plan: Plan,
    quiet_at: Instant,
}

/// What one registration did to one object.
#[derive(Serialize)]
pub(crate) struct Record {
    pub resource: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub namespace: Option<String>,
    pub name: String,
    #[serde(rename = "client")]
    pub registration: String,
    pub result: State,
    /// The entries that give up their fields, whole, so that they can be put back.
    pub entries: Vec<Value>,
}

#[derive(Clone, Copy, Debug, Serialize)]
pub(crate) enum State {
    Replaced,
    DryRun,
    Audit,
    Failed,
}

impl<'a> Pass<'a> {
    pub(crate) fn new(
        client: &'a Client,
        registrations: &'a [RegisteredClient],
        own_namespace: &'a str,
        on_failure: fn(String),
    ) -> Self {
        Self {
            client,
            registrations,
            own_namespace,
            on_failure,
            namespaces: HashMap::new(),
            not_opted_in: BTreeSet::new(),
            has_failed: false,
        }
    }

    /// Adds the objects of `resource` that need a takeover to `tasks`.
    pub(crate) async fn survey(
        &mut self,
        resource: &'a ResourceType,
        namespace: Option<&str>,
        tasks: &mut Vec<Task<'a>>,
    ) -> Result<(), api::Error> {
        let specs = self
            .registrations
            .iter()
            .map(|registration| &registration.spec)
            .filter(|spec| spec.takeover().is_some());
        let mut names: BTreeSet<_> = specs
            .flat_map(|spec| spec.object_names(&resource.group, &resource.plural, ""))
            .collect();
        if names.contains(&None) {
            names = [None].into();
        }
        for name in names {
            let mut objects =
                pin!(Collection::metadata(resource, namespace, name).list(self.client));
            while let Some(raw) = objects.try_next().await? {
                match raw.parse(resource) {
                    Ok(object) => tasks.extend(self.consider(resource, object).await),
                    Err(error) => self.pass_over(resource, &raw.outline(), &error).await,
                }
            }
        }
        Ok(())
    }

    pub(crate) async fn settle(&mut self, mut task: Task<'a>) -> Vec<Record> {
        let mut rereads = 0;
        let error = loop {
            let Some(entries) = &task.plan.entries else {
                return task.records(State::Audit);
            };
            sleep_until(task.quiet_at).await;
            let reread =
                match store_entries(self.client, task.resource, &task.object, entries).await {
                    Ok(()) => return task.records(State::Replaced),
                    Err(error) if error.code() == Some(409) && rereads < MAX_REREADS => {
                        rereads += 1;
                        task.read_again(self.client).await
                    }
                    Err(error) => Err(error),
                };
            match reread {
                Ok(object) => match self.consider(task.resource, object).await {
                    Some(next) => task = next,
                    None => return Vec::new(),
                },
                Err(error) if error.code() == Some(404) => return Vec::new(),
                Err(error) => break error,
            }
        };
        self.fail(&describe(task.resource, &task.object), &error);
        task.records(State::Failed)
    }

    /// An object that cannot be read is a failure only where it should have been swept.
    async fn pass_over(&mut self, resource: &ResourceType, outline: &Value, error: &api::Error) {
        let labels = self.labels_of(outline.namespace()).await;
        let environment = Environment {
            resource,
            namespace_labels: &labels.unwrap_or_default(),
            own_namespace: self.own_namespace,
        };
        if !covering(outline, environment, self.registrations).is_empty() {
            self.fail(&describe(resource, outline), error);
        }
    }

    async fn consider(
        &mut self,
        resource: &'a ResourceType,
        mut object: Value,
    ) -> Option<Task<'a>> {
        let namespace = object.namespace();
        let mut labels = self.labels_of(namespace).await?;
        // Planned as if it had opted in, to tell the user when the label is all that is missing.
        let left_out = namespace.filter(|_| !opted_in(&labels));
        labels.insert(ENABLED_LABEL.to_owned(), "true".to_owned());
        let environment = Environment {
            resource,
            namespace_labels: &labels,
            own_namespace: self.own_namespace,
        };
        let policy = Policy::of(&object, environment, self.registrations);
        let planned = policy.take_over(&object).transpose()?;
        if let Some(name) = left_out {
            self.not_opted_in.insert(name.to_owned());
            return None;
        }
        let plan = planned
            .inspect_err(|error| self.fail(&describe(resource, &object), error))
            .ok()?;
        // A task waits for all the others to be found, and needs only to name its object.
        object.set_metadata("annotations", None);
        object.set_metadata("managedFields", None);
        Some(Task {
            resource,
            quiet_at: Instant::now() + Timer::Sweep.scale(plan.time_to_quiet(Timestamp::now())),
            object,
            plan,
        })
    }

    async fn labels_of(&mut self, namespace: Option<&str>) -> Option<Labels> {
        let Some(namespace) = namespace else {
            return Some(Labels::new());
        };
        if !self.namespaces.contains_key(namespace) {
            let labels = lookup::namespace_labels(self.client, namespace)
                .await
                .inspect_err(|error| self.fail(&format!("the namespace {namespace}"), error));
            self.namespaces.insert(namespace.to_owned(), labels.ok());
        }
        self.namespaces.get(namespace)?.clone()
    }

    fn fail(&mut self, what: &str, error: &dyn std::error::Error) {
        self.has_failed = true;
        (self.on_failure)(format!("cannot sweep {what}: {error}"));
    }
}

impl Task<'_> {
    /// `enforced` is the result for the registrations that are not in Audit mode.
    pub(crate) fn records(self, enforced: State) -> Vec<Record> {
        let (namespace, name) = (self.object.namespace(), self.object.name());
        let steps = self.plan.steps.into_iter();
        steps
            .map(|step| Record {
                resource: self.resource.qualified_name(),
                namespace: namespace.map(str::to_owned),
                name: name.to_owned(),
                entries: step.replaced,
                registration: step.registration,
                result: match step.mode {
                    Mode::Enforce => enforced,
                    _ => State::Audit,
                },
            })
            .collect()
    }

    async fn read_again(&self, client: &Client) -> Result<Value, api::Error> {
        let (namespace, name) = (self.object.namespace(), self.object.name());
        api::read_metadata(client, self.resource, namespace, name).await
    }
}

fn describe(resource: &ResourceType, object: &Value) -> String {
    label(
        &resource.qualified_name(),
        object.namespace(),
        object.name(),
    )
}
