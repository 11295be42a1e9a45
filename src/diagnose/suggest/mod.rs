//! Finding the clients that need registering, from an error, the pre-flight, an audit log or `managedFields`.

pub(crate) mod audit;
mod failures;
mod managed_fields;
mod message;
mod noise;
mod notes;
pub(crate) mod pasted;
mod plan;
mod record;
mod related;
mod settle;
#[cfg(test)]
mod tests;
mod wishes;
mod writers;

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;

pub(crate) use self::{
    failures::Deploy,
    noise::{LeftOut, can_help},
    plan::Suggestion,
    related::Search,
};
use self::{
    record::{Blocked, Client, ClientRecord, Object},
    writers::Writers,
};
use crate::{
    diagnose::{
        advice::{Apply, Obstacle, Rival, Tool},
        builder::Endpoint,
    },
    engine::object::Object as _,
};

/// The evidence so far. It grows with the clients and resources seen, not with the input.
pub(crate) struct Survey {
    own_namespace: String,
    clients: BTreeMap<Client, ClientRecord>,
    left_out: BTreeMap<LeftOut, u64>,
    writers: Writers,
}

/// The object that a piece of evidence is about.
#[derive(Clone, Copy)]
pub(crate) struct InvolvedObject<'a> {
    pub group: &'a str,
    pub resource: &'a str,
    pub subresource: &'a str,
    pub namespace: Option<&'a str>,
    pub name: &'a str,
}

impl Survey {
    /// `own_namespace` is where deconflict runs, or will.
    pub(crate) fn new(own_namespace: &str) -> Self {
        Self {
            own_namespace: own_namespace.to_owned(),
            clients: BTreeMap::new(),
            left_out: BTreeMap::new(),
            writers: Writers::default(),
        }
    }

    /// Forgets each need of a client that was seen fewer than `threshold` times.
    pub(crate) fn keep_frequent(&mut self, threshold: u64) {
        for evidence in self.clients.values_mut() {
            evidence.keep_frequent(threshold);
        }
    }

    /// How many 409s led to no suggestion, by cause.
    pub(crate) fn left_out(&self) -> &BTreeMap<LeftOut, u64> {
        &self.left_out
    }

    fn add_blocked(
        &mut self,
        client: Client,
        manager: &str,
        place: InvolvedObject<'_>,
        blocked: Blocked,
    ) {
        let refused = &mut self.evidence_of(client).refused;
        let applies = refused.entry(manager.to_owned()).or_default();
        applies.add(place.to_object(), blocked);
    }

    fn evidence_of(&mut self, client: Client) -> &mut ClientRecord {
        self.clients.entry(client).or_default()
    }

    /// Where an object from the cluster is, unless no registration can act on it.
    fn place_within_reach<'a>(
        &self,
        group: &'a str,
        resource: &'a str,
        object: &'a Value,
    ) -> Option<InvolvedObject<'a>> {
        let place = InvolvedObject {
            group,
            resource,
            subresource: "",
            namespace: object.namespace(),
            name: object.name(),
        };
        (can_help(group, resource) && self.exemption(place, Some(object)).is_none())
            .then_some(place)
    }

    fn exemption(&self, place: InvolvedObject<'_>, object: Option<&Value>) -> Option<Obstacle> {
        let apply = place.apply("", object);
        (noise::looks_like_system_lock(place).then_some(Obstacle::Lock))
            .or_else(|| apply.exemption(place.namespace, place.name, &self.own_namespace))
    }
}

impl<'a> InvolvedObject<'a> {
    fn apply(self, manager: &'a str, object: Option<&'a Value>) -> Apply<'a> {
        Apply {
            manager,
            tool: Tool::of_manager(manager),
            group: self.group,
            resource: self.resource,
            object,
            ..Apply::default()
        }
    }

    fn endpoint(self) -> Endpoint {
        Endpoint {
            group: self.group.to_owned(),
            resource: self.resource.to_owned(),
            subresource: self.subresource.to_owned(),
        }
    }

    fn to_object(self) -> Object {
        Object {
            group: self.group.to_owned(),
            resource: self.resource.to_owned(),
            name: self.name.to_owned(),
            namespace: self.namespace.map(str::to_owned),
        }
    }

    /// As in `deployments.apps shop/web`.
    pub(crate) fn describe(self) -> String {
        format!("{} {}", self.qualified_resource(), self.object())
    }

    /// As kubectl names it: `deployments.apps/status`.
    fn qualified_resource(self) -> String {
        join(&join(self.resource, '.', self.group), '/', self.subresource)
    }

    fn object(self) -> String {
        self.namespace.map_or_else(
            || self.name.to_owned(),
            |namespace| join(namespace, '/', self.name),
        )
    }
}

fn describe_owners<'a>(applier: &str, rivals: impl Iterator<Item = &'a Rival>) -> String {
    let owners = BTreeSet::from_iter(rivals.map(|it| it.manager.as_str()));
    let describe = |owner| {
        if owner == applier {
            "its own earlier updates"
        } else {
            owner
        }
    };
    Vec::from_iter(owners.into_iter().map(describe)).join(", ")
}

fn join(head: &str, separator: char, tail: &str) -> String {
    if tail.is_empty() {
        head.to_owned()
    } else {
        format!("{head}{separator}{tail}")
    }
}
