//! Does a mutating policy or an earlier webhook keep this write from being merged?

use kube::Client;
use serde_json::json;

use super::{
    case::Case,
    finding::{Check, Finding, Status},
};
use crate::{
    cluster::cache::mutators::read,
    diagnose::shell::quote,
    engine::{
        mutators::{Bypassed, CONDITION, Flaw, IF_NEEDED, Name, Update},
        object::Labels,
        registration::{RegisteredClient, Strategy, passes_webhooks},
    },
};

const MUTATORS: Check = Check("mutators");

/// One warning for each policy and webhook. Labels that are `None` could not be read.
pub(super) async fn check(
    client: &Client,
    case: &Case<'_>,
    namespace_labels: Option<&Labels>,
    object_labels: Option<Labels>,
    covering: Option<&RegisteredClient>,
) -> Vec<Finding> {
    let merges = |found: &RegisteredClient| {
        let rules = found
            .spec
            .stale_writes_to(case.resource, case.subresource, case.name);
        rules.strategy == Strategy::Merge
    };
    if !covering.is_some_and(merges) || !passes_webhooks(&case.resource.group) {
        return vec![MUTATORS.skip("They matter only to a write that is merged.")];
    }
    let mutators = match read(client).await {
        Ok(mutators) => mutators,
        Err(error) => return vec![MUTATORS.unread("the mutating webhooks and policies", &error)],
    };
    // A write to `/scale` carries a Scale, which does not have its parent's labels.
    let labels = match case.subresource {
        "scale" => Some(Labels::new()),
        _ => object_labels,
    };
    let bypassed = mutators.bypassed(Update {
        resource: case.resource,
        subresource: case.subresource,
        name: case.name,
        namespace_labels,
        labels: labels.as_slice(),
    });
    if bypassed.is_empty() {
        return vec![MUTATORS.pass("A merge undoes no policy and no earlier webhook.")];
    }
    bypassed.into_iter().map(|it| warning(case, it)).collect()
}

/// What the server has found for any object of a registration.
pub(super) fn reported(registration: &RegisteredClient) -> Option<Finding> {
    let condition = registration.status.as_ref()?.condition(CONDITION)?;
    let message = format!("For {}, {}.", registration.name(), condition.message);
    Some(MUTATORS.found(Status::Warn, message))
}

/// The fix is a strategic merge patch, so it leaves a configuration's other webhooks.
fn warning(case: &Case<'_>, bypassed: Bypassed<'_>) -> Finding {
    let message = format!(
        "Stale writes keep their 409, since a merge could undo what an earlier mutator does: {bypassed}."
    );
    let finding = MUTATORS.found(Status::Warn, message);
    if bypassed.flaw != Flaw::RunsOnce {
        return finding;
    }
    let (object, cure) = match bypassed.name {
        Name::Policy(name) => (
            format!("mutatingadmissionpolicy/{name}"),
            json!({"spec": {"reinvocationPolicy": IF_NEEDED}}),
        ),
        Name::Webhook {
            name,
            configuration,
        } => (
            format!("mutatingwebhookconfiguration/{configuration}"),
            json!({"webhooks": [{"name": name, "reinvocationPolicy": IF_NEEDED}]}),
        ),
    };
    finding.fixed_by(case.site.shell.kubectl(format_args!(
        "patch {} -p {}",
        quote(&object),
        quote(&cure.to_string())
    )))
}
