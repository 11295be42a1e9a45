//! All that the registrations together want for one object.
//!
//! One registration decides a user's write, but ownership goes by object, so several can have a say.
//! The webhook, the sweep, `inspect`, `doctor` and the library all ask here, and so cannot disagree.

use serde_json::Value;

use super::{
    decision::{self, Decision, Environment, Facts, Reason, Write, covering},
    ownership::FieldsError,
    path::Path,
    registration::RegisteredClient,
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

    /// The whole answer to a write. `decider` is what [`cover`](decision::cover) found for its user.
    pub(crate) fn decide(
        &self,
        write: &Write,
        decider: Result<&RegisteredClient, Reason>,
        facts: &Facts,
    ) -> Decision {
        let decision = decider.map_or_else(Decision::new, |registration| {
            decision::decide_beside(&self.reserved(), write, self.resource, registration, facts)
        });
        let protectors = self.protectors(write);
        decision::protect(decision, write, self.resource.shape(""), &protectors)
    }

    /// What the sweep does to `object`. `None` if there is nothing to do.
    pub(crate) fn sweep(
        &self,
        object: &Value,
        is_protected: impl Fn(&RegisteredClient) -> bool,
    ) -> Result<Option<Plan>, FieldsError> {
        let reserved = self.reserved();
        sweep::plan(
            object,
            self.resource,
            &self.registrations,
            &reserved,
            is_protected,
        )
    }

    /// The registrations that protect some path from the write's field manager.
    pub(crate) fn protectors(&self, write: &Write) -> Vec<&'a RegisteredClient> {
        let protects = |found: &&RegisteredClient| {
            let manager = found.spec.ownership.as_ref().map(|it| &it.manager);
            write.live.is_some()
                && write.subresource.is_empty()
                && found.spec.has_protected_paths()
                && manager == write.field_manager.as_ref()
        };
        self.registrations
            .iter()
            .copied()
            .filter(protects)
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
