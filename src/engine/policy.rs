//! All that the registrations together want for one object.
//!
//! One registration decides a user's write, but ownership goes by object, so several can have a say.
//! The webhook, the sweep, `inspect`, `doctor` and the library all ask here, and so cannot disagree.

use serde_json::Value;

use super::{
    decision::{self, Decision, Environment, Facts, Reason, Write, covering},
    ownership::{FieldsError, set_entries},
    parking::{self, Arrangement, Knowledge, Yielder},
    path::Path,
    registration::{Mode, RegisteredClient},
    schema::ResourceType,
    sweep::{self, Plan},
};

pub(crate) struct Policy<'a> {
    resource: &'a ResourceType,
    /// Those that cover the object and have ownership or `preserve`, in order of name.
    registrations: Vec<&'a RegisteredClient>,
}

impl<'a> Policy<'a> {
    /// `object` needs only its type and metadata. `registrations` are in order of name.
    pub(crate) fn of(
        object: &Value,
        environment: Environment<'a>,
        registrations: impl IntoIterator<Item = &'a RegisteredClient>,
    ) -> Self {
        let involved = registrations
            .into_iter()
            .filter(|found| found.spec.matters_to_sweep());
        Self {
            resource: environment.resource,
            registrations: covering(object, environment, involved),
        }
    }

    /// As it would be if `registration` covered the object too.
    pub(crate) fn joined_by(mut self, registration: &'a RegisteredClient) -> Self {
        self.registrations.push(registration);
        self
    }

    pub(crate) fn registrations(&self) -> &[&'a RegisteredClient] {
        &self.registrations
    }

    pub(crate) fn names(&self) -> Vec<String> {
        let registrations = self.registrations.iter();
        registrations.map(|found| found.name().to_owned()).collect()
    }

    /// The whole answer to a write. `decider` is what [`cover`](decision::cover) found for its user.
    pub(crate) fn decide(
        &self,
        write: &Write,
        decider: Result<&RegisteredClient, Reason>,
        facts: &Facts,
    ) -> Decision {
        let mut yielders = self.yielders();
        yielders.retain(|yielder| yielder.registration.spec.mode == Mode::Enforce);
        let is_unenforced = match decider {
            Ok(registration) => registration.spec.mode != Mode::Enforce,
            Err(reason) => !matches!(reason, Reason::NeverTouched | Reason::OptedOut),
        };
        let decide = |write: &Write| {
            let heed = || decision::heed_only_receipts(write, self.resource, facts);
            match (is_unenforced.then(heed).flatten(), decider) {
                (Some(heeded), _) => heeded,
                (None, Ok(found)) => {
                    decision::decide_beside(&self.reserved(), write, self.resource, found, facts)
                }
                (None, Err(reason)) => Decision::new(reason),
            }
        };
        if decider == Err(Reason::NeverTouched) {
            return decide(write);
        }
        decision::heed_parked_fields(write, self.resource.shape(""), &yielders, facts, decide)
    }

    /// The sweep's takeover. `None` if there is nothing to do.
    pub(crate) fn take_over(&self, object: &Value) -> Result<Option<Plan>, FieldsError> {
        sweep::plan(object, &self.registrations, &self.reserved())
    }

    /// What the sweep parks and hands back.
    pub(crate) fn park(
        &self,
        object: &Value,
        knowledge: Knowledge<'_>,
    ) -> Result<Arrangement, FieldsError> {
        parking::arrange(object, &self.yielders(), knowledge)
    }

    /// The apiVersion in which [`Self::park`] needs the object's values.
    pub(crate) fn spelling<'o>(&self, object: &'o Value) -> Option<&'o str> {
        let mut yielders = self.yielders().into_iter();
        parking::spelling(object).or_else(|| yielders.find_map(|it| it.api_version(object)))
    }

    /// `object` as the sweep would leave it if all of them enforced, and every conflict were older than they.
    pub(crate) fn foresee(&self, object: &Value) -> Result<Value, FieldsError> {
        let enforced = Vec::from_iter(self.registrations.iter().map(|it| it.enforced()));
        let policy = Policy {
            resource: self.resource,
            registrations: enforced.iter().collect(),
        };
        let mut object = object.clone();
        if let Some(entries) = policy.park(&object, Knowledge::HOPEFUL)?.entries {
            set_entries(&mut object, entries);
        }
        if let Some(entries) = policy.take_over(&object)?.and_then(|plan| plan.entries) {
            set_entries(&mut object, entries);
        }
        Ok(object)
    }

    fn yielders(&self) -> Vec<Yielder<'a>> {
        let registrations = self.registrations.iter();
        registrations
            .filter_map(|found| Yielder::of(found, self.resource))
            .collect()
    }

    /// What any of them yields or preserves, and so no takeover may touch.
    fn reserved(&self) -> Vec<Path> {
        let paths = self
            .registrations
            .iter()
            .flat_map(|it| it.spec.reserved_paths());
        paths.cloned().collect()
    }
}
