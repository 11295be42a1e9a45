//! The claims that one registration wants parked.

use serde_json::Value;

use super::{
    Place,
    ledger::{Account, Ledger},
};
use crate::engine::{
    object::Object as _,
    ownership::{
        BEFORE_FIRST_APPLY, Changes, FieldSet, FieldsError, Migration, ProtectedFields, entries,
        has_anchor, was_released_from_helm,
    },
    path::Element,
    registration::{OWN_NAME, Ownership, RegisteredClient, passes_webhooks},
    schema::ResourceType,
};

/// A registration that covers an object, and has paths to protect there.
#[derive(Clone, Copy)]
pub(crate) struct Yielder<'a> {
    pub registration: &'a RegisteredClient,
    ownership: &'a Ownership,
    resource: &'a ResourceType,
}

/// A protected field that someone else has set.
pub(super) struct Dispute {
    pub place: Place,
    /// The index of its account. `None` for replicas that have no owner.
    pub owner: Option<usize>,
    /// Whether the live value stays whatever the manifest says.
    pub is_preserved: bool,
}

impl<'a> Yielder<'a> {
    pub(crate) fn of(
        registration: &'a RegisteredClient,
        resource: &'a ResourceType,
    ) -> Option<Self> {
        let can_park = registration.spec.has_protected_paths() && passes_webhooks(&resource.group);
        Some(Self {
            registration,
            ownership: registration.spec.ownership.as_ref().filter(|_| can_park)?,
            resource,
        })
    }

    pub(super) fn manager(self) -> &'a str {
        &self.ownership.manager
    }

    /// The apiVersion in which the manager applies this object. `None` if it is not the manager's: a
    /// selector or a wildcard also finds what other tools deploy, and Argo CD knows an autoscaler by its entry.
    pub(crate) fn api_version(self, object: &Value) -> Option<&str> {
        let own = entries(object);
        let own = own.filter(|it| it.manager() == self.manager() && it.subresource().is_empty());
        let spec = &self.registration.spec;
        let rule = spec.rule_for(self.resource, "", object.name());
        let rule = rule.and_then(|index| spec.resources.get(index));
        match own.max_by_key(|entry| entry.is_apply()) {
            Some(entry) => Some(entry.api_version()),
            None if rule?.resource_names.is_empty()
                && !was_released_from_helm(object, self.manager()) =>
            {
                None
            }
            None => object["apiVersion"].as_str(),
        }
    }

    pub(super) fn disputes(
        self,
        ledger: &Ledger,
        object: &Value,
    ) -> Result<Vec<Dispute>, FieldsError> {
        let Some(version) = self.api_version(object) else {
            return Ok(Vec::new());
        };
        let mut disputes = Vec::new();
        let mut add = |fields: FieldSet, owner| {
            let preserved = ProtectedFields::of(&fields, &self.registration.spec.preserve).inside;
            disputes.extend(fields.leaves()?.into_iter().map(|place| Dispute {
                is_preserved: preserved.reaches(&place),
                place,
                owner,
            }));
            Ok(())
        };
        for (index, account) in ledger.accounts.iter().enumerate() {
            if account.entry().api_version() == version {
                add(self.parkable(account, object), Some(index))?;
            }
        }
        let is_owned = |place: &Place| {
            let mut accounts = ledger.accounts.iter();
            accounts.any(|account| !account.is_nobody_s() && account.claims.reaches(place))
        };
        let replicas = FieldSet::from_iter(self.replicas().filter(|place| !is_owned(place)));
        add(
            ProtectedFields::of(&replicas, &self.ownership.r#yield).inside,
            None,
        )?;
        // A Scale shows no parked claim, so an applier that shares the replicas there could change them.
        let applies_to_scale =
            |it: &&Account| it.entry().is_apply() && it.entry().subresource() == "scale";
        let scalers = Vec::from_iter(ledger.accounts.iter().filter(applies_to_scale));
        disputes.retain(|dispute| !scalers.iter().any(|it| it.claims(&dispute.place)));
        Ok(disputes)
    }

    fn parkable(self, account: &Account, object: &Value) -> FieldSet {
        let entry = account.entry();
        let is_migrated =
            Migration::of(entry, self.manager(), object) == Some(Migration::ByKubectl);
        let is_former = entry.subresource().is_empty()
            && (self.ownership.is_former(entry.manager()) || entry.manager() == BEFORE_FIRST_APPLY);
        if account.is_main_of(self.manager()) || entry.manager() == OWN_NAME || is_migrated {
            FieldSet::default()
        } else if is_former {
            self.protected_in(&account.claims)
        } else if entry.is_apply() {
            // Another tool that still applies the field wants it too, so the conflict is real.
            FieldSet::default()
        } else {
            ProtectedFields::of(&account.claims, &self.ownership.r#yield).inside
        }
    }

    pub(super) fn protected_in(self, fields: &FieldSet) -> FieldSet {
        ProtectedFields::of(fields, self.registration.spec.protected_paths()).inside
    }

    /// The place that `/scale` sets, if the resource has that.
    pub(super) fn replicas(self) -> Option<Place> {
        let fields = self.resource.replicas_fields();
        let is_scalable = self.resource.endpoints().any(|it| it == "scale");
        is_scalable.then(|| fields.iter().map(|name| Element::field(name)).collect())
    }

    /// The protected values that an earlier release kept with no owner. It left an anchor wherever it
    /// released one, and it also kept the replicas after a scale to 0.
    pub(super) fn released(
        self,
        ledger: &Ledger,
        object: &Value,
    ) -> Result<Vec<Place>, FieldsError> {
        let present = Changes::paths_in(object, self.resource.shape(""));
        let mut places = self.protected_in(&present).leaves()?;
        let replicas = self.replicas().filter(|_| {
            let fields = self.resource.replicas_fields();
            *fields.iter().fold(object, |value, name| &value[name]) != 1
        });
        let is_anchored = has_anchor(object);
        places.retain(|place| {
            (is_anchored || replicas.as_ref() == Some(place))
                && !ledger.accounts.iter().any(|it| it.claims.reaches(place))
        });
        Ok(places)
    }
}
