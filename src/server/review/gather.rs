//! Fetches what the decision on one write needs.

use std::{borrow::Cow, sync::Arc};

use crate::{
    cluster::{
        facts,
        history::{History, Source},
        limits::budget::Share,
        snapshot::ObjectRef,
        transport::api,
    },
    engine::{
        admission::Resource,
        decision::{self, Decision, Environment, Facts, Needs, Write},
        policy::Policy,
        registration::RegisteredClient,
        schema::ResourceType,
    },
    server::App,
};

/// What a decision rested on, beside the write.
pub(in crate::server) struct Case {
    pub resource: Arc<ResourceType>,
    pub registration: Arc<RegisteredClient>,
    pub facts: Facts,
    /// The decision that asked for more facts. It stands if they do not come.
    pub pending: Option<Decision>,
}

/// Why no decision could be made. A stale write then keeps its 409, and a fresh one passes as it is.
#[derive(Debug, thiserror::Error)]
pub(super) enum Unavailable {
    #[error("the registrations or namespaces cannot be watched, so they may be outdated")]
    OutdatedView,
    #[error("the resource's schema is not loaded, or may be outdated")]
    OutdatedSchema,
    #[error("cannot read the namespace: {0}")]
    UnreadableNamespace(#[from] api::Error),
    #[error(transparent)]
    Facts(#[from] facts::Error),
    #[error("cannot read the object that the Scale belongs to: {0}")]
    UnreadableParent(Arc<api::Error>),
    #[error("cannot find the object that the Scale belongs to")]
    NoParent,
    #[error("the API server's deadline is near")]
    DeadlineNear,
}

impl App {
    /// `case` is filled as soon as a registration covers the write, so that it outlasts a failure.
    pub(super) async fn decide(
        &self,
        resource: &Resource,
        write: &mut Write,
        case: &mut Option<Case>,
        share: &mut Share,
    ) -> Result<Decision, Unavailable> {
        // The registration may have been switched off meanwhile. A fresh write is still decided, since
        // it has no 409 to fall back on.
        let is_current = self.view.is_current();
        if write.has_other_version() && !is_current {
            return Err(Unavailable::OutdatedView);
        }
        let key = [&resource.group, &resource.plural, &resource.version].map(String::as_str);
        // Without a decision a fresh write would overwrite the preserved paths. Nothing is merged into
        // it, so the last schema will do.
        let last_known = || {
            self.view
                .last_known_type(key)
                .filter(|_| !write.has_other_version())
        };
        let current = self.view.await_resource_type(key).await;
        let resource = current
            .or_else(last_known)
            .ok_or(Unavailable::OutdatedSchema)?;
        let namespace_labels = match write.namespace.as_deref().filter(|_| resource.namespaced) {
            Some(namespace) => self.view.namespace_labels(&self.client, namespace).await?,
            None => Arc::default(),
        };
        let registrations = self.view.registrations();
        // Observe mode has no right to read the object that a Scale belongs to, and does without it.
        let may_act = |found: &Arc<RegisteredClient>| {
            !found.spec.only_observes()
                && found.spec.names_user(&write.user)
                && found.spec.names(&resource.group, &resource.plural, "scale")
        };
        if write.is_scale() && registrations.iter().any(may_act) {
            let scale = write
                .live
                .as_ref()
                .and_then(|live| ObjectRef::of(&resource, live));
            let scale = scale.ok_or(Unavailable::NoParent)?;
            let mut history = History {
                source: Source::Cache(&self.bases),
                object: scale,
                share,
            };
            let parent = history.version(scale.live_version).await;
            write.parent = Some(
                parent
                    .map_err(Unavailable::UnreadableParent)?
                    .ok_or(Unavailable::NoParent)?,
            );
        }
        let environment = Environment {
            resource: &resource,
            namespace_labels: &namespace_labels,
            own_namespace: &self.own_namespace,
        };
        let all = || registrations.iter().map(Arc::as_ref);
        let source = Source::Cache(&self.bases);
        let mut marks = Facts {
            is_stale_by_marks: facts::is_stale_by_marks(source, write, &resource, share).await,
            digest_key: self.identity.digest_key(),
            ..Facts::NONE
        };
        let policy = Policy::of(write.subject(), environment, all());
        let registration = match decision::cover(write, environment, all()) {
            Ok(registration) => registration,
            Err(reason) => {
                let decide = |facts: &Facts| policy.decide(write, Err(reason), facts);
                return Ok(self.decide_from(write, &mut marks, share, decide));
            }
        };
        let shared = registrations
            .iter()
            .find(|known| known.name() == registration.name());
        let case = case.insert(Case {
            resource: resource.clone(),
            registration: shared
                .cloned()
                .unwrap_or_else(|| registration.clone().into()),
            facts: marks,
            pending: None,
        });
        if !registration.spec.only_observes() {
            let needs = Needs {
                write,
                resource: &resource,
                registration,
            };
            let fetched = facts::fetch(&self.client, self.asker(), needs, share).await?;
            case.facts = Facts {
                is_stale_by_marks: case.facts.is_stale_by_marks,
                digest_key: case.facts.digest_key.clone(),
                earlier_mutator: self
                    .view
                    .earlier_mutator(write, &resource, &namespace_labels),
                ..fetched
            };
        }
        // Nothing gives a former manager its fields back, so an outdated registration must take none.
        let mut registration = Cow::Borrowed(registration);
        if !is_current {
            registration.to_mut().spec.ownership = None;
        }
        let decide = |facts: &Facts| policy.decide(write, Ok(&registration), facts);
        Ok(self.decide_in_rounds(write, case, share, decide).await?)
    }
}
