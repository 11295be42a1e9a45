//! What would happen to a write, and why. It changes nothing.
//!
//! A [`Question`] and its [`Surroundings`] become the write that the webhook would be shown.
//! The webhook's own decision code does the rest.

mod api_server_model;
pub(crate) mod gather;
mod mask;
mod question;
mod verdict;

use std::sync::Arc;

use serde_json::Value;

use self::api_server_model::IncomingWrite;
pub(crate) use self::{
    api_server_model::flaw,
    mask::SecretMask,
    question::{Question, Verb, user_with_implied_groups},
    verdict::Verdict,
};
use crate::{
    cluster::transport::api,
    engine::{
        decision::{self, Decision, Environment, Facts, Needs, Reason, RightToRead},
        object::Labels,
        ownership::FieldsError,
        parking::{self, DigestKey, Extent},
        policy::Policy,
        registration::{RegisteredClient, passes_webhooks},
        schema::ResourceType,
    },
};

const ASSUMES_READER: &str = "The writer's right to read the object was not checked, and is assumed. \
    Checking it takes the writer's groups, a cluster, and the right to create SubjectAccessReviews.";

const ASSUMES_UNCHANGED: &str = "The manifest is assumed to declare what it did last time for the yielded keys. \
    Only the webhook can check that for a Secret. If it does not, the apply is treated as it would be without deconflict.";

/// The object and the cluster that a question is about.
pub(crate) struct Surroundings {
    pub resource: Arc<ResourceType>,
    /// The stored object, which for a Scale is its parent. `None` if the write creates it.
    pub live: Option<Value>,
    pub namespace_labels: Arc<Labels>,
    pub registrations: Vec<Arc<RegisteredClient>>,
    pub own_namespace: String,
}

/// An answer, with what a diff of its result needs. Secret values are masked in both.
pub(crate) struct Prediction {
    pub verdict: Verdict,
    /// The live object in the form of the result.
    pub before: Option<Value>,
}

/// An inspection that may still need its facts.
pub(crate) struct Inspection<'a> {
    question: &'a Question,
    surroundings: &'a Surroundings,
    incoming: IncomingWrite,
    registration: Result<&'a RegisteredClient, Reason>,
    policy: Policy<'a>,
}

/// No variant quotes a value of the object.
#[derive(Debug, thiserror::Error)]
pub(crate) enum Error {
    #[error("{0}")]
    InvalidQuestion(String),
    #[error("{0}")]
    NotFound(String),
    #[error("cannot read the managedFields: {0}")]
    UnreadableOwners(#[from] FieldsError),
    #[error("cannot read {what}: {source}")]
    ReadFailed {
        what: &'static str,
        source: Arc<api::Error>,
    },
}

impl Surroundings {
    /// The entries that refuse an apply of `manifest`, each with only the fields in dispute.
    pub(crate) fn losses(&self, manifest: &Value, manager: &str) -> Result<Vec<Value>, Error> {
        let question = Question {
            verb: Verb::Apply,
            user: String::new(),
            groups: Vec::new(),
            field_manager: manager.to_owned(),
            force: false,
            subresource: String::new(),
            object: manifest.clone(),
            live: None,
            base: None,
        };
        Ok(self.receive(&question, self.live.as_ref())?.losses)
    }

    pub(crate) fn policy(&self, object: &Value) -> Policy<'_> {
        let registrations = self.registrations.iter().map(Arc::as_ref);
        Policy::of(object, self.environment(), registrations)
    }

    /// The write as the webhook would last be shown it. After a hand-back the API server starts over.
    fn receive(&self, question: &Question, live: Option<&Value>) -> Result<IncomingWrite, Error> {
        let incoming = IncomingWrite::of(question, &self.resource, live)?;
        let Some(live) = live.filter(|_| incoming.conflicts.is_empty()) else {
            return Ok(incoming);
        };
        let policy = self.policy(live);
        // What an apply contests does not depend on its version.
        let as_if_fresh = Facts {
            is_stale_by_marks: true,
            ..Facts::assumed(None)
        };
        let decision = policy.decide(&incoming.write, Err(Reason::NotRegistered), &as_if_fresh);
        let reviewed = decision.result.as_ref().unwrap_or(&incoming.write.object);
        let contested = parking::contested(&incoming.write, reviewed)?;
        if contested.is_empty() {
            return Ok(incoming);
        }
        let mut live = live.clone();
        parking::hand_back(&mut live, Extent::Contested(&contested))?;
        IncomingWrite::of(question, &self.resource, Some(&live))
    }

    /// Audit mode says what Enforce would do.
    fn enforced(&self) -> Self {
        let registrations = self.registrations.iter();
        Self {
            resource: self.resource.clone(),
            live: None,
            namespace_labels: self.namespace_labels.clone(),
            registrations: registrations.map(|found| found.enforced().into()).collect(),
            own_namespace: self.own_namespace.clone(),
        }
    }

    fn environment(&self) -> Environment<'_> {
        Environment {
            resource: &self.resource,
            namespace_labels: &self.namespace_labels,
            own_namespace: &self.own_namespace,
        }
    }
}

impl<'a> Inspection<'a> {
    pub(crate) fn begin(
        question: &'a Question,
        surroundings: &'a Surroundings,
    ) -> Result<Self, Error> {
        question.check_against(&surroundings.resource, surroundings.live.as_ref())?;
        let incoming = surroundings.receive(question, surroundings.live.as_ref())?;
        let environment = surroundings.environment();
        let registrations = surroundings.registrations.iter().map(Arc::as_ref);
        Ok(Self {
            question,
            surroundings,
            registration: decision::cover(&incoming.write, environment, registrations.clone()),
            policy: Policy::of(incoming.write.subject(), environment, registrations),
            incoming,
        })
    }

    /// `None` if no registration gets to decide the write.
    fn needs(&self) -> Option<Needs<'_>> {
        Some(Needs {
            write: &self.incoming.write,
            resource: &self.surroundings.resource,
            registration: self.registration.ok().filter(|_| self.reaches_webhook())?,
        })
    }

    fn decide(&self, facts: &Facts) -> Decision {
        if !self.reaches_webhook() {
            return self.refusal();
        }
        if !passes_webhooks(&self.surroundings.resource.group) {
            return Decision::new(Reason::NeverTouched);
        }
        let facts = Facts {
            digest_key: DigestKey::Assumed,
            ..facts.clone()
        };
        self.policy
            .decide(&self.incoming.write, self.registration, &facts)
    }

    pub(crate) fn finish(self, facts: &Facts) -> Result<Prediction, Error> {
        let decision = self.decide(facts);
        let takeover_clears = (!self.reaches_webhook()).then(|| self.takeover_clears());
        let takeover_clears = takeover_clears.transpose()?;
        let assumes_reader = facts.right_to_read == RightToRead::Assumed
            && (self.needs().is_some_and(Needs::right_to_read)
                || decision.reason == Reason::Preserved);
        let assumes_unchanged = decision.assumes_unchanged;
        let mut mask = SecretMask::default();
        let mut write = self.incoming.write;
        write.live.iter_mut().for_each(|live| mask.object(live));
        let mut verdict = Verdict::new(decision, &write, takeover_clears, &mut mask);
        verdict.assumption = (assumes_unchanged.then_some(ASSUMES_UNCHANGED))
            .or(assumes_reader.then_some(ASSUMES_READER));
        Ok(Prediction {
            verdict,
            before: write.live,
        })
    }

    fn reaches_webhook(&self) -> bool {
        self.incoming.conflicts.is_empty()
    }

    /// The API server's own refusal of an apply, which needs no registration.
    fn refusal(&self) -> Decision {
        let refusal = Decision {
            conflicts: self.incoming.conflicts.clone(),
            ..Decision::new(Reason::FieldOwned)
        };
        match self.registration {
            Ok(registration) => refusal.by(registration),
            Err(_) => refusal,
        }
    }

    /// Tries the apply again on the object as the takeover would leave it.
    fn takeover_clears(&self) -> Result<bool, Error> {
        let Some(live) = &self.surroundings.live else {
            return Ok(false);
        };
        let retried = self
            .surroundings
            .enforced()
            .receive(self.question, Some(&self.policy.foresee(live)?))?;
        Ok(retried.conflicts.is_empty())
    }
}
