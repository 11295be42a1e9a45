//! Finds the registration that decides a write.

use serde_json::Value;

use super::{Reason, Write};
use crate::engine::{
    object::{Labels, Object as _},
    registration::{Exemption, KUBE_SYSTEM, Miss, OWN_NAME, RegisteredClient, Target, opted_out},
    schema::ResourceType,
};

/// Where a write takes place.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Environment<'a> {
    pub resource: &'a ResourceType,
    /// Those of the object's namespace.
    pub namespace_labels: &'a Labels,
    /// The namespace that deconflict runs in.
    pub own_namespace: &'a str,
}

/// The first registration by name that covers `write`, or why there is none. Those that only observe
/// come after all others.
pub(crate) fn cover<'c>(
    write: &Write,
    environment: Environment<'_>,
    registrations: impl IntoIterator<Item = &'c RegisteredClient>,
) -> Result<&'c RegisteredClient, Reason> {
    // Selectors are about the object as it is. A stale request may still carry labels that the
    // object has lost since, so the labels are taken from the stored one.
    let stored = write.stored().unwrap_or(&write.object);
    let target = Target {
        group: &environment.resource.group,
        resource: &environment.resource.plural,
        subresource: &write.subresource,
        namespace: write
            .namespace
            .as_deref()
            .filter(|_| environment.resource.namespaced),
        name: &write.name,
        labels: &stored.labels(),
        namespace_labels: environment.namespace_labels,
    };
    let copies = [stored, &write.object];
    // The sweep replaces all of `managedFields`, which is safe only on the version that it read. It
    // relies on the 409 for that, even if a registration happens to cover the server's own user.
    let is_sweep = write.field_manager.as_deref() == Some(OWN_NAME);
    if is_sweep || Exemption::of(&target, &copies, environment.own_namespace).is_some() {
        return Err(Reason::NeverTouched);
    }
    let mut nearest = Miss::Subject;
    let covering = registrations.into_iter().filter(|registration| {
        let coverage = registration.spec.covers(&write.user, &target);
        coverage.map_err(|miss| nearest = nearest.max(miss)).is_ok()
    });
    match covering.min_by_key(|found| (found.spec.only_observes(), found.name())) {
        Some(_) if copies.into_iter().any(opted_out) => Err(Reason::OptedOut),
        Some(registration) => Ok(registration),
        None if target.namespace == Some(KUBE_SYSTEM) => Err(nearest.max(Miss::KubeSystem).into()),
        None => Err(nearest.into()),
    }
}

fn target<'a>(object: &'a Value, labels: &'a Labels, environment: Environment<'a>) -> Target<'a> {
    Target {
        group: &environment.resource.group,
        resource: &environment.resource.plural,
        subresource: "",
        namespace: object.namespace(),
        name: object.name(),
        labels,
        namespace_labels: environment.namespace_labels,
    }
}

/// Those of `registrations` that cover `object`, whoever writes it.
pub(crate) fn covering<'c>(
    object: &Value,
    environment: Environment<'_>,
    registrations: impl IntoIterator<Item = &'c RegisteredClient>,
) -> Vec<&'c RegisteredClient> {
    let labels = object.labels();
    let target = target(object, &labels, environment);
    if opted_out(object) || Exemption::of(&target, &[object], environment.own_namespace).is_some() {
        return Vec::new();
    }
    let covers = |found: &&RegisteredClient| found.spec.covers_object(&target).is_ok();
    registrations.into_iter().filter(covers).collect()
}
