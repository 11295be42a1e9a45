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
    mask::SecretMask,
    question::{Question, Verb, user_with_implied_groups},
    verdict::Verdict,
};
use crate::{
    cluster::transport::api,
    engine::{
        decision::{self, Decision, Environment, Facts, Needs, Reason, RightToRead},
        object::Labels,
        ownership::{FieldsError, set_entries},
        policy::Policy,
        registration::{RegisteredClient, passes_webhooks},
        schema::ResourceType,
    },
};

const ASSUMES_READER: &str = "The writer's right to read the object was not checked, and is assumed. \
    Checking it takes the writer's groups, a cluster, and the right to create SubjectAccessReviews.";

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
    Validate(String),
    #[error("{0}")]
    Find(String),
    #[error("cannot read the managedFields: {0}")]
    ParseOwners(#[from] FieldsError),
    #[error("cannot read {what}: {source}")]
    Read {
        what: &'static str,
        source: Arc<api::Error>,
    },
}

impl Surroundings {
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
        let incoming =
            IncomingWrite::of(question, &surroundings.resource, surroundings.live.as_ref())?;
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

    pub(crate) fn finish(self, facts: &Facts) -> Result<Prediction, Error> {
        let write = &self.incoming.write;
        let (decision, takeover_clears) = match self.registration {
            _ if !self.reaches_webhook() => (self.refusal(), Some(self.takeover_clears()?)),
            _ if !passes_webhooks(&self.surroundings.resource.group) => {
                (Decision::new(Reason::NeverTouched), None)
            }
            decider => (self.policy.decide(write, decider, facts), None),
        };
        let assumes_reader = facts.right_to_read == RightToRead::Assumed
            && self.needs().is_some_and(Needs::right_to_read);
        let mut mask = SecretMask::default();
        let mut write = self.incoming.write;
        write.live.iter_mut().for_each(|live| mask.object(live));
        let mut verdict = Verdict::new(decision, &write, takeover_clears, &mut mask);
        verdict.assumption = assumes_reader.then_some(ASSUMES_READER);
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
        let Some(mut live) = self.surroundings.live.clone() else {
            return Ok(false);
        };
        // Audit mode says what Enforce would do.
        let enforced = self
            .policy
            .registrations()
            .iter()
            .map(|found| found.enforced());
        let enforced = Vec::from_iter(enforced);
        let policy = Policy::of(&live, self.surroundings.environment(), &enforced);
        let plan = policy.sweep(&live, |found| found.spec.namespace_selector.is_valid())?;
        if let Some(entries) = plan.and_then(|plan| plan.entries) {
            set_entries(&mut live, entries);
        }
        let retried = IncomingWrite::of(self.question, &self.surroundings.resource, Some(&live))?;
        Ok(retried.conflicts.is_empty())
    }
}
