//! A worker's takeovers. A patch would give a writer in the middle of its work a 409, so each waits until
//! the former managers have been quiet.

use jiff::Timestamp;
use serde_json::Value;

use super::{
    backlog::{Backlog, Name, Work},
    orders::Post,
};
use crate::{
    cluster::{limits::timers::Timer, sweep::store_entries, transport::api},
    engine::{object::Object as _, ownership::Entry, registration::Mode, sweep::Plan},
};

#[derive(Default)]
pub(super) struct Takeovers {
    /// With the time of the former managers' last write.
    pub backlog: Backlog<Option<Timestamp>>,
}

impl Takeovers {
    pub(super) fn consider(&mut self, post: &Post, name: Name, object: &Value) {
        self.note(post, name, plan(post, object));
    }

    pub(super) fn note(&mut self, post: &Post, name: Name, plan: Option<Plan>) {
        let Some(plan) = plan else {
            return self.backlog.remove(&name);
        };
        let wait = Timer::Sweep.scale(plan.time_to_quiet(Timestamp::now()));
        if self.backlog.note(name.clone(), work(&plan), wait) {
            log(post, &name, &plan, Mode::Audit);
        }
    }

    /// Returns the work that is left on the object.
    pub(super) async fn attempt(
        &self,
        post: &Post,
        name: Name,
    ) -> Result<Option<Plan>, api::Error> {
        let (client, resource) = (&post.context.client, &post.orders.resource);
        let object =
            api::read_metadata(client, resource, name.namespace.as_deref(), &name.name).await?;
        let Some(plan) = plan(post, &object) else {
            return Ok(None);
        };
        // If this is the work that was noted, no former manager has written since.
        let Some(entries) = plan
            .entries
            .as_ref()
            .filter(|_| self.backlog.has(&name, &work(&plan)))
        else {
            return Ok(Some(plan));
        };
        store_entries(client, resource, &object, entries).await?;
        post.context.meters.patched.inc();
        log(post, &name, &plan, Mode::Enforce);
        for step in plan.steps.iter().filter(|step| step.mode == Mode::Enforce) {
            if let Some(registration) = post.registration(&step.registration) {
                let losers = step.replaced.iter().map(Entry);
                post.context
                    .counts
                    .take_over(registration, &object, losers, entries);
            }
        }
        Ok(None)
    }
}

fn plan(post: &Post, object: &Value) -> Option<Plan> {
    let (namespace, name) = (object.namespace(), object.name());
    post.with_policy(object, |policy| policy.take_over(object))
        .inspect_err(|error| tracing::warn!(namespace, name, %error, "cannot sweep"))
        .ok()?
}

fn work(plan: &Plan) -> Work<Option<Timestamp>> {
    Work {
        registrations: plan
            .steps
            .iter()
            .map(|step| step.registration.clone())
            .collect(),
        is_possible: plan.entries.is_some(),
        detail: plan.last_written(),
    }
}

fn log(post: &Post, name: &Name, plan: &Plan, mode: Mode) {
    for step in plan.steps.iter().filter(|step| step.mode == mode) {
        tracing::info!(
            client = step.registration,
            ?mode,
            resource = post.orders.resource.qualified_name(),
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
